//! The least or greatest member of each group, and where it is.

use krylith_core::kernel::{Unsynced, Value};
use krylith_core::{AsVectorMut, Index, Result, Space, Vector, VectorMut, kernel};

use crate::array::{Flat, volume};
use crate::groups::{
    Frame, Lists, Part, RUN, Walk, look_ahead, over_groups, part_of, row_at, run_of, slot_of_run,
};
use crate::reduce::Prior;
use crate::{Array, ArrayMut, Groups, Reducible};

/// Which member of a group is sought. Of equal ones it is the first, and a NaN beats every number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Extreme {
    /// The least.
    Min,
    /// The greatest.
    Max,
}

#[derive(Clone, Copy, Value)]
#[repr(C)]
struct Search {
    seeks_greatest: bool,
    accumulates: bool,
    /// If true, the items are the runs of the long groups, and their positions are rows. A second
    /// launch then takes the groups, and lets the runs' winners compete.
    takes_runs: bool,
    run_slots: usize,
}

/// Of two values with their rows. The comparisons are written so that the first NaN wins.
#[kernel::function]
fn winner<T: Reducible, I: Index>(earlier: (T, I), later: (T, I), seeks_greatest: bool) -> (T, I) {
    let best = earlier.0;
    let value = later.0;
    let wins = (best == best) & if seeks_greatest { !(value <= best) } else { !(value >= best) };
    (if wins { value } else { best }, if wins { later.1 } else { earlier.1 })
}

/// Lets the members challenge the best so far, two at a time: for one, the host would use masked
/// stores, which the next load must wait for. An odd member comes twice, and cannot beat itself.
#[kernel::function]
fn compete<T: Reducible, I: Index>(
    members: &[I],
    part: Part,
    x: &[T],
    best: &mut [T],
    rows: &mut [I],
    seeks_greatest: bool,
) {
    for k in (part.start..part.end).step_by(2) {
        look_ahead(k, members, part, x);
        look_ahead(k + 1, members, part, x);
        let one = row_at(k, members);
        let other = row_at((k + 1).min(part.end - 1), members);
        let (a, b) = (part.base + one * part.width, part.base + other * part.width);
        let (a, b) = (&x[a..a + part.lanes], &x[b..b + part.lanes]);
        let (one, other) = (I::from_usize(one), I::from_usize(other));
        for lane in 0..part.lanes {
            let so_far = winner((best[lane], rows[lane]), (a[lane], one), seeks_greatest);
            (best[lane], rows[lane]) = winner(so_far, (b[lane], other), seeks_greatest);
        }
    }
}

/// `positions` may be empty.
#[kernel]
fn search_groups<T: Reducible, I: Index>(
    item: usize,
    frame: Frame,
    bounds: &[I],
    members: &[I],
    x: &[T],
    run_values: &[T],
    run_rows: &[I],
    y: &[Unsynced<T>],
    positions: &[Unsynced<I>],
    best_values: &mut [T],
    best_rows: &mut [I],
    how: Search,
) {
    let part = if how.takes_runs {
        let mut run = run_of(item, frame, bounds, how.run_slots);
        run.part.result = run.slot;
        run.part
    } else {
        part_of(item, frame, bounds)
    };
    let best = &mut best_values[..part.lanes];
    let rows = &mut best_rows[..part.lanes];
    let y = &y[part.result..part.result + part.lanes];
    let nowhere = !I::ZERO;
    let starts_at_a_member = !how.accumulates && part.end > part.start;
    if starts_at_a_member {
        let row = row_at(part.start, members);
        let at = part.base + row * part.width;
        let first = &x[at..at + part.lanes];
        for lane in 0..part.lanes {
            (best[lane], rows[lane]) = (first[lane], I::from_usize(row));
        }
    } else {
        for lane in 0..part.lanes {
            rows[lane] = nowhere;
            if how.accumulates {
                // SAFETY: this item alone has these lanes of the group.
                best[lane] = unsafe { y[lane].read() };
            }
        }
    }
    if how.run_slots > 0 && part.end - part.start > RUN {
        for start in (part.start..part.end).step_by(RUN) {
            let slot = slot_of_run(part, frame, how.run_slots, start);
            for lane in 0..part.lanes {
                let challenger = (run_values[slot + lane], run_rows[slot + lane]);
                (best[lane], rows[lane]) =
                    winner((best[lane], rows[lane]), challenger, how.seeks_greatest);
            }
        }
    } else if how.seeks_greatest {
        // With the direction a constant, the host keeps the comparisons' masks in whole registers.
        compete(members, part, x, best, rows, true);
    } else {
        compete(members, part, x, best, rows, false);
    }
    for lane in 0..part.lanes {
        // SAFETY: as above.
        unsafe { y[lane].write(best[lane]) };
    }
    if !positions.is_empty() {
        let positions = &positions[part.result..part.result + part.lanes];
        if frame.rows > frame.len && !how.takes_runs {
            for lane in 0..part.lanes {
                if rows[lane] != nowhere {
                    let position = rows[lane].to_usize() / frame.rows_per_position % frame.len;
                    rows[lane] = I::from_usize(position);
                }
            }
        }
        for lane in 0..part.lanes {
            let position =
                if rows[lane] == nowhere { I::from_usize(frame.len) } else { rows[lane] };
            // SAFETY: as above.
            unsafe { positions[lane].write(position) };
        }
    }
}

