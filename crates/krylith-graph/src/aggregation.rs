//! Independent sets at distance two (Bell, Dalton and Olson, 2012), and the aggregates around them
//! (Kelley and Rajamanickam, 2022).
//!
//! In each round every undecided vertex draws a ticket, and joins the set if its own is the least
//! within two steps. Each kernel reads what the one before it wrote, so no schedule changes the
//! result. Nor do rounds after the last, so a GPU is given enough of them at once.

use krylith_core::algorithm::{Capabilities, Pending, reduce_later};
use krylith_core::kernel::{
    Any, Atomic, Graph, Max, Min, Prefix, Sum, Team, parallel_for, parallel_scan,
};
use krylith_core::random::Stream;
use krylith_core::{GraphRef, Index, Result, Space, Vector, kernel};

use crate::Partition;
use crate::undirected::Undirected;

/// The state of a vertex in the set. Tickets lie between this and [`ABSENT`].
const IN: u64 = 0;
/// What a vertex that is left out of the graph passes on.
const ABSENT: u64 = u64::MAX - 1;
/// The state of a vertex that is not in the set, and what a neighbour of one that is passes on.
const OUT: u64 = u64::MAX;

/// A vertex's random priority. The low bits are the vertex, so no two are equal.
#[kernel::function]
fn ticket(vertex: usize, vertices: usize, round: u64) -> u64 {
    let low_bits = u64::MAX >> (vertices as u64).leading_zeros();
    1 + ((Stream::new(round).bits(vertex as u64) >> 1) & !low_bits | vertex as u64)
}

#[kernel]
fn enter<I: Index>(vertex: usize, state: &mut u64, passed: &mut u64, roots: &[I]) {
    (*state, *passed) =
        if roots[vertex] < I::ZERO { (ticket(vertex, roots.len(), 0), IN) } else { (OUT, ABSENT) };
}

#[kernel]
fn pass_least<I: Index>(team: &mut Team, passed: &mut u64, states: &[u64], graph: &Graph<I>) {
    if *passed < ABSENT {
        let near = graph.columns(team.index());
        let least = team.reduce(0..near.len(), Min, |k| states[near[k].to_usize()]);
        let least = least.min(states[team.index()]);
        *passed = if least == IN { OUT } else { least };
    }
}

#[kernel]
fn decide<I: Index>(
    team: &mut Team,
    state: &mut u64,
    passed: &[u64],
    graph: &Graph<I>,
    round: u64,
) {
    if *state == IN || *state == OUT {
        return;
    }
    let vertex = team.index();
    let near = graph.columns(vertex);
    let (least, most) = team.reduce(0..near.len(), (Min, Max), |k| {
        let other = passed[near[k].to_usize()];
        (other, other)
    });
    let (least, most) = (least.min(passed[vertex]), most.max(passed[vertex]));
    *state = if most == OUT {
        OUT
    } else if least == *state {
        IN
    } else {
        ticket(vertex, passed.len(), round)
    };
}

#[kernel]
fn is_undecided(_: usize, state: &u64) -> bool {
    *state != IN && *state != OUT
}

/// A search for an independent set among the vertices that have no aggregate yet.
struct Search<'a, S> {
    states: Vector<S, u64>,
    /// The least state within one step.
    passed: Vector<S, u64>,
    is_unfinished: Pending<'a, bool>,
}

impl<'a, S: Space> Search<'a, S> {
    /// Takes so many rounds and does not wait, or else as many as the search needs.
    fn run<I: Index>(
        graph: GraphRef<'a, S, I>,
        roots: &Vector<S, I>,
        rounds: Option<u64>,
    ) -> Result<Self> {
        let space = graph.space();
        let n = graph.rows();
        let label = "independent set";
        let (mut states, mut passed) = (Vector::zeros(space, n)?, Vector::zeros(space, n)?);
        parallel_for(space, n, enter(&mut states, &mut passed, roots).label(label))?;
        let check = |states: &_| reduce_later(space, n, Any, is_undecided(states).label(label));
        for round in 1..=rounds.unwrap_or(u64::MAX) {
            let each = pass_least(&mut passed, &states, graph).teams_for(graph);
            parallel_for(space, n, each.label(label))?;
            let each = decide(&mut states, &passed, graph, round).teams_for(graph);
            parallel_for(space, n, each.label(label))?;
            if rounds.is_none() && !check(&states)?.wait()? {
                return Ok(Self { states, passed, is_unfinished: Pending::ready(false) });
            }
        }
        Ok(Self { is_unfinished: check(&states)?, states, passed })
    }
}

