//! The gradients of the plain reductions.

use krylith_core::kernel::{Unsynced, Value, parallel_for};
use krylith_core::{
    AsVector, AsVectorMut, Index, Layout, Result, Space, Tensor, TensorMut, Vector, VectorRef,
    kernel,
};

use crate::array::{ensure_extents, resized, volume};
use crate::checks::Rule;
use crate::extremes::located;
use crate::gather::gathered;
use crate::groups::{Frame, Lists, Resolved, counted_axis, lanes_at, over_groups, part_of};
use crate::numbers::from_word;
use crate::{Array, Float, Groups, Reduce, accumulate};

#[kernel]
fn divide_by_sizes<R: Float, I: Index>(
    item: usize,
    frame: Frame,
    bounds: &[I],
    _: &[I],
    g: &[R],
    shares: &[Unsynced<R>],
) {
    let part = part_of(item, frame, bounds);
    let n = from_word::<R>((part.end - part.start).max(1) as u64);
    for at in part.result..part.result + part.lanes {
        // SAFETY: this item alone has these lanes of the group.
        unsafe { shares[at].write(g[at] / n) };
    }
}

/// Each group's value over its number of members.
pub(crate) fn shares<S: Space, R: Float, I: Index>(
    g: VectorRef<'_, S, R>,
    extents: &[usize],
    lists: &Lists<'_, S, I>,
) -> Result<Vector<S, R>> {
    let mut shares = Vector::zeros(g.space(), g.len())?;
    over_groups!(
        g.space(),
        lists.walk(extents)?,
        "mean gradient",
        divide_by_sizes(g, &mut shares)
    )?;
    Ok(shares)
}

/// The product of the members before each, and then of those after it. Nothing is divided, so zeros
/// are right.
#[kernel]
fn multiply_others<R: Float, I: Index>(
    item: usize,
    frame: Frame,
    bounds: &[I],
    members: &[I],
    x: &[R],
    g: &[R],
    dx: &[Unsynced<R>],
    running: &mut [R],
) {
    let part = part_of(item, frame, bounds);
    for lane in 0..part.lanes {
        running[lane] = R::ONE;
    }
    for k in part.start..part.end {
        let at = lanes_at(k, members, part);
        for lane in 0..part.lanes {
            // SAFETY: no other group has this member.
            unsafe { dx[at + lane].write(running[lane]) };
            running[lane] *= x[at + lane];
        }
    }
    for lane in 0..part.lanes {
        running[lane] = g[part.result + lane];
    }
    for k in (part.start..part.end).rev() {
        let at = lanes_at(k, members, part);
        for lane in 0..part.lanes {
            // SAFETY: as above.
            unsafe { dx[at + lane].write(dx[at + lane].read() * running[lane]) };
            running[lane] *= x[at + lane];
        }
    }
}

#[derive(Clone, Copy, Value)]
#[repr(C)]
struct Along {
    len: usize,
    /// The elements in a batch of results, and in one position.
    batch: usize,
    width: usize,
}

#[kernel]
fn send_to_positions<R: Float, I: Index>(
    k: usize,
    position: &I,
    g: &R,
    dx: &[Unsynced<R>],
    axis: Along,
) {
    if position.to_usize() < axis.len {
        let at = (k / axis.batch * axis.len + position.to_usize()) * axis.width + k % axis.width;
        // SAFETY: these are the positions of groups' members, and no two groups have one in common.
        unsafe { dx[at].write(*g) };
    }
}

fn sent<S: Space, R: Float, I: Index>(
    positions: VectorRef<'_, S, I>,
    g: VectorRef<'_, S, R>,
    extents: &[usize],
    (axis, len): (usize, usize),
) -> Result<Vector<S, R>> {
    let mut dx = Vector::zeros(g.space(), volume(&resized(extents, axis, len)))?;
    let along = Along { len, batch: volume(&extents[axis..]), width: volume(&extents[axis + 1..]) };
    let kernel = send_to_positions(positions, g, &mut dx, along).label("extreme gradient");
    parallel_for(g.space(), g.len(), kernel).map(|()| dx)
}

