//! The integrators' default absolute tolerances, which follow the size of each component of each
//! problem.

use krylith_core::{Real, kernel};

use super::control::{Control, along, least_step};
use crate::algorithms::elements::uneven;

/// A default absolute tolerance, over `rtol` times the component's size.
const SHARE: f64 = 1e-3;

/// The default absolute tolerance of a component of this size.
#[kernel::function]
pub(super) fn tolerance_for<R: Real>(rtol: R, size: R) -> R {
    (R::from_f64(SHARE) * rtol * size).max(R::MIN_POSITIVE / R::EPSILON)
}

/// Sets the first tolerances, and returns the size of each component.
///
/// A component that starts at zero has no size yet, and borrows a millionth of the least of the
/// others. If all start at zero, the changes over a millionth of the time stand in for them. No
/// tolerance is below the component's rounding noise.
#[kernel::function]
pub(super) fn first_sizes<R: Real, const N: usize>(
    control: &mut Control<R, N>,
    [y, slope]: [[R; N]; 2],
    p: &[R],
    f: impl Fn(R, [R; N], &[R]) -> [R; N],
) -> [R; N] {
    let millionth = R::from_f64(1e-6);
    let mut sizes = y;
    if !control.follows_scale {
        return sizes;
    }
    let mut least = least_modulus(y);
    if least == R::ZERO {
        let moment = millionth * (control.end - control.start);
        least = moment.abs() * least_modulus(f(control.start + moment, y, p));
    }
    for k in 0..N {
        sizes[k] = if y[k] == R::ZERO { millionth * least } else { y[k].abs() };
        control.atol[k] = R::ZERO;
    }
    let start = control.start;
    cover_noise(control, &mut sizes, start, [y, slope], p, f);
    sizes
}

/// Whether [`cover_noise`] should look again after so many steps.
///
/// Rounding errors take few values, so a handful of probes may all see the same one. Noise that
/// they have missed keeps the steps tiny, and so it is soon sought again.
#[kernel::function]
pub(super) fn is_time_to_probe<R: Real, const N: usize>(
    control: Control<R, N>,
    steps: u32,
) -> bool {
    control.follows_scale && steps >= 32 && steps.count_ones() == 1
}

/// Raises the sizes and the tolerances to the rounding noise of the state `y` at time `t`. It runs
/// seldom, so one copy serves all callers.
#[kernel::function]
#[inline(never)]
pub(super) fn cover_noise<R: Real, const N: usize>(
    control: &mut Control<R, N>,
    sizes: &mut [R; N],
    t: R,
    [y, slope]: [[R; N]; 2],
    p: &[R],
    f: impl Fn(R, [R; N], &[R]) -> [R; N],
) {
    let noise = rounding_noise([t, control.end], [y, slope], p, f);
    for k in 0..N {
        sizes[k] = sizes[k].max(noise[k] / (R::from_f64(SHARE) * control.rtol));
        control.atol[k] = control.atol[k].max(tolerance_for(control.rtol, sizes[k]));
    }
}

/// How far rounding alone may move each component whose slope is nothing but rounding, such as a
/// total that should stay zero. For the others it is zero.
///
/// That is the change of the slope when the state changes in its last digits, times the time for
/// which it acts: the whole time, or less if the component relaxes. It is at most a few roundings
/// of the largest component.
#[kernel::function]
fn rounding_noise<R: Real, const N: usize>(
    [start, end]: [R; 2],
    [y, slope]: [[R; N]; 2],
    p: &[R],
    f: impl Fn(R, [R; N], &[R]) -> [R; N],
) -> [R; N] {
    const PROBES: usize = 8;
    let few = R::from_f64(16.0);
    let span = (end - start).abs();
    let mut noise = [R::ZERO; N];
    let mut largest = R::ZERO;
    for probe in 0..PROBES {
        let mut moved = y;
        for k in 0..N {
            moved[k] += few * R::EPSILON * uneven::<R>(probe * N + k) * y[k];
            largest = largest.max(y[k].abs());
        }
        let other = f(start, moved, p);
        for k in 0..N {
            noise[k] = noise[k].max((other[k] - slope[k]).abs());
        }
    }
    let mut reach = noise;
    for k in 0..N {
        let is_noise = slope[k].abs() <= few * noise[k];
        reach[k] =
            if is_noise { (noise[k] * span).min(few * R::EPSILON * largest) } else { R::ZERO };
    }
    let pushed = f(start, along(y, R::ONE, reach), p);
    for k in 0..N {
        let response = (pushed[k] - slope[k]).abs();
        if response > few * noise[k] {
            reach[k] *= noise[k] / response;
        }
    }
    reach
}

/// The least finite modulus that is not zero, or zero if there is none.
#[kernel::function]
fn least_modulus<R: Real, const N: usize>(x: [R; N]) -> R {
    let mut least = R::ZERO;
    for k in 0..N {
        if x[k] != R::ZERO && x[k].is_finite() && (least == R::ZERO || x[k].abs() < least) {
            least = x[k].abs();
        }
    }
    least
}

/// After an accepted step of size `h`: each size becomes the greatest so far. What
/// [`allow_for_jumps`] has added ends once the steps are long again.
#[kernel::function]
pub(super) fn follow_sizes<R: Real, const N: usize>(
    control: &mut Control<R, N>,
    sizes: &mut [R; N],
    y: [R; N],
    [h, elapsed]: [R; 2],
) {
    if control.follows_scale {
        let is_long = h.abs() > R::from_f64(1024.0) * least_step(elapsed);
        for k in 0..N {
            sizes[k] = sizes[k].max(y[k].abs());
            let tolerance = tolerance_for(control.rtol, sizes[k]);
            control.atol[k] = if is_long { tolerance } else { control.atol[k].max(tolerance) };
        }
    }
}

/// After a rejected step that can hardly be shorter: a component whose slope jumps within the step
/// may err by its whole `change`. Returns whether that has raised a tolerance.
///
/// No step could meet a tolerance near zero where a source is switched on. `expected` is the change
/// at the old slope; at a pole the two are alike.
#[kernel::function]
pub(super) fn allow_for_jumps<R: Real, const N: usize>(
    control: &mut Control<R, N>,
    [change, expected]: [[R; N]; 2],
    [h, elapsed]: [R; 2],
) -> bool {
    let mut has_raised = false;
    if control.follows_scale && h.abs() < R::from_f64(64.0) * least_step(elapsed) {
        for k in 0..N {
            let size = change[k].abs();
            let has_jumped = size.is_finite() && size > R::from_f64(4.0) * expected[k].abs();
            if has_jumped && size > control.atol[k] {
                control.atol[k] = size;
                has_raised = true;
            }
        }
    }
    has_raised
}
