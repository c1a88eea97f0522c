//! Products with a matrix of blocks.

use super::BsrMatrix;
use crate::algebra::{check_dense_product, plan_product};
use crate::backend::Operation;
use crate::backend::{BlockProducts, Span};
use crate::blas1::columns::scaled;
use crate::blas3::scale;
use crate::kernel::{Any, Graph, Max, Team, Unsynced, View, parallel_for, parallel_reduce};
use crate::sparse::build::find;
use crate::summation::{RUN, carry, longest_run};
use crate::{
    AsMatrix, AsMatrixMut, AsVector, AsVectorMut, Index, MatrixMut, MatrixRef, Op, Operator,
    Result, Scalar, Space, Vector, VectorMut, VectorRef, blas1, ensure, kernel,
};

/// One element of `Y`. With `positions`, the graph is a transpose's, and so is each block.
#[kernel]
fn block_row<T: Scalar, I: Index>(
    [i, j]: [usize; 2],
    y: &mut T,
    blocks: &Graph<I>,
    positions: &[I],
    values: &[T],
    x: &View<T, 2>,
    (order, conjugates): (usize, bool),
    [alpha, beta]: [T; 2],
) {
    let columns = blocks.columns(i / order);
    let first = blocks.start(i / order);
    let (across, along) = if positions.is_empty() { (order, 1) } else { (1, order) };
    let within = i % order * across;
    let (mut sum, mut carried) = (T::ZERO, T::ZERO);
    let is_long = T::IS_SINGLE && columns.len() * order > RUN;
    for k in 0..columns.len() {
        let block = if positions.is_empty() { first + k } else { positions[first + k].to_usize() };
        for c in 0..order {
            let value = values[block * order * order + within + c * along];
            sum += (if conjugates { value.conj() } else { value })
                * x[[columns[k].to_usize() * order + c, j]];
            if is_long && c % RUN == RUN - 1 {
                (carried, sum) = carry(carried, sum);
            }
        }
        if is_long {
            (carried, sum) = carry(carried, sum);
        }
    }
    if is_long {
        sum += carried;
    }
    *y = if beta == T::ZERO { scaled(alpha, sum) } else { scaled(alpha, sum) + scaled(beta, *y) };
}

/// Whether a row of `A·B` has a block that `C` lacks.
#[kernel]
fn lacks_block<I: Index>(team: &mut Team, a: &Graph<I>, b: &Graph<I>, c: &Graph<I>) -> bool {
    let (inner, stored) = (a.columns(team.index()), c.columns(team.index()));
    let mut lacks = false;
    for k in 0..inner.len() {
        let reached = b.columns(inner[k].to_usize());
        lacks |= team
            .reduce(0..reached.len(), Any, |e| find(stored, reached[e].to_usize()) == stored.len());
    }
    lacks
}

#[kernel]
fn row_length<I: Index>(i: usize, graph: &Graph<I>) -> usize {
    graph.columns(i).len()
}

/// Adds a row of blocks of `A·B`. Each step takes one block of `A`, and shares out the rows of the
/// blocks that it reaches.
///
/// If there are `rests`, they start as zeros of the length of `sums`, and the sums are compensated.
#[kernel]
fn add_block_products<T: Scalar, I: Index>(
    team: &mut Team,
    sums: &[Unsynced<T>],
    rests: &[Unsynced<T>],
    c: &Graph<I>,
    a: &Graph<I>,
    a_values: &[T],
    b: &Graph<I>,
    b_values: &[T],
    order: usize,
) {
    let i = team.index();
    let (inner, stored) = (a.columns(i), c.columns(i));
    let first_c = c.start(i);
    for k in 0..inner.len() {
        let reached = b.columns(inner[k].to_usize());
        let first_b = b.start(inner[k].to_usize());
        team.for_each(0..reached.len() * order, |task| {
            let (e, row) = (task / order, task % order);
            let to = ((first_c + find(stored, reached[e].to_usize())) * order + row) * order;
            let left = ((a.start(i) + k) * order + row) * order;
            let right = (first_b + e) * order * order;
            for col in 0..order {
                let is_compensated = T::IS_SINGLE && !rests.is_empty();
                // SAFETY: `C` has every block that is reached, those of one step are distinct, and
                // a barrier lies between steps.
                unsafe {
                    let mut total = sums[to + col].read();
                    let mut sum = if is_compensated { rests[to + col].read() } else { T::ZERO };
                    for l in 0..order {
                        sum += a_values[left + l] * b_values[right + l * order + col];
                        if is_compensated && l % RUN == RUN - 1 {
                            (total, sum) = carry(total, sum);
                        }
                    }
                    if is_compensated {
                        (total, sum) = carry(total, sum);
                        rests[to + col].write(sum);
                    } else {
                        total += sum;
                    }
                    sums[to + col].write(total);
                }
            }
        });
    }
}

