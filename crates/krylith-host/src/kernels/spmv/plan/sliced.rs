//! Sliced ELLPACK (Kreutzer and others, 2014), for rows with no common pattern.
//!
//! A *slice* is two registers of *lanes*. Each lane works through one row, a *step* at a time, so
//! there are no sums across a register and no branch for each row. Three things keep it compact:
//!
//! - Lanes are sorted by length, and a long row is spread over several, so little padding is
//!   needed.
//! - Columns count from the chunk's lowest, and take 16 bits where that is enough.
//! - A lane may work through `B` rows at once, a dense `B×B` block a step, with one column for each
//!   block and one gather for each `B` entries.
//!
//! Columns are stored as `[step][lane]`, and values as `[register][row in block][step][column in
//! block][lane]`: a core draws more bandwidth from several streams than from one.

use std::ops::Range;

use krylith_core::summation::{compensated, longest_run};
use krylith_core::{Index, Scalar};
use pulp::Simd;

use super::blocks::{Blocks, with_block};
use super::column::Column;
use super::padding::{is_entry, stored};
use crate::kernels::crs::Crs;
use crate::simd::{CACHE_LINE, Lanes, Pack, Reuse, prefetch, vectorized};

const REGISTERS: usize = 2;
/// This much of `x` does not stay in the caches near the core.
const FAR_BYTES: usize = 2 << 20;

pub(super) struct Sliced {
    /// The chunk's first row in the matrix.
    first_row: usize,
    block: usize,
    /// The lanes in a slice.
    height: usize,
    /// The columns that blocks start in. Stored columns count from its start.
    span: Range<usize>,
    /// Each slice's number of steps.
    steps: Box<[u8]>,
    /// Each lane's first row, in the chunk. Spare lanes repeat the last.
    lane_rows: Box<[u16]>,
    /// The leading slices, whose lanes are added to their rows by compensated addition. A long
    /// row's lanes are consecutive there.
    compensated_slices: usize,
}

impl Sliced {
    /// Arranges the groups of `block` rows that start at `first_row + groups[k]`.
    pub(super) fn arrange<T: Scalar, I: Index>(
        a: &Crs<'_, T, I>,
        first_row: usize,
        groups: impl Iterator<Item = u16>,
        block: usize,
        lanes: usize,
    ) -> Self {
        const MAX_STEPS: usize = 128;
        /// In single precision, a row of more lanes than this is long.
        const PLAIN_LANES: usize = 64;
        let height = REGISTERS * lanes;
        let (mut low, mut high) = (usize::MAX, 0);
        let measure = |group: u16| {
            let row = first_row + usize::from(group);
            for columns in (row..row + block).map(|row| a.columns_of(row)) {
                if let (Some(first), Some(last)) = (columns.first(), columns.last()) {
                    (low, high) = (low.min(first.to_usize()), high.max(last.to_usize() + 1));
                }
            }
            (group, with_block!(block, B => Blocks::<B>::count(a, row)))
        };
        let mut lengths: Vec<_> = groups.map(measure).filter(|&(_, steps)| steps > 0).collect();
        if a.cols >= FAR_BYTES / size_of::<T>() {
            // Rows that start at the same column tend to share more, whatever their numbers.
            lengths.sort_by_cached_key(|&(group, _)| {
                a.columns_of(first_row + usize::from(group)).first().copied()
            });
        }

        // Sorted lanes are padded by less than `height·longest` in all: a 16th of the steps.
        let total: usize = lengths.iter().map(|(_, steps)| steps).sum();
        let longest =
            (total / (16 * height)).clamp(8, MAX_STEPS).min(longest_run::<T>() / (2 * block));
        let pieces =
            |steps: usize| (0..steps).step_by(longest).map(move |done| longest.min(steps - done));

        // A stable counting sort, longest first, which keeps the pieces of a row in order.
        let mut places = [0; MAX_STEPS + 1];
        lengths.iter().flat_map(|&(_, steps)| pieces(steps)).for_each(|steps| places[steps] += 1);
        let mut count = 0usize;
        let mut steps = Vec::new();
        for (length, place) in places.iter_mut().enumerate().rev() {
            count += std::mem::replace(place, count);
            steps.resize(count.div_ceil(height), length as u8);
        }
        let mut lane_rows = vec![0; count];
        let mut compensated_slices = 0;
        for &(group, steps) in &lengths {
            for steps in pieces(steps) {
                lane_rows[places[steps]] = group;
                places[steps] += 1;
            }
            if T::IS_SINGLE && steps > PLAIN_LANES * longest {
                compensated_slices = places[longest].div_ceil(height);
            }
        }
        lane_rows.resize(steps.len() * height, lane_rows.last().copied().unwrap_or(0));
        let span = if count == 0 { 0..0 } else { low.min(a.cols - block)..high };
        Self {
            first_row,
            block,
            height,
            span,
            steps: steps.into(),
            lane_rows: lane_rows.into(),
            compensated_slices,
        }
    }

