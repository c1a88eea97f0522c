//! The real and complex types of arithmetic.

use std::fmt::LowerExp;
use std::iter::Sum;
use std::ops::{DivAssign, Neg};

use bytemuck::Pod;
use num_complex::Complex;

use crate::element::{SortKey, Summand};
use crate::language::methods;
use crate::language::number::Number;

/// What arithmetic is done in: `f32`, `f64`, `Complex32` and `Complex64`.
///
/// ```
/// use krylith::prelude::*;
///
/// fn rayleigh<T: Scalar>(a: T, x: T) -> T {
///     (x.conj() * a * x).quotient(T::from_real(x.abs_squared()))
/// }
/// assert_eq!(rayleigh(3.0_f32, 2.0), 3.0);
/// ```
pub trait Scalar:
    Summand
    + Number<Magnitude = <Self as Scalar>::Real>
    + Pod
    + LowerExp
    + Sum
    + Neg<Output = Self>
    + DivAssign
{
    /// The type of the real and imaginary parts, and of norms.
    type Real: Real;
    /// The single-precision type of the same field.
    type Single: Scalar;

    /// The additive identity.
    const ZERO: Self;
    /// The multiplicative identity.
    const ONE: Self;
    /// Whether the type has an imaginary part.
    const IS_COMPLEX: bool;

    /// `re + i·im`. A real type ignores `im`.
    fn from_parts(re: Self::Real, im: Self::Real) -> Self;
    /// The nearest value to a real `f64`.
    fn from_f64(value: f64) -> Self;
    /// The real part.
    fn re(self) -> Self::Real;
    /// The imaginary part, zero for a real type.
    fn im(self) -> Self::Real;
    /// The complex conjugate.
    fn conj(self) -> Self;
    /// The modulus, without overflow or underflow on the way.
    fn abs(self) -> Self::Real;
    /// The squared modulus.
    fn abs_squared(self) -> Self::Real;
    /// `self / divisor`. Unlike complex `/`, it does not square the divisor, which may overflow.
    fn quotient(self, divisor: Self) -> Self;
    /// The principal square root.
    fn sqrt(self) -> Self;
    /// `e` to this power.
    fn exp(self) -> Self;
    /// The principal natural logarithm.
    fn ln(self) -> Self;
    /// Raises to an integer power.
    fn powi(self, exponent: i32) -> Self;
    /// Whether neither part is infinite or NaN.
    fn is_finite(self) -> bool;
    /// Whether either part is NaN.
    fn is_nan(self) -> bool;

    /// A real value as this type.
    #[inline]
    fn from_real(re: Self::Real) -> Self {
        Self::from_parts(re, <Self::Real as Scalar>::ZERO)
    }

    /// The product with a real factor.
    #[inline]
    fn scale(self, factor: Self::Real) -> Self {
        Self::from_parts(self.re() * factor, self.im() * factor)
    }
}

/// A real [`Scalar`]: `f32` or `f64`.
pub trait Real: Scalar<Real = Self> + SortKey {
    /// The distance from 1 to the next larger value.
    const EPSILON: Self;
    /// The smallest positive normal value.
    const MIN_POSITIVE: Self;
    /// The largest finite value.
    const MAX: Self;

    /// The same value as an `f64`.
    fn to_f64(self) -> f64;
    /// The greater, or the one that is not NaN.
    fn max(self, other: Self) -> Self;
    /// The lesser, or the one that is not NaN.
    fn min(self, other: Self) -> Self;
    /// `√(self² + other²)`, without overflow or underflow on the way.
    fn hypot(self, other: Self) -> Self;
}

/// A power of two near `value`, by which scaling is exact. It and its reciprocal are normal in `R`.
pub fn nearest_power_of_two<R: Real>(value: f64) -> f64 {
    let limit = -R::MIN_POSITIVE.to_f64().log2();
    2f64.powi(value.log2().round().clamp(-limit, limit) as i32)
}

