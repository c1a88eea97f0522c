//! Dense factorisations. A space that has none must say what it lacks.

use krylith::ErrorKind;
use krylith::lapack::{Cholesky, HermitianEigen, Lu, Qr, Svd};
use krylith::prelude::*;

use super::model::{DIAGONALS, LAYOUTS, Model, TRIANGLES, nan};
use crate::Subject;
use crate::reference::{OPS, assert_refused, epsilon, scalar, wide};

fn model<T: Scalar>(a: MatrixRef<'_, Subject, T>) -> Result<Model<T>> {
    let elements = a.to_vec(Layout::RowMajor)?.into_iter().enumerate();
    Ok(Model::new(a.shape(), elements.map(|(k, value)| ((k / a.cols(), k % a.cols()), value))))
}

fn diagonal<T: Scalar>(values: impl IntoIterator<Item = T>) -> Model<T> {
    let entries: Vec<_> =
        values.into_iter().enumerate().map(|(i, value)| ((i, i), value)).collect();
    Model::new((entries.len(), entries.len()), entries)
}

#[track_caller]
fn assert_near<T: Scalar>(what: &str, found: &Model<T>, expected: &Model<T>) {
    let size = |a: &Model<T>| {
        a.entries.values().fold(0.0, |norm: f64, &value| norm.hypot(wide(value).norm()))
    };
    let error = size(&found.blend([T::ONE, -T::ONE], expected));
    assert!(
        found.shape == expected.shape && error <= 200.0 * epsilon::<T>() * size(expected),
        "{what} is off by {error}"
    );
}

#[track_caller]
fn assert_orthonormal<T: Scalar>(what: &str, q: &Model<T>) {
    assert_near(what, &q.op(Op::Adjoint).times(q), &diagonal(vec![T::ONE; q.shape.1]));
}

/// Whether the space factorises. A GPU that does not must name the library.
fn factorises<T: Scalar>(space: &Subject) -> Result<bool> {
    let outcome = Lu::new(&diagonal([T::ONE]).matrix(space, Layout::RowMajor)?);
    if outcome.is_ok() || !["cuda", "hip", "sycl"].iter().any(|gpu| space.name().starts_with(gpu)) {
        return outcome.map(|_| true);
    }
    let library = if space.name().starts_with("sycl") { "onemkl" } else { "solver" };
    assert_refused(outcome, ErrorKind::Unsupported, &[library, "to_space"]);
    crate::say_skipped("dense factorisations, which on a GPU need the vendor's library");
    Ok(false)
}

