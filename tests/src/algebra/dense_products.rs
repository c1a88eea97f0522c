//! Levels 2 and 3.

use krylith::ErrorKind;
use krylith::prelude::*;

use super::model::{DIAGONALS, LAYOUTS, Model, TRIANGLES, coefficients};
use crate::Subject;
use crate::reference::{OPS, assert_refused, scalar};

pub(crate) fn gemm_and_gemv_match_plain_loops<T: Scalar>(space: &Subject) -> Result<()> {
    // The small shapes take every form and layout. The others cross each kernel's tiles, and take
    // turns.
    let small =
        (0..32).map(|turn| ((7, 5, 9), turn)).chain((0..16).map(|turn| ((11, 13, 1), 5 * turn)));
    let large = [
        (1, 0, 1),
        (0, 3, 2),
        (2, 3, 0),
        (1, 9, 20),
        (70, 19, 133),
        (1100, 3, 5),
        (3, 4, 300),
        (5, 4200, 3),
        (14, 600, 35),
        (3, 4200, 1),
        (1100, 9, 1),
        (20, 700, 1),
    ];
    for ((m, k, n), turn) in small.chain(
        large.into_iter().zip(0..).flat_map(|(shape, k)| [(shape, 7 * k), (shape, 7 * k + 17)]),
    ) {
        let ([op_a, op_b], factors @ [alpha, beta]) =
            ([turn, turn / 4].map(|k| OPS[k % 4]), coefficients::<T>()[(turn + turn / 5) % 4]);
        let [of_a, of_b, of_c] = [turn / 16, turn / 3, turn / 7].map(|k| LAYOUTS[k % 2]);
        let (a, b, c) = (
            Model::<T>::dense(1, op_a.shape((m, k))),
            Model::dense(2, op_b.shape((k, n))),
            Model::dense(3, (m, n)),
        );
        let (expected, what) =
            (a.op(op_a).times(&b.op(op_b)).blend(factors, &c), format!("{m}×{k}×{n}, turn {turn}"));
        let (left, right, mut result) = (
            a.output(alpha).framed(space, of_a)?,
            b.framed(space, of_b)?,
            c.output(beta).framed(space, of_c)?,
        );
        let (left, right) = (left.submatrix(1.., 1..)?, right.submatrix(1.., 1..)?);
        blas3::gemm(alpha, op_a, &left, op_b, &right, beta, &mut result.submatrix_mut(1.., 1..)?)?;
        expected.assert_fills_frame(&what, &result)?;
        if n == 1 {
            let mut y = c.output(beta).vector(space)?;
            blas2::gemv(alpha, op_a, &left, &b.op(op_b).vector(space)?, beta, &mut y)?;
            expected.assert_fills_vector(&what, &y)?;
        }
    }
    let (a, b) = (Model::<T>::dense(1, (3, 3)), Model::dense(2, (3, 3)));
    let (left, right) = (a.matrix(space, Layout::RowMajor)?, b.matrix(space, Layout::ColMajor)?);
    let (x, y) = (a.vector(space)?, b.vector(space)?);
    a.times(&b)
        .blend([T::ONE; 2], &a)
        .blend([T::ONE, -T::ONE], &b)
        .assert_fills("operators", &(&(&(&left * &right)? + &left)? - &right)?)?;
    let column = a
        .times(&b)
        .blend([T::ONE; 2], &a)
        .blend([T::ONE, -T::ONE], &b)
        .map(|_, j, value| (j == 0).then_some(value));
    Model { shape: (3, 1), ..column }
        .assert_fills_vector("operators", &(&(&(&left * &y)? + &x)? - &y)?)
}

