//! Fitting a grouping to an array's extents: the checks, and broadcasting.

use krylith_core::kernel::{Value, parallel_for};
use krylith_core::{Index, Result, Space, Vector, VectorRef, bail, ensure, kernel};

use super::{GroupPlan, Groups, Kind, Lists, Source};
use crate::array::{Flat, Held, ensure_extents, resized, volume};
use crate::checks::{Rule, ensure_countable};

/// How a grouping lies in its arrays.
#[derive(Clone, Debug)]
pub(crate) struct Placement {
    pub(crate) axis: usize,
    /// The positions along the axis.
    pub(crate) len: usize,
    /// The groups that they form.
    pub(crate) count: usize,
    /// If the index was stretched, the leading extents of the members, each point of which is a
    /// row. Otherwise a position is.
    pub(super) stretched: Option<Vec<usize>>,
    pub(super) may_leave_gaps: bool,
}

impl Placement {
    /// `count` groups of the `len` rows of an array.
    pub(crate) fn of_rows(len: usize, count: usize) -> Self {
        Self { axis: 0, len, count, stretched: None, may_leave_gaps: false }
    }

    /// The rows in a batch of members, and in one of results.
    pub(crate) fn rows(&self) -> [usize; 2] {
        [self.len, self.count].map(|along| match &self.stretched {
            Some(extents) => volume(&resized(extents, self.axis, along)),
            None => along,
        })
    }

    /// The batches and the lanes of an array of members, or of results.
    pub(crate) fn batches_and_width(&self, extents: &[usize]) -> (usize, usize) {
        match &self.stretched {
            Some(leading) => (1, volume(&extents[leading.len()..])),
            None => (volume(&extents[..self.axis]), volume(&extents[self.axis + 1..])),
        }
    }

    /// The rows from one position to the next.
    pub(super) fn rows_per_position(&self) -> usize {
        self.stretched.as_ref().map_or(1, |extents| volume(&extents[self.axis + 1..]))
    }

    /// The extents of an array with a value for each group, given those of one for each member.
    pub(crate) fn results(&self, extents: &[usize]) -> Vec<usize> {
        resized(extents, self.axis, self.count)
    }

    /// The other way round.
    pub(crate) fn members(&self, extents: &[usize]) -> Vec<usize> {
        resized(extents, self.axis, self.len)
    }

    /// Whether some position might be in no group.
    pub(crate) fn may_leave_gaps(&self) -> bool {
        self.may_leave_gaps
    }
}

/// A grouping that has passed every check.
pub(crate) enum Resolved<'a, S, I> {
    /// The group of each row.
    Keys {
        placement: Placement,
        keys: Held<'a, S, I>,
        are_sorted: bool,
    },
    Lists(Lists<'a, S, I>),
}

impl<'a, S: Space, I: Index> Resolved<'a, S, I> {
    pub(crate) fn placement(&self) -> &Placement {
        match self {
            Self::Keys { placement, .. } | Self::Lists(Lists { placement, .. }) => placement,
        }
    }

    pub(crate) fn into_lists(self) -> Result<Lists<'a, S, I>> {
        match self {
            Self::Keys { placement, keys, are_sorted } => {
                Lists::of_keys(placement, keys.view(), are_sorted)
            }
            Self::Lists(lists) => Ok(lists),
        }
    }
}

/// The operands of a call, of which there is at least one.
#[derive(Clone, Copy)]
struct Operands<'e> {
    /// The extents of either, which agree but for the axis.
    extents: &'e [usize],
    has_members: bool,
    results: Option<&'e [usize]>,
}

