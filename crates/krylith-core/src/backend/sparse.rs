//! Sparse matrices as providers get them and make them.

use std::any::Any;
use std::sync::Arc;

use super::{Buffer, Notes, Span, SpanMut};
use crate::{Element, Index, Result};

/// A compressed list of lists, with its index type as a run-time tag.
#[derive(Clone, Copy, Debug)]
#[expect(missing_docs, reason = "list `i` is `ids[offsets[i]..offsets[i + 1]]` in both variants")]
pub enum Indices<'a> {
    I32 { offsets: Span<'a, i32>, ids: Span<'a, i32> },
    I64 { offsets: Span<'a, i64>, ids: Span<'a, i64> },
}

impl<'a> Indices<'a> {
    /// Tags two arrays with their index type.
    #[inline]
    pub fn new<I: Index>(offsets: Span<'a, I>, ids: Span<'a, I>) -> Self {
        let narrow = || Some(Self::I32 { offsets: offsets.typed()?, ids: ids.typed()? });
        let wide = || Some(Self::I64 { offsets: offsets.typed()?, ids: ids.typed()? });
        narrow().or_else(wide).expect("an index is `i32` or `i64`")
    }

    /// The two arrays, if their type is `I`.
    #[inline]
    pub fn typed<I: Index>(self) -> Option<(Span<'a, I>, Span<'a, I>)> {
        match self {
            Self::I32 { offsets, ids } => offsets.typed().zip(ids.typed()),
            Self::I64 { offsets, ids } => offsets.typed().zip(ids.typed()),
        }
    }
}

/// A validated CSR matrix: offsets rise from zero to the number of values, and each row's columns
/// are in range and strictly increasing. Providers index unchecked, so that is what reaching one
/// promises.
#[derive(Clone, Copy, Debug)]
pub struct CrsArgs<'a, T> {
    pub(crate) shape: (usize, usize),
    pub(crate) indices: Indices<'a>,
    pub(crate) values: Span<'a, T>,
    pub(crate) longest_row: usize,
    /// Absent if the graph is the caller's own arrays.
    pub(crate) notes: Option<&'a Notes>,
}

impl<'a, T: Element> CrsArgs<'a, T> {
    /// The numbers of rows and columns.
    pub fn shape(&self) -> (usize, usize) {
        self.shape
    }

    /// The row offsets and the columns.
    pub fn indices(&self) -> Indices<'a> {
        self.indices
    }

    /// The values.
    pub fn values(&self) -> Span<'a, T> {
        self.values
    }

    /// The most entries in any row.
    pub fn longest_row(&self) -> usize {
        self.longest_row
    }

    /// The matrix with its index type.
    pub fn typed(&self) -> TypedMatrix<'a, T> {
        let Self { shape, values, longest_row, .. } = *self;
        match self.indices {
            Indices::I32 { offsets, ids: columns } => TypedMatrix::I32(MatrixArgs {
                graph: GraphArgs { shape, offsets, columns, longest_row },
                values,
            }),
            Indices::I64 { offsets, ids: columns } => TypedMatrix::I64(MatrixArgs {
                graph: GraphArgs { shape, offsets, columns, longest_row },
                values,
            }),
        }
    }

    /// The note of type `N` that a provider left on the graph, if there is one.
    pub fn note<N: Any + Send + Sync>(&self) -> Option<Arc<N>> {
        self.notes?.get()
    }

    /// The note of type `N`, made on first use and dropped with the graph. A graph of the caller's
    /// own arrays keeps none, so there it is made each time.
    pub fn note_or<N: Any + Send + Sync>(
        &self,
        make: impl FnOnce() -> Result<N>,
    ) -> Result<Arc<N>> {
        match self.notes {
            Some(notes) => notes.get_or_make(make),
            None => make().map(Arc::new),
        }
    }
}

/// The operands of a [`Relaxation`](crate::algorithm::Relaxation), beside `A`, `x` and `y`.
#[derive(Clone, Copy, Debug)]
#[expect(missing_docs, reason = "that type's summary describes them")]
pub struct RelaxationArgs<'a, T> {
    pub alpha: T,
    /// Empty for the identity.
    pub weights: Span<'a, T>,
    pub b: Span<'a, T>,
    pub gamma: T,
    pub beta: T,
}

