//! Systems on which a small residual and a right answer part ways.

use krylith::prelude::*;
use krylith::random::Stream;
use krylith::{AutoSolver, Direct, Error, ErrorKind, Factorisation, PreconditionerSpec, io};
use krylith_conformance::reference::{Entries, assert_refused, random};

/// The report of the default solve, successful or not, and its `x`.
pub(crate) fn by_default<T: Scalar>(
    a: &Entries<T>,
    b: &[T],
    rtol: Option<f64>,
) -> Result<(Report, Vec<T>)> {
    let space = Threads::new()?;
    let (b, mut x) = (Vector::from_slice(&space, b)?, Vector::zeros(&space, a.shape.1)?);
    let mut solver = rtol.into_iter().fold(AutoSolver::new(), AutoSolver::rtol);
    let report = solver.solve(&a.on::<_, i32>(&space)?, &b, &mut x).or_else(Error::into_report)?;
    Ok((report, x.into_vec()?))
}

pub(crate) fn error<T: Scalar>(x: &[T], expected: &[f64]) -> f64 {
    let difference = x.iter().zip(expected).map(|(x, e)| x.re().to_f64() - e);
    difference.fold(0.0, f64::hypot) / expected.iter().copied().fold(0.0, f64::hypot)
}

#[track_caller]
fn assert_right((report, x): &(Report, Vec<f64>), expected: &[f64], tolerance: f64) {
    let error = error(x, expected);
    assert!(report.reason.is_success() && error <= tolerance, "off by {error:e}: {report:?}");
}

pub(crate) fn times(a: &Entries<f64>, x: &[f64]) -> Vec<f64> {
    let mut y = vec![0.0; a.shape.0];
    a.list.iter().for_each(|&(i, j, value)| y[i] += value * x[j]);
    y
}

/// Heat flow across a square grid with insulated sides. `boundary` gives the diagonal entry of a
/// row at either end, and says whether its other entries stay. Returns the matrix, the right-hand
/// side and the solution.
fn plate(
    side: usize,
    conductivity: f64,
    (diagonal, keeps_others): (f64, bool),
) -> (Entries<f64>, Vec<f64>, Vec<f64>) {
    let n = side * side;
    let solution: Vec<_> = (0..n).map(|i| (i % side) as f64 / (side - 1) as f64).collect();
    let (mut list, mut b) = (Vec::new(), vec![0.0; n]);
    for i in 0..n {
        let (row, col) = (i / side, i % side);
        let is_end = col == 0 || col == side - 1;
        let neighbours = [
            (col > 0).then(|| i - 1),
            (col + 1 < side).then(|| i + 1),
            (row > 0).then(|| i - side),
            (row + 1 < side).then(|| i + side),
        ];
        for j in neighbours.into_iter().flatten().filter(|_| !is_end || keeps_others) {
            list.extend([(i, i, conductivity), (i, j, -conductivity)]);
        }
        if is_end {
            list.push((i, i, diagonal));
            b[i] = diagonal * solution[i];
        }
    }
    (Entries { shape: (n, n), list }, b, solution)
}

/// A simply supported beam, and its deflection under a load of ones.
fn beam(n: usize) -> (Entries<f64>, Vec<f64>) {
    let band = |i: usize| i.saturating_sub(2)..n.min(i + 3);
    let value = |i: usize, j: usize| match i.abs_diff(j) {
        0 if i == 0 || i == n - 1 => 5.0,
        distance => [6.0, -4.0, 1.0][distance],
    };
    let list = (0..n).flat_map(|i| band(i).map(move |j| (i, j, value(i, j)))).collect();
    let deflection = |i: usize| {
        let (span, moment) = ((n + 1) as f64, (i * (n + 1 - i)) as f64);
        moment * (span * span + moment + 1.0) / 24.0
    };
    (Entries { shape: (n, n), list }, (1..=n).map(deflection).collect())
}

