//! Components that may not become negative. As in CVODE, a step that ends a little below zero is
//! moved onto zero, and one that ends further below is rejected.

use krylith_core::{Real, kernel};

use super::control::{Control, weighted_norm};
use crate::status::{DONE, NEGATIVE, at_column};

/// The status of a problem that starts at `y`.
#[kernel::function]
pub(super) fn check_start<R: Real, const N: usize>(control: Control<R, N>, y: [R; N]) -> u32 {
    for k in 0..N {
        if control.is_nonnegative[k] && y[k] < R::ZERO {
            return at_column(NEGATIVE, k);
        }
    }
    DONE
}

/// The part of `y` that violates the constraints: zero, or a negative component.
#[kernel::function]
pub(super) fn violation<R: Real, const N: usize>(control: Control<R, N>, y: [R; N]) -> [R; N] {
    let mut below = [R::ZERO; N];
    for k in 0..N {
        if control.is_nonnegative[k] && y[k] < R::ZERO {
            below[k] = y[k];
        }
    }
    below
}

/// A violation as an error of its step, in which 1 is just tolerable. Moving onto zero adds mass,
/// so only a hundredth of the tolerance may be moved.
#[kernel::function]
pub(super) fn violation_error<R: Real, const N: usize>(below: [R; N], weights: [R; N]) -> R {
    R::from_f64(100.0) * weighted_norm(below, weights)
}
