//! A triangle's rows in the order of their levels, found on the device.
//! `kernels/trisolve_analysis.hpp` defines the terms.

use krylith_core::backend::{
    Buffer, DeviceArray, GraphArgs, Levels, Outcome, Payload, Refusal, Span, SpanMut, alloc,
};
use krylith_core::{Index, Result, device_module, device_struct};

use crate::native::waiting::{MOST_POLLS, STALLED, Watchdog};
use crate::native::{Native, Scratch};

pub(super) const TERMS_PER_LANE: usize = 4;
/// The low bits of a key, which hold its step's shift.
const SHIFT_BITS: u32 = 3;
/// So few levels take a launch each, in which all warps work and none spins.
const FEW_LEVELS: usize = 4;
/// For each multiprocessor.
const SEARCHING_BLOCKS: usize = 4;

device_struct! {
    /// The lower or the upper triangle of a valid square graph.
    #[derive(Clone, Copy)]
    pub(super) struct Triangle<'a, I: Index> {
        pub(super) offsets: Span<'a, I>,
        pub(super) columns: Span<'a, I>,
        /// Where each entry's value is, or empty if they are in order.
        pub(super) positions: Span<'a, I>,
        /// Whether it is the lower one.
        pub(super) is_forward: bool,
    }
}

device_struct! {
    #[derive(Clone, Copy)]
    pub(super) struct Steps<'a, I: Index> {
        /// The first step of each slice, and then the number of steps.
        starts: Span<'a, I>,
        shifts: Span<'a, u8>,
        rows: Span<'a, I>,
        /// Where each step's terms start, and then where the last one's end.
        offsets: Span<'a, I>,
    }
}

