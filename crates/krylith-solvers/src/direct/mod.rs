//! Sparse Cholesky, LDLᵀ, LU and QR.

mod any_factors;
mod estimates;
mod factored;
mod form;
mod matching;
mod ordering;
#[cfg_attr(not(feature = "faer"), path = "absent.rs")]
mod pivoting;
mod refinement;
mod supernodal;
mod trial;

use std::fmt;
use std::marker::PhantomData;

use krylith_core::{
    AsMatrix, AsMatrixMut, AsVector, AsVectorMut, CrsRef, Index, Op, Operator, Report, Result,
    Scalar, Space, VectorMut, VectorRef,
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
    /// For any square matrix.
    Lu,
    /// For a Hermitian positive definite matrix that stores both of its triangles.
    Cholesky,
    /// For least squares, with a matrix whose columns are independent. It needs the default feature
    /// `faer`.
    Qr,
    /// For a Hermitian or complex symmetric matrix that stores both of its triangles, and may be
    /// indefinite. It has 1×1 and 2×2 pivots.
    #[doc(alias("Bunch-Kaufman", "ldl"))]
    Ldlt,
    /// LDLᵀ if the matrix has its symmetry, QR if it is not square, and otherwise LU. A refresh
    /// that loses the symmetry analyses again, for LU. Its name is `direct`.
    #[strum(serialize = "direct")]
    Automatic,
}

