//! Parameters from vectors, matrices and tensors.

use std::fmt;

use super::{Argument, Atomic, Bound, Parameter, SuitsItem, SuitsTeam, Unsynced, whole_parameter};
use crate::element::Summand;
use crate::kernel::Value;
use crate::kernel::launch::{Binding, Item};
use crate::language::fault::{Checked, ensure_index};
use crate::language::indexing::Indexed;
use crate::language::source::Source;
use crate::language::value::Stored;
use crate::{Element, IntoTensor, IntoTensorMut, Result, Space, TensorRef, ensure};

/// A whole vector, matrix or tensor inside a kernel, indexed as `u[[i, j, k]]`. Each index is
/// checked.
#[repr(C)]
pub struct View<T, const N: usize> {
    start: *const T,
    extents: [usize; N],
    strides: [usize; N],
}

#[krylith_macros::device_methods]
impl<T, const N: usize> View<T, N> {
    /// The length along each index.
    #[inline(always)]
    pub fn extents(&self) -> [usize; N] {
        self.extents
    }

    fn over<S: Space, E: Element>(tensor: TensorRef<'_, S, E, N>) -> Self {
        Self {
            start: tensor.span.as_ptr().cast(),
            extents: tensor.extents(),
            strides: tensor.strides(),
        }
    }
}

/// The distance of an element, which exists, from the first.
#[inline(always)]
unsafe fn offset<const N: usize>(point: [usize; N], strides: [usize; N]) -> usize {
    let mut offset = 0usize;
    for axis in 0..N {
        // SAFETY: the element lies in one allocation.
        offset = unsafe { offset.unchecked_add(point[axis].unchecked_mul(strides[axis])) };
    }
    offset
}

impl<T, const N: usize> Indexed for View<T, N> {
    type Position = [usize; N];
    type Element = T;

    #[inline(always)]
    fn __at(&self, point: [usize; N]) -> Checked<&T> {
        for (index, extent) in point.into_iter().zip(self.extents) {
            ensure_index(index, extent)?;
        }
        // SAFETY: the point is within the extents of a container that the launch borrows.
        Ok(unsafe { &*self.start.add(offset(point, self.strides)) })
    }
}

impl<T, const N: usize> fmt::Debug for View<T, N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("View").field("extents", &self.extents).finish_non_exhaustive()
    }
}

/// An element, or a cell around one.
pub trait Cell: Stored + 'static {}

impl<T: Element> Cell for T {}
impl<T: Summand> Cell for Atomic<T> {}
impl<T: Element> Cell for Unsynced<T> {}

whole_parameter!(<C: Cell; const M> View<C, M>, |source| format!("View<{}, {M}>", C::stored_type(source)));

/// What a launch holds of a whole vector.
#[repr(C)]
#[derive(Debug)]
pub struct Elements<C> {
    start: *const C,
    len: usize,
}

impl<C> Clone for Elements<C> {
    fn clone(&self) -> Self {
        Self { ..*self }
    }
}

impl<C> Elements<C> {
    fn over<S: Space, T: Element>(vector: TensorRef<'_, S, T, 1>) -> Result<Self> {
        let [len] = vector.extents();
        let [stride] = vector.strides();
        ensure!(
            len < 2 || stride == 1,
            Shape,
            "a slice has no gaps; take these elements as `&View<T, 1>`"
        );
        Ok(Self { start: vector.span.as_ptr().cast(), len })
    }
}

// SAFETY: a `Slice` is an address and a length.
unsafe impl<C: Cell> Bound for Elements<C> {
    fn bound_type(source: &mut Source) -> String {
        format!("Copied<Slice<{}>>", C::stored_type(source))
    }
}

// SAFETY: a shared reference writes only through cells.
unsafe impl<C: Cell, const N: usize> Parameter<N> for &'static [C] {
    type Bound = Elements<C>;
    type Lent = *const [C];
    type Given<'x> = &'x [C];

    #[inline(always)]
    unsafe fn lend(bound: &Elements<C>, _: Item<N>) -> *const [C] {
        std::ptr::slice_from_raw_parts(bound.start, bound.len)
    }

    #[inline(always)]
    unsafe fn give(lent: &mut *const [C]) -> &[C] {
        // SAFETY: the launch borrows these elements.
        unsafe { &**lent }
    }
}

macro_rules! whole_arguments {
    ($($cell:ty: $bound:ident, $into:ident::$method:ident $(.$shared:ident())?;)*) => {$(
        // SAFETY: a cell is laid out as its element, and is only made over elements that are
        // borrowed mutably.
        #[diagnostic::do_not_recommend]
        unsafe impl<'a, S: Space, T: $bound, A: $into<'a, S, T, 1>, const N: usize>
            Argument<'a, S, &'static [$cell], N> for A
        {
            fn bind(self, binding: &mut Binding<'a, S>) -> Result<Elements<$cell>> {
                Elements::over(binding.admit(self.$method()$(.$shared())?)?)
            }
        }

        // SAFETY: as above.
        #[diagnostic::do_not_recommend]
        unsafe impl<'a, S: Space, T: $bound, A: $into<'a, S, T, M>, const M: usize, const N: usize>
            Argument<'a, S, &'static View<$cell, M>, N> for A
        {
            fn bind(self, binding: &mut Binding<'a, S>) -> Result<super::Whole<View<$cell, M>>> {
                let tensor = binding.admit(self.$method()$(.$shared())?)?;
                if M == N {
                    binding.suggest_layout(tensor.layout());
                }
                Ok(super::Whole(View::over(tensor)))
            }
        }
    )*};
}