#[test]
fn boundary_rows_in_any_units_give_the_right_temperatures() -> Result<()> {
    let space = Threads::new()?;
    for (conductivity, boundary) in
        [(1.0, (1e12, true)), (1.0, (1e30, true)), (1e-12, (1.0, false)), (2e11, (1.0, false))]
    {
        for side in [12, 104] {
            let (a, b, expected) = plate(side, conductivity, boundary);
            assert_right(&by_default(&a, &b, None)?, &expected, 1e-6);
        }
        let (entries, b, expected) = plate(12, conductivity, boundary);
        let (a, b) = (entries.on::<_, i32>(&space)?, Vector::from_vec(&space, b)?);
        for method in [Method::Cg, Method::Minres, Method::BiCgStab, Method::Gmres, Method::Fgmres]
        {
            for name in ["none", "jacobi", "ilu:0", "amg"] {
                let (mut x, mut solver) = (b.zeros_like()?, Solver::new(method));
                let report = match name.parse()? {
                    PreconditionerSpec::None => solver.solve(&a, &b, &mut x),
                    spec => solver.preconditioner(spec.build(&a)?).solve(&a, &b, &mut x),
                };
                let report = report.map_err(|error| error.within(name))?;
                assert_right(&(report, x.into_vec()?), &expected, 1e-6);
            }
        }
        let mut x = b.zeros_like()?;
        let report = Solver::lsmr().solve(&a, &b, &mut x)?;
        assert_right(&(report, x.into_vec()?), &expected, 1e-6);
    }
    Ok(())
}

#[test]
fn dirichlet_rows_leave_cg_with_multigrid_fast() -> Result<()> {
    let space = Threads::new()?;
    for conductivity in [1e-12, 1.0, 2e11] {
        let (a, b, expected) = plate(104, conductivity, (1.0, false));
        let (a, b) = (a.on::<_, i32>(&space)?, Vector::from_vec(&space, b)?);
        for method in [Method::Cg, Method::Minres] {
            let mut x = b.zeros_like()?;
            let report = Solver::new(method).preconditioner(Amg::new(&a)?).solve(&a, &b, &mut x)?;
            assert!(report.iterations < 100, "{report:?}");
            assert_right(&(report, x.into_vec()?), &expected, 1e-6);
        }
    }
    Ok(())
}

#[test]
fn the_users_own_rules_see_only_the_plain_residual() -> Result<()> {
    let space = Serial::new()?;
    let (a, b, expected) = plate(6, 1.0, (1e30, true));
    let (a, b) = (a.on::<_, i32>(&space)?, Vector::from_vec(&space, b)?);
    let jacobi = Jacobi::new(&a)?;
    for solver in [
        Solver::cg().atol(1e22),
        Solver::cg().atol(1e22).rtol(1e-8),
        Solver::cg().converged_when(|progress| progress.residual <= 1e22),
        Solver::cg().fixed_iterations(1),
    ] {
        let mut x = b.zeros_like()?;
        let report = solver.preconditioner(&jacobi).solve(&a, &b, &mut x)?;
        assert!(report.iterations == 1 && error(x.as_slice(), &expected) > 0.1, "{report}");
        assert!(report.backward_error.unwrap() > 0.1, "{report:?}");
    }
    Ok(())
}

#[test]
fn an_answer_at_the_rounding_floor_is_kept() -> Result<()> {
    let (mut a, mut expected) = beam(400);
    for has_spring in [false, true] {
        if has_spring {
            a.list.push((400, 400, 1e6));
            a.shape = (401, 401);
            expected.push(1e-6);
        }
        let b = vec![1.0; expected.len()];
        for (rtol, reason) in [(None, Reason::RoundingFloor), (Some(1e-8), Reason::Stagnation)] {
            let (report, x) = by_default(&a, &b, rtol)?;
            let (error, estimate) = (error(&x, &expected), report.error_estimate.unwrap());
            assert_eq!((report.reason, report.attempts.len()), (reason, 1), "{report:?}");
            assert!(error <= estimate && estimate < 1e-4, "{error:e}: {report:?}");
            assert!(report.backward_error.unwrap() < 1e-15, "{report:?}");
            assert!(!report.to_string().contains("singular"), "{report}");
        }
    }
    Ok(())
}

/// Multigrid reaches the floor, and estimates the error with no factors.
#[test]
fn single_precision_reaches_its_own_floor() -> Result<()> {
    let space = Threads::new()?;
    let name = "poisson2d:260";
    let (a, exact): (CrsMatrix<_, f32>, CrsMatrix<_, f64>) =
        (io::generate(&space, name)?, io::generate(&space, name)?);
    let (x, report) = krylith::solve(&a, &Vector::filled(&space, a.rows(), 1.0)?)?;
    let (expected, _) = krylith::solve(&exact, &Vector::filled(&space, a.rows(), 1.0)?)?;
    let (error, estimate) = (error(x.as_slice(), expected.as_slice()), report.error_estimate);
    assert_eq!((report.reason, report.attempts.len()), (Reason::RoundingFloor, 1), "{report:?}");
    assert!(error < 1e-4 && (error..0.01).contains(&estimate.unwrap()), "{error:e}: {report:?}");
    Ok(())
}

