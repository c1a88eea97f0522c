//! A whole matrix in chunks, with the arrays that they share.

use std::collections::BTreeMap;
use std::ops::Range;

use krylith_core::backend::{Blocks, Disjoint, ThreadTeam, Work, alloc};
use krylith_core::{Index, Result, Scalar};
use pulp::Simd;

use super::chunk::{self, Chunk, Slots, SlotsRef};
use super::padding::padding;
use super::renumbering::Renumbering;
use crate::kernels::Native;
use crate::kernels::crs::Crs;
use crate::kernels::spmv::output::Coefficients;
use crate::simd::{CACHE_LINE, Lanes, Pack, vector_sweep};

/// What a packed matrix is for.
#[derive(Clone, Copy)]
pub(super) struct Geometry {
    /// The values in a register.
    pub(super) lanes: usize,
    pub(super) conjugate: bool,
    pub(super) max_bytes: usize,
}

type SlotRanges = Slots<Range<usize>, Range<usize>, Range<usize>>;

pub(super) struct Packed<T> {
    shape: (usize, usize),
    lanes: usize,
    /// The cost of a product.
    work: Work,
    chunks: Vec<(Chunk, SlotRanges)>,
    arrays: Slots<Vec<T>, Vec<u16>, Vec<u32>>,
    /// The values skipped so that those in use start on a cache line.
    misalignment: usize,
    renumbering: Option<Renumbering<T>>,
}

