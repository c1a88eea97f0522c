//! Systems whose error is far larger than a residual that meets the default tolerance.

use krylith::prelude::*;
use krylith::{AutoSolver, Error, Ilu, Method};
use krylith_conformance::reference::{Entries, random};
use krylith_conformance::zoo;

use crate::verdicts::{by_default, error, times};

/// The pairs of neighbours on a square grid.
fn links(side: usize) -> impl Iterator<Item = (usize, usize)> {
    let across = (0..side * side).filter(move |i| i % side > 0).map(|i| (i, i - 1));
    across.chain((side..side * side).map(move |i| (i, i - side)))
}

/// Diffusion with no flux through the boundary, with this conductivity for each link, and with more
/// on the diagonal.
fn network(
    side: usize,
    conductivity: impl Fn(usize, usize) -> f64,
    grounds: impl Iterator<Item = (usize, f64)>,
) -> Entries<f64> {
    let entries = links(side).flat_map(|(i, j)| {
        let k = conductivity(i, j);
        [(i, i, k), (j, j, k), (i, j, -k), (j, i, -k)]
    });
    let list = entries.chain(grounds.map(|(i, value)| (i, i, value))).collect();
    Entries { shape: (side * side, side * side), list }
}

fn single(a: &Entries<f64>) -> Entries<f32> {
    let list = a.list.iter().map(|&(i, j, value)| (i, j, value as f32)).collect();
    Entries { shape: a.shape, list }
}

/// The mean of `x` is all but invisible in `b`, and ILU(0) meets the tolerance long before it finds
/// it.
#[test]
fn a_weak_preconditioner_goes_on_until_x_settles() -> Result<()> {
    let (side, wind, space) = (200, 1.0 / 64.0, Threads::new()?);
    let n = side * side;
    let diagonal = (0..n).map(|i| (i, i, 4.0 + 2.0 * wind));
    let others = links(side).flat_map(|(i, j)| [(i, j, -1.0 - wind), (j, i, -1.0)]);
    let a = Entries { shape: (n, n), list: diagonal.chain(others).collect() };
    let expected: Vec<_> = random::<f64>(1, n).iter().map(|noise| 0.5 + noise).collect();
    let b: Vec<_> = times(&a, &expected).iter().map(|&b| b as f32).collect();
    let (a, b) = (single(&a).on::<_, i32>(&space)?, Vector::from_vec(&space, b)?);
    let error_of = |solve: &dyn Fn(&mut Vector<Threads, f32>) -> Result<Report>| {
        let mut x = b.zeros_like()?;
        solve(&mut x).map(|_| error(x.as_slice(), &expected))
    };
    let named = || Ilu::new(&a).map(|ilu| Solver::bicgstab().preconditioner(ilu));
    assert!(error_of(&|x| named()?.rtol(3e-4).solve(&a, &b, x))? > 0.2);
    assert!(error_of(&|x| named()?.solve(&a, &b, x))? < 0.02);
    assert!(error_of(&|x| AutoSolver::new().solve(&a, &b, x))? < 0.02);
    Ok(())
}

/// A smooth load shows the slow modes from the start, so the residual does vouch for `x`.
#[test]
fn steady_convergence_ends_at_the_tolerance() -> Result<()> {
    let space = Threads::new()?;
    let a: CrsMatrix<_, f32> = krylith::io::generate(&space, "convection3d:40")?;
    let b = Vector::filled(&space, a.rows(), 1.0)?;
    let count = |mut solver: AutoSolver<_, _>| {
        solver.solve(&a, &b, &mut b.zeros_like()?).map(|report| report.iterations)
    };
    assert_eq!(count(AutoSolver::new())?, count(AutoSolver::new().rtol(3e-4))?);
    Ok(())
}

