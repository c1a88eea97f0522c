//! Index arithmetic of dense containers.

use std::ops::{Bound, Range, RangeBounds};

use crate::backend::Strided;
use crate::{Layout, Result, bail, ensure};

/// A dense matrix without its elements. A *line* is a contiguous row or column.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Shape {
    pub(super) rows: usize,
    pub(super) cols: usize,
    pub(super) layout: Layout,
    /// The distance between lines, at least their length.
    pub(super) stride: usize,
}

impl Shape {
    /// A shape with no gaps between its lines, and its number of elements.
    pub(super) fn packed((rows, cols): (usize, usize), layout: Layout) -> Result<(Self, usize)> {
        let Some(len) = rows.checked_mul(cols) else {
            bail!(OutOfMemory, "a dense {rows}×{cols} matrix does not fit in memory");
        };
        let stride = if layout == Layout::RowMajor { cols } else { rows };
        Ok((Self { rows, cols, layout, stride }, len))
    }

    /// A packed shape over exactly `len` elements.
    pub(super) fn over(shape: (usize, usize), layout: Layout, len: usize) -> Result<Self> {
        let (rows, cols) = shape;
        let (packed, needed) = Self::packed(shape, layout)?;
        ensure!(len == needed, Shape, "a {rows}×{cols} matrix has {needed} elements, not {len}");
        Ok(packed)
    }

    /// A shape with the caller's stride, which must fit in `len` elements.
    pub(super) fn strided(
        (rows, cols): (usize, usize),
        layout: Layout,
        stride: usize,
        len: usize,
    ) -> Result<Self> {
        let (lines, line_len) =
            if layout == Layout::RowMajor { (rows, cols) } else { (cols, rows) };
        ensure!(stride >= line_len, Shape, "the stride {stride} is less than a line of {line_len}");
        let needed = match lines.min(line_len) {
            0 => 0,
            _ => (lines - 1).saturating_mul(stride).saturating_add(line_len),
        };
        ensure!(
            needed <= len,
            Shape,
            "a {rows}×{cols} matrix with stride {stride} needs {needed} elements, not {len}"
        );
        // A stride that is never followed may be anything, and must not reach arithmetic on
        // addresses.
        Ok(Self { rows, cols, layout, stride: if stride > len { line_len } else { stride } })
    }

    pub(super) fn strides(self) -> Strided {
        match self.layout {
            Layout::RowMajor => Strided { row: self.stride, col: 1 },
            Layout::ColMajor => Strided { row: 1, col: self.stride },
        }
    }

    #[inline]
    pub(super) fn position(self, row: usize, col: usize) -> Option<usize> {
        let strides = self.strides();
        (row < self.rows && col < self.cols).then(|| row * strides.row + col * strides.col)
    }

    pub(super) fn transposed(self) -> Self {
        Self { rows: self.cols, cols: self.rows, layout: self.layout.other(), ..self }
    }

    /// A block's shape, and the positions from its first element to its last.
    pub(super) fn block(
        self,
        rows: impl RangeBounds<usize>,
        cols: impl RangeBounds<usize>,
    ) -> Result<(Self, Range<usize>)> {
        let (rows, cols) =
            (resolve(rows, self.rows, "rows")?, resolve(cols, self.cols, "columns")?);
        let block = Self { rows: rows.len(), cols: cols.len(), ..self };
        let extent = match self.position(rows.start, cols.start) {
            Some(first) if !rows.is_empty() && !cols.is_empty() => {
                let strides = self.strides();
                first..first + (block.rows - 1) * strides.row + (block.cols - 1) * strides.col + 1
            }
            _ => 0..0,
        };
        Ok((block, extent))
    }

    /// The positions of a block of one row or one column, if there are no gaps between them.
    pub(super) fn contiguous(
        self,
        rows: impl RangeBounds<usize>,
        cols: impl RangeBounds<usize>,
    ) -> Result<Range<usize>> {
        let (block, extent) = self.block(rows, cols)?;
        ensure!(
            extent.len() == block.rows * block.cols,
            Shape,
            "these elements of a {:?} matrix are not contiguous; take a `submatrix`, or use `to_layout`",
            self.layout
        );
        Ok(extent)
    }
}

/// `range` as a checked part of `0..len`, where `len` counts `what`.
pub(crate) fn resolve(
    range: impl RangeBounds<usize>,
    len: usize,
    what: &str,
) -> Result<Range<usize>> {
    let start = match range.start_bound() {
        Bound::Included(&start) => start as u128,
        Bound::Excluded(&start) => start as u128 + 1,
        Bound::Unbounded => 0,
    };
    let end = match range.end_bound() {
        Bound::Included(&end) => end as u128 + 1,
        Bound::Excluded(&end) => end as u128,
        Bound::Unbounded => len as u128,
    };
    ensure!(
        start <= end && end <= len as u128,
        Shape,
        "{start}..{end} is not a range of {len} {what}"
    );
    Ok(start as usize..end as usize)
}
