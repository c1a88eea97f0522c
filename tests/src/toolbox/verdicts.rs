//! A success means a right answer, whatever the units of the equations and however the matrix is
//! stored.

use krylith::prelude::*;
use krylith::{AutoSolver, Error, GaussSeidel, Method};

use super::phase;
use crate::Subject;
use crate::reference::{Entries, epsilon};
use crate::zoo;

/// The first unknown is held at 1 by a penalty, which leaves a tiny relative residual whatever the
/// others are.
pub(crate) fn a_penalty_hides_no_equation<T: Scalar, I: Index>(space: &Subject) -> Result<()> {
    let penalty = epsilon::<T>().powi(-2);
    let entries = Entries::<T>::dense(&[[penalty, -1.0, 0.0], [-1.0, 4.0, -1.0], [0.0, -1.0, 4.0]]);
    let vector =
        |values: [f64; 3]| Vector::from_fn(space, 3, |i| phase::<T>(1) * T::from_f64(values[i]));
    let (a, b, right) =
        (entries.on::<_, I>(space)?, vector([penalty, 1.0, 1.0])?, vector([1.0, 0.6, 0.4])?);
    let check = |solve: &mut dyn FnMut(&mut Vector<Subject, T>) -> Result<Report>| -> Result<()> {
        let mut x = b.zeros_like()?;
        let report = solve(&mut x)?;
        blas1::axpy(-T::ONE, &right, &mut x)?;
        let errors = [blas1::norm_inf(&x)?.to_f64(), report.backward_error.unwrap()];
        assert!(
            errors.iter().all(|&error| error < 8.0 * epsilon::<T>().sqrt()),
            "{errors:?}: {report}"
        );
        Ok(())
    };
    let jacobi = Jacobi::new(&a)?;
    for &method in crate::solvers::KRYLOV {
        check(&mut |x| Solver::new(method).solve(&a, &b, x))?;
        check(&mut |x| Solver::new(method).preconditioner(&jacobi).solve(&a, &b, x))?;
    }
    check(&mut |x| Solver::lsmr().solve(&a, &b, x))?;
    check(&mut |x| AutoSolver::new().solve(&a, &b, x))?;
    let (blocks, plan) = (BsrMatrix::from_crs(&a, 3)?, SpmvPlan::new(Op::Transpose, &a)?);
    for stored in [&blocks as &dyn Operator<_, _>, &plan.operator(&a)?] {
        check(&mut |x| Solver::gmres().solve(stored, &b, x))?;
    }

    let claim = |x| Report::new("own", Reason::Converged).verify(1e-3, &a, &b, x);
    claim(&right)?;
    let refuted = claim(&vector([1.0, 0.25, 0.25])?).or_else(Error::into_report)?;
    assert_eq!(refuted.reason, Reason::Stagnation);
    // The second row's residual is 1.25, of terms that add up to 3.25.
    let backward_error = refuted.backward_error.unwrap();
    assert!((backward_error - 1.25 / 3.25).abs() < 0.01, "{backward_error}");
    Ok(())
}

/// A rod whose end rows are replaced by `2·x = b`, with their columns left in place. The solution
/// rises in a straight line.
pub(crate) fn hermitian_methods_take_dirichlet_rows<T: Scalar, I: Index>(
    space: &Subject,
) -> Result<()> {
    let n = 12;
    let is_end = |i: usize| i == 0 || i == n - 1;
    let diagonal = (0..n).map(|i| (i, i, if is_end(i) { 2.0 } else { 200.0 }));
    let others = (1..n - 1).flat_map(|i| [(i, i - 1, -100.0), (i, i + 1, -100.0)]);
    let list = diagonal.chain(others).map(|(i, j, value)| (i, j, T::from_f64(value))).collect();
    let a = Entries { shape: (n, n), list }.on::<_, I>(space)?;
    let line = |i: usize| phase::<T>(1) * T::from_f64(1.0 + i as f64);
    let right = Vector::from_fn(space, n, line)?;
    let b = Vector::from_fn(space, n, |i| if is_end(i) { line(i) + line(i) } else { T::ZERO })?;
    let (blocks, sweeps) = (BsrMatrix::from_crs(&a, 2)?, GaussSeidel::new(&a)?);
    for method in [Method::Cg, Method::Minres] {
        for stored in [&a as &dyn Operator<_, _>, &blocks] {
            let mut x = Vector::filled(space, n, T::ONE)?;
            let report = Solver::new(method).preconditioner(&sweeps).solve(stored, &b, &mut x)?;
            blas1::axpy(-T::ONE, &right, &mut x)?;
            let error = blas1::norm_inf(&x)?.to_f64();
            assert!(error < 100.0 * epsilon::<T>().sqrt(), "{error}: {report}");
            assert!(report.iterations <= 2 * n, "{report}");
        }
    }
    Ok(())
}

/// The residual meets the default tolerance long before the block has moved from zero.
pub(crate) fn a_floating_block_is_found(space: &Subject) -> Result<()> {
    let a = zoo::with_floating_block("poisson2d:14", 14, 1e-10)?.on::<_, i32>(space)?;
    let b = (&a * &Vector::filled(space, a.rows(), 1.0)?)?;
    for (method, name) in [(Method::Cg, "amg32"), (Method::Cg, "jacobi")] {
        let mut x = b.zeros_like()?;
        let mut solver = AutoSolver::new().method(method).preconditioner(name.parse()?);
        let report = solver.solve(&a, &b, &mut x)?;
        assert!(x.to_vec()?.iter().all(|x| (x - 1.0).abs() < 0.01), "{name}: {report}");
    }
    Ok(())
}
