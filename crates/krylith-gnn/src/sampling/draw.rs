//! Drawing from each queried node's *pool*: its edges, or those of one type.
//!
//! | draw | method | time |
//! |---|---|---|
//! | uniform, of the whole pool | Floyd's; selection sampling for a large fanout | the fanout squared, or the pool |
//! | without replacement | the least of exponential numbers over the weights (Efraimidis and Spirakis, 2006) | the pool |
//! | with replacement | sorted points on the weights' running sum | the pool |
//! | layer-wise | the least of the sources' own numbers over the weights (Balın and Çatalyürek, 2023) | the pool; with replacement, times the fanout |

use krylith_core::algorithm::graphs::count_below;
use krylith_core::kernel::{Prefix, Segments, Sum, Value, parallel_for, parallel_scan};
use krylith_core::random::Stream;
use krylith_core::{AsVector, Index, Result, Space, Vector, ensure, kernel};

use super::neighbours::{Chosen, offsets_of};
use super::variates::{Dice, of_source, uniform};
use super::weights::{UNIT, quantised, rank_of_quotient};
use super::{Fanout, Query, Sampler};
use crate::array::Held;
use crate::elementary::exponential_quantile;
use crate::tiles::prefetch;

/// What [`Draw::edge_type`] is for a pool of all edges.
const EVERY_TYPE: usize = usize::MAX;

#[derive(Clone, Copy, Value)]
#[repr(C)]
struct Draw {
    dice: Dice,
    fanout: usize,
    replaces: bool,
    is_layer_wise: bool,
    /// The node that a query calls 0.
    first_node: usize,
    edge_type: usize,
}

/// The positions of a pool, and the times that its edges must lie between.
#[derive(Clone, Copy, Value)]
#[repr(C)]
struct Pool {
    start: usize,
    end: usize,
    latest: i64,
    earliest: i64,
    has_window: bool,
}

#[kernel::function]
fn pool_of<I: Index>(
    k: usize,
    node: usize,
    offsets: &[I],
    types: &[I],
    times: &[i64],
    windows: &[i64],
    draw: Draw,
) -> Pool {
    let (mut start, mut end) = (offsets[node].to_usize(), offsets[node + 1].to_usize());
    if draw.edge_type != EVERY_TYPE {
        let own = &types[start..end];
        (start, end) = (
            start + count_below(own, draw.edge_type),
            start + count_below(own, draw.edge_type + 1),
        );
    }
    let latest = if times.is_empty() { 0 } else { times[k] };
    let window = if windows.is_empty() { 0 } else { windows[k] };
    // A window that reaches before the first time there is excludes nothing.
    let has_window = !windows.is_empty() && (window <= 0 || latest >= i64::MIN + window);
    Pool { start, end, latest, earliest: latest.saturating_sub(window), has_window }
}

#[kernel::function]
fn is_timely(time: i64, pool: Pool) -> bool {
    time < pool.latest && (!pool.has_window || time > pool.earliest)
}

/// Zero for an edge that is not eligible. What the sampler lacks is empty.
#[kernel::function]
fn level_at<I: Index>(
    position: usize,
    pool: Pool,
    sources: &[I],
    levels: &[u32],
    node_times: &[i64],
    edge_times: &[i64],
) -> u32 {
    if (!edge_times.is_empty() && !is_timely(edge_times[position], pool))
        || (!node_times.is_empty() && !is_timely(node_times[sources[position].to_usize()], pool))
    {
        return 0;
    }
    if levels.is_empty() { UNIT } else { levels[position] }
}

/// Returns how many edges the node gets.
#[kernel]
fn count_eligible<I: Index>(
    k: usize,
    eligible: &mut u32,
    nodes: &[I],
    times: &[i64],
    windows: &[i64],
    offsets: &[I],
    sources: &[I],
    types: &[I],
    levels: &[u32],
    node_times: &[i64],
    edge_times: &[i64],
    draw: Draw,
) -> u64 {
    const AHEAD: usize = 16;
    if k + AHEAD < nodes.len() {
        prefetch(offsets, draw.first_node + nodes[k + AHEAD].to_usize(), 2);
    }
    let pool =
        pool_of(k, draw.first_node + nodes[k].to_usize(), offsets, types, times, windows, draw);
    let mut count = pool.end - pool.start;
    if levels.len() + node_times.len() + edge_times.len() > 0 {
        for position in pool.start..pool.end {
            count -=
                (level_at(position, pool, sources, levels, node_times, edge_times) == 0) as usize;
        }
    }
    *eligible = count as u32;
    (if draw.replaces && count > 0 { draw.fanout } else { count.min(draw.fanout) }) as u64
}

