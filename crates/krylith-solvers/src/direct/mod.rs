//! Sparse LU, Cholesky and QR, on the host.

mod equilibrated;
#[cfg_attr(feature = "faer", path = "faer.rs")]
#[cfg_attr(not(feature = "faer"), path = "absent.rs")]
mod host;
mod matching;

use std::fmt;
use std::sync::Mutex;

use krylith_core::backend::{asymmetry, ensure_square};
use krylith_core::{
    AsVector, AsVectorMut, CrsGraph, CrsRef, Index, Operator, Real, Report, Result, Scalar, Space,
    VectorMut, VectorRef, bail, blas1, ensure, sparse,
};

use self::equilibrated::EquilibratedFactors;
use crate::Method;
use crate::driver::{Driver, Factors, Role};
use crate::preconditioner::{lock, refreshed_by_its_method};
use crate::snapshot::ensure_same_pattern;

/// A kind of [`Direct`] factorisation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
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
        match self {
            Self::Lu => "lu",
            Self::Cholesky => "cholesky",
            Self::Qr => "qr",
        }
    }
}

/// A sparse factorisation by faer, which needs the default feature of that name. As an operator it is `A⁻¹`, or for QR the map from `b` to the least-squares solution.
///
/// The factors are on the host. So a matrix on a device is copied there, and each application copies a vector there and back. Factors that might not fit in
/// memory are refused before they are begun.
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
    factorisation: Factorisation,
    graph: CrsGraph<S, I>,
    /// The factors, unless the matrix is empty.
    host: Mutex<Option<EquilibratedFactors<T>>>,
    is_factorised: bool,
}

impl<S: Space, T: Scalar, I: Index> Direct<S, T, I> {
    /// Orders and factorises. A pivot of zero is an error, and so are dependent columns in QR. Where rounding has hidden such a pivot, [`solve`](Self::solve) fails.
    pub fn new<'a>(
        factorisation: Factorisation,
        a: impl Into<CrsRef<'a, S, T, I>>,
    ) -> Result<Self> {
        let a = a.into();
        let mut made = Self::analyse(factorisation, a)?;
        made.refresh(a).map(|()| made)
    }

    /// Only orders, which tells what the factors would cost. [`refresh`](Self::refresh) then computes them.
    pub fn analyse<'a>(
        factorisation: Factorisation,
        a: impl Into<CrsRef<'a, S, T, I>>,
    ) -> Result<Self> {
        let (a, name) = (a.into(), factorisation.name());
        let ((m, n), team) = (a.shape(), a.space().backend().team());
        match factorisation {
            Factorisation::Qr => {
                ensure!(
                    m >= n,
                    Shape,
                    "{name}: a {m}×{n} matrix has many least-squares solutions; use lsmr"
                );
            }
            _ => ensure_square(name, (m, n))?,
        }
        let mut factors = None;
        if n > 0 {
            let transpose = sparse::transpose(a)?;
            let transpose = transpose.view().to_host()?;
            // faer's QR cannot take such a pattern.
            if factorisation == Factorisation::Qr
                && let Some(column) = matching::unmatched_column(team, &transpose)?
            {
                bail!(
                    Singular,
                    "{name}: the matrix is singular, since column {column} and some before it have entries in too few rows; columns start at 0"
                );
            }
            factors = Some(EquilibratedFactors::analyse(factorisation, team, &transpose)?);
        }
        let host = Mutex::new(factors);
        Ok(Self { factorisation, graph: a.graph().to_shared()?, host, is_factorised: false })
    }

    fn cost(&self) -> [f64; 2] {
        lock(&self.host).as_ref().map_or([0.0; 2], EquilibratedFactors::cost)
    }

    /// The factors as a means to estimate errors. That takes solves with the adjoint, which QR does not have.
    pub(crate) fn as_factors(&self) -> Option<&dyn Factors<S, T>> {
        (self.factorisation != Factorisation::Qr).then_some(self)
    }

    /// An estimate of the condition number of a square matrix with equilibrated rows.
    pub(crate) fn condition(&self) -> f64 {
        lock(&self.host).as_mut().map_or(1.0, EquilibratedFactors::condition)
    }

    /// The most entries that the factors have. LU's are often far fewer, as its bound allows for any pivots.
    pub fn nnz(&self) -> usize {
        self.cost()[0] as usize
    }

    /// About the most multiplications that computing them takes.
    pub fn multiplications(&self) -> f64 {
        self.cost()[1]
    }

    /// Factorises new values on the same pattern, in the old order.
    pub fn refresh<'a>(&mut self, a: impl Into<CrsRef<'a, S, T, I>>) -> Result<()> {
        let (a, name, (m, n)) = (a.into(), self.factorisation.name(), self.graph.shape());
        let (backend, (p, q)) = (self.graph.space().backend(), a.shape());
        ensure!((m, n) == (p, q), Shape, "{name} is of a {m}×{n} matrix, but this one is {p}×{q}");
        backend.ensure_shares_memory(a.space().backend(), name)?;
        ensure_same_pattern(name, self.graph.view(), a.graph())?;
        ensure!(
            sparse::norm_max(a)?.is_finite(),
            InvalidArgument,
            "{name}: the matrix has an entry that is not finite"
        );
        let is_refused = self.factorisation == Factorisation::Cholesky
            && asymmetry(a)? > T::Real::EPSILON.sqrt().to_f64();
        ensure!(
            !is_refused,
            InvalidArgument,
            "{name}: the matrix is not Hermitian, or stores only one triangle; use lu"
        );
        self.is_factorised = false;
        if let Some(factors) = &mut *lock(&self.host) {
            factors.factorise(backend.team(), &sparse::transpose(a)?.view().to_host()?)?;
        }
        self.is_factorised = true;
        Ok(())
    }

    /// Overwrites `x` with the solution for `a`, which is the matrix that was factorised or one near it. The answer is refined, and judged as a [`Solver`](crate::Solver)'s is.
    /// For a square matrix the report has an error estimate, and an `x` with no correct digit is a failure.
    pub fn solve(
        &self,
        a: &(impl Operator<S, T> + ?Sized),
        b: &impl AsVector<S, T>,
        x: &mut impl AsVectorMut<S, T>,
    ) -> Result<Report> {
        const MOST_REFINEMENTS: usize = 20;
        let (name, (m, n), (p, q)) = (self.factorisation.name(), self.graph.shape(), a.shape());
        ensure!((m, n) == (p, q), Shape, "{name} is of a {m}×{n} matrix, but this one is {p}×{q}");
        self.apply(b.view(), x.view_mut())?;
        let mut driver = Driver::new(if m == n { Method::Gmres } else { Method::Lsmr });
        driver.rules.max_iterations = Some(MOST_REFINEMENTS);
        driver.factors = self.as_factors();
        let preconditioner = (m == n).then_some(self as &dyn Operator<S, T>);
        driver.solve(Role::Outer, &a, preconditioner, b.view(), x.view_mut())
    }
}

