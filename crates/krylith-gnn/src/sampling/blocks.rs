//! Several hops, each of which queries the nodes that the one before it found.

use krylith_core::algorithm::graphs::positions;
use krylith_core::{AsVector, CrsMatrix, Index, Result, Scalar, Space, Vector, blas1, ensure};

use super::columns::owners;
use super::compaction::{Numbering, joined};
use super::{Fanout, Neighbours, Query, SampleKey, Sampler};
use crate::checks::ensure_countable;
use crate::gather::taken_elements;

/// One hop of a sample, as a small graph of its own: one layer of a network maps features of its
/// nodes to features of the queried ones.
#[derive(Debug)]
pub struct Block<S: Space, I: Index = i32> {
    nodes: Vector<S, I>,
    edges: Neighbours<S, I>,
}

impl<S: Space, I: Index> Block<S, I> {
    /// The queried nodes, and then the other sources in the order in which they first appear. In a
    /// temporal sample every edge has a source of its own.
    pub fn nodes(&self) -> &Vector<S, I> {
        &self.nodes
    }

    /// How many of the nodes were queried.
    pub fn queried(&self) -> usize {
        self.edges.offsets.len() - 1
    }

    /// The edges, whose sources are places in [`Self::nodes`].
    pub fn edges(&self) -> &Neighbours<S, I> {
        &self.edges
    }

    /// The matrix with which `spmm` sums the features of each queried node's sources. It has a
    /// column for each node.
    pub fn sum_matrix<T: Scalar>(&self) -> Result<CrsMatrix<S, T, I>> {
        self.edges.sum_matrix(self.nodes.len())
    }

    /// The matrix with which it averages them.
    pub fn mean_matrix<T: Scalar>(&self) -> Result<CrsMatrix<S, T, I>> {
        self.edges.mean_matrix(self.nodes.len())
    }
}

/// A [`Block`] of a typed graph.
#[derive(Debug)]
pub struct TypedBlock<S: Space, I: Index = i32> {
    nodes: Vec<Vector<S, I>>,
    edges: Vec<Neighbours<S, I>>,
}

impl<S: Space, I: Index> TypedBlock<S, I> {
    /// For each node type, the queried nodes and then the other sources.
    pub fn nodes(&self) -> &[Vector<S, I>] {
        &self.nodes
    }

    /// For each edge type, the edges. Their sources are places among the nodes of the sources'
    /// type.
    pub fn edges(&self) -> &[Neighbours<S, I>] {
        &self.edges
    }
}

/// The times and the windows of the next query.
type Clocks<S> = [Option<Vector<S, i64>>; 2];

fn query_of<'a, S: Space, I: Index>(
    nodes: &'a Vector<S, I>,
    clocks: &'a Clocks<S>,
) -> Query<'a, S, I> {
    let [times, windows] = clocks.each_ref().map(|clock| clock.as_ref().map(Vector::view));
    Query { nodes: nodes.view(), times, windows }
}

/// Some edges, with the query that they answer.
type Answer<'a, S, I> = (&'a mut Neighbours<S, I>, Query<'a, S, I>);

