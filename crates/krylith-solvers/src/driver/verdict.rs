//! Whether a solve is over and why, and otherwise what its next cycle aims at.
//!
//! A relative tolerance must be met twice: by the residual, and by the residual of the equilibrated
//! rows. Where rounding forbids that, or could have faked it, an estimate of the forward error
//! decides.

use krylith_core::algorithm::{DynSpace, Equilibration, Rounding};
use krylith_core::{Real, Reason, Result, Scalar, Side};

use super::accuracy::Accuracy;
use super::cycles::Plan;
use super::doubt::Doubt;
use super::least_squares::LeastSquares;
use super::{Algorithm, Role, System};
use crate::Method;
use crate::krylov::{Choice, Ending};
use crate::monitor::{Monitor, Reference, Rules};

/// The greatest error estimate that shows a correct digit.
pub(crate) const ONE_DIGIT: f64 = 0.1;
/// A residual of at most so many `ε` of its terms is at the rounding floor.
const FLOOR: f64 = 2.0;
/// The floor once no cycle lowers the residual, which allows for long rows.
const LAST_FLOOR: f64 = 64.0;

/// What is known of `x` between two cycles, all of it computed from scratch.
#[derive(Clone, Copy)]
pub(super) struct Standing {
    pub(super) residual: f64,
    /// `‖D·r‖`, or zero if the verdict does not need it.
    pub(super) equilibrated: f64,
    pub(super) least_squares: Option<LeastSquares>,
}

impl Standing {
    pub(super) fn new(residual: f64, equilibrated: f64) -> Self {
        Self { residual, equilibrated, least_squares: None }
    }
}

/// What the default solve needs to compare the results of its attempts.
#[derive(Clone, Copy, Default)]
pub(crate) struct Quality {
    /// The relative residual, of the equilibrated rows if they differ much.
    pub(crate) residual: f64,
    /// Whether `x` is so large that its residual says nothing.
    pub(crate) is_noise: bool,
}

pub(super) struct Judge {
    role: Role,
    epsilon: f64,
    rhs_norm: f64,
    /// What the equilibrated residual is relative to, and what it must reach.
    equilibrated_reference: f64,
    equilibrated_goal: f64,
    /// A residual of at most this needs no other test.
    atol: f64,
    is_relative: bool,
    is_relative_to_rhs: bool,
    /// Whether an `x` at the rounding floor may be a success.
    accepts_floor: bool,
    /// A residual that has no digit of the first one left.
    hopeless: f64,
    /// The least so far of each measure that a cycle may lower.
    least: [f64; 4],
    /// Whether the last cycle has halved any of them.
    has_halved: bool,
    /// The cycles since any of them was last improved on.
    stalls: usize,
    /// The least [`Quality::residual`] so far, and whether the present iterate has it.
    best: (f64, bool),
    /// Whether the residual is at the rounding floor of the largest rows.
    is_at_plain_floor: bool,
    /// The equilibrated residual from which the last cycle began, if that cycle worked on the
    /// equilibrated rows.
    equilibrated_start: Option<f64>,
    /// Why the last iterate was refined although it met the tolerance.
    doubt: Option<Doubt>,
    failure: Ending,
    cycle_was_empty: bool,
}

impl Judge {
    /// `first` has the first residual, and the equilibrated norm of the tolerance's reference.
    pub(super) fn new<R: Real>(
        role: Role,
        rules: &Rules<'_>,
        rhs_norm: f64,
        first: Standing,
    ) -> Self {
        let epsilon = R::EPSILON.to_f64();
        Self {
            role,
            epsilon,
            rhs_norm,
            equilibrated_reference: first.equilibrated,
            equilibrated_goal: rules.relative_tolerance::<R>() * first.equilibrated,
            atol: rules.atol.unwrap_or(0.0),
            is_relative: rules.is_relative(),
            is_relative_to_rhs: rules.is_relative() && rules.reference == Reference::Rhs,
            accepts_floor: rules.has_default_tolerance() || role == Role::Estimate,
            hopeless: first.residual / epsilon,
            least: [f64::INFINITY; 4],
            has_halved: true,
            stalls: 0,
            best: (f64::INFINITY, false),
            is_at_plain_floor: false,
            equilibrated_start: None,
            doubt: None,
            failure: None,
            cycle_was_empty: false,
        }
    }

