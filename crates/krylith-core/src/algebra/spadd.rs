//! Sums of sparse matrices, with and without a plan.
//!
//! An entry's place in the sum is its own, plus the number of the other matrix's entries that come
//! before it and are not shared. So no row is merged in order, and a long one is shared out like
//! any other work.

use std::fmt;

use super::ensure_planned;
use crate::backend::Operation;
use crate::backend::{PlannedSpadd, Spadd};
use crate::blas1::columns::scaled;
use crate::crs::Stamp;
use crate::index::ensure_fits;
use crate::kernel::{Graph, Segment, Segments, Team, Unsynced, parallel_for};
use crate::sparse::build::{Rows, count_below, find};
use crate::{
    CrsGraph, CrsMatrix, CrsRef, GraphRef, Index, Result, Scalar, Space, Vector, array, bail,
    ensure, kernel,
};

fn check_terms<S: Space, I: Index>(a: GraphRef<'_, S, I>, b: GraphRef<'_, S, I>) -> Result<()> {
    let (m, n) = a.shape;
    let (p, q) = b.shape;
    ensure!((m, n) == (p, q), Shape, "spadd: A is {m}×{n}, but B is {p}×{q}");
    a.space.backend().ensure_shares_memory(b.space.backend(), "spadd")
}

/// `α·A + β·B`. For many sums on the same graphs, an [`SpaddPlan`] is faster.
///
/// The result stores every position that either matrix does, even where they cancel. A matrix whose
/// coefficient is zero gives its positions, and its values are not read.
///
/// ```
/// use krylith::prelude::*;
///
/// let space = Threads::new()?;
/// let a: CrsMatrix<_, f64> = krylith::io::generate(&space, "poisson2d:3")?;
/// let shifted = spadd(1.0, &a, -0.5, &sparse::identity(&space, 9)?)?;
/// assert_eq!(shifted.get(4, 4), Some(3.5));
/// # Ok::<(), krylith::Error>(())
/// ```
///
/// # Errors
///
/// `Shape` if the dimensions do not match, and `Placement` if the operands are on different devices
/// or streams. `IndexOverflow` if the result's nonzeros do not fit the index type, and
/// `OutOfMemory` if it cannot be allocated.
#[doc(alias("MatAXPY", "csrgeam"))]
pub fn spadd<'a, 'b, S: Space, T: Scalar, I: Index>(
    alpha: T,
    a: impl Into<CrsRef<'a, S, T, I>>,
    beta: T,
    b: impl Into<CrsRef<'b, S, T, I>>,
) -> Result<CrsMatrix<S, T, I>> {
    let (a, b) = (a.into(), b.into());
    check_terms(a.graph(), b.graph())?;
    let space = a.space();
    let terms = [(alpha, a.args()), (beta, b.args())];
    if terms.iter().all(|(factor, matrix)| *factor != T::ZERO && !matrix.values.is_empty())
        && let Some(made) = space
            .backend()
            .try_dispatch::<dyn Spadd<T, I>, _>(Operation::Spadd, |p| p.spadd(terms))?
    {
        return CrsMatrix::adopt(space, made);
    }
    let plan = SpaddPlan::native(a.graph(), b.graph())?;
    let mut c = CrsMatrix::zeros(plan.graph().clone())?;
    plan.apply(alpha, a, beta, b, &mut c).map(|()| c)
}

#[kernel]
fn flag_unshared<I: Index>(team: &mut Team, flags: &mut Segment<I>, a: &Graph<I>, b: &Graph<I>) {
    let (ours, theirs) = (a.columns(team.index()), b.columns(team.index()));
    team.update(0..theirs.len(), flags, |k, flag| {
        *flag = if find(ours, theirs[k].to_usize()) == ours.len() { I::ONE } else { I::ZERO };
    });
}

/// `unshared[k]` counts the entries of `B` before its `k`th that `A` lacks.
#[kernel]
fn sum_offset<I: Index>(_: usize, offset: &mut I, in_a: &I, in_b: &I, unshared: &[I]) {
    *offset = *in_a + unshared[in_b.to_usize()];
}

