//! Which rows of a factorisation can be eliminated at the same time. A row needs those that it has
//! entries for, left of its diagonal.

use krylith_core::algorithm::graphs::{bounds_of_keys, lower_levels, positions};
use krylith_core::algorithm::{Capabilities, alloc};
use krylith_core::kernel::parallel_for;
use krylith_core::{AsVector, CrsGraph, Index, Result, Space, Vector, array, kernel};

/// Runs of neighbouring rows, by *level*: each run needs only those of earlier levels, and its own
/// earlier rows.
pub(crate) struct Levels<S, I> {
    pub(super) first_rows: Vector<S, I>,
    pub(super) end_rows: Vector<S, I>,
    /// The first run of each level, and then the number of runs.
    pub(super) starts: Vec<usize>,
}

#[derive(Clone, Copy)]
struct Run<I> {
    level: I,
    first: I,
    end: I,
}

/// Cuts the rows into runs. With `joins_chains`, a row that needs the one before is in its run.
fn runs<I: Index>(offsets: &[I], columns: &[I], joins_chains: bool) -> Result<Vec<Run<I>>> {
    let mut runs = Vec::<Run<I>>::new();
    let mut run_of = alloc::with_capacity::<I>(offsets.len())?;
    for (row, extent) in offsets.windows(2).enumerate() {
        let row = I::from_usize(row);
        let stored = &columns[extent[0].to_usize()..extent[1].to_usize()];
        let needed = &stored[..stored.partition_point(|&column| column < row)];
        let continues = joins_chains && needed.last().is_some_and(|&last| last + I::ONE == row);
        let mut run =
            runs.pop_if(|_| continues).unwrap_or(Run { level: I::ZERO, first: row, end: row });
        for column in needed.iter().filter(|&&column| column < run.first) {
            run.level =
                Ord::max(run.level, runs[run_of[column.to_usize()].to_usize()].level + I::ONE);
        }
        run_of.push(I::from_usize(runs.len()));
        alloc::reserve(&mut runs, 1)?;
        runs.push(Run { end: row + I::ONE, ..run });
    }
    Ok(runs)
}

#[kernel]
fn next_row<I: Index>(_: usize, next: &mut I, row: &I) {
    *next = *row + I::ONE;
}

/// Levels with fewer rows than this, on average, are not worth a launch each.
const FEW_ROWS: usize = 8;

impl<S: Space, I: Index> Levels<S, I> {
    /// A thread of the host does best with a stretch of memory, such as a line of a grid. A GPU
    /// does best with a row for each thread, unless that leaves it only a few for each launch.
    pub(super) fn of(graph: &CrsGraph<S, I>) -> Result<Self> {
        let space = graph.space();
        let on_space = lower_levels(graph.view())?.filter(|levels| !levels.is_empty());
        if let Some(levels) = on_space.map(Self::of_single_rows).transpose()?.flatten() {
            return Ok(levels);
        }
        let [offsets, columns] = graph.view().to_host()?;
        let is_host = !space.is_massively_parallel();
        let mut all = runs(&offsets, &columns, is_host)?;
        if !is_host && all.iter().any(|run| run.level.to_usize() > graph.rows() / FEW_ROWS) {
            all = runs(&offsets, &columns, true)?;
        }
        all.sort_unstable_by_key(|run| (run.level, run.first));
        let mut starts = vec![0];
        for level in all.chunk_by(|a, b| a.level == b.level) {
            alloc::reserve(&mut starts, 1)?;
            starts.push(starts[starts.len() - 1] + level.len());
        }
        Ok(Self {
            first_rows: Vector::from_fn(space, all.len(), |k| all[k].first)?,
            end_rows: Vector::from_fn(space, all.len(), |k| all[k].end)?,
            starts,
        })
    }

    /// A run for each row, from the rows' levels. `None` if the levels have only a few rows each.
    pub(crate) fn of_single_rows(mut levels: Vector<S, I>) -> Result<Option<Self>> {
        let (space, n) = (&levels.space().clone(), levels.len());
        let mut first_rows = positions(space, n)?;
        array::sort_by_key(&mut levels, &mut first_rows)?;
        let count = levels.slice(n - 1..)?.to_vec()?[0].to_usize();
        if count > 1 + n / FEW_ROWS {
            return Ok(None);
        }
        let mut end_rows = first_rows.zeros_like()?;
        parallel_for(space, n, next_row(&mut end_rows, &first_rows).label("levels"))?;
        // Levels count from 1.
        let bounds = bounds_of_keys(levels.view(), count + 1)?.into_vec()?;
        let starts = bounds.into_iter().skip(1).map(I::to_usize).collect();
        Ok(Some(Self { first_rows, end_rows, starts }))
    }
}
