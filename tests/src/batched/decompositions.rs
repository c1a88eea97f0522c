//! QR, least squares and the SVD.

use krylith::ErrorKind;
use krylith::batched::{self, Batch, Pivoting, Qr, Svd};
use krylith::prelude::*;

use super::*;
use crate::reference::{OPS, assert_refused};

const SHAPES: [(usize, usize); 7] =
    [(6, 4), (3, 5), (4, 4), (1, 1), (0, 2), (2, 0), (LARGE + 1, LARGE)];

/// Problem `p` has the rank `p`, as far as its shape allows. Each is a product of small integers,
/// so that holds exactly.
fn of_each_rank<T: Scalar>(shape @ (m, n): (usize, usize)) -> Vec<Dense> {
    let one = |p: usize| {
        let rank = p.min(m).min(n);
        let factor = |seed, rows| {
            let a = &random::<T>(seed + p as u64, 1, (rows, rank))[0];
            let whole = |value: Complex64| {
                Complex64::new((4.0 * value.re).round(), (4.0 * value.im).round())
            };
            Dense::from_fn(a.shape, |i, j| whole(a.at(i, j)) + if i == j { 9.0 } else { 0.0 })
        };
        factor(100, m).times(&factor(200, n).op(Op::Transpose))
    };
    (0..count_for(shape)).map(one).collect()
}

/// Those, and others that are random, ill-conditioned, huge or tiny.
fn of_all_kinds<T: Scalar>(shape: (usize, usize)) -> Vec<Dense> {
    let (plain, size) = (random::<T>(1, 1, shape).remove(0), T::Real::MAX.to_f64().powf(0.8));
    let hilbert = Dense::from_fn(shape, |i, j| (1.0 / (i + j + 1) as f64).into());
    [
        of_each_rank::<T>(shape),
        vec![plain.scaled(size.into()), plain.scaled((1.0 / size).into()), hilbert],
    ]
    .concat()
}

#[track_caller]
fn assert_orthonormal<T: Scalar>(what: &str, q: &Dense) {
    assert_close::<T>(what, &q.op(Op::Adjoint).times(q), &Dense::identity(q.shape.1), 2.0);
}

pub(crate) fn batched_qr_rebuilds_its_matrix<T: Scalar>(space: &Subject) -> Result<()> {
    for (shape @ (m, n), pivoting) in
        SHAPES.into_iter().flat_map(|shape| [(shape, Pivoting::Largest), (shape, Pivoting::None)])
    {
        let a = batch_of::<T>(space, &of_all_kinds::<T>(shape))?;
        let qr = Qr::new(pivoting, &a)?;
        qr.statuses().check()?;
        let (pivots, steps) = (qr.pivots().to_vec()?, qr.pivots().rows());
        for (p, ((a, q), factors)) in
            each(&a).iter().zip(each(&qr.q()?)).zip(each(qr.factors())).enumerate()
        {
            let r = factors.triangle(m.min(n), Triangle::Upper, Diagonal::Stored);
            let permuted =
                a.op(Op::Transpose).exchanged(&pivots[p * steps..][..steps]).op(Op::Transpose);
            assert_orthonormal::<T>("q", &q);
            assert_close::<T>("factors", &q.times(&r), &permuted, a.size());
            assert!((1..steps).all(
                |k| r.at(k, k).norm() <= r.at(k - 1, k - 1).norm() + epsilon::<T>() * a.size()
            ));
        }
    }

    let (a, b) =
        (random_batch::<T>(space, 1, COUNT, (5, 3))?, random_batch::<T>(space, 2, COUNT, (5, 2))?);
    for pivoting in [Pivoting::Largest, Pivoting::None] {
        let (qr, mut whole) = (Qr::new(pivoting, &a)?, Batch::identity(space, COUNT, (5, 5))?);
        qr.apply_q(Op::Plain, &mut whole)?;
        for op in OPS {
            let mut product = b.try_clone()?;
            qr.apply_q(op, &mut product)?;
            for ((q, b), product) in each(&whole).iter().zip(each(&b)).zip(each(&product)) {
                assert_close::<T>("applied", &product, &q.op(op).times(&b), b.size());
            }
        }
        let mut x = Batch::zeros(space, b.count(), (a.cols(), b.cols()))?;
        qr.solve(&b, &mut x)?.check()?;
        each(&a)
            .iter()
            .zip(each(&x))
            .zip(each(&b))
            .for_each(|((a, x), b)| assert_least::<T>(a, &x, &b));
    }
    let wide = Qr::new(Pivoting::None, &Batch::<_, T>::zeros(space, COUNT, (5, 6))?)?;
    assert_refused(wide.solve(&b, &mut b.try_clone()?), ErrorKind::Shape, &["least_squares"]);
    assert_refused(
        batched::least_squares(&a, &b, Some(f64::NAN)),
        ErrorKind::InvalidArgument,
        &["NaN"],
    );
    Ok(())
}

/// The residual is orthogonal to the columns.
#[track_caller]
fn assert_least<T: Scalar>(a: &Dense, x: &Dense, b: &Dense) {
    let (adjoint, scale) = (a.op(Op::Adjoint), a.size() * (a.size() * x.size() + b.size()));
    assert_close::<T>("normal equations", &adjoint.times(&a.times(x)), &adjoint.times(b), scale);
}

