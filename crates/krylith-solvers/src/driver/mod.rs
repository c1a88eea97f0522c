//! What all methods share: the true residual, restarts, and the verdict.
//!
//! A solve alternates two steps. The driver computes `r = b − A·x` with the caller's own operator,
//! and judges it. If the solve is not over, a method runs one *cycle* on `A·d = r` and adds `d` to
//! `x`. A cycle ends when its estimate of the residual looks good enough, or when it cannot go on.
//! So no method can claim success, and one whose recurrence has drifted simply restarts.

mod checks;
mod least_squares;
mod left;
mod verdict;

use std::time::{Duration, Instant};

use krylith_core::backend::{Bank, nearest_power_of_two, sharing_failure};
use krylith_core::{
    AnyCrsRef, AsVector, AsVectorMut, Error, Op, Operator, Real, Reason, Report, Result, Scalar,
    Side, Space, SpmvPlan, Vector, VectorMut, VectorRef, blas1,
};

use self::least_squares::Columns;
use self::left::OnTheLeft;
use self::verdict::{Judge, Standing};
use crate::methods::{Cycle, Settings, Workspace};
use crate::monitor::{Monitor, Rules};
use crate::null_space::Projected;
use crate::pool::Pool;
use crate::scalars::Map;
use crate::spectrum::{Lanczos, estimate_by_cg};
use crate::{Method, NullSpace};

/// Who wants the solution.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    /// The user, who supplies the first guess.
    Outer,
    /// Another solver, many times over. The first guess is zero, and nobody reads the report.
    Inner,
}

pub(crate) struct Driver<'a, S, T> {
    pub(crate) method: Method,
    pub(crate) rules: Rules<'a>,
    pub(crate) restart: usize,
    pub(crate) reduces_once: bool,
    pub(crate) relaxation: f64,
    pub(crate) spectrum: Option<[f64; 2]>,
    pub(crate) side: Side,
    pub(crate) null_space: Option<&'a NullSpace<S, T>>,
    pub(crate) planning: Option<bool>,
    /// The residual; then, where they are needed, what is left of `b` and room between two operators.
    vectors: Pool<S, T>,
    /// For least squares.
    column_norms: Pool<S, T>,
    workspace: Workspace<S, T>,
    lanczos: Lanczos,
    plan: Option<SpmvPlan<S, T>>,
}

