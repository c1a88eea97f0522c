//! Sparse triangular solves.

use krylith::prelude::*;
use krylith::{ErrorKind, trisolve_columns};

use super::model::{DIAGONALS, LAYOUTS, Model, TRIANGLES, nan};
use crate::Subject;
use crate::reference::{OPS, assert_refused};

pub(crate) fn every_form_of_triangle_is_solved<T: Scalar, I: Index>(space: &Subject) -> Result<()> {
    for turn in 0..18 {
        let (op, triangle, diagonal) =
            (OPS[turn % 4], TRIANGLES[turn / 4 % 2], DIAGONALS[turn / 8 % 2]);
        let (n, width) =
            if turn < 16 { (14, [2, 5, 1][turn % 3]) } else { [(0, 2), (3, 0)][turn - 16] };
        // A diagonal of ones need not be stored.
        let stored = Model::<T>::sparse(1, (n, n), 9).invertible().map(|i, j, value| {
            (diagonal == Diagonal::Stored || i != j || i % 2 == 0).then_some(value)
        });
        let (t, a, what) = (
            stored.triangle(triangle, diagonal).op(op),
            stored.poisoned_outside(triangle, diagonal).crs::<I>(space)?,
            format!("turn {turn}"),
        );
        let plan = TrisolvePlan::new(op, triangle, diagonal, &a)?;

        let solution = Model::dense(2, (n, 1));
        let (mut b, fresh) =
            (t.times(&solution).vector(space)?, || solution.output(T::ZERO).vector(space));
        let (mut direct, mut planned) = (fresh()?, fresh()?);
        trisolve(op, triangle, diagonal, &a, &b, &mut direct)?;
        plan.solve(&a, &b, &mut planned)?;
        plan.solve_in_place(&a, &mut b)?;
        [direct, planned, b].iter().try_for_each(|x| solution.assert_fills_vector(&what, x))?;

        let solution = Model::dense(3, (n, width));
        let (mut b, fresh) = (t.times(&solution).matrix(space, LAYOUTS[turn / 3 % 2])?, || {
            solution.output(T::ZERO).framed(space, LAYOUTS[turn / 5 % 2])
        });
        let (mut direct, mut planned) = (fresh()?, fresh()?);
        trisolve_columns(op, triangle, diagonal, &a, &b, &mut direct.submatrix_mut(1.., 1..)?)?;
        plan.solve_columns(&a, &b, &mut planned.submatrix_mut(1.., 1..)?)?;
        [direct, planned].iter().try_for_each(|x| solution.assert_fills_frame(&what, x))?;
        plan.solve_columns_in_place(&a, &mut b)?;
        solution.assert_fills(&what, &b)?;
    }
    Ok(())
}

/// In two levels and in many, with every number of lanes for a row, and with rows that a whole warp
/// searches.
pub(crate) fn rows_of_every_length_are_solved<T: Scalar, I: Index>(space: &Subject) -> Result<()> {
    const N: usize = 460;
    const LENGTHS: [usize; 10] = [0, 1, 4, 5, 9, 17, 33, 65, 130, 400];
    for is_deep in [false, true] {
        let t = Model::<T>::by_rows(1, (N, N), |i| {
            let len = if i < 400 { 0 } else { LENGTHS[i % LENGTHS.len()] };
            (0..len).chain((is_deep && i % 7 > 0).then(|| i - 1))
        });
        let (t, solution) = (t.invertible(), Model::dense(2, (N, 2)));
        let upper = t.op(Op::Transpose);
        for (op, triangle, stored) in [
            (Op::Plain, Triangle::Lower, &t),
            (Op::Transpose, Triangle::Upper, &upper),
            (Op::Plain, Triangle::Upper, &upper),
        ] {
            let a = stored.crs::<I>(space)?;
            let mut x = stored.op(op).times(&solution).matrix(space, Layout::RowMajor)?;
            let plan = TrisolvePlan::new(op, triangle, Diagonal::Stored, &a)?;
            plan.solve_columns_in_place(&a, &mut x)?;
            solution.assert_fills(&plan.schedule(), &x)?;
        }
    }
    Ok(())
}

/// On a GPU a result with all its bits set could be taken for one that has not arrived.
pub(crate) fn any_nan_passes_through_a_solve<T: Scalar>(space: &Subject) -> Result<()> {
    let a = Model::<T>::by_rows(1, (40, 40), |i| i.checked_sub(2)).crs::<i32>(space)?;
    let all_bits = T::Real::from_f64(f64::from_bits(u64::MAX));
    let mut x = Vector::from_fn(space, 40, |i| {
        if i == 1 { T::from_parts(all_bits, all_bits) } else { T::ZERO }
    })?;
    TrisolvePlan::new(Op::Plain, Triangle::Lower, Diagonal::Unit, &a)?
        .solve_in_place(&a, &mut x)?;
    let are_finite: Vec<_> = x.into_vec()?.into_iter().map(Scalar::is_finite).collect();
    assert_eq!(are_finite, [true, false].repeat(20));
    Ok(())
}