impl<S: Space, T: Scalar, I: Index> BsrMatrix<S, T, I> {
    /// `y = α·op(A)·x + β·y`, with the rules of [`spmv`](crate::spmv). The first transposed product
    /// makes the transpose of the graph, which the matrix then keeps.
    pub fn spmv(
        &self,
        alpha: T,
        op: Op,
        x: &impl AsVector<S, T>,
        beta: T,
        y: &mut impl AsVectorMut<S, T>,
    ) -> Result<()> {
        let (x, mut y) = (x.view(), y.view_mut());
        ensure!(
            x.communicator().is_none() && y.communicator().is_none(),
            Placement,
            "spmv: the matrix is local but a vector is distributed; pass its `local()` piece"
        );
        let [column_x, column_y] = [x, y.view()].map(MatrixRef::from_column);
        check_dense_product("spmv", (op, self.space(), self.shape()), column_x, column_y)?;
        let backend = y.space.backend();
        let product = |p: &(dyn BlockProducts<T, I> + 'static)| {
            p.block_spmv(alpha, (op, self.args()), x.span, beta, y.span.reborrow())
        };
        if alpha != T::ZERO
            && self.nnz() > 0
            && backend.try_dispatch(Operation::BlockSpmv, product)?.is_some()
        {
            return Ok(());
        }
        self.multiply(alpha, op, MatrixRef::from_column(x), beta, MatrixMut::from_column(y))
    }

    /// `Y = α·op(A)·X + β·Y`, with the rules of [`spmm`](crate::spmm).
    pub fn spmm(
        &self,
        alpha: T,
        op: Op,
        x: &impl AsMatrix<S, T>,
        beta: T,
        y: &mut impl AsMatrixMut<S, T>,
    ) -> Result<()> {
        let space = self.space();
        let (x, mut y) = (x.view(), y.view_mut());
        check_dense_product("spmm", (op, space, self.shape()), x, y.view())?;
        let backend = y.space.backend();
        let product = |p: &(dyn BlockProducts<T, I> + 'static)| {
            p.block_spmm(
                alpha,
                (op, self.args()),
                x.operand(Op::Plain),
                beta,
                y.view_mut().into_operand().1,
            )
        };
        if alpha != T::ZERO
            && self.nnz() > 0
            && x.cols() > 0
            && backend.try_dispatch(Operation::BlockSpmm, product)?.is_some()
        {
            return Ok(());
        }
        self.multiply(alpha, op, x, beta, y)
    }

    /// The product with operands that fit, by a `#[kernel]`.
    fn multiply(
        &self,
        alpha: T,
        op: Op,
        x: MatrixRef<'_, S, T>,
        beta: T,
        y: MatrixMut<'_, S, T>,
    ) -> Result<()> {
        let space = self.space();
        if alpha == T::ZERO || self.nnz() == 0 {
            return scale(beta, y);
        }
        let (graph, positions) = match op.transposes() {
            true => self.transposition().map(|kept| (&kept.graph, kept.positions.view()))?,
            false => (self.graph(), VectorRef::new(space, Span::empty())),
        };
        let range = [y.rows(), y.cols()];
        let form = (self.block_order(), op.conjugates());
        parallel_for(
            space,
            range,
            block_row(y, graph, positions, self.values(), x, form, [alpha, beta])
                .label("block spmm"),
        )
    }

