//! Conjugate gradients (Hestenes and Stiefel, 1952), with the flexible `β` of Notay (2000) when the
//! preconditioner varies.
//!
//! An iteration is three passes over memory: the product with `pᴴAp`; the update of `r` with its
//! norms; and the updates of `x` and `p` together. A diagonal preconditioner adds no pass.

use krylith_core::{AsVector, AsVectorMut, Real, Reason, Result, Scalar, Space, Vector, blas1};

use super::{Cycle, Failure, Pool};

/// `reason` if `value` is not positive, as it must be.
fn unless_positive<R: Real>(value: R, reason: Reason) -> Failure {
    if value.is_finite() { (value <= R::ZERO).then_some(reason) } else { Some(Reason::NotFinite) }
}

pub(super) fn cycle<S: Space, T: Scalar>(
    mut cycle: Cycle<'_, '_, '_, S, T>,
    r: &mut Vector<S, T>,
    pool: &mut Pool<S, T>,
) -> Result<Failure> {
    let diagonal = cycle.preconditioner.and_then(|m| m.as_diagonal());
    let general = cycle.preconditioner.filter(|_| diagonal.is_none());
    let ([p, q], mut rest) = pool.split(usize::from(general.is_some()), r)?;
    let mut general = general.zip(rest.next());

    let mut rz = match cycle.preconditioner {
        Some(m) => m.apply_dot(r.view(), p.view_mut())?.re(),
        None => blas1::copy(r, p).and_then(|()| blas1::dot(r, p))?.re(),
    };
    loop {
        if let Some(reason) = unless_positive(rz, Reason::IndefinitePreconditioner) {
            return Ok(Some(reason));
        }
        let pq = cycle.a.apply_dot(p.view(), q.view_mut())?.re();
        if let Some(reason) = unless_positive(pq, Reason::IndefiniteMatrix) {
            return Ok(Some(reason));
        }
        let alpha = T::from_real(rz / pq);
        let norms = blas1::axpy_norms(-alpha, q, r, diagonal)?;
        if !norms.plain.is_finite() {
            return Ok(Some(Reason::NotFinite));
        }
        let step = cycle.step(alpha);
        if !cycle.record(norms.plain.sqrt()) {
            return blas1::axpy(step, p, &mut cycle.x).map(|()| None);
        }

        let (z, next_rz) = match &mut general {
            Some((m, z)) => {
                let rz = m.apply_dot(r.view(), z.view_mut())?;
                (z.view(), rz.re())
            }
            None => (r.view(), norms.weighted.re()),
        };
        let beta = match cycle.preconditioner {
            Some(m) if !m.is_linear() => -blas1::dot(q, &z)?.quotient(T::from_real(pq)),
            _ => T::from_real(next_rz / rz),
        };
        blas1::advance(step, &mut cycle.x, beta, p, &z, diagonal)?;
        rz = next_rz;
    }
}
