//! A polynomial preconditioner.

use std::fmt;
use std::sync::Mutex;

use krylith_core::algorithm::{DynSpace, Retype, precompiled};
use krylith_core::{
    AsVector, CrsRef, Index, Operator, Result, Scalar, Space, VectorMut, VectorRef, ensure,
};

use super::{Polynomial, Start, Work, work_vectors};
use crate::preconditioner::{Guard, lock, refreshed_by_its_method};
use crate::snapshot::{Snapshot, is_nearly_hermitian};
use crate::spectrum::ensure_interval;

const NAME: &str = "chebyshev";

/// A fixed number of Chebyshev's steps on `D⁻¹·A`, whose eigenvalues must be positive. It is made
/// of products alone, and is Hermitian if the matrix is.
///
/// ```
/// use krylith::ChebyshevOptions;
/// use krylith::prelude::*;
///
/// let space = Threads::new()?;
/// let a: CrsMatrix<_, f64> = krylith::io::generate(&space, "poisson2d:40")?;
/// let b = Vector::filled(&space, a.rows(), 1.0)?;
/// let report = Solver::cg().preconditioner(ChebyshevOptions::degree(6).build(&a)?).solve(&a, &b, &mut b.zeros_like()?)?;
/// assert!(report.iterations < 25);
/// # Ok::<(), krylith::Error>(())
/// ```
pub struct Chebyshev<S, T, I = i32> {
    space: S,
    body: Body<T, I>,
}

struct Body<T, I> {
    guard: Guard,
    options: ChebyshevOptions,
    a: Snapshot<DynSpace, T, I>,
    polynomial: Polynomial<DynSpace, T>,
    work: Mutex<Work<DynSpace, T>>,
}

/// The options of a [`Chebyshev`] preconditioner.
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct ChebyshevOptions {
    degree: usize,
    ratio: f64,
    spectrum: Option<[f64; 2]>,
}

impl<S: Space, T: Scalar, I: Index> Chebyshev<S, T, I> {
    /// One of degree 4. [`ChebyshevOptions`] has the options.
    ///
    /// # Errors
    ///
    /// `Shape` unless the matrix is square. `Singular` if a diagonal entry is absent or zero, or an
    /// entry is not finite.
    pub fn new<'a>(a: impl Into<CrsRef<'a, S, T, I>>) -> Result<Self> {
        ChebyshevOptions::degree(4).build(a)
    }
}

impl ChebyshevOptions {
    /// A polynomial of `degree` steps, which take one product fewer than that.
    pub fn degree(degree: usize) -> Self {
        Self { degree, ratio: 30.0, spectrum: None }
    }

    /// Damps the eigenvalues from the greatest, which is estimated, down to that over `ratio`. The
    /// default is 30.
    pub fn ratio(self, ratio: f64) -> Self {
        Self { ratio, ..self }
    }

    /// Damps those between these two instead. None may be greater.
    pub fn spectrum(self, least: f64, greatest: f64) -> Self {
        Self { spectrum: Some([least, greatest]), ..self }
    }

    /// Copies the values of a square matrix that has no zero on its diagonal.
    ///
    /// # Errors
    ///
    /// `Shape` unless the matrix is square. `InvalidArgument` for an option that is out of range.
    /// `Singular` if a diagonal entry is absent or zero, or an entry is not finite.
    pub fn build<'a, S: Space, T: Scalar, I: Index>(
        &self,
        a: impl Into<CrsRef<'a, S, T, I>>,
    ) -> Result<Chebyshev<S, T, I>> {
        let a = a.into();
        Ok(Chebyshev { space: a.space().clone(), body: Body::new(self, a.erased())? })
    }
}

#[precompiled]
impl<T: Scalar, I: Index> Body<T, I> {
    fn new(options: &ChebyshevOptions, a: CrsRef<'_, DynSpace, T, I>) -> Result<Self> {
        let ratio = options.ratio;
        let guard = Guard::new(NAME, a.shape())?;
        ensure!(options.degree > 0, InvalidArgument, "{NAME}: the degree must be at least 1");
        ensure!(
            ratio >= 1.0 && ratio.is_finite(),
            InvalidArgument,
            "{NAME}: the ratio must be finite and at least 1, not {ratio}"
        );
        options.spectrum.map_or(Ok(()), ensure_interval)?;
        let polynomial = Polynomial::new(a.space(), a.rows(), ratio)?;
        let work = Mutex::new(work_vectors(a.space(), a.rows())?);
        let mut made = Self {
            guard,
            options: *options,
            a: Snapshot::planned(a.try_clone()?)?,
            polynomial,
            work,
        };
        made.estimate().map(|()| made)
    }

    fn refresh(&mut self, a: CrsRef<'_, DynSpace, T, I>) -> Result<()> {
        self.guard.begin_refresh(self.a.matrix().space(), a)?;
        self.a.refresh(NAME, a)?;
        self.estimate().map(|()| self.guard.end_refresh())
    }

    fn apply(&self, x: VectorRef<'_, DynSpace, T>, y: VectorMut<'_, DynSpace, T>) -> Result<()> {
        let (x, mut y) = self.guard.operands(x, y)?;
        let shape = (self.options.degree, self.spectrum());
        self.polynomial.smooth(&self.a, shape, (x, Start::Zero), &mut y, &mut lock(&self.work))
    }
}

impl<T: Scalar, I: Index> Body<T, I> {
    fn estimate(&mut self) -> Result<()> {
        let is_hermitian =
            self.options.spectrum.is_none() && is_nearly_hermitian(self.a.matrix().view())?;
        self.polynomial.refresh(NAME, &self.a, is_hermitian, &mut lock(&self.work))
    }

    fn spectrum(&self) -> [f64; 2] {
        let greatest = self.polynomial.greatest;
        self.options.spectrum.unwrap_or([greatest / self.options.ratio, greatest])
    }
}

impl<S: Space, T: Scalar, I: Index> Chebyshev<S, T, I> {
    /// Takes new values on the same pattern, and estimates again.
    ///
    /// # Errors
    ///
    /// `Shape` or `StalePlan` for a matrix with another shape or sparsity pattern. `Singular` if a
    /// diagonal entry is absent or zero, or an entry is not finite. After an error in the values,
    /// the preconditioner cannot be applied until a refresh succeeds.
    pub fn refresh<'a>(&mut self, a: impl Into<CrsRef<'a, S, T, I>>) -> Result<()> {
        self.body.refresh(a.into().erased())
    }

    /// The eigenvalues of `D⁻¹·A` that it damps.
    pub fn spectrum(&self) -> [f64; 2] {
        self.body.spectrum()
    }

    /// The diagonal of `D⁻¹`.
    pub fn inverse_diagonal(&self) -> VectorRef<'_, S, T> {
        self.body.polynomial.weights.view().retyped(&self.space)
    }
}

impl<S: Space, T: Scalar, I: Index> Operator<S, T> for Chebyshev<S, T, I> {
    fn shape(&self) -> (usize, usize) {
        self.body.guard.shape()
    }

    fn apply(&self, x: VectorRef<'_, S, T>, y: VectorMut<'_, S, T>) -> Result<()> {
        self.body.apply(x.erased(), y.erased())
    }

    fn may_run_ahead(&self) -> bool {
        true
    }
}

refreshed_by_its_method!(Chebyshev);

impl<S: Space, T: Scalar, I: Index> fmt::Debug for Chebyshev<S, T, I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Chebyshev")
            .field("degree", &self.body.options.degree)
            .field("spectrum", &self.spectrum())
            .finish_non_exhaustive()
    }
}
