//! When to stop iterating, and what to tell whoever is watching.

use std::ops::ControlFlow;

use krylith_core::{Communicator, Real, Reduction, Result, ensure};

/// What a relative tolerance is relative to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Reference {
    /// `‖b‖`.
    #[default]
    Rhs,
    /// `‖b − A·x‖` for the initial guess.
    FirstResidual,
}

/// The state of a solve, as observers and convergence tests see it.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress<'a> {
    /// The number of iterations completed.
    pub iterations: usize,
    /// The 2-norm of the residual, unpreconditioned: the method's estimate, or the true value.
    pub residual: f64,
    /// `‖b‖`.
    pub rhs_norm: f64,
    /// The first residual, then the estimate after each iteration.
    pub history: &'a [f64],
}

/// About the square root of the precision.
pub(crate) fn default_rtol<R: Real>() -> f64 {
    if size_of::<R>() == size_of::<f32>() { 3e-4 } else { 1e-8 }
}

pub(crate) type Callback<'a, R> = Box<dyn FnMut(&Progress<'_>) -> R + Send + 'a>;

/// The user's rules for stopping.
#[derive(Default)]
pub(crate) struct Rules<'a> {
    pub(crate) rtol: Option<f64>,
    pub(crate) atol: Option<f64>,
    pub(crate) reference: Reference,
    pub(crate) test: Option<Callback<'a, bool>>,
    pub(crate) max_iterations: Option<usize>,
    pub(crate) fixed_iterations: Option<usize>,
    /// The factor by which cycles aim below the tolerance, if they are to.
    pub(crate) overshoot: Option<f64>,
    pub(crate) observer: Option<Callback<'a, ControlFlow<()>>>,
}

impl Rules<'_> {
    pub(crate) fn limit(&self) -> usize {
        self.fixed_iterations.or(self.max_iterations).unwrap_or(10_000)
    }

    /// Zero if some other rule decides.
    pub(crate) fn relative_tolerance<R: Real>(&self) -> f64 {
        self.rtol.unwrap_or(if self.is_relative() { default_rtol::<R>() } else { 0.0 })
    }

    /// Whether the user has given no rule for success.
    pub(crate) fn has_default_tolerance(&self) -> bool {
        self.rtol.or(self.atol).is_none() && !self.has_test() && !self.is_fixed()
    }

    /// Whether a relative tolerance applies, be it the user's or the default.
    pub(crate) fn is_relative(&self) -> bool {
        self.rtol.is_some() || self.has_default_tolerance()
    }

    /// Whether the host must be asked about each iteration.
    pub(crate) fn has_test(&self) -> bool {
        self.test.is_some()
    }

    /// Whether the user's code has a say in stopping.
    pub(crate) fn has_callback(&self) -> bool {
        self.has_test() || self.observer.is_some()
    }

    fn is_fixed(&self) -> bool {
        self.fixed_iterations.is_some()
    }

    /// Refuses options that make no sense, and any that another would silently override.
    pub(crate) fn validate(&self) -> Result<()> {
        let has_tolerance = self.rtol.or(self.atol).is_some();
        let has_test = self.test.is_some();
        ensure!(
            !(has_test && has_tolerance),
            InvalidArgument,
            "converged_when cannot be combined with rtol or atol"
        );
        ensure!(
            !(self.is_fixed() && (has_tolerance || has_test || self.max_iterations.is_some())),
            InvalidArgument,
            "fixed_iterations cannot be combined with a tolerance, a test or max_iterations"
        );
        ensure!(
            self.is_relative() || self.reference == Reference::Rhs,
            InvalidArgument,
            "relative_to needs a relative tolerance; give rtol"
        );
        for (name, tolerance) in [("rtol", self.rtol), ("atol", self.atol)] {
            let tolerance = tolerance.unwrap_or(0.0);
            ensure!(
                tolerance >= 0.0 && tolerance.is_finite(),
                InvalidArgument,
                "{name} must be finite and not negative, but is {tolerance}"
            );
        }
        Ok(())
    }

    /// Whether only an exact solution would do for `b = 0`, which iterating cannot be expected to
    /// find.
    pub(crate) fn vanish_with_rhs(&self) -> bool {
        !self.is_fixed()
            && self.test.is_none()
            && self.reference == Reference::Rhs
            && self.atol.unwrap_or(0.0) == 0.0
    }
}

/// The rules, applied to one solve.
pub(crate) struct Monitor<'r, 'a> {
    rules: &'r mut Rules<'a>,
    rhs_norm: f64,
    /// What the true residual must reach, or zero if no number says so.
    goal: f64,
    /// What the estimate must reach to end this cycle.
    threshold: f64,
    history: Vec<f64>,
    stopped: bool,
    /// The ranks that must agree whether to stop, if any of them has a callback.
    voters: Option<&'r dyn Communicator>,
}

