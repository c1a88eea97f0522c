//! Conjugate gradients (Hestenes and Stiefel, 1952), with the flexible `β` of Notay (2000) when the
//! preconditioner varies.

use std::convert::Infallible;

use krylith_core::Scalar;

use super::fusion::{Direction, Residual};
use crate::method::{Failure, Iteration, Step, WorkVector, WorkVectors};

pub(super) fn iterate<T: Scalar>(
    it: &mut Iteration<'_, T>,
    r: &mut WorkVector<T>,
    work: &mut WorkVectors<T>,
) -> Step<Infallible> {
    let ([p, q], mut spare) = work.split(Residual::spare_vectors(it), r)?;
    let mut rz = it.precondition_dot(r, p)?; // p = M⁻¹·r
    let mut r = Residual::new(it, r, spare.next());
    let mut p = Direction::new(p);
    loop {
        rz = rz.positive_or(Failure::IndefinitePreconditioner)?;
        let pq = it.apply_dot(&p, q)?.positive_or(Failure::IndefiniteMatrix)?; // q = A·p
        let alpha = rz / pq;
        let norm = r.subtract(it, alpha, q)?; // r = r − α·q
        p.step(it, &r, alpha, norm, [rz, pq])?; // x = x + α·p
        let next_rz = r.precondition(it)?; // z = M⁻¹·r
        let beta = match r.varying_z() {
            None => next_rz.re() / rz,
            Some(z) => -it.dot(q, z)? / pq,
        };
        p.turn(it, &r, beta)?; // p = z + β·p
        rz = next_rz;
    }
}
