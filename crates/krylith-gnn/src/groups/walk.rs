//! What every kernel over groups shares. An item has a tile of one group's lanes, and visits the
//! members in order.

use krylith_core::kernel::Value;
use krylith_core::{Element, Index, Result, Space, VectorRef, kernel};

use super::Lists;
use crate::tiles::{Tiling, prefetch, tile_at};

#[derive(Clone, Copy, Debug, Value)]
#[repr(C)]
pub(crate) struct Frame {
    pub(crate) tiling: Tiling,
    /// The rows in a batch of members, and in one of results.
    pub(crate) rows: usize,
    pub(super) groups: usize,
    /// After this many bounds comes the end of a list that no other starts at, unless it is zero.
    pub(super) bounds_in_a_run: usize,
    /// Row `r` is at position `r / rows_per_position % len` along the axis.
    pub(crate) rows_per_position: usize,
    pub(crate) len: usize,
}

/// An item's share.
#[derive(Clone, Copy, Debug, Value)]
#[repr(C)]
pub(crate) struct Part {
    pub(crate) group: usize,
    /// The group's list.
    pub(crate) start: usize,
    pub(crate) end: usize,
    pub(crate) lanes: usize,
    /// Where its lanes are in the results.
    pub(crate) result: usize,
    /// The members of row `r` start at `base + r * width`.
    pub(crate) base: usize,
    pub(crate) width: usize,
}

/// The leading arguments of a kernel over groups, and the length of its loop.
pub(crate) struct Walk<'a, S, I> {
    pub(crate) frame: Frame,
    pub(crate) bounds: VectorRef<'a, S, I>,
    /// Empty if the lists only count up.
    pub(crate) members: VectorRef<'a, S, I>,
    pub(crate) items: usize,
}

impl<S: Space, I: Index> Lists<'_, S, I> {
    /// For arrays with the extents of the members, or of the results.
    pub(crate) fn walk(&self, extents: &[usize]) -> Result<Walk<'_, S, I>> {
        let placement = &self.placement;
        let bounds = self.bounds.view();
        let [rows, groups] = placement.rows();
        let (batches, width) = placement.batches_and_width(extents);
        let frame = Frame {
            tiling: Tiling::new(bounds.space(), width),
            rows,
            groups,
            bounds_in_a_run: if bounds.len() > groups + 1 { placement.count } else { 0 },
            rows_per_position: placement.rows_per_position(),
            len: placement.len,
        };
        let members = self.members.as_ref().map_or(bounds.slice(..0)?, |members| members.view());
        Ok(Walk {
            frame,
            bounds,
            members,
            items: frame.tiling.items(batches.saturating_mul(groups)),
        })
    }
}

/// Runs `$kernel(frame, bounds, members, …)`.
macro_rules! over_groups {
    ($space:expr, $walk:expr, $label:expr, $kernel:ident($($argument:expr),* $(,)?)) => {{
        let $crate::groups::Walk { frame, bounds, members, items } = $walk;
        let kernel = $kernel(frame, bounds, members, $($argument),*);
        krylith_core::kernel::parallel_for($space, items, kernel.label($label))
    }};
}

pub(crate) use over_groups;

#[kernel::function]
pub(crate) fn part_of<I: Index>(item: usize, frame: Frame, bounds: &[I]) -> Part {
    let tile = tile_at(item, frame.tiling);
    let width = frame.tiling.width;
    let batch = if tile.row < frame.groups { 0 } else { tile.row / frame.groups };
    let group = tile.row - batch * frame.groups;
    let list =
        if frame.bounds_in_a_run == 0 { group } else { group + group / frame.bounds_in_a_run };
    Part {
        group,
        start: bounds[list].to_usize(),
        end: bounds[list + 1].to_usize(),
        lanes: tile.lanes,
        result: tile.row * width + tile.first,
        base: batch * frame.rows * width + tile.first,
        width,
    }
}

/// The row at place `k` of the lists.
#[kernel::function]
pub(crate) fn row_at<I: Index>(k: usize, members: &[I]) -> usize {
    if members.is_empty() { k } else { members[k].to_usize() }
}

/// Where the lanes of that row are.
#[kernel::function]
pub(crate) fn lanes_at<I: Index>(k: usize, members: &[I], part: Part) -> usize {
    part.base + row_at(k, members) * part.width
}

/// Asks for the lanes of `x` that come some places after `k`, in this list or the next ones.
#[kernel::function]
pub(crate) fn look_ahead<T: Element, I: Index>(k: usize, members: &[I], part: Part, x: &[T]) {
    const AHEAD: usize = 24;
    if members.is_empty() || k + AHEAD < members.len() {
        prefetch(x, lanes_at(k + AHEAD, members, part), part.lanes);
    }
}

/// [`lanes_at`], for a first pass over `x`, which looks ahead.
#[kernel::function]
pub(crate) fn lanes_of<T: Element, I: Index>(
    k: usize,
    members: &[I],
    part: Part,
    x: &[T],
) -> usize {
    look_ahead(k, members, part, x);
    lanes_at(k, members, part)
}