/// The gradient of `x`, given that of [`reduce`](crate::reduce())'s result.
///
/// | reduction | a member gets |
/// |---|---|
/// | `Sum` | its group's gradient |
/// | `Product` | that times the product of the others |
/// | `Mean` | that over the number of members |
/// | `Min`, `Max` | that if it is the one that [`locate`](crate::locate) finds, and else 0 |
///
/// A position in no group gets 0. After [`accumulate`], this serves for a sum or a mean; for a
/// product, first multiply the gradient by what the output held.
pub fn reduce_gradient<'a, S: Space, R: Float, I: Index, X: Array<S, R>>(
    how: Reduce,
    x: &X,
    groups: impl Into<Groups<'a, S, I>>,
    gradient: &impl Array<S, R>,
) -> Result<X::Like<R>> {
    let (x, g) = (x.flat()?, gradient.flat()?);
    let groups = groups.into().of_members(
        "reduce_gradient",
        &x.extents,
        Some(("the gradient", &g.extents)),
    )?;
    if how == Reduce::Sum {
        return X::shaped(gathered(g.view(), &x.extents, &groups)?, &x.extents);
    }
    let lists = groups.into_lists()?;
    let dx = if let Some(extreme) = how.extreme() {
        let (_, positions) = located(extreme, &x, &lists)?;
        sent(positions.view(), g.view(), &g.extents, (lists.placement.axis, lists.placement.len))?
    } else if how == Reduce::Mean {
        gathered(shares(g.view(), &x.extents, &lists)?.view(), &x.extents, &Resolved::Lists(lists))?
    } else {
        let walk = lists.walk(&x.extents)?;
        let mut dx = x.view().zeros_like()?;
        let scratch = walk.frame.tiling.scratch();
        over_groups!(
            x.space(),
            walk,
            "product gradient",
            multiply_others(x.view(), g.view(), &mut dx, scratch)
        )?;
        dx
    };
    X::shaped(dx, &x.extents)
}

/// An empty group sends a zero, to wherever spreads the work.
#[kernel]
fn leave_out_empty<R: Float, I: Index>(k: usize, position: &mut I, g: &mut R, len: usize) {
    if position.to_usize() == len {
        (*position, *g) = (I::from_usize(k % len), R::ZERO);
    }
}

/// The gradient of `x`, from the positions that [`locate`](crate::locate),
/// [`accumulate_located`](crate::accumulate_located) or
/// [`aggregate_located`](crate::aggregate_located) found along `axis`. That spares searching again,
/// and only the extents of `x` are read. A position that is repeated gets the sum.
pub fn located_gradient<S: Space, R: Float, I: Index, X: Array<S, R>>(
    x: &X,
    axis: isize,
    positions: &impl Array<S, I>,
    gradient: &impl Array<S, R>,
) -> Result<X::Like<R>> {
    let operation = "located_gradient";
    let (extents, positions, g) = (x.flat()?.extents, positions.flat()?, gradient.flat()?);
    let axis = counted_axis(operation, axis, extents.len())?;
    let results = resized(&extents, axis, positions.extents.get(axis).copied().unwrap_or(0));
    ensure_extents(operation, ("the array of positions", &positions.extents), &results)?;
    ensure_extents(operation, ("the gradient", &g.extents), &results)?;
    Rule::offsets(operation, extents[axis], "positions").check(positions.view())?;
    let space = g.space().clone();
    let len = extents[axis];
    let mut dx = Vector::zeros(&space, volume(&extents))?;
    if dx.is_empty() || g.view().is_empty() {
        return X::shaped(dx, &extents);
    }
    let (mut positions, mut g) = (positions.elements.into_owned()?, g.elements.into_owned()?);
    let kernel = leave_out_empty(&mut positions, &mut g, len).label(operation);
    parallel_for(&space, volume(&results), kernel)?;
    let of_three =
        |extents: &[usize]| [volume(&extents[..axis]), extents[axis], volume(&extents[axis + 1..])];
    let positions = Tensor::from_vector(positions, of_three(&results), Layout::RowMajor)?;
    let g = Tensor::from_vector(g, of_three(&results), Layout::RowMajor)?;
    let mut sums = TensorMut::from_vector(dx.view_mut(), of_three(&extents), Layout::RowMajor)?;
    accumulate(Reduce::Sum, &g, Groups::by_index(&positions).axis(1), &mut sums)?;
    X::shaped(dx, &extents)
}
