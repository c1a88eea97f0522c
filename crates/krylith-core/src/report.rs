//! How an iterative solve ended.

use std::fmt;
use std::time::Duration;

use strum::IntoStaticStr;

use crate::{Error, Result};

/// Why a solve ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum Reason {
    /// The true residual met the tolerance. For a stored matrix, so did the residual of the
    /// equilibrated rows.
    Converged,
    /// No tolerance was given, and rounding keeps the residual above the default one. `x` is as
    /// accurate as this precision allows, and has correct digits.
    RoundingFloor,
    /// The true residual is above the tolerance, and is the least that any `x` leaves: the terms of
    /// `Aᴴr` cancel to `rtol` of their size.
    LeastSquares,
    /// The fixed number of iterations that was asked for has run.
    FixedIterations,
    /// The iteration limit was reached first.
    IterationLimit,
    /// The observer stopped the solve.
    Stopped,
    /// The method's recurrence divided by zero, and restarting did not help.
    Breakdown,
    /// The true residual stopped falling above the tolerance.
    Stagnation,
    /// The true residual grew so far that no digit of the first one is left.
    Divergence,
    /// A NaN or an infinity appeared.
    NotFinite,
    /// CG met a direction `p` with `pᴴAp ≤ 0`.
    IndefiniteMatrix,
    /// CG or MINRES met a residual `r` with `rᴴM⁻¹r ≤ 0`.
    IndefinitePreconditioner,
    /// The residual is small, but the matrix is so ill-conditioned that `x` may have no correct
    /// digit.
    IllConditioned,
    /// The system has no solution, or its matrix is singular to working precision.
    /// [`Report::evidence`] says what shows that.
    Singular,
    /// A solve inside the operator or the preconditioner failed. It is the error's `source`.
    InnerSolve,
}

impl Reason {
    /// Whether the solve did what was asked.
    pub fn is_success(self) -> bool {
        matches!(
            self,
            Self::Converged | Self::RoundingFloor | Self::LeastSquares | Self::FixedIterations
        )
    }

    /// A stable lower-case name, such as `iteration_limit`.
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// What happened, and what to do about it.
    fn explanation(self) -> (&'static str, &'static str) {
        match self {
            Self::Converged => ("converged", ""),
            Self::RoundingFloor => ("reached the rounding floor", ""),
            Self::IllConditioned => (
                "ended",
                "; the matrix is too ill-conditioned for this precision, so x may have no correct digit",
            ),
            Self::LeastSquares => ("reached the least-squares solution", ""),
            Self::Singular => ("gave up", "; the system is probably singular or inconsistent"),
            Self::FixedIterations => ("finished", ""),
            Self::IterationLimit => {
                ("reached the iteration limit", "; raise it, or use a stronger preconditioner")
            }
            Self::Stopped => ("was stopped by its observer", ""),
            Self::Breakdown => ("broke down", "; try another method"),
            Self::Stagnation => (
                "stagnated",
                "; the tolerance may be out of reach in this precision, or the method too weak for this system",
            ),
            Self::InnerSolve => {
                ("was ended by a failed inner solve", "; give that a fixed number of iterations")
            }
            Self::Divergence => ("diverged", "; use gmres, or a stronger preconditioner"),
            Self::NotFinite => (
                "met a NaN or an infinity",
                "; check the matrix, right-hand side and initial guess",
            ),
            Self::IndefiniteMatrix => {
                ("found the matrix not positive definite", "; use gmres or bicgstab")
            }
            Self::IndefinitePreconditioner => {
                ("found the preconditioner not positive definite", "; use gmres or bicgstab")
            }
        }
    }
}

/// The outcome of a solve. All residuals are 2-norms of `b − A·x`, never preconditioned.
#[derive(Clone, PartialEq)]
#[non_exhaustive]
pub struct Report {
    /// The name of the method that produced `x`, such as `cg`.
    pub method: &'static str,
    /// Why the solve ended.
    pub reason: Reason,
    /// The number of iterations completed.
    pub iterations: usize,
    /// The true residual of the `x` that was returned, computed from scratch.
    pub residual: f64,
    /// `‖b‖`.
    pub rhs_norm: f64,
    /// The least relative change to each entry of `A` and `b` that makes `x` exact (Oettli and
    /// Prager, 1964). A row whose terms are all tiny is measured against its norm times `‖x‖∞`. For
    /// least squares, it is the norm of `Aᴴr` relative to the terms of `r` and of `A·x`. It is
    /// `None` for an operator that does not store its entries.
    pub backward_error: Option<f64>,
    /// An estimate of `‖x − A⁻¹·b‖∞ / ‖x‖∞`, which is usually too high. LU, LDLᵀ and Cholesky give
    /// one, and so does an iteration that rounding stops.
    pub error_estimate: Option<f64>,
    /// The entries of the sparse factors that produced `x`, if any did. For QR and for partial
    /// pivoting it is an upper bound.
    pub factor_entries: Option<usize>,
    /// The first residual, then the method's own estimate after each iteration.
    pub history: Vec<f64>,
    /// The norm of the part of `b` that a declared null space took away. `rhs_norm` and the
    /// residuals are of the rest.
    pub removed: f64,
    /// CG's estimates of the least and the greatest eigenvalue of the preconditioned matrix. Both
    /// lie inside the true range.
    pub spectrum: Option<[f64; 2]>,
    /// What the default solve tried, in order. The iterations, the history and the times are of all
    /// together.
    pub attempts: Vec<Attempt>,
    /// What was seen that shows a singular matrix.
    pub evidence: Vec<String>,
    /// Time spent planning products with the matrix, and by the default solve on its choices and
    /// preconditioners.
    pub setup_time: Duration,
    /// The rest of the time spent in the call. On a GPU, both include compiling any kernel that is
    /// not yet in the cache.
    pub solve_time: Duration,
}

