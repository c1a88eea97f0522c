//! The pattern of a transpose. Multiplying through it, unlike scattering with atomic additions,
//! gives the same bits every time.

use krylith_core::backend::{
    DeviceArray, GraphArgs, Made, NewGraph, Outcome, Payload, Span, SpanMut, Transpose,
};
use krylith_core::{Index, Result, Scalar, device_module};

use super::{Native, Scratch};

/// The longest column that is put in order by comparing all pairs.
const LONGEST_COUNTED: usize = 512;
/// The longest that the columns may be on average for that.
const MEAN_COUNTED: usize = 100;
/// It must be below the lanes of a warp.
const ENTRIES_PER_LANE: usize = 16;

device_module! {
    pub(super) struct TransposeKernels<I: Index>;
    family = "transpose";
    files = ["reduce.hpp", "transpose.hpp"];
    constants = [LONGEST_COUNTED, ENTRIES_PER_LANE];
    fn count_columns(columns: Span<'_, I>, counts: SpanMut<'_, I>, turns: SpanMut<'_, I>);
    fn place_entries(offsets: Span<'_, I>, columns: Span<'_, I>, turns: Span<'_, I>, starts: Span<'_, I>, arrivals: SpanMut<'_, I>);
    fn order_columns(starts: Span<'_, I>, arrivals: Span<'_, I>, rows: SpanMut<'_, I>, positions: SpanMut<'_, I>);
    fn list_entries(offsets: Span<'_, I>, positions: SpanMut<'_, I>, rows: SpanMut<'_, I>);
    fn locate_columns(sorted_columns: Span<'_, I>, offsets: SpanMut<'_, I>);
    fn gather_rows(rows: Span<'_, I>, positions: Span<'_, I>, gathered: SpanMut<'_, I>);
    fn longest_list(scratch: Scratch<'_>, offsets: Span<'_, I>, result: SpanMut<'_, I>);
}

/// A valid graph of `Aᵀ`, and where each of its entries is in `A`.
pub(super) struct Transposed<I> {
    pub(super) offsets: DeviceArray<I>,
    pub(super) columns: DeviceArray<I>,
    pub(super) positions: DeviceArray<I>,
    pub(super) longest_row: usize,
}

impl<I> Transposed<I> {
    pub(super) fn bytes(&self) -> usize {
        self.offsets.bytes() + self.columns.bytes() + self.positions.bytes()
    }
}

impl Native {
    /// Transposes a valid graph with `cols` columns.
    pub(super) fn transpose<I: Index>(
        &self,
        offsets: Span<'_, I>,
        columns: Span<'_, I>,
        cols: usize,
    ) -> Result<Transposed<I>> {
        let may_be_short = columns.len() <= MEAN_COUNTED.saturating_mul(cols);
        let counted = may_be_short.then(|| self.transpose_by_counting(offsets, columns, cols));
        let counted = counted.transpose()?.flatten();
        counted.map_or_else(|| self.transpose_by_sorting(offsets, columns, cols), Ok)
    }

    fn longest_list<I: Index>(&self, offsets: Span<'_, I>) -> Result<usize> {
        let (launcher, blocks) = (self.launcher(), self.reducing_blocks(offsets.len()));
        // SAFETY: the kernel stores its result.
        let longest = unsafe {
            self.fetch_one(|result| {
                TransposeKernels::longest_list(launcher, blocks, self.scratch(), offsets, result)
            })
        };
        longest.map(I::to_usize)
    }

    /// `None` if a column is too long.
    fn transpose_by_counting<I: Index>(
        &self,
        offsets: Span<'_, I>,
        columns: Span<'_, I>,
        cols: usize,
    ) -> Result<Option<Transposed<I>>> {
        let (launcher, entries) = (self.launcher(), columns.len());
        // SAFETY: all indices come from the valid graph. Unless a column is too long, each array is
        // written whole by the first kernel that gets it.
        unsafe {
            let (mut starts, mut turns) = (self.zeros(cols + 1)?, self.uninit(entries)?);
            let blocks = self.blocks(entries);
            TransposeKernels::count_columns(
                launcher,
                blocks,
                columns,
                starts.span_mut(),
                turns.span_mut(),
            )?;
            self.sum_counts(starts.span_mut(), false)?;
            let longest_row = self.longest_list(starts.span())?;
            if longest_row > LONGEST_COUNTED {
                return Ok(None);
            }
            let (blocks, mut arrivals) =
                (self.blocks(entries.div_ceil(ENTRIES_PER_LANE)), self.uninit(2 * entries)?);
            TransposeKernels::place_entries(
                launcher,
                blocks,
                offsets,
                columns,
                turns.span(),
                starts.span(),
                arrivals.span_mut(),
            )?;
            let (mut rows, mut positions) = (turns, self.uninit(entries)?);
            TransposeKernels::order_columns(
                launcher,
                blocks,
                starts.span(),
                arrivals.span(),
                rows.span_mut(),
                positions.span_mut(),
            )?;
            Ok(Some(Transposed { offsets: starts, columns: rows, positions, longest_row }))
        }
    }

    fn transpose_by_sorting<I: Index>(
        &self,
        offsets: Span<'_, I>,
        columns: Span<'_, I>,
        cols: usize,
    ) -> Result<Transposed<I>> {
        let launcher = self.launcher();
        let entries = columns.len();
        let blocks = self.blocks(columns.len());
        // SAFETY: each array is written whole by the first kernel or copy that gets it, and all
        // indices come from the valid graph.
        unsafe {
            let (mut keys, mut positions, mut rows) =
                (self.uninit(entries)?, self.uninit(entries)?, self.uninit(entries)?);
            self.copy_span(columns, keys.span_mut())?;
            TransposeKernels::list_entries(
                launcher,
                self.blocks(entries.div_ceil(ENTRIES_PER_LANE)),
                offsets,
                positions.span_mut(),
                rows.span_mut(),
            )?;
            let bits = cols.next_power_of_two().ilog2();
            self.radix_sort(keys.span_mut(), bits, Some(Payload::new(positions.span_mut())))?;

            let mut offsets = self.uninit(cols + 1)?;
            TransposeKernels::locate_columns(
                launcher,
                self.blocks(cols + 1),
                keys.span(),
                offsets.span_mut(),
            )?;
            TransposeKernels::gather_rows(
                launcher,
                blocks,
                rows.span(),
                positions.span(),
                keys.span_mut(),
            )?;
            let longest_row = self.longest_list(offsets.span())?;
            Ok(Transposed { offsets, columns: keys, positions, longest_row })
        }
    }
}

impl<T: Scalar, I: Index> Transpose<T, I> for Native {
    fn transpose_graph(&self, a: GraphArgs<'_, I>) -> Outcome<Made<I, I>> {
        let Transposed { offsets, columns, positions, longest_row } =
            Native::transpose(self, a.offsets, a.columns, a.shape.1)?;
        // SAFETY: both ways list each column's rows once each, rising.
        Ok((
            unsafe { NewGraph::new((a.shape.1, a.shape.0), offsets, columns, longest_row) },
            positions.into(),
        ))
    }
}
