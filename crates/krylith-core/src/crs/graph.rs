//! The pattern of a sparse matrix.

use std::borrow::Cow;
use std::sync::Arc;

use super::{Stamp, validate};
use crate::backend::{Buffer, GraphArgs, Notes, Span};
use crate::{HostSpace, Index, Result, SourceIndex, Space, VectorRef, ensure};

/// Which entries a sparse matrix stores: row offsets and columns.
///
/// A graph is validated once and then never changes: its columns are in range, sorted within each
/// row and free of repeats. Cloning shares it, so many matrices can have one pattern.
///
/// ```
/// use krylith::prelude::*;
///
/// let space = Serial::new()?;
/// let graph: CrsGraph<_> = CrsGraph::from_parts(&space, (2, 3), vec![0, 2, 3], vec![0, 2, 1])?;
/// let mass = CrsMatrix::new(graph.clone(), Vector::filled(&space, 3, 1.0)?)?;
/// let stiffness = CrsMatrix::new(graph, Vector::filled(&space, 3, 2.0)?)?;
/// assert_eq!(mass.graph().row(0), Some(&[0, 2][..]));
/// assert_eq!(stiffness.get(1, 1), Some(2.0));
/// # Ok::<(), krylith::Error>(())
/// ```
#[derive(Clone)]
#[doc(alias("StaticCrsGraph", "sparsity pattern"))]
pub struct CrsGraph<S, I = i32> {
    pub(crate) space: S,
    pub(crate) shape: (usize, usize),
    pub(crate) stamp: Stamp,
    pub(crate) longest_row: usize,
    pub(crate) arrays: Arc<Arrays<I>>,
}

pub(crate) struct Arrays<I> {
    offsets: Buffer<I>,
    columns: Buffer<I>,
    pub(super) notes: Notes,
}

/// A borrowed graph: a [`CrsGraph`], or the caller's validated slices.
pub struct GraphRef<'a, S, I = i32> {
    pub(crate) space: &'a S,
    pub(crate) shape: (usize, usize),
    pub(crate) stamp: Stamp,
    pub(crate) offsets: Span<'a, I>,
    pub(crate) columns: Span<'a, I>,
    pub(crate) longest_row: usize,
    /// Absent if the arrays are the caller's own.
    pub(crate) owner: Option<&'a Arc<Arrays<I>>>,
}

impl<S: Space, I: Index> CrsGraph<S, I> {
    /// Takes over zero-based arrays whose rows are sorted and free of repeats.
    ///
    /// A host space keeps the allocations if `J` is as wide as `I`, so `u32` serves for `i32` and
    /// `usize` for `i64`.
    ///
    /// # Errors
    ///
    /// `Structure` unless the offsets rise from zero to the number of nonzeros, and the columns of
    /// each row are in range, sorted and distinct. `IndexOverflow` if the shape or the nonzeros do
    /// not fit `I`.
    pub fn from_parts<J: SourceIndex>(
        space: &S,
        shape: (usize, usize),
        offsets: Vec<J>,
        columns: Vec<J>,
    ) -> Result<Self> {
        let team = space.backend().team();
        validate::graph::<I, J>(team, shape, &offsets, &columns)?;
        let (offsets, columns) = (validate::adopt(team, offsets)?, validate::adopt(team, columns)?);
        // SAFETY: the arrays were just validated.
        unsafe { Self::from_valid(space, shape, offsets.into(), columns.into()) }
    }

    /// # Safety
    ///
    /// The arrays must satisfy the graph's invariant for `shape`.
    pub(crate) unsafe fn from_valid(
        space: &S,
        shape: (usize, usize),
        offsets: Cow<'_, [I]>,
        columns: Cow<'_, [I]>,
    ) -> Result<Self> {
        let backend = space.backend();
        let longest_row = validate::longest_row(backend.team(), &offsets);
        let arrays = [Buffer::new(backend, offsets)?, Buffer::new(backend, columns)?];
        Ok(Self::from_buffers(space, shape, longest_row, arrays))
    }

    pub(crate) fn from_buffers(
        space: &S,
        shape: (usize, usize),
        longest_row: usize,
        [offsets, columns]: [Buffer<I>; 2],
    ) -> Self {
        let arrays = Arc::new(Arrays { offsets, columns, notes: Notes::default() });
        Self { space: space.clone(), shape, stamp: Stamp::fresh(), longest_row, arrays }
    }

    /// The offsets and the columns on the host. A host space gives up its allocations, unless the
    /// graph is shared.
    pub fn into_parts(self) -> Result<(Vec<I>, Vec<I>)> {
        let backend = self.space.backend();
        match Arc::try_unwrap(self.arrays) {
            Ok(owned) => Ok((owned.offsets.into_vec(backend)?, owned.columns.into_vec(backend)?)),
            Err(shared) => {
                Ok((shared.offsets.span().to_vec(backend)?, shared.columns.span().to_vec(backend)?))
            }
        }
    }

    /// Borrows the graph.
    pub fn view(&self) -> GraphRef<'_, S, I> {
        let Self { ref space, shape, stamp, longest_row, ref arrays } = *self;
        let (offsets, columns) = (arrays.offsets.span(), arrays.columns.span());
        GraphRef { space, shape, stamp, offsets, columns, longest_row, owner: Some(arrays) }
    }
}

