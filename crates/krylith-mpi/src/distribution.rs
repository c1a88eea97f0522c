//! Who owns which rows.
//!
//! Inside this crate a row goes by its *position*: its place when the ranks' pieces are laid end to
//! end. So its owner is found by bisection. The caller's global numbers are the positions, unless
//! the caller has listed others. Then a directory, itself spread evenly over the ranks, translates.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use krylith_core::algorithm::alloc::{self, collected};
use krylith_core::algorithm::ensure_fits;
use krylith_core::{
    AsVector, Element, Result, Scalar, SourceIndex, Space, Vector, VectorRef, bail, ensure,
};

use crate::Ranks;
use crate::route::{Route, zeroed};

/// The rows of a vector or a matrix, each with a global number and one rank that owns it. Cloning
/// it is cheap.
///
/// ```
/// use krylith::mpi::{Distribution, Ranks};
/// use krylith::prelude::*;
///
/// let (ranks, space) = (Ranks::world()?, Serial::new()?);
/// let dealt: Vec<_> = (0..10usize).rev().skip(ranks.rank()).step_by(ranks.size()).collect();
/// let rows = Distribution::from_owned(&ranks, &dealt)?;
/// let x = rows.vector_from_fn(&space, |global| global as f64)?;
/// assert_eq!(blas1::norm1(&x)?, 45.0);
/// if let Some(whole) = rows.gather(&x, 0)? {
///     assert_eq!(whole[..3], [0.0, 1.0, 2.0]);
/// }
/// # Ok::<(), krylith::Error>(())
/// ```
#[derive(Clone)]
pub struct Distribution {
    ranks: Ranks,
    /// Each rank's first position, and then the number of rows.
    starts: Arc<[usize]>,
    listed: Option<Arc<Listed>>,
}

#[derive(PartialEq, Eq)]
struct Listed {
    /// The global number of each of this rank's rows.
    globals: Vec<usize>,
    /// The position of each number that this rank keeps in the directory.
    positions: Vec<usize>,
}

fn ensure_holdable(rows: usize) -> Result<()> {
    ensure!(
        i32::try_from(rows).is_ok(),
        IndexOverflow,
        "a rank can own at most {} rows, and not {rows}; use more ranks",
        i32::MAX
    );
    Ok(())
}

/// An index that is to be left out.
pub(crate) const ABSENT: usize = usize::MAX;

impl Distribution {
    /// `len` rows in runs of nearly equal length.
    pub fn even(ranks: &Ranks, len: usize) -> Result<Self> {
        Self::even_nodes(ranks, len, 1)
    }

    /// An even distribution of nodes, each of which has several neighbouring rows that stay
    /// together.
    pub fn even_nodes(ranks: &Ranks, nodes: usize, unknowns_per_node: usize) -> Result<Self> {
        ranks.together(|| {
            ranks.ensure_same("the number of rows", [nodes, unknowns_per_node])?;
            ensure_fits::<i64>((nodes.saturating_mul(unknowns_per_node), 0), 0)?;
            let made = Self::cut(ranks, nodes, unknowns_per_node);
            ensure_holdable(made.local_len()).map(|()| made)
        })
    }

    fn cut(ranks: &Ranks, nodes: usize, unknowns_per_node: usize) -> Self {
        let start = |rank| {
            (nodes as u128 * rank as u128).div_ceil(ranks.size() as u128) as usize
                * unknowns_per_node
        };
        Self { ranks: ranks.clone(), starts: (0..=ranks.size()).map(start).collect(), listed: None }
    }

    /// Each rank owns as many rows as it says, which follow those of the rank before.
    pub fn contiguous(ranks: &Ranks, local_len: usize) -> Result<Self> {
        ranks.together(|| {
            ensure_holdable(local_len)?;
            Ok(Self {
                ranks: ranks.clone(),
                starts: alloc::offsets(ranks.all_gather(local_len)?)?.into(),
                listed: None,
            })
        })
    }

    /// Each rank owns the rows that it lists, and its `k`th row is `globals[k]`. Together the ranks
    /// must list each number from 0 to the last exactly once.
    #[doc(alias = "local_to_global")]
    pub fn from_owned<J: SourceIndex>(ranks: &Ranks, globals: &[J]) -> Result<Self> {
        ranks.together(|| {
            let plain = Self::contiguous(ranks, globals.len())?;
            let globals = plain.checked("owned row", globals, false)?;
            let directory = plain.directory();
            let (route, order) = directory.route_to(&globals)?;
            let entries = route.send(order.iter().map(|&k| [globals[k], plain.own().start + k]))?;
            let mut positions = collected(directory.own().map(|_| ABSENT))?;
            for [global, position] in entries {
                let before =
                    std::mem::replace(&mut positions[global - directory.own().start], position);
                ensure!(
                    before == ABSENT,
                    Structure,
                    "row {global} is owned twice, by ranks {} and {}",
                    plain.owner(before),
                    plain.owner(position)
                );
            }
            Ok(Self { listed: Some(Arc::new(Listed { globals, positions })), ..plain })
        })
    }

