//! Whole solves, set-up included.

use anyhow::{Result, ensure};
use krylith::prelude::*;
use krylith::{AmgOptions, AutoSolver, SinglePrecision};

use super::scale::FULL;
use super::{Bench, Record};
use crate::results::duration;
use crate::suites::random_vector;
use crate::timing::{Comparison, median, time};

const RTOL: f64 = 1e-8;

/// The milliseconds of set-up and solve that BoomerAMG took on an H100, at the best of six
/// settings, for [`FULL`]'s default solves.
const HYPRE: [f64; 6] = [212.0, 108.0, 98.0, 159.0, 241.0, 246.0];

impl Bench<'_> {
    pub(super) fn jacobi_solve(&mut self, name: &str) -> Result<()> {
        let a = self.matrix(name)?.to_space(&self.space)?;
        let b = random_vector(&self.space, a.rows())?;
        let solve =
            || Solver::cg().preconditioner(Jacobi::new(&a)?).solve(&a, &b, &mut b.zeros_like()?);
        let iterations = solve()?.iterations;
        print!("{:<30} {iterations} iterations", format!("cg-jacobi {name}"));
        if self.is_timed {
            let runs = (0..3).map(|_| time(solve)).map(|(seconds, report)| report.map(|_| seconds));
            let seconds = median(runs.collect::<krylith::Result<Vec<_>>>()?);
            print!(
                " in {} with set-up, or {} each",
                duration(seconds),
                duration(seconds / iterations as f64)
            );
        }
        println!();
        if let Some(comparison) = self
            .peers
            .as_ref()
            .map(|peers| peers.solve(&a, &b, || solve().map(drop)))
            .transpose()?
            .flatten()
        {
            // The host's suite has a case of the smaller one's name, with a target of its own.
            let target = self
                .results
                .target(&format!("cg-jacobi {name}"))
                .filter(|_| name == FULL.jacobi_solves[0]);
            self.results.case_with_target(&format!("cg-jacobi {name}"), comparison, target);
        }
        Ok(())
    }

    /// The default solve under the default policy, beside hypre.
    pub(super) fn default_solves(&mut self, names: [&str; 6]) {
        let mut all = Vec::new();
        for (name, milliseconds) in names.into_iter().zip(HYPRE) {
            let record = Record { peer: "hypre", milliseconds };
            self.attempt(&format!("amg {name}"), |bench| {
                bench.default_solve(name, record).map(|comparison| all.extend(comparison))
            });
        }
        self.mean("amg", &all, names.len());
    }

    /// The choices that the default solve makes without a measurement, beside their alternatives.
    pub(super) fn multigrid_variants(&mut self, name: &str) -> Result<()> {
        let a = self.matrix(name)?.to_space(&self.space)?;
        let b = random_vector(&self.space, a.rows())?;
        let solve = |amg: &dyn Operator<_, f64>| {
            Solver::cg()
                .rtol(RTOL)
                .preconditioner(amg)
                .solve(&a, &b, &mut b.zeros_like()?)
                .map(drop)
        };
        let case = |variant| format!("variant {name}, {variant}");
        self.alone(&case("f64"), || solve(&Amg::new(&a)?))?;
        self.alone(&case("f32"), || solve(&SinglePrecision::new(&a, |a| Amg::new(a))?))?;
        for (variant, plans) in [("all levels planned", true), ("finest planned", false)] {
            self.alone(&case(variant), || solve(&AmgOptions::new().planning(plans).build(&a)?))?;
        }
        Ok(())
    }

    fn default_solve(&mut self, name: &str, record: Record) -> Result<Option<Comparison>> {
        let space = self.space.name().parse::<krylith::SpaceSpec>()?.open()?;
        let on_host = self.matrix(name)?;
        let host_b = random_vector(self.host, on_host.rows())?;
        let (a, b) = (on_host.to_space(&space)?, host_b.to_space(&space)?);
        let solve = || {
            let mut x = b.zeros_like()?;
            AutoSolver::new().rtol(RTOL).solve(&a, &b, &mut x).map(|report| (x, report))
        };
        let mut residual = host_b.try_clone()?;
        spmv(-1.0, Op::Plain, &*on_host, &solve()?.0.to_space(self.host)?, 1.0, &mut residual)?;
        ensure!(blas1::norm2(&residual)? <= 1.01 * RTOL * blas1::norm2(&host_b)?, "x is wrong");
        let mut last = None;
        let comparison = self.beside_record(&format!("amg {name}"), record, || {
            solve().map(|(_, report)| last = Some(report))
        })?;
        if let Some(Report { method, iterations, setup_time, solve_time, attempts, .. }) = last {
            let tried: Vec<_> = attempts.iter().map(|attempt| &*attempt.preconditioner).collect();
            println!(
                "    {method} with {}: set-up {}, and {iterations} iterations in {}",
                tried.join(", then "),
                duration(setup_time.as_secs_f64()),
                duration(solve_time.as_secs_f64())
            );
        }
        Ok(comparison)
    }
}
