//! Limits on what makes a GPU slow and needs none to count: launches, waits, transfers, and threads
//! that work alone.

use std::cell::Cell;

use krylith::gnn::{self, Groups, Reduce};
use krylith::prelude::*;
use krylith::{GaussSeidel, Ilu, IncompleteCholesky, graph};
use krylith_conformance::zoo;

use super::count;
use crate::space;

type Crs = CrsMatrix<AnySpace, f64>;

#[derive(Debug)]
struct Cost {
    launches: u64,
    waits: u64,
    bytes: u64,
    /// The steps of each launch's busiest lane over those of its mean one, both summed.
    imbalance: u64,
}

fn cost<R>(space: &AnySpace, call: impl FnOnce() -> Result<R>) -> Result<(R, Cost)> {
    let counters = [c"launches", c"waits", c"bytes transferred", c"longest lane", c"mean lane"];
    space.fence()?;
    let before = counters.map(count);
    let result = call()?;
    let waits = count(c"waits") - before[1];
    space.fence()?;
    let [launches, _, bytes, longest, mean] =
        std::array::from_fn(|k| count(counters[k]) - before[k]);
    Ok((result, Cost { launches, waits, bytes, imbalance: longest / mean.max(1) }))
}

fn system(name: &str) -> Result<(Crs, Vector<AnySpace, f64>)> {
    let a: Crs = krylith::io::generate(&space()?, name)?;
    let b = Vector::filled(a.space(), a.rows(), 1.0)?;
    Ok((a, b))
}

#[test]
fn incomplete_factors_are_made_and_applied_on_the_device() -> Result<()> {
    let (a, b) = system("convection3d:24")?;
    let (ilu, made) = cost(a.space(), || Ilu::new(&a))?;
    let mut x = b.zeros_like()?;
    let ((), applied) = cost(a.space(), || ilu.apply_to(&b, &mut x))?;
    let (a, _) = system("poisson3d:24")?;
    let (_, cholesky) = cost(a.space(), || IncompleteCholesky::new(&a))?;
    assert!(made.waits <= 10 && made.bytes <= 20_000, "{made:?}");
    assert!(applied.launches <= 8 && applied.waits == 0, "{applied:?}");
    assert!(cholesky.waits <= 13 && cholesky.bytes <= 20_000, "{cholesky:?}");
    Ok(())
}

#[test]
fn colouring_seldom_waits() -> Result<()> {
    let (a, _) = system("poisson3d:24")?;
    let (_, colours) = cost(a.space(), || graph::colour(a.graph()))?;
    let (_, sweeps) = cost(a.space(), || GaussSeidel::new(&a))?;
    assert!(colours.waits <= 4 && sweeps.waits <= 8, "{colours:?}, {sweeps:?}");
    Ok(())
}

#[test]
fn at_most_two_cycles_run_past_the_end() -> Result<()> {
    let (a, b) = system("poisson3d:16")?;
    let (amg, cycles) = (Amg::new(&a)?, Cell::new(0));
    let counted = krylith::from_fn(a.shape(), |x, y| {
        cycles.set(cycles.get() + 1);
        amg.apply(x, y)
    });
    let counted = counted.run_ahead();
    for rtol in [1e-2, 1e-10] {
        let mut solver = Solver::cg().rtol(rtol).preconditioner(&counted);
        let iterations = solver.solve(&a, &b, &mut b.zeros_like()?)?.iterations;
        let cycles = cycles.take();
        assert!(cycles <= iterations + 2, "{cycles} cycles for {iterations} iterations");
    }
    Ok(())
}

#[test]
fn the_default_solve_of_a_flow_stays_on_the_device() -> Result<()> {
    let (a, b) = system("convection3d:24")?;
    let ((_, report), solve) = cost(a.space(), || krylith::solve(&a, &b))?;
    assert_eq!(report.attempts[0].preconditioner, "amg");
    assert!(solve.launches <= 1200 && solve.waits <= 110 && solve.bytes <= 200_000, "{solve:?}");
    Ok(())
}

#[test]
fn no_thread_walks_a_long_row() -> Result<()> {
    const N: usize = 4096;
    let space = &space()?;
    let arrow = zoo::by_rows((N, N), |i| (0..if i == 0 { N } else { 1 }).chain([i]));
    let mut all = Vec::new();
    for (name, entries) in [("arrow", arrow), ("rmat", zoo::gallery::<f32>("rmat:11")?)] {
        let a = entries.on::<_, i32>(space)?;
        let a = spadd(1.0, &a, 1.0, &sparse::transpose(&a)?)?;
        let (x, columns) = (Vector::filled(space, a.rows(), 1.0)?, a.graph().columns());
        let wide = Matrix::zeros(space, (a.rows(), 8), Layout::RowMajor)?;
        let by_column = Groups::by_index(&columns);
        let calls: [(_, &dyn Fn() -> Result<()>); 9] = [
            ("spmv", &|| (&a * &x).map(drop)),
            ("spmm", &|| (&a * &wide).map(drop)),
            ("transpose", &|| sparse::transpose(&a).map(drop)),
            ("symmetry", &|| sparse::has_symmetric_pattern(&a).map(drop)),
            ("colour", &|| graph::colour(a.graph()).map(drop)),
            ("aggregate", &|| graph::aggregate(a.graph()).map(drop)),
            ("scatter", &|| gnn::reduce(Reduce::Sum, &a.values(), by_column).map(drop)),
            ("maximum", &|| gnn::reduce(Reduce::Max, &a.values(), by_column).map(drop)),
            ("softmax", &|| gnn::softmax(&a.values(), by_column).map(drop)),
        ];
        for (operation, call) in calls {
            all.push((name, operation, cost(space, call)?.1.imbalance));
        }
    }
    assert!(all.iter().all(|&(.., imbalance)| imbalance < 50), "{all:?}");
    Ok(())
}