#[test]
fn a_plate_in_single_precision_succeeds_only_with_correct_digits() -> Result<()> {
    let space = Threads::new()?;
    let laplacian: CrsMatrix<_, f32> = krylith::io::generate(&space, "poisson2d:70")?;
    let a = (&laplacian * &laplacian)?;
    let expected: Vec<_> = random::<f64>(2, a.rows()).iter().map(|noise| 0.5 + noise).collect();
    let b = (&a * &Vector::from_fn(&space, a.rows(), |i| expected[i] as f32)?)?;
    let mut x = b.zeros_like()?;
    let report = AutoSolver::new().solve(&a, &b, &mut x).or_else(Error::into_report)?;
    assert!(report.reason.is_success() || report.reason == Reason::IllConditioned, "{report:?}");
    assert!(error(x.as_slice(), &expected) < 0.02, "{report:?}");
    Ok(())
}

/// As in a circuit that only a leak ties to the ground.
#[test]
fn a_weak_ground_sets_the_level() -> Result<()> {
    let side = 110;
    for leak in [30, 33, 36, 40, 43].map(|exponent| 0.5f64.powi(exponent)) {
        let a = network(side, |_, _| 1.0, [(0, leak)].into_iter());
        let mut b = vec![0.0; side * side];
        (b[0], b[5], b[side * side - 1]) = (100.0 * leak, 1.0, -1.0);
        let (report, x) = by_default(&a, &b, None)?;
        let is_right = report.reason.is_success() && (x[0] - 100.0).abs() < 1.0;
        assert!(is_right || leak < 1e-11 && !report.reason.is_success(), "{}: {report:?}", x[0]);
    }
    Ok(())
}

/// The solution is 1 everywhere, and that of least norm is 0 beyond the first insulating layer.
#[test]
fn layers_that_barely_touch_are_not_taken_for_separate() -> Result<()> {
    let side = 150;
    let is_insulator = |i: usize| i / side / 21 % 2 == 1;
    let conductivity = |i, j| if is_insulator(i) || is_insulator(j) { 1e-12 } else { 1.0 };
    let a = network(side, conductivity, (0..side).map(|i| (i, 1.0)));
    let b: Vec<_> = (0..side * side).map(|i| f64::from(i < side)).collect();
    let (report, x) = by_default(&a, &b, None)?;
    let error = error(&x, &vec![1.0; side * side]);
    assert!(error < if report.reason.is_success() { 0.01 } else { 0.5 }, "{error}: {report:?}");
    Ok(())
}

/// Each row comes twice, with right-hand sides on either side of its exact value.
#[test]
fn nearly_collinear_columns_are_fitted() -> Result<()> {
    let (n, [t, wobble]) = (2000, [4, 5].map(|seed| random::<f64>(seed, 1000)));
    let row = |i: usize| [(i, 0, t[i / 2]), (i, 1, t[i / 2] + 1e-10 * wobble[i / 2])];
    let a = Entries { shape: (n, 2), list: (0..n).flat_map(row).collect() };
    let expected = [1e10, 1.0 - 1e10];
    let noise = (0..n).map(|i| if i % 2 == 0 { 0.5 } else { -0.5 });
    let b: Vec<_> = times(&a, &expected).iter().zip(noise).map(|(b, noise)| b + noise).collect();
    let (report, x) = by_default(&a, &b, None)?;
    assert!(report.reason.is_success() && error(&x, &expected) < 1e-3, "{x:?}: {report:?}");
    Ok(())
}

/// The error of each solver that succeeds, for a seeded solution.
fn errors_of_successes(a: &Entries<f64>, choices: &[Option<(Method, &str)>]) -> Result<Vec<f64>> {
    let space = Threads::new()?;
    let expected: Vec<_> = random::<f64>(1, a.shape.0).iter().map(|noise| 2.0 + noise).collect();
    let (b, a) = (Vector::from_vec(&space, times(a, &expected))?, a.on::<_, i64>(&space)?);
    let mut errors = Vec::new();
    for &choice in choices {
        let mut solver = AutoSolver::new();
        if let Some((method, name)) = choice {
            solver = solver.method(method).preconditioner(name.parse()?);
        }
        let mut x = b.zeros_like()?;
        if solver.solve(&a, &b, &mut x).or_else(Error::into_report)?.reason.is_success() {
            errors.push(error(x.as_slice(), &expected));
        }
    }
    Ok(errors)
}

