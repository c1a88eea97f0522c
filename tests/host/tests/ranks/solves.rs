//! Methods and preconditioners.

use std::ops::ControlFlow;

use krylith::mpi::{
    self, DistributedAmg, DistributedAmgOptions, DistributedMatrix, Distribution, Overlap, Ranks,
    Schwarz,
};
use krylith::prelude::*;
use krylith::{
    AmgOptions, AnySpace, Direct, Factorisation, Method, NullSpace, PreconditionerSpec, io,
};
use krylith_conformance::reference::{Entries, random};
use krylith_conformance::zoo;

use crate::{ONE_TO_FOUR, assert_near, assert_piece, distributions, piece_of, spread};

crate::rank_tests! {
    ONE_TO_FOUR => methods_match_one_process, schwarz_matches_its_definition, multigrid_keeps_up_with_one_process,
        a_penalty_on_one_rank_hides_no_equation, cg_takes_a_dirichlet_row_on_one_rank,
        the_rounding_floor_is_recognised, a_block_that_floats_on_several_ranks_is_found;
    [3] => reductions_are_counted, any_local_preconditioner_serves, one_observer_stops_all;
    [8] => multigrid_scales;
}

type Distributed = DistributedMatrix<AnySpace, f64>;

fn jacobi(a: &Distributed) -> Result<Schwarz<AnySpace, f64, Jacobi<AnySpace, f64>>> {
    Schwarz::new(a, Overlap::None, |block| Jacobi::new(&block))
}

fn rhs(a: &Distributed) -> Result<Vector<AnySpace, f64>> {
    piece_of(a.space(), a.row_distribution(), &random(1, a.global_shape().0))
}

fn methods_match_one_process(ranks: &Ranks, space: &AnySpace) -> Result<()> {
    for (name, is_singular) in [("anisotropic2d:5", false), ("neumann3d:3", true)] {
        let whole: CrsMatrix<_, f64> = io::generate(&Serial::new()?, name)?;
        let (one, one_b) =
            (whole.to_space(space)?, Vector::from_vec(space, random(1, whole.rows()))?);
        for rows in &distributions(ranks, whole.rows())? {
            let a = spread(space, [rows, rows], &whole)?;
            for (method, reduces_once) in
                Method::ALL.iter().map(|&method| (method, false)).chain([(Method::Cg, true)])
            {
                let solve = |a: &dyn Operator<AnySpace, f64>,
                             m: &dyn Operator<AnySpace, f64>,
                             b: &Vector<AnySpace, f64>| {
                    let (constants, mut x) = (NullSpace::constants(b)?, b.zeros_like()?);
                    let solver = Solver::new(method)
                        .rtol(1e-11)
                        .max_iterations(100_000)
                        .single_reduction(reduces_once);
                    let solver =
                        if method == Method::Richardson { solver.relaxation(0.5) } else { solver };
                    let mut solver =
                        if is_singular { solver.null_space(&constants) } else { solver }
                            .preconditioner(m);
                    solver.solve(a, b, &mut x).map(|report| (report.iterations, x))
                };
                if is_singular && method == Method::Lsmr {
                    continue;
                }
                let ((expected, one_x), (iterations, x)) = (
                    solve(&one, &Jacobi::new(&one)?, &one_b)?,
                    solve(&a, &jacobi(&a)?, &rhs(&a)?)?,
                );
                assert!(
                    iterations.abs_diff(expected) <= 2 + expected / 4,
                    "{name}, {method}: {iterations}, not {expected}"
                );
                assert_piece(rows, &x, &one_x.to_vec()?, 1e-7);
            }
        }
    }
    Ok(())
}

/// A rod whose first point is held at 1 by a penalty. The solution falls in a straight line.
fn a_penalty_on_one_rank_hides_no_equation(ranks: &Ranks, space: &AnySpace) -> Result<()> {
    let (n, penalty) = (30, 1e30);
    let mut whole = rod(n);
    whole.list.push((0, 0, penalty));
    let whole = whole.on(&Serial::new()?)?;
    let expected: Vec<_> = (0..n).map(|i| 1.0 - i as f64 / n as f64).collect();
    for rows in distributions(ranks, n)? {
        let a = spread(space, [&rows; 2], &whole)?;
        let b = rows.vector_from_fn(space, |i| if i == 0 { penalty } else { 0.0 })?;
        let (diagonal, amg) = (jacobi(&a)?, DistributedAmg::new(&a)?);
        for method in [Method::Cg, Method::Gmres, Method::BiCgStab, Method::Lsmr] {
            let preconditioners = [None, Some(&diagonal as &dyn Operator<_, _>), Some(&amg)];
            for m in &preconditioners[..if method == Method::Lsmr { 1 } else { 3 }] {
                let (mut solver, mut x) = (Solver::new(method), b.zeros_like()?);
                let report = match m {
                    Some(m) => solver.preconditioner(m).solve(&a, &b, &mut x)?,
                    None => solver.solve(&a, &b, &mut x)?,
                };
                assert!(report.backward_error.unwrap() < 1e-6, "{report:?}");
                assert_piece(&rows, &x, &expected, 1e-6);
            }
        }
    }
    Ok(())
}

