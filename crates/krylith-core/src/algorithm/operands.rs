//! The untyped forms of operands.

use super::Capabilities;
use crate::backend::{CrsArgs, Span, SpanMut};
use crate::{AnyCrsRef, Element, GraphRef, Result, Scalar, Space, Vector, VectorMut, VectorRef};

/// [`blas1::invert`](crate::blas1::invert), which returns the position that it would name.
pub fn invert<S: Space, T: Scalar>(x: VectorMut<'_, S, T>) -> Result<Option<usize>> {
    crate::blas1::invert_elements(x)
}

/// A vector's elements, for a crate that dispatches to a family of its own.
pub fn span<'a, S, T>(x: VectorRef<'a, S, T>) -> Span<'a, T> {
    x.span
}

/// A vector's elements, mutably.
pub fn span_mut<'a, S, T>(x: VectorMut<'a, S, T>) -> SpanMut<'a, T> {
    x.span
}

/// The entries in a graph's longest row.
pub fn longest_row<S, I>(graph: GraphRef<'_, S, I>) -> usize {
    graph.longest_row
}

/// A sparse matrix's arrays.
pub fn crs_args<'a, S, T>(a: AnyCrsRef<'a, S, T>) -> CrsArgs<'a, T> {
    a.args
}

/// Lets `edit` work on a vector's elements: in place on the host, and otherwise on a copy, which is
/// then written back.
pub fn edit_on_host<S: Space, T: Element, R>(
    mut x: VectorMut<'_, S, T>,
    edit: impl FnOnce(&mut [T]) -> R,
) -> Result<R> {
    if x.space.has_host_memory() {
        return Ok(edit(x.span.into_slice()));
    }
    let mut copy = x.to_vec()?;
    let outcome = edit(&mut copy);
    x.copy_from_slice(&copy).map(|()| outcome)
}

/// The converse of [`edit_on_host`]: lets `edit` work on a slice as a vector of `space`.
pub fn edit_on_space<S: Space, T: Element>(
    space: &S,
    x: &mut [T],
    edit: impl FnOnce(VectorMut<'_, S, T>) -> Result<()>,
) -> Result<()> {
    if space.has_host_memory() {
        return edit(VectorMut::new(space, x.into()));
    }
    let mut copy = Vector::from_slice(space, x)?;
    edit(copy.slice_mut(..)?)?;
    copy.copy_to_slice(x)
}
