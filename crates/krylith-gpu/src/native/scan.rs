//! Prefix sums.

use krylith_core::array::Summand;
use krylith_core::backend::{BLOCK, Outcome, Scan, Span, SpanMut};
use krylith_core::{Complex32, Complex64, Index, Result, device_module};

use super::Native;

device_module! {
    pub(super) struct ScanKernels<T: Summand>;
    family = "scan";
    files = ["sums.hpp", "pieces.hpp", "scan.hpp"];
    constants = [];
    fn sum_parts(x: Span<'_, T>, part: usize, totals: SpanMut<'_, T>);
    fn scan_parts(x: SpanMut<'_, T>, part: usize, totals: Span<'_, T>, inclusive: bool);
}

/// Splits `len` elements between blocks, in whole tiles. Returns the blocks and each one's
/// elements.
pub(super) fn parts(len: usize, tile: usize) -> (usize, usize) {
    /// Enough to fill any device, and few enough for each block to add up all the others' totals.
    const MAX_PARTS: usize = 1024;
    let part = len.div_ceil(MAX_PARTS).max(1).next_multiple_of(tile);
    (len.div_ceil(part), part)
}

impl Native {
    /// [`Self::prefix_sums`] of indices.
    pub(super) fn sum_counts<I: Index>(&self, x: SpanMut<'_, I>, inclusive: bool) -> Result<()> {
        // SAFETY: an index is an integer of one of these widths.
        unsafe {
            match size_of::<I>() {
                4 => self.prefix_sums(x.cast::<u32>(), inclusive),
                _ => self.prefix_sums(x.cast::<u64>(), inclusive),
            }
        }
    }

    pub(super) fn prefix_sums<T: Summand>(&self, x: SpanMut<'_, T>, inclusive: bool) -> Result<()> {
        let (blocks, part) = parts(x.shared().len(), BLOCK * 16 / size_of::<T>());
        // No block needs the last one's total.
        let needed = blocks.saturating_sub(1);
        // SAFETY: the first kernel stores each total that the second reads.
        unsafe {
            let mut totals = self.uninit(needed)?;
            ScanKernels::sum_parts(self.launcher(), needed, x.shared(), part, totals.span_mut())?;
            ScanKernels::scan_parts(self.launcher(), blocks, x, part, totals.span(), inclusive)
        }
    }
}

macro_rules! scans {
    ($($type:ty as $kernel_type:ty),*) => {$(
        impl Scan<$type> for Native {
            fn scan(&self, x: SpanMut<'_, $type>, inclusive: bool) -> Outcome<()> {
                // SAFETY: the types are equal, or integers of one width. Only unsigned ones wrap in
                // C++.
                Ok(self.prefix_sums(unsafe { x.cast::<$kernel_type>() }, inclusive)?)
            }
        }
    )*};
}

scans!(i32 as u32, u32 as u32, i64 as u64, u64 as u64);
scans!(f32 as f32, f64 as f64, Complex32 as Complex32, Complex64 as Complex64);
