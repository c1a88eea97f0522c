//! How often the host waits, launches and allocates.

use krylith::prelude::*;
use krylith::{Gpu, Method};
use krylith_conformance::solvers::with_its_options;
use krylith_gpu::Platform;

use super::{alone, count, counting};
use crate::running_ahead::System;

on_the_platform!(
    the_pool_serves_repeats_and_gives_memory_back,
    later_time_steps_allocate_and_move_no_array
);

#[test]
fn a_whole_cg_solve_waits_at_most_once_in_eight_iterations() -> Result<()> {
    let System { a, b, jacobi } = System::new("poisson2d:90")?;
    let mut x = b.zeros_like()?;
    // Planning and the true residuals are counted too.
    let (report, waits) =
        counting(c"waits", || Solver::cg().preconditioner(&jacobi).solve(&a, &b, &mut x));
    let iterations = report?.iterations as u64;
    assert!(
        iterations > 200 && 8 * waits <= iterations,
        "{waits} waits in {iterations} iterations"
    );
    Ok(())
}

#[test]
fn further_iterations_wait_once_in_eight_and_allocate_nothing() -> Result<()> {
    let System { a, b, jacobi } = System::new("poisson2d:30")?;
    // LSMR keeps its scalars on the host.
    let methods = Method::ALL.iter().filter(|&&method| method != Method::Lsmr);
    for (&method, planning) in methods.flat_map(|method| [(method, true), (method, false)]) {
        let cost = |iterations| -> Result<[u64; 3]> {
            let mut solver = with_its_options(method, 40, [0.1, 2.0])
                .planning(planning)
                .fixed_iterations(iterations)
                .preconditioner(&jacobi);
            let mut solve = || solver.solve(&a, &b, &mut b.zeros_like()?);
            solve()?;
            let counts = || [c"waits", c"launches", c"allocations"].map(count);
            let before = counts();
            assert_eq!(solve()?.iterations, iterations);
            Ok(std::array::from_fn(|k| counts()[k] - before[k]))
        };
        let ([waits, launches, _], [more_waits, more_launches, allocations]) =
            (cost(8)?, cost(32)?);
        assert_eq!((waits, more_waits, allocations), (7, waits + 3, 0), "{method}");
        if method == Method::Cg {
            // The product, two passes over the vectors, and the scalars before each; one more at a
            // wait.
            assert_eq!(more_launches - launches, 24 * (5 + u64::from(!planning)) + 3);
        }
    }
    Ok(())
}

/// The coarsest matrix goes to the host and its inverse comes back, which is the same few bytes for
/// any size of problem. Whatever else a step allocated would end in the pool.
fn later_time_steps_allocate_and_move_no_array<P: Platform>() -> Result<()> {
    alone("", || {
        let mut a: CrsMatrix<_, f64> = krylith::io::generate(&Gpu::<P>::new(0)?, "poisson2d:40")?;
        let b = Vector::filled(a.space(), a.rows(), 1.0)?;
        let (amg, mut x) =
            (krylith::AmgOptions::new().coarsest_rows(8).build(&a)?, b.zeros_like()?);
        let mut solver = Solver::cg().rtol(1e-3).preconditioner(amg);
        for step in 0..2 {
            a.space().release_pool();
            let (memory, before) = (a.space().memory()?, count(c"bytes transferred"));
            blas1::scal(1.5, &mut a.values_mut())?;
            solver.refresh(&a)?;
            solver.solve(&a, &b, &mut x)?;
            let (after, bytes) = (a.space().memory()?, count(c"bytes transferred") - before);
            assert!(
                step == 0 || after.used == memory.used && after.pooled == 0 && bytes < 8 * 1600,
                "{memory:?}, then {after:?}; {bytes} bytes"
            );
        }
        Ok(())
    })
}

#[test]
fn an_operator_that_has_not_agreed_is_never_called_ahead() -> Result<()> {
    let System { a, b, .. } = System::new("poisson2d:12")?;
    let calls = std::cell::Cell::new(0);
    let operator = krylith::from_fn(a.shape(), |x, y| {
        calls.set(calls.get() + 1);
        a.apply(x, y)
    });
    let report = Solver::cg().solve(&operator, &b, &mut b.zeros_like()?)?;
    assert_eq!(calls.get(), report.iterations + 2);

    let (ahead, waits) =
        counting(c"waits", || Solver::cg().solve(&operator.run_ahead(), &b, &mut b.zeros_like()?));
    assert!(
        ahead?.iterations == report.iterations
            && waits as usize <= report.iterations.div_ceil(8) + 6,
        "{waits}"
    );
    Ok(())
}

#[test]
fn only_results_make_the_host_wait_and_transfers_are_pinned() -> Result<()> {
    let System { a, b, .. } = System::new("poisson2d:12")?;
    let (other, mut y) = (crate::space()?, b.zeros_like()?);
    // The first transposed product waits to learn the longest column.
    spmv(1.0, Op::Adjoint, &a, &b, 0.0, &mut y)?;
    let (queued, waits) = counting(c"waits", || {
        spmv(1.0, Op::Plain, &a, &b, 0.0, &mut y)?;
        spmv(1.0, Op::Transpose, &a, &b, 1.0, &mut y)?;
        krylith::array::sort(&mut y)?;
        krylith::array::inclusive_scan(&mut y)?;
        y.try_clone()?.to_space(&other).map(|copy| (copy, Vector::from_slice(&other, &[1.0])))
    });
    assert_eq!((waits, counting(c"waits", || blas1::norm2(&queued?.0)).1), (0, 1));
    assert_eq!(count(c"pageable copies"), 0);
    Ok(())
}

fn the_pool_serves_repeats_and_gives_memory_back<P: Platform>() -> Result<()> {
    alone("megabytes=64", || {
        let space = Gpu::<P>::new(0)?;
        let (start, megabytes) =
            (space.memory()?, |count: usize| Vector::<_, u8>::zeros(&space, count << 20));
        let kept = megabytes(4)?;
        assert_eq!(
            (space.memory()?.used - start.used, start.free - space.memory()?.free),
            (4 << 20, 4 << 20)
        );
        drop(kept);
        let (outcome, allocations) =
            counting(c"allocations", || (0..10).try_for_each(|_| megabytes(4).map(drop)));
        assert_eq!((outcome?, allocations, space.memory()?.pooled), ((), 0, 4 << 20));

        // Another stream must not take a block that this one's work may still be using.
        let other = space.new_stream()?;
        assert_eq!(counting(c"allocations", || Vector::<_, u8>::zeros(&other, 4 << 20)).1, 1);
        drop(other);
        space.release_pool();
        assert_eq!(space.memory()?, start);

        drop(megabytes(20)?);
        assert_eq!(space.memory()?, start, "the pool kept more than a quarter of the device");
        Ok(())
    })
}
