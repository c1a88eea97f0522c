//! The directions in which a matrix is singular.

use std::fmt;

use krylith_core::random::Stream;
use krylith_core::{
    AsMatrix, AsVector, AsVectorMut, ErrorKind, MatrixMut, Operator, Real, Result, Scalar, Space,
    Vector, VectorMut, VectorRef, blas1, ensure,
};

use crate::spectrum::randomise;

/// An orthonormal basis of the vectors that a matrix takes to zero, for [`Solver::null_space`](crate::Solver::null_space).
///
/// A solve refuses vectors that the matrix does not take to nearly zero. It checks those of the adjoint too, if the operator has one.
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
    /// That of the adjoint, if it is another.
    left: Option<Vec<Vector<S, T>>>,
}

/// Takes the parts along an orthonormal basis out of `x`, and returns their norm.
fn project<S: Space, T: Scalar>(
    basis: &[Vector<S, T>],
    x: &mut impl AsVectorMut<S, T>,
) -> Result<f64> {
    let mut removed = 0.0f64;
    for group in basis.chunks(blas1::MAX_GROUP) {
        let parts = &mut [T::ZERO; blas1::MAX_GROUP][..group.len()];
        blas1::dots(group, x, parts)?;
        for part in parts.iter_mut() {
            (removed, *part) = (removed.hypot(part.abs().to_f64()), -*part);
        }
        blas1::axpys(parts, group, x)?;
    }
    Ok(removed)
}

fn orthonormal<S: Space, T: Scalar>(vectors: &[impl AsVector<S, T>]) -> Result<Vec<Vector<S, T>>> {
    let mut basis = Vec::new();
    for (k, vector) in vectors.iter().enumerate() {
        let mut vector = vector.view().try_clone()?;
        let given = blas1::norm2(&vector)?;
        project(&basis, &mut vector).and_then(|_| project(&basis, &mut vector))?;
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
    /// The span of independent vectors. It serves for the adjoint too, as it does when the matrix is Hermitian.
    pub fn new(vectors: &[impl AsVector<S, T>]) -> Result<Self> {
        Ok(Self { right: orthonormal(vectors)?, left: None })
    }

    /// The same for the columns of a matrix.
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
        project(&self.right, x)
    }

    pub(crate) fn left_basis(&self) -> &[Vector<S, T>] {
        self.left.as_ref().unwrap_or(&self.right)
    }

    pub(crate) fn project_residual(&self, r: &mut Vector<S, T>) -> Result<()> {
        project(self.left_basis(), r).map(drop)
    }

    /// Sets `rest` to the part of `b` that some `x` reaches, and returns the norm of the other. A rest that is only rounding becomes zero.
    pub(crate) fn make_consistent(
        &self,
        b: VectorRef<'_, S, T>,
        rest: &mut Vector<S, T>,
    ) -> Result<f64> {
        blas1::copy(&b, rest)?;
        let removed = project(self.left_basis(), rest)?;
        self.project_residual(rest)?;
        if blas1::norm2(rest)?.to_f64() <= 8.0 * T::Real::EPSILON.to_f64() * removed {
            blas1::fill(T::ZERO, rest)?;
        }
        Ok(removed)
    }

    /// Refuses a vector whose image is not far smaller than that of a random one. `probe` and `image` are room.
    pub(crate) fn ensure_annihilated(
        &self,
        a: &dyn Operator<S, T>,
        probe: &mut Vector<S, T>,
        image: &mut Vector<S, T>,
    ) -> Result<()> {
        randomise(Stream::new(1), probe)?;
        a.apply(probe.view(), image.view_mut())?;
        let typical = (blas1::norm2(image)? / blas1::norm2(probe)?).to_f64();
        let sides = [
            (&self.right[..], false, "the matrix"),
            (self.left_basis(), true, "its adjoint, whose own null space `with_left` takes,"),
        ];
        for (basis, is_adjoint, name) in sides {
            for (k, z) in basis.iter().enumerate() {
                match if is_adjoint {
                    a.apply_adjoint(z.view(), image.view_mut())
                } else {
                    a.apply(z.view(), image.view_mut())
                } {
                    Err(error) if is_adjoint && error.kind() == ErrorKind::Unsupported => {
                        return Ok(());
                    }
                    outcome => outcome?,
                }
                // A NaN is left for the solve to report.
                let share = blas1::norm2(image)?.to_f64() / typical;
                ensure!(
                    share <= T::Real::EPSILON.to_f64().powf(0.4) || share.is_nan(),
                    InvalidArgument,
                    "null space: {name} does not take vector {k} to zero, but to {share:.1e} of a random vector's image; vectors start at 0"
                );
            }
        }
        Ok(())
    }

    pub(crate) fn ensure_fits(&self, b: VectorRef<'_, S, T>) -> Result<()> {
        self.right
            .iter()
            .chain(self.left_basis())
            .try_for_each(|vector| blas1::ensure_compatible("null space", vector, &b))
    }
}

impl<S: Space, T: Scalar> fmt::Debug for NullSpace<S, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("NullSpace").field("dimension", &self.right.len()).finish_non_exhaustive()
    }
}

/// A preconditioner whose results have no part in a null space.
pub(crate) struct Projected<'a, S, T> {
    pub(crate) inner: &'a dyn Operator<S, T>,
    pub(crate) null_space: &'a NullSpace<S, T>,
}

impl<S: Space, T: Scalar> Operator<S, T> for Projected<'_, S, T> {
    fn shape(&self) -> (usize, usize) {
        self.inner.shape()
    }

    fn apply(&self, x: VectorRef<'_, S, T>, mut y: VectorMut<'_, S, T>) -> Result<()> {
        self.inner.apply(x, y.view_mut())?;
        self.null_space.project(&mut y).map(drop)
    }

    fn is_linear(&self) -> bool {
        self.inner.is_linear()
    }
}
