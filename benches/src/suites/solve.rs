//! Whole solves beside PETSc and hypre, set-up included, and ILU(0) beside oneMKL.

use anyhow::{Result, ensure};
use krylith::prelude::*;
use krylith::{AmgOptions, AutoSolver, Ilu, Method, NullSpace, SinglePrecision, io};
use serde_json::json;

use super::{matrix_bytes, random_vector, thread_counts, transient};
use crate::peers::mkl::{Mkl, Tuning};
use crate::peers::petsc::{Outcome, Petsc};
use crate::peers::{Crs, Fingerprint};
use crate::results::Results;
use crate::timing::{Contender, compare, compare_in, time};
use crate::{Options, heap};

pub(super) const RTOL: f64 = 1e-8;
pub(super) const ROUNDS: usize = 3;
const BOOMER: &str = "-pc_type hypre -pc_hypre_boomeramg_coarsen_type HMIS -pc_hypre_boomeramg_interp_type ext+i -pc_hypre_boomeramg_P_max 4";

/// Each of PETSc's solvers that gets the answer whose norm is `expected`. Those that are far behind
/// are left out at once.
pub(super) fn petsc_solvers(
    petsc: &Petsc,
    is_symmetric: bool,
    expected: f64,
) -> Vec<Contender<'_>> {
    let (method, factors) = if is_symmetric { ("cg", "icc") } else { ("bcgs", "ilu") };

    let settings = [
        (factors, format!("-pc_type bjacobi -sub_pc_type {factors}")),
        ("jacobi", "-pc_type jacobi".into()),
        ("GAMG", "-pc_type gamg -pc_gamg_reuse_interpolation true".into()),
        ("BoomerAMG", BOOMER.into()),
        ("aggressive BoomerAMG", format!("{BOOMER} -pc_hypre_boomeramg_agg_nl 1")),
        (
            "aggressive BoomerAMG at 0.5",
            format!(
                "{BOOMER} -pc_hypre_boomeramg_agg_nl 1 -pc_hypre_boomeramg_strong_threshold 0.5"
            ),
        ),
    ];
    let mut working = Vec::new();
    for (name, options) in settings {
        let solve = move || -> Result<Outcome> {
            let outcome = petsc.solve(RTOL, &format!("-ksp_type {method} {options}"))?;
            ensure!(
                outcome.residual <= 1.01 * RTOL,
                "it left a relative residual of {:.1e}",
                outcome.residual
            );
            ensure!(
                (outcome.norm / expected - 1.0).abs() < 1e-4,
                "its solution has norm {}, not {expected}",
                outcome.norm
            );
            Ok(outcome)
        };
        match solve() {
            Ok(Outcome { version, seconds, iterations, .. }) => {
                println!(
                    "    PETSc {version} {method} with {name}: {iterations} iterations, {seconds:.2} s"
                );
                working.push((
                    seconds,
                    Contender::self_timed(format!("PETSc {method} with {name}"), move || {
                        Ok(solve()?.seconds)
                    }),
                ));
            }
            Err(error) => println!("    PETSc {method} with {name} is left out: {error:#}"),
        }
    }
    let best = working.iter().map(|each| each.0).fold(f64::INFINITY, f64::min);
    working.into_iter().filter(|each| each.0 <= 1.5 * best).map(|each| each.1).collect()
}

/// A gallery system, with what both sides are told of it.
struct System {
    a: Crs,
    b: Vector<Threads, f64>,
    is_symmetric: bool,
    null_space: Option<NullSpace<Threads, f64>>,
    modes: Option<Matrix<Threads, f64>>,
    /// Whether our best settings are those for many cycles: single precision, and a plan for every
    /// level.
    takes_many_cycles: bool,
}

impl System {
    fn new(space: &Threads, name: &str) -> Result<Self> {
        let a: Crs = io::generate(space, name)?;
        let mut b = random_vector(space, a.rows())?;
        let null_space =
            name.starts_with("neumann").then(|| NullSpace::constants(&b)).transpose()?;
        null_space.as_ref().map(|constants| constants.project(&mut b)).transpose()?;
        Ok(Self {
            is_symmetric: sparse::is_symmetric(&a, 1e-14)?,
            modes: name
                .starts_with("elasticity")
                .then(|| io::near_null_space(space, name))
                .transpose()?,
            takes_many_cycles: name.starts_with("anisotropic") || name.starts_with("convection"),
            a,
            b,
            null_space,
        })
    }

