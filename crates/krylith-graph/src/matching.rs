//! Heavy-edge matching by the suitor algorithm (Manne and Halappanavar, 2014), and coarsening by
//! it.
//!
//! Each vertex proposes along its heaviest edge whose other end has no better suitor, and whoever
//! displaces a suitor goes on for that one. All edges are ranked alike from both ends, so the
//! outcome is the greedy matching on any schedule.

use std::fmt;

use krylith_core::algorithm::graphs::find;
use krylith_core::kernel::{Any, Atomic, Crs, parallel_for, parallel_reduce};
use krylith_core::random::Stream;
use krylith_core::{
    AsVector, CrsMatrix, CrsRef, Index, Op, Real, Result, Scalar, Space, Vector, blas1, ensure,
    galerkin, kernel, spadd, sparse,
};

use crate::Partition;
use krylith_core::algorithm::ensure_square;

/// Whether one edge of `vertex` ranks above another. Each is its weight and its other end.
#[kernel::function]
fn outranks<R: Real>(vertex: usize, edge: (R, usize), other: (R, usize)) -> bool {
    if edge.0 != other.0 {
        return edge.0 > other.0;
    }
    // Chance keeps the chains of displaced suitors short on a grid.
    let luck = Stream::new(vertex.max(edge.1) as u64).bits(vertex.min(edge.1) as u64);
    let other_luck = Stream::new(vertex.max(other.1) as u64).bits(vertex.min(other.1) as u64);
    luck > other_luck || (luck == other_luck && edge.1 > other.1)
}

#[kernel::function]
fn edge_at<R: Real, I: Index>(weights: &Crs<R, I>, vertex: usize, place: usize) -> (R, usize) {
    (weights.values(vertex)[place], weights.columns(vertex)[place].to_usize())
}

/// A vertex's suitor is noted as a place in that vertex's row, or as −1. Returns whether it has
/// left a vertex due to propose.
#[kernel]
fn propose<R: Real, I: Index>(
    first: usize,
    suitors: &[Atomic<I>],
    is_due: &[Atomic<u32>],
    weights: &Crs<R, I>,
) -> bool {
    // A hub that went on at once could be displaced by each of its neighbours in turn, and search
    // its row each time.
    const HUB_DEGREE: usize = 512;
    if is_due[first].swap(0) == 0 {
        return false;
    }
    let mut suitor = first;
    loop {
        let mut best = (R::ZERO, suitor);
        let mut rival = I::ZERO;
        for place in 0..weights.columns(suitor).len() {
            let edge = edge_at(weights, suitor, place);
            if edge.1 != suitor && (best.1 == suitor || outranks(suitor, edge, best)) {
                let held = suitors[edge.1].load();
                if held < I::ZERO
                    || outranks(edge.1, (edge.0, suitor), edge_at(weights, edge.1, held.to_usize()))
                {
                    (best, rival) = (edge, held);
                }
            }
        }
        if best.1 == suitor {
            return false;
        }
        let row = weights.columns(best.1);
        if suitors[best.1].compare_exchange(rival, I::from_usize(find(row, suitor))) == rival {
            if rival < I::ZERO {
                return false;
            }
            suitor = row[rival.to_usize()].to_usize();
            if weights.columns(suitor).len() > HUB_DEGREE {
                is_due[suitor].store(1);
                return true;
            }
        }
    }
}

/// The lesser vertex of a pair. If it `adopts`, that of the pair along its heaviest edge serves a
/// vertex that has no partner.
#[kernel]
fn root_of_pair<R: Real, I: Index>(
    vertex: usize,
    root: &mut I,
    suitors: &[I],
    weights: &Crs<R, I>,
    adopts: bool,
) {
    let mut best = (R::ZERO, vertex);
    if adopts && suitors[vertex] < I::ZERO {
        for place in 0..weights.columns(vertex).len() {
            let edge = edge_at(weights, vertex, place);
            if edge.1 != vertex && (best.1 == vertex || outranks(vertex, edge, best)) {
                best = edge;
            }
        }
    }
    let member = best.1;
    let place = suitors[best.1];
    let partner =
        if place < I::ZERO { member } else { weights.columns(member)[place.to_usize()].to_usize() };
    *root = I::from_usize(member.min(partner));
}

struct Matching<S, R, I> {
    weights: CrsMatrix<S, R, I>,
    suitors: Vector<S, I>,
}

