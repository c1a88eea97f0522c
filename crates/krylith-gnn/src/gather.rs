//! Copying rows: from each group to its members, or by any index.

use krylith_core::kernel::{Unsynced, Value, parallel_for};
use krylith_core::{
    AsVector, AsVectorMut, Element, Index, Result, Space, Vector, VectorMut, VectorRef, ensure,
    kernel,
};

use crate::array::{resized, volume};
use crate::checks::Rule;
use crate::groups::{Frame, Pieces, Resolved, lanes_at, over_groups, piece_of};
use crate::tiles::{Tiling, prefetch, tile_at};
use crate::{Array, Groups};

#[derive(Clone, Copy, Value)]
#[repr(C)]
struct Table {
    tiling: Tiling,
    /// The rows in each of its batches.
    rows: usize,
}

#[kernel]
fn select_tile<T: Element, I: Index>(
    item: usize,
    y: &[Unsynced<T>],
    x: &[T],
    index: &[I],
    table: Table,
) {
    const AHEAD: usize = 16;
    let tile = tile_at(item, table.tiling);
    let width = table.tiling.width;
    let batch = if tile.row < index.len() { 0 } else { tile.row / index.len() };
    let k = tile.row - batch * index.len();
    let base = batch * table.rows * width + tile.first;
    if k + AHEAD < index.len() {
        prefetch(x, base + index[k + AHEAD].to_usize() * width, tile.lanes);
    }
    let row = index[k].to_usize() + if index[k] < I::ZERO { table.rows } else { 0 };
    let (from, to) = (base + row * width, tile.row * width + tile.first);
    let (source, target) = (&x[from..from + tile.lanes], &y[to..to + tile.lanes]);
    for lane in 0..tile.lanes {
        // SAFETY: this item alone has this tile.
        unsafe { target[lane].write(source[lane]) };
    }
}

/// Row `index[k]` of each batch of `x`, which has the extents `[batches, rows, width]`. The indices
/// must have been checked.
pub(crate) fn taken<S: Space, T: Element, I: Index>(
    x: VectorRef<'_, S, T>,
    [batches, rows, width]: [usize; 3],
    index: VectorRef<'_, S, I>,
) -> Result<Vector<S, T>> {
    let space = x.space();
    let tiling = Tiling::new(x.space(), width);
    let mut y = Vector::zeros(space, volume(&[batches, index.len(), width]))?;
    let kernel = select_tile(&mut y, x, index, Table { tiling, rows }).label("select rows");
    parallel_for(space, tiling.items(batches.saturating_mul(index.len())), kernel).map(|()| y)
}

/// `[x[index[0]], x[index[1]], …]`, for indices that have been checked.
pub(crate) fn taken_elements<S: Space, T: Element, I: Index>(
    x: VectorRef<'_, S, T>,
    index: VectorRef<'_, S, I>,
) -> Result<Vector<S, T>> {
    taken(x, [1, x.len(), 1], index)
}

#[kernel]
fn copy_to_members<T: Element, I: Index>(
    item: usize,
    frame: Frame,
    bounds: &[I],
    members: &[I],
    x: &[T],
    y: &[Unsynced<T>],
    pieces: Pieces,
) {
    let part = piece_of(item, frame, bounds, pieces);
    let source = &x[part.result..part.result + part.lanes];
    for k in part.start..part.end {
        let at = lanes_at(k, members, part);
        let target = &y[at..at + part.lanes];
        for lane in 0..part.lanes {
            // SAFETY: no other piece has this member.
            unsafe { target[lane].write(source[lane]) };
        }
    }
}

/// The value of each position's group. `extents` are those of either.
pub(crate) fn gathered<S: Space, T: Element, I: Index>(
    x: VectorRef<'_, S, T>,
    extents: &[usize],
    groups: &Resolved<'_, S, I>,
) -> Result<Vector<S, T>> {
    match groups {
        Resolved::Keys { placement, keys, .. } => {
            let (batches, width) = placement.batches_and_width(extents);
            let [_, rows] = placement.rows();
            taken(x, [batches, rows, width], keys.view())
        }
        Resolved::Lists(lists) => {
            let mut y = Vector::zeros(x.space(), volume(&lists.placement.members(extents)))?;
            let target: VectorMut<'_, S, T> = y.view_mut();
            let (walk, pieces) = lists.walk(extents)?.in_pieces();
            over_groups!(x.space(), walk, "gather", copy_to_members(x, target, pieces))?;
            Ok(y)
        }
    }
}

/// Gives each position its group's value: `x[index[e]]`, or `x[j]` throughout segment `j`. The
/// result is as long as the index, or as the greatest offset says, and is zero where there is no
/// group.
///
/// Its gradient is a [`Reduce::Sum`](crate::Reduce::Sum), with the [count](Groups::count) of the
/// groups in `x`.
///
/// ```
/// use krylith::gnn::{self, Groups};
/// use krylith::prelude::*;
///
/// let space = Threads::new()?;
/// let (x, offsets) = (Vector::from_slice(&space, &[7, 8, 9])?, Vector::from_slice(&space, &[0, 2, 2, 3])?);
/// assert_eq!(gnn::gather(&x, Groups::by_offsets(&offsets))?.as_slice(), [7, 7, 9]);
/// # Ok::<(), krylith::Error>(())
/// ```
pub fn gather<'a, S: Space, T: Element, I: Index, X: Array<S, T>>(
    x: &X,
    groups: impl Into<Groups<'a, S, I>>,
) -> Result<X::Like<T>> {
    let x = x.flat()?;
    let groups = groups.into().of_results("gather", &x.extents)?;
    X::shaped(gathered(x.view(), &x.extents, &groups)?, &groups.placement().members(&x.extents))
}

/// The rows of `table` along its first axis, in the order of `index`. They may repeat, and −1 is
/// the last. With no negative index this is a [`gather`], and has its gradient.
///
/// ```
/// use krylith::gnn;
/// use krylith::prelude::*;
///
/// let space = Threads::new()?;
/// let features = Matrix::from_vec(&space, (3, 2), Layout::RowMajor, vec![0, 1, 10, 11, 20, 21])?;
/// let rows = gnn::select_rows(&features, &Vector::from_slice(&space, &[-1, 0])?)?;
/// assert_eq!(rows.to_vec(Layout::RowMajor)?, [20, 21, 0, 1]);
/// # Ok::<(), krylith::Error>(())
/// ```
pub fn select_rows<S: Space, T: Element, I: Index, X: Array<S, T>>(
    table: &X,
    index: &impl AsVector<S, I>,
) -> Result<X::Like<T>> {
    let table = table.flat()?;
    let index = index.view();
    ensure!(!table.extents.is_empty(), Shape, "select_rows: the table has no axes");
    let rows = table.extents[0];
    let width = volume(&table.extents[1..]);
    Rule::within("select_rows", rows, "rows").or_from_the_end().check(index)?;
    X::shaped(
        taken(table.view(), [1, rows, width], index)?,
        &resized(&table.extents, 0, index.len()),
    )
}
