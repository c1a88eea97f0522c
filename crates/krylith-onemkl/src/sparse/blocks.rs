//! Products with matrices of blocks.

use krylith_core::backend::vendor::{ensure_block_product_is_ordinary, narrow, sparse_form};
use krylith_core::backend::{
    BlockArgs, BlockProducts, Dense, DenseMut, Made, Outcome, Refusal, Span, SpanMut,
};
use krylith_core::{Index, Layout, Op, Scalar};

use super::api::{
    GENERAL, Matrix, NOT_SUPPORTED, OPERATIONS, Routines, ZERO_BASED, check, layout_code,
};
use super::dense::sizes;
use super::graphs::FULL_PRODUCT;

impl<T: Scalar, I: Index> Routines<T, I> {
    /// A handle on a matrix that has blocks.
    pub(super) fn blocks(
        &self,
        BlockArgs { graph, order, values, .. }: BlockArgs<'_, T, I>,
    ) -> Outcome<Matrix> {
        self.ensure_callable()?;
        if size_of::<I>() == 4 {
            narrow([values.len()])?;
        }
        let [m, n, order] = [graph.shape.0, graph.shape.1, order].map(I::from_usize);
        let (starts, columns) = (graph.offsets.as_ptr(), graph.columns.as_ptr());
        let layout = layout_code(Layout::RowMajor);
        let create = self.create_bsr;
        let values = values.as_ptr();
        // SAFETY: the arrays are a valid matrix, which oneMKL only reads.
        Ok(self.make("create_bsr", |a| unsafe {
            create(a, ZERO_BASED, layout, m, n, order, starts, starts.add(1), columns, values)
        })?)
    }
}

impl<T: Scalar, I: Index> BlockProducts<T, I> for Routines<T, I> {
    fn block_spmv(
        &self,
        alpha: T,
        (op, a): (Op, BlockArgs<'_, T, I>),
        x: Span<'_, T>,
        beta: T,
        mut y: SpanMut<'_, T>,
    ) -> Outcome<()> {
        let operation = OPERATIONS[sparse_form::<T>(op)?];
        let a = self.blocks(a)?;
        // SAFETY: the matrix's arrays are alive during the call, and the vectors fit it.
        Ok(self.call("mv", || unsafe {
            (self.mv)(operation, alpha, a.handle, GENERAL, x.as_ptr(), beta, y.as_mut_ptr())
        })?)
    }

    fn block_spmm(
        &self,
        alpha: T,
        (op, a): (Op, BlockArgs<'_, T, I>),
        x: Dense<'_, T>,
        beta: T,
        mut y: DenseMut<'_, T>,
    ) -> Outcome<()> {
        if x.layout() != y.shared().layout() {
            return Err(Refusal::Absent("it needs X and Y in one layout"));
        }
        if op.transposes() && x.layout() == Layout::ColMajor {
            return Err(Refusal::Absent("it transposes blocks only for row-major operands"));
        }
        let op = OPERATIONS[sparse_form::<T>(op)?];
        let layout = layout_code(x.layout());
        let a = self.blocks(a)?;
        let [width, ldx, ldy] = sizes(x, y.shared())?;
        let (x, y) = (x.as_ptr(), y.as_mut_ptr());
        // SAFETY: the matrix's arrays are alive during the call, and the others fit it.
        let mm = || unsafe {
            (self.mm)(op, alpha, a.handle, GENERAL, layout, x, width, ldx, beta, y, ldy)
        };
        match self.mkl.threaded(mm) {
            NOT_SUPPORTED => Err(Refusal::Absent("this version lacks the form")),
            status => Ok(check("mm", status)?),
        }
    }

    fn block_spgemm(&self, [a, b]: [BlockArgs<'_, T, I>; 2]) -> Outcome<Made<I, T>> {
        ensure_block_product_is_ordinary([a, b])?;
        let factors = [self.blocks(a)?, self.blocks(b)?];
        // SAFETY: the factors chain.
        let made =
            self.make("sp2m", |made| unsafe { self.product(&factors, FULL_PRODUCT, made) })?;
        self.copied_as(made, Some(a.order))
    }
}
