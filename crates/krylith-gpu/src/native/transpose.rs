//! The pattern of a transpose. Multiplying through it, unlike scattering with atomic additions,
//! gives the same bits every time.

use krylith_core::backend::{
    DeviceArray, GraphArgs, Made, NewGraph, Outcome, Payload, Span, SpanMut, Transpose,
};
use krylith_core::{Index, Result, Scalar, device_module};

use super::{Native, Scratch};

device_module! {
    pub(super) struct TransposeKernels<I: Index>;
    family = "transpose";
    files = ["reduce.hpp", "transpose.hpp"];
    constants = [];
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
                blocks,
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
            let longest_row = self.fetch_one(|result| {
                TransposeKernels::longest_list(
                    launcher,
                    self.reducing_blocks(cols),
                    self.scratch(),
                    offsets.span(),
                    result,
                )
            })?;
            Ok(Transposed {
                offsets,
                columns: keys,
                positions,
                longest_row: longest_row.to_usize(),
            })
        }
    }
}

impl<T: Scalar, I: Index> Transpose<T, I> for Native {
    fn transpose_graph(&self, a: GraphArgs<'_, I>) -> Outcome<Made<I, I>> {
        let Transposed { offsets, columns, positions, longest_row } =
            Native::transpose(self, a.offsets, a.columns, a.shape.1)?;
        // SAFETY: a stable sort of a valid graph by column lists each column's rows once each,
        // rising.
        Ok((
            unsafe { NewGraph::new((a.shape.1, a.shape.0), offsets, columns, longest_row) },
            positions.into(),
        ))
    }
}
