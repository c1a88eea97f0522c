//! The seam through which every crate runs parallel loops on the host.

use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

/// A rough count of the array elements that a parallel loop visits. It tells a team whether other
/// threads are worth involving, and never changes a result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Work(pub usize);

/// A group of host threads.
///
/// # Safety
///
/// [`ThreadTeam::run`] must call `task` exactly once for each index, and must not return or unwind
/// while a call is running. If a call panics, others may be left out, and `run` must panic too.
pub unsafe trait ThreadTeam: Send + Sync {
    /// The most threads that work on one loop.
    fn width(&self) -> usize;

    /// Calls `task(i)` for every `i` in `0..tasks`, in any order. Tasks must not wait for each
    /// other: they may all run on the calling thread.
    fn run(&self, tasks: usize, work: Work, task: &(dyn Fn(usize) + Sync));
}

/// A split of `0..len` that depends on `len` alone, so that sums over it have the same bits on any
/// number of threads.
#[derive(Clone, Copy, Debug)]
pub struct Blocks {
    len: usize,
    size: usize,
}

impl Blocks {
    /// The most blocks of any split.
    pub const MAX_COUNT: usize = 512;
    const MIN_SIZE: usize = 2048;

    /// Splits `0..len`. Blocks start at multiples of 64, so no two share a cache line or a
    /// register.
    #[inline]
    pub fn new(len: usize) -> Self {
        Self { len, size: len.div_ceil(Self::MAX_COUNT).next_multiple_of(64).max(Self::MIN_SIZE) }
    }

    /// The number of blocks.
    #[inline]
    pub fn count(self) -> usize {
        if self.len <= self.size { self.len.min(1) } else { self.len.div_ceil(self.size) }
    }

    /// The positions in one block.
    #[inline]
    pub fn range(self, block: usize) -> Range<usize> {
        block * self.size..self.len.min((block + 1) * self.size)
    }
}

impl dyn ThreadTeam {
    /// Calls `body` with the start and the elements of each of the [`Blocks`] of `data`.
    #[inline]
    pub fn for_blocks<T: Send>(&self, data: &mut [T], body: impl Fn(usize, &mut [T]) + Sync) {
        let blocks = Blocks::new(data.len());
        let work = Work(data.len());
        let data = Disjoint::new(data);
        self.run(blocks.count(), work, &|block| {
            let range = blocks.range(block);
            // SAFETY: blocks do not overlap, and each is visited once.
            body(range.start, unsafe { data.slice(range) });
        });
    }

    /// Combines `task(0)`, `task(1)`, … in that order, without allocating. It takes them in groups
    /// of 32, so that a sum loses few digits.
    ///
    /// # Panics
    ///
    /// If `tasks` exceeds [`Blocks::MAX_COUNT`].
    #[inline]
    pub fn reduce<R: Copy + Send>(
        &self,
        tasks: usize,
        work: Work,
        task: impl Fn(usize) -> R + Sync,
        combine: impl Fn(R, R) -> R,
    ) -> Option<R> {
        if tasks <= 1 {
            return (tasks == 1).then(|| task(0));
        }
        let mut partials = [const { MaybeUninit::uninit() }; Blocks::MAX_COUNT];
        let partials = &mut partials[..tasks];
        let slots = Disjoint::new(partials);
        // SAFETY: each task writes its own slot.
        self.run(tasks, work, &|i| unsafe { slots.write(i, MaybeUninit::new(task(i))) });
        // SAFETY: `run` returned, so every slot was written.
        let partials = unsafe { partials.assume_init_ref() };
        Some(combine_in_groups(partials, combine))
    }

    /// Maps `items` in parallel, one task each, and keeps their order.
    pub fn map<A: Send, R: Send>(
        &self,
        items: impl IntoIterator<Item = A>,
        work: Work,
        body: impl Fn(A) -> R + Sync,
    ) -> Vec<R> {
        self.map_vec(items.into_iter().collect(), work, &body)
    }

    /// [`Self::map`], compiled once for each pair of types.
    fn map_vec<A: Send, R: Send>(
        &self,
        items: Vec<A>,
        work: Work,
        body: &(dyn Fn(A) -> R + Sync),
    ) -> Vec<R> {
        let slots: Vec<_> = items.into_iter().map(|item| Mutex::new((Some(item), None))).collect();
        self.run(slots.len(), work, &|i| {
            let mut slot = slots[i].lock().unwrap_or_else(PoisonError::into_inner);
            slot.1 = slot.0.take().map(body);
        });
        slots.into_iter().filter_map(|slot| slot.into_inner().ok()?.1).collect()
    }
}

/// Combines each 32 of `values` in order, and then those totals. There must be at least one.
fn combine_in_groups<R: Copy>(values: &[R], combine: impl Fn(R, R) -> R) -> R {
    const GROUP: usize = 32;
    let mut total = None;
    let mut group = values[0];
    #[expect(
        clippy::needless_range_loop,
        reason = "iterators would be compiled again for each kernel"
    )]
    for k in 1..values.len() {
        if k % GROUP == 0 {
            total = Some(total.map_or(group, |total| combine(total, group)));
            group = values[k];
        } else {
            group = combine(group, values[k]);
        }
    }
    total.map_or(group, |total| combine(total, group))
}

/// A mutable slice whose parts are written by different tasks.
#[derive(Debug)]
pub struct Disjoint<'a, T> {
    start: *mut T,
    len: usize,
    borrow: PhantomData<&'a mut [T]>,
}

// SAFETY: sharing only lets each thread reach elements that no other thread does.
unsafe impl<T: Send> Sync for Disjoint<'_, T> {}

impl<'a, T> Disjoint<'a, T> {
    /// Shares `data` between tasks.
    #[inline]
    pub fn new(data: &'a mut [T]) -> Self {
        Self { start: data.as_mut_ptr(), len: data.len(), borrow: PhantomData }
    }

    /// The elements in `range`, which is checked against the length.
    ///
    /// # Safety
    ///
    /// Nothing else may access these elements while the result lives.
    #[inline]
    pub unsafe fn slice(&self, range: Range<usize>) -> &'a mut [T] {
        assert!(range.start <= range.end && range.end <= self.len);
        // SAFETY: the range is in bounds, and the caller vouches that it is not shared.
        unsafe { std::slice::from_raw_parts_mut(self.start.add(range.start), range.len()) }
    }

    /// Overwrites one element, whose position is checked against the length.
    ///
    /// # Safety
    ///
    /// Nothing else may access this element meanwhile.
    #[inline]
    pub unsafe fn write(&self, position: usize, value: T) {
        assert!(position < self.len);
        // SAFETY: the position is in bounds, and the caller vouches that it is not shared.
        unsafe { self.start.add(position).write(value) }
    }
}
