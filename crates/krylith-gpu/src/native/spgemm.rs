//! `A·B`: its graph, and then its values. Beside the result it needs a flag and an index for each
//! row.

use krylith_core::algorithm::ensure_fits;
use krylith_core::backend::{
    BLOCK, DeviceArray, GraphArgs, Made, MatrixArgs, NewGraph, Outcome, PlannedSpgemm, ProductPlan,
    Span, SpanMut, Spgemm,
};
use krylith_core::{Index, Result, Scalar, device_module, device_struct};

use super::crs::Crs;
use super::{Native, Scratch, alias};

/// The entries of a row that a warp sums at once.
const PIECE: usize = 128;
/// The rows of `B` that a lane merges at once.
const CURSORS: usize = 4;

device_struct! {
    /// A valid graph.
    #[derive(Clone, Copy)]
    struct Pattern<'a, I: Index> {
        offsets: Span<'a, I>,
        columns: Span<'a, I>,
    }
}

fn pattern<I: Index>(GraphArgs { offsets, columns, .. }: GraphArgs<'_, I>) -> Pattern<'_, I> {
    Pattern { offsets, columns }
}

device_module! {
    pub(super) struct ProductGraphKernels<I: Index>;
    family = "product_graph";
    files = ["reduce.hpp", "product_merge.hpp", "product_graph.hpp"];
    constants = [CURSORS];
    fn count_merged(a: Pattern<'_, I>, b: Pattern<'_, I>, batch: i32, lengths: SpanMut<'_, I>, is_merged: SpanMut<'_, bool>);
    fn list_merged(a: Pattern<'_, I>, b: Pattern<'_, I>, batch: i32, offsets: Span<'_, I>, columns: SpanMut<'_, I>);
    fn hash_rows(
        a: Pattern<'_, I>, b: Pattern<'_, I>, lanes: i32, is_merged: Span<'_, bool>,
        offsets: SpanMut<'_, I>, columns: SpanMut<'_, I>, large: SpanMut<'_, I>, large_count: SpanMut<'_, u64>,
    );
    fn sweep_rows(a: Pattern<'_, I>, b: Pattern<'_, I>, offsets: SpanMut<'_, I>, columns: SpanMut<'_, I>, large: Span<'_, I>, large_count: Span<'_, u64>);
    fn measure_rows(scratch: Scratch<'_>, a: Pattern<'_, I>, lengths: Span<'_, I>, is_merged: Span<'_, bool>, results: SpanMut<'_, u64>);
}

device_module! {
    pub(super) struct ProductValueKernels<T: Scalar, I: Index>;
    family = "product_values";
    files = ["sums.hpp", "crs.hpp", "product_merge.hpp", "product_values.hpp"];
    constants = [PIECE, CURSORS];
    fn sum_merged(a: Crs<'_, T, I>, b: Crs<'_, T, I>, batch: i32, offsets: Span<'_, I>, columns: SpanMut<'_, I>, values: SpanMut<'_, T>);
    fn sum_rows(a: Crs<'_, T, I>, b: Crs<'_, T, I>, c: Pattern<'_, I>, is_merged: Span<'_, bool>, values: SpanMut<'_, T>, stretches: usize);
}

/// How the rows of one product are computed.
struct Product {
    native: Native,
    /// The rows that a warp bins at a time, and the blocks that merge.
    batch: i32,
    blocks: usize,
    /// Which rows are merged, unless all are that have entries.
    is_merged: Option<DeviceArray<bool>>,
}

/// The graph of a product, but for the columns of the merged rows.
struct Outline<I> {
    offsets: DeviceArray<I>,
    columns: DeviceArray<I>,
    longest_row: usize,
}

/// The rows that are not merged, with a list of those that are too large for a hash table.
struct Remainder<I> {
    is_merged: DeviceArray<bool>,
    large: DeviceArray<I>,
    large_count: DeviceArray<u64>,
}

impl<I: Index> Remainder<I> {
    /// Counts the rows into `offsets` if `columns` is empty, and otherwise lists them.
    ///
    /// # Safety
    ///
    /// The graphs must chain. Rows are counted once, and then listed in the room that this gave.
    unsafe fn pass(
        &mut self,
        native: &Native,
        [a, b]: [GraphArgs<'_, I>; 2],
        mut offsets: SpanMut<'_, I>,
        mut columns: SpanMut<'_, I>,
    ) -> Result<()> {
        let (launcher, rows) = (native.launcher(), a.shape.0);
        let lanes = native.lanes_for(b.columns.len() / b.shape.0) as i32;
        let (a, b) = (pattern(a), pattern(b));
        // SAFETY: the caller's promise. The list is written as far as its count.
        unsafe {
            ProductGraphKernels::hash_rows(
                launcher,
                native.blocks(rows * native.geometry.warp),
                a,
                b,
                lanes,
                self.is_merged.span(),
                offsets.reborrow(),
                columns.reborrow(),
                self.large.span_mut(),
                self.large_count.span_mut(),
            )?;
            let (large, count) = (self.large.span(), self.large_count.span());
            let blocks = native.reducing_blocks(rows * BLOCK);
            ProductGraphKernels::sweep_rows(launcher, blocks, a, b, offsets, columns, large, count)
        }
    }
}

impl Product {
    /// Shares out the rows of `a`. A larger batch fills the bins better, and a smaller one gives
    /// more warps work.
    fn for_rows<I: Index>(native: &Native, a: GraphArgs<'_, I>) -> Self {
        const WARPS_PER_MULTIPROCESSOR: usize = 256;
        let (rows, geometry) = (a.shape.0, native.geometry);
        let at_once = geometry.warp / native.lanes_for(a.columns.len().div_ceil(rows * CURSORS));
        let affordable = rows / (geometry.multiprocessors * WARPS_PER_MULTIPROCESSOR);
        let batch = affordable.next_power_of_two().clamp(at_once, geometry.warp);
        let blocks = native.blocks(rows.div_ceil(batch) * geometry.warp);
        Self { native: native.clone(), batch: batch as i32, blocks, is_merged: None }
    }

    /// Counts all rows, and lists those that are not merged.
    fn new<I: Index>(
        native: &Native,
        factors: [GraphArgs<'_, I>; 2],
    ) -> Result<(Self, Outline<I>)> {
        let mut product = Self::for_rows(native, factors[0]);
        let launcher = native.launcher();
        let shape @ (rows, _) = (factors[0].shape.0, factors[1].shape.1);
        let [a, b] = factors.map(pattern);
        let measure = |lengths: Span<'_, I>, is_merged: Span<'_, bool>| -> Result<_> {
            let (mut totals, blocks) = ([0; 3], native.reducing_blocks(rows));
            // SAFETY: both arrays have an element for each row, and the kernel stores the totals.
            unsafe {
                native.fetch(&mut totals, |totals| {
                    let scratch = native.scratch();
                    ProductGraphKernels::measure_rows(
                        launcher, blocks, scratch, a, lengths, is_merged, totals,
                    )
                })?;
            }
            Ok(totals.map(|total| usize::try_from(total).unwrap_or(usize::MAX)))
        };
        // SAFETY: the graphs chain, and each row is counted and listed in one way.
        unsafe {
            let (mut offsets, mut is_merged) = (native.zeros(rows + 1)?, native.zeros(rows)?);
            let (lengths, marks) = (offsets.span_mut(), is_merged.span_mut());
            ProductGraphKernels::count_merged(
                launcher,
                product.blocks,
                a,
                b,
                product.batch,
                lengths,
                marks,
            )?;
            // If a row is too long to merge, there is no need to ask the device whether one is
            // left.
            let [mut entries, mut longest_row, unmerged] =
                match factors[0].longest_row > native.geometry.warp * CURSORS {
                    true => [0, 0, rows],
                    false => measure(offsets.span(), is_merged.span())?,
                };
            let mut remainder = None;
            if unmerged > 0 {
                let (large, large_count) = (native.uninit(unmerged)?, native.zeros(1)?);
                let rest = remainder.insert(Remainder { is_merged, large, large_count });
                rest.pass(native, factors, offsets.span_mut(), SpanMut::empty())?;
                [entries, longest_row, _] = measure(offsets.span(), rest.is_merged.span())?;
            }
            ensure_fits::<I>(shape, entries)?;
            native.sum_counts(offsets.span_mut(), false)?;
            let mut columns = native.uninit(entries)?;
            if let Some(mut rest) = remainder.filter(|_| entries > 0) {
                rest.pass(native, factors, offsets.span_mut(), columns.span_mut())?;
                product.is_merged = Some(rest.is_merged);
            }
            Ok((product, Outline { offsets, columns, longest_row }))
        }
    }

    /// Computes the values, and lists the merged rows in `unlisted` unless that is empty.
    ///
    /// # Safety
    ///
    /// The factors must be on the graphs that this was made for, and `c` must be their product's.
    unsafe fn sum<T: Scalar, I: Index>(
        &self,
        factors: [MatrixArgs<'_, T, I>; 2],
        (c, longest_row): (Pattern<'_, I>, usize),
        unlisted: SpanMut<'_, I>,
        mut values: SpanMut<'_, T>,
    ) -> Result<()> {
        let Self { native, batch, blocks, is_merged } = self;
        let launcher = native.launcher();
        let [a, b] = factors
            .map(|factor| Crs::plain(factor.graph.offsets, factor.graph.columns, factor.values));
        // SAFETY: the caller's promise. The long rows have their stretches.
        unsafe {
            let merged = values.reborrow();
            ProductValueKernels::sum_merged(
                launcher, *blocks, a, b, *batch, c.offsets, unlisted, merged,
            )?;
            let Some(is_merged) = is_merged else { return Ok(()) };
            let stretches = if longest_row > PIECE { c.columns.len().div_ceil(PIECE) } else { 0 };
            let blocks = native.blocks((a.rows() + 2 * stretches) * native.geometry.warp);
            ProductValueKernels::sum_rows(
                launcher,
                blocks,
                a,
                b,
                c,
                is_merged.span(),
                values,
                stretches,
            )
        }
    }
}

impl<T: Scalar, I: Index> PlannedSpgemm<T, I> for Product {
    fn apply(
        &self,
        factors: [MatrixArgs<'_, T, I>; 2],
        (c, values): (GraphArgs<'_, I>, SpanMut<'_, T>),
    ) -> Outcome<()> {
        // SAFETY: every call gets the graphs of the plan.
        Ok(unsafe { self.sum(factors, (pattern(c), c.longest_row), SpanMut::empty(), values) }?)
    }

    fn bytes(&self) -> usize {
        self.is_merged.as_ref().map_or(0, DeviceArray::bytes)
    }
}

impl<T: Scalar, I: Index> Spgemm<T, I> for Native {
    fn spgemm(&self, factors: [MatrixArgs<'_, T, I>; 2]) -> Outcome<Made<I, T>> {
        let graphs @ [a, b] = factors.map(|factor| factor.graph);
        let (product, Outline { offsets, columns, longest_row }) = Product::new(self, graphs)?;
        let c = Pattern { offsets: offsets.span(), columns: columns.span() };
        // SAFETY: the sum writes every value, and completes the graph. The kernel that lists rows
        // reads no column of the product.
        unsafe {
            let mut values = self.uninit(c.columns.len())?;
            product.sum(factors, (c, longest_row), alias(c.columns), values.span_mut())?;
            Ok((
                NewGraph::new((a.shape.0, b.shape.1), offsets, columns, longest_row),
                values.into(),
            ))
        }
    }

    fn plan(&self, factors: [GraphArgs<'_, I>; 2]) -> Outcome<ProductPlan<T, I>> {
        let (product, Outline { offsets, mut columns, longest_row }) = Product::new(self, factors)?;
        let (shape, [a, b]) = ((factors[0].shape.0, factors[1].shape.1), factors.map(pattern));
        // SAFETY: the graphs chain, and the kernel completes the product's.
        unsafe {
            let (launcher, listed) = (self.launcher(), columns.span_mut());
            ProductGraphKernels::list_merged(
                launcher,
                product.blocks,
                a,
                b,
                product.batch,
                offsets.span(),
                listed,
            )?;
            Ok((NewGraph::new(shape, offsets, columns, longest_row), Box::new(product)))
        }
    }
}
