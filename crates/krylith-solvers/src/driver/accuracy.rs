//! The backward and the forward error of an iterate, as LAPACK's expert drivers find them (Arioli,
//! Demmel and Duff, 1989).
//!
//! The residual is known only to within the rounding of its terms, so the error of `x` is at most
//! about `|A⁻¹|·w`, where `w` combines `|r|` and `ε·(|A|·|x| + |b|)`. Each measure is computed when
//! it is first asked for.

use krylith_core::algorithm::{DynSpace, Rounding};
use krylith_core::{
    AsVector, AsVectorMut, Error, Real, Reason, Result, Scalar, Vector, VectorRef, blas1,
};

use super::doubt::{Checkpoint, Convergence, Doubt, Iterate};
use super::elementwise::{add_in_quadrature, divide};
use super::verdict::{ONE_DIGIT, Standing};
use super::{Algorithm, Driver, Role, System};
use crate::Method;

/// A factorisation of a square matrix `A`.
pub(crate) trait Factors<T>: Sync {
    /// An estimate of `‖ |A⁻¹|·w ‖∞`. A cheaper and higher one will do if it is at most `enough`.
    fn amplify(&self, w: VectorRef<'_, DynSpace, T>, enough: f64) -> Result<f64>;
}

pub(super) struct Accuracy<'c, T> {
    system: &'c System<'c, T>,
    x: VectorRef<'c, DynSpace, T>,
    r: VectorRef<'c, DynSpace, T>,
    /// Whether `x` is known to be zero.
    is_zero: bool,
    /// `|A|·|x| + |b|`, once the rounding has been measured.
    terms: &'c mut Vector<DynSpace, T>,
    factors: Option<&'c dyn Factors<T>>,
    /// How to solve for the error where there are no factors, and in how many iterations.
    solver: Option<(Algorithm<'c, T>, usize)>,
    checkpoint: Option<(&'c mut Checkpoint<T>, Convergence)>,
    rounding: Option<Rounding>,
    error: Option<f64>,
}

impl<'c, T: Scalar> Accuracy<'c, T> {
    pub(super) fn new(
        system: &'c System<'c, T>,
        [x, r]: [VectorRef<'c, DynSpace, T>; 2],
        is_zero: bool,
        terms: &'c mut Vector<DynSpace, T>,
    ) -> Self {
        Self {
            system,
            x,
            r,
            is_zero,
            terms,
            factors: None,
            solver: None,
            checkpoint: None,
            rounding: None,
            error: None,
        }
    }

    /// Gives the means to estimate the forward error. Factors say nothing of a matrix that is
    /// declared singular.
    pub(super) fn estimating(
        self,
        factors: Option<&'c dyn Factors<T>>,
        algorithm: Algorithm<'c, T>,
        limit: usize,
    ) -> Self {
        let factors = factors.filter(|_| self.system.null_space.is_none());
        Self { factors, solver: Some((algorithm, limit)), ..self }
    }

    /// Has each success examined, by a solve that has converged like this.
    pub(super) fn doubting(
        self,
        checkpoint: Option<&'c mut Checkpoint<T>>,
        convergence: Convergence,
    ) -> Self {
        Self { checkpoint: checkpoint.map(|checkpoint| (checkpoint, convergence)), ..self }
    }

    /// Why a residual that meets the tolerance is not enough, if it is not.
    pub(super) fn doubt(
        &mut self,
        rounding: Rounding,
        relative_residual: f64,
        can_improve: bool,
    ) -> Result<Option<Doubt>> {
        let (Some((checkpoint, convergence)), Some((algorithm, _))) =
            (&mut self.checkpoint, self.solver)
        else {
            return Ok(None);
        };
        let iterate = Iterate {
            x: self.x,
            r: self.r,
            rounding,
            relative_residual,
            can_improve,
            method: algorithm.method,
            convergence: *convergence,
        };
        let doubt = checkpoint.examine(self.system, &iterate, self.terms)?;
        // The terms have been overwritten, and an error estimate will need them.
        self.rounding.take_if(|_| doubt.is_some());
        Ok(doubt)
    }

    /// Whether a row of zeros has a right-hand side that is not zero. In any units, no `x` solves
    /// that.
    pub(super) fn has_impossible_row(&self, rounding: Rounding) -> Result<bool> {
        let System { b, rows, null_space, .. } = *self.system;
        let Some(rows) = rows.filter(|_| rounding.backward_error >= 1.0 && null_space.is_none())
        else {
            return Ok(false);
        };
        let mut is_filled = rows.weights().try_clone()?;
        let mut in_empty_rows = b.zeros_like()?;
        divide(rows.weights(), &mut is_filled)?;
        blas1::multiply(&is_filled, &b, &mut in_empty_rows)?;
        blas1::axpy(-T::ONE, &b, &mut in_empty_rows)?;
        Ok(blas1::norm_inf(&in_empty_rows)?.to_f64() > 0.0)
    }

    pub(super) fn is_least_squares(&self) -> bool {
        self.solver.is_some_and(|(algorithm, _)| algorithm.method == Method::Lsmr)
    }

    pub(super) fn has_factors(&self) -> bool {
        self.factors.is_some()
    }

    /// `None` if the matrix is not stored, or if `x` is zero and nothing has been rounded.
    pub(super) fn rounding(&mut self) -> Result<Option<Rounding>> {
        let System { a, b, rows, .. } = *self.system;
        if let Some(rows) = rows.filter(|_| self.rounding.is_none() && !self.is_zero) {
            self.rounding = Some(rows.rounding(a, [b, self.x, self.r], self.terms)?);
        }
        Ok(self.rounding)
    }

    /// `‖r‖∞` over the same norm of the terms, with the rows as they are. The rounding must have
    /// been measured.
    pub(super) fn plain_rounding(&self) -> Result<f64> {
        Ok(blas1::norm_inf(&self.r)?.to_f64() / blas1::norm_inf(self.terms)?.to_f64())
    }

    /// What a report gives as its backward error.
    pub(super) fn backward_error(
        &mut self,
        reason: Reason,
        standing: Standing,
    ) -> Result<Option<f64>> {
        let as_equations = match self.system.rows {
            None => return Ok(None),
            Some(_) if self.is_zero => Some(f64::from(standing.residual > 0.0)),
            Some(_) => self.rounding()?.map(|rounding| rounding.backward_error),
        };
        let as_fit = standing.least_squares.filter(|_| reason != Reason::Converged);
        Ok(as_equations.map(|error| as_fit.map_or(error, |fit| error.min(fit.backward_error))))
    }

    /// The result of [`Self::estimate_error`], if that has been called.
    pub(super) fn known_error(&self) -> Option<f64> {
        self.error
    }

    /// An estimate of `‖x − A⁻¹·b‖∞ / ‖x‖∞`, if one can be had. It may be called once.
    pub(super) fn estimate_error(&mut self) -> Result<Option<f64>> {
        let Some(Rounding { solution_norm, growth, .. }) = self.rounding()? else {
            return Ok(None);
        };
        if solution_norm == 0.0 || self.is_least_squares() && !self.has_factors() {
            return Ok(None);
        }
        let epsilon = T::Real::EPSILON.to_f64();
        blas1::scal(T::from_f64(epsilon), self.terms)?;
        add_in_quadrature(&self.r, self.terms)?;
        let relative = |error: f64| if error == 0.0 { 0.0 } else { error / solution_norm };
        self.error = match (self.factors, self.solver) {
            (Some(factors), _) => {
                let enough = epsilon.sqrt() * solution_norm;
                Some(relative(factors.amplify(Vector::view(self.terms), enough)?))
            }
            // The condition number is at least the growth, and no iteration could show that it does
            // not matter.
            _ if growth.is_finite() && epsilon * growth > ONE_DIGIT => Some(epsilon * growth),
            (None, Some((algorithm, limit))) => {
                self.solve_for_error(algorithm, limit)?.map(relative)
            }
            (None, None) => None,
        };
        Ok(self.error)
    }

    /// Solves `A·e = w`, and returns `‖e‖∞`.
    ///
    /// Rounding matters only where `x` lies along the directions that `A⁻¹` amplifies most, so `w`
    /// gets the signs of `x`. With a Hermitian matrix, much of `w` is then amplified too, and one
    /// digit is enough. With another, the part that is amplified may be as small as that of a
    /// random vector, and the solve must go on until it shows.
    fn solve_for_error(
        &mut self,
        algorithm: Algorithm<'c, T>,
        limit: usize,
    ) -> Result<Option<f64>> {
        let rtol = if algorithm.method.needs_hermitian() { ONE_DIGIT } else { 1e-5 };
        let System { a, preconditioner, b, null_space, .. } = *self.system;
        let (mut w, mut error) = (b.zeros_like()?, self.x.zeros_like()?);
        let mut signs = self.x.try_clone()?;
        let moduli = &mut error;
        add_in_quadrature(&self.x, moduli)?;
        divide(moduli, &mut signs)?;
        blas1::multiply(&signs, self.terms, &mut w)?;
        let mut driver = Driver::new(algorithm.method);
        (driver.algorithm, driver.null_space) = (algorithm, null_space);
        (driver.rules.rtol, driver.rules.max_iterations) = (Some(rtol), Some(limit));
        let outcome = driver.solve(Role::Estimate, a, preconditioner, w.view(), error.view_mut());
        match outcome.or_else(Error::into_report)?.reason.is_success() {
            true => Ok(Some(blas1::norm_inf(&error)?.to_f64())),
            false => Ok(None),
        }
    }
}
