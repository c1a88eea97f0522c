//! Products of many matrices by a vendor's library.

use super::checked_factors;
use crate::backend::{Blas3, Operation};
use crate::{AsMatrix, Layout, MatrixMut, MatrixRef, Op, Result, Scalar, Space, ensure};

/// The problems of one call. Before ROCm 6.4, rocBLAS takes at most 65,536 on some devices.
const MOST_PROBLEMS: usize = 1 << 15;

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
    let space = c.space.clone();
    for first in (0..count).step_by(MOST_PROBLEMS) {
        let rows = |each: usize| first * each..(first + 1) * each;
        let (a, b) = (a.submatrix(rows(a_rows), ..)?, b.submatrix(rows(b_rows), ..)?);
        let (_, mut c) = c.submatrix_mut(rows(c_rows), ..)?.into_operand();
        let factors = checked_factors(name, [(op_a, a), (op_b, b)], (&space, c.shared().shape()))?;
        let call = |p: &(dyn Blas3<T> + 'static)| {
            p.gemm_batched(MOST_PROBLEMS.min(count - first), coefficients, factors, c.reborrow())
        };
        // Once a library has written a part, it must take the rest.
        if first > 0 {
            space.backend().dispatch(Operation::BatchedGemm, call)?;
        } else if space.backend().try_dispatch(Operation::BatchedGemm, call)?.is_none() {
            return Ok(false);
        }
    }
    Ok(true)
}
