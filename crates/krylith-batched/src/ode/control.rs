//! Tolerances and step sizes, which all integrators share.

use krylith_core::kernel::Value;
use krylith_core::{Real, Result, bail, ensure, kernel};

use crate::algorithms::elements::counted;

/// What the user has asked for.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Options {
    pub(super) rtol: Option<f64>,
    /// One for all components, or one for each.
    pub(super) atol: Option<Vec<f64>>,
    pub(super) first_step: Option<f64>,
    pub(super) max_step: Option<f64>,
    pub(super) max_steps: Option<usize>,
    /// One for all components, or one for each.
    pub(super) is_nonnegative: Option<Vec<bool>>,
}

/// Gives a type with a field `options` the setters of its tolerances.
macro_rules! tolerances {
    () => {
        /// The relative tolerance. The default is 1e-6, or in single precision 1e-4.
        pub fn rtol(mut self, rtol: f64) -> Self {
            self.options.rtol = Some(rtol);
            self
        }

        /// The absolute tolerance, which must be positive. By default each component has a
        /// thousandth of `rtol` times its own size, whatever its units.
        pub fn atol(self, atol: f64) -> Self {
            self.atols(&[atol])
        }

        /// An absolute tolerance for each component.
        pub fn atols(mut self, atols: &[f64]) -> Self {
            self.options.atol = Some(atols.into());
            self
        }
    };
}

/// The builder methods for an integrator's steps and constraints.
macro_rules! step_limits {
    () => {
        /// The size of the first step. By default each problem estimates it.
        pub fn first_step(mut self, size: f64) -> Self {
            self.options.first_step = Some(size);
            self
        }

        /// The greatest size of a step, so that no short event is stepped over.
        pub fn max_step(mut self, size: f64) -> Self {
            self.options.max_step = Some(size);
            self
        }

        /// The most steps that one problem may try. The default is 100,000.
        pub fn max_steps(mut self, count: usize) -> Self {
            self.options.max_steps = Some(count);
            self
        }

        /// Keeps every component from becoming negative, as a concentration must not. An error
        /// within `atol` can otherwise take a component below zero, where the equations may be
        /// unstable.
        pub fn nonnegative(self) -> Self {
            self.nonnegative_where(&[true])
        }

        /// Keeps nonnegative each component whose flag is true.
        pub fn nonnegative_where(mut self, flags: &[bool]) -> Self {
            self.options.is_nonnegative = Some(flags.into());
            self
        }
    };
}

pub(super) use {step_limits, tolerances};

#[derive(Clone, Copy, Value)]
#[repr(C)]
pub(super) struct Control<R, const N: usize> {
    pub(super) atol: [R; N],
    pub(super) rtol: R,
    pub(super) start: R,
    pub(super) end: R,
    /// Zero, if it is to be estimated.
    first_step: R,
    pub(super) max_step: R,
    pub(super) max_steps: u32,
    pub(super) is_nonnegative: [bool; N],
    /// If true, the user has given no `atol`, and each problem sets its own.
    pub(super) follows_scale: bool,
}

impl Options {
    pub(super) fn control<R: Real, const N: usize>(
        &self,
        operation: &str,
        [start, end]: [R; 2],
    ) -> Result<Control<R, N>> {
        let rtol = self.rtol.unwrap_or(if size_of::<R>() == 4 { 1e-4 } else { 1e-6 });
        let least = 8.0 * R::EPSILON.to_f64();
        ensure!(
            (least..1.0).contains(&rtol),
            InvalidArgument,
            "{operation}: rtol is {rtol:e}, and in {} must be from {least:.1e} to below 1",
            R::NAME
        );
        let (atol, flags) = (
            self.atol.as_deref().unwrap_or(&[1.0]),
            self.is_nonnegative.as_deref().unwrap_or(&[false]),
        );
        let given = atol.len();
        let max_step = self.max_step.unwrap_or(f64::INFINITY);
        ensure!(
            flags.len() == 1 || flags.len() == N,
            Shape,
            "{operation}: there are {} flags of non-negativity for {N} components",
            flags.len()
        );
        ensure!(
            given == 1 || given == N,
            Shape,
            "{operation}: there are {given} absolute tolerances for {N} components"
        );
        let named = atol.iter().map(|&atol| ("atol", atol));
        for (name, value) in named.chain(self.first_step.map(|size| ("the first step", size))) {
            if !(R::MIN_POSITIVE.to_f64()..=R::MAX.to_f64()).contains(&value) {
                bail!(
                    InvalidArgument,
                    "{operation}: {name} is {value:e}, which is not a positive {}",
                    R::NAME
                );
            }
        }
        ensure!(
            max_step > 0.0,
            InvalidArgument,
            "{operation}: the maximum step size must be positive, but is {max_step}"
        );
        ensure!(
            (end - start).is_finite(),
            InvalidArgument,
            "{operation}: the time from {start} to {end} is not finite"
        );
        Ok(Control {
            atol: std::array::from_fn(|k| R::from_f64(atol[k % given])),
            rtol: R::from_f64(rtol),
            start,
            end,
            first_step: R::from_f64(self.first_step.unwrap_or(0.0)),
            max_step: R::from_f64(max_step),
            max_steps: self.max_steps.unwrap_or(100_000).try_into().unwrap_or(u32::MAX),
            is_nonnegative: std::array::from_fn(|k| flags[k % flags.len()]),
            follows_scale: self.atol.is_none(),
        })
    }
}

