//! Connected components, by a union-find that takes no locks (Jaiganesh and Burtscher, 2018).
//!
//! A vertex's parent is never greater than itself, so each tree ends up rooted in its least vertex
//! on any schedule.

use krylith_core::algorithm::graphs::positions;
use krylith_core::kernel::{Atomic, Graph, parallel_for};
use krylith_core::{GraphRef, Index, Result, Space, kernel};

use crate::Partition;
use krylith_core::algorithm::ensure_square;

/// Finds the root, with path halving. Any ancestor serves as a parent, so a store that comes late
/// does no harm.
#[kernel::function]
fn root_of<I: Index>(parents: &[Atomic<I>], start: I) -> I {
    let mut vertex = start;
    let mut parent = parents[start.to_usize()].load();
    while parent != vertex {
        let grandparent = parents[parent.to_usize()].load();
        if grandparent != parent {
            parents[vertex.to_usize()].store(grandparent);
        }
        (vertex, parent) = (parent, grandparent);
    }
    vertex
}

#[kernel]
fn link_neighbours<I: Index>(vertex: usize, parents: &[Atomic<I>], graph: &Graph<I>) {
    let near = graph.columns(vertex);
    let mut ours = I::from_usize(vertex);
    for k in 0..near.len() {
        let mut theirs = near[k];
        loop {
            let (a, b) = (root_of(parents, ours), root_of(parents, theirs));
            (ours, theirs) = (a.min(b), a.max(b));
            if a == b || parents[theirs.to_usize()].compare_exchange(theirs, ours) == theirs {
                break;
            }
        }
    }
}

#[kernel]
fn note_root<I: Index>(vertex: usize, root: &mut I, parents: &[Atomic<I>]) {
    *root = root_of(parents, I::from_usize(vertex));
}

/// The sets of vertices that paths join, numbered in the order of their least vertices.
///
/// # Errors
///
/// `Shape` unless the graph is square.
pub fn connected_components<'a, S: Space, I: Index>(
    graph: impl Into<GraphRef<'a, S, I>>,
) -> Result<Partition<S, I>> {
    let graph = graph.into();
    ensure_square("connected_components", graph.shape())?;
    let space = graph.space();
    let n = graph.rows();
    let label = "components";
    let mut parents = positions(space, n)?;
    parallel_for(space, n, link_neighbours(&mut parents, graph).label(label))?;
    let mut roots = parents.zeros_like()?;
    parallel_for(space, n, note_root(&mut roots, &mut parents).label(label))?;
    Partition::from_roots(&roots)
}
