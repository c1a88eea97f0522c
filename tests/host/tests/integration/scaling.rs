//! What only larger problems show.

use krylith::prelude::*;
use krylith::{Aggregation, AmgOptions, AutoSolver, NullSpace, io};
use krylith_conformance::reference::{Entries, random};

#[test]
fn multigrid_iterations_do_not_grow_with_the_grid() -> Result<()> {
    let space = Threads::new()?;
    for (side, aggregation) in [32, 48]
        .into_iter()
        .flat_map(|side| [(side, Aggregation::InOrder), (side, Aggregation::Parallel)])
    {
        let a: CrsMatrix<_, f64> = io::generate(&space, &format!("poisson3d:{side}"))?;
        let (b, amg) = (
            Vector::from_vec(&space, random(1, a.rows()))?,
            AmgOptions::new().aggregation(aggregation).build(&a)?,
        );
        let report = Solver::cg().preconditioner(&amg).solve(&a, &b, &mut b.zeros_like()?)?;
        assert!(report.iterations <= 12 && amg.operator_complexity() < 1.7, "{report}\n{amg}");
    }
    Ok(())
}

#[test]
fn the_default_solves_the_gallery_with_the_same_bits_on_any_threads() -> Result<()> {
    for (name, chosen) in [
        ("anisotropic2d:120", "amg"),
        ("neumann3d:24", "amg"),
        ("elasticity3d:10", "amg"),
        ("convection3d:24", "ilu:0"),
    ] {
        let solve = |threads| {
            let space = Threads::builder().threads(threads).build()?;
            let a: CrsMatrix<_, f64> = io::generate(&space, name)?;
            let (b, mut x) =
                (Vector::from_vec(&space, random(1, a.rows()))?, Vector::zeros(&space, a.rows())?);
            let (constants, solver) = (NullSpace::constants(&b)?, AutoSolver::new());
            let report =
                if name.starts_with("neumann") { solver.null_space(&constants) } else { solver }
                    .solve(&a, &b, &mut x)?;
            assert!(
                report.attempts.len() == 1
                    && report.attempts[0].preconditioner == chosen
                    && report.iterations < 50,
                "{name}: {report:?}"
            );
            x.into_vec()
        };
        assert!(solve(1)? == solve(5)?, "{name}");
    }
    Ok(())
}

/// A shift leaves the diagonal positive and the matrix indefinite, which only trying can tell.
#[test]
fn the_default_steps_up_from_multigrid() -> Result<()> {
    let space = Threads::new()?;
    let laplacian: CrsMatrix<_, f64> = io::generate(&space, "poisson2d:110")?;
    let a = spadd(1.0, &laplacian, -0.3, &sparse::identity(&space, laplacian.rows())?)?;
    let (_, report) = krylith::solve(&a, &Vector::from_vec(&space, random(1, a.rows()))?)?;
    assert!(
        report
            .attempts
            .iter()
            .map(|attempt| &attempt.preconditioner)
            .eq(["amg", "cholesky", "ldlt"]),
        "{report:?}"
    );
    Ok(())
}

/// Runs of like rows, and columns near or far apart, take every number of lanes and both
/// accumulators. Small whole numbers make every sum exact.
#[test]
fn products_in_one_pass_match_those_in_two() -> Result<()> {
    let space = Threads::builder().threads(3).build()?;
    let matrix = |shape: (usize, usize), run: usize, per_row: usize, seed: u64| {
        let column = |i: usize, k: usize| {
            krylith::random::Stream::new(seed).fork((i / run) as u64).below(k as u64, 60)
                * (shape.1 / 60)
        };
        let entries = (0..shape.0)
            .filter(|i| i % (shape.0 / 60) == 0)
            .flat_map(|i| (0..per_row).map(move |k| (i, column(i, k), ((i + k) % 5) as f64 - 2.0)));
        Entries { shape, list: entries.collect() }.on::<_, i32>(&space)
    };
    for (run, width) in [1, 2, 3, 5, 6, 8].into_iter().flat_map(|run| [(run, 60), (run, 120_000)]) {
        let (r, a, p) = (
            matrix((60, width), run, 2, 1)?,
            matrix((width, width), 1, 2, 2)?,
            matrix((width, width), 1, 1, 3)?,
        );
        let (product, profile) = space.profile(|| krylith::galerkin(Op::Plain, &r, &a, &p));
        assert!(profile.entries().iter().all(|entry| entry.operation != "spgemm"), "{profile}");
        assert!(product?.entries().eq((&r * &(&a * &p)?)?.entries()), "{run} {width}");
    }
    // A result that is larger than its operands is counted first.
    let (r, a, p) =
        (matrix((60, 60), 1, 9, 1)?, matrix((60, 60), 1, 9, 2)?, matrix((60, 60), 1, 9, 3)?);
    assert!(krylith::galerkin(Op::Plain, &r, &a, &p)?.entries().eq((&r * &(&a * &p)?)?.entries()));
    Ok(())
}