pub(crate) fn factors_rebuild_their_matrix<T: Scalar>(space: &Subject) -> Result<()> {
    if !factorises::<T>(space)? {
        return Ok(());
    }
    for (turn, (m, n)) in
        [(0, 0), (1, 1), (6, 6), (40, 40), (30, 7), (4, 9), (3, 0), (0, 3)].into_iter().enumerate()
    {
        let (layout, inner) = (LAYOUTS[turn % 2], m.min(n));
        // Extreme scales too, where the squares of the elements overflow or vanish.
        for scale in
            [1.0, T::Real::MAX.to_f64().powf(0.75), T::Real::MIN_POSITIVE.to_f64().powf(0.75)]
        {
            let a =
                Model::<T>::dense(1, (m, n)).map(|_, _, value| Some(value * T::from_f64(scale)));
            let frame = a.framed(space, layout)?;
            let (qr, svd) =
                (Qr::new(&frame.submatrix(1.., 1..)?)?, Svd::new(&frame.submatrix(1.., 1..)?)?);
            let (q, r, u, v, values) = (
                model(qr.q())?,
                model(qr.r())?,
                model(svd.u())?,
                model(svd.v())?,
                svd.values().to_vec()?,
            );
            assert!(
                r.entries.iter().all(|(&(i, j), &value)| i <= j || value == T::ZERO)
                    && values.is_sorted_by(|a, b| a >= b)
            );
            assert_near("Q·R", &q.times(&r), &a);
            let sigma = diagonal(values.into_iter().map(T::from_real));
            assert_near("U·Σ·Vᴴ", &u.times(&sigma).times(&v.op(Op::Adjoint)), &a);
            assert_near(
                "Σ",
                &diagonal(
                    lapack::singular_values(&a.matrix(space, layout)?)?
                        .into_vec()?
                        .into_iter()
                        .map(T::from_real),
                ),
                &sigma,
            );
            for basis in [q, u, v] {
                assert_eq!(basis.shape.1, inner);
                assert_orthonormal("a basis", &basis);
            }
        }
        let (x, seed) = (Model::<T>::dense(2, (n, 3)), Model::<T>::dense(1, (m, n)));
        // Large entries off the diagonal force pivoting, and keep the matrix well conditioned.
        let a = seed.map(|i, j, value| {
            Some(if (i + 1) % n == j && i < n { T::from_f64(8.0 * n as f64) } else { value })
        });
        if m >= n {
            let (qr, mut found) = (Qr::new(&a.matrix(space, layout)?)?, x.matrix(space, layout)?);
            found.fill(T::from_f64(f64::NAN))?;
            qr.solve_columns(&a.times(&x).matrix(space, layout)?, &mut found)?;
            assert_near("least squares", &model(found.view())?, &x);
        }
        if m != n {
            continue;
        }
        let lu = Lu::new(&a.matrix(space, layout)?)?;
        let (factors, rows) = (model(lu.factors())?, lu.row_order().to_vec()?);
        let product = factors
            .triangle(Triangle::Lower, Diagonal::Unit)
            .times(&factors.triangle(Triangle::Upper, Diagonal::Stored));
        assert_near("L·U", &product, &a.map(|i, j, _| Some(a.get(rows[i] as usize, j))));
        for op in OPS {
            let mut b = a.op(op).times(&x).matrix(space, layout)?;
            lu.solve_columns_in_place(op, &mut b)?;
            assert_near("an LU solve", &model(b.view())?, &x);
        }

        let hermitian = a.op(Op::Adjoint).times(&a);
        let ignored = diagonal(vec![scalar::<T>(0.0, 100.0); n]);
        let lower = hermitian
            .blend([T::ONE; 2], &ignored)
            .poisoned_outside(Triangle::Lower, Diagonal::Stored)
            .matrix(space, layout)?;
        let (cholesky, eigen, column) =
            (Cholesky::new(&lower)?, HermitianEigen::new(&lower)?, Model::dense(3, (n, 1)));
        let (l, v, values, mut b) = (
            model(cholesky.l())?,
            model(eigen.vectors())?,
            eigen.values().to_vec()?,
            hermitian.times(&column).vector(space)?,
        );
        assert_near("L·Lᴴ", &l.times(&l.op(Op::Adjoint)), &hermitian);
        cholesky.solve_in_place(&mut b)?;
        assert_near("a Cholesky solve", &model(MatrixRef::from_column(b.view()))?, &column);
        assert!(values.is_sorted());
        let lambda = diagonal(values.into_iter().map(T::from_real));
        assert_near("V·Λ·Vᴴ", &v.times(&lambda).times(&v.op(Op::Adjoint)), &hermitian);
        assert_near(
            "Λ",
            &diagonal(
                lapack::hermitian_eigenvalues(&lower)?.into_vec()?.into_iter().map(T::from_real),
            ),
            &lambda,
        );

        let stored =
            seed.map(|_, _, value| Some(value * T::from_f64(0.125 / n as f64))).invertible();
        for (triangle, form) in
            TRIANGLES.into_iter().flat_map(|triangle| DIAGONALS.map(|form| (triangle, form)))
        {
            let poisoned = stored.poisoned_outside(triangle, form);
            let mut inverse = poisoned.matrix(space, layout)?;
            lapack::trtri(triangle, form, &mut inverse)?;
            let found = model(inverse.view())?;
            assert!(
                found
                    .entries
                    .values()
                    .zip(poisoned.entries.values())
                    .all(|(after, before)| after.is_nan() == before.is_nan())
            );
            assert_near(
                "T⁻¹·T",
                &found.triangle(triangle, form).times(&stored.triangle(triangle, form)),
                &diagonal(vec![T::ONE; n]),
            );
        }
    }
    Ok(())
}

