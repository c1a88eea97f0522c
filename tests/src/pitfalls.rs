//! Faults that users have met in other libraries, each with the smallest input that shows it.

use krylith::prelude::*;
use krylith::{Error, ErrorKind};

use crate::products::both_ways;
use crate::reference::{Entries, OPS, assert_refused, random, reals};
use crate::zoo;

#[track_caller]
fn assert_product<S: Space, T: Scalar>(
    a: &CrsMatrix<S, T>,
    op: Op,
    x: (T, &[T]),
    y: (T, &[T]),
    expected: &[T],
) -> Result<()> {
    assert_eq!(both_ways((op, a, &SpmvPlan::new(op, a)?), x, y)?, [expected, expected], "{op:?}");
    Ok(())
}

/// `β = 0` overwrites a NaN, `α = 0` reads nothing, and ±1 are not confused.
pub fn coefficients_are_exact<S: Space, T: Scalar>(space: &S) -> Result<()> {
    let (a, nan) = (Entries::<T>::dense(&[[2.0]]).on(space)?, f64::NAN);
    let cases = [
        [1.0, 3.0, 0.0, nan, 6.0],
        [1.0, 3.0, -1.0, 1.0, 5.0],
        [-1.0, 3.0, 1.0, 1.0, -5.0],
        [0.0, nan, 2.0, 4.0, 8.0],
        [0.0, nan, 0.0, nan, 0.0],
    ];
    for [alpha, x, beta, y, expected] in cases.map(|case| case.map(T::from_f64)) {
        OPS.into_iter()
            .try_for_each(|op| assert_product(&a, op, (alpha, &[x]), (beta, &[y]), &[expected]))?;
    }
    Ok(())
}

/// No entries, trailing empty rows, and an empty inner dimension that must still scale `y`.
pub fn empty_matrices_work<S: Space, T: Scalar>(space: &S) -> Result<()> {
    let empty = |shape| CrsMatrix::<S, T>::from_triplets::<usize>(space, shape, &[], &[], &[]);
    assert_eq!(empty((2, 4))?.graph().offsets().to_vec()?, [0, 0, 0]);
    assert_product(
        &empty((1, 0))?,
        Op::Plain,
        (T::ONE, &[]),
        (T::from_f64(2.0), &reals(&[3.0])),
        &reals(&[6.0]),
    )?;
    let trailing = Entries::<T>::dense(&[[1.0, 0.0], [0.0, 0.0]]).on(space)?;
    for op in OPS {
        assert_product(
            &trailing,
            op,
            (T::ONE, &reals(&[2.0, 3.0])),
            (T::ZERO, &reals(&[9.0, 9.0])),
            &reals(&[2.0, 0.0]),
        )?;
    }
    let nothing = Vector::zeros(space, 0)?;
    assert_eq!(
        Solver::cg().solve(&empty((0, 0))?, &nothing, &mut nothing.zeros_like()?)?.reason,
        Reason::Converged
    );
    Ok(())
}

/// Unsorted columns take their values with them, and duplicates add up.
pub fn rows_are_sorted_and_summed<S: Space, T: Scalar>(space: &S) -> Result<()> {
    let a = CrsMatrix::<S, T>::from_unsorted(
        space,
        (1, 2),
        Base::Zero,
        &[0, 2],
        &[1, 0],
        &reals(&[2.0, 3.0]),
    )?;
    assert_eq!(
        (a.graph().columns().to_vec()?, a.values().to_vec()?),
        (vec![0, 1], reals(&[3.0, 2.0]))
    );
    let a = CrsMatrix::<S, T>::from_triplets(
        space,
        (1, 1),
        &[0; 4],
        &[0; 4],
        &reals(&[4.0, 3.0, 2.0, 1.0]),
    )?;
    assert_eq!(a.values().to_vec()?, reals::<T>(&[10.0]));
    Ok(())
}

