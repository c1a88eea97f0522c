//! Going through a CSR matrix by columns, for transposed products, column counts, and the transpose
//! itself.
//!
//! Each thread owns a range of columns and visits its part of every row, in the order of the rows.
//! That needs neither atomics nor private copies of the output, and gives the same bits for any
//! split.

use std::ops::Range;

use krylith_core::backend::{
    self, Disjoint, GraphArgs, Made, MatrixArgs, NewGraph, Outcome, ThreadTeam, Work, alloc,
};
use krylith_core::{Element, Index, Result, Scalar};

use super::Native;
use super::crs::{Crs, longest_row};
use crate::simd::prefetch_stream;

/// Column ranges with about as many entries each, from a sample.
pub(super) struct Owners {
    cuts: [usize; Self::MAX + 1],
    count: usize,
}

impl Owners {
    const MAX: usize = 64;

    pub(super) fn new<T, I: Index>(team: &dyn ThreadTeam, a: &Crs<'_, T, I>) -> Self {
        const SAMPLES_PER_OWNER: usize = 128;
        const MIN_ENTRIES_PER_OWNER: usize = 32_768;
        let count = team.width().min(a.nnz() / MIN_ENTRIES_PER_OWNER).clamp(1, Self::MAX);
        let mut cuts = [a.cols; Self::MAX + 1];
        cuts[0] = 0;
        if count > 1 {
            let mut sample = [I::default(); 16 * SAMPLES_PER_OWNER];
            let sample = &mut sample[..count.min(16) * SAMPLES_PER_OWNER];
            let step = a.nnz() / sample.len();
            for (k, column) in sample.iter_mut().enumerate() {
                // The second term keeps the sample out of step with rows of equal length.
                *column = a.columns[k * step + k % step];
            }
            sample.sort_unstable();
            for (owner, cut) in cuts[..count].iter_mut().enumerate().skip(1) {
                *cut = sample[owner * sample.len() / count].to_usize();
            }
        }
        Self { cuts, count }
    }

    /// Calls `body` with each owner's columns, and the elements of `by_column` that they index.
    pub(super) fn run<U: Send>(
        &self,
        team: &dyn ThreadTeam,
        work: Work,
        by_column: &mut [U],
        body: impl Fn(Range<usize>, &mut [U]) + Sync,
    ) {
        let by_column = Disjoint::new(by_column);
        // SAFETY: the ranges do not overlap.
        self.visit(team, work, |owned| body(owned.clone(), unsafe { by_column.slice(owned) }));
    }

    /// Calls `body` with each owner's columns. They do not overlap, and leave none out.
    pub(super) fn visit(
        &self,
        team: &dyn ThreadTeam,
        work: Work,
        body: impl Fn(Range<usize>) + Sync,
    ) {
        team.run(self.count, work, &|owner| body(self.cuts[owner]..self.cuts[owner + 1]));
    }
}

/// Calls `visit` with each row that may have columns in `owned`, and the positions of those
/// entries.
#[inline(always)]
pub(super) fn for_owned<T, I: Index>(
    a: &Crs<'_, T, I>,
    owned: &Range<usize>,
    mut visit: impl FnMut(usize, Range<usize>),
) {
    for (row, bounds) in a.offsets.windows(2).enumerate() {
        let start = bounds[0].to_usize();
        let columns = &a.columns[start..bounds[1].to_usize()];
        prefetch_stream(columns.as_ptr(), 32);
        let (Some(first), Some(last)) = (columns.first(), columns.last()) else { continue };
        let (first, last) = (first.to_usize(), last.to_usize());
        if last < owned.start || first >= owned.end {
            continue;
        }
        let before = |bound: usize| columns.partition_point(|column| column.to_usize() < bound);
        let from = if first >= owned.start { 0 } else { before(owned.start) };
        let to = if last < owned.end { columns.len() } else { before(owned.end) };
        visit(row, start + from..start + to);
    }
}

/// Adds each column's number of entries to `counts`.
pub(super) fn count_columns<T: Sync, I: Index>(
    team: &dyn ThreadTeam,
    a: Crs<'_, T, I>,
    counts: &mut [I],
) {
    Owners::new(team, &a).run(team, Work(a.nnz()), counts, |owned, counts| {
        for_owned(&a, &owned, |_, entries| {
            for column in &a.columns[entries] {
                let count = &mut counts[column.to_usize() - owned.start];
                *count = I::from_usize(count.to_usize() + 1);
            }
        });
    });
}

/// `Aᵀ` in arrays of its own.
pub(super) struct Transpose<T, I> {
    cols: usize,
    offsets: Vec<I>,
    columns: Vec<I>,
    values: Vec<T>,
}

impl<T: Element, I: Index> Transpose<T, I> {
    pub(super) fn of(team: &(dyn ThreadTeam + 'static), a: Crs<'_, T, I>) -> Result<Self> {
        Self::with_values(team, a.pattern(), |position| a.values[position])
    }

    /// Each entry gets the `value` of its position in `a`.
    fn with_values(
        team: &(dyn ThreadTeam + 'static),
        a: Crs<'_, (), I>,
        value: impl Fn(usize) -> T + Sync,
    ) -> Result<Self> {
        // `offsets[j + 1]` is row j's length, then the place for its next entry, and at last its
        // end.
        let mut offsets = alloc::filled(team, a.cols + 1, I::default())?;
        count_columns(team, a, &mut offsets[1..]);
        let mut start = 0;
        for cursor in &mut offsets[1..] {
            start += std::mem::replace(cursor, I::from_usize(start)).to_usize();
        }
        let mut columns = alloc::filled(team, a.nnz(), I::default())?;
        let mut values = alloc::filled(team, a.nnz(), T::default())?;
        let (column_slots, value_slots) = (Disjoint::new(&mut columns), Disjoint::new(&mut values));
        Owners::new(team, &a).run(team, Work(a.nnz()), &mut offsets[1..], |owned, cursors| {
            for_owned(&a, &owned, |row, entries| {
                for (column, position) in a.columns[entries.clone()].iter().zip(entries) {
                    let cursor = &mut cursors[column.to_usize() - owned.start];
                    let slot = cursor.to_usize();
                    *cursor = I::from_usize(slot + 1);
                    // SAFETY: the counts reserved this slot for this entry alone.
                    unsafe {
                        column_slots.write(slot, I::from_usize(row));
                        value_slots.write(slot, value(position));
                    }
                }
            });
        });
        Ok(Self { cols: a.rows(), offsets, columns, values })
    }

    fn into_made(self) -> Made<I, T> {
        let shape = (self.offsets.len() - 1, self.cols);
        let longest = longest_row(&self.offsets);
        // SAFETY: each row lists the rows of a valid graph that have its column, in order.
        (unsafe { NewGraph::new(shape, self.offsets, self.columns, longest) }, self.values.into())
    }

    pub(super) fn view(&self) -> Crs<'_, T, I> {
        Crs {
            cols: self.cols,
            offsets: &self.offsets,
            columns: &self.columns,
            values: &self.values,
        }
    }
}

impl<T: Scalar, I: Index> backend::Transpose<T, I> for Native<()> {
    fn transpose_graph(&self, a: GraphArgs<'_, I>) -> Outcome<Made<I, I>> {
        Ok(Transpose::with_values(&*self.team, Crs::of_graph(a)?, I::from_usize)?.into_made())
    }

    fn transpose(&self, a: MatrixArgs<'_, T, I>) -> Outcome<Made<I, T>> {
        Ok(Transpose::of(&*self.team, Crs::of(a)?)?.into_made())
    }
}