/// Not to a threshold that grows with the rows, nor for being small beside another.
pub(crate) fn no_column_is_lost<T: Scalar>(space: &Subject) -> Result<()> {
    if !factorises::<T>(space)? {
        return Ok(());
    }
    let (rows, near) =
        (640_000, |found: T, expected: f64| (wide(found).norm() / expected - 1.0).abs() < 1e-2);
    let ones = Matrix::from_fn(space, (rows, 1), Layout::ColMajor, |_, _| T::ONE)?;
    assert!(near(least_squares(&Qr::new(&ones)?, &ones.column(0)?)?.to_vec()?[0], 1.0));
    let svd = Svd::new(&ones)?;
    assert!(
        near(T::from_real(svd.values().to_vec()?[0]), 800.0)
            && near(svd.u().to_vec(Layout::ColMajor)?[rows - 1], 1.0 / 800.0)
    );

    let repeated = Model::<T>::dense(1, (9, 12))
        .map(|i, j, value| Some(if j < 3 { T::from_f64((i * (j % 2)) as f64) } else { value }));
    let qr = Qr::new(&repeated.matrix(space, Layout::RowMajor)?)?;
    assert_near("Q·R", &model(qr.q())?.times(&model(qr.r())?), &repeated);
    assert_orthonormal("Q", &model(qr.q())?);

    let sizes =
        [T::Real::MIN_POSITIVE.to_f64() / 64.0, T::Real::MAX.to_f64() / 64.0].map(T::from_f64);
    let (graded, b) =
        (diagonal(sizes).matrix(space, Layout::RowMajor)?, Vector::from_slice(space, &sizes)?);
    let mut x = b.try_clone()?;
    Lu::new(&graded)?.solve_in_place(Op::Plain, &mut x)?;
    assert_eq!([x.to_vec()?, least_squares(&Qr::new(&graded)?, &b)?.to_vec()?], [[T::ONE; 2]; 2]);
    Ok(())
}

pub(crate) fn bad_factorisations_are_refused<T: Scalar>(space: &Subject) -> Result<()> {
    let filled = |shape, element: fn(usize, usize) -> T| {
        Matrix::from_fn(space, shape, Layout::RowMajor, element)
    };
    let (ones, wide) = (filled((2, 2), |_, _| T::ONE)?, filled((2, 3), |_, _| T::ONE)?);
    let mut spoilt =
        filled((3, 3), |i, j| if (i, j) == (2, 1) { nan() } else { T::from_f64(i as f64) })?;
    assert_refused(Lu::new(&wide), ErrorKind::Shape, &["2×3"]);
    assert_refused(Svd::new(&spoilt), ErrorKind::InvalidArgument, &["row 2", "column 1"]);
    assert_refused(
        HermitianEigen::new(&spoilt),
        ErrorKind::InvalidArgument,
        &["row 2", "column 1"],
    );
    assert_refused(
        lapack::trtri(Triangle::Upper, Diagonal::Stored, &mut spoilt),
        ErrorKind::Singular,
        &["row 0"],
    );
    if factorises::<T>(space)? {
        assert_refused(Lu::new(&ones), ErrorKind::Singular, &["row 1"]);
        assert_refused(Cholesky::new(&ones), ErrorKind::Singular, &["row 1", "definite"]);
        // The last pivot is reached through an infinity times a zero.
        let (small, large) = (T::Real::MIN_POSITIVE.to_f64(), T::Real::MAX.to_f64());
        let indefinite = [small, 0.0, large, 0.0, 1.0, 0.0, large, 0.0, 1.0].map(T::from_f64);
        let indefinite = Matrix::from_vec(space, (3, 3), Layout::ColMajor, indefinite.into())?;
        assert_refused(Cholesky::new(&indefinite), ErrorKind::Singular, &["row 2", "definite"]);
        assert_refused(
            least_squares(&Qr::new(&wide)?, &Vector::zeros(space, 2)?),
            ErrorKind::Shape,
            &["2×3"],
        );
        assert_refused(
            least_squares(
                &Qr::new(&filled((2, 2), |_, j| T::from_f64(1.0 - j as f64))?)?,
                &Vector::zeros(space, 2)?,
            ),
            ErrorKind::Singular,
            &["row 1"],
        );
        assert_refused(
            Lu::new(&ones.submatrix(..1, ..1)?)?
                .solve_in_place(Op::Plain, &mut Vector::zeros(space, 2)?),
            ErrorKind::Shape,
            &["1×1", "2×1"],
        );
    }
    Ok(())
}