    fn with_best_settings(&self, x: &mut Vector<Threads, f64>) -> Result<Report> {
        let Self { a, b, is_symmetric, .. } = self;
        let solver =
            Solver::new(if *is_symmetric { Method::Cg } else { Method::BiCgStab }).rtol(RTOL);
        let solver = self.null_space.iter().fold(solver, Solver::null_space);
        if self.takes_many_cycles {
            let amg = SinglePrecision::new(a, |a| {
                AmgOptions::new().hermitian(*is_symmetric).planning(true).build(a)
            })?;
            return Ok(solver.preconditioner(amg).solve(a, b, x)?);
        }
        let options = self
            .null_space
            .iter()
            .fold(AmgOptions::new().hermitian(*is_symmetric), AmgOptions::null_space);
        let options = self
            .modes
            .iter()
            .fold(options, |options, modes| options.unknowns_per_node(3).near_null_space(modes));
        Ok(solver.preconditioner(options.build(a)?).solve(a, b, x)?)
    }

    /// It is told nothing, not even the null space or the modes.
    fn by_default(&self, x: &mut Vector<Threads, f64>) -> Result<Report> {
        Ok(AutoSolver::new().solve(&self.a, &self.b, x)?)
    }

    /// Times a way to solve, and checks its answer by a plain loop.
    fn timed(
        &self,
        way: fn(&Self, &mut Vector<Threads, f64>) -> Result<Report>,
    ) -> Result<(f64, Report, f64)> {
        let (mut x, mut r) = (self.b.zeros_like()?, self.b.to_vec()?);
        let (seconds, report) = time(|| way(self, &mut x));
        self.a.entries().for_each(|(i, j, value)| r[i] -= value * x.as_slice()[j]);
        let (report, residual) =
            (report?, r.iter().map(|r| r * r).sum::<f64>().sqrt() / blas1::norm2(&self.b)?);
        ensure!(residual <= 1.01 * RTOL, "krylith left a relative residual of {residual:e}");
        Ok((seconds, report, blas1::norm2(&x)?))
    }

    fn for_petsc(&self, options: &Options) -> Result<Petsc> {
        let facts = json!({
            "unknowns_per_node": if self.modes.is_some() { 3 } else { 1 },
            "is_symmetric": self.is_symmetric,
            "is_singular": self.null_space.is_some(),
        });
        let petsc = Petsc::new(&options.conda_peers, self.a.space().threads(), facts)?;
        petsc.give_system(&self.a, &self.b)?;
        if let Some(modes) = &self.modes {
            petsc.give("modes", &modes.to_vec(Layout::ColMajor)?)?;
        }
        Ok(petsc)
    }
}

fn gallery_case(
    space: &Threads,
    name: &str,
    options: &Options,
    results: &mut Results,
) -> Result<()> {
    let system = &System::new(space, name)?;
    let ((_, report, norm), petsc) =
        (system.timed(System::with_best_settings)?, system.for_petsc(options)?);
    println!("{name}: {} iterations", report.iterations);
    let contender = |way| Contender::self_timed("krylith", move || Ok(system.timed(way)?.0));
    results.case(
        name,
        compare_in(
            ROUNDS,
            contender(System::with_best_settings),
            petsc_solvers(&petsc, system.is_symmetric, norm),
        )?,
    );
    system
        .timed(System::by_default)?
        .1
        .attempts
        .iter()
        .for_each(|attempt| println!("    by default: {attempt}"));
    let default = compare_in(
        ROUNDS,
        contender(System::with_best_settings),
        vec![contender(System::by_default)],
    )?;
    results.at_most(
        name,
        "the default's time over that of the best settings",
        default.ratio,
        Some(2.0),
    );
    Ok(())
}

