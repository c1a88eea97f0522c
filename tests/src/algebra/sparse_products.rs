//! Products and sums with sparse matrices.

use krylith::prelude::*;
use krylith::{
    ErrorKind, GalerkinPlan, JacobiProductPlan, SpaddPlan, SpgemmPlan, galerkin, jacobi_product,
    sddmm,
};

use super::model::{LAYOUTS, Model, coefficients};
use super::structure::samples;
use crate::Subject;
use crate::reference::{OPS, assert_refused, scalar};
use crate::vendors::is_native;
use crate::zoo;

pub(crate) fn spmm_matches_a_plain_loop<T: Scalar, I: Index>(space: &Subject) -> Result<()> {
    let [plain, others @ ..] = samples::<T>();
    let long_rows = Model::by_rows(6, (4, 2300), |i| 0..[3, 2300, 1100, 0][i]);
    let every_form = (0..16).map(|turn| (&plain, 5, turn));
    let every_width =
        [0, 1, 2, 8, 19, 64, 131].into_iter().map(|width| (&plain, width, 16 * width));
    let every_shape = others
        .iter()
        .chain([&long_rows])
        .flat_map(|model| [(model, 6, 0), (model, 2, 28), (model, 3, 17)]);
    for (model, width, turn) in every_form.chain(every_width).chain(every_shape) {
        let (op, factors @ [alpha, beta]) =
            (OPS[turn % 4], coefficients::<T>()[(turn / 16 + turn / 3) % 4]);
        let (m, n) = op.shape(model.shape);
        let (x, y) = (Model::dense(1, (n, width)), Model::dense(2, (m, width)));
        let (given, mut result) = (
            x.output(alpha).framed(space, LAYOUTS[turn / 4 % 2])?,
            y.output(beta).framed(space, LAYOUTS[turn / 8 % 2])?,
        );
        spmm(
            alpha,
            op,
            &model.crs::<I>(space)?,
            &given.submatrix(1.., 1..)?,
            beta,
            &mut result.submatrix_mut(1.., 1..)?,
        )?;
        model
            .op(op)
            .times(&x)
            .blend(factors, &y)
            .assert_fills_frame(&format!("width {width}, turn {turn}"), &result)?;
    }
    let (a, x, column) = (
        plain.crs::<I>(space)?,
        Model::dense(1, (plain.shape.1, 2)),
        Model::dense(1, (plain.shape.1, 1)),
    );
    plain.times(&x).assert_fills("an operator", &(&a * &x.matrix(space, Layout::ColMajor)?)?)?;
    plain.times(&column).assert_fills_vector("an operator", &(&a * &column.vector(space)?)?)
}

pub(crate) fn sddmm_matches_a_plain_loop<T: Scalar, I: Index>(space: &Subject) -> Result<()> {
    let [plain, others @ ..] = samples::<T>();
    let cases = (0..16)
        .map(|turn| (&plain, [3, 0, 37, 9, 150][turn % 5], turn))
        .chain(others.iter().map(|model| (model, 4, 1)));
    for (model, inner, turn) in cases {
        let ([op_a, op_b], factors @ [alpha, beta]) =
            ([turn, turn / 4].map(|k| OPS[k % 4]), coefficients::<T>()[turn / 3 % 4]);
        let (a, b) = (
            Model::<T>::dense(1, op_a.shape((model.shape.0, inner))),
            Model::dense(2, op_b.shape((inner, model.shape.1))),
        );
        let (product, mut c) = (a.op(op_a).times(&b.op(op_b)), model.output(beta).crs::<I>(space)?);
        let (left, right) =
            (a.framed(space, LAYOUTS[turn / 2 % 2])?, b.framed(space, LAYOUTS[turn / 7 % 2])?);
        sddmm(
            alpha,
            op_a,
            &left.submatrix(1.., 1..)?,
            op_b,
            &right.submatrix(1.., 1..)?,
            beta,
            &mut c,
        )?;
        model
            .map(|i, j, _| Some(product.get(i, j)))
            .blend(factors, model)
            .assert_is(&format!("turn {turn}"), &c)?;
    }
    Ok(())
}