macro_rules! scalars {
    ($($real:ident),*) => {$(
        impl Real for $real {
            const EPSILON: Self = $real::EPSILON;
            const MIN_POSITIVE: Self = $real::MIN_POSITIVE;
            const MAX: Self = $real::MAX;

            #[inline] fn to_f64(self) -> f64 { self.into() }
            #[inline] fn max(self, other: Self) -> Self { $real::max(self, other) }
            #[inline] fn min(self, other: Self) -> Self { $real::min(self, other) }
            #[inline] fn hypot(self, other: Self) -> Self { $real::hypot(self, other) }
        }

        impl Scalar for $real {
            type Real = Self;
            type Single = f32;

            const ZERO: Self = 0.0;
            const ONE: Self = 1.0;
            const IS_COMPLEX: bool = false;

            #[inline] fn from_parts(re: Self, _: Self) -> Self { re }
            #[inline] fn from_f64(value: f64) -> Self { value as Self }
            #[inline] fn re(self) -> Self { self }
            #[inline] fn im(self) -> Self { 0.0 }
            #[inline] fn conj(self) -> Self { self }
            #[inline] fn abs(self) -> Self { $real::abs(self) }
            #[inline] fn abs_squared(self) -> Self { self * self }
            #[inline] fn quotient(self, divisor: Self) -> Self { self / divisor }
            #[inline] fn sqrt(self) -> Self { $real::sqrt(self) }
            #[inline] fn exp(self) -> Self { $real::exp(self) }
            #[inline] fn ln(self) -> Self { $real::ln(self) }
            #[inline] fn powi(self, exponent: i32) -> Self { $real::powi(self, exponent) }
            #[inline] fn is_finite(self) -> bool { $real::is_finite(self) }
            #[inline] fn is_nan(self) -> bool { $real::is_nan(self) }
        }

        impl Scalar for Complex<$real> {
            type Real = $real;
            type Single = Complex<f32>;

            const ZERO: Self = Self::new(0.0, 0.0);
            const ONE: Self = Self::new(1.0, 0.0);
            const IS_COMPLEX: bool = true;

            #[inline] fn from_parts(re: $real, im: $real) -> Self { Self::new(re, im) }
            #[inline] fn from_f64(value: f64) -> Self { Self::new(value as $real, 0.0) }
            #[inline] fn re(self) -> $real { self.re }
            #[inline] fn im(self) -> $real { self.im }
            #[inline] fn conj(self) -> Self { Self::new(self.re, -self.im) }
            #[inline] fn abs(self) -> $real { self.re.hypot(self.im) }
            #[inline] fn abs_squared(self) -> $real { self.norm_sqr() }
            #[inline] fn sqrt(self) -> Self { methods::sqrt(self) }
            #[inline] fn exp(self) -> Self { methods::exp(self) }
            #[inline] fn ln(self) -> Self { methods::ln(self) }
            #[inline] fn powi(self, exponent: i32) -> Self { methods::powi(self, exponent) }
            #[inline] fn is_finite(self) -> bool { Complex::is_finite(self) }
            #[inline] fn is_nan(self) -> bool { Complex::is_nan(self) }

            // Smith's method: divide through by the larger part of the divisor.
            #[inline]
            fn quotient(self, divisor: Self) -> Self {
                let (a, b) = (self.re, self.im);
                let (c, d) = (divisor.re, divisor.im);
                if c.abs() >= d.abs() {
                    let ratio = d / c;
                    Self::new(a + b * ratio, b - a * ratio).unscale(c + d * ratio)
                } else {
                    let ratio = c / d;
                    Self::new(a * ratio + b, b * ratio - a).unscale(c * ratio + d)
                }
            }
        }
    )*};
}

scalars!(f32, f64);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn generic_code_has_the_usual_functions() {
        fn is_consistent<T: Scalar>(mut x: T) -> bool {
            let errors = [x.sqrt().powi(2) - x, x.ln().exp() - x].map(T::abs);
            x /= T::from_real(x.re().hypot(x.im()));
            errors[0].max(errors[1]).to_f64() < 1e-5 && (x.abs().to_f64() - 1.0).abs() < 1e-6
        }
        assert!(is_consistent(2.5f32) && is_consistent(Complex::new(-3.0f64, 4.0)));
        assert_eq!(
            [Real::min(f64::NAN, 2.0), Real::min(1.0, 2.0), Real::max(1.0, 2.0)],
            [2.0, 1.0, 2.0]
        );
    }

    #[test]
    fn complex_quotient_survives_extreme_magnitudes() {
        for size in [1.0, 2f32.powi(100), 2f32.powi(-100)] {
            for divisor in [Complex::new(4.0 * size, 2.0 * size), Complex::new(size, -2.0 * size)] {
                let factor = Complex::new(3.0, -1.0);
                assert_eq!((factor * divisor).quotient(divisor), factor);
            }
        }
    }
}
