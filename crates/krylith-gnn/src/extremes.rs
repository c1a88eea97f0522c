//! The least or greatest member of each group, and where it is.

use krylith_core::kernel::{Unsynced, Value};
use krylith_core::{AsVectorMut, Index, Result, Space, Vector, VectorMut, kernel};

use crate::array::{Flat, volume};
use crate::groups::{Frame, Lists, look_ahead, over_groups, part_of, row_at};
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
}

/// The comparisons are written so that the first NaN wins.
#[kernel::function]
fn beats<T: Reducible>(value: T, best: T, seeks_greatest: bool) -> bool {
    (best == best) & if seeks_greatest { !(value <= best) } else { !(value >= best) }
}

/// `positions` may be empty.
#[kernel]
fn search_groups<T: Reducible, I: Index>(
    item: usize,
    frame: Frame,
    bounds: &[I],
    members: &[I],
    x: &[T],
    y: &[Unsynced<T>],
    positions: &[Unsynced<I>],
    best_values: &mut [T],
    best_rows: &mut [I],
    how: Search,
) {
    let part = part_of(item, frame, bounds);
    let (best, rows) = (&mut best_values[..part.lanes], &mut best_rows[..part.lanes]);
    let (y, nowhere) = (&y[part.result..part.result + part.lanes], !I::ZERO);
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
    for k in part.start..part.end {
        look_ahead(k, members, part, x);
        let row = row_at(k, members);
        let at = part.base + row * part.width;
        let values = &x[at..at + part.lanes];
        for lane in 0..part.lanes {
            let (value, so_far, its_row) = (values[lane], best[lane], rows[lane]);
            let wins = beats(value, so_far, how.seeks_greatest);
            best[lane] = if wins { value } else { so_far };
            rows[lane] = if wins { I::from_usize(row) } else { its_row };
        }
    }
    for lane in 0..part.lanes {
        // SAFETY: as above.
        unsafe { y[lane].write(best[lane]) };
    }
    if !positions.is_empty() {
        for lane in 0..part.lanes {
            let mut position = rows[lane].to_usize();
            if rows[lane] == nowhere {
                position = frame.len;
            } else if position >= frame.len || frame.rows_per_position > 1 {
                position = position / frame.rows_per_position % frame.len;
            }
            // SAFETY: as above.
            unsafe { positions[part.result + lane].write(I::from_usize(position)) };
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
    let walk = lists.walk(&x.extents)?;
    let how =
        Search { seeks_greatest: extreme == Extreme::Max, accumulates: prior == Prior::Operand };
    let (values, rows) = (walk.frame.tiling.scratch(), walk.frame.tiling.scratch());
    over_groups!(
        x.space(),
        walk,
        "find extremes",
        search_groups(x.view(), y, positions, values, rows, how)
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

/// The extreme of each group, and its position along the axis. An empty group has 0, at the position past the end.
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
    let ((y, positions), extents) =
        (located(extreme, &x, &lists)?, lists.placement.results(&x.extents));
    Ok((X::shaped(y, &extents)?, X::shaped(positions, &extents)?))
}

/// [`locate`], where what `y` holds competes too. It wins ties, and then has the position past the end.
pub fn accumulate_located<'a, S: Space, T: Reducible, I: Index, Y: ArrayMut<S, T>>(
    extreme: Extreme,
    x: &impl Array<S, T>,
    groups: impl Into<Groups<'a, S, I>>,
    y: &mut Y,
) -> Result<Y::Like<I>> {
    let (x, (y, extents)) = (x.flat()?, y.flat_mut()?);
    let groups =
        groups.into().of_members("accumulate_located", &x.extents, Some(("y", &extents)))?;
    let mut positions = Vector::zeros(x.space(), y.len())?;
    find_extremes(extreme, &x, &groups.into_lists()?, Prior::Operand, y, &mut positions)?;
    Y::shaped(positions, &extents)
}
