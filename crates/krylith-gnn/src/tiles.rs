//! Cutting rows into tiles of lanes, so that one kernel suits both kinds of space.
//!
//! On the host an item takes many lanes, and its loop over them is vectorised. On a GPU it takes
//! one, and neighbouring threads read neighbouring elements. No lane sees another, so the results
//! are the same.

use krylith_core::algorithm::Capabilities;
use krylith_core::kernel::{Scratch, Value};
use krylith_core::{Element, Space, kernel};

#[derive(Clone, Copy, Debug, Value)]
#[repr(C)]
pub(crate) struct Tiling {
    pub(crate) width: usize,
    pub(crate) lanes: usize,
    pub(crate) tiles: usize,
}

/// Some lanes of one row.
#[derive(Clone, Copy, Debug, Value)]
#[repr(C)]
pub(crate) struct Tile {
    pub(crate) row: usize,
    pub(crate) first: usize,
    pub(crate) lanes: usize,
}

impl Tiling {
    pub(crate) fn new(space: &impl Space, width: usize) -> Self {
        /// A few tiles of this many stay in the first cache.
        const HOST_LANES: usize = 256;
        let lanes = if space.is_massively_parallel() { 1 } else { width.clamp(1, HOST_LANES) };
        Self { width, lanes, tiles: width.div_ceil(lanes) }
    }

    /// The length of a loop over the tiles of `rows` rows.
    pub(crate) fn items(self, rows: usize) -> usize {
        rows.saturating_mul(self.tiles)
    }

    /// A zero for each of an item's lanes.
    pub(crate) fn scratch<T: Element>(self) -> Scratch<T> {
        Scratch::new(self.lanes)
    }
}

/// A GPU's compiler must know that there is one, or it unrolls every loop over them and runs out of
/// registers.
#[kernel::function(unsafe(device = "(void)first, (void)tiling; return 1;"))]
fn lanes_from(first: usize, tiling: Tiling) -> usize {
    tiling.lanes.min(tiling.width - first)
}

#[kernel::function]
pub(crate) fn tile_at(item: usize, tiling: Tiling) -> Tile {
    let row = if tiling.tiles == 1 { item } else { item / tiling.tiles };
    let first = (item - row * tiling.tiles) * tiling.lanes;
    Tile { row, first, lanes: lanes_from(first, tiling) }
}

/// Asks the host's caches for the start of `len` elements, which need not exist. A GPU hides
/// latency by itself.
#[kernel::function(unsafe(device = "(void)elements, (void)start, (void)len;"))]
pub(crate) fn prefetch<T: Element>(elements: &[T], start: usize, len: usize) {
    prefetch_bytes(elements.as_ptr().wrapping_add(start).cast(), len * size_of::<T>());
}

#[inline(always)]
pub(crate) fn prefetch_bytes(start: *const u8, bytes: usize) {
    #[cfg(target_arch = "x86_64")]
    {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        /// After this much the processor goes on by itself.
        const ENOUGH: usize = 256;
        const LINE: usize = 64;
        let mut skipped = 0;
        let last = bytes.clamp(1, ENOUGH) - 1;
        // SAFETY: a prefetch reads nothing, and takes any address.
        let fetch =
            |offset| unsafe { _mm_prefetch::<_MM_HINT_T0>(start.wrapping_add(offset).cast()) };
        while skipped < last {
            fetch(skipped);
            skipped += LINE;
        }
        fetch(last);
    }
    let _ = (start, bytes);
}