pub(crate) fn rank_updates_keep_to_their_triangle<T: Scalar>(space: &Subject) -> Result<()> {
    type Update<'a, T> = &'a dyn Fn(&mut MatrixMut<'_, Subject, T>) -> Result<()>;
    for (n, layout, triangle) in [(0, 0, 0), (9, 0, 0), (9, 0, 1), (9, 1, 0), (40, 1, 1)]
        .map(|(n, l, t)| (n, LAYOUTS[l], TRIANGLES[t]))
    {
        let (u, v, start, alpha) = (
            Model::<T>::dense(1, (n, 1)),
            Model::dense(2, (n, 1)),
            Model::dense(3, (n, n)),
            scalar::<T>(2.0, -1.0),
        );
        let (x, y) = (u.vector(space)?, v.vector(space)?);
        let outer = |factor: T, left: &Model<T>, op, right: &Model<T>| {
            left.times(&right.op(op)).map(|_, _, value| Some(factor * value))
        };
        let both = |one: Model<T>, other| one.blend([T::ONE; 2], &other);
        let (t, h) = (Op::Transpose, Op::Adjoint);
        let cases: [(&str, Update<'_, T>, _); 6] = [
            ("ger", &|a| blas2::ger(alpha, &x, &y, a), outer(alpha, &u, h, &v)),
            (
                "ger_unconjugated",
                &|a| blas2::ger_unconjugated(alpha, &x, &y, a),
                outer(alpha, &u, t, &v),
            ),
            ("syr", &|a| blas2::syr(alpha, triangle, &x, a), outer(alpha, &u, t, &u)),
            (
                "her",
                &|a| blas2::her(alpha.re(), triangle, &x, a),
                outer(T::from_real(alpha.re()), &u, h, &u),
            ),
            (
                "syr2",
                &|a| blas2::syr2(alpha, triangle, &x, &y, a),
                both(outer(alpha, &u, t, &v), outer(alpha, &v, t, &u)),
            ),
            (
                "her2",
                &|a| blas2::her2(alpha, triangle, &x, &y, a),
                both(outer(alpha, &u, h, &v), outer(alpha.conj(), &v, h, &u)),
            ),
        ];
        for (name, update, change) in cases {
            let change = if name.starts_with("ger") {
                change
            } else {
                change.triangle(triangle, Diagonal::Stored)
            };
            let expected = both(change, start.clone()).map(|i, j, a| {
                Some(if i == j && name.starts_with("her") { T::from_real(a.re()) } else { a })
            });
            let mut a = start.framed(space, layout)?;
            update(&mut a.submatrix_mut(1.., 1..)?)?;
            expected.assert_fills_frame(name, &a)?;
        }
    }
    Ok(())
}

pub(crate) fn dense_triangles_multiply_and_solve<T: Scalar>(space: &Subject) -> Result<()> {
    for turn in 0..36 {
        let (op, triangle, diagonal, side) = (
            OPS[turn % 4],
            TRIANGLES[turn / 4 % 2],
            DIAGONALS[turn / 8 % 2],
            [Side::Left, Side::Right][turn / 16 % 2],
        );
        let (n, count) = [(19, 3), (5, 2), (19, 2), (0, 2), (3, 0), (53, 5), (1, 1)]
            [if turn < 32 { turn % 3 } else { turn - 29 }];
        let stored = Model::<T>::dense(1, (n, n)).invertible();
        let (t, frame) = (
            stored.triangle(triangle, diagonal).op(op),
            stored.poisoned_outside(triangle, diagonal).framed(space, LAYOUTS[turn / 5 % 2])?,
        );
        let x = Model::dense(2, if side == Side::Left { (n, count) } else { (count, n) });
        let (product, two) =
            (if side == Side::Left { t.times(&x) } else { x.times(&t) }, T::from_f64(2.0));
        let (a, mut b, what) = (
            frame.submatrix(1.., 1..)?,
            x.framed(space, LAYOUTS[turn / 3 % 2])?,
            format!("turn {turn}"),
        );
        blas3::trmm(two, side, op, triangle, diagonal, &a, &mut b.submatrix_mut(1.., 1..)?)?;
        product.blend([two, T::ZERO], &x).assert_fills_frame(&what, &b)?;
        blas3::trsm(
            T::from_f64(0.5),
            side,
            op,
            triangle,
            diagonal,
            &a,
            &mut b.submatrix_mut(1.., 1..)?,
        )?;
        x.assert_fills_frame(&what, &b)?;
        if side == Side::Left {
            let solution = Model::dense(3, (n, 1));
            let mut y = t.times(&solution).vector(space)?;
            blas2::trsv(op, triangle, diagonal, &a, &mut y)?;
            solution.assert_fills_vector(&what, &y)?;
        }
    }
    Ok(())
}

pub(crate) fn bad_dense_operands_are_refused<T: Scalar>(space: &Subject) -> Result<()> {
    let (start, one, plain, lower, stored) =
        (Model::<T>::dense(1, (3, 2)), T::ONE, Op::Plain, Triangle::Lower, Diagonal::Stored);
    let (wide, mut c, mut y) = (
        Model::dense(2, (2, 4)).matrix(space, Layout::RowMajor)?,
        start.matrix(space, Layout::ColMajor)?,
        start.vector(space)?,
    );
    let singular = Model::dense(3, (3, 3))
        .invertible()
        .map(|i, j, value| ((i, j) != (1, 1)).then_some(value))
        .matrix(space, Layout::RowMajor)?;
    assert_refused(
        blas3::gemm(one, Op::Adjoint, &wide, plain, &wide, one, &mut c),
        ErrorKind::Shape,
        &["4×2", "2×4", "3×2"],
    );
    assert_refused(
        blas2::gemv(one, plain, &wide, &Vector::zeros(space, 4)?, one, &mut y),
        ErrorKind::Shape,
        &["2×4", "length 3"],
    );
    assert_refused(blas2::syr(one, lower, &y, &mut c), ErrorKind::Shape, &["3×2", "3×3"]);
    assert_refused(
        blas3::trmm(one, Side::Right, plain, lower, stored, &singular, &mut c),
        ErrorKind::Shape,
        &["3×3", "right", "3×2"],
    );
    assert_refused(
        blas3::trsm(-one, Side::Left, plain, lower, stored, &singular, &mut c),
        ErrorKind::Singular,
        &["row 1"],
    );
    assert_refused(
        blas2::trsv(plain, lower, stored, &singular, &mut y),
        ErrorKind::Singular,
        &["row 1"],
    );
    assert_refused(
        blas2::trsv(plain, lower, stored, &wide, &mut y),
        ErrorKind::Shape,
        &["2×4", "square"],
    );
    assert_refused(&c * &c, ErrorKind::Shape, &["3×2 matrix by a 3×2"]);
    assert_eq!(y.to_vec()?, start.vector(space)?.to_vec()?);
    start.assert_fills("a refused output", &c)
}
