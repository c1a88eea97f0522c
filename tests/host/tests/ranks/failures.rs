//! What goes wrong on one rank is an error on all, after which they go on.

use std::cell::Cell;

use krylith::mpi::{
    self, DistributedAmg, DistributedMatrix, Distribution, GhostedVector, Overlap, Ranks, Schwarz,
};
use krylith::prelude::*;
use krylith::{AnySpace, Error, ErrorKind, from_fn};
use krylith_conformance::reference::assert_refused;

use crate::launch::in_processes;

crate::rank_tests! {
    [2, 3, 4] => bad_input_on_one_rank_is_refused_on_all, any_rank_may_fail_at_any_time, breakdowns_are_shared;
    [2, 4] => no_rank_waits_in_another_group, ranks_may_leave_a_group_at_different_times;
    [2, 3] => long_messages_that_nobody_expects_are_dropped;
    [4] => ranks_that_are_out_of_step_compute_nothing;
}

/// Halos that are too large for MPI to send before they are asked for, and those that are also too
/// long for a tag.
const WIDE: usize = 3000;
const LONG: usize = 9000;

fn with_halos(
    ranks: &Ranks,
    space: &AnySpace,
    local: usize,
) -> Result<DistributedMatrix<AnySpace, f64>> {
    let rows = Distribution::contiguous(ranks, local)?;
    let pairs = rows
        .globals()
        .filter(|&i| i >= local)
        .flat_map(|i| [(i, i - local, -1.0), (i - local, i, -1.0)]);
    let (i, j, values): (Vec<_>, Vec<_>, Vec<_>) =
        rows.globals().map(|i| (i, i, 2.0 + (i % 97) as f64)).chain(pairs).collect();
    DistributedMatrix::from_triplets(space, &rows, &rows, &i, &j, &values)
}

fn bad_input_on_one_rank_is_refused_on_all(ranks: &Ranks, space: &AnySpace) -> Result<()> {
    use ErrorKind::*;
    let a = mpi::generate::<_, f64>(space, ranks, "poisson2d:6")?;
    let (rows, b) = (a.row_distribution(), a.row_distribution().vector_from_fn(space, |_| 1.0)?);
    for culprit in 0..ranks.size() {
        let (fault, name) = (usize::from(ranks.rank() == culprit), &*format!("rank {culprit}: "));
        assert_refused(Distribution::even(ranks, 10 + fault), InvalidArgument, &["disagree"]);
        assert_refused(Distribution::contiguous(ranks, fault << 31), IndexOverflow, &[name]);
        assert_refused(
            Distribution::from_owned(ranks, &[ranks.rank() + 99 * fault]),
            Structure,
            &[name, "owned row"],
        );
        assert_refused(
            Distribution::from_owned(ranks, &[(ranks.rank() + fault) % ranks.size()]),
            Structure,
            &["twice"],
        );
        assert_refused(
            GhostedVector::<_, f64>::zeros(space, rows, &[35 + fault]),
            Structure,
            &[name, "ghost 36"],
        );
        assert_refused(
            DistributedMatrix::from_triplets(space, rows, rows, &[0], &[-(fault as i64)], &[1.0]),
            Structure,
            &[name, "column -1"],
        );
        assert_refused(
            DistributedMatrix::from_triplets(space, rows, rows, &[0], &[0], &[1.0][fault..]),
            Shape,
            &[name, "0 values"],
        );
        assert_refused(
            mpi::generate::<_, f64>(space, ranks, ["poisson2d:6", "poison"][fault]),
            InvalidArgument,
            &[name, "gallery"],
        );
        assert_refused(
            mpi::generate::<_, f64>(space, ranks, ["poisson3d:6", "stencil27:6"][fault]),
            InvalidArgument,
            &["disagree"],
        );
        assert_refused(rows.gather(&b, fault), InvalidArgument, &["root"]);
        assert_refused(
            Schwarz::new(&a, Overlap::Additive(fault), |block| Jacobi::new(&block)),
            InvalidArgument,
            &["overlap"],
        );
        assert_refused(
            ranks.together(|| Vector::<_, f64>::zeros(space, fault << 60)),
            OutOfMemory,
            &[name],
        );

        let mut x = b.zeros_like()?;
        assert_refused(
            ranks.together(|| a.spmv(1.0, Op::Plain, &b.slice(fault..)?, 0.0, &mut x)),
            Shape,
            &[name, "spmv: x"],
        );
        assert_refused(
            Solver::cg().solve(&a, &b.slice(fault..)?, &mut x),
            Shape,
            &[name, "b has length"],
        );
        assert_refused(
            Solver::cg().solve(&a, &[b.view(), b.view().local()][fault], &mut x),
            Placement,
            &[name],
        );
        assert_refused(
            Solver::cg().max_iterations(5 + fault).solve(&a, &b, &mut x),
            InvalidArgument,
            &["same method"],
        );
        assert_refused(blas1::dot(&b.slice(fault..)?, &b), Shape, &[name, "dot"]);
        assert_refused(
            ranks.together(|| {
                Err::<(), _>(Error::new([Io, Singular][usize::from(ranks.rank() > 0)], "each"))
            }),
            Io,
            &["rank 0: each"],
        );
        let stale = blas1::dot(&b, &b.slice(fault..)?).map(drop);
        assert_refused(ranks.together(|| if fault == 1 { stale } else { Ok(()) }), Shape, &[name]);
        assert_eq!(blas1::dot(&b, &b)?, 36.0);
        let mismatched = ranks.together(|| ranks.communicator().sum(&mut [1.0, 2.0][fault..]));
        assert_refused(mismatched, Communication, &[]);
        Solver::cg().solve(&a, &b, &mut x)?;
    }
    Ok(())
}