#[test]
fn a_system_with_no_solution_is_never_a_success() -> Result<()> {
    let space = Serial::new()?;
    for seed in 0..200 {
        let (n, stream) = (3 + seed as usize % 6, Stream::new(seed));
        // The last row is a combination of two others, and its right-hand side is not.
        let drawn = |i: usize, j: usize| stream.below((i * n + j) as u64, 19) as f64 / 10.0 - 0.9;
        let value = |i, j| if i + 1 < n { drawn(i, j) } else { 3.0 * drawn(0, j) - drawn(1, j) };
        let list = (0..n * n).map(|k| (k / n, k % n, value(k / n, k % n))).collect();
        let (entries, mut b) = (Entries { shape: (n, n), list }, vec![0.0; n]);
        b[n - 1] = 1.0;
        let (report, x) = by_default(&entries, &b, None)?;
        assert!(report.reason == Reason::Singular && !report.evidence.is_empty(), "{report:?}");
        let residual = entries.relative_residual(&b, &x);
        assert!((residual - report.relative_residual()).abs() < 1e-9, "{x:?}: {report:?}");
        let producer = report.returned_attempt().map_or("auto", |attempt| attempt.method);
        assert!(report.to_string().starts_with(producer), "{report:?}");

        let (a, b) = (entries.on::<_, i32>(&space)?, Vector::from_vec(&space, b)?);
        let direct = Direct::new(Factorisation::Lu, &a);
        assert!(direct.and_then(|lu| lu.solve(&a, &b, &mut b.zeros_like()?)).is_err(), "{seed}");
        // Also where only a small part of `b` is out of reach.
        let mut nearly = (&a * &Vector::from_vec(&space, random(seed, n))?)?;
        blas1::axpy(1e-4, &b, &mut nearly)?;
        for (method, b) in
            [Method::Gmres, Method::BiCgStab].into_iter().flat_map(|m| [(m, &b), (m, &nearly)])
        {
            let outcome = Solver::new(method).solve(&a, b, &mut b.zeros_like()?);
            assert!(outcome.is_err(), "{seed}: {outcome:?}");
        }
    }
    Ok(())
}

#[test]
fn hilbert_matrices_succeed_only_with_correct_digits() -> Result<()> {
    for n in 2..20 {
        let list = (0..n * n).map(|k| (k / n, k % n, 1.0 / (k / n + k % n + 1) as f64)).collect();
        let (a, expected) = (Entries { shape: (n, n), list }, random::<f64>(n as u64, n));
        let (report, x) = by_default(&a, &times(&a, &expected), None)?;
        let error = error(&x, &expected);
        assert!(n > 10 || report.error_estimate.unwrap() >= error, "{n}, {error:e}: {report:?}");
        assert!(if report.reason.is_success() { error < 0.1 } else { n > 10 }, "{n}: {report:?}");
    }
    Ok(())
}

#[test]
fn polynomial_fits_succeed_only_with_correct_digits() -> Result<()> {
    for terms in [4, 8, 12, 16, 22, 30] {
        let power = |i: usize, j: usize| (i, j, (i as f64 / 199.0).powi(j as i32));
        let list = (0..200 * terms).map(|k| power(k / terms, k % terms)).collect();
        let (a, expected) = (Entries { shape: (200, terms), list }, random::<f64>(1, terms));
        let (report, x) = by_default(&a, &times(&a, &expected), None)?;
        let is_right = error(&x, &expected) < if terms <= 16 { 1e-4 } else { 0.1 };
        assert_eq!([report.reason.is_success(), is_right], [terms <= 22; 2], "{terms}: {report:?}");
    }
    Ok(())
}

#[test]
fn a_singular_system_with_solutions_gets_that_of_least_norm() -> Result<()> {
    let a = Entries::dense(&[[0.1, 0.2, 0.3], [0.4, 0.5, 0.6], [0.7, 0.8, 0.9]]);
    let outcome = by_default(&a, &times(&a, &[1.0, 2.0, 3.0]), None)?;
    assert_right(&outcome, &[1.0, 2.0, 3.0], 1e-10);
    assert!(outcome.0.to_string().contains("minimum-norm"), "{}", outcome.0);
    Ok(())
}

