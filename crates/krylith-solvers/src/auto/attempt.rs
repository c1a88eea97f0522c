//! Running one candidate.

use std::ops::ControlFlow;
use std::time::Instant;

use krylith_core::algorithm::DynSpace;
use krylith_core::random::Stream;
use krylith_core::{
    AsVector, AsVectorMut, Attempt, Error, ErrorKind, Index, Operator, Real, Reason, Report,
    Result, Scalar, Vector, blas1,
};

use super::build::Built;
use super::candidates::Candidate;
use super::pace::Pace;
use super::rectangular;
use super::search::Search;
use crate::driver::{Driver, FloatingRegions, ONE_DIGIT, Quality, Role};
use crate::spectrum::randomise;
use crate::{Direct, Factorisation, Method, PreconditionerSpec, Progress};

/// What a candidate has made of its initial guess.
pub(super) struct Outcome<T> {
    pub(super) x: Vector<DynSpace, T>,
    pub(super) report: Report,
    pub(super) quality: Quality,
    pub(super) has_factors: bool,
    /// If the attempt was given up as too slow, the iterations that it seemed to need.
    pub(super) forecast: Option<f64>,
}

impl<T> Outcome<T> {
    /// Whether the error estimate vouches for part of `x`. An iteration's estimate is too rough to
    /// vouch for a fraction of a digit.
    pub(super) fn has_digits(&self) -> bool {
        let most_error = if self.has_factors { 1.0 } else { ONE_DIGIT };
        self.report.error_estimate.is_some_and(|error| error < most_error)
    }
}

/// Whether another preconditioner might do without that error.
fn is_particular(error: &Error) -> bool {
    use ErrorKind::*;
    matches!(
        error.kind(),
        Singular | OutOfMemory | IndexOverflow | Unsupported | InvalidArgument | NotConverged
    )
}

