//! Floating regions: sets of unknowns that only very weak couplings tie to the others.
//!
//! Adding a constant to such a region hardly changes the residual, so a method can meet its
//! tolerance with the whole region wrong. Examples are a conductor inside a thin insulator, and a
//! nearly closed class of a Markov chain.
//!
//! A coupling or a row's sum is *weak* if it is small beside the mean modulus of the row. A row
//! whose sum is not weak is *grounded*, and a row floats if no path of strong couplings leads from
//! it to a grounded row. One pass over the matrix usually shows that no row can float.

use krylith_core::algorithm::graphs::find;
use krylith_core::algorithm::{DynSpace, TypedCrsRef, magnitude};
use krylith_core::kernel::{
    Atomic, Crs, Graph, Segment, Segments, Sum, Team, parallel_for, parallel_reduce,
};
use krylith_core::{
    AsVector, AsVectorMut, CrsRef, Index, Operator, Real, Result, Scalar, Vector, VectorRef, blas1,
    kernel, sparse,
};
use krylith_graph::connected_components;

const LABEL: &str = "floating regions";

/// Whether `value` is strong in a row of `len` entries whose 1-norm is `1 / weight`.
#[kernel::function]
fn is_strong<T: Scalar>(value: T, weight: T, len: usize, weak: T::Real) -> bool {
    magnitude(value) * weight.re() * T::from_f64(len as f64).re() > weak
}

/// Whether entry `k` of row `i` is stored and strong.
#[kernel::function]
fn is_strong_at<T: Scalar, I: Index>(
    a: &Crs<T, I>,
    weights: &[T],
    [i, k]: [usize; 2],
    weak: T::Real,
) -> bool {
    let values = a.values(i);
    k < values.len() && is_strong(values[k], weights[i], values.len(), weak)
}

/// Whether two strong couplings lead from row `i` to the column of its entry `k`. In a mesh they do
/// for an entry that is small by accident. Only the entries near `k` are tried.
#[kernel::function]
fn is_bypassed<T: Scalar, I: Index>(
    a: &Crs<T, I>,
    weights: &[T],
    [i, k]: [usize; 2],
    weak: T::Real,
) -> bool {
    let columns = a.columns(i);
    for first in k.max(16) - 16..columns.len().min(k + 16) {
        if is_strong_at(a, weights, [i, first], weak) {
            let between = columns[first].to_usize();
            let second = find(a.columns(between), columns[k].to_usize());
            if is_strong_at(a, weights, [between, second], weak) {
                return true;
            }
        }
    }
    false
}

/// Counts the row's weak couplings that may bound a floating region. If its sum is weak, also gives
/// the real part and the size of that. Whatever is below `noise` of the row's norm counts as zero.
#[kernel]
fn inspect_row<T: Scalar, I: Index>(
    team: &mut Team,
    a: &Crs<T, I>,
    weights: &[T],
    [noise, weak]: [T::Real; 2],
) -> (u64, [T::Real; 2]) {
    let (i, zero) = (team.index(), T::ZERO.re());
    let (values, weight) = (a.values(i), weights[i].re());
    let cutoff = weak / T::from_f64(values.len() as f64).re();
    let (sum, local_share, weak_count) = team.reduce(0..values.len(), (Sum, Sum, Sum), |k| {
        let share = magnitude(values[k]) * weight;
        (values[k].scale(weight), share, ((share > noise) & (share <= cutoff)) as u64)
    });
    let leak = magnitude(sum);
    let other_ranks = T::ONE.re() - local_share;
    if leak > cutoff + other_ranks {
        return (0, [zero, zero]);
    }
    let mut suspects = ((other_ranks > noise) & (other_ranks <= cutoff)) as u64;
    if weak_count > 0 {
        suspects += team.reduce(0..values.len(), Sum, |k| {
            let share = magnitude(values[k]) * weight;
            (share > noise && share <= cutoff && !is_bypassed(a, weights, [i, k], weak)) as u64
        });
    }
    (
        suspects,
        if (leak > noise) & (other_ranks <= noise) { [sum.re(), leak] } else { [zero, zero] },
    )
}

/// Marks the strong couplings of a row, except those whose transposed entry is stored and weak.
#[kernel]
fn mark_ties<T: Scalar, I: Index>(
    team: &mut Team,
    marks: &mut Segment<f32>,
    a: &Crs<T, I>,
    weights: &[T],
    weak: T::Real,
) {
    let i = team.index();
    let columns = a.columns(i);
    team.update(0..columns.len(), marks, |k, mark| {
        let j = columns[k].to_usize();
        let len = a.columns(j).len();
        let mut is_tie = is_strong_at(a, weights, [i, k], weak);
        // The search is spared where the two rows have like norms.
        if is_tie && !is_strong(a.values(i)[k], weights[j], len, weak) {
            let back = find(a.columns(j), i);
            is_tie = back == len || is_strong_at(a, weights, [j, back], weak);
        }
        *mark = if is_tie { 1.0 } else { 0.0 };
    });
}

/// Grounds the row's piece if its `link` to the ground is strong. Counts a piece that was not
/// grounded before.
#[kernel]
fn ground_piece<T: Scalar, I: Index>(
    i: usize,
    is_grounded: &[Atomic<u32>],
    piece: &I,
    link: &T,
    weight: &T,
    graph: &Graph<I>,
    weak: T::Real,
) -> u64 {
    let flag = &is_grounded[piece.to_usize()];
    let grounds = *weight == T::ZERO || is_strong(*link, *weight, graph.columns(i).len(), weak);
    (grounds && flag.load() == 0 && flag.swap(1) == 0) as u64
}

