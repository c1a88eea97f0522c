//! Products with diagonal matrices, in place.

use crate::kernel::{Segment, Team, parallel_for};
use crate::{AsVector, CrsMatrix, Index, Result, Scalar, Space, VectorRef, ensure, kernel};

#[kernel]
fn scale_row<T: Scalar>(team: &mut Team, row: &mut Segment<T>, factor: &T) {
    team.update(0..row.len(), row, |_, value| *value *= *factor);
}

#[kernel]
fn scale_by_column<T: Scalar, I: Index>(_: usize, value: &mut T, column: &I, factors: &[T]) {
    *value *= factors[column.to_usize()];
}

fn check<S: Space, T: Scalar, I: Index>(
    operation: &str,
    a: &CrsMatrix<S, T, I>,
    factors: VectorRef<'_, S, T>,
    needed: usize,
) -> Result<()> {
    let ((m, n), len) = (a.shape(), factors.len());
    ensure!(
        len == needed,
        Shape,
        "{operation}: the matrix is {m}×{n}, but there are {len} factors"
    );
    a.space().backend().ensure_shares_memory(factors.space.backend(), operation)
}

/// `A = diag(factors)·A`.
///
/// # Errors
///
/// `Shape` if the dimensions do not match, and `Placement` if the operands are on different
/// devices.
pub fn scale_rows<S: Space, T: Scalar, I: Index>(
    factors: &impl AsVector<S, T>,
    a: &mut CrsMatrix<S, T, I>,
) -> Result<()> {
    let factors = factors.view();
    let space = a.space().clone();
    check("scale_rows", a, factors, a.rows())?;
    parallel_for(&space, a.rows(), scale_row(a, factors).label("scale_rows"))
}

/// `A = A·diag(factors)`.
///
/// # Errors
///
/// `Shape` if the dimensions do not match, and `Placement` if the operands are on different
/// devices.
pub fn scale_columns<S: Space, T: Scalar, I: Index>(
    factors: &impl AsVector<S, T>,
    a: &mut CrsMatrix<S, T, I>,
) -> Result<()> {
    let factors = factors.view();
    check("scale_columns", a, factors, a.cols())?;
    let (graph, values) = a.parts_mut();
    parallel_for(
        graph.space,
        graph.nnz(),
        scale_by_column(values, graph.columns(), factors).label("scale_columns"),
    )
}
