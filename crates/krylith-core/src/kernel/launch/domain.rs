//! The ranges that parallel loops run over.

use std::ops::Range;

use crate::sealed::Sealed;
use crate::{Result, bail};

/// What a loop over `N` indices runs over: `n` or `a..b` for one index, and an array of either for
/// two or three.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a range for this kernel's {N} index or indices",
    note = "write `n` or `a..b` for one `usize` index, and `[nx, ny]` or `[1..nx, 1..ny]` for several"
)]
pub trait Domain<const N: usize>: Sealed {
    /// One place in it: `usize`, or an array of them.
    type Index;

    #[doc(hidden)]
    fn ranges(self) -> [Range<usize>; N];

    #[doc(hidden)]
    fn index(point: [usize; N]) -> Self::Index;
}

impl Sealed for Range<usize> {}
impl<const N: usize> Sealed for [usize; N] {}
impl<const N: usize> Sealed for [Range<usize>; N] {}

impl Domain<1> for usize {
    type Index = usize;

    fn ranges(self) -> [Range<usize>; 1] {
        [self].ranges()
    }

    fn index([index]: [usize; 1]) -> usize {
        index
    }
}

impl Domain<1> for Range<usize> {
    type Index = usize;

    fn ranges(self) -> [Self; 1] {
        [self]
    }

    fn index([index]: [usize; 1]) -> usize {
        index
    }
}

impl<const N: usize> Domain<N> for [usize; N] {
    type Index = Self;

    fn ranges(self) -> [Range<usize>; N] {
        self.map(|end| 0..end)
    }

    fn index(point: Self) -> Self {
        point
    }
}

impl<const N: usize> Domain<N> for [Range<usize>; N] {
    type Index = [usize; N];

    fn ranges(self) -> Self {
        self
    }

    fn index(point: [usize; N]) -> [usize; N] {
        point
    }
}

/// A box of points, and the order in which its items are numbered. `patterns.hpp` has the same.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub(super) struct Grid<const N: usize> {
    pub(super) start: [usize; N],
    pub(super) extents: [usize; N],
    pub(super) count: usize,
    pub(super) first_is_fastest: bool,
}

impl<const N: usize> Grid<N> {
    pub(super) fn new(ranges: [Range<usize>; N], first_is_fastest: bool) -> Result<Self> {
        let (start, extents) =
            (ranges.each_ref().map(|range| range.start), ranges.each_ref().map(Range::len));
        let count = extents.iter().fold(1usize, |count, &extent| count.saturating_mul(extent));
        if count > isize::MAX as usize {
            bail!(InvalidArgument, "the range {ranges:?} has more items than can be counted");
        }
        Ok(Self { start, extents, count, first_is_fastest: N > 1 && first_is_fastest })
    }

    /// The indices from the fastest to the slowest.
    #[inline(always)]
    pub(super) fn axes(&self) -> [usize; N] {
        std::array::from_fn(|k| if self.first_is_fastest { k } else { N - 1 - k })
    }

    /// The point of an item, which must exist.
    #[inline]
    pub(super) fn point(&self, mut item: usize) -> [usize; N] {
        let mut point = self.start;
        let axes = self.axes();
        for &axis in &axes[..N - 1] {
            point[axis] += item % self.extents[axis];
            item /= self.extents[axis];
        }
        point[axes[N - 1]] += item;
        point
    }

    /// A point's number in row-major order, whatever the order of the items.
    #[inline(always)]
    pub(super) fn position(&self, point: [usize; N]) -> usize {
        (0..N).fold(0, |position, axis| {
            position * self.extents[axis] + (point[axis] - self.start[axis])
        })
    }

    pub(super) fn point_at_position(&self, position: usize) -> [usize; N] {
        Self { first_is_fastest: false, ..*self }.point(position)
    }

    /// The index after the last along each axis.
    #[inline]
    pub(super) fn ends(&self) -> [usize; N] {
        std::array::from_fn(|axis| self.start[axis] + self.extents[axis])
    }
}
