//! The edges that one hop has chosen.

use krylith_core::kernel::{Prefix, Sum, Unsynced, parallel_for, parallel_scan};
use krylith_core::{
    AsVector, CooMatrix, CrsMatrix, Index, Real, Result, Scalar, Space, Vector, kernel,
};

use super::NeighbourGraph;
use super::columns::owners;
use crate::array::ensure_extents;
use crate::checks::{Rule, ensure_countable};
use crate::gather::taken_elements;
use crate::tiles::prefetch;

/// Edges into the nodes of a query, with a list for each of those in its order.
///
/// [`Groups::by_offsets`](crate::Groups::by_offsets) of the offsets reduces a message for each
/// edge.
#[derive(Debug)]
pub struct Neighbours<S: Space, I: Index = i32> {
    pub(super) offsets: Vector<S, I>,
    pub(super) sources: Vector<S, I>,
    pub(super) edge_ids: Vector<S, I>,
}

impl<S: Space, I: Index> Neighbours<S, I> {
    /// Where each queried node's edges start, and then where the last one's end.
    pub fn offsets(&self) -> &Vector<S, I> {
        &self.offsets
    }

    /// The source of each edge. In a typed sample it counts from the first node of its type, and in
    /// a block it is a place among the block's nodes.
    pub fn sources(&self) -> &Vector<S, I> {
        &self.sources
    }

    /// The id of each edge in the graph.
    pub fn edge_ids(&self) -> &Vector<S, I> {
        &self.edge_ids
    }

    /// The matrix `A` for which `A·X` sums the features of each queried node's sources, where `X`
    /// has `sources` rows. An entry is its number of edges.
    pub fn sum_matrix<T: Scalar>(&self, sources: usize) -> Result<CrsMatrix<S, T, I>> {
        self.shared_out(sources, false)
    }

    /// The adjacency matrix `A` for which `A·X` is the mean of each node's sampled neighbours.
    pub fn mean_matrix<T: Scalar>(&self, sources: usize) -> Result<CrsMatrix<S, T, I>> {
        self.shared_out(sources, true)
    }

    /// The adjacency matrix with a weight for each of these edges, in their order. An entry is the
    /// sum of its edges' weights.
    pub fn weighted_matrix<T: Scalar>(
        &self,
        sources: usize,
        weights: &impl AsVector<S, T>,
    ) -> Result<CrsMatrix<S, T, I>> {
        let weights = weights.view().local();
        let edges = self.sources.len();
        ensure_extents("a block's matrix", ("the vector of weights", &[weights.len()]), &[edges])?;
        self.matrix(sources, owners(self.offsets.view(), edges)?, weights.try_clone()?)
    }

    fn shared_out<T: Scalar>(&self, cols: usize, averages: bool) -> Result<CrsMatrix<S, T, I>> {
        let space = self.offsets.space();
        let edges = self.sources.len();
        let rows = owners(self.offsets.view(), edges)?;
        let mut values = Vector::zeros(space, edges)?;
        let kernel = edge_share(&mut values, &rows, &self.offsets, averages);
        parallel_for(space, edges, kernel.label("block's matrix"))?;
        self.matrix(cols, rows, values)
    }

    fn matrix<T: Scalar>(
        &self,
        cols: usize,
        rows: Vector<S, I>,
        values: Vector<S, T>,
    ) -> Result<CrsMatrix<S, T, I>> {
        Rule::within("a block's matrix", cols, "sources").check(self.sources.view())?;
        CooMatrix::new((self.offsets.len() - 1, cols), rows, self.sources.try_clone()?, values)?
            .to_crs()
    }
}

#[kernel::function(unsafe(device = "return (R)count;"))]
fn as_real<R: Real>(count: u32) -> R {
    R::from_f64(count.into())
}

#[kernel]
fn edge_share<T: Scalar, I: Index>(
    _: usize,
    value: &mut T,
    row: &I,
    offsets: &[I],
    averages: bool,
) {
    let edges = if averages {
        (offsets[row.to_usize() + 1] - offsets[row.to_usize()]).to_usize()
    } else {
        1
    };
    *value = T::from_real(as_real::<T::Real>(edges as u32).recip());
}

