//! What reductions work on, and the casts that generic Rust lacks.

use krylith_core::kernel::Ordered;
use krylith_core::{Element, kernel};

use crate::elementary::Precision;

/// What groups can be reduced in: `f32`, `f64`, and the integers of 8 to 64 bits.
pub trait Reducible: Element + Ordered {
    #[doc(hidden)]
    const IS_INTEGER: bool;

    /// `value as u64`.
    #[doc(hidden)]
    fn cast_to_word(value: Self) -> u64;

    /// `word as Self`.
    #[doc(hidden)]
    fn cast_from_word(word: u64) -> Self;
}

/// What has gradients: `f32` and `f64`.
pub trait Float: Reducible + Precision {}

impl Float for f32 {}
impl Float for f64 {}

macro_rules! reducible {
    ($($is_integer:literal: $($type:ty),*;)*) => {$($(
        impl Reducible for $type {
            const IS_INTEGER: bool = $is_integer;

            #[inline(always)] fn cast_to_word(value: Self) -> u64 { value as u64 }
            #[inline(always)] fn cast_from_word(word: u64) -> Self { word as Self }
        }
    )*)*};
}

reducible! {
    true: i8, u8, i16, u16, i32, u32, i64, u64;
    false: f32, f64;
}

/// An integer modulo 2⁶⁴, or the whole part of a real that is in range.
#[kernel::function(unsafe(device = "return (u64)value;"))]
pub(crate) fn to_word<T: Reducible>(value: T) -> u64 {
    T::cast_to_word(value)
}

/// The integer with these low bits, or the nearest real.
#[kernel::function(unsafe(device = "return (T)word;"))]
pub(crate) fn from_word<T: Reducible>(word: u64) -> T {
    T::cast_from_word(word)
}
