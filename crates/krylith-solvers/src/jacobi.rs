//! The diagonal preconditioner.

use std::fmt;

use krylith_core::algorithm::ensure_square;
use krylith_core::kernel::parallel_for;
use krylith_core::{
    AsCrs, AsVector, AsVectorMut, Operator, Result, Scalar, Space, Vector, VectorMut, VectorRef,
    bail, blas1, ensure, kernel,
};

/// The preconditioner `diag(A)⁻¹`.
///
/// It is a snapshot: it stays as it is when the matrix changes, until [`refresh`](Self::refresh).
///
/// ```
/// use krylith::prelude::*;
///
/// let space = Serial::new()?;
/// let mut a: CrsMatrix<_, f64> = krylith::io::generate(&space, "poisson2d:3")?;
/// let mut jacobi = Jacobi::new(&a)?;
/// blas1::scal(2.0, &mut a.values_mut())?;
/// jacobi.refresh(&a)?;
/// assert_eq!(jacobi.inverse_diagonal().as_slice(), [0.125; 9]);
/// # Ok::<(), krylith::Error>(())
/// ```
pub struct Jacobi<S, T> {
    inverse: Vector<S, T>,
    /// Where a refresh works, so that a failed one changes nothing.
    spare: Option<Vector<S, T>>,
}

#[kernel]
fn weigh_by_conjugate<T: Scalar>(_: usize, y: &mut T, x: &T, weight: &T) {
    *y = weight.conj() * *x;
}

fn invert<S: Space, T: Scalar>(diagonal: &mut Vector<S, T>) -> Result<()> {
    match krylith_core::algorithm::invert(diagonal.view_mut())? {
        None => Ok(()),
        Some(row) => bail!(
            Singular,
            "jacobi: the diagonal entry of row {row} (counting from 0) is absent, zero or has no \
             finite reciprocal; use another preconditioner, or none"
        ),
    }
}

impl<S: Space, T: Scalar> Jacobi<S, T> {
    /// Inverts the diagonal of a square matrix.
    ///
    /// # Errors
    ///
    /// `Shape` unless the matrix is square. `Singular` if a diagonal entry is absent or zero, or
    /// has no finite reciprocal.
    pub fn new(a: impl AsCrs<S, T>) -> Result<Self> {
        let a = a.as_crs();
        ensure_square("jacobi", a.shape())?;
        let mut diagonal = Vector::zeros(a.space(), a.shape().0)?;
        a.diagonal_into(&mut diagonal)?;
        Self::from_diagonal(diagonal)
    }

    /// Inverts a given diagonal, such as that of an operator with no matrix.
    pub fn from_diagonal(mut diagonal: Vector<S, T>) -> Result<Self> {
        invert(&mut diagonal)?;
        Ok(Self { inverse: diagonal, spare: None })
    }

    /// Takes the diagonal of `a`, which must have the same shape as before.
    pub fn refresh(&mut self, a: impl AsCrs<S, T>) -> Result<()> {
        let a = a.as_crs();
        let size = self.inverse.len();
        let (rows, cols) = a.shape();
        ensure!(
            a.shape() == (size, size),
            Shape,
            "jacobi is {size}×{size}, but the matrix is {rows}×{cols}"
        );
        let spare = self.spare.take().map_or_else(|| self.inverse.zeros_like(), Ok)?;
        let spare = self.spare.insert(spare);
        a.diagonal_into(spare)?;
        invert(spare)?;
        std::mem::swap(&mut self.inverse, spare);
        Ok(())
    }

    /// The reciprocals of the diagonal entries.
    pub fn inverse_diagonal(&self) -> VectorRef<'_, S, T> {
        self.inverse.view()
    }
}

impl<S: Space, T: Scalar> Operator<S, T> for Jacobi<S, T> {
    fn shape(&self) -> (usize, usize) {
        (self.inverse.len(), self.inverse.len())
    }

    fn apply(&self, x: VectorRef<'_, S, T>, mut y: VectorMut<'_, S, T>) -> Result<()> {
        blas1::multiply(&self.inverse, &x, &mut y)
    }

    fn apply_adjoint(&self, x: VectorRef<'_, S, T>, y: VectorMut<'_, S, T>) -> Result<()> {
        if !T::IS_COMPLEX {
            return self.apply(x, y);
        }
        let (n, len) = (self.inverse.len(), x.len());
        ensure!(n == len, Shape, "jacobi is {n}×{n}, but x has length {len}");
        blas1::ensure_compatible("jacobi", &x, &y)?;
        parallel_for(
            self.inverse.space(),
            n,
            weigh_by_conjugate(y.local(), x.local(), self.inverse.view().local()).label("jacobi"),
        )
    }

    fn as_diagonal(&self) -> Option<VectorRef<'_, S, T>> {
        Some(self.inverse_diagonal())
    }

    fn may_run_ahead(&self) -> bool {
        true
    }
}

impl<S: Space, T: Scalar> fmt::Debug for Jacobi<S, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Jacobi").field(&self.inverse).finish()
    }
}
