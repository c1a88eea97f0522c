//! Explicit Runge-Kutta methods, with fixed steps or with their own.

use krylith_core::kernel::{Value, parallel_for};
use krylith_core::{AsMatrixMut, Real, Result, Space, Vector, bail, ensure, kernel};

use super::constraints::{check_start, violation, violation_error};
use super::control::*;
use super::problems::{Rows, range_of};
use super::scales::{allow_for_jumps, cover_noise, first_sizes, follow_sizes, is_time_to_probe};
use super::tableau::MOST_STAGES;
use super::{Integration, Parameters, Rhs, Tableau};
use crate::algorithms::elements::counted;
use crate::status::{DONE, NOT_CONVERGED, NOT_FINITE, STEP_TOO_SMALL};

/// An explicit method, for problems that are not stiff. A stiff one shows as
/// [`Status::NotConverged`](crate::Status::NotConverged), after many small steps.
///
/// ```
/// use krylith::batched::ode::{Parameters, RungeKutta, Tableau};
/// use krylith::prelude::*;
///
/// #[kernel::function]
/// fn spring(_: f64, [x, v]: [f64; 2], _: &[f64]) -> [f64; 2] {
///     [v, -x]
/// }
///
/// let mut y = Matrix::from_vec(&Threads::new()?, (1, 2), Layout::RowMajor, vec![0.0, 1.0])?;
/// let method = RungeKutta::new(Tableau::dormand_prince()).rtol(1e-10).atol(1e-12);
/// method.integrate(spring, Parameters::none(), [0.0, 2.0], &mut y)?.statuses.check()?;
/// assert!((y.get(0, 0).unwrap() - 2f64.sin()).abs() < 1e-9);
/// # Ok::<(), krylith::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct RungeKutta {
    tableau: Tableau,
    fixed_steps: Option<usize>,
    options: Options,
}

#[derive(Clone, Copy, Value)]
#[repr(C)]
struct Scheme {
    stages: usize,
    /// The power of the step size in the error estimate.
    power: usize,
    /// Zero, if it chooses them.
    fixed_steps: u32,
    ends_at_its_result: bool,
}

/// `y + h·Σ weights[i]·slopes[i]`.
#[kernel::function]
fn combined<R: Real, const N: usize>(
    y: [R; N],
    h: R,
    weights: &[R],
    slopes: &[[R; N]; MOST_STAGES],
) -> [R; N] {
    let mut sum = [R::ZERO; N];
    for i in 0..weights.len() {
        sum = along(sum, weights[i], slopes[i]);
    }
    along(y, h, sum)
}

#[kernel]
fn runge_kutta<R: Real, const N: usize>(
    problem: usize,
    y: &mut [R; N],
    code: &mut u32,
    t: &mut R,
    steps: &mut u32,
    parameters: &[R],
    rows: Rows,
    table: &[R],
    scheme: Scheme,
    mut control: Control<R, N>,
    f: impl Fn(R, [R; N], &[R]) -> [R; N],
) {
    let (from, to) = range_of(rows, problem);
    let s = scheme.stages;
    let span = control.end - control.start;
    let p = &parameters[from..to];
    let is_fixed = scheme.fixed_steps > 0;
    let mut slopes = [[R::ZERO; N]; MOST_STAGES];
    (*t, slopes[0]) = (control.start, f(control.start, *y, p));
    *code =
        if is_finite(*y) && is_finite(slopes[0]) { check_start(control, *y) } else { NOT_FINITE };
    if *code != DONE {
        return;
    }
    let mut sizes = if is_fixed { *y } else { first_sizes(&mut control, [*y, slopes[0]], p, f) };
    let mut size = if is_fixed || span == R::ZERO {
        span
    } else {
        first_step(control, scheme.power, [*y, slopes[0]], p, f)
    };
    let (mut was_rejected, mut elapsed) = (false, R::ZERO);
    while if is_fixed { *steps < scheme.fixed_steps } else { elapsed != span } {
        if !is_fixed && *steps == control.max_steps {
            *code = NOT_CONVERGED;
            return;
        }
        *steps += 1;
        let mut next =
            if size >= (span - elapsed).abs() { span } else { elapsed + size.copysign(span) };
        if is_fixed {
            let left = counted::<R>((scheme.fixed_steps - *steps) as usize)
                / counted::<R>(scheme.fixed_steps as usize);
            next = span - span * left;
        }
        let h = next - elapsed;
        for i in 1..s {
            slopes[i] = f(
                control.start + (elapsed + h * table[i * s + i]),
                combined(*y, h, &table[i * s..i * s + i], &slopes),
                p,
            );
        }
        let result = combined(*y, h, &table[s * s..s * s + s], &slopes);
        let below = violation(control, result);
        let mut error = if is_finite(result) { R::ZERO } else { R::MAX };
        if !is_fixed {
            let estimate = combined([R::ZERO; N], h, &table[s * s + s..], &slopes);
            let weights = weights_of(control, *y, result);
            error = (error + weighted_norm(estimate, weights) + violation_error(below, weights))
                .min(R::MAX);
            let most = if was_rejected { R::ONE } else { R::from_f64(5.0) };
            let factor =
                (R::from_f64(0.9) * growth(error, scheme.power)).clamp(R::from_f64(0.2), most);
            size = (h.abs() * factor).min(control.max_step);
        }
        was_rejected = error > R::ONE;
        if was_rejected {
            // A jump late in the step shows only in some of the stages.
            let mut change = [R::ZERO; N];
            for i in 1..s {
                for k in 0..N {
                    change[k] = change[k].max((h * slopes[i][k]).abs());
                }
            }
            let expected = along([R::ZERO; N], h, slopes[0]);
            allow_for_jumps(&mut control, [change, expected], [h, elapsed]);
        } else {
            (elapsed, *t) = (next, if next == span { control.end } else { control.start + next });
            *y = along(result, -R::ONE, below);
            let is_known = scheme.ends_at_its_result && is_zero(below);
            slopes[0] = if is_known { slopes[s - 1] } else { f(*t, *y, p) };
            follow_sizes(&mut control, &mut sizes, *y, [h, elapsed]);
        }
        if !is_fixed && is_time_to_probe(control, *steps) {
            cover_noise(&mut control, &mut sizes, *t, [*y, slopes[0]], p, f);
        }
        if if is_fixed { was_rejected } else { size < least_step(elapsed) && elapsed != span } {
            *code = if is_finite(result) { STEP_TOO_SMALL } else { NOT_FINITE };
            return;
        }
    }
}

