//! Softmax, its logarithm and log-sum-exp, of each group. Members are shifted by their greatest, so
//! nothing overflows.

mod gradients;
mod long;

use krylith_core::kernel::Unsynced;
use krylith_core::{AsVectorMut, Index, Result, Space, Vector, VectorMut, kernel};

pub use self::gradients::{log_softmax_gradient, logsumexp_gradient, softmax_gradient};
use self::long::normalise_long_groups;
use crate::array::{Flat, volume};
use crate::elementary::{exp, ln};
use crate::groups::{Frame, Lists, RUN, lanes_at, look_ahead, over_groups, part_of};
use crate::{Array, ArrayMut, Float, Groups};

const SOFTMAX: u8 = 0;
const LOG_SOFTMAX: u8 = 1;
const LOG_SUM_EXP: u8 = 2;
const ACCUMULATED_LOG_SUM_EXP: u8 = 3;

/// `exp(x − greatest)`, which is 1 for the greatest itself even if that is infinite.
#[kernel::function]
fn relative_weight<R: Float>(x: R, greatest: R) -> R {
    exp(if x == greatest { R::ZERO } else { x - greatest })
}

/// `y` has a value for each member in the softmaxes, and else one for each group. It leaves out
/// the long groups.
#[kernel]
fn normalise_groups<R: Float, I: Index>(
    item: usize,
    frame: Frame,
    bounds: &[I],
    members: &[I],
    x: &[R],
    y: &[Unsynced<R>],
    greatest_values: &mut [R],
    sums_of_weights: &mut [R],
    function: u8,
) {
    let part = part_of(item, frame, bounds);
    if part.end - part.start > RUN {
        return;
    }
    let greatest = &mut greatest_values[..part.lanes];
    let sums = &mut sums_of_weights[..part.lanes];
    let accumulates = function == ACCUMULATED_LOG_SUM_EXP;
    for lane in 0..part.lanes {
        // SAFETY: this item alone has these lanes of the group, and of its members.
        greatest[lane] =
            if accumulates { unsafe { y[part.result + lane].read() } } else { R::MINUS_INFINITY };
    }
    for k in part.start..part.end {
        look_ahead(k, members, part, x);
        let at = lanes_at(k, members, part);
        let row = &x[at..at + part.lanes];
        for lane in 0..part.lanes {
            let value = row[lane];
            let so_far = greatest[lane];
            greatest[lane] = if value > so_far { value } else { so_far };
        }
    }
    if accumulates {
        for lane in 0..part.lanes {
            // SAFETY: as above.
            sums[lane] = relative_weight(unsafe { y[part.result + lane].read() }, greatest[lane]);
        }
    }
    for k in part.start..part.end {
        let at = lanes_at(k, members, part);
        let row = &x[at..at + part.lanes];
        if function == SOFTMAX {
            let weights = &y[at..at + part.lanes];
            for lane in 0..part.lanes {
                let weight = exp(row[lane] - greatest[lane]);
                sums[lane] += weight;
                // SAFETY: as above.
                unsafe { weights[lane].write(weight) };
            }
        } else {
            for lane in 0..part.lanes {
                sums[lane] += relative_weight(row[lane], greatest[lane]);
            }
        }
    }

    if function >= LOG_SUM_EXP {
        for lane in 0..part.lanes {
            // SAFETY: as above.
            unsafe { y[part.result + lane].write(greatest[lane] + ln(sums[lane])) };
        }
        return;
    }
    if function == LOG_SOFTMAX {
        for lane in 0..part.lanes {
            sums[lane] = if greatest[lane].is_finite() { ln(sums[lane]) } else { R::NOT_A_NUMBER };
        }
    }
    for k in part.start..part.end {
        let at = lanes_at(k, members, part);
        let (row, results) = (&x[at..at + part.lanes], &y[at..at + part.lanes]);
        if function == SOFTMAX {
            for lane in 0..part.lanes {
                // SAFETY: as above.
                unsafe { results[lane].write(results[lane].read() / sums[lane]) };
            }
        } else {
            for lane in 0..part.lanes {
                // SAFETY: as above.
                unsafe { results[lane].write(row[lane] - greatest[lane] - sums[lane]) };
            }
        }
    }
}

