//! A stable, parallel counting sort of triplets by row.
//!
//! Each thread owns a range of rows and picks its entries out of the input. That needs no memory
//! for each thread, and the result cannot depend on their number. Ordered input costs nothing
//! extra, because a thread skips the batches that lie outside its range.

use std::ops::Range;

use super::is_skipped;
use super::rows::LooseRows;
use crate::backend::{Disjoint, ThreadTeam, Work, alloc};
use crate::index::ensure_fits;
use crate::{Error, ErrorKind, Index, Result, SourceIndex, ensure};

const BATCH: usize = 4096;

/// Up to [`BATCH`] consecutive triplets of one input block.
struct Batch<'a, J> {
    block: usize,
    /// The first triplet's position in its block.
    start: usize,
    rows: &'a [J],
    cols: &'a [J],
    /// A range that contains all of `rows`.
    row_bounds: Range<usize>,
}

impl<J: SourceIndex> Batch<'_, J> {
    /// Calls `visit` with the position and the row of each triplet whose row is in `owned`.
    #[inline(always)]
    fn for_owned(&self, owned: &Range<usize>, mut visit: impl FnMut(usize, usize)) {
        if self.row_bounds.end <= owned.start || owned.end <= self.row_bounds.start {
            return;
        }
        if owned.start <= self.row_bounds.start && self.row_bounds.end <= owned.end {
            return self.rows.iter().enumerate().for_each(|(k, row)| visit(k, row.to_usize()));
        }
        // Selecting without a branch matters: on shuffled input it could not be predicted.
        let mut selected = [0u16; BATCH];
        let mut count = 0;
        for (k, row) in self.rows.iter().enumerate() {
            selected[count % BATCH] = k as u16;
            count += usize::from(row.to_usize().wrapping_sub(owned.start) < owned.len());
        }
        selected[..count]
            .iter()
            .for_each(|&k| visit(k.into(), self.rows[usize::from(k)].to_usize()));
    }
}

/// Groups the triplets of all `blocks` by row, in their given order. `payload` receives a block's
/// number and a position in it.
pub(super) fn by_row<'a, I: Index, J: SourceIndex, P: Copy + Default + Send + Sync>(
    team: &(dyn ThreadTeam + 'static),
    shape: (usize, usize),
    blocks: impl IntoIterator<Item = (&'a [J], &'a [J])>,
    payload: impl Fn(usize, usize) -> P + Sync,
) -> Result<LooseRows<I, P>> {
    let (batches, count) = checked_batches(team, shape, blocks)?;
    ensure_fits::<I>(shape, count)?;
    let work = Work(count + shape.0);
    let rows = shape.0;
    let owners = owned_ranges(&batches, rows, team.width().min(batches.len()).max(1));

    // `ends[i]` is row i's length, then the place for its next entry, and so at last its end.
    let mut offsets = alloc::filled(team, rows + 1, I::default())?;
    let ends = Disjoint::new(&mut offsets[1..]);
    let totals = team.map(&owners, work, |owned| {
        // SAFETY: owners' ranges do not overlap.
        let lengths = unsafe { ends.slice(owned.clone()) };
        let mut total = 0;
        for batch in &batches {
            batch.for_owned(owned, |_, row| {
                let length = &mut lengths[row - owned.start];
                *length = I::from_usize(length.to_usize() + 1);
                total += 1;
            });
        }
        total
    });

    let mut columns = alloc::filled(team, count, I::default())?;
    let mut payloads = alloc::filled(team, count, P::default())?;
    let (column_slots, payload_slots) = (Disjoint::new(&mut columns), Disjoint::new(&mut payloads));
    let starts = totals.iter().scan(0, |next, total| Some(std::mem::replace(next, *next + total)));
    team.map(owners.iter().zip(starts), work, |(owned, mut start): (_, usize)| {
        // SAFETY: owners' ranges do not overlap.
        let cursors = unsafe { ends.slice(owned.clone()) };
        for cursor in cursors.iter_mut() {
            start += std::mem::replace(cursor, I::from_usize(start)).to_usize();
        }
        for batch in &batches {
            batch.for_owned(owned, |k, row| {
                let cursor = &mut cursors[row - owned.start];
                let slot = cursor.to_usize();
                *cursor = I::from_usize(slot + 1);
                // SAFETY: the counts reserved this slot for this triplet alone.
                unsafe {
                    column_slots.write(slot, I::from_usize(batch.cols[k].to_usize()));
                    payload_slots.write(slot, payload(batch.block, batch.start + k));
                }
            });
        }
    });
    // SAFETY: the offsets are the running sums of the rows' lengths, and every column was checked.
    Ok(unsafe { LooseRows::new(shape, offsets, columns, payloads) })
}

