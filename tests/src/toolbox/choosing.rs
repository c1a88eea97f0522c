//! Direct solves, the default solve, and comparisons.

use std::time::Duration;

use krylith::prelude::*;
use krylith::{
    AmgOptions, AutoSolver, Comparison, Direct, Error, ErrorKind, Factorisation, Method,
};

use super::{applied, assert_close, assert_follows, gallery, solved, times, tolerance};
use crate::reference::{Entries, assert_refused, random};
use crate::{Subject, zoo};

/// Each undoes its matrix, also as a coarse solve and under refinement, and refuses a matrix that
/// is not of its kind.
pub(crate) fn sparse_factors_invert_their_matrix<T: Scalar, I: Index>(
    space: &Subject,
) -> Result<()> {
    let (general, definite) = (zoo::gallery::<T>("stencil27:3")?, gallery::<T>("poisson2d:6")?);
    let tall = Entries {
        shape: (27, 20),
        list: general.list.iter().filter(|entry| entry.1 < 20).copied().collect(),
    };
    for (kind, entries) in [
        (Factorisation::Lu, &general),
        (Factorisation::Cholesky, &definite),
        (Factorisation::Ldlt, &definite),
        (Factorisation::Qr, &tall),
    ] {
        let (a, x) = (entries.on::<_, I>(space)?, random::<T>(1, entries.shape.1));
        let (mut factors, b) = (Direct::new(kind, &a)?, times(entries, Op::Plain, &x));
        assert_close(kind.name(), &applied(space, &factors, &b)?, &x);
        assert!(
            factors
                .solve(&a, &Vector::from_vec(space, b)?, &mut Vector::zeros(space, x.len())?)?
                .iterations
                == 0
        );
        assert_follows(kind.name(), &mut factors, &a)?;
    }
    let a = definite.on::<_, I>(space)?;
    let rough = krylith::SinglePrecision::new(&a, |a| Direct::new(Factorisation::Lu, a))?;
    assert!(solved(Solver::richardson().preconditioner(rough), &a)?.iterations <= 2);
    let options = || AmgOptions::new().coarsest_rows(20);
    let (dense, sparse) = (
        options().build(&a)?,
        options().coarse_solver(|a| Direct::new(Factorisation::Cholesky, a)).build(&a)?,
    );
    assert_close(
        "the coarse solve",
        &applied(space, &sparse, &random(1, 36))?,
        &applied(space, &dense, &random(1, 36))?,
    );

    let factorised = |kind, rows: [[f64; 2]; 2]| {
        Direct::new(kind, &Entries::<T>::dense(&rows).on::<_, I>(space)?)
    };
    assert_refused(
        factorised(Factorisation::Lu, [[1.0; 2]; 2]),
        ErrorKind::Singular,
        &["singular"],
    );
    assert_refused(
        factorised(Factorisation::Qr, [[1.0, 0.0]; 2]),
        ErrorKind::Singular,
        &["singular"],
    );
    assert_refused(
        factorised(Factorisation::Cholesky, [[1.0, 2.0], [2.0, 1.0]]),
        ErrorKind::Singular,
        &["positive definite"],
    );
    assert_refused(
        factorised(Factorisation::Cholesky, [[2.0, 0.0], [1.0, 2.0]]),
        ErrorKind::InvalidArgument,
        &["Hermitian"],
    );
    Ok(())
}

/// The matrices have several levels of panels, and zeros on the diagonal. There are more columns
/// than one block takes.
pub(crate) fn sparse_factors_solve_for_columns_in_every_form<T: Scalar, I: Index>(
    space: &Subject,
) -> Result<()> {
    const COUNT: usize = 9;
    let mut hermitian = gallery::<T>("poisson2d:14")?;
    hermitian.list.retain(|&(i, j, _)| i != j || i % 14 % 4 != 1 || i / 14 % 4 != 1);
    let changed = |change: fn(usize, usize, T) -> T| Entries {
        shape: hermitian.shape,
        list: hermitian.list.iter().map(|&(i, j, value)| (i, j, change(i, j, value))).collect(),
    };
    let symmetric = changed(|i, j, value| if i < j { value.conj() } else { value });
    let general = changed(|i, j, value| if i < j { value * T::from_f64(0.5) } else { value });
    let n = hermitian.shape.0;
    let x = random::<T>(1, n * COUNT);
    let mut found = Matrix::zeros(space, (n, COUNT), Layout::RowMajor)?;
    for entries in [&hermitian, &symmetric, &general] {
        let a = entries.on::<_, I>(space)?;
        let factors = Direct::new(Factorisation::Automatic, &a)?;
        for op in [Op::Plain, Op::Transpose, Op::Adjoint, Op::Conjugate] {
            let count = if op == Op::Plain { COUNT } else { 1 };
            let b = x.chunks(n).take(count).flat_map(|x| times(entries, op, x)).collect();
            let b = Matrix::from_vec(space, (n, count), Layout::ColMajor, b)?;
            let mut found = found.submatrix_mut(.., ..count)?;
            factors.substitute_columns(op, &b, &mut found)?;
            assert_close("the columns", &found.to_vec(Layout::ColMajor)?, &x[..n * count]);
        }
    }
    Ok(())
}

