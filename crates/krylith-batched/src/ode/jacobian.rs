//! The functions that users give, and derivatives by differences.

use krylith_core::kernel::{Checked, Function};
use krylith_core::{Real, kernel};

/// A `#[kernel::function]` of the form `fn(t: R, y: [R; N], p: &[R]) -> [R; N]`.
pub trait Rhs<R, const N: usize>: Function<fn(R, [R; N], &[R]) -> Checked<[R; N]>> {}

impl<R, F: Function<fn(R, [R; N], &[R]) -> Checked<[R; N]>>, const N: usize> Rhs<R, N> for F {}

/// One that returns `[[R; N]; N]` for the same parameters: element `[i][j]` is `∂fᵢ/∂yⱼ`.
pub trait Jacobian<R, const N: usize>:
    Function<fn(R, [R; N], &[R]) -> Checked<[[R; N]; N]>>
{
}

impl<R, F: Function<fn(R, [R; N], &[R]) -> Checked<[[R; N]; N]>>, const N: usize> Jacobian<R, N>
    for F
{
}

/// Stands in for the user's, and is never called.
#[kernel::function]
pub(super) fn no_jacobian<R: Real, const N: usize>(_: R, _: [R; N], _: &[R]) -> [[R; N]; N] {
    [[R::ZERO; N]; N]
}

/// By forward differences, away from zero. Each is the root of the precision times the component,
/// or times its `floor` if that is greater.
#[kernel::function]
pub(super) fn differences<R: Real, const N: usize>(
    t: R,
    [y, slope, floors]: [[R; N]; 3],
    p: &[R],
    f: impl Fn(R, [R; N], &[R]) -> [R; N],
) -> [[R; N]; N] {
    let mut jacobian = [[R::ZERO; N]; N];
    for j in 0..N {
        let mut moved = y;
        moved[j] += (R::EPSILON.sqrt() * y[j].abs().max(floors[j])).copysign(y[j]);
        let other = f(t, moved, p);
        let reciprocal = R::ONE / (moved[j] - y[j]);
        for i in 0..N {
            jacobian[i][j] = (other[i] - slope[i]) * reciprocal;
        }
    }
    jacobian
}

/// A finite-difference Jacobian, with longer differences if the rounding of some element of a large
/// `value` would hide them all. It then clears `is_local`.
#[kernel::function]
pub(super) fn visible_differences<R: Real, const N: usize>(
    t: R,
    [y, value, floors]: [[R; N]; 3],
    p: &[R],
    f: impl Fn(R, [R; N], &[R]) -> [R; N],
    is_local: &mut bool,
) -> [[R; N]; N] {
    const MOST_WIDENINGS: usize = 4;
    let share = R::EPSILON.sqrt().sqrt();
    let mut scales = floors;
    let mut widenings = 0usize;
    loop {
        let jacobian = differences(t, [y, value, scales], p, f);
        let mut is_visible = true;
        for i in 0..N {
            let mut change = R::ZERO;
            for j in 0..N {
                change += jacobian[i][j].abs() * y[j].abs().max(scales[j]);
            }
            is_visible &= !(change < share * value[i].abs());
        }
        if is_visible || widenings == MOST_WIDENINGS {
            return jacobian;
        }
        for j in 0..N {
            scales[j] = y[j].abs().max(scales[j]) / share;
        }
        (widenings, *is_local) = (widenings + 1, false);
    }
}
