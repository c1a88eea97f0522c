//! `A·B`, row by row (Gustavson, 1978): a pass that counts, and one that lists each row's columns
//! and then sums its values.
//!
//! Each row chooses its accumulator. One with a single entry copies a row of `B`. One whose columns
//! lie within a *window* indexes an array by their distance from the first. Any other hashes them,
//! if a table fits in as much memory, and otherwise merges the rows of `B`, which takes none.
//! Windows are limited by the operands' size over the number of threads, so a wide and empty matrix
//! costs no memory. All four add in the same order, so the choice changes no bits.

mod chain;
mod sums;
mod symbolic;
mod table;

use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError};

use krylith_core::backend::{
    Disjoint, GraphArgs, Made, MatrixArgs, NewGraph, Outcome, PlannedSpgemm, ProductPlan, SpanMut,
    Spgemm, ThreadTeam, Work, alloc,
};
use krylith_core::{Index, Result, Scalar};
use pulp::Simd;

use self::sums::Sums;
use self::symbolic::{Marks, Words};
use super::Native;
use super::crs::Crs;
use super::new_rows::{accumulate, written};

/// Ranges of rows with about as many terms each.
struct Tasks {
    cuts: Vec<usize>,
    work: Work,
    /// The most elements in a thread's window.
    window: usize,
}

impl Tasks {
    fn new<I: Index>(
        team: &(dyn ThreadTeam + 'static),
        a: Crs<'_, (), I>,
        b: Crs<'_, (), I>,
    ) -> Result<Self> {
        /// Few enough terms for a task's columns to be in the cache when its values are summed.
        const TERMS_PER_TASK: usize = 1 << 15;
        const ROW_COST: usize = 8;
        const SMALL_WINDOW: usize = 1 << 16;
        let mut costs = alloc::filled(team, a.rows(), 0u32)?;
        let slots = Disjoint::new(&mut costs);
        a.share_rows(team, 1, &|rows| {
            // SAFETY: the ranges do not overlap.
            for (cost, row) in unsafe { slots.slice(rows.clone()) }.iter_mut().zip(rows) {
                let terms = a
                    .columns_of(row)
                    .iter()
                    .map(|k| 1 + b.entries(k.to_usize()..k.to_usize() + 1).len());
                *cost = u32::try_from(ROW_COST + terms.sum::<usize>()).unwrap_or(u32::MAX);
            }
        });
        let mut cuts = vec![0];
        let (mut total, mut pending) = (0usize, 0);
        for (row, &cost) in costs.iter().enumerate() {
            pending += cost as usize;
            if pending >= TERMS_PER_TASK || row + 1 == costs.len() {
                alloc::reserve(&mut cuts, 1)?;
                cuts.push(row + 1);
                total = total.saturating_add(std::mem::take(&mut pending));
            }
        }
        Ok(Self {
            cuts,
            work: Work(total),
            window: SMALL_WINDOW.max((a.nnz() + b.nnz()) / (2 * team.width())),
        })
    }

    /// Calls `body` with each range, and a workspace that no other thread has meanwhile.
    fn run<W: Default + Send>(
        &self,
        team: &dyn ThreadTeam,
        pool: &Pool<W>,
        body: &(dyn Fn(Range<usize>, &mut W) -> Result<()> + Sync),
    ) -> Result<()> {
        let failure = Mutex::new(Ok(()));
        team.run(self.cuts.len() - 1, self.work, &|task| {
            let mut workspace = locked(pool).pop().unwrap_or_default();
            // After a failure a workspace may not be clean, so it is not used again.
            match body(self.cuts[task]..self.cuts[task + 1], &mut workspace) {
                Ok(()) => locked(pool).push(workspace),
                error => *locked(&failure) = error,
            }
        });
        failure.into_inner().unwrap_or_else(PoisonError::into_inner)
    }
}

type Pool<W> = Mutex<Vec<W>>;

fn locked<V>(mutex: &Mutex<V>) -> MutexGuard<'_, V> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A product whose rows have been counted.
struct Counted<'a, I> {
    a: Crs<'a, (), I>,
    words: Words<I>,
    tasks: Tasks,
    shape: (usize, usize),
    offsets: Vec<I>,
    longest_row: usize,
}

impl<'a, I: Index> Counted<'a, I> {
    fn new<A: Simd>(
        Native { simd, team }: &Native<A>,
        a: Crs<'a, (), I>,
        b: Crs<'_, (), I>,
    ) -> Result<Self> {
        let tasks = Tasks::new(&**team, a, b)?;
        let words = Words::of(&**team, b)?;
        let shape = (a.rows(), b.cols);
        let mut offsets = alloc::filled(&**team, a.rows() + 1, I::ZERO)?;
        let lengths = Disjoint::new(&mut offsets[1..]);
        tasks.run(&**team, &Pool::default(), &|rows, marks: &mut Marks| {
            // SAFETY: the ranges do not overlap.
            marks.count(*simd, (a, b, &words), tasks.window, rows.start, unsafe {
                lengths.slice(rows)
            })
        })?;
        let longest_row = accumulate(shape, &mut offsets)?;
        Ok(Self { a, words, tasks, shape, offsets, longest_row })
    }

