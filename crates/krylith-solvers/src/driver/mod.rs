//! What all methods share: the true residual, restarts, and the verdict.
//!
//! A solve alternates two steps. The driver computes `r = b − A·x` from the caller's own matrix,
//! and judges it. If the solve is not over, a method runs one *cycle* on `A·d = r` and adds `d` to
//! `x`. A cycle ends when its estimate of the residual looks good enough, or when it cannot go on.
//! So no method can claim success, and one whose recurrence has drifted simply restarts.

mod accuracy;
mod checks;
mod cycles;
mod dirichlet;
mod doubt;
mod elementwise;
mod equilibrated;
mod floating;
mod least_squares;
mod left;
mod verdict;

use std::time::Instant;

use krylith_core::algorithm::{DynSpace, Equilibration, precompiled, sharing_failure};
use krylith_core::{
    AsVector, AsVectorMut, Communicator, Error, Operator, Real, Reason, Report, Result, Scalar,
    Side, Vector, VectorMut, VectorRef, blas1,
};

use self::accuracy::Accuracy;
pub(crate) use self::accuracy::Factors;
use self::cycles::{Cycles, Kept};
use self::dirichlet::DirichletRows;
use self::doubt::{Checkpoint, Convergence};
pub(crate) use self::floating::FloatingRegions;
use self::least_squares::Optimality;
use self::verdict::{Judge, Standing};
pub(crate) use self::verdict::{ONE_DIGIT, Quality, has_extreme_spread};
use crate::Method;
use crate::krylov::Choice;
use crate::method::WorkVectors;
use crate::monitor::{Monitor, Reference, Rules};
use crate::null_space::NullVectors;

/// Who wants the solution.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    /// The user, who supplies the initial guess.
    Outer,
    /// Another solver, many times over. The initial guess is zero, and nobody reads the report.
    Inner,
    /// Another solve's error estimate. The initial guess is zero, and the solve estimates no error
    /// of its own.
    Estimate,
}

/// A method, and the options that only some methods take. Those that the user has not set are
/// `None`.
#[derive(Clone, Copy)]
pub(crate) struct Algorithm<'a, T> {
    pub(crate) method: Choice<'a, T>,
    pub(crate) restart: Option<usize>,
    pub(crate) reduces_once: bool,
    pub(crate) relaxation: Option<f64>,
    pub(crate) spectrum: Option<[f64; 2]>,
    pub(crate) side: Side,
}

pub(crate) struct Driver<'a, T> {
    pub(crate) algorithm: Algorithm<'a, T>,
    pub(crate) rules: Rules<'a>,
    pub(crate) null_space: Option<&'a dyn NullVectors<T>>,
    pub(crate) planning: Option<bool>,
    /// Factors of the matrix, which estimate the error of each solution.
    pub(crate) factors: Option<&'a dyn Factors<T>>,
    /// The iterations that other methods have spent on the initial guess.
    pub(crate) earlier_iterations: usize,
    /// `‖b‖`, if the caller has measured it and there is no null space.
    pub(crate) known_rhs_norm: Option<f64>,
    /// The row scaling of the last matrix.
    pub(crate) equilibration: Option<Equilibration<DynSpace, T>>,
    /// The Dirichlet rows of that matrix, once they have been looked for.
    dirichlet: Option<Option<DirichletRows<T>>>,
    /// The quality of the last solution.
    pub(crate) quality: Quality,
    /// The residual, and with a null space what is left of `b`.
    residuals: WorkVectors<T>,
    best_iterate: WorkVectors<T>,
    checkpoint: Checkpoint<T>,
    least_squares: least_squares::Kept<T>,
    cycles: Kept<T>,
}

