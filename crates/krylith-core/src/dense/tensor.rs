//! Arrays with any number of indices: owned, borrowed and mutably borrowed.

use std::fmt;
use std::ops::RangeBounds;

use super::axes::Axes;
use super::shape::Shape;
use super::vector::outside;
use crate::backend::{Span, SpanMut};
use crate::{
    AsMatrix, AsMatrixMut, AsVector, AsVectorMut, Element, HostSpace, Layout, Matrix, MatrixMut,
    MatrixRef, Result, Space, Vector, VectorMut, VectorRef, deep_copy,
};

/// An array with `N` indices in the memory of space `S`. In [`Layout::RowMajor`] the last index is
/// the fastest, and in [`Layout::ColMajor`] the first.
///
/// ```
/// use krylith::prelude::*;
///
/// let space = Serial::new()?;
/// let u = Tensor::from_fn(&space, [2, 3, 4], Layout::RowMajor, |[i, j, k]| (100 * i + 10 * j + k) as i32)?;
/// let inner = u.subview([0..2, 1..3, 1..3])?;
/// let face: TensorRef<_, _, 2> = inner.section(0, 1)?;
/// assert_eq!(face.to_vec(Layout::RowMajor)?, [111, 112, 121, 122]);
/// # Ok::<(), krylith::Error>(())
/// ```
pub struct Tensor<S, T, const N: usize> {
    elements: Vector<S, T>,
    axes: Axes<N>,
}

/// A borrowed tensor, or a part of one.
pub struct TensorRef<'a, S, T, const N: usize> {
    pub(crate) space: &'a S,
    pub(crate) span: Span<'a, T>,
    pub(super) axes: Axes<N>,
    /// Whether this is one rank's piece of a vector.
    pub(crate) is_distributed: bool,
}

/// A mutably borrowed tensor, or a part of one.
pub struct TensorMut<'a, S, T, const N: usize> {
    pub(super) space: &'a S,
    pub(super) span: SpanMut<'a, T>,
    pub(super) axes: Axes<N>,
    is_distributed: bool,
}

/// A borrowed vector, matrix or tensor, which has `N` indices.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a borrowed container of `{T}` with {N} index or indices",
    note = "pass a vector, a matrix or a tensor by reference"
)]
pub trait IntoTensor<'a, S, T, const N: usize> {
    /// Borrows the elements as a tensor.
    fn into_tensor(self) -> TensorRef<'a, S, T, N>;
}

/// A mutably borrowed vector, matrix or tensor, which has `N` indices.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a mutably borrowed container of `{T}` with {N} index or indices",
    note = "pass a vector, a matrix or a tensor as `&mut y`"
)]
pub trait IntoTensorMut<'a, S, T, const N: usize> {
    /// Borrows the elements as a mutable tensor.
    fn into_tensor_mut(self) -> TensorMut<'a, S, T, N>;
}

impl<S: Space, T: Element, const N: usize> Tensor<S, T, N> {
    /// A tensor of zeros.
    pub fn zeros(space: &S, extents: [usize; N], layout: Layout) -> Result<Self> {
        let axes = Axes::packed(extents, layout)?;
        Ok(Self { elements: Vector::zeros(space, axes.len())?, axes })
    }

    /// The tensor with `element(point)` at each point, computed on the host in parallel.
    pub fn from_fn(
        space: &S,
        extents: [usize; N],
        layout: Layout,
        element: impl Fn([usize; N]) -> T + Sync,
    ) -> Result<Self> {
        let axes = Axes::packed(extents, layout)?;
        Ok(Self {
            elements: Vector::from_fn(space, axes.len(), |position| element(axes.point(position)))?,
            axes,
        })
    }

    /// Takes over `elements`, which are in the order of `layout`.
    pub fn from_vector(
        elements: Vector<S, T>,
        extents: [usize; N],
        layout: Layout,
    ) -> Result<Self> {
        Ok(Self { axes: Axes::over(extents, layout, elements.len())?, elements })
    }

