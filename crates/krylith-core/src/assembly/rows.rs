//! From rows in any order to a graph: sort each row, then merge its repeats.

use std::ops::Range;

use crate::backend::{Disjoint, ThreadTeam, Work, alloc};
use crate::crs::validate;
use crate::index::ensure_fits;
use crate::{Base, CrsGraph, Index, Result, SourceIndex, Space, bail};

/// CSR arrays with valid offsets and columns in range, but in any order within a row. Each entry
/// carries a payload `P`: its value, or where it came from.
pub(super) struct LooseRows<I, P> {
    shape: (usize, usize),
    offsets: Vec<I>,
    columns: Vec<I>,
    payload: Vec<P>,
}

/// [`LooseRows`] whose rows are sorted, with repeats in their first order.
pub(super) struct SortedRows<I, P> {
    rows: LooseRows<I, P>,
    has_repeats: bool,
}

/// Some consecutive rows, and the positions of their entries.
struct Part {
    rows: Range<usize>,
    entries: Range<usize>,
}

impl<I: Index, P: Copy + Send + Sync> LooseRows<I, P> {
    /// # Safety
    ///
    /// The arrays must satisfy the type's invariant.
    pub(super) unsafe fn new(
        shape: (usize, usize),
        offsets: Vec<I>,
        columns: Vec<I>,
        payload: Vec<P>,
    ) -> Self {
        Self { shape, offsets, columns, payload }
    }

