//! Chebyshev's polynomials in `D⁻¹·A`, as a smoother (Adams, Brezina, Hu and Tuminaro, 2003). A
//! step is one product and one pass over the vectors, which a GPU fuses.

use std::mem::swap;

use krylith_core::algorithm::Relaxation;
use krylith_core::kernel::parallel_for;
use krylith_core::{
    AsVector, AsVectorMut, Index, Operator, Result, Scalar, Space, Vector, VectorMut, VectorRef,
    blas1, kernel,
};

use super::lanczos::{Coefficients, Lanczos, can_queue};
use super::{DiagonalSummary, invert_diagonal_later};
use crate::snapshot::Snapshot;
use crate::spectrum::chebyshev_steps;

#[kernel]
fn first_step<T: Scalar>(_: usize, x: &mut T, b: &T, weight: &T, factor: T::Real) {
    *x = (*weight * *b).scale(factor);
}

/// The rest of a [`Relaxation`] whose product has been taken.
#[kernel]
fn next_step<T: Scalar>(
    _: usize,
    y: &mut T,
    x: &T,
    b: &T,
    product: &T,
    weight: &T,
    [alpha, gamma, beta]: [T::Real; 3],
) {
    let moved = (*weight * (*b - *product)).scale(alpha) + x.scale(gamma);
    *y = if beta == T::ZERO.re() { moved } else { moved + y.scale(beta) };
}

/// A matrix that a [`Polynomial`] smooths with.
pub trait Smoothed<S: Space, T: Scalar>: Operator<S, T> {
    /// Takes the step in the one pass of a product. Returns false, and writes nothing, if it
    /// cannot.
    fn try_fused(
        &self,
        _step: &Relaxation<'_, S, T>,
        _x: VectorRef<'_, S, T>,
        _y: VectorMut<'_, S, T>,
    ) -> Result<bool> {
        Ok(false)
    }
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
    coefficients: Coefficients<S, T>,
}

/// The [`Polynomial::ratio`] for so many steps of a multigrid smoother. The coarse levels take care
/// of the eigenvalues below the interval, and more steps can afford to reach further down.
pub fn smoothing_ratio(steps: usize) -> f64 {
    4.0 * steps as f64
}

/// Gershgorin's bound, which the Lanczos process can lower if the matrix may be definite.
fn upper_end<S: Space, T: Scalar>(
    lanczos: Lanczos<'_, S, T>,
    DiagonalSummary { bound, is_positive }: DiagonalSummary,
    is_hermitian: bool,
    ratio: f64,
) -> Result<f64> {
    if is_hermitian && is_positive { lanczos.upper_end(bound, ratio) } else { Ok(bound) }
}

impl<S: Space, T: Scalar> Polynomial<S, T> {
    /// A polynomial with no values yet. It must be refreshed before it is used.
    pub fn new(space: &S, len: usize, ratio: f64) -> Result<Self> {
        let coefficients = Coefficients::new(space)?;
        Ok(Self { weights: Vector::zeros(space, len)?, greatest: 1.0, ratio, coefficients })
    }

    /// Finds the weights and the greatest eigenvalue.
    pub(crate) fn refresh<I: Index>(
        &mut self,
        name: &'static str,
        a: &Snapshot<S, T, I>,
        is_hermitian: bool,
        work: &mut Work<S, T>,
    ) -> Result<()> {
        let matrix = a.matrix().view();
        let summary = invert_diagonal_later(name, matrix, &mut self.weights)?;
        let is_hermitian = is_hermitian && !self.weights.is_empty();
        let mut lanczos = Lanczos::new(a, &self.weights, work, &mut self.coefficients);
        if is_hermitian && can_queue(&self.weights) {
            // Short rows are mostly those of a grid whose spectrum reaches Gershgorin's bound,
            // which a few steps show. Ruling out an eigenvalue takes about 16.
            lanczos.advance(if matrix.nnz() <= 7 * matrix.rows() { 4 } else { 20 })?;
        }
        self.greatest = upper_end(lanczos, summary.wait()?, is_hermitian, self.ratio)?;
        Ok(())
    }

    /// Finds the greatest eigenvalue, for weights that are set. The work vectors may be
    /// distributed.
    pub fn estimate(
        &mut self,
        a: &dyn Operator<S, T>,
        summary: DiagonalSummary,
        is_hermitian: bool,
        work: &mut Work<S, T>,
    ) -> Result<()> {
        let lanczos = Lanczos::new(a, &self.weights, work, &mut self.coefficients);
        self.greatest = upper_end(lanczos, summary, is_hermitian, self.ratio)?;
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
    ///
    /// A step is `x[k+1] = x[k] + momentum·(x[k] − x[k−1]) + α·D⁻¹·(b − A·x[k])`, and overwrites
    /// `x[k−1]`.
    pub fn smooth(
        &self,
        a: &dyn Smoothed<S, T>,
        (degree, interval): (usize, [f64; 2]),
        (b, start): (VectorRef<'_, S, T>, Start),
        x: &mut VectorMut<'_, S, T>,
        [product, other, _]: &mut Work<S, T>,
    ) -> Result<()> {
        let weights = self.weights.view();
        let (space, n) = (weights.space(), weights.len());
        let label = "chebyshev step";
        let mut coefficients = chebyshev_steps(interval);
        let (mut newer, mut older) = (x.view_mut(), other.view_mut());
        let first = usize::from(start == Start::Zero && degree > 0);
        if first == 1 {
            // The last step is to write `x`.
            if degree % 2 == 0 {
                swap(&mut newer, &mut older);
            }
            let alpha = T::Real::from_f64(coefficients()[1]);
            parallel_for(space, n, first_step(newer.view_mut(), b, weights, alpha).label(label))?;
        }
        for step in first..degree {
            let [momentum, alpha] = coefficients();
            // In the step after the first from zero, `x[k−1]` is zero and is not stored.
            let beta = if step == first { 0.0 } else { -momentum };
            let factors = [alpha, 1.0 + momentum, beta].map(T::Real::from_f64);
            let [alpha, gamma, beta] = factors.map(T::from_real);
            let relaxation = Relaxation { alpha, weights: Some(weights), b, gamma, beta };
            if !a.try_fused(&relaxation, newer.view(), older.view_mut())? {
                a.apply(newer.view(), product.view_mut())?;
                let each =
                    next_step(older.view_mut(), newer.view(), b, &*product, weights, factors);
                parallel_for(space, n, each.label(label))?;
            }
            swap(&mut newer, &mut older);
        }
        if start == Start::Given && degree % 2 == 1 {
            blas1::copy(&newer, &mut older)?;
        }
        Ok(())
    }
}
