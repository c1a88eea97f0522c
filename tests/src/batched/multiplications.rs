//! The container, and what only multiplies or substitutes.

use krylith::ErrorKind;
use krylith::batched::{self, Batch, Status};
use krylith::prelude::*;

use super::*;
use crate::reference::{OPS, assert_refused};

pub(crate) fn batches_round_trip<T: Scalar>(space: &Subject) -> Result<()> {
    for (count, shape) in [(0, (2, 2)), (3, (0, 4)), (37, (1, 1)), (37, (2, 3)), (3, (LARGE, 70))] {
        let values = crate::reference::random::<T>(1, count * shape.0 * shape.1);
        let element = |problem, i, j| values[(problem * shape.0 + i) * shape.1 + j];
        let (made, mut copied) = (
            Batch::from_fn(space, count, shape, element)?,
            Batch::from_slice(space, count, shape, &values)?,
        );
        assert!(made.to_vec()? == values && copied.to_vec()? == values, "{made:?}");
        let stored = made.interleaved()?;
        let (run, extents) = (stored.extents()[3], stored.extents());
        let stored = stored.to_vec(Layout::RowMajor)?;
        if !values.is_empty() {
            let (p, last) = (count - 1, shape.0 * shape.1 - 1);
            assert_eq!(
                stored[(p / run * (last + 1) + last) * run + p % run],
                values[values.len() - 1],
                "{extents:?}"
            );
        }
        let mut across = Tensor::zeros(space, [count, shape.0, shape.1], Layout::ColMajor)?;
        made.copy_to(&mut across)?;
        batched::fill(T::ONE, &mut copied).and(copied.copy_from(&across))?;
        assert!(across.to_vec(Layout::RowMajor)? == values && copied.to_vec()? == values);
    }

    let (mut a, b) =
        (Batch::<_, T>::zeros(space, 2, (2, 3))?, Batch::<_, T>::zeros(space, 3, (2, 3))?);
    assert_refused(
        a.copy_from(&b.to_tensor()?),
        ErrorKind::Shape,
        &["[3, 2, 3]", "2 matrices of 2×3"],
    );
    assert_refused(Batch::from_slice(space, 2, (2, 2), &[T::ONE; 7]), ErrorKind::Shape, &["7"]);
    assert_refused(
        Batch::<_, T>::zeros(space, 1 << 50, (1 << 20, 1 << 20)),
        ErrorKind::OutOfMemory,
        &[],
    );
    assert_refused(
        Batch::<_, T>::zeros(space, 1, (usize::MAX, 2)),
        ErrorKind::Limit,
        &["too large"],
    );
    assert_refused(
        batched::axpby(T::ONE, &b, T::ONE, &mut a),
        ErrorKind::Shape,
        &["2 matrices", "have 3"],
    );
    assert_refused(
        batched::gemm(T::ONE, Op::Plain, &b, Op::Plain, &b, T::ONE, &mut a),
        ErrorKind::Shape,
        &["2×3 and 2×3"],
    );
    assert_refused(
        batched::gemm(T::ONE, Op::Plain, &b, Op::Adjoint, &b, T::ONE, &mut a),
        ErrorKind::Shape,
        &["3 of 2×2"],
    );
    assert_refused(
        batched::trtri(Triangle::Lower, Diagonal::Unit, &mut a),
        ErrorKind::Shape,
        &["not square"],
    );
    Ok(())
}

