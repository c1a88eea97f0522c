//! `A·B` or `(A·B)·C` in one pass, for the products of multigrid, whose results are no larger than
//! their operands.
//!
//! A row of `A·B` is multiplied by `C` while it is in the cache, and is never stored. Nothing is
//! counted beforehand: each task keeps its rows, and they are put together at the end. Neighbouring
//! rows of `A` with the same columns, such as those of one node, go through together as the *lanes*
//! of each sum. Terms are added in the order in which their columns are first met, whatever the
//! accumulator and the lanes, so neither changes any bits.

use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use krylith_core::backend::{Made, NewGraph, Outcome, Refusal, ThreadTeam, Work, alloc};
use krylith_core::summation::{compensated, longest_run};
use krylith_core::{Index, Result, Scalar};

use super::table::{Table, grow};
use super::{Pool, locked};
use crate::kernels::crs::Crs;
use crate::kernels::new_rows::{accumulate, written};

const MOST_LANES: usize = 6;

/// Sparse rows that have the same columns, in no order. The arrays may be longer than that.
#[derive(Default)]
struct Lanes<T> {
    len: usize,
    columns: Vec<usize>,
    values: Vec<T>,
}

/// One thread's sums, which are all zero and unmarked between rows.
#[derive(Default)]
struct Accumulator<T> {
    sums: Vec<T>,
    /// What rounding has left out of each sum, for rows that are too long for plain ones.
    rests: Vec<T>,
    is_marked: Vec<bool>,
    table: Table,
}

/// Adds up the terms of `from·B`, lists the slots that they reach in `touched`, and returns their
/// number. The sums are compensated if there are `rests`.
///
/// # Safety
///
/// `slot` must give each column of those terms its own index into `sums`, `is_marked` and any
/// `rests`, and `touched` must have room for one more than all of them.
#[inline(always)]
unsafe fn scatter<T: Scalar, I: Index, const L: usize>(
    from: &Lanes<T>,
    b: Crs<'_, T, I>,
    (sums, rests, is_marked): (&mut [[T; L]], &mut [[T; L]], &mut [bool]),
    touched: &mut [usize],
    mut slot: impl FnMut(usize) -> usize,
) -> usize {
    let mut len = 0;
    for (&k, &factors) in from.columns[..from.len].iter().zip(from.values.as_chunks::<L>().0) {
        for (column, &value) in b.columns_of(k).iter().zip(b.values_of(k)) {
            let slot = slot(column.to_usize());
            // SAFETY: the caller's promise.
            unsafe {
                *touched.get_unchecked_mut(len) = slot;
                len += usize::from(!std::mem::replace(is_marked.get_unchecked_mut(slot), true));
                let sums = sums.get_unchecked_mut(slot);
                if T::IS_SINGLE && !rests.is_empty() {
                    let rests = rests.get_unchecked_mut(slot);
                    for lane in 0..L {
                        (sums[lane], rests[lane]) =
                            compensated(sums[lane], rests[lane] + factors[lane] * value);
                    }
                } else {
                    *sums = std::array::from_fn(|lane| sums[lane] + factors[lane] * value);
                }
            }
        }
    }
    len
}

