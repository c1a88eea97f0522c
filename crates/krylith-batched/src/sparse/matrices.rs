//! The matrices, and their products with vectors.

use krylith_core::algorithm::{Capabilities, span};
use krylith_core::summation::longest_run;
use krylith_core::{CrsGraph, Index, Op, Result, Scalar, Space, VectorRef, ensure, kernel};

use crate::Batch;
use crate::algorithms::sparse::{self, Pattern};
use crate::engine::address::Address;
use crate::engine::crew::{Crews, crew_of};
use crate::engine::stack::{Stack, panel_of};

/// Many sparse matrices with one pattern.
#[derive(Debug)]
pub struct SparseBatch<S: Space, T: Scalar, I: Index = i32> {
    graph: CrsGraph<S, I>,
    values: Batch<S, T>,
}

impl<S: Space, T: Scalar, I: Index> SparseBatch<S, T, I> {
    /// Each problem's `values` are a column, with an element for each entry of `graph`, in its
    /// order.
    pub fn new(graph: CrsGraph<S, I>, values: Batch<S, T>) -> Result<Self> {
        let batch = Self { graph, values };
        batch.ensure_whole("sparse batch").map(|()| batch)
    }

    /// `values_mut` lets the values be replaced, so each call asks this.
    pub(super) fn ensure_whole(&self, operation: &str) -> Result<()> {
        let values = &self.values;
        let entries = self.graph.nnz();
        ensure!(
            values.shape() == (entries, 1),
            Shape,
            "{operation}: the values are a {values:?}, and the graph has {entries} entries"
        );
        values.space().ensure_shares_memory(self.graph.space(), operation)
    }

    /// The pattern.
    pub fn graph(&self) -> &CrsGraph<S, I> {
        &self.graph
    }

    /// The entries of each matrix.
    pub fn values(&self) -> &Batch<S, T> {
        &self.values
    }

    /// The values of each matrix, for writing.
    pub fn values_mut(&mut self) -> &mut Batch<S, T> {
        &mut self.values
    }

    /// The pattern and the values again.
    pub fn into_parts(self) -> (CrsGraph<S, I>, Batch<S, T>) {
        (self.graph, self.values)
    }

    pub(super) fn pattern(&self) -> Pattern<I> {
        let address = |array: VectorRef<'_, S, I>| Address(span(array).as_ptr().cast_mut());
        Pattern { offsets: address(self.graph.offsets()), columns: address(self.graph.columns()) }
    }

    pub(super) fn crews(&self) -> Crews {
        /// With fewer rows, a warp's threads would have too little each.
        const MOST_FOR_A_THREAD: usize = 128;
        Crews::new(self.values.space(), self.graph.rows() > MOST_FOR_A_THREAD)
    }
}

#[kernel]
fn batched_spmv<T: Scalar, I: Index>(
    item: usize,
    crews: Crews,
    coefficients: [T; 2],
    [transposes, conjugates]: [bool; 2],
    pattern: Pattern<I>,
    [values, x, y]: [Stack<T>; 3],
    rests: Stack<T>,
) {
    let (problem, crew) = crew_of(item, crews);
    let panels = [panel_of(values, problem), panel_of(x, problem), panel_of(y, problem)];
    // SAFETY: see the parent module.
    unsafe {
        if transposes {
            let rests = panel_of(rests, problem);
            sparse::transposed_spmv(crew, coefficients, conjugates, pattern, panels, rests);
        } else {
            sparse::spmv(crew, coefficients, conjugates, pattern, panels);
        }
    }
}

/// `y = α·op(A)·x + β·y`, for each problem. An operand whose coefficient is zero is not read.
///
/// # Errors
///
/// `Shape` if the dimensions do not match, and `Placement` if the operands are on different
/// devices.
pub fn spmv<S: Space, T: Scalar, I: Index>(
    alpha: T,
    op: Op,
    a: &SparseBatch<S, T, I>,
    x: &Batch<S, T>,
    beta: T,
    y: &mut Batch<S, T>,
) -> Result<()> {
    a.ensure_whole("spmv")?;
    let (rows, cols) = op.shape((a.graph.rows(), a.graph.cols()));
    a.values.ensure_partner("spmv", ("x", x), (cols, 1))?;
    a.values.ensure_partner("spmv", ("y", y), (rows, 1))?;
    let modes = [op.transposes(), op.conjugates()];
    let may_drift = op.transposes() && cols > longest_run::<T>();
    let mut rounding_errors = may_drift.then(|| y.companion(y.shape())).transpose()?;
    let rests = rounding_errors.as_mut().map_or(y.absent(), Batch::stack_mut);
    let operands = [a.values.stack(), x.stack(), y.stack_mut()];
    a.crews().launch(
        x.space(),
        x.count(),
        batched_spmv(a.crews(), [alpha, beta], modes, a.pattern(), operands, rests),
    )
}