/// A grid suits runs of rows, short chains side by side need levels, and one chain has no
/// parallelism.
pub(crate) fn every_schedule_is_exact(space: &Subject) -> Result<()> {
    let side = if space.name().starts_with("threads") { 48 } else { 12 };
    let n = side * side * side;
    let grid = |i: usize| {
        [
            (!i.is_multiple_of(side), 1),
            (!(i / side).is_multiple_of(side), side),
            (true, side * side),
        ]
        .into_iter()
        .filter_map(move |(has, step)| i.checked_sub(step).filter(|_| has))
    };
    let cases = [
        ("dependency-driven", Model::<f64>::by_rows(1, (n, n), grid)),
        (
            "level-scheduled",
            Model::by_rows(2, (n, n), |i| {
                (i % 3 == 1 && i > 3).then(|| i - 4).into_iter().chain((i % 3 == 2).then(|| i - 1))
            }),
        ),
        ("serial", Model::by_rows(3, (n / 8, n / 8), |i| i.checked_sub(1))),
    ];
    for (schedule, strict) in cases {
        let (t, solution) = (
            strict.invertible(),
            Model::dense(4, (if schedule == "serial" { n / 8 } else { n }, 1)),
        );
        for op in [Op::Plain, Op::Transpose] {
            let (a, mut x) = (t.crs::<i32>(space)?, t.op(op).times(&solution).vector(space)?);
            let plan = TrisolvePlan::new(op, Triangle::Lower, Diagonal::Stored, &a)?;
            assert!(
                side == 12 || plan.schedule().starts_with(schedule),
                "{plan:?} is not {schedule}"
            );
            plan.solve_in_place(&a, &mut x)?;
            solution.assert_fills_vector(schedule, &x)?;
        }
    }
    Ok(())
}

pub(crate) fn bad_triangles_are_refused<T: Scalar, I: Index>(space: &Subject) -> Result<()> {
    let (plain, lower, stored) = (Op::Plain, Triangle::Lower, Diagonal::Stored);
    let (good, start) = (Model::<T>::dense(1, (3, 3)).invertible(), Model::<T>::dense(2, (3, 1)));
    let (b, mut x) = (Vector::filled(space, 3, T::ONE)?, start.vector(space)?);
    for (pivot, flaw) in [(None, "absent"), (Some(T::ZERO), "zero"), (Some(nan()), "not finite")] {
        let a = good
            .map(|i, j, value| if (i, j) == (1, 1) { pivot } else { Some(value) })
            .crs::<I>(space)?;
        assert_refused(
            trisolve(plain, lower, stored, &a, &b, &mut x),
            ErrorKind::Singular,
            &["row 1", flaw],
        );
        assert_refused(
            TrisolvePlan::new(Op::Adjoint, Triangle::Upper, stored, &a),
            ErrorKind::Singular,
            &["row 1", flaw],
        );
    }
    let (a, wide) = (good.crs::<I>(space)?, Model::<T>::dense(1, (3, 4)).crs::<I>(space)?);
    let plan = TrisolvePlan::new(plain, lower, stored, &a)?;
    assert_refused(TrisolvePlan::new(plain, lower, stored, &wide), ErrorKind::Shape, &["3×4"]);
    assert_refused(plan.solve(&a, &b.slice(1..)?, &mut x), ErrorKind::Shape, &["3×3", "2×1"]);
    assert_refused(
        plan.solve(&good.crs::<I>(space)?, &b, &mut x),
        ErrorKind::StalePlan,
        &["different sparsity pattern"],
    );
    start.assert_fills_vector("a refused output", &x)?;

    // A plan follows its matrix only through a refresh, and a refresh that is refused leaves it
    // refusing.
    let (mut a, b, mut x) = (
        Model::new((1, 1), [((0, 0), T::from_f64(2.0))]).crs::<I>(space)?,
        Vector::filled(space, 1, T::from_f64(4.0))?,
        Vector::zeros(space, 1)?,
    );
    let mut plan = TrisolvePlan::new(plain, lower, stored, &a)?;
    plan.solve(&a, &b, &mut x)?;
    assert_eq!(x.to_vec()?, [T::from_f64(2.0)]);
    blas1::fill(T::ZERO, &mut a.values_mut())?;
    assert_refused(plan.refresh(&a), ErrorKind::Singular, &["row 0"]);
    assert_refused(plan.solve(&a, &b, &mut x), ErrorKind::StalePlan, &["refresh"]);
    blas1::fill(T::from_f64(4.0), &mut a.values_mut())?;
    plan.refresh(&a)?;
    plan.solve(&a, &b, &mut x)?;
    assert_eq!(x.to_vec()?, [T::ONE]);
    Ok(())
}
