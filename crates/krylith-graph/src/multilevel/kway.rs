//! Parts of equal size with few edges between them, by recursive bisection.

use std::ops::Range;

use krylith_core::algorithm::{Capabilities, Work, alloc};
use krylith_core::{GraphRef, Index, Result, Space, Vector, ensure};

use super::edge_cut::{Balance, EdgeCut};
use super::weighted::{Subgraph, Weighted};
use crate::{Partition, Undirected};

const NAME: &str = "partition";

/// A subgraph, and the numbers of the parts that it is to become.
type Piece = (Subgraph, Range<usize>);

/// Cuts a piece in proportion to its two halves of parts. A side may miss its share by `tolerance`.
fn halve((subgraph, parts): &Piece, tolerance: f64) -> Result<[Piece; 2]> {
    let (len, middle) = (subgraph.graph.len(), parts.start.midpoint(parts.end));
    let target = (len as u64 * (middle - parts.start) as u64 / parts.len() as u64) as u32;
    // Each part keeps at least one vertex.
    let spare = target.saturating_sub((middle - parts.start) as u32);
    let balance = Balance { target, slack: spare.min((tolerance * f64::from(target)) as u32) };
    let sides = EdgeCut::of(&subgraph.graph, balance)?.sides;
    let side = |label: u8| subgraph.graph.subgraph(&subgraph.vertices, &sides, label);
    Ok([(side(0)?, parts.start..middle), (side(1)?, middle..parts.end)])
}

/// Divides the vertices into `count` parts that few edges join, as domains for ranks or for
/// overlapping subdomains. No part is more than about 3% larger than the mean.
///
/// It is found on the host's threads, and does not depend on their number.
///
/// ```
/// use krylith::prelude::*;
///
/// let space = Threads::new()?;
/// let a: CrsMatrix<_, f64> = krylith::io::generate(&space, "poisson2d:40")?;
/// let parts = krylith::graph::partition(a.graph(), 4)?;
/// let labels = parts.labels().as_slice();
/// // Four squares would cut 80 edges, each of which is stored twice.
/// assert!(a.entries().filter(|&(i, j, _)| labels[i] != labels[j]).count() <= 2 * 100);
/// # Ok::<(), krylith::Error>(())
/// ```
///
/// # Errors
///
/// `Shape` unless the graph is square, `InvalidArgument` unless `count` is at least 1 and at most
/// the number of vertices, and `IndexOverflow` if the graph does not fit 32-bit indices.
#[doc(alias("k-way", "METIS_PartGraphRecursive", "MatPartitioning"))]
pub fn partition<'a, S: Space, I: Index>(
    graph: impl Into<GraphRef<'a, S, I>>,
    count: usize,
) -> Result<Partition<S, I>> {
    const IMBALANCE: f64 = 0.03;
    let undirected = Undirected::of(NAME, graph.into())?;
    let (space, n) = (undirected.view().space().clone(), undirected.view().rows());
    ensure!(
        (1..=n.max(1)).contains(&count),
        InvalidArgument,
        "{NAME}: {n} vertices cannot be divided into {count} parts"
    );
    let graph = Weighted::of(NAME, undirected.view(), &|_| true)?;
    let work = Work(64 * graph.ends.len());
    let tolerance = IMBALANCE / f64::from(count.next_power_of_two().ilog2().max(1));
    let mut labels = alloc::repeated(I::ZERO, n)?;
    let mut pieces = vec![(Subgraph { graph, vertices: alloc::collected(0..n as u32)? }, 0..count)];
    while !pieces.is_empty() {
        for (subgraph, parts) in pieces.extract_if(.., |(_, parts)| parts.len() == 1) {
            subgraph.vertices.iter().for_each(|&v| labels[v as usize] = I::from_usize(parts.start));
        }
        let halves = space.host_threads().map(pieces, work, |piece| halve(&piece, tolerance));
        pieces = halves.into_iter().collect::<Result<Vec<_>>>()?.into_flattened();
    }
    Partition::new(Vector::from_vec(&space, labels)?, count)
}