impl RungeKutta {
    /// A method that chooses its steps, for which the tableau needs embedded weights.
    pub fn new(tableau: Tableau) -> Self {
        Self { tableau, fixed_steps: None, options: Options::default() }
    }

    /// Takes this many equal steps instead. Their error is not estimated, so giving a tolerance, a
    /// limit or a constraint as well is an error.
    pub fn fixed_steps(self, count: usize) -> Self {
        Self { fixed_steps: Some(count), ..self }
    }

    tolerances!();
    step_limits!();

    /// Takes each row of `y` from the first of two times to the second, which may be the earlier.
    /// The matrix must be row-major.
    pub fn integrate<S: Space, R: Real, const N: usize>(
        &self,
        f: impl Rhs<R, N>,
        parameters: Parameters<'_, S, R>,
        times: [R; 2],
        y: &mut impl AsMatrixMut<S, R>,
    ) -> Result<Integration<S, R>> {
        let operation = "runge-kutta";
        let tableau = &self.tableau;
        let y = y.view_mut();
        let space = y.space().clone();
        let count = y.rows();
        let (fixed_steps, order) = match (self.fixed_steps, tableau.embedded_order()) {
            (Some(count), _) => {
                ensure!(
                    (1..=u32::MAX as usize).contains(&count),
                    InvalidArgument,
                    "{operation}: the number of steps cannot be {count}"
                );
                ensure!(
                    self.options == Options::default(),
                    InvalidArgument,
                    "{operation}: `fixed_steps` estimates no error, so it takes no tolerances, step limits or constraints"
                );
                (count as u32, 0)
            }
            (None, Some(order)) => (0, order),
            (None, None) => bail!(
                InvalidArgument,
                "{operation}: this tableau cannot estimate its error; give `fixed_steps`"
            ),
        };
        let ends_at_its_result = tableau.ends_at_its_result();
        let scheme =
            Scheme { stages: tableau.stages(), power: order + 1, fixed_steps, ends_at_its_result };
        let control = self.options.control::<R, N>(operation, times)?;
        let empty = Vector::zeros(&space, 0)?;
        let (parameters, rows) = parameters.flat(operation, count, &empty)?;
        let table = Vector::from_vec(&space, tableau.table())?;
        let mut ends = Integration::new(operation, &space, count)?;
        let Integration { statuses, times, steps } = &mut ends;
        let kernel = runge_kutta(
            y,
            statuses.codes.elements_mut(),
            times,
            steps,
            parameters,
            rows,
            &table,
            scheme,
            control,
            f,
        );
        parallel_for(&space, count, kernel.label(operation)).map(|()| ends)
    }
}