impl<'a, S: Space, I: Index> Groups<'a, S, I> {
    /// For a call that has a value for each position, and perhaps one for each group.
    pub(crate) fn of_members(
        self,
        operation: &str,
        extents: &[usize],
        results: Option<(&str, &[usize])>,
    ) -> Result<Resolved<'a, S, I>> {
        let fitting =
            results.map(|results| results.1).filter(|results| results.len() == extents.len());
        let resolved =
            self.resolve(operation, Operands { extents, has_members: true, results: fitting })?;
        if let Some(results) = results {
            ensure_extents(operation, results, &resolved.placement().results(extents))?;
        }
        Ok(resolved)
    }

    /// For a call that has only a value for each group.
    pub(crate) fn of_results(
        self,
        operation: &str,
        extents: &[usize],
    ) -> Result<Resolved<'a, S, I>> {
        let resolved = self
            .resolve(operation, Operands { extents, has_members: false, results: Some(extents) })?;
        ensure_extents(operation, ("the array", extents), &resolved.placement().results(extents))?;
        Ok(resolved)
    }

    fn resolve(self, operation: &str, operands: Operands<'_>) -> Result<Resolved<'a, S, I>> {
        match self.source {
            Source::Plan(plan) => self.planned(operation, plan, operands),
            Source::Array(kind, index) => self.given(operation, kind, index.flat()?, operands),
        }
    }

    fn axis_among(self, operation: &str, rank: usize, default: usize) -> Result<usize> {
        match self.axis {
            Some(axis) => counted_axis(operation, axis, rank),
            None => counted_axis(operation, default.cast_signed(), rank),
        }
    }

    fn planned(
        self,
        operation: &str,
        plan: &'a GroupPlan<S, I>,
        Operands { extents, has_members, .. }: Operands<'_>,
    ) -> Result<Resolved<'a, S, I>> {
        let placement = &plan.placement;
        let axis = self.axis_among(operation, extents.len(), placement.axis)?;
        ensure!(
            axis == placement.axis && self.count.is_none_or(|count| count == placement.count),
            InvalidArgument,
            "{operation}: a {plan:?} cannot take another axis or count"
        );
        let members = if has_members { extents.to_vec() } else { placement.members(extents) };
        match &placement.stretched {
            Some(leading) if !members.starts_with(leading) => bail!(
                StalePlan,
                "{operation}: the plan is for extents that start with {leading:?}, not {members:?}"
            ),
            None if members[axis] != placement.len => {
                bail!(StalePlan, "{operation}: a {plan:?} does not fit the extents {members:?}")
            }
            _ => Ok(Resolved::Lists(plan.lists())),
        }
    }

    fn given(
        self,
        operation: &str,
        kind: Kind,
        index: Flat<'a, S, I>,
        Operands { extents, has_members, results }: Operands<'_>,
    ) -> Result<Resolved<'a, S, I>> {
        let last = index.extents.len().saturating_sub(1);
        let axis = self.axis_among(operation, extents.len(), last)?;
        ensure!(
            kind == Kind::Index || last == 0 || axis == last,
            InvalidArgument,
            "{operation}: segments lie along their last axis, which is {last}, not {axis}"
        );
        let own = lined_up(&index.extents, axis);
        let is_length_free = kind == Kind::Offsets || !has_members;
        let fits = |(k, (&own, &theirs)): (usize, (&usize, &usize))| {
            own == theirs || own == 1 || (k == axis && is_length_free)
        };
        ensure!(
            own.len() <= extents.len() && own.iter().zip(extents).enumerate().all(fits),
            Shape,
            "{operation}: {} of extents {:?} cannot be stretched to {extents:?}, along axis {axis}",
            if kind == Kind::Offsets { "offsets" } else { "an index" },
            index.extents
        );

        let given_len = has_members.then(|| extents[axis]);
        let given_count = self.count.or(results.map(|results| results[axis]));
        let (len, count) = if kind == Kind::Offsets {
            ensure!(
                own[axis] > 0,
                Structure,
                "{operation}: there are no offsets; `n` segments have `n + 1`"
            );
            let count = own[axis] - 1;
            if let Some(given) = self.count.filter(|&given| given != count) {
                bail!(Shape, "{operation}: {} offsets make {count} groups, not {given}", own[axis]);
            }
            let end = Rule::offsets(operation, given_len, "positions")
                .sorted(own[axis])
                .check(index.view())?;
            (given_len.unwrap_or(end.map_or(0, I::to_usize)), count)
        } else {
            let run = if kind == Kind::SortedIndex { own[axis] } else { 0 };
            let greatest =
                Rule::within(operation, given_count, "groups").sorted(run).check(index.view())?;
            let count =
                given_count.unwrap_or(greatest.map_or(0, |greatest| greatest.to_usize() + 1));
            (given_len.unwrap_or(own[axis]), count)
        };

        let along = if kind == Kind::Offsets { count + 1 } else { len };
        let serves_as_it_is =
            own.iter().enumerate().all(|(k, &extent)| extent == if k == axis { along } else { 1 });
        // Lanes along which the index does not vary stay lanes.
        let leading = (axis + 1..own.len()).rfind(|&k| own[k] != 1).unwrap_or(axis) + 1;
        let stretched = (!serves_as_it_is).then(|| resized(&extents[..leading], axis, len));
        let placement =
            Placement { axis, len, count, stretched, may_leave_gaps: kind == Kind::Offsets };
        for (rows, what) in placement.rows().into_iter().zip(["positions", "groups"]) {
            ensure_countable::<I>(operation, rows, what)?;
        }
        let values = match &placement.stretched {
            Some(extents) => {
                let numbered = if kind == Kind::Offsets { len } else { count };
                let extents = resized(extents, axis, along);
                Held::Owned(stretch(index.view(), &own[..leading], &extents, axis, numbered)?)
            }
            None => index.elements,
        };
        Ok(match kind {
            Kind::Offsets => Resolved::Lists(Lists { placement, bounds: values, members: None }),
            _ => Resolved::Keys { placement, keys: values, are_sorted: kind == Kind::SortedIndex },
        })
    }
}

