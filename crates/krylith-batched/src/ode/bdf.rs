//! Backward differentiation formulas of orders 1 to 5, in backward differences at a step that
//! changes seldom (Shampine and Reichelt, 1997).
//!
//! With `γₖ = 1 + ½ + ⋯ + 1/k`, a step of order `k` finds the correction `d` to the predicted
//! `Σ ∇ʲy` for which `γₖ·d + Σ γⱼ·∇ʲy = h·f`. That is also the next difference, and `d / (k + 1)`
//! estimates the error.

use krylith_core::kernel::{Value, parallel_for};
use krylith_core::{AsMatrixMut, Real, Result, Space, Vector, ensure, kernel};

use super::constraints::{check_start, violation, violation_error};
use super::control::*;
use super::jacobian::{differences, no_jacobian};
use super::problems::{Rows, range_of};
use super::scales::{allow_for_jumps, cover_noise, first_sizes, follow_sizes, is_time_to_probe};
use super::{Integration, Jacobian, Parameters, Rhs};
use crate::algorithms::elements::counted;
use crate::small;
use crate::status::{DONE, NOT_CONVERGED, NOT_FINITE, STEP_TOO_SMALL};

const HIGHEST: usize = 5;
/// The differences that are kept: two beyond the order, to judge the next.
const DEPTH: usize = HIGHEST + 3;
const MOST_CORRECTIONS: usize = 4;

/// An implicit method for stiff problems, which chooses its order and its steps. See
/// [the module](super) for an example.
///
/// A problem of `N` components keeps two matrices of `N × N` in its thread's variables, so this
/// suits up to about a hundred.
#[derive(Clone, Debug)]
#[must_use]
pub struct Bdf {
    max_order: usize,
    options: Options,
}

#[derive(Clone, Copy, Value)]
#[repr(C)]
struct Scheme {
    max_order: usize,
    has_jacobian: bool,
}

/// Changes the differences to those of the same polynomial at `factor` times the step: it is
/// evaluated at the new points, which are then differenced.
#[kernel::function]
fn respace<R: Real, const N: usize>(table: &mut [[R; N]; DEPTH], order: usize, factor: R) {
    // Leaving out the value itself keeps the digits of the differences.
    let mut values = [[R::ZERO; N]; HIGHEST + 1];
    for i in 1..order + 1 {
        let back = factor * counted::<R>(i);
        let mut weight = R::ONE;
        for j in 1..order + 1 {
            weight *= (counted::<R>(j - 1) - back) / counted::<R>(j);
            values[i] = along(values[i], weight, table[j]);
        }
    }
    for j in 1..order + 1 {
        for i in 0..order + 1 - j {
            values[i] = along(values[i], -R::ONE, values[i + 1]);
        }
        table[j] = values[0];
    }
}

/// The factors of `I − c·J`, with the `c` that they are for. That is zero while there are none.
#[derive(Clone, Copy, Value)]
#[repr(C)]
struct Factors<R, const N: usize> {
    lu: [[R; N]; N],
    pivots: [i32; N],
    c: R,
}

#[kernel::function]
fn refactorise<R: Real, const N: usize>(factors: &mut Factors<R, N>, jacobian: &[[R; N]; N], c: R) {
    for i in 0..N {
        factors.lu[i] = along([R::ZERO; N], -c, jacobian[i]);
        factors.lu[i][i] += R::ONE;
    }
    factors.c =
        if small::lu_code(&mut factors.lu, &mut factors.pivots) == DONE { c } else { R::ZERO };
}