/// Checks one call, and a plan that then meets new values.
fn check_product<T: Scalar, I: Index>(
    space: &Subject,
    (op_a, a): (Op, &Model<T>),
    (op_b, b): (Op, &Model<T>),
) -> Result<()> {
    let (expected, what) = (
        a.op(op_a).times(&b.op(op_b)),
        format!("{op_a:?} {:?} by {op_b:?} {:?}", a.shape, b.shape),
    );
    let (mut left, right, factor) = (a.crs::<I>(space)?, b.crs::<I>(space)?, T::from_f64(-2.0));
    expected.assert_is(&what, &spgemm(op_a, &left, op_b, &right)?)?;
    let mut plan = SpgemmPlan::new(op_a, &left, op_b, &right)?;
    let mut c = CrsMatrix::zeros(plan.graph().clone())?;
    plan.apply(&left, &right, &mut c)?;
    blas1::scal(factor, &mut left.values_mut())?;
    plan.apply(&left, &right, &mut c)?;
    expected.map(|_, _, value| Some(factor * value)).assert_is(&what, &c)
}

pub(crate) fn spgemm_matches_a_map<T: Scalar, I: Index>(space: &Subject) -> Result<()> {
    for (op_a, op_b) in [(0, 0), (1, 2), (2, 3), (3, 1)].map(|(one, other)| (OPS[one], OPS[other]))
    {
        check_product::<T, I>(
            space,
            (op_a, &Model::sparse(1, op_a.shape((14, 11)), 4)),
            (op_b, &Model::sparse(2, op_b.shape((11, 17)), 6)),
        )?;
    }
    for model in &samples::<T>()[1..] {
        check_product::<T, I>(
            space,
            (Op::Plain, &Model::sparse(3, (4, model.shape.0), 5)),
            (Op::Plain, model),
        )?;
        check_product::<T, I>(space, (Op::Plain, model), (Op::Adjoint, model))?;
    }
    let ones = |shape, positions: &[(usize, usize)]| {
        Model::new(shape, positions.iter().map(|&position| (position, T::ONE)))
    };
    let (corner, row, exchange) =
        (ones((2, 2), &[(0, 0)]), ones((1, 2), &[(0, 0), (0, 1)]), ones((2, 2), &[(0, 1), (1, 0)]));
    corner.assert_is("trailing empty rows", &(&corner.crs::<I>(space)? * &corner.crs(space)?)?)?;
    row.assert_is("sorted rows", &(&row.crs::<I>(space)? * &exchange.crs(space)?)?)?;
    check_product::<T, I>(space, (Op::Plain, &ones((1, 2), &[(0, 1)])), (Op::Plain, &corner))
}

/// On a GPU they take every number of lanes, side by side, and the longest are not merged.
pub(crate) fn rows_of_every_length_are_multiplied<T: Scalar, I: Index>(
    space: &Subject,
) -> Result<()> {
    const LENGTHS: [usize; 13] = [0, 1, 4, 5, 8, 9, 17, 33, 65, 128, 129, 256, 257];
    let a =
        Model::by_rows(1, (45, 300), |i| (0..LENGTHS[i * 5 % 13]).map(move |k| (k + 7 * i) % 300));
    let b = Model::by_rows(2, (300, 50), |i| (0..i % 4).map(move |k| (i + 13 * k) % 50));
    check_product::<T, I>(space, (Op::Plain, &a), (Op::Plain, &b))
}

/// Rows of every length, over spans from a few words to all that the index type has.
pub(crate) fn every_accumulator_is_exact(space: &Subject) -> Result<()> {
    fn check<T: Scalar, I: Index>(space: &Subject, cols: usize, longest: usize) -> Result<()> {
        let lengths = [1, 3, 0, 100, 129, 300, 384, 385, longest, 2, 40, 40];
        let b = Model::by_rows(1, (lengths.len(), cols), |k| {
            (0..lengths[k])
                .map(move |e| (cols - 1) / lengths[k] * e + if k == 9 { 1 } else { 0 })
                .chain((k == 1).then_some(cols - 1))
        });
        let inner: [&[usize]; 12] = [
            &[0, 1],
            &[],
            &[8],
            &[1, 3],
            &[2],
            &[2, 4],
            &[4, 5, 9],
            &[2, 6],
            &[2, 7],
            &[0, 3, 8, 9],
            &[10, 11],
            &[3, 5, 6, 7, 8],
        ];
        check_product::<T, I>(
            space,
            (Op::Plain, &Model::by_rows(2, (12, 12), |i| inner[i].iter().copied())),
            (Op::Plain, &b),
        )
    }
    check::<f64, i32>(space, 9001, 9000)?;
    check::<Complex32, i32>(space, 600_000, 9000)?;
    check::<f64, i64>(space, 6_000_000, 9000)?;
    check::<f32, i32>(space, i32::MAX as usize, 20)?;
    check::<Complex64, i64>(space, 1 << 40, 20)?;
    // More terms than one task takes, and than a warp has lanes.
    let a = Model::<f64>::sparse(3, (90, 150), 100);
    check_product::<f64, i64>(space, (Op::Plain, &a), (Op::Transpose, &a))
}

