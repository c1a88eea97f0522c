//! Least squares, indefinite and singular systems, stationary methods and eigenpairs.

use std::f64::consts::PI;

use krylith::prelude::*;
use krylith::{ErrorKind, Lobpcg, NullSpace};

use super::{applied, assert_close, dot, gallery, norm, phase, solved, times, tolerance};
use crate::Subject;
use crate::reference::{Entries, assert_refused, random};

/// Those of `poisson2d`, rising.
fn eigenvalues(side: usize) -> Vec<f64> {
    let along = |k: usize| 2.0 - 2.0 * (PI * (k + 1) as f64 / (side + 1) as f64).cos();
    let mut all: Vec<_> = (0..side * side).map(|k| along(k / side) + along(k % side)).collect();
    all.sort_by(f64::total_cmp);
    all
}

/// A tall system's residual is orthogonal to its columns, and a wide one's solution lies in the
/// span of its rows.
pub(crate) fn lsmr_finds_least_squares_and_least_norm<T: Scalar, I: Index>(
    space: &Subject,
) -> Result<()> {
    let mut tall = crate::zoo::gallery::<T>("stencil27:4")?;
    tall.list.retain(|entry| entry.1 < 40);
    tall.shape.1 = 40;
    let (a, b) = (tall.on::<_, I>(space)?, random::<T>(1, 64));
    let scaling = Jacobi::from_diagonal(Vector::from_fn(space, 40, |j| {
        phase::<T>(j) * T::from_f64(1.0 + (j % 3) as f64)
    })?)?;
    let (rhs, solver) = (Vector::from_slice(space, &b)?, || Solver::lsmr().rtol(tolerance::<T>()));
    let [mut x, mut y] = [Vector::zeros(space, 40)?, Vector::zeros(space, 40)?];
    let reports = [
        solver().solve(&a, &rhs, &mut x)?,
        solver().preconditioner(scaling).solve(&a, &rhs, &mut y)?,
    ];
    for (report, x) in reports.into_iter().zip([x, y]) {
        let r: Vec<_> =
            b.iter().zip(times(&tall, Op::Plain, &x.to_vec()?)).map(|(&b, ax)| b - ax).collect();
        let normal = norm(&times(&tall, Op::Adjoint, &r)) / (25.0 * norm(&r));
        assert!(
            report.reason == Reason::LeastSquares
                && normal <= tolerance::<T>()
                && (report.residual / norm(&r) - 1.0).abs() < 1e-4,
            "{report}: {normal:e}"
        );
    }

    let (wide, least) = (sparse::adjoint(&a)?, times(&tall, Op::Plain, &random(2, 40)));
    let (b, mut x) =
        (Vector::from_vec(space, times(&tall, Op::Adjoint, &least))?, Vector::zeros(space, 64)?);
    assert_eq!(
        Solver::lsmr().rtol(tolerance::<T>() / 4.0).solve(&wide, &b, &mut x)?.reason,
        Reason::Converged
    );
    assert_close("the solution of least norm", &x.to_vec()?, &least);
    Ok(())
}

