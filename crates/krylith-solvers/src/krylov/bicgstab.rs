//! BiCGStab (van der Vorst, 1992), preconditioned on the right, so that `r` is the residual of the
//! system itself and the preconditioner may vary.

use std::convert::Infallible;

use krylith_core::{AsVector, AsVectorMut, Real, Result, Scalar, blas1};

use crate::method::{Failure, Iteration, Number, Step, WorkVector, WorkVectors};

/// `tᴴr / tᴴt`, which minimises `‖r − ω·t‖`. It is zero if `t` is.
fn minimiser<'t, T: Scalar>(
    it: &mut Iteration<'t, T>,
    t: &WorkVector<T>,
    r: &WorkVector<T>,
) -> Result<Number<'t, T>> {
    let [rt, tt] = it.dots([r.view(), t.view()], t)?;
    let in_range = |tt: T::Real| tt.is_finite() && tt * T::Real::EPSILON >= T::Real::MIN_POSITIVE;
    if tt.on_host().is_some_and(|tt| in_range(tt.re())) {
        return Ok(rt.conj() / tt.re());
    }
    // The matrix may be scaled so far from 1 that the squares left the range.
    let norm = it.norm2(t)?;
    Ok(rt.conj().over_or_zero(norm).over_or_zero(norm))
}

pub(super) fn iterate<T: Scalar>(
    it: &mut Iteration<'_, T>,
    r: &mut WorkVector<T>,
    work: &mut WorkVectors<T>,
) -> Step<Infallible> {
    let ([shadow, p, v, t], mut spare) =
        work.split(2 * usize::from(it.cycle.preconditioner.is_some()), r)?;
    let (mut p_storage, mut r_storage) = (spare.next(), spare.next());
    blas1::copy(r, shadow)?;
    blas1::copy(r, p)?;
    let mut rho = it.dot(shadow, r)?;
    loop {
        let p_hat = it.cycle.precondition(p, p_storage.as_deref_mut())?;
        it.apply(&p_hat, v)?;
        let alpha = (rho / it.dot(shadow, v)?.divisor()?).finite_or(Failure::Breakdown)?;

        // From here until the end of the iteration, `r` holds what the paper calls `s`.
        it.axpby(-alpha, v, Number::ONE, r)?;
        let r_hat = it.cycle.precondition(r, r_storage.as_deref_mut())?;
        it.apply(&r_hat, t)?;
        let omega = minimiser(it, t, r)?.finite()?;
        it.add_both_to_solution([(alpha, p_hat), (omega, r_hat)])?;
        let [rr, _] = it.axpy_norms(-omega, t.view(), r.view_mut(), None)?;
        it.finish_iteration(rr.sqrt())?;

        let next_rho = it.dot(shadow, r)?;
        let beta = alpha / omega.divisor()? * (next_rho.divisor()? / rho);
        it.update(Number::ONE, r, -beta * omega, v, beta, p)?;
        rho = next_rho;
    }
}
