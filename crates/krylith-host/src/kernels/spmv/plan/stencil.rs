//! Rows that repeat one pattern of column offsets, as discretisations on regular grids have.
//!
//! Neighbouring rows read neighbouring elements of `x`, so there are no indices and no gathers: 8
//! bytes an `f64` entry against 12 in CSR. If the rows repeat their values too, those are kept once
//! and the product moves only `x` and `y`.
//!
//! Varying values are stored as `[register][tile][offset][lane]`: a core draws more bandwidth from
//! four streams than from one. A row that lacks some of the offsets, as at a boundary, is padded.
//! The last tile overlaps the one before it, so there is no remainder.

use std::ops::Range;

use krylith_core::summation::longest_run;
use krylith_core::{Index, Scalar};
use pulp::Simd;

use super::padding::{is_entry, stored};
use crate::kernels::crs::Crs;
use crate::simd::{Lanes, Pack, vectorized};

/// The registers in a tile: enough independent sums to keep the multipliers busy.
const REGISTERS: usize = 4;

pub(super) struct Stencil {
    /// The chunk's first row in the matrix.
    first_row: usize,
    /// The rows of the chunk, at least a tile of them, in which every offset is a valid column.
    covered: Range<usize>,
    tile: usize,
    /// Column minus row, modulo the word size, for each entry of the pattern.
    offsets: Box<[usize]>,
    shares_values: bool,
    /// The rows of the chunk, in order, for which the stencil's sum must be discarded.
    leftover: Box<[u16]>,
}

fn has_offsets<I: Index>(row: usize, columns: &[I], offsets: &[usize]) -> bool {
    let differences = |bits, (column, offset): (&I, &usize)| {
        bits | (column.to_usize() ^ row.wrapping_add(*offset))
    };
    columns.len() == offsets.len() && columns.iter().zip(offsets).fold(0, differences) == 0
}

fn same_bits<T: Scalar>(a: &[T], b: &[T]) -> bool {
    bytemuck::cast_slice::<T, u8>(a) == bytemuck::cast_slice::<T, u8>(b)
}

/// The row that agrees with the most others in a sample, if any pattern recurs there.
fn model_row<T: Scalar, I: Index>(a: &Crs<'_, T, I>, rows: &Range<usize>) -> Option<usize> {
    // Fractions of the chunk, in 997ths: irregular, so that they fall in step with no grid.
    let sample =
        [43, 151, 277, 389, 503, 601, 733, 829, 947].map(|k| rows.start + k * rows.len() / 997);
    let agreement = |i: usize, j: usize| {
        let (ours, theirs) = (a.columns_of(i), a.columns_of(j));
        let same_shift =
            |(c, d): (&I, &I)| c.to_usize().wrapping_sub(i) == d.to_usize().wrapping_sub(j);
        let same_pattern = !ours.is_empty()
            && ours.len() == theirs.len()
            && ours.iter().zip(theirs).all(same_shift);
        if same_pattern { 1 + usize::from(same_bits(a.values_of(i), a.values_of(j))) } else { 0 }
    };
    let votes = sample.map(|i| (sample.iter().map(|&j| agreement(i, j)).sum::<usize>(), i));
    votes.into_iter().max().filter(|&(votes, _)| votes >= 4).map(|(_, row)| row)
}