/// Whether these factors still take away nine tenths of an error of about the tolerance, in a
/// direction that changes from step to step.
///
/// Newton's corrections cannot tell. Where the problem has become less stiff than the Jacobian
/// says, they are tiny, however far off they leave the state.
#[kernel::function]
fn still_serve<R: Real, const N: usize>(
    (t, step): (R, u32),
    [y, slope, weights]: [[R; N]; 3],
    factors: &Factors<R, N>,
    rtol: R,
    p: &[R],
    f: impl Fn(R, [R; N], &[R]) -> [R; N],
) -> bool {
    let size = (R::EPSILON.sqrt() / rtol).max(R::ONE);
    let mut error = y;
    for k in 0..N {
        let drawn = step.wrapping_mul(k as u32 + 1).wrapping_mul(0x9e37_79b9) >> 24;
        error[k] = (size * counted::<R>(drawn as usize + 85) / (R::from_f64(340.0) * weights[k]))
            .copysign(y[k]);
    }
    let mut found =
        along(error, -factors.c, along(f(t, along(y, R::ONE, error), p), -R::ONE, slope));
    let mut serves =
        factors.c != R::ZERO && small::lu_solve(&factors.lu, &factors.pivots, &mut found);
    for k in 0..N {
        serves &= (found[k] - error[k]).abs() * weights[k] <= R::from_f64(0.1) * size;
    }
    serves
}

/// Solves `d + history = c·f(t, predicted + d)` by Newton's method with these factors, given the
/// slope at `d = 0`. Returns `d`, and the iterations, or 0 if they do not converge.
#[kernel::function]
fn correct<R: Real, const N: usize>(
    t: R,
    [predicted, first_slope, history, weights]: [[R; N]; 4],
    factors: &Factors<R, N>,
    rtol: R,
    p: &[R],
    f: impl Fn(R, [R; N], &[R]) -> [R; N],
) -> ([R; N], usize) {
    let noise = R::from_f64(4.0) * R::EPSILON / rtol;
    let tolerance = noise.max(R::from_f64(0.03));
    let mut d = [R::ZERO; N];
    let mut previous = R::ZERO;
    for iteration in 1..MOST_CORRECTIONS + 1 {
        let slope = if iteration == 1 { first_slope } else { f(t, along(predicted, R::ONE, d), p) };
        let mut change =
            along(along([R::ZERO; N], -R::ONE, along(d, R::ONE, history)), factors.c, slope);
        if factors.c == R::ZERO || !small::lu_solve(&factors.lu, &factors.pivots, &mut change) {
            break;
        }
        let size = weighted_norm(change, weights);
        d = along(d, R::ONE, change);
        // With the rate `size / previous`, what is left is `size·rate / (1 − rate)`.
        if size <= noise * R::EPSILON.sqrt()
            || (size < previous && size * size < tolerance * (previous - size))
        {
            return (d, iteration);
        }
        if iteration > 1 && !(size < previous) {
            return (d, if size <= noise { iteration } else { 0 });
        }
        previous = size;
    }
    (d, 0)
}

/// Of this order and its neighbours, the one that allows the longest step, and the factor for that.
#[kernel::function]
fn best_order<R: Real, const N: usize>(
    table: &[[R; N]; DEPTH],
    order: usize,
    highest: usize,
    weights: [R; N],
) -> (usize, R) {
    let mut best = order;
    let mut factor = R::ZERO;
    for k in (order - 1).max(1)..highest.min(order + 1) + 1 {
        let allowed = growth(weighted_norm(table[k + 1], weights) / counted::<R>(k + 1), k + 1);
        if allowed > factor {
            (best, factor) = (k, allowed);
        }
    }
    (best, factor)
}