/// MINRES, Chebyshev, Richardson, the left side and CG's estimates, on a matrix whose spectrum is
/// known.
pub(crate) fn methods_keep_to_their_theory<T: Scalar, I: Index>(space: &Subject) -> Result<()> {
    let (mut entries, spectrum) = (gallery::<T>("poisson2d:7")?, eigenvalues(7));
    let (a, least, greatest) = (entries.on::<_, I>(space)?, spectrum[0], spectrum[48]);
    let [low, high] = solved(Solver::cg(), &a)?.spectrum.unwrap();
    assert!(
        (low / least - 1.0).abs() < 0.05 && (high / greatest - 1.0).abs() < 0.05,
        "{low} {high}"
    );

    let root = (greatest / least).sqrt();
    let bound =
        ((2.0 / tolerance::<T>()).ln() / ((root + 1.0) / (root - 1.0)).ln()).ceil() as usize;
    assert!(solved(Solver::chebyshev().spectrum(least, greatest), &a)?.iterations <= bound);
    assert!(
        solved(Solver::chebyshev().preconditioner(Jacobi::new(&a)?), &a)?.iterations <= 2 * bound
    );

    let (b, mut x) = (random::<T>(1, 49), Vector::zeros(space, 49)?);
    Solver::richardson().relaxation(0.25).fixed_iterations(2).solve(
        &a,
        &Vector::from_slice(space, &b)?,
        &mut x,
    )?;
    let expected: Vec<_> = b
        .iter()
        .zip(times(&entries, Op::Plain, &b))
        .map(|(&b, ab)| T::from_f64(0.5) * b - T::from_f64(0.0625) * ab)
        .collect();
    assert_close("two of Richardson's steps", &x.to_vec()?, &expected);

    let uneven = Jacobi::from_diagonal(Vector::from_fn(space, 49, |i| {
        T::from_f64(1e3 * (1 + i % 3) as f64)
    })?)?;
    for solver in [Solver::gmres(), Solver::bicgstab()] {
        solved(solver.side(Side::Left).preconditioner(&uneven), &a)?;
    }

    entries
        .list
        .iter_mut()
        .filter(|entry| entry.0 == entry.1)
        .for_each(|entry| entry.2 = T::from_f64(2.9));
    let indefinite = entries.on::<_, I>(space)?;
    let [minres, gmres] =
        [solved(Solver::minres(), &indefinite)?, solved(Solver::gmres().restart(49), &indefinite)?];
    assert!(
        (0..10).all(|k| (minres.history[k] / gmres.history[k] - 1.0).abs() < 1e-3),
        "both minimise the residual"
    );
    solved(Solver::minres().preconditioner(&uneven), &indefinite).map(drop)
}

/// Each column is solved as if alone, in either layout, and one that fails is named and spoils no
/// other.
pub(crate) fn columns_are_solved_apart(space: &Subject) -> Result<()> {
    let (entries, b) = (gallery::<f64>("poisson2d:4")?, random::<f64>(1, 48));
    let a = entries.on::<_, i32>(space)?;
    let rhs = Matrix::from_fn(space, (16, 3), Layout::RowMajor, |i, j| {
        if j == 1 { f64::NAN } else { b[16 * j + i] }
    })?;
    let mut x = Matrix::zeros(space, (16, 3), Layout::ColMajor)?;
    assert_refused(
        Solver::cg().solve_columns(&a, &rhs, &mut x),
        ErrorKind::NotConverged,
        &["column 1"],
    );
    let found = x.to_vec(Layout::ColMajor)?;
    assert!(
        [0..16, 32..48]
            .into_iter()
            .all(|own| entries.relative_residual(&b[own.clone()], &found[own]) <= 1e-8)
    );
    assert_refused(
        Solver::cg().solve_columns(&a, &rhs.submatrix(.., ..2)?, &mut x),
        ErrorKind::Shape,
        &["16×2", "16×3"],
    );
    Ok(())
}

/// The part of `b` along it is reported, `x` has none, and a wrong declaration is no success.
pub(crate) fn null_spaces_are_projected_out<T: Scalar, I: Index>(space: &Subject) -> Result<()> {
    let (entries, null): (_, Vec<T>) =
        (gallery::<T>("neumann3d:6")?, (0..216).map(phase).collect());
    let (a, reached) = (entries.on::<_, I>(space)?, times(&entries, Op::Plain, &random(1, 216)));
    let (b, declared) = (
        Vector::from_fn(space, 216, |i| reached[i] + T::from_f64(30.0) * null[i])?,
        NullSpace::new(&[Vector::from_slice(space, &null)?])?,
    );
    let amg = krylith::AmgOptions::new().null_space(&declared).coarsest_rows(40).build(&a)?;
    for solver in [Solver::cg(), Solver::gmres()] {
        let mut x = b.zeros_like()?;
        let report = solver
            .rtol(tolerance::<T>())
            .null_space(&declared)
            .preconditioner(&amg)
            .solve(&a, &b, &mut x)?;
        let x = x.into_vec()?;
        assert!(
            (report.removed / (30.0 * norm(&null)) - 1.0).abs() < 1e-3 && report.iterations < 25,
            "{report}"
        );
        assert!(
            entries.relative_residual(&reached, &x) <= 1.1 * tolerance::<T>()
                && dot(&null, &x).norm() <= 1e-4 * norm(&x) * norm(&null)
        );
    }
    let wrong = NullSpace::new(&[Vector::from_vec(space, random(2, 216))?])?;
    let one_sided = NullSpace::new(declared.basis())?.with_left(wrong.basis())?;
    for (wrong, words) in [(wrong, "the matrix does not"), (one_sided, "its adjoint")] {
        assert_refused(
            Solver::cg().null_space(&wrong).solve(&a, &b, &mut b.zeros_like()?),
            ErrorKind::InvalidArgument,
            &[words],
        );
    }
    assert_refused(
        NullSpace::new(&[b.view(), b.view()]),
        ErrorKind::InvalidArgument,
        &["vector 1"],
    );
    Ok(())
}