impl<T: Scalar> Accumulator<T> {
    /// Sets `to = from·B`, whose columns rise if it `is_sorted`.
    #[inline(never)]
    fn multiply<I: Index, const L: usize>(
        &mut self,
        from: &Lanes<T>,
        b: Crs<'_, T, I>,
        (window, is_sorted): (usize, bool),
        to: &mut Lanes<T>,
    ) -> Result<()> {
        let mut low = 0;
        let (mut span, mut most) = (b.cols, b.cols);
        if span > window / L {
            let rows = from.columns[..from.len]
                .iter()
                .map(|&k| b.columns_of(k))
                .filter(|row| !row.is_empty());
            let (first, last, terms) =
                rows.fold((b.cols, 0, 0usize), |(first, last, terms), row| {
                    (
                        first.min(row[0].to_usize()),
                        last.max(row[row.len() - 1].to_usize()),
                        terms + row.len(),
                    )
                });
            (low, span) = (first, (last + 1).saturating_sub(first));
            most = terms.min(span);
        }
        let Self { sums, rests, is_marked, table } = self;
        let hashes = span > window / L;
        let slots = if hashes { table.reset(most)? } else { span };
        grow(sums, slots * L, T::ZERO)?;
        grow(is_marked, slots, false)?;
        grow(&mut to.columns, most + 1, 0)?;
        let compensated_len = if from.len > longest_run::<T>() { slots * L } else { 0 };
        grow(rests, compensated_len, T::ZERO)?;
        let sums = sums.as_chunks_mut::<L>().0;
        let rests = rests[..compensated_len].as_chunks_mut::<L>().0;
        // SAFETY: there is a slot for each column in the span, or else for each of at most `most`.
        to.len = unsafe {
            match hashes {
                true => scatter(from, b, (sums, rests, is_marked), &mut to.columns, |column| {
                    table.slot(column)
                }),
                false => scatter(from, b, (sums, rests, is_marked), &mut to.columns, |column| {
                    column - low
                }),
            }
        };
        let touched = &mut to.columns[..to.len];
        let column = |slot| if hashes { table.key(slot) } else { low + slot };
        match (is_sorted, hashes) {
            (true, true) => touched.sort_unstable_by_key(|&slot| table.key(slot)),
            (true, false) => touched.sort_unstable(),
            (false, _) => {}
        }
        if !rests.is_empty() {
            touched.iter().for_each(|&slot| rests[slot] = [T::ZERO; L]);
        }
        grow(&mut to.values, touched.len() * L, T::ZERO)?;
        for (slot, values) in touched.iter_mut().zip(to.values.as_chunks_mut::<L>().0) {
            (*values, is_marked[*slot]) =
                (std::mem::replace(&mut sums[*slot], [T::ZERO; L]), false);
            *slot = column(*slot);
        }
        Ok(())
    }
}

/// Rows of the result, end to end.
#[derive(Default)]
struct Piece<T, I> {
    columns: Vec<I>,
    values: Vec<T>,
}

#[derive(Default)]
struct Workspace<T, I> {
    accumulator: Accumulator<T>,
    rows: [Lanes<T>; 2],
    piece: Piece<T, I>,
}