    /// The ranks.
    pub fn ranks(&self) -> &Ranks {
        &self.ranks
    }

    /// The number of rows on all ranks.
    pub fn global_len(&self) -> usize {
        self.starts[self.ranks.size()]
    }

    /// The number of rows on this rank.
    pub fn local_len(&self) -> usize {
        self.own().len()
    }

    /// The global number of each row on this rank, in their order here.
    pub fn globals(&self) -> impl ExactSizeIterator<Item = usize> + DoubleEndedIterator + Clone {
        (0..self.local_len()).map(|local| self.global(local))
    }

    /// A distributed vector of zeros.
    pub fn zeros<S: Space, T: Element>(&self, space: &S) -> Result<Vector<S, T>> {
        self.ranks.together(|| self.attached(Vector::zeros(space, self.local_len())))
    }

    /// The distributed vector that has `element(global)` in each row.
    pub fn vector_from_fn<S: Space, T: Element>(
        &self,
        space: &S,
        element: impl Fn(usize) -> T + Sync,
    ) -> Result<Vector<S, T>> {
        self.ranks.together(|| {
            self.attached(Vector::from_fn(space, self.local_len(), |local| {
                element(self.global(local))
            }))
        })
    }

    /// Sums values that any rank may give for any row. Those with a negative number are left out.
    pub fn vector_from_entries<S: Space, T: Scalar, J: SourceIndex>(
        &self,
        space: &S,
        globals: &[J],
        values: &[T],
    ) -> Result<Vector<S, T>> {
        self.ranks.together(|| {
            ensure!(
                globals.len() == values.len(),
                Shape,
                "{} values were given for {} rows",
                values.len(),
                globals.len()
            );
            let positions = self.positions(self.checked("row", globals, true)?)?;
            self.attached(Vector::from_vec(space, self.summed(&positions, values, (1, |_| 0))?))
        })
    }

    /// All of `x` by global number, on the host of rank `root`. The others get `None`.
    pub fn gather<S: Space, T: Scalar>(
        &self,
        x: &impl AsVector<S, T>,
        root: usize,
    ) -> Result<Option<Vec<T>>> {
        self.ranks.together(|| {
            self.ranks.ensure_same("the root", [root])?;
            ensure!(
                root < self.ranks.size(),
                InvalidArgument,
                "there is no rank {root} among {}",
                self.ranks.size()
            );
            let piece = self.by_global_number(x.view())?;
            let whole = Route::new(&self.ranks, piece.iter().map(|_| root))?.send(piece)?;
            Ok((self.ranks.rank() == root).then_some(whole))
        })
    }

    /// A run of `x`'s elements, such that the ranks' runs together are in order of global number.
    pub(crate) fn by_global_number<S: Space, T: Scalar>(
        &self,
        x: VectorRef<'_, S, T>,
    ) -> Result<Vec<T>> {
        self.ensure_holds("x", x)?;
        match &self.listed {
            Some(listed) => self.directory().summed(&listed.globals, &x.to_vec()?, (1, |_| 0)),
            None => x.to_vec(),
        }
    }

    /// This rank's rows of a column-major matrix of some width, with the `k`th value added at
    /// `positions[k]` in `column(k)`.
    pub(crate) fn summed<T: Scalar>(
        &self,
        positions: &[usize],
        values: &[T],
        (width, column): (usize, impl Fn(usize) -> usize),
    ) -> Result<Vec<T>> {
        let (route, order) = self.route_to(positions)?;
        let places = route.send(order.iter().map(|&k| [positions[k], column(k)]))?;
        let own = self.own();
        let mut sums = zeroed::<T>(self.local_len().saturating_mul(width))?;
        for ([position, column], value) in
            places.into_iter().zip(route.send(order.iter().map(|&k| values[k]))?)
        {
            let sum = &mut sums[column * own.len() + position - own.start];
            // Not adding the first value keeps its every bit.
            *sum = if *sum == T::ZERO { value } else { *sum + value };
        }
        Ok(sums)
    }

    pub(crate) fn attached<S: Space, T: Element>(
        &self,
        piece: Result<Vector<S, T>>,
    ) -> Result<Vector<S, T>> {
        piece.map(|piece| piece.distributed(self.ranks.communicator()))
    }

