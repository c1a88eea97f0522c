//! The built-in types, and the bounds that generic kernels put on them.

use std::hash::Hash;
use std::ops::{
    Add, AddAssign, BitAnd, BitOr, BitXor, Div, Mul, MulAssign, Not, Rem, Shl, Shr, Sub, SubAssign,
};

use num_complex::Complex;

use super::source::Source;
use super::value::{Field, Local, Value};
use crate::sealed::Sealed;

/// A number or a `bool`: what operators and casts work on.
#[diagnostic::on_unimplemented(
    message = "a kernel's operators and casts do not work on `{Self}`",
    label = "not a number or a `bool`",
    note = "update an `Atomic` with `x[i].add(1)` and its other methods",
    note = "if this is a reference, read it with `*`; otherwise work on its parts, or call a `#[kernel::function]`"
)]
pub trait Primitive: Sealed + Field + Default + PartialEq {
    #[doc(hidden)]
    const IS_SIGNED_INTEGER: bool = false;

    /// An integer's value, modulo 2⁶⁴.
    #[doc(hidden)]
    #[inline(always)]
    fn integer_to_word(_: Self) -> Option<u64> {
        None
    }

    /// The integer with the low bits of a word.
    #[doc(hidden)]
    #[inline(always)]
    fn integer_from_word(_: u64) -> Option<Self> {
        None
    }
}

/// Any integer of up to 64 bits, or any [`Scalar`](crate::Scalar).
#[diagnostic::on_unimplemented(message = "`{Self}` is not an integer, real or complex number")]
pub trait Number:
    Primitive
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + AddAssign
    + SubAssign
    + MulAssign
{
    /// What `abs` gives: the type of a complex number's parts, and otherwise the type itself.
    type Magnitude: Ordered;

    #[doc(hidden)]
    const MULTIPLICATIVE_IDENTITY: Self;

    /// True for `f32` and `Complex32`, whose long sums drift unless they are split.
    #[doc(hidden)]
    const IS_SINGLE: bool = false;

    #[doc(hidden)]
    fn magnitude_of(value: Self) -> Self::Magnitude;
}

/// A [`Number`] that is not complex.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an integer or a real number",
    note = "complex numbers have no order; compare their `abs()` or `re()`"
)]
pub trait Ordered: Number<Magnitude = Self> + PartialOrd + Rem<Output = Self> {
    /// The least and the greatest value, infinities included.
    #[doc(hidden)]
    const EXTREMES: [Self; 2];

    /// Whether the sign bit is set.
    #[doc(hidden)]
    fn has_minus_sign(value: Self) -> bool;
}

/// Any integer of up to 64 bits. Every [`Index`](crate::Index) is one.
#[diagnostic::on_unimplemented(message = "`{Self}` is not an integer of up to 64 bits")]
pub trait Integer:
    Ordered
    + Ord
    + Hash
    + Not<Output = Self>
    + BitAnd<Output = Self>
    + BitOr<Output = Self>
    + BitXor<Output = Self>
    + Shl<u32, Output = Self>
    + Shr<u32, Output = Self>
{
    /// 0.
    const ZERO: Self;
    /// 1.
    const ONE: Self;
}

macro_rules! primitives {
    ($($type:ty => $name:literal, |$value:ident, $source:pat_param| $literal:expr;)*) => {$(
        // SAFETY: the prelude defines this name, with the same layout.
        unsafe impl Local for $type {
            fn device_type(_: &mut Source) -> String {
                $name.into()
            }
        }

        // SAFETY: as above.
        unsafe impl Value for $type {
            type Plain = Self;

            #[inline(always)] fn to_plain(value: Self) -> Self { value }
            #[inline(always)] fn from_plain(plain: Self) -> Self { plain }

            fn device_literal($value: Self, $source: &mut Source) -> String {
                $literal
            }
        }

        // SAFETY: as above.
        unsafe impl Field for $type {}
    )*};
}

