//! Views of an array whose parts different threads read and write at once.

use std::marker::PhantomData;
use std::ops::Range;

use crate::symbolic::Panel;

/// An array that tasks share. The schedule says who may touch which part.
pub(super) struct Shared<'a, T> {
    start: *mut T,
    len: usize,
    borrow: PhantomData<&'a mut [T]>,
}

// SAFETY: the methods' callers keep each element that is written to one thread.
unsafe impl<T: Send + Sync> Sync for Shared<'_, T> {}

impl<'a, T> Shared<'a, T> {
    pub(super) fn new(array: &'a mut [T]) -> Self {
        Self { start: array.as_mut_ptr(), len: array.len(), borrow: PhantomData }
    }

    #[inline(always)]
    fn start_of(&self, range: &Range<usize>) -> *mut T {
        assert!(range.start <= range.end && range.end <= self.len);
        self.start.wrapping_add(range.start)
    }

    /// # Safety
    ///
    /// Nothing may write these elements while the result lives.
    #[inline(always)]
    pub(super) unsafe fn read(&self, range: Range<usize>) -> &'a [T] {
        // SAFETY: the range has been checked, and the rest is the caller's promise.
        unsafe { std::slice::from_raw_parts(self.start_of(&range), range.len()) }
    }

    /// # Safety
    ///
    /// Nothing else may access these elements while the result lives.
    #[inline(always)]
    pub(super) unsafe fn write(&self, range: Range<usize>) -> &'a mut [T] {
        // SAFETY: the range has been checked, and the rest is the caller's promise.
        unsafe { std::slice::from_raw_parts_mut(self.start_of(&range), range.len()) }
    }

    /// Some rows of a panel, if this array is a factor.
    ///
    /// # Safety
    ///
    /// Nothing may write those rows while the result lives.
    #[inline(always)]
    pub(super) unsafe fn read_rows(&self, panel: &Panel, rows: Range<usize>) -> Block<'a, T> {
        let Panel { width, height, .. } = *panel;
        let start = self.start_of(&panel.values());
        Block { start, height, width, stride: height, borrow: PhantomData }.rows(rows)
    }

    /// # Safety
    ///
    /// Nothing else may access those rows while the result lives.
    #[inline(always)]
    pub(super) unsafe fn write_rows(&self, panel: &Panel, rows: Range<usize>) -> BlockMut<'a, T> {
        // SAFETY: the caller's promise.
        BlockMut(unsafe { self.read_rows(panel, rows) })
    }
}

/// A column-major matrix. The gaps between its columns may be another thread's.
pub(super) struct Block<'a, T> {
    start: *mut T,
    pub(super) height: usize,
    pub(super) width: usize,
    stride: usize,
    borrow: PhantomData<&'a T>,
}

impl<T> Clone for Block<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Block<'_, T> {}

impl<'a, T> Block<'a, T> {
    #[inline(always)]
    pub(super) fn rows(self, rows: Range<usize>) -> Self {
        assert!(rows.start <= rows.end && rows.end <= self.height);
        Self { start: self.start.wrapping_add(rows.start), height: rows.len(), ..self }
    }

    #[inline(always)]
    pub(super) fn columns(self, columns: Range<usize>) -> Self {
        assert!(columns.start <= columns.end && columns.end <= self.width);
        let start = self.start.wrapping_add(columns.start * self.stride);
        Self { start, width: columns.len(), ..self }
    }

    #[inline(always)]
    pub(super) fn column(self, j: usize) -> &'a [T] {
        // SAFETY: the column lies in the block, which nothing writes meanwhile.
        unsafe { std::slice::from_raw_parts(self.columns(j..j + 1).start, self.height) }
    }
}

/// A [`Block`] that nothing else accesses.
pub(super) struct BlockMut<'a, T>(Block<'a, T>);

impl<T> BlockMut<'_, T> {
    #[inline(always)]
    pub(super) fn view(&self) -> Block<'_, T> {
        self.0
    }

    #[inline(always)]
    pub(super) fn rows_mut(&mut self, rows: Range<usize>) -> BlockMut<'_, T> {
        BlockMut(self.0.rows(rows))
    }

    /// The columns before `j`, and the others.
    #[inline(always)]
    pub(super) fn split(&mut self, j: usize) -> [BlockMut<'_, T>; 2] {
        [BlockMut(self.0.columns(0..j)), BlockMut(self.0.columns(j..self.0.width))]
    }

    #[inline(always)]
    pub(super) fn column_mut(&mut self, j: usize) -> &mut [T] {
        // SAFETY: the column lies in the block, which is borrowed mutably.
        unsafe { std::slice::from_raw_parts_mut(self.0.columns(j..j + 1).start, self.0.height) }
    }

    /// Two different columns.
    #[inline(always)]
    pub(super) fn pair_mut(&mut self, [j, k]: [usize; 2]) -> [&mut [T]; 2] {
        assert_ne!(j, k);
        let (one, other) = (self.0.columns(j..j + 1).start, self.0.columns(k..k + 1).start);
        // SAFETY: both lie in the block, which is borrowed mutably, and they do not overlap.
        unsafe {
            [
                std::slice::from_raw_parts_mut(one, self.0.height),
                std::slice::from_raw_parts_mut(other, self.0.height),
            ]
        }
    }
}

impl<T> std::ops::Index<[usize; 2]> for BlockMut<'_, T> {
    type Output = T;

    #[inline(always)]
    fn index(&self, [i, j]: [usize; 2]) -> &T {
        &self.view().column(j)[i]
    }
}

impl<T> std::ops::IndexMut<[usize; 2]> for BlockMut<'_, T> {
    #[inline(always)]
    fn index_mut(&mut self, [i, j]: [usize; 2]) -> &mut T {
        &mut self.column_mut(j)[i]
    }
}
