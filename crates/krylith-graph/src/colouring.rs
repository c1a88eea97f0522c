//! Greedy colouring in parallel (Jones and Plassmann, 1993).
//!
//! Each vertex has a *turn*, and takes the least colour that is free once all its neighbours with
//! earlier turns have theirs. The result is that of the serial algorithm in the order of the turns,
//! however the vertices are scheduled. Turns go by the logarithm of the degree, falling, and then
//! by chance, which keeps both the colours and the rounds few (Hasenplaugh, Kaler, Schardl and
//! Leiserson, 2014).
//!
//! So the *hubs*, whose rows are long, have their turns before all others. On a GPU a team takes
//! each of them.

use krylith_core::algorithm::graphs::{positions, transposed};
use krylith_core::algorithm::{Capabilities, longest_row};
use krylith_core::kernel::{
    Atomic, Graph, Max, Min, Prefix, Scratch, Segment, Sum, Team, Unsynced, parallel_for,
    parallel_reduce, parallel_scan,
};
use krylith_core::random::Stream;
use krylith_core::{GraphRef, Index, Result, Space, Vector, array, kernel};

use crate::Partition;
use crate::undirected::Undirected;

/// Which vertices must differ: those that one step leads to, and those that two do.
type Reach = [bool; 2];

const LABEL: &str = "colouring";
/// The least degree of a hub. It is a power of two, where a class of turns starts.
pub(crate) const HUB: usize = 128;

#[kernel::function]
fn turn_of<I: Index>(graph: &Graph<I>, vertex: usize) -> u64 {
    let class = (graph.columns(vertex).len() as u64).leading_zeros() as u64;
    class << 57 | Stream::new(1).bits(vertex as u64) >> 7
}

#[kernel]
fn list_turns<I: Index>(_: usize, turn: &mut u64, vertex: &I, graph: &Graph<I>) {
    *turn = turn_of(graph, vertex.to_usize());
}

#[kernel::function]
fn comes_before(one: usize, other: usize, turns: &[u64]) -> bool {
    turns[one] < turns[other] || (turns[one] == turns[other] && one < other)
}

/// Gives a vertex the least colour that is not taken, if there is room for one.
#[kernel::function]
fn take_free_colour<I: Index>(vertex: usize, taken: &[u64], colours: &[Atomic<I>]) {
    for word in 0..taken.len() {
        if taken[word] != u64::MAX {
            let bit = (!taken[word]).trailing_zeros() as usize;
            colours[vertex].store(I::from_usize(64 * word + bit));
            return;
        }
    }
}

/// Marks the colours that `others` have, as far as there is room. Returns false, early, if `vertex`
/// must wait for one of them.
#[kernel::function]
fn mark_taken<I: Index>(
    taken: &mut [u64],
    vertex: usize,
    others: &[I],
    colours: &[Atomic<I>],
    turns: &[u64],
) -> bool {
    for k in 0..others.len() {
        let other = others[k].to_usize();
        let colour = colours[other].load();
        if colour >= I::ZERO {
            let bit = colour.to_usize();
            if bit / 64 < taken.len() {
                taken[bit / 64] |= 1 << (bit % 64);
            }
        } else if comes_before(other, vertex, turns) {
            return false;
        }
    }
    true
}

/// Colours a vertex, unless it has to wait for another round: for a neighbour, or for room for more
/// colours.
#[kernel]
fn take_turn<I: Index>(
    _: usize,
    vertex: &I,
    taken: &mut [u64],
    colours: &[Atomic<I>],
    turns: &[u64],
    first: &Graph<I>,
    second: &Graph<I>,
    reach: Reach,
) {
    let vertex = vertex.to_usize();
    if colours[vertex].load() >= I::ZERO {
        return;
    }
    let near = first.columns(vertex);
    if reach[0] && !mark_taken(taken, vertex, near, colours, turns) {
        return;
    }
    for k in 0..if reach[1] { near.len() } else { 0 } {
        if !mark_taken(taken, vertex, second.columns(near[k].to_usize()), colours, turns) {
            return;
        }
    }
    take_free_colour(vertex, taken, colours);
}

