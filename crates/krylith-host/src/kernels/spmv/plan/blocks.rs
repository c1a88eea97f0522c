//! Finding small dense blocks in CSR rows. They need not be aligned, or quite full.

use std::ops::Range;

use krylith_core::Index;

use crate::kernels::crs::Crs;

pub(super) const MAX_BLOCK: usize = 4;
/// Chunks start at multiples of this, which every block size divides.
pub(super) const ROW_ALIGNMENT: usize = 12;

/// Evaluates `$body` with the block size as the constant `$name`.
macro_rules! with_block {
    ($size:expr, $name:ident => $body:expr) => {
        match $size {
            1 => {
                const $name: usize = 1;
                $body
            }
            2 => {
                const $name: usize = 2;
                $body
            }
            3 => {
                const $name: usize = 3;
                $body
            }
            _ => {
                const $name: usize = super::blocks::MAX_BLOCK;
                $body
            }
        }
    };
}
pub(super) use with_block;

/// Covers the entries of `B` consecutive rows with blocks, from left to right.
pub(super) struct Blocks<const B: usize> {
    /// The entries of each row that are not yet covered.
    pub(super) rest: [Range<usize>; B],
}

impl<const B: usize> Blocks<B> {
    #[inline(always)]
    pub(super) fn new<T, I: Index>(a: &Crs<'_, T, I>, first_row: usize) -> Self {
        Self { rest: std::array::from_fn(|r| a.entries(first_row + r..first_row + r + 1)) }
    }

    /// The next block's first column. `visit` gets the row and column in the block, and the
    /// position in `a`, of each of its entries.
    #[inline(always)]
    pub(super) fn next<T, I: Index>(
        &mut self,
        a: &Crs<'_, T, I>,
        mut visit: impl FnMut(usize, usize, usize),
    ) -> Option<usize> {
        let heads = self.rest.iter().filter(|rest| !rest.is_empty());
        let start = heads.map(|rest| a.columns[rest.start].to_usize()).min()?.min(a.cols - B);
        for (r, rest) in self.rest.iter_mut().enumerate() {
            let columns = &a.columns[rest.clone()];
            // Columns rise, so if the last that could be in the block is, the block's row is full.
            if columns.get(B - 1).is_some_and(|last| last.to_usize() < start + B) {
                (0..B).for_each(|c| visit(r, c, rest.start + c));
                rest.start += B;
                continue;
            }
            for column in columns.iter().take_while(|column| column.to_usize() < start + B) {
                visit(r, column.to_usize() - start, rest.start);
                rest.start += 1;
            }
        }
        Some(start)
    }

    pub(super) fn count<T, I: Index>(a: &Crs<'_, T, I>, first_row: usize) -> usize {
        if B == 1 {
            return a.entries(first_row..first_row + 1).len();
        }
        let mut blocks = Self::new(a, first_row);
        std::iter::from_fn(|| blocks.next(a, |_, _, _| {})).count()
    }
}

/// The block size that costs least on a sample of `rows`. `gather_cost` is what fetching one
/// element of `x` is worth, in bytes of the matrix.
pub(super) fn best_block_size<T, I: Index>(
    a: &Crs<'_, T, I>,
    rows: Range<usize>,
    gather_cost: usize,
) -> usize {
    const SAMPLES: usize = 4;
    let groups = rows.len() / ROW_ALIGNMENT;
    let entries = a.entries(rows.clone());
    if groups == 0 {
        return 1;
    }
    // Sampling by entries finds the rows that matter, however few they are.
    let samples = SAMPLES.min(entries.len() / 4096 + 1);
    let mut sample = [0; SAMPLES];
    for (k, first) in sample[..samples].iter_mut().enumerate() {
        let entry = entries.start + (2 * k + 1) * entries.len() / (2 * samples);
        let row =
            a.offsets[rows.start + 1..rows.end].partition_point(|start| start.to_usize() <= entry);
        *first = rows.start + (row / ROW_ALIGNMENT).min(groups - 1) * ROW_ALIGNMENT;
    }
    let cost = |&size: &usize| {
        let firsts = sample[..samples]
            .iter()
            .flat_map(|&first| (first..first + ROW_ALIGNMENT).step_by(size));
        let blocks: usize =
            firsts.map(|first| with_block!(size, B => Blocks::<B>::count(a, first))).sum();
        blocks * (size * size * size_of::<T>() + size * gather_cost + 2)
    };
    let possible = |&size: &usize| rows.len().is_multiple_of(size) && size <= a.cols;
    (1..=MAX_BLOCK).filter(possible).min_by_key(cost).unwrap_or(1)
}