/// The numbers of positive and negative eigenvalues of a Hermitian matrix that is not singular.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the type's summary describes them")]
pub struct Inertia {
    pub positive: usize,
    pub negative: usize,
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

/// A sparse factorisation. As an operator it is `A⁻¹`, or for QR the map from `b` to the
/// least-squares solution.
///
/// The host's threads compute the factors. For a matrix on a GPU they are then kept and applied
/// there. Large factors have single precision wherever refinement restores the accuracy of double.
/// Factors that might not fit in memory are refused before they are begun.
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
#[doc(alias("splu", "PCLU", "PCCHOLESKY", "pardiso", "mumps", "cholmod"))]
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
    /// a matrix without the symmetry that the factorisation needs. `OutOfMemory` if the factors
    /// might not fit.
    pub fn new<'a>(
        factorisation: Factorisation,
        a: impl Into<CrsRef<'a, S, T, I>>,
    ) -> Result<Self> {
        let a = a.into();
        let mut made = Self::analyse(factorisation, a)?;
        made.refresh(a).map(|()| made)
    }

    /// Only orders, which tells what the factors would cost. [`refresh`](Self::refresh) then
    /// computes them. The order also depends on which diagonal entries of `a` are tiny.
    pub fn analyse<'a>(
        factorisation: Factorisation,
        a: impl Into<CrsRef<'a, S, T, I>>,
    ) -> Result<Self> {
        let body = Factored::analyse(factorisation, a.into().erased(), None)?;
        Ok(Self { body, space: PhantomData })
    }

    /// [`analyse`](Self::analyse) with an order of your own, whose element `k` is the unknown to
    /// eliminate `k`th. A row with a tiny diagonal entry may still be moved behind a neighbour.
    ///
    /// # Errors
    ///
    /// `Shape` or `Structure` unless `order` lists each unknown once, and `InvalidArgument` for QR.
    pub fn analyse_in_order<'a>(
        factorisation: Factorisation,
        a: impl Into<CrsRef<'a, S, T, I>>,
        order: &impl AsVector<S, I>,
    ) -> Result<Self> {
        let body =
            Factored::analyse(factorisation, a.into().erased(), Some(order.view().erased()))?;
        Ok(Self { body, space: PhantomData })
    }

    /// The factorisation, which for `Automatic` is the one that was chosen.
    pub fn factorisation(&self) -> Factorisation {
        self.body.factorisation
    }

    /// Has the next [`refresh`](Self::refresh) and all later ones compute the factors in the
    /// matrix's own precision. That saves the single-precision attempt if they will serve dozens of
    /// solves, or if the matrix is known to be ill-conditioned.
    #[must_use]
    pub fn in_full_precision(mut self) -> Self {
        self.body.forbid_single();
        self
    }

    /// Whether the factors have single precision, though the matrix has double.
    pub fn is_mixed_precision(&self) -> bool {
        self.body.is_mixed_precision()
    }

    /// Whose factors these are: `native`, `faer`, or the name of a vendor's library.
    pub fn provider(&self) -> &'static str {
        self.body.provider()
    }

    /// The inertia, from Cholesky or LDLᵀ.
    ///
    /// ```
    /// use krylith::prelude::*;
    /// use krylith::{Direct, Factorisation};
    ///
    /// let space = Threads::new()?;
    /// let a: CrsMatrix<_, f64> = krylith::io::generate(&space, "poisson2d:10")?;
    /// let shifted = spadd(1.0, &a, -0.5, &sparse::identity(&space, a.rows())?)?;
    /// // Three eigenvalues of `a` lie below the shift.
    /// assert_eq!(Direct::new(Factorisation::Ldlt, &shifted)?.inertia()?.negative, 3);
    /// # Ok::<(), krylith::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// `InvalidArgument` for another factorisation or a matrix that is not Hermitian, `Unsupported`
    /// if it has needed partial pivoting, and `StalePlan` if there are no factors.
    pub fn inertia(&self) -> Result<Inertia> {
        self.body.inertia()
    }

    /// The determinant divided by its modulus, and the natural logarithm of that modulus. Factors
    /// in single precision, or a vendor's, are first replaced by native ones in full precision.
    ///
    /// # Errors
    ///
    /// `Unsupported` for QR, or if the matrix has needed partial pivoting or a pivot was replaced.
    /// `StalePlan` if there are no factors.
    #[doc(alias = "slogdet")]
    pub fn log_determinant(&self) -> Result<(T, f64)> {
        self.body.log_determinant()
    }

    /// `x = op(A)⁻¹·b`, from the factors alone. Unlike [`solve`](Self::solve), it does not judge
    /// `x`.
    ///
    /// # Errors
    ///
    /// `Shape` if the dimensions do not match, `Unsupported` for a transpose with QR, and
    /// `StalePlan` if there are no factors.
    pub fn substitute(
        &self,
        op: Op,
        b: &impl AsVector<S, T>,
        x: &mut impl AsVectorMut<S, T>,
    ) -> Result<()> {
        self.body.substitute(op, b.view().erased(), x.view_mut().erased())
    }

    /// [`substitute`](Self::substitute) for each column of `B`. Eight columns share one pass over
    /// the factors.
    pub fn substitute_columns(
        &self,
        op: Op,
        b: &impl AsMatrix<S, T>,
        x: &mut impl AsMatrixMut<S, T>,
    ) -> Result<()> {
        self.body.substitute_columns(op, b.view().erased(), x.view_mut().erased())
    }

    /// The factors as a means to estimate errors.
    pub(crate) fn as_factors(&self) -> Option<&dyn Factors<T>> {
        self.body.as_factors()
    }

    /// An estimate of the condition number of a square matrix with equilibrated rows.
    pub(crate) fn condition(&self) -> Result<f64> {
        self.body.condition()
    }

    /// The entries of the factors: of `L` with `D`, and for LU also of `U`. For QR and for partial
    /// pivoting it is a bound that allows for any pivots, and is often far too high.
    pub fn nnz(&self) -> usize {
        self.body.cost().entries as usize
    }

    /// About the multiplications that computing them takes, or a bound where [`nnz`](Self::nnz) is.
    pub fn multiplications(&self) -> f64 {
        self.body.cost().multiplications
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

    /// [`solve`](Self::solve) for each column of `B`, with a report for each. Eight columns share one
    /// pass over the factors.
    ///
    /// ```
    /// use krylith::prelude::*;
    /// use krylith::{Direct, Factorisation};
    ///
    /// let space = Threads::new()?;
    /// let a: CrsMatrix<_, f64> = krylith::io::generate(&space, "poisson2d:20")?;
    /// let b = Matrix::from_fn(&space, (a.rows(), 16), Layout::ColMajor, |i, j| (i % (j + 2)) as f64)?;
    /// let mut x = Matrix::zeros(&space, b.shape(), Layout::ColMajor)?;
    /// let reports = Direct::new(Factorisation::Cholesky, &a)?.solve_columns(&a, &b, &mut x)?;
    /// assert!(reports.iter().all(|report| report.relative_residual() < 1e-13));
    /// # Ok::<(), krylith::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Those of `solve`, for the first column that fails, whose number the message gives.
    pub fn solve_columns(
        &self,
        a: &(impl Operator<S, T> + ?Sized),
        b: &impl AsMatrix<S, T>,
        x: &mut impl AsMatrixMut<S, T>,
    ) -> Result<Vec<Report>> {
        let b = b.view();
        self.body.solve_columns(&erased_operator(b.space(), &a), b.erased(), x.view_mut().erased())
    }
}

impl<S: Space, T: Scalar, I: Index> Operator<S, T> for Direct<S, T, I> {
    fn shape(&self) -> (usize, usize) {
        self.body.shape()
    }

    fn apply(&self, x: VectorRef<'_, S, T>, y: VectorMut<'_, S, T>) -> Result<()> {
        self.body.substitute(Op::Plain, x.erased(), y.erased())
    }

    fn apply_adjoint(&self, x: VectorRef<'_, S, T>, y: VectorMut<'_, S, T>) -> Result<()> {
        self.body.substitute(Op::Adjoint, x.erased(), y.erased())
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