/// One large row or column must not hide the others, whichever way the system is solved.
#[test]
fn least_squares_sees_past_large_rows_and_columns() -> Result<()> {
    let space = Threads::new()?;
    let cases: [(_, &[f64], &[f64]); 5] = [
        (Entries::dense(&[[1e9, 0.0], [0.0, 1.0], [0.0, 1.0]]), &[0.0, 1.0, 1.0], &[0.0, 1.0]),
        (Entries::dense(&[[1e9, 0.0], [1e9, 0.0], [0.0, 1.0]]), &[1.0, -1.0, 1.0], &[0.0, 1.0]),
        (Entries::dense(&[[1e9, 0.0, 0.0], [0.0, 1.0, 1.0]]), &[0.0, 2.0], &[0.0, 1.0, 1.0]),
        (Entries::dense(&[[1e9, 0.0], [0.0, 1.0]]), &[1.0, 1.0], &[1e-9, 1.0]),
        (Entries::dense(&[[1.0, 0.3], [0.7, 2.0], [0.0, 0.0]]), &[1.3, 2.7, 1.0], &[1.0, 1.0]),
    ];
    for (entries, b, expected) in cases {
        let (a, b) = (entries.on::<_, i32>(&space)?, Vector::from_slice(&space, b)?);
        let mut x = Vector::zeros(&space, a.cols())?;
        Solver::lsmr().solve(&a, &b, &mut x)?;
        for x in [x, krylith::solve(&a, &b)?.0] {
            assert!(
                x.as_slice().iter().zip(expected).all(|(x, expected)| (x - expected).abs() < 1e-7),
                "{entries:?}: {x:?}"
            );
        }
    }
    Ok(())
}

/// Small patterns are often of low rank, by structure or by their values.
#[test]
fn the_default_finds_least_squares_at_any_rank() -> Result<()> {
    let space = Serial::new()?;
    for seed in 0..400 {
        let stream = krylith::random::Stream::new(seed);
        let short = 2 + stream.below(0, 12);
        let shape = if seed % 4 == 0 {
            (short, short + 1)
        } else {
            (short + 1 + stream.below(1, 3), short)
        };
        let list = (1..2 * short as u64 + seed % 9)
            .map(|k| (stream.below(2 * k, shape.0), stream.below(2 * k + 1, shape.1), 0.3));
        let a = Entries { shape, list: list.collect() }.on::<_, i32>(&space)?;
        let (mut r, mut normal) = (
            Vector::from_vec(&space, random::<f64>(seed, shape.0))?,
            Vector::zeros(&space, shape.1)?,
        );
        let (x, report) = krylith::solve(&a, &r).map_err(|error| error.within(seed))?;
        spmv(-1.0, Op::Plain, &a, &x, 1.0, &mut r)?;
        spmv(1.0, Op::Adjoint, &a, &r, 0.0, &mut normal)?;
        assert!(blas1::norm2(&normal)? < 1e-6, "{seed}: {report:?}");
    }
    Ok(())
}

/// Its `A·Aᴴ` would be dense.
#[test]
fn a_wide_matrix_with_a_dense_column_is_not_squared() -> Result<()> {
    let space = Threads::new()?;
    let a = Entries {
        shape: (3000, 3001),
        list: (0..3000).flat_map(|i| [(i, i, 1.0), (i, 3000, 0.5)]).collect(),
    }
    .on::<_, i32>(&space)?;
    let b = Vector::from_vec(&space, random(1, 3000))?;
    let (outcome, profile) = space.profile(|| krylith::solve(&a, &b));
    outcome.map(|_| {
        assert!(profile.entries().iter().all(|entry| entry.operation != "spgemm"), "{profile}")
    })
}

#[test]
fn a_batch_that_outgrows_the_caches_is_multiplied_alike() -> Result<()> {
    use krylith::batched::{self, Batch};
    let (space, count) = (Threads::new()?, 70_001);
    let column = Batch::from_fn(&space, count, (6, 1), |problem, i, _| (problem + i) as f64)?;
    let mut c = Batch::from_fn(&space, count, (6, 6), |_, _, _| f64::NAN)?;
    batched::gemm(2.0, Op::Plain, &column, Op::Transpose, &column, 0.0, &mut c)?;
    let expected = |k: usize| (2 * (k / 36 + k / 6 % 6) * (k / 36 + k % 6)) as f64;
    assert!(c.to_vec()?.into_iter().enumerate().all(|(k, element)| element == expected(k)));
    Ok(())
}
