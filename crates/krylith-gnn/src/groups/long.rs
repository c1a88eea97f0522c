//! Long groups in single precision, whose plain sums would drift.
//!
//! A group is cut into *runs* of [`RUN`] members, counted from its first. Each run is added up in
//! order, and the runs' sums are combined by compensated addition. That depends on the group alone,
//! so the bits are the same on every space.

use krylith_core::algorithm::graphs::count_below;
use krylith_core::algorithm::{Blocks, Capabilities, Work, span};
use krylith_core::kernel::{Number, Scratch};
use krylith_core::summation::{carry, longest_run};
use krylith_core::{Index, Space, VectorRef, kernel};

use super::{Frame, Part, Walk};
use crate::numbers::from_word;
use crate::tiles::tile_at;
use crate::{Float, Reducible};

pub(crate) const RUN: usize = longest_run::<f32>();

/// Whether sums of `T` over some of these lists may need runs. A device is not asked, since that
/// would wait for it.
fn may_be_long<S: Space, T: Number, I: Index>(bounds: VectorRef<'_, S, I>) -> bool {
    let team = bounds.space().host_threads();
    T::IS_SINGLE
        && span(bounds).host().map_or(true, |bounds| {
            let blocks = Blocks::new(bounds.len().saturating_sub(1));
            let has_long = |block| {
                let lists = blocks.range(block);
                let lengths = bounds[lists.start + 1..].iter().zip(&bounds[lists]);
                lengths
                    .fold(false, |found, (&end, &start)| found | (end - start > I::from_usize(RUN)))
            };
            team.reduce(blocks.count(), Work(bounds.len() / 8), has_long, |a, b| a | b)
                .unwrap_or(false)
        })
}

impl<S: Space, I: Index> Walk<'_, S, I> {
    /// How many sums of runs a batch of `T` needs room for: one for every [`RUN`] places of the
    /// lists, or none if no group is long.
    pub(crate) fn run_slots<T: Number>(&self) -> usize {
        let places = if self.members.is_empty() { self.frame.rows } else { self.members.len() };
        let is_needed = places > RUN && self.items > 0 && may_be_long::<S, T, I>(self.bounds);
        if is_needed { places.div_ceil(RUN) } else { 0 }
    }

    /// The second sum of each lane, for [`carry_lanes`].
    pub(crate) fn carried<R: Float>(&self) -> Scratch<R> {
        if self.run_slots::<R>() > 0 { self.frame.tiling.scratch() } else { Scratch::new(0) }
    }
}

#[kernel::function]
pub(crate) fn is_long<T: Number>(part: Part) -> bool {
    T::IS_SINGLE && part.end - part.start > RUN
}

/// The run that starts in the item's slot of the lists, unless that is the first of its group.
/// Otherwise the part has no members.
///
/// Such runs start at least [`RUN`] places apart, so no slot has two.
#[kernel::function]
pub(crate) fn run_of<I: Index>(item: usize, frame: Frame, bounds: &[I], slots: usize) -> Part {
    let tile = tile_at(item, frame.tiling);
    let width = frame.tiling.width;
    let (batch, place) = (tile.row / slots, tile.row % slots * RUN);
    let next = count_below(bounds, place);
    let (mut start, mut end) = (place, place);
    if next > 0 && next < bounds.len() {
        let (first, last) = (bounds[next - 1].to_usize(), bounds[next].to_usize());
        start = (first + (place - first).div_ceil(RUN) * RUN).min(last);
        end = (start + RUN).min(last);
    }
    let base = batch * frame.rows * width + tile.first;
    Part {
        group: 0,
        start,
        end,
        lanes: tile.lanes,
        result: tile.row * width + tile.first,
        base,
        width,
    }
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
    let first = part.base / (frame.rows * part.width) * slots * part.width + part.base % part.width;
    for lane in 0..part.lanes {
        let mut sum = totals[lane];
        let mut rest = from_word::<T>(0);
        for start in (part.start + RUN..part.end).step_by(RUN) {
            (sum, rest) = carry(sum, rest + runs[first + start / RUN * part.width + lane]);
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