/// A fit whose residual is known. Each row comes twice, with right-hand sides on either side of its
/// exact value.
fn fit(
    (pairs, cols): (usize, usize),
    weight: impl Fn(usize) -> f64,
    noise: impl Fn(usize) -> f64,
) -> (Entries<f64>, Vec<f64>, Vec<f64>) {
    let (stream, solution) = (Stream::new(7), random::<f64>(1, cols));
    let entry = |pair: usize, k: usize| {
        let place = (4 * pair + k) as u64;
        (stream.below(place, cols), weight(pair) * stream.fork(1).scalar::<f64>(place))
    };
    let row = |i: usize| (0..4).map(move |k| (i, entry(i / 2, k).0, entry(i / 2, k).1));
    let a = Entries { shape: (2 * pairs, cols), list: (0..2 * pairs).flat_map(row).collect() };
    let mut b = times(&a, &solution);
    b.iter_mut().enumerate().for_each(|(i, b)| *b += [1.0, -1.0][i % 2] * noise(i / 2));
    (a, b, solution)
}

#[test]
fn heavy_weights_do_not_hide_the_other_rows() -> Result<()> {
    let space = Threads::new()?;
    for (shape, heavy) in [((300, 30), 1e4), ((300, 30), 1e8), ((300, 30), 1e12), ((7000, 60), 1e8)]
    {
        let is_heavy = |pair: usize| pair < 3;
        let weight = |pair| if is_heavy(pair) { heavy } else { 1.0 };
        let (a, b, expected) = fit(shape, weight, |pair| f64::from(!is_heavy(pair)));
        assert_right(&by_default(&a, &b, None)?, &expected, 1e-6);
        let (b, mut x) = (Vector::from_vec(&space, b)?, Vector::zeros(&space, shape.1)?);
        let report = Solver::lsmr().solve(&a.on::<_, i32>(&space)?, &b, &mut x)?;
        assert_right(&(report, x.into_vec()?), &expected, 1e-6);
    }
    Ok(())
}

/// As in reweighted least squares and interior-point methods, there are too few large weights to
/// fix `x`.
#[test]
fn weights_of_every_size_are_fitted() -> Result<()> {
    for (shape, orders) in [((60, 40), 4.0), ((60, 40), 8.0), ((600, 400), 6.0), ((7000, 60), 12.0)]
    {
        let weight = |pair: usize| 10f64.powf(orders * Stream::new(3).unit(pair as u64));
        let (a, b, expected) = fit(shape, weight, |pair| weight(pair).recip());
        assert_right(&by_default(&a, &b, None)?, &expected, 1e-6);
    }
    Ok(())
}

/// With an intercept and a dummy for each group, the fitted values are the groups' means. The least
/// norm puts the intercept at their sum over 11.
#[test]
fn dependent_columns_give_the_fit_of_least_norm() -> Result<()> {
    for (seed, rows) in (0..30).map(|seed| (seed, 200 + 60 * seed as usize)).chain([(30, 26_000)]) {
        // The groups differ much in size, and so do the norms of their columns.
        let group = |i: usize| if i < 10 { i } else { (i + 1).trailing_zeros().min(9) as usize };
        let list = (0..rows).flat_map(|i| [(i, 0, 1.0), (i, 1 + group(i), 1.0)]).collect();
        let noise = random::<f64>(seed, rows);
        let b: Vec<_> = (0..rows).map(|i| group(i) as f64 + noise[i]).collect();
        let mean = |g: usize| {
            let members = (0..rows).filter(|&i| group(i) == g);
            members.clone().map(|i| b[i]).sum::<f64>() / members.count() as f64
        };
        let intercept = (0..10).map(mean).sum::<f64>() / 11.0;
        let expected: Vec<_> =
            [intercept].into_iter().chain((0..10).map(|g| mean(g) - intercept)).collect();
        let a = Entries { shape: (rows, 11), list };
        assert_right(&by_default(&a, &b, None)?, &expected, 1e-6);
        let qr = Direct::new(Factorisation::Qr, &a.on::<_, i32>(&Serial::new()?)?);
        assert_refused(qr, ErrorKind::Singular, &["dependent"]);
    }
    Ok(())
}

