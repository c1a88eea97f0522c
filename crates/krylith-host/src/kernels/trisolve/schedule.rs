//! Sharing the steps of a triangular solve between threads.
//!
//! Steps are cut into *chunks*, each of which waits for those that it needs. Threads claim chunks
//! in an order in which they could run alone, so whatever one waits for is already being run, and
//! the solve ends on any number of threads.

use std::fmt;
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};

use krylith_core::backend::{Disjoint, StrictTriangle, ThreadTeam, Work, alloc};
use krylith_core::{Index, Result};

/// The cost, in terms, from which a chunk repays passing it between threads.
const CHUNK_COST: usize = 2048;
/// What a step costs beside its terms.
const STEP_COST: usize = 3;

struct Chunk {
    steps: Range<usize>,
    /// The earlier chunks that it needs.
    needs: Vec<usize>,
}

pub(super) struct Schedule {
    name: &'static str,
    steps: usize,
    cost: usize,
    /// Empty for a serial solve.
    chunks: Vec<Chunk>,
    /// Whether each chunk is done, for one solve at a time.
    done: Mutex<Vec<AtomicBool>>,
}

fn cost_of<I: Index>(triangle: &StrictTriangle<I>, steps: Range<usize>) -> usize {
    STEP_COST * steps.len() + triangle.terms(steps).len()
}

/// Cuts where the chain of neighbouring steps is weakest, as at the start of a grid's line or
/// plane.
fn natural_cuts<I: Index>(triangle: &StrictTriangle<I>) -> Vec<usize> {
    let mut cuts = vec![0];
    for (step, unknown) in triangle.unknowns.iter().enumerate() {
        // A step's last term is its nearest, and distances between unknowns are those between
        // steps.
        let nearest = triangle.columns[triangle.terms(step..step + 1)].last();
        let reach = nearest.map_or(step, |column| column.to_usize().abs_diff(unknown.to_usize()));
        let start = cuts[cuts.len() - 1];
        let (so_far, skipped) =
            (cost_of(triangle, start..step), cost_of(triangle, step - reach..step));
        let follows_free_step = step > 0 && triangle.terms(step - 1..step).is_empty();
        let starts_plane = skipped >= CHUNK_COST && !follows_free_step && so_far >= CHUNK_COST / 8;
        if starts_plane || (so_far >= CHUNK_COST && reach > 1) || so_far >= 2 * CHUNK_COST {
            cuts.push(step);
        }
    }
    cuts.push(triangle.unknowns.len());
    cuts
}

