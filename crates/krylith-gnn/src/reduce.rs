//! The sum, product, mean, least or greatest of each group.

use krylith_core::algorithm::{Capabilities, span, span_mut};
use krylith_core::kernel::{Unsynced, Value};
use krylith_core::{
    AsVector, AsVectorMut, Index, Result, Space, Vector, VectorMut, VectorRef, kernel,
};

use crate::array::{Flat, volume};
use crate::extremes::{Extreme, find_extremes};
use crate::groups::{
    Frame, Lists, Part, RUN, Resolved, Walk, add_runs, lanes_at, lanes_of, over_groups, part_of,
    run_of,
};
use crate::numbers::{from_word, to_word};
use crate::streaming::add_by_key;
use crate::{Array, ArrayMut, Groups, Reducible};

/// What becomes of a group. Its members are combined in an order that depends on their positions
/// alone, so the result is bitwise identical on every space.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Reduce {
    /// 0 for an empty group. Integers wrap around.
    Sum,
    /// 1 for an empty group. Integers wrap around.
    Product,
    /// 0 for an empty group. That of integers is exact however large their sum, and rounded down.
    Mean,
    /// 0 for an empty group, and NaN if any member is. [`locate`](crate::locate) also says where it
    /// is.
    Min,
    /// As for `Min`.
    Max,
}

impl Reduce {
    pub(crate) fn extreme(self) -> Option<Extreme> {
        match self {
            Self::Min => Some(Extreme::Min),
            Self::Max => Some(Extreme::Max),
            Self::Sum | Self::Product | Self::Mean => None,
        }
    }
}

/// What a reduction finds in its output.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Prior {
    Zeros,
    Anything,
    /// A value that joins its group.
    Operand,
}

#[derive(Clone, Copy, Value)]
#[repr(C)]
struct Folding {
    multiplies: bool,
    averages: bool,
    accumulates: bool,
    /// If true, the items are the later runs of the long groups. A second launch then takes the
    /// groups, and adds those sums.
    takes_runs: bool,
    run_slots: usize,
}

/// `⌊(total + Σx) / n⌋` for one lane, by summing quotients and remainders, of which none overflows.
#[kernel::function]
fn integer_mean<T: Reducible, I: Index>(
    total: T,
    x: &[T],
    members: &[I],
    part: Part,
    lane: usize,
) -> T {
    let n = (part.end - part.start).max(1) as u64;
    let (mut quotient, mut remainder) = (0u64, 0u64);
    for k in part.start..part.end + 1 {
        let term = if k < part.end { x[lanes_at(k, members, part) + lane] } else { total };
        let word = to_word(term);
        let is_negative = term < from_word::<T>(0);
        quotient += if is_negative { !(!word / n) } else { word / n };
        remainder += if is_negative { n - 1 - !word % n } else { word % n };
        if remainder >= n {
            (quotient, remainder) = (quotient + 1, remainder - n);
        }
    }
    from_word::<T>(quotient)
}

