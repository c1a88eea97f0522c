//! Krylov methods. Residuals are checked by a plain loop on the host.

use std::cell::Cell;
use std::ops::ControlFlow;

use krylith::prelude::*;
use krylith::{Error, ErrorKind, Method, Reference};

use crate::reference::{Entries, assert_refused, epsilon, random, reals, scalar};
use crate::zoo;

/// The methods that need nothing but products with a square matrix, and end within as many
/// iterations as it has eigenvalues.
pub const KRYLOV: &[Method] =
    &[Method::Cg, Method::BiCgStab, Method::Gmres, Method::Fgmres, Method::Minres];

/// A solver for `method`, with this restart length if the method takes one.
fn restarting<'a, S: Space, T: Scalar>(method: Method, length: usize) -> Solver<'a, S, T> {
    let solver = Solver::new(method);
    if method.is_restarted() { solver.restart(length) } else { solver }
}

/// The same, and for Chebyshev's iteration with these ends of the spectrum.
pub fn with_its_options<'a, S: Space, T: Scalar>(
    method: Method,
    length: usize,
    [least, greatest]: [f64; 2],
) -> Solver<'a, S, T> {
    let solver = restarting(method, length);
    if method == Method::Chebyshev { solver.spectrum(least, greatest) } else { solver }
}

fn is_for_hermitian(method: Method) -> bool {
    matches!(method, Method::Cg | Method::Minres)
}

fn tolerance<T: Scalar>() -> f64 {
    if epsilon::<T>() > 1e-10 { 1e-4 } else { 1e-10 }
}

/// A Hermitian positive definite matrix with a varying diagonal, truly complex if `T` is.
fn definite<T: Scalar>() -> Result<Entries<T>> {
    let mut a = zoo::gallery::<T>("poisson2d:31")?;
    for (i, j, value) in &mut a.list {
        *value = if i == j {
            T::from_f64(4.0 + (*i % 5) as f64)
        } else {
            scalar(-0.8, if i < j { 0.5 } else { -0.5 })
        };
    }
    Ok(a)
}

fn matrix_for<T: Scalar>(method: Method) -> Result<Entries<T>> {
    if is_for_hermitian(method) { definite() } else { zoo::gallery("stencil27:7") }
}

/// Solves from zero, and returns the report, successful or not, with `x`.
fn attempt<S: Space, T: Scalar, P: Operator<S, T>>(
    space: &S,
    mut solver: Solver<'_, S, T, P>,
    a: &Entries<T>,
    b: &[T],
) -> Result<(Report, Vec<T>)> {
    let b = Vector::from_slice(space, b)?;
    let mut x = b.zeros_like()?;
    let outcome = solver.solve(&a.on::<S, i32>(space)?, &b, &mut x);
    let succeeded = outcome.is_ok();
    let report = outcome.or_else(Error::into_report)?;
    assert_eq!(
        (succeeded, report.history.len()),
        (report.reason.is_success(), report.iterations + 1)
    );
    Ok((report, x.into_vec()?))
}

#[track_caller]
fn assert_solved<T: Scalar>(a: &Entries<T>, b: &[T], (report, x): &(Report, Vec<T>)) {
    let residual = a.relative_residual(b, x);
    assert!(
        report.reason == Reason::Converged && residual <= 1.01 * tolerance::<T>(),
        "{report}; truly {residual:e}"
    );
    assert!(
        (report.relative_residual() - residual).abs() <= 8.0 * epsilon::<T>(),
        "{report}; truly {residual:e}"
    );
}

/// Every method, with no preconditioner, a diagonal one and a general one, planned or not.
pub fn methods_reach_the_true_residual<S: Space, T: Scalar>(space: &S) -> Result<()> {
    for &method in KRYLOV {
        let a = matrix_for::<T>(method)?;
        let (b, jacobi) = (random::<T>(1, a.shape.0), Jacobi::new(&a.on::<S, i64>(space)?)?);
        let opaque = krylith::from_fn(a.shape, |x, y| jacobi.apply(x, y));
        let solver = || restarting(method, 7).rtol(tolerance::<T>());
        let plain = attempt(space, solver(), &a, &b)?;
        let fused = attempt(space, solver().preconditioner(&jacobi), &a, &b)?;
        let general = attempt(space, solver().planning(false).preconditioner(&opaque), &a, &b)?;
        [&plain, &fused, &general].into_iter().for_each(|outcome| assert_solved(&a, &b, outcome));
        assert!(
            fused.0.iterations.abs_diff(general.0.iterations) <= 1 && plain.0.iterations < 60,
            "{method}"
        );
    }

    // With three distinct eigenvalues, a correct Krylov method needs three iterations.
    for &method in KRYLOV {
        let eigenvalue = |i: usize| {
            scalar::<T>(
                1.0 + (i % 3) as f64,
                if is_for_hermitian(method) { 0.0 } else { (i % 3) as f64 - 0.5 },
            )
        };
        let (a, b) = (
            Entries { shape: (30, 30), list: (0..30).map(|i| (i, i, eigenvalue(i))).collect() },
            random(1, 30),
        );
        let outcome = attempt(space, Solver::new(method).rtol(tolerance::<T>()), &a, &b)?;
        assert_solved(&a, &b, &outcome);
        assert_eq!(outcome.0.iterations, 3, "{method}");
    }
    Ok(())
}

