//! Counting triangles. With each edge directed at the end of greater degree, no vertex has more
//! than `√(2·edges)` leaving it, and each triangle has one corner with two (Schank and Wagner,
//! 2005).

use krylith_core::algorithm::graphs::Rows;
use krylith_core::kernel::{Graph, Sum, parallel_for, parallel_reduce};
use krylith_core::{GraphRef, Index, Result, Space, kernel};

use crate::undirected::Undirected;

#[kernel::function]
fn leads<I: Index>(graph: &Graph<I>, from: usize, to: usize) -> bool {
    let (ours, theirs) = (graph.columns(from).len(), graph.columns(to).len());
    ours < theirs || (ours == theirs && from < to)
}

#[kernel]
fn measure_leaving<I: Index>(vertex: usize, length: &mut I, graph: &Graph<I>) {
    let near = graph.columns(vertex);
    for k in 0..near.len() {
        *length += I::from_usize(leads(graph, vertex, near[k].to_usize()) as usize);
    }
}

#[kernel]
fn list_leaving<I: Index>(vertex: usize, ends: &mut [I], graph: &Graph<I>) {
    let near = graph.columns(vertex);
    let mut len = 0;
    for k in 0..near.len() {
        if leads(graph, vertex, near[k].to_usize()) {
            ends[len] = near[k];
            len += 1;
        }
    }
}

#[kernel]
fn count_from<I: Index>(vertex: usize, directed: &Graph<I>) -> u64 {
    let ours = directed.columns(vertex);
    let mut count = 0;
    for k in 0..ours.len() {
        let theirs = directed.columns(ours[k].to_usize());
        let (mut i, mut j) = (0, 0);
        while i < ours.len() && j < theirs.len() {
            let a = ours[i];
            let b = theirs[j];
            count += (a == b) as u64;
            i += (a <= b) as usize;
            j += (b <= a) as usize;
        }
    }
    count
}

/// The number of sets of three vertices that are all neighbours.
pub fn count_triangles<'a, S: Space, I: Index>(
    graph: impl Into<GraphRef<'a, S, I>>,
) -> Result<u64> {
    let undirected = Undirected::of("count_triangles", graph.into())?;
    let graph = undirected.view();
    let space = graph.space();
    let n = graph.rows();
    let label = "triangles";
    // SAFETY: each row keeps some of its columns, in order, and as many as were measured.
    let directed = unsafe {
        let rows = Rows::measured(space, (n, n), |lengths| {
            parallel_for(space, n, measure_leaving(lengths, graph).label(label))
        })?;
        let mut ends = rows.zeros()?;
        parallel_for(space, n, list_leaving(rows.cut(0, &mut ends)?, graph).label(label))?;
        rows.into_graph(ends)?
    };
    parallel_reduce(space, n, Sum, count_from(&directed).label(label))
}
