//! Checking that two vectors match, and the two operations that containers themselves need.

use crate::backend::{Movement, NativeOnly, Span};
use crate::{AsVector, AsVectorMut, Element, Result, Space, VectorRef, ensure};

/// `x`'s elements, if they can be combined one by one with `y`'s on this rank.
#[inline]
pub(crate) fn aligned<'a, S: Space, T: Element, U: Element>(
    operation: &str,
    x: VectorRef<'a, S, T>,
    y: VectorRef<'_, S, U>,
) -> Result<Span<'a, T>> {
    let (m, n) = (x.len(), y.len());
    ensure!(m == n, Shape, "{operation}: the vectors have lengths {m} and {n}");
    x.space.backend().ensure_shares_memory(y.space.backend(), operation)?;
    Ok(x.span)
}

/// `x`'s elements, if it is also distributed as `y` is. Operations check the very views that they
/// then use: a caller's `view` might not answer the same twice.
#[inline]
pub(crate) fn matching<'a, S: Space, T: Element>(
    operation: &str,
    x: VectorRef<'a, S, T>,
    y: VectorRef<'_, S, T>,
) -> Result<Span<'a, T>> {
    ensure!(
        x.distribution.same_as(y.distribution),
        Placement,
        "{operation}: the vectors are distributed differently; make work vectors with `zeros_like`"
    );
    aligned(operation, x, y)
}

/// `y = value`.
pub fn fill<S: Space, T: Element>(value: T, y: &mut impl AsVectorMut<S, T>) -> Result<()> {
    let mut y = y.view_mut();
    y.space
        .backend()
        .dispatch::<dyn Movement<T>, _>(NativeOnly("fill"), |p| p.fill(value, y.span.reborrow()))
}

/// `y = x`.
pub fn copy<S: Space, T: Element>(
    x: &impl AsVector<S, T>,
    y: &mut impl AsVectorMut<S, T>,
) -> Result<()> {
    let mut y = y.view_mut();
    let x = matching("copy", x.view(), y.view())?;
    y.space
        .backend()
        .dispatch::<dyn Movement<T>, _>(NativeOnly("copy"), |p| p.copy(x, y.span.reborrow()))
}
