//! Matrices that are singular to working precision fail in every form, and regular ones pass
//! however they are scaled.

use krylith::batched::{self, Cholesky, Lu, Pivoting, Qr, Status, Statuses};
use krylith::prelude::*;

use super::*;

/// How many problems a check takes: fewer on a device, which may be emulated.
fn count_on(space: &Subject, on_the_host: usize) -> usize {
    if space.backend().queue().is_some() { 2 * COUNT } else { on_the_host }
}

/// The product of two integer matrices through `n − 1` columns, of which about a third are zeros.
/// It is exact in every type.
fn singular_integers(problem: usize, n: usize, is_semidefinite: bool) -> Dense {
    let factor = |seed: u64| {
        let dice = Stream::new(seed).fork(problem as u64);
        Dense::from_fn((n, n - 1), |i, j| {
            let drawn = dice.below((i * n + j) as u64, 27) as f64 - 9.0;
            if drawn > 9.0 { 0.0.into() } else { drawn.into() }
        })
    };
    factor(1).times(&factor(if is_semidefinite { 1 } else { 2 }).op(Op::Transpose))
}

/// The three diagonals of diffusion with no flux through the ends, whose columns add up to `leak`.
/// `drift` makes it unsymmetric.
fn neumann(problem: usize, n: usize, drift: f64, leak: f64) -> Dense {
    let conductance = |i: usize| match (1..n).contains(&i) {
        true => 1.0 + 0.9 * Stream::new(3).fork(problem as u64).scalar::<f64>(i as u64),
        false => 0.0,
    };
    Dense::from_fn((n, 3), |i, k| {
        let (left, right) = (conductance(i), conductance(i + 1));
        [-left, drift * left + right + leak, -drift * right][k].into()
    })
}

/// Asserts that every problem has failed as singular and has NaN for its solution, or that none has
/// either.
#[track_caller]
fn assert_verdicts<T: Scalar>(
    what: &str,
    is_singular: bool,
    statuses: &Statuses<Subject>,
    x: &Batch<Subject, T>,
) -> Result<()> {
    let is_right = |(status, x): &(Status, Dense)| match status {
        Status::Singular { .. } | Status::NotPositiveDefinite { .. } => is_singular && x.is_nan(),
        _ => !is_singular && *status == Status::Done && x.size().is_finite(),
    };
    let wrong = statuses.to_vec()?.into_iter().zip(each(x)).filter(|end| !is_right(end)).count();
    assert_eq!(wrong, 0, "{what}, {x:?}: wrong verdicts, where singular is {is_singular}");
    Ok(())
}

fn ones<T: Scalar>(a: &Batch<Subject, T>) -> Result<Batch<Subject, T>> {
    Batch::from_fn(a.space(), a.count(), (a.rows(), 1), |_, _, _| T::ONE)
}

fn assert_lu_verdicts<T: Scalar>(a: &Batch<Subject, T>, is_singular: bool) -> Result<()> {
    for pivoting in [Pivoting::Largest, Pivoting::None] {
        let (lu, mut x) = (Lu::new(pivoting, a)?, ones(a)?);
        assert_verdicts("lu", is_singular, &lu.solve_in_place(&mut x)?, &x)?;
        let (inverse, statuses) = lu.inverse()?;
        assert_verdicts("inverse", is_singular, &statuses, &inverse)?;
        x = ones(a)?;
        let statuses = batched::solve_in_place(pivoting, &mut a.try_clone()?, &mut x)?;
        assert_verdicts("solve_in_place", is_singular, &statuses, &x)?;
    }
    Ok(())
}

fn assert_qr_verdicts<T: Scalar>(a: &Batch<Subject, T>, is_singular: bool) -> Result<()> {
    [Pivoting::Largest, Pivoting::None].into_iter().try_for_each(|pivoting| {
        let mut x = ones(a)?;
        assert_verdicts("qr", is_singular, &Qr::new(pivoting, a)?.solve(&ones(a)?, &mut x)?, &x)
    })
}

fn assert_cholesky_verdicts<T: Scalar>(a: &Batch<Subject, T>, is_singular: bool) -> Result<()> {
    let mut x = ones(a)?;
    assert_verdicts("cholesky", is_singular, &Cholesky::new(a)?.solve_in_place(&mut x)?, &x)
}

