//! Some consecutive rows in one layout: the unit of planning, and of parallel work.

use std::ops::Range;

use krylith_core::summation::compensated;
use krylith_core::{Index, Scalar};
use pulp::Simd;

use super::blocks::{ROW_ALIGNMENT, best_block_size};
use super::sliced::Sliced;
use super::stencil::Stencil;
use crate::kernels::crs::Crs;
use crate::kernels::spmv::output::MAX_ROWS;
use crate::simd::Lanes;

/// Cuts the rows into chunks of about equal cost: large enough to hide what a chunk costs in
/// padding and dispatch, and many enough to keep a wide team busy.
pub(super) fn cut<T, I: Index>(a: &Crs<'_, T, I>) -> Vec<Range<usize>> {
    let target = (a.cost_before(a.rows()) / 256).clamp(8192, 65_536);
    let mut start = 0;
    std::iter::from_fn(|| {
        let end = a.row_at_cost(a.cost_before(start) + target).next_multiple_of(ROW_ALIGNMENT);
        let end = end.min(start + MAX_ROWS).min(a.rows());
        (start < end).then(|| std::mem::replace(&mut start, end)..end)
    })
    .collect()
}

/// A chunk's part of the plan's arrays. It has columns of one width only.
pub(super) struct Slots<Values, Narrow, Wide> {
    pub(super) values: Values,
    pub(super) narrow: Narrow,
    pub(super) wide: Wide,
}

pub(super) type SlotsRef<'a, T> = Slots<&'a [T], &'a [u16], &'a [u32]>;
pub(super) type SlotsMut<'a, T> = Slots<&'a mut [T], &'a mut [u16], &'a mut [u32]>;

pub(super) struct Chunk {
    pub(super) rows: Range<usize>,
    pub(super) stencil: Option<Stencil>,
    /// The rows that the stencil leaves, or all of them.
    pub(super) sliced: Sliced,
}

impl Chunk {
    /// Chooses the layout. See [`best_block_size`] for `gather_cost`.
    pub(super) fn arrange<T: Scalar, I: Index>(
        a: &Crs<'_, T, I>,
        rows: Range<usize>,
        lanes: usize,
        gather_cost: usize,
    ) -> Self {
        if let Some(stencil) = Stencil::find(a, rows.clone(), lanes) {
            let sliced =
                Sliced::arrange(a, rows.start, stencil.leftover().iter().copied(), 1, lanes);
            return Self { rows, stencil: Some(stencil), sliced };
        }
        let block = best_block_size(a, rows.clone(), gather_cost);
        Self::all_sliced(a, rows, block, lanes)
    }

    pub(super) fn all_sliced<T: Scalar, I: Index>(
        a: &Crs<'_, T, I>,
        rows: Range<usize>,
        block: usize,
        lanes: usize,
    ) -> Self {
        let groups = (0..rows.len() as u16).step_by(block);
        Self { sliced: Sliced::arrange(a, rows.start, groups, block, lanes), rows, stencil: None }
    }

    pub(super) fn is_wide(&self) -> bool {
        self.sliced.width() > 1 << u16::BITS
    }

    fn stencil_slots(&self) -> usize {
        self.stencil.as_ref().map_or(0, Stencil::slots)
    }

    pub(super) fn slot_counts(&self) -> Slots<usize, usize, usize> {
        let columns = self.sliced.column_slots();
        let (narrow, wide) = if self.is_wide() { (0, columns) } else { (columns, 0) };
        Slots { values: self.stencil_slots() + self.sliced.value_slots(), narrow, wide }
    }

    /// The memory of the chunk itself, without its slots.
    pub(super) fn index_bytes(&self) -> usize {
        size_of::<Self>()
            + self.sliced.index_bytes()
            + self.stencil.as_ref().map_or(0, Stencil::index_bytes)
    }

