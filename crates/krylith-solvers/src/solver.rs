//! The solver as users configure it.

use std::fmt;
use std::marker::PhantomData;
use std::ops::ControlFlow;

use krylith_core::{
    AsMatrix, AsMatrixMut, AsVector, AsVectorMut, CrsRef, Index, MatrixMut, MatrixRef, Operator,
    Report, Result, Scalar, Side, Space, Vector, VectorMut, VectorRef, bail, ensure,
};

use crate::driver::{Driver, Role};
use crate::erased::erased_operator;
use crate::krylov::Choice;
use crate::method::KrylovMethod;
use crate::{Method, NullSpace, Preconditioner, Progress, Reference};

/// An iterative solver for `A·x = b`: a [`Method`], its options and its preconditioner `P`.
///
/// A solve succeeds only after the true residual `‖b − A·x‖` has been computed and has met the
/// tolerance, for a stored matrix also with its rows equilibrated. An option that the method would
/// ignore is an error. A solver keeps its work vectors, and its plan for the matrix, from one solve
/// to the next. `'a` bounds what the observer, the convergence test and the null space borrow.
///
/// ```
/// use krylith::prelude::*;
///
/// let space = Threads::new()?;
/// let a: CrsMatrix<_, f64> = krylith::io::generate(&space, "poisson2d:32")?;
/// let b = Vector::filled(&space, a.rows(), 1.0)?;
/// let mut x = b.zeros_like()?;
/// let report = Solver::cg().rtol(1e-10).preconditioner(Jacobi::new(&a)?).solve(&a, &b, &mut x)?;
/// assert!(report.relative_residual() <= 1e-10);
///
/// // A failure is an error that carries its report, and leaves the last iterate in `x`.
/// let error = Solver::gmres().max_iterations(3).solve(&a, &b, &mut b.zeros_like()?).unwrap_err();
/// assert_eq!(error.report().unwrap().reason, Reason::IterationLimit);
/// # Ok::<(), krylith::Error>(())
/// ```
#[must_use]
#[doc(alias("KSP", "Krylov"))]
pub struct Solver<'a, S, T, P = NoPreconditioner> {
    driver: Driver<'a, T>,
    space: PhantomData<fn() -> S>,
    preconditioner: P,
    is_preconditioned: bool,
}

/// The preconditioner type of a [`Solver`] that has none. It has no values.
#[derive(Clone, Copy, Debug)]
pub struct NoPreconditioner(());

impl<S: Space, T: Scalar> Operator<S, T> for NoPreconditioner {
    fn shape(&self) -> (usize, usize) {
        (0, 0)
    }

    fn apply(&self, _: VectorRef<'_, S, T>, _: VectorMut<'_, S, T>) -> Result<()> {
        bail!(InvalidArgument, "the solver has no preconditioner")
    }
}

impl<'a, S: Space, T: Scalar> Solver<'a, S, T> {
    fn with(method: Choice<'a, T>) -> Self {
        Self {
            driver: Driver::new(method),
            space: PhantomData,
            preconditioner: NoPreconditioner(()),
            is_preconditioned: false,
        }
    }

    /// A solver for a method chosen at run time.
    pub fn new(method: Method) -> Self {
        Self::with(method.into())
    }

    /// A solver for a [method of your own](crate::method).
    #[doc(alias = "KSPRegister")]
    pub fn custom(method: &'a dyn KrylovMethod<T>) -> Self {
        Self::with(Choice::Custom(method))
    }

    /// A solver for [`Method::Cg`].
    pub fn cg() -> Self {
        Self::new(Method::Cg)
    }

    /// A solver for [`Method::BiCgStab`].
    pub fn bicgstab() -> Self {
        Self::new(Method::BiCgStab)
    }

    /// A solver for [`Method::Gmres`].
    pub fn gmres() -> Self {
        Self::new(Method::Gmres)
    }

    /// A solver for [`Method::Fgmres`].
    pub fn fgmres() -> Self {
        Self::new(Method::Fgmres)
    }

    /// A solver for [`Method::Minres`].
    pub fn minres() -> Self {
        Self::new(Method::Minres)
    }

    /// A solver for [`Method::Lsmr`].
    pub fn lsmr() -> Self {
        Self::new(Method::Lsmr)
    }

    /// A solver for [`Method::Chebyshev`].
    pub fn chebyshev() -> Self {
        Self::new(Method::Chebyshev)
    }

    /// A solver for [`Method::Richardson`].
    pub fn richardson() -> Self {
        Self::new(Method::Richardson)
    }
}

