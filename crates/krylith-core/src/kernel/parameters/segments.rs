//! Parameters of which each item has a stretch of elements.

use std::marker::PhantomData;

use super::dense::row_stride;
use super::{Argument, Bound, Parameter, Segment, SuitsItem, SuitsTeam};
use crate::backend::Span;
use crate::kernel::launch::{Binding, Item};
use crate::kernel::{MinAt, parallel_reduce};
use crate::language::source::Source;
use crate::{
    AsVector, AsVectorMut, CrsMatrix, Element, GraphRef, Index, Matrix, MatrixMut, Result, Scalar,
    Space, Tensor, TensorMut, VectorMut, VectorRef, bail, ensure, kernel,
};

/// A vector cut at offsets, so that item `i` may write `offsets[i]..offsets[i + 1]`.
///
/// ```
/// use krylith::kernel::Segments;
/// use krylith::prelude::*;
///
/// #[kernel]
/// fn number(i: usize, own: &mut [u32]) {
///     for k in 0..own.len() {
///         own[k] = i as u32;
///     }
/// }
///
/// let space = Serial::new()?;
/// let (offsets, mut owners) = (Vector::from_slice(&space, &[0, 2, 2, 3])?, Vector::zeros(&space, 3)?);
/// parallel_for(&space, 3, number(Segments::new(&offsets, &mut owners)?))?;
/// assert_eq!(owners.as_slice(), [0, 0, 2]);
/// # Ok::<(), krylith::Error>(())
/// ```
#[derive(Debug)]
pub struct Segments<'a, S: Space, T: Element> {
    elements: VectorMut<'a, S, T>,
    offsets: Span<'a, u8>,
    cut: Cut,
    count: usize,
}

/// Memory of the given length that each item or team has to itself, and finds zeroed. On a GPU a
/// team's is shared memory, while all that a kernel asks for fits in 32 KiB for a block.
#[derive(Clone, Copy, Debug)]
pub struct Scratch<T>(usize, PhantomData<T>);

impl<T: Element> Scratch<T> {
    /// `len` elements.
    pub fn new(len: usize) -> Self {
        Self(len, PhantomData)
    }
}

/// How an item finds its stretch. `parameters.hpp` has the same numbers.
#[derive(Clone, Copy, Debug)]
#[repr(u32)]
enum Cut {
    Rows = 0,
    Offsets32 = 1,
    Offsets64 = 2,
    Scratch = 3,
}

/// 0 where an offset is negative, or is above the next one or `len`.
#[kernel]
fn is_in_order<I: Index>(k: usize, offsets: &[I], len: usize) -> u8 {
    let limit = if k + 1 < offsets.len() { offsets[k + 1].to_usize().min(len) } else { len };
    (offsets[k].to_usize() <= limit) as u8
}

impl<'a, S: Space, T: Element> Segments<'a, S, T> {
    /// Checks, on the space, that the offsets rise and lie within `elements`. That waits for a GPU.
    pub fn new<I: Index>(
        offsets: &'a impl AsVector<S, I>,
        elements: &'a mut impl AsVectorMut<S, T>,
    ) -> Result<Self> {
        let offsets = offsets.view().local();
        let elements = elements.view_mut();
        let space = elements.space;
        let len = elements.len();
        ensure!(!offsets.is_empty(), Structure, "there are no offsets; `n` segments have `n + 1`");
        let order = is_in_order(offsets, len).label("segment offsets");
        if let Some((0, k)) = parallel_reduce(space, offsets.len(), MinAt, order)? {
            bail!(
                Structure,
                "offset {k} is negative, above the next one, or beyond the {len} elements"
            );
        }
        // SAFETY: that was the check.
        Ok(unsafe { Self::valid(offsets, elements) })
    }

