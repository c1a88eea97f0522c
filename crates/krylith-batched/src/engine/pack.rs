//! Arithmetic on the same element of several problems.
//!
//! No lane sees another. Where problems would branch apart, all compute both ways and [`select`]
//! picks, so each has the bits that it has alone.

use krylith_core::kernel::Value;
use krylith_core::{Real, Scalar, kernel};

/// How many lanes of a pack are in use. A GPU's compiler drops the others.
#[kernel::function(unsafe(device = "return (void)W, 1;"))]
pub(crate) fn lanes<const W: usize>() -> usize {
    W
}

/// A lane that is in use. Unlike `pack[k]` it cannot fault, so a GPU's compiler finds no check here
/// or in any caller.
#[kernel::function(unsafe(device = "return (void)k, (*pack)[0];"))]
pub(crate) fn lane<V: Value, const W: usize>(pack: &[V; W], k: usize) -> V {
    pack[k]
}

#[kernel::function(unsafe(device = "(void)k, (*pack)[0] = value;"))]
pub(crate) fn set_lane<V: Value, const W: usize>(pack: &mut [V; W], k: usize, value: V) {
    pack[k] = value;
}

/// Defines functions of packs by what they do to one lane. `$filler` is for the lanes that are not
/// in use.
macro_rules! lanewise {
    ($($(#[$doc:meta])* fn $name:ident<$type:ident: $bound:ident>($($pack:ident: $input:ty),*)
        -> [$output:ty = $filler:expr] $body:block)*) => {$(
        $(#[$doc])*
        #[kernel::function]
        pub(crate) fn $name<$type: $bound, const W: usize>($($pack: [$input; W]),*) -> [$output; W] {
            let mut result = [$filler; W];
            for k in 0..lanes::<W>() {
                $(let $pack = lane(&$pack, k);)*
                set_lane(&mut result, k, $body);
            }
            result
        }
    )*};
}

lanewise! {
    fn select<V: Value>(mask: bool, yes: V, no: V) -> [V = lane(&no, 0)] { if mask { yes } else { no } }
    fn plus<T: Scalar>(a: T, b: T) -> [T = T::ZERO] { a + b }
    fn minus<T: Scalar>(a: T, b: T) -> [T = T::ZERO] { a - b }
    fn times<T: Scalar>(a: T, b: T) -> [T = T::ZERO] { a * b }
    fn over<T: Scalar>(a: T, b: T) -> [T = T::ZERO] { a.quotient(b) }
    fn negated<T: Scalar>(a: T) -> [T = T::ZERO] { -a }
    fn conj<T: Scalar>(a: T) -> [T = T::ZERO] { a.conj() }
    fn scaled<T: Scalar>(a: T, factor: T::Real) -> [T = T::ZERO] { a.scale(factor) }
    fn from_reals<T: Scalar>(a: T::Real) -> [T = T::ZERO] { T::from_real(a) }
    fn real_parts<T: Scalar>(a: T) -> [T::Real = T::ZERO.re()] { a.re() }
    fn squares<T: Scalar>(a: T) -> [T::Real = T::ZERO.re()] { a.abs_squared() }
    /// `|re| + |im|`, which is near the modulus and needs no root.
    fn sizes<T: Scalar>(a: T) -> [T::Real = T::ZERO.re()] {
        if T::IS_COMPLEX { a.re().abs() + a.im().abs() } else { a.re().abs() }
    }
    /// `a / |a|`, with 1 for what is zero or not finite.
    fn signs<T: Scalar>(a: T) -> [T = T::ONE] {
        if a == T::ZERO || !a.is_finite() { T::ONE } else { T::from_parts(a.re() / a.abs(), a.im() / a.abs()) }
    }
    fn roots<R: Real>(a: R) -> [R = R::ZERO] { a.sqrt() }
    fn exceeds<R: Real>(a: R, b: R) -> [bool = false] { a > b }
    fn are_zero<T: Scalar>(a: T) -> [bool = false] { a == T::ZERO }
    fn are_finite<T: Scalar>(a: T) -> [bool = true] { a.is_finite() }
    /// `a`, unless `b` is greater. So a NaN in `b` is passed over.
    fn greater<R: Real>(a: R, b: R) -> [R = R::ZERO] { if b > a { b } else { a } }
    fn lesser<R: Real>(a: R, b: R) -> [R = R::ZERO] { if b < a { b } else { a } }
    /// `a`, with 1 for 0.
    fn as_divisors<T: Scalar>(a: T) -> [T = T::ONE] { if a == T::ZERO { T::ONE } else { a } }
}

#[kernel::function]
pub(crate) fn conj_if<T: Scalar, const W: usize>(conjugates: bool, a: [T; W]) -> [T; W] {
    if T::IS_COMPLEX && conjugates { conj(a) } else { a }
}

#[kernel::function]
pub(crate) fn any<const W: usize>(mask: [bool; W]) -> bool {
    let mut found = false;
    for k in 0..lanes::<W>() {
        found |= lane(&mask, k);
    }
    found
}
