//! The sealed traits of what containers hold, scans add and sorts compare.

use std::fmt::{Debug, Display};

use bytemuck::Zeroable;
use num_complex::Complex;

use crate::language::number::{Number, Ordered, Primitive};
use crate::language::operators;
use crate::sealed::Sealed;

/// What a container can hold: `bool`, the fixed-width integers and every [`Scalar`](crate::Scalar).
pub trait Element: Primitive + Debug + Display + Zeroable {
    /// The type's name in messages.
    const NAME: &'static str;
}

macro_rules! elements {
    ($($type:ty => $name:literal),*) => {$(
        impl Sealed for $type {}
        impl Element for $type {
            const NAME: &'static str = $name;
        }
    )*};
}

elements!(
    bool => "bool", i8 => "i8", u8 => "u8", i16 => "i16", u16 => "u16", i32 => "i32", u32 => "u32",
    i64 => "i64", u64 => "u64", f32 => "f32", f64 => "f64",
    Complex<f32> => "Complex32", Complex<f64> => "Complex64"
);

/// What a scan adds up: every [`Scalar`](crate::Scalar), and the integers of 32 and 64 bits.
pub trait Summand: Element + Number {
    /// `self + other`, wrapping around for integers.
    #[doc(hidden)]
    #[inline(always)]
    fn wrapping_sum(self, other: Self) -> Self {
        operators::add(self, other).unwrap_or_else(|| self + other)
    }
}

/// What a sort orders by: every [`Real`](crate::Real), and the integers of 32 and 64 bits. Reals
/// are in the order of `total_cmp`: `−0` before `+0`, and NaNs at the ends.
pub trait SortKey: Element + Ordered {
    /// The bits to flip in a key whose top bit is clear, and in one whose top bit is set, so that
    /// keys compare as unsigned integers.
    #[doc(hidden)]
    const FLIPS: [u64; 2];

    /// The key with those bits flipped.
    #[doc(hidden)]
    fn rank(self) -> u64;
}

macro_rules! summands {
    ($($type:ty),*) => { $(impl Summand for $type {})* };
}

summands!(i32, u32, i64, u64, f32, f64, Complex<f32>, Complex<f64>);

macro_rules! sort_keys {
    ($($type:ty as $bits:ty: $flips:expr;)*) => {$(
        impl SortKey for $type {
            const FLIPS: [u64; 2] = $flips;

            #[inline(always)]
            fn rank(self) -> u64 {
                let bits: $bits = bytemuck::must_cast(self);
                u64::from(bits) ^ Self::FLIPS[(bits >> (<$bits>::BITS - 1)) as usize]
            }
        }
    )*};
}

sort_keys! {
    u32 as u32: [0; 2];
    u64 as u64: [0; 2];
    i32 as u32: [1 << 31; 2];
    i64 as u64: [1 << 63; 2];
    f32 as u32: [1 << 31, u32::MAX as u64];
    f64 as u64: [1 << 63, u64::MAX];
}