/// A matrix or a right-hand side whose squares would overflow or underflow.
pub fn scale_does_not_matter<S: Space, T: Scalar>(space: &S) -> Result<()> {
    let extreme = T::Real::MAX.to_f64().powf(0.6);
    for &method in KRYLOV {
        for (of_a, of_b) in
            [(1.0, extreme), (1.0, 1.0 / extreme), (extreme, 1.0), (1.0 / extreme, 1.0)]
        {
            let mut a = matrix_for::<T>(method)?;
            a.list.iter_mut().for_each(|entry| entry.2 *= T::from_f64(of_a));
            let b: Vec<T> =
                random::<T>(1, a.shape.0).into_iter().map(|b| b * T::from_f64(of_b)).collect();
            assert_solved(
                &a,
                &b,
                &attempt(space, Solver::new(method).rtol(tolerance::<T>()), &a, &b)?,
            );
        }
    }
    Ok(())
}

/// A few inner iterations cut the outer ones, though they are no linear operator.
pub fn a_solver_preconditions_another<S: Space, T: Scalar>(space: &S) -> Result<()> {
    let a = definite::<T>()?;
    let (matrix, b) = (a.on::<S, i32>(space)?, random::<T>(1, a.shape.0));
    for &outer in KRYLOV.iter().filter(|&&method| method != Method::Minres) {
        let solver = || Solver::new(outer).rtol(tolerance::<T>());
        let alone = attempt(space, solver(), &a, &b)?.0.iterations;
        let failing = Solver::gmres().max_iterations(1).into_inverse(&matrix);
        let (report, x) = attempt(space, solver().preconditioner(failing), &a, &b)?;
        assert_eq!((report.method, report.reason), (outer.name(), Reason::InnerSolve));
        assert!((report.relative_residual() - a.relative_residual(&b, &x)).abs() < 1e-5);
        for &inner in KRYLOV {
            let inverse = Solver::new(inner).fixed_iterations(4).into_inverse(&matrix);
            let outcome = attempt(space, solver().preconditioner(inverse), &a, &b)?;
            assert_solved(&a, &b, &outcome);
            assert!(2 * outcome.0.iterations <= alone, "{inner} in {}; alone {alone}", outcome.0);
        }
    }
    Ok(())
}

/// What a solver keeps between solves never leaks into the next: new values, a new graph, a new
/// size.
pub fn a_solver_follows_its_matrix<S: Space, T: Scalar>(space: &S) -> Result<()> {
    let is_native = crate::vendors::is_native(space, "dot");
    for &method in KRYLOV {
        let new_solver = || Solver::new(method).rtol(tolerance::<T>()).planning(true);
        let mut kept = new_solver();
        let mut check = |a: &CrsMatrix<S, T>| -> Result<()> {
            let b = Vector::from_vec(space, random(1, a.rows()))?;
            let (mut x, mut expected) = (b.zeros_like()?, b.zeros_like()?);
            let reports = [kept.solve(a, &b, &mut x)?, new_solver().solve(a, &b, &mut expected)?];
            if is_native {
                assert_eq!(reports[0].history, reports[1].history);
                assert_eq!(x.to_vec()?, expected.to_vec()?);
            } else {
                // A library's sums may depend on where its vectors lie.
                blas1::axpy(-T::ONE, &expected, &mut x)?;
                assert!(
                    blas1::norm2(&x)?.to_f64()
                        <= 100.0 * tolerance::<T>() * blas1::norm2(&expected)?.to_f64()
                );
            }
            Ok(())
        };
        let mut a = definite::<T>()?.on(space)?;
        check(&a)?;
        blas1::scal(T::from_f64(3.0), &mut a.values_mut())?;
        check(&a)?;
        check(&definite::<T>()?.on(space)?)?;
        check(&zoo::gallery::<T>("poisson2d:5")?.on(space)?)?;
    }
    Ok(())
}