fn normalise<S: Space, R: Float, I: Index>(
    (label, function): (&'static str, u8),
    x: &Flat<'_, S, R>,
    lists: &Lists<'_, S, I>,
    mut y: VectorMut<'_, S, R>,
) -> Result<()> {
    normalise_long_groups((label, function), x, lists, y.view_mut())?;
    let walk = lists.walk(&x.extents)?;
    let scratch = walk.frame.tiling.scratch();
    over_groups!(x.space(), walk, label, normalise_groups(x.view(), y, scratch, scratch, function))
}

/// `exp(x) / Σ exp(x)` within each group, with the extents of `x`.
///
/// A member of −∞ gets 0, as does a position in no group. A group that is all −∞, or holds NaN or
/// +∞, is NaN throughout.
///
/// ```
/// use krylith::gnn::{self, Groups};
/// use krylith::prelude::*;
///
/// let space = Threads::new()?;
/// let (scores, receivers) = (Vector::from_slice(&space, &[900.0, 5.0, 900.0])?, Vector::from_slice(&space, &[0, 1, 0])?);
/// assert_eq!(gnn::softmax(&scores, Groups::by_index(&receivers))?.as_slice(), [0.5, 1.0, 0.5]);
/// # Ok::<(), krylith::Error>(())
/// ```
pub fn softmax<'a, S: Space, R: Float, I: Index, X: Array<S, R>>(
    x: &X,
    groups: impl Into<Groups<'a, S, I>>,
) -> Result<X::Like<R>> {
    let x = x.flat()?;
    let lists = groups.into().of_members("softmax", &x.extents, None)?.into_lists()?;
    let mut y = x.view().zeros_like()?;
    normalise(("softmax", SOFTMAX), &x, &lists, y.view_mut())?;
    X::shaped(y, &x.extents)
}

/// The logarithm of [`softmax`], computed without it.
pub fn log_softmax<'a, S: Space, R: Float, I: Index, X: Array<S, R>>(
    x: &X,
    groups: impl Into<Groups<'a, S, I>>,
) -> Result<X::Like<R>> {
    let x = x.flat()?;
    let lists = groups.into().of_members("log_softmax", &x.extents, None)?.into_lists()?;
    let mut y = match lists.placement.may_leave_gaps() {
        true => Vector::filled(x.space(), x.view().len(), R::MINUS_INFINITY)?,
        false => x.view().zeros_like()?,
    };
    normalise(("log_softmax", LOG_SOFTMAX), &x, &lists, y.view_mut())?;
    X::shaped(y, &x.extents)
}

/// `ln Σ exp(x)` of each group. That of an empty one is −∞.
pub fn logsumexp<'a, S: Space, R: Float, I: Index, X: Array<S, R>>(
    x: &X,
    groups: impl Into<Groups<'a, S, I>>,
) -> Result<X::Like<R>> {
    let x = x.flat()?;
    let lists = groups.into().of_members("logsumexp", &x.extents, None)?.into_lists()?;
    let extents = lists.placement.results(&x.extents);
    let mut y = Vector::zeros(x.space(), volume(&extents))?;
    normalise(("logsumexp", LOG_SUM_EXP), &x, &lists, y.view_mut())?;
    X::shaped(y, &extents)
}

/// [`logsumexp`], with what `y` holds as one more member of each group.
pub fn accumulate_logsumexp<'a, S: Space, R: Float, I: Index>(
    x: &impl Array<S, R>,
    groups: impl Into<Groups<'a, S, I>>,
    y: &mut impl ArrayMut<S, R>,
) -> Result<()> {
    let x = x.flat()?;
    let (y, extents) = y.flat_mut()?;
    let groups =
        groups.into().of_members("accumulate_logsumexp", &x.extents, Some(("y", &extents)))?;
    normalise(("logsumexp", ACCUMULATED_LOG_SUM_EXP), &x, &groups.into_lists()?, y)
}
