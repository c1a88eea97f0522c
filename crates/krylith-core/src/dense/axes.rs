//! Index arithmetic of tensors.

use std::ops::{Range, RangeBounds};

use super::shape::resolve;
use crate::{Layout, Result, bail, ensure};

/// A tensor without its elements. No two points have the same position.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Axes<const N: usize> {
    pub(super) extents: [usize; N],
    pub(super) strides: [usize; N],
    pub(super) layout: Layout,
}

/// The indices from the fastest to the slowest.
fn fastest_first<const N: usize>(layout: Layout) -> [usize; N] {
    std::array::from_fn(|k| if layout == Layout::ColMajor { k } else { N - 1 - k })
}

impl<const N: usize> Axes<N> {
    /// Axes with no gaps.
    pub(super) fn packed(extents: [usize; N], layout: Layout) -> Result<Self> {
        const { assert!(N > 0, "a tensor has at least one index") };
        let mut strides = [0; N];
        let mut len = 1usize;
        for axis in fastest_first::<N>(layout) {
            (strides[axis], len) = (len, len.saturating_mul(extents[axis]));
        }
        if len > isize::MAX as usize {
            bail!(OutOfMemory, "a tensor of extents {extents:?} does not fit in memory");
        }
        Ok(Self { extents, strides, layout })
    }

    /// Packed axes over exactly `len` elements.
    pub(super) fn over(extents: [usize; N], layout: Layout, len: usize) -> Result<Self> {
        let axes = Self::packed(extents, layout)?;
        ensure!(
            len == axes.len(),
            Shape,
            "a tensor of extents {extents:?} has {} elements, not {len}",
            axes.len()
        );
        Ok(axes)
    }

    pub(super) fn len(self) -> usize {
        self.extents.iter().fold(1, |len, &extent| len.saturating_mul(extent))
    }

    /// Whether the elements lie as those of a new tensor in `layout` would.
    pub(super) fn is_packed(self, layout: Layout) -> bool {
        let agrees = |packed: Self| {
            (0..N).all(|k| self.extents[k] < 2 || self.strides[k] == packed.strides[k])
        };
        self.len() == 0 || Self::packed(self.extents, layout).is_ok_and(agrees)
    }

    #[inline]
    pub(super) fn position(self, point: [usize; N]) -> Option<usize> {
        let is_inside = point.iter().zip(self.extents).all(|(&index, extent)| index < extent);
        is_inside
            .then(|| point.iter().zip(self.strides).map(|(index, stride)| index * stride).sum())
    }

    /// The point at a position of packed axes.
    #[inline]
    pub(super) fn point(self, position: usize) -> [usize; N] {
        std::array::from_fn(|axis| position / self.strides[axis] % self.extents[axis])
    }

    /// A box's axes, and the positions from its first element to its last.
    pub(super) fn block(
        self,
        ranges: [impl RangeBounds<usize>; N],
    ) -> Result<(Self, Range<usize>)> {
        let (mut block, mut first) = (self, [0; N]);
        for (axis, range) in ranges.into_iter().enumerate() {
            let range = resolve(range, self.extents[axis], "indices");
            let range = range.map_err(|error| error.within(format_args!("axis {axis}")))?;
            (first[axis], block.extents[axis]) = (range.start, range.len());
        }
        let last = block.position(block.extents.map(|extent| extent.wrapping_sub(1)));
        let extent =
            self.position(first).zip(last).map_or(0..0, |(start, last)| start..start + last + 1);
        Ok((block, extent))
    }

    /// The axes of the elements whose index along `axis` is `index`.
    pub(super) fn section<const M: usize>(
        self,
        axis: usize,
        index: usize,
    ) -> Result<(Axes<M>, Range<usize>)> {
        const { assert!(M + 1 == N && M > 0, "a section has one index fewer, and at least one") };
        ensure!(axis < N, Shape, "a tensor of {N} indices has no axis {axis}; they count from 0");
        ensure!(
            index < self.extents[axis],
            Shape,
            "axis {axis} of {:?} has no index {index}",
            self.extents
        );
        let ranges =
            std::array::from_fn(|k| if k == axis { index..index + 1 } else { 0..self.extents[k] });
        let (Self { extents, strides, layout }, extent) = self.block(ranges)?;
        let without = |all: [usize; N]| std::array::from_fn(|k| all[k + usize::from(k >= axis)]);
        Ok((Axes { extents: without(extents), strides: without(strides), layout }, extent))
    }
}