impl<'a, T: Scalar, I: Index> Search<'_, 'a, T, I> {
    /// A driver with the user's options.
    pub(super) fn driver<'d>(&mut self, method: Method, limit: usize) -> Driver<'d, T>
    where
        'a: 'd,
    {
        let mut driver = Driver::new(method.into());
        (driver.rules.rtol, driver.rules.max_iterations) = (self.options.rtol, Some(limit));
        (driver.algorithm.restart, driver.null_space) =
            (self.options.restart, self.options.null_space);
        // An option is left out for a method that the solver has chosen, and refused for one that
        // the user has.
        if self.options.method.is_none() {
            driver.algorithm.restart.take_if(|_| !method.is_restarted());
            driver.null_space.take_if(|_| method == Method::Lsmr && self.survey.is_some());
        }
        driver.equilibration = self.equilibration.take();
        driver
    }

    /// The candidate, with the factorisation that suits the matrix in place of an automatic one.
    fn resolved(&self, candidate: &Candidate) -> Result<Candidate> {
        let (a, mut candidate) = (self.builder.a, candidate.clone());
        if let PreconditionerSpec::Direct(kind @ Factorisation::Automatic) =
            &mut candidate.preconditioner
        {
            *kind = if a.rows() < a.cols() { Factorisation::Cholesky } else { kind.resolved(a)? };
        }
        Ok(candidate)
    }

    /// Runs a candidate from `x`, and records that in the report. `None` if its preconditioner
    /// could not be had.
    pub(super) fn attempt(
        &mut self,
        candidate: &Candidate,
        mut x: Vector<DynSpace, T>,
    ) -> Result<Option<Outcome<T>>> {
        let started = Instant::now();
        let candidate = &self.resolved(candidate)?;
        let mut attempt = Attempt::new(
            candidate.method.name(),
            candidate.preconditioner.to_string(),
            &candidate.why,
        );
        let mut built = match self.builder.build(candidate, self.survey.as_ref(), &mut attempt.why)
        {
            Ok(None) => return Ok(None),
            Ok(Some(built)) => built,
            Err(error) if self.builder.is_choosing && is_particular(&error) => {
                attempt.outcome = error.to_string();
                self.report.attempts.push(attempt);
                let is_lu = matches!(
                    candidate.preconditioner,
                    PreconditionerSpec::Direct(Factorisation::Lu | Factorisation::Ldlt)
                );
                match error.kind() {
                    ErrorKind::Singular if is_lu => {
                        self.report.evidence.push("LU found a column with no pivot".into());
                    }
                    ErrorKind::Singular => self.may_lack_rank = self.survey.is_none(),
                    ErrorKind::OutOfMemory => self.lack_of_memory = Some(error),
                    _ => {}
                }
                return Ok(None);
            }
            Err(error) => return Err(error),
        };
        self.report.setup_time += started.elapsed();
        let factor_entries =
            if let Built::Factors(factors) = &built { Some(factors.nnz()) } else { None };
        let (a, b) = (self.builder.a, self.builder.b);
        let is_plain = self.options.method.is_none() && self.options.null_space.is_none();
        match (&built, &self.survey) {
            (Built::Factors(factors), None) => {
                rectangular::refine(a, &**factors, b, &mut x)?;
                built = match a.rows() > a.cols() {
                    true => Built::Approximate(Box::new(rectangular::column_scaling(a)?)),
                    false => Built::Identity,
                };
            }
            // The iterate of a weaker method would only add its rounding errors.
            (Built::Factors(factors), Some(_)) if is_plain => {
                factors.apply(b, x.view_mut())?;
            }
            _ => {}
        }

        let mut outcome = self.iterate(candidate, &built, x)?;
        outcome.report.factor_entries = factor_entries;
        if let (Built::Factors(factors), Reason::Singular) = (&built, outcome.report.reason)
            && (self.solves_random_system(factors)?
                || self.withstands_rounding(factors, &outcome.x)?
                || self.has_weak_ground()?)
        {
            outcome.report.reason = Reason::IllConditioned;
        }
        let own = &outcome.report;
        let count = own.iterations;
        let reached = own.relative_residual();
        attempt.outcome = format!(
            "{} after {count} iteration{}, at {reached:.1e}",
            if outcome.forecast.is_some() {
                "too slow".into()
            } else {
                own.reason.name().replace('_', " ")
            },
            if count == 1 { "" } else { "s" }
        );
        self.report.attempts.push(attempt);
        self.report.iterations += own.iterations;
        self.report.history.extend(&own.history[1..]);
        self.report.setup_time += own.setup_time;
        Ok(Some(outcome))
    }

    /// If so, the matrix is not singular, and only the user's `b` has a solution that is sensitive
    /// to rounding.
    fn solves_random_system(&self, factors: &Direct<DynSpace, T, I>) -> Result<bool> {
        let (mut b, mut x) = (self.builder.b.zeros_like()?, self.builder.b.zeros_like()?);
        randomise(Stream::new(1), &mut b)?;
        let outcome = factors.solve(&self.builder.a, &b, &mut x);
        Ok(outcome.or_else(Error::into_report)?.reason.is_success())
    }

    /// Whether a region is tied down by entries that are tiny, but too large to be rounding errors.
    /// Its level is then no matter of choice, as the minimum-norm solution would have it.
    fn has_weak_ground(&self) -> Result<bool> {
        let Some(rows) = &self.equilibration else { return Ok(false) };
        let residual = T::Real::EPSILON.to_f64().powf(0.8);
        FloatingRegions::default().may_hide_error(
            &self.builder.a,
            rows.weights().view(),
            residual,
            false,
        )
    }

    /// Whether errors of the size of rounding, with random signs, leave `x` a digit. The error
    /// estimate takes the worst signs, and so also calls some matrices singular whose solution is
    /// well defined.
    fn withstands_rounding(
        &self,
        factors: &Direct<DynSpace, T, I>,
        x: &Vector<DynSpace, T>,
    ) -> Result<bool> {
        const SAMPLES: u64 = 4;
        let (mut terms, mut random, mut errors) =
            (x.zeros_like()?, x.zeros_like()?, x.zeros_like()?);
        self.builder.a.apply_moduli(x.view(), terms.view_mut())?;
        blas1::scal(T::from_real(T::Real::EPSILON), &mut terms)?;
        let most = ONE_DIGIT * blas1::norm_inf(x)?.to_f64();
        for seed in 0..SAMPLES {
            randomise(Stream::new(seed), &mut random)?;
            blas1::multiply(&terms, &random, &mut errors)?;
            let change = &mut random;
            factors.apply(errors.view(), change.view_mut())?;
            let is_small = blas1::norm_inf(change)?.to_f64() < most;
            if !is_small {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Runs a candidate's method, and gives it up if it stalls.
    fn iterate(
        &mut self,
        candidate: &Candidate,
        built: &Built<T, I>,
        mut x: Vector<DynSpace, T>,
    ) -> Result<Outcome<T>> {
        let rtol = candidate.rtol.unwrap_or(self.rtol());
        let left = self.options.max_iterations - self.report.iterations;
        let mut pace = Pace::new();
        let mut forecast = None;
        let mut was_stopped = false;
        let earlier_iterations = self.report.iterations;
        let known_rhs_norm = self.options.null_space.is_none().then_some(self.report.rhs_norm);
        let mut driver = self.driver(candidate.method, left);
        driver.known_rhs_norm = known_rhs_norm;
        driver.rules.rtol = candidate.rtol.or(driver.rules.rtol);
        driver.earlier_iterations = earlier_iterations;
        if let Built::Factors(factors) = built {
            driver.factors = factors.as_factors();
        }
        if self.builder.is_choosing
            && matches!(candidate.preconditioner, PreconditionerSpec::Ilut { .. })
        {
            driver.algorithm.restart.get_or_insert(100);
            // Only a hard matrix comes this far, and its error is far larger than its residual.
            // Beside the set-up, two more digits cost little.
            driver.rules.overshoot = driver.rules.has_default_tolerance().then_some(0.01);
        }

        // The residual of least squares need not fall, so only the count can tell.
        let is_judged = self.survey.is_some();
        let observer = &mut self.options.observer;
        driver.rules.observer = Some(Box::new(|progress: &Progress<'_>| {
            was_stopped = observer.as_mut().is_some_and(|observer| observer(progress).is_break());
            let needed = if is_judged {
                pace.forecast(progress.history, rtol * progress.rhs_norm)
            } else {
                progress.iterations as f64
            };
            // The first iterations say little about the rest.
            forecast = (progress.iterations >= candidate.patience / 6
                && needed > candidate.patience as f64)
                .then_some(needed);
            if was_stopped || forecast.is_some() {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        }));
        let (a, b) = (self.builder.a, self.builder.b);
        let outcome = driver.solve(Role::Outer, &a, built.operator(), b, x.view_mut());
        let quality = driver.quality;
        let has_factors = driver.factors.is_some();
        self.equilibration = driver.equilibration.take();
        drop(driver);
        self.was_stopped = was_stopped;
        let report = outcome.or_else(Error::into_report)?;
        let forecast = forecast.filter(|_| !was_stopped && report.reason == Reason::Stopped);
        Ok(Outcome { x, report, quality, has_factors, forecast })
    }
}
