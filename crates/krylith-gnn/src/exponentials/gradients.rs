//! The gradients of softmax, its logarithm and log-sum-exp.

use krylith_core::kernel::Unsynced;
use krylith_core::{AsVector, AsVectorMut, Index, Result, Space, Vector, kernel};

use super::{LOG_SOFTMAX, SOFTMAX};
use crate::array::{Flat, Held, ensure_extents, volume};
use crate::elementary::exp;
use crate::groups::{Frame, Pieces, lanes_at, look_ahead, over_groups, piece_of};
use crate::reduce::{Prior, reduce_lists};
use crate::{Array, Float, Groups, Reduce};

/// Writes each member's term of its group's sum.
#[kernel]
fn list_terms<R: Float, I: Index>(
    item: usize,
    frame: Frame,
    bounds: &[I],
    members: &[I],
    y: &[R],
    g: &[R],
    terms: &[Unsynced<R>],
    (pieces, function): (Pieces, u8),
) {
    let part = piece_of(item, frame, bounds, pieces);
    for k in part.start..part.end {
        let first = lanes_at(k, members, part);
        for at in first..first + part.lanes {
            // SAFETY: no other piece has this member.
            unsafe { terms[at].write(if function == LOG_SOFTMAX { g[at] } else { g[at] * y[at] }) };
        }
    }
}

/// `totals` has the sum of each group, unless no group is long.
#[kernel]
fn softmax_gradients<R: Float, I: Index>(
    item: usize,
    frame: Frame,
    bounds: &[I],
    members: &[I],
    y: &[R],
    g: &[R],
    totals: &[R],
    dx: &[Unsynced<R>],
    scratch: &mut [R],
    (pieces, function): (Pieces, u8),
) {
    let part = piece_of(item, frame, bounds, pieces);
    let is_logarithm = function == LOG_SOFTMAX;
    let sums = &mut scratch[..part.lanes];
    if totals.is_empty() {
        for k in part.start..part.end {
            look_ahead(k, members, part, y);
            look_ahead(k, members, part, g);
            let at = lanes_at(k, members, part);
            let (y, g) = (&y[at..at + part.lanes], &g[at..at + part.lanes]);
            for lane in 0..part.lanes {
                sums[lane] += if is_logarithm { g[lane] } else { g[lane] * y[lane] };
            }
        }
    } else {
        for lane in 0..part.lanes {
            sums[lane] = totals[part.result + lane];
        }
    }
    for k in part.start..part.end {
        let at = lanes_at(k, members, part);
        let (y, g, dx) =
            (&y[at..at + part.lanes], &g[at..at + part.lanes], &dx[at..at + part.lanes]);
        for lane in 0..part.lanes {
            let slope = if is_logarithm {
                g[lane] - exp(y[lane]) * sums[lane]
            } else {
                y[lane] * (g[lane] - sums[lane])
            };
            // SAFETY: no other piece has this member.
            unsafe { dx[lane].write(slope) };
        }
    }
}

