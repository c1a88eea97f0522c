//! `x[i]` and `x[a..b]`, with a fault in place of a panic.

#![allow(missing_docs, reason = "only the macros name these")]

use std::slice::SliceIndex;

use super::fault::{Checked, ensure_index, ensure_range};

/// What `[]` may write to.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot write through `[]` to `{Self}`",
    note = "take the element as `&mut T`, or its row as `&mut [T]`; a team writes with `set` or `team.update`"
)]
pub trait Writable<Position, T> {
    fn elements_mut(&mut self) -> &mut [T];
    fn element_mut(&mut self, position: Position) -> Checked<&mut T>;
}

impl<T> Writable<usize, T> for [T] {
    #[inline(always)]
    fn elements_mut(&mut self) -> &mut [T] {
        self
    }

    #[inline(always)]
    fn element_mut(&mut self, position: usize) -> Checked<&mut T> {
        ensure_index(position, self.len())?;
        Ok(&mut self[position])
    }
}

pub trait Indexed {
    type Position: Copy;
    type Element;

    fn __at(&self, position: Self::Position) -> Checked<&Self::Element>;

    #[inline(always)]
    fn __at_mut(&mut self, position: Self::Position) -> Checked<&mut Self::Element>
    where
        Self: Writable<Self::Position, Self::Element>,
    {
        self.element_mut(position)
    }
}

impl<T> Indexed for [T] {
    type Position = usize;
    type Element = T;

    #[inline(always)]
    fn __at(&self, position: usize) -> Checked<&T> {
        ensure_index(position, self.len())?;
        Ok(&self[position])
    }
}

/// What has its elements side by side.
pub trait Sliced {
    type Element;

    fn __elements(&self) -> &[Self::Element];

    #[inline(always)]
    fn __part(&self, (start, end): (usize, Option<usize>)) -> Checked<&[Self::Element]> {
        let elements = self.__elements();
        let end = end.unwrap_or(elements.len());
        ensure_range(start, end, elements.len())?;
        Ok(&elements[start..end])
    }

    #[inline(always)]
    fn __part_mut(&mut self, (start, end): (usize, Option<usize>)) -> Checked<&mut [Self::Element]>
    where
        Self: Writable<usize, Self::Element>,
    {
        let elements = self.elements_mut();
        let end = end.unwrap_or(elements.len());
        ensure_range(start, end, elements.len())?;
        Ok(&mut elements[start..end])
    }

    #[inline(always)]
    fn __swap_elements(&mut self, one: usize, other: usize) -> Checked<()>
    where
        Self: Writable<usize, Self::Element>,
    {
        let elements = self.elements_mut();
        ensure_index(one, elements.len())?;
        ensure_index(other, elements.len())?;
        elements.swap(one, other);
        Ok(())
    }
}

impl<T> Sliced for [T] {
    type Element = T;

    #[inline(always)]
    fn __elements(&self) -> &[T] {
        self
    }
}

/// The methods of slices and arrays, under the names by which kernels call them.
pub trait SliceMethods<T>: AsRef<[T]> {
    #[inline(always)]
    fn __len(&self) -> usize {
        self.as_ref().len()
    }

    #[inline(always)]
    fn __is_empty(&self) -> bool {
        self.as_ref().is_empty()
    }

    /// # Safety
    ///
    /// The position must be in bounds.
    #[inline(always)]
    unsafe fn __get_unchecked<'a, P: SliceIndex<[T]>>(&'a self, position: P) -> &'a P::Output
    where
        T: 'a,
    {
        // SAFETY: the caller's promise.
        unsafe { self.as_ref().get_unchecked(position) }
    }
}

impl<T> SliceMethods<T> for [T] {}