    pub(super) fn block(&self) -> usize {
        self.block
    }

    /// The number of distinct values that a stored column can take.
    pub(super) fn width(&self) -> usize {
        self.span.len()
    }

    /// Declares that columns will be renumbered into `0..count`. The block size must be 1.
    pub(super) fn renumber(&mut self, count: usize) {
        assert_eq!(self.block, 1);
        self.span = 0..count;
    }

    pub(super) fn column_slots(&self) -> usize {
        self.steps.iter().map(|&steps| usize::from(steps)).sum::<usize>() * self.height
    }

    pub(super) fn value_slots(&self) -> usize {
        self.column_slots() * self.block * self.block
    }

    pub(super) fn index_bytes(&self) -> usize {
        size_of_val(&*self.steps) + size_of_val(&*self.lane_rows)
    }

    /// Calls `visit` with each lane's row, the slot of its first column, and its number of steps.
    #[inline(always)]
    fn for_each_lane(&self, mut visit: impl FnMut(usize, usize, usize)) {
        let mut start = 0;
        for (&steps, rows) in self.steps.iter().zip(self.lane_rows.chunks(self.height)) {
            for (lane, &row) in rows.iter().enumerate() {
                visit(row.into(), start + lane, steps.into());
            }
            start += usize::from(steps) * self.height;
        }
    }

    /// The slot, among `slots`, of the value in row `r` and column `c` of the block with this
    /// column slot.
    #[inline(always)]
    fn value_slot(
        &self,
        block: usize,
        slots: usize,
        column_slot: usize,
        (r, c): (usize, usize),
    ) -> usize {
        let lanes = self.height / REGISTERS;
        let pack = column_slot >> lanes.ilog2();
        let lane = column_slot & (lanes - 1);
        let (step, register) = (pack / REGISTERS, pack % REGISTERS);
        (register * block + r) * (slots / (REGISTERS * block)) + (step * block + c) * lanes + lane
    }

    /// Copies `a`'s values into their slots, and tells `column` each block's slot and first column.
    /// Padding is left alone.
    #[inline(always)]
    fn write<T: Scalar, I: Index, const B: usize>(
        &self,
        a: &Crs<'_, T, I>,
        conjugate: bool,
        values: &mut [T],
        mut column: impl FnMut(usize, usize),
    ) {
        let groups = self.lane_rows.iter().max().map_or(0, |&last| usize::from(last) / B + 1);
        let mut cursors: Vec<_> =
            (0..groups).map(|g| Blocks::<B>::new(a, self.first_row + g * B)).collect();
        self.for_each_lane(|row, first_slot, steps| {
            let cursor = &mut cursors[row / B];
            let slots = (0..steps).map(|step| first_slot + step * self.height);
            if B == 1 {
                let rest = cursor.rest[0].clone();
                for (slot, (j, &value)) in
                    slots.zip(a.columns[rest.clone()].iter().zip(&a.values[rest.clone()]))
                {
                    values[self.value_slot(1, values.len(), slot, (0, 0))] =
                        stored(value, conjugate);
                    column(slot, j.to_usize());
                }
                cursor.rest[0].start = rest.end.min(rest.start + steps);
                return;
            }
            for slot in slots {
                let place = |r, c, k: usize| {
                    values[self.value_slot(B, values.len(), slot, (r, c))] =
                        stored(a.values[k], conjugate);
                };
                let Some(start) = cursor.next(a, place) else { break };
                column(slot, start);
            }
        });
    }

