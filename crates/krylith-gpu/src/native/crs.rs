//! The kernels that work on CSR arrays in place, and those of them that move values.

use krylith_core::backend::{CrsArgs, CrsValues, Indices, Outcome, Span, SpanMut};
use krylith_core::{Index, Scalar, device_module, device_struct};

use super::Native;
use super::spmv::{Dot, ENTRIES_IN_FLIGHT, ITEMS_PER_THREAD, Product};

device_struct! {
    /// A matrix in any of its four forms, as a valid graph and a way to its values.
    #[derive(Clone, Copy)]
    pub(super) struct Crs<'a, T: Scalar, I: Index> {
        pub(super) offsets: Span<'a, I>,
        pub(super) columns: Span<'a, I>,
        /// Where each entry's value is, or empty if they are in order.
        pub(super) positions: Span<'a, I>,
        pub(super) values: Span<'a, T>,
        pub(super) conjugates: bool,
    }
}

impl<'a, T: Scalar, I: Index> Crs<'a, T, I> {
    pub(super) fn plain(offsets: Span<'a, I>, columns: Span<'a, I>, values: Span<'a, T>) -> Self {
        Self { offsets, columns, positions: Span::empty(), values, conjugates: false }
    }

    pub(super) fn rows(&self) -> usize {
        self.offsets.len() - 1
    }

    pub(super) fn entries(&self) -> usize {
        self.columns.len()
    }
}

device_module! {
    pub(super) struct CrsKernels<T: Scalar, I: Index>;
    family = "crs";
    files = ["sums.hpp", "reduce.hpp", "crs.hpp", "values.hpp", "product.hpp", "rows.hpp", "merge.hpp"];
    constants = [ENTRIES_IN_FLIGHT, ITEMS_PER_THREAD];
    fn diagonal(a: Crs<'_, T, I>, entries: SpanMut<'_, T>);
    fn gather_sums(offsets: Span<'_, I>, sources: Span<'_, I>, input: Span<'_, T>, output: SpanMut<'_, T>);
    fn multiply_rows(a: Crs<'_, T, I>, product: Product<'_, T>, dot: Dot<'_, T>, shift: i32);
    fn locate_tiles(offsets: Span<'_, I>, tile_rows: SpanMut<'_, I>);
    fn multiply_tiles(a: Crs<'_, T, I>, product: Product<'_, T>, tile_rows: Span<'_, I>, carries: SpanMut<'_, T>);
    fn add_carries(offsets: Span<'_, I>, product: Product<'_, T>, tile_rows: Span<'_, I>, carries: Span<'_, T>);
}

/// Evaluates an expression with the typed arrays of an [`Indices`].
macro_rules! with_indices {
    ($indices:expr, |$offsets:pat_param, $ids:pat_param| $body:expr) => {
        match $indices {
            Indices::I32 { offsets: $offsets, ids: $ids } => $body,
            Indices::I64 { offsets: $offsets, ids: $ids } => $body,
        }
    };
}

pub(super) use with_indices;

impl<T: Scalar> CrsValues<T> for Native {
    fn diagonal(&self, a: CrsArgs<'_, T>, diagonal: SpanMut<'_, T>) -> Outcome<()> {
        let blocks = self.blocks(diagonal.shared().len());
        // SAFETY: the graph is valid, and has a row for each element of the diagonal.
        Ok(with_indices!(a.indices(), |offsets, columns| unsafe {
            CrsKernels::diagonal(
                self.launcher(),
                blocks,
                Crs::plain(offsets, columns, a.values()),
                diagonal,
            )
        })?)
    }

    fn gather_sums(
        &self,
        sources: Indices<'_>,
        input: Span<'_, T>,
        output: SpanMut<'_, T>,
    ) -> Outcome<()> {
        let blocks = self.blocks(output.shared().len());
        // SAFETY: an assembly has a list for each output, whose positions lie within the input.
        Ok(with_indices!(sources, |offsets, sources| unsafe {
            CrsKernels::gather_sums(self.launcher(), blocks, offsets, sources, input, output)
        })?)
    }
}
