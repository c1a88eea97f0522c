//! Whether a residual is the least that any `x` leaves.
//!
//! That is so when the gradient `Aᴴr` is zero. Judged against `‖A‖·‖r‖`, one large column would
//! hide all others. So each element of the gradient is divided by its column's norm, and the whole
//! must have cancelled to `rtol` of its terms. Products with random vectors give both sizes, for
//! any operator.
//!
//! A heavily weighted row makes its columns' norms large, and so hides what the other rows say of
//! those columns. Where rows differ much, the test is therefore repeated with the columns' norms in
//! `D·A`. The rounding of `b − A·x` in a heavy row would swamp that test. So the residual is then
//! an unknown of its own, as in the augmented system `r + A·x = b`, `Aᴴr = 0` (Björck, 1967): it
//! follows each correction, and is only checked against the true one.

use krylith_core::algorithm::{DynSpace, nearest_power_of_two};
use krylith_core::random::Stream;
use krylith_core::{
    AsVector, AsVectorMut, Operator, Real, Result, Scalar, Vector, VectorRef, blas1,
};

use super::System;
use super::elementwise::{add_in_quadrature, divide};
use super::verdict::Standing;
use crate::method::WorkVectors;
use crate::monitor::Rules;
use crate::spectrum::randomise;

/// What the tests have found of one residual.
#[derive(Clone, Copy)]
pub(super) struct LeastSquares {
    pub(super) is_least: bool,
    /// The scaled norm of the gradient in each test, or its goal if that is greater.
    pub(super) gradients: [f64; 2],
    /// The scaled gradient over the terms of `r` and of `A·x`.
    pub(super) backward_error: f64,
    /// The factor by which the next cycle must lower the gradient.
    pub(super) reduction: f64,
}

/// The vectors that the tests keep from one solve to the next.
pub(super) struct Kept<T> {
    like_x: WorkVectors<T>,
    like_b: WorkVectors<T>,
}

impl<T: Scalar> Default for Kept<T> {
    fn default() -> Self {
        Self { like_x: WorkVectors::new(), like_b: WorkVectors::new() }
    }
}

