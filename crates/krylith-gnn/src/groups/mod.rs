//! Which positions along an axis belong together.
//!
//! Whatever its rank, an array is taken as batches of rows of lanes, and a grouping as a list of
//! rows for each group. An index that differs between batches or lanes is first stretched, until it
//! has a key for each of that many rows.

mod counting;
mod lists;
mod long;
mod resolve;
mod walk;

use std::fmt;

use krylith_core::{AsVector, Index, Result, Space, Vector};

pub(crate) use self::lists::{Lists, sorted_by_key};
pub(crate) use self::long::{
    Pieces, RUN, add_runs, carry_lanes, is_long, piece_of, run_of, slot_of_run,
};
pub(crate) use self::resolve::{Placement, Resolved, counted_axis};
pub(crate) use self::walk::{
    Frame, Part, Walk, lanes_at, lanes_of, look_ahead, over_groups, part_of, row_at,
};
use crate::Array;
use crate::array::{Flatten, Held};

/// Puts the positions along one axis of an array into groups. It is checked by each call that takes
/// it, and a [`GroupPlan`] does that once.
///
/// An index or offsets with one axis lie along the array's [axis](Self::axis), and serve all others
/// alike. With more axes they line up with the array's leading ones, and axes that are missing or
/// of length 1 are stretched.
///
/// ```
/// use krylith::gnn::{self, Groups, Reduce};
/// use krylith::prelude::*;
///
/// let space = Threads::new()?;
/// let x = Vector::from_slice(&space, &[1, 2, 4, 8])?;
/// let (index, offsets) = (Vector::from_slice(&space, &[2, 0, 2, 0])?, Vector::from_slice(&space, &[0, 3, 4])?);
/// assert_eq!(gnn::reduce(Reduce::Sum, &x, Groups::by_index(&index))?.as_slice(), [10, 0, 5]);
/// assert_eq!(gnn::reduce(Reduce::Max, &x, Groups::by_offsets(&offsets))?.as_slice(), [4, 8]);
/// # Ok::<(), krylith::Error>(())
/// ```
pub struct Groups<'a, S, I = i32> {
    source: Source<'a, S, I>,
    axis: Option<isize>,
    count: Option<usize>,
}

enum Source<'a, S, I> {
    Array(Kind, &'a (dyn Flatten<S, I> + Sync)),
    Plan(&'a GroupPlan<S, I>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Index,
    SortedIndex,
    Offsets,
}

impl<'a, S: Space, I: Index> Groups<'a, S, I> {
    fn new(source: Source<'a, S, I>) -> Self {
        Self { source, axis: None, count: None }
    }

    /// Position `e` is in group `index[e]`: a scatter.
    pub fn by_index(index: &'a (impl Array<S, I> + Sync)) -> Self {
        Self::new(Source::Array(Kind::Index, index))
    }

    /// Groups by an index that is sorted along its last axis, which spares sorting it.
    pub fn by_sorted_index(index: &'a (impl Array<S, I> + Sync)) -> Self {
        Self::new(Source::Array(Kind::SortedIndex, index))
    }

    /// Group `j` is the positions `offsets[j]..offsets[j + 1]`, along the last axis of `offsets`.
    /// Those before the first offset and from the last one on are in no group.
    pub fn by_offsets(offsets: &'a (impl Array<S, I> + Sync)) -> Self {
        Self::new(Source::Array(Kind::Offsets, offsets))
    }

    /// The axis that is grouped, where −1 is the array's last. By default it is the last one of the
    /// index or the offsets, and so 0 if they are a vector.
    #[must_use]
    pub fn axis(self, axis: isize) -> Self {
        Self { axis: Some(axis), ..self }
    }

    /// The number of groups. By default it follows from an operand that has a value for each group,
    /// and else from the greatest index.
    #[must_use]
    pub fn count(self, count: usize) -> Self {
        Self { count: Some(count), ..self }
    }
}

impl<'a, S: Space, I: Index> From<&'a GroupPlan<S, I>> for Groups<'a, S, I> {
    fn from(plan: &'a GroupPlan<S, I>) -> Self {
        Self::new(Source::Plan(plan))
    }
}

impl<S, I> Clone for Source<'_, S, I> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<S, I> Copy for Source<'_, S, I> {}

impl<S, I> Clone for Groups<'_, S, I> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<S, I> Copy for Groups<'_, S, I> {}

impl<S, I> fmt::Debug for Groups<'_, S, I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Groups");
        match self.source {
            Source::Array(kind, _) => fields.field("by", &kind),
            Source::Plan(plan) => fields.field("by", plan),
        };
        fields.field("axis", &self.axis).field("count", &self.count).finish()
    }
}

/// [`Groups`] that have been checked and sorted. A reference to it goes wherever they do, gives the
/// same bits, and does not wait for a GPU.
///
/// It keeps an index for each position and one for each group, and borrows nothing.
///
/// ```
/// use krylith::gnn::{self, GroupPlan, Groups, Reduce};
/// use krylith::prelude::*;
///
/// let space = Threads::new()?;
/// let receivers = Vector::from_slice(&space, &[1, 0, 1])?;
/// let plan = GroupPlan::new(Groups::by_index(&receivers).count(2), &[3])?;
/// for width in [1, 16] {
///     let messages = Matrix::from_fn(&space, (3, width), Layout::RowMajor, |e, _| e as f32)?;
///     assert_eq!(gnn::reduce(Reduce::Mean, &messages, &plan)?.get(1, 0), Some(1.0));
/// }
/// # Ok::<(), krylith::Error>(())
/// ```
pub struct GroupPlan<S, I = i32> {
    placement: Placement,
    bounds: Vector<S, I>,
    members: Option<Vector<S, I>>,
}

impl<S: Space, I: Index> GroupPlan<S, I> {
    /// Plans for arrays of these extents. If the index is a vector with an element for each
    /// position, any array will do that has the same length along the same axis. Otherwise only the
    /// axes behind the index's may differ.
    pub fn new(groups: Groups<'_, S, I>, extents: &[usize]) -> Result<Self> {
        let Lists { placement, bounds, members } =
            groups.of_members("group plan", extents, None)?.into_lists()?;
        let members = members.map(Held::into_owned).transpose()?;
        Ok(Self { placement, bounds: bounds.into_owned()?, members })
    }

    /// The number of groups.
    pub fn count(&self) -> usize {
        self.placement.count
    }

    pub(crate) fn lists(&self) -> Lists<'_, S, I> {
        Lists {
            placement: self.placement.clone(),
            bounds: Held::Borrowed(self.bounds.view()),
            members: self.members.as_ref().map(|members| Held::Borrowed(members.view())),
        }
    }
}

impl<S, I> fmt::Debug for GroupPlan<S, I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Placement { axis, len, count, .. } = self.placement;
        write!(f, "plan of {len} positions along axis {axis} in {count} groups")
    }
}