pub(crate) fn products_that_overflow_are_refused(space: &Subject) -> Result<()> {
    let row =
        Model::<f32>::new((1, 46_341), (0..46_341).map(|j| ((0, j), 1.0))).crs::<i32>(space)?;
    let column = sparse::transpose(&row)?;
    assert_refused(&column * &row, ErrorKind::IndexOverflow, &["2147488281 entries", "i64"]);
    assert_refused(
        sparse::kron(&column, &row),
        ErrorKind::IndexOverflow,
        &["2147488281 entries", "i64"],
    );
    Ok(())
}

/// A native product has the same bits every time, and with a plan too. On the host they are those
/// of adding in order.
pub(crate) fn sparse_products_repeat(space: &Subject) -> Result<()> {
    if !is_native(space, "spgemm") {
        crate::say_skipped("the bits of a sparse product, which are the library's own");
        return Ok(());
    }
    let entries =
        zoo::by_rows::<f64, _>((60, 60), |i| (0..60).filter(move |j| (i * 7 + j * j) % 5 < 3));
    let (a, model) = (
        entries.on::<_, i32>(space)?,
        Model::new((60, 60), entries.list.iter().map(|&(i, j, value)| ((i, j), value))),
    );
    let mut plan = SpgemmPlan::new(Op::Plain, &a, Op::Plain, &a)?;
    let mut planned = CrsMatrix::zeros(plan.graph().clone())?;
    plan.apply(&a, &a, &mut planned)?;
    for c in [(&a * &a)?, (&a * &a)?] {
        assert_eq!(c.values().to_vec()?, planned.values().to_vec()?);
    }
    match space.backend().queue() {
        None => model.times(&model).assert_is("a square", &planned),
        Some(_) => Ok(()),
    }
}

pub(crate) fn spadd_matches_a_map<T: Scalar, I: Index>(space: &Subject) -> Result<()> {
    for model in samples::<T>() {
        for (other, factors @ [alpha, beta]) in [9, 200, 0, 30]
            .map(|most| Model::sparse(7, model.shape, most))
            .into_iter()
            .zip(coefficients::<T>().into_iter().rev())
        {
            let (a, b, expected) = (
                model.output(alpha).crs::<I>(space)?,
                other.output(beta).crs::<I>(space)?,
                model.blend(factors, &other),
            );
            expected.assert_is("spadd", &spadd(alpha, &a, beta, &b)?)?;
            let plan = SpaddPlan::new(&b, &a)?;
            let mut c = CrsMatrix::zeros(plan.graph().clone())?;
            plan.apply(beta, &b, alpha, &a, &mut c)?;
            expected.assert_is("planned spadd", &c)?;
        }
        let a = model.crs::<I>(space)?;
        model.assert_is("operators", &(&(&a + &a)? - &a)?)?;
    }
    // A library multiplies by a complex one, which makes a NaN of the other part.
    if T::IS_COMPLEX && !is_native(space, "spadd") {
        return Ok(());
    }
    let infinite = Model { shape: (1, 1), entries: [((0, 0), T::from_f64(f64::INFINITY))].into() };
    infinite.assert_is("infinity", &(&infinite.crs::<I>(space)? + &infinite.crs(space)?)?)
}

