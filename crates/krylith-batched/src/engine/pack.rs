//! Arithmetic on the same element of several problems.
//!
//! No lane sees another. Where problems would branch apart, all compute both ways and [`select`] picks, so each has the bits that it has alone.

use krylith_core::kernel::Value;
use krylith_core::{Real, Scalar, kernel};

/// How many lanes of a pack are in use. A GPU's compiler drops the others.
#[kernel::function(unsafe(device = "return (void)W, 1;"))]
pub(crate) fn lanes<const W: usize>() -> usize {
    W
}

/// Defines functions of packs by what they do to one lane. `$filler` is for the lanes that are not in use.
macro_rules! lanewise {
    ($lane:ident; $($(#[$doc:meta])* fn $name:ident<$type:ident: $bound:ident>($($parameters:tt)*)
        -> [$output:ty = $filler:expr] { $($body:tt)* })*) => {$(
        $(#[$doc])*
        #[kernel::function]
        pub(crate) fn $name<$type: $bound, const W: usize>($($parameters)*) -> [$output; W] {
            let mut result = [$filler; W];
            for $lane in 0..lanes::<W>() {
                result[$lane] = $($body)*;
            }
            result
        }
    )*};
}

lanewise! { k;
    fn select<V: Value>(mask: [bool; W], yes: [V; W], no: [V; W]) -> [V = no[0]] {
        if mask[k] { yes[k] } else { no[k] }
    }
    fn plus<T: Scalar>(a: [T; W], b: [T; W]) -> [T = T::ZERO] { a[k] + b[k] }
    fn minus<T: Scalar>(a: [T; W], b: [T; W]) -> [T = T::ZERO] { a[k] - b[k] }
    fn times<T: Scalar>(a: [T; W], b: [T; W]) -> [T = T::ZERO] { a[k] * b[k] }
    fn over<T: Scalar>(a: [T; W], b: [T; W]) -> [T = T::ZERO] { a[k].quotient(b[k]) }
    fn negated<T: Scalar>(a: [T; W]) -> [T = T::ZERO] { -a[k] }
    fn conj<T: Scalar>(a: [T; W]) -> [T = T::ZERO] { a[k].conj() }
    fn conj_if<T: Scalar>(conjugates: bool, a: [T; W]) -> [T = T::ZERO] {
        if conjugates { a[k].conj() } else { a[k] }
    }
    fn scaled<T: Scalar>(a: [T; W], factor: [T::Real; W]) -> [T = T::ZERO] { a[k].scale(factor[k]) }
    fn from_reals<T: Scalar>(a: [T::Real; W]) -> [T = T::ZERO] { T::from_real(a[k]) }
    fn real_parts<T: Scalar>(a: [T; W]) -> [T::Real = T::ZERO.re()] { a[k].re() }
    fn squares<T: Scalar>(a: [T; W]) -> [T::Real = T::ZERO.re()] { a[k].abs_squared() }
    /// `|re| + |im|`, which is near the modulus and needs no root.
    fn sizes<T: Scalar>(a: [T; W]) -> [T::Real = T::ZERO.re()] {
        if T::IS_COMPLEX { a[k].re().abs() + a[k].im().abs() } else { a[k].re().abs() }
    }
    fn roots<R: Real>(a: [R; W]) -> [R = R::ZERO] { a[k].sqrt() }
    fn exceeds<R: Real>(a: [R; W], b: [R; W]) -> [bool = false] { a[k] > b[k] }
    fn are_zero<T: Scalar>(a: [T; W]) -> [bool = false] { a[k] == T::ZERO }
    fn are_finite<T: Scalar>(a: [T; W]) -> [bool = true] { a[k].is_finite() }
    /// `a`, unless `b` is greater. So a NaN in `b` is passed over.
    fn greater<R: Real>(a: [R; W], b: [R; W]) -> [R = R::ZERO] { if b[k] > a[k] { b[k] } else { a[k] } }
    fn lesser<R: Real>(a: [R; W], b: [R; W]) -> [R = R::ZERO] { if b[k] < a[k] { b[k] } else { a[k] } }
    /// `a`, with 1 for 0.
    fn as_divisors<T: Scalar>(a: [T; W]) -> [T = T::ONE] { if a[k] == T::ZERO { T::ONE } else { a[k] } }
}

#[kernel::function]
pub(crate) fn any<const W: usize>(mask: [bool; W]) -> bool {
    let mut found = false;
    for k in 0..lanes::<W>() {
        found |= mask[k];
    }
    found
}
