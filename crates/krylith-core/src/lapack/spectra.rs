//! Singular values, and the eigenvalues of Hermitian matrices.

use super::scaling::by_unit_matrix;
use super::{WHOLE, ensure_finite, factorise, hermitian, operand, packed};
use crate::backend::Operation;
use crate::{
    AsMatrix, AsVector, AsVectorMut, Layout, Matrix, MatrixRef, Op, Result, Scalar, Space, Vector,
    VectorRef, ensure,
};

/// The singular values of the tall one of `A` and `Aᴴ`, and if wanted its `U` and `Vᴴ`.
fn decompose<S: Space, T: Scalar>(
    a: MatrixRef<'_, S, T>,
    mut vectors: Option<&mut [Matrix<S, T>; 2]>,
) -> Result<Vector<S, T::Real>> {
    ensure_finite("svd", a, WHOLE)?;
    let mut work = packed(if a.rows() < a.cols() { Op::Adjoint } else { Op::Plain }, a, WHOLE)?;
    let mut values = Vector::zeros(a.space(), work.cols())?;
    let converged = by_unit_matrix(&mut work, &mut values, |a, values| {
        factorise(Operation::Svd, a, true, |provider, a| {
            let vectors = vectors.as_mut().map(|pair| pair.each_mut().map(operand));
            provider.svd(a, values.view_mut().span, vectors)
        })
    })?;
    ensure!(converged, NotConverged, "svd: the iteration did not converge");
    Ok(values)
}

/// The singular values of `A`, falling.
///
/// # Errors
///
/// `InvalidArgument` for an element that is not finite, and `NotConverged` if the iteration fails.
/// `Unsupported` if the space has no dense factorisations: the host needs the feature `faer`, and a
/// GPU its vendor's library.
pub fn singular_values<S: Space, T: Scalar>(a: &impl AsMatrix<S, T>) -> Result<Vector<S, T::Real>> {
    decompose(a.view(), None)
}

/// The thin `A = U·diag(values)·Vᴴ` of any matrix.
#[derive(Debug)]
pub struct Svd<S: Space, T: Scalar> {
    u: Matrix<S, T>,
    values: Vector<S, T::Real>,
    v: Matrix<S, T>,
}

impl<S: Space, T: Scalar> Svd<S, T> {
    /// Decomposes `a`.
    pub fn new(a: &impl AsMatrix<S, T>) -> Result<Self> {
        let a = a.view();
        let (long, short) = (a.rows().max(a.cols()), a.rows().min(a.cols()));
        let zeros = |rows| Matrix::zeros(a.space(), (rows, short), Layout::ColMajor);
        let mut vectors = [zeros(long)?, zeros(short)?];
        let values = decompose(a, Some(&mut vectors))?;
        let [left, right] = vectors;
        let right = packed(Op::Adjoint, right.view(), WHOLE)?;
        Ok(if a.rows() < a.cols() {
            Self { u: right, values, v: left }
        } else {
            Self { u: left, values, v: right }
        })
    }

    /// The left singular vectors, as columns.
    pub fn u(&self) -> MatrixRef<'_, S, T> {
        self.u.view()
    }

    /// The singular values, falling.
    pub fn values(&self) -> VectorRef<'_, S, T::Real> {
        self.values.view()
    }

    /// The right singular vectors, as columns.
    pub fn v(&self) -> MatrixRef<'_, S, T> {
        self.v.view()
    }
}

/// The eigenvalues, rising, of the Hermitian matrix whose lower triangle `a` has.
///
/// # Errors
///
/// `InvalidArgument` for an element that is not finite, and `NotConverged` if the iteration fails.
/// `Unsupported` if the space has no dense factorisations: the host needs the feature `faer`, and a
/// GPU its vendor's library.
pub fn hermitian_eigenvalues<S: Space, T: Scalar>(
    a: &impl AsMatrix<S, T>,
) -> Result<Vector<S, T::Real>> {
    Ok(HermitianEigen::find(a.view(), false)?.values)
}

/// `A = V·diag(values)·Vᴴ` of a Hermitian matrix.
#[derive(Debug)]
pub struct HermitianEigen<S: Space, T: Scalar> {
    values: Vector<S, T::Real>,
    vectors: Matrix<S, T>,
}

impl<S: Space, T: Scalar> HermitianEigen<S, T> {
    /// Decomposes the matrix whose lower triangle `a` has.
    pub fn new(a: &impl AsMatrix<S, T>) -> Result<Self> {
        Self::find(a.view(), true)
    }

    fn find(a: MatrixRef<'_, S, T>, wants_vectors: bool) -> Result<Self> {
        let mut vectors = hermitian("eigen", a)?;
        let mut values = Vector::zeros(a.space(), a.rows())?;
        let converged = by_unit_matrix(&mut vectors, &mut values, |a, values| {
            factorise(Operation::Eigen, a, true, |provider, a| {
                provider.eigen(a, values.view_mut().span, wants_vectors)
            })
        })?;
        ensure!(converged, NotConverged, "eigen: the iteration did not converge");
        Ok(Self { values, vectors })
    }

    /// The eigenvalues, rising.
    pub fn values(&self) -> VectorRef<'_, S, T::Real> {
        self.values.view()
    }

    /// The eigenvectors, as orthonormal columns.
    pub fn vectors(&self) -> MatrixRef<'_, S, T> {
        self.vectors.view()
    }
}
