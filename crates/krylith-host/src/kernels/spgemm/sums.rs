//! The values of rows whose columns are known.

use std::mem::MaybeUninit;

use krylith_core::summation::{compensated, longest_run};
use krylith_core::{Index, Result, Scalar};

use super::table::{Table, grow};
use crate::kernels::crs::Crs;

/// One thread's accumulators, which are all zero between rows.
#[derive(Default)]
pub(super) struct Sums<T> {
    sums: Vec<T>,
    table: Table,
}

/// Adds each term of a row to the sum in its column's slot, and then moves the sums out.
///
/// # Safety
///
/// `columns` must be the row's, and `slot` must give each its own index into `sums`.
#[inline(always)]
unsafe fn sum_row<T: Scalar, I: Index>(
    [a, b]: [Crs<'_, T, I>; 2],
    row: usize,
    (columns, values): (&[I], &mut [MaybeUninit<T>]),
    sums: &mut [T],
    mut slot: impl FnMut(usize) -> usize,
) {
    const GROUP: usize = 4;
    // SAFETY: the caller's promise. A row of `B` has no column twice, so a group's loads may all
    // come before its stores.
    unsafe {
        for (k, &factor) in a.columns_of(row).iter().zip(a.values_of(row)) {
            let columns = b.columns_of(k.to_usize()).as_chunks::<GROUP>();
            let values = b.values_of(k.to_usize()).as_chunks::<GROUP>();
            for (columns, values) in columns.0.iter().zip(values.0) {
                let slots = columns.map(|column| slot(column.to_usize()));
                let totals: [T; GROUP] =
                    std::array::from_fn(|e| *sums.get_unchecked(slots[e]) + factor * values[e]);
                (0..GROUP).for_each(|e| *sums.get_unchecked_mut(slots[e]) = totals[e]);
            }
            for (column, &value) in columns.1.iter().zip(values.1) {
                *sums.get_unchecked_mut(slot(column.to_usize())) += factor * value;
            }
        }
        for (value, column) in values.iter_mut().zip(columns) {
            value
                .write(std::mem::replace(sums.get_unchecked_mut(slot(column.to_usize())), T::ZERO));
        }
    }
}

/// Adds each term of a row straight to its value, whose place it finds by galloping on from that of
/// the term before.
fn search_row<T: Scalar, I: Index>(
    [a, b]: [Crs<'_, T, I>; 2],
    row: usize,
    (columns, values): (&[I], &mut [MaybeUninit<T>]),
) {
    values.fill(MaybeUninit::new(T::ZERO));
    // SAFETY: they have just been written.
    let values = unsafe { values.assume_init_mut() };
    for (k, &factor) in a.columns_of(row).iter().zip(a.values_of(row)) {
        let mut place = 0;
        for (column, &value) in b.columns_of(k.to_usize()).iter().zip(b.values_of(k.to_usize())) {
            let mut stride = 1;
            while columns.get(place + stride).is_some_and(|ahead| ahead < column) {
                (place, stride) = (place + stride, 2 * stride);
            }
            place += columns[place..columns.len().min(place + stride)]
                .partition_point(|passed| passed < column);
            values[place] += factor * value;
        }
    }
}

/// [`sum_row`] for a row of `A` that is too long for plain sums. Each slot holds a sum, and what
/// rounding has left out of it.
fn sum_long_row<T: Scalar, I: Index>(
    [a, b]: [Crs<'_, T, I>; 2],
    row: usize,
    (columns, values): (&[I], &mut [MaybeUninit<T>]),
    sums: &mut [[T; 2]],
    slot: impl Fn(I) -> usize,
) {
    for (k, &factor) in a.columns_of(row).iter().zip(a.values_of(row)) {
        for (&column, &value) in b.columns_of(k.to_usize()).iter().zip(b.values_of(k.to_usize())) {
            let [sum, rest] = &mut sums[slot(column)];
            (*sum, *rest) = compensated(*sum, *rest + factor * value);
        }
    }
    for (value, &column) in values.iter_mut().zip(columns) {
        value.write(std::mem::replace(&mut sums[slot(column)], [T::ZERO; 2])[0]);
    }
}

impl<T: Scalar> Sums<T> {
    /// Writes all the `values` of the rows from `first` on.
    ///
    /// # Safety
    ///
    /// `offsets` and `columns` must be those rows' part of the product's graph.
    #[inline(never)]
    pub(super) unsafe fn rows<I: Index>(
        &mut self,
        factors @ [a, b]: [Crs<'_, T, I>; 2],
        window: usize,
        first: usize,
        (offsets, columns): (&[I], &[I]),
        values: &mut [MaybeUninit<T>],
    ) -> Result<()> {
        for (bounds, row) in offsets.windows(2).zip(first..) {
            let entries = (bounds[0] - offsets[0]).to_usize()..(bounds[1] - offsets[0]).to_usize();
            let columns = &columns[entries.clone()];
            let values = &mut values[entries];
            let (Some(low), Some(high)) = (columns.first(), columns.last()) else { continue };
            let (low, span) = (low.to_usize(), (*high - *low).to_usize() + 1);
            if let ([k], &[factor]) = (a.columns_of(row), a.values_of(row)) {
                values
                    .iter_mut()
                    .zip(b.values_of(k.to_usize()))
                    .for_each(|(to, &from)| _ = to.write(T::ZERO + factor * from));
            } else if T::IS_SINGLE && a.columns_of(row).len() > longest_run::<T>() {
                let has_window = span <= window;
                grow(&mut self.sums, 2 * if has_window { span } else { columns.len() }, T::ZERO)?;
                let slot = |column: I| match has_window {
                    true => column.to_usize() - low,
                    false => columns.partition_point(|&passed| passed < column),
                };
                sum_long_row(factors, row, (columns, values), self.sums.as_chunks_mut().0, slot);
            } else if span <= window {
                grow(&mut self.sums, span, T::ZERO)?;
                // SAFETY: the row's columns lie in the span.
                unsafe {
                    sum_row(factors, row, (columns, values), &mut self.sums, |column| column - low)
                };
            } else if 4 * Table::slots(2 * columns.len()) > window {
                search_row(factors, row, (columns, values));
            } else {
                grow(&mut self.sums, self.table.reset(2 * columns.len())?, T::ZERO)?;
                // SAFETY: there is a sum for each slot, and a slot for each of the row's columns.
                unsafe {
                    sum_row(factors, row, (columns, values), &mut self.sums, |column| {
                        self.table.slot(column)
                    })
                };
            }
        }
        Ok(())
    }

    pub(super) fn bytes(&self) -> usize {
        size_of_val(&self.sums[..]) + self.table.bytes()
    }
}
