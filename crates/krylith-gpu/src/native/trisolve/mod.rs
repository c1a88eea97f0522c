//! Sparse triangular solves. A solve is one launch, in which warps wait for each other. Where they
//! may not, or the levels are few, there is a launch for each wide level, and one block for each run
//! of narrow ones.

mod analysis;

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use krylith_core::backend::{
    BLOCK, CrsArgs, Dense, DenseMut, DeviceArray, Indices, Outcome, PlannedTrisolve, Queue, Span,
    SpanMut, TriangleOf, Trisolve,
};
use krylith_core::{Diagonal, Index, Result, Scalar, device_module, device_struct};

pub(super) use self::analysis::AnalysisKernels;
use self::analysis::{Analysis, Steps, TERMS_PER_LANE, Triangle};
use super::Native;
use super::crs::{Crs, with_indices};
use super::dense::Grid;
use super::form::{Arrays, Form};
use super::waiting::{MOST_POLLS, STALLED, Watchdog};

/// For each multiprocessor. On an H100 one or two did best, and eight took up to five times as long.
const SOLVING_BLOCKS: usize = 2;

device_struct! {
    /// The terms and the divisors of the steps, and the operands.
    pub(super) struct System<'a, T: Scalar, I: Index> {
        sources: Span<'a, I>,
        values: Span<'a, T>,
        divisors: Span<'a, T>,
        b: Grid<'a, T>,
        x: Grid<'a, T>,
        found: SpanMut<'a, T>,
    }
}

