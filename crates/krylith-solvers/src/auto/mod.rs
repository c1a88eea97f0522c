//! The default solve, which chooses its own method and preconditioner.

mod attempt;
mod build;
mod candidates;
mod least_norm;
mod pace;
mod rectangular;
mod search;
mod survey;

use std::fmt;
use std::marker::PhantomData;
use std::ops::ControlFlow;

use krylith_core::algorithm::DynSpace;
use krylith_core::{
    AsMatrix, AsVector, AsVectorMut, CrsRef, Index, MatrixRef, Report, Result, Scalar, Space,
    Vector,
};

use self::search::Search;
use crate::monitor::Callback;
use crate::null_space::NullVectors;
use crate::{Method, NullSpace, PreconditionerSpec, Progress};

/// Solves `A·x = b`, or for a matrix that is not square finds the least-squares solution of least
/// norm. It chooses how, as an [`AutoSolver`] with no options does.
///
/// ```
/// use krylith::prelude::*;
///
/// let space = Threads::new()?;
/// let a: CrsMatrix<_, f64> = krylith::io::generate(&space, "poisson3d:24")?;
/// let (x, report) = krylith::solve(&a, &Vector::filled(&space, a.rows(), 1.0)?)?;
/// println!("{}", report.attempts[0]);
/// assert!(report.relative_residual() <= 1e-8 && report.attempts[0].preconditioner == "amg");
/// # Ok::<(), krylith::Error>(())
/// ```
///
/// # Errors
///
/// `NotConverged` if no method succeeds; the error's `report` gives the reason and the attempts.
/// `Shape` if `b` does not have the matrix's rows, and `OutOfMemory` if no method that fits in
/// memory succeeds.
#[doc(alias("spsolve", "KSPSolve", "backslash"))]
pub fn solve<'a, S: Space, T: Scalar, I: Index>(
    a: impl Into<CrsRef<'a, S, T, I>>,
    b: &impl AsVector<S, T>,
) -> Result<(Vector<S, T>, Report)> {
    let a = a.into();
    let mut x = Vector::zeros(a.space(), a.cols())?;
    AutoSolver::new().solve(a, b, &mut x).map(|report| (x, report))
}

/// A solver that looks at the matrix, starts with the cheapest thing that suits it, and steps up to
/// something stronger when progress stalls.
///
/// [`Report::attempts`] says what it tried and why. Like a [`Solver`](crate::Solver) it succeeds
/// only on the true residual. A square system that has only a least-squares solution is a failure,
/// whose [`evidence`](Report::evidence) says so. It keeps nothing between solves.
#[must_use]
pub struct AutoSolver<'a, S, T> {
    options: Options<'a, T>,
    space: PhantomData<fn() -> S>,
}

struct Options<'a, T> {
    rtol: Option<f64>,
    max_iterations: usize,
    restart: Option<usize>,
    method: Option<Method>,
    preconditioner: Option<PreconditionerSpec>,
    null_space: Option<&'a dyn NullVectors<T>>,
    near_null_space: Option<MatrixRef<'a, DynSpace, T>>,
    observer: Option<Callback<'a, ControlFlow<()>>>,
}

impl<S: Space, T: Scalar> Default for AutoSolver<'_, S, T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<'a, S: Space, T: Scalar> AutoSolver<'a, S, T> {
    /// A solver that makes every choice itself.
    pub fn new() -> Self {
        let options = Options {
            rtol: None,
            max_iterations: 10_000,
            restart: None,
            method: None,
            preconditioner: None,
            null_space: None,
            near_null_space: None,
            observer: None,
        };
        Self { options, space: PhantomData }
    }

    /// Accepts a residual of at most `rtol·‖b‖`. It works as [`Solver::rtol`](crate::Solver::rtol)
    /// does.
    pub fn rtol(mut self, rtol: f64) -> Self {
        self.options.rtol = Some(rtol);
        self
    }

    /// Fails after `limit` iterations of all attempts together. The default is 10,000.
    pub fn max_iterations(mut self, limit: usize) -> Self {
        self.options.max_iterations = limit;
        self
    }

    /// Restarts GMRES every `length` iterations. The default is 30, and 100 behind a threshold
    /// factorisation of its own choice.
    pub fn restart(mut self, length: usize) -> Self {
        self.options.restart = Some(length);
        self
    }

    /// Uses this method alone. Unless a preconditioner is given too, that is Jacobi where the
    /// method and the diagonal allow it.
    pub fn method(mut self, method: Method) -> Self {
        self.options.method = Some(method);
        self
    }

    /// Uses this preconditioner alone. Unless a method is given too, that is CG or BiCGStab, and
    /// then GMRES if it fails.
    pub fn preconditioner(mut self, preconditioner: PreconditionerSpec) -> Self {
        self.options.preconditioner = Some(preconditioner);
        self
    }

    /// Declares a square matrix singular, as [`Solver::null_space`](crate::Solver::null_space)
    /// does.
    pub fn null_space(mut self, null_space: &'a NullSpace<S, T>) -> Self {
        self.options.null_space = Some(null_space);
        self
    }

    /// Gives multigrid its [near-null-space vectors](crate::AmgOptions::near_null_space).
    pub fn near_null_space(mut self, vectors: &'a impl AsMatrix<S, T>) -> Self {
        self.options.near_null_space = Some(vectors.view().erased());
        self
    }

    /// Shows each attempt's progress to `observer`, which may stop the whole solve.
    pub fn observer(
        mut self,
        observer: impl FnMut(&Progress<'_>) -> ControlFlow<()> + Send + 'a,
    ) -> Self {
        self.options.observer = Some(Box::new(observer));
        self
    }

    /// Solves from `x`. A failure leaves the best iterate there, and its error has the
    /// [`report`](krylith_core::Error::report).
    ///
    /// # Errors
    ///
    /// `NotConverged` if the solve does not succeed; the error's `report` gives the reason. `Shape`
    /// if the dimensions do not match, `InvalidArgument` for options that conflict, and
    /// `OutOfMemory` if the work does not fit.
    pub fn solve<'m, I: Index>(
        &mut self,
        a: impl Into<CrsRef<'m, S, T, I>>,
        b: &impl AsVector<S, T>,
        x: &mut impl AsVectorMut<S, T>,
    ) -> Result<Report> {
        Search::solve(
            &mut self.options,
            a.into().erased(),
            b.view().erased(),
            x.view_mut().erased(),
        )
    }
}

impl<S, T> fmt::Debug for AutoSolver<'_, S, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Options { rtol, max_iterations, method, preconditioner, .. } = &self.options;
        f.debug_struct("AutoSolver")
            .field("rtol", rtol)
            .field("max_iterations", max_iterations)
            .field("method", method)
            .field("preconditioner", preconditioner)
            .finish_non_exhaustive()
    }
}
