//! The methods of values. In a kernel `x.sqrt()` is `sqrt(x)` from here, whatever traits are in
//! scope, so generic code has them all and no other method can be mistaken for one.

#![allow(missing_docs, reason = "each is the method of its name, in `std`, `Scalar` or `Stream`")]

use super::fault::{Cause, Checked};
use super::number::{Integer, Number, Ordered, truncated, word};
use super::operators::{self, product, sum};
use crate::random::Stream;
use crate::{Real, Scalar, SourceIndex};

/// Calls the method of `f32` or of `f64`, whichever `R` is. The conversions are exact, and compile
/// to nothing.
macro_rules! in_precision {
    ($method:ident($($x:expr),*): $real:ty) => {
        <$real>::from_f64(match size_of::<$real>() {
            4 => f32::$method($($x.to_f64() as f32),*).into(),
            _ => f64::$method($($x.to_f64()),*),
        })
    };
}

macro_rules! real {
    ($($name:ident($($x:ident),*))*) => {$(
        #[inline(always)]
        pub fn $name<R: Real>($($x: R),*) -> R {
            in_precision!($name($($x),*): R)
        }
    )*};
}

real! {
    acos(x) acosh(x) asin(x) asinh(x) atan(x) atan2(y, x) atanh(x) cbrt(x) ceil(x) copysign(x, sign) exp2(x)
    exp_m1(x) floor(x) fract(x) hypot(x, y) ln_1p(x) log10(x) log2(x) powf(x, y) round(x) round_ties_even(x)
    tan(x) tanh(x) trunc(x)
}

macro_rules! scalar {
    ($($name:ident = |$re:ident, $im:ident| $complex:expr;)*) => {$(
        #[inline(always)]
        pub fn $name<T: Scalar>(z: T) -> T {
            let ($re, $im) = (z.re(), z.im());
            let (re, im) = if T::IS_COMPLEX { $complex } else { (in_precision!($name($re): T::Real), $im) };
            T::from_parts(re, im)
        }
    )*};
}

macro_rules! part {
    ($method:ident($x:expr)) => {
        in_precision!($method($x): T::Real)
    };
}

scalar! {
    exp = |re, im| exponential(re, im);
    ln = |re, im| (part!(ln(hypot(re, im))), atan2(im, re));
    sin = |re, im| (part!(sin(re)) * part!(cosh(im)), part!(cos(re)) * part!(sinh(im)));
    cos = |re, im| (part!(cos(re)) * part!(cosh(im)), -part!(sin(re)) * part!(sinh(im)));
    sinh = |re, im| (part!(sinh(re)) * part!(cos(im)), part!(cosh(re)) * part!(sin(im)));
    cosh = |re, im| (part!(cosh(re)) * part!(cos(im)), part!(sinh(re)) * part!(sin(im)));
    sqrt = |re, im| principal_root(re, im);
}

/// With C99's special values, which the plain formula would make NaNs of.
#[inline(always)]
fn exponential<R: Real>(re: R, im: R) -> (R, R) {
    match in_precision!(exp(re): R) {
        size if im == R::ZERO => (size, im),
        size if size == R::ZERO && is_infinite(re) && !im.is_finite() => (size, size),
        size => (size * in_precision!(cos(im): R), size * in_precision!(sin(im): R)),
    }
}

/// The larger part comes from a sum of positive terms, and the other from their product, so nothing
/// cancels.
#[inline(always)]
fn principal_root<R: Real>(re: R, im: R) -> (R, R) {
    if is_infinite(im) {
        return (abs(im), im);
    }
    let half = R::from_f64(0.5);
    let larger = Scalar::sqrt(half * abs(re) + half * hypot(re, im));
    let smaller = if larger == R::ZERO { larger } else { half * abs(im) / larger };
    if re >= R::ZERO { (larger, copysign(smaller, im)) } else { (smaller, copysign(larger, im)) }
}

/// `a·b + c`, with one rounding for real numbers, and two for each part of a complex one.
#[inline(always)]
pub fn mul_add<T: Scalar>(a: T, b: T, c: T) -> T {
    let fused = |a: T::Real, b: T::Real, c: T::Real| in_precision!(mul_add(a, b, c): T::Real);
    let (re, im) = (fused(a.re(), b.re(), c.re()), fused(a.im(), b.re(), c.im()));
    match T::IS_COMPLEX {
        true => T::from_parts(fused(-a.im(), b.im(), re), fused(a.re(), b.im(), im)),
        false => T::from_real(re),
    }
}

#[inline(always)]
fn by_squaring<T: Number>(mut base: T, mut exponent: u32) -> T {
    let mut power = T::MULTIPLICATIVE_IDENTITY;
    while exponent != 0 {
        power = if exponent % 2 == 1 { product(power, base) } else { power };
        (base, exponent) = (product(base, base), exponent / 2);
    }
    power
}

macro_rules! functions {
    ($(<$($generic:ident: $bound:path),*> $functions:tt)*) => {
        $(functions!(@each [$($generic: $bound),*] $functions);)*
    };
    (@each $generics:tt { $($name:ident $parameters:tt -> $output:ty = $body:expr;)* }) => {
        $(functions!(@one $generics $name $parameters -> $output = $body);)*
    };
    (@one [$($generics:tt)*] $name:ident $parameters:tt -> $output:ty = $body:expr) => {
        #[inline(always)]
        pub fn $name<$($generics)*> $parameters -> $output {
            $body
        }
    };
}

const fn width<I>() -> u32 {
    8 * size_of::<I>() as u32
}