/// The second row is three times the first, and its right-hand side is not.
#[test]
fn dependent_rows_give_the_fit_of_least_norm() -> Result<()> {
    for seed in 0..50 {
        let row = random::<f64>(seed, 4);
        let list = (0..8).map(|k| (k / 4, k % 4, [1.0, 3.0][k / 4] * row[k % 4])).collect();
        let scale = 0.4 / row.iter().map(|value| value * value).sum::<f64>();
        let expected: Vec<_> = row.iter().map(|value| scale * value).collect();
        let outcome = by_default(&Entries { shape: (2, 4), list }, &[1.0, 1.0], None)?;
        assert_right(&outcome, &expected, 1e-8);
    }
    Ok(())
}

/// Its `R` would be dense, and even ordering it takes gigabytes.
#[test]
fn a_tall_matrix_with_a_dense_row_is_not_factorised() -> Result<()> {
    let n = 10_000;
    let list = (0..n).flat_map(|j| [(j, j, 1.0 + (j % 7) as f64), (n, j, 1.0)]).collect();
    let (a, expected) = (Entries { shape: (n + 1, n), list }, random::<f64>(1, n));
    let outcome = by_default(&a, &times(&a, &expected), None)?;
    assert_right(&outcome, &expected, 1e-6);
    assert!(outcome.0.attempts.iter().all(|attempt| attempt.preconditioner != "qr"));
    Ok(())
}

#[test]
fn an_option_that_the_method_would_ignore_is_refused() -> Result<()> {
    let space = Serial::new()?;
    let a: CrsMatrix<_, f64> = io::generate(&space, "poisson2d:3")?;
    let (b, mut x) = (Vector::filled(&space, 9, 1.0)?, Vector::zeros(&space, 9)?);
    for (mut solver, words) in [
        (Solver::cg().restart(30), ["cg", "restart"]),
        (Solver::gmres().relaxation(1.0), ["gmres", "relaxation"]),
        (Solver::minres().spectrum(1.0, 8.0), ["minres", "spectrum"]),
        (
            Solver::cg().atol(1.0).relative_to(krylith::Reference::FirstResidual),
            ["relative_to", "rtol"],
        ),
    ] {
        assert_refused(solver.solve(&a, &b, &mut x), ErrorKind::InvalidArgument, &words);
    }
    let refused = AutoSolver::new().method(Method::Cg).restart(5).solve(&a, &b, &mut x);
    assert_refused(refused, ErrorKind::InvalidArgument, &["cg", "restart"]);
    AutoSolver::new()
        .preconditioner(PreconditionerSpec::Jacobi)
        .restart(5)
        .solve(&a, &b, &mut x)?;
    Ok(())
}

/// `xᵢ = factor·xᵢ₋₁ + bᵢ`.
fn recurrence(n: usize, factor: f64) -> Entries<f64> {
    let diagonal = (0..n).map(|i| (i, i, 1.0));
    Entries { shape: (n, n), list: diagonal.chain((1..n).map(|i| (i, i - 1, -factor))).collect() }
}

#[test]
fn a_solution_that_grows_is_found() -> Result<()> {
    for (n, factor) in [(1000, 1.05_f64), (30, 10.0)] {
        let b: Vec<_> = (0..n).map(|i| f64::from(i == 0)).collect();
        let expected: Vec<_> = (0..n).map(|i| factor.powi(i)).collect();
        assert_right(&by_default(&recurrence(n as usize, factor), &b, None)?, &expected, 1e-8);
    }
    Ok(())
}

#[test]
fn a_sensitive_solution_does_not_make_its_matrix_singular() -> Result<()> {
    for n in [50, 60] {
        let (a, expected) = (recurrence(n, 2.0), vec![1.0; n]);
        let (report, x) = by_default(&a, &times(&a, &expected), None)?;
        assert!(report.reason == Reason::IllConditioned && x == expected, "{report:?}");
    }
    Ok(())
}

#[test]
fn an_unknown_in_tiny_units_is_found() -> Result<()> {
    let a: CrsMatrix<_, f64> = io::generate(&Threads::new()?, "convection3d:20")?;
    let (mut a, mut expected) = (Entries::of(&a)?, vec![1.0; 8000]);
    a.list.iter_mut().filter(|entry| entry.1 == 4321).for_each(|entry| entry.2 *= 1e-10);
    expected[4321] = 3e5;
    assert_right(&by_default(&a, &times(&a, &expected), None)?, &expected, 1e-4);
    Ok(())
}