/// What one solve is about.
struct System<'s, T> {
    a: &'s dyn Operator<DynSpace, T>,
    preconditioner: Option<&'s dyn Operator<DynSpace, T>>,
    b: VectorRef<'s, DynSpace, T>,
    null_space: Option<&'s dyn NullVectors<T>>,
    /// Absent if the matrix is not stored.
    rows: Option<&'s Equilibration<DynSpace, T>>,
    /// The row scaling again, if the verdict needs the equilibrated residual.
    uneven_rows: Option<&'s Equilibration<DynSpace, T>>,
    /// Present if the method needs a Hermitian matrix, and these rows spoil that.
    dirichlet: Option<&'s DirichletRows<T>>,
}

impl<T: Scalar> System<'_, T> {
    fn ranks(&self) -> Option<&dyn Communicator> {
        self.b.communicator().map(|ranks| &**ranks)
    }

    /// `‖D·v‖`, or zero if the verdict does not need it.
    fn equilibrated_norm(
        &self,
        v: &impl AsVector<DynSpace, T>,
        room: &mut Vector<DynSpace, T>,
    ) -> Result<f64> {
        self.uneven_rows.map_or(Ok(0.0), |rows| rows.norm(v, room))
    }
}

impl<'a, T: Scalar> Driver<'a, T> {
    pub(crate) fn new(method: Choice<'a, T>) -> Self {
        Self {
            algorithm: Algorithm {
                method,
                restart: None,
                reduces_once: false,
                relaxation: None,
                spectrum: None,
                side: Side::Right,
            },
            rules: Rules::default(),
            null_space: None,
            planning: None,
            factors: None,
            earlier_iterations: 0,
            known_rhs_norm: None,
            equilibration: None,
            dirichlet: None,
            quality: Quality::default(),
            residuals: WorkVectors::new(),
            best_iterate: WorkVectors::new(),
            checkpoint: Checkpoint::new(),
            least_squares: least_squares::Kept::default(),
            cycles: Kept::default(),
        }
    }
}

#[precompiled]
impl<T: Scalar> Driver<'_, T> {
    pub(crate) fn solve(
        &mut self,
        role: Role,
        a: &dyn Operator<DynSpace, T>,
        preconditioner: Option<&dyn Operator<DynSpace, T>>,
        b: VectorRef<'_, DynSpace, T>,
        x: VectorMut<'_, DynSpace, T>,
    ) -> Result<Report> {
        let ranks = b.communicator().or(x.communicator()).cloned();
        sharing_failure(ranks.as_deref(), || self.iterate(role, a, preconditioner, b, x))?
    }
}