impl<S: Space, R: Real, I: Index> Matching<S, R, I> {
    fn of<T: Scalar<Real = R>>(operation: &str, a: CrsRef<'_, S, T, I>) -> Result<Self> {
        ensure_square(operation, a.shape())?;
        let space = a.space();
        let n = a.rows();
        let mut moduli = Vector::zeros(space, a.nnz())?;
        blas1::abs(&a.values(), &mut moduli)?;
        let largest = blas1::norm_inf(&moduli)?;
        ensure!(largest.is_finite(), InvalidArgument, "{operation}: an entry is not finite");
        if !(largest + largest).is_finite() {
            blas1::scal(R::from_f64(0.5), &mut moduli)?;
        }
        let moduli = CrsRef::new(a.graph(), moduli.view())?;
        let weights = spadd(R::ONE, moduli, R::ONE, &sparse::transpose(moduli)?)?;
        let mut suitors = Vector::filled(space, n, !I::ZERO)?;
        let mut is_due = Vector::filled(space, n, 1)?;
        while parallel_reduce(
            space,
            n,
            Any,
            propose(&mut suitors, &mut is_due, &weights).label("matching"),
        )? {}
        Ok(Self { weights, suitors })
    }

    fn parts(&self, adopts: bool) -> Result<Partition<S, I>> {
        let mut roots = self.suitors.zeros_like()?;
        let each = root_of_pair(&mut roots, &self.suitors, &self.weights, adopts).label("matching");
        parallel_for(self.weights.space(), self.weights.rows(), each)?;
        Partition::from_roots(&roots)
    }
}

/// Pairs of neighbours, and the vertices that are left, each as a part. An edge weighs
/// `|A[i, j]| + |A[j, i]|`, and is taken unless a heavier one that was taken touches it. So the
/// pairs weigh at least half as much as any others could.
pub fn match_heavy_edges<'a, S: Space, T: Scalar, I: Index>(
    a: impl Into<CrsRef<'a, S, T, I>>,
) -> Result<Partition<S, I>> {
    Matching::of("match_heavy_edges", a.into())?.parts(false)
}

/// One step of [`coarsen`].
#[non_exhaustive]
pub struct CoarseLevel<S, T, I = i32> {
    /// The vertex of this level that each of the level before has become.
    pub parts: Partition<S, I>,
    /// The sums of that level's entries between each two parts.
    pub matrix: CrsMatrix<S, T, I>,
}

impl<S: Space, T: Scalar, I: Index> fmt::Debug for CoarseLevel<S, T, I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CoarseLevel")
            .field("parts", &self.parts)
            .field("matrix", &self.matrix)
            .finish()
    }
}

/// Merges the pairs of [`match_heavy_edges`] again and again, until there are at most `vertices` or
/// no edge is left.
///
/// Around a hub most vertices find no partner. Where a level would keep over three quarters of its
/// vertices, each of those joins the pair along its heaviest edge.
///
/// ```
/// use krylith::prelude::*;
///
/// let a: CrsMatrix<_, f64> = krylith::io::generate(&Threads::new()?, "poisson2d:30")?;
/// let levels = krylith::graph::coarsen(&a, 100)?;
/// assert!((50..=100).contains(&levels[levels.len() - 1].matrix.rows()));
/// # Ok::<(), krylith::Error>(())
/// ```
pub fn coarsen<'a, S: Space, T: Scalar, I: Index>(
    a: impl Into<CrsRef<'a, S, T, I>>,
    vertices: usize,
) -> Result<Vec<CoarseLevel<S, T, I>>> {
    let a = a.into();
    let mut levels = Vec::<CoarseLevel<S, T, I>>::new();
    ensure_square("coarsen", a.shape())?;
    while let fine = levels.last().map_or(a, |level| level.matrix.view())
        && fine.rows() > vertices
    {
        let matching = Matching::of("coarsen", fine)?;
        let parts = match matching.parts(false)? {
            pairs if pairs.count() == fine.rows() => break,
            pairs if pairs.count() > fine.rows() - fine.rows() / 4 => matching.parts(true)?,
            pairs => pairs,
        };
        let indicator = parts.indicator()?;
        let matrix = galerkin(Op::Transpose, &indicator, fine, &indicator)?;
        levels.push(CoarseLevel { parts, matrix });
    }
    Ok(levels)
}