#[test]
fn a_matrix_of_any_magnitude_is_not_called_singular() -> Result<()> {
    let solution: Vec<f64> = (1..=30).map(f64::from).collect();
    for unit in [1e-315, 1e-310, 1e-300, 1e-160, 1e160, 1e300] {
        for above in [-1.0, -0.5] {
            let diagonal = (0..30).map(|i| (i, i, 2.0 * unit));
            let beside = (1..30).flat_map(|i| [(i, i - 1, -unit), (i - 1, i, above * unit)]);
            let a = Entries { shape: (30, 30), list: diagonal.chain(beside).collect() };
            assert_right(&by_default(&a, &times(&a, &solution), None)?, &solution, 1e-5);
        }
    }
    Ok(())
}

#[test]
fn a_solution_that_underflows_has_no_small_backward_error() -> Result<()> {
    let a = Entries { shape: (1, 1), list: vec![(0, 0, 1e300)] };
    let (report, _) = by_default(&a, &[1e-300], None)?;
    assert!(!report.reason.is_success() && report.backward_error == Some(1.0), "{report:?}");
    Ok(())
}

#[test]
fn an_impossible_equation_fails_in_any_units() -> Result<()> {
    let with_empty_row = Entries { shape: (3, 3), list: vec![(0, 0, 2.0), (1, 1, 3.0)] };
    for size in [1.0, 1e-12, 1e-100] {
        let (report, _) = by_default(&with_empty_row, &[1.0, 1.0, size], None)?;
        assert_eq!(report.reason, Reason::Singular, "{size}");
    }
    let huge = Entries { shape: (1, 1), list: vec![(0, 0, 1e300)] };
    assert!(!by_default(&huge, &[1e-300], None)?.0.reason.is_success());
    Ok(())
}

#[test]
fn a_line_is_fitted_to_unix_times() -> Result<()> {
    let n = 500;
    let time = |i: usize| 1.7e9 + 60.0 * i as f64;
    let list = (0..n).flat_map(|i| [(i, 0, 1.0), (i, 1, time(i))]).collect();
    let (a, expected) = (Entries { shape: (n, 2), list }, [-1.7e6, 1e-3]);
    // The pattern +, −, −, + is orthogonal to both columns.
    let noise = [0.5, -0.5, -0.5, 0.5].into_iter().cycle();
    let b: Vec<_> = times(&a, &expected).iter().zip(noise).map(|(b, noise)| b + noise).collect();
    assert_right(&by_default(&a, &b, None)?, &expected, 1e-6);
    Ok(())
}

#[test]
fn dummies_and_an_intercept_are_fitted_beside_large_numbers() -> Result<()> {
    let (n, incomes) = (2000, random::<f64>(3, 100));
    let row =
        |i: usize| [(i, 0, 1.0), (i, 1 + i % 10, 1.0), (i, 11, 1.7e9 + 1e9 * incomes[i / 20])];
    let a = Entries { shape: (n, 12), list: (0..n).flat_map(row).collect() };
    // The intercept is the sum of the effects, as in the solution of least norm. The noise is
    // orthogonal to every column.
    let expected: Vec<_> = [45.0].into_iter().chain((0..10).map(f64::from)).chain([1e-8]).collect();
    let noise = (0..n).map(|i| if i % 20 < 10 { 30.0 } else { -30.0 });
    let b: Vec<_> = times(&a, &expected).iter().zip(noise).map(|(b, noise)| b + noise).collect();
    assert_right(&by_default(&a, &b, None)?, &expected, 1e-5);
    Ok(())
}

/// LU finds no pivot in the empty column, and LSMR then needs over half of the iteration limit.
#[test]
fn a_consistent_singular_system_may_take_all_iterations() -> Result<()> {
    let n = 480;
    let mut list = vec![(n, n + 1, 1.0)];
    list.extend((0..n).map(|i| (i, i, 2.0)));
    list.extend((1..n).flat_map(|i| [(i, i - 1, -1.0), (i - 1, i, -1.0)]));
    let a = Entries { shape: (n + 2, n + 2), list };
    let mut least_norm: Vec<_> = (0..n + 2).map(|i| ((i * i) as f64).sin()).collect();
    least_norm[n] = 0.0;
    let solved = by_default(&a, &times(&a, &least_norm), None)?;
    assert_right(&solved, &least_norm, 1e-3);
    assert!(solved.0.iterations > 5000, "{:?}", solved.0.attempts);
    Ok(())
}
