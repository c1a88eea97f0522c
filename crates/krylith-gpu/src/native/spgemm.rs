//! `A·B`: its graph, and then its values. Beside the result it needs one index for each row.

use krylith_core::algorithm::ensure_fits;
use krylith_core::backend::{
    BLOCK, GraphArgs, Made, MatrixArgs, NewGraph, Outcome, PlannedSpgemm, ProductPlan, Scan, Span,
    SpanMut, Spgemm,
};
use krylith_core::{Index, Scalar, device_module, device_struct};

use super::crs::Crs;
use super::{Native, Scratch};

/// The entries of a row that a warp sums at once.
const PIECE: usize = 128;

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
    files = ["reduce.hpp", "product_graph.hpp"];
    constants = [];
    fn hash_rows(a: Pattern<'_, I>, b: Pattern<'_, I>, lanes: i32, offsets: SpanMut<'_, I>, columns: SpanMut<'_, I>, large: SpanMut<'_, I>, large_count: SpanMut<'_, u64>);
    fn sweep_rows(a: Pattern<'_, I>, b: Pattern<'_, I>, offsets: SpanMut<'_, I>, columns: SpanMut<'_, I>, large: Span<'_, I>, large_count: Span<'_, u64>);
    fn measure_rows(scratch: Scratch<'_>, lengths: Span<'_, I>, results: SpanMut<'_, u64>);
}

device_module! {
    pub(super) struct ProductValueKernels<T: Scalar, I: Index>;
    family = "product_values";
    files = ["sums.hpp", "crs.hpp", "product_values.hpp"];
    constants = [PIECE];
    fn sum_rows(a: Crs<'_, T, I>, b: Crs<'_, T, I>, c: Pattern<'_, I>, values: SpanMut<'_, T>, stretches: usize);
}

impl Native {
    fn product_graph<I: Index>(&self, [a, b]: [GraphArgs<'_, I>; 2]) -> Outcome<NewGraph<I>>
    where
        Self: Scan<I>,
    {
        let launcher = self.launcher();
        let shape @ (rows, _) = (a.shape.0, b.shape.1);
        let lanes = self.lanes_for(b.columns.len() / b.shape.0) as i32;
        let (a, b) = (pattern(a), pattern(b));
        // SAFETY: the graphs chain. The list of large rows is written as far as its count, and
        // listing writes as many columns as were counted, in order.
        unsafe {
            let mut offsets = self.zeros::<I>(rows + 1)?;
            let mut large = self.uninit(rows)?;
            let mut large_count = self.zeros(1)?;
            let mut pass = |mut offsets: SpanMut<'_, I>, mut columns: SpanMut<'_, I>| {
                let blocks = self.blocks(rows * self.geometry.warp);
                let sweepers = self.reducing_blocks(rows * BLOCK);
                ProductGraphKernels::hash_rows(
                    launcher,
                    blocks,
                    a,
                    b,
                    lanes,
                    offsets.reborrow(),
                    columns.reborrow(),
                    large.span_mut(),
                    large_count.span_mut(),
                )?;
                ProductGraphKernels::sweep_rows(
                    launcher,
                    sweepers,
                    a,
                    b,
                    offsets,
                    columns,
                    large.span(),
                    large_count.span(),
                )
            };
            pass(offsets.span_mut(), SpanMut::empty())?;
            let mut measures = [0; 2];
            self.fetch(&mut measures, |results| {
                ProductGraphKernels::measure_rows(
                    launcher,
                    self.reducing_blocks(rows),
                    self.scratch(),
                    offsets.span(),
                    results,
                )
            })?;
            let [entries, longest_row] =
                measures.map(|count| usize::try_from(count).unwrap_or(usize::MAX));
            ensure_fits::<I>(shape, entries)?;
            self.scan(offsets.span_mut(), false)?;
            let mut columns = self.uninit(entries)?;
            if entries > 0 {
                pass(offsets.span_mut(), columns.span_mut())?;
            }
            Ok(NewGraph::new(shape, offsets, columns, longest_row))
        }
    }
}

impl<T: Scalar, I: Index> PlannedSpgemm<T, I> for Native {
    fn apply(
        &self,
        factors: [MatrixArgs<'_, T, I>; 2],
        (c, values): (GraphArgs<'_, I>, SpanMut<'_, T>),
    ) -> Outcome<()> {
        let [a, b] = factors
            .map(|factor| Crs::plain(factor.graph.offsets, factor.graph.columns, factor.values));
        let stretches = if c.longest_row > PIECE { c.columns.len().div_ceil(PIECE) } else { 0 };
        let blocks = self.blocks((c.shape.0 + 2 * stretches) * self.geometry.warp);
        // SAFETY: the graph is the product's, and its long rows have their stretches.
        Ok(unsafe {
            ProductValueKernels::sum_rows(
                self.launcher(),
                blocks,
                a,
                b,
                pattern(c),
                values,
                stretches,
            )
        }?)
    }

    fn bytes(&self) -> usize {
        0
    }
}

impl<T: Scalar, I: Index> Spgemm<T, I> for Native
where
    Self: Scan<I>,
{
    fn spgemm(&self, factors: [MatrixArgs<'_, T, I>; 2]) -> Outcome<Made<I, T>> {
        let graph = self.product_graph(factors.map(|factor| factor.graph))?;
        // SAFETY: the product writes every value.
        let mut values = unsafe { self.uninit(graph.args().columns.len())? };
        self.apply(factors, (graph.args(), values.span_mut()))?;
        Ok((graph, values.into()))
    }

    fn plan(&self, factors: [GraphArgs<'_, I>; 2]) -> Outcome<ProductPlan<T, I>> {
        Ok((self.product_graph(factors)?, Box::new(self.clone())))
    }
}