#[kernel]
fn place_entries<I: Index>(
    team: &mut Team,
    columns: &[Unsynced<I>],
    from_a: &[Unsynced<I>],
    from_b: &[Unsynced<I>],
    a: &Graph<I>,
    b: &Graph<I>,
    unshared: &[I],
) {
    let i = team.index();
    let (ours, theirs) = (a.columns(i), b.columns(i));
    let (first_a, first_b) = (a.start(i), b.start(i));
    team.for_each(0..ours.len(), |k| {
        let place =
            first_a + k + unshared[first_b + count_below(theirs, ours[k].to_usize())].to_usize();
        // SAFETY: entries of one matrix have distinct places, and a barrier lies between the two
        // loops.
        unsafe {
            columns[place].write(ours[k]);
            from_a[place].write(I::from_usize(first_a + k));
        }
    });
    team.for_each(0..theirs.len(), |k| {
        let place =
            first_a + count_below(ours, theirs[k].to_usize()) + unshared[first_b + k].to_usize();
        // SAFETY: as above.
        unsafe {
            columns[place].write(theirs[k]);
            from_b[place].write(I::from_usize(first_b + k));
        }
    });
}

#[kernel]
fn add_entries<T: Scalar, I: Index>(
    _: usize,
    sum: &mut T,
    from_a: &I,
    from_b: &I,
    a: &[T],
    b: &[T],
    factors: [T; 2],
) {
    let (has_a, has_b) =
        (*from_a >= I::ZERO && factors[0] != T::ZERO, *from_b >= I::ZERO && factors[1] != T::ZERO);
    let first = if has_a { scaled(factors[0], a[from_a.to_usize()]) } else { T::ZERO };
    let second = if has_b { scaled(factors[1], b[from_b.to_usize()]) } else { T::ZERO };
    *sum = first + second;
}

/// The graph of a sum and where each of its entries comes from, for computing its values again and
/// again. It holds no values, so it never goes stale; it only refuses matrices on other graphs.
///
/// ```
/// use krylith::prelude::*;
///
/// let space = Threads::new()?;
/// let stiffness: CrsMatrix<_, f64> = krylith::io::generate(&space, "poisson2d:3")?;
/// let mass = sparse::identity(&space, 9)?;
/// let plan = SpaddPlan::new(&mass, &stiffness)?;
/// let mut system = CrsMatrix::zeros(plan.graph().clone())?;
/// for step in [0.5, 0.25] {
///     plan.apply(1.0, &mass, step, &stiffness, &mut system)?;
///     assert_eq!(system.get(0, 0), Some(1.0 + 4.0 * step));
/// }
/// # Ok::<(), krylith::Error>(())
/// ```
pub struct SpaddPlan<S, T, I = i32> {
    stamps: [Stamp; 2],
    graph: CrsGraph<S, I>,
    numeric: Numeric<S, T, I>,
}

