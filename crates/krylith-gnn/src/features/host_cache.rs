//! Rows in the host's memory, in front of a slower store.

use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};

use krylith_core::algorithm::alloc;
use krylith_core::random::Stream;
use krylith_core::{Element, Result, ensure};
use rayon::prelude::*;

use super::eviction::Directory;
use super::store::{distinct, ensure_request};
use super::{CacheStatistics, Eviction, FeatureStore, FeatureStoreMut};
use crate::array::volume;

/// A fixed number of a store's rows, kept in memory. It reads exactly what the store would.
///
/// Rows are hashed to partitions, each with its own lock and its share of the capacity. Of a batch
/// with more new rows than a partition has room for, the rest pass through uncached.
///
/// ```
/// use krylith::gnn::{Eviction, FeatureStore, HostCache};
/// use krylith::prelude::*;
///
/// let space = Threads::new()?;
/// let table = Matrix::from_fn(&space, (1000, 4), Layout::RowMajor, |row, _| row as f32)?;
/// let (cache, batch) = (HostCache::new(table, 500, Eviction::Sieve)?, Vector::from_slice(&space, &[3, 999])?);
/// for _ in 0..2 {
///     assert_eq!(cache.select(&batch)?.get(1, 0), Some(999.0));
/// }
/// assert_eq!((cache.statistics().queries, cache.statistics().misses), (4, 2));
/// # Ok::<(), krylith::Error>(())
/// ```
pub struct HostCache<T, F> {
    store: F,
    width: usize,
    partitions: Vec<Mutex<Partition<T>>>,
    queries: AtomicU64,
    misses: AtomicU64,
}

struct Partition<T> {
    directory: Directory,
    /// It grows by a row for each slot that is first used, within the room that it was made with.
    values: Vec<T>,
}

impl<T: Element> Partition<T> {
    fn put(&mut self, slot: usize, values: &[T]) {
        match self.values.get_mut(slot * values.len()..(slot + 1) * values.len()) {
            Some(old) => old.copy_from_slice(values),
            None => self.values.extend_from_slice(values),
        }
    }
}

fn locked<T>(partition: &Mutex<Partition<T>>) -> MutexGuard<'_, Partition<T>> {
    partition.lock().unwrap_or_else(PoisonError::into_inner)
}

impl<T: Element, F: FeatureStore<T>> HostCache<T, F> {
    /// Keeps up to `capacity` rows, in a partition for each of rayon's threads.
    pub fn new(store: F, capacity: usize, policy: Eviction) -> Result<Self> {
        Self::with_partitions(store, capacity, policy, rayon::current_num_threads())
    }

    /// A cache with a given number of partitions, or fewer if there are not as many rows. Hits then
    /// do not depend on the machine.
    pub fn with_partitions(
        store: F,
        capacity: usize,
        policy: Eviction,
        partitions: usize,
    ) -> Result<Self> {
        ensure!(partitions > 0, InvalidArgument, "a cache needs at least one partition");
        let (rows, width) = store.shape();
        let count = partitions.min(capacity).min(rows).max(1);
        alloc::ensure_available(volume(&[capacity.min(rows), width, size_of::<T>()]))?;
        let partition = |k: usize| {
            let share = capacity / count + usize::from(k < capacity % count);
            let most = rows.div_ceil(count);
            let share = if capacity < rows { share } else { most };
            let values = alloc::with_capacity(volume(&[share, width]))?;
            Ok(Mutex::new(Partition { directory: Directory::new(policy, share)?, values }))
        };
        let partitions = (0..count).map(partition).collect::<Result<_>>()?;
        let (queries, misses) = Default::default();
        Ok(Self { store, width, partitions, queries, misses })
    }

    /// The queries and the misses so far.
    pub fn statistics(&self) -> CacheStatistics {
        CacheStatistics { queries: self.queries.load(Relaxed), misses: self.misses.load(Relaxed) }
    }

