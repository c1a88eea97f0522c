//! Floating regions: sets of unknowns that only very weak couplings tie to the others.
//!
//! Adding a constant to such a region hardly changes the residual, so a method can meet its
//! tolerance with the whole region wrong. Examples are a conductor inside a thin insulator, and the
//! hitting times of a Markov chain with a nearly closed class.
//!
//! A coupling or a row's sum is *weak* if it is small beside the mean modulus of the row. A row
//! whose sum is not weak is *grounded*, and a row floats if no path of strong couplings leads from
//! it to a grounded row. One pass over the matrix usually shows that no row can float.
//!
//! A conservation law, or the stationary distribution of a Markov chain, has that structure in its
//! columns. The residual then hardly shows how much a region holds.

use krylith_core::algorithm::graphs::{find, transposed};
use krylith_core::algorithm::{
    Capabilities, DynSpace, Equilibration, TypedCrsRef, alloc, magnitude,
};
use krylith_core::kernel::{
    Crs, Graph, Segment, Segments, Sum, Team, parallel_for, parallel_reduce,
};
use krylith_core::{
    AsVector, AsVectorMut, CrsRef, Index, Operator, Real, Result, Scalar, Vector, VectorRef, blas1,
    kernel, sparse,
};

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

/// Counts the row's weak couplings that are not bypassed, as the second count if it is grounded. If
/// its sum is weak, also gives the two parts and the size of that, with the phase of the diagonal
/// taken out. Whatever is below `noise` of the row's norm counts as zero.
#[kernel]
fn inspect_row<T: Scalar, I: Index>(
    team: &mut Team,
    a: &Crs<T, I>,
    weights: &[T],
    [noise, weak]: [T::Real; 2],
) -> ([u64; 2], [T::Real; 3]) {
    let (i, zero) = (team.index(), T::ZERO.re());
    let (values, weight) = (a.values(i), weights[i].re());
    let cutoff = weak / T::from_f64(values.len() as f64).re();
    let (sum, local_share, weak_count) = team.reduce(0..values.len(), (Sum, Sum, Sum), |k| {
        let share = magnitude(values[k]) * weight;
        (values[k].scale(weight), share, ((share > noise) & (share <= cutoff)) as u64)
    });
    let leak = magnitude(sum);
    let other_ranks = T::ONE.re() - local_share;
    let mut count = ((other_ranks > noise) & (other_ranks <= cutoff)) as u64;
    if weak_count > 0 {
        count += team.reduce(0..values.len(), Sum, |k| {
            let share = magnitude(values[k]) * weight;
            (share > noise && share <= cutoff && !is_bypassed(a, weights, [i, k], weak)) as u64
        });
    }
    if leak > cutoff + other_ranks {
        return ([0, count], [zero; 3]);
    }
    if leak <= noise || other_ranks > noise {
        return ([count, 0], [zero; 3]);
    }
    let place = find(a.columns(i), i);
    let diagonal = if place < values.len() { values[place].scale(weight) } else { T::ZERO };
    let turned = sum * diagonal.conj();
    ([count, 0], [turned.re(), turned.im(), magnitude(turned)])
}

/// Marks the strong couplings of a row.
#[kernel]
fn mark_strong<T: Scalar, I: Index>(
    team: &mut Team,
    marks: &mut Segment<f32>,
    a: &Crs<T, I>,
    weight: &T,
    weak: T::Real,
) {
    let values = a.values(team.index());
    team.update(0..values.len(), marks, |k, mark| {
        *mark = if is_strong(values[k], *weight, values.len(), weak) { 1.0 } else { 0.0 };
    });
}

/// Marks a row that is empty, or whose `link` to the ground is strong.
#[kernel]
fn mark_linked<T: Scalar, I: Index>(
    i: usize,
    mark: &mut u8,
    link: &T,
    weight: &T,
    graph: &Graph<I>,
    weak: T::Real,
) {
    *mark = (*weight == T::ZERO || is_strong(*link, *weight, graph.columns(i).len(), weak)) as u8;
}

