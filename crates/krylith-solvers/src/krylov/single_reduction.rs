//! Conjugate gradients with one reduction an iteration (Chronopoulos and Gear, 1989).
//!
//! The matrix multiplies the preconditioned residual, and `A·p` and `pᴴAp` follow by recurrences.
//! So all inner products of an iteration are at hand together. That costs a vector and more passes
//! over memory, and the last product is wasted.

use std::convert::Infallible;

use krylith_core::{AsVector, AsVectorMut, Scalar};

use crate::method::{Failure, Iteration, Number, Step, WorkVector, WorkVectors};

/// What an iteration leaves for the next.
#[derive(Clone, Copy)]
struct Products<'t, T: Scalar> {
    rz: Number<'t, T>,
    pq: Number<'t, T>,
    /// This rank's part of the new `rᴴr`.
    local_rr: Number<'t, T>,
}

pub(super) fn iterate<T: Scalar>(
    it: &mut Iteration<'_, T>,
    r: &mut WorkVector<T>,
    work: &mut WorkVectors<T>,
) -> Step<Infallible> {
    let ([p, q, az], mut spare) = work.split(usize::from(it.cycle.preconditioner.is_some()), r)?;
    let mut storage = spare.next();
    let mut last: Option<Products<'_, T>> = None;
    loop {
        let z = it.cycle.precondition(r, storage.as_deref_mut())?;
        it.apply(&z, az)?;
        let [rz, zaz] = it.dots([r.view().local(), az.view().local()], &z.local())?;
        let local_rr = last.map_or(Number::ZERO, |last| last.local_rr);
        let [rz, zaz, rr] = it.all_reduce(r.communicator(), [rz, zaz, local_rr])?;
        if let Some(last) = last {
            it.finish_cg_iteration(rr.finite()?.sqrt(), Some([last.rz, last.pq]))?;
        }
        let rz = rz.positive_or(Failure::IndefinitePreconditioner)?;
        let mut pq = zaz.positive_or(Failure::IndefiniteMatrix)?;
        let mut beta = Number::ZERO;
        if let Some(last) = last {
            beta = rz / last.rz;
            // Rounding may be to blame, which a restart cures.
            pq = (pq - beta * beta * last.pq).positive_or(Failure::Breakdown)?;
        }
        let alpha = rz / pq;
        it.axpby(Number::ONE, &z, beta, p)?;
        it.axpby(Number::ONE, az, beta, q)?;
        it.add_to_solution(alpha, p)?;
        let [local_rr, _] = it.axpy_norms(-alpha, q.view().local(), r.view_mut().local(), None)?;
        last = Some(Products { rz, pq, local_rr });
    }
}
