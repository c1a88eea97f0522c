//! Sparse matrix times vector, with and without a plan.

use krylith::prelude::*;
use krylith::{ErrorKind, Index};

use crate::reference::{Entries, OPS, Sum, assert_refused, assert_sums, random, scalar, wide};
use crate::zoo;

/// `α·op(A)·x + β·y`, first without the plan and then with it.
pub(crate) fn both_ways<S: Space, T: Scalar, I: Index>(
    (op, a, plan): (Op, &CrsMatrix<S, T, I>, &SpmvPlan<S, T>),
    (alpha, x): (T, &[T]),
    (beta, y): (T, &[T]),
) -> Result<[Vec<T>; 2]> {
    let x = Vector::from_slice(a.space(), x)?;
    let (mut unplanned, mut planned) =
        (Vector::from_slice(a.space(), y)?, Vector::from_slice(a.space(), y)?);
    spmv(alpha, op, a, &x, beta, &mut unplanned)?;
    plan.apply(alpha, a, &x, beta, &mut planned)?;
    Ok([unplanned.into_vec()?, planned.into_vec()?])
}

fn check_products<S: Space, T: Scalar, I: Index>(
    name: &str,
    entries: &Entries<T>,
    planned @ (op, a, plan): (Op, &CrsMatrix<S, T, I>, &SpmvPlan<S, T>),
) -> Result<()> {
    let (rows, cols) = op.shape(entries.shape);
    let (x, y, nans) =
        (random::<T>(1, cols), random::<T>(2, rows), vec![T::from_f64(f64::NAN); rows]);
    let (alpha, beta) = (scalar(0.75, -0.5), scalar(-1.25, 2.0));
    let what = format!("{name}, {op:?}, {}", plan.layout());
    for (alpha, beta, y) in [(alpha, T::ZERO, &nans), (alpha, beta, &y)] {
        let expected = entries.product(alpha, op, &x, beta, y);
        both_ways(planned, (alpha, &x), (beta, y))?
            .iter()
            .for_each(|actual| assert_sums(&what, actual, &expected));
    }
    if rows == cols {
        let (input, mut output) =
            (Vector::from_slice(a.space(), &x)?, Vector::from_slice(a.space(), &nans)?);
        let dot = plan.operator(a)?.apply_dot(input.view(), output.view_mut())?;
        let y = output.into_vec()?;
        assert_sums(&what, &y, &entries.product(T::ONE, op, &x, T::ZERO, &nans));
        assert!(
            Sum::of(x.iter().zip(&y).map(|(&x, &y)| wide(x).conj() * wide(y))).admits(dot),
            "{what}"
        );
    }
    Ok(())
}

/// All four forms of every matrix in the zoo.
pub fn every_mode_matches_a_plain_loop<S: Space, T: Scalar, I: Index>(space: &S) -> Result<()> {
    for (name, entries) in zoo::all::<T>()? {
        let a = entries.on::<S, I>(space)?;
        for op in OPS {
            check_products(name, &entries, (op, &a, &SpmvPlan::new(op, &a)?))?;
        }
    }
    Ok(())
}

fn check_non_finite<S: Space, T: Scalar, I: Index>(
    space: &S,
    name: &str,
    mut entries: Entries<T>,
) -> Result<()> {
    // Stored zeros, of either sign, do multiply an infinity.
    entries.list.iter_mut().step_by(211).for_each(|entry| entry.2 = -T::ZERO);
    let a = entries.on::<S, I>(space)?;
    for op in [Op::Plain, Op::Adjoint] {
        let (rows, cols) = op.shape(entries.shape);
        let (mut x, y, plan) = (random::<T>(1, cols), random::<T>(2, rows), SpmvPlan::new(op, &a)?);
        for (x, bad) in x
            .iter_mut()
            .step_by(71)
            .zip([f64::INFINITY, f64::NAN, f64::NEG_INFINITY].into_iter().cycle())
        {
            *x = T::from_f64(bad);
        }
        let expected = entries.product(T::ONE, op, &x, -T::ONE, &y);
        // Multiplying by a complex α has already made NaNs of the reference's infinities.
        let mut real_sums = vec![0.0; rows];
        for &(row, col, value) in &entries.list {
            let (i, j) = op.shape((row, col));
            real_sums[i] += wide(value).re * wide(x[j]).re;
        }
        for actual in both_ways((op, &a, &plan), (T::ONE, &x), (-T::ONE, &y))? {
            for (i, ((actual, sum), real)) in
                actual.into_iter().zip(&expected).zip(&real_sums).enumerate()
            {
                let right = match real {
                    _ if real.is_finite() => sum.admits(actual),
                    _ if T::IS_COMPLEX => !actual.is_finite(),
                    _ => actual == T::from_f64(*real) || (actual.is_nan() && real.is_nan()),
                };
                assert!(right, "{name}, {op:?}: row {i} is {actual}");
            }
        }
    }
    Ok(())
}