    /// The cost of a product, in entries of CSR that take as long.
    pub(super) fn work<T>(&self) -> usize {
        let stencil = self
            .stencil
            .as_ref()
            .map_or(0, |stencil| stencil.products() / if stencil.shares_values() { 6 } else { 3 });
        (stencil + self.sliced.value_slots() / self.sliced.block().min(2)) * size_of::<T>() / 8
    }

    /// The layout's name.
    pub(super) fn kind(&self) -> String {
        match (&self.stencil, self.sliced.block()) {
            (Some(stencil), _) if stencil.shares_values() => "constant stencil".into(),
            (Some(_), _) => "stencil".into(),
            (None, 1) if self.is_wide() => "sliced ELL".into(),
            (None, 1) => "sliced ELL with 16-bit columns".into(),
            (None, size) => format!("{size}×{size} blocks"),
        }
    }

    /// Copies `a` into the slots; only its values, if the slots for columns are empty. Returns
    /// `false` if the values no longer suit the layout.
    pub(super) fn fill<T: Scalar, I: Index>(
        &self,
        a: &Crs<'_, T, I>,
        conjugate: bool,
        renumbered: &[u32],
        slots: SlotsMut<'_, T>,
    ) -> bool {
        let (for_stencil, for_slices) = slots.values.split_at_mut(self.stencil_slots());
        if self.is_wide() {
            self.sliced.fill(a, conjugate, for_slices, (slots.wide, renumbered));
        } else {
            self.sliced.fill(a, conjugate, for_slices, (slots.narrow, renumbered));
        }
        self.stencil.as_ref().is_none_or(|stencil| stencil.write_values(a, conjugate, for_stencil))
    }

    /// Overwrites `sums` with the chunk's rows times `x`.
    ///
    /// # Safety
    ///
    /// `slots` must be those that [`Self::fill`] filled, `x` and `sums` must be as long as the
    /// matrix's (renumbered) rows and the chunk, and `A` must have the lanes that the chunk was
    /// arranged for.
    #[inline]
    pub(super) unsafe fn write_sums<A: Simd, T: Lanes>(
        &self,
        simd: A,
        slots: &SlotsRef<'_, T>,
        x: &[T],
        sums: &mut [T],
    ) {
        let (for_stencil, for_slices) = slots.values.split_at(self.stencil_slots());
        let mut suspect = false;
        // SAFETY: the caller's promise.
        unsafe {
            match &self.stencil {
                Some(stencil) => suspect |= stencil.write_sums(simd, for_stencil, x, sums),
                None => sums.fill(T::ZERO),
            }
            suspect |= if self.is_wide() {
                self.sliced.add_sums(simd, slots.wide, for_slices, x, sums)
            } else {
                self.sliced.add_sums(simd, slots.narrow, for_slices, x, sums)
            };
        }
        if suspect {
            self.sum_nan_rows_again(slots, x, sums);
        }
    }

    /// See [`padding`](super::padding).
    #[cold]
    fn sum_nan_rows_again<T: Scalar>(&self, slots: &SlotsRef<'_, T>, x: &[T], sums: &mut [T]) {
        let (mut again, mut rests) = ([false; MAX_ROWS], [T::ZERO; MAX_ROWS]);
        for (again, sum) in again.iter_mut().zip(&mut *sums).filter(|(_, sum)| sum.is_nan()) {
            (*again, *sum) = (true, T::ZERO);
        }
        let mut add = |row: usize, column: usize, value: T| {
            if again[row] && T::IS_SINGLE {
                (sums[row], rests[row]) = compensated(sums[row], rests[row] + value * x[column]);
            } else if again[row] {
                sums[row] += value * x[column];
            }
        };
        let (for_stencil, for_slices) = slots.values.split_at(self.stencil_slots());
        if let Some(stencil) = &self.stencil {
            stencil.for_each_entry(for_stencil, &mut add);
        }
        if self.is_wide() {
            self.sliced.for_each_entry(slots.wide, for_slices, add);
        } else {
            self.sliced.for_each_entry(slots.narrow, for_slices, add);
        }
    }
}