#[kernel]
fn is_in<I: Index>(_: usize, state: &u64) -> I {
    if *state == IN { I::ONE } else { I::ZERO }
}

#[kernel]
fn list_set<I: Index>(vertex: usize, state: &u64, place: &I, set: &[Atomic<I>]) {
    if *state == IN {
        set[place.to_usize()].store(I::from_usize(vertex));
    }
}

/// A maximal set of vertices that are more than two steps apart, rising. Every other vertex is
/// within two steps of one.
pub fn independent_set2<'a, S: Space, I: Index>(
    graph: impl Into<GraphRef<'a, S, I>>,
) -> Result<Vector<S, I>> {
    let graph = Undirected::of("independent_set2", graph.into())?;
    let space = graph.view().space();
    let n = graph.view().rows();
    let label = "independent set";
    let mut places = Vector::filled(space, n, !I::ZERO)?;
    let states = Search::run(graph.view(), &places, None)?.states;
    let count = parallel_scan(
        space,
        n,
        Sum,
        Prefix::Exclusive,
        is_in::<S, I>(&states).label(label),
        &mut places,
    )?;
    let mut set = Vector::zeros(space, count.to_usize())?;
    parallel_for(space, n, list_set(&states, &places, &mut set).label(label)).map(|()| set)
}

/// Whether a vertex is in the set, and had at least `fewest` neighbours in its search.
#[kernel::function]
fn is_root<I: Index>(
    vertex: usize,
    states: &[u64],
    passed: &[u64],
    graph: &Graph<I>,
    fewest: usize,
) -> bool {
    if states[vertex] != IN {
        return false;
    }
    let near = graph.columns(vertex);
    let (mut k, mut found) = (0, 0);
    while found < fewest && k < near.len() {
        found += (near[k].to_usize() != vertex && passed[near[k].to_usize()] != ABSENT) as usize;
        k += 1;
    }
    found == fewest
}

#[kernel]
fn join_root<I: Index>(
    team: &mut Team,
    root: &mut I,
    states: &[u64],
    passed: &[u64],
    graph: &Graph<I>,
    fewest: usize,
) {
    if *root >= I::ZERO {
        return;
    }
    let vertex = team.index();
    let near = graph.columns(vertex);
    if is_root(vertex, states, passed, graph, fewest) {
        *root = I::from_usize(vertex);
        return;
    }
    // Roots are more than two steps apart, so there is at most one, unless an edge has no image.
    let found = team.reduce(0..near.len(), Min, |k| {
        let candidate = near[k].to_usize();
        if is_root(candidate, states, passed, graph, fewest) { candidate } else { usize::MAX }
    });
    if found != usize::MAX {
        *root = I::from_usize(found);
    }
}

#[kernel]
fn count_members<I: Index>(_: usize, root: &I, sizes: &[Atomic<I>]) {
    if *root >= I::ZERO {
        sizes[root.to_usize()].add(I::ONE);
    }
}

/// A vertex that is left over takes the aggregate to which it has the most edges, and of equals the
/// smallest. Only an unfinished search leaves one with no choice, and it then stays alone.
#[kernel]
fn join_closest<I: Index>(
    team: &mut Team,
    root: &mut I,
    roots: &[I],
    sizes: &[I],
    graph: &Graph<I>,
) {
    // Each costs a look at all neighbours.
    const MOST_CANDIDATES: usize = 32;
    let vertex = team.index();
    let near = graph.columns(vertex);
    let mut best = roots[vertex];
    let (mut tried, mut most_edges) = (0, 0usize);
    for k in 0..if best < I::ZERO { near.len() } else { 0 } {
        let candidate = roots[near[k].to_usize()];
        if candidate < I::ZERO || candidate == best {
            continue;
        }
        let edges =
            team.reduce(0..near.len(), Sum, |l| (roots[near[l].to_usize()] == candidate) as usize);
        if edges > most_edges
            || (edges == most_edges && sizes[candidate.to_usize()] < sizes[best.to_usize()])
        {
            (best, most_edges) = (candidate, edges);
        }
        tried += 1;
        if tried == MOST_CANDIDATES || 2 * most_edges > near.len() {
            break;
        }
    }
    *root = if best < I::ZERO { I::from_usize(vertex) } else { best };
}

