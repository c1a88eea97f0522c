//! Dense matrices with vectors. Matrices may have either layout, and the rules of [`blas1`] for
//! zero coefficients hold.
//!
//! ```
//! use krylith::prelude::*;
//!
//! let space = Threads::new()?;
//! let (x, mut y) = (Vector::from_slice(&space, &[1.0, 2.0])?, Vector::zeros(&space, 2)?);
//! let mut a = Matrix::zeros(&space, (2, 2), Layout::ColMajor)?;
//! blas2::syr(1.0, Triangle::Lower, &x, &mut a)?;
//! blas2::gemv(1.0, Op::Plain, &a, &x, 0.0, &mut y)?;
//! assert_eq!(y.as_slice(), [1.0, 10.0]);
//! blas2::trsv(Op::Plain, Triangle::Lower, Diagonal::Stored, &a, &mut y)?;
//! assert_eq!(y.as_slice(), x.as_slice());
//! # Ok::<(), krylith::Error>(())
//! ```

use crate::backend::{Blas2, DenseMut, Operation, RankUpdate};
use crate::blas3::triangular::{checked_triangle, ensure_invertible, solve};
use crate::kernel::parallel_for;
use crate::{
    AsMatrix, AsMatrixMut, AsVector, AsVectorMut, Diagonal, MatrixMut, Op, Result, Scalar, Space,
    Triangle, VectorRef, blas1, ensure, kernel,
};

fn ensure_beside<S: Space, T: Scalar>(
    operation: &str,
    space: &S,
    x: VectorRef<'_, S, T>,
) -> Result<()> {
    ensure!(
        x.communicator().is_none(),
        Placement,
        "{operation}: the matrix is local but a vector is distributed; pass its `local()` piece"
    );
    space.backend().ensure_shares_memory(x.space.backend(), operation)
}

/// `y = α·op(A)·x + β·y`.
///
/// # Errors
///
/// `Shape` if the dimensions do not match, and `Placement` if the operands are on different
/// devices.
pub fn gemv<S: Space, T: Scalar>(
    alpha: T,
    op: Op,
    a: &impl AsMatrix<S, T>,
    x: &impl AsVector<S, T>,
    beta: T,
    y: &mut impl AsVectorMut<S, T>,
) -> Result<()> {
    let (a, x, mut y) = (a.view(), x.view(), y.view_mut());
    let (m, n) = (y.len(), x.len());
    ensure!(
        op.shape(a.shape()) == (m, n),
        Shape,
        "gemv: {}, but x has length {n} and y has length {m}",
        op.describe("A", a.shape())
    );
    ensure_beside("gemv", a.space(), x).and(ensure_beside("gemv", a.space(), y.view()))?;
    if alpha == T::ZERO || m == 0 || n == 0 {
        return blas1::scal(beta, &mut y);
    }
    y.space.backend().dispatch::<dyn Blas2<T>, _>(Operation::Gemv, |p| {
        p.gemv(alpha, a.operand(op), x.span, beta, y.span.reborrow())
    })
}

/// `sides` says whether the elements below the diagonal are written, and whether those above are.
#[kernel]
fn add_outer<T: Scalar>(
    [i, j]: [usize; 2],
    a: &mut T,
    x: &[T],
    y: &[T],
    alpha: T,
    sides: [bool; 2],
    (conjugates, is_rank_two): (bool, bool),
) {
    if (i <= j || sides[0]) && (i >= j || sides[1]) {
        let mut sum = *a + x[i] * (alpha * if conjugates { y[j].conj() } else { y[j] });
        if is_rank_two {
            sum += y[i] * if conjugates { (alpha * x[j]).conj() } else { alpha * x[j] };
        }
        *a =
            if conjugates && i == j && sides[0] != sides[1] { T::from_real(sum.re()) } else { sum };
    }
}

