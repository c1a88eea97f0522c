//! Dense matrices as providers get them.
//!
//! The lines of two blocks of one matrix may alternate in memory, so these are addresses and never
//! slices.

use std::ops::Range;

use super::{Outcome, Span, SpanMut};
use crate::{Element, Layout};

/// Where element `(i, j)` of a dense matrix lies in its span: at `i·row + j·col`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Strided {
    /// The distance between rows.
    pub row: usize,
    /// The distance between columns.
    pub col: usize,
}

/// A dense matrix that is read. A transpose is the same elements in the other layout.
#[derive(Clone, Copy, Debug)]
pub struct Dense<'a, T> {
    /// From the first element to the last, gaps included.
    pub(crate) extent: Span<'a, T>,
    pub(crate) shape: (usize, usize),
    pub(crate) layout: Layout,
    pub(crate) stride: usize,
    pub(crate) conjugates: bool,
}

/// A dense matrix that is written. It reads as a [`Dense`] that does not conjugate.
#[derive(Debug)]
pub struct DenseMut<'a, T>(pub(crate) Dense<'a, T>);

impl<'a, T: Element> Dense<'a, T> {
    /// A vector as one column.
    pub fn column(elements: Span<'a, T>) -> Self {
        Self::packed(elements, (elements.len(), 1), Layout::ColMajor)
    }

    /// A matrix without gaps.
    ///
    /// # Panics
    ///
    /// If the shape has another number of elements.
    pub fn packed(elements: Span<'a, T>, shape: (usize, usize), layout: Layout) -> Self {
        assert_eq!(Some(elements.len()), shape.0.checked_mul(shape.1));
        let stride = if layout == Layout::ColMajor { shape.0 } else { shape.1 };
        Self { extent: elements, shape, layout, stride, conjugates: false }
    }

    /// The numbers of rows and columns.
    #[inline]
    pub fn shape(self) -> (usize, usize) {
        self.shape
    }

    /// Whether rows or columns are contiguous.
    #[inline]
    pub fn layout(self) -> Layout {
        self.layout
    }

    /// BLAS's leading dimension, which is at least 1.
    #[inline]
    pub fn stride(self) -> usize {
        self.stride.max(1)
    }

    /// The distances between rows and between columns.
    #[inline]
    pub fn strides(self) -> Strided {
        match self.layout {
            Layout::RowMajor => Strided { row: self.stride, col: 1 },
            Layout::ColMajor => Strided { row: 1, col: self.stride },
        }
    }

    /// Whether each element stands for its conjugate. It is false for real types.
    #[inline]
    pub fn conjugates(self) -> bool {
        self.conjugates
    }

    /// The address of the first element, in its own memory.
    #[inline]
    pub fn as_ptr(self) -> *const T {
        self.extent.as_ptr()
    }

    /// The address of the first element, or a refusal if that is device memory.
    #[inline]
    pub fn host(self) -> Outcome<*const T> {
        self.extent.ensure_on_host().map(|()| self.as_ptr())
    }

    /// The memory from the first element to the last, for a device's kernel.
    ///
    /// # Safety
    ///
    /// The gaps between lines may be somebody else's. They must not be read, nor be part of a
    /// slice.
    pub unsafe fn extent(self) -> Span<'a, T> {
        self.extent
    }

    /// The transpose.
    #[inline]
    #[must_use]
    pub fn transposed(self) -> Self {
        Self { shape: (self.shape.1, self.shape.0), layout: self.layout.other(), ..self }
    }

    /// A block.
    ///
    /// # Panics
    ///
    /// If it does not lie inside.
    #[must_use]
    pub fn block(self, rows: Range<usize>, cols: Range<usize>) -> Self {
        assert!(rows.end <= self.shape.0 && cols.end <= self.shape.1);
        let Strided { row, col } = self.strides();
        let positions = match rows.is_empty() || cols.is_empty() {
            true => 0..0,
            false => {
                rows.start * row + cols.start * col..(rows.end - 1) * row + (cols.end - 1) * col + 1
            }
        };
        let extent = self.extent.get(positions).expect("a matrix lies within its extent");
        Self { extent, shape: (rows.len(), cols.len()), ..self }
    }
}

impl<'a, T: Element> DenseMut<'a, T> {
    /// A vector as one column.
    pub fn column(elements: SpanMut<'a, T>) -> Self {
        Self(Dense::column(elements.into_shared()))
    }

    /// As [`Dense::packed`].
    pub fn packed(elements: SpanMut<'a, T>, shape: (usize, usize), layout: Layout) -> Self {
        Self(Dense::packed(elements.into_shared(), shape, layout))
    }

    /// The same column, as rows of one element.
    pub(crate) fn short_rows(elements: SpanMut<'a, T>) -> Self {
        let shape = (elements.shared().len(), 1);
        Self::packed(elements, shape, Layout::RowMajor)
    }

    /// The same elements, read-only.
    #[inline]
    pub fn shared(&self) -> Dense<'_, T> {
        self.0
    }

    /// The same elements, for a shorter time.
    #[inline]
    pub fn reborrow(&mut self) -> DenseMut<'_, T> {
        DenseMut(self.0)
    }

    /// The address of the first element, in its own memory.
    #[inline]
    pub fn as_mut_ptr(&mut self) -> *mut T {
        self.0.as_ptr().cast_mut()
    }

    /// # Safety
    ///
    /// As for [`Dense::extent`].
    pub unsafe fn extent(self) -> SpanMut<'a, T> {
        // SAFETY: the elements are borrowed mutably, and the caller keeps out of the gaps.
        unsafe { self.0.extent.assume_exclusive() }
    }

    /// The transpose.
    #[inline]
    #[must_use]
    pub fn transposed(self) -> Self {
        Self(self.0.transposed())
    }

    /// The rows before `middle`, and the rest.
    ///
    /// # Panics
    ///
    /// If there are fewer rows.
    pub fn split_rows(self, middle: usize) -> (Self, Self) {
        let (rows, cols) = self.0.shape;
        (Self(self.0.block(0..middle, 0..cols)), Self(self.0.block(middle..rows, 0..cols)))
    }
}
