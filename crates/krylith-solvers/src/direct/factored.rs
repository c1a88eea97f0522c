//! A factorisation with its checks, and the refined solve with it.

use std::sync::Mutex;

use krylith_core::algorithm::{Capabilities, DynSpace, asymmetry, ensure_square, precompiled};
use krylith_core::{
    AsVectorMut, CrsGraph, CrsRef, Index, Operator, Real, Report, Result, Scalar, VectorMut,
    VectorRef, bail, blas1, ensure, sparse,
};

use super::equilibrated::EquilibratedFactors;
use super::{Factorisation, matching};
use crate::Method;
use crate::driver::{Driver, Factors, Role};
use crate::preconditioner::lock;
use crate::snapshot::ensure_same_pattern;

/// The body of a [`Direct`](super::Direct).
pub(super) struct Factored<T, I> {
    pub(super) factorisation: Factorisation,
    graph: CrsGraph<DynSpace, I>,
    /// The factors, unless the matrix is empty.
    host: Mutex<Option<EquilibratedFactors<T>>>,
    is_factorised: bool,
}

#[precompiled]
impl<T: Scalar, I: Index> Factored<T, I> {
    pub(super) fn analyse(
        factorisation: Factorisation,
        a: CrsRef<'_, DynSpace, T, I>,
    ) -> Result<Self> {
        let name = factorisation.name();
        let (m, n) = a.shape();
        let team = a.space().host_threads();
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

    pub(super) fn refresh(&mut self, a: CrsRef<'_, DynSpace, T, I>) -> Result<()> {
        let name = self.factorisation.name();
        let ((m, n), (p, q)) = (self.graph.shape(), a.shape());
        ensure!((m, n) == (p, q), Shape, "{name} is of a {m}×{n} matrix, but this one is {p}×{q}");
        self.graph.space().ensure_shares_memory(a.space(), name)?;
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
            factors.factorise(
                self.graph.space().host_threads(),
                &sparse::transpose(a)?.view().to_host()?,
            )?;
        }
        self.is_factorised = true;
        Ok(())
    }

    pub(super) fn solve(
        &self,
        a: &dyn Operator<DynSpace, T>,
        b: VectorRef<'_, DynSpace, T>,
        mut x: VectorMut<'_, DynSpace, T>,
    ) -> Result<Report> {
        const MOST_REFINEMENTS: usize = 20;
        let name = self.factorisation.name();
        let ((m, n), (p, q)) = (self.graph.shape(), a.shape());
        ensure!((m, n) == (p, q), Shape, "{name} is of a {m}×{n} matrix, but this one is {p}×{q}");
        self.apply(b, x.view_mut())?;
        let method = if m == n { Method::Gmres } else { Method::Lsmr };
        let mut driver = Driver::new(method.into());
        driver.rules.max_iterations = Some(MOST_REFINEMENTS);
        driver.factors = self.as_factors();
        let preconditioner = (m == n).then_some(self as &dyn Operator<DynSpace, T>);
        driver.solve(Role::Outer, a, preconditioner, b, x.view_mut())
    }

    pub(super) fn substitute(
        &self,
        x: VectorRef<'_, DynSpace, T>,
        mut y: VectorMut<'_, DynSpace, T>,
    ) -> Result<()> {
        let name = self.factorisation.name();
        let ((m, n), (p, q)) = (self.graph.shape(), (x.len(), y.len()));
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

impl<T: Scalar, I: Index> Factored<T, I> {
    /// The most entries of the factors, and the most multiplications.
    pub(super) fn cost(&self) -> [f64; 2] {
        lock(&self.host).as_ref().map_or([0.0; 2], EquilibratedFactors::cost)
    }

    /// The factors as a means to estimate errors. That takes solves with the adjoint, which QR does
    /// not have.
    pub(super) fn as_factors(&self) -> Option<&dyn Factors<T>> {
        (self.factorisation != Factorisation::Qr).then_some(self)
    }

    pub(super) fn condition(&self) -> f64 {
        lock(&self.host).as_mut().map_or(1.0, EquilibratedFactors::condition)
    }
}

impl<T: Scalar, I: Index> Operator<DynSpace, T> for Factored<T, I> {
    fn shape(&self) -> (usize, usize) {
        (self.graph.cols(), self.graph.rows())
    }

    fn apply(&self, x: VectorRef<'_, DynSpace, T>, y: VectorMut<'_, DynSpace, T>) -> Result<()> {
        self.substitute(x, y)
    }
}

impl<T: Scalar, I: Index> Factors<T> for Factored<T, I> {
    fn amplify(&self, w: VectorRef<'_, DynSpace, T>, enough: f64) -> Result<f64> {
        let w = w.to_vec()?;
        Ok(lock(&self.host).as_mut().map_or(0.0, |factors| factors.amplify(&w, enough)))
    }
}
