//! The compact layout, which `kernels/strips.hpp` describes. It is built on the device.

use std::{fmt, mem};

use krylith_core::backend::{DeviceArray, Span, SpanMut};
use krylith_core::summation::longest_run;
use krylith_core::{Index, Result, Scalar, device_module, device_struct};

use super::{Dot, Product};
use crate::native::Native;
use crate::native::crs::Crs;

const STRIPS_IN_FLIGHT: usize = 4;

device_struct! {
    /// Each `starts` has an element for each slice, and then the total.
    #[derive(Clone, Copy)]
    pub(in crate::native) struct Pattern<'a> {
        widths: Span<'a, u8>,
        strip_starts: Span<'a, u64>,
        delta_starts: Span<'a, u64>,
        strips: Span<'a, u8>,
        deltas: Span<'a, u8>,
    }
}

device_struct! {
    pub(in crate::native) struct Values<'a, T: Scalar> {
        starts: Span<'a, u64>,
        values: Span<'a, T>,
    }
}

device_module! {
    pub(in crate::native) struct PackingKernels<T: Scalar, I: Index>;
    family = "packing";
    files = ["crs.hpp", "strips.hpp", "strips_packing.hpp"];
    constants = [];
    fn count_strips(a: Crs<'_, T, I>, widths: SpanMut<'_, u8>, strip_counts: SpanMut<'_, u64>, delta_bytes: SpanMut<'_, u64>);
    fn pack_strips(
        a: Crs<'_, T, I>, widths: Span<'_, u8>, strip_starts: Span<'_, u64>, delta_starts: Span<'_, u64>,
        strips: SpanMut<'_, u8>, deltas: SpanMut<'_, u8>,
    );
    fn count_values(a: Crs<'_, T, I>, pattern: Pattern<'_>, counts: SpanMut<'_, u64>);
    fn pack_values(a: Crs<'_, T, I>, pattern: Pattern<'_>, starts: Span<'_, u64>, values: SpanMut<'_, T>);
}

device_module! {
    pub(in crate::native) struct StripKernels<T: Scalar>;
    family = "strips";
    files = ["sums.hpp", "reduce.hpp", "product.hpp", "strips.hpp", "strips_product.hpp"];
    constants = [STRIPS_IN_FLIGHT];
    fn multiply_strips(pattern: Pattern<'_>, values: Values<'_, T>, product: Product<'_, T>, dot: Dot<'_, T>);
}

/// A matrix in the compact layout.
pub(super) struct Strips<T> {
    entries: usize,
    widths: DeviceArray<u8>,
    strip_starts: DeviceArray<u64>,
    delta_starts: DeviceArray<u64>,
    strips: DeviceArray<u8>,
    deltas: DeviceArray<u8>,
    value_starts: DeviceArray<u64>,
    values: DeviceArray<T>,
}

/// Turns counts, and one more element, into starts. Returns the total.
fn accumulate(native: &Native, counts: &mut DeviceArray<u64>) -> Result<usize> {
    native.prefix_sums(counts.span_mut(), false)?;
    Ok(counts.last()? as usize)
}

impl<T: Scalar> Strips<T> {
    /// Packs `a`, if that pays. The choice rests on the graph alone, so that a refreshed plan gives
    /// the same bits as a new one.
    pub(super) fn new<I: Index>(
        native: &Native,
        a: Crs<'_, T, I>,
        cols: usize,
        longest_row: usize,
    ) -> Result<Option<Self>> {
        let warp = native.geometry.warp;
        let entries = a.entries();
        // One lane takes a whole row, which must not outlast the rest of the product, nor be too
        // long for a plain sum.
        let bearable_row =
            (entries / (native.geometry.multiprocessors * 384)).clamp(32, longest_run::<T>());
        if entries == 0 || cols > i32::MAX as usize || longest_row > bearable_row {
            return Ok(None);
        }
        let launcher = native.launcher();
        let slices = a.rows().div_ceil(warp);
        let blocks = native.blocks(slices * warp);
        let (mut strip_starts, mut delta_starts) =
            (native.zeros(slices + 1)?, native.zeros(slices + 1)?);
        // SAFETY: the graph is valid, its columns fit an `i32`, and the kernel stores each slice's
        // width.
        let widths = unsafe {
            let mut widths = native.uninit(slices)?;
            PackingKernels::count_strips(
                launcher,
                blocks,
                a,
                widths.span_mut(),
                strip_starts.span_mut(),
                delta_starts.span_mut(),
            )?;
            widths
        };
        native.prefix_sums(strip_starts.span_mut(), false)?;
        let count = strip_starts.last_later()?;
        let delta_bytes = accumulate(native, &mut delta_starts)?;
        let count = count.wait()? as usize;
        // A strip is a mask of the lanes and a base, padded to twice the mask.
        let strip_bytes = count * warp / 4;
        let start_bytes = slices * (3 * size_of::<u64>() + 1);
        let crs_bytes = (entries + a.rows()) * size_of::<I>();
        let is_smaller = strip_bytes + delta_bytes + start_bytes < crs_bytes - crs_bytes / 8;
        // A strip takes as long with idle lanes as without. On an H100 the layout lost with under
        // half of the lanes busy, and won with two thirds.
        let keeps_lanes_busy = 5 * count * warp <= 9 * entries;
        if !(is_smaller && keeps_lanes_busy) {
            return Ok(None);
        }

        // SAFETY: the kernel deals the slices as they were counted, and stores all that a product
        // reads.
        let (strips, deltas) = unsafe {
            let (mut strips, mut deltas) =
                (native.uninit(strip_bytes)?, native.uninit(delta_bytes)?);
            PackingKernels::pack_strips(
                launcher,
                blocks,
                a,
                widths.span(),
                strip_starts.span(),
                delta_starts.span(),
                strips.span_mut(),
                deltas.span_mut(),
            )?;
            (strips, deltas)
        };
        let (value_starts, values) = (native.zeros(0)?, native.zeros(0)?);
        let mut packed = Self {
            entries,
            widths,
            strip_starts,
            delta_starts,
            strips,
            deltas,
            value_starts,
            values,
        };
        packed.refresh(native, a)?;
        Ok(Some(packed))
    }

    fn pattern(&self) -> Pattern<'_> {
        Pattern {
            widths: self.widths.span(),
            strip_starts: self.strip_starts.span(),
            delta_starts: self.delta_starts.span(),
            strips: self.strips.span(),
            deltas: self.deltas.span(),
        }
    }

    /// Takes in the values of `a`, which has the packed graph. After a failure there are none, and
    /// core allows no product until a refresh succeeds.
    pub(super) fn refresh<I: Index>(&mut self, native: &Native, a: Crs<'_, T, I>) -> Result<()> {
        let slices = self.widths.span().len();
        let launcher = native.launcher();
        let blocks = native.blocks(slices * native.geometry.warp);
        let mut values = mem::replace(&mut self.values, native.zeros(0)?);
        let mut starts = mem::replace(&mut self.value_starts, native.zeros(0)?);
        if starts.span().is_empty() {
            starts = native.zeros(slices + 1)?;
        }
        // SAFETY: the pattern is `a`'s, and the second kernel stores the values that the first
        // counted.
        unsafe {
            PackingKernels::count_values(launcher, blocks, a, self.pattern(), starts.span_mut())?;
            let len = accumulate(native, &mut starts)?;
            if len != values.span().len() {
                // The old values go first, so that the new ones can take their memory.
                drop(values);
                values = native.uninit(len)?;
            }
            PackingKernels::pack_values(
                launcher,
                blocks,
                a,
                self.pattern(),
                starts.span(),
                values.span_mut(),
            )?;
        }
        (self.value_starts, self.values) = (starts, values);
        Ok(())
    }

    pub(super) fn multiply(
        &self,
        native: &Native,
        product: Product<'_, T>,
        dot: Option<SpanMut<'_, T>>,
    ) -> Result<()> {
        let (blocks, dot) =
            native.product_grid(self.widths.span().len() * native.geometry.warp, dot);
        let values = Values { starts: self.value_starts.span(), values: self.values.span() };
        // SAFETY: the layout is whole, and the vectors fit its matrix.
        unsafe {
            StripKernels::multiply_strips(
                native.launcher(),
                blocks,
                self.pattern(),
                values,
                product,
                dot,
            )
        }
    }

    fn pattern_bytes(&self) -> usize {
        let starts =
            self.strip_starts.bytes() + self.delta_starts.bytes() + self.value_starts.bytes();
        starts + self.widths.bytes() + self.strips.bytes() + self.deltas.bytes()
    }

    pub(super) fn bytes(&self) -> usize {
        self.pattern_bytes() + self.values.bytes()
    }
}

impl<T: Scalar> fmt::Display for Strips<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [pattern, values] = [self.pattern_bytes(), self.values.bytes()]
            .map(|bytes| bytes as f64 / self.entries as f64);
        write!(
            f,
            "strips, with {values:.1} bytes of values and {pattern:.1} of pattern for each entry"
        )
    }
}
