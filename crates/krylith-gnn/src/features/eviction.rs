//! Which row leaves a full cache. Each policy keeps queues of slots, from the oldest to the
//! youngest.

use std::collections::VecDeque;

use krylith_core::Result;
use krylith_core::algorithm::alloc;
use rustc_hash::FxHashMap;

/// Which row a full [`HostCache`](crate::HostCache) drops.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Eviction {
    /// The one that was used longest ago.
    Lru,
    /// The oldest, but one that was hit since it entered goes round once more.
    Clock,
    /// The next one without a hit, under a hand that sweeps from old to young and forgets hits
    /// (Zhang and others, 2024).
    #[default]
    Sieve,
    /// New rows pass through a tenth of the cache, and stay only if they are hit there or soon come
    /// back (Yang and others, 2023).
    S3Fifo,
}

#[derive(Clone, Copy)]
struct Entry {
    row: usize,
    older: usize,
    younger: usize,
    hits: u8,
}

/// The entries that close each queue into a ring. Slots come after them.
const MAIN: usize = 0;
const SMALL: usize = 1;
const FIRST_SLOT: usize = 2;

/// The rows that S3-FIFO has dropped lately. One that comes back leaves its old place in `order`
/// behind, which its ticket tells.
#[derive(Default)]
struct Ghosts {
    order: VecDeque<(usize, u64)>,
    tickets: FxHashMap<usize, u64>,
    issued: u64,
}

impl Ghosts {
    fn add(&mut self, row: usize, most: usize) {
        self.issued += 1;
        self.tickets.insert(row, self.issued);
        self.order.push_back((row, self.issued));
        while self.tickets.len() > most
            && let Some((oldest, ticket)) = self.order.pop_front()
        {
            if self.tickets.get(&oldest) == Some(&ticket) {
                self.tickets.remove(&oldest);
            }
        }
        if self.order.len() > 2 * most {
            self.order.retain(|(row, ticket)| self.tickets.get(row) == Some(ticket));
        }
    }
}

/// Which row is in which of a fixed number of slots.
pub(super) struct Directory {
    policy: Eviction,
    capacity: usize,
    entries: Vec<Entry>,
    by_row: FxHashMap<usize, usize>,
    /// Where SIEVE goes on.
    hand: usize,
    small_len: usize,
    ghosts: Ghosts,
}

impl Directory {
    pub(super) fn new(policy: Eviction, capacity: usize) -> Result<Self> {
        Ok(Self::empty(
            policy,
            capacity,
            alloc::with_capacity(capacity.saturating_add(FIRST_SLOT))?,
        ))
    }

    fn empty(policy: Eviction, capacity: usize, mut entries: Vec<Entry>) -> Self {
        entries.clear();
        entries.extend([MAIN, SMALL].map(|end| Entry {
            row: 0,
            older: end,
            younger: end,
            hits: 0,
        }));
        let (by_row, ghosts) = Default::default();
        Self { policy, capacity, entries, by_row, hand: MAIN, small_len: 0, ghosts }
    }

    pub(super) fn clear(&mut self) {
        *self = Self::empty(self.policy, self.capacity, std::mem::take(&mut self.entries));
    }

    pub(super) fn capacity(&self) -> usize {
        self.capacity
    }

    /// The slot of a row, which does not count as using it.
    pub(super) fn slot_of(&self, row: usize) -> Option<usize> {
        self.by_row.get(&row).map(|entry| entry - FIRST_SLOT)
    }

    /// The same as a hit.
    pub(super) fn find(&mut self, row: usize) -> Option<usize> {
        let entry = *self.by_row.get(&row)?;
        let hits = &mut self.entries[entry].hits;
        match self.policy {
            Eviction::Lru => self.renew(entry),
            Eviction::Clock | Eviction::Sieve => *hits = 1,
            Eviction::S3Fifo => *hits = (*hits + 1).min(3),
        }
        Some(entry - FIRST_SLOT)
    }

    /// Gives a slot to a row that has none. The capacity must not be zero.
    pub(super) fn admit(&mut self, row: usize) -> usize {
        let is_on_trial =
            self.policy == Eviction::S3Fifo && self.ghosts.tickets.remove(&row).is_none();
        let fresh = Entry { row, older: MAIN, younger: MAIN, hits: 0 };
        let entry = if self.by_row.len() < self.capacity {
            self.entries.push(fresh);
            self.entries.len() - 1
        } else {
            let victim = self.victim();
            self.unlink(victim);
            self.by_row.remove(&std::mem::replace(&mut self.entries[victim], fresh).row);
            victim
        };
        self.by_row.insert(row, entry);
        self.small_len += usize::from(is_on_trial);
        self.append(if is_on_trial { SMALL } else { MAIN }, entry);
        entry - FIRST_SLOT
    }

    fn victim(&mut self) -> usize {
        match self.policy {
            Eviction::Lru | Eviction::Clock => self.first_without_hits(),
            Eviction::Sieve => loop {
                let entry = self.hand;
                self.hand = self.entries[entry].younger;
                if entry != MAIN && std::mem::take(&mut self.entries[entry].hits) == 0 {
                    return entry;
                }
            },
            Eviction::S3Fifo => {
                while self.small_len > self.capacity / 10 {
                    let oldest = self.entries[SMALL].younger;
                    self.small_len -= 1;
                    if std::mem::take(&mut self.entries[oldest].hits) == 0 {
                        self.ghosts
                            .add(self.entries[oldest].row, self.capacity - self.capacity / 10);
                        return oldest;
                    }
                    self.renew(oldest);
                }
                self.first_without_hits()
            }
        }
    }

    /// Sends the oldest of the main queue round again for as long as it has a hit to pay with.
    fn first_without_hits(&mut self) -> usize {
        loop {
            let oldest = self.entries[MAIN].younger;
            let Some(hits) = self.entries[oldest].hits.checked_sub(1) else { return oldest };
            self.entries[oldest].hits = hits;
            self.renew(oldest);
        }
    }

    /// Makes an entry the youngest of the main queue.
    fn renew(&mut self, entry: usize) {
        self.unlink(entry);
        self.append(MAIN, entry);
    }

    fn unlink(&mut self, entry: usize) {
        let Entry { older, younger, .. } = self.entries[entry];
        self.entries[older].younger = younger;
        self.entries[younger].older = older;
    }

    fn append(&mut self, queue: usize, entry: usize) {
        let older = std::mem::replace(&mut self.entries[queue].older, entry);
        self.entries[older].younger = entry;
        (self.entries[entry].older, self.entries[entry].younger) = (older, queue);
    }
}