/// The same rod, with its first row replaced by `x = 1` and its first column left in place.
fn cg_takes_a_dirichlet_row_on_one_rank(ranks: &Ranks, space: &AnySpace) -> Result<()> {
    let n = 300;
    let mut whole = rod(n);
    whole.list.retain(|&(i, ..)| i > 0);
    whole.list.push((0, 0, 1.0));
    let whole = whole.on(&Serial::new()?)?;
    let expected: Vec<_> = (0..n).map(|i| 1.0 - i as f64 / n as f64).collect();
    for rows in distributions(ranks, n)? {
        let a = spread(space, [&rows; 2], &whole)?;
        let b = rows.vector_from_fn(space, |i| f64::from(i == 0))?;
        for m in [&jacobi(&a)? as &dyn Operator<_, _>, &DistributedAmg::new(&a)?] {
            let mut x = b.zeros_like()?;
            let report = Solver::cg().preconditioner(m).solve(&a, &b, &mut x)?;
            assert!(report.iterations <= n + 10, "{report:?}");
            assert_piece(&rows, &x, &expected, 1e-5);
        }
    }
    Ok(())
}

fn a_block_that_floats_on_several_ranks_is_found(ranks: &Ranks, space: &AnySpace) -> Result<()> {
    let whole = zoo::with_floating_block("poisson2d:20", 20, 1e-10)?.on(&Serial::new()?)?;
    let ones = vec![1.0; whole.rows()];
    for rows in distributions(ranks, whole.rows())? {
        let a = spread(space, [&rows; 2], &whole)?;
        let mut x = rows.vector_from_fn(space, |_| 1.0)?;
        let mut b = x.zeros_like()?;
        a.apply_to(&x, &mut b)?;
        x.fill(0.0)?;
        Solver::cg().preconditioner(jacobi(&a)?).solve(&a, &b, &mut x)?;
        assert_piece(&rows, &x, &ones, 0.01);
    }
    Ok(())
}

/// The second difference on `n` points.
fn rod(n: usize) -> Entries<f64> {
    let band = |i: usize| i.saturating_sub(1)..n.min(i + 2);
    let row = |i| band(i).map(move |j| (i, j, if i == j { 2.0 } else { -1.0 }));
    Entries { shape: (n, n), list: (0..n).flat_map(row).collect() }
}

/// In single precision, rounding leaves this rod a residual above the default tolerance.
fn the_rounding_floor_is_recognised(ranks: &Ranks, space: &AnySpace) -> Result<()> {
    let n = 500;
    let list = rod(n).list.into_iter().map(|(i, j, value)| (i, j, value as f32)).collect();
    let rows = Distribution::even(ranks, n)?;
    let a = spread(space, [&rows; 2], &Entries { shape: (n, n), list }.on(&Serial::new()?)?)?;
    let b = rows.vector_from_fn(space, |_| 0.3f32)?;
    let mut x = b.zeros_like()?;
    let report = Solver::cg().solve(&a, &b, &mut x)?;
    assert!(report.reason == Reason::RoundingFloor && report.error_estimate.is_some(), "{report}");
    let expected: Vec<_> = (0..n).map(|i| 0.15 * ((i + 1) * (n - i)) as f32).collect();
    assert_piece(&rows, &x, &expected, 1e-3);
    Ok(())
}

fn reductions_are_counted(ranks: &Ranks, space: &AnySpace) -> Result<()> {
    let a = mpi::generate(space, ranks, "poisson2d:20")?;
    let (b, diagonal, amg) = (rhs(&a)?, jacobi(&a)?, DistributedAmg::new(&a)?);
    for (m, reduces_once, expected) in [
        (&diagonal as &dyn Operator<_, _>, false, 2),
        (&amg, false, 3),
        (&diagonal, true, 1),
        (&amg, true, 1),
    ] {
        let count = |iterations| {
            let (before, solver) = (
                ranks.traffic(),
                Solver::cg().fixed_iterations(iterations).single_reduction(reduces_once),
            );
            solver
                .preconditioner(m)
                .solve(&a, &b, &mut b.zeros_like()?)
                .map(|_| (ranks.traffic() - before).reductions)
        };
        assert_eq!(count(5)? - count(4)?, expected);
    }
    Ok(())
}

