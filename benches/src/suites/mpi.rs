//! CG with Jacobi beside PETSc on the same ranks, set-up included, and counts of what ranks send.

use std::process::Command;

use anyhow::{Context, Result, ensure};
use krylith::mpi::{self, DistributedAmg, DistributedMatrix, Overlap, Ranks, Schwarz};
use krylith::prelude::*;
use krylith::random::Stream;
use krylith::{IncompleteCholesky, Reduction};
use serde_json::json;

use super::random_vector;
use super::solve::RTOL;
use crate::peers::Crs;
use crate::peers::petsc::{Outcome, Petsc};
use crate::results::Results;
use crate::timing::{Contender, compare_in, time};
use crate::{Options, heap};

const TIMED: &str = "poisson3d:100";
const COUNTED: &str = "poisson3d:64";
const ROUNDS: usize = 5;

type Distributed = DistributedMatrix<Serial, f64>;

/// What so many ranks print. They are new each time, as PETSc's are.
fn on_ranks(ranks: usize, binding: &str, job: &str) -> Result<String> {
    let mut command = Command::new("mpirun");
    command.args(["-n", &ranks.to_string(), "--bind-to", binding]).arg(std::env::current_exe()?);
    let output = command.args(["rank", "--only", job]).output().context("mpirun")?;
    ensure!(
        output.status.success(),
        "the ranks failed: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    Ok(String::from_utf8(output.stdout)?)
}

pub(crate) fn run(space: &Threads, options: &Options, results: &mut Results) -> Result<()> {
    let case = format!("cg-jacobi {TIMED}");
    if case.contains(&options.only) {
        let (a, ranks): (Crs, _) = (krylith::io::generate(space, TIMED)?, space.threads());
        let facts = json!({ "unknowns_per_node": 1, "is_symmetric": true, "is_singular": false });
        let petsc = Petsc::new(&options.conda_peers, ranks, facts)?;
        petsc.give_system(&a, &random_vector(space, a.rows())?)?;
        let ours = || Ok(serde_json::from_str::<Outcome>(&on_ranks(ranks, "hwthread", "time")?)?);
        let first = ours()?;
        let checked = |outcome: Result<Outcome>| {
            let Outcome { seconds, residual, norm, .. } = outcome?;
            ensure!(
                residual <= 1.01 * RTOL && (norm / first.norm - 1.0).abs() < 1e-4,
                "it left a residual of {residual:.1e}, with a solution of norm {norm}"
            );
            Ok(seconds)
        };
        let peers = ["", " -ksp_cg_single_reduction"].map(|form| {
            let (petsc, options) = (&petsc, format!("-ksp_type cg -pc_type jacobi{form}"));
            Contender::self_timed(format!("PETSc{form}"), move || {
                checked(petsc.solve(RTOL, &options))
            })
        });
        println!("{ranks} ranks, {} iterations", first.iterations);
        results.case(
            &case,
            compare_in(ROUNDS, Contender::self_timed("krylith", || checked(ours())), peers.into())?,
        );
    }
    if "traffic".contains(&options.only) {
        println!(
            "\n{COUNTED}: the most that any rank sends in an iteration, and the most that any holds"
        );
        println!(
            "{:<22} ranks iterations messages    bytes reductions their messages       MB",
            "cg with"
        );
        [1, 2, 4, 8, 16]
            .into_iter()
            .try_for_each(|ranks| on_ranks(ranks, "none", "count").map(|rows| print!("{rows}")))?;
    }
    Ok(())
}

fn system(ranks: &Ranks, name: &str) -> Result<(Distributed, Vector<Serial, f64>)> {
    let a = mpi::generate(&Serial::new()?, ranks, name)?;
    let b = a.row_distribution().vector_from_fn(a.space(), |i| Stream::new(7).scalar(i as u64))?;
    Ok((a, b))
}

fn time_a_solve(ranks: &Ranks) -> Result<()> {
    let (a, b) = system(ranks, TIMED)?;
    let mut x = a.col_distribution().zeros(a.space())?;
    let (seconds, report) = time(|| {
        let jacobi = Schwarz::new(&a, Overlap::None, |block| Jacobi::new(&block))?;
        ranks.together(|| Solver::cg().rtol(RTOL).preconditioner(jacobi).solve(&a, &b, &mut x))
    });
    let (iterations, mut r) = (report?.iterations, b.try_clone()?);
    a.spmv(-1.0, Op::Plain, &x, 1.0, &mut r)?;
    let (residual, norm) = (blas1::norm2(&r)? / blas1::norm2(&b)?, blas1::norm2(&x)?);
    if ranks.rank() == 0 {
        println!(
            "{}",
            json!({ "version": "", "seconds": seconds, "iterations": iterations, "residual": residual, "norm": norm })
        );
    }
    Ok(())
}

fn count(
    ranks: &Ranks,
    name: &str,
    build: impl Fn(&Distributed) -> krylith::Result<Box<dyn Operator<Serial, f64>>>,
) -> Result<()> {
    let solver = || Solver::cg().single_reduction(name.contains("one reduction"));
    let (made, usage) = heap::measure(|| -> Result<_> {
        let (a, b) = system(ranks, COUNTED)?;
        let m = build(&a)?;
        let report = solver().rtol(RTOL).preconditioner(&m).solve(&a, &b, &mut b.zeros_like()?)?;
        Ok((a, b, m, report.iterations))
    });
    let (a, b, m, iterations) = made?;
    let sent = |iterations| -> Result<_> {
        let before = ranks.traffic();
        solver().fixed_iterations(iterations).preconditioner(&m).solve(
            &a,
            &b,
            &mut b.zeros_like()?,
        )?;
        Ok(ranks.traffic() - before)
    };
    let one = sent(4)? - sent(3)?;
    let mut most = [one.messages, one.bytes, one.reductions, one.reduction_messages, usage.peak]
        .map(|count| count as f64);
    ranks.communicator().all_reduce(Reduction::Max, &mut most)?;
    let ([messages, bytes, reductions, theirs, peak], size) = (most, ranks.size());
    if ranks.rank() == 0 {
        println!(
            "{name:<22} {size:>5} {iterations:>10} {messages:>8} {bytes:>8} {reductions:>10} {theirs:>14} {:>8.1}",
            peak / 1e6
        );
    }
    Ok(())
}

/// One rank's part of a job.
pub(crate) fn rank(job: &str) -> Result<()> {
    let ranks = &Ranks::world()?;
    if job == "time" {
        return time_a_solve(ranks);
    }
    for name in ["jacobi", "jacobi, one reduction"] {
        count(ranks, name, |a| {
            Ok(Box::new(Schwarz::new(a, Overlap::None, |block| Jacobi::new(&block))?))
        })?;
    }
    count(ranks, "ic0, overlap 1", |a| {
        Ok(Box::new(Schwarz::new(a, Overlap::Additive(1), |block| IncompleteCholesky::new(block))?))
    })?;
    count(ranks, "amg", |a| Ok(Box::new(DistributedAmg::new(a)?)))
}