    /// Cuts as `graph` cuts its entries, which needs no check.
    pub fn like_rows<I: Index>(
        graph: impl Into<GraphRef<'a, S, I>>,
        elements: &'a mut impl AsVectorMut<S, T>,
    ) -> Result<Self> {
        let graph = graph.into();
        let entries = graph.nnz();
        let elements = elements.view_mut();
        ensure!(
            entries == elements.len(),
            Shape,
            "the graph has {entries} entries, and the vector {}",
            elements.len()
        );
        graph.space().backend().ensure_shares_memory(elements.space.backend(), "segments")?;
        // SAFETY: a graph's offsets rise to its number of entries.
        Ok(unsafe { Self::valid(graph.offsets(), elements) })
    }

    /// # Safety
    ///
    /// There must be offsets, which rise, lie within `elements`, and are in the same memory.
    pub(crate) unsafe fn valid<I: Index>(
        offsets: VectorRef<'a, S, I>,
        elements: VectorMut<'a, S, T>,
    ) -> Self {
        let cut = if size_of::<I>() == 4 { Cut::Offsets32 } else { Cut::Offsets64 };
        Self { elements, offsets: offsets.span.bytes(), cut, count: offsets.len() - 1 }
    }
}

/// What a launch holds of any kind of stretches.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Stretches<T, const FOR_TEAM: bool> {
    start: *mut T,
    offsets: *const u8,
    /// The elements between rows, or the bytes in front of this part of the scratch memory.
    stride: usize,
    len: usize,
    cut: Cut,
}

impl<T: Element, const FOR_TEAM: bool> Stretches<T, FOR_TEAM> {
    /// # Safety
    ///
    /// As for [`Parameter::lend`].
    #[inline(always)]
    unsafe fn of(&self, Item { point: [i], scratch }: Item<1>) -> *mut [T] {
        // SAFETY: the item has a row or two offsets, which were checked, and its scratch memory has
        // this part.
        unsafe {
            let between = |start: usize, end: usize| (self.start.add(start), end - start);
            let (narrow, wide) = (self.offsets.cast::<i32>(), self.offsets.cast::<i64>());
            let (start, len) = match self.cut {
                Cut::Rows => (self.start.add(i * self.stride), self.len),
                Cut::Offsets32 => between(*narrow.add(i) as usize, *narrow.add(i + 1) as usize),
                Cut::Offsets64 => between(*wide.add(i) as usize, *wide.add(i + 1) as usize),
                Cut::Scratch => {
                    let start = scratch.add(self.stride).cast::<T>();
                    start.write_bytes(0, self.len);
                    (start, self.len)
                }
            };
            std::ptr::slice_from_raw_parts_mut(start, len)
        }
    }
}

// SAFETY: C++'s `Stretches` has these fields.
unsafe impl<T: Element, const FOR_TEAM: bool> Bound for Stretches<T, FOR_TEAM> {
    fn bound_type(source: &mut Source) -> String {
        format!("Stretches<{}, {FOR_TEAM}>", T::device_type(source))
    }
}

/// What can be cut into stretches that do not overlap.
///
/// # Safety
///
/// The stretches must be apart, and borrowed mutably for `'a`.
pub unsafe trait IntoStretches<'a, S, T> {
    fn cut<const FOR_TEAM: bool>(
        self,
        binding: &mut Binding<'a, S>,
    ) -> Result<Stretches<T, FOR_TEAM>>;
}

// SAFETY: rows, rising offsets and scratch give each item its own elements.
unsafe impl<'a, 'b: 'a, S: Space, T: Element> IntoStretches<'a, S, T> for Segments<'b, S, T> {
    fn cut<const FOR_TEAM: bool>(
        self,
        binding: &mut Binding<'a, S>,
    ) -> Result<Stretches<T, FOR_TEAM>> {
        use crate::IntoTensorMut;
        let start =
            binding.admit(self.elements.into_tensor_mut().into_shared())?.span.as_ptr().cast_mut();
        binding.limit(&[self.count]);
        Ok(Stretches { start, offsets: self.offsets.as_ptr(), stride: 0, len: 0, cut: self.cut })
    }
}

