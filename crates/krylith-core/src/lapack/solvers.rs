//! The factorisations that solve systems.

use super::condition::{cholesky_is_singular, columns_are_dependent, diagonal, lu_is_singular};
use super::scaling::by_unit_columns;
use super::{
    LOWER, UPPER, WHOLE, copy_parts, ensure_finite, factorise, hermitian, operand, packed, square,
};
use crate::backend::Operation;
use crate::blas3::triangular::{Pivots, ensure_invertible, grade_pivots};
use crate::blas3::{gemm, trsm};
use crate::kernel::{View, parallel_for};
use crate::{
    AsMatrix, AsMatrixMut, AsVector, AsVectorMut, Diagonal, Layout, Matrix, MatrixMut, MatrixRef,
    Op, Result, Scalar, Side, Space, Triangle, Vector, VectorMut, VectorRef, bail, ensure, kernel,
};

/// Refuses right-hand sides that are not those of a matrix of `shape` on `space`.
fn check_sides<S: Space, T: Scalar>(
    operation: &str,
    space: &S,
    (m, n): (usize, usize),
    b: MatrixRef<'_, S, T>,
) -> Result<()> {
    let (p, q) = b.shape();
    ensure!(
        m == p,
        Shape,
        "{operation}: the matrix is {m}×{n}, but the right-hand side is {p}×{q}"
    );
    space.backend().ensure_shares_memory(b.space().backend(), operation)
}

fn ensure_local<S: Space, T: Scalar>(x: VectorRef<'_, S, T>) -> Result<()> {
    ensure!(
        x.communicator().is_none(),
        Placement,
        "the factors are local but the vector is distributed; pass its `local()` piece"
    );
    Ok(())
}

fn ensure_regular(operation: &str, is_singular: bool) -> Result<()> {
    ensure!(!is_singular, Singular, "{operation}: the matrix is singular to working precision");
    Ok(())
}

fn as_column<S: Space, T: Scalar>(x: VectorMut<'_, S, T>) -> Result<MatrixMut<'_, S, T>> {
    ensure_local(x.view()).map(|()| MatrixMut::from_column(x))
}

#[kernel]
fn take_rows<T: Scalar>([i, j]: [usize; 2], to: &mut T, from: &View<T, 2>, rows: &[i64]) {
    *to = from[[rows[i] as usize, j]];
}

/// `P·A = L·U` of a square matrix, by partial pivoting.
#[derive(Debug)]
pub struct Lu<S: Space, T: Scalar> {
    factors: Matrix<S, T>,
    rows: Vector<S, i64>,
    inverse_rows: Vector<S, i64>,
    is_singular: bool,
}

impl<S: Space, T: Scalar> Lu<S, T> {
    /// Factorises `a`. A pivot of zero is an error that names its row. If rounding has hidden such
    /// a pivot, each solve is an error.
    ///
    /// # Errors
    ///
    /// `Shape` unless the matrix is square. `Singular` if a pivot is zero or not finite.
    /// `Unsupported` if the space has no dense factorisations: the host needs the feature `faer`,
    /// and a GPU its vendor's library.
    pub fn new(a: &impl AsMatrix<S, T>) -> Result<Self> {
        let mut factors = square("lu", a.view(), WHOLE)?;
        let (mut rows, mut inverse_rows) = (vec![0; factors.rows()], vec![0; factors.rows()]);
        let is_singular = by_unit_columns(&mut factors, |a| {
            factorise(Operation::Lu, a, (), |provider, a| provider.lu(a, &mut rows))?;
            lu_is_singular(a)
        })?;
        if let Pivots::Bad(row) = grade_pivots(factors.view())? {
            bail!(
                Singular,
                "lu: the pivot in row {row} of U is zero or not finite; rows start at 0"
            );
        }
        rows.iter().zip(0..).for_each(|(&row, place)| inverse_rows[row as usize] = place);
        let [rows, inverse_rows] =
            [rows, inverse_rows].map(|order| Vector::from_vec(factors.space(), order));
        Ok(Self { rows: rows?, inverse_rows: inverse_rows?, factors, is_singular })
    }

    /// `U` in the upper triangle, and below it `L`, whose diagonal is ones.
    pub fn factors(&self) -> MatrixRef<'_, S, T> {
        self.factors.view()
    }

    /// The row of `A` that each row of `L·U` is.
    pub fn row_order(&self) -> VectorRef<'_, S, i64> {
        self.rows.view()
    }

    /// `x = op(A)⁻¹·x`.
    pub fn solve_in_place(&self, op: Op, x: &mut impl AsVectorMut<S, T>) -> Result<()> {
        self.solve_columns_in_place(op, &mut as_column(x.view_mut())?)
    }

    /// `X = op(A)⁻¹·X`. It briefly holds a copy of `X`.
    pub fn solve_columns_in_place(&self, op: Op, x: &mut impl AsMatrixMut<S, T>) -> Result<()> {
        let mut x = x.view_mut();
        let space = self.factors.space();
        check_sides("lu", space, self.factors.shape(), x.view())?;
        ensure_regular("lu", self.is_singular)?;
        let mut copy = x.to_layout(x.layout())?;
        let range = [x.rows(), x.cols()];
        let divide = |(triangle, diagonal), x: &mut MatrixMut<'_, S, T>| {
            trsm(T::ONE, Side::Left, op, triangle, diagonal, &self.factors, x)
        };
        let (l, u) = ((Triangle::Lower, Diagonal::Unit), (Triangle::Upper, Diagonal::Stored));
        if op.transposes() {
            [u, l].into_iter().try_for_each(|factor| divide(factor, &mut copy.view_mut()))?;
            parallel_for(
                space,
                range,
                take_rows(x, &copy, &self.inverse_rows).label("permute rows"),
            )
        } else {
            parallel_for(space, range, take_rows(&mut x, &copy, &self.rows).label("permute rows"))?;
            [l, u].into_iter().try_for_each(|factor| divide(factor, &mut x))
        }
    }
}