#[kernel]
fn backward_differences<R: Real, const N: usize>(
    problem: usize,
    y: &mut [R; N],
    code: &mut u32,
    t: &mut R,
    steps: &mut u32,
    parameters: &[R],
    rows: Rows,
    scheme: Scheme,
    mut control: Control<R, N>,
    f: impl Fn(R, [R; N], &[R]) -> [R; N],
    derivatives: impl Fn(R, [R; N], &[R]) -> [[R; N]; N],
) {
    let (from, to) = range_of(rows, problem);
    let span = control.end - control.start;
    let p = &parameters[from..to];
    let safety = R::from_f64(0.8);
    let slope = f(control.start, *y, p);
    (*t, *code) = (
        control.start,
        if is_finite(*y) && is_finite(slope) { check_start(control, *y) } else { NOT_FINITE },
    );
    if *code != DONE || span == R::ZERO {
        return;
    }
    let mut sizes = first_sizes(&mut control, [*y, slope], p, f);
    let mut h = first_step(control, 2, [*y, slope], p, f).copysign(span);
    let mut table = [[R::ZERO; N]; DEPTH];
    (table[0], table[1]) = (*y, along([R::ZERO; N], h, slope));
    let mut jacobian = [[R::ZERO; N]; N];
    let mut factors = Factors { lu: jacobian, pivots: [0i32; N], c: R::ZERO };
    let (mut order, mut equal_steps, mut factor) = (1usize, 0usize, R::ONE);
    let (mut wants_jacobian, mut is_fresh, mut was_finite) = (true, false, true);
    // The time since the start, and what rounding has left out of that sum.
    let (mut elapsed, mut lost) = (R::ZERO, R::ZERO);

    loop {
        let size = (h.abs() * factor).min(control.max_step);
        let left = span.abs() - elapsed - lost;
        if left <= R::ZERO {
            *t = control.end;
            return;
        }
        if *steps == control.max_steps || size < least_step(elapsed).min(left) {
            *code = if *steps == control.max_steps {
                NOT_CONVERGED
            } else if was_finite {
                STEP_TOO_SMALL
            } else {
                NOT_FINITE
            };
            return;
        }
        if is_time_to_probe(control, *steps) {
            cover_noise(&mut control, &mut sizes, *t, [*y, f(*t, *y, p)], p, f);
        }
        if size.min(left) != h.abs() {
            respace(&mut table, order, size.min(left) / h.abs());
            (h, equal_steps) = (size.min(left).copysign(span), 0);
        }
        (*steps, factor) = (*steps + 1, R::ONE);
        let next = if size >= left {
            control.end
        } else {
            control.start + (elapsed + (lost + h.abs())).copysign(span)
        };

        let mut predicted = table[0];
        let mut history = [R::ZERO; N];
        let mut gamma = R::ZERO;
        for j in 1..order + 1 {
            gamma += R::ONE / counted::<R>(j);
            (predicted, history) =
                (along(predicted, R::ONE, table[j]), along(history, gamma, table[j]));
        }
        let c = h / gamma;
        let weights = weights_of(control, *y, predicted);
        history = along([R::ZERO; N], R::ONE / gamma, history);
        let slope = f(next, predicted, p);
        if !wants_jacobian && factors.c != c {
            refactorise(&mut factors, &jacobian, c);
        }
        if wants_jacobian
            || !still_serve(
                (next, *steps),
                [predicted, slope, weights],
                &factors,
                control.rtol,
                p,
                f,
            )
        {
            jacobian = if scheme.has_jacobian {
                derivatives(next, predicted, p)
            } else {
                // A component moves in a step by `h·slope`, which sets its scale while it is near
                // zero.
                let mut floors = control.atol;
                for k in 0..N {
                    floors[k] =
                        floors[k].max((h * slope[k]).abs().min(control.atol[k] / control.rtol));
                }
                differences(next, [predicted, slope, floors], p, f)
            };
            (wants_jacobian, is_fresh) = (false, true);
            refactorise(&mut factors, &jacobian, c);
        }
        let (mut d, iterations) =
            correct(next, [predicted, slope, history, weights], &factors, control.rtol, p, f);
        let result = along(predicted, R::ONE, d);
        let below = violation(control, result);
        let error =
            weighted_norm(d, weights) / counted::<R>(order + 1) + violation_error(below, weights);
        was_finite = if iterations == 0 { is_finite(slope) } else { is_finite(result) };
        if iterations == 0 || !(error <= R::ONE && was_finite) {
            let mut change = along(result, -R::ONE, *y);
            for k in 0..N {
                // A jump defeats Newton's method only in a component at rest, whose tolerance is
                // near zero. In the others a failed iteration is no sign of one.
                if iterations == 0 && table[1][k] != R::ZERO {
                    change[k] = R::ZERO;
                }
            }
            if allow_for_jumps(&mut control, [change, table[1]], [h, elapsed]) {
                continue;
            }
            if iterations == 0 {
                wants_jacobian = true;
                factor = if is_fresh { R::from_f64(0.25) } else { R::ONE };
            } else {
                factor = (safety * growth(error, order + 1)).max(R::from_f64(0.2)).min(safety);
            }
            continue;
        }

        d = along(d, -R::ONE, below);
        (table[order + 2], table[order + 1]) = (along(d, -R::ONE, table[order + 1]), d);
        for j in (0..order + 1).rev() {
            table[j] = along(table[j], R::ONE, table[j + 1]);
        }
        // The differences add up in another order than the prediction, so rounding may leave a
        // trace below zero.
        table[0] = along(table[0], -R::ONE, violation(control, table[0]));
        (*t, *y, is_fresh, equal_steps) = (next, table[0], false, equal_steps + 1);
        follow_sizes(&mut control, &mut sizes, *y, [h, elapsed]);
        let gained = lost + h.abs();
        (elapsed, lost) = if size >= left {
            (span.abs(), R::ZERO)
        } else {
            (elapsed + gained, gained - (elapsed + gained - elapsed))
        };
        if equal_steps > order {
            (order, factor) = best_order(&table, order, scheme.max_order, weights);
            (factor, equal_steps) = ((safety * factor).min(R::from_f64(10.0)), 0);
        }
    }
}

