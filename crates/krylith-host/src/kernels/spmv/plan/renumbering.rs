//! Columns in order of popularity, for power-law matrices.
//!
//! There a few columns hold most of the entries, but lie scattered over `x`, one to a cache line.
//! Each product first gathers `x` into an array that has the popular elements side by side, where
//! they stay in the nearest caches, and leaves out the columns that have no entries.

use std::sync::{Mutex, PoisonError};

use krylith_core::backend::{Blocks, Disjoint, ThreadTeam, Work, alloc};
use krylith_core::{Index, Result, Scalar};

use crate::kernels::by_columns::count_columns;
use crate::kernels::crs::Crs;

/// An `x` smaller than this is near the core anyway.
const MIN_X_BYTES: usize = 1 << 20;

pub(super) struct Renumbering<T> {
    /// The old and the new number of each column that has entries, in the old order.
    moves: Vec<(u32, u32)>,
    /// Gathered copies of `x`: one, unless products have run concurrently.
    scratch: Mutex<Vec<Vec<T>>>,
}

impl<T: Scalar> Renumbering<T> {
    const BYTES_PER_COLUMN: usize = size_of::<(u32, u32)>() + size_of::<T>();

    /// The renumbering, and the new number of each old column, if the matrix gains from one.
    pub(super) fn find<I: Index>(
        team: &(dyn ThreadTeam + 'static),
        a: Crs<'_, T, I>,
    ) -> Result<Option<(Self, Vec<u32>)>> {
        let plausible = a.cols >= MIN_X_BYTES / size_of::<T>() && a.nnz() / 4 >= a.cols;
        if !plausible || u32::try_from(a.cols).is_err() || !looks_skewed(&a) {
            return Ok(None);
        }
        let mut counts = alloc::filled(team, a.cols, I::default())?;
        count_columns(team, a, &mut counts);

        // Within a class of counts the old order stays, so that the copy writes a few forward
        // streams.
        const UNUSED: usize = usize::BITS as usize;
        let class = |count: &I| count.to_usize().leading_zeros() as usize;
        let mut places = [0; UNUSED + 1];
        counts.iter().for_each(|count| places[class(count)] += 1);
        let mut start = 0;
        for place in &mut places {
            start += std::mem::replace(place, start);
        }
        let used = places[UNUSED] as usize;
        // Most of what a plan may keep beyond the matrix's own size, and no more.
        if used * Self::BYTES_PER_COLUMN > (size_of_val(a.values) + size_of_val(a.columns)) / 6 {
            return Ok(None);
        }
        let mut moves = alloc::with_capacity(used)?;
        let mut renumbered = alloc::filled(team, a.cols, 0u32)?;
        for (old, count) in (0..).zip(&counts).filter(|(_, count)| class(count) != UNUSED) {
            let place = &mut places[class(count)];
            moves.push((old, *place));
            renumbered[old as usize] = *place;
            *place += 1;
        }
        let scratch = Mutex::new(vec![alloc::filled(team, moves.len(), T::ZERO)?]);
        Ok(Some((Self { moves, scratch }, renumbered)))
    }

    /// The number of new columns.
    pub(super) fn len(&self) -> usize {
        self.moves.len()
    }

    pub(super) fn bytes(&self) -> usize {
        self.len() * Self::BYTES_PER_COLUMN
    }

    /// Calls `body` with `x` in the new order.
    pub(super) fn with_gathered<R>(
        &self,
        team: &(dyn ThreadTeam + 'static),
        x: &[T],
        body: impl FnOnce(&[T]) -> R,
    ) -> Result<R> {
        let scratch = || self.scratch.lock().unwrap_or_else(PoisonError::into_inner);
        let spare = scratch().pop();
        let mut gathered = spare.map_or_else(|| alloc::filled(team, self.len(), T::ZERO), Ok)?;
        let blocks = Blocks::new(self.len());
        let slots = Disjoint::new(&mut gathered);
        team.run(blocks.count(), Work(self.len()), &|block| {
            for &(old, new) in &self.moves[blocks.range(block)] {
                // SAFETY: no two columns have the same new number.
                unsafe { slots.write(new as usize, x[old as usize]) };
            }
        });
        let result = body(&gathered);
        scratch().push(gathered);
        Ok(result)
    }
}

/// Whether two entries share a column far more often than they would if all columns were equally
/// popular. `n` samples of `c` equal columns hold about `n²/2c` such pairs.
fn looks_skewed<T, I: Index>(a: &Crs<'_, T, I>) -> bool {
    const FAR_MORE: usize = 8;
    let size = 8 * a.cols.isqrt();
    let random = krylith_core::random::Stream::new(0);
    let step = a.nnz() / size;
    let mut sample: Vec<_> =
        (0..size).map(|k| a.columns[k * step + random.below(k as u64, step)]).collect();
    sample.sort_unstable();
    // Counting only neighbours keeps a few dense columns from deciding the matter by themselves.
    let repeats = sample.windows(2).filter(|pair| pair[0] == pair[1]).count();
    repeats > FAR_MORE * (size * size / (2 * a.cols))
}