/// An integer's own bits, with zeros above them.
#[inline(always)]
fn own_bits<I: Integer>(x: I) -> u64 {
    word(x) & u64::MAX >> (64 - width::<I>())
}

#[inline(always)]
fn quotient_and_remainder<I: Integer>(a: I, b: I) -> Checked<(I, I)> {
    Ok((operators::divide(a, b)?.unwrap_or(a), operators::remainder(a, b)?.unwrap_or(a)))
}

functions! {
    <T: Number> {
        abs(x: T) -> T::Magnitude = T::magnitude_of(x);
    }
    <T: Scalar> {
        abs_squared(z: T) -> T::Real = z.abs_squared();
        arg(z: T) -> T::Real = atan2(z.im(), z.re());
        conj(z: T) -> T = z.conj();
        im(z: T) -> T::Real = z.im();
        is_finite(z: T) -> bool = z.is_finite();
        is_infinite(z: T) -> bool = !z.is_finite() && !z.is_nan();
        is_nan(z: T) -> bool = z.is_nan();
        norm(z: T) -> T::Real = z.abs();
        norm_sqr(z: T) -> T::Real = z.abs_squared();
        powi(z: T, n: i32) -> T = match by_squaring(z, n.unsigned_abs()) {
            power if n < 0 => recip(power),
            power => power,
        };
        quotient(a: T, b: T) -> T = a.quotient(b);
        re(z: T) -> T::Real = z.re();
        recip(z: T) -> T = T::ONE.quotient(z);
        scale(z: T, factor: T::Real) -> T = z.scale(factor);
        scalar(stream: Stream, position: u64) -> T = stream.scalar(position);
    }
    <T: Ordered> {
        // A NaN gives way to a number, and of two equal values the first is kept.
        max(a: T, b: T) -> T = if b > a || is_unordered(a) { b } else { a };
        min(a: T, b: T) -> T = if b < a || is_unordered(a) { b } else { a };
        clamp(x: T, low: T, high: T) -> Checked<T> =
            Cause::Bounds.unless(low <= high).map(|()| if x < low { low } else if x > high { high } else { x });
        signum(x: T) -> T = match (T::default(), T::MULTIPLICATIVE_IDENTITY) {
            _ if is_unordered(x) || T::integer_to_word(x) == Some(0) => x,
            (zero, one) if T::has_minus_sign(x) => zero - one,
            (_, one) => one,
        };
        rem_euclid(a: T, b: T) -> Checked<T> = operators::remainder(a, b).map(|rest| {
            let rest = rest.unwrap_or_else(|| a % b);
            if rest < T::default() { sum(rest, abs(b)) } else { rest }
        });
    }
    <I: Integer> {
        count_ones(x: I) -> u32 = own_bits(x).count_ones();
        leading_zeros(x: I) -> u32 = own_bits(x).leading_zeros() - (64 - width::<I>());
        trailing_zeros(x: I) -> u32 = own_bits(x).trailing_zeros().min(width::<I>());
        rotate_left(x: I, n: u32) -> I =
            truncated(own_bits(x) << (n % width::<I>()) | own_bits(x) >> (n.wrapping_neg() % width::<I>()));
        rotate_right(x: I, n: u32) -> I = rotate_left(x, n.wrapping_neg());
        pow(x: I, n: u32) -> I = by_squaring(x, n);
        wrapping_add(a: I, b: I) -> I = sum(a, b);
        wrapping_sub(a: I, b: I) -> I = truncated(word(a).wrapping_sub(word(b)));
        wrapping_mul(a: I, b: I) -> I = product(a, b);
        wrapping_neg(a: I) -> I = wrapping_sub(I::ZERO, a);
        saturating_add(a: I, b: I) -> I = match (sum(a, b), b < I::ZERO) {
            (result, falls) if (result < a) == falls => result,
            (_, falls) => I::EXTREMES[usize::from(!falls)],
        };
        saturating_sub(a: I, b: I) -> I = match (wrapping_sub(a, b), b < I::ZERO) {
            (result, rises) if (result > a) == rises => result,
            (_, rises) => I::EXTREMES[usize::from(rises)],
        };
        div_ceil(a: I, b: I) -> Checked<I> = quotient_and_remainder(a, b).map(|(whole, rest)| {
            if rest != I::ZERO && (rest < I::ZERO) == (b < I::ZERO) { sum(whole, I::ONE) } else { whole }
        });
        div_euclid(a: I, b: I) -> Checked<I> = quotient_and_remainder(a, b).map(|(whole, rest)| {
            if rest < I::ZERO { wrapping_sub(whole, signum(b)) } else { whole }
        });
    }
    <R: Real> {
        to_f64(x: R) -> f64 = x.to_f64();
    }
    <J: SourceIndex> {
        to_usize(index: J) -> usize = index.to_usize();
    }
    <F: Bits> {
        to_bits(x: F) -> F::Word = bytemuck::cast(x);
    }
    <> {
        below(stream: Stream, position: u64, bound: usize) -> usize = stream.below(position, bound);
        bits(stream: Stream, position: u64) -> u64 = stream.bits(position);
        fork(stream: Stream, key: u64) -> Stream = stream.fork(key);
        unit(stream: Stream, position: u64) -> f64 = stream.unit(position);
    }
}

#[inline(always)]
pub(crate) fn is_unordered<T: Ordered>(x: T) -> bool {
    x.partial_cmp(&x).is_none()
}

pub trait Bits: Real {
    type Word: bytemuck::Pod;
}

impl Bits for f32 {
    type Word = u32;
}

impl Bits for f64 {
    type Word = u64;
}