fn either_softmax_gradient<S: Space, R: Float, I: Index>(
    (operation, function): (&'static str, u8),
    y: &Flat<'_, S, R>,
    groups: Groups<'_, S, I>,
    g: &Flat<'_, S, R>,
) -> Result<Vector<S, R>> {
    ensure_extents(operation, ("the gradient", &g.extents), &y.extents)?;
    let lists = groups.of_members(operation, &y.extents, None)?.into_lists()?;
    let space = y.space();
    let (walk, pieces) = lists.walk(&y.extents)?.in_pieces();
    let how = (pieces, function);
    let mut dx = y.view().zeros_like()?;
    let mut totals = Vector::zeros(space, 0)?;
    if pieces.slots > 0 {
        over_groups!(space, walk, operation, list_terms(y.view(), g.view(), &mut dx, how))?;
        totals = Vector::zeros(space, volume(&lists.placement.results(&y.extents)))?;
        let terms = Flat { elements: Held::Borrowed(dx.view()), extents: y.extents.clone() };
        reduce_lists(Reduce::Sum, &terms, &lists, Prior::Zeros, totals.view_mut())?;
    }
    let scratch = walk.frame.tiling.scratch();
    over_groups!(
        space,
        walk,
        operation,
        softmax_gradients(y.view(), g.view(), &totals, &mut dx, scratch, how)
    )?;
    Ok(dx)
}

/// The gradient of `x`, given `y = softmax(x, groups)` and the gradient `g` of that:
/// `y·(g − Σ g·y)`.
pub fn softmax_gradient<'a, S: Space, R: Float, I: Index, Y: Array<S, R>>(
    y: &Y,
    groups: impl Into<Groups<'a, S, I>>,
    gradient: &impl Array<S, R>,
) -> Result<Y::Like<R>> {
    let y = y.flat()?;
    let dx = either_softmax_gradient(
        ("softmax_gradient", SOFTMAX),
        &y,
        groups.into(),
        &gradient.flat()?,
    )?;
    Y::shaped(dx, &y.extents)
}

/// The gradient of `x`, given `y = log_softmax(x, groups)` and the gradient `g` of that:
/// `g − exp(y)·Σ g`.
pub fn log_softmax_gradient<'a, S: Space, R: Float, I: Index, Y: Array<S, R>>(
    y: &Y,
    groups: impl Into<Groups<'a, S, I>>,
    gradient: &impl Array<S, R>,
) -> Result<Y::Like<R>> {
    let y = y.flat()?;
    let dx = either_softmax_gradient(
        ("log_softmax_gradient", LOG_SOFTMAX),
        &y,
        groups.into(),
        &gradient.flat()?,
    )?;
    Y::shaped(dx, &y.extents)
}

#[kernel]
fn logsumexp_gradients<R: Float, I: Index>(
    item: usize,
    frame: Frame,
    bounds: &[I],
    members: &[I],
    x: &[R],
    y: &[R],
    g: &[R],
    dx: &[Unsynced<R>],
    pieces: Pieces,
) {
    let part = piece_of(item, frame, bounds, pieces);
    let (y, g) =
        (&y[part.result..part.result + part.lanes], &g[part.result..part.result + part.lanes]);
    for k in part.start..part.end {
        look_ahead(k, members, part, x);
        let at = lanes_at(k, members, part);
        let (x, dx) = (&x[at..at + part.lanes], &dx[at..at + part.lanes]);
        for lane in 0..part.lanes {
            let slope = g[lane] * exp(x[lane] - y[lane]);
            // SAFETY: no other piece has this member.
            unsafe { dx[lane].write(if y[lane] == R::MINUS_INFINITY { R::ZERO } else { slope }) };
        }
    }
}

/// The gradient of `x`, given the result `y` of [`logsumexp`](super::logsumexp) or
/// [`accumulate_logsumexp`](super::accumulate_logsumexp) and the
/// gradient `g` of that: `g·exp(x − y)`, and 0 where `y` is −∞.
pub fn logsumexp_gradient<'a, S: Space, R: Float, I: Index, X: Array<S, R>>(
    x: &X,
    groups: impl Into<Groups<'a, S, I>>,
    y: &impl Array<S, R>,
    gradient: &impl Array<S, R>,
) -> Result<X::Like<R>> {
    let operation = "logsumexp_gradient";
    let (x, y, g) = (x.flat()?, y.flat()?, gradient.flat()?);
    ensure_extents(operation, ("the gradient", &g.extents), &y.extents)?;
    let lists =
        groups.into().of_members(operation, &x.extents, Some(("y", &y.extents)))?.into_lists()?;
    let (walk, pieces) = lists.walk(&x.extents)?.in_pieces();
    let mut dx = x.view().zeros_like()?;
    over_groups!(
        x.space(),
        walk,
        operation,
        logsumexp_gradients(x.view(), y.view(), g.view(), &mut dx, pieces)
    )?;
    X::shaped(dx, &x.extents)
}
