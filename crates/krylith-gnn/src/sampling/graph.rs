//! The graph that is sampled.

use std::any::Any;
use std::collections::BTreeMap;
use std::fmt;

use krylith_core::algorithm::{Capabilities, ensure_square};
use krylith_core::kernel::{Min, parallel_reduce};
use krylith_core::{
    AsVector, Element, GraphRef, Index, Result, Space, Vector, VectorRef, bail, ensure, kernel,
};

use super::columns::owners;
use crate::array::Held;
use crate::checks::{Rule, SOUND, element_at, ensure_countable, ensure_edges};
use crate::gather::taken_elements;
use crate::groups::{row_at, sorted_by_key};

/// A directed graph that lists the edges into each node. Unlike a `CrsGraph` it keeps them in any
/// order, and may have parallel ones.
///
/// Edges are numbered in the order in which you give them, however the graph sorts them. Ids,
/// types, attributes, weights, masks and times all go by that number. Samples name an edge by its
/// *id*, which is its number unless you give others.
///
/// ```
/// use krylith::gnn::NeighbourGraph;
/// use krylith::prelude::*;
///
/// let space = Threads::new()?;
/// let (senders, receivers) = (Vector::from_slice(&space, &[1, 0, 2])?, Vector::from_slice(&space, &[2, 1, 1])?);
/// let graph = NeighbourGraph::from_edges(3, &senders, &receivers)?;
/// let into_1 = graph.in_edges(&Vector::from_slice(&space, &[1])?)?;
/// assert_eq!((into_1.sources().as_slice(), into_1.edge_ids().as_slice()), (&[0, 2][..], &[1, 2][..]));
/// # Ok::<(), krylith::Error>(())
/// ```
pub struct NeighbourGraph<S, I = i32> {
    pub(super) offsets: Vector<S, I>,
    pub(super) sources: Vector<S, I>,
    /// The number of the edge at each position, unless that is the position itself.
    order: Option<Vector<S, I>>,
    /// The edges' ids. Like the types, they are indexed by position.
    ids: Option<Vector<S, I>>,
    pub(super) types: Option<(GraphTypes, Vector<S, I>)>,
    node_attributes: Attributes,
    edge_attributes: Attributes,
}

/// Each is a vector, with the name of its elements' type.
type Attributes = BTreeMap<String, (Box<dyn Any + Send + Sync>, &'static str)>;

/// The kinds of nodes and edges in a typed graph.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GraphTypes {
    node_offsets: Vec<usize>,
    edge_types: Vec<(usize, usize)>,
}

impl GraphTypes {
    /// Node type `t` has the nodes from `node_offsets[t]` up to the next offset, and the first
    /// is 0. Each edge type is the type of its sources, and then that of its destinations.
    pub fn new(node_offsets: &[usize], edge_types: &[(usize, usize)]) -> Result<Self> {
        ensure!(
            node_offsets.len() > 1 && node_offsets[0] == 0 && node_offsets.is_sorted(),
            Structure,
            "the offsets of node types are {node_offsets:?}; there must be two or more, which rise from 0"
        );
        let count = node_offsets.len() - 1;
        if let Some(k) = edge_types.iter().position(|&(from, to)| from.max(to) >= count) {
            bail!(
                Structure,
                "edge type {k} joins the node types {:?}, and there are only {count}",
                edge_types[k]
            );
        }
        Ok(Self { node_offsets: node_offsets.into(), edge_types: edge_types.into() })
    }

    /// Where each type's nodes start, and then where the last type's end.
    pub fn node_offsets(&self) -> &[usize] {
        &self.node_offsets
    }

    /// The types of each edge type's sources and destinations.
    pub fn edge_types(&self) -> &[(usize, usize)] {
        &self.edge_types
    }

    pub(super) fn nodes_of(&self, node_type: usize) -> std::ops::Range<usize> {
        self.node_offsets[node_type]..self.node_offsets[node_type + 1]
    }
}

/// `ranges` has, for each edge type, the first and the end of its sources and then of its
/// destinations. Returns the least number of an edge that is outside those, and a position at which
/// the types fall.
#[kernel]
fn mistyped_edge<I: Index>(
    node: usize,
    offsets: &[I],
    sources: &[I],
    order: &[I],
    types: &[I],
    ranges: &[I],
) -> (usize, usize) {
    let (mut outside, mut fall) = (SOUND, SOUND);
    let start = offsets[node].to_usize();
    let own = I::from_usize(node);
    for k in start..offsets[node + 1].to_usize() {
        let range = &ranges[4 * types[k].to_usize()..];
        let fits =
            range[0] <= sources[k] && sources[k] < range[1] && range[2] <= own && own < range[3];
        if !fits {
            outside = outside.min(row_at(k, order));
        }
        if k > start && types[k] < types[k - 1] {
            fall = k;
        }
    }
    (outside, fall)
}