/// `positions` is as long as `y`, or empty.
pub(crate) fn find_extremes<S: Space, T: Reducible, I: Index>(
    extreme: Extreme,
    x: &Flat<'_, S, T>,
    lists: &Lists<'_, S, I>,
    prior: Prior,
    y: VectorMut<'_, S, T>,
    positions: &mut Vector<S, I>,
) -> Result<()> {
    let (space, walk) = (x.space(), lists.walk(&x.extents)?);
    let (tiling, run_slots) = (walk.frame.tiling, walk.run_slots());
    let (values, rows) = (tiling.scratch(), tiling.scratch());
    let seeks_greatest = extreme == Extreme::Max;
    let of_runs = Search { seeks_greatest, accumulates: false, takes_runs: true, run_slots };

    let runs = lists.placement.batches_and_width(&x.extents).0.saturating_mul(run_slots);
    let mut run_values = Vector::zeros(space, volume(&[runs, tiling.width]))?;
    let mut run_rows = Vector::zeros(space, run_values.len())?;
    if runs > 0 {
        let (no_values, no_rows) = (x.view().slice(..0)?, walk.bounds.slice(..0)?);
        over_groups!(
            space,
            Walk { items: tiling.items(runs), ..walk },
            "find extremes of runs",
            search_groups(
                x.view(),
                no_values,
                no_rows,
                &mut run_values,
                &mut run_rows,
                values,
                rows,
                of_runs
            )
        )?;
    }
    let how = Search { accumulates: prior == Prior::Operand, takes_runs: false, ..of_runs };
    over_groups!(
        space,
        walk,
        "find extremes",
        search_groups(x.view(), &run_values, &run_rows, y, positions, values, rows, how)
    )
}

/// The extremes and their positions, in row-major order.
pub(crate) fn located<S: Space, T: Reducible, I: Index>(
    extreme: Extreme,
    x: &Flat<'_, S, T>,
    lists: &Lists<'_, S, I>,
) -> Result<(Vector<S, T>, Vector<S, I>)> {
    let len = volume(&lists.placement.results(&x.extents));
    let (mut y, mut positions) = (Vector::zeros(x.space(), len)?, Vector::zeros(x.space(), len)?);
    find_extremes(extreme, x, lists, Prior::Zeros, y.view_mut(), &mut positions)?;
    Ok((y, positions))
}

/// The extreme of each group, and its position along the axis. An empty group has 0, at the
/// position past the end.
///
/// ```
/// use krylith::gnn::{self, Extreme, Groups};
/// use krylith::prelude::*;
///
/// let space = Threads::new()?;
/// let (x, index) = (Vector::from_slice(&space, &[-3.0, -1.0, -1.0])?, Vector::from_slice(&space, &[1, 1, 1])?);
/// let (greatest, positions) = gnn::locate(Extreme::Max, &x, Groups::by_index(&index))?;
/// assert_eq!((greatest.as_slice(), positions.as_slice()), (&[0.0, -1.0][..], &[3, 1][..]));
/// # Ok::<(), krylith::Error>(())
/// ```
pub fn locate<'a, S: Space, T: Reducible, I: Index, X: Array<S, T>>(
    extreme: Extreme,
    x: &X,
    groups: impl Into<Groups<'a, S, I>>,
) -> Result<(X::Like<T>, X::Like<I>)> {
    let x = x.flat()?;
    let lists = groups.into().of_members("locate", &x.extents, None)?.into_lists()?;
    let (y, positions) = located(extreme, &x, &lists)?;
    let extents = lists.placement.results(&x.extents);
    Ok((X::shaped(y, &extents)?, X::shaped(positions, &extents)?))
}

/// [`locate`], where what `y` holds competes too. It wins ties, and then has the position past the
/// end.
pub fn accumulate_located<'a, S: Space, T: Reducible, I: Index, Y: ArrayMut<S, T>>(
    extreme: Extreme,
    x: &impl Array<S, T>,
    groups: impl Into<Groups<'a, S, I>>,
    y: &mut Y,
) -> Result<Y::Like<I>> {
    let x = x.flat()?;
    let (y, extents) = y.flat_mut()?;
    let groups =
        groups.into().of_members("accumulate_located", &x.extents, Some(("y", &extents)))?;
    let mut positions = Vector::zeros(x.space(), y.len())?;
    find_extremes(extreme, &x, &groups.into_lists()?, Prior::Operand, y, &mut positions)?;
    Y::shaped(positions, &extents)
}
