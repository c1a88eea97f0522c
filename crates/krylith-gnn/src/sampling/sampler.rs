//! The options of sampling, and one hop of it.

use krylith_core::{AsVector, Index, Real, Result, Space, Vector, VectorRef, bail, ensure};

use super::draw::Pools;
use super::variates::Dice;
use super::weights::Levels;
use super::{Fanout, GraphTypes, NeighbourGraph, Neighbours, Query, SampleKey};
use crate::array::Held;
use crate::checks::Rule;

/// Draws edges into the nodes of a [`Query`]. By default the draw is uniform, and without
/// replacement.
///
/// A sample follows from the graph, these options, the query and the [`SampleKey`], and is the same
/// on every space and any number of threads. Edges that were drawn come in no promised order.
///
/// ```
/// use krylith::gnn::{NeighbourGraph, Sampler};
/// use krylith::prelude::*;
///
/// let space = Threads::new()?;
/// let a: CrsMatrix<_, f32> = krylith::io::generate(&space, "poisson2d:10")?;
/// let graph = NeighbourGraph::from_pattern(a.graph())?;
/// let sample = Sampler::new(&graph).sample(&Vector::from_slice(&space, &[0, 55])?, 4, 2027)?;
/// assert_eq!(sample.offsets().as_slice(), [0, 3, 7]);
/// # Ok::<(), krylith::Error>(())
/// ```
#[derive(Debug)]
pub struct Sampler<'a, S: Space, I: Index = i32> {
    pub(super) graph: &'a NeighbourGraph<S, I>,
    pub(super) replaces: bool,
    pub(super) layers: Option<LayerDependence>,
    pub(super) levels: Option<Levels<S>>,
    pub(super) node_times: Option<VectorRef<'a, S, i64>>,
    pub(super) edge_times: Option<Held<'a, S, i64>>,
}

/// Whether the hops of a layer-wise sample favour the same sources.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum LayerDependence {
    /// Each hop gives the sources new numbers.
    Independent,
    /// All hops share them, which makes the sample smaller still.
    Dependent,
}

impl<'a, S: Space, I: Index> Sampler<'a, S, I> {
    /// A sampler of `graph`.
    pub fn new(graph: &'a NeighbourGraph<S, I>) -> Self {
        Self {
            graph,
            replaces: false,
            layers: None,
            levels: None,
            node_times: None,
            edge_times: None,
        }
    }

    /// Whether an edge can be drawn again. A node with any eligible edge then gets exactly its
    /// fanout.
    #[must_use]
    pub fn replacing(self, replaces: bool) -> Self {
        Self { replaces, ..self }
    }

    /// Samples layer-wise (LABOR): each source has one random number, and a node keeps the edges
    /// for which that number over the weight is least. Nodes thus favour the same sources, and the
    /// next hop has fewer. With replacement a source has as many numbers as the fanout.
    #[must_use]
    pub fn layer_wise(self, layers: LayerDependence) -> Self {
        Self { layers: Some(layers), ..self }
    }

    /// Draws in proportion to a weight for each edge, and never an edge whose weight is zero. They
    /// must be finite, and not negative.
    ///
    /// This checks them all and keeps 4 bytes for each, with six digits. So keep the sampler.
    pub fn weights<R: Real>(self, weights: &impl AsVector<S, R>) -> Result<Self> {
        let levels = Levels::or_equal(self.levels, self.graph)?;
        Ok(Self { levels: Some(levels.weighted(self.graph, weights.view().local())?), ..self })
    }

    /// Never draws an edge for which `mask` is false, whatever its weight or any other mask says.
    /// It shares those 4 bytes.
    pub fn mask(self, mask: &impl AsVector<S, bool>) -> Result<Self> {
        let levels = Levels::or_equal(self.levels, self.graph)?;
        Ok(Self { levels: Some(levels.masked(self.graph, mask.view().local())?), ..self })
    }

    /// Gives each node a time, which [`Query::before`] compares when the node is a source.
    pub fn node_times(self, times: &'a impl AsVector<S, i64>) -> Result<Self> {
        self.graph.ensure_fits("node times", times.view(), true)?;
        Ok(Self { node_times: Some(times.view().local()), ..self })
    }

    /// Gives each edge a time, which [`Query::before`] compares. They are copied if the graph has
    /// sorted its edges.
    pub fn edge_times(self, times: &'a impl AsVector<S, i64>) -> Result<Self> {
        let times = self.graph.by_position("edge times", times.view().local())?;
        Ok(Self { edge_times: Some(times), ..self })
    }

    pub(super) fn dice(&self, key: SampleKey, hop: usize) -> Result<Dice> {
        ensure!(
            key.drift.is_none() || self.layers.is_some(),
            InvalidArgument,
            "sample: only layer-wise sampling blends keys"
        );
        Ok(Dice::new(key, if self.layers == Some(LayerDependence::Dependent) { 0 } else { hop }))
    }