impl<T: Scalar> Packed<T> {
    /// Refills `old` with the values of `a`, which has the same graph, or else packs `a` anew.
    pub(super) fn renew<I: Index>(
        old: Option<Self>,
        team: &(dyn ThreadTeam + 'static),
        a: Crs<'_, T, I>,
        geometry: Geometry,
    ) -> Result<Option<Self>> {
        if let Some(mut old) = old
            && old.fill(team, a, geometry.conjugate, None)
        {
            return Ok(Some(old));
        }
        Self::new(team, a, geometry)
    }

    /// `None` if the copy would be larger than allowed, or could not number its columns.
    fn new<I: Index>(
        team: &(dyn ThreadTeam + 'static),
        a: Crs<'_, T, I>,
        geometry: Geometry,
    ) -> Result<Option<Self>> {
        let lanes = geometry.lanes;
        let work = Work(a.cost_before(a.rows()));
        let (renumbering, renumbered) = Renumbering::find(team, a)?.unzip();
        // From memory only bytes count. From the cache, gathering `x` is the larger cost.
        const CACHED_BYTES: usize = 16 << 20;
        let gather_cost = if size_of_val(a.values) <= CACHED_BYTES { 4 } else { 1 };
        let chunks = team.map(chunk::cut(&a), work, |rows| match &renumbering {
            None => Chunk::arrange(&a, rows, lanes, gather_cost),
            Some(renumbering) => {
                let mut chunk = Chunk::all_sliced(&a, rows, 1, lanes);
                chunk.sliced.renumber(renumbering.len());
                chunk
            }
        });
        if chunks.iter().any(|chunk| u32::try_from(chunk.sliced.width()).is_err()) {
            return Ok(None);
        }

        let product_work = Work(chunks.iter().map(|chunk| chunk.work::<T>()).sum());
        let mut total = Slots { values: 0, narrow: 0, wide: 0 };
        let take = |total: &mut usize, count| std::mem::replace(total, *total + count)..*total;
        let place = |chunk: Chunk| {
            let Slots { values, narrow, wide } = chunk.slot_counts();
            let (narrow, wide) = (take(&mut total.narrow, narrow), take(&mut total.wide, wide));
            (chunk, Slots { values: take(&mut total.values, values), narrow, wide })
        };
        let mut packed = Self {
            shape: (a.rows(), a.cols),
            lanes,
            work: product_work,
            chunks: chunks.into_iter().map(place).collect(),
            arrays: Slots { values: Vec::new(), narrow: Vec::new(), wide: Vec::new() },
            misalignment: 0,
            renumbering,
        };
        if packed.bytes() > geometry.max_bytes {
            return Ok(None);
        }
        let values =
            alloc::filled(team, total.values + CACHE_LINE / size_of::<T>(), padding::<T>())?;
        packed.misalignment = values.as_ptr().addr().wrapping_neg() % CACHE_LINE / size_of::<T>();
        let (narrow, wide) =
            (alloc::filled(team, total.narrow, 0)?, alloc::filled(team, total.wide, 0)?);
        packed.arrays = Slots { values, narrow, wide };
        let filled =
            packed.fill(team, a, geometry.conjugate, Some(&renumbered.unwrap_or_default()));
        Ok(filled.then_some(packed))
    }

    /// Copies in `a`'s values, and its columns if their new numbers (none, or all) are given.
    /// Returns `false` if the values do not suit the layout.
    fn fill<I: Index>(
        &mut self,
        team: &(dyn ThreadTeam + 'static),
        a: Crs<'_, T, I>,
        conjugate: bool,
        renumbered: Option<&[u32]>,
    ) -> bool {
        let values = Disjoint::new(&mut self.arrays.values[self.misalignment..]);
        let (narrow, wide) =
            (Disjoint::new(&mut self.arrays.narrow), Disjoint::new(&mut self.arrays.wide));
        let if_wanted =
            |range: &Range<usize>| if renumbered.is_some() { range.clone() } else { 0..0 };
        let fill = |(chunk, ranges): &(Chunk, SlotRanges)| {
            // SAFETY: each chunk has ranges of its own, and is visited once.
            let slots = unsafe {
                let (narrow, wide) =
                    (narrow.slice(if_wanted(&ranges.narrow)), wide.slice(if_wanted(&ranges.wide)));
                Slots { values: values.slice(ranges.values.clone()), narrow, wide }
            };
            chunk.fill(&a, conjugate, renumbered.unwrap_or_default(), slots)
        };
        fold_chunks(team, &self.chunks, Work(a.nnz()), fill, |a, b| a && b).unwrap_or(true)
    }

    pub(super) fn bytes(&self) -> usize {
        let of_chunk = |(chunk, ranges): &(Chunk, SlotRanges)| {
            let slots = ranges.values.len() * size_of::<T>()
                + ranges.narrow.len() * 2
                + ranges.wide.len() * 4;
            chunk.index_bytes() + size_of::<SlotRanges>() + slots
        };
        self.chunks.iter().map(of_chunk).sum::<usize>()
            + self.renumbering.as_ref().map_or(0, Renumbering::bytes)
    }

    /// The layouts, with the share of the rows that each has.
    pub(super) fn describe(&self) -> String {
        let mut rows = BTreeMap::<_, usize>::new();
        self.chunks
            .iter()
            .for_each(|(chunk, _)| *rows.entry(chunk.kind()).or_default() += chunk.rows.len());
        let mut rows: Vec<_> = rows.into_iter().collect();
        rows.sort_by_key(|&(_, rows)| std::cmp::Reverse(rows));
        let share = |rows: usize| 100.0 * rows as f64 / self.shape.0 as f64;
        let mut parts: Vec<_> =
            rows.iter().map(|(kind, rows)| format!("{kind} {:.0}%", share(*rows))).collect();
        parts.extend(self.renumbering.as_ref().map(|_| "columns by popularity".into()));
        if parts.is_empty() { "no rows".into() } else { parts.join(", ") }
    }

    fn slots(&self, ranges: &SlotRanges) -> SlotsRef<'_, T> {
        Slots {
            values: &self.arrays.values[self.misalignment..][ranges.values.clone()],
            narrow: &self.arrays.narrow[ranges.narrow.clone()],
            wide: &self.arrays.wide[ranges.wide.clone()],
        }
    }
}

impl<T: Lanes> Packed<T> {
    /// `y = α·A·x + β·y`.
    pub(super) fn multiply<A: Simd>(
        &self,
        native: &Native<A>,
        x: &[T],
        coefficients: Coefficients<T>,
        y: &mut [T],
    ) -> Result<()> {
        self.run(native, x, coefficients, y, false).map(drop)
    }

    /// `y = A·x`, returning `xᴴy`.
    pub(super) fn multiply_dot<A: Simd>(
        &self,
        native: &Native<A>,
        x: &[T],
        y: &mut [T],
    ) -> Result<T> {
        self.run(native, x, Coefficients::OVERWRITE, y, true)
    }

    fn run<A: Simd>(
        &self,
        native: &Native<A>,
        x: &[T],
        coefficients: Coefficients<T>,
        y: &mut [T],
        with_dot: bool,
    ) -> Result<T> {
        assert_eq!(((y.len(), x.len()), Pack::<A, T>::LANES), (self.shape, self.lanes));
        let (simd, team) = (native.simd, &*native.team);
        let y = Disjoint::new(y);
        let product = |operand: &[T]| {
            let of_chunk = |(chunk, ranges): &(Chunk, SlotRanges)| {
                // SAFETY: chunks do not overlap, and each is visited once.
                let (y, slots) = (unsafe { y.slice(chunk.rows.clone()) }, self.slots(ranges));
                // SAFETY: these are the chunk's own slots, and lengths and lanes were asserted
                // above.
                coefficients.store(simd, y, |sums| unsafe {
                    chunk.write_sums(simd, &slots, operand, sums)
                });
                if !with_dot {
                    return T::ZERO;
                }
                let inputs = [&x[chunk.rows.clone()], y];
                let [dot] = vector_sweep!(simd, inputs, [], |[x, y], [], [dot]| *dot =
                    x.conj_mul_add(y, *dot));
                dot
            };
            fold_chunks(team, &self.chunks, self.work, of_chunk, |a, b| a + b).unwrap_or(T::ZERO)
        };
        match &self.renumbering {
            None => Ok(product(x)),
            Some(renumbering) => renumbering.with_gathered(team, x, product),
        }
    }
}

/// Combines the chunks' results in an order that does not depend on the team.
#[inline]
fn fold_chunks<C: Sync, R: Copy + Send>(
    team: &(dyn ThreadTeam + 'static),
    chunks: &[C],
    work: Work,
    of_chunk: impl Fn(&C) -> R + Sync,
    combine: impl Fn(R, R) -> R + Copy + Sync,
) -> Option<R> {
    let tasks = chunks.len().min(Blocks::MAX_COUNT);
    let task = |task: usize| {
        let group = &chunks[task * chunks.len() / tasks..(task + 1) * chunks.len() / tasks];
        group[1..].iter().map(&of_chunk).fold(of_chunk(&group[0]), combine)
    };
    team.reduce(tasks, work, task, combine)
}
