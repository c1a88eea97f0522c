//! Greedy aggregation (Vaněk, Mandel and Brezina, 1996).

use krylith_core::algorithm::{Capabilities, alloc, ensure_square};
use krylith_core::{GraphRef, Index, Result, Space, Vector};

use crate::Partition;

/// Groups for coarsening like those of [`aggregate`](crate::aggregate), from one thread on the
/// host, to which the pattern is copied. They pack a mesh more tightly, and on a few cores come
/// several times as fast.
///
/// A vertex's neighbours are here the columns of its own row. One whose neighbours are all free
/// takes them, and each that is left over joins the group that has most of its neighbours.
pub fn aggregate_in_order<'a, S: Space, I: Index>(
    graph: impl Into<GraphRef<'a, S, I>>,
) -> Result<Partition<S, I>> {
    let graph = graph.into();
    ensure_square("aggregate_in_order", graph.shape())?;
    let space = graph.space();
    let n = graph.rows();
    let free = !I::ZERO;
    let team = space.host_threads();
    let [offsets, columns] = graph.to_host()?;
    let row = |i: usize| {
        columns[offsets[i].to_usize()..offsets[i + 1].to_usize()].iter().map(|j| j.to_usize())
    };
    let mut labels = alloc::filled(team, n, free)?;
    let mut count = 0;
    for i in 0..n {
        if labels[i] == free && row(i).all(|j| labels[j] == free) && row(i).any(|j| j != i) {
            row(i).chain([i]).for_each(|j| labels[j] = I::from_usize(count));
            count += 1;
        }
    }
    let mut all_labels = alloc::from_fn(team, n, |i| {
        /// Each costs a look at all neighbours.
        const MOST_CANDIDATES: usize = 32;
        if labels[i] != free {
            return labels[i];
        }
        let mut best = free;
        let mut most_edges = 0;
        for candidate in
            row(i).map(|j| labels[j]).filter(|&label| label != free).take(MOST_CANDIDATES)
        {
            let edges = if candidate == best {
                0
            } else {
                row(i).filter(|&j| labels[j] == candidate).count()
            };
            if edges > most_edges {
                (best, most_edges) = (candidate, edges);
            }
        }
        best
    })?;
    for label in all_labels.iter_mut().filter(|label| **label == free) {
        (*label, count) = (I::from_usize(count), count + 1);
    }
    Partition::new(Vector::from_vec(space, all_labels)?, count)
}
