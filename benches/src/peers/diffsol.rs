//! diffsol's BDF on Robertson's kinetics, with its Jacobian.

use anyhow::Result;
use diffsol::{NalgebraLU, NalgebraMat, OdeBuilder, OdeSolverMethod, OdeSolverStopReason};

/// The state at time `end`, from `(1, 0, 0)`.
pub(crate) fn robertson(rates: [f64; 3], end: f64, rtol: f64, atols: [f64; 3]) -> Result<[f64; 3]> {
    let [k1, k2, k3] = rates;
    let problem = OdeBuilder::<NalgebraMat<f64>>::new()
        .rtol(rtol)
        .atol(atols)
        .rhs_implicit(
            move |y, _, _, slope| {
                let (slow, fast) = (k2 * y[1] * y[2] - k1 * y[0], k3 * y[1] * y[1]);
                (slope[0], slope[1], slope[2]) = (slow, -slow - fast, fast);
            },
            move |y, _, _, v, change| {
                let slow = k2 * (v[1] * y[2] + y[1] * v[2]) - k1 * v[0];
                let fast = 2.0 * k3 * y[1] * v[1];
                (change[0], change[1], change[2]) = (slow, -slow - fast, fast);
            },
        )
        .init(|_, _, y| (y[0], y[1], y[2]) = (1.0, 0.0, 0.0), 3)
        .build()?;
    let mut solver = problem.bdf::<NalgebraLU<f64>>()?;
    solver.set_stop_time(end)?;
    while !matches!(solver.step()?, OdeSolverStopReason::TstopReached) {}
    let y = solver.state().y;
    Ok([y[0], y[1], y[2]])
}