impl<S: Space, I: Index> NeighbourGraph<S, I> {
    /// Takes over compressed columns: the edges into node `v` come from
    /// `sources[offsets[v]..offsets[v + 1]]`.
    pub fn new(offsets: Vector<S, I>, sources: Vector<S, I>) -> Result<Self> {
        let operation = "neighbour graph";
        let edges = sources.len();
        offsets.space().ensure_shares_memory(sources.space(), operation)?;
        let last =
            Rule::offsets(operation, edges, "edges").sorted(offsets.len()).check(offsets.view())?;
        let Some(last) = last else {
            bail!(Structure, "{operation}: there are no offsets; `n` nodes have `n + 1`")
        };
        let first = element_at(offsets.view(), 0)?;
        ensure!(
            first == I::ZERO && last.to_usize() == edges,
            Structure,
            "{operation}: the offsets go from {first} to {last}, not from 0 to the {edges} edges"
        );
        ensure_countable::<I>(operation, offsets.len() - 1, "nodes")?;
        ensure!(
            edges <= u32::MAX as usize || longest(&offsets)? <= u32::MAX as usize,
            IndexOverflow,
            "{operation}: a node has 2³² edges or more"
        );
        Rule::within(operation, offsets.len() - 1, "nodes").check(sources.view())?;
        let (node_attributes, edge_attributes) = Default::default();
        let (order, ids, types) = (None, None, None);
        Ok(Self { offsets, sources, order, ids, types, node_attributes, edge_attributes })
    }

    /// Edge `e` goes from `senders[e]` to `receivers[e]`.
    pub fn from_edges(
        nodes: usize,
        senders: &impl AsVector<S, I>,
        receivers: &impl AsVector<S, I>,
    ) -> Result<Self> {
        let (senders, receivers) = (senders.view().local(), receivers.view().local());
        ensure_edges("neighbour graph", nodes, senders, receivers)?;
        let (offsets, order) = sorted_by_key(receivers, nodes)?;
        let graph = Self::new(offsets, taken_elements(senders, order.view())?)?;
        Ok(Self { order: Some(order), ..graph })
    }