/// Distinct numbers below `len`, of which every set is as likely.
#[kernel::function]
fn draw_distinct<I: Index>(picks: &mut [I], start: usize, len: usize, stream: Stream) {
    let count = picks.len();
    if count * count <= 16 * len {
        for k in 0..count {
            let last = len - count + k;
            let pick = I::from_usize(start + stream.below(k as u64, last + 1));
            let mut is_taken = false;
            for earlier in 0..k {
                is_taken |= picks[earlier] == pick;
            }
            picks[k] = if is_taken { I::from_usize(start + last) } else { pick };
        }
    } else {
        let (mut taken, mut next) = (0, 0);
        while taken < count {
            picks[taken] = I::from_usize(start + next);
            taken += (stream.below(next as u64, len - next) < count - taken) as usize;
            next += 1;
        }
    }
}

/// Replaces the greatest element of a heap.
#[kernel::function]
fn replace_greatest(heap: &mut [u64], element: u64) {
    let mut hole = 0;
    while 2 * hole + 1 < heap.len() {
        let left = 2 * hole + 1;
        let child = left + (left + 1 < heap.len() && heap[left + 1] > heap[left]) as usize;
        if heap[child] <= element {
            break;
        }
        (heap[hole], hole) = (heap[child], child);
    }
    heap[hole] = element;
}

#[kernel::function]
fn fill_with_greatest(heap: &mut [u64]) {
    for k in 0..heap.len() {
        heap[k] = u64::MAX;
    }
}

/// Keeps the element if it is among the least so far.
#[kernel::function]
fn offer(heap: &mut [u64], element: u64) {
    if element < heap[0] {
        replace_greatest(heap, element);
    }
}

#[kernel]
fn draw_uniformly<I: Index>(
    k: usize,
    picks: &mut [I],
    node: &I,
    offsets: &[I],
    types: &[I],
    none: &[i64],
    draw: Draw,
) {
    let node = draw.first_node + node.to_usize();
    let pool = pool_of(k, node, offsets, types, none, none, draw);
    let len = pool.end - pool.start;
    let stream = stream_of(k, node, draw);
    if draw.replaces {
        for j in 0..picks.len() {
            picks[j] = I::from_usize(pool.start + stream.below(j as u64, len));
        }
    } else if picks.len() == len {
        for j in 0..len {
            picks[j] = I::from_usize(pool.start + j);
        }
    } else {
        draw_distinct(picks, pool.start, len, stream);
    }
}

/// Each place in a query has its own, so a node that is repeated is drawn afresh.
#[kernel::function]
fn stream_of(k: usize, node: usize, draw: Draw) -> Stream {
    draw.dice.first.fork(draw.edge_type as u64).fork(node as u64).fork(k as u64)
}