/// Grounds the `linked` rows, and all that lean on them through strong couplings. Row `j` of the
/// pattern lists the rows that lean on `j`. Returns how many were floating before.
fn spread_ground<I: Index>(
    [offsets, leaning]: [&[I]; 2],
    linked: &[u8],
    floats: &mut [bool],
) -> Result<usize> {
    let mut is_new = |row: &usize| std::mem::take(&mut floats[*row]);
    let mut queue = alloc::with_capacity(linked.len())?;
    queue.extend((0..linked.len()).filter(|&row| linked[row] != 0).filter(&mut is_new));
    let mut next = 0;
    while let Some(&row) = queue.get(next) {
        let others = &leaning[offsets[row].to_usize()..offsets[row + 1].to_usize()];
        queue.extend(others.iter().map(|other| other.to_usize()).filter(&mut is_new));
        next += 1;
    }
    Ok(next)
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

    /// Searches the rows, and if asked the columns of a matrix that is not distributed.
    fn run<I: Index>(&self, local: CrsRef<'_, DynSpace, T, I>, with_columns: bool) -> Result<bool> {
        let each = inspect_row(local, self.weights.local(), [self.noise, self.weak]);
        let each = each.teams_for(local.graph()).label(LABEL);
        let ([loose, grounded], [re, im, gross]) =
            parallel_reduce(local.space(), local.rows(), (Sum, Sum), each)?;
        let [loose, re, im, gross] =
            self.sum_over_ranks([loose as f64, re.to_f64(), im.to_f64(), gross.to_f64()])?;
        // Sums that cancel each other come from entries that were rounded, as in a text file.
        let has_leaks = re.abs() + im.abs() > 0.5 * gross;
        if (loose > 0.0 || has_leaks) && self.finds_region(local)? {
            return Ok(true);
        }
        if !with_columns || self.weights.communicator().is_some() || loose == 0.0 && grounded == 0 {
            return Ok(false);
        }
        let transpose = sparse::transpose(local)?;
        let (mut ones, mut norms) = (self.weights.zeros_like()?, self.weights.zeros_like()?);
        let columns = Equilibration::new(&transpose, [&mut ones, &mut norms], None)?;
        columns.map_or(Ok(false), |columns| {
            Search { a: &transpose, weights: columns.weights().view(), ..*self }
                .run(transpose.view(), false)
        })
    }

    /// Each rank searches its own rows on the host. Products then carry the ground between ranks.
    fn finds_region<I: Index>(&self, local: CrsRef<'_, DynSpace, T, I>) -> Result<bool> {
        let Self { a, weights, noise, weak } = *self;
        let (space, graph, n) = (local.space(), local.graph(), local.rows());
        let mut marks = Vector::zeros(space, local.nnz())?;
        let each =
            mark_strong(Segments::like_rows(graph, &mut marks)?, local, weights.local(), weak);
        parallel_for(space, n, each.teams_for(graph).label(LABEL))?;
        let strong = sparse::drop_small(CrsRef::new(graph, marks.view())?, 0.0)?;
        let leaning = transposed(strong.graph().view())?;
        let [offsets, leaning] = leaning.view().to_host()?;

        let (mut floats, mut linked) = (alloc::repeated(true, n)?, Vector::zeros(space, n)?);
        let (mut rows, mut links) = (weights.zeros_like()?, weights.zeros_like()?);
        let select = |rows: &mut Vector<_, T>, floats: &[bool], wanted: bool| {
            let mark = |i: usize| if floats[i] == wanted { T::ONE } else { T::ZERO };
            rows.view_mut().local().copy_from_slice(&alloc::from_fn(space.host_threads(), n, mark)?)
        };
        blas1::fill(T::ONE, &mut rows)?;
        a.apply(rows.view(), links.view_mut())?;
        loop {
            let each = mark_linked(&mut linked, links.view().local(), weights.local(), graph, weak);
            parallel_for(space, n, each.label(LABEL))?;
            let gained = spread_ground([&offsets, &leaning], &linked.to_vec()?, &mut floats)?;
            if self.sum_over_ranks([gained as f64])? == [0.0] || weights.communicator().is_none() {
                break;
            }
            select(&mut rows, &floats, false)?;
            a.apply_moduli(rows.view(), links.view_mut())?;
        }

        // A region with no link at all makes the matrix singular, and any constant is right there.
        select(&mut rows, &floats, true)?;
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
        is_hermitian: bool,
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
            TypedCrsRef::I32(local) => search.run(local, !is_hermitian),
            TypedCrsRef::I64(local) => search.run(local, !is_hermitian),
        }?;
        self.known = Some((weak, floats));
        Ok(floats)
    }
}
