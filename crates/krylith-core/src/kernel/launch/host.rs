//! The patterns on the host.
//!
//! A fault leaves the loop as a panic would, so the compiler moves the checks out of it and
//! vectorises it just as it would a loop by hand.

use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

use super::domain::Grid;
use super::{Body, Item, Launch, Prefix};
use crate::backend::{Backend, Blocks, Disjoint, Work, alloc};
use crate::kernel::running::RunningTotal;
use crate::kernel::{Checked, Reducer};
use crate::language::fault::stopped;
use crate::summation::{RUN, try_fold_runs};
use crate::{Element, Error, Result};

/// A split of the items that depends on their number and the body alone.
#[derive(Clone, Copy)]
struct Parts {
    count: usize,
    size: usize,
    work: Work,
}

impl Parts {
    fn new(count: usize, operations: Option<usize>) -> Self {
        /// In a loop over elements, this many operations cost about as much as one of its memory
        /// accesses.
        const OPERATIONS_PER_ELEMENT: usize = 4;
        // An item with loops may take any time, so even two are worth sharing.
        let (least, work) = match operations
            .map(|operations| 1 + operations / OPERATIONS_PER_ELEMENT)
        {
            Some(cost) => ((4096 / cost).max(1).next_multiple_of(64), count.saturating_mul(cost)),
            None => (count.div_ceil(64).clamp(1, 64), usize::MAX),
        };
        let size = count.div_ceil(Blocks::MAX_COUNT);
        Self {
            count,
            size: if size > least { size.next_multiple_of(64) } else { least },
            work: Work(work),
        }
    }

    fn len(self) -> usize {
        self.count.div_ceil(self.size)
    }

    /// Calls `task` for each part, and returns the error of the first part that has one.
    fn run(
        self,
        backend: &Backend,
        task: &(dyn Fn(usize, Range<usize>) -> Result<()> + Sync),
    ) -> Result<()> {
        let first_failure = AtomicUsize::new(usize::MAX);
        let error = Mutex::new(None);
        backend.team().run(self.len(), self.work, &|part| {
            if part < first_failure.load(Relaxed)
                && let Err(failure) =
                    task(part, part * self.size..self.count.min((part + 1) * self.size))
            {
                let mut error = error.lock().unwrap_or_else(PoisonError::into_inner);
                if part < first_failure.fetch_min(part, Relaxed) {
                    *error = Some(failure);
                }
            }
        });
        error.into_inner().unwrap_or_else(PoisonError::into_inner).map_or(Ok(()), Err)
    }
}

/// Runs `work`, compiled for AVX2 too where the space uses that. No operation is fused or
/// reordered, so the bits are the same.
#[inline(always)]
fn vectorised<R>(backend: &Backend, work: impl FnOnce() -> R) -> R {
    #[cfg(target_arch = "x86_64")]
    if backend.uses_avx2() {
        #[target_feature(enable = "avx2,fma,bmi1,bmi2,lzcnt,popcnt")]
        unsafe fn with_avx2<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
        // SAFETY: the backend has checked that the processor has these.
        return unsafe { with_avx2(work) };
    }
    let _ = backend;
    work()
}

// SAFETY: a launch is addresses of memory that it borrows, and `Parameter` keeps its items apart.
unsafe impl<B: Body<N>, const N: usize> Sync for Launch<'_, B, N> {}

/// Takes the results of a part's items.
trait Sink<V, const N: usize> {
    /// The most items in one run.
    fn longest_run(&self) -> usize {
        usize::MAX
    }

    /// Takes the result of item `k` of a run of consecutive points.
    ///
    /// # Safety
    ///
    /// `k` must be below [`Self::longest_run`], and the point must be in the sink's part.
    unsafe fn take(&mut self, k: usize, point: [usize; N], value: V) -> Checked<()>;
}

/// The innermost loop: `len` items from `item`, along the first index or the last.
///
/// # Safety
///
/// As for [`Body::host`] and [`Sink::take`].
#[inline(always)]
unsafe fn run_along<B: Body<N>, const N: usize, const FIRST: bool>(
    label: &str,
    arguments: &B::Arguments,
    (item, len): (Item<N>, usize),
    sink: &mut impl Sink<B::Output, N>,
) -> Result<()> {
    let axis = if FIRST { 0 } else { N - 1 };
    for k in 0..len {
        let mut point = item.point;
        // SAFETY: the caller's promise. The point is in the range, so it does not overflow.
        let outcome = unsafe {
            point[axis] = point[axis].unchecked_add(k);
            match B::host(Item { point, ..item }, arguments) {
                Ok(value) => sink.take(k, point, value),
                Err(fault) => Err(fault),
            }
        };
        if let Err(fault) = outcome {
            return Err(fault_at(label, point, fault));
        }
    }
    Ok(())
}