    pub(super) fn note_cycle(&mut self, failure: Ending, was_empty: bool) {
        (self.failure, self.cycle_was_empty) = (failure, was_empty);
    }

    /// Whether the iterate that was last judged is worth keeping, in case the solve stagnates.
    pub(super) fn is_best_so_far(&self) -> bool {
        self.best.1
    }

    fn relative_residual(&self, standing: Standing) -> f64 {
        match self.equilibrated_reference > 0.0 {
            true => standing.equilibrated / self.equilibrated_reference,
            false => standing.residual / self.rhs_norm.max(f64::MIN_POSITIVE),
        }
    }

    pub(super) fn quality<T: Scalar>(
        &self,
        standing: Standing,
        accuracy: &mut Accuracy<'_, T>,
    ) -> Result<Quality> {
        let is_noise = accuracy.rounding()?.is_some_and(|found| found.swamps_rhs::<T::Real>());
        Ok(Quality { residual: self.relative_residual(standing), is_noise })
    }

    /// A measure that has met its goal counts as making no more progress. The equilibrated residual
    /// always counts, since the plain one follows it.
    fn note_progress(&mut self, standing: Standing, monitor: &Monitor<'_, '_>) {
        const LEAST_PROGRESS: f64 = 1e-4;
        let gradients = standing.least_squares.map_or([0.0; 2], |found| found.gradients);
        let measures = [
            standing.residual.max(monitor.goal()),
            standing.equilibrated,
            gradients[0],
            gradients[1],
        ];
        let falls_by = |factor: f64| (0..4).any(|k| measures[k] < factor * self.least[k]);
        self.has_halved = falls_by(0.5);
        if falls_by(1.0 - LEAST_PROGRESS) {
            self.least = std::array::from_fn(|k| measures[k].min(self.least[k]));
            self.stalls = 0;
        } else {
            self.stalls += 1;
        }
        let residual = self.relative_residual(standing);
        self.best = (residual.min(self.best.0), residual < self.best.0 && !monitor.is_fixed());
    }

    /// `None` if another cycle is to run.
    pub(super) fn verdict<T: Scalar>(
        &mut self,
        standing: Standing,
        monitor: &mut Monitor<'_, '_>,
        accuracy: &mut Accuracy<'_, T>,
    ) -> Result<Option<Reason>> {
        if !(standing.residual.is_finite() && self.rhs_norm.is_finite()) {
            return Ok(Some(Reason::NotFinite));
        }
        let is_small = monitor.accepts(standing.residual)?;
        let is_users_own = !self.is_relative || self.atol > 0.0 && standing.residual <= self.atol;
        if is_small && is_users_own {
            return Ok(Some(Reason::Converged));
        }
        self.note_progress(standing, monitor);
        let failure = self.reason_to_give_up(standing, monitor);
        if is_small && standing.equilibrated <= self.equilibrated_goal {
            return self.confirm(Reason::Converged, standing, failure, accuracy);
        }
        if standing.least_squares.is_some_and(|found| found.is_least) {
            let is_noise = self.is_relative && self.quality(standing, accuracy)?.is_noise;
            return Ok(Some(if is_noise { Reason::IllConditioned } else { Reason::LeastSquares }));
        }
        let may_be_at_floor = self.is_relative
            && !matches!(failure, Some(Reason::InnerSolve | Reason::NotFinite))
            && (accuracy.has_factors()
                || failure.map_or(!self.has_halved, |reason| reason != Reason::Stopped));
        match may_be_at_floor.then(|| accuracy.rounding()).transpose()?.flatten() {
            Some(rounding) => self.at_floor(standing, rounding, monitor.goal(), failure, accuracy),
            None => Ok(failure),
        }
    }