/// `y + h·slope`.
#[kernel::function]
pub(super) fn along<R: Real, const N: usize>(y: [R; N], h: R, slope: [R; N]) -> [R; N] {
    let mut sum = y;
    for k in 0..N {
        sum[k] += h * slope[k];
    }
    sum
}

#[kernel::function]
pub(super) fn is_finite<R: Real, const N: usize>(y: [R; N]) -> bool {
    let mut all = true;
    for k in 0..N {
        all &= y[k].is_finite();
    }
    all
}

#[kernel::function]
pub(super) fn is_zero<R: Real, const N: usize>(y: [R; N]) -> bool {
    let mut all = true;
    for k in 0..N {
        all &= y[k] == R::ZERO;
    }
    all
}

/// The reciprocal of the error that each component may have, between two states.
#[kernel::function]
pub(super) fn weights_of<R: Real, const N: usize>(
    control: Control<R, N>,
    one: [R; N],
    other: [R; N],
) -> [R; N] {
    let mut weights = control.atol;
    for k in 0..N {
        let size = if one[k].abs() > other[k].abs() { one[k].abs() } else { other[k].abs() };
        weights[k] = R::ONE / (control.atol[k] + control.rtol * size);
    }
    weights
}

/// The root mean square, in which 1 is just tolerable.
#[kernel::function]
pub(super) fn weighted_norm<R: Real, const N: usize>(x: [R; N], weights: [R; N]) -> R {
    let mut sum = R::ZERO;
    for k in 0..N {
        sum += (x[k] * weights[k]) * (x[k] * weights[k]);
    }
    (sum * (R::ONE / counted::<R>(N))).sqrt()
}

/// The factor on a step that would have made its error 1, for an error that grows as the step to
/// the `power`.
#[kernel::function]
pub(super) fn growth<R: Real>(error: R, power: usize) -> R {
    error.powf(-R::ONE / counted::<R>(power))
}

/// A step that can hardly be told from none, so long after the start. Counting from there, a late
/// start costs no digits.
#[kernel::function]
pub(super) fn least_step<R: Real>(elapsed: R) -> R {
    (R::from_f64(4.0) * R::EPSILON * elapsed.abs()).max(R::MIN_POSITIVE / R::EPSILON)
}

/// The size of a first step, from the slope and its change over a trial step (Hairer, Nørsett and
/// Wanner, section II.4).
#[kernel::function]
pub(super) fn first_step<R: Real, const N: usize>(
    control: Control<R, N>,
    power: usize,
    [y, slope]: [[R; N]; 2],
    p: &[R],
    f: impl Fn(R, [R; N], &[R]) -> [R; N],
) -> R {
    if control.first_step > R::ZERO {
        return control.first_step.min(control.max_step);
    }
    let span = control.end - control.start;
    let weights = weights_of(control, y, y);
    let share = R::from_f64(0.01);
    let (size, speed) = (weighted_norm(y, weights), weighted_norm(slope, weights));
    let guess = if size.min(speed) < R::from_f64(1e-5) {
        R::from_f64(1e-6) * span.abs()
    } else {
        share * size / speed
    };
    let trial = guess.max(least_step(R::ZERO)).min(span.abs());
    let later = f(control.start + trial.copysign(span), along(y, trial.copysign(span), slope), p);
    let change = weighted_norm(along(later, -R::ONE, slope), weights) / trial;
    let step = growth(speed.max(change) / share, power).min(trial / share);
    step.max(least_step(R::ZERO) / share).min(control.max_step)
}
