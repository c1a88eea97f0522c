//! Products of many matrices by a vendor's library.

use super::checked_factors;
use crate::backend::{Blas3, Operation};
use crate::{
    AsMatrix, AsMatrixMut, Layout, MatrixMut, MatrixRef, Op, Result, Scalar, Space, ensure,
};

/// `C = α·op(A)·op(B) + β·C` for `count` problems, whose matrices are stacked on top of each other
/// in row-major ones without gaps. Returns false, and writes nothing, if no library takes the call.
pub fn try_gemm_batched<S: Space, T: Scalar>(
    count: usize,
    coefficients: [T; 2],
    [(op_a, a), (op_b, b)]: [(Op, MatrixRef<'_, S, T>); 2],
    mut c: MatrixMut<'_, S, T>,
) -> Result<bool> {
    let name = Operation::BatchedGemm.name();
    let stacks = [a, b, c.view()];
    if coefficients[0] == T::ZERO || stacks.iter().any(|all| all.rows() * all.cols() == 0) {
        return Ok(false);
    }
    for all in stacks {
        let is_packed = all.layout() == Layout::RowMajor && all.stride() == all.cols();
        ensure!(
            is_packed && all.rows().is_multiple_of(count),
            Shape,
            "{name}: an operand is not {count} row-major matrices without gaps"
        );
    }
    let [a_rows, b_rows, c_rows] = stacks.map(|all| all.rows() / count);
    let (a, b) = (a.submatrix(..a_rows, ..)?, b.submatrix(..b_rows, ..)?);
    let mut first = c.submatrix_mut(..c_rows, ..)?;
    let factors = checked_factors(name, [(op_a, a), (op_b, b)], (first.space, first.shape()))?;
    let (space, mut c) = first.view_mut().into_operand();
    let outcome = space.backend().try_dispatch::<dyn Blas3<T>, _>(Operation::BatchedGemm, |p| {
        p.gemm_batched(count, coefficients, factors, c.reborrow())
    });
    Ok(outcome?.is_some())
}