    /// The residual shows `success`. That stands, unless factors, the size of `x` or a [`Doubt`]
    /// call for an error estimate and that shows no correct digit.
    fn confirm<T: Scalar>(
        &mut self,
        success: Reason,
        standing: Standing,
        failure: Ending,
        accuracy: &mut Accuracy<'_, T>,
    ) -> Result<Option<Reason>> {
        let is_checked = self.role == Role::Outer && self.is_relative_to_rhs && self.rhs_norm > 0.0;
        let Some(rounding) = is_checked.then(|| accuracy.rounding()).transpose()?.flatten() else {
            return Ok(Some(success));
        };
        if accuracy.has_impossible_row(rounding)? {
            let is_fit = accuracy.is_least_squares();
            return Ok(Some(if is_fit { Reason::LeastSquares } else { Reason::Singular }));
        }
        let given_up = failure.map(|_| Reason::IllConditioned);
        let is_at_floor = rounding.equilibrated <= LAST_FLOOR * self.epsilon;
        if !(accuracy.has_factors() || rounding.swamps_rhs::<T::Real>()) {
            let can_improve = rounding.equilibrated > 4.0 * FLOOR * self.epsilon
                && !(is_at_floor && failure.is_some());
            self.doubt = accuracy.doubt(rounding, self.relative_residual(standing), can_improve)?;
            if self.doubt.is_none() {
                return Ok(Some(success));
            } else if can_improve {
                return Ok(given_up);
            }
        }
        Ok(match accuracy.estimate_error()? {
            Some(error) if error <= ONE_DIGIT => Some(success),
            error if is_at_floor => Some(without_digits(error, accuracy.has_factors())),
            // More refinement may yet give digits.
            _ => given_up,
        })
    }

    /// The verdict on a residual that misses the tolerance and has stopped falling fast.
    fn at_floor<T: Scalar>(
        &mut self,
        standing: Standing,
        rounding: Rounding,
        goal: f64,
        failure: Ending,
        accuracy: &mut Accuracy<'_, T>,
    ) -> Result<Option<Reason>> {
        let floor = self.epsilon * if failure.is_some() { LAST_FLOOR } else { FLOOR };
        let plain = accuracy.plain_rounding()?;
        self.is_at_plain_floor = plain <= floor;
        // In other units the same `x` would have converged. It is refined for as long as the method
        // can go on.
        let is_out_of_reach = plain * (goal / standing.residual) <= FLOOR * self.epsilon;
        let is_matter_of_units = (self.is_at_plain_floor || is_out_of_reach && failure.is_some())
            && self.equilibrated_goal > 0.0
            && standing.equilibrated <= self.equilibrated_goal;
        if is_matter_of_units && self.accepts_floor {
            return self.confirm(Reason::RoundingFloor, standing, failure, accuracy);
        }
        // A tolerance of the user's own gets every cycle that might meet it.
        if rounding.equilibrated > floor || !self.accepts_floor && failure.is_none() {
            return Ok(failure);
        }
        if self.role == Role::Estimate {
            // A singular system reaches the floor too, once `x` has grown until its rounding covers
            // the part of `b` that is out of reach.
            let is_solved = self.relative_residual(standing) <= self.epsilon.powf(0.25);
            return Ok(Some(if is_solved { Reason::RoundingFloor } else { Reason::Stagnation }));
        }
        Ok(Some(match accuracy.estimate_error()? {
            Some(error) if error > ONE_DIGIT || error.is_nan() => {
                without_digits(Some(error), accuracy.has_factors())
            }
            Some(_) if self.accepts_floor => Reason::RoundingFloor,
            Some(_) => Reason::Stagnation,
            None => failure.unwrap_or(Reason::Stagnation),
        }))
    }

