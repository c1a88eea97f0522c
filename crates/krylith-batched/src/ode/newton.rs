//! Newton's method, damped by the test that the next correction is smaller (Deuflhard), which no scaling of the equations changes.

use krylith_core::kernel::{Value, parallel_for};
use krylith_core::{AsMatrixMut, Real, Result, Space, Vector, kernel};

use super::control::*;
use super::jacobian::{no_jacobian, visible_differences};
use super::problems::{Rows, range_of};
use super::{Jacobian, Parameters, Rhs};
use crate::status::{DONE, NOT_CONVERGED, NOT_FINITE, STEP_TOO_SMALL};
use crate::{Statuses, small};

/// Solves `f(t, y, p) = 0` for `y`, such as for a steady state. A problem has converged when its whole correction is within the tolerances.
///
/// ```
/// use krylith::batched::ode::{Newton, Parameters};
/// use krylith::prelude::*;
///
/// #[kernel::function]
/// fn excess(_: f64, [y]: [f64; 1], square: &[f64]) -> [f64; 1] {
///     [y * y - square[0]]
/// }
///
/// let space = Threads::new()?;
/// let [squares, mut y] = [[4.0, 9.0], [1.0; 2]].map(|values| Matrix::from_vec(&space, (2, 1), Layout::RowMajor, values.into()).unwrap());
/// Newton::new().solve(excess, Parameters::each(&squares), 0.0, &mut y)?.statuses.check()?;
/// assert!((y.get(1, 0).unwrap() - 3.0).abs() < 1e-9);
/// # Ok::<(), krylith::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Newton {
    options: Options,
}

/// How each problem's search has ended. One that has failed keeps its last iterate.
#[derive(Debug)]
#[non_exhaustive]
#[must_use = "a problem may have failed; see `statuses`"]
pub struct Roots<S: Space> {
    /// Whether it has converged, or why not.
    pub statuses: Statuses<S>,
    /// Its iterations.
    pub iterations: Vector<S, u32>,
}

#[derive(Clone, Copy, Value)]
#[repr(C)]
struct Scheme {
    has_jacobian: bool,
}

#[kernel]
fn newton<R: Real, const N: usize>(
    problem: usize,
    y: &mut [R; N],
    code: &mut u32,
    iterations: &mut u32,
    parameters: &[R],
    rows: Rows,
    scheme: Scheme,
    control: Control<R, N>,
    f: impl Fn(R, [R; N], &[R]) -> [R; N],
    derivatives: impl Fn(R, [R; N], &[R]) -> [[R; N]; N],
) {
    const MOST_HALVINGS: usize = 30;
    let ((from, to), t, half) = (range_of(rows, problem), control.start, R::from_f64(0.5));
    let (p, floors) = (
        &parameters[from..to],
        along([R::ZERO; N], R::ONE / control.rtol.max(R::EPSILON.sqrt()), control.atol),
    );
    let (mut residual, mut pivots) = (f(t, *y, p), [0i32; N]);
    *code = if is_finite(*y) && is_finite(residual) { NOT_CONVERGED } else { NOT_FINITE };
    while *code == NOT_CONVERGED && *iterations < control.max_steps {
        if small::norm2(&residual) == R::ZERO {
            *code = DONE;
            return;
        }
        *iterations += 1;
        let mut is_local = true;
        let mut jacobian = if scheme.has_jacobian {
            derivatives(t, *y, p)
        } else {
            visible_differences(t, [*y, residual, floors], p, f, &mut is_local)
        };
        let (outcome, mut step) = (small::lu_code(&mut jacobian, &mut pivots), residual);
        if outcome != DONE || !small::lu_solve(&jacobian, &pivots, &mut step) {
            *code = if outcome != DONE { outcome } else { NOT_FINITE };
            return;
        }
        let weights = weights_of(control, *y, along(*y, -R::ONE, step));
        let (size, mut damping) = (weighted_norm(step, weights), R::ONE);
        if size <= R::ONE && is_local {
            (*y, *code) = (along(*y, -R::ONE, step), DONE);
            return;
        }
        *code = STEP_TOO_SMALL;
        for _ in 0..MOST_HALVINGS {
            let trial = along(*y, -damping, step);
            residual = f(t, trial, p);
            let mut next = residual;
            if small::lu_solve(&jacobian, &pivots, &mut next)
                && weighted_norm(next, weights) < (R::ONE - half * half * damping) * size
            {
                (*y, *code) = (trial, NOT_CONVERGED);
                break;
            }
            damping *= half;
        }
    }
}

impl Default for Newton {
    fn default() -> Self {
        Self::new()
    }
}

impl Newton {
    /// With the default tolerances.
    pub fn new() -> Self {
        Self { options: Options { max_steps: 100, ..Options::default() } }
    }

    tolerances!();

    /// The most iterations for one problem. The default is 100.
    pub fn max_iterations(mut self, count: usize) -> Self {
        self.options.max_steps = count;
        self
    }

    /// Improves each row of `y`, which must be row-major. `f` gets this `time`. Jacobians come from differences.
    pub fn solve<S: Space, R: Real, const N: usize>(
        &self,
        f: impl Rhs<R, N>,
        parameters: Parameters<'_, S, R>,
        time: R,
        y: &mut impl AsMatrixMut<S, R>,
    ) -> Result<Roots<S>> {
        self.run((f, no_jacobian::<R, N>, false), parameters, time, y)
    }

    /// The same with your own Jacobian.
    pub fn solve_with_jacobian<S: Space, R: Real, const N: usize>(
        &self,
        f: impl Rhs<R, N>,
        jacobian: impl Jacobian<R, N>,
        parameters: Parameters<'_, S, R>,
        time: R,
        y: &mut impl AsMatrixMut<S, R>,
    ) -> Result<Roots<S>> {
        self.run((f, jacobian, true), parameters, time, y)
    }

    fn run<S: Space, R: Real, const N: usize>(
        &self,
        (f, jacobian, has_jacobian): (impl Rhs<R, N>, impl Jacobian<R, N>, bool),
        parameters: Parameters<'_, S, R>,
        time: R,
        y: &mut impl AsMatrixMut<S, R>,
    ) -> Result<Roots<S>> {
        let (operation, y, scheme) = ("newton", y.view_mut(), Scheme { has_jacobian });
        let (space, count) = (y.space().clone(), y.rows());
        let (control, empty) =
            (self.options.control::<R, N>(operation, [time; 2])?, Vector::zeros(&space, 0)?);
        let (parameters, rows) = parameters.flat(operation, count, &empty)?;
        let (mut statuses, mut iterations) =
            (Statuses::new(operation, &space, count)?, Vector::zeros(&space, count)?);
        let kernel = newton(
            y,
            statuses.codes.elements_mut(),
            &mut iterations,
            parameters,
            rows,
            scheme,
            control,
            f,
            jacobian,
        );
        parallel_for(&space, count, kernel.label(operation))?;
        Ok(Roots { statuses, iterations })
    }
}
