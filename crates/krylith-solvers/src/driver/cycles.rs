//! Running one cycle of a method: its plan for the matrix, its scaling, and the side of its
//! preconditioner.

use std::cell::RefCell;
use std::time::{Duration, Instant};

use krylith_core::algorithm::{DeviceScalars, DynSpace, nearest_power_of_two, sharing_failure};
use krylith_core::{
    AnyCrsRef, AsVectorMut, Error, Op, Operator, PlannedOperator, Real, Reason, Report, Result,
    Scalar, Side, SpmvPlan, Vector, VectorMut, VectorRef, blas1,
};

use super::elementwise::pseudo_invert;
use super::least_squares::Optimality;
use super::left::OnTheLeft;
use super::verdict::Standing;
use super::{Algorithm, Role, System, equilibrated};
use crate::Method;
use crate::krylov::Map;
use crate::krylov::{Cycle, Ending, Settings, Workspace};
use crate::method::WorkVectors;
use crate::method::tape::Tape;
use crate::monitor::{Monitor, Rules};
use crate::null_space::Projected;
use crate::spectrum::{Lanczos, estimate_by_cg};

/// Which residual a cycle works on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Plan {
    Plain,
    Equilibrated,
}

/// What the cycles keep from one solve to the next.
pub(super) struct Kept<T> {
    pub(super) workspace: Workspace<T>,
    /// Room between two operators, and the diagonal of `D⁻¹`.
    like_b: WorkVectors<T>,
    /// A cycle's correction, where it cannot go straight into `x`.
    correction: WorkVectors<T>,
    lanczos: Lanczos,
    spmv_plan: Option<SpmvPlan<DynSpace, T>>,
}

impl<T: Scalar> Default for Kept<T> {
    fn default() -> Self {
        Self {
            workspace: Workspace::default(),
            like_b: WorkVectors::new(),
            correction: WorkVectors::new(),
            lanczos: Lanczos::default(),
            spmv_plan: None,
        }
    }
}

/// The cycles of one solve.
pub(super) struct Cycles<'c, T> {
    system: &'c System<'c, T>,
    algorithm: Algorithm<'c, T>,
    settings: Settings,
    kept: &'c mut Kept<T>,
    /// The matrix, if its products are to be planned.
    planned: Option<AnyCrsRef<'c, DynSpace, T>>,
    runs_ahead: bool,
    estimates_spectrum: bool,
    planning_time: Duration,
    inner_error: Option<Error>,
}

/// Divides `r`, whose norm this is, by a power of two near it, and returns that. With `‖r‖` near 1,
/// no method's inner products overflow or underflow, whatever the scale of `b`.
fn normalise<T: Scalar>(norm: f64, r: &mut Vector<DynSpace, T>) -> Result<f64> {
    let power = nearest_power_of_two::<T::Real>(norm);
    blas1::scal(T::from_f64(power.recip()), r).map(|()| power)
}

impl<'c, T: Scalar> Cycles<'c, T> {
    pub(super) fn new(
        system: &'c System<'c, T>,
        algorithm: Algorithm<'c, T>,
        kept: &'c mut Kept<T>,
        should_plan: bool,
    ) -> Self {
        let settings = Settings {
            restart: algorithm.restart.unwrap_or(30),
            reduces_once: algorithm.reduces_once,
            relaxation: algorithm.relaxation.unwrap_or(1.0),
            spectrum: algorithm.spectrum.unwrap_or_default(),
            reduction: 0.0,
        };
        Self {
            system,
            algorithm,
            settings,
            kept,
            planned: system.a.as_sparse().filter(|_| should_plan),
            runs_ahead: false,
            estimates_spectrum: false,
            planning_time: Duration::ZERO,
            inner_error: None,
        }
    }

    pub(super) fn prepare(&mut self, role: Role, rules: &Rules<'_>) {
        let System { a, preconditioner, b, null_space, .. } = *self.system;
        self.runs_ahead = DeviceScalars::<DynSpace, T>::is_available(b.space())
            && b.communicator().is_none()
            && !rules.has_test()
            && a.may_run_ahead()
            && preconditioner.is_none_or(|m| m.may_run_ahead() && null_space.is_none());
        self.estimates_spectrum = self.algorithm.method == Method::Cg
            && role == Role::Outer
            && preconditioner.is_none_or(Operator::is_linear);
        self.kept.lanczos.reset(if self.estimates_spectrum { rules.limit() } else { 0 });
    }