    pub(crate) fn ensure_holds<S: Space, T: Element>(
        &self,
        name: &str,
        x: VectorRef<'_, S, T>,
    ) -> Result<()> {
        ensure!(
            self.ranks.hold(x),
            Placement,
            "{name} is not distributed over these ranks; make it with a `Distribution`, or with `zeros_like`"
        );
        ensure!(
            x.len() == self.local_len(),
            Shape,
            "{name} has {} elements on this rank, which owns {}",
            x.len(),
            self.local_len()
        );
        Ok(())
    }

    /// Whether global numbers are positions.
    pub(crate) fn is_contiguous(&self) -> bool {
        self.listed.is_none()
    }

    /// Whether this rank sees no difference.
    pub(crate) fn is_like(&self, other: &Self) -> bool {
        self.starts == other.starts && self.listed == other.listed
    }

    /// The positions of this rank's rows.
    pub(crate) fn own(&self) -> Range<usize> {
        self.starts[self.ranks.rank()]..self.starts[self.ranks.rank() + 1]
    }

    pub(crate) fn owner(&self, position: usize) -> usize {
        self.starts.partition_point(|&start| start <= position) - 1
    }

    /// The number of ranks that have rows.
    pub(crate) fn owners(&self) -> usize {
        self.starts.windows(2).filter(|ends| ends[0] < ends[1]).count()
    }

    /// The same positions on fewer ranks: of each `group` of ranks that have rows, the first takes
    /// them all.
    pub(crate) fn merged(&self, group: usize) -> Self {
        let mut starts = self.starts.to_vec();
        let mut owners = 0usize;
        let leads: Vec<_> = self
            .starts
            .windows(2)
            .map(|ends| {
                owners += usize::from(ends[0] < ends[1]);
                ends[0] < ends[1] && (owners - 1).is_multiple_of(group)
            })
            .collect();
        (0..leads.len())
            .rev()
            .filter(|&rank| !leads[rank])
            .for_each(|rank| starts[rank] = starts[rank + 1]);
        Self { ranks: self.ranks.clone(), starts: starts.into(), listed: None }
    }

    pub(crate) fn global(&self, local: usize) -> usize {
        self.listed.as_ref().map_or(self.own().start + local, |listed| listed.globals[local])
    }

    fn directory(&self) -> Self {
        Self::cut(&self.ranks, self.global_len(), 1)
    }

    /// The route to the owners of those positions that are not absent, and the order in which to
    /// take them.
    fn route_to(&self, positions: &[usize]) -> Result<(Route, Vec<usize>)> {
        let present = collected((0..positions.len()).filter(|&k| positions[k] != ABSENT))?;
        Route::sorting(&self.ranks, present, |k| self.owner(positions[k]))
    }

    /// The caller's global numbers, if all are in range.
    pub(crate) fn checked<J: SourceIndex>(
        &self,
        what: &str,
        globals: &[J],
        skips_negative: bool,
    ) -> Result<Vec<usize>> {
        let len = self.global_len();
        let is_skipped = |global: J| skips_negative && global < J::zeroed();
        if let Some(k) =
            globals.iter().position(|&global| global.to_usize() >= len && !is_skipped(global))
        {
            bail!(
                Structure,
                "{what} {}, at place {k}, is not one of the {len} that there are; they start at 0",
                globals[k]
            );
        }
        collected(
            globals
                .iter()
                .map(|&global| if is_skipped(global) { ABSENT } else { global.to_usize() }),
        )
    }

    /// The positions of global numbers that are in range or absent.
    pub(crate) fn positions(&self, mut globals: Vec<usize>) -> Result<Vec<usize>> {
        let Some(listed) = &self.listed else { return Ok(globals) };
        let directory = self.directory();
        let wanted = distinct(globals.iter().copied().filter(|&global| global != ABSENT))?;
        let route = Route::new(&self.ranks, wanted.iter().map(|&global| directory.owner(global)))?;
        let asked = route.send(wanted.iter().copied())?;
        let found = route
            .reply(asked.iter().map(|global| listed.positions[global - directory.own().start]))?;
        globals
            .iter_mut()
            .for_each(|global| *global = wanted.binary_search(global).map_or(ABSENT, |k| found[k]));
        Ok(globals)
    }
}

/// The numbers in rising order, each once.
pub(crate) fn distinct(numbers: impl Iterator<Item = usize>) -> Result<Vec<usize>> {
    let mut numbers = collected(numbers)?;
    numbers.sort_unstable();
    numbers.dedup();
    numbers.shrink_to_fit();
    Ok(numbers)
}

impl fmt::Debug for Distribution {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Distribution")
            .field("ranks", &self.ranks)
            .field("global_len", &self.global_len())
            .field("local_len", &self.local_len())
            .finish_non_exhaustive()
    }
}
