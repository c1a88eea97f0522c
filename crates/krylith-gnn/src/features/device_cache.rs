//! Rows in a space's own memory, in front of a store on the host.
//!
//! The cache is set-associative: a row can only be in one of the 64 slots of its set. A slot has a
//! key, which is its row plus one, and the number of the call that last used it.

use std::fmt;

use krylith_core::algorithm::Capabilities;
use krylith_core::kernel::{Atomic, Function, Prefix, Sum, Unsynced, parallel_for, parallel_scan};
use krylith_core::random::Stream;
use krylith_core::{
    AsMatrix, AsVector, Element, Index, Layout, Matrix, Result, Space, Vector, VectorRef, blas1,
    kernel,
};

use super::store::{counted, distinct, fetched, on_host};
use super::{CacheStatistics, FeatureStore, FeatureStoreMut};
use crate::array::{Flat, ensure_extents, volume};
use crate::checks::Rule;
use crate::tiles::{Tiling, tile_at};

const WAYS: usize = 64;
const NOWHERE: u64 = u64::MAX;

/// A fixed number of a store's rows, kept on a GPU or any other space. It gives exactly what the
/// store would, and only the rows that it lacks cross from the host.
///
/// Rows are hashed to sets of 64 slots, and a full set drops the row that was used longest ago. Of
/// a batch with more rows for one set than that, the rest pass through uncached.
///
/// ```
/// use krylith::gnn::DeviceCache;
/// use krylith::prelude::*;
///
/// let table = Matrix::from_fn(&Threads::new()?, (1000, 4), Layout::RowMajor, |row, _| row as f32)?;
/// with_space!("threads", |space| {
///     let (mut cache, batch) = (DeviceCache::new(&space, &table, 128)?, Vector::from_slice(&space, &[3, 999])?);
///     for _ in 0..2 {
///         assert_eq!(cache.select(&batch)?.to_vec(Layout::RowMajor)?[4], 999.0);
///     }
///     assert_eq!(cache.statistics().misses, 2);
///     Ok::<(), krylith::Error>(())
/// })?;
/// # Ok::<(), krylith::Error>(())
/// ```
pub struct DeviceCache<S, T, F> {
    store: F,
    keys: Vector<S, u64>,
    last_uses: Vector<S, u64>,
    values: Vector<S, T>,
    tiling: Tiling,
    calls: u64,
    /// Whether a call has failed between changing keys and storing their rows.
    is_in_doubt: bool,
    statistics: CacheStatistics,
}

#[kernel::function]
fn set_of(row: u64, slots: usize) -> usize {
    Stream::new(0).below(row, slots / WAYS)
}

/// Returns 1 for a miss.
#[kernel]
fn look_up<I: Index>(
    _: usize,
    slot: &mut u64,
    index: &I,
    keys: &[u64],
    last_uses: &[Atomic<u64>],
    rows: usize,
    call: u64,
) -> u64 {
    let row = (index.to_usize() + if *index < I::ZERO { rows } else { 0 }) as u64;
    let first = set_of(row, keys.len()) * WAYS;
    for way in first..first + WAYS {
        if keys[way] == row + 1 {
            last_uses[way].store(call);
            *slot = way as u64;
            return 0;
        }
    }
    *slot = NOWHERE;
    1
}

/// Lists each miss as its position and its index.
#[kernel]
fn list_miss<I: Index>(k: usize, slot: &u64, rank: &u64, index: &I, misses: &[Unsynced<i64>]) {
    if *slot == NOWHERE {
        // SAFETY: each miss has its own rank.
        unsafe {
            misses[2 * *rank as usize].write(k as i64);
            misses[2 * *rank as usize + 1].write(index.to_usize() as i64);
        }
    }
}

/// `rows` are distinct and sorted by set, and the first item of each set finds slots for all of it.
/// Slots that this call has used are not given up.
#[kernel]
fn claim_slots(
    k: usize,
    slots: &[Unsynced<u64>],
    rows: &[u64],
    keys: &[Unsynced<u64>],
    last_uses: &[Unsynced<u64>],
    call: u64,
) {
    let set = set_of(rows[k], keys.len());
    if k > 0 && set_of(rows[k - 1], keys.len()) == set {
        return;
    }
    let mut next = k;
    while next < rows.len() && set_of(rows[next], keys.len()) == set {
        let (mut victim, mut oldest) = (NOWHERE, call);
        // SAFETY: this item alone has the set, and its rows.
        unsafe {
            for way in set * WAYS..(set + 1) * WAYS {
                if last_uses[way].read() < oldest {
                    (victim, oldest) = (way as u64, last_uses[way].read());
                }
            }
            slots[next].write(victim);
            if victim != NOWHERE {
                keys[victim as usize].write(rows[next] + 1);
                last_uses[victim as usize].write(call);
            }
        }
        next += 1;
    }
}

