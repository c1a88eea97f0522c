//! Bringing a matrix near 1 before a provider sees it. Several providers square elements or invert
//! pivots, which would overflow or vanish. The units are powers of two, so only what underflows is
//! rounded.

use super::{Parts, UPPER, WHOLE, is_in};
use crate::blas1::columns;
use crate::kernel::parallel_for;
use crate::scalar::nearest_power_of_two;
use crate::{Matrix, Real, Result, Scalar, Space, Vector, blas1, kernel};

#[kernel]
fn scale_parts<T: Scalar>(point: [usize; 2], element: &mut T, factors: &[T::Real], parts: Parts) {
    if is_in(point, parts) {
        *element = element.scale(factors[point[1]]);
    }
}

fn scale_columns<S: Space, T: Scalar>(
    a: &mut Matrix<S, T>,
    factor: impl Fn(usize) -> f64 + Sync,
    parts: Parts,
) -> Result<()> {
    let space = a.space().clone();
    let range = [a.rows(), a.cols()];
    let factors = Vector::from_fn(&space, a.cols(), |j| T::Real::from_f64(factor(j)))?;
    parallel_for(&space, range, scale_parts(a, &factors, parts).label("scale columns"))
}

fn unit_near<R: Real>(size: R) -> f64 {
    if size == R::ZERO { 1.0 } else { nearest_power_of_two::<R>(size.to_f64()) }
}

/// Runs a factorisation in which scaling a column scales only that column of the upper triangle
/// that it leaves.
pub(super) fn by_unit_columns<S: Space, T: Scalar, R>(
    a: &mut Matrix<S, T>,
    factorise: impl FnOnce(&mut Matrix<S, T>) -> Result<R>,
) -> Result<R> {
    let units: Vec<_> = columns::norm_inf(a)?.into_vec()?.into_iter().map(unit_near).collect();
    scale_columns(a, |j| units[j].recip(), WHOLE)?;
    let outcome = factorise(a)?;
    scale_columns(a, |j| units[j], UPPER).map(|()| outcome)
}

/// Runs a decomposition in which scaling the matrix scales only its values.
pub(super) fn by_unit_matrix<S: Space, T: Scalar, R>(
    a: &mut Matrix<S, T>,
    values: &mut Vector<S, T::Real>,
    decompose: impl FnOnce(&mut Matrix<S, T>, &mut Vector<S, T::Real>) -> Result<R>,
) -> Result<R> {
    let unit = unit_near(blas1::norm_inf(&columns::norm_inf(a)?)?);
    scale_columns(a, |_| unit.recip(), WHOLE)?;
    let outcome = decompose(a, values)?;
    blas1::scal(T::Real::from_f64(unit), values).map(|()| outcome)
}
