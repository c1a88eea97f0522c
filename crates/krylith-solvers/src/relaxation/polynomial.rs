//! Chebyshev's polynomials in `D⁻¹·A`, as a smoother (Adams, Brezina, Hu and Tuminaro, 2003). A
//! step is one product and one pass over the vectors.

use std::mem::swap;

use krylith_core::kernel::{Sum, parallel_for, parallel_reduce};
use krylith_core::random::Stream;
use krylith_core::{
    AsVector, AsVectorMut, Index, Operator, Real, Result, Scalar, Space, Vector, VectorMut,
    VectorRef, blas1, kernel,
};

use super::{DiagonalSummary, invert_diagonal};
use crate::snapshot::Snapshot;
use crate::spectrum::{MARGIN, chebyshev_steps, extreme_eigenvalues};

/// A random vector whose elements count alike in the inner product of `D`. Returns its part of the
/// squared norm there.
#[kernel]
fn draw_start<T: Scalar>(i: usize, z: &mut T, weight: &T, stream: Stream) -> T::Real {
    let drawn = stream.scalar::<T>(i as u64);
    *z = drawn.scale(weight.re().sqrt());
    drawn.abs_squared()
}

/// One Lanczos step. Overwrites the vector before last with the next one, and returns its part of
/// the squared norm.
#[kernel]
fn lanczos_step<T: Scalar>(
    _: usize,
    old: &mut T,
    z: &T,
    product: &T,
    weight: &T,
    factors: [T::Real; 3],
) -> T::Real {
    *old = (*weight * *product).scale(factors[0]) + z.scale(factors[1]) + old.scale(factors[2]);
    old.abs_squared() / weight.re()
}

#[kernel]
fn first_step<T: Scalar>(_: usize, x: &mut T, b: &T, weight: &T, factor: T::Real) {
    *x = (*weight * *b).scale(factor);
}

/// Where the step before is.
const NOWHERE: u8 = 0;
const IN_X: u8 = 1;
const KEPT: u8 = 2;

#[kernel]
fn next_step<T: Scalar>(
    _: usize,
    x: &mut T,
    kept: &mut T,
    b: &T,
    product: &T,
    weight: &T,
    factors: [T::Real; 2],
    (last, keeps): (u8, bool),
) {
    let mut step = (*weight * (*b - *product)).scale(factors[1]);
    if last != NOWHERE {
        step += (if last == IN_X { *x } else { *kept }).scale(factors[0]);
    }
    if keeps {
        *kept = step;
    }
    *x += step;
}

/// Three vectors as long as the matrix has rows.
pub type Work<S, T> = [Vector<S, T>; 3];

pub(crate) fn work_vectors<S: Space, T: Scalar>(space: &S, len: usize) -> Result<Work<S, T>> {
    Ok([Vector::zeros(space, len)?, Vector::zeros(space, len)?, Vector::zeros(space, len)?])
}

/// What a smoother starts from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Start {
    /// Zero, whatever `x` holds.
    Zero,
    /// What `x` holds.
    Given,
}

/// The smoother of one matrix.
#[expect(missing_debug_implementations, reason = "users never see it")]
pub struct Polynomial<S, T> {
    /// The reciprocals of the diagonal.
    pub weights: Vector<S, T>,
    /// The upper end of the eigenvalues of `D⁻¹·A` that it damps.
    pub greatest: f64,
    /// The greatest eigenvalue over the lower end of the interval that is damped.
    pub ratio: f64,
}

/// The [`Polynomial::ratio`] for so many steps of a multigrid smoother. The coarse levels take care
/// of the eigenvalues below the interval, and more steps can afford to reach further down.
pub fn smoothing_ratio(steps: usize) -> f64 {
    4.0 * steps as f64
}

/// Whether the Lanczos process has ruled out eigenvalues from `limit` on. Each row of its
/// tridiagonal matrix is the diagonal entry and the one to the left, and `beta` is the next of
/// those.
///
/// The next Lanczos vector is `p(A)·z / ‖z‖` and has a norm of 1, where `p` rises beyond the Ritz
/// values. So `z` has a component of at most `‖z‖ / p(limit)` along any eigenvector past the limit
/// (van Dorsselaer, Hochstenbach and van der Vorst, 2000). A vector drawn from a cube has a
/// component below `τ` with a probability of at most `√2·τ`, in any direction.
fn rules_out(rows: &[[f64; 2]], beta: f64, start_norm: f64, limit: f64) -> bool {
    const RISK: f64 = 1e-5;
    let betas = rows.iter().skip(1).map(|row| row[1]).chain([beta]);
    let (mut before, mut value) = (0.0, 1.0);
    for (&[alpha, left], right) in rows.iter().zip(betas) {
        (before, value) = (value, ((limit - alpha) * value - left * before) / right);
    }
    std::f64::consts::SQRT_2 * start_norm <= RISK * value
}

impl<S: Space, T: Scalar> Polynomial<S, T> {
    /// A polynomial with no values yet. It must be refreshed before it is used.
    pub fn new(space: &S, len: usize, ratio: f64) -> Result<Self> {
        Ok(Self { weights: Vector::zeros(space, len)?, greatest: 1.0, ratio })
    }

