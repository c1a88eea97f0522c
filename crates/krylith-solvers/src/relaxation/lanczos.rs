//! An upper bound on the eigenvalues of `D⁻¹·A`, by the Lanczos process in the inner product of
//! `D`.
//!
//! Its coefficients stay on the space, so a GPU takes a batch of steps for each wait.

use krylith_core::algorithm::DeviceScalars;
use krylith_core::kernel::parallel_for;
use krylith_core::random::Stream;
use krylith_core::{
    AsVector, AsVectorMut, Operator, Real, Result, Scalar, Space, Vector, blas1, kernel,
};

use super::Work;
use crate::spectrum::{MARGIN, extreme_eigenvalues};

const LABEL: &str = "lanczos";
const LEAST_STEPS: usize = 10;
const MOST_STEPS: usize = 60;
/// After the flag of [`DeviceScalars`] come `zᴴDz` and `zᴴAz` of each vector `z`.
const SLOTS: usize = 2 * MOST_STEPS + 2;

/// Draws a random `z` whose elements count alike in the inner product, and writes `D·z`.
#[kernel]
fn draw_start<T: Scalar>(i: usize, z: &mut T, weighted: &mut T, weight: &T, stream: Stream) {
    *z = stream.scalar::<T>(i as u64).scale(weight.re().sqrt());
    *weighted = z.scale(weight.re().recip());
}

/// Finds the factors of `D⁻¹·A·z`, of `z` and of the vector before it, in one step. The vectors
/// are stored with their norms, and scaled as they are read.
#[kernel]
fn find_factor<T: Scalar>(k: usize, factor: &mut T, slots: &[T], step: usize) {
    let square = slots[2 * step + 1].re();
    let found = if k == 0 {
        square.sqrt().recip()
    } else if k == 1 {
        -slots[2 * step + 2].re() / square / square.sqrt()
    } else if step > 0 {
        -(square / slots[2 * step - 1].re()).sqrt()
    } else {
        T::ZERO.re()
    };
    *factor = T::from_real(found);
}

/// One Lanczos step. Overwrites the vector before last with the next one, and `product` with `D`
/// times that.
#[kernel]
fn lanczos_step<T: Scalar>(
    _: usize,
    old: &mut T,
    product: &mut T,
    z: &T,
    weight: &T,
    factors: &[T],
) {
    let image = (*weight * *product).scale(factors[0].re());
    *old = image + z.scale(factors[1].re()) + old.scale(factors[2].re());
    *product = old.scale(weight.re().recip());
}

/// The scalars of the process. They are kept, so that a refresh allocates nothing.
pub(super) struct Coefficients<S, T> {
    slots: DeviceScalars<S, T>,
    factors: Vector<S, T>,
}

impl<S: Space, T: Scalar> Coefficients<S, T> {
    pub(super) fn new(space: &S) -> Result<Self> {
        Ok(Self { slots: DeviceScalars::new(space, SLOTS)?, factors: Vector::zeros(space, 3)? })
    }

    fn store_dot(&mut self, x: &Vector<S, T>, y: &Vector<S, T>, slot: usize) -> Result<()> {
        if can_queue(x) {
            return self.slots.dots(&[x.view()], y.view(), slot);
        }
        self.slots.scalars().slice_mut(slot..=slot)?.copy_from_slice(&[blas1::dot(x, y)?])
    }
}

/// Whether inner products of such vectors need no wait.
pub(super) fn can_queue<S: Space, T: Scalar>(x: &Vector<S, T>) -> bool {
    x.communicator().is_none() && DeviceScalars::<S, T>::is_available(x.space())
}

/// The process under way. Its vectors may be distributed.
pub(super) struct Lanczos<'a, S, T> {
    a: &'a dyn Operator<S, T>,
    /// The diagonal of `D⁻¹`.
    weights: &'a Vector<S, T>,
    work: &'a mut Work<S, T>,
    coefficients: &'a mut Coefficients<S, T>,
    /// The host's copy of the slots.
    known: [T; SLOTS],
    steps: usize,
}

impl<'a, S: Space, T: Scalar> Lanczos<'a, S, T> {
    pub(super) fn new(
        a: &'a dyn Operator<S, T>,
        weights: &'a Vector<S, T>,
        work: &'a mut Work<S, T>,
        coefficients: &'a mut Coefficients<S, T>,
    ) -> Self {
        Self { a, weights, work, coefficients, known: [T::ZERO; SLOTS], steps: 0 }
    }

    /// Takes `count` more steps, and waits for their coefficients.
    pub(super) fn advance(&mut self, count: usize) -> Result<()> {
        let Self { a, weights, work: [even, odd, product], coefficients, known, steps } = self;
        let (space, n, weights) = (weights.space(), weights.len(), weights.view());
        if *steps == 0 {
            blas1::fill(T::ZERO, odd)?;
            let stream = Stream::new(1 + odd.communicator().map_or(0, |ranks| ranks.rank() as u64));
            let start =
                draw_start(even.view_mut().local(), product.view_mut().local(), weights, stream);
            parallel_for(space, n, start.label(LABEL))?;
            coefficients.store_dot(even, product, 1)?;
        }
        let end = MOST_STEPS.min(*steps + count);
        for step in *steps..end {
            let (z, old) = if step % 2 == 0 { (&*even, &mut *odd) } else { (&*odd, &mut *even) };
            a.apply(z.view(), product.view_mut())?;
            coefficients.store_dot(z, product, 2 * step + 2)?;
            let Coefficients { slots, factors } = &mut **coefficients;
            let slots = slots.scalars();
            parallel_for(space, 3, find_factor(&mut *factors, slots.view(), step).label(LABEL))?;
            let (next, weighted) = (old.view_mut().local(), product.view_mut().local());
            let each = lanczos_step(next, weighted, z.view().local(), weights, &*factors);
            parallel_for(space, n, each.label(LABEL))?;
            coefficients.store_dot(old, product, 2 * step + 3)?;
        }
        *steps = end;
        coefficients.slots.scalars().view().copy_to_slice(known)
    }

    /// The upper end of an interval that reaches down to its `ratio`th part. It is Gershgorin's
    /// `bound`, unless the process finds a much lower one.
    ///
    /// A Chebyshev polynomial amplifies any eigenvalue past the sum of the interval's ends, and an
    /// estimate lies below the greatest eigenvalue. So the process goes on, and widens the
    /// interval, until such an eigenvalue is ruled out.
    pub(super) fn upper_end(mut self, bound: f64, ratio: f64) -> Result<f64> {
        let batch = if can_queue(&self.work[0]) { 8 } else { 1 };
        let mut rows = [[0.0; 2]; MOST_STEPS];
        let mut beta = 0.0;
        for step in 0..MOST_STEPS {
            if step == self.steps {
                self.advance(batch)?;
            }
            let slot = |k: usize| self.known[k].re().to_f64();
            let alpha = slot(2 * step + 2) / slot(2 * step + 1);
            rows[step] = [alpha, beta];
            let estimate = MARGIN * extreme_eigenvalues(&rows[..=step])[1];
            if !(alpha > 0.0 && estimate < 0.95 * bound) {
                break;
            }
            beta = slot(2 * step + 3).sqrt();
            let limit = estimate * (1.0 + ratio.recip());
            let is_invariant = beta <= T::Real::EPSILON.to_f64().sqrt();
            let is_safe = bound < limit || rules_out(&rows[..=step], beta, slot(1).sqrt(), limit);
            if is_safe && (is_invariant || step + 1 >= LEAST_STEPS) {
                return Ok(estimate);
            }
            if beta == 0.0 {
                break;
            }
        }
        Ok(bound)
    }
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