/// Breakdown, stagnation, divergence, NaN, indefiniteness and the iteration limit.
pub fn failures_have_their_own_reasons<S: Space, T: Scalar>(space: &S) -> Result<()> {
    let reason = |solver, a: &Entries<T>, b: &[f64]| {
        attempt(space, solver, a, &reals(b)).map(|(report, _)| report.reason)
    };
    let (indefinite, swap) =
        (Entries::dense(&[[1.0, 2.0], [2.0, 1.0]]), Entries::dense(&[[0.0, 1.0], [1.0, 0.0]]));
    assert_eq!(reason(Solver::cg(), &indefinite, &[1.0, 0.0])?, Reason::IndefiniteMatrix);
    assert_eq!(reason(Solver::bicgstab(), &swap, &[1.0, 0.0])?, Reason::Breakdown);
    assert_eq!(reason(Solver::gmres().restart(1), &swap, &[1.0, 0.0])?, Reason::Stagnation);
    assert_eq!(reason(Solver::gmres(), &swap, &[1.0, 0.0])?, Reason::Converged);
    assert_eq!(
        reason(Solver::gmres(), &Entries::dense(&[[1.0, 0.0], [0.0, 0.0]]), &[0.0, 1.0])?,
        Reason::Breakdown
    );
    // A rotation with a little damping: far from the symmetry that CG assumes, yet `pᴴAp > 0`.
    let rotation = Entries::dense(&[[1e-17, 1.0], [-1.0, 1e-17]]);
    assert_eq!(reason(Solver::cg(), &rotation, &[1.0, 0.0])?, Reason::Divergence);
    let (identity, negative) =
        (Entries::dense(&[[1.0]]), Jacobi::from_diagonal(Vector::filled(space, 1, -T::ONE)?)?);
    let (report, _) = attempt(space, Solver::cg().preconditioner(negative), &identity, &[T::ONE])?;
    assert_eq!(report.reason, Reason::IndefinitePreconditioner);

    let a = definite::<T>()?;
    let b = random::<T>(1, a.shape.0);
    for &method in KRYLOV {
        let solver = || Solver::new(method);
        assert_eq!(reason(solver(), &Entries::dense(&[[f64::NAN]]), &[1.0])?, Reason::NotFinite);
        assert_eq!(reason(solver(), &identity, &[f64::INFINITY])?, Reason::NotFinite);
        let inconsistent =
            reason(solver(), &Entries::dense(&[[1.0, 1.0], [1.0, 1.0]]), &[1.0, 0.0])?;
        assert!(
            !inconsistent.is_success() && inconsistent != Reason::IterationLimit,
            "{method}: {inconsistent:?}"
        );

        let calls = Cell::new(0);
        let sours = krylith::from_fn(a.shape, |x, mut y| {
            calls.set(calls.get() + 1);
            blas1::axpby(
                T::from_f64(if calls.get() == 3 { f64::NAN } else { 1.0 }),
                &x,
                T::ZERO,
                &mut y,
            )
        });
        let (report, x) = attempt(space, solver().preconditioner(&sours), &a, &b)?;
        assert!(
            report.reason == Reason::NotFinite && a.relative_residual(&b, &x) < 1.0,
            "{report}"
        );

        let (report, x) = attempt(space, solver().rtol(0.0), &a, &b)?;
        assert!(
            report.reason == Reason::Stagnation
                && a.relative_residual(&b, &x) < 8.0 * epsilon::<T>(),
            "{report}"
        );
        let (report, x) = attempt(space, solver().max_iterations(2), &a, &b)?;
        assert_eq!((report.reason, report.iterations), (Reason::IterationLimit, 2));
        assert!(
            (report.relative_residual() / a.relative_residual(&b, &x) - 1.0).abs() < 1e-3
                && report.relative_residual() < 0.5
        );
    }
    Ok(())
}