#[kernel]
fn fold_groups<T: Reducible, I: Index>(
    item: usize,
    frame: Frame,
    bounds: &[I],
    members: &[I],
    x: &[T],
    runs: &[T],
    y: &[Unsynced<T>],
    scratch: &mut [T],
    how: Folding,
) {
    let part = if how.takes_runs {
        let mut run = run_of(item, frame, bounds, how.run_slots);
        if run.slot == run.first_slot {
            return;
        }
        run.part.result = run.slot;
        run.part
    } else {
        part_of(item, frame, bounds)
    };
    let totals = &mut scratch[..part.lanes];
    let y = &y[part.result..part.result + part.lanes];
    if how.accumulates || how.multiplies {
        for lane in 0..part.lanes {
            // SAFETY: this item alone has these lanes of the group.
            totals[lane] =
                if how.accumulates { unsafe { y[lane].read() } } else { from_word::<T>(1) };
        }
    }
    if T::IS_INTEGER && how.averages {
        for lane in 0..part.lanes {
            totals[lane] = integer_mean(totals[lane], x, members, part, lane);
        }
    } else {
        // A product is not split, since a run may overflow although an earlier member is zero.
        let is_split = part.end - part.start > RUN && !how.multiplies;
        let end = if is_split { part.start + RUN } else { part.end };
        // Four at a time spares loads and stores of the totals, and keeps more reads in flight.
        let fours = if how.multiplies { 0 } else { (end - part.start) / 4 };
        for four in 0..fours {
            let k = part.start + 4 * four;
            let (a, b) = (lanes_of(k, members, part, x), lanes_of(k + 1, members, part, x));
            let (c, d) = (lanes_of(k + 2, members, part, x), lanes_of(k + 3, members, part, x));
            let (a, b) = (&x[a..a + part.lanes], &x[b..b + part.lanes]);
            let (c, d) = (&x[c..c + part.lanes], &x[d..d + part.lanes]);
            for lane in 0..part.lanes {
                totals[lane] = totals[lane] + a[lane] + b[lane] + c[lane] + d[lane];
            }
        }
        for k in part.start + 4 * fours..end {
            let at = lanes_of(k, members, part, x);
            let row = &x[at..at + part.lanes];
            if how.multiplies {
                for lane in 0..part.lanes {
                    totals[lane] *= row[lane];
                }
            } else {
                for lane in 0..part.lanes {
                    totals[lane] += row[lane];
                }
            }
        }
        if is_split {
            add_runs(totals, part, frame, runs, how.run_slots);
        }
        if how.averages && part.end > part.start {
            let n = from_word::<T>((part.end - part.start) as u64);
            for lane in 0..part.lanes {
                totals[lane] = totals[lane] / n;
            }
        }
    }
    for lane in 0..part.lanes {
        // SAFETY: as above.
        unsafe { y[lane].write(totals[lane]) };
    }
}

pub(crate) fn reduce_lists<S: Space, T: Reducible, I: Index>(
    how: Reduce,
    x: &Flat<'_, S, T>,
    lists: &Lists<'_, S, I>,
    prior: Prior,
    y: VectorMut<'_, S, T>,
) -> Result<()> {
    if let Some(extreme) = how.extreme() {
        return find_extremes(extreme, x, lists, prior, y, &mut Vector::zeros(x.space(), 0)?);
    }
    let space = x.space();
    let walk = lists.walk(&x.extents)?;
    let multiplies = how == Reduce::Product;
    let frame = walk.frame;
    let is_summed = !(multiplies || T::IS_INTEGER && how == Reduce::Mean);
    let run_slots = if is_summed { walk.run_slots() } else { 0 };
    let scratch = frame.tiling.scratch();
    let none = x.view().slice(..0)?;
    let plain =
        Folding { multiplies, averages: false, accumulates: false, takes_runs: false, run_slots };
    let mut runs = None;
    if run_slots > 0 {
        let rows = lists.placement.batches_and_width(&x.extents).0.saturating_mul(run_slots);
        let sums = runs.insert(Vector::zeros(space, volume(&[rows, frame.tiling.width]))?);
        let walk = Walk { items: frame.tiling.items(rows), ..walk };
        let how = Folding { takes_runs: true, ..plain };
        over_groups!(space, walk, "reduce runs", fold_groups(x.view(), none, sums, scratch, how))?;
    }
    let how =
        Folding { averages: how == Reduce::Mean, accumulates: prior == Prior::Operand, ..plain };
    let runs = runs.as_ref().map_or(none, AsVector::view);
    over_groups!(space, walk, "reduce groups", fold_groups(x.view(), runs, y, scratch, how))
}

