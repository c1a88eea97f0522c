//! Nested dissection (George, 1973): a small separator comes last, after the two parts that it
//! leaves, and each part is ordered in the same way.

use krylith_core::algorithm::{Capabilities, ThreadTeam, Work, alloc};
use krylith_core::{GraphRef, Index, Result, Space, Vector};

use super::leaf::order_leaf;
use super::separator::{SEPARATOR, Separation};
use super::weighted::{Subgraph, Weighted};
use crate::undirected::Undirected;

const NAME: &str = "nested_dissection";

/// A part of at most so many vertices is ordered by minimum degree.
const LEAF: usize = 200;

/// The graph to be ordered.
struct Whole {
    graph: Weighted,
    is_thorough: bool,
}

/// Some vertices of the whole graph, and the stretch of the order that they are to fill.
struct Part<'a> {
    subgraph: Subgraph,
    order: &'a mut [u32],
}

/// Places the separator of `graph`, and the sides that are small. Returns the other sides.
/// `vertices` has the number of each vertex in the `whole` graph.
fn dissect<'a>(
    whole: &Whole,
    graph: &Weighted,
    vertices: &[u32],
    mut order: &'a mut [u32],
) -> Result<Vec<Part<'a>>> {
    if graph.len() <= LEAF {
        return order_leaf(&whole.graph, vertices, order).map(|()| Vec::new());
    }
    let labels = Separation::of(graph, whole.is_thorough)?.labels;
    let mut parts = Vec::new();
    for label in 0..=SEPARATOR {
        let inside =
            || vertices.iter().zip(&labels).filter(|pair| *pair.1 == label).map(|pair| *pair.0);
        let order = order.split_off_mut(..inside().count()).expect("each vertex has a place");
        if label == SEPARATOR || order.len() == graph.len() {
            order.iter_mut().zip(inside()).for_each(|(place, vertex)| *place = vertex);
        } else if order.len() <= LEAF {
            order_leaf(&whole.graph, &alloc::collected(inside())?, order)?;
        } else {
            parts.push(Part { subgraph: graph.subgraph(vertices, &labels, label)?, order });
        }
    }
    Ok(parts)
}

impl<'a> Part<'a> {
    /// Returns the sides of a large part, for other threads to share. A small part is finished
    /// while it is in the cache.
    fn advance(self, whole: &Whole, is_small: bool) -> Result<Vec<Self>> {
        let sides = dissect(whole, &self.subgraph.graph, &self.subgraph.vertices, self.order)?;
        drop(self.subgraph);
        if !is_small {
            return Ok(sides);
        }
        sides.into_iter().try_for_each(|side| side.advance(whole, true).map(drop))?;
        Ok(Vec::new())
    }
}

/// The order of a graph's vertices.
fn order_vertices(team: &(dyn ThreadTeam + 'static), whole: &Whole) -> Result<Vec<u32>> {
    let vertices = alloc::collected(0..whole.graph.len() as u32)?;
    let mut order = alloc::repeated(0, whole.graph.len())?;
    let mut parts = dissect(whole, &whole.graph, &vertices, &mut order)?;
    while !parts.is_empty() {
        let small = whole.graph.len() / (4 * team.width());
        let advanced = team.map(parts, Work(64 * whole.graph.ends.len()), |part| {
            let is_small = part.subgraph.graph.len() <= small;
            part.advance(whole, is_small)
        });
        parts = advanced.into_iter().collect::<Result<Vec<_>>>()?.into_iter().flatten().collect();
    }
    Ok(order)
}

/// The `graph` must have no edges at the rows that are dense.
fn order_rows(
    team: &(dyn ThreadTeam + 'static),
    graph: Weighted,
    is_dense: &[bool],
    is_thorough: bool,
) -> Result<Vec<u32>> {
    let nodes = graph.indistinguishable()?;
    let mut compressed = graph.contracted(&nodes)?;
    compressed.edge_weights = Vec::new();
    drop(graph);
    let whole = Whole { graph: compressed, is_thorough };
    let starts = alloc::offsets(whole.graph.weights.iter().map(|&weight| weight as usize))?;
    let members = |node: u32| &nodes.members[starts[node as usize]..starts[node as usize + 1]];
    let sparse = order_vertices(team, &whole)?.into_iter().flat_map(members).copied();
    let dense = (0..is_dense.len() as u32).filter(|&i| is_dense[i as usize]);
    alloc::collected(sparse.filter(|&i| !is_dense[i as usize]).chain(dense))
}

/// An order in which a factorisation of a large mesh fills in least, by multilevel nested
/// dissection. Element `k` is the old number of the new unknown `k`. Dense rows come last, and rows
/// with the same pattern stay together.
///
/// It is found on the host's threads, and does not depend on their number.
///
/// ```
/// use krylith::prelude::*;
/// use krylith::{Direct, Factorisation, graph};
///
/// let space = Threads::new()?;
/// let a: CrsMatrix<_, f64> = krylith::io::generate(&space, "poisson2d:100")?;
/// let order = graph::nested_dissection(a.graph())?;
/// let factors = Direct::analyse_in_order(Factorisation::Cholesky, &a, &order)?;
/// assert!(factors.nnz() < 25 * a.rows()); // in its own order the band has 100 entries a row
/// # Ok::<(), krylith::Error>(())
/// ```
///
/// # Errors
///
/// `Shape` unless the graph is square, and `IndexOverflow` if it has 2³¹ rows or 2³² − 2 entries.
#[doc(alias("metis", "METIS_NodeND"))]
pub fn nested_dissection<'a, S: Space, I: Index>(
    graph: impl Into<GraphRef<'a, S, I>>,
) -> Result<Vector<S, I>> {
    let undirected = Undirected::of(NAME, graph.into())?;
    let order = dissection_order(&undirected, false)?;
    Vector::from_fn(undirected.view().space(), order.len(), |k| I::from_usize(order[k] as usize))
}

/// [`nested_dissection`], with its result left on the host. If it `is_thorough`, it takes about
/// three times as long, and mostly finds smaller separators.
#[doc(hidden)]
pub fn dissection_order<S: Space, I: Index>(
    graph: &Undirected<'_, S, I>,
    is_thorough: bool,
) -> Result<Vec<u32>> {
    let graph = graph.view();
    let (n, offsets) = (graph.rows(), graph.offsets().to_vec()?);
    let longest = 10 * n.isqrt().max(graph.nnz() / n.max(1));
    let is_long = |ends: &[I]| ends[1].to_usize() - ends[0].to_usize() > longest;
    let is_dense = alloc::collected(offsets.windows(2).map(is_long))?;
    let sparse = Weighted::of(NAME, graph, &|row| !is_dense[row])?;
    order_rows(graph.space().host_threads(), sparse, &is_dense, is_thorough)
}