device_module! {
    pub(in crate::native) struct AnalysisKernels<I: Index>;
    family = "trisolve_analysis";
    files = ["reduce.hpp", "waiting.hpp", "trisolve_steps.hpp", "trisolve_analysis.hpp"];
    constants = [TERMS_PER_LANE, SHIFT_BITS, MOST_POLLS, STALLED];
    fn find_levels(a: Triangle<'_, I>, levels: SpanMut<'_, I>, tickets: SpanMut<'_, u64>, watchdog: Watchdog<'_>);
    fn list_rows(a: Triangle<'_, I>, levels: Span<'_, I>, keys: SpanMut<'_, u64>, rows: SpanMut<'_, I>, scratch: Scratch<'_>, totals: SpanMut<'_, u64>);
    fn measure_steps(a: Triangle<'_, I>, keys: Span<'_, u64>, rows: Span<'_, I>, steps: SpanMut<'_, I>, lengths: SpanMut<'_, I>, marks: SpanMut<'_, I>);
    fn locate_slices(keys: Span<'_, u64>, marks: Span<'_, I>, starts: SpanMut<'_, I>, shifts: SpanMut<'_, u8>);
    fn locate_levels(keys: Span<'_, u64>, marks: Span<'_, I>, starts: SpanMut<'_, I>);
    fn list_terms(a: Triangle<'_, I>, steps: Steps<'_, I>, steps_of_rows: Span<'_, I>, sources: SpanMut<'_, I>, positions: SpanMut<'_, I>, diagonals: SpanMut<'_, I>);
}

impl Native {
    /// The level of each row, in one launch.
    fn levels_on_device<I: Index>(&self, a: Triangle<'_, I>) -> Result<DeviceArray<I>> {
        let n = a.offsets.len() - 1;
        let (mut levels, mut tickets) = (self.zeros(n)?, self.zeros(1)?);
        let kernel = ("find levels", AnalysisKernels::<I>::module as _);
        let size = (n.div_ceil(self.geometry.warp), SEARCHING_BLOCKS);
        // SAFETY: the graph is valid and square.
        self.launch_waiting(kernel, size, |blocks, watchdog| unsafe {
            let (levels, tickets) = (levels.span_mut(), tickets.span_mut());
            AnalysisKernels::find_levels(self.launcher(), blocks, a, levels, tickets, watchdog)
        })?;
        Ok(levels)
    }

    /// The same from the host, for a device whose warps may not wait.
    fn levels_on_host<I: Index>(&self, a: Triangle<'_, I>) -> Result<DeviceArray<I>> {
        let (offsets, columns) = (self.download(a.offsets)?, self.download(a.columns)?);
        let n = offsets.len() - 1;
        let mut levels = alloc::filled(&*self.stream.team, n, I::ZERO)?;
        for row in (0..n).map(|turn| if a.is_forward { turn } else { n - 1 - turn }) {
            // The rows that are still to come count as zero.
            let stored = &columns[offsets[row].to_usize()..offsets[row + 1].to_usize()];
            let needed = stored.iter().map(|column| levels[column.to_usize()]).max();
            levels[row] = needed.unwrap_or(I::ZERO) + I::ONE;
        }
        DeviceArray::from_slice(self.stream.clone(), &levels)
    }
}

impl<I: Index> Levels<I> for Native {
    fn lower_levels(&self, a: GraphArgs<'_, I>) -> Outcome<Buffer<I>> {
        if !self.warps_may_wait() {
            return Err(Refusal::Absent("its warps may not wait for each other"));
        }
        let GraphArgs { offsets, columns, .. } = a;
        let lower = Triangle { offsets, columns, positions: Span::empty(), is_forward: true };
        Ok(self.levels_on_device(lower)?.into())
    }
}

/// All that a solve needs of a triangle's graph.
pub(super) struct Analysis<I> {
    pub(super) levels: usize,
    starts: DeviceArray<I>,
    shifts: DeviceArray<u8>,
    rows: DeviceArray<I>,
    offsets: DeviceArray<I>,
    /// The step that each term needs.
    pub(super) sources: DeviceArray<I>,
    /// Where the matrix has the values of the terms, and the divisors of the steps.
    pub(super) positions: [DeviceArray<I>; 2],
    /// The first slice of each level, and then the end of the last. It is empty if the solve is
    /// one launch.
    pub(super) level_starts: DeviceArray<I>,
}

impl<I: Index> Analysis<I> {
    /// If there are divisors, the graph must store its whole diagonal.
    pub(super) fn new(native: &Native, a: Triangle<'_, I>, has_divisors: bool) -> Result<Self> {
        let launcher = native.launcher();
        let (n, warp) = (a.offsets.len() - 1, native.geometry.warp);
        // SAFETY: the graph is valid and square. Each array is written whole by the first kernel
        // that gets it, and has the length that the totals give.
        unsafe {
            let row_levels = match native.warps_may_wait() {
                true => native.levels_on_device(a)?,
                false => native.levels_on_host(a)?,
            };
            let (mut keys, mut rows) = (native.uninit(n)?, native.uninit(n)?);
            let mut totals = [0; 3];
            native.fetch(&mut totals, |totals| {
                let (blocks, scratch) = (native.reducing_blocks(n), native.scratch());
                let (levels, keys, rows) = (row_levels.span(), keys.span_mut(), rows.span_mut());
                AnalysisKernels::list_rows(launcher, blocks, a, levels, keys, rows, scratch, totals)
            })?;
            let [levels, terms, lanes] = totals.map(|total| total as usize);
            let bits = usize::BITS - levels.leading_zeros() + SHIFT_BITS;
            native.radix_sort(keys.span_mut(), bits, Some(Payload::new(rows.span_mut())))?;

            let mut steps_of_rows = row_levels;
            let (mut offsets, mut marks) = (native.zeros(n + 1)?, native.uninit(n)?);
            AnalysisKernels::measure_steps(
                launcher,
                native.blocks(n),
                a,
                keys.span(),
                rows.span(),
                steps_of_rows.span_mut(),
                offsets.span_mut(),
                marks.span_mut(),
            )?;
            native.sum_counts(offsets.span_mut(), false)?;
            native.sum_counts(marks.span_mut(), true)?;
            // Each shift of each level may end in a slice that is not full.
            let slices = n.min(lanes / warp + levels * warp.ilog2() as usize);
            let (mut starts, mut shifts) = (native.uninit(slices + 1)?, native.uninit(slices)?);
            AnalysisKernels::locate_slices(
                launcher,
                native.blocks(slices + 1),
                keys.span(),
                marks.span(),
                starts.span_mut(),
                shifts.span_mut(),
            )?;

            let (mut sources, mut values) = (native.uninit(terms)?, native.uninit(terms)?);
            let mut divisors = native.uninit(if has_divisors { n } else { 0 })?;
            let steps = Steps {
                starts: starts.span(),
                shifts: shifts.span(),
                rows: rows.span(),
                offsets: offsets.span(),
            };
            AnalysisKernels::list_terms(
                launcher,
                native.blocks(slices * warp),
                a,
                steps,
                steps_of_rows.span(),
                sources.span_mut(),
                values.span_mut(),
                divisors.span_mut(),
            )?;
            let is_at_once = native.warps_may_wait() && levels > FEW_LEVELS;
            let mut level_starts = native.uninit(if is_at_once { 0 } else { levels + 1 })?;
            let (blocks, starts_of_levels) =
                (native.blocks(level_starts.span().len()), level_starts.span_mut());
            AnalysisKernels::locate_levels(
                launcher,
                blocks,
                keys.span(),
                marks.span(),
                starts_of_levels,
            )?;
            let positions = [values, divisors];
            Ok(Self { levels, starts, shifts, rows, offsets, sources, positions, level_starts })
        }
    }

    pub(super) fn steps(&self) -> Steps<'_, I> {
        let [starts, rows, offsets] =
            [&self.starts, &self.rows, &self.offsets].map(DeviceArray::span);
        Steps { starts, shifts: self.shifts.span(), rows, offsets }
    }

    pub(super) fn slices(&self) -> usize {
        self.shifts.span().len()
    }

    pub(super) fn bytes(&self) -> usize {
        let indices = [&self.starts, &self.rows, &self.offsets, &self.sources, &self.level_starts];
        let indices = indices.into_iter().chain(&self.positions).map(DeviceArray::bytes);
        self.shifts.bytes() + indices.sum::<usize>()
    }
}
