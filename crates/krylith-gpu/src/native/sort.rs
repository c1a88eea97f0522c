//! A stable radix sort, a byte at a time. Keys of one width share their kernels.

use std::mem::swap;

use krylith_core::array::SortKey;
use krylith_core::backend::{BLOCK, Outcome, Payload, Sort, Span, SpanMut};
use krylith_core::{Result, device_module, device_struct};

use super::Native;
use super::scan::parts;

const KEYS_PER_THREAD: usize = 8;
const DIGITS: usize = 256;

device_struct! {
    #[derive(Clone, Copy)]
    pub(super) struct Pass {
        /// [`SortKey::FLIPS`] of the true type.
        flips: [u64; 2],
        part: usize,
        shift: u32,
        /// The bytes in an element of the payload, or zero.
        width: i32,
    }
}

device_module! {
    pub(super) struct SortKernels<K: SortKey>;
    family = "sort";
    files = ["sort.hpp"];
    constants = [KEYS_PER_THREAD];
    fn count_digits(keys: Span<'_, K>, pass: Pass, counts: SpanMut<'_, u64>);
    fn distribute(
        keys: Span<'_, K>, payload: Span<'_, u8>, pass: Pass, starts: Span<'_, u64>,
        sorted_keys: SpanMut<'_, K>, sorted_payload: SpanMut<'_, u8>,
    );
}

impl Native {
    /// Sorts by the lowest `bits` bits of the keys' ranks.
    pub(super) fn radix_sort<K: SortKey>(
        &self,
        keys: SpanMut<'_, K>,
        bits: u32,
        payload: Option<Payload<'_>>,
    ) -> Result<()> {
        // SAFETY: every key has the width of one of these, and keys are only moved.
        unsafe {
            match size_of::<K>() {
                4 => self.sort_words(keys.cast::<u32>(), K::FLIPS, bits, payload),
                _ => self.sort_words(keys.cast::<u64>(), K::FLIPS, bits, payload),
            }
        }
    }

    fn sort_words<W: SortKey>(
        &self,
        mut keys: SpanMut<'_, W>,
        flips: [u64; 2],
        bits: u32,
        payload: Option<Payload<'_>>,
    ) -> Result<()> {
        let len = keys.shared().len();
        let width = payload.as_ref().map_or(0, Payload::width);
        let (blocks, part) = parts(len, BLOCK * KEYS_PER_THREAD);
        // SAFETY: a pass stores all counts before it reads one, and moves every element whole into
        // the other pair of arrays.
        unsafe {
            let mut payload = payload.map_or_else(SpanMut::empty, |payload| payload.into_bytes());
            let mut counts = self.uninit::<u64>(blocks * DIGITS)?;
            let mut spare = (self.uninit(len)?, self.uninit(len * width)?);
            let mut from = (keys.reborrow(), payload.reborrow());
            let mut to = (spare.0.span_mut(), spare.1.span_mut());
            for shift in (0..bits).step_by(8) {
                let pass = Pass { flips, part, shift, width: width as i32 };
                let (keys, payload) = (from.0.shared(), from.1.shared());
                SortKernels::count_digits(self.launcher(), blocks, keys, pass, counts.span_mut())?;
                self.prefix_sums(counts.span_mut(), false)?;
                let (sorted, moved) = (to.0.reborrow(), to.1.reborrow());
                SortKernels::distribute(
                    self.launcher(),
                    blocks,
                    keys,
                    payload,
                    pass,
                    counts.span(),
                    sorted,
                    moved,
                )?;
                swap(&mut from, &mut to);
            }
            if bits.div_ceil(8) % 2 == 1 {
                self.copy_span(from.0.shared(), to.0)?;
                self.copy_span(from.1.shared(), to.1)?;
            }
            Ok(())
        }
    }
}

impl<K: SortKey> Sort<K> for Native {
    fn sort(&self, keys: SpanMut<'_, K>, payload: Option<Payload<'_>>) -> Outcome<()> {
        Ok(self.radix_sort(keys, 8 * size_of::<K>() as u32, payload)?)
    }
}