/// Sets the indicator vector of the rows whose piece has this `state`.
#[kernel]
fn indicate<T: Scalar, I: Index>(_: usize, mark: &mut T, piece: &I, states: &[u32], state: u32) {
    *mark = if states[piece.to_usize()] == state { T::ONE } else { T::ZERO };
}

/// The search in one matrix, for one meaning of weak.
struct Search<'s, T: Scalar> {
    a: &'s dyn Operator<DynSpace, T>,
    /// The reciprocals of the rows' 1-norms, distributed as the rows are.
    weights: VectorRef<'s, DynSpace, T>,
    noise: T::Real,
    weak: T::Real,
}

impl<T: Scalar> Search<'_, T> {
    fn sum_over_ranks<const N: usize>(&self, mut values: [f64; N]) -> Result<[f64; N]> {
        self.weights.communicator().map_or(Ok(()), |ranks| ranks.sum(&mut values))?;
        Ok(values)
    }

    fn run<I: Index>(&self, local: CrsRef<'_, DynSpace, T, I>) -> Result<bool> {
        Ok(self.has_suspects(local)? && self.finds_region(local)?)
    }

    fn has_suspects<I: Index>(&self, local: CrsRef<'_, DynSpace, T, I>) -> Result<bool> {
        let each = inspect_row(local, self.weights.local(), [self.noise, self.weak]);
        let each = each.teams_for(local.graph()).label(LABEL);
        let (couplings, [net, gross]) =
            parallel_reduce(local.space(), local.rows(), (Sum, Sum), each)?;
        let [couplings, net, gross] =
            self.sum_over_ranks([couplings as f64, net.to_f64(), gross.to_f64()])?;
        // Sums that cancel each other come from entries that were rounded, as in a text file.
        Ok(couplings > 0.0 || net.abs() > 0.5 * gross)
    }

    /// Each rank joins its rows into pieces along the couplings that are strong both ways. Products
    /// then carry the ground from piece to piece, and so between ranks.
    fn finds_region<I: Index>(&self, local: CrsRef<'_, DynSpace, T, I>) -> Result<bool> {
        let Self { a, weights, noise, weak } = *self;
        let (space, graph, n) = (local.space(), local.graph(), local.rows());
        let mut marks = Vector::zeros(space, local.nnz())?;
        let each = mark_ties(Segments::like_rows(graph, &mut marks)?, local, weights.local(), weak);
        parallel_for(space, n, each.teams_for(graph).label(LABEL))?;
        let ties = sparse::drop_small(CrsRef::new(graph, marks.view())?, 0.0)?;
        let pieces = connected_components(ties.graph())?;

        let mut is_grounded = Vector::<_, u32>::zeros(space, pieces.count())?;
        let (mut rows, mut links) = (weights.zeros_like()?, weights.zeros_like()?);
        let select = |rows: &mut Vector<_, T>, is_grounded: &Vector<_, u32>, state: bool| {
            let each =
                indicate(rows.view_mut().local(), pieces.labels(), is_grounded, state.into());
            parallel_for(space, n, each.label(LABEL))
        };
        blas1::fill(T::ONE, &mut rows)?;
        a.apply(rows.view(), links.view_mut())?;
        loop {
            let (link, weight) = (links.view().local(), weights.local());
            let each = ground_piece(&mut is_grounded, pieces.labels(), link, weight, graph, weak);
            let gained = parallel_reduce(space, n, Sum, each.label(LABEL))?;
            if self.sum_over_ranks([gained as f64])? == [0.0] {
                break;
            }
            select(&mut rows, &is_grounded, true)?;
            a.apply_moduli(rows.view(), links.view_mut())?;
        }

        // A region with no link at all makes the matrix singular, and any constant is right there.
        select(&mut rows, &is_grounded, false)?;
        a.apply(rows.view(), links.view_mut())?;
        let mut leaks = weights.zeros_like()?;
        blas1::multiply(&rows, &links, &mut leaks)?;
        blas1::multiply(&weights, &leaks, &mut links)?;
        Ok(blas1::norm_inf(&links)? > noise)
    }
}

/// The last answer for a matrix, which later solves with it mostly ask for again.
#[derive(Default)]
pub(crate) struct FloatingRegions {
    /// The bound on weak couplings, and whether a region floats under it.
    known: Option<(f64, bool)>,
}

impl FloatingRegions {
    /// Whether a region may be wrong although the equilibrated residual is only this fraction of
    /// its terms. `weights` equilibrate the rows. It is false if `a` does not show its entries.
    pub(crate) fn may_hide_error<T: Scalar>(
        &mut self,
        a: &dyn Operator<DynSpace, T>,
        weights: VectorRef<'_, DynSpace, T>,
        residual: f64,
    ) -> Result<bool> {
        /// A region's error is its mean residual over its mean link. This leaves two digits where
        /// one row in a hundred has a link.
        const MARGIN: f64 = 1e4;
        /// Greater couplings occur in every mesh.
        const MOST_WEAK: f64 = 1e-3;
        let weak = 10f64.powf((MARGIN * residual).log10().round()).min(MOST_WEAK);
        let noise = 64.0 * T::Real::EPSILON.to_f64();
        let Some(local) = a.as_local_sparse().filter(|_| weak > noise) else { return Ok(false) };
        if let Some((_, floats)) = self.known.filter(|&(bound, _)| bound == weak) {
            return Ok(floats);
        }
        let search =
            Search { a, weights, noise: T::Real::from_f64(noise), weak: T::Real::from_f64(weak) };
        let floats = match TypedCrsRef::from(local) {
            TypedCrsRef::I32(local) => search.run(local),
            TypedCrsRef::I64(local) => search.run(local),
        }?;
        self.known = Some((weak, floats));
        Ok(floats)
    }
}