/// `A = L·Lᴴ` of a Hermitian, positive definite matrix.
#[derive(Debug)]
pub struct Cholesky<S: Space, T: Scalar> {
    l: Matrix<S, T>,
    is_singular: bool,
}

impl<S: Space, T: Scalar> Cholesky<S, T> {
    /// Factorises the matrix whose lower triangle `a` has; for the upper one, pass its adjoint. A
    /// pivot that is not positive is an error that names its row.
    ///
    /// # Errors
    ///
    /// `Shape` unless the matrix is square. `Singular` if it is not positive definite.
    /// `Unsupported` if the space has no dense factorisations: the host needs the feature `faer`,
    /// and a GPU its vendor's library.
    pub fn new(a: &impl AsMatrix<S, T>) -> Result<Self> {
        let mut l = hermitian("cholesky", a.view())?;
        let original_diagonal = diagonal(&l)?;
        let reported =
            factorise(Operation::Cholesky, &mut l, None, |provider, a| provider.cholesky(a))?;
        // cuSOLVER does not report a pivot that has become a NaN.
        let found = if let Pivots::Bad(row) = grade_pivots(l.view())? { Some(row) } else { None };
        if let Some(row) = reported.or(found) {
            bail!(
                Singular,
                "cholesky: the pivot of row {row} is not positive, so the matrix is not positive definite; rows start at 0"
            );
        }
        let is_singular = cholesky_is_singular(&l, &original_diagonal)?;
        Ok(Self { l: packed(Op::Plain, l.view(), LOWER)?, is_singular })
    }

    /// `L`, with zeros above its diagonal.
    pub fn l(&self) -> MatrixRef<'_, S, T> {
        self.l.view()
    }

    /// `x = A⁻¹·x`.
    pub fn solve_in_place(&self, x: &mut impl AsVectorMut<S, T>) -> Result<()> {
        self.solve_columns_in_place(&mut as_column(x.view_mut())?)
    }

    /// `X = A⁻¹·X`.
    pub fn solve_columns_in_place(&self, x: &mut impl AsMatrixMut<S, T>) -> Result<()> {
        let mut x = x.view_mut();
        check_sides("cholesky", self.l.space(), self.l.shape(), x.view())?;
        ensure_regular("cholesky", self.is_singular)?;
        [Op::Plain, Op::Adjoint].into_iter().try_for_each(|op| {
            trsm(T::ONE, Side::Left, op, Triangle::Lower, Diagonal::Stored, &self.l, &mut x)
        })
    }
}