pub(super) struct Optimality<'c, T> {
    system: &'c System<'c, T>,
    rtol: f64,
    /// Whether a gradient that is only the rounding of `x` passes, whatever the tolerance.
    accepts_floor: bool,
    rhs_norm: f64,
    /// What an equilibrated residual must reach to count as zero.
    equilibrated_goal: f64,
    /// Estimates of the columns' norms for each test, which are seldom off by more than a few
    /// times.
    column_norms: &'c mut [Vector<DynSpace, T>],
    /// Room for a gradient, and for its scaled copy.
    gradient: [&'c mut Vector<DynSpace, T>; 2],
    like_b: [&'c mut Vector<DynSpace, T>; 2],
    /// The residual as an unknown of its own, and whether a cycle has moved it.
    carried: Option<(&'c mut Vector<DynSpace, T>, bool)>,
}

impl<'c, T: Scalar> Optimality<'c, T> {
    /// The tolerance is relative to `‖b‖`, and for equilibrated rows to the second norm.
    pub(super) fn new(
        system: &'c System<'c, T>,
        rules: &Rules<'_>,
        [rhs_norm, equilibrated_reference]: [f64; 2],
        x: VectorRef<'_, DynSpace, T>,
        kept: &'c mut Kept<T>,
    ) -> Result<Self> {
        const SAMPLES: u64 = 4;
        let rtol = rules.relative_tolerance::<T::Real>();
        let is_uneven = usize::from(system.uneven_rows.is_some());
        let ([sample, copy], column_norms) = kept.like_x.split(1 + is_uneven, &x)?;
        let ([random, weighted], mut rest) = kept.like_b.split(is_uneven, &system.b)?;
        let column_norms = column_norms.into_slice();
        let weights = [None, system.uneven_rows.map(|rows| rows.weights())];
        for (norms, weights) in column_norms.iter_mut().zip(weights) {
            blas1::fill(T::ZERO, norms)?;
            for seed in 0..SAMPLES {
                randomise(Stream::new(seed), random)?;
                weights.map_or(Ok(()), |weights| blas1::multiply(weights, random, weighted))?;
                let signs = if weights.is_some() { weighted.view() } else { random.view() };
                system.a.apply_adjoint(signs, sample.view_mut())?;
                add_in_quadrature(sample, norms)?;
            }
        }
        Ok(Self {
            system,
            rtol,
            accepts_floor: rules.has_default_tolerance(),
            rhs_norm,
            equilibrated_goal: rtol * equilibrated_reference,
            column_norms,
            gradient: [sample, copy],
            like_b: [random, weighted],
            carried: rest.next().map(|carried| (carried, false)),
        })
    }

    pub(super) fn carries_residual(&self) -> bool {
        self.carried.is_some()
    }

    /// Replaces the true residual by the carried one, from which a cycle then starts.
    pub(super) fn restore_residual(&self, r: &mut Vector<DynSpace, T>) -> Result<()> {
        self.carried.as_ref().map_or(Ok(()), |(carried, _)| blas1::copy(&**carried, r))
    }

    /// Moves the carried residual as a `correction` to `x` does. It overwrites `room`, which is
    /// like `b`.
    pub(super) fn follow(
        &mut self,
        a: &dyn Operator<DynSpace, T>,
        correction: &Vector<DynSpace, T>,
        room: &mut Vector<DynSpace, T>,
    ) -> Result<()> {
        let Some((carried, has_moved)) = &mut self.carried else { return Ok(()) };
        *has_moved = true;
        a.apply(correction.view(), room.view_mut())?;
        blas1::axpy(-T::ONE, room, *carried)
    }

    /// Starts the carried residual anew from the true one, unless the two agree within the
    /// tolerance in every row's own units.
    fn reconcile(&mut self, r: &Vector<DynSpace, T>) -> Result<()> {
        let Some((carried, has_moved)) = &mut self.carried else { return Ok(()) };
        let [difference, room] = &mut self.like_b;
        if *has_moved {
            blas1::update(T::ONE, r, -T::ONE, &**carried, T::ZERO, *difference)?;
            if self.system.equilibrated_norm(&**difference, room)? <= self.equilibrated_goal {
                return Ok(());
            }
        }
        blas1::copy(r, *carried)
    }

    /// Tests the true residual `r` of `x`, unless it is zero or not finite.
    pub(super) fn measure(
        &mut self,
        x: VectorRef<'_, DynSpace, T>,
        r: &Vector<DynSpace, T>,
        standing: Standing,
    ) -> Result<Option<LeastSquares>> {
        if !(standing.residual > 0.0 && standing.residual.is_finite()) {
            return Ok(None);
        }
        self.reconcile(r)?;
        let r = self.carried.as_ref().map_or(r, |(carried, _)| carried);
        let scale = nearest_power_of_two::<T::Real>(standing.residual);
        let ([unit, scrambled], [gradient, copy]) = (&mut self.like_b, &mut self.gradient);
        let mut scaled_norms = |v: &Vector<DynSpace, T>| -> Result<[f64; 2]> {
            self.system.a.apply_adjoint(v.view(), gradient.view_mut())?;
            let mut found = [0.0; 2];
            for (found, norms) in found.iter_mut().zip(&*self.column_norms) {
                blas1::copy(&**gradient, *copy)?;
                divide(norms, copy)?;
                *found = blas1::norm2(&**copy)?.to_f64() * scale;
            }
            Ok(found)
        };
        // Random signs keep the terms from cancelling.
        randomise(Stream::new(0).fork(1), unit)?;
        blas1::multiply(&**unit, r, *scrambled)?;
        blas1::scal(T::from_f64(scale.recip()), *scrambled)?;
        let terms = scaled_norms(scrambled)?;
        blas1::axpby(T::from_f64(scale.recip()), r, T::ZERO, *unit)?;
        let mut gradients = scaled_norms(unit)?;

        // Where the terms of `A·x` cancel, as in a fit to dates, no rounded `x` has a gradient far
        // below their rounding.
        blas1::multiply(&self.column_norms[0], &x, *copy)?;
        let fitted_terms = blas1::norm2(&**copy)?.to_f64();
        let floor =
            if self.accepts_floor { 4.0 * T::Real::EPSILON.to_f64() * fitted_terms } else { 0.0 };
        // Where the residual is all in rows of zeros, there are no terms to cancel.
        let negligible = (1e-4 * self.rtol).max(self.rtol.min(4.0 * T::Real::EPSILON.to_f64()));
        // A gradient that is only rounding leaves an error of `ε` times the square of the rows'
        // spread.
        let spread = self.system.uneven_rows.map_or(1.0, |rows| rows.spread());
        let hides_nothing =
            gradients[0] <= floor && T::Real::EPSILON.to_f64() * spread * spread <= 1e-3;
        if hides_nothing || standing.equilibrated <= self.equilibrated_goal {
            gradients[1] = 0.0;
        }
        let goals =
            [self.rtol * terms[0] + negligible * self.rhs_norm + floor, self.rtol * terms[1]];
        let ratio = |part: f64, whole: f64| if part == 0.0 { 0.0 } else { part / whole };
        let shortfall = ratio(gradients[0], goals[0]).max(ratio(gradients[1], goals[1]));
        Ok(Some(LeastSquares {
            is_least: gradients[0] <= goals[0] && gradients[1] <= goals[1],
            gradients: [0, 1].map(|test| gradients[test].max(goals[test])),
            backward_error: ratio(gradients[0], terms[0] + fitted_terms),
            reduction: 0.5 / shortfall,
        }))
    }
}