pub(crate) fn any_rank_may_fail_at_any_time(ranks: &Ranks, space: &AnySpace) -> Result<()> {
    let a = with_halos(ranks, space, WIDE)?;
    let b = a.row_distribution().vector_from_fn(space, |_| 1.0)?;
    for (culprit, moment) in
        (0..ranks.size()).flat_map(|culprit| (0..9).map(move |moment| (culprit, moment)))
    {
        let calls = Cell::new(0);
        let tick = || match calls.replace(calls.get() + 1) == moment && ranks.rank() == culprit {
            true => Err(Error::external("the mesh is tangled")),
            false => Ok(()),
        };
        let faulty = from_fn(a.shape(), |x, y| {
            tick().and_then(|()| a.apply(x, y).map_err(Error::external)).and_then(|()| tick())
        });
        let mut solver = if moment % 3 == 0 { Solver::gmres() } else { Solver::cg() };
        assert_refused(
            solver.solve(&faulty, &b, &mut b.zeros_like()?),
            ErrorKind::External,
            &[&format!("rank {culprit}: the mesh is tangled")],
        );
    }
    Solver::cg().rtol(1e-2).solve(&a, &b, &mut b.zeros_like()?).map(drop)
}

fn breakdowns_are_shared(ranks: &Ranks, space: &AnySpace) -> Result<()> {
    let good = mpi::generate::<_, f64>(space, ranks, "poisson2d:12")?;
    let (rows, last, b) = (
        good.row_distribution(),
        &*format!("rank {}: ", ranks.size() - 1),
        good.row_distribution().vector_from_fn(space, |_| 1.0)?,
    );
    let with_last_diagonal = |value| {
        let (i, j, mut values) = good.to_triplets()?;
        (0..i.len()).filter(|&k| [i[k], j[k]] == [143; 2]).for_each(|k| values[k] = value);
        DistributedMatrix::from_triplets(space, rows, rows, &i, &j, &values)
    };
    let (singular, mut x) = (with_last_diagonal(0.0)?, b.zeros_like()?);
    assert_refused(
        Schwarz::new(&singular, Overlap::None, |block| Jacobi::new(&block)),
        ErrorKind::Singular,
        &[last, "jacobi"],
    );
    assert_refused(DistributedAmg::new(&singular), ErrorKind::Singular, &[last, "amg"]);
    let mut amg = DistributedAmg::new(&good)?;
    assert_refused(amg.refresh(&singular), ErrorKind::Singular, &[last]);
    assert_refused(
        Solver::cg().preconditioner(&amg).solve(&good, &b, &mut x),
        ErrorKind::StalePlan,
        &["refresh"],
    );
    amg.refresh(&good).and_then(|()| Solver::cg().preconditioner(&amg).solve(&good, &b, &mut x))?;

    for (value, reason) in [(f64::NAN, Reason::NotFinite), (-1e4, Reason::IndefiniteMatrix)] {
        let error =
            Solver::cg().solve(&with_last_diagonal(value)?, &b, &mut b.zeros_like()?).unwrap_err();
        assert_eq!(error.into_report()?.reason, reason);
    }
    // An inner solve that fails on one rank, and one that fails on all.
    let limit = if ranks.rank() + 1 == ranks.size() { 1 } else { 1000 };
    let inner = Schwarz::new(&good, Overlap::None, |block| {
        Ok(Solver::cg().max_iterations(limit).into_inverse(block.try_clone()?))
    })?;
    assert_refused(
        Solver::gmres().preconditioner(inner).solve(&good, &b, &mut b.zeros_like()?),
        ErrorKind::External,
        &[last],
    );
    let outcome = Solver::gmres()
        .preconditioner(Solver::cg().max_iterations(1).into_inverse(&good))
        .solve(&good, &b, &mut b.zeros_like()?);
    assert_eq!(outcome.unwrap_err().into_report()?.reason, Reason::InnerSolve);
    Ok(())
}