/// The second column of a 3×2 matrix is aligned to no more than one element.
pub fn unaligned_columns_work<S: Space, T: Scalar>(space: &S) -> Result<()> {
    let identity: CrsMatrix<S, T> =
        Entries::dense(&[[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]]).on(space)?;
    let (x, mut y) = (
        Vector::from_vec(space, random::<T>(1, 4))?,
        Matrix::zeros(space, (3, 2), Layout::ColMajor)?,
    );
    spmv(T::ONE, Op::Plain, &identity, &x.slice(1..)?, T::ZERO, &mut y.column_mut(1)?)?;
    assert_eq!(y.to_vec(Layout::ColMajor)?, [vec![T::ZERO; 3], x.slice(1..)?.to_vec()?].concat());
    SpmvPlan::new(Op::Plain, &identity)?.apply(
        T::ONE,
        &identity,
        &x.slice(1..)?,
        -T::ONE,
        &mut y.column_mut(1)?,
    )?;
    assert_eq!(y.to_vec(Layout::ColMajor)?, [T::ZERO; 6]);
    Ok(())
}

/// A diagonal entry that is absent or zero is an error with its row, and spoils no preconditioner.
pub fn zero_diagonals_are_named<S: Space, T: Scalar>(space: &S) -> Result<()> {
    let absent: CrsMatrix<S, T> = Entries::dense(&[[1.0, 1.0], [1.0, 0.0]]).on(space)?;
    assert_eq!(absent.diagonal()?.to_vec()?, reals::<T>(&[1.0, 0.0]));
    let mut jacobi = Jacobi::from_diagonal(Vector::filled(space, 2, T::from_f64(4.0))?)?;
    assert_refused(jacobi.refresh(&absent), ErrorKind::Singular, &["row 1"]);
    assert_eq!(jacobi.inverse_diagonal().to_vec()?, reals::<T>(&[0.25, 0.25]));
    for bad in [0.0, f64::NAN, f64::INFINITY] {
        let diagonal = Vector::from_fn(space, 9000, |i| {
            T::from_f64(if i % 4321 == 4320 { bad } else { 1.0 })
        })?;
        assert_refused(Jacobi::from_diagonal(diagonal), ErrorKind::Singular, &["row 4320"]);
    }
    Ok(())
}

/// An exact first guess is kept, and `b = 0` gives zero.
pub fn exact_guesses_take_no_iterations<S: Space, T: Scalar>(space: &S) -> Result<()> {
    let identity: CrsMatrix<S, T> = Entries::dense(&[[1.0, 0.0], [0.0, 1.0]]).on(space)?;
    for &method in crate::solvers::KRYLOV {
        for (b, guess) in [(-1.0, -1.0), (0.0, 0.0), (0.0, 5.0)] {
            let (b, mut x) = (
                Vector::filled(space, 2, T::from_f64(b))?,
                Vector::filled(space, 2, T::from_f64(guess))?,
            );
            let report = Solver::new(method).solve(&identity, &b, &mut x)?;
            assert_eq!(
                (report.reason, report.iterations, report.relative_residual()),
                (Reason::Converged, 0, 0.0)
            );
            assert_eq!(x.to_vec()?, b.to_vec()?);
        }
    }
    Ok(())
}

/// Each form of `[[0, i], [0, 0]]` gives a different product.
pub fn conjugation_is_kept<S: Space>(space: &S) -> Result<()> {
    let (i, zero, one) = (Complex64::I, Complex64::ZERO, Complex64::ONE);
    let a = CrsMatrix::from_triplets(space, (2, 2), &[0], &[1], &[i])?;
    for (op, expected) in [
        (Op::Plain, [i, zero]),
        (Op::Conjugate, [-i, zero]),
        (Op::Transpose, [zero, i]),
        (Op::Adjoint, [zero, -i]),
    ] {
        assert_product(&a, op, (one, &[one; 2]), (zero, &[one; 2]), &expected)?;
    }
    let x = Vector::filled(space, 1, i)?;
    assert_eq!((blas1::dot(&x, &x)?, blas1::dot_unconjugated(&x, &x)?), (one, -one));
    Ok(())
}