#[test]
fn every_preconditioner_finds_a_floating_block() -> Result<()> {
    let choices = ["none", "jacobi", "ic0", "amg", "amg32"].map(|name| Some((Method::Cg, name)));
    for leak in [1e-7, 1e-9, 1e-11] {
        let a = zoo::with_floating_block("poisson2d:60", 60, leak)?;
        let errors = errors_of_successes(&a, &choices)?;
        assert!(errors.len() == 5 && errors.iter().all(|&error| error < 1e-3), "{errors:?}");
    }
    Ok(())
}

/// A flow runs through the block, so the default solve begins with ILU.
#[test]
fn the_default_solve_finds_a_floating_block_that_is_not_symmetric() -> Result<()> {
    let mut a = zoo::with_floating_block("poisson2d:110", 110, 1e-9)?;
    let upwind = a.list.iter().filter(|&&(i, j, _)| j + 1 == i);
    let wind = upwind.flat_map(|&(i, j, value)| [(i, j, 0.1 * value), (i, i, -0.1 * value)]);
    a.list.extend(wind.collect::<Vec<_>>());
    let errors = errors_of_successes(&a, &[None])?;
    assert!(matches!(errors[..], [error] if error < 0.01), "{errors:?}");
    Ok(())
}

/// Nothing joins the block to the rest. It has a leak of its own, or is singular.
#[test]
fn a_block_that_is_cut_off_needs_its_constant_only_if_it_leaks() -> Result<()> {
    let mut a = zoo::with_floating_block("poisson2d:60", 60, 0.0)?;
    let jacobi = [Some((Method::Cg, "jacobi"))];
    let errors = errors_of_successes(&a, &jacobi)?;
    assert!(matches!(errors[..], [error] if error > 0.1), "{errors:?}");
    a.list.push((20 * 60 + 20, 20 * 60 + 20, 1e-8));
    let errors = errors_of_successes(&a, &jacobi)?;
    assert!(matches!(errors[..], [error] if error < 0.01), "{errors:?}");
    Ok(())
}

/// The rows around the block lean on it fully, as do the states that lead into a nearly closed
/// class of a Markov chain.
#[test]
fn a_block_floats_although_others_lean_on_it() -> Result<()> {
    let (side, mut a) = (60, zoo::gallery::<f64>("poisson2d:60")?);
    let is_inside = |k: usize| (15..30).contains(&(k / side)) && (15..30).contains(&(k % side));
    let outward = a.list.iter().filter(|&&(i, j, _)| is_inside(i) && !is_inside(j));
    let cuts = outward.flat_map(|&(i, j, _)| [(i, j, 1.0 - 1e-10), (i, i, 1e-10 - 1.0)]);
    a.list.extend(cuts.collect::<Vec<_>>());
    let errors = errors_of_successes(&a, &[None, Some((Method::BiCgStab, "ilu:0"))])?;
    assert!(!errors.is_empty() && errors.iter().all(|&error| error < 0.01), "{errors:?}");
    Ok(())
}

/// The transpose of a matrix whose rows float, with rates that differ from state to state.
#[test]
fn the_default_solve_finds_how_much_a_nearly_closed_class_holds() -> Result<()> {
    let mut a = zoo::with_floating_block("poisson2d:110", 110, 1e-10)?;
    let rates = random::<f64>(2, a.shape.0);
    a.list.iter_mut().for_each(|entry| entry.2 *= 1.0 + 0.3 * rates[entry.1]);
    let errors = errors_of_successes(&a, &[None])?;
    assert!(matches!(errors[..], [error] if error < 0.01), "{errors:?}");
    Ok(())
}