// SAFETY: rows, rising offsets and scratch give each item its own elements.
unsafe impl<'a, S: Space, T: Element> IntoStretches<'a, S, T> for &'a mut Segments<'_, S, T> {
    fn cut<const FOR_TEAM: bool>(
        self,
        binding: &mut Binding<'a, S>,
    ) -> Result<Stretches<T, FOR_TEAM>> {
        let Segments { offsets, cut, count, .. } = *self;
        Segments { elements: self.elements.view_mut(), offsets, cut, count }.cut(binding)
    }
}

// SAFETY: rows, rising offsets and scratch give each item its own elements.
unsafe impl<'a, S: Space, T: Scalar, I: Index> IntoStretches<'a, S, T>
    for &'a mut CrsMatrix<S, T, I>
{
    fn cut<const FOR_TEAM: bool>(
        self,
        binding: &mut Binding<'a, S>,
    ) -> Result<Stretches<T, FOR_TEAM>> {
        let (graph, values) = self.parts_mut();
        // SAFETY: a graph's offsets rise to its number of entries.
        unsafe { Segments::valid(graph.offsets(), values) }.cut(binding)
    }
}

// SAFETY: rows, rising offsets and scratch give each item its own elements.
unsafe impl<'a, S: Space, T: Element> IntoStretches<'a, S, T> for Scratch<T> {
    fn cut<const FOR_TEAM: bool>(
        self,
        binding: &mut Binding<'a, S>,
    ) -> Result<Stretches<T, FOR_TEAM>> {
        let start = std::ptr::null_mut();
        let stride = binding.reserve_scratch(self.0.saturating_mul(size_of::<T>()))?;
        Ok(Stretches { start, offsets: std::ptr::null(), stride, len: self.0, cut: Cut::Scratch })
    }
}

macro_rules! rows {
    ($($matrix:ty),*) => {$(
        // SAFETY: rows, rising offsets and scratch give each item its own elements.
        unsafe impl<'a, S: Space, T: Element> IntoStretches<'a, S, T> for $matrix {
            fn cut<const FOR_TEAM: bool>(self, binding: &mut Binding<'a, S>) -> Result<Stretches<T, FOR_TEAM>> {
                let matrix = binding.admit(crate::IntoTensorMut::into_tensor_mut(self).into_shared())?;
                let [rows, len] = matrix.extents();
                let start = matrix.span.as_ptr().cast_mut();
                binding.limit(&[rows]);
                Ok(Stretches { start, offsets: std::ptr::null(), stride: row_stride(matrix)?, len, cut: Cut::Rows })
            }
        }
    )*};
}

rows!(&'a mut Matrix<S, T>, MatrixMut<'a, S, T>, &'a mut MatrixMut<'_, S, T>);
rows!(&'a mut Tensor<S, T, 2>, TensorMut<'a, S, T, 2>, &'a mut TensorMut<'_, S, T, 2>);

macro_rules! stretches {
    ($($referent:ty: $for_team:literal, $suits:ident;)*) => {$(
        // SAFETY: stretches do not overlap.
        unsafe impl<T: Element> Parameter<1> for &'static mut $referent {
            type Bound = Stretches<T, $for_team>;
            type Lent = *mut [T];
            type Given<'x> = &'x mut $referent;

            #[inline(always)]
            unsafe fn lend(bound: &Self::Bound, item: Item<1>) -> *mut [T] {
                // SAFETY: the caller's promise.
                unsafe { bound.of(item) }
            }

            #[inline(always)]
            unsafe fn give(lent: &mut *mut [T]) -> Self::Given<'_> {
                // SAFETY: this item alone has these elements. A `Segment` is transparent over them.
                unsafe { &mut *(*lent as *mut $referent) }
            }
        }

        // SAFETY: each kind limits the range to its number of stretches.
        #[diagnostic::do_not_recommend]
        unsafe impl<'a, S: Space, T: Element, A: IntoStretches<'a, S, T>> Argument<'a, S, &'static mut $referent, 1> for A {
            fn bind(self, binding: &mut Binding<'a, S>) -> Result<Stretches<T, $for_team>> {
                self.cut(binding)
            }
        }

        impl<T> $suits for &mut $referent {}
    )*};
}

stretches! {
    [T]: false, SuitsItem;
    Segment<T>: true, SuitsTeam;
}