/// It solves matrices of every kind, says what it tried, and gives its evidence where there is no
/// solution.
pub(crate) fn the_default_chooses_steps_up_and_owns_up<T: Scalar, I: Index>(
    space: &Subject,
) -> Result<()> {
    let run = |entries: &Entries<T>, b: &[T]| -> Result<(Report, f64)> {
        let mut x = Vector::zeros(space, entries.shape.1)?;
        let report = AutoSolver::new()
            .rtol(tolerance::<T>())
            .solve(&entries.on::<_, I>(space)?, &Vector::from_slice(space, b)?, &mut x)
            .or_else(Error::into_report)?;
        Ok((report, entries.relative_residual(b, &x.to_vec()?)))
    };
    let mut indefinite = gallery::<T>("poisson2d:5")?;
    indefinite
        .list
        .iter_mut()
        .filter(|entry| entry.0 == entry.1)
        .for_each(|entry| entry.2 = T::from_f64(2.5));
    let mut dominant = gallery::<T>("poisson2d:5")?;
    dominant
        .list
        .iter_mut()
        .filter(|entry| entry.0 == entry.1)
        .for_each(|entry| entry.2 = T::from_f64(9.0));
    for (entries, tried) in [
        (dominant, &["jacobi"][..]),
        (indefinite, &["cholesky", "ldlt"]),
        (gallery("neumann3d:4")?, if T::IS_COMPLEX { &[] } else { &["amg"] }),
        (Entries::dense(&[[0.0, 1.0], [2.0, 0.0]]), &["lu"]),
        (Entries::dense(&[[1.0, 2.0, 0.0], [0.0, 1.0, 3.0]]), &["cholesky"]),
        (Entries::dense(&[[1.0, 2.0], [0.0, 1.0], [3.0, 0.0]]), &["qr"]),
        (
            Entries::dense(&[[1.0, 1.0, 0.0], [2.0, 2.0, 0.0], [0.0, 0.0, 0.0], [3.0, 3.0, 0.0]]),
            &[],
        ),
    ] {
        let (report, residual) =
            run(&entries, &times(&entries, Op::Plain, &random(1, entries.shape.1)))?;
        assert!(
            report.reason == Reason::Converged && residual <= 1.1 * tolerance::<T>(),
            "{report:?}"
        );
        assert!(
            tried.is_empty()
                || report.attempts.iter().map(|attempt| &attempt.preconditioner).eq(tried),
            "{report:?}"
        );
    }
    for rows in [[[1.0, -1.0], [-1.0, 1.0]], [[1.0, 2.0], [0.5, 1.0]], [[1.0, 0.0], [0.0, 0.0]]] {
        let (report, _) = run(&Entries::dense(&rows), &[T::ONE; 2])?;
        assert!(
            report.reason == Reason::Singular
                && !report.evidence.is_empty()
                && report.to_string().contains("probably singular or inconsistent"),
            "{report:?}"
        );
    }
    assert_eq!(run(&Entries::dense(&[[f64::NAN]]), &[T::ONE])?.0.reason, Reason::NotFinite);
    assert_eq!(
        run(&Entries::dense(&[[1.0], [1.0]]), &[T::ONE, T::ZERO])?.0.reason,
        Reason::LeastSquares
    );
    Ok(())
}

/// The seed alone decides the right-hand side, and a case that fails or runs out of time is a row.
pub(crate) fn comparisons_record_every_outcome(space: &Subject) -> Result<()> {
    let a = gallery::<f64>("poisson2d:6")?.on::<_, i32>(space)?;
    let cases = |seed| {
        Comparison::new()
            .seed(seed)
            .named_case(Method::Cg, krylith::PreconditionerSpec::Jacobi)
            .case(Method::Cg, "mine", |a| Jacobi::new(&a))
            .case(Method::Cg, "broken", |_| {
                Err::<Jacobi<Subject, f64>, _>(Error::external("no mesh"))
            })
    };
    let (rows, other) = (cases(1).run(&a)?, cases(2).time_limit(Duration::ZERO).run(&a)?);
    let rhs = |row: &krylith::ComparisonRow| row.report.as_ref().unwrap().rhs_norm;
    assert!(
        rows[0].time().is_some()
            && rows[1].preconditioner == "mine"
            && (rhs(&rows[0]) - rhs(&rows[1])).abs() < 1e-12
            && (rhs(&rows[0]) - rhs(&other[0])).abs() > 1e-3
    );
    assert!(rows[2].failure.as_ref().unwrap().contains("no mesh") && rows[2].time().is_none());
    assert!(other[..2].iter().all(|row| row.failure.as_deref() == Some("time limit")), "{other:?}");
    Ok(())
}
