//! The directions in which a matrix is singular.

mod projection;

use std::fmt;

use krylith_core::algorithm::DynSpace;
use krylith_core::{
    AsMatrix, AsVector, AsVectorMut, MatrixMut, Real, Result, Scalar, Side, Space, Vector,
    VectorRef, blas1, ensure,
};

use self::projection::project;
pub(crate) use self::projection::{NullVectors, Projected};

/// An orthonormal basis of the vectors that a matrix takes to zero, for
/// [`Solver::null_space`](crate::Solver::null_space).
///
/// A solve refuses vectors that the matrix does not take to nearly zero. It checks those of the
/// adjoint too, if the operator has one.
///
/// ```
/// use krylith::NullSpace;
/// use krylith::prelude::*;
///
/// let space = Threads::new()?;
/// let a: CrsMatrix<_, f64> = krylith::io::generate(&space, "neumann3d:8")?;
/// let b = Vector::from_fn(&space, a.rows(), |i| f64::from(i == 0))?; // a source with no sink
/// let constants = NullSpace::constants(&b)?;
/// let report = Solver::cg().null_space(&constants).solve(&a, &b, &mut b.zeros_like()?)?;
/// assert!((report.removed - 512f64.sqrt().recip()).abs() < 1e-14);
/// # Ok::<(), krylith::Error>(())
/// ```
#[doc(alias("MatNullSpace"))]
pub struct NullSpace<S, T> {
    right: Vec<Vector<S, T>>,
    /// The null space of the adjoint, if that differs.
    left: Option<Vec<Vector<S, T>>>,
}

fn orthonormal<S: Space, T: Scalar>(vectors: &[impl AsVector<S, T>]) -> Result<Vec<Vector<S, T>>> {
    let mut basis = Vec::new();
    for (k, vector) in vectors.iter().enumerate() {
        let mut vector = vector.view().try_clone()?;
        let given = blas1::norm2(&vector)?;
        for _ in 0..2 {
            project(
                basis.iter().map(|known| Vector::view(known).erased()),
                vector.view_mut().erased(),
            )?;
        }
        let left = blas1::norm2(&vector)?;
        ensure!(
            left > T::Real::EPSILON.sqrt() * given && given.is_finite(),
            InvalidArgument,
            "null space: vector {k} is zero, is not finite, or depends on those before it; vectors start at 0"
        );
        blas1::scal(T::ONE.quotient(T::from_real(left)), &mut vector)?;
        basis.push(vector);
    }
    Ok(basis)
}

impl<S: Space, T: Scalar> NullSpace<S, T> {
    /// The span of independent vectors. It serves for the adjoint too, as it does when the matrix
    /// is Hermitian.
    ///
    /// # Errors
    ///
    /// `InvalidArgument` if a vector is zero, is not finite, or depends on those before it.
    pub fn new(vectors: &[impl AsVector<S, T>]) -> Result<Self> {
        Ok(Self { right: orthonormal(vectors)?, left: None })
    }

    /// The span of the independent columns of a matrix.
    pub fn from_columns(vectors: &impl AsMatrix<S, T>) -> Result<Self> {
        let vectors = vectors.view();
        let column = |j| -> Result<_> {
            let mut column = Vector::zeros(vectors.space(), vectors.rows())?;
            MatrixMut::from_column(column.view_mut())
                .copy_from(&vectors.submatrix(.., j..=j)?)
                .map(|()| column)
        };
        Self::new(&(0..vectors.cols()).map(column).collect::<Result<Vec<_>>>()?)
    }

    /// The constant vectors, with the length, the space and the distribution of `model`.
    pub fn constants(model: &impl AsVector<S, T>) -> Result<Self> {
        let mut ones = model.view().zeros_like()?;
        blas1::fill(T::ONE, &mut ones)?;
        Self::new(&[ones])
    }

    /// Gives the adjoint a null space of its own. That is the one which `b` must be orthogonal to.
    pub fn with_left(self, vectors: &[impl AsVector<S, T>]) -> Result<Self> {
        Ok(Self { left: Some(orthonormal(vectors)?), ..self })
    }

    /// The orthonormal basis.
    pub fn basis(&self) -> &[Vector<S, T>] {
        &self.right
    }

    /// Takes the null space out of `x`, and returns the norm of that part.
    pub fn project(&self, x: &mut impl AsVectorMut<S, T>) -> Result<f64> {
        project(self.right.iter().map(|vector| vector.view().erased()), x.view_mut().erased())
    }
}

impl<S: Space, T: Scalar> NullVectors<T> for NullSpace<S, T> {
    fn vector(&self, side: Side, k: usize) -> Option<VectorRef<'_, DynSpace, T>> {
        let basis = self.left.as_ref().filter(|_| side == Side::Left).unwrap_or(&self.right);
        basis.get(k).map(|vector| vector.view().erased())
    }
}

impl<S: Space, T: Scalar> fmt::Debug for NullSpace<S, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("NullSpace").field("dimension", &self.right.len()).finish_non_exhaustive()
    }
}
