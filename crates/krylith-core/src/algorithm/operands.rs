//! The untyped forms of operands.

use crate::backend::{CrsArgs, Span, SpanMut};
use crate::{AnyCrsRef, GraphRef, Result, Scalar, Space, VectorMut, VectorRef};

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