pub(crate) fn multigrid_products_match_their_definitions<T: Scalar, I: Index>(
    space: &Subject,
) -> Result<()> {
    let (fine, transfer, weights) = (
        Model::<T>::sparse(1, (20, 20), 5).invertible(),
        Model::<T>::sparse(2, (20, 6), 2),
        Model::<T>::dense(3, (20, 1)),
    );
    let (a, p, w, omega) = (
        fine.crs::<I>(space)?,
        transfer.crs::<I>(space)?,
        weights.vector(space)?,
        scalar::<T>(0.5, 1.0),
    );

    let coarse = transfer.op(Op::Adjoint).times(&fine.times(&transfer));
    coarse.assert_is("galerkin", &galerkin(Op::Adjoint, &p, &a, &p)?)?;
    let mut plan = GalerkinPlan::new(Op::Adjoint, &p, &a, &p)?;
    let mut c = CrsMatrix::zeros(plan.graph().clone())?;
    plan.apply(&p, &a, &p, &mut c)?;
    assert_refused(
        plan.apply(&p, &a, &transfer.crs(space)?, &mut c),
        ErrorKind::StalePlan,
        &["P has a different sparsity pattern"],
    );
    assert_refused(
        plan.apply(&p, &a, &p, &mut coarse.crs(space)?),
        ErrorKind::StalePlan,
        &["galerkin: C"],
    );
    coarse.assert_is("planned galerkin", &c)?;

    let smoothed = transfer.blend(
        [T::ONE, -omega],
        &fine.map(|i, _, value| Some(weights.get(i, 0) * value)).times(&transfer),
    );
    smoothed.assert_is("jacobi_product", &jacobi_product(omega, &w, &a, &p)?)?;
    let mut plan = JacobiProductPlan::new(&a, &p)?;
    let mut c = CrsMatrix::zeros(plan.graph().clone())?;
    plan.apply(omega, &w, &a, &p, &mut c)?;
    assert_refused(
        plan.apply(omega, &w.slice(1..)?, &a, &p, &mut c),
        ErrorKind::Shape,
        &["20×20", "19 weights"],
    );
    let (unread, nans) = (fine.output(T::ZERO).crs(space)?, weights.output(T::ZERO).vector(space)?);
    transfer
        .blend([T::ONE, T::ZERO], &smoothed)
        .assert_is("jacobi_product with no step", &jacobi_product(T::ZERO, &nans, &unread, &p)?)?;
    let hollow = fine.map(|i, j, value| ((i, j) != (7, 7)).then_some(value)).crs(space)?;
    assert_refused(jacobi_product(omega, &w, &hollow, &p), ErrorKind::Singular, &["row 7"]);
    assert_refused(galerkin(Op::Plain, &p, &a, &p), ErrorKind::Shape, &["R is 20×6", "A is 20×20"]);
    smoothed.assert_is("planned jacobi_product", &c)
}

pub(crate) fn bad_sparse_operands_are_refused<T: Scalar, I: Index>(space: &Subject) -> Result<()> {
    let (model, one) = (Model::<T>::dense(1, (2, 3)), T::ONE);
    let (a, twin, tall) =
        (model.crs::<I>(space)?, model.crs::<I>(space)?, model.op(Op::Transpose).crs::<I>(space)?);
    let (x, mut y, mut output) = (
        model.matrix(space, Layout::RowMajor)?,
        model.matrix(space, Layout::ColMajor)?,
        model.crs::<I>(space)?,
    );
    assert_refused(
        spgemm(Op::Plain, &a, Op::Transpose, &tall),
        ErrorKind::Shape,
        &["A is 2×3", "B transposed is 2×3"],
    );
    assert_refused(&x - &x.transposed(), ErrorKind::Shape, &["2×3 matrix and a 3×2"]);
    assert_refused(&x.row(0)? + &y.column(0)?, ErrorKind::Shape, &["lengths 3 and 2"]);
    assert_refused(&a + &tall, ErrorKind::Shape, &["2×3", "3×2"]);
    assert_refused(&a * &Vector::zeros(space, 2)?, ErrorKind::Shape, &["2×3", "2×1"]);
    assert_refused(
        spmm(one, Op::Plain, &a, &x, one, &mut y),
        ErrorKind::Shape,
        &["A is 2×3", "X is 2×3"],
    );
    assert_refused(
        sddmm(one, Op::Plain, &x, Op::Transpose, &x, one, &mut output),
        ErrorKind::Shape,
        &["3×2", "C is 2×3"],
    );

    let (mut product, sum) =
        (SpgemmPlan::new(Op::Plain, &a, Op::Plain, &tall)?, SpaddPlan::new(&a, &a)?);
    assert_refused(
        product.apply(&twin, &tall, &mut CrsMatrix::zeros(product.graph().clone())?),
        ErrorKind::StalePlan,
        &["A has a different sparsity pattern"],
    );
    assert_refused(
        product.apply(&a, &tall, &mut output),
        ErrorKind::StalePlan,
        &["C has a different sparsity pattern", "plan.graph()"],
    );
    assert_refused(
        sum.apply(one, &a, one, &twin, &mut CrsMatrix::zeros(sum.graph().clone())?),
        ErrorKind::StalePlan,
        &["B has a different sparsity pattern"],
    );
    assert_refused(
        sum.apply(one, &a, one, &a, &mut output),
        ErrorKind::StalePlan,
        &["C has a different sparsity pattern"],
    );
    model.assert_fills("a refused output", &y)?;
    model.assert_is("a refused output", &output)
}
