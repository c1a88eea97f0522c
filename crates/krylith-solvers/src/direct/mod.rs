//! Sparse LU, Cholesky and QR, on the host.

#[cfg_attr(feature = "faer", path = "faer.rs")]
#[cfg_attr(not(feature = "faer"), path = "absent.rs")]
mod host;
mod matching;

use std::fmt;
use std::sync::Mutex;

use krylith_core::backend::{alloc, ensure_square};
use krylith_core::random::Stream;
use krylith_core::{
    AsVector, AsVectorMut, CrsGraph, CrsRef, Index, Operator, Report, Result, Scalar, Space,
    VectorMut, VectorRef, bail, blas1, ensure, sparse,
};

use self::host::HostFactors;
use crate::Solver;
use crate::preconditioner::{lock, refreshed_by_its_method};
use crate::snapshot::{ensure_same_pattern, is_nearly_hermitian};

/// A kind of [`Direct`] factorisation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Factorisation {
    /// For a square matrix, with partial pivoting.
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
pub struct Direct<S, T, I = i32> {
    factorisation: Factorisation,
    graph: CrsGraph<S, I>,
    /// The factors, unless the matrix is empty, and room for a vector.
    host: Mutex<(Option<HostFactors<T>>, Vec<T>)>,
    is_factorised: bool,
}

impl<S: Space, T: Scalar, I: Index> Direct<S, T, I> {
    /// Orders and factorises. A matrix that turns out singular is an error, but one that rounding has made regular is not: [`solve`](Self::solve) finds that out.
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
        let factors = (n > 0)
            .then(|| {
let transpose = sparse::transpose(a)?;
let transpose = transpose.view().to_host()?;
// faer's QR cannot take such a pattern.
if factorisation == Factorisation::Qr && let Some(column) = matching::unmatched_column(team, &transpose)? {
bail!(Singular, "{name}: the matrix is singular, since column {column} and some before it have entries in too few rows; columns start at 0");
}
HostFactors::analyse(factorisation, team, &transpose) })
            .transpose()?;
        let host = Mutex::new((factors, alloc::filled(team, m, T::ZERO)?));
        Ok(Self { factorisation, graph: a.graph().to_shared()?, host, is_factorised: false })
    }

    fn cost(&self) -> [f64; 2] {
        lock(&self.host).0.as_ref().map_or([0.0; 2], HostFactors::cost)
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
        let is_refused = self.factorisation == Factorisation::Cholesky && !is_nearly_hermitian(a)?;
        ensure!(
            !is_refused,
            InvalidArgument,
            "{name}: the matrix is not Hermitian, or stores only one triangle; use lu"
        );
        // Each entry may have an index, and growing arrays and frontal matrices take about as much again.
        let bytes = self.nnz().saturating_mul(2 * size_of::<T>() + size_of::<usize>());
        alloc::ensure_available(bytes).map_err(|error| error.within(name))?;

        self.is_factorised = false;
        if let (Some(factors), probe) = &mut *lock(&self.host) {
            factors.factorise(
                &sparse::transpose(a)?.into_parts().1.into_vec()?,
                backend.team().width(),
            )?;
            // A pivot of zero leaves an infinity or a NaN in any solution.
            probe.iter_mut().zip(0..).for_each(|(element, i)| *element = Stream::new(1).scalar(i));
            factors.solve(probe);
            ensure!(
                probe[..n].iter().all(|element| element.is_finite()),
                Singular,
                "{name}: the matrix is singular, since a pivot is zero"
            );
        }
        self.is_factorised = true;
        Ok(())
    }

    /// Overwrites `x` with the solution for `a`, which is the matrix that was factorised or one near it. The answer is refined and checked, as a [`Solver`]'s is.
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
        match m == n {
            true => {
                Solver::gmres().max_iterations(MOST_REFINEMENTS).preconditioner(self).solve(a, b, x)
            }
            false => Solver::lsmr().max_iterations(MOST_REFINEMENTS).solve(a, b, x),
        }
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
        let (factors, room) = &mut *lock(&self.host);
        x.copy_to_slice(room)?;
        factors.iter_mut().for_each(|factors| factors.solve(room));
        y.copy_from_slice(&room[..n])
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