/// `heap` is as long as `picks`. A candidate in it is a key above a place in the pool.
#[kernel]
fn draw_by_weight<I: Index>(
    k: usize,
    picks: &mut [I],
    heap: &mut [u64],
    eligible: &u32,
    nodes: &[I],
    times: &[i64],
    windows: &[i64],
    offsets: &[I],
    sources: &[I],
    types: &[I],
    levels: &[u32],
    node_times: &[i64],
    edge_times: &[i64],
    draw: Draw,
) {
    let node = draw.first_node + nodes[k].to_usize();
    let count = picks.len();
    let pool = pool_of(k, node, offsets, types, times, windows, draw);
    let stream = stream_of(k, node, draw);
    if count == 0 {
        return;
    }
    fill_with_greatest(heap);
    if draw.replaces && !draw.is_layer_wise {
        let (mut greatest, mut total) = (0u32, 0u64);
        for position in pool.start..pool.end {
            greatest =
                greatest.max(level_at(position, pool, sources, levels, node_times, edge_times));
        }
        for position in pool.start..pool.end {
            total += quantised(
                level_at(position, pool, sources, levels, node_times, edge_times),
                greatest,
            );
        }
        for j in 0..count {
            offer(heap, stream.below(j as u64, total as usize) as u64);
        }
        // The points leave the heap from the greatest down, as the running sum falls past them.
        let mut position = pool.end;
        for j in (0..count).rev() {
            while total > heap[0] {
                position -= 1;
                total -= quantised(
                    level_at(position, pool, sources, levels, node_times, edge_times),
                    greatest,
                );
            }
            picks[j] = I::from_usize(position);
            replace_greatest(heap, 0);
        }
        return;
    }

    let takes_all = !draw.replaces && count == *eligible as usize;
    let mut taken = 0;
    for position in pool.start..pool.end {
        let level = level_at(position, pool, sources, levels, node_times, edge_times);
        let place = (position - pool.start) as u64;
        if level == 0 {
            continue;
        }
        if takes_all {
            (picks[taken], taken) = (I::from_usize(position), taken + 1);
            continue;
        }
        for copy in 0..if draw.replaces { count as u64 } else { 1 } {
            let number = match draw.is_layer_wise {
                true => of_source(draw.dice, sources[position].to_usize() as u64, copy),
                false => exponential_quantile(uniform(stream, place)),
            };
            offer(heap, (rank_of_quotient(number, level) as u64) << 32 | place);
        }
    }
    for j in taken..count {
        picks[j] = I::from_usize(pool.start + heap[j] as u32 as usize);
    }
}

/// Which edges of which nodes are drawn from.
#[derive(Clone, Copy)]
pub(super) struct Pools {
    pub(super) first_node: usize,
    pub(super) edge_type: Option<usize>,
}

impl<S: Space, I: Index> Sampler<'_, S, I> {
    /// The query must have been checked.
    pub(super) fn draw(
        &self,
        query: Query<'_, S, I>,
        pools: Pools,
        fanout: Fanout,
        dice: Dice,
    ) -> Result<Chosen<S, I>> {
        let graph = self.graph;
        let space = self.graph.space();
        let label = "sample";
        let nodes = query.nodes;
        let count = query.nodes.len();
        let (fanout, replaces) = match fanout {
            Fanout::All => (usize::MAX, false),
            Fanout::Count(fanout) => (fanout, self.replaces),
        };
        ensure!(
            !replaces || fanout.checked_mul(count).is_some(),
            IndexOverflow,
            "{label}: {fanout} edges for each of {count} nodes are too many"
        );
        let Pools { first_node, edge_type } = pools;
        let edge_type = edge_type.unwrap_or(EVERY_TYPE);
        let is_layer_wise = self.layers.is_some();
        let draw = Draw { dice, fanout, replaces, is_layer_wise, first_node, edge_type };

        let (no_times, no_levels) = (Vector::zeros(space, 0)?, Vector::zeros(space, 0)?);
        let [times, windows, node_times, edge_times] =
            [query.times, query.windows, self.node_times, self.edge_times.as_ref().map(Held::view)]
                .map(|times| times.unwrap_or(no_times.view()));
        let levels = self.levels.as_ref().map_or(&no_levels, |own| &own.levels);
        let (offsets, sources) = (&graph.offsets, &graph.sources);
        let types = graph.types.as_ref().map_or(sources.slice(..0)?, |types| types.1.view());

        let mut eligible = Vector::zeros(space, count)?;
        let (bounds, total) = offsets_of(label, space, count, |starts| {
            let counts = count_eligible(
                &mut eligible,
                nodes,
                times,
                windows,
                offsets,
                sources,
                types,
                levels,
                node_times,
                edge_times,
                draw,
            );
            parallel_scan(space, count, Sum, Prefix::Exclusive, counts.label(label), starts)
        })?;
        let mut positions = Vector::zeros(space, total)?;
        let picks = Segments::new(&bounds, &mut positions)?;
        if self.levels.is_none() && query.times.is_none() && !is_layer_wise {
            parallel_for(
                space,
                count,
                draw_uniformly(picks, nodes, offsets, types, times, draw).label(label),
            )?;
        } else {
            let mut heaps = Vector::zeros(space, total)?;
            let heaps = Segments::new(&bounds, &mut heaps)?;
            let kernel = draw_by_weight(
                picks, heaps, &eligible, nodes, times, windows, offsets, sources, types, levels,
                node_times, edge_times, draw,
            );
            parallel_for(space, count, kernel.label(label))?;
        }
        Ok(Chosen { offsets: bounds, positions })
    }
}