fn one_observer_stops_all(ranks: &Ranks, space: &AnySpace) -> Result<()> {
    let a = mpi::generate(space, ranks, "poisson2d:20")?;
    let b = rhs(&a)?;
    for mut solver in [Solver::cg(), Solver::gmres(), Solver::lsmr()] {
        if ranks.rank() == 1 {
            solver = solver.observer(|progress| {
                if progress.iterations < 7 {
                    ControlFlow::Continue(())
                } else {
                    ControlFlow::Break(())
                }
            });
        }
        let report = solver.solve(&a, &b, &mut b.zeros_like()?).unwrap_err().into_report()?;
        assert_eq!((report.reason, report.iterations), (Reason::Stopped, 7));
    }
    let wanted = 3 + ranks.rank();
    let report = Solver::cg().converged_when(|progress| progress.iterations >= wanted).solve(
        &a,
        &b,
        &mut b.zeros_like()?,
    )?;
    assert_eq!(report.iterations, 2 + ranks.size());
    Ok(())
}

fn schwarz_matches_its_definition(ranks: &Ranks, space: &AnySpace) -> Result<()> {
    let host = Serial::new()?;
    let mut whole: CrsMatrix<_, f64> = io::generate(&host, "convection3d:5")?;
    let (n, x) = (whole.rows(), random::<f64>(2, whole.rows()));
    for rows in &distributions(ranks, n)? {
        let mut owners = vec![0.0; n];
        rows.globals().for_each(|row| owners[row] = ranks.rank() as f64);
        ranks.communicator().sum(&mut owners)?;
        for (overlap, steps) in [
            (Overlap::None, 0),
            (Overlap::Additive(1), 1),
            (Overlap::Restricted(2), 2),
            (Overlap::Additive(usize::MAX), n),
        ] {
            let mut schwarz =
                Schwarz::new(&spread(space, [rows, rows], &whole)?, overlap, |block| {
                    Direct::new(Factorisation::Lu, block)
                })?;
            blas1::scal(1.25, &mut whole.values_mut())?;
            schwarz.refresh(&spread(space, [rows, rows], &whole)?)?;

            let mut expected = vec![0.0; n];
            for rank in (0..ranks.size()).map(|rank| rank as f64) {
                let mut inside: Vec<_> = owners.iter().map(|&owner| owner == rank).collect();
                for _ in 0..steps {
                    whole
                        .entries()
                        .filter(|entry| inside[entry.0])
                        .collect::<Vec<_>>()
                        .iter()
                        .for_each(|entry| inside[entry.1] = true);
                }
                let list = Vector::from_vec(
                    &host,
                    (0..n as i32).filter(|&row| inside[row as usize]).collect(),
                )?;
                let block = sparse::select(&whole, Some(list.view()), Some(list.view()))?
                    .to_space(space)?;
                let (list, mut y) = (list.as_slice(), Vector::zeros(space, list.len())?);
                Direct::new(Factorisation::Lu, &block)?.apply(
                    Vector::from_fn(space, list.len(), |k| x[list[k] as usize])?.view(),
                    y.view_mut(),
                )?;
                let kept = list.iter().zip(y.to_vec()?).filter(|&(&row, _)| {
                    overlap != Overlap::Restricted(2) || owners[row as usize] == rank
                });
                kept.for_each(|(&row, value)| expected[row as usize] += value);
            }
            let (x, mut y) = (piece_of(space, rows, &x)?, rows.zeros(space)?);
            schwarz.apply(x.view(), y.view_mut())?;
            assert_piece(rows, &y, &expected, 1e-12);
        }
        let a = spread(space, [rows, rows], &whole)?;
        let (schwarz, x, mut y) = (
            Schwarz::new(&a, Overlap::Restricted(1), |block| block.try_clone())?,
            piece_of(space, rows, &x)?,
            rows.zeros(space)?,
        );
        let (z, mut image) = (rhs(&a)?, rows.zeros(space)?);
        schwarz
            .apply(x.view(), y.view_mut())
            .and(schwarz.apply_adjoint(z.view(), image.view_mut()))?;
        assert_near(&[blas1::dot(&z, &y)?], &[blas1::dot(&image, &x)?], 1e-12);
    }
    Ok(())
}

fn any_local_preconditioner_serves(ranks: &Ranks, space: &AnySpace) -> Result<()> {
    let [_, lopsided, _] = distributions(ranks, 144)?;
    let a = mpi::generate(space, ranks, "poisson2d:12")?.redistributed(&lopsided, &lopsided)?;
    let b = rhs(&a)?;
    let names = [
        "none",
        "jacobi",
        "bjacobi",
        "sgs",
        "chebyshev",
        "ic0",
        "ilu:1",
        "ilut",
        "parilut",
        "amg",
        "amg32:k",
        "lu",
        "cholesky",
        "qr",
    ];
    for (name, overlap) in
        names.into_iter().flat_map(|name| [(name, Overlap::None), (name, Overlap::Restricted(1))])
    {
        let schwarz =
            Schwarz::new(&a, overlap, |block| name.parse::<PreconditionerSpec>()?.build(block))
                .map_err(|error| error.within(name))?;
        let report =
            Solver::fgmres().preconditioner(schwarz).solve(&a, &b, &mut b.zeros_like()?)?;
        assert!(report.iterations < 80, "{name}: {report}");
    }
    Ok(())
}