#[cold]
#[inline(never)]
fn fault_at<const N: usize>(label: &str, point: [usize; N], fault: crate::kernel::Fault) -> Error {
    stopped(label, &point, fault)
}

#[repr(align(16))]
struct Aligned(#[expect(dead_code, reason = "it is reached by address")] [u8; 16]);

#[inline]
fn scratch_of(bytes: usize) -> Result<Vec<Aligned>> {
    if bytes == 0 { Ok(Vec::new()) } else { alloc::with_capacity(bytes / size_of::<Aligned>()) }
}

impl<B: Body<N>, const N: usize> Launch<'_, B, N> {
    fn parts(&self) -> Parts {
        let operations = if self.frame.scratch_bytes == 0 { B::OPERATIONS } else { None };
        Parts::new(self.frame.grid.count, operations)
    }

    /// Runs some items.
    ///
    /// # Safety
    ///
    /// They must be the sink's part, and must be running nowhere else.
    #[inline(always)]
    unsafe fn visit(
        &self,
        mut items: Range<usize>,
        sink: &mut impl Sink<B::Output, N>,
    ) -> Result<()> {
        let mut scratch = scratch_of(self.frame.scratch_bytes)?;
        // Copies, which the compiler can see that the kernel's stores leave alone.
        let arguments = self.arguments.clone();
        let grid = self.frame.grid;
        let label = self.frame.label;
        let scratch = scratch.as_mut_ptr().cast();
        let axes = grid.axes();
        let ends = grid.ends();
        let mut point = grid.point(items.start);
        while items.start < items.end {
            let on_this_line = ends[axes[0]] - point[axes[0]];
            let len = on_this_line.min(items.end - items.start).min(sink.longest_run());
            let run = (Item { point, scratch }, len);
            // SAFETY: the caller's promise. The launch was checked, and its memory is the host's.
            unsafe {
                if const { N > 1 } && grid.first_is_fastest {
                    run_along::<B, N, true>(label, &arguments, run, sink)?;
                } else {
                    run_along::<B, N, false>(label, &arguments, run, sink)?;
                }
            }
            items.start += len;
            point[axes[0]] += len;
            for k in 1..N {
                let (faster, slower) = (axes[k - 1], axes[k]);
                if point[faster] == ends[faster] {
                    point[faster] = grid.start[faster];
                    point[slower] += 1;
                }
            }
        }
        Ok(())
    }
}

struct Discard;

impl<const N: usize> Sink<(), N> for Discard {
    #[inline(always)]
    unsafe fn take(&mut self, _: usize, _: [usize; N], (): ()) -> Checked<()> {
        Ok(())
    }
}

pub(super) fn for_each<B: Body<N, Output = ()>, const N: usize>(
    launch: &Launch<'_, B, N>,
) -> Result<()> {
    launch.parts().run(launch.frame.backend, &|_, items| {
        // SAFETY: parts do not overlap.
        vectorised(
            launch.frame.backend,
            #[inline(always)]
            || unsafe { launch.visit(items, &mut Discard) },
        )
    })
}

/// A total for each place in a run. Adding a run to them is a loop over elements, which vectorises
/// with no reordering by the compiler.
struct Lanes<'a, R, Total, const N: usize> {
    reducer: R,
    grid: Grid<N>,
    totals: &'a mut [Total],
}

impl<V, R: Reducer<V>, const N: usize> Sink<V, N> for Lanes<'_, R, R::Total, N> {
    #[inline(always)]
    fn longest_run(&self) -> usize {
        self.totals.len()
    }

    #[inline(always)]
    unsafe fn take(&mut self, k: usize, point: [usize; N], value: V) -> Checked<()> {
        // SAFETY: the caller's promise.
        let total = unsafe { self.totals.get_unchecked_mut(k) };
        *total = self.reducer.combine(*total, R::lift(value, self.grid.position(point)))?;
        Ok(())
    }
}

/// Room for the lanes, which stays in the first cache.
#[repr(align(64))]
struct LaneMemory([MaybeUninit<u8>; 4096]);

impl LaneMemory {
    /// The lanes for a part of `items` items: a power of two, and few enough that folding them
    /// costs little.
    #[inline(always)]
    fn lanes_for<T>(items: usize) -> usize {
        1 << (items / 16).clamp(1, size_of::<Self>() / size_of::<T>().max(8)).ilog2()
    }

    #[inline(always)]
    fn filled<T: Copy>(&mut self, count: usize, identity: T) -> &mut [T] {
        assert!(count * size_of::<T>() <= self.0.len());
        // SAFETY: they fit, and are written before they are lent.
        unsafe {
            let lanes =
                std::slice::from_raw_parts_mut(self.0.as_mut_ptr().cast::<MaybeUninit<T>>(), count);
            lanes.fill(MaybeUninit::new(identity));
            lanes.assume_init_mut()
        }
    }
}