primitives!(bool => "bool", |value, _| value.to_string(););

impl Primitive for bool {}
impl Sealed for isize {}

fn integer_literal(name: &str, value: i128) -> String {
    // C++ has no literal for the least `i64`, and converts modulo 2⁶⁴.
    format!("{name}({}{}ull)", if value < 0 { "0 - " } else { "" }, value.unsigned_abs())
}

macro_rules! integers {
    ($($type:ty => $name:literal),*) => {$(
        primitives!($type => $name, |value, _| integer_literal($name, value as i128););

        impl Primitive for $type {
            const IS_SIGNED_INTEGER: bool = <$type>::MIN != 0;

            #[inline(always)] fn integer_to_word(value: Self) -> Option<u64> { Some(value as u64) }
            #[inline(always)] fn integer_from_word(word: u64) -> Option<Self> { Some(word as Self) }
        }

        impl Number for $type {
            type Magnitude = Self;
            const MULTIPLICATIVE_IDENTITY: Self = 1;

            #[inline(always)]
            fn magnitude_of(value: Self) -> Self {
                if Self::has_minus_sign(value) { value.wrapping_neg() } else { value }
            }
        }

        impl Ordered for $type {
            const EXTREMES: [Self; 2] = [<$type>::MIN, <$type>::MAX];

            #[inline(always)] fn has_minus_sign(value: Self) -> bool { value < Self::default() }
        }

        impl Integer for $type {
            const ZERO: Self = 0;
            const ONE: Self = 1;
        }
    )*};
}

integers!(i8 => "i8", i16 => "i16", i32 => "i32", i64 => "i64", isize => "i64");
integers!(u8 => "u8", u16 => "u16", u32 => "u32", u64 => "u64", usize => "u64");

macro_rules! floats {
    ($($real:ident => $name:literal, $suffix:literal, $complex:literal;)*) => {$(
        primitives! {
            $real => $name, |value, _| match value.is_normal() || value.to_bits() == 0 {
                // The shortest digits that read back as the same number.
                true => format!("({value:e}{})", $suffix),
                false => format!("with_bits<{}>({:#x}ull)", $name, value.to_bits()),
            };
            Complex<$real> => $complex, |value, source| {
                let parts = [value.re, value.im].map(|part| $real::device_literal(part, source));
                source.aggregate::<Self>(&parts)
            };
        }

        impl Primitive for $real {}
        impl Primitive for Complex<$real> {}

        impl Number for $real {
            type Magnitude = Self;
            const MULTIPLICATIVE_IDENTITY: Self = 1.0;
            const IS_SINGLE: bool = size_of::<$real>() == 4;

            #[inline(always)] fn magnitude_of(value: Self) -> Self { value.abs() }
        }

        impl Number for Complex<$real> {
            type Magnitude = $real;
            const MULTIPLICATIVE_IDENTITY: Self = Self::new(1.0, 0.0);
            const IS_SINGLE: bool = size_of::<$real>() == 4;

            #[inline(always)] fn magnitude_of(value: Self) -> $real { value.re.hypot(value.im) }
        }

        impl Ordered for $real {
            const EXTREMES: [Self; 2] = [$real::NEG_INFINITY, $real::INFINITY];

            #[inline(always)] fn has_minus_sign(value: Self) -> bool { value.is_sign_negative() }
        }
    )*};
}

floats! {
    f32 => "f32", "f", "Complex32";
    f64 => "f64", "", "Complex64";
}

/// An integer's value, modulo 2⁶⁴.
#[inline(always)]
pub(crate) fn word<I: Integer>(value: I) -> u64 {
    I::integer_to_word(value).unwrap_or_default()
}

/// The integer with the low bits of `word`.
#[inline(always)]
pub(crate) fn truncated<I: Integer>(word: u64) -> I {
    I::integer_from_word(word).unwrap_or_default()
}