/// Sums without lists, if these are single numbers on the host.
fn stream_sums<S: Space, T: Reducible, I: Index>(
    x: VectorRef<'_, S, T>,
    keys: VectorRef<'_, S, I>,
    prior: Prior,
    y: VectorMut<'_, S, T>,
) -> Result<bool> {
    let space = x.space().erased();
    let is_suited = x.len() == keys.len() && !x.is_empty() && !space.is_recording();
    let (true, Ok(x), Ok(keys), Ok(y)) =
        (is_suited, span(x).host(), span(keys).host(), span_mut(y).host())
    else {
        return Ok(false);
    };
    if prior == Prior::Anything {
        y.fill(T::default());
    }
    add_by_key(space, keys, x, y).map(|()| true)
}

fn reduce_resolved<S: Space, T: Reducible, I: Index>(
    how: Reduce,
    x: &Flat<'_, S, T>,
    groups: Resolved<'_, S, I>,
    prior: Prior,
    mut y: VectorMut<'_, S, T>,
) -> Result<()> {
    if let (Reduce::Sum, Resolved::Keys { keys, are_sorted: false, .. }) = (how, &groups)
        && stream_sums(x.view(), keys.view(), prior, y.view_mut())?
    {
        return Ok(());
    }
    reduce_lists(how, x, &groups.into_lists()?, prior, y)
}

/// One value for each group: `x` with the groups in place of the positions along their axis.
///
/// ```
/// use krylith::gnn::{self, Groups, Reduce};
/// use krylith::prelude::*;
///
/// let space = Threads::new()?;
/// let messages = Matrix::from_vec(&space, (3, 2), Layout::RowMajor, vec![1.0, 2.0, 3.0, 4.0, 5.0, 8.0])?;
/// let receivers = Vector::from_slice(&space, &[2, 0, 2])?;
/// let means = gnn::reduce(Reduce::Mean, &messages, Groups::by_index(&receivers).count(4))?;
/// assert_eq!(means.to_vec(Layout::RowMajor)?, [3.0, 4.0, 0.0, 0.0, 3.0, 5.0, 0.0, 0.0]);
/// # Ok::<(), krylith::Error>(())
/// ```
pub fn reduce<'a, S: Space, T: Reducible, I: Index, X: Array<S, T>>(
    how: Reduce,
    x: &X,
    groups: impl Into<Groups<'a, S, I>>,
) -> Result<X::Like<T>> {
    let x = x.flat()?;
    let groups = groups.into().of_members("reduce", &x.extents, None)?;
    let extents = groups.placement().results(&x.extents);
    let mut y = Vector::zeros(x.space(), volume(&extents))?;
    reduce_resolved(how, &x, groups, Prior::Zeros, y.view_mut())?;
    X::shaped(y, &extents)
}

/// [`reduce`], overwriting `y`.
pub fn reduce_into<'a, S: Space, T: Reducible, I: Index>(
    how: Reduce,
    x: &impl Array<S, T>,
    groups: impl Into<Groups<'a, S, I>>,
    y: &mut impl ArrayMut<S, T>,
) -> Result<()> {
    let x = x.flat()?;
    let (y, extents) = y.flat_mut()?;
    let groups = groups.into().of_members("reduce_into", &x.extents, Some(("y", &extents)))?;
    reduce_resolved(how, &x, groups, Prior::Anything, y)
}

/// [`reduce`], with what `y` holds as the first member of each group. A mean does not count it:
/// that is `(y + Σx) / max(n, 1)`.
pub fn accumulate<'a, S: Space, T: Reducible, I: Index>(
    how: Reduce,
    x: &impl Array<S, T>,
    groups: impl Into<Groups<'a, S, I>>,
    y: &mut impl ArrayMut<S, T>,
) -> Result<()> {
    let x = x.flat()?;
    let (y, extents) = y.flat_mut()?;
    let groups = groups.into().of_members("accumulate", &x.extents, Some(("y", &extents)))?;
    reduce_resolved(how, &x, groups, Prior::Operand, y)
}