impl<T: Scalar> Driver<'_, T> {
    /// Measures the rows of `a`, unless that has been done or nothing would use it.
    fn equilibrate(
        &mut self,
        role: Role,
        a: &dyn Operator<DynSpace, T>,
        b: VectorRef<'_, DynSpace, T>,
        x: VectorRef<'_, DynSpace, T>,
    ) -> Result<()> {
        if role != Role::Outer && !self.rules.is_relative() {
            self.equilibration = None;
        } else if !self.equilibration.as_ref().is_some_and(|rows| rows.is_current(a)) {
            let [norms] = self.residuals.like(&b)?;
            let workspace = &mut self.cycles.workspace;
            let is_square = self.algorithm.method != Method::Lsmr;
            let like_x = if is_square { &mut workspace.vectors } else { &mut workspace.like_x };
            let [ones] = like_x.like(&x)?;
            self.equilibration = Equilibration::new(a, [ones, norms], self.equilibration.take())?;
            self.dirichlet = None;
            self.checkpoint.forget_matrix();
        }
        Ok(())
    }

    /// Looks for Dirichlet rows, unless that has been done or the method does not mind them.
    fn find_dirichlet_rows(&mut self, a: &dyn Operator<DynSpace, T>) -> Result<()> {
        let is_wanted = self.algorithm.method.needs_hermitian()
            && self.null_space.is_none()
            && self.rules.fixed_iterations.is_none()
            && self.rules.limit() > 0;
        match self.equilibration.as_ref().filter(|_| is_wanted) {
            None => self.dirichlet = None,
            Some(_) if self.dirichlet.is_some() => {}
            Some(rows) => {
                let work = &mut self.cycles.workspace.vectors;
                self.dirichlet = Some(DirichletRows::find(a, rows, work)?);
            }
        }
        Ok(())
    }

    /// The inner result is the verdict, which all ranks reach together. An outer error may be this
    /// rank's alone.
    fn iterate(
        &mut self,
        role: Role,
        a: &dyn Operator<DynSpace, T>,
        preconditioner: Option<&dyn Operator<DynSpace, T>>,
        b: VectorRef<'_, DynSpace, T>,
        mut x: VectorMut<'_, DynSpace, T>,
    ) -> Result<Result<Report>> {
        let started = Instant::now();
        let ranks = b.communicator().map(|ranks| &**ranks);
        self.validate(a, preconditioner, b, x.view())?;
        let voters = ranks.map_or(Ok(None), |ranks| self.compare_with(ranks, preconditioner))?;
        self.equilibrate(role, a, b, x.view())?;
        self.find_dirichlet_rows(a)?;
        let algorithm = self.algorithm;
        let null_space = self.null_space;
        let should_plan = self.should_plan(role, a);

        let ([r], mut rest) = self.residuals.split(usize::from(null_space.is_some()), &b)?;
        let mut report = Report::new(algorithm.method.name(), Reason::NotFinite);
        let mut b = b;
        if let Some((null_space, rest)) = null_space.zip(rest.next()) {
            if role == Role::Outer {
                let [probe] = self.cycles.workspace.like_x.like(&x)?;
                null_space.ensure_annihilated(a, probe, r)?;
            }
            report.removed = null_space.make_consistent(b, rest)?;
            b = Vector::view(rest);
        }
        let rows = self.equilibration.as_ref();
        let uneven_rows = rows.filter(|rows| rows.is_needed() && self.rules.is_relative());
        let dirichlet = self.dirichlet.as_ref().and_then(Option::as_ref);
        let system = System { a, preconditioner, b, null_space, rows, uneven_rows, dirichlet };

        report.rhs_norm =
            self.known_rhs_norm.map_or_else(|| blas1::norm2(&b).map(Real::to_f64), Ok)?;
        if role != Role::Outer || report.rhs_norm == 0.0 && self.rules.vanish_with_rhs() {
            blas1::fill(T::ZERO, &mut x)?;
        }
        // A product with zero would only show entries that are not finite, which a stored matrix
        // has shown already.
        let is_finite = rows.is_some_and(|rows| rows.greatest_norm().is_finite());
        let mut starts_at_zero =
            role != Role::Outer || is_finite && blas1::norm_inf(&x)? == T::Real::ZERO;
        let mut cycles = Cycles::new(&system, algorithm, &mut self.cycles, should_plan);
        cycles.prepare(role, &self.rules);
        report.residual = match starts_at_zero {
            true => blas1::copy(&b, r).map(|()| report.rhs_norm)?,
            false => cycles.true_residual(x.view(), r)?,
        };

        let reference = if self.rules.reference == Reference::Rhs { b } else { Vector::view(r) };
        let equilibrated_reference = system.equilibrated_norm(&reference, cycles.room()?)?;
        let first = Standing::new(report.residual, equilibrated_reference);
        let mut judge = Judge::new::<T::Real>(role, &self.rules, report.rhs_norm, first);
        let mut optimality = (algorithm.method == Method::Lsmr)
            .then(|| {
                let scales = [report.rhs_norm, equilibrated_reference];
                Optimality::new(&system, &self.rules, scales, x.view(), &mut self.least_squares)
            })
            .transpose()?;
        let is_examined = self.rules.has_default_tolerance() && optimality.is_none();
        self.checkpoint.clear();
        let mut monitor =
            Monitor::new::<T::Real>(&mut self.rules, report.rhs_norm, report.residual, voters);
        let mut best = None;
        if let Some(dirichlet) = dirichlet.filter(|_| report.residual > 0.0) {
            dirichlet.impose(b, x.view_mut())?;
            starts_at_zero &= blas1::norm_inf(&x)? == T::Real::ZERO;
            report.residual = cycles.true_residual(x.view(), r)?;
        }

        report.reason = loop {
            let mut standing =
                Standing::new(report.residual, system.equilibrated_norm(r, cycles.room()?)?);
            if let Some(optimality) = &mut optimality {
                standing.least_squares = optimality.measure(x.view(), r, standing)?;
            }
            let is_zero = starts_at_zero && monitor.iterations() == 0;
            let checkpoint = is_examined.then_some(&mut self.checkpoint);
            let convergence = Convergence::new(monitor.history(), self.earlier_iterations);
            let mut accuracy =
                Accuracy::new(&system, [x.view(), r.view()], is_zero, cycles.room()?)
                    .estimating(self.factors, algorithm, monitor.limit())
                    .doubting(checkpoint, convergence);
            if let Some(reason) = judge.verdict(standing, &mut monitor, &mut accuracy)? {
                report.error_estimate = accuracy.known_error();
                if role == Role::Outer && reason != Reason::NotFinite {
                    report.backward_error = accuracy.backward_error(reason, standing)?;
                    self.quality = judge.quality(standing, &mut accuracy)?;
                }
                break reason;
            }
            if optimality.is_none() && judge.is_best_so_far() && monitor.iterations() > 0 {
                let [copy] = self.best_iterate.like(&x)?;
                blas1::copy(&x, copy)?;
                best = Some(standing);
            }

            let before = monitor.iterations();
            let plan = judge.plan_cycle(&system, algorithm, standing, is_zero, &mut monitor);
            let failure =
                cycles.run(plan, standing, x.view_mut(), r, optimality.as_mut(), &mut monitor)?;
            judge.note_cycle(failure, monitor.iterations() == before);
            if role == Role::Inner && failure.is_none() && monitor.is_fixed() && monitor.at_limit()
            {
                break Reason::FixedIterations;
            }
            report.residual = cycles.true_residual(x.view(), r)?;
        };

        let has_worsened = report.reason == Reason::Stagnation && !judge.is_best_so_far();
        if let Some(standing) = best.filter(|_| has_worsened) {
            let [copy] = self.best_iterate.like(&x)?;
            blas1::copy(copy, &mut x)?;
            report.residual = cycles.true_residual(x.view(), r)?;
            let mut accuracy = Accuracy::new(&system, [x.view(), r.view()], false, cycles.room()?);
            report.backward_error = accuracy.backward_error(report.reason, standing)?;
            self.quality = judge.quality(standing, &mut accuracy)?;
        }
        if report.reason == Reason::Singular {
            report.evidence.push("the matrix is singular to working precision".into());
        }
        report.iterations = monitor.iterations();
        report.history = monitor.into_history();
        let inner_error = cycles.finish(&mut report);
        report.solve_time = started.elapsed().saturating_sub(report.setup_time);
        Ok(report
            .into_result()
            .map_err(|error| inner_error.into_iter().fold(error, Error::with_source)))
    }

    /// The choice rests on nothing that an earlier solve left behind, so repeated solves agree in
    /// every bit.
    fn should_plan(&self, role: Role, a: &dyn Operator<DynSpace, T>) -> bool {
        const MIN_ENTRIES: usize = 4096;
        /// A plan costs up to 30 products, and saves a part of each.
        const MIN_ITERATIONS: usize = 50;
        let repeats = role == Role::Inner || self.rules.limit() >= MIN_ITERATIONS;
        let is_large = a.as_sparse().is_some_and(|a| a.nnz() >= MIN_ENTRIES);
        self.planning.unwrap_or(repeats && is_large && self.factors.is_none())
    }
}