impl Report {
    /// A report with no iterations, for a method to fill in.
    pub fn new(method: &'static str, reason: Reason) -> Self {
        Self {
            method,
            reason,
            iterations: 0,
            residual: f64::NAN,
            rhs_norm: f64::NAN,
            backward_error: None,
            error_estimate: None,
            factor_entries: None,
            history: Vec::new(),
            removed: 0.0,
            spectrum: None,
            attempts: Vec::new(),
            evidence: Vec::new(),
            setup_time: Duration::ZERO,
            solve_time: Duration::ZERO,
        }
    }

    /// `‖b − A·x‖ / ‖b‖`, or the residual itself when `b` is zero.
    pub fn relative_residual(&self) -> f64 {
        if self.rhs_norm == 0.0 { self.residual } else { self.residual / self.rhs_norm }
    }

    /// The attempt of the default solve that produced `x`, unless none improved on the initial
    /// guess.
    pub fn returned_attempt(&self) -> Option<&Attempt> {
        self.attempts.iter().find(|attempt| attempt.is_returned)
    }

    /// The ratio of the ends of the [`spectrum`](Self::spectrum), which is at most the
    /// preconditioned matrix's condition number.
    pub fn condition_estimate(&self) -> Option<f64> {
        self.spectrum.map(|[least, greatest]| greatest / least)
    }

    /// `Ok` for a success, and otherwise an error that carries the report. A residual that is not
    /// finite is no success.
    pub fn into_result(mut self) -> Result<Self> {
        if self.reason == Reason::Converged && !self.residual.is_finite() {
            self.reason = Reason::NotFinite;
        }
        if self.reason.is_success() { Ok(self) } else { Err(Error::not_converged(self)) }
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (outcome, advice) = self.reason.explanation();
        write!(
            f,
            "{} {outcome} after {} iteration{}, at a relative residual of {:.2e}{advice}",
            self.method,
            self.iterations,
            if self.iterations == 1 { "" } else { "s" },
            self.relative_residual(),
        )?;
        if let Some(estimate) = self.error_estimate {
            write!(f, "; the relative error of x is estimated at {estimate:.0e} or less")?;
        }
        self.evidence.iter().try_for_each(|evidence| write!(f, "; {evidence}"))
    }
}

/// Leaves out the history, which may be very long.
impl fmt::Debug for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Report")
            .field("method", &self.method)
            .field("reason", &self.reason)
            .field("iterations", &self.iterations)
            .field("residual", &self.residual)
            .field("rhs_norm", &self.rhs_norm)
            .field("backward_error", &self.backward_error)
            .field("error_estimate", &self.error_estimate)
            .field("removed", &self.removed)
            .field("spectrum", &self.spectrum)
            .field("attempts", &self.attempts)
            .field("evidence", &self.evidence)
            .field("setup_time", &self.setup_time)
            .field("solve_time", &self.solve_time)
            .finish_non_exhaustive()
    }
}

/// One thing that the default solve tried.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Attempt {
    /// The method's name.
    pub method: &'static str,
    /// The preconditioner's name.
    pub preconditioner: String,
    /// Why it was chosen, in words meant for people.
    pub why: String,
    /// How the attempt ended, in words meant for people.
    pub outcome: String,
    /// Whether the solve returned this attempt's `x`.
    pub is_returned: bool,
}

impl Attempt {
    /// An attempt with no outcome yet.
    pub fn new(
        method: &'static str,
        preconditioner: impl Into<String>,
        why: impl Into<String>,
    ) -> Self {
        Self {
            method,
            preconditioner: preconditioner.into(),
            why: why.into(),
            outcome: String::new(),
            is_returned: false,
        }
    }
}

impl fmt::Display for Attempt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} with {}, as {}: {}", self.method, self.preconditioner, self.why, self.outcome)
    }
}
