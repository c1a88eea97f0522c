//! Telling from the residuals so far whether a solve is worth going on with.

/// The rate at which the least residual has lately been falling.
pub(super) struct Pace {
    /// The logarithm of the least residual up to each iteration.
    least: Vec<f64>,
}

impl Pace {
    pub(super) fn new() -> Self {
        Self { least: Vec::new() }
    }

    /// Takes in a history that has grown. Returns the iterations in all that the goal would take,
    /// at the rate of the last two thirds.
    pub(super) fn forecast(&mut self, history: &[f64], goal: f64) -> f64 {
        for residual in &history[self.least.len()..] {
            self.least
                .push(self.least.last().map_or(residual.ln(), |least| least.min(residual.ln())));
        }
        let (now, then) = (self.least.len() - 1, self.least.len() / 3);
        let rate = (self.least[then] - self.least[now]) / (now - then) as f64;
        if self.least[now] <= goal.ln() {
            now as f64
        } else if rate > 0.0 {
            now as f64 + (self.least[now] - goal.ln()) / rate
        } else {
            f64::INFINITY
        }
    }
}

#[test]
fn a_steady_rate_is_extended() {
    let halving: Vec<_> = (0..10).map(|k| 0.5f64.powi(k)).collect();
    let mut pace = Pace::new();
    pace.forecast(&halving[..4], 1.0);
    assert!((pace.forecast(&halving, 0.5f64.powi(30)) - 30.0).abs() < 1e-9);
    assert_eq!(Pace::new().forecast(&[1.0, 0.1, 0.5, 0.2, 0.3], 1e-8), f64::INFINITY);
}
