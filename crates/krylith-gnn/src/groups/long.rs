//! Long groups, which one thread would take too long over, and whose plain sums would drift in
//! single precision.
//!
//! A group is cut into *runs* of [`RUN`] members, counted from its first. Each run is added up in
//! order, and the runs' sums are combined by compensated addition. That depends on the group alone,
//! so the bits are the same on every space.

use krylith_core::algorithm::graphs::count_below;
use krylith_core::algorithm::{Blocks, Capabilities, Work, span};
use krylith_core::kernel::{Number, Scratch, Value};
use krylith_core::summation::{carry, longest_run};
use krylith_core::{Index, Space, VectorRef, kernel};

use super::{Frame, Part, Walk, part_of};
use crate::numbers::from_word;
use crate::tiles::tile_at;
use crate::{Float, Reducible};

pub(crate) const RUN: usize = longest_run::<f32>();

/// Whether some of these lists may be longer than a run. A device is not asked, since that would
/// wait for it.
fn may_be_long<S: Space, I: Index>(bounds: VectorRef<'_, S, I>) -> bool {
    let team = bounds.space().host_threads();
    span(bounds).host().map_or(true, |bounds| {
        let blocks = Blocks::new(bounds.len().saturating_sub(1));
        let has_long = |block| {
            let lists = blocks.range(block);
            let lengths = bounds[lists.start + 1..].iter().zip(&bounds[lists]);
            lengths.fold(false, |found, (&end, &start)| found | (end - start > I::from_usize(RUN)))
        };
        team.reduce(blocks.count(), Work(bounds.len() / 8), has_long, |a, b| a | b).unwrap_or(false)
    })
}

impl<S: Space, I: Index> Walk<'_, S, I> {
    /// The slots of a batch for [`run_of`], or none if no group is long.
    pub(crate) fn run_slots(&self) -> usize {
        let places = if self.members.is_empty() { self.frame.rows } else { self.members.len() };
        let is_needed = places > RUN && self.items > 0 && may_be_long(self.bounds);
        if is_needed { 2 * places.div_ceil(RUN) } else { 0 }
    }

    /// A walk whose items take the short groups and the runs of the long ones, by [`piece_of`].
    pub(crate) fn in_pieces(self) -> (Self, Pieces) {
        let (slots, group_items) = (self.run_slots(), self.items);
        let run_items = if slots == 0 { 0 } else { group_items / self.frame.groups * slots };
        (Self { items: group_items + run_items, ..self }, Pieces { group_items, slots })
    }

    /// The second sum of each lane, for [`carry_lanes`].
    pub(crate) fn carried<R: Float>(&self) -> Scratch<R> {
        if R::IS_SINGLE && self.run_slots() > 0 {
            self.frame.tiling.scratch()
        } else {
            Scratch::new(0)
        }
    }
}

/// Whether a plain sum of the members would drift.
#[kernel::function]
pub(crate) fn is_long<T: Number>(part: Part) -> bool {
    T::IS_SINGLE && part.end - part.start > RUN
}

/// A run of a long group. `slot` and `first_slot` are where its lanes are, and those of the group's
/// first run, in an array with the lanes of each slot.
#[derive(Clone, Copy, Value)]
#[repr(C)]
pub(crate) struct Run {
    /// The run's members, and its group's result.
    pub(crate) part: Part,
    pub(crate) group_end: usize,
    pub(crate) slot: usize,
    pub(crate) first_slot: usize,
}

/// The run in the item's slot. If there is none, its part has no members.
///
/// Each stretch of [`RUN`] places has two slots: for a later run that starts there, and then for a
/// first one.
#[kernel::function]
pub(crate) fn run_of<I: Index>(item: usize, frame: Frame, bounds: &[I], slots: usize) -> Run {
    let tile = tile_at(item, frame.tiling);
    let width = frame.tiling.width;
    let (batch, slot) = (tile.row / slots, tile.row % slots);
    let (place, is_first) = (slot / 2 * RUN, slot % 2 == 1);
    // The last list that starts in the stretch, or in front of it.
    let next = count_below(bounds, if is_first { place + RUN } else { place });
    let (mut first, mut last, mut group) = (0, 0, 0);
    if next > 0 && next < bounds.len() {
        let period = frame.bounds_in_a_run + 1;
        let is_gap = period > 1 && next % period == 0;
        group = if period > 1 { next - 1 - next / period } else { next - 1 };
        first = bounds[next - 1].to_usize();
        last = if is_gap { first } else { bounds[next].to_usize() };
    }
    let start = if first >= place { first } else { first + (place - first).div_ceil(RUN) * RUN };
    let exists = last - first > RUN && start < last && is_first == (first >= place);
    let part = Part {
        group,
        start,
        end: if exists { last.min(start + RUN) } else { start },
        lanes: tile.lanes,
        result: (batch * frame.groups + group) * width + tile.first,
        base: batch * frame.rows * width + tile.first,
        width,
    };
    let first_slot = (batch * slots + first / RUN * 2 + 1) * width + tile.first;
    Run { part, group_end: last, slot: tile.row * width + tile.first, first_slot }
}

/// The items of the groups come first, and then those of the slots.
#[derive(Clone, Copy, Value)]
#[repr(C)]
pub(crate) struct Pieces {
    group_items: usize,
    pub(crate) slots: usize,
}

/// A short group, or a run of a long one. It may have no members.
#[kernel::function]
pub(crate) fn piece_of<I: Index>(item: usize, frame: Frame, bounds: &[I], pieces: Pieces) -> Part {
    if item >= pieces.group_items {
        return run_of(item - pieces.group_items, frame, bounds, pieces.slots).part;
    }
    let mut part = part_of(item, frame, bounds);
    if part.end - part.start > RUN {
        part.end = part.start;
    }
    part
}

/// [`Run::slot`] for the run of a long group that starts at place `start`.
#[kernel::function]
pub(crate) fn slot_of_run(group: Part, frame: Frame, slots: usize, start: usize) -> usize {
    let batch = group.base / (frame.rows * group.width);
    let slot = start / RUN * 2 + (start == group.start) as usize;
    (batch * slots + slot) * group.width + group.base % group.width
}

/// Adds the sums of a long group's later runs to `totals`, which has that of its first.
#[kernel::function]
pub(crate) fn add_runs<T: Reducible>(
    totals: &mut [T],
    part: Part,
    frame: Frame,
    runs: &[T],
    slots: usize,
) {
    let later = slot_of_run(part, frame, slots, part.start + RUN);
    for lane in 0..part.lanes {
        let mut sum = totals[lane];
        let mut rest = from_word::<T>(0);
        for k in 0..(part.end - part.start - 1) / RUN {
            let run = runs[later + 2 * k * part.width + lane];
            (sum, rest) = if T::IS_INTEGER { (sum + run, rest) } else { carry(sum, rest + run) };
        }
        totals[lane] = sum;
    }
}

/// For a long group that one item adds up, after its member `k`. At the end of a run this moves
/// `sums` into `carried`, and after the last member it moves everything back.
#[kernel::function]
pub(crate) fn carry_lanes<R: Float>(
    sums: &mut [R],
    carried: &mut [R],
    lanes: usize,
    k: usize,
    [start, end]: [usize; 2],
) {
    if k + 1 == end {
        for lane in 0..lanes {
            (sums[lane], carried[lane]) = (sums[lane] + carried[lane], R::ZERO);
        }
    } else if (k - start) % RUN == RUN - 1 {
        for lane in 0..lanes {
            (carried[lane], sums[lane]) = carry(carried[lane], sums[lane]);
        }
    }
}