/// The factors alone, as oneMKL's routine gives them. Ours also checks them, and prepares both
/// triangular solves.
fn ilu0(case: &str, mkl: &Mkl, a: &Crs, results: &mut Results) -> Result<()> {
    // It takes one-based arrays, which are made beforehand.
    let one_based = [a.graph().offsets(), a.graph().columns()]
        .map(|array| array.as_slice().iter().map(|index| index + 1).collect::<Vec<_>>());
    let theirs = || -> Result<_> {
        let mut factors = Vector::zeros(a.space(), a.nnz())?;
        mkl.ilu0(&one_based, a.values().as_slice(), factors.as_mut_slice()).map(|()| factors)
    };
    Fingerprint::of(theirs()?.as_slice())
        .ensure_matches(Fingerprint::of(Ilu::new(a)?.factors().values().as_slice()))?;
    let peer = Contender::new("oneMKL dcsrilu0", || theirs().map(drop));
    results
        .case(case, compare(Contender::new("krylith", || Ok(Ilu::new(a).map(drop)?)), vec![peer])?);

    // What a solve asks of them.
    const APPLICATIONS: usize = 100;
    let b = &random_vector(a.space(), a.rows())?;
    let ours = || -> Result<_> {
        let (ilu, mut x) = (Ilu::new(a)?, b.zeros_like()?);
        (0..APPLICATIONS).try_for_each(|_| ilu.apply(b.view(), x.view_mut()))?;
        Ok(Fingerprint::of(x.as_slice()))
    };
    let (expected, mut peers) = (ours()?, Vec::new());
    for (threads, tuning) in thread_counts(a.space().threads()).into_iter().flat_map(|threads| {
        [Tuning::None, Tuning::OptimisedForFactors].map(|tuning| (threads, tuning))
    }) {
        let apply = move || {
            mkl.use_threads(threads);
            let factors = CrsMatrix::new(a.graph().clone(), theirs()?)?;
            let (matrix, mut between, mut x) =
                (mkl.matrix(&factors, Op::Plain, tuning)?, b.zeros_like()?, b.zeros_like()?);
            (0..APPLICATIONS).try_for_each(|_| {
                matrix.solve_with_factors(b.as_slice(), between.as_mut_slice(), x.as_mut_slice())
            })?;
            expected.ensure_matches(Fingerprint::of(x.as_slice()))
        };
        peers.push(
            Contender::new(format!("oneMKL {tuning}, {threads} threads"), apply)
                .uses_openmp(threads > 1),
        );
    }
    results.row(
        "    and 100 applications",
        &compare_in(ROUNDS, Contender::new("krylith", || ours().map(drop)), peers)?,
        None,
    );
    Ok(())
}

fn multigrid_limits(space: &Threads, side: usize, results: &mut Results) -> Result<()> {
    let name = format!("poisson3d:{side}");
    let a: Crs = io::generate(space, &name)?;
    let (b, mut x) = (random_vector(space, a.rows())?, Vector::zeros(space, a.rows())?);
    let (outcome, usage) = heap::measure(|| -> Result<_> {
        let amg = Amg::new(&a)?;
        Ok((
            Solver::cg().preconditioner(&amg).solve(&a, &b, &mut x)?.iterations,
            amg.operator_complexity(),
        ))
    });
    let (iterations, complexity) = outcome?;
    println!("multigrid on {name}");
    results.at_most(&name, "iterations", iterations as f64, Some(20.0));
    results.at_most(&name, "operator complexity", complexity, Some(1.7));
    results.at_most(
        &name,
        "peak memory, in matrices",
        usage.peak as f64 / matrix_bytes(&a) as f64,
        Some(5.0),
    );
    Ok(())
}

pub(crate) fn run(space: &Threads, options: &Options, results: &mut Results) -> Result<()> {
    const SYSTEMS: [&str; 6] = [
        "poisson3d:100",
        "poisson3d:160",
        "anisotropic2d:1000",
        "convection3d:100",
        "neumann3d:100",
        "elasticity3d:40",
    ];
    for case in ["ilu0 poisson3d:100", "multigrid", "transient"]
        .into_iter()
        .chain(SYSTEMS)
        .filter(|case| case.contains(&options.only))
    {
        let mut run = || match case {
            "multigrid" => [32, 64, 128, 200]
                .into_iter()
                .try_for_each(|side| multigrid_limits(space, side, results)),
            "transient" => transient::compare_with_petsc(space, options)
                .map(|comparison| results.case(case, comparison)),
            _ => match case.strip_prefix("ilu0 ") {
                Some(name) => {
                    ilu0(case, &Mkl::load(&options.peers)?, &io::generate(space, name)?, results)
                }
                None => gallery_case(space, case, options, results),
            },
        };
        if let Err(error) = run() {
            results.failure(case, &error);
        }
    }
    Ok(())
}
