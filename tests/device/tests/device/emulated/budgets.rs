//! Limits on what makes a GPU slow and needs none to count: launches, waits, transfers, and threads
//! that work alone.

use std::cell::Cell;

use krylith::gnn::{self, Groups, Reduce};
use krylith::kernel::Sum;
use krylith::prelude::*;
use krylith::{Direct, ErrorKind, Factorisation, GaussSeidel, Ilu, IncompleteCholesky, graph};
use krylith_conformance::reference::assert_refused;
use krylith_conformance::zoo;
use krylith_core::algorithm::reduce_later;

use super::{DRIVERS, alone, count, with_only};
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

#[kernel]
fn element(k: usize, x: &[u32]) -> u32 {
    x[k]
}

#[test]
fn one_wait_brings_in_all_pending_results_and_any_fault() -> Result<()> {
    // The log of kernels that have run must not get this one.
    alone("", pending_results)
}

fn pending_results() -> Result<()> {
    let space = &space()?;
    let mut x = Vector::filled(space, 1000, 2u32)?;
    let sum = |len, x: &Vector<_, _>| reduce_later(space, len, Sum, element(x));
    let (sums, read) = cost(space, || {
        let first = sum(1000, &x)?;
        blas1::fill(3, &mut x)?;
        let (dropped, second) = (sum(1, &x)?, sum(10, &x)?);
        drop(dropped);
        Ok([second.wait()?, first.wait()?])
    })?;
    assert_eq!((sums, read.waits), ([30, 2000], 1));
    assert_eq!(sum(1001, &x)?.wait().unwrap_err().kind(), ErrorKind::Fault);
    Ok(())
}

#[test]
fn incomplete_factors_are_made_and_applied_on_the_device() -> Result<()> {
    let (a, b) = system("convection3d:56")?;
    let (ilu, made) = cost(a.space(), || Ilu::new(&a))?;
    let mut x = b.zeros_like()?;
    let ((), applied) = cost(a.space(), || ilu.apply_to(&b, &mut x))?;
    let (a, _) = system("poisson3d:24")?;
    let (_, cholesky) = cost(a.space(), || IncompleteCholesky::new(&a))?;
    assert!(made.waits <= 10 && made.bytes <= 20_000, "{made:?}");
    assert!(applied.launches <= 8 && applied.waits == 0, "{applied:?}");
    assert!(cholesky.waits <= 10 && cholesky.bytes <= 20_000, "{cholesky:?}");
    Ok(())
}

#[test]
fn sparse_factors_are_applied_on_the_device() -> Result<()> {
    let (a, b) = system("convection3d:10")?;
    let (factors, mut x) = (Direct::new(Factorisation::Lu, &a)?, b.zeros_like()?);
    let ((), applied) = cost(a.space(), || factors.apply_to(&b, &mut x))?;
    // The fence that ends the count reads the record of faults.
    assert!(applied.waits == 0 && applied.bytes <= 64 && applied.launches <= 80, "{applied:?}");
    assert!(blas1::norm_inf(&(&(&a * &x)? - &b)?)? < 1e-12);
    Ok(())
}

#[test]
fn a_wait_that_does_not_end_is_an_error() -> Result<()> {
    let compilers = ["libnvrtc.so.13", "libhiprtc.so.7", "libamd_comgr.so.3"];
    with_only(&[DRIVERS, &compilers].concat(), "broken=waits,order=shuffled", || {
        let (a, b) = system("poisson2d:60")?;
        let mut x = b.zeros_like()?;
        let solved = trisolve(Op::Plain, Triangle::Lower, Diagonal::Stored, &a, &b, &mut x);
        assert_refused(solved.and_then(|()| x.into_vec()), ErrorKind::Device, &["gave up waiting"]);
        Ok(())
    })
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
fn multigrid_waits_eight_times_a_level() -> Result<()> {
    for name in ["poisson3d:24", "anisotropic2d:60", "elasticity3d:6"] {
        let (a, _) = system(name)?;
        let (amg, made) = cost(a.space(), || Amg::new(&a))?;
        assert!(made.waits <= 8 * amg.levels().len() as u64, "{name}: {made:?}\n{amg}");
    }
    Ok(())
}

#[test]
fn a_cycle_launches_one_kernel_for_each_product() -> Result<()> {
    let (a, b) = system("poisson3d:16")?;
    let (amg, mut x) = (Amg::new(&a)?, b.zeros_like()?);
    amg.apply_to(&b, &mut x)?;
    let ((), cycle) = cost(a.space(), || amg.apply_to(&b, &mut x))?;
    // A level takes a first step, three more, a residual and two transfers. Where rows are uneven,
    // a transfer has a second kernel for the carries.
    let levels = amg.levels().len() as u64;
    assert!(cycle.launches <= 9 * (levels - 1) + 2 && cycle.waits == 0, "{cycle:?}\n{amg}");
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
    let (a, b) = system("convection3d:56")?;
    let ((_, report), solve) = cost(a.space(), || krylith::solve(&a, &b))?;
    assert_eq!(report.attempts[0].preconditioner, "amg");
    assert!(solve.launches <= 1500 && solve.waits <= 60 && solve.bytes <= 200_000, "{solve:?}");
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
        let doubles = Vector::filled(space, a.nnz(), 1.0f64)?;
        let shift = sparse::identity(space, a.rows())?;
        let definite = spadd(2.0 * sparse::norm_inf(&a)?, &shift, -1.0, &a)?;
        let calls: [(_, &dyn Fn() -> Result<()>); 14] = [
            ("softmax gradient", &|| {
                gnn::softmax_gradient(&doubles, by_column, &doubles).map(drop)
            }),
            ("multigrid", &|| Amg::new(&definite).map(drop)),
            ("ilu", &|| Ilu::new(&definite).map(drop)),
            ("cholesky", &|| IncompleteCholesky::new(&definite).map(drop)),
            ("scatter f64", &|| gnn::reduce(Reduce::Sum, &doubles, by_column).map(drop)),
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