    /// A vector like `b`, which is free between cycles.
    pub(super) fn room(&mut self) -> Result<&mut Vector<DynSpace, T>> {
        let [room] = self.kept.workspace.vectors.like(&self.system.b)?;
        Ok(room)
    }

    /// Sets `r = b − A·x`, and returns its norm.
    pub(super) fn true_residual(
        &mut self,
        x: VectorRef<'_, DynSpace, T>,
        r: &mut Vector<DynSpace, T>,
    ) -> Result<f64> {
        let System { a, b, .. } = *self.system;
        let planned = planned(&mut self.kept.spmv_plan, &self.planned, &mut self.planning_time)?;
        // An inner solve's report must not pass for this one's.
        planned.as_ref().map_or(a, |planned| planned).apply(x, r.view_mut()).map_err(|error| {
            if error.report().is_some() { Error::external(error) } else { error }
        })?;
        blas1::axpby(T::ONE, &b, -T::ONE, r)?;
        Ok(blas1::norm2(r)?.to_f64())
    }

    /// Runs a cycle from the residual `r`, which it overwrites.
    pub(super) fn run(
        &mut self,
        plan: Plan,
        standing: Standing,
        x: VectorMut<'_, DynSpace, T>,
        r: &mut Vector<DynSpace, T>,
        optimality: Option<&mut Optimality<'_, T>>,
        monitor: &mut Monitor<'_, '_>,
    ) -> Result<Ending> {
        let system = self.system;
        let before = monitor.iterations();
        let outcome = self.correct(plan, standing, x, r, optimality, monitor);
        // The solve goes on past an inner one that has failed, if it has on all ranks.
        match outcome.or_else(|error| sharing_failure(system.ranks(), || Err(error))) {
            Err(error) if error.report().is_some() => {
                self.inner_error = Some(error);
                Ok(Some(Reason::InnerSolve))
            }
            // A projected preconditioner is definite only away from the null space, into which
            // rounding leads a long cycle.
            Ok(Some(Reason::IndefinitePreconditioner))
                if system.null_space.is_some() && monitor.iterations() > before =>
            {
                Ok(Some(Reason::Breakdown))
            }
            outcome => outcome,
        }
    }

    /// Adds one cycle's correction to `x`.
    fn correct(
        &mut self,
        plan: Plan,
        standing: Standing,
        mut x: VectorMut<'_, DynSpace, T>,
        r: &mut Vector<DynSpace, T>,
        optimality: Option<&mut Optimality<'_, T>>,
        monitor: &mut Monitor<'_, '_>,
    ) -> Result<Ending> {
        let System { a, null_space, uneven_rows, .. } = *self.system;
        if let Some(least_squares) = standing.least_squares {
            self.settings.reduction = least_squares.reduction;
        }
        let rows = uneven_rows.filter(|_| plan == Plan::Equilibrated);
        let mut carrier = optimality.filter(|optimality| optimality.carries_residual());
        if rows.is_none() && carrier.is_none() {
            return self.cycle(None, standing, x, r, monitor);
        }

        carrier.as_mut().map_or(Ok(()), |carrier| carrier.restore_residual(r))?;
        let mut pool = std::mem::replace(&mut self.kept.correction, WorkVectors::new());
        let [correction] = pool.like(&x)?;
        blas1::fill(T::ZERO, correction)?;
        let weights = rows.map(|rows| rows.weights());
        let outcome = self.cycle(weights, standing, correction.view_mut(), r, monitor);
        if let Some(weights) = weights.filter(|_| self.algorithm.method.needs_hermitian()) {
            blas1::multiply(weights, correction, r)?;
            blas1::copy(r, correction)?;
        }
        // After a failure the ranks may be out of step, so nothing more is sent.
        if outcome.is_ok() {
            null_space
                .map(|null_space| null_space.project(Side::Right, correction.view_mut()))
                .transpose()?;
            carrier.map_or(Ok(()), |carrier| carrier.follow(a, correction, r))?;
            blas1::axpy(T::ONE, correction, &mut x)?;
        }
        self.kept.correction = pool;
        outcome
    }

