//! Dense matrices: owned, borrowed and mutably borrowed.

use std::ops::RangeBounds;

use super::shape::Shape;
use super::vector::outside;
use crate::backend::{Movement, NativeOnly, Span, SpanMut, Strided};
use crate::{
    AsVector, AsVectorMut, Element, HostSpace, Layout, Result, Space, Vector, VectorMut, VectorRef,
    ensure,
};

/// A dense matrix in the memory of space `S`, in either [`Layout`].
///
/// ```
/// use krylith::prelude::*;
///
/// let space = Serial::new()?;
/// let mut a = Matrix::from_fn(&space, (3, 3), Layout::ColMajor, |i, j| (10 * i + j) as f64)?;
/// a.submatrix_mut(1.., 1..)?.fill(0.0)?;
/// assert_eq!(a.column(1)?.as_slice(), [1.0, 0.0, 0.0]);
/// assert_eq!(a.transposed().get(0, 2), Some(20.0));
/// # Ok::<(), krylith::Error>(())
/// ```
pub struct Matrix<S, T> {
    elements: Vector<S, T>,
    shape: Shape,
}

/// A borrowed dense matrix: a [`Matrix`], a block or the transpose of one, or the caller's slice.
pub struct MatrixRef<'a, S, T> {
    pub(crate) space: &'a S,
    pub(crate) span: Span<'a, T>,
    pub(crate) shape: Shape,
}

/// A mutably borrowed dense matrix.
pub struct MatrixMut<'a, S, T> {
    pub(crate) space: &'a S,
    pub(crate) span: SpanMut<'a, T>,
    pub(crate) shape: Shape,
}

/// Anything that an operation can read as a dense matrix.
pub trait AsMatrix<S: Space, T: Element> {
    /// Borrows the elements.
    fn view(&self) -> MatrixRef<'_, S, T>;
}

/// Anything that an operation can write as a dense matrix.
pub trait AsMatrixMut<S: Space, T: Element>: AsMatrix<S, T> {
    /// Borrows the elements mutably.
    fn view_mut(&mut self) -> MatrixMut<'_, S, T>;
}

impl<S: Space, T: Element> Matrix<S, T> {
    /// A matrix of zeros.
    pub fn zeros(space: &S, shape: (usize, usize), layout: Layout) -> Result<Self> {
        let (shape, len) = Shape::packed(shape, layout)?;
        Ok(Self { elements: Vector::zeros(space, len)?, shape })
    }

    /// The matrix with `element(i, j)` in row `i` and column `j`, computed on the host in parallel.
    pub fn from_fn(
        space: &S,
        shape: (usize, usize),
        layout: Layout,
        element: impl Fn(usize, usize) -> T + Sync,
    ) -> Result<Self> {
        let (shape, len) = Shape::packed(shape, layout)?;
        let elements = Vector::from_fn(space, len, |position| {
            let (line, within) = (position / shape.stride, position % shape.stride);
            match layout {
                Layout::RowMajor => element(line, within),
                Layout::ColMajor => element(within, line),
            }
        })?;
        Ok(Self { elements, shape })
    }

    /// Takes over `elements`, which are in the order of `layout`. A host space keeps the
    /// allocation.
    pub fn from_vec(
        space: &S,
        shape: (usize, usize),
        layout: Layout,
        elements: Vec<T>,
    ) -> Result<Self> {
        let shape = Shape::over(shape, layout, elements.len())?;
        Ok(Self { elements: Vector::from_vec(space, elements)?, shape })
    }

    /// Takes over a vector's elements, which are in the order of `layout`.
    pub fn from_vector(
        elements: Vector<S, T>,
        shape: (usize, usize),
        layout: Layout,
    ) -> Result<Self> {
        Ok(Self { shape: Shape::over(shape, layout, elements.len())?, elements })
    }

    pub(crate) fn elements(&self) -> &Vector<S, T> {
        &self.elements
    }

    /// All elements, in the order of the matrix's layout, without a copy.
    pub fn into_vector(self) -> Vector<S, T> {
        self.elements
    }
}

impl<S: Space, T: Element> AsMatrixMut<S, T> for Matrix<S, T> {
    fn view_mut(&mut self) -> MatrixMut<'_, S, T> {
        let VectorMut { space, span, .. } = self.elements.view_mut();
        MatrixMut { space, span, shape: self.shape }
    }
}

impl<'a, S: Space, T: Element> MatrixRef<'a, S, T> {
    /// This rank's piece of a vector as a matrix of one column.
    pub fn from_column(column: VectorRef<'a, S, T>) -> Self {
        let rows = column.len();
        let shape = Shape { rows, cols: 1, layout: Layout::ColMajor, stride: rows };
        Self { space: column.space, span: column.span, shape }
    }
}