/// Renumbers the sources of some edges behind the nodes that `own` has queried, and returns all
/// those nodes.
fn renumber<S: Space, I: Index>(
    own: Query<'_, S, I>,
    edges: &mut [Answer<'_, S, I>],
) -> Result<(Vector<S, I>, Clocks<S>)> {
    let parts: Vec<_> = [own.nodes]
        .into_iter()
        .chain(edges.iter().map(|(edges, _)| edges.sources.view()))
        .collect();
    let (nodes, places) = if own.times.is_some() {
        let nodes = joined(&parts)?;
        ensure_countable::<I>("sample", nodes.len(), "nodes")?;
        let places = positions(nodes.space(), nodes.len())?;
        (nodes, places)
    } else {
        let Numbering { unique, places, .. } = Numbering::new(&parts)?;
        (unique, places)
    };
    let mut start = own.nodes.len();
    for (edges, _) in edges.iter_mut() {
        let end = start + edges.sources.len();
        blas1::copy(&places.slice(start..end)?, &mut edges.sources)?;
        start = end;
    }

    // A source inherits from the node that it was drawn for.
    let inherited = |clock: usize| {
        let Some(first) = [own.times, own.windows][clock] else { return Ok(None) };
        let mut rest = Vec::new();
        for (edges, query) in edges.iter() {
            let owners = owners(edges.offsets.view(), edges.sources.len())?;
            rest.extend(
                [query.times, query.windows][clock]
                    .map(|clock| taken_elements(clock, owners.view()))
                    .transpose()?,
            );
        }
        joined(&[first].into_iter().chain(rest.iter().map(Vector::view)).collect::<Vec<_>>())
            .map(Some)
    };
    Ok((nodes, [inherited(0)?, inherited(1)?]))
}

impl<S: Space, I: Index> Sampler<'_, S, I> {
    /// Samples one hop for each fanout, outwards from the query. Each later hop queries the nodes
    /// of the block before it, so a network runs through the blocks from the last to the first.
    ///
    /// ```
    /// use krylith::gnn::{self, NeighbourGraph, Sampler};
    /// use krylith::prelude::*;
    ///
    /// let space = Threads::new()?;
    /// let a: CrsMatrix<_, f32> = krylith::io::generate(&space, "poisson2d:30")?;
    /// let (graph, batch) = (NeighbourGraph::from_pattern(a.graph())?, Vector::from_slice(&space, &[7, 465])?);
    /// let features = Matrix::from_fn(&space, (900, 8), Layout::RowMajor, |_, _| 1.0f32)?;
    ///
    /// let blocks = Sampler::new(&graph).blocks(&batch, &[4, 2], 1)?;
    /// let mut x = gnn::select_rows(&features, blocks[1].nodes())?;
    /// for block in blocks.iter().rev() {
    ///     let mut means = Matrix::zeros(&space, (block.queried(), 8), Layout::RowMajor)?;
    ///     spmm(1.0, Op::Plain, &block.mean_matrix()?, &x, 0.0, &mut means)?;
    ///     x = means;
    /// }
    /// assert_eq!(x.to_vec(Layout::RowMajor)?, [1.0; 16]);
    /// # Ok::<(), krylith::Error>(())
    /// ```
    pub fn blocks<'q>(
        &self,
        query: impl Into<Query<'q, S, I>>,
        fanouts: &[impl Into<Fanout> + Copy],
        key: impl Into<SampleKey>,
    ) -> Result<Vec<Block<S, I>>> {
        let (first, key) = (query.into(), key.into());
        self.check("sample", first, self.graph.nodes())?;
        let mut blocks = Vec::<Block<S, I>>::new();
        let mut clocks = Clocks::default();
        for (hop, &fanout) in fanouts.iter().enumerate() {
            let query = blocks.last().map_or(first, |block| query_of(&block.nodes, &clocks));
            let mut edges = self.hop(query, fanout.into(), self.dice(key, hop)?)?;
            let nodes;
            (nodes, clocks) = renumber(query, &mut [(&mut edges, query)])?;
            blocks.push(Block { nodes, edges });
        }
        Ok(blocks)
    }

    /// [`Self::blocks`] of a typed graph. The queries and each hop's fanouts are those of
    /// [`Self::sample_typed`]. Either all queries have windows, or none.
    pub fn blocks_typed<F: Into<Fanout> + Copy>(
        &self,
        queries: &[Query<'_, S, I>],
        fanouts: &[impl AsRef<[F]>],
        key: impl Into<SampleKey>,
    ) -> Result<Vec<TypedBlock<S, I>>> {
        let typing = self.check_typed(queries)?;
        let key = key.into();
        let agree =
            queries.iter().all(|query| query.windows.is_some() == queries[0].windows.is_some());
        ensure!(
            agree,
            InvalidArgument,
            "sample: over several hops, either all queries have windows or none"
        );
        let (mut blocks, mut clocks) = (Vec::<TypedBlock<S, I>>::new(), Vec::new());
        for (hop, fanouts) in fanouts.iter().enumerate() {
            let queries = blocks.last().map_or(queries.to_vec(), |block| {
                block
                    .nodes
                    .iter()
                    .zip(&clocks)
                    .map(|(nodes, clocks)| query_of(nodes, clocks))
                    .collect()
            });
            let fanouts: Vec<_> = fanouts.as_ref().iter().map(|&fanout| fanout.into()).collect();
            let mut edges = self.typed_hop(typing, &queries, &fanouts, self.dice(key, hop)?)?;
            let of_type = |(node_type, &own): (usize, &Query<'_, S, I>)| {
                let leaving = edges
                    .iter_mut()
                    .zip(typing.0.edge_types())
                    .filter(|(_, ends)| ends.0 == node_type);
                renumber(
                    own,
                    &mut leaving.map(|(edges, ends)| (edges, queries[ends.1])).collect::<Vec<_>>(),
                )
            };
            let nodes;
            (nodes, clocks) =
                queries.iter().enumerate().map(of_type).collect::<Result<(Vec<_>, Vec<_>)>>()?;
            blocks.push(TypedBlock { nodes, edges });
        }
        Ok(blocks)
    }
}