impl<'a, S: Space, I: Index> GraphRef<'a, S, I> {
    pub(crate) fn args(self) -> GraphArgs<'a, I> {
        let Self { shape, offsets, columns, longest_row, .. } = self;
        GraphArgs { shape, offsets, columns, longest_row }
    }

    /// The offsets and the columns on the host: in place on a host space, and otherwise copied.
    #[doc(hidden)]
    pub fn to_host(self) -> Result<[std::borrow::Cow<'a, [I]>; 2]> {
        let backend = self.space.backend();
        Ok([self.offsets.fetch(backend)?, self.columns.fetch(backend)?])
    }

    /// The graph, to keep. That of a [`CrsGraph`] is shared, and the caller's own arrays are
    /// copied.
    pub fn to_shared(self) -> Result<CrsGraph<S, I>> {
        let Self { space, shape, stamp, longest_row, owner: Some(arrays), .. } = self else {
            return self.to_space(self.space);
        };
        Ok(CrsGraph { space: space.clone(), shape, stamp, longest_row, arrays: Arc::clone(arrays) })
    }

    /// Validates zero-based, sorted arrays that are already on a space, and uses them in place.
    /// Arrays on a device are copied to the host for the check.
    ///
    /// Each call makes a new graph as far as plans are concerned, so keep the result.
    pub fn from_vectors(
        shape: (usize, usize),
        offsets: VectorRef<'a, S, I>,
        columns: VectorRef<'a, S, I>,
    ) -> Result<Self> {
        let space = offsets.space;
        let backend = offsets.space.backend();
        backend.ensure_shares_memory(columns.space.backend(), "new graph")?;
        let offsets = offsets.span;
        let columns = columns.span;
        let readable = offsets.fetch(backend)?;
        validate::graph::<I, I>(backend.team(), shape, &readable, &columns.fetch(backend)?)?;
        let longest_row = validate::longest_row(backend.team(), &readable);
        Ok(Self { space, shape, stamp: Stamp::fresh(), offsets, columns, longest_row, owner: None })
    }
}

impl<'a, S: HostSpace, I: Index> GraphRef<'a, S, I> {
    /// Validates the caller's zero-based, sorted arrays, and uses them in place. `J` must be as
    /// wide as `I`.
    ///
    /// Each call makes a new graph as far as plans are concerned, so keep the result.
    pub fn from_slices<J: SourceIndex>(
        space: &'a S,
        shape: (usize, usize),
        offsets: &'a [J],
        columns: &'a [J],
    ) -> Result<Self> {
        ensure!(
            (size_of::<I>(), align_of::<I>()) == (size_of::<J>(), align_of::<J>()),
            InvalidArgument,
            "{} indices cannot be borrowed as {}; choose the index type of the same width",
            std::any::type_name::<J>(),
            I::NAME
        );
        validate::graph::<I, J>(space.backend().team(), shape, offsets, columns)?;
        let [offsets, columns] = [offsets, columns].map(bytemuck::cast_slice::<J, I>);
        let longest_row = validate::longest_row(space.backend().team(), offsets);
        let (offsets, columns) = (offsets.into(), columns.into());
        Ok(Self { space, shape, stamp: Stamp::fresh(), offsets, columns, longest_row, owner: None })
    }
}

impl<'a, S: Space, I: Index> From<&'a CrsGraph<S, I>> for GraphRef<'a, S, I> {
    fn from(graph: &'a CrsGraph<S, I>) -> Self {
        graph.view()
    }
}

impl<S, I: Copy> Clone for GraphRef<'_, S, I> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<S, I: Copy> Copy for GraphRef<'_, S, I> {}

/// The methods of every graph. `$view` gives a `GraphRef` whose borrows last for `$life`.
macro_rules! reading_methods {
    ($type:ty, $($lifetime:lifetime)?, $life:lifetime, |$this:ident| $view:expr) => {
        impl<$($lifetime,)? S: Space, I: Index> $type {
            /// The space that holds the arrays.
            pub fn space(&$this) -> &$life S {
                $view.space
            }

            /// The number of rows.
            pub fn rows(&self) -> usize {
                self.shape.0
            }

            /// The number of columns.
            pub fn cols(&self) -> usize {
                self.shape.1
            }

            /// The numbers of rows and columns.
            pub fn shape(&self) -> (usize, usize) {
                self.shape
            }

            /// The number of stored entries.
            pub fn nnz(&$this) -> usize {
                $view.columns.len()
            }

            /// Where each row starts, and then where the last one ends.
            pub fn offsets(&$this) -> VectorRef<$life, S, I> {
                VectorRef::new($view.space, $view.offsets)
            }

            /// The column of each entry, row after row.
            pub fn columns(&$this) -> VectorRef<$life, S, I> {
                VectorRef::new($view.space, $view.columns)
            }

            /// A copy on another space.
            pub fn to_space<D: Space>(&$this, space: &D) -> Result<CrsGraph<D, I>> {
                let view = $view;
                let copy = |span| Buffer::imported(space.backend(), view.space.backend(), span);
                let arrays = [copy(view.offsets)?, copy(view.columns)?];
                Ok(CrsGraph::from_buffers(space, view.shape, view.longest_row, arrays))
            }
        }

        impl<$($lifetime,)? S: HostSpace, I: Index> $type {
            /// The columns of row `i`, if there is such a row.
            #[inline]
            pub fn row(&$this, i: usize) -> Option<&$life [I]> {
                let view = $view;
                view.columns.as_slice().get(view.extent(i)?)
            }
        }
    };
}

reading_methods!(CrsGraph<S, I>, , '_, |self| self.view());
reading_methods!(GraphRef<'a, S, I>, 'a, 'a, |self| *self);

impl<S: HostSpace, I: Index> GraphRef<'_, S, I> {
    /// The positions of row `i`'s entries.
    #[inline]
    pub(super) fn extent(self, i: usize) -> Option<std::ops::Range<usize>> {
        let [start, end] = self.offsets.as_slice().get(i..)?.first_chunk()?;
        Some(start.to_usize()..end.to_usize())
    }
}