device_module! {
    pub(super) struct TrisolveKernels<T: Scalar, I: Index>;
    family = "trisolve";
    files = ["sums.hpp", "grid.hpp", "waiting.hpp", "trisolve_steps.hpp", "trisolve.hpp"];
    constants = [TERMS_PER_LANE, MOST_POLLS, STALLED];
    fn take_values(positions: Span<'_, I>, given: Span<'_, T>, conjugates: bool, kept: SpanMut<'_, T>);
    fn solve_at_once(steps: Steps<'_, I>, system: System<'_, T, I>, tickets: SpanMut<'_, u64>, watchdog: Watchdog<'_>);
    fn solve_levels(steps: Steps<'_, I>, system: System<'_, T, I>, levels: Span<'_, I>);
}

/// What the warps of a solve pass to each other: the counter of tickets, and then the results.
struct Exchange<T>(DeviceArray<T>);

impl<T: Scalar> Exchange<T> {
    /// The elements that the counter takes.
    const COUNTER: usize = size_of::<u64>().div_ceil(size_of::<T>());

    fn new(native: &Native, results: usize) -> Result<Self> {
        // SAFETY: `cleared` is the only way to the elements.
        unsafe { native.uninit(Self::COUNTER + results).map(Self) }
    }

    fn cleared(&mut self, native: &Native) -> Result<(SpanMut<'_, u64>, SpanMut<'_, T>)> {
        let (bytes, results) = (self.0.bytes(), self.0.span().len() - Self::COUNTER);
        let start = self.0.span_mut().as_mut_ptr();
        // SAFETY: the two parts make up the array, whose start is aligned for any element.
        unsafe {
            native.stream.zero(start.cast(), bytes)?;
            Ok((
                SpanMut::from_raw_parts(start.cast(), 1, false),
                SpanMut::from_raw_parts(start.wrapping_add(Self::COUNTER), results, false),
            ))
        }
    }
}

struct Plan<T, I> {
    native: Native,
    conjugates: bool,
    analysis: Analysis<I>,
    /// The values at [`Analysis::positions`].
    values: [DeviceArray<T>; 2],
    /// [`Analysis::level_starts`] on the host.
    level_starts: Vec<I>,
    /// For one column. A solve holds the lock until it has queued all its work.
    exchange: Mutex<Exchange<T>>,
}

impl<T: Scalar, I: Index> Plan<T, I> {
    fn new(
        native: &Native,
        form: TriangleOf,
        a: CrsArgs<'_, T>,
        arrays: Arrays<'_, I>,
    ) -> Result<Self> {
        let rows = Form::private(native, form.op, a, arrays)?;
        let Crs { offsets, columns, positions, conjugates, .. } = rows.of(a, arrays);
        let triangle = Triangle { offsets, columns, positions, is_forward: form.is_forward() };
        let analysis = Analysis::new(native, triangle, form.diagonal == Diagonal::Stored)?;
        // SAFETY: the refresh below writes them.
        let room = |part: usize| unsafe { native.uninit(analysis.positions[part].span().len()) };
        let mut plan = Self {
            native: native.clone(),
            conjugates,
            values: [room(0)?, room(1)?],
            level_starts: native.download(analysis.level_starts.span())?,
            exchange: Mutex::new(Exchange::new(native, a.shape().0)?),
            analysis,
        };
        plan.refresh(a)?;
        Ok(plan)
    }

    /// The levels of each launch by levels, and its threads, for so many columns.
    fn launches(&self, cols: usize) -> impl Iterator<Item = (Range<usize>, usize)> {
        /// One block gets through this many in less time than a launch takes.
        const NARROW: usize = 4 * BLOCK;
        let (starts, count) = (&self.level_starts, self.analysis.levels);
        let threads = move |level: usize| {
            let slices = (starts[level + 1] - starts[level]).to_usize();
            slices.saturating_mul(cols * self.native.geometry.warp)
        };
        let mut next = 0;
        std::iter::from_fn(move || {
            let first = next;
            let narrow = (first..count).take_while(|&level| threads(level) <= NARROW).count();
            next += narrow.max(1);
            (first < count).then(|| (first..next, if narrow > 0 { BLOCK } else { threads(first) }))
        })
    }

    /// `exchange` must have room for as many columns as `b` and `x`.
    fn solve_through(&self, exchange: &mut Exchange<T>, [b, x]: [Dense<'_, T>; 2]) -> Result<()> {
        let Self { native, analysis, .. } = self;
        let (launcher, steps, cols) = (native.launcher(), analysis.steps(), x.shape().1);
        let (tickets, mut found) = exchange.cleared(native)?;
        let [values, divisors] = self.values.each_ref().map(DeviceArray::span);
        let sources = analysis.sources.span();
        if self.level_starts.is_empty() {
            let [b, x] = [b, x].map(Grid::of);
            let system = System { sources, values, divisors, b, x, found };
            let kernel = ("trisolve", TrisolveKernels::<T, I>::module as _);
            let size = (analysis.slices().saturating_mul(cols), SOLVING_BLOCKS);
            // SAFETY: both matrices have a row for each step.
            return native.launch_waiting(kernel, size, |blocks, watchdog| unsafe {
                TrisolveKernels::solve_at_once(launcher, blocks, steps, system, tickets, watchdog)
            });
        }
        self.launches(cols).try_for_each(|(levels, threads)| {
            let [b, x] = [b, x].map(Grid::of);
            let system = System { sources, values, divisors, b, x, found: found.reborrow() };
            let levels = analysis.level_starts.span().get(levels.start..levels.end + 1);
            let (blocks, levels) = (native.blocks(threads), levels.unwrap_or(Span::empty()));
            // SAFETY: as above. Levels come in order, and several only for one block.
            unsafe { TrisolveKernels::solve_levels(launcher, blocks, steps, system, levels) }
        })
    }
}

impl<T: Scalar, I: Index> PlannedTrisolve<T> for Plan<T, I> {
    fn solve(&self, _: CrsArgs<'_, T>, b: Option<Dense<'_, T>>, x: DenseMut<'_, T>) -> Result<()> {
        let x = x.shared();
        let operands = [b.unwrap_or(x), x];
        match x.shape() {
            (_, 1) => {
                let mut kept = self.exchange.lock().unwrap_or_else(PoisonError::into_inner);
                self.solve_through(&mut kept, operands)
            }
            (rows, cols) => {
                self.solve_through(&mut Exchange::new(&self.native, rows * cols)?, operands)
            }
        }
    }

    fn refresh(&mut self, a: CrsArgs<'_, T>) -> Result<()> {
        let Self { native, conjugates, analysis, values, .. } = self;
        analysis.positions.iter().zip(values).try_for_each(|(positions, kept)| {
            let (launcher, positions, kept) =
                (native.launcher(), positions.span(), kept.span_mut());
            let blocks = native.blocks(positions.len());
            // SAFETY: the positions are those of the planned graph's entries.
            unsafe {
                TrisolveKernels::take_values(
                    launcher,
                    blocks,
                    positions,
                    a.values(),
                    *conjugates,
                    kept,
                )
            }
        })
    }

    fn bytes(&self) -> usize {
        let exchange = self.exchange.lock().unwrap_or_else(PoisonError::into_inner).0.bytes();
        let values: usize = self.values.iter().map(DeviceArray::bytes).sum();
        self.analysis.bytes() + values + exchange
    }

    fn schedule(&self) -> String {
        let levels = self.analysis.levels;
        match self.level_starts.is_empty() {
            true => format!("synchronisation-free, {levels} levels in one launch"),
            false => {
                format!("level-scheduled, {levels} levels in {} launches", self.launches(1).count())
            }
        }
    }
}

impl<T: Scalar> Trisolve<T> for Native {
    fn trisolve(&self, form: TriangleOf, a: CrsArgs<'_, T>, x: DenseMut<'_, T>) -> Outcome<()> {
        Ok(Trisolve::plan(self, form, a)?.solve(a, None, x)?)
    }

    fn plan(&self, form: TriangleOf, a: CrsArgs<'_, T>) -> Outcome<Box<dyn PlannedTrisolve<T>>> {
        Ok(with_indices!(a.indices(), |offsets, columns| {
            Box::new(Plan::new(self, form, a, (offsets, columns))?)
        }))
    }
}