pub(crate) fn singular_dense_problems_fail<T: Scalar>(space: &Subject) -> Result<()> {
    for (n, count) in [(3, count_on(space, 1500)), (6, count_on(space, 1500)), (LARGE, 2)] {
        let [general, semidefinite] = [false, true].map(|is_semidefinite| {
            let matrices = (0..count).map(|p| singular_integers(p, n, is_semidefinite));
            batch_of::<T>(space, &matrices.collect::<Vec<_>>()).unwrap()
        });
        assert_lu_verdicts(&general, true)?;
        assert_qr_verdicts(&general, true)?;
        assert_cholesky_verdicts(&semidefinite, true)?;
    }
    Ok(())
}

pub(crate) fn singular_bands_fail<T: Scalar>(space: &Subject) -> Result<()> {
    // With drift the null vector grows along the line, and no pivot is small.
    for (n, drift, leak) in [(50, 1.0, 0.0), (40, 3.0, 0.0), (40, 0.3, 0.0), (50, 1.0, 1e-4)] {
        let lines: Vec<_> = (0..count_on(space, 300)).map(|p| neumann(p, n, drift, leak)).collect();
        let a = batch_of::<T>(space, &lines)?;
        for pivoting in [Pivoting::Largest, Pivoting::None] {
            let mut x = ones(&a)?;
            let statuses = Lu::banded(pivoting, &a, 1)?.solve_in_place(&mut x)?;
            assert_verdicts(&format!("{pivoting:?}, drift {drift}"), leak == 0.0, &statuses, &x)?;
        }
        if drift == 1.0 {
            let half = |line: &Dense| Dense::from_fn((n, 2), |i, k| line.at(i, k));
            let halves = batch_of::<T>(space, &lines.iter().map(half).collect::<Vec<_>>())?;
            let mut x = ones(&a)?;
            let statuses = Cholesky::banded(&halves)?.solve_in_place(&mut x)?;
            assert_verdicts("cholesky", leak == 0.0, &statuses, &x)?;
        }
    }
    Ok(())
}

pub(crate) fn badly_scaled_problems_pass<T: Scalar>(space: &Subject) -> Result<()> {
    let (n, count, widest) = (6, count_on(space, 200), epsilon::<T>().recip());
    let unit = |seed, p: usize, i: usize| {
        widest.powf(Stream::new(seed).fork(p as u64).scalar::<f64>(i as u64))
    };
    let regular = random::<T>(1, count, (n, n));
    let definite = |a: &Dense| a.op(Op::Adjoint).times(a).plus(4.0.into(), &Dense::identity(n));
    let scaled = |scale: &dyn Fn(usize, usize, usize) -> f64| {
        let one =
            |(p, a): (usize, Dense)| Dense::from_fn((n, n), |i, j| a.at(i, j) * scale(p, i, j));
        batch_of::<T>(space, &regular.iter().map(definite).enumerate().map(one).collect::<Vec<_>>())
    };
    let columns = scaled(&|p, _, j| unit(4, p, j))?;
    assert_lu_verdicts(&columns, false)?;
    assert_qr_verdicts(&columns, false)?;
    assert_lu_verdicts(&scaled(&|p, i, _| unit(5, p, i))?, false)?;
    assert_lu_verdicts(&scaled(&|p, i, j| unit(5, p, i) * unit(4, p, j))?, false)?;
    assert_cholesky_verdicts(&scaled(&|p, i, j| unit(4, p, i) * unit(4, p, j))?, false)?;

    // A penalty holds the first point of a line that would else be singular.
    let mut held = neumann(0, 50, 1.0, 0.0);
    held.values[1] = 1e30.into();
    let a = batch_of::<T>(space, &[held])?;
    for pivoting in [Pivoting::Largest, Pivoting::None] {
        let mut x =
            Batch::from_fn(space, 1, (50, 1), |_, i, _| T::from_f64(f64::from(i == 0) * 1e30))?;
        Lu::banded(pivoting, &a, 1)?.solve_in_place(&mut x)?.check()?;
        assert!(each(&x)[0].values.iter().all(|x| (x - 1.0).norm() < 5e3 * epsilon::<T>()));
    }
    Ok(())
}
