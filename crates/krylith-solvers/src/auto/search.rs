//! Trying the candidates in turn, and keeping the best result.

use std::time::Instant;

use krylith_core::algorithm::{DynSpace, Equilibration, precompiled};
use krylith_core::{
    AsVectorMut, CrsRef, Error, Index, Real, Reason, Report, Result, Scalar, Vector, VectorMut,
    VectorRef, blas1, sparse,
};

use super::attempt::Outcome;
use super::build::Builder;
use super::candidates::{self, Candidate};
use super::survey::Survey;
use super::{Options, rectangular};
use crate::driver::{ONE_DIGIT, Quality, Role, has_extreme_spread};
use crate::monitor::default_rtol;
use crate::{Method, PreconditionerSpec};

pub(super) struct Search<'c, 'a, T, I> {
    pub(super) options: &'c mut Options<'a, T>,
    pub(super) builder: Builder<'c, T, I>,
    /// Of a square matrix.
    pub(super) survey: Option<Survey>,
    /// The row scaling, which passes from one attempt's driver to the next.
    pub(super) equilibration: Option<Equilibration<DynSpace, T>>,
    /// The best iterate so far.
    x: VectorMut<'c, DynSpace, T>,
    quality: Quality,
    /// Whether the error estimate shows that the best iterate has correct digits.
    has_digits: bool,
    /// The counts are of all attempts together, and the rest describes the best iterate.
    pub(super) report: Report,
    /// Of the candidates that were given up, the one that seemed to need the fewest iterations.
    most_promising: Option<(f64, Candidate)>,
    /// Why a preconditioner did not fit.
    pub(super) lack_of_memory: Option<Error>,
    /// Whether the rows or the columns of a matrix that is not square have seemed dependent.
    pub(super) may_lack_rank: bool,
    pub(super) was_stopped: bool,
}

impl<T: Scalar, I: Index> Search<'_, '_, T, I> {
    pub(super) fn rtol(&self) -> f64 {
        self.options.rtol.unwrap_or(default_rtol::<T::Real>())
    }

    /// Whether no further attempt may run.
    pub(super) fn is_over(&self) -> bool {
        self.was_stopped || self.report.iterations >= self.options.max_iterations
    }

    /// Makes the last attempt's result the solve's.
    pub(super) fn adopt(&mut self, outcome: &Outcome<T>) -> Result<()> {
        let own = &outcome.report;
        let report = &mut self.report;
        (report.method, report.spectrum) = (own.method, own.spectrum);
        report.reason = if outcome.forecast.is_some() { Reason::Stagnation } else { own.reason };
        (report.residual, report.backward_error, report.error_estimate) =
            (own.residual, own.backward_error, own.error_estimate);
        report.factor_entries = own.factor_entries;
        let count = report.attempts.len();
        for (attempt, number) in report.attempts.iter_mut().zip(1..) {
            attempt.is_returned = number == count;
        }
        self.quality = outcome.quality;
        self.has_digits = outcome.has_digits();
        blas1::copy(&outcome.x, &mut self.x)
    }

    /// Keeps a result that is no success, if it is the best so far. One method that the user chose
    /// leaves its own iterate, as a `Solver` does.
    pub(super) fn keep_if_best(&mut self, outcome: &Outcome<T>) -> Result<()> {
        let own = &outcome.report;
        let quality = outcome.quality;
        let has_digits = outcome.has_digits();
        let is_better = own.reason != Reason::NotFinite
            && !quality.is_noise
            && (self.quality.is_noise || quality.residual <= self.quality.residual);
        let is_likely = is_better || own.reason == Reason::IllConditioned && outcome.has_factors;
        if has_digits || is_likely && !self.has_digits || self.options.method.is_some() {
            self.adopt(outcome)?;
        } else if self.report.attempts.iter().all(|attempt| !attempt.is_returned) {
            self.report.reason =
                if outcome.forecast.is_some() { Reason::Stagnation } else { own.reason };
        }
        if self.shows_no_solution(own) {
            let residual = own.relative_residual();
            self.report.evidence.push(format!(
                "the least-squares solution leaves a relative residual of {residual:.1e}"
            ));
        }
        Ok(())
    }

    /// LSMR also ends at a least-squares solution where the matrix is only ill-conditioned, so that
    /// alone is evidence only if the gradient is near its rounding.
    fn shows_no_solution(&self, own: &Report) -> bool {
        let is_tight = |error| error <= T::Real::EPSILON.to_f64().powf(0.75);
        own.reason == Reason::LeastSquares
            && (!self.report.evidence.is_empty() || own.backward_error.is_some_and(is_tight))
    }