/// The iterations on these ranks, and in one process.
fn iterations(a: &Distributed, name: &str, least_rows: usize) -> Result<[usize; 2]> {
    let (space, ranks, size) =
        (a.space(), a.ranks(), if name.starts_with("elasticity") { 3 } else { 1 });
    let (b, one_b) = (rhs(a)?, Vector::from_vec(space, random(1, a.global_shape().0))?);
    let is_singular = name.starts_with("neumann");
    let solve = |a: &dyn Operator<_, _>, m: &dyn Operator<_, _>, b: &Vector<_, _>, constants| {
        let solver = if name.starts_with("convection") { Solver::gmres() } else { Solver::cg() };
        let solver = if is_singular { solver.null_space(constants) } else { solver };
        solver.preconditioner(m).solve(a, b, &mut b.zeros_like()?).map(|report| report.iterations)
    };
    let (constants, one_constants) = (NullSpace::constants(&b)?, NullSpace::constants(&one_b)?);
    let (modes, one_modes) =
        (mpi::near_null_space(space, ranks, name)?, io::near_null_space(space, name)?);
    let (mut options, mut one_options) =
        (DistributedAmgOptions::new().least_rows_per_rank(least_rows), AmgOptions::new());
    if is_singular {
        (options, one_options) =
            (options.null_space(&constants), one_options.null_space(&one_constants));
    } else if size > 1 {
        (options, one_options) = (
            options.unknowns_per_node(3).near_null_space(&modes),
            one_options.unknowns_per_node(3).near_null_space(&one_modes),
        );
    }
    let mut amg = options.build(a)?;
    let ours = solve(a, &amg, &b, &constants)?;
    if a.global_shape().0 < 100_000 {
        amg.refresh(a)?;
        assert_eq!(solve(a, &amg, &b, &constants)?, ours, "{amg}");
    }
    let mut alone = [0.0];
    if ranks.rank() == 0 {
        let one: CrsMatrix<_, f64> = io::generate(space, name)?;
        alone[0] = solve(&one, &one_options.build(&one)?, &one_b, &one_constants)? as f64;
    }
    ranks.communicator().sum(&mut alone).map(|()| [ours, alone[0] as usize])
}

pub(crate) fn multigrid_solves(ranks: &Ranks, space: &AnySpace, name: &str) -> Result<()> {
    let [ours, alone] = iterations(&mpi::generate(space, ranks, name)?, name, 20)?;
    assert!(
        if ranks.size() == 1 { ours == alone } else { 2 * ours <= 3 * alone },
        "{name}: {ours} iterations, against {alone}"
    );
    Ok(())
}

fn multigrid_keeps_up_with_one_process(ranks: &Ranks, space: &AnySpace) -> Result<()> {
    for name in
        ["poisson2d:60", "anisotropic2d:40", "neumann3d:14", "convection3d:14", "elasticity3d:7"]
    {
        multigrid_solves(ranks, space, name)?;
    }
    // Ranks with no rows, rows whose neighbours are mostly elsewhere, and more ranks than rows.
    for (name, len) in [("poisson2d:30", 900), ("poisson2d:2", 4), ("poisson2d:1", 1)] {
        for rows in &distributions(ranks, len)? {
            let [ours, _] = iterations(
                &mpi::generate(space, ranks, name)?.redistributed(rows, rows)?,
                name,
                20,
            )?;
            assert!(ours < 60, "{name}: {ours}");
        }
    }
    // With no connections there is nothing to coarsen.
    let rows = Distribution::even(ranks, 5000)?;
    let own: Vec<_> = rows.globals().collect();
    let a =
        DistributedMatrix::from_triplets(space, &rows, &rows, &own, &own, &vec![2.0; own.len()])?;
    let b = rhs(&a)?;
    assert_eq!(
        Solver::cg()
            .preconditioner(DistributedAmg::new(&a)?)
            .solve(&a, &b, &mut b.zeros_like()?)?
            .iterations,
        1
    );
    Ok(())
}

fn multigrid_scales(ranks: &Ranks, space: &AnySpace) -> Result<()> {
    let [ours, alone] =
        iterations(&mpi::generate(space, ranks, "poisson3d:64")?, "poisson3d:64", 1000)?;
    assert!(10 * ours <= 13 * alone, "{ours} iterations, against {alone}");
    Ok(())
}