/// [`take_turn`] for a hub, at distance one. `passed` counts for each vertex the neighbours in
/// front of the first that it has waited for, so that no round looks at them again.
#[kernel]
fn take_turn_of_hub<I: Index>(
    team: &mut Team,
    vertex: &I,
    taken: &mut Segment<u64>,
    colours: &[Atomic<I>],
    passed: &[Unsynced<I>],
    turns: &[u64],
    graph: &Graph<I>,
) {
    let vertex = vertex.to_usize();
    if colours[vertex].load() >= I::ZERO {
        return;
    }
    let near = graph.columns(vertex);
    // SAFETY: only this team has the vertex.
    let resumed = unsafe { passed[vertex].read() }.to_usize();
    for start in (resumed..near.len()).step_by(HUB) {
        let awaited = team.reduce(start..near.len().min(start + HUB), Min, |k| {
            let other = near[k].to_usize();
            let waits = colours[other].load() < I::ZERO && comes_before(other, vertex, turns);
            if waits { k } else { usize::MAX }
        });
        if awaited != usize::MAX {
            // SAFETY: as above.
            unsafe { passed[vertex].write(I::from_usize(awaited)) };
            return;
        }
    }
    let marks = taken.atomics();
    team.for_each(0..near.len(), |k| {
        let colour = colours[near[k].to_usize()].load();
        if colour >= I::ZERO && colour.to_usize() / 64 < marks.len() {
            marks[colour.to_usize() / 64].fetch_or(1 << (colour.to_usize() % 64));
        }
    });
    take_free_colour(vertex, &taken[..], colours);
}

#[kernel]
fn is_waiting<I: Index>(_: usize, vertex: &I, colours: &[I], graph: &Graph<I>, least: usize) -> I {
    let vertex = vertex.to_usize();
    let is_chosen = least == 0 || graph.columns(vertex).len() >= least;
    if colours[vertex] < I::ZERO && is_chosen { I::ONE } else { I::ZERO }
}

/// `counts[k]` is how many of the vertices up to the `k`th are waiting.
#[kernel]
fn keep_waiting<I: Index>(k: usize, vertex: &I, counts: &[I], waiting: &[Atomic<I>]) {
    let place = if k == 0 { I::ZERO } else { counts[k - 1] };
    if counts[k] > place {
        waiting[place.to_usize()].store(*vertex);
    }
}

#[kernel]
fn colours_up_to<I: Index>(_: usize, colour: &I) -> usize {
    colour.to_usize() + 1
}

fn turns_of<S: Space, I: Index>(
    graph: GraphRef<'_, S, I>,
    vertices: &Vector<S, I>,
) -> Result<Vector<S, u64>> {
    let mut turns = Vector::zeros(graph.space(), vertices.len())?;
    let each = list_turns(&mut turns, vertices, graph).label(LABEL);
    parallel_for(graph.space(), vertices.len(), each).map(|()| turns)
}

/// A colouring under way.
struct Colouring<'a, S, I> {
    graph: GraphRef<'a, S, I>,
    /// Negative for a vertex that has none yet.
    colours: Vector<S, I>,
    counts: Vector<S, I>,
}

impl<S: Space, I: Index> Colouring<'_, S, I> {
    /// Those of `vertices` that have no colour, and at least `least` neighbours.
    fn waiting_among(&mut self, vertices: &Vector<S, I>, least: usize) -> Result<Vector<S, I>> {
        let Self { graph, colours, counts } = self;
        let (space, len) = (graph.space(), vertices.len());
        let each = is_waiting(vertices, &*colours, *graph, least).label(LABEL);
        let mut running = counts.slice_mut(..len)?;
        let left = parallel_scan(space, len, Sum, Prefix::Inclusive, each, &mut running)?;
        let mut waiting = Vector::zeros(space, left.to_usize())?;
        parallel_for(space, len, keep_waiting(vertices, &*counts, &mut waiting).label(LABEL))?;
        Ok(waiting)
    }

    /// Calls `round` with the waiting vertices, the words for their taken colours, and all colours,
    /// until none waits. They must wait for no other vertex.
    fn finish(
        &mut self,
        mut waiting: Vector<S, I>,
        mut round: impl FnMut(&Vector<S, I>, usize, &mut Vector<S, I>) -> Result<()>,
    ) -> Result<()> {
        /// A round takes a GPU less time than it takes to hear what is left.
        const ROUNDS_AT_ONCE: usize = 24;
        let rounds = if self.graph.space().is_massively_parallel() { ROUNDS_AT_ONCE } else { 1 };
        let mut is_by_turn = false;
        let mut words = 4;
        while !waiting.is_empty() {
            let len = waiting.len();
            (0..rounds.min(len)).try_for_each(|_| round(&waiting, words, &mut self.colours))?;
            waiting = self.waiting_among(&waiting, 0)?;
            // The vertices' own order suits the caches. Where chains are long, that of the turns
            // lets a thread run down them.
            if !is_by_turn && waiting.len() > len - len / 16 {
                array::sort_by_key(&mut turns_of(self.graph, &waiting)?, &mut waiting)?;
                is_by_turn = true;
            }
            // The first of those left waits for no neighbour.
            if waiting.len() == len {
                words *= 4;
            }
        }
        Ok(())
    }
}