    /// Runs a candidate from the best iterate. Returns whether the solve is over.
    fn step(&mut self, candidate: &Candidate) -> Result<bool> {
        let Some(mut outcome) = self.attempt(candidate, self.x.try_clone()?)? else {
            return Ok(false);
        };
        let is_choosing = self.builder.is_choosing;
        let must_be_exact = is_choosing && self.survey.is_some();
        let is_only_fit = |own: &Report| own.reason == Reason::LeastSquares && must_be_exact;
        if is_only_fit(&outcome.report)
            && !self.shows_no_solution(&outcome.report)
            && let Some((fine, _)) = self.tighten(Method::Lsmr, &outcome.x)?
        {
            outcome = fine;
        }
        let is_unscaled_fit = candidate.preconditioner == PreconditionerSpec::None
            && self.builder.a.rows() > self.builder.a.cols();
        if is_choosing && is_unscaled_fit && outcome.report.reason == Reason::Stagnation {
            self.keep_if_best(&outcome)?;
            let Some(fine) = self.polish(&outcome.x)? else { return Ok(self.is_over()) };
            outcome = fine;
        }
        let own = &outcome.report;
        let has_no_solution = must_be_exact && self.shows_no_solution(own);
        if own.reason.is_success() && !is_only_fit(own) {
            self.report.evidence.clear();
            self.adopt(&outcome)?;
            if self.may_lack_rank && candidate.preconditioner == PreconditionerSpec::None {
                self.confirm_least_norm(&outcome)?;
            }
            return Ok(true);
        }
        self.keep_if_best(&outcome)?;
        let least = self.most_promising.as_ref().map_or(f64::INFINITY, |best| best.0);
        if let Some(needed) = outcome.forecast.filter(|&needed| needed < least) {
            self.most_promising = Some((needed, candidate.clone()));
        }
        // No method improves on an `x` at the rounding floor that has digits, or that factors have
        // found.
        let is_final = |error: &f64| outcome.has_factors || *error <= ONE_DIGIT;
        let Some(error) = own.error_estimate.filter(is_final) else {
            return Ok(has_no_solution || self.is_over());
        };
        if own.reason == Reason::Singular {
            self.report.evidence.push(format!(
                "the matrix is singular to working precision, since rounding may change x by {error:.0e} times its size"
            ));
        }
        let may_have_solutions = own.reason == Reason::Singular
            && (own.relative_residual() <= self.rtol()
                || candidates::is_small(self.builder.a.nnz()));
        if may_have_solutions && must_be_exact {
            self.seek_least_norm()?;
        }
        Ok(true)
    }

    /// Whether the constants are a null space of the adjoint, and `b` has more of them than the
    /// tolerance allows.
    fn is_inconsistent(&mut self) -> Result<bool> {
        let is_suspect = self
            .survey
            .as_ref()
            .is_some_and(|survey| survey.annihilates_constants && survey.is_hermitian);
        if !is_suspect || self.options.null_space.is_some() {
            return Ok(false);
        }
        let b = self.builder.b;
        let ones = Vector::filled(b.space(), b.len(), T::ONE)?;
        let part =
            blas1::dot(&ones, &b)?.abs().to_f64() / (b.len() as f64).sqrt() / self.report.rhs_norm;
        if part > self.rtol().max(64.0 * T::Real::EPSILON.to_f64()) {
            self.report.evidence.push(format!("every row and column sums to zero, but {part:.1e} of b is constant; declaring the constants a null space would take that away"));
        }
        Ok(!self.report.evidence.is_empty())
    }

    fn candidates(&mut self) -> Result<Vec<Candidate>> {
        let a = self.builder.a;
        let Options { method, preconditioner, .. } = &*self.options;
        if !self.builder.is_choosing {
            let candidates = candidates::for_choice(self.survey.as_ref(), *method, *preconditioner);
            let has_modes = self.options.near_null_space.is_some();
            candidates
                .iter()
                .try_for_each(|candidate| candidate.ensure_sensible(a.shape(), has_modes))?;
            return Ok(candidates);
        }
        let is_inconsistent = self.is_inconsistent()?;
        let has_mixed_units = self.equilibration.as_ref().is_some_and(has_extreme_spread);
        Ok(match &self.survey {
            _ if is_inconsistent => candidates::for_inconsistent(a.nnz()),
            Some(survey) => candidates::for_square(survey, a.nnz(), has_mixed_units),
            None if a.rows() < a.cols() => candidates::for_wide(a.nnz()),
            None => candidates::for_tall(a.nnz(), rectangular::has_even_columns(a)?),
        })
    }