impl<S: Space, T: Scalar> Driver<'_, S, T> {
    pub(crate) fn new(method: Method) -> Self {
        Self {
            method,
            rules: Rules::default(),
            restart: 30,
            reduces_once: false,
            relaxation: 1.0,
            spectrum: None,
            side: Side::Right,
            null_space: None,
            planning: None,
            vectors: Pool::new(),
            column_norms: Pool::new(),
            workspace: Workspace::default(),
            lanczos: Lanczos::default(),
            plan: None,
        }
    }

    pub(crate) fn solve(
        &mut self,
        role: Role,
        a: &dyn Operator<S, T>,
        preconditioner: Option<&dyn Operator<S, T>>,
        b: VectorRef<'_, S, T>,
        x: VectorMut<'_, S, T>,
    ) -> Result<Report> {
        let ranks = b.communicator().or(x.communicator()).cloned();
        sharing_failure(ranks.as_deref(), || self.iterate(role, a, preconditioner, b, x))?
    }

    /// The inner result is the verdict, which all ranks reach together. An outer error may be this rank's alone.
    fn iterate(
        &mut self,
        role: Role,
        a: &dyn Operator<S, T>,
        preconditioner: Option<&dyn Operator<S, T>>,
        b: VectorRef<'_, S, T>,
        mut x: VectorMut<'_, S, T>,
    ) -> Result<Result<Report>> {
        let (started, ranks) = (Instant::now(), b.communicator().map(|ranks| &**ranks));
        self.validate(a, preconditioner, b, x.view())?;
        let voters = ranks.map_or(Ok(None), |ranks| self.compare_with(ranks, preconditioner))?;
        let (method, null_space, should_plan) =
            (self.method, self.null_space, self.should_plan(role, a));
        let projected = preconditioner
            .zip(null_space)
            .map(|(inner, null_space)| Projected { inner, null_space });
        let preconditioner =
            projected.as_ref().map(|m| m as &dyn Operator<S, T>).or(preconditioner);
        let (on_the_left, preconditioner) = match self.side {
            Side::Left => (preconditioner, None),
            Side::Right => (None, preconditioner),
        };
        let runs_ahead = Bank::<S, T>::is_available(b.space())
            && ranks.is_none()
            && !self.rules.has_test()
            && a.may_run_ahead()
            && preconditioner.or(on_the_left).is_none_or(Operator::may_run_ahead);

        let extras = usize::from(null_space.is_some()) + usize::from(on_the_left.is_some());
        let ([r], mut extras) = self.vectors.split(extras, &b)?;
        if let Some(null_space) = null_space.filter(|_| role == Role::Outer) {
            let ([probe], _) = self.workspace.like_x.split(0, &x)?;
            null_space.ensure_annihilated(a, probe, r)?;
        }
        let (b, removed) = match null_space.map(|null_space| (null_space, extras.next())) {
            Some((null_space, Some(rest))) => {
                let removed = null_space.make_consistent(b, rest)?;
                (Vector::view(rest), removed)
            }
            _ => (b, 0.0),
        };
        let mut on_the_left = on_the_left.zip(extras.next());

        let rhs_norm = blas1::norm2(&b)?.to_f64();
        let mut residual = match role {
            Role::Outer => true_residual(a, b, x.view(), r)?,
            Role::Inner => {
                blas1::fill(T::ZERO, &mut x).and(blas1::copy(&b, r)).map(|()| rhs_norm)?
            }
        };
        if rhs_norm == 0.0 && residual > 0.0 && self.rules.vanish_with_rhs() {
            blas1::fill(T::ZERO, &mut x)?;
            residual = true_residual(a, b, x.view(), r)?;
        }

        let mut settings = Settings {
            restart: self.restart,
            reduces_once: self.reduces_once,
            relaxation: self.relaxation,
            spectrum: self.spectrum.unwrap_or_default(),
            reduction: 0.0,
        };
        let columns = match method {
            Method::Lsmr => {
                let ([norms], _) = self.column_norms.split(0, &x)?;
                Some(Columns::measure(a, b, norms, &mut self.workspace)?)
            }
            _ => None,
        };
        let rtol = self.rules.relative_tolerance::<T::Real>();
        let estimates_spectrum = method == Method::Cg
            && role == Role::Outer
            && preconditioner.is_none_or(Operator::is_linear);
        self.lanczos.reset(if estimates_spectrum { self.rules.limit() } else { 0 });
        let mut monitor = Monitor::new::<T::Real>(&mut self.rules, rhs_norm, residual, voters);
        let (mut judge, mut setup_time, mut inner_error) =
            (Judge::new::<T::Real>(rhs_norm, residual), Duration::ZERO, None);
        let reason = loop {
            // With ‖r‖ near 1, no method's inner products overflow or underflow, whatever b's scale.
            let mut scale =
                if residual.is_finite() { nearest_power_of_two::<T::Real>(residual) } else { 1.0 };
            let mut standing = Standing { residual, progress: residual, is_least: false };
            if let Some(columns) = columns.as_ref().filter(|_| residual > 0.0) {
                blas1::scal(T::from_f64(scale.recip()), r)?;
                let [normal, terms] = columns.normal_residual(r, &mut self.workspace)?;
                // Where the residual is all in rows of zeros, there are no terms to cancel.
                let negligible = (1e-4 * rtol).max(rtol.min(4.0 * T::Real::EPSILON.to_f64()))
                    * (rhs_norm / scale);
                let bound = rtol * terms + negligible;
                (standing.progress, standing.is_least) =
                    (normal * (scale / rhs_norm.max(f64::MIN_POSITIVE)), normal <= bound);
                settings.reduction = 0.5 * bound / normal;
            }
            if let Some(reason) = judge.verdict(standing, &mut monitor)? {
                break reason;
            }
            if method != Method::Lsmr {
                blas1::scal(T::from_f64(scale.recip()), r)?;
            }
            null_space.map_or(Ok(()), |null_space| null_space.project_residual(r))?;

            let (before, matrix, planning_started) =
                (monitor.iterations(), a.as_sparse().filter(|_| should_plan), Instant::now());
            let planned = matrix
                .as_ref()
                .map(|a| current_plan(&mut self.plan, a)?.operator(a))
                .transpose()?;
            setup_time += planning_started.elapsed();
            let map = planned.as_ref().map_or(Map::Other(a), Map::Planned);

            let mut run = || {
                if method == Method::Chebyshev && settings.spectrum[1] == 0.0 {
                    match estimate_by_cg(map.operator(), preconditioner, null_space, b)? {
                        Ok(spectrum) => settings.spectrum = spectrum,
                        Err(reason) => return Ok(Some(reason)),
                    }
                }
                let mut unit = scale;
                let left = match &mut on_the_left {
                    Some((m, room)) => {
                        let left = OnTheLeft::new(map.operator(), *m, room);
                        let norm = left.precondition(r)?;
                        if !(norm > 0.0 && norm.is_finite()) {
                            return Ok(Some(if norm == 0.0 {
                                Reason::Breakdown
                            } else {
                                Reason::NotFinite
                            }));
                        }
                        let power = nearest_power_of_two::<T::Real>(norm);
                        blas1::scal(T::from_f64(power.recip()), r)?;
                        (scale, unit) = (scale * power, residual / (norm / power));
                        Some(left)
                    }
                    None => None,
                };
                self.lanczos.begin();
                let cycle = Cycle {
                    a: left.as_ref().map_or(map, |left| Map::Other(left)),
                    preconditioner,
                    x: x.view_mut(),
                    scale,
                    unit,
                    settings,
                    lanczos: estimates_spectrum.then_some(&mut self.lanczos),
                    runs_ahead,
                    monitor: &mut monitor,
                };
                method.run(cycle, r, &mut self.workspace)
            };
            // The solve goes on past an inner one that has failed, if it has on all ranks.
            let failure = match run().or_else(|error| sharing_failure(ranks, || Err(error))) {
                Err(error) if error.report().is_some() => {
                    inner_error = Some(error);
                    Some(Reason::InnerSolve)
                }
                // A projected preconditioner is definite only away from the null space, into which rounding leads a long cycle.
                Ok(Some(Reason::IndefinitePreconditioner))
                    if null_space.is_some() && monitor.iterations() > before =>
                {
                    Some(Reason::Breakdown)
                }
                outcome => outcome?,
            };
            judge.note_cycle(failure, monitor.iterations() == before);
            if role == Role::Inner && failure.is_none() && monitor.is_fixed() && monitor.at_limit()
            {
                break Reason::FixedIterations;
            }
            residual = true_residual(a, b, x.view(), r)?;
        };

        let mut report = Report::new(method.name(), reason);
        (report.residual, report.rhs_norm, report.removed) = (residual, rhs_norm, removed);
        (report.iterations, report.history) = (monitor.iterations(), monitor.into_history());
        report.spectrum = self.lanczos.extremes();
        (report.setup_time, report.solve_time) =
            (setup_time, started.elapsed().saturating_sub(setup_time));
        Ok(report
            .into_result()
            .map_err(|error| inner_error.into_iter().fold(error, Error::with_source)))
    }

    /// The choice rests on nothing that an earlier solve left behind, so repeated solves agree in
    /// every bit.
    fn should_plan(&self, role: Role, a: &dyn Operator<S, T>) -> bool {
        const MIN_ENTRIES: usize = 4096;
        /// A plan costs up to 30 products, and saves a part of each.
        const MIN_ITERATIONS: usize = 50;
        let repeats = role == Role::Inner || self.rules.limit() >= MIN_ITERATIONS;
        self.planning.unwrap_or(repeats && a.as_sparse().is_some_and(|a| a.nnz() >= MIN_ENTRIES))
    }
}

/// The plan in `slot`, refreshed or replaced so that it serves `a`.
fn current_plan<'p, S: Space, T: Scalar>(
    slot: &'p mut Option<SpmvPlan<S, T>>,
    a: &AnyCrsRef<'_, S, T>,
) -> Result<&'p SpmvPlan<S, T>> {
    let plan = match slot.take().filter(|plan| plan.fits(a)) {
        Some(plan) => slot.insert(plan),
        None => slot.insert(SpmvPlan::new(Op::Plain, a)?),
    };
    plan.refresh(a)?;
    Ok(plan)
}

/// Sets `r = b − A·x`, and returns its norm.
fn true_residual<S: Space, T: Scalar>(
    a: &dyn Operator<S, T>,
    b: VectorRef<'_, S, T>,
    x: VectorRef<'_, S, T>,
    r: &mut Vector<S, T>,
) -> Result<f64> {
    // An inner solve's report must not pass for this one's.
    a.apply(x, r.view_mut())
        .map_err(|error| if error.report().is_some() { Error::external(error) } else { error })?;
    blas1::axpby(T::ONE, &b, -T::ONE, r)?;
    Ok(blas1::norm2(r)?.to_f64())
}
