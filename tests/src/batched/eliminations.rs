//! LU and Cholesky, dense and banded.

use krylith::ErrorKind;
use krylith::batched::{self, Batch, Cholesky, Lu, Pivoting, Status};
use krylith::prelude::*;

use super::*;
use crate::reference::assert_refused;

/// Its condition number is a few powers of ten short of the precision's.
fn hilbert<T: Scalar>() -> Dense {
    let n = if epsilon::<T>() < 1e-10 { 10 } else { 5 };
    Dense::from_fn((n, n), |i, j| (1.0 / (i + j + 1) as f64).into())
}

fn dominant(a: &Dense) -> Dense {
    a.plus((2.0 * a.shape.0 as f64).into(), &Dense::identity(a.shape.0))
}

pub(crate) fn batched_lu_rebuilds_its_matrix<T: Scalar>(space: &Subject) -> Result<()> {
    let plain = [0, 1, 8, LARGE].map(|n| random::<T>(1, count_for((n, n)), (n, n)));
    // Rows and columns that differ in scale by far more than the precision.
    let steps = |i: usize| 1e-6f64.powi(i as i32 - 1);
    let graded = random::<T>(2, 3, (3, 3))
        .iter()
        .map(|a| Dense::from_fn((3, 3), |i, j| a.at(i, j) * steps(i) * steps(j)))
        .collect();
    for matrices in plain.into_iter().chain([graded, vec![hilbert::<T>()]]) {
        for pivoting in [Pivoting::Largest, Pivoting::None] {
            let is_hard = pivoting == Pivoting::Largest || matrices.len() == 1;
            let matrices: Vec<_> =
                matrices.iter().map(|a| if is_hard { a.clone() } else { dominant(a) }).collect();
            let (a, n) = (batch_of::<T>(space, &matrices)?, matrices[0].shape.0);
            let (lu, b) = (Lu::new(pivoting, &a)?, random_batch::<T>(space, 3, a.count(), (n, 2))?);
            let (mut x, mut fused, mut factors) = (b.try_clone()?, b.try_clone()?, a.try_clone()?);
            lu.solve_in_place(&mut x)?
                .check()
                .and(batched::solve_in_place(pivoting, &mut factors, &mut fused)?.check())?;
            assert!(x.to_vec()? == fused.to_vec()? && factors.to_vec()? == lu.factors().to_vec()?);
            let ((inverses, statuses), pivots) = (lu.inverse()?, lu.pivots().to_vec()?);
            statuses.check()?;
            let [a, b, x, factors, inverses] = [&a, &b, &x, &factors, &inverses].map(each);
            for (p, a) in a.iter().enumerate() {
                let lower = factors[p].triangle(n, Triangle::Lower, Diagonal::Unit);
                let product =
                    lower.times(&factors[p].triangle(n, Triangle::Upper, Diagonal::Stored));
                let steps = lu.pivots().rows();
                assert_close::<T>(
                    "factors",
                    &product,
                    &a.exchanged(&pivots[p * steps..][..steps]),
                    a.size(),
                );
                assert!(pivoting == Pivoting::None || lower.values.iter().all(|l| l.norm() < 1.5));
                assert_solves::<T>("solve", a, &x[p], &b[p]);
                assert_solves::<T>("inverse", &inverses[p], a, &Dense::identity(n));
            }
        }
    }
    Ok(())
}

pub(crate) fn batched_cholesky_rebuilds_its_matrix<T: Scalar>(space: &Subject) -> Result<()> {
    let squares = |n| {
        random::<T>(1, count_for((n, n)), (n + 3, n))
            .iter()
            .map(|a| a.op(Op::Adjoint).times(a))
            .collect()
    };
    for matrices in [squares(0), squares(5), squares(LARGE), vec![hilbert::<T>()]] {
        let (n, nan) = (matrices[0].shape.0, Complex64::from(f64::NAN));
        let lower =
            |a: &Dense| Dense::from_fn(a.shape, |i, j| if j > i { nan } else { a.at(i, j) });
        let cholesky =
            Cholesky::new(&batch_of::<T>(space, &matrices.iter().map(lower).collect::<Vec<_>>())?)?;
        let b = random_batch::<T>(space, 2, matrices.len(), (n, 2))?;
        let mut x = b.try_clone()?;
        cholesky.solve_in_place(&mut x)?.check()?;
        for (((a, factor), x), b) in
            matrices.iter().zip(each(cholesky.factors())).zip(each(&x)).zip(each(&b))
        {
            let factor = factor.triangle(n, Triangle::Lower, Diagonal::Stored);
            assert_close::<T>("factor", &factor.times(&factor.op(Op::Adjoint)), a, a.size());
            assert_solves::<T>("solve", a, &x, &b);
        }
    }
    Ok(())
}

