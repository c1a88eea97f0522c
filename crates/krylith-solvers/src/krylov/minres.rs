//! MINRES (Paige and Saunders, 1975).
//!
//! With a preconditioner it minimises the residual in the norm of that. The residual itself then
//! has a recurrence of its own (Choi, Paige and Saunders, 2011).

use std::convert::Infallible;
use std::mem::swap;

use krylith_core::{AsVector, Real, Scalar, blas1};

use crate::method::{Failure, Iteration, Number, Step, WorkVector, WorkVectors};

/// The norm of `v` in the preconditioner's inner product. It leaves `M⁻¹·v` in `z`, which is given
/// if there is a preconditioner.
fn preconditioned_norm<'t, T: Scalar>(
    it: &mut Iteration<'t, T>,
    v: &WorkVector<T>,
    z: Option<&mut WorkVector<T>>,
) -> Step<Number<'t, T>> {
    let Some(z) = z else { return it.norm2(v)?.finite() };
    Ok(it.precondition_dot(v, z)?.not_negative_or(Failure::IndefinitePreconditioner)?.sqrt())
}

pub(super) fn iterate<T: Scalar>(
    it: &mut Iteration<'_, T>,
    r: &mut WorkVector<T>,
    work: &mut WorkVectors<T>,
) -> Step<Infallible> {
    let ([mut v, mut old_v, q, mut w, mut old_w], mut spare) =
        work.split(2 * usize::from(it.cycle.preconditioner.is_some()), r)?;
    let (mut z, mut next_z) = (spare.next(), spare.next());
    for vector in [&mut *old_v, &mut *w, &mut *old_w] {
        blas1::fill(T::ZERO, vector)?;
    }

    let mut beta = preconditioned_norm(it, r, next_z.as_deref_mut())?
        .positive_or(Failure::IndefinitePreconditioner)?;
    it.scale(Number::ONE / beta, r, v)?;
    // The last Givens rotation, and what those before it have left in the next two columns of the
    // tridiagonal matrix.
    let mut cosine = -Number::ONE;
    let mut sine = Number::ZERO;
    let (mut delta_bar, mut epsilon) = (Number::ZERO, Number::ZERO);
    let mut phi_bar = beta;
    loop {
        // One Lanczos step.
        if let (Some(z), Some(next_z)) = (&mut z, &next_z) {
            it.scale(Number::ONE / beta, *next_z, *z)?;
        }
        let direction = z.as_deref().unwrap_or(v).view();
        let alpha = it.apply_dot(&direction, q)?.re().finite()?;
        it.update(-alpha, v, -beta, old_v, Number::ONE, q)?;
        beta = preconditioned_norm(it, q, next_z.as_deref_mut())?;

        // The new column of the tridiagonal matrix's QR factorisation.
        let delta = cosine * delta_bar + sine * alpha;
        let gamma_bar = sine * delta_bar - cosine * alpha;
        let gamma = gamma_bar.hypot(beta).divisor()?;
        // A pivot that is only the rounding of its column is what a singular matrix leaves.
        (gamma - Number::real(8.0 * T::Real::EPSILON.to_f64()) * delta.hypot(epsilon))
            .positive_or(Failure::Breakdown)?;
        it.update(Number::ONE / gamma, &direction, -delta / gamma, w, -epsilon / gamma, old_w)?;
        swap(&mut w, &mut old_w);
        (epsilon, delta_bar) = (sine * beta, -cosine * beta);
        (cosine, sine) = (gamma_bar / gamma, beta / gamma);
        it.add_to_solution(cosine * phi_bar, w)?;
        phi_bar = sine * phi_bar;

        it.scale(Number::ONE.over_or_zero(beta), q, old_v)?;
        swap(&mut v, &mut old_v);
        let mut estimate = phi_bar;
        if z.is_some() {
            it.axpby(-phi_bar * cosine, v, sine * sine, r)?;
            estimate = it.norm2(r)?;
        }
        it.finish_iteration(estimate)?;
    }
}
