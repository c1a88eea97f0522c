//! What threads may cost: on small problems, when idle, and when other processes want the cores.

use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use krylith::prelude::*;

use super::random_vector;
use crate::Options;
use crate::results::Results;
use crate::timing::{Contender, compare, median, time};

/// A first solve, set-up included.
fn solving<S: Space>(space: &S, name: &str) -> Result<impl FnMut() -> Result<()> + use<S>> {
    let a: CrsMatrix<S, f64> = krylith::io::generate(space, name)?;
    let b = random_vector(space, a.rows())?;
    Ok(move || {
        Ok(Solver::cg()
            .preconditioner(Jacobi::new(&a)?)
            .solve(&a, &b, &mut b.zeros_like()?)
            .map(drop)?)
    })
}

/// Single products, each after a gap in which any helper has gone.
fn now_and_then<S: Space>(space: &S, name: &str) -> Result<Contender<'static>> {
    let a: CrsMatrix<S, f64> = krylith::io::generate(space, name)?;
    let x = random_vector(space, a.cols())?;
    let mut y = x.zeros_like()?;
    Ok(Contender::self_timed(space.name(), move || {
        let mut product = || {
            let gap = std::time::Instant::now();
            while gap.elapsed() < Duration::from_millis(1) {}
            let (seconds, outcome) = time(|| spmv(1.0, Op::Plain, &a, &x, 0.0, &mut y));
            outcome.map(|()| seconds)
        };
        Ok(median((0..41).map(|_| product()).collect::<Result<Vec<_>, _>>()?))
    }))
}

/// The processor time that this process's threads have used, in seconds.
fn processor_seconds() -> Result<f64> {
    let nanoseconds = |thread: std::io::Result<std::fs::DirEntry>| -> Result<f64> {
        let statistics = std::fs::read_to_string(thread?.path().join("schedstat"))?;
        Ok(statistics.split(' ').next().context("empty schedstat")?.parse()?)
    };
    Ok(std::fs::read_dir("/proc/self/task")?.map(nanoseconds).sum::<Result<f64>>()? / 1e9)
}

/// The processor time for each helper, in milliseconds, from the end of its work until it parks.
/// The kernel brings the counts up to date only when a thread stops running, so this is an upper
/// bound: it includes one short solve.
fn spinning_milliseconds(space: &Threads) -> Result<f64> {
    let x = random_vector(space, 1 << 16)?;
    let sample = || {
        std::thread::sleep(Duration::from_millis(20));
        let before = processor_seconds()?;
        (0..4).try_for_each(|_| blas1::dot(&x, &x).map(drop))?;
        std::thread::sleep(Duration::from_millis(20));
        Ok(1e3 * (processor_seconds()? - before) / (space.threads() - 1).max(1) as f64)
    };
    Ok(median((0..11).map(|_| sample()).collect::<Result<Vec<_>>>()?))
}

/// Prints the seconds that a fixed run of short, threaded solves takes.
pub(crate) fn sharing_child(space: &Threads) -> Result<()> {
    let mut solve = solving(space, "poisson2d:128")?;
    let (seconds, outcome) = time(|| (0..100).try_for_each(|_| solve()));
    outcome.map(|()| println!("{seconds}"))
}

/// The time of the slowest of `count` processes that run together.
fn slowest_of(count: usize, options: &Options) -> Result<f64> {
    let mut command = Command::new(std::env::current_exe()?);
    command.args(["sharing-child", "--peers"]).arg(&options.peers).stdout(Stdio::piped());
    let children = (0..count).map(|_| command.spawn()).collect::<Result<Vec<_>, _>>()?;
    children.into_iter().try_fold(0.0, |slowest: f64, child| {
        let output = child.wait_with_output()?;
        ensure!(output.status.success(), "a child process failed");
        Ok(slowest.max(String::from_utf8(output.stdout)?.trim().parse()?))
    })
}

pub(crate) fn run(space: &Threads, options: &Options, results: &mut Results) -> Result<()> {
    /// Equal speeds measure between about this and its reciprocal.
    const NO_SLOWER: Option<f64> = Some(0.95);
    let serial = Serial::new()?;
    for side in [4, 16, 32, 48, 64, 96, 128, 192, 256] {
        let name = format!("poisson2d:{side}");
        let (ours, theirs) = (solving(space, &name)?, solving(&serial, &name)?);
        let solves =
            compare(Contender::new("threads", ours), vec![Contender::new("serial", theirs)])?;
        results.row(&format!("cg-jacobi {name}"), &solves, NO_SLOWER);
        let products = compare(now_and_then(space, &name)?, vec![now_and_then(&serial, &name)?])?;
        results.row(&format!("lone product {name}"), &products, NO_SLOWER);
    }
    println!("idle threads");
    results.at_most(
        "idle threads",
        "milliseconds until parked, at most",
        spinning_milliseconds(space)?,
        Some(1.0),
    );
    let slowdowns = (0..5).map(|_| Ok(slowest_of(2, options)? / slowest_of(1, options)?));
    println!("two processes");
    results.at_most(
        "two processes",
        "time, over the time alone",
        median(slowdowns.collect::<Result<Vec<_>>>()?),
        Some(3.0),
    );
    Ok(())
}