impl<'a, S: HostSpace, T: Element> MatrixRef<'a, S, T> {
    /// Uses the caller's elements in place, with the `stride` of [`Self::from_vector`].
    pub fn from_slice(
        space: &'a S,
        shape: (usize, usize),
        layout: Layout,
        stride: usize,
        elements: &'a [T],
    ) -> Result<Self> {
        Self::from_vector(VectorRef::from_slice(space, elements), shape, layout, stride)
    }
}

impl<S: Space, T: Element> AsMatrixMut<S, T> for MatrixMut<'_, S, T> {
    fn view_mut(&mut self) -> MatrixMut<'_, S, T> {
        MatrixMut { space: self.space, span: self.span.reborrow(), shape: self.shape }
    }
}

impl<'a, S: Space, T: Element> MatrixMut<'a, S, T> {
    /// This rank's piece of a vector as a matrix of one column.
    pub fn from_column(column: VectorMut<'a, S, T>) -> Self {
        let shape = MatrixRef::from_column(column.view()).shape;
        Self { space: column.space, span: column.span, shape }
    }

    /// The transpose, which is the same elements in the other layout.
    #[must_use]
    pub fn into_transposed(self) -> Self {
        Self { shape: self.shape.transposed(), ..self }
    }

    fn assign(mut self, source: Span<'_, T>, strides: Strided) -> Result<()> {
        let Shape { rows, cols, .. } = self.shape;
        if rows == 0 || cols == 0 {
            return Ok(());
        }
        self.space.backend().dispatch::<dyn Movement<T>, _>(NativeOnly("copy"), |provider| {
            let target = (self.span.reborrow(), self.shape.strides());
            provider.copy_strided((rows, cols), (source, strides), target)
        })
    }
}

impl<'a, S: HostSpace, T: Element> MatrixMut<'a, S, T> {
    /// Uses the caller's elements in place, as [`MatrixRef::from_slice`] does.
    pub fn from_slice(
        space: &'a S,
        shape: (usize, usize),
        layout: Layout,
        stride: usize,
        elements: &'a mut [T],
    ) -> Result<Self> {
        Self::from_vector(VectorMut::from_slice(space, elements), shape, layout, stride)
    }
}

impl<S, T: Copy> Clone for MatrixRef<'_, S, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<S, T: Copy> Copy for MatrixRef<'_, S, T> {}

impl<S: Space, T: Element> AsMatrix<S, T> for Matrix<S, T> {
    fn view(&self) -> MatrixRef<'_, S, T> {
        let VectorRef { space, span, .. } = self.elements.view();
        MatrixRef { space, span, shape: self.shape }
    }
}

impl<S: Space, T: Element> AsMatrix<S, T> for MatrixRef<'_, S, T> {
    fn view(&self) -> MatrixRef<'_, S, T> {
        *self
    }
}

impl<S: Space, T: Element> AsMatrix<S, T> for MatrixMut<'_, S, T> {
    fn view(&self) -> MatrixRef<'_, S, T> {
        MatrixRef { space: self.space, span: self.span.shared(), shape: self.shape }
    }
}