enum Numeric<S, T, I> {
    /// Each entry's position in `A` and in `B`, or −1.
    Sources([Vector<S, I>; 2]),
    /// A provider's name and state.
    Provided(&'static str, Box<dyn PlannedSpadd<T, I>>),
}

impl<S: Space, T: Scalar, I: Index> SpaddPlan<S, T, I> {
    /// Finds the graph of `A + B`. No value is read.
    pub fn new<'a, 'b>(
        a: impl Into<CrsRef<'a, S, T, I>>,
        b: impl Into<CrsRef<'b, S, T, I>>,
    ) -> Result<Self> {
        let (a, b) = (a.into().graph(), b.into().graph());
        check_terms(a, b)?;
        let plan = |p: &(dyn Spadd<T, I> + 'static)| Ok((p.name(), p.plan([a.args(), b.args()])?));
        if a.nnz() > 0
            && b.nnz() > 0
            && let Some((provider, (graph, state))) =
                a.space.backend().try_dispatch(Operation::SpaddPlan, plan)?
        {
            let graph = CrsGraph::adopt(a.space, graph)?;
            let numeric = Numeric::Provided(provider, state);
            return Ok(Self { stamps: [a.stamp, b.stamp], graph, numeric });
        }
        Self::native(a, b)
    }

    /// The plan for two graphs of one shape and space.
    fn native(a: GraphRef<'_, S, I>, b: GraphRef<'_, S, I>) -> Result<Self> {
        let space = a.space;
        let rows = a.rows();
        let last = b.nnz();
        let mut unshared = Vector::<S, I>::zeros(space, last + 1)?;
        let mut flags = unshared.slice_mut(..last)?;
        parallel_for(
            space,
            rows,
            flag_unshared(Segments::like_rows(b, &mut flags)?, a, b)
                .teams_for(b)
                .label("spadd plan"),
        )?;
        array::exclusive_scan(&mut unshared)?;
        let entries = a.nnz() + unshared.slice(last..)?.to_vec()?[0].to_usize();
        ensure_fits::<I>(a.shape, entries)?;

        let (mut offsets, mut columns) =
            (Vector::zeros(space, rows + 1)?, Vector::zeros(space, entries)?);
        parallel_for(
            space,
            rows + 1,
            sum_offset(&mut offsets, a.offsets(), b.offsets(), &unshared).label("spadd plan"),
        )?;
        let absent = || Vector::filled(space, entries, !I::ZERO);
        let (mut from_a, mut from_b) = (absent()?, absent()?);
        let place = place_entries(&mut columns, &mut from_a, &mut from_b, a, b, &unshared);
        let longer = if a.longest_row > b.longest_row { a } else { b };
        parallel_for(space, rows, place.teams_for(longer).label("spadd plan"))?;
        // SAFETY: each entry's place is its rank among the distinct positions of both graphs.
        let graph = unsafe { Rows::new(a.shape, offsets, entries).into_graph(columns)? };
        Ok(Self { stamps: [a.stamp, b.stamp], graph, numeric: Numeric::Sources([from_a, from_b]) })
    }

    /// The sum's graph. Clone it to make the matrix that [`apply`](Self::apply) fills.
    pub fn graph(&self) -> &CrsGraph<S, I> {
        &self.graph
    }

    /// Overwrites the values of `C` with those of `α·A + β·B`, as [`spadd`] gives them. Natively it
    /// allocates nothing.
    ///
    /// # Errors
    ///
    /// `StalePlan` if an operand or the result has a different sparsity pattern from the plan's.
    pub fn apply<'a, 'b>(
        &self,
        alpha: T,
        a: impl Into<CrsRef<'a, S, T, I>>,
        beta: T,
        b: impl Into<CrsRef<'b, S, T, I>>,
        c: &mut CrsMatrix<S, T, I>,
    ) -> Result<()> {
        let (a, b) = (a.into(), b.into());
        let space = self.graph.space();
        let given = c.graph().view();
        let planned = self.graph.view().stamp;
        ensure_planned(
            "spadd",
            [
                ("A", a.graph(), self.stamps[0]),
                ("B", b.graph(), self.stamps[1]),
                ("C", given, planned),
            ],
        )?;
        match &self.numeric {
            Numeric::Sources([from_a, from_b]) => {
                let add = add_entries(
                    c.values_mut(),
                    from_a,
                    from_b,
                    a.values(),
                    b.values(),
                    [alpha, beta],
                );
                parallel_for(space, self.graph.nnz(), add.label("planned spadd"))
            }
            Numeric::Provided(provider, state) => {
                let add =
                    || Ok(state.apply([(alpha, a.args()), (beta, b.args())], c.values_mut().span)?);
                space.backend().observe("planned spadd", provider, add).or_else(|refusal| {
                    refusal.or_try(|| bail!(Unsupported, "spadd: {provider} declined its own plan"))
                })
            }
        }
    }

    /// The name of the provider that computes the values.
    pub fn provider(&self) -> &'static str {
        if let Numeric::Provided(provider, _) = self.numeric { provider } else { "native" }
    }

    /// The memory that the plan keeps, beside the sum's graph.
    pub fn bytes(&self) -> usize {
        match &self.numeric {
            Numeric::Sources(_) => 2 * self.graph.nnz() * size_of::<I>(),
            Numeric::Provided(_, state) => state.bytes(),
        }
    }
}

impl<S: Space, T: Scalar, I: Index> fmt::Debug for SpaddPlan<S, T, I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SpaddPlan")
            .field("graph", &self.graph)
            .field("provider", &self.provider())
            .finish_non_exhaustive()
    }
}