pub(crate) fn batched_vectors_match_plain_loops<T: Scalar>(space: &Subject) -> Result<()> {
    for shape in [(5, 1), (0, 1), (70, LARGE)] {
        let count = count_for(shape);
        let [x, mut y] = [1, 2].map(|seed| random_batch::<T>(space, seed, count, shape).unwrap());
        let (alphas, before, mut z) =
            (random_batch::<T>(space, 3, count, (1, 1))?, each(&y), x.try_clone()?);
        let (dots, norms) = (each(&batched::dot(&x, &y)?), each(&batched::norm2(&x)?));
        batched::multiply(&x, &y, &mut z)?;
        batched::axpy_each(&alphas, &x, &mut y).and(batched::scal_each(&alphas, &mut y))?;
        let (alphas, y, z) = (each(&alphas), each(&y), each(&z));
        for (p, x) in each(&x).iter().enumerate() {
            let (alpha, number) =
                (alphas[p].values[0], |value: Complex64| Dense::from_fn((1, 1), |_, _| value));
            let dot = x.values.iter().zip(&before[p].values).map(|(x, y)| x.conj() * y).sum();
            assert_close::<T>("dot", &dots[p], &number(dot), x.size() * before[p].size());
            assert_close::<T>("norm", &norms[p], &number(x.size().into()), x.size());
            assert_close::<T>("update", &y[p], &before[p].plus(alpha, x).scaled(alpha), x.size());
            assert_close::<T>(
                "multiply",
                &z[p],
                &Dense::from_fn(shape, |i, j| x.at(i, j) * before[p].at(i, j)),
                x.size(),
            );
        }
    }
    let sizes =
        [T::Real::MAX.to_f64() / 8.0, T::Real::MIN_POSITIVE.to_f64() / 16.0, f64::INFINITY, 0.0];
    let x = Batch::from_fn(space, 4, (2, 1), |p, i, _| T::from_f64([3.0, 4.0][i] * sizes[p]))?;
    for (norm, size) in batched::norm2(&x)?.to_vec()?.into_iter().zip(sizes) {
        assert!(
            norm.to_f64() == 5.0 * size || (norm.to_f64() / size - 5.0).abs() < 1e-5,
            "{norm} for {size:e}"
        );
    }
    Ok(())
}

pub(crate) fn batched_products_match_plain_loops<T: Scalar>(space: &Subject) -> Result<()> {
    let (alpha, beta) = (scalar::<T>(0.5, -1.0), scalar::<T>(-2.0, 0.25));
    let cases = OPS.into_iter().flat_map(|op| OPS.map(|other| ([op, other], [3, 2, 5])));
    let shapes = [[8, 8, 8], [2, 0, 3], [0, 2, 1], [70, 3, LARGE]]
        .map(|shape| ([Op::Adjoint, Op::Plain], shape));
    for ([op_a, op_b], [m, k, n]) in cases.chain(shapes) {
        let made = |seed, shape| random_batch::<T>(space, seed, count_for((m, n)), shape);
        let (a, b, mut c) =
            (made(1, op_a.shape((m, k)))?, made(2, op_b.shape((k, n)))?, made(3, (m, n))?);
        let before = each(&c);
        batched::gemm(alpha, op_a, &a, op_b, &b, beta, &mut c)?;
        for (((a, b), c), before) in each(&a).iter().zip(each(&b)).zip(each(&c)).zip(before) {
            let expected =
                a.op(op_a).times(&b.op(op_b)).scaled(wide(alpha)).plus(wide(beta), &before);
            assert_close::<T>("gemm", &c, &expected, a.size() * b.size() + before.size());
        }
    }

    let made = |seed, shape| random_batch::<T>(space, seed, COUNT, shape);
    let (mut a, x, mut y) = (made(1, (3, 2))?, made(2, (2, 1))?, made(3, (3, 1))?);
    batched::fill(T::from_f64(f64::NAN), &mut y)?;
    let (nan, before) = (y.try_clone()?, each(&a));
    batched::gemv(T::ONE, Op::Plain, &a, &x, T::ZERO, &mut y)?;
    batched::ger(T::ZERO, &nan, &x, &mut a).and(batched::ger(alpha, &y, &x, &mut a))?;
    for (((a, x), y), before) in each(&a).iter().zip(each(&x)).zip(each(&y)).zip(before) {
        assert_close::<T>("gemv", &y, &before.times(&x), 1.0);
        assert_close::<T>("ger", a, &before.plus(wide(alpha), &y.times(&x.op(Op::Adjoint))), 2.0);
    }
    Ok(())
}

