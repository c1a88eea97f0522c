//! Items that several threads work on together.

use std::ops::Range;

use super::{Atomic, Unsynced};
use crate::Element;
use crate::element::Summand;
use crate::kernel::Reducer;
use crate::kernel::launch::MAX_TOTAL_BYTES;
use crate::kernel::running::RunningTotal;
use crate::language::checks::Container;
use crate::language::fault::{Checked, ensure_index, ensure_range};
use crate::language::indexing::{Indexed, Sliced};
use crate::language::source::Source;
use crate::language::value::Referent;
use crate::summation::{RUN, try_fold_runs};

/// The threads that work on one item: a warp or a block of a GPU, or one thread of the host.
///
/// A team's kernel reads as if one thread ran it, and shares out work through the loops below. Each
/// has a barrier on either side, and whatever the body does to memory outside them happens once. So
/// a barrier can be neither forgotten nor reached by only some threads.
///
/// ```
/// use krylith::kernel::{Scratch, Segment, Sum, Team};
/// use krylith::prelude::*;
///
/// /// Reverses each row, and scales it to a sum of 1.
/// #[kernel]
/// fn flip(team: &mut Team, row: &mut Segment<f64>, copy: &mut Segment<f64>) {
///     let n = row.len();
///     team.update(0..n, copy, |k, own| *own = row[k]);
///     let total = team.reduce(0..n, Sum, |k| copy[k]);
///     team.update(0..n, row, |k, own| *own = copy[n - 1 - k] / total);
/// }
///
/// let space = Threads::new()?;
/// let mut a = Matrix::from_vec(&space, (2, 2), Layout::RowMajor, vec![1.0, 3.0, 2.0, 2.0])?;
/// parallel_for(&space, 2, flip(&mut a, Scratch::new(2)))?;
/// assert_eq!(a.into_vector().as_slice(), [0.75, 0.25, 0.5, 0.5]);
/// # Ok::<(), krylith::Error>(())
/// ```
#[derive(Debug)]
pub struct Team {
    pub(in crate::kernel) index: usize,
}

/// A team's own elements: a row, a segment or scratch memory. It is read as a slice is, and written
/// by [`Team::update`] or [`Self::set`].
#[derive(Debug)]
#[repr(transparent)]
pub struct Segment<T>([T]);

#[krylith_macros::device_methods]
impl Team {
    /// The team's place in the range.
    #[inline(always)]
    pub fn index(&self) -> usize {
        self.index
    }

    /// Calls `body(k)` for each `k`, in parallel. It can write through atomics, or in `unsafe`.
    #[inline(always)]
    pub fn for_each(
        &mut self,
        mut range: Range<usize>,
        body: impl Fn(usize) -> Checked<()>,
    ) -> Checked<()> {
        range.try_for_each(body)
    }

    /// Calls `body(k, &mut segment[k])` for each `k`, in parallel.
    #[inline(always)]
    pub fn update<T: Element>(
        &mut self,
        Range { start, end }: Range<usize>,
        segment: &mut Segment<T>,
        body: impl Fn(usize, &mut T) -> Checked<()>,
    ) -> Checked<()> {
        if start < end {
            ensure_range(start, end, segment.len())?;
            for (k, element) in (start..end).zip(&mut segment.0[start..end]) {
                body(k, element)?;
            }
        }
        Ok(())
    }

    /// Combines `body(k)` for each `k`, in parallel.
    #[inline(always)]
    pub fn reduce<V, R: Reducer<V>>(
        &mut self,
        range: Range<usize>,
        reducer: R,
        body: impl Fn(usize) -> Checked<V>,
    ) -> Checked<R::Total> {
        const { assert!(size_of::<R::Total>() <= MAX_TOTAL_BYTES, "reduce at most 1 KiB at a time") };
        let total_of = |mut run: Range<usize>| {
            run.try_fold(reducer.identity(), |total, k| {
                reducer.combine(total, R::lift(body(k)?, k))
            })
        };
        if R::DRIFTS && range.len() > RUN {
            std::hint::cold_path();
            return try_fold_runs(range, RUN, total_of, |a, b| reducer.combine(a, b));
        }
        total_of(range)
    }

    /// Replaces each element by the combination of those before it, and returns that of all.
    #[inline(always)]
    pub fn scan<T: Element, R: Reducer<T, Total = T>>(
        &mut self,
        segment: &mut Segment<T>,
        reducer: R,
    ) -> Checked<T> {
        let mut running = RunningTotal::new(reducer);
        for element in &mut segment.0 {
            *element = running.push(*element)?;
        }
        Ok(running.total())
    }

    /// Waits for the team's other threads. No result depends on it, since the loops have their own.
    #[inline(always)]
    pub fn barrier(&mut self) {}
}

#[krylith_macros::device_methods]
impl<T: Element> Segment<T> {
    /// The number of elements.
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether there are none.
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Sets one element, between two barriers.
    #[inline(always)]
    pub fn set(&mut self, k: usize, value: T) -> Checked<()> {
        ensure_index(k, self.len()).map(|()| self.0[k] = value)
    }

    /// The elements, for the team's loops to write in `unsafe`.
    #[inline(always)]
    pub fn cells(&mut self) -> &[Unsynced<T>] {
        // SAFETY: a cell is transparent over its element, which is borrowed mutably.
        unsafe { &*(&raw mut self.0 as *const [Unsynced<T>]) }
    }
}

#[krylith_macros::device_methods]
impl<T: Summand> Segment<T> {
    /// The elements, for the team's loops to update atomically.
    #[inline(always)]
    pub fn atomics(&mut self) -> &[Atomic<T>] {
        // SAFETY: a cell is transparent over its element, which is borrowed mutably.
        unsafe { &*(&raw mut self.0 as *const [Atomic<T>]) }
    }
}

impl<T> Indexed for Segment<T> {
    type Position = usize;
    type Element = T;

    #[inline(always)]
    fn __at(&self, position: usize) -> Checked<&T> {
        self.0.__at(position)
    }
}

impl<T> Sliced for Segment<T> {
    type Element = T;

    #[inline(always)]
    fn __elements(&self) -> &[T] {
        &self.0
    }
}

impl Container for Team {}
impl<T> Container for Segment<T> {}

// SAFETY: `team.hpp` has this type, with the same methods.
unsafe impl Referent for Team {
    fn reference_type(_: &mut Source) -> String {
        "Team*".into()
    }
}

// SAFETY: as above.
unsafe impl<T: Element> Referent for Segment<T> {
    fn reference_type(source: &mut Source) -> String {
        format!("Segment<{}>*", T::device_type(source))
    }
}