    /// Runs the method, on rows with these `weights` if there are any.
    fn cycle(
        &mut self,
        weights: Option<&Vector<DynSpace, T>>,
        standing: Standing,
        x: VectorMut<'_, DynSpace, T>,
        r: &mut Vector<DynSpace, T>,
        monitor: &mut Monitor<'_, '_>,
    ) -> Result<Ending> {
        let System { a, preconditioner, b, null_space, dirichlet, .. } = *self.system;
        let Kept { workspace, like_b, lanczos, spmv_plan, .. } = &mut *self.kept;
        let Algorithm { method, side, .. } = self.algorithm;

        let planned = planned(spmv_plan, &self.planned, &mut self.planning_time)?;
        let mut map = planned.as_ref().map_or(Map::Other(a), Map::Planned);
        let projected = preconditioner.zip(null_space).map(|(inner, null_space)| Projected {
            inner,
            project: |y: VectorMut<'_, DynSpace, T>| null_space.project(Side::Right, y).map(drop),
        });
        let mut preconditioner =
            projected.as_ref().map(|m| m as &dyn Operator<DynSpace, T>).or(preconditioner);
        let on_free_unknowns = preconditioner
            .filter(|inner| inner.as_diagonal().is_none())
            .zip(dirichlet)
            .map(|(inner, rows)| Projected {
                inner,
                project: |y: VectorMut<'_, DynSpace, T>| rows.clear(y),
            });
        if let Some(restricted) = &on_free_unknowns {
            preconditioner = Some(restricted);
        }
        if method == Method::Chebyshev && self.settings.spectrum[1] == 0.0 {
            match estimate_by_cg(map.operator(), preconditioner, null_space, b)? {
                Ok(spectrum) => self.settings.spectrum = spectrum,
                Err(reason) => return Ok(Some(reason)),
            }
        }
        // Without a preconditioner, equilibration changes the spectrum.
        let estimates_spectrum =
            self.estimates_spectrum && (weights.is_none() || preconditioner.is_some());

        let mut scale = normalise(standing.residual, r)?;
        let mut unit = scale;
        null_space.map_or(Ok(()), |null_space| null_space.project_residual(r))?;
        dirichlet.map_or(Ok(()), |rows| rows.clear(r.view_mut()))?;
        let (left, shared, scaled);
        let mut transformed_norm = None;
        if let Some(weights) = weights {
            let [between, norms] = like_b.like(&b)?;
            pseudo_invert(weights, norms)?;
            blas1::multiply(weights, r, between)?;
            blas1::copy(between, r)?;
            transformed_norm = Some(blas1::norm2(r)?.to_f64());
            shared = RefCell::new(between);
            let diagonals = [weights, &*norms];
            scaled =
                equilibrated::operators(method, map.operator(), preconditioner, diagonals, &shared);
            map = Map::Other(&scaled.0);
            preconditioner =
                scaled.1.as_ref().map(|m| m as &dyn Operator<DynSpace, T>).or(preconditioner);
        } else if let Some(m) = preconditioner.take_if(|_| side == Side::Left) {
            let [between] = like_b.like(&b)?;
            left = OnTheLeft::new(map.operator(), m, between);
            transformed_norm = Some(left.precondition(r)?);
            map = Map::Other(&left);
        }
        match transformed_norm {
            None => {}
            Some(0.0) => return Ok(Some(Reason::Breakdown)),
            Some(norm) if !norm.is_finite() => return Ok(Some(Reason::NotFinite)),
            Some(norm) => {
                let power = normalise(norm, r)?;
                (scale, unit) = (scale * power, standing.residual / (norm / power));
            }
        }

        lanczos.begin();
        let tape = Tape::default();
        let cycle = Cycle {
            a: map,
            preconditioner,
            x,
            scale,
            unit,
            settings: self.settings,
            lanczos: estimates_spectrum.then_some(lanczos),
            runs_ahead: self.runs_ahead,
            monitor,
        };
        method.run(cycle, r, &tape, workspace)
    }

    /// Adds the spectrum and the time of planning to the report. Returns the error of an inner
    /// solve, if one has failed.
    pub(super) fn finish(self, report: &mut Report) -> Option<Error> {
        (report.spectrum, report.setup_time) = (self.kept.lanczos.extremes(), self.planning_time);
        self.inner_error
    }
}

/// `a`, if it is given, with the plan in `slot`, which is refreshed or replaced to serve it. That
/// adds to `time`.
fn planned<'p, T: Scalar>(
    slot: &'p mut Option<SpmvPlan<DynSpace, T>>,
    a: &'p Option<AnyCrsRef<'_, DynSpace, T>>,
    time: &mut Duration,
) -> Result<Option<PlannedOperator<'p, DynSpace, T>>> {
    let Some(a) = a else { return Ok(None) };
    let started = Instant::now();
    let plan = match slot.take().filter(|plan| plan.fits(a)) {
        Some(plan) => slot.insert(plan),
        None => slot.insert(SpmvPlan::new(Op::Plain, a)?),
    };
    plan.refresh(a)?;
    *time += started.elapsed();
    plan.operator(a).map(Some)
}