pub(crate) fn batched_triangles_multiply_solve_and_invert<T: Scalar>(
    space: &Subject,
) -> Result<()> {
    let alpha = scalar::<T>(-0.5, 1.0);
    let forms = [Triangle::Lower, Triangle::Upper]
        .into_iter()
        .flat_map(|own| [(own, Diagonal::Stored), (own, Diagonal::Unit)]);
    for ((triangle, diagonal), n) in forms.flat_map(|form| [0, 4, LARGE].map(|n| (form, n))) {
        let count = count_for((n, n));
        let whole: Vec<_> = random::<T>(1, count, (n, n))
            .iter()
            .map(|a| a.scaled(0.25.into()).plus(1.0.into(), &Dense::identity(n)))
            .collect();
        let (a, what) = (batch_of::<T>(space, &whole)?, format!("{triangle:?} {diagonal:?}"));
        let triangles: Vec<_> =
            each(&a).iter().map(|a| a.triangle(n, triangle, diagonal)).collect();
        let uses = OPS.into_iter().flat_map(|op| [(op, Side::Left), (op, Side::Right)]);
        for (op, side) in uses.step_by(if n == 4 { 1 } else { 7 }) {
            let b = random_batch::<T>(
                space,
                2,
                count,
                if side == Side::Left { (n, 2) } else { (2, n) },
            )?;
            let (mut product, mut x) = (b.try_clone()?, b.try_clone()?);
            batched::trmm(alpha, side, op, triangle, diagonal, &a, &mut product)?;
            batched::trsm(alpha, side, op, triangle, diagonal, &a, &mut x)?.check()?;
            for (((a, b), product), x) in
                triangles.iter().zip(each(&b)).zip(each(&product)).zip(each(&x))
            {
                let applied = |b: &Dense| {
                    if side == Side::Left { a.op(op).times(b) } else { b.times(&a.op(op)) }
                };
                assert_close::<T>(
                    &what,
                    &product,
                    &applied(&b).scaled(wide(alpha)),
                    a.size() * b.size(),
                );
                assert_close::<T>(&what, &applied(&x), &b.scaled(wide(alpha)), a.size() * x.size());
            }
        }
        let mut inverses = a.try_clone()?;
        batched::trtri(triangle, diagonal, &mut inverses)?.check()?;
        for ((own, whole), inverse) in triangles.iter().zip(each(&a)).zip(each(&inverses)) {
            let part = inverse.triangle(n, triangle, diagonal);
            assert_solves::<T>(&what, own, &part, &Dense::identity(n));
            assert_eq!(
                inverse.plus((-1.0).into(), &part),
                whole.plus((-1.0).into(), own),
                "{what}"
            );
        }
    }

    let values = [2.0, f64::NAN, 1.0, 4.0, 2.0, 0.0, 1.0, 0.0, 2.0, 0.0, f64::INFINITY, 1.0]
        .map(T::from_f64);
    let (mut a, mut x) =
        (Batch::from_slice(space, 3, (2, 2), &values)?, Batch::identity(space, 3, (2, 1))?);
    let expected = [Status::Done, Status::Singular { column: 1 }, Status::NotFinite];
    assert_eq!(
        batched::trsv(Op::Plain, Triangle::Lower, Diagonal::Stored, &a, &mut x)?.to_vec()?,
        expected
    );
    assert!(
        each(&x)[0].values == [0.5.into(), (-0.125).into()]
            && each(&x)[1..].iter().all(Dense::is_nan)
    );
    assert_eq!(batched::trtri(Triangle::Lower, Diagonal::Stored, &mut a)?.to_vec()?, expected);
    assert!(each(&a)[1].at(0, 0).is_nan() && each(&a)[1].at(0, 1) == Complex64::ZERO);
    Ok(())
}