    /// All elements, in the order of the layout, for [`blas1`](crate::blas1) and the solvers.
    pub fn as_vector(&self) -> VectorRef<'_, S, T> {
        self.elements.view()
    }

    /// The elements as a mutable vector, in the order of memory.
    pub fn as_vector_mut(&mut self) -> VectorMut<'_, S, T> {
        self.elements.view_mut()
    }

    /// Turns the tensor into the vector of its elements, in the order of memory.
    pub fn into_vector(self) -> Vector<S, T> {
        self.elements
    }

    /// Borrows the elements.
    pub fn view(&self) -> TensorRef<'_, S, T, N> {
        self.elements.view().into_tensor().with_axes(self.axes)
    }

    /// Borrows the elements mutably.
    pub fn view_mut(&mut self) -> TensorMut<'_, S, T, N> {
        self.elements.view_mut().into_tensor_mut().with_axes(self.axes)
    }
}

impl<'a, S: Space, T: Element, const N: usize> TensorRef<'a, S, T, N> {
    /// Views a vector's elements, which are in the order of `layout`.
    pub fn from_vector(
        elements: VectorRef<'a, S, T>,
        extents: [usize; N],
        layout: Layout,
    ) -> Result<Self> {
        Ok(elements.into_tensor().with_axes(Axes::over(extents, layout, elements.len())?))
    }

    fn with_axes<const M: usize>(self, axes: Axes<M>) -> TensorRef<'a, S, T, M> {
        TensorRef { space: self.space, span: self.span, axes, is_distributed: self.is_distributed }
    }

    fn part<const M: usize>(
        self,
        (axes, extent): (Axes<M>, std::ops::Range<usize>),
    ) -> Result<TensorRef<'a, S, T, M>> {
        Ok(Self { span: self.span.get(extent).ok_or_else(outside)?, ..self }.with_axes(axes))
    }

    /// The elements, if they lie as those of a new tensor in `layout` would.
    pub fn packed(self, layout: Layout) -> Option<VectorRef<'a, S, T>> {
        let span = self.span.get(0..self.axes.len()).filter(|_| self.axes.is_packed(layout))?;
        Some(VectorRef::new(self.space, span))
    }
}

impl<'a, S: Space, T: Element, const N: usize> TensorMut<'a, S, T, N> {
    /// Views a vector's elements, which are in the order of `layout`.
    pub fn from_vector(
        elements: VectorMut<'a, S, T>,
        extents: [usize; N],
        layout: Layout,
    ) -> Result<Self> {
        let axes = Axes::over(extents, layout, elements.len())?;
        Ok(elements.into_tensor_mut().with_axes(axes))
    }

    /// Borrows the elements.
    pub fn view(&self) -> TensorRef<'_, S, T, N> {
        TensorRef {
            space: self.space,
            span: self.span.shared(),
            axes: self.axes,
            is_distributed: self.is_distributed,
        }
    }

    /// Borrows the elements mutably, for a shorter time.
    pub fn view_mut(&mut self) -> TensorMut<'_, S, T, N> {
        TensorMut { span: self.span.reborrow(), ..*self }
    }

    fn with_axes<const M: usize>(self, axes: Axes<M>) -> TensorMut<'a, S, T, M> {
        TensorMut { space: self.space, span: self.span, axes, is_distributed: self.is_distributed }
    }

    fn part<const M: usize>(
        self,
        (axes, extent): (Axes<M>, std::ops::Range<usize>),
    ) -> Result<TensorMut<'a, S, T, M>> {
        Ok(Self { span: self.span.get(extent).ok_or_else(outside)?, ..self }.with_axes(axes))
    }

    /// Gives up the mutable view for a shared one, whose address may still be written through.
    pub(crate) fn into_shared(self) -> TensorRef<'a, S, T, N> {
        let Self { space, span, axes, is_distributed } = self;
        TensorRef { space, span: span.into_shared(), axes, is_distributed }
    }

    /// The elements, if they lie as those of a new tensor in `layout` would.
    pub fn packed(self, layout: Layout) -> Option<VectorMut<'a, S, T>> {
        let span = self.span.get(0..self.axes.len()).filter(|_| self.axes.is_packed(layout))?;
        Some(VectorMut::new(self.space, span))
    }
}