fn long_messages_that_nobody_expects_are_dropped(ranks: &Ranks, space: &AnySpace) -> Result<()> {
    for local in [WIDE, LONG] {
        let a = with_halos(ranks, space, local)?;
        let (x, mut y) = (
            a.row_distribution().vector_from_fn(space, |i| i as f64)?,
            a.row_distribution().zeros(space)?,
        );
        let mut first_alone = |deviation: &dyn Fn() -> Result<()>| {
            ranks.together(|| if ranks.rank() == 0 { deviation() } else { a.apply_to(&x, &mut y) })
        };
        let outcome = first_alone(&|| Err(Error::external("the mesh is tangled")));
        assert_refused(outcome, ErrorKind::External, &["tangled"]);
        // Three ranks that make different calls could each wait for the next.
        if ranks.size() == 2 {
            let outcome = first_alone(&|| blas1::norm2(&x).map(drop));
            assert_refused(outcome, ErrorKind::Communication, &["same call"]);
        }
        a.apply_to(&x, &mut y)?;
        let row = |i: usize| {
            let neighbours =
                [i.checked_sub(local), Some(i + local).filter(|&j| j < a.global_shape().0)];
            ((2 + i % 97) * i) as f64 - neighbours.iter().flatten().sum::<usize>() as f64
        };
        assert!(y.to_vec()?.into_iter().eq(a.row_distribution().globals().map(row)));
    }
    Ok(())
}

