//! When a residual that meets the default tolerance is not enough to vouch for `x`.
//!
//! Two cheap signs show that the error may be far larger than the residual. The preconditioned
//! residual `M⁻¹·r` is about as large as the error if `M` is good. If `M` is not good the method is
//! slow, and its residuals show the condition number. After the second sign, the solve goes on
//! until a much lower residual leaves `x` as it was. Neither sign shows a region that is almost cut
//! off, so the matrix is searched for those.

use krylith_core::algorithm::{DynSpace, Rounding};
use krylith_core::{AsVector, AsVectorMut, Real, Result, Scalar, Vector, VectorRef, blas1};

use super::System;
use super::floating::FloatingRegions;
use super::verdict::has_extreme_spread;
use crate::Method;
use crate::krylov::Choice;
use crate::method::WorkVectors;
use crate::monitor::default_rtol;

/// Why the solve must go on.
#[derive(Clone, Copy)]
pub(super) enum Doubt {
    /// `M⁻¹·r` is this many times as large as it may be.
    LargeCorrection(f64),
    /// The method is slow, and `x` has not yet been seen to stop changing.
    Unsettled,
    /// The residual is too large to show an error in a floating region.
    FloatingRegion,
}

impl Doubt {
    /// The factor by which the next cycle is to lower the residual.
    pub(super) fn refinement(self) -> f64 {
        match self {
            Self::LargeCorrection(excess) => (0.05 / excess).max(1e-4),
            Self::Unsettled => 0.05,
            Self::FloatingRegion => 1e-3,
        }
    }
}

/// How a solve has converged so far.
#[derive(Clone, Copy)]
pub(super) struct Convergence {
    iterations: usize,
    /// Whether the second half of the iterations gained as many digits as the first.
    is_steady: bool,
}

impl Convergence {
    /// From this solve's residuals, and the iterations that others spent on its initial guess.
    pub(super) fn new(history: &[f64], earlier_iterations: usize) -> Self {
        let (first, last) = (history[0], history[history.len() - 1]);
        let halfway = history[..history.len().div_ceil(2)].iter().copied().fold(first, f64::min);
        Self {
            iterations: earlier_iterations + history.len() - 1,
            is_steady: earlier_iterations == 0 && last / halfway <= halfway / first,
        }
    }
}

/// What one examination of an iterate leaves for the next.
pub(super) struct Checkpoint<T> {
    regions: FloatingRegions,
    /// The iterate that later ones are compared with.
    x: WorkVectors<T>,
    /// The saved iterate's relative residual, if this solve has saved one.
    residual: Option<f64>,
}

/// An iterate that meets the tolerance.
pub(super) struct Iterate<'c, T> {
    pub(super) x: VectorRef<'c, DynSpace, T>,
    pub(super) r: VectorRef<'c, DynSpace, T>,
    pub(super) rounding: Rounding,
    pub(super) relative_residual: f64,
    /// Whether another cycle might lower its residual.
    pub(super) can_improve: bool,
    pub(super) method: Choice<'c, T>,
    pub(super) convergence: Convergence,
}

impl<T: Scalar> Checkpoint<T> {
    pub(super) fn new() -> Self {
        Self { regions: FloatingRegions::default(), x: WorkVectors::new(), residual: None }
    }

    pub(super) fn clear(&mut self) {
        self.residual = None;
    }

    pub(super) fn forget_matrix(&mut self) {
        self.regions = FloatingRegions::default();
    }

    /// `None` if the iterate can be trusted. It overwrites `room`.
    pub(super) fn examine(
        &mut self,
        system: &System<'_, T>,
        iterate: &Iterate<'_, T>,
        room: &mut Vector<DynSpace, T>,
    ) -> Result<Option<Doubt>> {
        let doubt = self.sign_of_error(system, iterate, room)?;
        let Some(rows) = system.rows.filter(|_| doubt.is_none() && system.null_space.is_none())
        else {
            return Ok(doubt);
        };
        let residual = iterate.rounding.equilibrated;
        let floats = self.regions.may_hide_error(
            system.a,
            rows.weights().view(),
            residual,
            iterate.method.needs_hermitian(),
        )?;
        Ok(floats.then_some(Doubt::FloatingRegion))
    }

