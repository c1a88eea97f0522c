//! Sparse LU, Cholesky and QR, on the host.

mod equilibrated;
mod factored;
#[cfg_attr(feature = "faer", path = "faer.rs")]
#[cfg_attr(not(feature = "faer"), path = "absent.rs")]
mod host;
mod matching;

use std::fmt;
use std::marker::PhantomData;

use krylith_core::{
    AsVector, AsVectorMut, CrsRef, Index, Operator, Report, Result, Scalar, Space, VectorMut,
    VectorRef,
};
use strum::IntoStaticStr;

use self::factored::Factored;
use crate::driver::Factors;
use crate::erased::erased_operator;
use crate::preconditioner::refreshed_by_its_method;

/// A kind of [`Direct`] factorisation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
#[non_exhaustive]
pub enum Factorisation {
    /// For a square matrix, with partial pivoting on equilibrated rows.
    Lu,
    /// For a Hermitian positive definite matrix that stores both of its triangles.
    Cholesky,
    /// For least squares, with a matrix whose columns are independent.
    Qr,
}

impl fmt::Display for Factorisation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl Factorisation {
    /// The lower-case name.
    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// A sparse factorisation by faer, which needs the default feature of that name. As an operator it
/// is `A⁻¹`, or for QR the map from `b` to the least-squares solution.
///
/// The factors are on the host. So a matrix on a device is copied there, and each application
/// copies a vector there and back. Factors that might not fit in memory are refused before they are
/// begun.
///
/// ```
/// use krylith::prelude::*;
/// use krylith::{Direct, Factorisation};
///
/// let space = Threads::new()?;
/// let a: CrsMatrix<_, f64> = krylith::io::generate(&space, "convection3d:6")?;
/// let b = Vector::filled(&space, a.rows(), 1.0)?;
/// let report = Direct::new(Factorisation::Lu, &a)?.solve(&a, &b, &mut b.zeros_like()?)?;
/// assert!(report.relative_residual() < 1e-13);
/// # Ok::<(), krylith::Error>(())
/// ```
#[doc(alias("splu", "PCLU", "PCCHOLESKY"))]
pub struct Direct<S, T, I = i32> {
    body: Factored<T, I>,
    space: PhantomData<fn() -> S>,
}

impl<S: Space, T: Scalar, I: Index> Direct<S, T, I> {
    /// Orders and factorises. A pivot of zero is an error, and so are dependent columns in QR.
    /// Where rounding has hidden such a pivot, [`solve`](Self::solve) fails.
    ///
    /// # Errors
    ///
    /// `Shape` unless the matrix is square, or for QR tall. `Singular` for a zero pivot, or in
    /// Cholesky for one that is not positive. `InvalidArgument` for an entry that is not finite, or
    /// a matrix that Cholesky needs to be Hermitian. `OutOfMemory` if the factors might not fit.
    pub fn new<'a>(
        factorisation: Factorisation,
        a: impl Into<CrsRef<'a, S, T, I>>,
    ) -> Result<Self> {
        let a = a.into();
        let mut made = Self::analyse(factorisation, a)?;
        made.refresh(a).map(|()| made)
    }

    /// Only orders, which tells what the factors would cost. [`refresh`](Self::refresh) then
    /// computes them.
    pub fn analyse<'a>(
        factorisation: Factorisation,
        a: impl Into<CrsRef<'a, S, T, I>>,
    ) -> Result<Self> {
        Ok(Self { body: Factored::analyse(factorisation, a.into().erased())?, space: PhantomData })
    }

    /// The factors as a means to estimate errors.
    pub(crate) fn as_factors(&self) -> Option<&dyn Factors<T>> {
        self.body.as_factors()
    }

    /// An estimate of the condition number of a square matrix with equilibrated rows.
    pub(crate) fn condition(&self) -> f64 {
        self.body.condition()
    }

    /// The most entries that the factors have. LU's are often far fewer, as its bound allows for
    /// any pivots.
    pub fn nnz(&self) -> usize {
        self.body.cost()[0] as usize
    }

    /// About the most multiplications that computing them takes.
    pub fn multiplications(&self) -> f64 {
        self.body.cost()[1]
    }

    /// Factorises new values on the same pattern, in the old order.
    ///
    /// # Errors
    ///
    /// `Shape` or `StalePlan` for a matrix with another shape or sparsity pattern. Otherwise the
    /// errors of [`new`](Self::new).
    pub fn refresh<'a>(&mut self, a: impl Into<CrsRef<'a, S, T, I>>) -> Result<()> {
        self.body.refresh(a.into().erased())
    }

    /// Overwrites `x` with the solution for `a`, which is the matrix that was factorised or one
    /// near it. The answer is refined, and judged as a [`Solver`](crate::Solver)'s is. For a square
    /// matrix the report has an error estimate, and an `x` with no correct digit is a failure.
    ///
    /// # Errors
    ///
    /// `NotConverged` if refinement does not give a correct `x`; the error's `report` gives the
    /// reason. `Shape` if the dimensions do not match, and `StalePlan` if there are no factors.
    pub fn solve(
        &self,
        a: &(impl Operator<S, T> + ?Sized),
        b: &impl AsVector<S, T>,
        x: &mut impl AsVectorMut<S, T>,
    ) -> Result<Report> {
        let b = b.view();
        self.body.solve(&erased_operator(b.space(), &a), b.erased(), x.view_mut().erased())
    }
}

impl<S: Space, T: Scalar, I: Index> Operator<S, T> for Direct<S, T, I> {
    fn shape(&self) -> (usize, usize) {
        self.body.shape()
    }

    fn apply(&self, x: VectorRef<'_, S, T>, y: VectorMut<'_, S, T>) -> Result<()> {
        self.body.substitute(x.erased(), y.erased())
    }
}

refreshed_by_its_method!(Direct);

impl<S: Space, T: Scalar, I: Index> fmt::Debug for Direct<S, T, I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Direct")
            .field("factorisation", &self.body.factorisation)
            .field("entries", &self.nnz())
            .finish_non_exhaustive()
    }
}