/// The chunks between `cuts`, by the earliest time at which each could start, and the cost of the
/// longest chain of them.
fn chunks_between<I: Index>(
    team: &(dyn ThreadTeam + 'static),
    triangle: &StrictTriangle<I>,
    cuts: &[usize],
) -> Result<(Vec<Chunk>, usize)> {
    let mut chunk_of = alloc::filled(team, triangle.unknowns.len(), I::ZERO)?;
    let (mut timed, mut ends) = (Vec::new(), Vec::<usize>::new());
    let mut last_needed_by = vec![usize::MAX; cuts.len()];
    for (chunk, steps) in cuts.windows(2).map(|pair| pair[0]..pair[1]).enumerate() {
        triangle.unknowns[steps.clone()]
            .iter()
            .for_each(|unknown| chunk_of[unknown.to_usize()] = I::from_usize(chunk));
        let needed = triangle.columns[triangle.terms(steps.clone())]
            .iter()
            .map(|column| chunk_of[column.to_usize()].to_usize());
        let needs: Vec<_> = needed
            .filter(|&other| {
                other != chunk && std::mem::replace(&mut last_needed_by[other], chunk) != chunk
            })
            .collect();
        let start = needs.iter().map(|&other| ends[other]).max().unwrap_or(0);
        ends.push(start + cost_of(triangle, steps.clone()));
        timed.push((start, chunk, Chunk { steps, needs }));
    }
    timed.sort_unstable_by_key(|&(start, chunk, _)| (start, chunk));
    let mut places = last_needed_by;
    timed.iter().enumerate().for_each(|(place, &(_, chunk, _))| places[chunk] = place);
    let renumbered = |(.., Chunk { steps, needs }): (usize, usize, Chunk)| Chunk {
        steps,
        needs: needs.into_iter().map(|other| places[other]).collect(),
    };
    Ok((timed.into_iter().map(renumbered).collect(), ends.into_iter().max().unwrap_or(0)))
}

/// In a *chain*, such as a line of a grid, each step waits for the division before it. This deals
/// the steps of two chains at a time in turns, as far as the second lets it, so that a core
/// overlaps them. More than two would be too many streams for its prefetcher. No step moves past
/// one of the `cuts`.
fn interleaved<I: Index>(
    team: &(dyn ThreadTeam + 'static),
    triangle: &StrictTriangle<I>,
    cuts: &[usize],
) -> Result<StrictTriangle<I>> {
    let terms = |step: usize| &triangle.columns[triangle.terms(step..step + 1)];
    // The steps that terms need rise, and distances between unknowns are those between steps.
    let needed = |step: usize, column: &I| {
        step - column.to_usize().abs_diff(triangle.unknowns[step].to_usize())
    };
    let needs_any = |step: usize, others: &Range<usize>| {
        let place = terms(step).partition_point(|column| needed(step, column) < others.start);
        terms(step).get(place).is_some_and(|column| needed(step, column) < others.end)
    };
    let continues =
        |step: usize| terms(step).last().is_some_and(|column| needed(step, column) + 1 == step);
    let mut order = alloc::filled(team, triangle.unknowns.len(), I::ZERO)?;
    let places = Disjoint::new(&mut order);
    team.run(cuts.len() - 1, Work(triangle.columns.len()), &|chunk| {
        let mut start = cuts[chunk];
        let end = cuts[chunk + 1];
        let chain_end =
            |first: usize| (first + 1..end).find(|&step| !continues(step)).unwrap_or(end);
        // SAFETY: chunks do not overlap.
        let mut places = unsafe { places.slice(start..end) }.iter_mut();
        while start < end {
            let middle = chain_end(start);
            let mut first = start..middle;
            let mut second = middle..chain_end(middle);
            start = second.end;
            let mut is_firsts_turn = true;
            for place in places.by_ref().take(first.len() + second.len()) {
                let from_second = !second.is_empty()
                    && (first.is_empty() || (!is_firsts_turn && !needs_any(second.start, &first)));
                let chain = if from_second { &mut second } else { &mut first };
                (*place, is_firsts_turn) = (I::from_usize(chain.start), from_second);
                chain.start += 1;
            }
        }
    });
    triangle.reordered(team, &order)
}

impl Schedule {
    /// Runs of steps in their own order keep `x` in the caches, so they are tried first. Levels
    /// find all the parallelism that there is.
    pub(super) fn choose<I: Index>(
        team: &(dyn ThreadTeam + 'static),
        triangle: StrictTriangle<I>,
    ) -> Result<(StrictTriangle<I>, Self)> {
        let steps = triangle.unknowns.len();
        let cost = cost_of(&triangle, 0..steps);
        let with = |name, chunks: Vec<Chunk>| Self {
            name,
            steps,
            cost,
            done: Mutex::new(chunks.iter().map(|_| AtomicBool::new(false)).collect()),
            chunks,
        };
        let is_large = cost >= 16 * CHUNK_COST;
        if team.width() > 1 && is_large {
            let cuts = natural_cuts(&triangle);
            let (chunks, critical) = chunks_between(team, &triangle, &cuts)?;
            if 2 * critical <= cost {
                return Ok((
                    interleaved(team, &triangle, &cuts)?,
                    with("dependency-driven", chunks),
                ));
            }
            let (order, levels) = triangle.levels(team)?;
            if 2 * CHUNK_COST * levels.len() <= cost {
                let by_level = triangle.reordered(team, &order)?;
                let mut cuts = vec![0];
                for level in levels.windows(2) {
                    for step in level[0].to_usize() + 1..=level[1].to_usize() {
                        if step == level[1].to_usize()
                            || cost_of(&by_level, cuts[cuts.len() - 1]..step) >= CHUNK_COST
                        {
                            cuts.push(step);
                        }
                    }
                }
                let chunks = chunks_between(team, &by_level, &cuts)?.0;
                return Ok((by_level, with("level-scheduled", chunks)));
            }
        }
        let triangle = if is_large { interleaved(team, &triangle, &[0, steps])? } else { triangle };
        Ok((triangle, with("serial", Vec::new())))
    }

    /// Calls `advance` with ranges that cover the steps, each after those that it needs. It must
    /// not panic.
    pub(super) fn run(
        &self,
        team: &dyn ThreadTeam,
        columns: usize,
        advance: &(dyn Fn(Range<usize>) + Sync),
    ) {
        // A second solve with this plan at the same time goes in order.
        let (Ok(mut done), false) = (self.done.try_lock(), self.chunks.is_empty()) else {
            return advance(0..self.steps);
        };
        done.iter_mut().for_each(|flag| *flag.get_mut() = false);
        let done = &**done;
        let next = AtomicUsize::new(0);
        team.run(team.width(), Work(self.cost.saturating_mul(columns)), &|_| {
            while let claimed = next.fetch_add(1, Relaxed)
                && let Some(Chunk { steps, needs }) = self.chunks.get(claimed)
            {
                needs.iter().for_each(|&other| wait_for(&done[other]));
                advance(steps.clone());
                done[claimed].store(true, Release);
            }
        });
    }

    pub(super) fn bytes(&self) -> usize {
        self.chunks.iter().map(|chunk| size_of::<Chunk>() + 1 + size_of_val(&chunk.needs[..])).sum()
    }
}

/// Spins for about a chunk's time. After that its thread has probably lost its core, and may need
/// this one.
fn wait_for(flag: &AtomicBool) {
    const SPINS: usize = 256;
    let mut turns = 0;
    while !flag.load(Acquire) {
        turns += 1;
        if turns < SPINS { std::hint::spin_loop() } else { std::thread::yield_now() }
    }
}

impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.chunks.len() {
            0 => f.write_str(self.name),
            chunks => write!(f, "{}, in {chunks} chunks", self.name),
        }
    }
}