impl<S: Space, T: Scalar, I: Index> Operator<S, T> for Direct<S, T, I> {
    fn shape(&self) -> (usize, usize) {
        (self.graph.cols(), self.graph.rows())
    }

    fn apply(&self, x: VectorRef<'_, S, T>, mut y: VectorMut<'_, S, T>) -> Result<()> {
        let (name, (m, n), (p, q)) =
            (self.factorisation.name(), self.graph.shape(), (x.len(), y.len()));
        ensure!(
            (m, n) == (p, q),
            Shape,
            "{name} is of a {m}×{n} matrix, but the vectors have lengths {p} and {q}"
        );
        blas1::ensure_compatible(name, &x.slice(..n)?, &y)?;
        ensure!(
            self.is_factorised,
            StalePlan,
            "{name}: there are no factors yet, or the last refresh failed; call `refresh`"
        );
        let Some(factors) = &mut *lock(&self.host) else { return Ok(()) };
        x.copy_to_slice(&mut factors.vector)?;
        factors.solve();
        y.copy_from_slice(&factors.vector[..n])
    }
}

impl<S: Space, T: Scalar, I: Index> Factors<S, T> for Direct<S, T, I> {
    fn amplify(&self, w: VectorRef<'_, S, T>, enough: f64) -> Result<f64> {
        let w = w.to_vec()?;
        Ok(lock(&self.host).as_mut().map_or(0.0, |factors| factors.amplify(&w, enough)))
    }
}

refreshed_by_its_method!(Direct);

impl<S: Space, T: Scalar, I: Index> fmt::Debug for Direct<S, T, I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Direct")
            .field("factorisation", &self.factorisation)
            .field("entries", &self.nnz())
            .finish_non_exhaustive()
    }
}
