//! Incomplete Cholesky (Meijerink and van der Vorst, 1977).

use krylith_core::algorithm::{DynSpace, Retype, ensure_square, precompiled};
use krylith_core::{CrsRef, Index, Result, Scalar, Space, Triangle, VectorRef, sparse};

use super::elimination::Kind;
use super::factors::{Factors, preconditioner_of_factors};
use super::order::{Order, Reordering, listed};

/// IC(0), the preconditioner `(L·Lᴴ)⁻¹` for a Hermitian positive definite matrix. `L` has the
/// pattern of its lower triangle, where `L·Lᴴ` equals it.
///
/// It is a snapshot: it stays as it is when the matrix changes, until [`refresh`](Self::refresh).
///
/// ```
/// use krylith::IncompleteCholesky;
/// use krylith::prelude::*;
///
/// let space = Threads::new()?;
/// let a: CrsMatrix<_, f64> = krylith::io::generate(&space, "poisson2d:40")?;
/// let b = Vector::filled(&space, a.rows(), 1.0)?;
/// let report = Solver::cg().preconditioner(IncompleteCholesky::new(&a)?).solve(&a, &b, &mut b.zeros_like()?)?;
/// assert!(report.iterations < 45);
/// # Ok::<(), krylith::Error>(())
/// ```
#[doc(alias = "ic0")]
#[doc(alias("PCICC", "ichol"))]
pub struct IncompleteCholesky<S: Space, T: Scalar, I = i32> {
    space: S,
    factors: Factors<T, I>,
}

/// The options of an [`IncompleteCholesky`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct IncompleteCholeskyOptions {
    reordering: Reordering,
    shifts: bool,
}

impl Default for IncompleteCholeskyOptions {
    fn default() -> Self {
        Self { reordering: Reordering::Natural, shifts: true }
    }
}

impl IncompleteCholeskyOptions {
    /// Takes the unknowns in another order.
    pub fn reordering(self, reordering: Reordering) -> Self {
        Self { reordering, ..self }
    }

    /// Says what to do if a pivot is not positive, which can happen with a definite matrix too. By
    /// default the diagonal grows by a [`shift`](IncompleteCholesky::shift) times itself, which
    /// starts at 2⁻¹⁰ and doubles until that helps. Otherwise it is an error that names the row.
    pub fn shifts(self, shifts: bool) -> Self {
        Self { shifts, ..self }
    }

    /// Factorises a matrix that is Hermitian up to rounding, and stores both of its triangles.
    ///
    /// # Errors
    ///
    /// `Shape` unless the matrix is square. `InvalidArgument` unless it is Hermitian and finite.
    /// `Singular` for a pivot that no permitted shift makes positive.
    pub fn build<'a, S: Space, T: Scalar, I: Index>(
        &self,
        a: impl Into<CrsRef<'a, S, T, I>>,
    ) -> Result<IncompleteCholesky<S, T, I>> {
        let a = a.into();
        Ok(IncompleteCholesky {
            space: a.space().clone(),
            factors: Factors::cholesky(self, a.erased())?,
        })
    }
}

#[precompiled]
impl<T: Scalar, I: Index> Factors<T, I> {
    fn cholesky(
        options: &IncompleteCholeskyOptions,
        a: CrsRef<'_, DynSpace, T, I>,
    ) -> Result<Self> {
        ensure_square(Kind::Cholesky.name(), a.shape())?;
        let (order, arranged) = Order::find(a, options.reordering, false)?;
        let graph =
            sparse::triangle(arranged.as_ref().map_or(a, |copy| copy.view()), Triangle::Lower, 0)?
                .into_parts()
                .0;
        drop(arranged);
        Self::new(Kind::Cholesky, a, order, graph, options.shifts)
    }
}

impl<S: Space, T: Scalar, I: Index> IncompleteCholesky<S, T, I> {
    /// Factorises a matrix in its own order.
    ///
    /// # Errors
    ///
    /// `Shape` unless the matrix is square. `InvalidArgument` unless it is Hermitian and finite.
    /// `Singular` for a pivot that no permitted shift makes positive.
    pub fn new<'a>(a: impl Into<CrsRef<'a, S, T, I>>) -> Result<Self> {
        IncompleteCholeskyOptions::default().build(a)
    }

    /// `L`.
    pub fn l(&self) -> CrsRef<'_, S, T, I> {
        self.factors.matrix().retyped(&self.space)
    }

    /// The matrix's unknown that each of `L`'s is, unless they are in its own order.
    pub fn order(&self) -> Option<VectorRef<'_, S, I>> {
        listed(&self.factors.order().old_columns).map(|order| order.retyped(&self.space))
    }
}

preconditioner_of_factors!(IncompleteCholesky);