/// `norm1` sums moduli, and `norm2` neither overflows nor underflows.
pub fn norms_have_one_definition<S: Space>(space: &S) -> Result<()> {
    let x = Vector::filled(space, 1, Complex64::new(3.0, 4.0))?;
    assert_eq!([blas1::norm1(&x)?, blas1::norm2(&x)?, blas1::norm_inf(&x)?], [5.0; 3]);
    for (values, expected) in [([3e20f32, 4e20], 5e20), ([3e-30, 4e-30], 5e-30)] {
        assert!(
            (blas1::norm2(&Vector::from_slice(space, &values)?)? / expected - 1.0).abs()
                <= 2.0 * f32::EPSILON
        );
    }
    Ok(())
}

/// A preconditioner that hides one component cannot make a solve stop without it.
pub fn the_true_residual_decides<S: Space>(space: &S) -> Result<()> {
    let identity: CrsMatrix<S, f64> = Entries::dense(&[[1.0, 0.0], [0.0, 1.0]]).on(space)?;
    let (b, hiding) = (
        Vector::filled(space, 2, 1.0)?,
        Jacobi::from_diagonal(Vector::from_slice(space, &[1.0, 1e12])?)?,
    );
    for &method in crate::solvers::KRYLOV {
        let mut x = b.zeros_like()?;
        let report = Solver::new(method)
            .preconditioner(&hiding)
            .solve(&identity, &b, &mut x)
            .or_else(Error::into_report)?;
        assert_eq!(
            report.reason.is_success(),
            x.to_vec()?.iter().all(|x| (x - 1.0).abs() < 2e-8),
            "{report}"
        );
    }
    Ok(())
}

/// A size beyond `i32` is an error that suggests `i64`, before anything is allocated.
pub fn counts_that_overflow_are_refused<S: Space>(space: &S) -> Result<()> {
    let wide = CrsMatrix::<S, f64>::from_triplets(space, (1, 1 << 31), &[0], &[0], &[1.0]);
    assert_refused(wide, ErrorKind::IndexOverflow, &["2147483648 columns", "i64"]);
    assert_refused(
        krylith::io::generate::<S, f64, i32>(space, "stencil27:500"),
        ErrorKind::IndexOverflow,
        &["entries", "i64"],
    );
    let a = CrsMatrix::<S, f64, i64>::from_triplets(
        space,
        (2, 1 << 40),
        &[0, 1],
        &[1usize << 39, 0],
        &[1.0, 2.0],
    )?;
    assert_eq!(a.graph().columns().to_vec()?, [1 << 39, 0]);
    // The plans must not truncate these columns, nor allocate for each of them.
    for op in OPS {
        let plan = SpmvPlan::new(op, &a);
        let is_native = crate::vendors::is_native(space, "transposed spmv plan");
        if op.transposes() && space.backend().launcher().is_some() && is_native {
            // A GPU keeps an offset for each row of the transpose, whose `y` it could not hold
            // either.
            assert_refused(plan, ErrorKind::OutOfMemory, &[]);
        } else {
            assert!(plan?.bytes() < 1 << 16);
        }
    }
    Ok(())
}

/// A dense-ish product gives the same bits twice.
pub fn results_repeat<S: Space>(space: &S) -> Result<()> {
    let kept =
        |i: usize| move |j: &usize| krylith::random::Stream::new(i as u64).unit(*j as u64) < 0.6;
    let a: CrsMatrix<S, f64> =
        zoo::by_rows((1000, 1000), |i| (0..1000).filter(kept(i))).on(space)?;
    let x = random(1, 1000);
    for op in [Op::Plain, Op::Transpose] {
        if SpmvPlan::new(op, &a)?.layout().contains("unrepeatable") {
            crate::say_skipped("repeatable transposed products, which GPU libraries do not have");
            continue;
        }
        let run = || both_ways((op, &a, &SpmvPlan::new(op, &a)?), (1.0, &x), (0.5, &x));
        assert_eq!(run()?, run()?);
    }
    Ok(())
}