impl Stencil {
    /// The stencil of a chunk, if one is cheaper than slicing all of its rows.
    pub(super) fn find<T: Scalar, I: Index>(
        a: &Crs<'_, T, I>,
        rows: Range<usize>,
        lanes: usize,
    ) -> Option<Self> {
        let tile = REGISTERS * lanes;
        let model = (rows.len() >= tile.max(16)).then(|| model_row(a, &rows))??;
        let columns = a.columns_of(model);
        // A lane adds up a whole row of a stencil, where slices split it.
        if columns.len() > longest_run::<T>() {
            return None;
        }
        let offsets: Box<[usize]> =
            columns.iter().map(|j| j.to_usize().wrapping_sub(model)).collect();
        let start = rows.start.max(model.saturating_sub(columns.first()?.to_usize()));
        let end = rows.end.min(model + (a.cols - columns.last()?.to_usize()));
        if end - start < tile {
            return None;
        }

        // Costs are in bytes, with an allowance for arithmetic and for each sliced row.
        let sliced_cost = |entries: usize| entries * (size_of::<T>() + 4) + 16;
        let slots = (end - start) * offsets.len();
        let mut shared = (slots * size_of::<T>() / 4, Vec::new());
        let mut varying = (slots * size_of::<T>(), Vec::new());
        for (local, row) in (0u16..).zip(rows.clone()) {
            let columns = a.columns_of(row);
            let covered = (start..end).contains(&row);
            let exact = covered && has_offsets(row, columns, &offsets);
            let mut unused = offsets.iter();
            let is_offset = |j: &I| unused.any(|&offset| row.wrapping_add(offset) == j.to_usize());
            let fits_shared = exact && same_bits(a.values_of(row), a.values_of(model));
            let fits_varying = exact || (covered && columns.iter().all(is_offset));
            for ((cost, leftover), fits) in
                [(&mut shared, fits_shared), (&mut varying, fits_varying)]
            {
                if !fits {
                    *cost += sliced_cost(columns.len());
                    leftover.push(local);
                }
            }
        }
        let shares_values = shared.0 < varying.0;
        let (cost, leftover) = if shares_values { shared } else { varying };
        (cost < sliced_cost(a.entries(rows.clone()).len())).then(|| Self {
            first_row: rows.start,
            covered: start - rows.start..end - rows.start,
            tile,
            offsets,
            shares_values,
            leftover: leftover.into(),
        })
    }

    pub(super) fn shares_values(&self) -> bool {
        self.shares_values
    }

    pub(super) fn leftover(&self) -> &[u16] {
        &self.leftover
    }

    /// The number of multiplications in a product.
    pub(super) fn products(&self) -> usize {
        self.covered.len().next_multiple_of(self.tile) * self.offsets.len()
    }

    /// The number of value slots, a whole number of tiles.
    pub(super) fn slots(&self) -> usize {
        if self.shares_values {
            self.offsets.len().next_multiple_of(self.tile)
        } else {
            self.products()
        }
    }

    pub(super) fn index_bytes(&self) -> usize {
        size_of_val(&*self.offsets) + size_of_val(&*self.leftover)
    }

    /// The first row of each tile, in the chunk.
    #[inline(always)]
    fn tiles(&self) -> impl Iterator<Item = usize> {
        let last = self.covered.end - self.tile;
        self.covered.clone().step_by(self.tile).map(move |first| first.min(last))
    }

    /// Where the varying values of a tile's `row`th row are, offset after offset, among `slots`
    /// slots.
    #[inline(always)]
    fn slots_of(&self, slots: usize, tile: usize, row: usize) -> impl Iterator<Item = usize> {
        let lanes = self.tile / REGISTERS;
        let register = row >> lanes.ilog2();
        let lane = row & (lanes - 1);
        let first = register * (slots / REGISTERS) + tile * self.offsets.len() * lanes + lane;
        (0..).map(move |k| first + k * lanes)
    }

    /// The rows of `range`, in the chunk, that the stencil holds.
    fn held(&self, range: Range<usize>) -> impl Iterator<Item = usize> {
        let skipped = self.leftover.partition_point(|&row| usize::from(row) < range.start);
        let mut leftover = self.leftover[skipped..].iter().peekable();
        range.filter(move |&row| leftover.next_if(|&&next| usize::from(next) == row).is_none())
    }