pub(crate) fn batched_least_squares_are_shortest<T: Scalar>(space: &Subject) -> Result<()> {
    for shape @ (m, n) in SHAPES {
        let matrices = of_each_rank::<T>(shape);
        // What lies in the span of the rows is the shortest solution of its own system.
        let shortest: Vec<_> = matrices
            .iter()
            .zip(random::<T>(1, matrices.len(), (m, 1)))
            .map(|(a, y)| a.op(Op::Adjoint).times(&y))
            .collect();
        let sides = matrices.iter().zip(&shortest).zip(random::<T>(2, matrices.len(), (m, 1)));
        let sides: Vec<_> = sides
            .map(|((a, x), any)| {
                Dense::from_fn(
                    (m, 2),
                    |i, j| if j == 0 { a.times(x).at(i, 0) } else { any.at(i, 0) },
                )
            })
            .collect();
        let b = batch_of::<T>(space, &sides)?;
        let found = batched::least_squares(&batch_of(space, &matrices)?, &b, None)?;
        found.statuses.check()?;
        assert_eq!(
            found.ranks.to_vec()?,
            (0..matrices.len()).map(|p| p.min(m).min(n) as i32).collect::<Vec<_>>()
        );
        for (((a, x), b), shortest) in
            matrices.iter().zip(each(&found.x)).zip(each(&b)).zip(shortest)
        {
            assert_least::<T>(a, &x, &b);
            assert_close::<T>(
                "shortest",
                &Dense::from_fn((n, 1), |i, _| x.at(i, 0)),
                &shortest,
                10.0 * shortest.size(),
            );
        }
    }
    Ok(())
}

pub(crate) fn batched_svd_rebuilds_its_matrix<T: Scalar>(space: &Subject) -> Result<()> {
    for shape in SHAPES {
        let mut matrices = of_all_kinds::<T>(shape);
        matrices.drain(..if shape.1 == LARGE { matrices.len() - 4 } else { 0 });
        matrices.truncate(if shape.1 == LARGE { 2 } else { usize::MAX });
        let a = batch_of::<T>(space, &matrices)?;
        let Svd { u, values, v, statuses, .. } = Svd::new(&a)?;
        statuses.check()?;
        assert!(
            shape.1 == LARGE
                || batched::singular_values(&a)?.values.to_vec()? == values.to_vec()?
        );
        for (((a, u), values), v) in each(&a).iter().zip(each(&u)).zip(each(&values)).zip(each(&v))
        {
            let stretched = Dense::from_fn(u.shape, |i, j| u.at(i, j) * values.at(j, 0));
            assert_close::<T>("factors", &stretched.times(&v.op(Op::Adjoint)), a, a.size());
            assert_orthonormal::<T>("u", &u);
            assert_orthonormal::<T>("v", &v);
            assert!(values.values.is_sorted_by(|one, next| one.re >= next.re && next.re >= 0.0));
        }
    }

    // A small value keeps its digits: their product is the determinant.
    let graded = Batch::from_slice(space, 1, (2, 2), &[1.0, 1e-12, 1.0, 3e-12].map(T::from_f64))?;
    let values = each(&batched::singular_values(&graded)?.values).remove(0).values;
    assert!(((values[0] * values[1]).re / 2e-12 - 1.0).abs() < 16.0 * epsilon::<T>(), "{values:?}");
    Ok(())
}

pub(crate) fn degenerate_matrices_are_handled<T: Scalar>(space: &Subject) -> Result<()> {
    use krylith::batched::{Cholesky, Lu, Status};
    // What is left of each column is the rounding of the one before, down into the subnormal
    // numbers.
    let constants = Batch::from_fn(space, 9, (24, 24), |problem, _, _| {
        T::from_f64(1.0 + problem as f64 / 7.0)
    })?;
    let q = Qr::new(Pivoting::None, &constants)?.q()?;
    let mut gram = Batch::identity(space, 9, (24, 24))?;
    batched::gemm(T::ONE, Op::Adjoint, &q, Op::Plain, &q, -T::ONE, &mut gram)?;
    assert!(
        gram.to_vec()?
            .iter()
            .all(|error| error.abs().to_f64() < 100.0 * crate::reference::epsilon::<T>())
    );

    let one =
        |rows: [[f64; 3]; 3]| Batch::from_fn(space, 1, (3, 3), |_, i, j| T::from_f64(rows[i][j]));
    let dependent = Lu::new(
        Pivoting::Largest,
        &one([[3.0, -3.0, -9.0], [6.0, -7.0, 2.0], [9.0, -10.0, -7.0]])?,
    )?;
    assert_eq!(dependent.statuses().to_vec()?, [Status::Singular { column: 2 }]);
    let semidefinite =
        Cholesky::new(&one([[117.0, -102.0, 18.0], [-102.0, 100.0, -12.0], [18.0, -12.0, 4.0]])?)?;
    assert_eq!(semidefinite.statuses().to_vec()?, [Status::NotPositiveDefinite { column: 2 }]);
    let upper = Lu::banded(
        Pivoting::None,
        &one([[1.0, f64::NAN, 0.0], [1.0, 0.0, 0.0], [1.0, 0.0, 0.0]])?,
        0,
    )?;
    assert_eq!(upper.statuses().to_vec()?, [Status::NotFinite]);
    Ok(())
}