    /// Refuses a query unless it is of `nodes` nodes, and has times just if the sampler does.
    pub(super) fn check(
        &self,
        operation: &str,
        query: Query<'_, S, I>,
        nodes: usize,
    ) -> Result<()> {
        let has_times = self.node_times.is_some() || self.edge_times.is_some();
        match (has_times, query.times, query.windows) {
            (true, None, _) => bail!(
                InvalidArgument,
                "{operation}: the sampler has times, so the query needs some from `before`"
            ),
            (false, Some(_), _) => bail!(
                InvalidArgument,
                "{operation}: the query has times, so the sampler needs `node_times` or `edge_times`"
            ),
            (_, None, Some(_)) => {
                bail!(InvalidArgument, "{operation}: the query has windows, and no times")
            }
            _ => {}
        }
        for (given, name) in [(query.times, "times"), (query.windows, "windows")] {
            let found = given.map_or(query.nodes.len(), |given| given.len());
            let wanted = query.nodes.len();
            ensure!(
                found == wanted,
                Shape,
                "{operation}: there are {found} {name} for {wanted} nodes"
            );
        }
        Rule::within(operation, nodes, "nodes").check(query.nodes).map(drop)
    }

    pub(super) fn hop(
        &self,
        query: Query<'_, S, I>,
        fanout: Fanout,
        dice: Dice,
    ) -> Result<Neighbours<S, I>> {
        self.draw(query, Pools { first_node: 0, edge_type: None }, fanout, dice)?
            .named(self.graph, 0)
    }

    /// Draws `fanout` of the edges into each queried node. Any types are ignored.
    pub fn sample<'q>(
        &self,
        query: impl Into<Query<'q, S, I>>,
        fanout: impl Into<Fanout>,
        key: impl Into<SampleKey>,
    ) -> Result<Neighbours<S, I>> {
        let query = query.into();
        self.check("sample", query, self.graph.nodes())?;
        self.hop(query, fanout.into(), self.dice(key.into(), 0)?)
    }

    /// The graph's types, and the type of each edge, if the queries suit them.
    pub(super) fn check_typed(
        &self,
        queries: &[Query<'_, S, I>],
    ) -> Result<&'a (GraphTypes, Vector<S, I>)> {
        let Some(typing @ (types, _)) = &self.graph.types else {
            bail!(InvalidArgument, "sample: the graph has no types")
        };
        let given = queries.len();
        let wanted = types.node_offsets().len() - 1;
        ensure!(
            given == wanted,
            Shape,
            "sample: there are {given} queries for {wanted} node types"
        );
        for (node_type, &query) in queries.iter().enumerate() {
            self.check(
                &format!("sample: node type {node_type}"),
                query,
                types.nodes_of(node_type).len(),
            )?;
        }
        Ok(typing)
    }

    pub(super) fn typed_hop(
        &self,
        (types, of_edges): &(GraphTypes, Vector<S, I>),
        queries: &[Query<'_, S, I>],
        fanouts: &[Fanout],
        dice: Dice,
    ) -> Result<Vec<Neighbours<S, I>>> {
        let given = fanouts.len();
        let wanted = types.edge_types().len();
        ensure!(
            given == 1 || given == wanted,
            Shape,
            "sample: there are {given} fanouts for {wanted} edge types; give one, or one for each"
        );
        let draw = |node_type: usize, edge_type, fanout| {
            self.draw(
                queries[node_type],
                Pools { first_node: types.nodes_of(node_type).start, edge_type },
                fanout,
                dice,
            )
        };
        let pooled = (0..queries.len())
            .filter(|_| given == 1)
            .map(|node_type| draw(node_type, None, fanouts[0]));
        let pooled = pooled.collect::<Result<Vec<_>>>()?;
        let of_type = |(edge_type, &(from, to)): (usize, &(usize, usize))| {
            let chosen = match pooled.get(to) {
                Some(all) => all.of_type(of_edges, edge_type)?,
                None => draw(to, Some(edge_type), fanouts[edge_type])?,
            };
            chosen.named(self.graph, types.nodes_of(from).start)
        };
        types.edge_types().iter().enumerate().map(of_type).collect()
    }

    /// Samples a typed graph, with a query for each node type, whose nodes count from the first of
    /// that type. The result for each edge type has a list for each queried node of its
    /// destinations' type.
    ///
    /// One fanout draws from all of a node's edges together, and one for each edge type draws from
    /// each apart.
    pub fn sample_typed(
        &self,
        queries: &[Query<'_, S, I>],
        fanouts: &[impl Into<Fanout> + Copy],
        key: impl Into<SampleKey>,
    ) -> Result<Vec<Neighbours<S, I>>> {
        let fanouts: Vec<_> = fanouts.iter().map(|&fanout| fanout.into()).collect();
        self.typed_hop(self.check_typed(queries)?, queries, &fanouts, self.dice(key.into(), 0)?)
    }
}

impl<S: Space, I: Index> NeighbourGraph<S, I> {
    /// Every edge into each of `nodes`, in stored order.
    pub fn in_edges(&self, nodes: &impl AsVector<S, I>) -> Result<Neighbours<S, I>> {
        Sampler::new(self).sample(nodes.view(), Fanout::All, 0)
    }

    /// All incoming edges, for each edge type, as [`Sampler::sample_typed`] gives it.
    pub fn in_edges_typed(&self, queries: &[Query<'_, S, I>]) -> Result<Vec<Neighbours<S, I>>> {
        Sampler::new(self).sample_typed(queries, &[Fanout::All], 0)
    }
}