impl<'r, 'a> Monitor<'r, 'a> {
    pub(crate) fn new<R: Real>(
        rules: &'r mut Rules<'a>,
        rhs_norm: f64,
        first_residual: f64,
        voters: Option<&'r dyn Communicator>,
    ) -> Self {
        /// Iterations do not allocate, unless there are more than this.
        const RESERVED: usize = 1 << 14;
        let rtol = rules.relative_tolerance::<R>();
        let reference = if rules.reference == Reference::Rhs { rhs_norm } else { first_residual };
        let goal = (rtol * reference).max(rules.atol.unwrap_or(0.0));
        let mut history = Vec::with_capacity(rules.limit().min(RESERVED) + 1);
        history.push(first_residual);
        Self { rules, rhs_norm, goal, threshold: goal, history, stopped: false, voters }
    }

    pub(crate) fn iterations(&self) -> usize {
        self.history.len() - 1
    }

    /// The first residual, then the estimate after each iteration.
    pub(crate) fn history(&self) -> &[f64] {
        &self.history
    }

    pub(crate) fn is_fixed(&self) -> bool {
        self.rules.is_fixed()
    }

    pub(crate) fn limit(&self) -> usize {
        self.rules.limit()
    }

    pub(crate) fn goal(&self) -> f64 {
        self.goal
    }

    pub(crate) fn aim_at(&mut self, threshold: f64) {
        self.threshold = threshold * self.rules.overshoot.unwrap_or(1.0);
    }

    pub(crate) fn at_limit(&self) -> bool {
        self.iterations() >= self.rules.limit()
    }

    pub(crate) fn was_stopped(&self) -> bool {
        self.stopped
    }

    /// Whether the true `residual` is small enough.
    pub(crate) fn accepts(&mut self, residual: f64) -> Result<bool> {
        self.all_accept(residual, self.goal)
    }

    fn all_accept(&mut self, residual: f64, bound: f64) -> Result<bool> {
        let mut objects = !self.accepts_here(residual, bound);
        if let Some(ranks) = self.voters {
            let mut votes = [self.stopped, objects].map(f64::from);
            ranks.all_reduce(Reduction::Max, &mut votes)?;
            [self.stopped, objects] = votes.map(|vote| vote > 0.0);
        }
        Ok(!objects)
    }

    fn accepts_here(&mut self, residual: f64, bound: f64) -> bool {
        let iterations = self.iterations();
        let rhs_norm = self.rhs_norm;
        residual == 0.0
            || match &mut self.rules.test {
                Some(test) => {
                    test(&Progress { iterations, residual, rhs_norm, history: &self.history })
                }
                None => residual <= bound && !self.rules.is_fixed(),
            }
    }

    pub(crate) fn into_history(mut self) -> Vec<f64> {
        self.history.shrink_to_fit();
        self.history
    }
}

/// What a method sees of its [`Monitor`].
pub(crate) trait Tally {
    /// The estimate that ends this cycle, or zero if no number says so.
    fn threshold(&self) -> f64;

    fn iterations_left(&self) -> usize;

    /// A guess at the iterations to come, from the rate of the last few. It is at least 1.
    fn forecast(&self) -> usize;

    /// Records one or more iterations that ended with these estimates. Returns whether to go on.
    fn record(&mut self, residuals: &mut dyn Iterator<Item = f64>) -> Result<bool>;
}

impl Tally for Monitor<'_, '_> {
    fn threshold(&self) -> f64 {
        if self.rules.has_test() || self.is_fixed() { 0.0 } else { self.threshold }
    }

    fn iterations_left(&self) -> usize {
        self.rules.limit().saturating_sub(self.iterations())
    }

    fn forecast(&self) -> usize {
        let recent = &self.history[self.history.len().saturating_sub(4)..];
        let guess = match *recent {
            _ if self.threshold() == 0.0 => f64::INFINITY,
            [first, .., last] if last < first => {
                (recent.len() - 1) as f64 * (self.threshold / last).ln() / (last / first).ln()
            }
            [_] => 1.0,
            _ => f64::INFINITY,
        };
        (guess as usize).min(self.iterations_left()).max(1)
    }

    fn record(&mut self, residuals: &mut dyn Iterator<Item = f64>) -> Result<bool> {
        self.history.extend(residuals);
        let residual = self.history[self.iterations()];
        let iterations = self.iterations();
        let rhs_norm = self.rhs_norm;
        if let Some(observer) = &mut self.rules.observer {
            self.stopped =
                observer(&Progress { iterations, residual, rhs_norm, history: &self.history })
                    .is_break();
        }
        if self.voters.is_none() && (self.stopped || self.at_limit()) {
            return Ok(false);
        }
        Ok(!(self.all_accept(residual, self.threshold)? || self.stopped || self.at_limit()))
    }
}