fn least_squares<S: Space, T: Scalar>(
    qr: &Qr<S, T>,
    b: &impl AsVector<S, T>,
) -> Result<Vector<S, T>> {
    let mut x = Vector::zeros(qr.r().space(), qr.r().cols())?;
    qr.solve(b, &mut x).map(|()| x)
}

/// Rounding leaves most of these singular matrices a tiny pivot in place of zero. Rows in tiny
/// units have such pivots too, and are solved.
pub(crate) fn singular_dense_matrices_are_not_solved<T: Scalar>(space: &Subject) -> Result<()> {
    if !factorises::<T>(space)? {
        return Ok(());
    }
    let turn = |i: usize| if T::IS_COMPLEX && i % 2 == 1 { scalar::<T>(0.0, 1.0) } else { T::ONE };
    let seeds = if space.backend().queue().is_none() { 150 } else { 4 };
    for seed in 0..seeds {
        let n = 3 + seed as usize % 9;
        let drawn = |i: usize, j: usize| {
            krylith::random::Stream::new(seed).below((i * n + j) as u64, 19) as f64 - 9.0
        };
        let matrix = |element: &(dyn Fn(usize, usize) -> f64 + Sync)| {
            Matrix::from_fn(space, (n, n), Layout::RowMajor, |i, j| {
                turn(i) * turn(j).conj() * T::from_f64(element(i, j))
            })
        };
        let product = matrix(&|i, j| (1..n).map(|k| drawn(i, k) * drawn(j, k)).sum())?;
        let dependent =
            matrix(&|i, j| if j == 1 { 3.0 * drawn(i, 0) - drawn(i, 2) } else { drawn(i, j) })?;
        let (b, mut x) = (Vector::filled(space, n, T::ONE)?, Vector::filled(space, n, T::ONE)?);
        for outcome in [
            Lu::new(&product).and_then(|lu| lu.solve_in_place(Op::Plain, &mut x)),
            Lu::new(&dependent).and_then(|lu| lu.solve_in_place(Op::Adjoint, &mut x)),
            Cholesky::new(&product).and_then(|cholesky| cholesky.solve_in_place(&mut x)),
            Qr::new(&dependent)?.solve(&b, &mut x),
        ] {
            assert_refused(outcome, ErrorKind::Singular, &[]);
        }

        let unit = |i: usize| epsilon::<T>().powi(-((i % 2) as i32));
        let regular = matrix(&|i, j| unit(i) * if i == j { 100.0 } else { drawn(i, j) })?;
        let mut x = (&regular * &b)?;
        Lu::new(&regular)?.solve_in_place(Op::Plain, &mut x)?;
        assert!(x.to_vec()?.iter().all(|&x| (wide(x) - 1.0).norm() < 0.01), "{seed}: {x:?}");
    }
    Ok(())
}