/// Each kind of tolerance stops at the first iteration that meets it, and observers see the
/// history.
pub fn stopping_rules_are_obeyed<S: Space>(space: &S) -> Result<()> {
    let a = definite::<f64>()?.on::<S, i32>(space)?;
    let b = Vector::from_vec(space, random(1, a.rows()))?;
    let norm = blas1::norm2(&b)?;
    for &method in KRYLOV {
        let solver = || Solver::new(method);
        let run = |mut solver: Solver<'_, S, f64>| {
            solver
                .solve(&a, &b, &mut Vector::filled(space, a.rows(), 100.0)?)
                .or_else(Error::into_report)
        };
        let first = run(solver().max_iterations(0))?.residual;
        for (solver, threshold) in [
            (solver(), 1e-8 * norm),
            (solver().rtol(1e-3), 1e-3 * norm),
            (solver().atol(1e-10), 1e-10),
            (solver().rtol(1e-12).atol(0.5), 0.5),
            (solver().rtol(1e-3).relative_to(Reference::FirstResidual), 1e-3 * first),
            (solver().converged_when(|progress| progress.residual <= 0.01), 0.01),
        ] {
            let report = run(solver)?;
            assert!(report.reason == Reason::Converged && report.residual <= threshold, "{report}");
            assert!(
                report.history[report.iterations - 1] > threshold && report.history[0] == first,
                "{report}"
            );
        }

        let report = run(restarting(method, 4).fixed_iterations(150))?;
        assert_eq!((report.reason, report.iterations), (Reason::FixedIterations, 150));
        let mut seen = Vec::new();
        let report = run(solver().observer(|progress| {
            seen = progress.history.to_vec();
            if progress.iterations >= 3 {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        }))?;
        assert!(
            report.reason == Reason::Stopped && report.history.starts_with(&seen) && seen.len() > 3,
            "{report}"
        );
    }
    Ok(())
}

/// An operator that is wrong for a while leaves the recurrence converged and the residual not.
pub fn drift_cannot_fake_success<S: Space>(space: &S) -> Result<()> {
    let entries = definite::<f64>()?;
    let (a, b) =
        (entries.on::<S, i32>(space)?, Vector::from_vec(space, random(1, entries.shape.0))?);
    for &method in KRYLOV {
        let calls = Cell::new(0);
        let unsteady = krylith::from_fn(a.shape(), |x, mut y| {
            calls.set(calls.get() + 1);
            spmv(if calls.get() == 3 { 1.001 } else { 1.0 }, Op::Plain, &a, &x, 0.0, &mut y)
        });
        let mut x = b.zeros_like()?;
        let report = restarting(method, 200).solve(&unsteady, &b, &mut x)?;
        assert!(
            report.history[..report.iterations]
                .iter()
                .any(|&estimate| estimate <= 1e-8 * report.rhs_norm),
            "{method} did not drift"
        );
        assert!(entries.relative_residual(&b.to_vec()?, &x.to_vec()?) <= 1e-8, "{report}");
    }
    Ok(())
}

/// Shapes and options are checked before `x` is touched, and an operator's own error comes through.
pub fn bad_problems_are_refused<S: Space>(space: &S) -> Result<()> {
    let (a, wide) = (
        Entries::dense(&[[2.0, 0.0], [0.0, 2.0]]).on::<S, i32>(space)?,
        Entries::dense(&[[1.0; 3]; 2]).on::<S, i32>(space)?,
    );
    let (b, long, mut x) = (
        Vector::filled(space, 2, 1.0)?,
        Vector::filled(space, 3, 1.0)?,
        Vector::filled(space, 2, 7.0)?,
    );
    assert_refused(Solver::cg().solve(&wide, &b, &mut x), ErrorKind::Shape, &["square", "2×3"]);
    assert_refused(Solver::cg().solve(&a, &long, &mut x), ErrorKind::Shape, &["2×2", "length 3"]);
    assert_refused(
        Solver::cg().preconditioner(&wide).solve(&a, &b, &mut x),
        ErrorKind::Shape,
        &["preconditioner", "2×3"],
    );
    assert_refused(Jacobi::new(&wide), ErrorKind::Shape, &["square"]);
    for solver in [
        Solver::cg().rtol(-1.0),
        Solver::cg().rtol(f64::NAN),
        Solver::cg().atol(f64::INFINITY),
        Solver::gmres().restart(0),
        Solver::cg().converged_when(|_| true).rtol(1e-10),
        Solver::cg().fixed_iterations(2).atol(1e-10),
        Solver::cg().max_iterations(5).fixed_iterations(20),
    ] {
        assert_refused({ solver }.solve(&a, &b, &mut x), ErrorKind::InvalidArgument, &[]);
    }
    let failing = krylith::from_fn((2, 2), |_, _| Err(Error::external("the mesh is gone")));
    assert_refused(
        Solver::gmres().preconditioner(failing).solve(&a, &b, &mut x),
        ErrorKind::External,
        &["mesh"],
    );
    assert_eq!(x.to_vec()?, [7.0; 2]);
    Ok(())
}
