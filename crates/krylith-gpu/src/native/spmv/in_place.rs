//! Products on CSR arrays: a few lanes for each row, or a merge-based split where rows are uneven.

use std::fmt;

use krylith_core::backend::{BLOCK, DeviceArray, SpanMut};
use krylith_core::summation::longest_run;
use krylith_core::{Index, Result, Scalar};

use super::Product;
use crate::native::Native;
use crate::native::crs::{Crs, CrsKernels};

pub(in crate::native) const ENTRIES_IN_FLIGHT: usize = 4;
/// Odd, so that threads walking their places in shared memory use different banks.
pub(in crate::native) const ITEMS_PER_THREAD: usize = 5;

/// How a product's work is shared between threads.
pub(super) enum Split<I> {
    /// `2^shift` lanes for each row.
    Rows { shift: u32 },
    /// Equal tiles of entries and rows, with the number of rows that end before each.
    Merge { tile_rows: DeviceArray<I> },
}

impl<I: Index> Split<I> {
    pub(super) fn new<T: Scalar>(
        native: &Native,
        a: Crs<'_, T, I>,
        longest_row: usize,
    ) -> Result<Self> {
        let geometry = native.geometry;
        let mean = a.entries().div_ceil(a.rows().max(1));
        let lanes = mean.div_ceil(ENTRIES_IN_FLIGHT).next_power_of_two().min(geometry.warp);
        // A row takes steps one after another, and holds up its warp meanwhile.
        let steps = |entries: usize| entries.div_ceil(lanes * ENTRIES_IN_FLIGHT);
        let is_skewed = steps(longest_row) > 8 * steps(mean);
        // A multiprocessor takes a step of 2048 threads at once.
        let steps_of_all = a.entries() / (geometry.multiprocessors * 2048 * ENTRIES_IN_FLIGHT);
        // A lane adds its share of a row one entry after another, where tiles add in a tree.
        let most_steps = steps_of_all.clamp(8, longest_run::<T>() / ENTRIES_IN_FLIGHT);
        if !is_skewed && steps(longest_row) <= most_steps {
            return Ok(Self::Rows { shift: lanes.ilog2() });
        }
        let bounds = (a.rows() + a.entries()).div_ceil(BLOCK * ITEMS_PER_THREAD) + 1;
        // SAFETY: the graph is valid, and the kernel stores every bound.
        unsafe {
            let mut tile_rows = native.uninit(bounds)?;
            CrsKernels::<T, I>::locate_tiles(
                native.launcher(),
                native.blocks(bounds),
                a.offsets,
                tile_rows.span_mut(),
            )?;
            Ok(Self::Merge { tile_rows })
        }
    }

    /// `a` must have the graph that the split was made for.
    pub(super) fn multiply<T: Scalar>(
        &self,
        native: &Native,
        a: Crs<'_, T, I>,
        mut product: Product<'_, T>,
        dot: Option<SpanMut<'_, T>>,
    ) -> Result<()> {
        let launcher = native.launcher();
        let tile_rows = match *self {
            Self::Rows { shift } => {
                let (blocks, dot) = native.product_grid(a.rows() << shift, dot);
                // SAFETY: the graph is valid, and the vectors fit it.
                return unsafe {
                    CrsKernels::multiply_rows(launcher, blocks, a, product, dot, shift as i32)
                };
            }
            Self::Merge { ref tile_rows } => tile_rows.span(),
        };
        let tiles = tile_rows.len() - 1;
        // SAFETY: as above. The first kernel stores each tile's carry, or both do nothing.
        unsafe {
            let mut carries = native.uninit(tiles)?;
            let blocks = ((tiles - 1) * native.geometry.warp).div_ceil(BLOCK);
            CrsKernels::multiply_tiles(
                launcher,
                tiles,
                a,
                product.reborrow(),
                tile_rows,
                carries.span_mut(),
            )?;
            CrsKernels::add_carries(
                launcher,
                blocks,
                a.offsets,
                product.reborrow(),
                tile_rows,
                carries.span(),
            )?;
        }
        dot.map_or(Ok(()), |dot| {
            native.launch_dots(
                (product.device_scalars, dot),
                &[product.x],
                product.y.shared(),
                true,
            )
        })
    }

    pub(super) fn bytes(&self) -> usize {
        match self {
            Self::Rows { .. } => 0,
            Self::Merge { tile_rows } => tile_rows.bytes(),
        }
    }
}

impl<I> fmt::Display for Split<I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Rows { shift: 0 } => f.write_str("in place, a lane for each row"),
            Self::Rows { shift } => write!(f, "in place, {} lanes for each row", 1 << shift),
            Self::Merge { .. } => f.write_str("in place, merge-based"),
        }
    }
}