impl<S, T: Copy, const N: usize> Clone for TensorRef<'_, S, T, N> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<S, T: Copy, const N: usize> Copy for TensorRef<'_, S, T, N> {}

/// The methods of every tensor, with the parameters of their counterpart for vectors.
macro_rules! reading_methods {
    ($type:ty, $($lifetime:lifetime)?, $life:lifetime, |$this:ident| $view:expr) => {
        impl<$($lifetime,)? S: Space, T: Element, const N: usize> $type {
            /// The space that holds the elements.
            pub fn space(&$this) -> &$life S {
                $view.space
            }

            /// The length along each index.
            pub fn extents(&self) -> [usize; N] {
                self.axes.extents
            }

            /// The distance between neighbours along each index, in elements.
            pub fn strides(&self) -> [usize; N] {
                self.axes.strides
            }

            /// Which end of the indices is the fastest.
            pub fn layout(&self) -> Layout {
                self.axes.layout
            }

            /// Borrows a box.
            pub fn subview(&$this, ranges: [impl RangeBounds<usize>; N]) -> Result<TensorRef<$life, S, T, N>> {
                $view.part($this.axes.block(ranges)?)
            }

            /// Borrows the elements whose index along `axis` is `index`. `M` is `N − 1`.
            pub fn section<const M: usize>(&$this, axis: usize, index: usize) -> Result<TensorRef<$life, S, T, M>> {
                $view.part($this.axes.section(axis, index)?)
            }

            /// Zeros with these extents and this layout, on the same space.
            pub fn zeros_like(&self) -> Result<Tensor<S, T, N>> {
                Tensor::zeros(self.space(), self.extents(), self.layout())
            }

            /// A packed copy in `layout`, on the same space.
            pub fn to_layout(&$this, layout: Layout) -> Result<Tensor<S, T, N>> {
                let mut copy = Tensor::zeros($this.space(), $this.extents(), layout)?;
                deep_copy($view, &mut copy).map(|()| copy)
            }

            /// A packed copy on another space.
            pub fn to_space<D: Space>(&$this, space: &D) -> Result<Tensor<D, T, N>> {
                let mut copy = Tensor::zeros(space, $this.extents(), $this.layout())?;
                deep_copy($view, &mut copy).map(|()| copy)
            }

            /// A copy of the elements on the host, in the order of `layout`.
            pub fn to_vec(&$this, layout: Layout) -> Result<Vec<T>> {
                match $view.packed(layout) {
                    Some(elements) => elements.to_vec(),
                    None => $this.to_layout(layout)?.elements.into_vec(),
                }
            }
        }

        impl<$($lifetime,)? S: HostSpace, T: Element, const N: usize> $type {
            /// The element at `point`, if there is one.
            pub fn get(&$this, point: [usize; N]) -> Option<T> {
                $view.span.element($this.axes.position(point)?)
            }
        }

        impl<$($lifetime,)? S: Space, T: Element, const N: usize> fmt::Debug for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                let extents = self.extents();
                let layout = self.layout();
                let space = self.space().name();
                write!(f, "{extents:?} {layout:?} tensor of {} on {space}", T::NAME)
            }
        }
    };
}

reading_methods!(Tensor<S, T, N>, , '_, |self| self.view());
reading_methods!(TensorRef<'a, S, T, N>, 'a, 'a, |self| *self);
reading_methods!(TensorMut<'_, S, T, N>, , '_, |self| self.view());

macro_rules! writing_methods {
    ($type:ty) => {
        impl<S: Space, T: Element, const N: usize> $type {
            /// Borrows a box mutably.
            pub fn subview_mut(
                &mut self,
                ranges: [impl RangeBounds<usize>; N],
            ) -> Result<TensorMut<'_, S, T, N>> {
                let block = self.axes.block(ranges)?;
                self.view_mut().part(block)
            }

            /// Borrows the elements whose index along `axis` is `index`, mutably. `M` is `N − 1`.
            pub fn section_mut<const M: usize>(
                &mut self,
                axis: usize,
                index: usize,
            ) -> Result<TensorMut<'_, S, T, M>> {
                let section = self.axes.section(axis, index)?;
                self.view_mut().part(section)
            }

            /// Sets every element to `value`.
            pub fn fill(&mut self, value: T) -> Result<()> {
                let source = Vector::filled(self.space(), 1, value)?;
                self.view_mut().assign(source.view().span, [0; N])
            }
        }

        impl<S: HostSpace, T: Element, const N: usize> $type {
            /// The element at `point`, mutably, if there is one.
            pub fn get_mut(&mut self, point: [usize; N]) -> Option<&mut T> {
                let position = self.axes.position(point)?;
                self.view_mut().span.into_element(position)
            }
        }
    };
}

