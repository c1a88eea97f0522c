//! Choosing a fill-reducing order by the work that it predicts.

use krylith_core::algorithm::{DynSpace, alloc, longest_row};
use krylith_core::{AsVector, Index, Result, VectorRef};
use krylith_direct::Elimination;
use krylith_graph::{Undirected, approximate_minimum_degree, dissection_order};

#[derive(Clone, Copy)]
enum Ordering {
    MinimumDegree,
    Dissection { is_thorough: bool },
}

/// A copy on the host.
pub(super) fn on_host<I: Index>(order: VectorRef<'_, DynSpace, I>) -> Result<Vec<u32>> {
    alloc::collected(order.to_vec()?.iter().map(|old| old.to_usize() as u32))
}

/// The orderings to try. Each comes with the multiplications, for each entry of the graph, that the
/// best order so far must take for another to be worth finding.
///
/// Dissection wins on large meshes. Minimum degree takes less time, and wins on small graphs and on
/// networks, whose rows are very short or very uneven.
fn orderings<I: Index>(graph: &Undirected<'_, DynSpace, I>) -> [(Ordering, f64); 3] {
    const FEW_ENTRIES: usize = 300_000;
    let [quick, thorough] = [false, true].map(|is_thorough| Ordering::Dissection { is_thorough });
    let graph = graph.view();
    let mean = graph.nnz() as f64 / graph.rows() as f64;
    if graph.nnz() <= FEW_ENTRIES || mean < 4.5 || longest_row(graph) as f64 > 20.0 * mean {
        [(Ordering::MinimumDegree, 0.0), (quick, 3e3), (thorough, 6e4)]
    } else {
        [(quick, 0.0), (thorough, 6e4), (Ordering::MinimumDegree, 6e4)]
    }
}

/// The best of the orders that are worth finding.
pub(super) fn best_order<I: Index>(
    graph: &Undirected<'_, DynSpace, I>,
    eliminate: &dyn Fn(Vec<u32>) -> Result<Elimination>,
) -> Result<Elimination> {
    let mut best: Option<Elimination> = None;
    for (ordering, least_work) in orderings(graph) {
        let work = best.as_ref().map_or(f64::INFINITY, Elimination::multiplications);
        let found = match ordering {
            _ if work <= least_work * graph.view().nnz() as f64 => break,
            Ordering::MinimumDegree if !cfg!(feature = "faer") => continue,
            Ordering::MinimumDegree => on_host(approximate_minimum_degree(graph.view())?.view())?,
            Ordering::Dissection { is_thorough } => dissection_order(graph, is_thorough)?,
        };
        best = Some(eliminate(found)?).filter(|found| found.multiplications() < work).or(best);
    }
    Ok(best.expect("dissection needs no feature"))
}
