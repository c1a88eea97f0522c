//! Trying many ways to solve with one matrix.

use std::fmt;
use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use krylith_core::algorithm::Capabilities;
use krylith_core::random::Stream;
use krylith_core::{
    AsVector, CrsRef, Error, Index, Op, Report, Result, Scalar, Space, Vector, bail, ensure, spmv,
};

use crate::preconditioner::Boxed;
use crate::snapshot::is_nearly_hermitian;
use crate::spectrum::randomise;
use crate::{AutoSolver, Direct, Method, Preconditioner, PreconditionerSpec, Progress, Solver};

type Builder<'a, S, T, I> = Box<dyn Fn(CrsRef<'_, S, T, I>) -> Result<Boxed<S, T, I>> + 'a>;

enum Way<'a, S, T, I> {
    Default,
    Named(Method, PreconditionerSpec),
    Own(Method, String, Builder<'a, S, T, I>),
}

/// Times methods and preconditioners, your own among them, on the same seeded right-hand side. A
/// case that fails becomes a row that says why.
///
/// ```
/// use krylith::prelude::*;
/// use krylith::{Comparison, IluOptions, Method};
///
/// let a: CrsMatrix<_, f64> = krylith::io::generate(&Threads::new()?, "poisson2d:20")?;
/// let comparison = Comparison::new().with_usual_cases().case(Method::Cg, "mine", |a| IluOptions::level(3).build(a));
/// for row in comparison.run(&a)? {
///     println!("{:10} {:10} {:?}", row.method, row.preconditioner, row.time());
/// }
/// # Ok::<(), krylith::Error>(())
/// ```
#[must_use]
pub struct Comparison<'a, S, T, I = i32> {
    ways: Vec<Way<'a, S, T, I>>,
    has_usual_cases: bool,
    seed: u64,
    rtol: Option<f64>,
    max_iterations: usize,
    time_limit: Duration,
}

/// What became of one case of a [`Comparison`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ComparisonRow {
    /// The method's name, or `auto` for the default solve.
    pub method: &'static str,
    /// The preconditioner's name. For the default solve, it is what that tried last.
    pub preconditioner: String,
    /// The report, successful or not, unless the case never got to iterate. Its set-up time
    /// includes the preconditioner's.
    pub report: Option<Report>,
    /// Why the case failed, if it did.
    pub failure: Option<String>,
}

impl ComparisonRow {
    /// The time of set-up and solve together, if the case succeeded.
    pub fn time(&self) -> Option<Duration> {
        self.report
            .as_ref()
            .filter(|_| self.failure.is_none())
            .map(|report| report.setup_time + report.solve_time)
    }
}

impl<S: Space, T: Scalar, I: Index> Default for Comparison<'_, S, T, I> {
    fn default() -> Self {
        Self::new()
    }
}

/// The default solve, and the methods and preconditioners that suit a matrix of this kind.
fn usual_ways<'a, S: Space, T: Scalar, I: Index>(
    a: CrsRef<'_, S, T, I>,
) -> Result<Vec<Way<'a, S, T, I>>> {
    use Method::*;
    let cases: &[(Method, &str)] = if a.rows() != a.cols() {
        &[(Lsmr, "none"), (Lsmr, if a.rows() > a.cols() { "jacobi qr" } else { "" })]
    } else if !is_nearly_hermitian(a)? {
        &[(BiCgStab, "none jacobi sgs ilu:0 ilu:1 ilut amg"), (Gmres, "ilu:0 ilu:1 ilut amg lu")]
    } else if a.summary()?.positive_diagonal {
        &[(Cg, "none jacobi sgs chebyshev ic0 ilu:1 amg amg:k amg32 cholesky")]
    } else {
        &[(Minres, "none"), (Gmres, "ilu:0 ilu:1 ilut lu")]
    };
    let named = cases.iter().flat_map(|&(method, names)| {
        names.split_whitespace().map(move |name| Ok(Way::Named(method, name.parse()?)))
    });
    [Ok(Way::Default)].into_iter().chain(named).collect()
}

impl<'a, S: Space, T: Scalar, I: Index> Comparison<'a, S, T, I> {
    /// A comparison with no cases yet.
    pub fn new() -> Self {
        Self {
            ways: Vec::new(),
            has_usual_cases: false,
            seed: 1,
            rtol: None,
            max_iterations: 10_000,
            time_limit: Duration::from_secs(30),
        }
    }

    /// Puts the default solve first, and then the built-in cases that suit the matrix.
    pub fn with_usual_cases(self) -> Self {
        Self { has_usual_cases: true, ..self }
    }

    /// Adds a built-in preconditioner.
    pub fn named_case(mut self, method: Method, preconditioner: PreconditionerSpec) -> Self {
        self.ways.push(Way::Named(method, preconditioner));
        self
    }

    /// Adds the preconditioner that `build` makes.
    pub fn case<P: Preconditioner<S, T, I> + 'static>(
        mut self,
        method: Method,
        name: impl Into<String>,
        build: impl Fn(CrsRef<'_, S, T, I>) -> Result<P> + 'a,
    ) -> Self {
        self.ways.push(Way::Own(method, name.into(), Box::new(move |a| Ok(Box::new(build(a)?)))));
        self
    }