    /// A copy of a square pattern, where entry `(i, j)` is an edge from `j` to `i`, as in `A·X`.
    pub fn from_pattern<'a>(pattern: impl Into<GraphRef<'a, S, I>>) -> Result<Self> {
        let pattern = pattern.into();
        ensure_square("neighbour graph", pattern.shape())?;
        Self::new(pattern.offsets().try_clone()?, pattern.columns().try_clone()?)
    }

    /// Refuses a vector that has not one element for each node, or for each edge, or is elsewhere.
    pub(super) fn ensure_fits<E: Element>(
        &self,
        name: &str,
        values: VectorRef<'_, S, E>,
        is_of_nodes: bool,
    ) -> Result<()> {
        let (count, what) =
            if is_of_nodes { (self.nodes(), "nodes") } else { (self.edges(), "edges") };
        ensure!(
            values.len() == count,
            Shape,
            "{name}: there are {} for {count} {what}",
            values.len()
        );
        self.space().ensure_shares_memory(values.space(), name)
    }

    /// The number of the edge at each position, or nothing if that is the position itself.
    pub(super) fn order(&self) -> Result<VectorRef<'_, S, I>> {
        self.order.as_ref().map_or(self.sources.slice(..0), |order| Ok(order.view()))
    }

    /// A value for each edge, in the order of the lists.
    pub(super) fn by_position<'a, E: Element>(
        &self,
        name: &str,
        values: VectorRef<'a, S, E>,
    ) -> Result<Held<'a, S, E>> {
        self.ensure_fits(name, values, false)?;
        match &self.order {
            Some(order) => taken_elements(values, order.view()).map(Held::Owned),
            None => Ok(Held::Borrowed(values)),
        }
    }

    /// Gives each edge an id.
    pub fn with_edge_ids(self, ids: &impl AsVector<S, I>) -> Result<Self> {
        let ids = self.by_position("edge ids", ids.view().local())?.into_owned()?;
        Ok(Self { ids: Some(ids), ..self })
    }

    /// Makes this a typed graph, given the type of each edge. It sorts each node's edges by type.
    pub fn with_types(self, types: GraphTypes, of_edges: &impl AsVector<S, I>) -> Result<Self> {
        let operation = "edge types";
        let typed_nodes = types.node_offsets[types.node_offsets.len() - 1];
        ensure!(
            typed_nodes == self.nodes(),
            Shape,
            "the node types have {typed_nodes} nodes, and the graph {}",
            self.nodes()
        );
        let given = of_edges.view().local();
        let of_edges = self.by_position(operation, given)?.into_owned()?;
        Rule::within(operation, types.edge_types.len(), "edge types").check(given)?;
        let ends = types.edge_types.iter().flat_map(|&(from, to)| [from, from + 1, to, to + 1]);
        let ranges = Vector::from_vec(
            self.space(),
            ends.map(|t| I::from_usize(types.node_offsets[t])).collect(),
        )?;
        let flaws = mistyped_edge(&self.offsets, &self.sources, self.order()?, &of_edges, &ranges)
            .label("check edge types");
        match parallel_reduce(self.space(), self.nodes(), (Min, Min), flaws)? {
            (SOUND, SOUND) => Ok(Self { types: Some((types, of_edges)), ..self }),
            (SOUND, _) => self.sorted_by_type(types, &of_edges),
            (k, _) => bail!(
                Structure,
                "{operation}: the edge at position {k} is of type {}, which does not join its nodes' types",
                element_at(given, k)?
            ),
        }
    }

    /// By two stable sorts: by type, and then by receiver again.
    fn sorted_by_type(self, types: GraphTypes, of_edges: &Vector<S, I>) -> Result<Self> {
        let (_, by_type) = sorted_by_key(of_edges.view(), types.edge_types.len())?;
        let receivers = owners(self.offsets.view(), self.edges())?;
        let receivers = taken_elements(receivers.view(), by_type.view())?;
        let (_, by_receiver) = sorted_by_key(receivers.view(), self.nodes())?;
        let positions = taken_elements(by_type.view(), by_receiver.view())?;
        let moved = |values: &Vector<S, I>| taken_elements(values.view(), positions.view());
        Ok(Self {
            sources: moved(&self.sources)?,
            ids: self.ids.as_ref().map(moved).transpose()?,
            types: Some((types, moved(of_edges)?)),
            order: Some(self.order.as_ref().map(moved).transpose()?.unwrap_or(positions)),
            ..self
        })
    }

    /// Keeps a value for each node under `name`, in place of any that had it.
    pub fn with_node_attribute<E: Element>(
        mut self,
        name: &str,
        values: Vector<S, E>,
    ) -> Result<Self> {
        self.ensure_fits(&format!("values of {name:?}"), values.view(), true)?;
        self.node_attributes.insert(name.into(), (Box::new(values), E::NAME));
        Ok(self)
    }

    /// Keeps a value for each edge under `name`, in place of any that had it.
    pub fn with_edge_attribute<E: Element>(
        mut self,
        name: &str,
        values: Vector<S, E>,
    ) -> Result<Self> {
        self.ensure_fits(&format!("values of {name:?}"), values.view(), false)?;
        self.edge_attributes.insert(name.into(), (Box::new(values), E::NAME));
        Ok(self)
    }

    /// The nodes' values of that name, which must be of type `E`.
    pub fn node_attribute<E: Element>(&self, name: &str) -> Result<&Vector<S, E>> {
        attribute(&self.node_attributes, "node", name)
    }

    /// The edges' values of that name, which must be of type `E`.
    pub fn edge_attribute<E: Element>(&self, name: &str) -> Result<&Vector<S, E>> {
        attribute(&self.edge_attributes, "edge", name)
    }

    /// The space that holds the graph.
    pub fn space(&self) -> &S {
        self.offsets.space()
    }

    /// The number of nodes.
    pub fn nodes(&self) -> usize {
        self.offsets.len() - 1
    }

    /// The number of edges.
    pub fn edges(&self) -> usize {
        self.sources.len()
    }

    /// Where each node's edges start, and then where the last one's end.
    pub fn offsets(&self) -> &Vector<S, I> {
        &self.offsets
    }

    /// The source of the edge at each position in those lists.
    pub fn sources(&self) -> &Vector<S, I> {
        &self.sources
    }

    /// The id of the edge at each position, unless that is the position itself.
    pub fn edge_ids(&self) -> Option<&Vector<S, I>> {
        self.ids.as_ref().or(self.order.as_ref())
    }

    /// The types, if the graph has any.
    pub fn types(&self) -> Option<&GraphTypes> {
        self.types.as_ref().map(|types| &types.0)
    }
}

fn longest<S: Space, I: Index>(offsets: &Vector<S, I>) -> Result<usize> {
    Ok(offsets.to_vec()?.windows(2).map(|pair| (pair[1] - pair[0]).to_usize()).max().unwrap_or(0))
}

fn attribute<'a, S: Space, E: Element>(
    all: &'a Attributes,
    of: &str,
    name: &str,
) -> Result<&'a Vector<S, E>> {
    let Some((values, stored)) = all.get(name) else {
        bail!(
            InvalidArgument,
            "the graph has no {of} attribute {name:?}, only {:?}",
            all.keys().collect::<Vec<_>>()
        );
    };
    match values.downcast_ref() {
        Some(values) => Ok(values),
        None => {
            bail!(InvalidArgument, "the {of} attribute {name:?} is of {stored}, not {}", E::NAME)
        }
    }
}

impl<S: Space, I: Index> fmt::Debug for NeighbourGraph<S, I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("NeighbourGraph")
            .field("nodes", &self.nodes())
            .field("edges", &self.edges())
            .field("types", &self.types())
            .field("node_attributes", &self.node_attributes.keys())
            .field("edge_attributes", &self.edge_attributes.keys())
            .finish()
    }
}
