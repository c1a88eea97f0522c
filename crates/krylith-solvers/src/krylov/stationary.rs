//! The iterations whose coefficients are known beforehand: Richardson's, and Chebyshev's (Golub and
//! Varga, 1961).
//!
//! Each updates its residual by a recurrence. The driver restarts it from the true one, which makes
//! Richardson's iterative refinement.

use std::convert::Infallible;

use krylith_core::Scalar;

use crate::method::{Iteration, Number, Step, WorkVector, WorkVectors};
use crate::spectrum::chebyshev_steps;

/// Each step is `d = momentum·d + weight·M⁻¹·r`, for one `[momentum, weight]` after another.
fn iterate<T: Scalar>(
    it: &mut Iteration<'_, T>,
    r: &mut WorkVector<T>,
    work: &mut WorkVectors<T>,
    mut next_step: impl FnMut() -> [f64; 2],
) -> Step<Infallible> {
    let [d, q] = work.like(r)?;
    loop {
        let [momentum, weight] = next_step().map(Number::real);
        let z = it.cycle.precondition(r, Some(q))?;
        it.axpby(weight, &z, momentum, d)?;
        it.apply(d, q)?;
        let norm = it.axpy_norm(-Number::ONE, q, r)?;
        it.add_to_solution(Number::ONE, d)?;
        it.finish_iteration(norm)?;
    }
}

pub(super) fn richardson<T: Scalar>(
    it: &mut Iteration<'_, T>,
    r: &mut WorkVector<T>,
    work: &mut WorkVectors<T>,
) -> Step<Infallible> {
    let omega = it.cycle.settings.relaxation;
    iterate(it, r, work, || [0.0, omega])
}

pub(super) fn chebyshev<T: Scalar>(
    it: &mut Iteration<'_, T>,
    r: &mut WorkVector<T>,
    work: &mut WorkVectors<T>,
) -> Step<Infallible> {
    let steps = chebyshev_steps(it.cycle.settings.spectrum);
    iterate(it, r, work, steps)
}