    /// Checks and copies the caller's arrays.
    pub(super) fn import<J: SourceIndex>(
        team: &(dyn ThreadTeam + 'static),
        shape: (usize, usize),
        base: Base,
        offsets: &[J],
        columns: &[J],
        payload: impl Fn(usize) -> P + Sync,
    ) -> Result<Self> {
        ensure_fits::<I>(shape, columns.len())?;
        validate::offsets(team, shape.0, base, offsets, columns.len())?;
        let rebased = |index: J| index.to_usize().wrapping_sub(base as usize);
        let outside = |k| rebased(columns[k]) >= shape.1;
        if let Some(k) = validate::first_bad(team, columns.len(), columns.len(), outside) {
            let first = base as usize;
            let cols = shape.1;
            let row = offsets.partition_point(|&offset| rebased(offset) <= k) - 1 + first;
            bail!(
                Structure,
                "row {row} has column {}, outside the {cols} columns that count from {first}",
                columns[k]
            );
        }
        let copy =
            |array: &[J]| alloc::from_fn(team, array.len(), |k| I::from_usize(rebased(array[k])));
        let payload = alloc::from_fn(team, columns.len(), payload)?;
        Ok(Self { shape, offsets: copy(offsets)?, columns: copy(columns)?, payload })
    }

    /// The offsets and the payloads.
    pub(super) fn into_lists(self) -> (Vec<I>, Vec<P>) {
        (self.offsets, self.payload)
    }

    /// Splits the rows into parts with about as many entries each.
    fn parts(&self) -> Vec<Part> {
        const ENTRIES_PER_PART: usize = 1 << 15;
        let rows = self.shape.0;
        let count = self.columns.len() / ENTRIES_PER_PART + 1;
        let cut = |k| match k == count {
            true => rows,
            false => self.offsets.partition_point(|start| start.to_usize() < k * ENTRIES_PER_PART),
        };
        let part = |rows: Range<usize>| Part {
            entries: self.offsets[rows.start].to_usize()..self.offsets[rows.end].to_usize(),
            rows,
        };
        (0..count).map(|k| part(cut(k)..cut(k + 1))).collect()
    }

    pub(super) fn sort(mut self, team: &(dyn ThreadTeam + 'static)) -> Result<SortedRows<I, P>> {
        let parts = self.parts();
        let work = Work(self.columns.len());
        let (columns, payload) =
            (Disjoint::new(&mut self.columns), Disjoint::new(&mut self.payload));
        let repeats = team.map(parts, work, |part| {
            let mut scratch = Vec::new();
            let mut has_repeats = false;
            for bounds in self.offsets[part.rows.start..=part.rows.end].windows(2) {
                let row = bounds[0].to_usize()..bounds[1].to_usize();
                // SAFETY: rows do not overlap, and each is in one part.
                let (columns, payload) =
                    unsafe { (columns.slice(row.clone()), payload.slice(row)) };
                if columns.is_sorted_by(|a, b| a < b) {
                    continue;
                }
                scratch.clear();
                alloc::reserve(&mut scratch, columns.len())?;
                // The standard stable sort allocates, and cannot fail with an error.
                let places = (0..).map(I::from_usize);
                scratch.extend(columns.iter().copied().zip(places).zip(payload.iter().copied()));
                scratch.sort_unstable_by_key(|&(key, _)| key);
                for (slot, &((column, _), item)) in columns.iter_mut().zip(payload).zip(&scratch) {
                    (*slot.0, *slot.1) = (column, item);
                }
                has_repeats |= !columns.is_sorted_by(|a, b| a < b);
            }
            Ok(has_repeats)
        });
        let has_repeats = alloc::try_collected(repeats)?.contains(&true);
        Ok(SortedRows { rows: self, has_repeats })
    }

    /// Replaces each run of equal columns by one entry, in place.
    fn merge_repeats(
        &mut self,
        team: &(dyn ThreadTeam + 'static),
        merge: impl Fn(&[P]) -> P + Sync,
    ) {
        let parts = self.parts();
        let work = Work(self.columns.len());
        let ends = Disjoint::new(&mut self.offsets[1..]);
        let (columns, payload) =
            (Disjoint::new(&mut self.columns), Disjoint::new(&mut self.payload));
        let kept = team.map(&parts, work, |Part { rows, entries }| {
            // SAFETY: parts share neither rows nor entries.
            let (ends, columns, payload) = unsafe {
                (
                    ends.slice(rows.clone()),
                    columns.slice(entries.clone()),
                    payload.slice(entries.clone()),
                )
            };
            let (mut read, mut kept) = (0, 0);
            for end in ends {
                let row_end = end.to_usize() - entries.start;
                while read < row_end {
                    let column = columns[read];
                    let mut next = read + 1;
                    while next < row_end && columns[next] == column {
                        next += 1;
                    }
                    let merged =
                        if next == read + 1 { payload[read] } else { merge(&payload[read..next]) };
                    (columns[kept], payload[kept]) = (column, merged);
                    (read, kept) = (next, kept + 1);
                }
                *end = I::from_usize(kept);
            }
            kept
        });
        let mut total = 0;
        for (Part { rows, entries }, kept) in parts.into_iter().zip(kept) {
            self.columns.copy_within(entries.start..entries.start + kept, total);
            self.payload.copy_within(entries.start..entries.start + kept, total);
            for end in &mut self.offsets[1..][rows] {
                *end = I::from_usize(total + end.to_usize());
            }
            total += kept;
        }
        self.columns.truncate(total);
        self.payload.truncate(total);
        self.columns.shrink_to_fit();
        self.payload.shrink_to_fit();
    }
}

impl<I: Index, P: Copy + Send + Sync> SortedRows<I, P> {
    /// The number of entries, repeats included.
    pub(super) fn len(&self) -> usize {
        self.rows.columns.len()
    }

    /// Exchanges the payload for another of the same length.
    pub(super) fn replace_payload(&mut self, payload: Vec<P>) -> Vec<P> {
        std::mem::replace(&mut self.rows.payload, payload)
    }

    /// The graph, and for each of its entries what `merge` makes of the payloads at that position.
    pub(super) fn merge<S: Space>(
        mut self,
        space: &S,
        merge: impl Fn(&[P]) -> P + Sync,
    ) -> Result<(CrsGraph<S, I>, Vec<P>)> {
        if self.has_repeats {
            self.rows.merge_repeats(space.backend().team(), merge);
        }
        let LooseRows { shape, offsets, columns, payload } = self.rows;
        // SAFETY: the rows were in range, have been sorted, and have no repeats left.
        let graph = unsafe { CrsGraph::from_valid(space, shape, offsets.into(), columns.into())? };
        Ok((graph, payload))
    }
}