    fn entries(&self, rows: Range<usize>) -> Range<usize> {
        self.offsets[rows.start].to_usize()..self.offsets[rows.end].to_usize()
    }

    /// Lists all columns, and calls `then` with each range of rows and its columns while those are
    /// in the cache.
    fn list<A: Simd, W: Default + Send>(
        &self,
        Native { simd, team }: &Native<A>,
        then: impl Fn(Range<usize>, &[I], &mut W) -> Result<()> + Sync,
    ) -> Result<Vec<I>> {
        // SAFETY: ranges of rows share no entries, and listing writes as many as were counted.
        unsafe {
            let listed = written(self.entries(0..self.shape.0).end, |columns| {
                self.tasks.run(
                    &**team,
                    &Pool::default(),
                    &|rows, (marks, workspace): &mut (Marks, W)| {
                        let columns = columns.part(self.entries(rows.clone()));
                        marks.list(
                            *simd,
                            (self.a, &self.words),
                            self.tasks.window,
                            rows.clone(),
                            columns,
                        )?;
                        then(rows, columns.assume_init_ref(), workspace)
                    },
                )
            });
            Ok(listed?.0)
        }
    }

    /// # Safety
    ///
    /// The columns must be those of [`Self::list`].
    unsafe fn into_graph(self, columns: Vec<I>) -> (NewGraph<I>, Tasks) {
        // SAFETY: each row is a sorted set of `B`'s columns.
        (unsafe { NewGraph::new(self.shape, self.offsets, columns, self.longest_row) }, self.tasks)
    }
}

impl<A: Simd, T: Scalar, I: Index> Spgemm<T, I> for Native<A> {
    fn spgemm(&self, [a, b]: [MatrixArgs<'_, T, I>; 2]) -> Outcome<Made<I, T>> {
        let (a, b) = (Crs::of(a)?, Crs::of(b)?);
        let c = Counted::new(self, a.pattern(), b.pattern())?;
        // SAFETY: ranges of rows share no entries, each gets its own columns, and summing writes a
        // value for each.
        unsafe {
            let (values, columns) = written(c.entries(0..a.rows()).end, |values| {
                c.list(self, |rows, columns, sums: &mut Sums<T>| {
                    let offsets = &c.offsets[rows.start..=rows.end];
                    let values = values.part(c.entries(rows.clone()));
                    sums.rows([a, b], c.tasks.window, rows.start, (offsets, columns), values)
                })
            })?;
            Ok((c.into_graph(columns).0, values.into()))
        }
    }

    fn chain(
        &self,
        first: MatrixArgs<'_, T, I>,
        rest: &[MatrixArgs<'_, T, I>],
    ) -> Outcome<Made<I, T>> {
        let rest = rest.iter().map(|&factor| Crs::of(factor)).collect::<Outcome<Vec<_>>>()?;
        chain::product(&*self.team, Crs::of(first)?, &rest)
    }

    fn plan(&self, [a, b]: [GraphArgs<'_, I>; 2]) -> Outcome<ProductPlan<T, I>> {
        let c = Counted::new(self, Crs::of_graph(a)?, Crs::of_graph(b)?)?;
        let columns = c.list(self, |_, _, _: &mut ()| Ok(()))?;
        // SAFETY: they were just listed.
        let (graph, tasks) = unsafe { c.into_graph(columns) };
        Ok((
            graph,
            Box::new(Plan { team: self.team.clone(), tasks, pool: Pool::<Sums<T>>::default() }),
        ))
    }
}

struct Plan<T> {
    team: std::sync::Arc<dyn ThreadTeam>,
    tasks: Tasks,
    pool: Pool<Sums<T>>,
}

impl<T: Scalar, I: Index> PlannedSpgemm<T, I> for Plan<T> {
    fn apply(
        &self,
        [a, b]: [MatrixArgs<'_, T, I>; 2],
        (c, values): (GraphArgs<'_, I>, SpanMut<'_, T>),
    ) -> Outcome<()> {
        let factors = [Crs::of(a)?, Crs::of(b)?];
        let c = Crs::of_graph(c)?;
        let values = Disjoint::new(values.host()?);
        // SAFETY: ranges of rows share no entries, the graph is the product's, and only numbers are
        // written to the values.
        Ok(self.tasks.run(&*self.team, &self.pool, &|rows, sums| unsafe {
            let entries = c.entries(rows.clone());
            let values =
                &mut *(std::ptr::from_mut::<[T]>(values.slice(entries.clone())) as *mut [_]);
            sums.rows(
                factors,
                self.tasks.window,
                rows.start,
                (&c.offsets[rows.start..=rows.end], &c.columns[entries]),
                values,
            )
        })?)
    }

    fn bytes(&self) -> usize {
        size_of_val(&self.tasks.cuts[..])
            + locked(&self.pool).iter().map(Sums::bytes).sum::<usize>()
    }
}
