//! Addresses in and out, for code that has its own CUDA, HIP, SYCL or C.

use super::shape::Shape;
use crate::backend::{Span, SpanMut};
use crate::{
    AsMatrix, AsMatrixMut, AsVector, AsVectorMut, Element, Layout, Matrix, MatrixMut, MatrixRef,
    Result, Space, Vector, VectorMut, VectorRef, ensure,
};

/// Refuses what cannot be the address of `len` elements. Returns the address to use, and whether it
/// is on the host.
fn checked<S: Space, T: Element>(space: &S, start: *const T, len: usize) -> Result<(*mut T, bool)> {
    let on_host = space.backend().queue().is_none();
    if len == 0 {
        return Ok((std::ptr::without_provenance_mut(size_of::<T>()), on_host));
    }
    // A device loads a complex number in one piece.
    let alignment = if on_host { align_of::<T>() } else { size_of::<T>() };
    ensure!(!start.is_null(), InvalidArgument, "the address of {len} elements is null");
    ensure!(
        start.addr().is_multiple_of(alignment),
        InvalidArgument,
        "the address {start:p} is not aligned to the {alignment} bytes that {} needs on {}",
        T::NAME,
        space.name()
    );
    ensure!(
        len <= isize::MAX as usize / size_of::<T>(),
        InvalidArgument,
        "an array of {len} elements of {} would exceed the address space",
        T::NAME
    );
    Ok((start.cast_mut(), on_host))
}

impl<'a, S: Space, T: Element> VectorRef<'a, S, T> {
    /// Uses `len` elements at an address in `space`'s memory, in place. A null or misaligned
    /// address is refused; on a device, elements are aligned to their size.
    ///
    /// # Safety
    ///
    /// The elements must be valid, and must not change or be freed, for `'a`. On a device that
    /// holds in the order of `space`'s stream: whatever wrote them comes before this call, and
    /// whatever next changes or frees them comes after the work that was queued with the view.
    pub unsafe fn from_raw_parts(space: &'a S, start: *const T, len: usize) -> Result<Self> {
        let (start, on_host) = checked(space, start, len)?;
        // SAFETY: the caller's promise.
        Ok(Self::new(space, unsafe { Span::from_raw_parts(start, len, on_host) }))
    }
}

impl<'a, S: Space, T: Element> VectorMut<'a, S, T> {
    /// Uses `len` elements at an address in `space`'s memory, in place and mutably.
    ///
    /// # Safety
    ///
    /// As for [`VectorRef::from_raw_parts`], and nothing else may read the elements either.
    pub unsafe fn from_raw_parts(space: &'a S, start: *mut T, len: usize) -> Result<Self> {
        let (start, on_host) = checked(space, start, len)?;
        // SAFETY: the caller's promise.
        Ok(Self::new(space, unsafe { SpanMut::from_raw_parts(start, len, on_host) }))
    }
}

impl<'a, S: Space, T: Element> MatrixRef<'a, S, T> {
    /// Views a vector's elements as a matrix. `stride` is the distance between the starts of rows
    /// (row-major) or columns (column-major): BLAS's leading dimension.
    pub fn from_vector(
        elements: VectorRef<'a, S, T>,
        shape: (usize, usize),
        layout: Layout,
        stride: usize,
    ) -> Result<Self> {
        let shape = Shape::strided(shape, layout, stride, elements.len())?;
        Ok(Self { space: elements.space, span: elements.span, shape })
    }
}

impl<'a, S: Space, T: Element> MatrixMut<'a, S, T> {
    /// Views a vector's elements as a mutable matrix, as [`MatrixRef::from_vector`] does.
    pub fn from_vector(
        elements: VectorMut<'a, S, T>,
        shape: (usize, usize),
        layout: Layout,
        stride: usize,
    ) -> Result<Self> {
        let shape = Shape::strided(shape, layout, stride, elements.len())?;
        Ok(Self { space: elements.space, span: elements.span, shape })
    }
}

macro_rules! addresses {
    (read $($type:ty),*; write $($mutable:ty),*) => {
        $(impl<S: Space, T: Element> $type {
            /// The address of the first element, in the space's memory. On a device, work that was
            /// queued may still be running: use it on the space's stream, or after a fence.
            pub fn as_ptr(&self) -> *const T {
                self.view().span.as_ptr()
            }
        })*
        $(impl<S: Space, T: Element> $mutable {
            /// The address of the first element, for writing, with the rules of `as_ptr`.
            pub fn as_mut_ptr(&mut self) -> *mut T {
                self.view_mut().span.as_mut_ptr()
            }
        })*
    };
}

addresses! {
    read Vector<S, T>, VectorRef<'_, S, T>, VectorMut<'_, S, T>,
        Matrix<S, T>, MatrixRef<'_, S, T>, MatrixMut<'_, S, T>;
    write Vector<S, T>, VectorMut<'_, S, T>, Matrix<S, T>, MatrixMut<'_, S, T>
}
