//! Newton's method, damped by the test that the next correction is smaller (Deuflhard), which no
//! scaling of the equations changes.

use krylith_core::kernel::{Value, parallel_for};
use krylith_core::{AsMatrixMut, Real, Result, Space, Vector, kernel};

use super::control::*;
use super::jacobian::{no_jacobian, visible_differences};
use super::problems::{Rows, range_of};
use super::scales::tolerance_for;
use super::{Jacobian, Parameters, Rhs};
use crate::status::{DONE, NOT_CONVERGED, NOT_FINITE, STEP_TOO_SMALL};
use crate::{Statuses, small};

/// Solves `f(t, y, p) = 0` for `y`, such as for a steady state. A problem has converged when its
/// whole correction is within the tolerances.
///
/// With no `atol`, a component's size is at first that of its guess. A component that ends far
/// below its size counts as converged only if `f` is linear around it, which shows that there is a
/// root. Otherwise the search goes on at the smaller size. So a multiple root at zero needs an
/// `atol`.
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
    /// Whether each problem has converged, or why not.
    pub statuses: Statuses<S>,
    /// The iterations of each problem.
    pub iterations: Vector<S, u32>,
}

#[derive(Clone, Copy, Value)]
#[repr(C)]
struct Scheme {
    has_jacobian: bool,
}

/// Lowers the default tolerance of each component that has met it only by being small, unless `f`
/// is linear far beyond the component and its correction. Returns whether it has lowered any.
#[kernel::function]
fn lower_tolerances<R: Real, const N: usize>(
    control: &mut Control<R, N>,
    [y, residual, step, floors]: [[R; N]; 4],
    factors: &[[R; N]; N],
    pivots: &[i32; N],
    p: &[R],
    f: impl Fn(R, [R; N], &[R]) -> [R; N],
) -> bool {
    let reach = R::from_f64(1024.0);
    let mut probe = [R::ZERO; N];
    for k in 0..N {
        // A difference that is longer than the component says nothing about the slope there.
        let is_resolved = y[k].abs() >= R::from_f64(64.0) * R::EPSILON.sqrt() * floors[k];
        if !(is_resolved && step[k].abs() <= control.rtol.sqrt() * y[k].abs()) {
            probe[k] = (reach * y[k].abs().max(step[k].abs())).copysign(y[k]);
        }
    }
    if is_zero(probe) {
        return false;
    }
    let mut found = along(f(control.start, along(y, R::ONE, probe), p), -R::ONE, residual);
    let is_solved = small::lu_solve(factors, pivots, &mut found);
    let mut has_lowered = false;
    for k in 0..N {
        let is_linear =
            is_solved && (found[k] - probe[k]).abs() <= probe[k].abs() / R::from_f64(256.0);
        let tolerance = tolerance_for(control.rtol, probe[k].abs() / reach);
        if probe[k] != R::ZERO && !is_linear && tolerance < control.atol[k] {
            (control.atol[k], has_lowered) = (tolerance, true);
        }
    }
    has_lowered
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
    mut control: Control<R, N>,
    f: impl Fn(R, [R; N], &[R]) -> [R; N],
    derivatives: impl Fn(R, [R; N], &[R]) -> [[R; N]; N],
) {
    const MOST_HALVINGS: usize = 30;
    let (from, to) = range_of(rows, problem);
    let t = control.start;
    let half = R::from_f64(0.5);
    let p = &parameters[from..to];
    let mut residual = f(t, *y, p);
    let mut pivots = [0i32; N];
    if !(is_finite(*y) && is_finite(residual)) {
        *code = NOT_FINITE;
        return;
    }
    // The default tolerances get three attempts. The first and the last take each component's own
    // size. The second takes at least 1, or the largest component, since one that is only the
    // rounding error of a zero is too small for a difference to show.
    let mut attempts = if control.follows_scale { 3usize } else { 0 };
    *code = if control.follows_scale { STEP_TOO_SMALL } else { NOT_CONVERGED };
    while *code == NOT_CONVERGED || attempts > 0 {
        if *code != NOT_CONVERGED {
            let largest = small::norm2(&*y).max(R::ONE);
            for k in 0..N {
                let own = if y[k] == R::ZERO { R::ONE } else { y[k].abs() };
                control.atol[k] =
                    tolerance_for(control.rtol, if attempts == 2 { largest } else { own });
            }
            (*code, attempts) = (NOT_CONVERGED, attempts - 1);
        }
        if small::norm2(&residual) == R::ZERO {
            *code = DONE;
            return;
        }
        if *iterations == control.max_steps {
            return;
        }
        *iterations += 1;
        let floors =
            along([R::ZERO; N], R::ONE / control.rtol.max(R::EPSILON.sqrt()), control.atol);
        let mut is_local = true;
        let mut jacobian = if scheme.has_jacobian {
            derivatives(t, *y, p)
        } else {
            visible_differences(t, [*y, residual, floors], p, f, &mut is_local)
        };
        let outcome = small::lu_code(&mut jacobian, &mut pivots);
        let mut step = residual;
        if outcome != DONE || !small::lu_solve(&jacobian, &pivots, &mut step) {
            *code = if outcome != DONE { outcome } else { NOT_FINITE };
            continue;
        }
        let weights = weights_of(control, *y, along(*y, -R::ONE, step));
        let size = weighted_norm(step, weights);
        let mut damping = R::ONE;
        if size <= R::ONE && is_local {
            let state = [*y, residual, step, floors];
            if control.follows_scale
                && lower_tolerances(&mut control, state, &jacobian, &pivots, p, f)
            {
                continue;
            }
            (*y, *code) = (along(*y, -R::ONE, step), DONE);
            return;
        }
        *code = STEP_TOO_SMALL;
        for _ in 0..MOST_HALVINGS {
            let trial = along(*y, -damping, step);
            let value = f(t, trial, p);
            let mut next = value;
            if small::lu_solve(&jacobian, &pivots, &mut next)
                && weighted_norm(next, weights) < (R::ONE - half * half * damping) * size
            {
                (*y, residual, *code) = (trial, value, NOT_CONVERGED);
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
        Self { options: Options { max_steps: Some(100), ..Options::default() } }
    }

    tolerances!();

    /// The most iterations for one problem. The default is 100.
    pub fn max_iterations(mut self, count: usize) -> Self {
        self.options.max_steps = Some(count);
        self
    }

    /// Improves each row of `y`, which must be row-major. `f` gets this `time`. Jacobians come from
    /// differences.
    pub fn solve<S: Space, R: Real, const N: usize>(
        &self,
        f: impl Rhs<R, N>,
        parameters: Parameters<'_, S, R>,
        time: R,
        y: &mut impl AsMatrixMut<S, R>,
    ) -> Result<Roots<S>> {
        self.run((f, no_jacobian::<R, N>, false), parameters, time, y)
    }

    /// [`solve`](Self::solve) with your own Jacobian.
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
        let operation = "newton";
        let y = y.view_mut();
        let scheme = Scheme { has_jacobian };
        let space = y.space().clone();
        let count = y.rows();
        let control = self.options.control::<R, N>(operation, [time; 2])?;
        let empty = Vector::zeros(&space, 0)?;
        let (parameters, rows) = parameters.flat(operation, count, &empty)?;
        let mut statuses = Statuses::new(operation, &space, count)?;
        let mut iterations = Vector::zeros(&space, count)?;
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