/// Both ends, a double eigenvalue, a mass matrix, and known vectors that are left out.
pub(crate) fn lobpcg_finds_known_eigenpairs<T: Scalar, I: Index>(space: &Subject) -> Result<()> {
    let (a, spectrum) = (gallery::<T>("poisson2d:5")?.on::<_, I>(space)?, eigenvalues(5));
    let (model, inverse) = (Vector::zeros(space, 25)?, Amg::new(&a)?);
    let double =
        Entries { shape: (25, 25), list: (0..25).map(|i| (i, i, T::from_f64(2.0))).collect() }
            .on::<_, I>(space)?;
    let least = Lobpcg::new(3).preconditioner(&inverse).solve(&a, &model)?;
    for (k, vector) in least.vectors.iter().enumerate() {
        let vector = vector.to_vec()?;
        let rest: Vec<_> = applied(space, &a, &vector)?
            .iter()
            .zip(&vector)
            .map(|(&image, &v)| image - T::from_f64(spectrum[k]) * v)
            .collect();
        assert!(
            norm(&rest) <= 100.0 * tolerance::<T>() * spectrum[k].max(2.0)
                && (norm(&vector) - 1.0).abs() < 1e-4
        );
        assert!(dot(&vector, &least.vectors[(k + 1) % 3].to_vec()?).norm() < 1e-4);
    }
    let known = NullSpace::new(&least.vectors[..1])?;
    for (found, expected) in [
        (least.values[2], spectrum[2]),
        (Lobpcg::new(1).greatest().solve(&a, &model)?.values[0], spectrum[24]),
        (
            Lobpcg::new(1).mass(&double).preconditioner(&inverse).solve(&a, &model)?.values[0],
            spectrum[0] / 2.0,
        ),
        (
            Lobpcg::new(1).null_space(&known).preconditioner(&inverse).solve(&a, &model)?.values[0],
            spectrum[1],
        ),
    ] {
        assert!((found / expected - 1.0).abs() <= tolerance::<T>(), "{found} for {expected}");
    }
    assert_refused(
        Lobpcg::new(1).max_iterations(1).solve(&a, &model),
        ErrorKind::NotConverged,
        &["limit"],
    );
    assert_refused(Lobpcg::new(26).solve(&a, &model), ErrorKind::InvalidArgument, &["26"]);
    Ok(())
}

pub(crate) fn cg_with_one_reduction_is_cg(space: &Subject) -> Result<()> {
    let mut a: CrsMatrix<_, f64> = krylith::io::generate(space, "anisotropic2d:8")?;
    let (b, jacobi) = (Vector::from_vec(space, random(1, a.rows()))?, Jacobi::new(&a)?);
    let solve = |a: &CrsMatrix<_, f64>, reduces_once| {
        Solver::cg().single_reduction(reduces_once).preconditioner(&jacobi).solve(
            a,
            &b,
            &mut b.zeros_like()?,
        )
    };
    let (plain, single) = (solve(&a, false)?, solve(&a, true)?);
    assert!(single.iterations.abs_diff(plain.iterations) <= 1, "{single}; {plain}");
    assert!(
        plain
            .history
            .iter()
            .zip(&single.history)
            .take(10)
            .all(|(a, b)| (a / b - 1.0).abs() < 1e-10)
    );
    blas1::scal(-1.0, &mut a.values_mut())?;
    assert_eq!(solve(&a, true).unwrap_err().into_report()?.reason, Reason::IndefiniteMatrix);
    let refused = Solver::gmres().single_reduction(true).solve(&a, &b, &mut b.zeros_like()?);
    assert_refused(refused, krylith::ErrorKind::InvalidArgument, &["needs cg"]);
    Ok(())
}