    fn reason_to_give_up(&self, standing: Standing, monitor: &Monitor<'_, '_>) -> Ending {
        const PATIENCE: usize = 3;
        if monitor.was_stopped() {
            return Some(Reason::Stopped);
        }
        let stalled = self.stalls >= PATIENCE && !monitor.is_fixed();
        match self.failure {
            // A fresh start often cures a breakdown.
            Some(Reason::Breakdown) if !stalled && !self.cycle_was_empty => {}
            Some(reason) => return Some(reason),
            None => {}
        }
        // Large rows may grow on the way to a solution that the equilibrated rows are nearing.
        let is_lost = standing.equilibrated >= self.equilibrated_reference;
        if standing.residual > self.hopeless && is_lost {
            Some(Reason::Divergence)
        } else if monitor.at_limit() {
            Some(if monitor.is_fixed() { Reason::FixedIterations } else { Reason::IterationLimit })
        } else {
            stalled.then_some(Reason::Stagnation)
        }
    }

    /// Chooses the form of the next cycle, and tells the monitor what its estimate must reach.
    pub(super) fn plan_cycle<T: Scalar>(
        &mut self,
        system: &System<'_, T>,
        algorithm: Algorithm<'_, T>,
        standing: Standing,
        is_zero: bool,
        monitor: &mut Monitor<'_, '_>,
    ) -> Plan {
        /// The two residuals do not fall in step, so a cycle that serves one of them aims a little
        /// lower.
        const MARGIN: f64 = 0.5;
        // By so much a cycle refines an `x` that meets the tolerance and may have no correct digit
        // yet.
        let refinement = self.doubt.map_or(1e-4, Doubt::refinement);
        let Standing { residual, equilibrated, .. } = standing;
        let plain_is_met = residual <= monitor.goal();
        let equilibrated_is_met = equilibrated <= self.equilibrated_goal;
        let for_equilibrated = residual * (self.equilibrated_goal / equilibrated);
        monitor.aim_at(match (plain_is_met, equilibrated_is_met) {
            (true, true) => refinement * residual,
            (true, false) => MARGIN * for_equilibrated,
            (false, false) => monitor.goal().min(for_equilibrated).max(self.atol),
            (false, true) if self.equilibrated_start.is_some() => MARGIN * monitor.goal(),
            (false, true) => monitor.goal(),
        });

        let is_extreme = system.uneven_rows.is_some_and(has_extreme_spread);
        let equilibrates = equilibrated > 0.0
            && match (algorithm.method, system.preconditioner) {
                // Weights change a least-squares solution. They serve only while the system behaves
                // as a consistent one.
                (Choice::BuiltIn(Method::Lsmr), _) => match self.equilibrated_start {
                    Some(start) => !equilibrated_is_met && equilibrated <= 1e-3 * start,
                    None => is_extreme && is_zero,
                },
                // `M⁻¹·r` has no units of the equations.
                (_, Some(_)) if algorithm.side == Side::Left => false,
                (method, preconditioner) => {
                    // Preconditioned, these two take the same steps in any units, and only their
                    // estimate changes.
                    let is_invariant = preconditioner.is_some() && method.needs_hermitian();
                    let is_needed =
                        !equilibrated_is_met && (plain_is_met || self.is_at_plain_floor);
                    // After a stall the other form gets a turn.
                    (is_needed || is_extreme && !is_invariant) != (self.stalls % 2 == 1)
                }
            };
        self.equilibrated_start = equilibrates.then_some(equilibrated);
        if equilibrates { Plan::Equilibrated } else { Plan::Plain }
    }
}

/// Whether the rows' norms differ so much that minimising the plain residual all but ignores the
/// small rows.
pub(crate) fn has_extreme_spread<T: Scalar>(rows: &Equilibration<DynSpace, T>) -> bool {
    rows.spread() >= 1e6
}

/// Why an `x` at the rounding floor is no success. An error as large as `x`, found by factors,
/// shows that the matrix is singular to working precision.
fn without_digits(error: Option<f64>, has_factors: bool) -> Reason {
    match error {
        Some(error) if has_factors && (error >= 1.0 || error.is_nan()) => Reason::Singular,
        _ => Reason::IllConditioned,
    }
}
