//! Dense matrices with matrices. Each may have either layout, and the rules of [`blas1`] for zero
//! coefficients hold.
//!
//! ```
//! use krylith::prelude::*;
//!
//! let space = Threads::new()?;
//! let tall = Matrix::from_fn(&space, (1000, 2), Layout::ColMajor, |_, j| 1.0 + j as f64)?;
//! let mut gram = Matrix::zeros(&space, (2, 2), Layout::ColMajor)?;
//! blas3::gemm(1.0, Op::Adjoint, &tall, Op::Plain, &tall, 0.0, &mut gram)?;
//! assert_eq!(gram.to_vec(Layout::RowMajor)?, [1000.0, 2000.0, 2000.0, 4000.0]);
//! # Ok::<(), krylith::Error>(())
//! ```

mod batched;
pub(crate) mod triangular;

#[doc(hidden)]
pub use self::batched::try_gemm_batched;
pub use self::triangular::{trmm, trsm};
use crate::backend::{Blas3, Dense, DenseMut, Operation};
use crate::{
    AsMatrix, AsMatrixMut, MatrixMut, MatrixRef, Op, Result, Scalar, Space, blas1, ensure,
};

/// `C = β·C`.
pub(crate) fn scale<S: Space, T: Scalar>(beta: T, mut c: MatrixMut<'_, S, T>) -> Result<()> {
    if beta == T::ONE { Ok(()) } else { blas1::columns::scal(beta, &mut c) }
}

/// `op_a(A)` and `op_b(B)`, if their product has the shape of `C` and all three are in one memory.
pub(crate) fn checked_factors<'a, S: Space, T: Scalar>(
    operation: &str,
    factors @ [(op_a, a), (op_b, b)]: [(Op, MatrixRef<'a, S, T>); 2],
    (space, (m, n)): (&S, (usize, usize)),
) -> Result<[Dense<'a, T>; 2]> {
    let operands = factors.map(|(op, matrix)| matrix.operand(op));
    let [(rows, inner), (other_inner, cols)] = operands.map(Dense::shape);
    ensure!(
        (rows, inner, cols) == (m, other_inner, n),
        Shape,
        "{operation}: {}, {} and C is {m}×{n}",
        op_a.describe("A", a.shape()),
        op_b.describe("B", b.shape())
    );
    [a, b].iter().try_for_each(|factor| {
        space.backend().ensure_shares_memory(factor.space().backend(), operation)
    })?;
    Ok(operands)
}

/// [`gemm`] on operands that are checked, and have no dimension of zero.
fn multiply<S: Space, T: Scalar>(
    space: &S,
    alpha: T,
    factors: [Dense<'_, T>; 2],
    beta: T,
    mut c: DenseMut<'_, T>,
) -> Result<()> {
    space.backend().dispatch::<dyn Blas3<T>, _>(Operation::Gemm, |p| {
        p.gemm(alpha, factors, beta, c.reborrow())
    })
}

/// `C = α·op_a(A)·op_b(B) + β·C`.
///
/// # Errors
///
/// `Shape` if the dimensions do not match, and `Placement` if the operands are on different
/// devices.
pub fn gemm<S: Space, T: Scalar>(
    alpha: T,
    op_a: Op,
    a: &impl AsMatrix<S, T>,
    op_b: Op,
    b: &impl AsMatrix<S, T>,
    beta: T,
    c: &mut impl AsMatrixMut<S, T>,
) -> Result<()> {
    let c = c.view_mut();
    let factors =
        checked_factors("gemm", [(op_a, a.view()), (op_b, b.view())], (c.space, c.shape()))?;
    if alpha == T::ZERO || [c.rows(), c.cols(), factors[0].shape().1].contains(&0) {
        return scale(beta, c);
    }
    let (space, c) = c.into_operand();
    multiply(space, alpha, factors, beta, c)
}
