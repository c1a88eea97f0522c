//! Orders of the unknowns that suit factorisations. They are serial, so a pattern on a device is
//! copied to the host, and the order back.

use krylith_core::algorithm::{Capabilities, ThreadTeam, alloc, ensure_square};
use krylith_core::{GraphRef, Index, Result, Space, Vector};

use crate::undirected::Undirected;

/// Breadth-first searches that visit the neighbours of each vertex by rising degree.
struct Searches<I> {
    offsets: Vec<I>,
    columns: Vec<I>,
    is_listed: Vec<bool>,
    /// The vertices of all searches that have not been undone.
    list: Vec<I>,
}

impl<I: Index> Searches<I> {
    fn new<S: Space>(team: &(dyn ThreadTeam + 'static), graph: GraphRef<'_, S, I>) -> Result<Self> {
        let (offsets, columns) = (graph.offsets().to_vec()?, graph.columns().to_vec()?);
        let is_listed = alloc::filled(team, graph.rows(), false)?;
        Ok(Self { offsets, columns, is_listed, list: alloc::with_capacity(graph.rows())? })
    }

    /// Lists the component of `start`. Returns the number of levels, and a vertex of least degree
    /// in the last.
    fn run(&mut self, start: I) -> (usize, I) {
        let Self { offsets, columns, is_listed, list } = self;
        let entries = |vertex: I| {
            offsets[vertex.to_usize()].to_usize()..offsets[vertex.to_usize() + 1].to_usize()
        };
        let by_degree = |&vertex: &I| (entries(vertex).len(), vertex);
        let mut level = list.len()..list.len() + 1;
        let mut depth = 1;
        is_listed[start.to_usize()] = true;
        list.push(start);
        loop {
            for place in level.clone() {
                let first = list.len();
                let near = &columns[entries(list[place])];
                list.extend(
                    near.iter()
                        .filter(|other| !std::mem::replace(&mut is_listed[other.to_usize()], true)),
                );
                list[first..].sort_unstable_by_key(by_degree);
            }
            if level.end == list.len() {
                return (depth, list[level].iter().copied().min_by_key(by_degree).unwrap_or(start));
            }
            (level, depth) = (level.end..list.len(), depth + 1);
        }
    }

    fn undo_from(&mut self, place: usize) {
        self.list.drain(place..).for_each(|vertex| self.is_listed[vertex.to_usize()] = false);
    }
}

/// An order with a narrow band (Cuthill and McKee, 1969), from a vertex at the rim of each
/// component (George and Liu, 1979). Element `k` is the old number of the new unknown `k`. It is
/// found on the host.
///
/// ```
/// use krylith::prelude::*;
///
/// let space = Threads::new()?;
/// let path: CrsMatrix<_, f64> = CrsMatrix::from_triplets(&space, (4, 4), &[0, 3, 1], &[3, 1, 2], &[1.0; 3])?;
/// let order = krylith::graph::reverse_cuthill_mckee(path.graph())?;
/// let banded = sparse::permute(&path, Some(order.view()), Some(order.view()))?;
/// assert!(banded.entries().all(|(i, j, _)| i.abs_diff(j) == 1));
/// # Ok::<(), krylith::Error>(())
/// ```
///
/// # Errors
///
/// `Shape` unless the graph is square.
#[doc(alias = "rcm")]
pub fn reverse_cuthill_mckee<'a, S: Space, I: Index>(
    graph: impl Into<GraphRef<'a, S, I>>,
) -> Result<Vector<S, I>> {
    /// The rim is nearly always found in two or three.
    const MOST_RESTARTS: usize = 8;
    let graph = graph.into();
    let team = graph.space().host_threads();
    let mut searches = Searches::new(team, Undirected::of("reverse_cuthill_mckee", graph)?.view())?;
    for vertex in 0..graph.rows() {
        if searches.is_listed[vertex] {
            continue;
        }
        let first = searches.list.len();
        let (mut depth, mut far) = searches.run(I::from_usize(vertex));
        for _ in 0..MOST_RESTARTS {
            searches.undo_from(first);
            match searches.run(far) {
                deeper if deeper.0 > depth => (depth, far) = deeper,
                _ => break,
            }
        }
    }
    searches.list.reverse();
    Vector::from_vec(graph.space(), searches.list)
}

/// An order in which a factorisation fills in little (Amestoy, Davis and Duff, 1996). Element `k`
/// is the old number of the new unknown `k`. It is found on the host, and needs the default feature
/// `faer`.
///
/// # Errors
///
/// `Shape` unless the graph is square, and `Unsupported` without the feature `faer`.
#[doc(alias = "amd")]
pub fn approximate_minimum_degree<'a, S: Space, I: Index>(
    graph: impl Into<GraphRef<'a, S, I>>,
) -> Result<Vector<S, I>> {
    let graph = graph.into();
    ensure_square("approximate_minimum_degree", graph.shape())?;
    let widened = |indices: Vec<I>| {
        alloc::from_fn(graph.space().host_threads(), indices.len(), |k| indices[k].to_usize())
    };
    let order =
        minimum_degree(&widened(graph.offsets().to_vec()?)?, &widened(graph.columns().to_vec()?)?)?;
    Vector::from_fn(graph.space(), order.len(), |k| I::from_usize(order[k]))
}

#[cfg(feature = "faer")]
fn minimum_degree(offsets: &[usize], columns: &[usize]) -> Result<Vec<usize>> {
    krylith_faer::minimum_degree(offsets, columns)
        .or_else(|_| krylith_core::bail!(OutOfMemory, "approximate_minimum_degree: out of memory"))
}

#[cfg(not(feature = "faer"))]
fn minimum_degree(_: &[usize], _: &[usize]) -> Result<Vec<usize>> {
    krylith_core::bail!(
        Unsupported,
        "approximate_minimum_degree: this needs krylith's feature `faer`"
    )
}