fn rank_update<S: Space, T: Scalar>(
    operation: Operation,
    alpha: T,
    [x, y]: [VectorRef<'_, S, T>; 2],
    (triangle, conjugates, is_rank_two): (Option<Triangle>, bool, bool),
    a: MatrixMut<'_, S, T>,
) -> Result<()> {
    let ((m, n), (p, q)) = (a.shape(), (x.len(), y.len()));
    ensure!(
        (m, n) == (p, q) && (m == n || triangle.is_none()),
        Shape,
        "{operation}: A is {m}×{n}, but the update is {p}×{q}{}",
        if m != n && triangle.is_some() { ", and must be square" } else { "" }
    );
    ensure_beside(operation.name(), a.space, x).and(ensure_beside(operation.name(), a.space, y))?;
    if alpha == T::ZERO || m == 0 || n == 0 {
        return Ok(());
    }
    let (space, mut a) = a.into_operand();
    let conjugates = conjugates && T::IS_COMPLEX;
    let update = RankUpdate { alpha, x: x.span, y: y.span, conjugates, triangle, is_rank_two };
    if space
        .backend()
        .try_dispatch::<dyn Blas2<T>, _>(operation, |p| p.rank_update(update, a.reborrow()))?
        .is_some()
    {
        return Ok(());
    }
    let sides =
        [Triangle::Lower, Triangle::Upper].map(|side| triangle.is_none_or(|only| only == side));
    let add = add_outer(MatrixMut::stored(space, a), x, y, alpha, sides, (conjugates, is_rank_two));
    parallel_for(space, [m, n], add.label(operation.name()))
}

/// `A = A + α·x·yᴴ`.
///
/// # Errors
///
/// `Shape` if the dimensions do not match, and `Placement` if the operands are on different
/// devices.
pub fn ger<S: Space, T: Scalar>(
    alpha: T,
    x: &impl AsVector<S, T>,
    y: &impl AsVector<S, T>,
    a: &mut impl AsMatrixMut<S, T>,
) -> Result<()> {
    rank_update(Operation::Ger, alpha, [x.view(), y.view()], (None, true, false), a.view_mut())
}

/// `A = A + α·x·yᵀ`, which differs from [`ger`] only for complex vectors.
pub fn ger_unconjugated<S: Space, T: Scalar>(
    alpha: T,
    x: &impl AsVector<S, T>,
    y: &impl AsVector<S, T>,
    a: &mut impl AsMatrixMut<S, T>,
) -> Result<()> {
    rank_update(Operation::Ger, alpha, [x.view(), y.view()], (None, false, false), a.view_mut())
}

/// `A = A + α·x·xᵀ`, in one triangle.
pub fn syr<S: Space, T: Scalar>(
    alpha: T,
    triangle: Triangle,
    x: &impl AsVector<S, T>,
    a: &mut impl AsMatrixMut<S, T>,
) -> Result<()> {
    rank_update(Operation::Syr, alpha, [x.view(); 2], (Some(triangle), false, false), a.view_mut())
}

/// `A = A + α·x·xᴴ`, in one triangle. Unless `α` is zero, the diagonal becomes real.
pub fn her<S: Space, T: Scalar>(
    alpha: T::Real,
    triangle: Triangle,
    x: &impl AsVector<S, T>,
    a: &mut impl AsMatrixMut<S, T>,
) -> Result<()> {
    rank_update(
        Operation::Her,
        T::from_real(alpha),
        [x.view(); 2],
        (Some(triangle), true, false),
        a.view_mut(),
    )
}

/// `A = A + α·x·yᵀ + α·y·xᵀ`, in one triangle.
pub fn syr2<S: Space, T: Scalar>(
    alpha: T,
    triangle: Triangle,
    x: &impl AsVector<S, T>,
    y: &impl AsVector<S, T>,
    a: &mut impl AsMatrixMut<S, T>,
) -> Result<()> {
    rank_update(
        Operation::Syr2,
        alpha,
        [x.view(), y.view()],
        (Some(triangle), false, true),
        a.view_mut(),
    )
}

/// `A = A + α·x·yᴴ + conj(α)·y·xᴴ`, in one triangle. Unless `α` is zero, the diagonal becomes real.
pub fn her2<S: Space, T: Scalar>(
    alpha: T,
    triangle: Triangle,
    x: &impl AsVector<S, T>,
    y: &impl AsVector<S, T>,
    a: &mut impl AsMatrixMut<S, T>,
) -> Result<()> {
    rank_update(
        Operation::Her2,
        alpha,
        [x.view(), y.view()],
        (Some(triangle), true, true),
        a.view_mut(),
    )
}

/// `x = op(T)⁻¹·x`, where `T` is one triangle of `A`, with the rules of
/// [`trsm`](crate::blas3::trsm).
///
/// # Errors
///
/// `Shape` if the dimensions do not match, and `Placement` if the operands are on different
/// devices. `Singular` if a stored diagonal element is zero or not finite.
pub fn trsv<S: Space, T: Scalar>(
    op: Op,
    triangle: Triangle,
    diagonal: Diagonal,
    a: &impl AsMatrix<S, T>,
    x: &mut impl AsVectorMut<S, T>,
) -> Result<()> {
    let (a, mut x) = (a.view(), x.view_mut());
    let ((m, n), len) = (a.shape(), x.len());
    let mut triangular = checked_triangle("trsv", op, triangle, diagonal, a)?;
    ensure!(len == n, Shape, "trsv: A is {m}×{n}, but x has length {len}");
    ensure_beside("trsv", a.space(), x.view())?;
    triangular.has_extreme_pivot = ensure_invertible("trsv", diagonal, a)?;
    if n == 0
        || x.space
            .backend()
            .try_dispatch::<dyn Blas2<T>, _>(Operation::Trsv, |p| {
                p.trsv(triangular, x.span.reborrow())
            })?
            .is_some()
    {
        return Ok(());
    }
    solve(x.space, triangular, DenseMut::column(x.span))
}
