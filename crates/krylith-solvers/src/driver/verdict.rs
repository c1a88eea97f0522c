//! Whether a solve is over, and why.

use krylith_core::{Real, Reason, Result};

use crate::methods::Failure;
use crate::monitor::Monitor;

/// What is known of `x` between two cycles, all of it computed from scratch.
#[derive(Clone, Copy)]
pub(super) struct Standing {
    pub(super) residual: f64,
    /// What the method makes smaller: the residual, or for least squares `‖Aᴴr‖`.
    pub(super) progress: f64,
    /// Whether no `x` leaves a smaller residual.
    pub(super) is_least: bool,
}

pub(super) struct Judge {
    rhs_norm: f64,
    /// A residual that has no digit of the first one left.
    hopeless: f64,
    best: f64,
    /// The cycles since the best was last improved on.
    stalls: usize,
    failure: Failure,
    cycle_was_empty: bool,
}

impl Judge {
    pub(super) fn new<R: Real>(rhs_norm: f64, first_residual: f64) -> Self {
        let hopeless = first_residual / R::EPSILON.to_f64();
        Self {
            rhs_norm,
            hopeless,
            best: f64::INFINITY,
            stalls: 0,
            failure: None,
            cycle_was_empty: false,
        }
    }

    pub(super) fn note_cycle(&mut self, failure: Failure, was_empty: bool) {
        (self.failure, self.cycle_was_empty) = (failure, was_empty);
    }

    fn has_stalled(&mut self, progress: f64) -> bool {
        const LEAST_PROGRESS: f64 = 1e-4;
        const PATIENCE: usize = 3;
        if progress < (1.0 - LEAST_PROGRESS) * self.best {
            (self.best, self.stalls) = (progress, 0);
        } else {
            self.stalls += 1;
        }
        self.stalls >= PATIENCE
    }

    /// `None` if another cycle is to run.
    pub(super) fn verdict(
        &mut self,
        standing: Standing,
        monitor: &mut Monitor<'_, '_>,
    ) -> Result<Option<Reason>> {
        if !(standing.residual.is_finite() && self.rhs_norm.is_finite()) {
            return Ok(Some(Reason::NotFinite));
        }
        if monitor.accepts(standing.residual)? {
            return Ok(Some(Reason::Converged));
        }
        Ok(self.reason_to_give_up(standing, monitor))
    }

    fn reason_to_give_up(
        &mut self,
        standing: Standing,
        monitor: &Monitor<'_, '_>,
    ) -> Option<Reason> {
        let Standing { residual, progress, is_least } = standing;
        if is_least {
            return Some(Reason::LeastSquares);
        }
        if monitor.was_stopped() {
            return Some(Reason::Stopped);
        }
        let stalled = self.has_stalled(progress) && !monitor.is_fixed();
        match self.failure {
            // A fresh start often cures a breakdown.
            Some(Reason::Breakdown) if !stalled && !self.cycle_was_empty => {}
            Some(reason) => return Some(reason),
            None => {}
        }
        if residual > self.hopeless {
            Some(Reason::Divergence)
        } else if monitor.at_limit() {
            Some(if monitor.is_fixed() { Reason::FixedIterations } else { Reason::IterationLimit })
        } else {
            stalled.then_some(Reason::Stagnation)
        }
    }
}
