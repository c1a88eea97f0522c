//! The standard deviation of each group.

use krylith_core::kernel::Unsynced;
use krylith_core::{Index, Result, Space, Vector, VectorRef, kernel};

use crate::array::{Flat, volume};
use crate::groups::{
    Frame, Lists, carry_lanes, is_long, lanes_at, look_ahead, over_groups, part_of,
};
use crate::numbers::from_word;
use crate::{Array, Float, Groups};

/// What the sum of a group's `n` squared deviations is divided by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Variance {
    /// `n − 1`, which is unbiased.
    Sample,
    /// `n`.
    Population,
}

/// Without `g`, `output` gets the deviations, and with it the gradient of `x`. It starts as zeros.
///
/// Members are measured from the first, so that equal ones have no deviation at all, and in units
/// of the farthest, so that no square overflows or vanishes. A power of two first shrinks them, so
/// that the sum of their distances is finite too.
#[kernel]
fn deviate<R: Float, I: Index>(
    item: usize,
    frame: Frame,
    bounds: &[I],
    members: &[I],
    x: &[R],
    g: &[R],
    output: &[Unsynced<R>],
    means: &mut [R],
    units: &mut [R],
    squares: &mut [R],
    carried: &mut [R],
    lost_freedom: u64,
) {
    let part = part_of(item, frame, bounds);
    let n = (part.end - part.start) as u64;
    if n < 2 {
        return;
    }
    let origin = lanes_at(part.start, members, part);
    let divisor = from_word::<R>(n - lost_freedom);
    let first = &x[origin..origin + part.lanes];
    let scale = R::ONE / from_word::<R>(1u64 << (65 - n.leading_zeros()));
    for k in part.start..part.end {
        look_ahead(k, members, part, x);
        let at = lanes_at(k, members, part);
        for lane in 0..part.lanes {
            let distance = x[at + lane] * scale - first[lane] * scale;
            means[lane] += distance;
            units[lane] = units[lane].max(distance.abs());
        }
        if is_long::<R>(part) {
            carry_lanes(means, carried, part.lanes, k, [part.start, part.end]);
        }
    }
    for lane in 0..part.lanes {
        (means[lane], units[lane]) =
            (means[lane] / from_word::<R>(n), units[lane].max(R::MIN_POSITIVE));
    }
    for k in part.start..part.end {
        let at = lanes_at(k, members, part);
        for lane in 0..part.lanes {
            let deviation =
                (x[at + lane] * scale - first[lane] * scale - means[lane]) / units[lane];
            squares[lane] += deviation * deviation;
        }
        if is_long::<R>(part) {
            carry_lanes(squares, carried, part.lanes, k, [part.start, part.end]);
        }
    }
    for lane in 0..part.lanes {
        let deviation = (squares[lane] / divisor).sqrt();
        if g.is_empty() {
            // SAFETY: this item alone has these lanes of the group, and of its members.
            unsafe { output[part.result + lane].write(deviation * units[lane] / scale) };
        } else {
            squares[lane] = if deviation == R::ZERO {
                R::ZERO
            } else {
                g[part.result + lane] / (divisor * deviation)
            };
        }
    }
    if !g.is_empty() {
        for k in part.start..part.end {
            let at = lanes_at(k, members, part);
            for lane in 0..part.lanes {
                let deviation =
                    (x[at + lane] * scale - first[lane] * scale - means[lane]) / units[lane];
                // SAFETY: as above.
                unsafe { output[at + lane].write(deviation * squares[lane]) };
            }
        }
    }
}

fn deviations<S: Space, R: Float, I: Index>(
    variance: Variance,
    x: &Flat<'_, S, R>,
    lists: &Lists<'_, S, I>,
    g: VectorRef<'_, S, R>,
    len: usize,
) -> Result<Vector<S, R>> {
    let walk = lists.walk(&x.extents)?;
    let mut output = Vector::zeros(x.space(), len)?;
    let scratch = walk.frame.tiling.scratch();
    let lost_freedom = u64::from(variance == Variance::Sample);
    let carried = walk.carried();
    over_groups!(
        x.space(),
        walk,
        "std",
        deviate(x.view(), g, &mut output, scratch, scratch, scratch, carried, lost_freedom)
    )?;
    Ok(output)
}

/// The standard deviation of each group. That of fewer than two members is 0.
///
/// ```
/// use krylith::gnn::{self, Groups, Variance};
/// use krylith::prelude::*;
///
/// let space = Threads::new()?;
/// let (x, index) = (Vector::from_slice(&space, &[1.0, 5.0, 9.0])?, Vector::from_slice(&space, &[0, 0, 1])?);
/// assert_eq!(gnn::std(Variance::Population, &x, Groups::by_index(&index))?.as_slice(), [2.0, 0.0]);
/// # Ok::<(), krylith::Error>(())
/// ```
pub fn std<'a, S: Space, R: Float, I: Index, X: Array<S, R>>(
    variance: Variance,
    x: &X,
    groups: impl Into<Groups<'a, S, I>>,
) -> Result<X::Like<R>> {
    let x = x.flat()?;
    let lists = groups.into().of_members("std", &x.extents, None)?.into_lists()?;
    let extents = lists.placement.results(&x.extents);
    X::shaped(deviations(variance, &x, &lists, x.view().slice(..0)?, volume(&extents))?, &extents)
}

/// The gradient of `x`, given that of [`std`](std())'s result. It is 0 where that result is.
pub fn std_gradient<'a, S: Space, R: Float, I: Index, X: Array<S, R>>(
    variance: Variance,
    x: &X,
    groups: impl Into<Groups<'a, S, I>>,
    gradient: &impl Array<S, R>,
) -> Result<X::Like<R>> {
    let (x, g) = (x.flat()?, gradient.flat()?);
    let groups =
        groups.into().of_members("std_gradient", &x.extents, Some(("the gradient", &g.extents)))?;
    X::shaped(
        deviations(variance, &x, &groups.into_lists()?, g.view(), x.view().len())?,
        &x.extents,
    )
}
