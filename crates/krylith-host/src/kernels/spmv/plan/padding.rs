//! Padding that costs the inner loops nothing, and still lets no NaN or infinity leak.
//!
//! Padded slots hold `−0` and are multiplied like any others, which is harmless while `x` is
//! finite. If it is not, `0·x` is NaN. So the kernels watch for a NaN among their sums, and only
//! then are the affected rows summed again without the padding, which is told from a stored zero by
//! its sign.

use krylith_core::Scalar;

/// The value of a slot that holds no entry.
#[inline(always)]
pub(super) fn padding<T: Scalar>() -> T {
    -T::ZERO
}

/// The value of a slot that holds `entry`. Adding `+0` turns `−0` into `+0`, and changes nothing
/// else.
#[inline(always)]
pub(super) fn stored<T: Scalar>(entry: T, conjugate: bool) -> T {
    T::ZERO + if conjugate { entry.conj() } else { entry }
}

/// Whether a slot holds an entry.
pub(super) fn is_entry<T: Scalar>(slot: T) -> bool {
    bytemuck::bytes_of(&slot) != bytemuck::bytes_of(&padding::<T>())
}