    /// Chooses the right-hand side, which is `A` times a random vector. The default seed is 1.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Sets the tolerance, as [`Solver::rtol`] does.
    pub fn rtol(self, rtol: f64) -> Self {
        Self { rtol: Some(rtol), ..self }
    }

    /// Sets each case's limit on iterations. The default is 10,000.
    pub fn max_iterations(self, limit: usize) -> Self {
        Self { max_iterations: limit, ..self }
    }

    /// Stops each case at its first iteration after so long. The default is 30 seconds. A set-up
    /// cannot be stopped, but a factorisation that would take far longer is not begun.
    pub fn time_limit(self, time_limit: Duration) -> Self {
        Self { time_limit, ..self }
    }

    /// Runs each case once, in order. On a GPU the first to need a kernel also pays for compiling
    /// it, unless it is in the cache.
    pub fn run<'m>(&self, a: impl Into<CrsRef<'m, S, T, I>>) -> Result<Vec<ComparisonRow>> {
        let a = a.into();
        let rtol = self.rtol.unwrap_or(0.0);
        ensure!(
            rtol >= 0.0 && rtol.is_finite(),
            InvalidArgument,
            "rtol must be finite and not negative, but is {rtol}"
        );
        let (mut solution, mut b) =
            (Vector::zeros(a.space(), a.cols())?, Vector::zeros(a.space(), a.rows())?);
        randomise(Stream::new(self.seed), &mut solution)?;
        spmv(T::ONE, Op::Plain, a, &solution, T::ZERO, &mut b)?;
        let usual = if self.has_usual_cases { usual_ways(a)? } else { Vec::new() };
        Ok(usual.iter().chain(&self.ways).map(|way| self.row(way, a, &b)).collect())
    }

    fn row(
        &self,
        way: &Way<'_, S, T, I>,
        a: CrsRef<'_, S, T, I>,
        b: &Vector<S, T>,
    ) -> ComparisonRow {
        let outcome = self.attempt(way, a, b).or_else(Error::into_report);
        let (method, preconditioner) = match way {
            Way::Default => {
                let last = outcome.as_ref().ok().and_then(Report::returned_attempt);
                ("auto", last.map_or("none".into(), |last| last.preconditioner.clone()))
            }
            Way::Named(method, spec) => (method.name(), spec.to_string()),
            Way::Own(method, name, _) => (method.name(), name.clone()),
        };
        let failure = match &outcome {
            Ok(report) if report.reason.is_success() => None,
            Ok(report) if report.reason == krylith_core::Reason::Stopped => {
                Some("time limit".into())
            }
            Ok(report) => Some(report.reason.name().replace('_', " ")),
            Err(error) => Some(error.to_string()),
        };
        ComparisonRow { method, preconditioner, report: outcome.ok(), failure }
    }

    fn attempt(
        &self,
        way: &Way<'_, S, T, I>,
        a: CrsRef<'_, S, T, I>,
        b: &Vector<S, T>,
    ) -> Result<Report> {
        /// More than a core does in a second.
        const MULTIPLICATIONS: f64 = 3e10;
        let mut x = Vector::zeros(a.space(), a.cols())?;
        let limit = self.time_limit;
        let started = Instant::now();
        let in_time = move |_: &Progress<'_>| {
            if started.elapsed() <= limit {
                ControlFlow::Continue(())
            } else {
                ControlFlow::Break(())
            }
        };
        let auto = AutoSolver::new().max_iterations(self.max_iterations).observer(in_time);
        let mut auto = self.rtol.into_iter().fold(auto, AutoSolver::rtol);
        let (method, preconditioner): (_, Boxed<S, T, I>) = match way {
            Way::Default => return auto.solve(a, b, &mut x),
            &Way::Named(method, PreconditionerSpec::Direct(factorisation)) => {
                let mut direct = Direct::analyse(factorisation, a)?;
                let needed = direct.multiplications();
                let threads = a.space().host_threads().width();
                if needed > MULTIPLICATIONS * threads as f64 * limit.as_secs_f64() {
                    bail!(Limit, "time limit: the factors may take {needed:.0e} multiplications");
                }
                if a.rows() != a.cols() {
                    return auto
                        .method(method)
                        .preconditioner(PreconditionerSpec::Direct(factorisation))
                        .solve(a, b, &mut x);
                }
                (method, direct.refresh(a).map(|()| Box::new(direct))?)
            }
            &Way::Named(method, spec) => {
                return auto.method(method).preconditioner(spec).solve(a, b, &mut x);
            }
            Way::Own(method, _, build) => (*method, build(a)?),
        };
        let building = a.space().fence().map(|()| started.elapsed())?;
        let solver = self
            .rtol
            .into_iter()
            .fold(Solver::new(method), Solver::rtol)
            .max_iterations(self.max_iterations);
        let outcome =
            solver.observer(in_time).preconditioner(preconditioner).solve(&a, &b.view(), &mut x);
        let mut report = outcome.or_else(Error::into_report)?;
        report.setup_time += building;
        Ok(report)
    }
}

impl<S, T, I> fmt::Debug for Comparison<'_, S, T, I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Comparison")
            .field("seed", &self.seed)
            .field("time_limit", &self.time_limit)
            .finish_non_exhaustive()
    }
}
