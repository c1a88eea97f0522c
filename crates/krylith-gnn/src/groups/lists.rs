//! The rows of each group, in rising order.

use krylith_core::algorithm::graphs::{Rows, bounds_of_keys, positions, transposed};
use krylith_core::algorithm::{Capabilities, span};
use krylith_core::{GraphRef, Index, Result, Space, Vector, VectorRef};

use super::Placement;
use super::counting::counting_sort;
use crate::array::Held;

pub(crate) struct Lists<'a, S, I> {
    pub(crate) placement: Placement,
    /// Where each list starts, and then where the last one ends. Stretched offsets have that end
    /// for each batch.
    pub(super) bounds: Held<'a, S, I>,
    /// The lists, unless they would only count up. No row is in two of them, except for a graph's.
    pub(super) members: Option<Held<'a, S, I>>,
}

impl<'a, S: Space, I: Index> Lists<'a, S, I> {
    /// The keys must be those of the placement's rows, and in range.
    pub(crate) fn of_keys(
        placement: Placement,
        keys: VectorRef<'_, S, I>,
        are_sorted: bool,
    ) -> Result<Self> {
        let [_, groups] = placement.rows();
        let (bounds, members) = match are_sorted {
            true => (bounds_of_keys(keys, groups)?, None),
            false => {
                sorted_by_key(keys, groups).map(|(bounds, members)| (bounds, Some(members)))?
            }
        };
        Ok(Self { placement, bounds: Held::Owned(bounds), members: members.map(Held::Owned) })
    }

    /// A group for each row of a graph. These overlap, so no kernel that walks them may write to
    /// members.
    pub(crate) fn of_graph(graph: GraphRef<'a, S, I>) -> Self {
        Self {
            placement: Placement::of_rows(graph.cols(), graph.rows()),
            bounds: Held::Borrowed(graph.offsets()),
            members: Some(Held::Borrowed(graph.columns())),
        }
    }
}

/// The bounds and the members of lists of positions, one for each key. Keys must be below `groups`,
/// and `I` must hold both counts.
pub(crate) fn sorted_by_key<S: Space, I: Index>(
    keys: VectorRef<'_, S, I>,
    groups: usize,
) -> Result<(Vector<S, I>, Vector<S, I>)> {
    let space = keys.space();
    // A recording on the host must find what a GPU would launch.
    if let Ok(keys) = span(keys).host()
        && !space.is_recording()
    {
        let (bounds, members) = counting_sort(space.host_threads(), keys, groups)?;
        return Ok((Vector::from_vec(space, bounds)?, Vector::from_vec(space, members)?));
    }
    // The lists are the transpose of a graph in which each position has its key as its one column.
    let len = keys.len();
    let (offsets, columns) = (positions(space, len + 1)?, keys.local().try_clone()?);
    // SAFETY: each row has one entry, which is in range.
    let graph = unsafe { Rows::new((len, groups), offsets, len).into_graph(columns)? };
    let lists = transposed(graph.view())?;
    Ok((lists.offsets().try_clone()?, lists.columns().try_clone()?))
}