    /// Copies `a`'s values into their slots, and its columns too if slots are given for them.
    /// Columns go through `renumbered` unless that is empty.
    pub(super) fn fill<T: Scalar, I: Index, C: Column>(
        &self,
        a: &Crs<'_, T, I>,
        conjugate: bool,
        values: &mut [T],
        (columns, renumbered): (&mut [C], &[u32]),
    ) {
        with_block!(self.block, B => self.write::<T, I, B>(a, conjugate, values, |slot, j| {
            if let Some(column) = columns.get_mut(slot) {
                *column = C::new(renumbered.get(j).map_or(j, |&new| new as usize) - self.span.start);
            }
        }));
    }

    /// Calls `visit` with the row in the chunk, the column and the value of each entry held.
    pub(super) fn for_each_entry<T: Scalar, C: Column>(
        &self,
        columns: &[C],
        values: &[T],
        mut visit: impl FnMut(usize, usize, T),
    ) {
        self.for_each_lane(|row, first_slot, steps| {
            for slot in (0..steps).map(|step| first_slot + step * self.height) {
                for (r, c) in (0..self.block * self.block).map(|k| (k % self.block, k / self.block))
                {
                    let value = values[self.value_slot(self.block, values.len(), slot, (r, c))];
                    if is_entry(value) {
                        visit(row + r, self.span.start + columns[slot].get() + c, value);
                    }
                }
            }
        });
    }

    /// Adds the sums of the rows held to `sums`. Returns whether padding may have met a value that
    /// is not finite.
    ///
    /// # Safety
    ///
    /// `columns` must have been zeroed and then filled by [`Self::fill`], and `values` must have
    /// [`Self::value_slots`] elements. `x` and `sums` must be as long as the matrix's (renumbered)
    /// rows and the chunk, and `A` must have the lanes that the slices were arranged for.
    #[inline]
    pub(super) unsafe fn add_sums<A: Simd, T: Lanes, C: Column>(
        &self,
        simd: A,
        columns: &[C],
        values: &[T],
        x: &[T],
        sums: &mut [T],
    ) -> bool {
        // Gathers from so wide a range wait on the outer caches, so they are asked for early, and
        // the matrix is kept from evicting `x`. In any other inner loop, prefetching only takes up
        // load slots.
        let is_scattered =
            size_of::<C>() > 2 && self.block == 1 && self.width() * size_of::<T>() >= FAR_BYTES;
        if !is_scattered && size_of_val(x) >= FAR_BYTES {
            // In a band, the right edge is what the chunk before has not read. It is about to be
            // read in no order that the processor could foresee.
            let edge = x[self.span.clone()].rchunks(CACHE_LINE / size_of::<T>());
            let lines = (self.lane_rows.len() * 5 / 4).div_ceil(CACHE_LINE / size_of::<T>());
            edge.take(lines).rev().for_each(|line| prefetch(line.as_ptr(), Reuse::Likely));
        }
        // SAFETY: the caller's promise.
        unsafe {
            if is_scattered {
                return vectorized!(
                    simd,
                    self.kernel::<A, T, C, 1, true>(simd, columns, values, x, sums)
                );
            }
            with_block!(self.block, B => vectorized!(simd, self.kernel::<A, T, C, B, false>(simd, columns, values, x, sums)))
        }
    }

