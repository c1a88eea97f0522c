//! Products of a sparse matrix and dense ones.

use krylith_core::backend::{
    BLOCK, CrsArgs, CrsArgsMut, Dense, DenseMut, Indices, Outcome, Span, SpanMut, Spmm,
};
use krylith_core::{Index, Layout, Op, Result, Scalar, device_module};

use super::Native;
use super::crs::{Crs, with_indices};
use super::dense::Grid;
use super::form::Form;

/// The columns that a thread sums at once.
const COLUMNS_IN_FLIGHT: usize = 4;
/// The most threads side by side along a row of `X`.
const MAX_WIDTH: usize = 16;
/// A longer row is shared between blocks.
const LONG_ROW: usize = 1024;

device_module! {
    pub(super) struct SpmmKernels<T: Scalar, I: Index>;
    family = "spmm";
    files = ["sums.hpp", "crs.hpp", "grid.hpp", "spmm.hpp"];
    constants = [COLUMNS_IN_FLIGHT, MAX_WIDTH, LONG_ROW];
    fn multiply_short_rows(a: Crs<'_, T, I>, x: Grid<'_, T>, y: Grid<'_, T>, factors: [T; 2], width: i32, lanes: i32);
    fn multiply_stretches(a: Crs<'_, T, I>, x: Grid<'_, T>, parts: Grid<'_, T>, owners: SpanMut<'_, I>, width: i32);
    fn add_stretches(a: Crs<'_, T, I>, parts: Grid<'_, T>, owners: Span<'_, I>, y: Grid<'_, T>, factors: [T; 2], width: i32);
    fn sample(offsets: Span<'_, I>, columns: Span<'_, I>, values: SpanMut<'_, T>, a: Grid<'_, T>, b: Grid<'_, T>, factors: [T; 2], lanes: i32);
}

impl Native {
    /// The rows of `Y = α·A·X + β·Y` that have more than [`LONG_ROW`] entries.
    fn multiply_long_rows<T: Scalar, I: Index>(
        &self,
        a: Crs<'_, T, I>,
        [x, y]: [Dense<'_, T>; 2],
        factors: [T; 2],
        width: i32,
    ) -> Result<()> {
        let launcher = self.launcher();
        let stretches = a.entries().div_ceil(LONG_ROW);
        let shape = (2 * stretches, y.shape().1);
        // SAFETY: the operands chain. The first kernel stores every owner, and each part that has
        // one.
        unsafe {
            let (mut sums, mut owners) = (self.uninit(shape.0 * shape.1)?, self.uninit(shape.0)?);
            let (blocks, parts) =
                (self.blocks(stretches * BLOCK), Grid::by_rows(sums.span_mut(), shape));
            SpmmKernels::multiply_stretches(
                launcher,
                blocks,
                a,
                Grid::of(x),
                parts,
                owners.span_mut(),
                width,
            )?;
            let (blocks, parts) =
                (self.blocks(shape.0 * BLOCK), Grid::by_rows(sums.span_mut(), shape));
            SpmmKernels::add_stretches(
                launcher,
                blocks,
                a,
                parts,
                owners.span(),
                Grid::of(y),
                factors,
                width,
            )
        }
    }
}

impl<T: Scalar> Spmm<T> for Native {
    fn spmm(
        &self,
        alpha: T,
        (op, a): (Op, CrsArgs<'_, T>),
        x: Dense<'_, T>,
        beta: T,
        y: DenseMut<'_, T>,
    ) -> Outcome<()> {
        const ENTRIES_PER_LINE: usize = 8;
        let launcher = self.launcher();
        let y = y.shared();
        let factors = [alpha, beta];
        let entries = a.values().len();
        let (rows, cols) = y.shape();
        let width = if x.layout() == Layout::RowMajor {
            cols.div_ceil(COLUMNS_IN_FLIGHT).next_power_of_two().min(MAX_WIDTH)
        } else {
            1
        };
        let lanes = self.lanes_for(width * (entries / rows / ENTRIES_PER_LINE).next_power_of_two());
        with_indices!(a.indices(), |offsets, columns| {
            let form = Form::noted(self, op, a, (offsets, columns))?;
            let matrix = form.of(a, (offsets, columns));
            let (blocks, width, lanes) = (self.blocks(rows * lanes), width as i32, lanes as i32);
            // SAFETY: the operands chain, and this kernel leaves the long rows alone.
            unsafe {
                let [x, y] = [x, y].map(Grid::of);
                SpmmKernels::multiply_short_rows(
                    launcher, blocks, matrix, x, y, factors, width, lanes,
                )?;
            }
            if form.longest_row(a) > LONG_ROW {
                self.multiply_long_rows(matrix, [x, y], factors, width)?;
            }
        });
        Ok(())
    }

    fn sddmm(
        &self,
        alpha: T,
        [a, b]: [Dense<'_, T>; 2],
        beta: T,
        mut c: CrsArgsMut<'_, T>,
    ) -> Outcome<()> {
        let (graph, values) = c.parts();
        const TERMS_PER_LANE: usize = 4;
        let lanes = self.lanes_for(a.shape().1 / TERMS_PER_LANE);
        let blocks = self.blocks(values.shared().len() * lanes);
        // SAFETY: the graph has the shape of the product.
        Ok(with_indices!(graph, |offsets, columns| unsafe {
            SpmmKernels::sample(
                self.launcher(),
                blocks,
                offsets,
                columns,
                values,
                Grid::of(a),
                Grid::of(b),
                [alpha, beta],
                lanes as i32,
            )
        })?)
    }
}
