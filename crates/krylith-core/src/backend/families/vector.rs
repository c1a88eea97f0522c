//! The families for vectors and arrays.

use super::ABSENT;
use crate::backend::{Outcome, Provider, Span, SpanMut, Strided};
use crate::element::{SortKey, Summand};
use crate::{Element, Scalar, device_struct};

device_struct! {
    /// A copy between dense matrices, as lines that are contiguous in the target.
    #[derive(Clone, Copy, Debug)]
    pub struct Lines {
        /// The number of lines.
        pub count: usize,
        /// The elements in each.
        pub len: usize,
        /// The distance between lines in the source.
        pub x_across: usize,
        /// The distance between a line's elements in the source.
        pub x_along: usize,
        /// The distance between lines in the target.
        pub y_across: usize,
    }
}

impl Lines {
    /// The lines of [`Movement::copy_strided`]'s operands.
    pub fn new((rows, cols): (usize, usize), from: Strided, to: Strided) -> Self {
        assert!(to.col == 1 || to.row == 1, "the target has no contiguous lines");
        if to.col == 1 && (to.row > 1 || cols == 1) {
            Self { count: rows, len: cols, x_across: from.row, x_along: from.col, y_across: to.row }
        } else {
            Self { count: cols, len: rows, x_across: from.col, x_along: from.row, y_across: to.col }
        }
    }
}

/// Filling and copying, for every element type.
pub trait Movement<T: Element>: Provider {
    /// `y = value`.
    fn fill(&self, value: T, y: SpanMut<'_, T>) -> Outcome<()> {
        Err(ABSENT)
    }

    /// `y = x`.
    fn copy(&self, x: Span<'_, T>, y: SpanMut<'_, T>) -> Outcome<()> {
        Err(ABSENT)
    }

    /// `Y = X` for non-empty matrices. One stride of `y` is 1; strides of `x` may be zero.
    fn copy_strided(
        &self,
        shape: (usize, usize),
        x: (Span<'_, T>, Strided),
        y: (SpanMut<'_, T>, Strided),
    ) -> Outcome<()> {
        Err(ABSENT)
    }
}

/// Prefix sums.
pub trait Scan<T: Summand>: Provider {
    /// Replaces each element by the sum of those before it, and of itself if `inclusive`.
    fn scan(&self, x: SpanMut<'_, T>, inclusive: bool) -> Outcome<()> {
        Err(ABSENT)
    }
}

/// Elements of any type, which a sort moves without looking at them.
#[derive(Debug)]
pub struct Payload<'a> {
    bytes: SpanMut<'a, u8>,
    width: usize,
}

impl<'a> Payload<'a> {
    /// Forgets the type of `elements`.
    pub fn new<T: Element>(elements: SpanMut<'a, T>) -> Self {
        // SAFETY: no element type has padding, and `into_bytes` keeps the elements valid.
        Self { bytes: unsafe { elements.cast() }, width: size_of::<T>() }
    }

    /// The bytes in an element: 1, 2, 4, 8 or 16.
    pub fn width(&self) -> usize {
        self.width
    }

    /// The elements' bytes.
    ///
    /// # Safety
    ///
    /// Only whole elements of the original type may be stored in them.
    pub unsafe fn into_bytes(self) -> SpanMut<'a, u8> {
        self.bytes
    }
}

/// Sorting.
pub trait Sort<K: SortKey>: Provider {
    /// Sorts `keys` stably, and permutes `payload` likewise.
    fn sort(&self, keys: SpanMut<'_, K>, payload: Option<Payload<'_>>) -> Outcome<()> {
        Err(ABSENT)
    }
}

/// Two sums over a vector `y`, with no guard against overflow.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SquaredNorms<T: Scalar> {
    /// `Σ |yᵢ|²`.
    pub plain: T::Real,
    /// `Σ wᵢ·|yᵢ|²`, which equals `plain` when there are no weights.
    pub weighted: T,
}

/// Vector arithmetic. [`crate::blas1`] defines each operation; results here are local to the rank.
#[expect(missing_docs, reason = "each method is documented by the function of its name")]
pub trait Blas1<T: Scalar>: Provider {
    fn dot(&self, x: Span<'_, T>, y: Span<'_, T>) -> Outcome<T> {
        Err(ABSENT)
    }

    fn dot_unconjugated(&self, x: Span<'_, T>, y: Span<'_, T>) -> Outcome<T> {
        Err(ABSENT)
    }

    /// Takes at most [`MAX_GROUP`](crate::blas1::MAX_GROUP) vectors.
    fn dots(&self, xs: &[Span<'_, T>], y: Span<'_, T>, results: &mut [T]) -> Outcome<()> {
        Err(ABSENT)
    }

    fn norm1(&self, x: Span<'_, T>) -> Outcome<T::Real> {
        Err(ABSENT)
    }

    fn asum(&self, x: Span<'_, T>) -> Outcome<T::Real> {
        Err(ABSENT)
    }

    /// `x` is not empty.
    fn iamax(&self, x: Span<'_, T>) -> Outcome<usize> {
        Err(ABSENT)
    }

    fn swap(&self, x: SpanMut<'_, T>, y: SpanMut<'_, T>) -> Outcome<()> {
        Err(ABSENT)
    }

    fn rot(&self, x: SpanMut<'_, T>, y: SpanMut<'_, T>, c: T::Real, s: T) -> Outcome<()> {
        Err(ABSENT)
    }

    /// `T` is real, and `h` is the whole matrix, row after row.
    fn rotm(&self, x: SpanMut<'_, T>, y: SpanMut<'_, T>, h: [[T; 2]; 2]) -> Outcome<()> {
        Err(ABSENT)
    }

    fn norm2(&self, x: Span<'_, T>) -> Outcome<T::Real> {
        Err(ABSENT)
    }

    fn norm_inf(&self, x: Span<'_, T>) -> Outcome<T::Real> {
        Err(ABSENT)
    }

    fn scal(&self, alpha: T, x: SpanMut<'_, T>) -> Outcome<()> {
        Err(ABSENT)
    }

    fn axpby(&self, alpha: T, x: Span<'_, T>, beta: T, y: SpanMut<'_, T>) -> Outcome<()> {
        Err(ABSENT)
    }

    fn update(
        &self,
        x: (T, Span<'_, T>),
        y: (T, Span<'_, T>),
        gamma: T,
        z: SpanMut<'_, T>,
    ) -> Outcome<()> {
        Err(ABSENT)
    }

    /// Takes at most [`MAX_GROUP`](crate::blas1::MAX_GROUP) terms.
    fn axpys(&self, terms: &[(T, Span<'_, T>)], y: SpanMut<'_, T>) -> Outcome<()> {
        Err(ABSENT)
    }

    fn multiply(&self, w: Span<'_, T>, x: Span<'_, T>, y: SpanMut<'_, T>) -> Outcome<()> {
        Err(ABSENT)
    }

    fn invert(&self, x: SpanMut<'_, T>) -> Outcome<Option<usize>> {
        Err(ABSENT)
    }

    /// `alpha` may be zero.
    fn axpy_norms(
        &self,
        alpha: T,
        x: Span<'_, T>,
        y: SpanMut<'_, T>,
        weights: Option<Span<'_, T>>,
    ) -> Outcome<SquaredNorms<T>> {
        Err(ABSENT)
    }

    /// Both coefficients may be zero, and `p` is always read.
    fn advance(
        &self,
        x: (T, SpanMut<'_, T>),
        p: (T, SpanMut<'_, T>),
        z: Span<'_, T>,
        weights: Option<Span<'_, T>>,
    ) -> Outcome<()> {
        Err(ABSENT)
    }
}