/// Groups the positions of triplets by row, leaving out those with a negative index.
pub(super) fn positions_by_row<I: Index, J: SourceIndex>(
    team: &(dyn ThreadTeam + 'static),
    shape @ (height, width): (usize, usize),
    rows: &[J],
    cols: &[J],
) -> Result<LooseRows<I, I>> {
    let is_kept = |k: &usize| !is_skipped(rows[*k]) && !is_skipped(cols[*k]);
    if rows.len() != cols.len() || (0..rows.len()).all(|k| is_kept(&k)) {
        return by_row(team, shape, [(rows, cols)], |_, k| I::from_usize(k));
    }
    ensure_fits::<I>(shape, rows.len())?;
    let is_beyond = |index: J, len| !is_skipped(index) && index.to_usize() >= len;
    if let Some(k) =
        (0..rows.len()).find(|&k| is_beyond(rows[k], height) || is_beyond(cols[k], width))
    {
        return Err(outside(k, [rows[k], cols[k]], shape));
    }
    let mut kept = alloc::with_capacity(rows.len())?;
    kept.extend((0..rows.len()).filter(is_kept).map(I::from_usize));
    let pick = |indices: &[J]| alloc::from_fn(team, kept.len(), |k| indices[kept[k].to_usize()]);
    by_row(team, shape, [(&*pick(rows)?, &*pick(cols)?)], |_, k| kept[k])
}

fn outside<J: SourceIndex>(k: usize, [row, col]: [J; 2], (height, width): (usize, usize)) -> Error {
    let message = format!(
        "triplet {k} is at ({row}, {col}), outside the {height}×{width} matrix; indices start at 0"
    );
    Error::new(ErrorKind::Structure, message)
}

/// Cuts the input into batches whose indices are all in range, and counts the triplets.
fn checked_batches<'a, J: SourceIndex>(
    team: &(dyn ThreadTeam + 'static),
    (height, width): (usize, usize),
    blocks: impl IntoIterator<Item = (&'a [J], &'a [J])>,
) -> Result<(Vec<Batch<'a, J>>, usize)> {
    let mut batches = Vec::new();
    let mut count = 0;
    for (block, (rows, cols)) in blocks.into_iter().enumerate() {
        let (m, n) = (rows.len(), cols.len());
        ensure!(m == n, Shape, "{m} row indices were given with {n} column indices");
        let parts = rows.chunks(BATCH).zip(cols.chunks(BATCH)).zip((0..).step_by(BATCH));
        batches
            .extend(parts.map(|((rows, cols), start)| (count + start, block, start, rows, cols)));
        count += m;
    }
    let checked = team.map(batches, Work(count), |(number, block, start, rows, cols)| {
        let (row_bounds, col_bounds) = (bounds(rows), bounds(cols));
        if row_bounds.end <= height && col_bounds.end <= width {
            return Ok(Batch { block, start, rows, cols, row_bounds });
        }
        let is_outside = |&k: &usize| rows[k].to_usize() >= height || cols[k].to_usize() >= width;
        let k = (0..rows.len()).find(is_outside).unwrap_or(0);
        Err(outside(number + k, [rows[k], cols[k]], (height, width)))
    });
    Ok((checked.into_iter().collect::<Result<_>>()?, count))
}

/// The smallest range that contains `indices`, which must not be empty. A negative index makes it
/// too large for any matrix.
fn bounds<J: SourceIndex>(indices: &[J]) -> Range<usize> {
    let (min, max) =
        indices.iter().fold((indices[0], indices[0]), |(lo, hi), &i| (lo.min(i), hi.max(i)));
    min.to_usize()..max.to_usize().max(min.to_usize()).saturating_add(1)
}

/// Splits `0..rows` into `count` ranges that hold about as many triplets each.
fn owned_ranges<J: SourceIndex>(
    batches: &[Batch<'_, J>],
    rows: usize,
    count: usize,
) -> Vec<Range<usize>> {
    let sample = batches.iter().flat_map(|batch| batch.rows.iter().step_by(1021));
    let mut sample: Vec<usize> = sample.map(|row| row.to_usize()).collect();
    sample.sort_unstable();
    let cut = |k: usize| match k {
        0 => 0,
        _ => sample.get(k * sample.len() / count).copied().unwrap_or(rows),
    };
    (0..count).map(|k| cut(k)..if k + 1 == count { rows } else { cut(k + 1) }).collect()
}