impl<'a, S: Space, T: Scalar, P: Operator<S, T>> Solver<'a, S, T, P> {
    /// Accepts a residual of at most `rtol` times the [`Reference`], which is `‖b‖` unless changed.
    /// If the matrix is stored, the same must hold with each equation divided by the 1-norm of its
    /// row.
    ///
    /// With neither `rtol` nor `atol` given, `rtol` is 1e-8, or 3e-4 in single precision, and an
    /// `x` at the [rounding floor](krylith_core::Reason::RoundingFloor) is accepted too. With both,
    /// meeting either is enough.
    pub fn rtol(mut self, rtol: f64) -> Self {
        self.driver.rules.rtol = Some(rtol);
        self
    }

    /// Accepts a residual of at most `atol`.
    pub fn atol(mut self, atol: f64) -> Self {
        self.driver.rules.atol = Some(atol);
        self
    }

    /// Chooses what `rtol` is relative to.
    pub fn relative_to(mut self, reference: Reference) -> Self {
        self.driver.rules.reference = reference;
        self
    }

    /// Uses `test` in place of a tolerance. It sees each iteration's estimate of the residual, and
    /// when it accepts one it is asked again with the true residual, which decides. The host must
    /// then wait for a GPU in every iteration.
    pub fn converged_when(mut self, test: impl FnMut(&Progress<'_>) -> bool + Send + 'a) -> Self {
        self.driver.rules.test = Some(Box::new(test));
        self
    }

    /// Fails after `limit` iterations. The default is 10,000.
    pub fn max_iterations(mut self, limit: usize) -> Self {
        self.driver.rules.max_iterations = Some(limit);
        self
    }

    /// Runs `count` iterations, in place of any other rule, and calls that a success. It ends
    /// sooner only if the residual is exactly zero or the method fails.
    pub fn fixed_iterations(mut self, count: usize) -> Self {
        self.driver.rules.fixed_iterations = Some(count);
        self
    }

    /// Shows the solve's progress to `observer`, which may stop it. On a host space it is called
    /// after every iteration. A GPU may report up to 32 at a time, and [`Progress::history`] has
    /// them all. In a distributed solve any rank's observer stops all ranks, which costs a
    /// reduction an iteration.
    pub fn observer(
        mut self,
        observer: impl FnMut(&Progress<'_>) -> ControlFlow<()> + Send + 'a,
    ) -> Self {
        self.driver.rules.observer = Some(Box::new(observer));
        self
    }

    /// Restarts GMRES every `length` iterations, for which it keeps as many vectors. The default
    /// is 30.
    pub fn restart(mut self, length: usize) -> Self {
        self.driver.algorithm.restart = Some(length);
        self
    }

    /// Gives CG the form with one reduction an iteration, in place of two or three. It moves more
    /// memory, so it pays only where many ranks have few rows each.
    pub fn single_reduction(mut self, reduces_once: bool) -> Self {
        self.driver.algorithm.reduces_once = reduces_once;
        self
    }

    /// Sets Richardson's `ω`. The default is 1.
    pub fn relaxation(mut self, omega: f64) -> Self {
        self.driver.algorithm.relaxation = Some(omega);
        self
    }

    /// Tells Chebyshev's iteration that the preconditioned matrix's eigenvalues lie between these
    /// two. Otherwise each solve first estimates them by 30 iterations of CG, and so needs what CG
    /// does.
    pub fn spectrum(mut self, least: f64, greatest: f64) -> Self {
        self.driver.algorithm.spectrum = Some([least, greatest]);
        self
    }

    /// Says on which side BiCGStab and GMRES precondition. The default is the right, where their
    /// estimates are of the residual itself. On the left they are of `M⁻¹·r`, scaled to match at
    /// each restart; the true residual still decides.
    pub fn side(mut self, side: Side) -> Self {
        self.driver.algorithm.side = side;
        self
    }

    /// Declares the matrix singular in these directions. The part of `b` that no `x` can reach is
    /// taken away, and [`Report::removed`] gives its norm. The null space is also projected out of
    /// the residual at each restart, and out of each preconditioned vector.
    pub fn null_space(mut self, null_space: &'a NullSpace<S, T>) -> Self {
        self.driver.null_space = Some(null_space);
        self
    }

    /// Says whether to make an [`SpmvPlan`](krylith_core::SpmvPlan) for a sparse matrix, which is
    /// faster but about doubles its memory. By default one is made unless the matrix is tiny or the
    /// iteration limit too low to repay it.
    pub fn planning(mut self, plan: bool) -> Self {
        self.driver.planning = Some(plan);
        self
    }

    /// Preconditions with an operator that approximates `A⁻¹`. Pass a reference to keep using it
    /// elsewhere, or the operator itself to [`refresh`](Self::refresh) it in the solver.
    pub fn preconditioner<Q: Operator<S, T>>(self, preconditioner: Q) -> Solver<'a, S, T, Q> {
        Solver { driver: self.driver, space: PhantomData, preconditioner, is_preconditioned: true }
    }

    /// The preconditioner.
    pub fn preconditioner_ref(&self) -> &P {
        &self.preconditioner
    }

    /// The preconditioner, mutably.
    pub fn preconditioner_mut(&mut self) -> &mut P {
        &mut self.preconditioner
    }

    /// Gives the preconditioner a matrix's new values, as between time steps. The solver keeps its
    /// plan and its work vectors.
    pub fn refresh<'m, I: Index>(&mut self, a: impl Into<CrsRef<'m, S, T, I>>) -> Result<()>
    where
        P: Preconditioner<S, T, I>,
    {
        self.preconditioner.refresh(a.into())
    }