    /// Whether the cache has this row. Asking does not count as using it.
    pub fn contains(&self, row: usize) -> bool {
        locked(&self.partitions[self.partition_of(row)]).directory.slot_of(row).is_some()
    }

    /// The store behind the cache.
    pub fn store(&self) -> &F {
        &self.store
    }

    /// Drops the cache, and returns the store behind it.
    pub fn into_store(self) -> F {
        self.store
    }

    /// Each run of as many rows as there are partitions has one in each, starting at random. So
    /// their shares are even, also for a stride.
    fn partition_of(&self, row: usize) -> usize {
        let count = self.partitions.len();
        (row % count + Stream::new(0).below((row / count) as u64, count)) % count
    }
}

impl<T: Element, F: FeatureStore<T>> FeatureStore<T> for HostCache<T, F> {
    fn shape(&self) -> (usize, usize) {
        self.store.shape()
    }

    fn read(&self, rows: &[usize], values: &mut [T]) -> Result<()> {
        ensure_request(self.shape(), rows, values.len())?;
        let width = self.width;
        let mut requests: Vec<Vec<(usize, &mut [T])>> =
            self.partitions.iter().map(|_| Vec::new()).collect();
        for (&row, target) in rows.iter().zip(values.chunks_exact_mut(width.max(1))) {
            requests[self.partition_of(row)].push((row, target));
        }
        self.partitions.par_iter().zip(&mut requests).for_each(|(partition, requests)| {
            let Partition { directory, values } = &mut *locked(partition);
            requests.retain_mut(|(row, target)| {
                directory
                    .find(*row)
                    .inspect(|slot| target.copy_from_slice(&values[slot * width..][..width]))
                    .is_none()
            });
        });

        // No lock is held while the store works.
        let (missing, places) = distinct(requests.iter().flatten().map(|request| request.0));
        let mut fetched = alloc::with_capacity(missing.len() * width)?;
        fetched.resize(missing.len() * width, T::default());
        self.store.read(&missing, &mut fetched)?;
        self.queries.fetch_add(rows.len() as u64, Relaxed);
        self.misses.fetch_add(places.len() as u64, Relaxed);

        let mut rest = &places[..];
        let places: Vec<_> =
            requests.iter().filter_map(|own| rest.split_off(..own.len())).collect();
        self.partitions.par_iter().zip(requests).zip(places).for_each(
            |((partition, requests), places)| {
                let mut partition = locked(partition);
                let mut room = partition.directory.capacity();
                for ((row, target), place) in requests.into_iter().zip(places) {
                    target.copy_from_slice(&fetched[place * width..][..width]);
                    if room > 0 && partition.directory.slot_of(row).is_none() {
                        let slot = partition.directory.admit(row);
                        partition.put(slot, target);
                        room -= 1;
                    }
                }
            },
        );
        Ok(())
    }
}

/// Writes to the store, and to the rows that are cached.
impl<T: Element, F: FeatureStoreMut<T>> FeatureStoreMut<T> for HostCache<T, F> {
    fn write(&mut self, rows: &[usize], values: &[T]) -> Result<()> {
        ensure_request(self.shape(), rows, values.len())?;
        if let Err(error) = self.store.write(rows, values) {
            // Nobody knows which rows the store has changed.
            self.partitions.iter().for_each(|partition| locked(partition).directory.clear());
            return Err(error);
        }
        for (&row, values) in rows.iter().zip(values.chunks_exact(self.width.max(1))) {
            let mut partition = locked(&self.partitions[self.partition_of(row)]);
            if let Some(slot) = partition.directory.slot_of(row) {
                partition.put(slot, values);
            }
        }
        Ok(())
    }
}

impl<T: Element, F: FeatureStore<T>> fmt::Debug for HostCache<T, F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HostCache")
            .field("shape", &self.shape())
            .field("partitions", &self.partitions.len())
            .field("statistics", &self.statistics())
            .finish()
    }
}