/// The thin `A = Q·R` of any matrix, by Householder reflections and with no pivoting.
#[derive(Debug)]
pub struct Qr<S: Space, T: Scalar> {
    q: Matrix<S, T>,
    r: Matrix<S, T>,
    has_dependent_columns: bool,
}

impl<S: Space, T: Scalar> Qr<S, T> {
    /// Factorises `a`.
    pub fn new(a: &impl AsMatrix<S, T>) -> Result<Self> {
        let a = a.view();
        ensure_finite("qr", a, WHOLE)?;
        let mut work = packed(Op::Plain, a, WHOLE)?;
        let inner = a.rows().min(a.cols());
        let mut q = Matrix::zeros(a.space(), (a.rows(), inner), Layout::ColMajor)?;
        let has_dependent_columns = by_unit_columns(&mut work, |a| {
            factorise(Operation::Qr, a, (), |provider, a| provider.qr(a, operand(&mut q)))?;
            Ok(a.rows() < a.cols() || columns_are_dependent(a)?)
        })?;
        let r = packed(Op::Plain, work.submatrix(..inner, ..)?, UPPER)?;
        Ok(Self { q, r, has_dependent_columns })
    }

    /// `Q`, whose columns are orthonormal.
    pub fn q(&self) -> MatrixRef<'_, S, T> {
        self.q.view()
    }

    /// `R`, with zeros below its diagonal.
    pub fn r(&self) -> MatrixRef<'_, S, T> {
        self.r.view()
    }

    /// The `x` that makes `‖A·x − b‖` least. `A` must not be wide. Columns that are dependent to
    /// working precision are an error, and need an [`Svd`](super::Svd).
    pub fn solve(&self, b: &impl AsVector<S, T>, x: &mut impl AsVectorMut<S, T>) -> Result<()> {
        ensure_local(b.view())?;
        self.solve_columns(&MatrixRef::from_column(b.view()), &mut as_column(x.view_mut())?)
    }

    /// Solves for each column of `B`.
    pub fn solve_columns(
        &self,
        b: &impl AsMatrix<S, T>,
        x: &mut impl AsMatrixMut<S, T>,
    ) -> Result<()> {
        let b = b.view();
        let (m, n) = (self.q.rows(), self.r.cols());
        ensure!(
            m >= n,
            Shape,
            "qr: a {m}×{n} matrix has many least-squares solutions; factorise its adjoint"
        );
        check_sides("qr", self.q.space(), (m, n), b)?;
        ensure_invertible("qr: the columns are dependent", Diagonal::Stored, self.r.view())?;
        ensure!(
            !self.has_dependent_columns,
            Singular,
            "qr: the columns are dependent to working precision; use an SVD"
        );
        let wanted = b.cols();
        let (p, q) = x.view().shape();
        ensure!((p, q) == (n, wanted), Shape, "qr: the solution is {n}×{wanted}, but x is {p}×{q}");
        gemm(T::ONE, Op::Adjoint, &self.q, Op::Plain, &b, T::ZERO, x)?;
        trsm(T::ONE, Side::Left, Op::Plain, Triangle::Upper, Diagonal::Stored, &self.r, x)
    }
}

/// Inverts one triangle of `A` in place. The other is neither read nor written, nor is a diagonal
/// of ones.
pub fn trtri<S: Space, T: Scalar>(
    triangle: Triangle,
    diagonal: Diagonal,
    a: &mut impl AsMatrixMut<S, T>,
) -> Result<()> {
    let a = a.view_mut();
    let parts =
        [triangle == Triangle::Lower, diagonal == Diagonal::Stored, triangle == Triangle::Upper];
    let mut work = square("trtri", a.view(), parts)?;
    let n = a.rows();
    ensure_invertible("trtri", diagonal, work.view())?;
    factorise(Operation::Trtri, &mut work, (), |provider, a| {
        provider.trtri(triangle, diagonal, a)
    })?;
    parallel_for(work.space(), [n, n], copy_parts(a, &work, parts, false).label("copy"))
}