    /// `A·B`, with every block that some term reaches.
    pub fn spgemm(&self, b: &Self) -> Result<Self> {
        self.check_factor(b)?;
        let product =
            |p: &(dyn BlockProducts<T, I> + 'static)| p.block_spgemm([self.args(), b.args()]);
        if self.nnz() > 0
            && b.nnz() > 0
            && let Some(made) =
                self.space().backend().try_dispatch(Operation::BlockSpgemm, product)?
        {
            return Self::adopt(self.space(), self.block_order(), made);
        }
        let mut c = Self::zeros(
            plan_product::<S, T, I>(self.graph().view(), b.graph().view())?.0,
            self.block_order(),
        )?;
        // SAFETY: that is the product's graph.
        unsafe { self.add_product(b, &mut c) }.map(|()| c)
    }

    /// Overwrites the values of `C` with those of `A·B`, which skips finding its graph. `C` must
    /// store every block of the product, as an earlier [`spgemm`](Self::spgemm) on the same graphs
    /// does.
    pub fn spgemm_into(&self, b: &Self, c: &mut Self) -> Result<()> {
        self.check_factor(b)?;
        let ((m, _), (_, n), (p, q)) = (self.shape(), b.shape(), c.shape());
        let (order, given) = (self.block_order(), c.block_order());
        ensure!(
            (m, n, order) == (p, q, given),
            Shape,
            "spgemm: the product is {m}×{n} in blocks of order {order}, but C is {p}×{q} in blocks of order {given}"
        );
        let check = lacks_block(self.graph(), b.graph(), c.graph()).label("check blocks");
        let lacks = parallel_reduce(self.space(), self.graph().rows(), Any, check)?;
        ensure!(
            !lacks,
            StalePlan,
            "spgemm: the product has a block that C does not store; make C with `spgemm`"
        );
        blas1::fill(T::ZERO, &mut c.values_mut())?;
        // SAFETY: that was the check.
        unsafe { self.add_product(b, c) }
    }

    fn check_factor(&self, b: &Self) -> Result<()> {
        let ((m, n), (p, q)) = (self.shape(), b.shape());
        let (ours, theirs) = (self.block_order(), b.block_order());
        ensure!(
            (n, ours) == (p, theirs),
            Shape,
            "spgemm: A is {m}×{n} in blocks of order {ours}, but B is {p}×{q} in blocks of order {theirs}"
        );
        self.space().backend().ensure_shares_memory(b.space().backend(), "spgemm")
    }

    /// Whether a row has too many entries for a plain sum.
    fn sums_may_drift(&self) -> Result<bool> {
        if self.shape().1 <= longest_run::<T>() {
            return Ok(false);
        }
        let lengths = row_length(self.graph()).label("longest row");
        let most_blocks = parallel_reduce(self.space(), self.graph().rows(), Max, lengths)?;
        Ok(most_blocks * self.block_order() > longest_run::<T>())
    }

    /// # Safety
    ///
    /// `C` must store every block of the product.
    unsafe fn add_product(&self, b: &Self, c: &mut Self) -> Result<()> {
        let graph = c.graph().clone();
        let order = self.block_order();
        let rests = if self.sums_may_drift()? { c.values().len() } else { 0 };
        let mut rests = Vector::zeros(self.space(), rests)?;
        let add = add_block_products(
            c.values_mut(),
            &mut rests,
            &graph,
            self.graph(),
            self.values(),
            b.graph(),
            b.values(),
            order,
        );
        parallel_for(self.space(), graph.rows(), add.label("block spgemm"))
    }
}

impl<S: Space, T: Scalar, I: Index> Operator<S, T> for BsrMatrix<S, T, I> {
    fn shape(&self) -> (usize, usize) {
        self.shape()
    }

    fn apply(&self, x: VectorRef<'_, S, T>, mut y: VectorMut<'_, S, T>) -> Result<()> {
        self.spmv(T::ONE, Op::Plain, &x, T::ZERO, &mut y)
    }

    fn apply_adjoint(&self, x: VectorRef<'_, S, T>, mut y: VectorMut<'_, S, T>) -> Result<()> {
        self.spmv(T::ONE, Op::Adjoint, &x, T::ZERO, &mut y)
    }

    fn apply_moduli(&self, x: VectorRef<'_, S, T>, y: VectorMut<'_, S, T>) -> Result<bool> {
        crate::moduli::multiply_block_moduli(self, x, y).map(|()| true)
    }

    fn may_run_ahead(&self) -> bool {
        true
    }
}
