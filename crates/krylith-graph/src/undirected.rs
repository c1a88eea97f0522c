//! A pattern with the mirror image of each entry.

use krylith_core::algorithm::ensure_square;
use krylith_core::algorithm::graphs::{Rows, find, transposed};
use krylith_core::kernel::{All, Graph, Sum, Team, parallel_for, parallel_reduce};
use krylith_core::{CrsGraph, GraphRef, Index, Result, Space, kernel};

/// Whether each entry left of the diagonal has its image, and how many more there are than on the
/// right.
#[kernel]
fn mirror_lower<I: Index>(team: &mut Team, graph: &Graph<I>) -> (bool, i64) {
    let i = team.index();
    let columns = graph.columns(i);
    team.reduce(0..columns.len(), (All, Sum), |k| {
        let j = columns[k].to_usize();
        let is_mirrored = j >= i || find(graph.columns(j), i) < graph.columns(j).len();
        (is_mirrored, (j < i) as i64 - (j > i) as i64)
    })
}

/// Writes as much of the union of two sorted lists as fits, and returns its length.
#[kernel::function]
fn unite<I: Index>(a: &[I], b: &[I], union: &mut [I]) -> usize {
    let (mut i, mut j, mut len) = (0, 0, 0);
    while i < a.len() || j < b.len() {
        let least = if j == b.len() || (i < a.len() && a[i] < b[j]) { a[i] } else { b[j] };
        i += (i < a.len() && a[i] == least) as usize;
        j += (j < b.len() && b[j] == least) as usize;
        if len < union.len() {
            union[len] = least;
        }
        len += 1;
    }
    len
}

#[kernel]
fn measure_union<I: Index>(i: usize, length: &mut I, a: &Graph<I>, b: &Graph<I>) {
    let mut first = [I::ZERO];
    *length = I::from_usize(unite(a.columns(i), b.columns(i), &mut first[..]));
}

#[kernel]
fn list_union<I: Index>(i: usize, columns: &mut [I], a: &Graph<I>, b: &Graph<I>) {
    unite(a.columns(i), b.columns(i), columns);
}

/// A symmetric pattern: the caller's own if it is one, and otherwise its union with its transpose.
#[doc(hidden)]
#[expect(missing_debug_implementations, reason = "users never see it")]
pub enum Undirected<'a, S, I> {
    Given(GraphRef<'a, S, I>),
    Completed(CrsGraph<S, I>),
}

impl<'a, S: Space, I: Index> Undirected<'a, S, I> {
    pub fn of(operation: &str, graph: GraphRef<'a, S, I>) -> Result<Self> {
        ensure_square(operation, graph.shape())?;
        let space = graph.space();
        let n = graph.rows();
        let label = "undirected graph";
        let each = mirror_lower(graph).teams_for(graph).label(label);
        if parallel_reduce(space, n, (All, Sum), each)? == (true, 0) {
            return Ok(Self::Given(graph));
        }
        let image = transposed(graph)?;
        // SAFETY: the union of two valid rows is one, and has the length that was measured.
        unsafe {
            let rows = Rows::measured(space, (n, n), |lengths| {
                parallel_for(space, n, measure_union(lengths, graph, &image).label(label))
            })?;
            let mut columns = rows.zeros()?;
            parallel_for(
                space,
                n,
                list_union(rows.cut(0, &mut columns)?, graph, &image).label(label),
            )?;
            rows.into_graph(columns).map(Self::Completed)
        }
    }

    pub fn view(&self) -> GraphRef<'_, S, I> {
        match self {
            Self::Given(graph) => *graph,
            Self::Completed(graph) => graph.view(),
        }
    }
}