/// A matrix whose values are written.
#[derive(Debug)]
pub struct CrsArgsMut<'a, T>(pub(crate) CrsArgs<'a, T>);

impl<T: Element> CrsArgsMut<'_, T> {
    /// The same matrix, read-only.
    pub fn shared(&self) -> CrsArgs<'_, T> {
        self.0
    }

    /// The offsets and the columns, and the values.
    pub fn parts(&mut self) -> (Indices<'_>, SpanMut<'_, T>) {
        // SAFETY: the values came from a mutable borrow, and this borrows them again.
        (self.0.indices, unsafe { self.0.values.assume_exclusive() })
    }
}

/// A validated graph with its index type, for the families that make new graphs.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct GraphArgs<'a, I> {
    /// The numbers of rows and columns.
    pub shape: (usize, usize),
    /// Where each row starts, and then where the last one ends.
    pub offsets: Span<'a, I>,
    /// The column of each entry.
    pub columns: Span<'a, I>,
    /// The most entries in any row.
    pub longest_row: usize,
}

/// A [`GraphArgs`] with a value for each entry.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct MatrixArgs<'a, T, I> {
    /// The pattern.
    pub graph: GraphArgs<'a, I>,
    /// The values.
    pub values: Span<'a, T>,
}

impl<'a, T, I: Index> MatrixArgs<'a, T, I> {
    /// The same matrix without its index type, and without the notes on its graph.
    pub fn erased(self) -> CrsArgs<'a, T> {
        let GraphArgs { shape, offsets, columns, longest_row } = self.graph;
        let indices = Indices::new(offsets, columns);
        CrsArgs { shape, indices, values: self.values, longest_row, notes: None }
    }
}

/// A matrix of square, row-major blocks.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct BlockArgs<'a, T, I> {
    /// Which blocks are stored.
    pub graph: GraphArgs<'a, I>,
    /// The rows in a block.
    pub order: usize,
    /// The values, block after block.
    pub values: Span<'a, T>,
}

/// Triplets that lie inside a shape, in any order. There are as many of each part.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the type's summary describes them")]
pub struct TripletArgs<'a, T, I> {
    pub shape: (usize, usize),
    pub rows: Span<'a, I>,
    pub columns: Span<'a, I>,
    pub values: Span<'a, T>,
}

/// A matrix of either index type.
#[derive(Clone, Copy, Debug)]
#[expect(missing_docs, reason = "their types describe them")]
pub enum TypedMatrix<'a, T> {
    I32(MatrixArgs<'a, T, i32>),
    I64(MatrixArgs<'a, T, i64>),
}

/// A graph that a provider has made.
#[derive(Debug)]
pub struct NewGraph<I> {
    pub(crate) shape: (usize, usize),
    pub(crate) arrays: [Buffer<I>; 2],
    /// Absent until the graph has been checked.
    pub(crate) longest_row: Option<usize>,
}

impl<I: Index> NewGraph<I> {
    /// # Safety
    ///
    /// The arrays must lie in the provider's memory and satisfy a graph's invariant, with no row
    /// longer than `longest_row`.
    pub unsafe fn new(
        shape: (usize, usize),
        offsets: impl Into<Buffer<I>>,
        columns: impl Into<Buffer<I>>,
        longest_row: usize,
    ) -> Self {
        Self { shape, arrays: [offsets.into(), columns.into()], longest_row: Some(longest_row) }
    }

    /// What a vendor's library has made. Core checks it on the space before any kernel indexes by
    /// it.
    pub fn unchecked(
        shape: (usize, usize),
        offsets: impl Into<Buffer<I>>,
        columns: impl Into<Buffer<I>>,
    ) -> Self {
        Self { shape, arrays: [offsets.into(), columns.into()], longest_row: None }
    }

    /// Borrows the graph.
    pub fn args(&self) -> GraphArgs<'_, I> {
        let [offsets, columns] = self.arrays.each_ref().map(Buffer::span);
        let longest_row = self.longest_row.unwrap_or(columns.len());
        GraphArgs { shape: self.shape, offsets, columns, longest_row }
    }
}

/// A new graph, and an element for each of its entries.
pub type Made<I, E> = (NewGraph<I>, Buffer<E>);
