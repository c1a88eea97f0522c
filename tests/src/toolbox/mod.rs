//! The methods and the preconditioners that are made of `#[kernel]`s, against their definitions.

pub(crate) mod choosing;
pub(crate) mod custom;
pub(crate) mod krylov;
pub(crate) mod multigrid;
pub(crate) mod relaxations;
pub(crate) mod splits;
pub(crate) mod verdicts;

use krylith::prelude::*;

use crate::reference::{Entries, epsilon, random, wide};
use crate::{Subject, zoo};

fn tolerance<T: Scalar>() -> f64 {
    if epsilon::<T>() > 1e-10 { 1e-4 } else { 1e-10 }
}

/// The unit number by which [`gallery`] turns an unknown.
fn phase<T: Scalar>(i: usize) -> T {
    let turn = Complex64::cis(if T::IS_COMPLEX { 0.1 * (i % 5) as f64 } else { 0.0 });
    crate::reference::scalar(turn.re, turn.im)
}

/// A real gallery matrix. For a complex type each unknown is turned, which keeps its eigenvalues
/// and any symmetry, now as Hermitian.
fn gallery<T: Scalar>(name: &str) -> Result<Entries<T>> {
    let Entries { shape, list } = zoo::gallery::<f64>(name)?;
    let turned = |(i, j, value)| {
        (
            i,
            j,
            if i == j {
                T::from_f64(value)
            } else {
                (phase::<T>(i) * phase::<T>(j).conj()) * T::from_f64(value)
            },
        )
    };
    Ok(Entries { shape, list: list.into_iter().map(turned).collect() })
}

fn applied<T: Scalar>(
    space: &Subject,
    operator: &(impl Operator<Subject, T> + ?Sized),
    x: &[T],
) -> Result<Vec<T>> {
    // What the output held must not matter.
    let (x, mut y) = (
        Vector::from_slice(space, x)?,
        Vector::filled(space, operator.shape().0, T::from_f64(f64::NAN))?,
    );
    operator.apply(x.view(), y.view_mut()).and_then(|()| y.into_vec())
}

fn times<T: Scalar>(a: &Entries<T>, op: Op, x: &[T]) -> Vec<T> {
    let sums = a.product(T::ONE, op, x, T::ZERO, &vec![T::ZERO; op.shape(a.shape).0]);
    sums.iter().map(|sum| crate::reference::scalar(sum.value.re, sum.value.im)).collect()
}

fn dot<T: Scalar>(x: &[T], y: &[T]) -> Complex64 {
    x.iter().zip(y).map(|(&x, &y)| wide(x).conj() * wide(y)).sum()
}

fn norm<T: Scalar>(x: &[T]) -> f64 {
    dot(x, x).re.sqrt()
}

#[track_caller]
fn assert_close<T: Scalar>(what: &str, actual: &[T], expected: &[T]) {
    let difference: Vec<_> = actual.iter().zip(expected).map(|(&a, &e)| a - e).collect();
    let error = norm(&difference) / norm(expected);
    assert!(
        actual.len() == expected.len() && error <= tolerance::<T>(),
        "{what} is off by {error:e}"
    );
}

/// `xᴴ·M·y = (M·x)ᴴ·y` and `xᴴ·M·x > 0`.
#[track_caller]
fn assert_hermitian_definite<T: Scalar>(
    what: &str,
    space: &Subject,
    m: &(impl Operator<Subject, T> + ?Sized),
) -> Result<()> {
    let [x, y] = [1, 2].map(|seed| random::<T>(seed, m.shape().0));
    let (mx, my) = (applied(space, m, &x)?, applied(space, m, &y)?);
    let skew = (dot(&x, &my) - dot(&mx, &y)).norm() / (norm(&x) * norm(&my));
    assert!(skew <= 100.0 * epsilon::<T>() && dot(&x, &mx).re > 0.0, "{what} is skew by {skew:e}");
    Ok(())
}

/// Solves for a random solution, checks the residual by a plain loop, and returns the report.
#[track_caller]
fn solved<T: Scalar, I: Index>(
    solver: Solver<'_, Subject, T, impl Operator<Subject, T>>,
    a: &CrsMatrix<Subject, T, I>,
) -> Result<Report> {
    let entries = Entries::of(a)?;
    let (b, mut x) =
        (times(&entries, Op::Plain, &random(3, a.cols())), Vector::zeros(a.space(), a.cols())?);
    let report =
        solver.rtol(tolerance::<T>()).solve(a, &Vector::from_slice(a.space(), &b)?, &mut x)?;
    assert!(entries.relative_residual(&b, &x.to_vec()?) <= 1.1 * tolerance::<T>(), "{report}");
    Ok(report)
}

/// A preconditioner keeps its own values, and after refreshes with a multiple of its matrix it is
/// that multiple's.
#[track_caller]
fn assert_follows<T: Scalar, I: Index>(
    what: &str,
    m: &mut (impl krylith::Preconditioner<Subject, T, I> + ?Sized),
    a: &CrsMatrix<Subject, T, I>,
) -> Result<()> {
    let (x, mut a) = (random::<T>(4, a.rows()), a.try_clone()?);
    let mut expected = applied(a.space(), m, &x)?;
    for _ in 0..2 {
        blas1::scal(T::from_f64(4.0), &mut a.values_mut())?;
        assert_close(what, &applied(a.space(), m, &x)?, &expected);
        m.refresh(a.view())?;
        expected.iter_mut().for_each(|element| *element *= T::from_f64(0.25));
        assert_close(what, &applied(a.space(), m, &x)?, &expected);
    }
    Ok(())
}