    fn sign_of_error(
        &mut self,
        system: &System<'_, T>,
        iterate: &Iterate<'_, T>,
        room: &mut Vector<DynSpace, T>,
    ) -> Result<Option<Doubt>> {
        /// The greatest relative error that needs no closer look.
        const HARMLESS: f64 = 0.01;
        /// Of the default tolerance, for `M⁻¹·r`.
        const MARGIN: f64 = 100.0;
        /// A method that meets the tolerance so soon has a preconditioned condition number near 1.
        const FEW_PRODUCTS: f64 = 3.0;
        let correction = relative_correction(system, iterate, room)?;
        let excess = correction / (MARGIN * default_rtol::<T::Real>());
        if excess > 1.0 {
            return Ok(Some(Doubt::LargeCorrection(excess)));
        }
        let Iterate { x, rounding, relative_residual, can_improve, .. } = *iterate;
        let Some(saved_residual) = self.residual else {
            let error = rounding.equilibrated.max(correction) * iterate.condition();
            let is_slow = can_improve && iterate.products() > FEW_PRODUCTS && error > HARMLESS;
            return is_slow.then(|| self.save(iterate).map(|()| Doubt::Unsettled)).transpose();
        };
        if relative_residual > 0.1 * saved_residual && can_improve {
            return Ok(Some(Doubt::Unsettled));
        }
        let [saved] = self.x.like(&x)?;
        blas1::update(T::ONE, &x, -T::ONE, &*saved, T::ZERO, room)?;
        if blas1::norm_inf(room)?.to_f64() <= 2.0 * HARMLESS * rounding.solution_norm {
            return Ok(None);
        }
        self.save(iterate).map(|()| Some(Doubt::Unsettled))
    }

    fn save(&mut self, iterate: &Iterate<'_, T>) -> Result<()> {
        self.residual = Some(iterate.relative_residual);
        let [saved] = self.x.like(&iterate.x)?;
        blas1::copy(&iterate.x, saved)
    }
}

impl<T> Iterate<'_, T> {
    fn products(&self) -> f64 {
        let each = if self.method == Method::BiCgStab { 2.0 } else { 1.0 };
        each * self.convergence.iterations as f64
    }

    /// A guess at the preconditioned condition number `κ`, from the count `k` of products.
    ///
    /// CG gains four digits in about `4·√κ` products. A solve that slows down has gained its digits
    /// on the easy part of the spectrum, and `√κ` may be as large as `k` itself.
    fn condition(&self) -> f64 {
        (self.products() / if self.convergence.is_steady { 4.0 } else { 1.0 }).powi(2)
    }
}

/// `‖M⁻¹·r‖∞ / ‖x‖∞`, or zero where that would cost more than it could show.
///
/// A method for Hermitian matrices with like rows weighs each unknown as it does each equation, so
/// in double precision a fast one needs no test.
fn relative_correction<T: Scalar>(
    system: &System<'_, T>,
    iterate: &Iterate<'_, T>,
    room: &mut Vector<DynSpace, T>,
) -> Result<f64> {
    const FEW_ITERATIONS: usize = 50;
    let is_safe = iterate.method.needs_hermitian()
        && iterate.convergence.iterations <= FEW_ITERATIONS
        && T::Real::EPSILON.to_f64() <= f64::EPSILON
        && !system.rows.is_some_and(has_extreme_spread);
    match system.preconditioner {
        Some(preconditioner) if !is_safe && system.null_space.is_none() => {
            preconditioner.apply(iterate.r, room.view_mut())?;
            Ok(blas1::norm_inf(room)?.to_f64() / iterate.rounding.solution_norm)
        }
        _ => Ok(0.0),
    }
}