/// An empty list stands for the rows in order.
#[kernel]
fn move_rows<T: Element>(
    item: usize,
    target: &[Unsynced<T>],
    to: &[u64],
    source: &[T],
    from: &[u64],
    tiling: Tiling,
) {
    let tile = tile_at(item, tiling);
    let to = if to.is_empty() { tile.row as u64 } else { to[tile.row] };
    let from = if from.is_empty() { tile.row as u64 } else { from[tile.row] };
    if to != NOWHERE && from != NOWHERE {
        let (target, source) = (
            &target[to as usize * tiling.width + tile.first..],
            &source[from as usize * tiling.width + tile.first..],
        );
        for lane in 0..tile.lanes {
            // SAFETY: no row is a target twice.
            unsafe { target[lane].write(source[lane]) };
        }
    }
}

/// Copies rows between two arrays, each with a list of rows if not all of them in order. No target
/// may be listed twice.
fn copy_rows<S: Space, T: Element>(
    tiling: Tiling,
    (source, from): (VectorRef<'_, S, T>, Option<&Vector<S, u64>>),
    (target, to): (&mut Vector<S, T>, Option<&Vector<S, u64>>),
) -> Result<()> {
    let space = source.space();
    let count = from.or(to).map_or(0, Vector::len);
    let none = Vector::zeros(space, 0)?;
    let kernel = move_rows(target, to.unwrap_or(&none), source, from.unwrap_or(&none), tiling);
    parallel_for(space, tiling.items(count), kernel.label("move rows"))
}

fn words<S: Space>(space: &S, numbers: impl IntoIterator<Item = usize>) -> Result<Vector<S, u64>> {
    Vector::from_vec(space, numbers.into_iter().map(|number| number as u64).collect())
}

impl<S: Space, T: Element, F: FeatureStore<T>> DeviceCache<S, T, F> {
    /// Keeps `capacity` rows on `space`, rounded up to a whole number of sets.
    pub fn new(space: &S, store: F, capacity: usize) -> Result<Self> {
        let slots = capacity.div_ceil(WAYS).max(1).saturating_mul(WAYS);
        let width = store.shape().1;
        Ok(Self {
            values: Vector::zeros(space, volume(&[slots, width]))?,
            keys: Vector::zeros(space, slots)?,
            last_uses: Vector::zeros(space, slots)?,
            tiling: Tiling::new(space, width),
            store,
            calls: 0,
            is_in_doubt: false,
            statistics: CacheStatistics::default(),
        })
    }

    /// The number of rows that it can keep.
    pub fn capacity(&self) -> usize {
        self.keys.len()
    }

    /// The queries and the misses so far.
    pub fn statistics(&self) -> CacheStatistics {
        self.statistics
    }

    /// The store behind the cache.
    pub fn store(&self) -> &F {
        &self.store
    }

    /// Drops the cache, and returns the store behind it.
    pub fn into_store(self) -> F {
        self.store
    }

    /// The slot of each row, the number of misses before it, and the number of all.
    fn find<I: Index>(
        &mut self,
        index: VectorRef<'_, S, I>,
    ) -> Result<([Vector<S, u64>; 2], usize)> {
        if self.is_in_doubt {
            blas1::fill(0, &mut self.keys).and(blas1::fill(0, &mut self.last_uses))?;
            self.is_in_doubt = false;
        }
        self.calls += 1;
        let space = index.space();
        let len = index.len();
        let (mut slots, mut ranks) = (Vector::zeros(space, len)?, Vector::zeros(space, len)?);
        let kernel = look_up(
            &mut slots,
            index,
            &self.keys,
            &mut self.last_uses,
            self.store.shape().0,
            self.calls,
        );
        let misses = parallel_scan(
            space,
            len,
            Sum,
            Prefix::Exclusive,
            kernel.label("look up rows"),
            &mut ranks,
        )?;
        Ok(([slots, ranks], misses as usize))
    }

    /// What [`select_rows`](crate::select_rows) would give of the store.
    pub fn select<I: Index>(&mut self, index: &impl AsVector<S, I>) -> Result<Matrix<S, T>> {
        let index = index.view().local();
        let (rows, width) = self.store.shape();
        Rule::within("select", rows, "rows").or_from_the_end().check(index)?;
        let space = index.space();
        let ([slots, ranks], count) = self.find(index)?;
        let mut selected = Vector::zeros(space, volume(&[index.len(), width]))?;
        copy_rows(self.tiling, (self.values.view(), Some(&slots)), (&mut selected, None))?;
        if count > 0 {
            let mut misses = Vector::zeros(space, 2 * count)?;
            parallel_for(
                space,
                index.len(),
                list_miss(&slots, &ranks, index, &mut misses).label("list misses"),
            )?;
            self.fetch(misses.into_vec()?.as_chunks().0, &mut selected)?;
        }
        self.statistics.queries += index.len() as u64;
        self.statistics.misses += count as u64;
        Matrix::from_vector(selected, (index.len(), width), Layout::RowMajor)
    }

    /// Brings in the rows that were missed, each of which is a position in `selected` and an index.
    fn fetch(&mut self, misses: &[[i64; 2]], selected: &mut Vector<S, T>) -> Result<()> {
        let space = &self.keys.space().clone();
        let (count, _) = self.store.shape();
        let (missing, places) = distinct(misses.iter().map(|miss| counted(miss[1], count)));
        let values = fetched(space, &self.store, &missing)?;
        let positions = misses.iter().map(|miss| miss[0] as usize);
        copy_rows(
            self.tiling,
            (values.view(), Some(&words(space, places)?)),
            (selected, Some(&words(space, positions)?)),
        )?;

        let mut order: Vec<_> = (0..missing.len()).collect();
        order.sort_by_cached_key(|&k| set_of.on_host()(missing[k] as u64, self.keys.len()).ok());
        let rows = words(space, order.iter().map(|&k| missing[k]))?;
        let order = words(space, order)?;
        let mut slots = rows.zeros_like()?;
        self.is_in_doubt = true;
        let kernel =
            claim_slots(&mut slots, &rows, &mut self.keys, &mut self.last_uses, self.calls);
        parallel_for(space, rows.len(), kernel.label("claim slots"))?;
        copy_rows(self.tiling, (values.view(), Some(&order)), (&mut self.values, Some(&slots)))?;
        self.is_in_doubt = false;
        Ok(())
    }
}

impl<S: Space, T: Element, F: FeatureStoreMut<T>> DeviceCache<S, T, F> {
    /// Overwrites the rows that `index` names with those of `values`, in the store and wherever
    /// they are cached. Of a row that is repeated, the last values stay.
    pub fn write<I: Index>(
        &mut self,
        index: &impl AsVector<S, I>,
        values: &impl AsMatrix<S, T>,
    ) -> Result<()> {
        let index = index.view().local();
        let values = Flat::of(values.view())?;
        let (count, width) = self.store.shape();
        ensure_extents("update", ("the matrix of values", &values.extents), &[index.len(), width])?;
        self.keys.space().ensure_shares_memory(values.space(), "update")?;
        let space = index.space();
        let rows = on_host("update", index, count)?;
        let (changed, places) = distinct(rows.iter().copied());
        let mut lasts = vec![0; changed.len()];
        places.into_iter().enumerate().for_each(|(k, place)| lasts[place] = k);
        let changed = Vector::from_vec(space, changed.into_iter().map(|row| row as i64).collect())?;
        let ([slots, _], _) = self.find(changed.view())?;

        self.is_in_doubt = true;
        self.store.write(&rows, &values.view().to_vec()?)?;
        copy_rows(
            self.tiling,
            (values.view(), Some(&words(space, lasts)?)),
            (&mut self.values, Some(&slots)),
        )?;
        self.is_in_doubt = false;
        Ok(())
    }
}

impl<S: Space, T: Element, F: FeatureStore<T>> fmt::Debug for DeviceCache<S, T, F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DeviceCache")
            .field("shape", &self.store.shape())
            .field("capacity", &self.capacity())
            .field("statistics", &self.statistics)
            .finish()
    }
}
