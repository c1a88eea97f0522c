//! Greedy colouring in parallel (Jones and Plassmann, 1993).
//!
//! Each vertex has a *turn*, and takes the least colour that is free once all its neighbours with
//! earlier turns have theirs. The result is that of the serial algorithm in the order of the turns,
//! however the vertices are scheduled. Turns go by the logarithm of the degree, falling, and then
//! by chance, which keeps both the colours and the rounds few (Hasenplaugh, Kaler, Schardl and
//! Leiserson, 2014).

use krylith_core::algorithm::graphs::{positions, transposed};
use krylith_core::kernel::{
    Atomic, Graph, Max, Prefix, Scratch, Sum, parallel_for, parallel_reduce, parallel_scan,
};
use krylith_core::random::Stream;
use krylith_core::{GraphRef, Index, Result, Space, Vector, array, kernel};

use crate::Partition;
use crate::undirected::Undirected;

/// Which vertices must differ: those that one step leads to, and those that two do.
type Reach = [bool; 2];

#[kernel::function]
fn turn_of<I: Index>(graph: &Graph<I>, vertex: usize) -> u64 {
    let class = (graph.columns(vertex).len() as u64).leading_zeros() as u64;
    class << 57 | Stream::new(1).bits(vertex as u64) >> 7
}

#[kernel]
fn list_turns<I: Index>(_: usize, turn: &mut u64, vertex: &I, graph: &Graph<I>) {
    *turn = turn_of(graph, vertex.to_usize());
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
        } else if turns[other] < turns[vertex] || (turns[other] == turns[vertex] && other < vertex)
        {
            return false;
        }
    }
    true
}

/// Returns 1 if the vertex has to wait for another round: for a neighbour, or for room for more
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
) -> I {
    let vertex = vertex.to_usize();
    let near = first.columns(vertex);
    if reach[0] && !mark_taken(taken, vertex, near, colours, turns) {
        return I::ONE;
    }
    for k in 0..if reach[1] { near.len() } else { 0 } {
        if !mark_taken(taken, vertex, second.columns(near[k].to_usize()), colours, turns) {
            return I::ONE;
        }
    }
    for word in 0..taken.len() {
        if taken[word] != u64::MAX {
            colours[vertex]
                .store(I::from_usize(64 * word + (!taken[word]).trailing_zeros() as usize));
            return I::ZERO;
        }
    }
    I::ONE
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

/// Colours the rows of `first`. A second step goes on through `second`, and must lead back as often
/// as it leads there.
fn greedy<S: Space, I: Index>(
    [first, second]: [GraphRef<'_, S, I>; 2],
    reach: Reach,
) -> Result<Partition<S, I>> {
    let space = first.space();
    let n = first.rows();
    let label = "colouring";
    let turns_of = |vertices: &Vector<S, I>| -> Result<_> {
        let mut turns = Vector::zeros(space, vertices.len())?;
        parallel_for(space, turns.len(), list_turns(&mut turns, vertices, first).label(label))
            .map(|()| turns)
    };
    let mut colours = Vector::filled(space, n, !I::ZERO)?;
    let mut waiting = positions(space, n)?;
    let turns = turns_of(&waiting)?;
    let mut counts = waiting.zeros_like()?;
    let mut is_by_turn = false;
    let mut words = 4;
    while !waiting.is_empty() {
        let len = waiting.len();
        let taken = Scratch::new(words);
        let round =
            take_turn(&waiting, taken, &mut colours, &turns, first, second, reach).label(label);
        let left = parallel_scan(
            space,
            len,
            Sum,
            Prefix::Inclusive,
            round,
            &mut counts.slice_mut(..len)?,
        )?;
        let mut next = Vector::zeros(space, left.to_usize())?;
        parallel_for(space, len, keep_waiting(&waiting, &counts, &mut next).label(label))?;
        // The vertices' own order suits the caches. Where chains are long, that of the turns lets a
        // thread run down them.
        if !is_by_turn && next.len() > len - len / 16 {
            array::sort_by_key(&mut turns_of(&next)?, &mut next)?;
            is_by_turn = true;
        }
        // The first of those left waits for no neighbour.
        if next.len() == len {
            words *= 4;
        }
        waiting = next;
    }
    let count = parallel_reduce(space, n, Max, colours_up_to(&colours).label(label))?;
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
