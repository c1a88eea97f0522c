//! Reducing each node's neighbours straight from their features, with no message for each edge.

use krylith_core::algorithm::graphs::transposed;
use krylith_core::kernel::{Graph, Unsynced};
use krylith_core::{AsVector, AsVectorMut, GraphRef, Index, Result, Space, Vector, ensure, kernel};

use crate::array::{Flat, Held, ensure_extents, volume};
use crate::extremes::located;
use crate::gradients::shares;
use crate::groups::{Frame, Lists, carry_lanes, is_long, over_groups, part_of};
use crate::reduce::{Prior, reduce_lists};
use crate::{Array, Extreme, Float, Reduce, Reducible};

fn neighbourhoods<'a, S: Space, I: Index>(
    operation: &str,
    extents: &[usize],
    graph: GraphRef<'a, S, I>,
) -> Result<Lists<'a, S, I>> {
    let cols = graph.cols();
    ensure!(
        extents.first() == Some(&cols),
        Shape,
        "{operation}: the graph has {cols} columns, and x the extents {extents:?}"
    );
    Ok(Lists::of_graph(graph))
}

/// Reduces, for each row of `graph`, the rows of `x` that its columns name. That is
/// [`select_rows`](crate::select_rows) and then [`reduce`](crate::reduce()), with nothing stored
/// between them. For weighted sums there is `spmm`.
///
/// ```
/// use krylith::gnn::{self, Reduce};
/// use krylith::prelude::*;
///
/// let space = Threads::new()?;
/// let graph: CrsGraph<_> = CrsGraph::from_parts(&space, (2, 3), vec![0, 2, 3], vec![0, 2, 1])?;
/// let x = Matrix::from_vec(&space, (3, 2), Layout::RowMajor, vec![1, 8, 3, 4, 5, 2])?;
/// assert_eq!(gnn::aggregate(Reduce::Max, &x, &graph)?.to_vec(Layout::RowMajor)?, [5, 8, 3, 4]);
/// # Ok::<(), krylith::Error>(())
/// ```
pub fn aggregate<'a, S: Space, T: Reducible, I: Index, X: Array<S, T>>(
    how: Reduce,
    x: &X,
    graph: impl Into<GraphRef<'a, S, I>>,
) -> Result<X::Like<T>> {
    let x = x.flat()?;
    let lists = neighbourhoods("aggregate", &x.extents, graph.into())?;
    let extents = lists.placement.results(&x.extents);
    let mut y = Vector::zeros(x.space(), volume(&extents))?;
    reduce_lists(how, &x, &lists, Prior::Zeros, y.view_mut())?;
    X::shaped(y, &extents)
}

/// The extremes that [`aggregate`] finds, and the row of `x` that each is from. With no neighbours
/// that is the row past the end.
pub fn aggregate_located<'a, S: Space, T: Reducible, I: Index, X: Array<S, T>>(
    extreme: Extreme,
    x: &X,
    graph: impl Into<GraphRef<'a, S, I>>,
) -> Result<(X::Like<T>, X::Like<I>)> {
    let x = x.flat()?;
    let lists = neighbourhoods("aggregate_located", &x.extents, graph.into())?;
    let (y, rows) = located(extreme, &x, &lists)?;
    let extents = lists.placement.results(&x.extents);
    Ok((X::shaped(y, &extents)?, X::shaped(rows, &extents)?))
}

/// Walks the transpose, so that a group is a sender and its members are the receivers. Without
/// `winners`, they took products.
#[kernel]
fn collect_from_receivers<R: Float, I: Index>(
    item: usize,
    frame: Frame,
    bounds: &[I],
    receivers: &[I],
    graph: &Graph<I>,
    x: &[R],
    g: &[R],
    winners: &[I],
    dx: &[Unsynced<R>],
    totals: &mut [R],
    carried: &mut [R],
) {
    let part = part_of(item, frame, bounds);
    for k in part.start..part.end {
        let receiver = receivers[k].to_usize();
        let at = part.base + receiver * part.width;
        let senders = graph.columns(receiver);
        for lane in 0..part.lanes {
            let mut share = g[at + lane];
            if winners.is_empty() {
                for other in 0..senders.len() {
                    if senders[other].to_usize() != part.group {
                        share *= x[part.base + senders[other].to_usize() * part.width + lane];
                    }
                }
            } else if winners[at + lane].to_usize() != part.group {
                share = R::ZERO;
            }
            totals[lane] += share;
        }
        if is_long::<R>(part) {
            carry_lanes(totals, carried, part.lanes, k, [part.start, part.end]);
        }
    }
    for lane in 0..part.lanes {
        // SAFETY: this item alone has these lanes of the sender.
        unsafe { dx[part.result + lane].write(totals[lane]) };
    }
}

/// The gradient of `x`, given that of [`aggregate`]'s result. It transposes the graph, and for a
/// product takes time in the square of each row's length.
pub fn aggregate_gradient<'a, S: Space, R: Float, I: Index, X: Array<S, R>>(
    how: Reduce,
    x: &X,
    graph: impl Into<GraphRef<'a, S, I>>,
    gradient: &impl Array<S, R>,
) -> Result<X::Like<R>> {
    let operation = "aggregate_gradient";
    let x = x.flat()?;
    let graph = graph.into();
    let mut g = gradient.flat()?;
    let lists = neighbourhoods(operation, &x.extents, graph)?;
    ensure_extents(operation, ("the gradient", &g.extents), &lists.placement.results(&x.extents))?;
    let transpose = transposed(graph)?;
    let mut dx = x.view().zeros_like()?;
    let senders = Lists::of_graph(transpose.view());
    if how == Reduce::Mean {
        g = Flat { elements: Held::Owned(shares(g.view(), &g.extents, &lists)?), ..g };
    }
    if matches!(how, Reduce::Sum | Reduce::Mean) {
        reduce_lists(Reduce::Sum, &g, &senders, Prior::Zeros, dx.view_mut())?;
        return X::shaped(dx, &x.extents);
    }
    let winners = match how.extreme() {
        Some(extreme) => located(extreme, &x, &lists)?.1,
        None => Vector::zeros(x.space(), 0)?,
    };
    let walk = senders.walk(&x.extents)?;
    let scratch = walk.frame.tiling.scratch();
    let carried = walk.carried();
    over_groups!(
        x.space(),
        walk,
        operation,
        collect_from_receivers(
            graph,
            x.view(),
            g.view(),
            winners.view(),
            &mut dx,
            scratch,
            carried
        )
    )?;
    X::shaped(dx, &x.extents)
}