    /// Solves `A·x = b`, starting from `x`.
    ///
    /// A solve that does not succeed gives an error with its
    /// [`report`](krylith_core::Error::report), and leaves its last iterate in `x`, or after
    /// stagnation its best. If `b` is zero and the tolerance is relative to it, `x` becomes zero.
    ///
    /// # Errors
    ///
    /// `NotConverged` if the solve does not succeed; the error's `report` gives the reason. `Shape`
    /// if the dimensions do not match, `InvalidArgument` for options that conflict, and
    /// `OutOfMemory` if the work does not fit.
    pub fn solve(
        &mut self,
        a: &(impl Operator<S, T> + ?Sized),
        b: &impl AsVector<S, T>,
        x: &mut impl AsVectorMut<S, T>,
    ) -> Result<Report> {
        self.run(Role::Outer, a, b.view(), x.view_mut())
    }

    /// [`solve`](Self::solve) for each column of `B`, one after another, with one plan and one set
    /// of work vectors. All are tried, and the error is that of the first to fail.
    pub fn solve_columns(
        &mut self,
        a: &(impl Operator<S, T> + ?Sized),
        b: &impl AsMatrix<S, T>,
        x: &mut impl AsMatrixMut<S, T>,
    ) -> Result<Vec<Report>> {
        let (b, mut x) = (b.view(), x.view_mut());
        let ((m, n), (p, q), (r, s)) = (a.shape(), b.shape(), x.shape());
        ensure!(
            (m, n, q) == (p, r, s),
            Shape,
            "{}: the matrix is {m}×{n}, but B is {p}×{q} and X is {r}×{s}",
            self.driver.algorithm.method
        );
        let (mut given, mut found) = (Vector::zeros(b.space(), m)?, Vector::zeros(b.space(), n)?);
        let mut outcomes = Vec::new();
        for j in 0..q {
            MatrixMut::from_column(given.view_mut()).copy_from(&b.submatrix(.., j..=j)?)?;
            MatrixMut::from_column(found.view_mut()).copy_from(&x.submatrix(.., j..=j)?)?;
            match self.solve(a, &given, &mut found) {
                Err(error) if error.report().is_none() => return Err(error),
                outcome => {
                    outcomes.push(outcome.map_err(|error| error.within(format_args!("column {j}"))))
                }
            }
            x.submatrix_mut(.., j..=j)?.copy_from(&MatrixRef::from_column(found.view()))?;
        }
        outcomes.into_iter().collect()
    }

    pub(crate) fn run(
        &mut self,
        role: Role,
        a: &(impl Operator<S, T> + ?Sized),
        b: VectorRef<'_, S, T>,
        x: VectorMut<'_, S, T>,
    ) -> Result<Report> {
        let a: &dyn Operator<S, T> = &a;
        let a = erased_operator(b.space(), a);
        let preconditioner = erased_operator(b.space(), &self.preconditioner);
        let preconditioner = self.is_preconditioned.then_some(&preconditioner as _);
        self.driver.solve(role, &a, preconditioner, b.erased(), x.erased())
    }
}

impl<S, T: Scalar, P> fmt::Debug for Solver<'_, S, T, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rules = &self.driver.rules;
        f.debug_struct("Solver")
            .field("method", &self.driver.algorithm.method.name())
            .field("rtol", &rules.rtol)
            .field("atol", &rules.atol)
            .field("max_iterations", &rules.max_iterations)
            .field("fixed_iterations", &rules.fixed_iterations)
            .field("preconditioned", &self.is_preconditioned)
            .finish_non_exhaustive()
    }
}