/// In each case one rank fails outside `together`, and all ranks leave by `?`, while some wait in
/// the other group.
fn no_rank_waits_in_another_group(_: &Ranks, space: &AnySpace) -> Result<()> {
    let group = || Ranks::new(&mpi::rsmpi::topology::SimpleCommunicator::world());
    for (culprit, is_in_a_product, is_swapped) in
        (0..8).map(|case| (case & 1, case & 2 > 0, case & 4 > 0))
    {
        let mut reached_the_end = false;
        let mut program = || {
            let groups = [group()?, group()?];
            let (first, second) =
                (&groups[usize::from(is_swapped)], &groups[usize::from(!is_swapped)]);
            let (a, z) = (
                with_halos(first, space, LONG)?,
                Distribution::even(second, 9)?.zeros::<_, f64>(space)?,
            );
            let (x, mut y) =
                (a.row_distribution().zeros(space)?, a.row_distribution().zeros(space)?);
            let is_faulty = first.rank() == culprit;
            if is_faulty && !is_in_a_product {
                return Err(Error::external("the mesh is tangled"));
            }
            a.apply_to(&x.slice(usize::from(is_faulty)..)?, &mut y)?;
            blas1::norm2(&z).map(|_| reached_the_end = true)
        };
        let kinds = [ErrorKind::External, ErrorKind::Shape, ErrorKind::Communication];
        let error = program().unwrap_err();
        assert!(kinds.contains(&error.kind()) && !reached_the_end, "{error}");
    }
    Ok(())
}

/// Rank 0 leaves a group and goes on in another, before the others leave it.
fn ranks_may_leave_a_group_at_different_times(ranks: &Ranks, space: &AnySpace) -> Result<()> {
    let other = Ranks::new(&mpi::rsmpi::topology::SimpleCommunicator::world())?;
    let kept =
        Some(Distribution::even(&other, 9)?.zeros::<_, f64>(space)?).filter(|_| ranks.rank() > 0);
    drop(other);
    assert_eq!(blas1::sum(&Distribution::even(ranks, 9)?.vector_from_fn(space, |_| 1.0)?)?, 9.0);
    kept.iter().for_each(|x| {
        assert_refused(blas1::norm2(x), ErrorKind::Communication, &["rank 0 has left"])
    });
    Ok(())
}

fn ranks_that_are_out_of_step_compute_nothing(ranks: &Ranks, space: &AnySpace) -> Result<()> {
    let a = mpi::generate::<_, f64>(space, ranks, "poisson2d:12")?;
    let (x, mut y) =
        (a.row_distribution().vector_from_fn(space, |_| 1.0)?, a.row_distribution().zeros(space)?);
    let mut ignoring_errors = || {
        let product =
            a.spmv(1.0, Op::Plain, &x.slice(usize::from(ranks.rank() == 0)..)?, 0.0, &mut y);
        assert_eq!(product.is_ok(), ranks.rank() > 1);
        (0..2)
            .for_each(|_| assert_refused(blas1::dot(&x, &x), ErrorKind::Shape, &["rank 0: spmv"]));
        Ok(())
    };
    assert_refused(ranks.together(&mut ignoring_errors), ErrorKind::Shape, &["out of step"]);
    assert_eq!(blas1::dot(&x, &x)?, 144.0);
    ignoring_errors()?;
    assert_refused(ranks.together(|| Ok(())), ErrorKind::Shape, &["out of step"]);
    Ok(())
}

#[test]
fn a_rank_that_panics_is_missed() {
    in_processes(&[2, 4], || {
        let solve = || {
            let ranks = Ranks::world()?;
            let a = with_halos(&ranks, &krylith::SpaceSpec::Serial.open()?, WIDE)?;
            let b = a.row_distribution().vector_from_fn(a.space(), |_| 1.0)?;
            assert_ne!(ranks.rank(), 1, "this rank leaves");
            for _ in 0..2 {
                assert_refused(
                    Solver::cg().solve(&a, &b, &mut b.zeros_like()?),
                    ErrorKind::Communication,
                    &["rank 1 has left"],
                );
            }
            Ok::<_, Error>(())
        };
        match std::panic::catch_unwind(solve) {
            Ok(outcome) => outcome?,
            Err(cause) => assert!(
                cause
                    .downcast_ref::<String>()
                    .is_some_and(|text| text.contains("this rank leaves"))
            ),
        }
        assert_refused(Ranks::world(), ErrorKind::Communication, &["MPI has ended"]);
        Ok(())
    });
}
