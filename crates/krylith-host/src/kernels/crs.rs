//! A CRS matrix as the kernels read it.

use std::ops::Range;

use krylith_core::Index;

/// Arrays that satisfy a graph's invariant, so that columns index `x` unchecked.
#[derive(Clone, Copy)]
pub(super) struct Crs<'a, T, I> {
    pub(super) cols: usize,
    pub(super) offsets: &'a [I],
    pub(super) columns: &'a [I],
    pub(super) values: &'a [T],
}

impl<'a, T, I: Index> Crs<'a, T, I> {
    #[inline(always)]
    pub(super) fn rows(&self) -> usize {
        self.offsets.len() - 1
    }

    #[inline(always)]
    pub(super) fn nnz(&self) -> usize {
        self.columns.len()
    }

    /// The positions of the entries of `rows`.
    #[inline(always)]
    pub(super) fn entries(&self, rows: Range<usize>) -> Range<usize> {
        self.offsets[rows.start].to_usize()..self.offsets[rows.end].to_usize()
    }

    #[inline(always)]
    pub(super) fn columns_of(&self, row: usize) -> &'a [I] {
        &self.columns[self.entries(row..row + 1)]
    }

    #[inline(always)]
    pub(super) fn values_of(&self, row: usize) -> &'a [T] {
        &self.values[self.entries(row..row + 1)]
    }

    /// The cost of a product with all rows before `row`. A row costs about as much as two entries.
    #[inline]
    pub(super) fn cost_before(&self, row: usize) -> usize {
        self.offsets[row].to_usize() + 2 * row
    }

    /// The first row with at least `cost` before it, or the number of rows.
    pub(super) fn row_at_cost(&self, cost: usize) -> usize {
        let (mut low, mut high) = (0, self.rows());
        while low < high {
            let middle = low + (high - low) / 2;
            if self.cost_before(middle) < cost {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        low
    }
}

/// Evaluates `$body` with `$a`, a `CrsArgs`, rebound as a [`Crs`] of its own index type. Uses `?`
/// to decline a matrix that is not on the host.
macro_rules! with_crs {
    ($a:ident => $body:expr) => {{
        use krylith_core::backend::Indices;
        let (cols, values) = ($a.shape().1, $a.values().host()?);
        match $a.indices() {
            Indices::I32 { offsets, ids } => {
                let (offsets, columns) = (offsets.host()?, ids.host()?);
                let $a = $crate::kernels::crs::Crs { cols, offsets, columns, values };
                $body
            }
            Indices::I64 { offsets, ids } => {
                let (offsets, columns) = (offsets.host()?, ids.host()?);
                let $a = $crate::kernels::crs::Crs { cols, offsets, columns, values };
                $body
            }
        }
    }};
}
pub(super) use with_crs;