impl Default for Bdf {
    fn default() -> Self {
        Self::new()
    }
}

impl Bdf {
    /// With the default tolerances.
    pub fn new() -> Self {
        Self { max_order: HIGHEST, options: Options::default() }
    }

    /// The highest order, from 1 to the default of 5. Up to 2 the formulas are stable for every
    /// decaying oscillation.
    pub fn max_order(self, max_order: usize) -> Self {
        Self { max_order, ..self }
    }

    tolerances!();
    step_limits!();

    /// Takes each row of `y` from the first of two times to the second, which may be the earlier.
    /// The matrix must be row-major. Jacobians come from differences.
    pub fn integrate<S: Space, R: Real, const N: usize>(
        &self,
        f: impl Rhs<R, N>,
        parameters: Parameters<'_, S, R>,
        times: [R; 2],
        y: &mut impl AsMatrixMut<S, R>,
    ) -> Result<Integration<S, R>> {
        self.run((f, no_jacobian::<R, N>, false), parameters, times, y)
    }

    /// [`integrate`](Self::integrate) with your own Jacobian.
    pub fn integrate_with_jacobian<S: Space, R: Real, const N: usize>(
        &self,
        f: impl Rhs<R, N>,
        jacobian: impl Jacobian<R, N>,
        parameters: Parameters<'_, S, R>,
        times: [R; 2],
        y: &mut impl AsMatrixMut<S, R>,
    ) -> Result<Integration<S, R>> {
        self.run((f, jacobian, true), parameters, times, y)
    }

    fn run<S: Space, R: Real, const N: usize>(
        &self,
        (f, jacobian, has_jacobian): (impl Rhs<R, N>, impl Jacobian<R, N>, bool),
        parameters: Parameters<'_, S, R>,
        times: [R; 2],
        y: &mut impl AsMatrixMut<S, R>,
    ) -> Result<Integration<S, R>> {
        let operation = "bdf";
        let max_order = self.max_order;
        let y = y.view_mut();
        ensure!(
            (1..=HIGHEST).contains(&max_order),
            InvalidArgument,
            "{operation}: the highest order is {max_order}, not from 1 to {HIGHEST}"
        );
        let space = y.space().clone();
        let count = y.rows();
        let scheme = Scheme { max_order, has_jacobian };
        let control = self.options.control::<R, N>(operation, times)?;
        let empty = Vector::zeros(&space, 0)?;
        let (parameters, rows) = parameters.flat(operation, count, &empty)?;
        let mut ends = Integration::new(operation, &space, count)?;
        let Integration { statuses, times, steps } = &mut ends;
        let kernel = backward_differences(
            y,
            statuses.codes.elements_mut(),
            times,
            steps,
            parameters,
            rows,
            scheme,
            control,
            f,
            jacobian,
        );
        parallel_for(&space, count, kernel.label(operation)).map(|()| ends)
    }
}