/// Padding lets no NaN or infinity into a row that does not use it, and changes none that does.
pub fn non_finite_values_reach_only_their_rows<S: Space, T: Scalar, I: Index>(
    space: &S,
) -> Result<()> {
    zoo::all::<T>()?
        .into_iter()
        .try_for_each(|(name, entries)| check_non_finite::<S, T, I>(space, name, entries))
}

fn check_refresh<S: Space, T: Scalar, I: Index>(
    space: &S,
    name: &str,
    mut entries: Entries<T>,
    op: Op,
) -> Result<()> {
    let mut a = entries.on::<S, I>(space)?;
    let mut plan = SpmvPlan::new(op, &a)?;
    // First a change that keeps equal values equal, then one that does not.
    let scaled = entries.arrays().2.into_iter().map(|value| value * scalar(3.0, 1.0)).collect();
    for values in [scaled, random(9, a.nnz())] {
        a.values_mut().copy_from_slice(&values)?;
        entries.list.iter_mut().zip(values).for_each(|(entry, value)| entry.2 = value);
        assert_refused(plan.operator(&a), ErrorKind::StalePlan, &["refresh"]);
        plan.refresh(&a)?;
        check_products(name, &entries, (op, &a, &plan))?;
    }
    Ok(())
}

/// A plan refuses changed values until it is refreshed, and then uses them.
pub fn plans_follow_new_values<S: Space, T: Scalar, I: Index>(space: &S) -> Result<()> {
    let mut cases = zoo::all::<T>()?
        .into_iter()
        .flat_map(|case| [(case.clone(), Op::Conjugate), (case, Op::Transpose)]);
    cases.try_for_each(|((name, entries), op)| check_refresh::<S, T, I>(space, name, entries, op))
}

/// Matrices large enough for the strategies that care about the cache.
pub fn popular_columns_are_handled<S: Space, T: Scalar>(space: &S) -> Result<()> {
    for (name, entries) in [
        ("popular", zoo::popular_columns::<T>()),
        ("scattered", zoo::scattered_columns()),
        ("band", zoo::band_of_a_long_vector()),
    ] {
        check_non_finite::<S, T, i32>(space, name, entries.clone())?;
        check_refresh::<S, T, i32>(space, name, entries, Op::Plain)?;
    }
    Ok(())
}

/// Wrong shapes, stale values and other graphs, with `y` untouched.
pub fn bad_operands_are_refused<S: Space, T: Scalar>(space: &S) -> Result<()> {
    let entries = Entries::<T>::dense(&[[1.0, 2.0, 0.0], [0.0, 3.0, 4.0]]);
    let (mut a, twin) = (entries.on::<S, i32>(space)?, entries.on::<S, i32>(space)?);
    let (x, mut y) = (Vector::filled(space, 3, T::ONE)?, Vector::filled(space, 2, T::ONE)?);
    let (one, mut plan) = (T::ONE, SpmvPlan::new(Op::Plain, &a)?);
    assert_refused(
        spmv(one, Op::Adjoint, &a, &x, one, &mut y),
        ErrorKind::Shape,
        &["3×2", "length 3", "length 2"],
    );
    assert_refused(plan.apply(one, &a, &x.slice(1..)?, one, &mut y), ErrorKind::Shape, &["2×3"]);
    assert_refused(
        plan.operator(&a)?.apply_dot(x.view(), y.view_mut()),
        ErrorKind::Shape,
        &["not square"],
    );
    assert_refused(
        plan.apply(one, &twin, &x, one, &mut y),
        ErrorKind::StalePlan,
        &["different sparsity pattern"],
    );
    assert_refused(plan.refresh(&twin), ErrorKind::StalePlan, &["different sparsity pattern"]);
    assert_refused(
        plan.apply(one, &a.try_clone()?, &x, one, &mut y),
        ErrorKind::StalePlan,
        &["refresh"],
    );
    blas1::fill(one, &mut a.values_mut())?;
    assert_refused(plan.apply(one, &a, &x, one, &mut y), ErrorKind::StalePlan, &["refresh"]);
    assert_eq!(y.to_vec()?, [one; 2]);
    Ok(())
}