    fn try_candidates(&mut self) -> Result<()> {
        for mut candidate in self.candidates()? {
            let seems_singular = !self.report.evidence.is_empty();
            // Where whole factors have failed, incomplete ones only take long to.
            let is_futile = seems_singular
                && matches!(
                    candidate.preconditioner,
                    PreconditionerSpec::Ilut { .. } | PreconditionerSpec::Ic0
                );
            // LSMR comes last, and on a singular matrix no attempt is resumed after it. So it may
            // take all the iterations that are left.
            if seems_singular && candidate.method == Method::Lsmr {
                candidate.patience = usize::MAX;
            }
            if !is_futile && self.step(&candidate)? {
                return Ok(());
            }
        }
        if let Some((_, candidate)) =
            self.most_promising.take().filter(|_| self.report.evidence.is_empty())
        {
            let why = "nothing stronger did better";
            self.step(&Candidate::new(
                candidate.method,
                candidate.preconditioner,
                why,
                usize::MAX,
            ))?;
        }
        Ok(())
    }

    /// Checks the operands and the options, and measures the initial guess. Returns whether that
    /// leaves anything to do.
    fn begin(&mut self) -> Result<bool> {
        let (a, b) = (self.builder.a, self.builder.b);
        let is_square = a.rows() == a.cols();
        let general = if is_square { Method::Gmres } else { Method::Lsmr };
        let mut driver = self.driver(self.options.method.unwrap_or(general), 0);
        let first = driver.solve(Role::Outer, &a, None, b, self.x.view_mut());
        self.report = first.or_else(Error::into_report)?;
        (self.quality, self.equilibration) = (driver.quality, driver.equilibration.take());
        if self.options.method.is_none() {
            self.report.method = "auto";
        }
        self.report.evidence.clear();
        // Finite entries may have a norm that is not, so only they can tell.
        let has_finite_norm =
            self.equilibration.as_ref().is_some_and(|rows| rows.greatest_norm().is_finite());
        if !has_finite_norm && !sparse::norm_max(a)?.is_finite() {
            self.report.reason = Reason::NotFinite;
        }
        Ok(!(self.report.reason == Reason::NotFinite || self.report.reason.is_success()))
    }

    /// Gives a failure the reason that accounts for all attempts.
    fn finish(self) -> Result<Report> {
        let is_over = self.is_over();
        let mut report = self.report;
        let is_unsolved_square = self.survey.is_some() && self.builder.is_choosing;
        if report.reason == Reason::LeastSquares && is_unsolved_square {
            (report.reason, report.backward_error) = (Reason::Stagnation, None);
        }
        let has_constants = self.survey.is_some_and(|survey| survey.annihilates_constants);
        let is_unexplained = !report.reason.is_success() && report.evidence.is_empty();
        if is_unexplained
            && is_unsolved_square
            && has_constants
            && !is_over
            && self.options.null_space.is_none()
        {
            report.evidence.push("every row sums to zero".into());
        }
        match report.reason {
            reason if reason.is_success() => {}
            _ if self.was_stopped => report.reason = Reason::Stopped,
            _ if !report.evidence.is_empty() => report.reason = Reason::Singular,
            Reason::IllConditioned | Reason::NotFinite => {}
            _ if report.error_estimate.is_some() => {}
            _ => match self.lack_of_memory {
                Some(error) => {
                    return Err(error.within("no method that fits in memory has converged"));
                }
                None if is_over && self.builder.is_choosing => {
                    report.reason = Reason::IterationLimit;
                }
                None => {}
            },
        }
        Ok(report)
    }
}

#[precompiled]
impl<T: Scalar, I: Index> Search<'_, '_, T, I> {
    pub(super) fn solve(
        options: &mut Options<'_, T>,
        a: CrsRef<'_, DynSpace, T, I>,
        b: VectorRef<'_, DynSpace, T>,
        mut x: VectorMut<'_, DynSpace, T>,
    ) -> Result<Report> {
        let started = Instant::now();
        let builder = Builder {
            a,
            b,
            null_space: options.null_space,
            near_null_space: options.near_null_space,
            is_choosing: options.method.is_none() && options.preconditioner.is_none(),
            ordered: Vec::new(),
        };
        let mut search = Search {
            options,
            builder,
            survey: None,
            equilibration: None,
            x: x.view_mut(),
            quality: Quality::default(),
            has_digits: false,
            report: Report::new("auto", Reason::NotFinite),
            most_promising: None,
            lack_of_memory: None,
            may_lack_rank: false,
            was_stopped: false,
        };
        if search.begin()? {
            search.survey = (a.rows() == a.cols()).then(|| Survey::of(a)).transpose()?;
            search.report.setup_time = started.elapsed();
            search.try_candidates()?;
        }
        let mut report = search.finish()?;
        report.solve_time = started.elapsed().saturating_sub(report.setup_time);
        report.into_result()
    }
}