/// The methods of every dense matrix, with the parameters of their counterpart for vectors.
macro_rules! reading_methods {
    ($type:ty, $($lifetime:lifetime)?, $life:lifetime, |$this:ident| $view:expr) => {
        impl<$($lifetime,)? S: Space, T: Element> $type {
            /// The space that holds the elements.
            pub fn space(&$this) -> &$life S {
                $view.space
            }

            /// The number of rows.
            pub fn rows(&self) -> usize {
                self.shape.rows
            }

            /// The number of columns.
            pub fn cols(&self) -> usize {
                self.shape.cols
            }

            /// The numbers of rows and columns.
            pub fn shape(&self) -> (usize, usize) {
                (self.rows(), self.cols())
            }

            /// The order of the elements in memory.
            pub fn layout(&self) -> Layout {
                self.shape.layout
            }

            /// The distance between the starts of rows (row-major) or columns (column-major).
            pub fn stride(&self) -> usize {
                self.shape.stride
            }

            /// Borrows a block.
            pub fn submatrix(
                &$this,
                rows: impl RangeBounds<usize>,
                cols: impl RangeBounds<usize>,
            ) -> Result<MatrixRef<$life, S, T>> {
                let (view, (shape, extent)) = ($view, $this.shape.block(rows, cols)?);
                Ok(MatrixRef { span: view.span.get(extent).ok_or_else(outside)?, shape, ..view })
            }

            /// Borrows the transpose, which is the same elements in the other layout.
            pub fn transposed(&$this) -> MatrixRef<$life, S, T> {
                MatrixRef { shape: $this.shape.transposed(), ..$view }
            }

            /// Borrows column `j`, which must be contiguous, as it is in a column-major matrix.
            pub fn column(&$this, j: usize) -> Result<VectorRef<$life, S, T>> {
                let (view, extent) = ($view, $this.shape.contiguous(.., j..=j)?);
                Ok(VectorRef::new(view.space, view.span.get(extent).ok_or_else(outside)?))
            }

            /// Borrows row `i`, which must be contiguous, as it is in a row-major matrix.
            pub fn row(&$this, i: usize) -> Result<VectorRef<$life, S, T>> {
                let (view, extent) = ($view, $this.shape.contiguous(i..=i, ..)?);
                Ok(VectorRef::new(view.space, view.span.get(extent).ok_or_else(outside)?))
            }

            /// A packed copy on the same space.
            pub fn try_clone(&self) -> Result<Matrix<S, T>> {
                self.to_layout(self.layout())
            }

            /// A packed copy in `layout`, on the same space.
            pub fn to_layout(&self, layout: Layout) -> Result<Matrix<S, T>> {
                let mut copy = Matrix::zeros(self.space(), self.shape(), layout)?;
                copy.copy_from(self)?;
                Ok(copy)
            }

            /// A copy of the elements on the host, in the order of `layout`.
            pub fn to_vec(&self, layout: Layout) -> Result<Vec<T>> {
                self.to_layout(layout)?.elements.into_vec()
            }

            /// A packed copy on another space.
            pub fn to_space<D: Space>(&self, space: &D) -> Result<Matrix<D, T>> {
                Matrix::from_vec(space, self.shape(), self.layout(), self.to_vec(self.layout())?)
            }
        }

        impl<$($lifetime,)? S: HostSpace, T: Element> $type {
            /// The element in row `i` and column `j`, if there is one.
            pub fn get(&self, i: usize, j: usize) -> Option<T> {
                self.view().span.element(self.shape.position(i, j)?)
            }
        }
    };
}

reading_methods!(Matrix<S, T>, , '_, |self| self.view());
reading_methods!(MatrixRef<'a, S, T>, 'a, 'a, |self| *self);
reading_methods!(MatrixMut<'_, S, T>, , '_, |self| self.view());

macro_rules! writing_methods {
    ($type:ty) => {
        impl<S: Space, T: Element> $type {
            /// Borrows a block mutably.
            pub fn submatrix_mut(
                &mut self,
                rows: impl RangeBounds<usize>,
                cols: impl RangeBounds<usize>,
            ) -> Result<MatrixMut<'_, S, T>> {
                let (shape, extent) = self.shape.block(rows, cols)?;
                let view = self.view_mut();
                Ok(MatrixMut { span: view.span.get(extent).ok_or_else(outside)?, shape, ..view })
            }

            /// Borrows column `j` mutably. It must be contiguous.
            pub fn column_mut(&mut self, j: usize) -> Result<VectorMut<'_, S, T>> {
                let extent = self.shape.contiguous(.., j..=j)?;
                let view = self.view_mut();
                Ok(VectorMut::new(view.space, view.span.get(extent).ok_or_else(outside)?))
            }

            /// Borrows row `i` mutably. It must be contiguous.
            pub fn row_mut(&mut self, i: usize) -> Result<VectorMut<'_, S, T>> {
                let extent = self.shape.contiguous(i..=i, ..)?;
                let view = self.view_mut();
                Ok(VectorMut::new(view.space, view.span.get(extent).ok_or_else(outside)?))
            }

            /// Sets every element to `value`.
            pub fn fill(&mut self, value: T) -> Result<()> {
                let source = Vector::filled(self.space(), 1, value)?;
                self.view_mut().assign(source.view().span, Strided { row: 0, col: 0 })
            }

            /// Overwrites the elements with those of a matrix of the same shape, in any layout.
            pub fn copy_from(&mut self, source: &impl AsMatrix<S, T>) -> Result<()> {
                let source = source.view();
                let ((m, n), (p, q)) = (self.shape(), source.shape());
                ensure!((m, n) == (p, q), Shape, "cannot copy a {p}×{q} matrix into a {m}×{n} one");
                self.space().backend().ensure_shares_memory(source.space.backend(), "copy")?;
                self.view_mut().assign(source.span, source.shape.strides())
            }
        }

        impl<S: HostSpace, T: Element> $type {
            /// The element in row `i` and column `j`, mutably, if there is one.
            pub fn get_mut(&mut self, i: usize, j: usize) -> Option<&mut T> {
                let position = self.shape.position(i, j)?;
                self.view_mut().span.into_element(position)
            }
        }
    };
}

writing_methods!(Matrix<S, T>);
writing_methods!(MatrixMut<'_, S, T>);