/// Connected groups of vertices, for coarsening. Each has a root that all its vertices are within
/// two steps of, and only a vertex with no neighbour is alone.
///
/// ```
/// use krylith::prelude::*;
///
/// let a: CrsMatrix<_, f64> = krylith::io::generate(&Threads::new()?, "poisson3d:12")?;
/// let p = krylith::graph::aggregate(a.graph())?.indicator()?;
/// let coarse = krylith::galerkin(Op::Transpose, &p, &a, &p)?;
/// assert!(coarse.rows() < a.rows() / 5);
/// # Ok::<(), krylith::Error>(())
/// ```
///
/// # Errors
///
/// `Shape` unless the graph is square.
pub fn aggregate<'a, S: Space, I: Index>(
    graph: impl Into<GraphRef<'a, S, I>>,
) -> Result<Partition<S, I>> {
    aggregate_rows(Undirected::of("aggregate", graph.into())?.view())
}

/// [`aggregate`], where a vertex's neighbours are the columns of its own row. It suits a square
/// pattern that is known to be symmetric, or nearly so.
#[doc(hidden)]
pub fn aggregate_rows<S: Space, I: Index>(graph: GraphRef<'_, S, I>) -> Result<Partition<S, I>> {
    if graph.space().is_massively_parallel() {
        // Meshes and power-law graphs take 8 rounds with 10⁴ vertices, and 11 with 10⁶.
        let rounds = 8 + u64::from(graph.rows().max(1).ilog2()) / 4;
        if let (partition, true) = aggregate_in_rounds(graph, Some(rounds))? {
            return Ok(partition);
        }
    }
    Ok(aggregate_in_rounds(graph, None)?.0)
}

/// The aggregates, and whether the rounds of [`Search::run`] sufficed.
fn aggregate_in_rounds<S: Space, I: Index>(
    graph: GraphRef<'_, S, I>,
    rounds: Option<u64>,
) -> Result<(Partition<S, I>, bool)> {
    let space = graph.space();
    let n = graph.rows();
    let label = "aggregate";
    let mut roots = Vector::filled(space, n, !I::ZERO)?;
    let mut search = |fewest| {
        let Search { states, passed, is_unfinished } = Search::run(graph, &roots, rounds)?;
        let each = join_root(&mut roots, &states, &passed, graph, fewest).teams_for(graph);
        parallel_for(space, n, each.label(label)).map(|()| is_unfinished)
    };
    // The gaps between the first aggregates get their own, where those would have four vertices.
    let (first, gaps) = (search(0)?, search(3)?);
    let (mut sizes, mut all_roots) = (roots.zeros_like()?, roots.zeros_like()?);
    parallel_for(space, n, count_members(&roots, &mut sizes).label(label))?;
    let each = join_closest(&mut all_roots, &roots, &sizes, graph).teams_for(graph);
    parallel_for(space, n, each.label(label))?;
    let partition = Partition::from_roots(&all_roots)?;
    Ok((partition, !(first.wait()? || gaps.wait()?)))
}

#[cfg(test)]
mod tests {
    use krylith_core::CrsGraph;
    use krylith_host::Serial;

    use super::*;

    #[test]
    fn too_few_rounds_are_noticed_and_more_change_nothing() -> Result<()> {
        const N: i32 = 2000;
        let columns = (0..N).flat_map(|i| [(i + N - 1) % N, (i + 1) % N].map(|j| (i, j)));
        let mut edges: Vec<_> = columns.collect();
        edges.sort_unstable();
        let (offsets, columns) =
            ((0..=N).map(|i| 2 * i).collect(), edges.iter().map(|edge| edge.1).collect());
        let ring =
            CrsGraph::<_, i32>::from_parts(&Serial::new()?, (N as _, N as _), offsets, columns)?;
        let labels = |rounds| -> Result<_> {
            let (partition, is_finished) = aggregate_in_rounds(ring.view(), rounds)?;
            Ok((partition.labels().to_vec()?, is_finished))
        };
        assert!(!labels(Some(1))?.1);
        assert_eq!(labels(Some(30))?, labels(None)?);
        Ok(())
    }
}
