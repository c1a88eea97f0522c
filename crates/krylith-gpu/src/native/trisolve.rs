//! Sparse triangular solves, by levels: a launch for each wide one, and one block for each run of
//! narrow ones. No block waits for another.

use std::ops::Range;

use krylith_core::backend::{
    BLOCK, CrsArgs, Dense, DenseMut, DeviceArray, Indices, Outcome, PlannedTrisolve, Span, SpanMut,
    StrictTriangle, TriangleOf, Trisolve,
};
use krylith_core::{Index, Result, Scalar, device_module, device_struct};

use super::Native;
use super::crs::with_indices;
use super::dense::Grid;

device_struct! {
    /// A [`StrictTriangle`] with its values.
    #[derive(Clone, Copy)]
    struct Steps<'a, T: Scalar, I: Index> {
        unknowns: Span<'a, I>,
        offsets: Span<'a, I>,
        columns: Span<'a, I>,
        values: Span<'a, T>,
        divisors: Span<'a, T>,
    }
}

device_module! {
    pub(super) struct TrisolveKernels<T: Scalar, I: Index>;
    family = "trisolve";
    files = ["sums.hpp", "grid.hpp", "trisolve.hpp"];
    constants = [];
    fn take_values(positions: Span<'_, I>, given: Span<'_, T>, conjugates: bool, kept: SpanMut<'_, T>);
    fn solve_levels(steps: Steps<'_, T, I>, levels: Span<'_, I>, b: Grid<'_, T>, x: Grid<'_, T>, lanes: i32);
}

struct Plan<T, I> {
    native: Native,
    conjugates: bool,
    lanes: usize,
    /// The unknowns, offsets and columns of the steps.
    graph: [DeviceArray<I>; 3],
    /// The terms' values and the divisors, each with their positions in the matrix.
    values: [(DeviceArray<I>, DeviceArray<T>); 2],
    /// Where each level starts, on the device and on the host.
    levels: (DeviceArray<I>, Vec<I>),
}

impl<T: Scalar, I: Index> Plan<T, I> {
    fn new(
        native: &Native,
        form: TriangleOf,
        a: CrsArgs<'_, T>,
        [offsets, columns]: [Span<'_, I>; 2],
    ) -> Result<Self> {
        const TERMS_PER_LANE: usize = 2;
        let team = &*native.stream.team;
        let natural = StrictTriangle::new(
            team,
            form,
            &native.download(offsets)?,
            &native.download(columns)?,
        )?;
        let (order, levels) = natural.levels(team)?;
        let steps = natural.reordered(team, &order)?;
        let upload = |array: &[I]| DeviceArray::from_slice(native.stream.clone(), array);
        let with_room = |positions: &[I]| -> Result<_> {
            Ok((upload(positions)?, native.zeros(positions.len())?))
        };
        let mut plan = Self {
            native: native.clone(),
            conjugates: form.op.conjugates(),
            lanes: native.lanes_for(steps.columns.len() / order.len() / TERMS_PER_LANE),
            graph: [upload(&steps.unknowns)?, upload(&steps.offsets)?, upload(&steps.columns)?],
            values: [with_room(&steps.positions)?, with_room(&steps.diagonals)?],
            levels: (upload(&levels)?, levels),
        };
        plan.refresh(a).map(|()| plan)
    }

    /// The levels of each launch, and its threads, for so many columns.
    fn launches(&self, cols: usize) -> impl Iterator<Item = (Range<usize>, usize)> {
        /// One block gets through this many in less time than a launch takes.
        const NARROW: usize = 4 * BLOCK;
        let starts = &self.levels.1;
        let mut next = 0;
        let threads = move |level: usize| {
            (starts[level + 1] - starts[level]).to_usize().saturating_mul(cols * self.lanes)
        };
        std::iter::from_fn(move || {
            let first = next;
            let count = starts.len() - 1;
            let narrow = (first..count).take_while(|&level| threads(level) <= NARROW).count();
            next += narrow.max(1);
            (first < count).then(|| (first..next, if narrow > 0 { BLOCK } else { threads(first) }))
        })
    }
}

impl<T: Scalar, I: Index> PlannedTrisolve<T> for Plan<T, I> {
    fn solve(&self, _: CrsArgs<'_, T>, b: Option<Dense<'_, T>>, x: DenseMut<'_, T>) -> Result<()> {
        let [unknowns, offsets, columns] = self.graph.each_ref().map(DeviceArray::span);
        let x = x.shared();
        let [values, divisors] = self.values.each_ref().map(|kept| kept.1.span());
        let steps = Steps { unknowns, offsets, columns, values, divisors };
        self.launches(x.shape().1).try_for_each(|(levels, threads)| {
            let levels =
                self.levels.0.span().get(levels.start..levels.end + 1).unwrap_or(Span::empty());
            let launcher = self.native.launcher();
            let blocks = self.native.blocks(threads);
            // SAFETY: both matrices have a row for each unknown, levels come in order, and several
            // only for one block.
            unsafe {
                TrisolveKernels::solve_levels(
                    launcher,
                    blocks,
                    steps,
                    levels,
                    Grid::of(b.unwrap_or(x)),
                    Grid::of(x),
                    self.lanes as i32,
                )
            }
        })
    }

    fn refresh(&mut self, a: CrsArgs<'_, T>) -> Result<()> {
        self.values.iter_mut().try_for_each(|(positions, kept)| {
            let launcher = self.native.launcher();
            let blocks = self.native.blocks(positions.span().len());
            // SAFETY: the positions are those of the planned graph's entries.
            unsafe {
                TrisolveKernels::take_values(
                    launcher,
                    blocks,
                    positions.span(),
                    a.values(),
                    self.conjugates,
                    kept.span_mut(),
                )
            }
        })
    }

    fn bytes(&self) -> usize {
        let values = self.values.iter().map(|(positions, kept)| positions.bytes() + kept.bytes());
        self.graph.iter().chain([&self.levels.0]).map(DeviceArray::bytes).chain(values).sum()
    }

    fn schedule(&self) -> String {
        format!(
            "level-scheduled, {} levels in {} launches",
            self.levels.1.len() - 1,
            self.launches(1).count()
        )
    }
}

impl<T: Scalar> Trisolve<T> for Native {
    fn trisolve(&self, form: TriangleOf, a: CrsArgs<'_, T>, x: DenseMut<'_, T>) -> Outcome<()> {
        Ok(Trisolve::plan(self, form, a)?.solve(a, None, x)?)
    }

    fn plan(&self, form: TriangleOf, a: CrsArgs<'_, T>) -> Outcome<Box<dyn PlannedTrisolve<T>>> {
        Ok(with_indices!(a.indices(), |offsets, columns| Box::new(Plan::new(
            self,
            form,
            a,
            [offsets, columns]
        )?)))
    }
}
