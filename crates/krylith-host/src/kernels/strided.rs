//! A dense matrix as the kernels reach it.

use krylith_core::backend::{Dense, DenseMut, Outcome, Strided};
use krylith_core::{Element, Scalar};

/// The address of a matrix that the running call borrows. Tasks that write it keep to elements of
/// their own.
#[derive(Clone, Copy)]
pub(super) struct Grid<T> {
    start: *mut T,
    pub(super) rows: usize,
    pub(super) cols: usize,
    pub(super) strides: Strided,
    pub(super) conjugates: bool,
}

// SAFETY: a grid is an address, and every access through it is `unsafe`.
unsafe impl<T: Element> Sync for Grid<T> {}

impl<T: Scalar> Grid<T> {
    pub(super) fn of(matrix: Dense<'_, T>) -> Outcome<Self> {
        let (rows, cols) = matrix.shape();
        let start = matrix.host()?.cast_mut();
        Ok(Self { start, rows, cols, strides: matrix.strides(), conjugates: matrix.conjugates() })
    }

    pub(super) fn of_mut(matrix: DenseMut<'_, T>) -> Outcome<Self> {
        Self::of(matrix.shared())
    }

    /// Row-major over `elements`.
    pub(super) fn packed(elements: &mut [T], (rows, cols): (usize, usize)) -> Self {
        Self {
            start: elements.as_mut_ptr(),
            rows,
            cols,
            strides: Strided { row: cols, col: 1 },
            conjugates: false,
        }
    }

    /// Without the rows before `first`.
    pub(super) fn below(self, first: usize) -> Self {
        Self { start: self.address(first, 0), rows: self.rows - first, ..self }
    }

    pub(super) fn transposed(self) -> Self {
        let strides = Strided { row: self.strides.col, col: self.strides.row };
        Self { rows: self.cols, cols: self.rows, strides, ..self }
    }

    /// The same with strides that the compiler can see, if it is one column with no gaps.
    #[inline(always)]
    pub(super) fn as_vector(&self) -> Option<Self> {
        (self.cols == 1 && self.strides.row == 1)
            .then_some(Self { strides: Strided { row: 1, col: 0 }, ..*self })
    }

    /// Whether the elements of a row are side by side.
    #[inline(always)]
    pub(super) fn has_whole_rows(&self) -> bool {
        self.strides.col == 1 || self.cols == 1
    }

    #[inline(always)]
    pub(super) fn address(&self, i: usize, j: usize) -> *mut T {
        self.start.wrapping_add(i * self.strides.row + j * self.strides.col)
    }

    /// The element, conjugated if the matrix is.
    ///
    /// # Safety
    ///
    /// It must exist, and no other task may be writing it.
    #[inline(always)]
    pub(super) unsafe fn get(&self, i: usize, j: usize) -> T {
        // SAFETY: the caller's promise.
        let stored = unsafe { *self.address(i, j) };
        if T::IS_COMPLEX && self.conjugates { stored.conj() } else { stored }
    }
}

/// `factor·value`. A complex 1 would make NaNs of infinities.
#[inline(always)]
pub(super) fn scaled<T: Scalar>(factor: T, value: T) -> T {
    if T::IS_COMPLEX && factor.im() == Scalar::ZERO {
        value.scale(factor.re())
    } else {
        factor * value
    }
}

/// `α·sum + β·old`, where `old` is not read if `β` is zero.
#[inline(always)]
pub(super) fn blended<T: Scalar>([alpha, beta]: [T; 2], sum: T, old: impl FnOnce() -> T) -> T {
    if beta == T::ZERO { scaled(alpha, sum) } else { scaled(alpha, sum) + scaled(beta, old()) }
}