/// Colours the rows of `first`. A second step goes on through `second`, and must lead back as often
/// as it leads there.
fn greedy<S: Space, I: Index>(
    [first, second]: [GraphRef<'_, S, I>; 2],
    reach: Reach,
) -> Result<Partition<S, I>> {
    let (space, n) = (first.space(), first.rows());
    let vertices = positions(space, n)?;
    let turns = turns_of(first, &vertices)?;
    let (colours, counts) = (Vector::filled(space, n, !I::ZERO)?, vertices.zeros_like()?);
    let mut colouring = Colouring { graph: first, colours, counts };
    if space.uses_gpu_algorithms() && !reach[1] && longest_row(first) >= HUB {
        let (hubs, mut passed) = (colouring.waiting_among(&vertices, HUB)?, vertices.zeros_like()?);
        colouring.finish(hubs, |hubs, words, colours| {
            let taken = Scratch::new(words);
            let round = take_turn_of_hub(hubs, taken, colours, &mut passed, &turns, first);
            parallel_for(space, hubs.len(), round.label(LABEL))
        })?;
    }
    colouring.finish(vertices, |waiting, words, colours| {
        let round = take_turn(waiting, Scratch::new(words), colours, &turns, first, second, reach);
        parallel_for(space, waiting.len(), round.label(LABEL))
    })?;
    let colours = colouring.colours;
    let count = parallel_reduce(space, n, Max, colours_up_to(&colours).label(LABEL))?;
    Partition::new(colours, count)
}

/// Gives neighbours different colours. It takes at most one more than the largest degree.
///
/// # Errors
///
/// `Shape` unless the graph is square.
#[doc(alias = "color")]
pub fn colour<'a, S: Space, I: Index>(
    graph: impl Into<GraphRef<'a, S, I>>,
) -> Result<Partition<S, I>> {
    greedy([Undirected::of("colour", graph.into())?.view(); 2], [true, false])
}

/// Gives different colours to neighbours, and to vertices that share one. Its time grows with the
/// sum of the squared degrees.
///
/// # Errors
///
/// `Shape` unless the graph is square.
#[doc(alias = "color2")]
pub fn colour2<'a, S: Space, I: Index>(
    graph: impl Into<GraphRef<'a, S, I>>,
) -> Result<Partition<S, I>> {
    greedy([Undirected::of("colour2", graph.into())?.view(); 2], [true, true])
}

/// Gives different colours to rows that share a column. The pattern may have any shape. Its time
/// grows with the sum of the squared lengths of the columns.
pub fn colour_rows<'a, S: Space, I: Index>(
    graph: impl Into<GraphRef<'a, S, I>>,
) -> Result<Partition<S, I>> {
    let graph = graph.into();
    greedy([graph, transposed(graph)?.view()], [false, true])
}

/// Gives different colours to columns that share a row. One finite difference for each colour then
/// gives a whole Jacobian. Its time grows with the sum of the squared lengths of the rows.
///
/// ```
/// use krylith::prelude::*;
///
/// let a: CrsMatrix<_, f64> = krylith::io::generate(&Threads::new()?, "poisson2d:50")?;
/// assert!(krylith::graph::colour_columns(a.graph())?.count() <= 13);
/// # Ok::<(), krylith::Error>(())
/// ```
pub fn colour_columns<'a, S: Space, I: Index>(
    graph: impl Into<GraphRef<'a, S, I>>,
) -> Result<Partition<S, I>> {
    let graph = graph.into();
    greedy([transposed(graph)?.view(), graph], [false, true])
}