#[kernel]
fn narrow_offset<I: Index>(k: usize, offset: &mut I, starts: &[u64], total: u64) {
    *offset = I::from_usize(if k < starts.len() { starts[k] } else { total } as usize);
}

/// The offsets of `count` lists, and their total length. `scan` stores where each starts, and
/// returns that total.
pub(super) fn offsets_of<S: Space, I: Index>(
    operation: &'static str,
    space: &S,
    count: usize,
    scan: impl FnOnce(&mut Vector<S, u64>) -> Result<u64>,
) -> Result<(Vector<S, I>, usize)> {
    let (mut starts, mut offsets) =
        (Vector::zeros(space, count)?, Vector::zeros(space, count + 1)?);
    let total = scan(&mut starts)?;
    let len = usize::try_from(total).unwrap_or(usize::MAX);
    ensure_countable::<I>(operation, len, "edges")?;
    parallel_for(space, count + 1, narrow_offset(&mut offsets, &starts, total).label(operation))?;
    Ok((offsets, len))
}

/// Edges by their positions in the graph, with a list for each queried node.
pub(super) struct Chosen<S, I> {
    pub(super) offsets: Vector<S, I>,
    pub(super) positions: Vector<S, I>,
}

#[kernel]
fn is_of_type<I: Index>(k: usize, positions: &[I], types: &[I], wanted: I) -> I {
    if k < positions.len() && types[positions[k].to_usize()] == wanted { I::ONE } else { I::ZERO }
}

/// Element `k` is kept if the next rank is greater.
#[kernel]
pub(super) fn keep_ranked<I: Index>(k: usize, element: &I, ranks: &[I], kept: &[Unsynced<I>]) {
    if ranks[k + 1] > ranks[k] {
        // SAFETY: ranks never fall, so no other item that is kept has this one.
        unsafe { kept[ranks[k].to_usize()].write(*element) };
    }
}

#[kernel]
fn source_at<I: Index>(k: usize, source: &mut I, positions: &[I], sources: &[I], first: I) {
    const AHEAD: usize = 32;
    if k + AHEAD < positions.len() {
        prefetch(sources, positions[k + AHEAD].to_usize(), 1);
    }
    *source = sources[positions[k].to_usize()] - first;
}

impl<S: Space, I: Index> Chosen<S, I> {
    /// The edges whose entry in `types` is `wanted`.
    pub(super) fn of_type(&self, types: &Vector<S, I>, wanted: usize) -> Result<Self> {
        let space = types.space();
        let len = self.positions.len();
        let label = "split by type";
        let mut ranks = Vector::zeros(space, len + 1)?;
        let flags = is_of_type(&self.positions, types, I::from_usize(wanted));
        let total =
            parallel_scan(space, len + 1, Sum, Prefix::Exclusive, flags.label(label), &mut ranks)?;
        let mut positions = Vector::zeros(space, total.to_usize())?;
        parallel_for(
            space,
            len,
            keep_ranked(&self.positions, &ranks, &mut positions).label(label),
        )?;
        Ok(Self { offsets: taken_elements(ranks.view(), self.offsets.view())?, positions })
    }

    /// Names the edges, with sources that count from `first_source`.
    pub(super) fn named(
        self,
        graph: &NeighbourGraph<S, I>,
        first_source: usize,
    ) -> Result<Neighbours<S, I>> {
        let Self { offsets, positions } = self;
        let first = I::from_usize(first_source);
        let mut sources = positions.zeros_like()?;
        let kernel =
            source_at(&mut sources, &positions, &graph.sources, first).label("name sources");
        parallel_for(graph.space(), positions.len(), kernel)?;
        let edge_ids = match graph.edge_ids() {
            Some(ids) => taken_elements(ids.view(), positions.view())?,
            None => positions,
        };
        Ok(Neighbours { offsets, sources, edge_ids })
    }
}