impl<T: Scalar, I: Index> Workspace<T, I> {
    /// Adds at most `L` rows of the result to the piece, and returns their length. Those of `A`
    /// have the same columns.
    #[inline]
    fn append<const L: usize>(
        &mut self,
        a: Crs<'_, T, I>,
        rows: Range<usize>,
        rest: &[Crs<'_, T, I>],
        window: usize,
    ) -> Result<usize> {
        let [mut from, mut to] = self.rows.each_mut();
        let columns = a.columns_of(rows.start);
        from.len = columns.len();
        grow(&mut from.columns, from.len, 0)?;
        grow(&mut from.values, from.len * L, T::ZERO)?;
        let lanes: [_; L] =
            std::array::from_fn(|lane| a.values_of((rows.start + lane).min(rows.end - 1)));
        for (k, (column, values)) in
            columns.iter().zip(from.values.as_chunks_mut::<L>().0).enumerate()
        {
            (from.columns[k], *values) = (column.to_usize(), lanes.map(|lane| lane[k]));
        }
        for (&b, count) in rest.iter().zip(1..) {
            self.accumulator.multiply::<I, L>(from, b, (window, count == rest.len()), to)?;
            (from, to) = (to, from);
        }
        let Piece { columns, values } = &mut self.piece;
        alloc::reserve(columns, rows.len() * from.len)?;
        alloc::reserve(values, rows.len() * from.len)?;
        for lane in 0..rows.len() {
            columns.extend(from.columns[..from.len].iter().map(|&column| I::from_usize(column)));
            values
                .extend(from.values.as_chunks::<L>().0[..from.len].iter().map(|lanes| lanes[lane]));
        }
        Ok(from.len)
    }
}

fn copied<E: Copy>(elements: &[E]) -> Result<Vec<E>> {
    let mut copy = alloc::with_capacity(elements.len())?;
    copy.extend_from_slice(elements);
    Ok(copy)
}

/// The product of `a` and then each of the `rest`. It gives up on one that has more entries than
/// all of those together.
pub(super) fn product<T: Scalar, I: Index>(
    team: &(dyn ThreadTeam + 'static),
    a: Crs<'_, T, I>,
    rest: &[Crs<'_, T, I>],
) -> Outcome<Made<I, T>> {
    const SMALL_WINDOW: usize = 1 << 16;
    let limit = a.nnz() + rest.iter().map(Crs::nnz).sum::<usize>();
    let shape = (a.rows(), rest.last().map_or(a.cols, |last| last.cols));
    let window = SMALL_WINDOW.max(limit / (2 * team.width()));
    let terms_for_an_entry =
        rest.iter().fold(1usize, |terms, b| terms.saturating_mul(b.nnz().div_ceil(b.rows())));
    let mut offsets = alloc::filled(team, a.rows() + 1, I::ZERO)?;
    let lengths = krylith_core::backend::Disjoint::new(&mut offsets[1..]);
    let pool = Pool::<Workspace<T, I>>::default();
    let (pieces, entries) = (Mutex::new(Vec::new()), AtomicUsize::new(0));
    let compute = |rows: Range<usize>| -> Result<Piece<T, I>> {
        // After a failure a workspace may not be clean, so it is not used again.
        let mut workspace = locked(&pool).pop().unwrap_or_default();
        // SAFETY: the ranges do not overlap.
        let (lengths, mut first) = (unsafe { lengths.slice(rows.clone()) }, rows.start);
        while first < rows.end && entries.load(Relaxed) + workspace.piece.columns.len() <= limit {
            let is_alike = |&row: &usize| a.columns_of(row).iter().eq(a.columns_of(first));
            let end = first
                + 1
                + (first + 1..rows.end.min(first + MOST_LANES)).take_while(is_alike).count();
            let length = match end - first {
                1 => workspace.append::<1>(a, first..end, rest, window),
                2 | 3 => workspace.append::<3>(a, first..end, rest, window),
                _ => workspace.append::<MOST_LANES>(a, first..end, rest, window),
            };
            lengths[first - rows.start..end - rows.start].fill(I::from_usize(length?));
            first = end;
        }
        let Piece { columns, values } = &mut workspace.piece;
        entries.fetch_add(columns.len(), Relaxed);
        let piece = Piece { columns: copied(columns)?, values: copied(values)? };
        columns.clear();
        values.clear();
        locked(&pool).push(workspace);
        Ok(piece)
    };
    a.share_rows(team, terms_for_an_entry, &|rows| {
        let piece = compute(rows.clone());
        locked(&pieces).push(piece.map(|piece| (rows.start, piece)));
    });
    drop(pool);
    let pieces = locked(&pieces).drain(..).collect::<Result<Vec<_>>>()?;
    let entries = entries.into_inner();
    if entries > limit {
        return Err(Refusal::Absent("the result is too large to hold twice"));
    }
    let longest_row = accumulate(shape, &mut offsets)?;
    // SAFETY: the pieces are all of the rows, once each. A row is a sorted set of the last factor's
    // columns.
    unsafe {
        let (columns, (values, ())) = written(entries, |columns| {
            written(entries, |values| {
                team.run(pieces.len(), Work(entries), &|task| {
                    let (first, piece) = &pieces[task];
                    let own = offsets[*first].to_usize()
                        ..offsets[*first].to_usize() + piece.columns.len();
                    columns.part(own.clone()).write_copy_of_slice(&piece.columns);
                    values.part(own).write_copy_of_slice(&piece.values);
                });
                Ok(())
            })
        })?;
        Ok((NewGraph::new(shape, offsets, columns, longest_row), values.into()))
    }
}