whole_arguments! {
    T: Element, IntoTensor::into_tensor;
    Atomic<T>: Summand, IntoTensorMut::into_tensor_mut.into_shared();
    Unsynced<T>: Element, IntoTensorMut::into_tensor_mut.into_shared();
}

/// An element, or an array of them at any depth.
///
/// # Safety
///
/// It must be laid out as its elements, with nothing between them.
pub unsafe trait Block: Value {
    type Element: Element;
}

// SAFETY: an element, like an array, has no padding.
unsafe impl<T: Element> Block for T {
    type Element = T;
}

// SAFETY: an element, like an array, has no padding.
unsafe impl<B: Block, const W: usize> Block for [B; W] {
    type Element = B::Element;
}

/// What a launch holds of a container of which each item has one block.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Own<B: Block, const N: usize, const WRITES: bool> {
    start: *mut B::Element,
    strides: [usize; N],
}

// SAFETY: C++'s `Own` has these fields.
unsafe impl<B: Block, const N: usize, const WRITES: bool> Bound for Own<B, N, WRITES> {
    fn bound_type(source: &mut Source) -> String {
        use crate::language::value::Local;
        format!(
            "Own<{}, {}, {N}, {WRITES}>",
            B::device_type(source),
            B::Element::device_type(source)
        )
    }
}

impl<T: Element, const N: usize, const WRITES: bool> Own<T, N, WRITES> {
    fn elements<'a, S: Space>(
        tensor: TensorRef<'a, S, T, N>,
        binding: &mut Binding<'a, S>,
    ) -> Result<Self> {
        binding.admit(tensor)?;
        binding.limit(&tensor.extents());
        binding.suggest_layout(tensor.layout());
        Ok(Self { start: tensor.span.as_ptr().cast_mut(), strides: tensor.strides() })
    }
}

/// The distance between a matrix's rows, which must have no gaps.
pub(super) fn row_stride<S: Space, T: Element>(matrix: TensorRef<'_, S, T, 2>) -> Result<usize> {
    let [_, width] = matrix.extents();
    let [between, within] = matrix.strides();
    ensure!(
        width < 2 || within == 1,
        Shape,
        "an item's row has no gaps; make the matrix row-major"
    );
    Ok(if width == 0 { 0 } else { between })
}

impl<B: Block, const WRITES: bool> Own<B, 1, WRITES> {
    fn rows<'a, S: Space>(
        matrix: TensorRef<'a, S, B::Element, 2>,
        binding: &mut Binding<'a, S>,
    ) -> Result<Self> {
        let [rows, width] = binding.admit(matrix)?.extents();
        let needed = size_of::<B>() / size_of::<B::Element>();
        ensure!(
            width == needed,
            Shape,
            "the kernel takes rows of {needed} elements, and these have {width}"
        );
        binding.limit(&[rows]);
        Ok(Self { start: matrix.span.as_ptr().cast_mut(), strides: [row_stride(matrix)?] })
    }
}

macro_rules! own {
    ($($writes:literal: $into:ident::$method:ident $(.$shared:ident())?, $($mutable:ident)?;)*) => {$(
        // SAFETY: no container has one element at two points.
        #[diagnostic::do_not_recommend]
        unsafe impl<B: Block, const N: usize> Parameter<N> for &'static $($mutable)? B {
            type Bound = Own<B, N, $writes>;
            type Lent = *mut B;
            type Given<'x> = &'x $($mutable)? B;

            #[inline(always)]
            unsafe fn lend(bound: &Self::Bound, item: Item<N>) -> *mut B {
                // SAFETY: the item is within the container's extents.
                unsafe { bound.start.add(offset(item.point, bound.strides)).cast() }
            }

            #[inline(always)]
            unsafe fn give(lent: &mut *mut B) -> Self::Given<'_> {
                // SAFETY: the launch borrows the block, and this item alone has it.
                unsafe { &$($mutable)? **lent }
            }
        }

        // SAFETY: the extents limit the range.
        #[diagnostic::do_not_recommend]
        unsafe impl<'a, S: Space, T: Element, A: $into<'a, S, T, N>, const N: usize>
            Argument<'a, S, &'static $($mutable)? T, N> for A
        {
            fn bind(self, binding: &mut Binding<'a, S>) -> Result<Own<T, N, $writes>> {
                Own::elements(self.$method()$(.$shared())?, binding)
            }
        }

        // SAFETY: the rows limit the range, and each is one block.
        #[diagnostic::do_not_recommend]
        unsafe impl<'a, S: Space, B: Block, A: $into<'a, S, B::Element, 2>, const W: usize>
            Argument<'a, S, &'static $($mutable)? [B; W], 1> for A
        {
            fn bind(self, binding: &mut Binding<'a, S>) -> Result<Own<[B; W], 1, $writes>> {
                Own::rows(self.$method()$(.$shared())?, binding)
            }
        }
    )*};
}

own! {
    false: IntoTensor::into_tensor, ;
    true: IntoTensorMut::into_tensor_mut.into_shared(), mut;
}

// On a device, each thread of a team works on a copy, and one of them stores it.
#[diagnostic::do_not_recommend]
impl<B: Block> SuitsTeam for &mut B {}
#[diagnostic::do_not_recommend]
impl<B: Block> SuitsItem for &mut B {}
