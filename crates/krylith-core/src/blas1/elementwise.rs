//! Functions of one element at a time. A vector goes through the kernels for matrices, as one
//! column.

use super::{aligned, columns, ensure_compatible};
use crate::backend::Blas1;
use crate::backend::Operation;
use crate::{AsVector, AsVectorMut, MatrixMut, MatrixRef, Result, Scalar, Space};

/// `yᵢ = |xᵢ|`, the modulus.
pub fn abs<S: Space, T: Scalar>(
    x: &impl AsVector<S, T>,
    y: &mut impl AsVectorMut<S, T::Real>,
) -> Result<()> {
    let (x, y) = (x.view(), y.view_mut());
    aligned("abs", x, y.view())?;
    columns::abs(&MatrixRef::from_column(x), &mut MatrixMut::from_column(y))
}

/// `yᵢ = 1/xᵢ`, which for zero is not finite. [`invert`](super::invert) works in place, and says
/// where that happens.
pub fn reciprocal<S: Space, T: Scalar>(
    x: &impl AsVector<S, T>,
    y: &mut impl AsVectorMut<S, T>,
) -> Result<()> {
    let (x, y) = (x.view(), y.view_mut());
    ensure_compatible("reciprocal", &x, &y)?;
    columns::reciprocal(&MatrixRef::from_column(x), &mut MatrixMut::from_column(y))
}

/// Exchanges the elements of two vectors.
pub fn swap<S: Space, T: Scalar>(
    x: &mut impl AsVectorMut<S, T>,
    y: &mut impl AsVectorMut<S, T>,
) -> Result<()> {
    let (mut x, mut y) = (x.view_mut(), y.view_mut());
    ensure_compatible("swap", &x, &y)?;
    match y.space.backend().try_dispatch::<dyn Blas1<T>, _>(Operation::Swap, |p| {
        p.swap(x.span.reborrow(), y.span.reborrow())
    })? {
        Some(()) => Ok(()),
        None => columns::swap(&mut MatrixMut::from_column(x), &mut MatrixMut::from_column(y)),
    }
}