/// An axis that may count from the end.
pub(crate) fn counted_axis(operation: &str, axis: isize, rank: usize) -> Result<usize> {
    match if axis < 0 { rank.checked_add_signed(axis) } else { Some(axis.cast_unsigned()) } {
        Some(axis) if axis < rank => Ok(axis),
        _ => bail!(Shape, "{operation}: an array of {rank} axes has no axis {axis}"),
    }
}

/// An index's extents along the array's axes, at least as far as `axis`.
fn lined_up(extents: &[usize], axis: usize) -> Vec<usize> {
    let mut own = if extents.len() == 1 { vec![1; axis] } else { Vec::new() };
    own.extend(extents);
    own.resize(own.len().max(axis + 1), 1);
    own
}

#[derive(Clone, Copy, Value)]
#[repr(C)]
struct Numbering {
    /// The rows from one position to the next, and from one batch to the next.
    inner: usize,
    batch: usize,
    /// How many numbers a batch has along the axis.
    numbered: usize,
}

/// `steps` has each axis's extent and the index's stride along it, the fastest axis first.
#[kernel]
fn stretched_key<I: Index>(row: usize, key: &mut I, index: &[I], steps: &[u64], rows: Numbering) {
    let mut rest = row;
    let mut position = 0;
    for k in (0..steps.len()).step_by(2) {
        position += rest % steps[k] as usize * steps[k + 1] as usize;
        rest /= steps[k] as usize;
    }
    let along = row / rows.batch * rows.numbered + index[position].to_usize();
    *key = I::from_usize(along * rows.inner + row % rows.inner);
}

/// For each point of `extents`, the row that the index names in an array that is `numbered` long
/// along the axis.
fn stretch<S: Space, I: Index>(
    index: VectorRef<'_, S, I>,
    own: &[usize],
    extents: &[usize],
    axis: usize,
    numbered: usize,
) -> Result<Vector<S, I>> {
    let step = |k: usize| [extents[k], if own[k] == 1 { 0 } else { volume(&own[k + 1..]) }];
    let steps = (0..extents.len()).rev().flat_map(step).map(|number| number as u64).collect();
    let space = index.space();
    let inner = volume(&extents[axis + 1..]);
    let steps = Vector::from_vec(space, steps)?;
    let mut keys = Vector::zeros(space, volume(extents))?;
    let rows = Numbering { inner, batch: volume(&extents[axis..]), numbered };
    parallel_for(
        space,
        keys.len(),
        stretched_key(&mut keys, index, &steps, rows).label("stretch index"),
    )?;
    Ok(keys)
}