/// Combines a power of two of totals by halving. It is compiled for each reducer, and not for each
/// kernel.
#[inline]
fn fold_lanes<V, R: Reducer<V>>(reducer: R, mut totals: &mut [R::Total]) -> Checked<R::Total> {
    while totals.len() > 1 {
        let (front, back) = totals.split_at_mut(totals.len() / 2);
        for (one, other) in front.iter_mut().zip(back) {
            *one = reducer.combine(*one, *other)?;
        }
        totals = front;
    }
    Ok(totals[0])
}

/// [`try_fold_runs`] if the reducer drifts. Otherwise the range is one run, and no tree is
/// compiled.
#[inline(always)]
fn try_fold_runs_for<V, R: Reducer<V>, E>(
    range: Range<usize>,
    run: usize,
    mut total_of: impl FnMut(Range<usize>) -> Result<R::Total, E>,
    combine: impl Fn(R::Total, R::Total) -> Result<R::Total, E> + Copy,
) -> Result<R::Total, E> {
    if R::DRIFTS { try_fold_runs(range, run, total_of, combine) } else { total_of(range) }
}

/// Returns the total of each part.
pub(super) fn reduce<B: Body<N>, R: Reducer<B::Output>, const N: usize>(
    launch: &Launch<'_, B, N>,
    reducer: R,
) -> Result<Vec<R::Total>> {
    let parts = launch.parts();
    let mut partials = vec![reducer.identity(); parts.len()];
    let slots = Disjoint::new(&mut partials);
    parts.run(launch.frame.backend, &|part, items| {
        vectorised(
            launch.frame.backend,
            #[inline(always)]
            || {
                let mut memory = LaneMemory([MaybeUninit::uninit(); _]);
                let grid = launch.frame.grid;
                let mut count = LaneMemory::lanes_for::<R::Total>(items.len());
                if R::DRIFTS {
                    count = count.min(grid.extents[grid.axes()[0]].next_power_of_two());
                }
                let combine = |a, b| reducer.combine(a, b).map_err(launch.frame.blamed());
                let total = try_fold_runs_for::<B::Output, R, _>(
                    items,
                    // A lane takes one item of each run along the fastest axis, or two if the lanes
                    // do not divide it.
                    count * RUN / 2,
                    #[inline(always)]
                    |items| {
                        let totals = memory.filled(count, reducer.identity());
                        let mut lanes = Lanes { reducer, grid, totals };
                        // SAFETY: parts do not overlap, and nor do their pieces.
                        unsafe { launch.visit(items, &mut lanes)? };
                        fold_lanes::<B::Output, R>(reducer, lanes.totals)
                            .map_err(launch.frame.blamed())
                    },
                    combine,
                )?;
                // SAFETY: each part has its own slot.
                unsafe { slots.write(part, total) };
                Ok(())
            },
        )
    })?;
    Ok(partials)
}

/// Scans a part as its values arrive, which they do in order.
struct Running<'a, R, T> {
    total: RunningTotal<R, T>,
    is_inclusive: bool,
    output: std::slice::IterMut<'a, T>,
}

impl<T: Element, R: Reducer<T, Total = T>, const N: usize> Sink<T, N> for Running<'_, R, T> {
    #[inline(always)]
    unsafe fn take(&mut self, _: usize, _: [usize; N], value: T) -> Checked<()> {
        let before = self.total.push(value)?;
        // SAFETY: the output has an element for each item of the part.
        *unsafe { self.output.next().unwrap_unchecked() } =
            if self.is_inclusive { self.total.total() } else { before };
        Ok(())
    }
}

pub(super) fn scan<T: Element, R: Reducer<T, Total = T>, B: Body<N, Output = T>, const N: usize>(
    launch: &Launch<'_, B, N>,
    reducer: R,
    prefix: Prefix,
    output: &mut [T],
) -> Result<T> {
    let parts = launch.parts();
    let output = Disjoint::new(output);
    let is_inclusive = prefix == Prefix::Inclusive;
    let mut totals = vec![reducer.identity(); parts.len()];
    let slots = Disjoint::new(&mut totals);
    // SAFETY: parts share no items, and so no elements of the output, which has one for each.
    parts.run(launch.frame.backend, &|part, items| unsafe {
        let output = output.slice(items.clone()).iter_mut();
        let mut running = Running { total: RunningTotal::new(reducer), is_inclusive, output };
        vectorised(
            launch.frame.backend,
            #[inline(always)]
            || launch.visit(items, &mut running),
        )?;
        slots.write(part, running.total.total());
        Ok(())
    })?;
    let whole = launch.frame.carries(reducer, &mut totals)?;
    Parts { work: Work(parts.count), ..parts }.run(launch.frame.backend, &|part, items| {
        // SAFETY: as above.
        for element in unsafe { output.slice(items) }.iter_mut().filter(|_| part > 0) {
            *element = reducer.combine(totals[part], *element).map_err(launch.frame.blamed())?;
        }
        Ok(())
    })?;
    Ok(whole)
}