    /// # Safety
    ///
    /// As for [`Self::add_sums`], and `B` must be the block size. Only `B = 1` can be `SCATTERED`.
    #[inline(always)]
    unsafe fn kernel<A: Simd, T: Lanes, C: Column, const B: usize, const SCATTERED: bool>(
        &self,
        simd: A,
        columns: &[C],
        values: &[T],
        x: &[T],
        sums: &mut [T],
    ) -> bool {
        let lanes = Pack::<A, T>::LANES;
        const ENTRIES_AHEAD: usize = 64;
        const BYTES_AHEAD: usize = 768;
        let height = REGISTERS * lanes;
        let stream = values.len() / (REGISTERS * B);
        let last_step = columns[columns.len().saturating_sub(height)..].as_ptr();
        let (mut columns, mut values, x) =
            (columns.as_ptr(), values.as_ptr(), x[self.span.start..].as_ptr());
        let mut watch = Pack::zero(simd);
        let mut rests = [(u16::MAX, T::ZERO); B];
        let mut compensated_slices = self.compensated_slices;
        for (&steps, rows) in self.steps.iter().zip(self.lane_rows.chunks_exact(height)) {
            let mut packs = [[Pack::zero(simd); B]; REGISTERS];
            // SAFETY: the arrays hold exactly the steps counted here. A stored column, or the zero
            // of a padded step, starts a block that lies inside `x`, and lanes' rows lie in the
            // chunk.
            unsafe {
                for _ in 0..steps {
                    if SCATTERED {
                        let ahead = columns.wrapping_add(ENTRIES_AHEAD.max(height)).min(last_step);
                        (0..height).for_each(|lane| {
                            prefetch(x.add((*ahead.add(lane)).get()), Reuse::Likely)
                        });
                        prefetch(columns.wrapping_byte_add(BYTES_AHEAD), Reuse::Never);
                        for register in 0..REGISTERS {
                            prefetch(
                                values.add(register * stream).wrapping_byte_add(BYTES_AHEAD),
                                Reuse::Never,
                            );
                        }
                    }
                    for (register, packs) in packs.iter_mut().enumerate() {
                        let (columns, values) =
                            (columns.add(register * lanes), values.add(register * B * stream));
                        for c in 0..B {
                            let x = Pack::from_fn(simd, |lane| {
                                *x.add(C::read(columns, lane, lanes) + c)
                            });
                            for (r, pack) in packs.iter_mut().enumerate() {
                                *pack = Pack::read(simd, values.add(r * stream + c * lanes))
                                    .mul_add(x, *pack);
                            }
                        }
                    }
                    (columns, values) = (columns.add(height), values.add(B * lanes));
                }
                if T::IS_SINGLE && compensated_slices > 0 {
                    compensated_slices -= 1;
                    // A copy, so that indexing it does not keep the sums in memory during the loop.
                    let packs = std::hint::black_box(packs);
                    for (lane, &row) in rows.iter().enumerate() {
                        for (r, (last_row, rest)) in rests.iter_mut().enumerate() {
                            let pack = packs[lane / lanes][r];
                            let sum = &mut sums[usize::from(row) + r];
                            let earlier = if *last_row == row { *rest } else { T::ZERO };
                            (*sum, *rest) = compensated(*sum, earlier + pack.lane(lane % lanes));
                            *last_row = row;
                        }
                    }
                    for pack in packs.as_flattened() {
                        watch = watch + *pack;
                    }
                    continue;
                }
                for (packs, rows) in packs.iter().zip(rows.chunks_exact(lanes)) {
                    for (r, pack) in packs.iter().enumerate() {
                        watch = watch + *pack;
                        for (lane, &row) in rows.iter().enumerate() {
                            *sums.get_unchecked_mut(usize::from(row) + r) += pack.lane(lane);
                        }
                    }
                }
            }
        }
        watch.sum().is_nan()
    }
}