writing_methods!(Tensor<S, T, N>);
writing_methods!(TensorMut<'_, S, T, N>);

fn line(len: usize) -> Axes<1> {
    Axes { extents: [len], strides: [1], layout: Layout::RowMajor }
}

fn plane(shape: Shape) -> Axes<2> {
    let strides = shape.strides();
    Axes {
        extents: [shape.rows, shape.cols],
        strides: [strides.row, strides.col],
        layout: shape.layout,
    }
}

macro_rules! conversions {
    ($trait:ident::$method:ident -> $view:ident: $($type:ty, $rank:tt $(const $parameter:ident)? => |$this:ident| $body:expr;)*) => {$(
        impl<'a, S: Space, T: Element, $(const $parameter: usize)?> $trait<'a, S, T, $rank> for $type {
            #[inline]
            fn $method($this) -> $view<'a, S, T, $rank> {
                $body
            }
        }
    )*};
}

conversions! { IntoTensor::into_tensor -> TensorRef:
    VectorRef<'a, S, T>, 1 => |self| {
        let is_distributed = self.communicator().is_some();
        TensorRef { space: self.space, span: self.span, axes: line(self.len()), is_distributed }
    };
    MatrixRef<'a, S, T>, 2 => |self| TensorRef { space: self.space, span: self.span, axes: plane(self.shape), is_distributed: false };
    TensorRef<'a, S, T, N>, N const N => |self| self;
    &'a Vector<S, T>, 1 => |self| self.view().into_tensor();
    &'a VectorRef<'_, S, T>, 1 => |self| (*self).into_tensor();
    &'a VectorMut<'_, S, T>, 1 => |self| self.view().into_tensor();
    &'a Matrix<S, T>, 2 => |self| self.view().into_tensor();
    &'a MatrixRef<'_, S, T>, 2 => |self| (*self).into_tensor();
    &'a MatrixMut<'_, S, T>, 2 => |self| self.view().into_tensor();
    &'a Tensor<S, T, N>, N const N => |self| self.view();
    &'a TensorRef<'_, S, T, N>, N const N => |self| *self;
    &'a TensorMut<'_, S, T, N>, N const N => |self| self.view();
}

conversions! { IntoTensorMut::into_tensor_mut -> TensorMut:
    VectorMut<'a, S, T>, 1 => |self| {
        let axes = line(self.len());
        let is_distributed = self.communicator().is_some();
        TensorMut { space: self.space, span: self.span, axes, is_distributed }
    };
    MatrixMut<'a, S, T>, 2 => |self| TensorMut { space: self.space, span: self.span, axes: plane(self.shape), is_distributed: false };
    TensorMut<'a, S, T, N>, N const N => |self| self;
    &'a mut Vector<S, T>, 1 => |self| self.view_mut().into_tensor_mut();
    &'a mut VectorMut<'_, S, T>, 1 => |self| self.view_mut().into_tensor_mut();
    &'a mut Matrix<S, T>, 2 => |self| self.view_mut().into_tensor_mut();
    &'a mut MatrixMut<'_, S, T>, 2 => |self| self.view_mut().into_tensor_mut();
    &'a mut Tensor<S, T, N>, N const N => |self| self.view_mut();
    &'a mut TensorMut<'_, S, T, N>, N const N => |self| self.view_mut();
}
