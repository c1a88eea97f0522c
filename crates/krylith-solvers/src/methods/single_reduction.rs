//! Conjugate gradients with one reduction an iteration (Chronopoulos and Gear, 1989).
//!
//! The matrix multiplies the preconditioned residual, and `A·p` and `pᴴAp` follow by recurrences. So all inner products of an iteration are at hand
//! together. That costs a vector and more passes over memory, and the last product is wasted.

use std::convert::Infallible;

use krylith_core::{AsVector, AsVectorMut, Reason, Scalar, Space, Vector};

use super::{Cycle, Pool};
use crate::scalars::{Number, Scalars, Step};

pub(super) fn cycle<'t, S: Space, T: Scalar>(
    mut cycle: Cycle<'_, '_, '_, S, T>,
    s: &mut Scalars<'t, S, T>,
    r: &mut Vector<S, T>,
    pool: &mut Pool<S, T>,
) -> Step<Infallible> {
    let ([p, q, az], mut rest) = pool.split(usize::from(cycle.preconditioner.is_some()), r)?;
    let mut storage = rest.next();
    // The iteration before: its `rᴴz` and `pᴴAp`, and this rank's part of the `rᴴr` that it left.
    let mut last: Option<[Number<'t, T>; 3]> = None;
    loop {
        let z = cycle.precondition(r, storage.as_deref_mut())?;
        s.apply(cycle.a, z, az.view_mut())?;
        let [rz, zaz] = s.dots([r.view().local(), az.view().local()], &z.local())?;
        let [rz, zaz, rr] =
            s.summed(r.communicator(), [rz, zaz, last.map_or(Number::ZERO, |[.., rr]| rr)])?;
        if let Some([last_rz, last_pq, _]) = last {
            cycle.record_with(s, rr.finite()?.sqrt(), Some([last_rz, last_pq]))?;
        }
        let rz = rz.positive_or(Reason::IndefinitePreconditioner)?;
        let (mut beta, mut pq) = (Number::ZERO, zaz.positive_or(Reason::IndefiniteMatrix)?);
        if let Some([last_rz, last_pq, _]) = last {
            beta = rz / last_rz;
            // Rounding may be to blame, which a restart cures.
            pq = (pq - beta * beta * last_pq).positive_or(Reason::Breakdown)?;
        }
        let alpha = rz / pq;
        s.axpby((Number::ONE, z), (beta, p.view_mut()))?;
        s.axpby((Number::ONE, az.view()), (beta, q.view_mut()))?;
        s.axpby((cycle.step(alpha), p.view()), (Number::ONE, cycle.x.view_mut()))?;
        let [rr, _] = s.axpy_norms((-alpha, q.view().local()), r.view_mut().local(), None)?;
        last = Some([rz, pq, rr]);
    }
}