pub(crate) fn batched_bands_match_their_matrix<T: Scalar>(space: &Subject) -> Result<()> {
    for (n, lower, upper) in
        [(12, 1, 1), (7, 2, 0), (7, 0, 3), (2, 4, 3), (0, 1, 1), (20, LARGE, 1)]
    {
        let count = count_for((n, lower + upper));
        let within = |a: &Dense| {
            Dense::from_fn(a.shape, |i, j| {
                if i <= j + lower && j <= i + upper { a.at(i, j) } else { 0.0.into() }
            })
        };
        // What lies outside the matrix must not be read.
        let stored = |matrices: &[Dense], cols| {
            let element = |a: &Dense, i: usize, k: usize| {
                (i + k)
                    .checked_sub(lower)
                    .filter(|&j| j < n)
                    .map_or(f64::NAN.into(), |j| a.at(i, j))
            };
            batch_of::<T>(
                space,
                &matrices
                    .iter()
                    .map(|a| Dense::from_fn((n, cols), |i, k| element(a, i, k)))
                    .collect::<Vec<_>>(),
            )
        };
        let (general, b) = (
            random::<T>(1, count, (n, n)).iter().map(within).collect::<Vec<_>>(),
            random_batch::<T>(space, 2, count, (n, 2))?,
        );
        let check =
            |what, matrices: &[Dense], solve: &dyn Fn(&mut Batch<Subject, T>) -> Result<()>| {
                let mut x = b.try_clone()?;
                solve(&mut x)?;
                matrices
                    .iter()
                    .zip(each(&x))
                    .zip(each(&b))
                    .for_each(|((a, x), b)| assert_solves::<T>(what, a, &x, &b));
                Ok::<_, krylith::Error>(())
            };
        for (pivoting, matrices) in [
            (Pivoting::Largest, general.clone()),
            (Pivoting::None, general.iter().map(dominant).collect()),
        ] {
            let a = stored(&matrices, lower + upper + 1)?;
            let mut lu = Lu::banded(pivoting, &a, lower)?;
            lu.refresh(&a)?;
            check("lu", &matrices, &|x| lu.solve_in_place(x)?.check())?;
            if n < LARGE {
                matrices
                    .iter()
                    .zip(each(&lu.inverse()?.0))
                    .for_each(|(a, x)| assert_solves::<T>("inverse", a, &x, &Dense::identity(n)));
            }
        }
        let hermitian = |a: &Dense| {
            let half = a.triangle(n, Triangle::Lower, Diagonal::Unit);
            dominant(&half.plus(1.0.into(), &half.op(Op::Adjoint)))
        };
        let matrices: Vec<_> = general.iter().map(hermitian).collect();
        let cholesky = Cholesky::banded(&stored(&matrices, lower + 1)?)?;
        check("cholesky", &matrices, &|x| cholesky.solve_in_place(x)?.check())?;
    }
    let a = Batch::<_, T>::zeros(space, 1, (4, 3))?;
    assert_refused(Lu::banded(Pivoting::None, &a, 3), ErrorKind::Shape, &["3 diagonals"]);
    assert_refused(
        Lu::banded(Pivoting::None, &a, 1)?.solve_in_place(&mut Batch::zeros(space, 1, (3, 1))?),
        ErrorKind::Shape,
        &["4×1"],
    );
    Ok(())
}

pub(crate) fn one_failure_changes_no_other_problem<T: Scalar>(space: &Subject) -> Result<()> {
    let good: Vec<_> =
        random::<T>(1, COUNT, (5, 3)).iter().map(|a| a.op(Op::Adjoint).times(a)).collect();
    let mut mixed = good.clone();
    // Rounding leaves the first a last pivot that is not quite zero.
    mixed[1] = Dense::from_fn((3, 3), |i, j| (0.1 * (1 + i + j) as f64).into());
    (mixed[2], mixed[4].values[6], mixed[9].values[0]) =
        (mixed[2].scaled(0.0.into()), f64::NAN.into(), f64::INFINITY.into());
    let b = random_batch::<T>(space, 2, COUNT, (3, 1))?;
    let (zero, nan) = (Status::Singular { column: 0 }, Status::NotFinite);
    let [at_0, at_1] = [0, 1].map(|column| Status::NotPositiveDefinite { column });

    type Solve<'a, T> = &'a dyn Fn(
        &Batch<Subject, T>,
        &mut Batch<Subject, T>,
    ) -> Result<batched::Statuses<Subject>>;
    let dependent = vec![(1, Status::Singular { column: 2 }), (2, zero), (4, nan), (9, nan)];
    let cases: [(Solve<'_, T>, _); 6] = [
        (&|a, x| Lu::new(Pivoting::Largest, a)?.solve_in_place(x), dependent.clone()),
        (
            &|a, x| {
                Lu::new(Pivoting::Largest, a)?.inverse().map(|found| {
                    *x = found.0;
                    found.1
                })
            },
            dependent.clone(),
        ),
        (
            &|a, x| Cholesky::new(a)?.solve_in_place(x),
            vec![(1, at_1), (2, at_0), (4, nan), (9, nan)],
        ),
        (&|a, x| batched::Qr::new(Pivoting::Largest, a)?.solve(&x.try_clone()?, x), dependent),
        (
            &|a, x| {
                batched::least_squares(a, x, None).map(|found| {
                    *x = found.x;
                    found.statuses
                })
            },
            vec![(4, nan), (9, nan)],
        ),
        (
            &|a, x| {
                batched::Svd::new(a).map(|found| {
                    *x = found.u;
                    found.statuses
                })
            },
            vec![(4, nan), (9, nan)],
        ),
    ];
    for (case, (solve, failures)) in cases.into_iter().enumerate() {
        let (mut alone, mut among) = (b.try_clone()?, b.try_clone()?);
        solve(&batch_of(space, &good)?, &mut alone)?.check()?;
        assert_eq!(
            solve(&batch_of(space, &mixed)?, &mut among)?.failures()?,
            failures,
            "case {case}"
        );
        for (p, (alone, among)) in each(&alone).iter().zip(each(&among)).enumerate() {
            let has_failed = failures.iter().any(|failure| failure.0 == p);
            assert!(
                among.is_nan() == has_failed && (mixed[p] != good[p] || *alone == among),
                "case {case}, problem {p}"
            );
        }
    }
    let lu = Lu::new(Pivoting::Largest, &batch_of::<T>(space, &mixed)?)?;
    assert_refused(
        lu.statuses().check(),
        ErrorKind::Singular,
        &["lu: problem 1", "column 2", "4 of 11"],
    );
    Ok(())
}
