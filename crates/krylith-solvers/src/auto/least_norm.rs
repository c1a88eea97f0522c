//! Matrices whose rank is short to working precision.
//!
//! If the rank is clear, the solution of least norm is well defined. If the singular values fade
//! away gradually, that solution changes with the tolerance, and has no correct digit. Solving to
//! two tolerances tells which.

use krylith_core::algorithm::DynSpace;
use krylith_core::{Index, Real, Reason, Result, Scalar, Vector, blas1};

use super::attempt::Outcome;
use super::candidates::Candidate;
use super::search::Search;
use crate::driver::ONE_DIGIT;
use crate::monitor::default_rtol;
use crate::{Method, PreconditionerSpec};

/// Without a preconditioner, MINRES and LSMR add nothing of the null space to `x`.
fn candidate(method: Method, rtol: f64, why: &str) -> Candidate {
    Candidate { rtol: Some(rtol), ..Candidate::new(method, PreconditionerSpec::None, why, 5000) }
}

/// `‖new − old‖ / ‖new‖`.
fn relative_change<T: Scalar>(old: &Vector<DynSpace, T>, new: &Vector<DynSpace, T>) -> Result<f64> {
    let mut change = old.try_clone()?;
    blas1::axpy(-T::ONE, new, &mut change)?;
    Ok(blas1::norm2(&change)?.to_f64() / blas1::norm2(new)?.to_f64().max(f64::MIN_POSITIVE))
}

impl<T: Scalar, I: Index> Search<'_, '_, T, I> {
    /// Goes on from `rough` to a far tighter tolerance. If that succeeds, returns the result and
    /// whether it agrees with `rough` in a digit.
    pub(super) fn tighten(
        &mut self,
        method: Method,
        rough: &Vector<DynSpace, T>,
    ) -> Result<Option<(Outcome<T>, bool)>> {
        if self.is_over() {
            return Ok(None);
        }
        let rtol = self.rtol().min(T::Real::EPSILON.to_f64().powf(0.75));
        let tight = candidate(method, rtol, "x must not depend on the tolerance");
        let fine = self.attempt(&tight, rough.try_clone()?)?;
        let Some(fine) = fine.filter(|fine| fine.report.reason.is_success()) else {
            return Ok(None);
        };
        let agrees = relative_change(rough, &fine.x)? <= ONE_DIGIT;
        Ok(Some((fine, agrees)))
    }

    /// Goes on with scaled columns, where the rounding of the large ones has stopped LSMR on a tall
    /// matrix. That may add some of the null space to `x`, so only a success with a small change is
    /// returned.
    pub(super) fn polish(&mut self, rough: &Vector<DynSpace, T>) -> Result<Option<Outcome<T>>> {
        if self.is_over() {
            return Ok(None);
        }
        let why = "rounding stopped lsmr on the columns as they are";
        let candidate = Candidate::new(Method::Lsmr, PreconditionerSpec::Jacobi, why, 5000);
        let fine =
            self.attempt(&Candidate { is_polishing: true, ..candidate }, rough.try_clone()?)?;
        let Some(fine) = fine.filter(|fine| fine.report.reason.is_success()) else {
            return Ok(None);
        };
        let is_near = relative_change(rough, &fine.x)? <= T::Real::EPSILON.to_f64().powf(0.25);
        Ok(is_near.then_some(fine))
    }

    /// Takes back LSMR's success on a matrix that is not square, if a tighter tolerance gives
    /// another `x`. A tolerance of the user's own may be meant to regularise, and stands.
    pub(super) fn confirm_least_norm(&mut self, found: &Outcome<T>) -> Result<()> {
        if self.options.rtol.is_none()
            && let Some((_, false)) = self.tighten(Method::Lsmr, &found.x)?
        {
            self.report.reason = Reason::IllConditioned;
        } else {
            self.report
                .evidence
                .push("the matrix may be rank-deficient, so x is the minimum-norm solution".into());
        }
        Ok(())
    }

    /// Seeks the solution of least norm of a square system, after its error estimate has shown no
    /// correct digit.
    pub(super) fn seek_least_norm(&mut self) -> Result<()> {
        let is_hermitian = self.survey.as_ref().is_some_and(|survey| survey.is_hermitian);
        let failure = self.report.reason;
        for &method in &[Method::Minres, Method::Lsmr][usize::from(!is_hermitian)..] {
            if self.is_over() {
                break;
            }
            let first =
                candidate(method, default_rtol::<T::Real>(), "it finds the minimum-norm solution");
            let Some(rough) = self.attempt(&first, self.builder.b.zeros_like()?)? else { continue };
            if rough.report.reason != Reason::Converged {
                self.keep_if_best(&rough)?;
                continue;
            }
            match self.tighten(method, &rough.x)? {
                Some((mut fine, true)) if fine.report.relative_residual() <= self.rtol() => {
                    fine.report.reason = Reason::Converged;
                    self.report.evidence = vec![
                        "the matrix is singular to working precision, so x is the minimum-norm solution".into(),
                    ];
                    return self.adopt(&fine);
                }
                Some(_) => break,
                None => {}
            }
        }
        self.report.reason = failure;
        Ok(())
    }
}