    /// Copies `a`'s values into `slots`, leaving the padding alone. Returns `false` if rows that
    /// were to share their values no longer do.
    pub(super) fn write_values<T: Scalar, I: Index>(
        &self,
        a: &Crs<'_, T, I>,
        conjugate: bool,
        slots: &mut [T],
    ) -> bool {
        if self.shares_values {
            let mut rows =
                self.held(self.covered.clone()).map(|row| a.values_of(self.first_row + row));
            let model = rows.next().unwrap_or_default();
            slots.iter_mut().zip(model).for_each(|(slot, &value)| *slot = stored(value, conjugate));
            return rows.all(|values| same_bits(values, model));
        }
        for (tile, first) in self.tiles().enumerate() {
            for local in self.held(first..first + self.tile) {
                let row = self.first_row + local;
                let mut entries = a.columns_of(row).iter().zip(a.values_of(row)).peekable();
                for (offset, slot) in
                    self.offsets.iter().zip(self.slots_of(slots.len(), tile, local - first))
                {
                    if let Some((_, &value)) =
                        entries.next_if(|(j, _)| j.to_usize() == row.wrapping_add(*offset))
                    {
                        slots[slot] = stored(value, conjugate);
                    }
                }
            }
        }
        true
    }

    /// Calls `visit` with the row in the chunk, the column and the value of each entry held.
    pub(super) fn for_each_entry<T: Scalar>(
        &self,
        slots: &[T],
        mut visit: impl FnMut(usize, usize, T),
    ) {
        for (tile, first) in self.tiles().enumerate() {
            for row in self.held(self.covered.start + tile * self.tile..first + self.tile) {
                let varying = self.slots_of(slots.len(), tile, row - first);
                for ((k, offset), varying) in self.offsets.iter().enumerate().zip(varying) {
                    let value = slots[if self.shares_values { k } else { varying }];
                    if is_entry(value) {
                        visit(row, (self.first_row + row).wrapping_add(*offset), value);
                    }
                }
            }
        }
    }

    /// Writes the sums of the rows held, and zero for the leftover ones. Returns whether padding
    /// may have met a value that is not finite.
    ///
    /// # Safety
    ///
    /// `x` and `sums` must be as long as the matrix's rows and the chunk, `slots` must have
    /// [`Self::slots`] elements, and `A` must have the lanes that the stencil was found for.
    #[inline]
    pub(super) unsafe fn write_sums<A: Simd, T: Lanes>(
        &self,
        simd: A,
        slots: &[T],
        x: &[T],
        sums: &mut [T],
    ) -> bool {
        // SAFETY: the caller's promise.
        let suspect = unsafe {
            if self.shares_values {
                vectorized!(simd, self.kernel::<A, T, true>(simd, slots, x, sums))
            } else {
                vectorized!(simd, self.kernel::<A, T, false>(simd, slots, x, sums))
            }
        };
        self.leftover.iter().for_each(|&row| sums[usize::from(row)] = T::ZERO);
        suspect
    }

    /// # Safety
    ///
    /// As for [`Self::write_sums`].
    #[inline(always)]
    unsafe fn kernel<A: Simd, T: Lanes, const SHARED: bool>(
        &self,
        simd: A,
        slots: &[T],
        x: &[T],
        sums: &mut [T],
    ) -> bool {
        let lanes = Pack::<A, T>::LANES;
        let stream = slots.len() / REGISTERS;
        let mut next = slots.as_ptr();
        let mut watch = Pack::zero(simd);
        for first in self.tiles() {
            let mut packs = [Pack::zero(simd); REGISTERS];
            // SAFETY: the tile lies in `covered`, where every offset gives a valid column, and the
            // slots hold one value for each offset, or a tile of them for each offset of each tile.
            unsafe {
                for (k, offset) in self.offsets.iter().enumerate() {
                    let x = x.as_ptr().add((self.first_row + first).wrapping_add(*offset));
                    for (r, pack) in packs.iter_mut().enumerate() {
                        let a = if SHARED {
                            Pack::splat(simd, *next.add(k))
                        } else {
                            Pack::read(simd, next.add(r * stream))
                        };
                        *pack = a.mul_add(Pack::read(simd, x.add(r * lanes)), *pack);
                    }
                    if !SHARED {
                        next = next.add(lanes);
                    }
                }
                for (r, pack) in packs.into_iter().enumerate() {
                    pack.write(sums.as_mut_ptr().add(first + r * lanes));
                }
            }
            if !SHARED {
                watch = watch + ((packs[0] + packs[1]) + (packs[2] + packs[3]));
            }
        }
        watch.sum().is_nan()
    }
}
