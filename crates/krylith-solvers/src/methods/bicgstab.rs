//! BiCGStab (van der Vorst, 1992), preconditioned on the right, so that `r` is the residual of the
//! system itself and the preconditioner may vary.

use krylith_core::{AsVector, AsVectorMut, Real, Reason, Result, Scalar, Space, Vector, blas1};

use super::{Cycle, Failure, Pool};

/// Why the recurrence cannot divide by `value`, if it cannot.
fn unless_divisor<T: Scalar>(value: T) -> Failure {
    if value.is_finite() {
        (value == T::ZERO).then_some(Reason::Breakdown)
    } else {
        Some(Reason::NotFinite)
    }
}

/// `tᴴs / tᴴt`, which minimises `‖s − ω·t‖`. It is zero if `t` is.
fn minimiser<S: Space, T: Scalar>(t: &Vector<S, T>, s: &Vector<S, T>) -> Result<T> {
    let mut products = [T::ZERO; 2];
    blas1::dots(&[s.view(), t.view()], t, &mut products)?;
    let (ts, tt) = (products[0].conj(), products[1].re());
    if tt.is_finite() && tt * T::Real::EPSILON >= T::Real::MIN_POSITIVE {
        return Ok(ts.quotient(T::from_real(tt)));
    }
    // The matrix is scaled so far from 1 that the squares left the range.
    let norm = T::from_real(blas1::norm2(t)?);
    Ok(if norm == T::ZERO { T::ZERO } else { ts.quotient(norm).quotient(norm) })
}

pub(super) fn cycle<S: Space, T: Scalar>(
    mut cycle: Cycle<'_, '_, '_, S, T>,
    r: &mut Vector<S, T>,
    pool: &mut Pool<S, T>,
) -> Result<Failure> {
    let ([shadow, p, v, t], mut rest) =
        pool.split(2 * usize::from(cycle.preconditioner.is_some()), r)?;
    let (mut p_storage, mut s_storage) = (rest.next(), rest.next());
    blas1::copy(r, shadow)?;
    blas1::copy(r, p)?;
    let mut rho = blas1::dot(shadow, r)?;
    loop {
        let p_hat = cycle.precondition(p, p_storage.as_deref_mut())?;
        cycle.a.apply(p_hat, v.view_mut())?;
        let pivot = blas1::dot(shadow, v)?;
        let alpha = rho.quotient(pivot);
        if let Some(reason) =
            unless_divisor(pivot).or((!alpha.is_finite()).then_some(Reason::Breakdown))
        {
            return Ok(Some(reason));
        }

        // From here until the end of the iteration, `r` holds what the paper calls `s`.
        blas1::axpy(-alpha, v, r)?;
        let s_hat = cycle.precondition(r, s_storage.as_deref_mut())?;
        cycle.a.apply(s_hat, t.view_mut())?;
        let omega = minimiser(t, r)?;
        if !omega.is_finite() {
            return Ok(Some(Reason::NotFinite));
        }
        blas1::update(cycle.step(alpha), &p_hat, cycle.step(omega), &s_hat, T::ONE, &mut cycle.x)?;
        let norm = blas1::axpy_norms(-omega, t, r, None)?.plain.sqrt();
        if !cycle.record(norm) {
            return Ok((!norm.is_finite()).then_some(Reason::NotFinite));
        }

        let next_rho = blas1::dot(shadow, r)?;
        if let Some(reason) = unless_divisor(omega).or(unless_divisor(next_rho)) {
            return Ok(Some(reason));
        }
        let beta = next_rho.quotient(rho) * alpha.quotient(omega);
        blas1::update(T::ONE, r, -beta * omega, v, beta, p)?;
        rho = next_rho;
    }
}
