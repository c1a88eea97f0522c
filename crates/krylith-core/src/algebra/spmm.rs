//! Products of a sparse matrix and dense ones.

use crate::backend::{Operation, Spmm};
use crate::blas3::scale;
use crate::{
    AsCrs, AsMatrix, AsMatrixMut, CrsMatrix, Index, MatrixRef, Op, Result, Scalar, Space, blas1,
    ensure,
};

/// Refuses `Y = op(A)·X` unless the shapes chain and all three are in one memory.
pub(crate) fn check_dense_product<S: Space, T: Scalar>(
    operation: &str,
    (op, space, shape): (Op, &S, (usize, usize)),
    x: MatrixRef<'_, S, T>,
    y: MatrixRef<'_, S, T>,
) -> Result<()> {
    let ((rows, cols), (p, q), (m, n)) = (op.shape(shape), x.shape(), y.shape());
    ensure!(
        (rows, cols, q) == (m, p, n),
        Shape,
        "{operation}: {}, but X is {p}×{q} and Y is {m}×{n}",
        op.describe("A", shape)
    );
    [space, x.space()]
        .iter()
        .try_for_each(|other| y.space().backend().ensure_shares_memory(other.backend(), operation))
}

/// `Y = α·op(A)·X + β·Y` for dense `X` and `Y`, with the rules of [`spmv`](crate::spmv). Each may
/// have either layout, and row-major is the faster.
///
/// ```
/// use krylith::prelude::*;
///
/// let space = Threads::new()?;
/// let a: CrsMatrix<_, f64> = CrsMatrix::from_triplets(&space, (1, 2), &[0, 0], &[0, 1], &[2.0, 3.0])?;
/// let x = Matrix::from_vec(&space, (2, 2), Layout::RowMajor, vec![1.0, 0.0, 1.0, -1.0])?;
/// let mut y = Matrix::zeros(&space, (1, 2), Layout::RowMajor)?;
/// spmm(1.0, Op::Plain, &a, &x, 0.0, &mut y)?;
/// assert_eq!(y.row(0)?.as_slice(), [5.0, -3.0]);
/// # Ok::<(), krylith::Error>(())
/// ```
///
/// # Errors
///
/// `Shape` if the dimensions do not match, and `Placement` if the operands are on different devices
/// or streams.
#[doc(alias("csrmm", "MatMatMult"))]
pub fn spmm<S: Space, T: Scalar>(
    alpha: T,
    op: Op,
    a: impl AsCrs<S, T>,
    x: &impl AsMatrix<S, T>,
    beta: T,
    y: &mut impl AsMatrixMut<S, T>,
) -> Result<()> {
    let a = a.as_crs();
    let (x, y) = (x.view(), y.view_mut());
    check_dense_product("spmm", (op, a.space, a.shape()), x, y.view())?;
    if alpha == T::ZERO || a.nnz() == 0 || x.cols() == 0 {
        return scale(beta, y);
    }
    let (space, mut y) = y.into_operand();
    space.backend().dispatch::<dyn Spmm<T>, _>(
        if op.transposes() { Operation::TransposedSpmm } else { Operation::Spmm },
        |p| p.spmm(alpha, (op, a.args), x.operand(Op::Plain), beta, y.reborrow()),
    )
}

/// The sampled product: `C = α·op_a(A)·op_b(B) + β·C` at the entries that `C` stores, and nowhere
/// else. It is fastest when the rows of `op_a(A)` and the columns of `op_b(B)` are contiguous.
///
/// ```
/// use krylith::prelude::*;
///
/// let space = Threads::new()?;
/// let features = Matrix::from_vec(&space, (2, 2), Layout::RowMajor, vec![1.0, 2.0, 3.0, 4.0])?;
/// let mut edges: CrsMatrix<_, f64> = CrsMatrix::from_triplets(&space, (2, 2), &[0], &[1], &[0.0])?;
/// krylith::sddmm(1.0, Op::Plain, &features, Op::Transpose, &features, 0.0, &mut edges)?;
/// assert_eq!(edges.get(0, 1), Some(11.0));
/// # Ok::<(), krylith::Error>(())
/// ```
///
/// # Errors
///
/// `Shape` if the dimensions do not match, and `Placement` if the operands are on different devices
/// or streams.
pub fn sddmm<S: Space, T: Scalar, I: Index>(
    alpha: T,
    op_a: Op,
    a: &impl AsMatrix<S, T>,
    op_b: Op,
    b: &impl AsMatrix<S, T>,
    beta: T,
    c: &mut CrsMatrix<S, T, I>,
) -> Result<()> {
    let factors = crate::blas3::checked_factors(
        "sddmm",
        [(op_a, a.view()), (op_b, b.view())],
        (c.space(), c.shape()),
    )?;
    if alpha == T::ZERO || c.nnz() == 0 || factors[0].shape().1 == 0 {
        return blas1::scal(beta, &mut c.values_mut());
    }
    let space = c.space().clone();
    space.backend().dispatch::<dyn Spmm<T>, _>(Operation::Sddmm, |p| {
        p.sddmm(alpha, factors, beta, c.args_mut())
    })
}