    /// Finds the weights and the greatest eigenvalue.
    pub(crate) fn refresh<I: Index>(
        &mut self,
        name: &'static str,
        a: &Snapshot<S, T, I>,
        is_hermitian: bool,
        work: &mut Work<S, T>,
    ) -> Result<()> {
        let summary = invert_diagonal(name, a.matrix().view(), &mut self.weights)?;
        self.estimate(name, a, summary, is_hermitian && !self.weights.is_empty(), work)
    }

    /// Finds the upper end of the interval. That is Gershgorin's bound, unless the matrix is
    /// Hermitian and the Lanczos process finds a much lower one.
    ///
    /// The polynomial amplifies any eigenvalue past the sum of the interval's ends, and an estimate
    /// lies below the greatest eigenvalue. So the process goes on, and widens the interval, until
    /// such an eigenvalue is ruled out. The work vectors may be distributed.
    pub fn estimate(
        &mut self,
        name: &'static str,
        a: &dyn Operator<S, T>,
        summary: DiagonalSummary,
        is_hermitian: bool,
        work: &mut Work<S, T>,
    ) -> Result<()> {
        const LEAST_STEPS: usize = 10;
        const MOST_STEPS: usize = 60;
        self.greatest = summary.bound;
        if !(is_hermitian && summary.is_positive) {
            return Ok(());
        }
        let ranks = work[0].communicator().cloned();
        let root_of_sum = |part: T::Real| {
            let mut sum = [part.to_f64()];
            ranks.as_ref().map_or(Ok(()), |ranks| ranks.sum(&mut sum)).map(|()| sum[0].sqrt())
        };
        let [mut z, mut old, product] = work.each_mut();
        let weights = &self.weights;
        let space = weights.space();
        let n = weights.len();
        blas1::fill(T::ZERO, old)?;
        let stream = Stream::new(1 + ranks.as_ref().map_or(0, |ranks| ranks.rank() as u64));
        let start = draw_start(z.view_mut().local(), weights, stream).label(name);
        // The vectors are left with these norms, and scaled as they are read.
        let mut norm = root_of_sum(parallel_reduce(space, n, Sum, start)?)?;
        let mut old_norm = 1.0;
        let mut rows = [[0.0; 2]; MOST_STEPS];
        let mut beta = 0.0;
        let start_norm = norm;
        for step in 0..MOST_STEPS {
            a.apply(z.view(), product.view_mut())?;
            let alpha = blas1::dot(z, product)?.re().to_f64() / (norm * norm);
            rows[step] = [alpha, beta];
            let estimate = MARGIN * extreme_eigenvalues(&rows[..=step])[1];
            if !(alpha > 0.0 && estimate < 0.95 * summary.bound) {
                break;
            }
            let factors = [1.0 / norm, -alpha / norm, -beta / old_norm].map(T::Real::from_f64);
            let each = lanczos_step(
                old.view_mut().local(),
                z.view().local(),
                product.view().local(),
                weights,
                factors,
            );
            beta = root_of_sum(parallel_reduce(space, n, Sum, each.label(name))?)?;
            let limit = estimate * (1.0 + self.ratio.recip());
            let is_invariant = beta <= T::Real::EPSILON.to_f64().sqrt();
            let is_safe =
                summary.bound < limit || rules_out(&rows[..=step], beta, start_norm, limit);
            if is_safe && (is_invariant || step + 1 >= LEAST_STEPS) {
                self.greatest = estimate;
                break;
            }
            if beta == 0.0 {
                break;
            }
            swap(&mut z, &mut old);
            (old_norm, norm) = (norm, beta);
        }
        Ok(())
    }

    /// The eigenvalues that a multigrid smoother damps.
    pub fn smoothing_interval(&self, is_hermitian: bool) -> [f64; 2] {
        match is_hermitian {
            true => [self.greatest / self.ratio, self.greatest],
            // Chebyshev's polynomials grow off the real axis. These are steps of damped Jacobi,
            // which damp the whole disc.
            false => [self.greatest / 1.7; 2],
        }
    }

    /// Takes `degree` steps on `A·x = b`, which damp the eigenvalues in `interval`.
    pub fn smooth(
        &self,
        a: &dyn Operator<S, T>,
        (degree, interval): (usize, [f64; 2]),
        (b, start): (VectorRef<'_, S, T>, Start),
        x: &mut VectorMut<'_, S, T>,
        [product, kept, _]: &mut Work<S, T>,
    ) -> Result<()> {
        let space = self.weights.space();
        let n = self.weights.len();
        let label = "chebyshev step";
        let mut coefficients = chebyshev_steps(interval);
        let mut last = NOWHERE;
        for step in 1..=degree {
            let factors = coefficients().map(T::Real::from_f64);
            if step == 1 && start == Start::Zero {
                parallel_for(
                    space,
                    n,
                    first_step(x.view_mut(), b, &self.weights, factors[1]).label(label),
                )?;
                last = IN_X;
            } else {
                a.apply(x.view(), product.view_mut())?;
                let each = next_step(
                    x.view_mut(),
                    &mut *kept,
                    b,
                    &*product,
                    &self.weights,
                    factors,
                    (last, step < degree),
                );
                parallel_for(space, n, each.label(label))?;
                last = KEPT;
            }
        }
        Ok(())
    }
}
