//! `exp` and `ln` out of operations that round alike everywhere. Unlike the platforms' own, they
//! have the same bits on every space, and the host vectorises `exp`. Both are within two units in
//! the last place.

use krylith_core::{Real, kernel};

/// Constants in the precision `R`, so that a kernel of `f32` computes nothing in `f64`.
pub trait Precision: Real {
    const IS_DOUBLE: bool;
    const MINUS_INFINITY: Self;
    const NOT_A_NUMBER: Self;
    /// Adding this rounds to an integer, which then stands in the low bits.
    const ROUNDER: Self;
    /// Beyond this size, `exp` is zero or infinite.
    const EXP_RANGE: Self;
    const LOG2_E: Self;
    const ROOT_OF_TWO: Self;
    /// `ln 2` in two parts, of which the first has so few bits that its multiples are exact.
    const LN_2_HEAD: Self;
    const LN_2_TAIL: Self;
    /// `1 / k!`.
    const TAYLOR: [Self; 14];
    /// `2 / (2k + 1)`.
    const ODD_SERIES: [Self; 11];

    /// `2ⁿ`, given `n + ROUNDER`.
    fn two_to_the(rounded: Self) -> Self;
    /// `⌊log₂ x⌋`, for a normal, positive `x`.
    fn binary_exponent(x: Self) -> Self;
}

macro_rules! precisions {
    ($($real:ident: $is_double:literal, $range:literal, $head:literal, $tail:literal;)*) => {$(
        impl Precision for $real {
            const IS_DOUBLE: bool = $is_double;
            const MINUS_INFINITY: Self = $real::NEG_INFINITY;
            const NOT_A_NUMBER: Self = $real::NAN;
            const ROUNDER: Self = 1.5 / $real::EPSILON;
            const EXP_RANGE: Self = $range;
            const LOG2_E: Self = std::$real::consts::LOG2_E;
            const ROOT_OF_TWO: Self = std::$real::consts::SQRT_2;
            const LN_2_HEAD: Self = $head;
            const LN_2_TAIL: Self = $tail;
            const TAYLOR: [Self; 14] = {
                let mut terms = [1.0; 14];
                let (mut factorial, mut k) = (1.0f64, 1);
                while k < 14 {
                    factorial *= k as f64;
                    terms[k] = (1.0 / factorial) as Self;
                    k += 1;
                }
                terms
            };
            const ODD_SERIES: [Self; 11] = {
                let mut terms = [0.0; 11];
                let mut k = 0;
                while k < 11 {
                    terms[k] = 2.0 / (2 * k + 1) as Self;
                    k += 1;
                }
                terms
            };

            #[inline(always)]
            fn binary_exponent(x: Self) -> Self {
                ((x.to_bits() >> ($real::MANTISSA_DIGITS - 1)) as i32 + 1 - $real::MAX_EXP) as Self
            }

            #[inline(always)]
            fn two_to_the(rounded: Self) -> Self {
                let exponent = rounded.to_bits() << ($real::MANTISSA_DIGITS - 1);
                Self::from_bits(exponent.wrapping_add(Self::to_bits(1.0)))
            }
        }
    )*};
}

precisions! {
    f32: false, 104.0, 0.693_359_4, -2.121_944_4e-4;
    f64: true, 746.0, 0.693_147_180_369_123_8, 1.908_214_929_270_587_7e-10;
}

#[kernel::function(unsafe(device = "
    if constexpr (sizeof(R) == 4) return with_bits<R>((u32)((bits_of(rounded) << 23) + 0x3f800000u));
    else return with_bits<R>(((u64)bits_of(rounded) << 52) + 0x3ff0000000000000ull);"))]
fn two_to_the<R: Precision>(rounded: R) -> R {
    R::two_to_the(rounded)
}

/// With `x = n·ln 2 + r`, this is `2ⁿ` times Taylor's series in `r`.
#[kernel::function]
pub(crate) fn exp<R: Precision>(x: R) -> R {
    // What vanishes is computed as `exp 0`, since processors are slow to underflow.
    let vanishes = x < -R::EXP_RANGE;
    let bounded = if x > R::EXP_RANGE { R::EXP_RANGE } else { x };
    let x = if vanishes { R::ZERO } else { bounded };
    let n = x * R::LOG2_E + R::ROUNDER - R::ROUNDER;
    let r = x - n * R::LN_2_HEAD - n * R::LN_2_TAIL;
    let c = R::TAYLOR;
    let mut tail = c[7];
    if R::IS_DOUBLE {
        tail += r * (c[8] + r * (c[9] + r * (c[10] + r * (c[11] + r * (c[12] + r * c[13])))));
    }
    tail = c[2] + r * (c[3] + r * (c[4] + r * (c[5] + r * (c[6] + r * tail))));
    // In two steps, since `2ⁿ` itself may be out of range.
    let half = n * c[2] + R::ROUNDER;
    let rest = n - (half - R::ROUNDER) + R::ROUNDER;
    let power = (R::ONE + (r + r * r * tail)) * two_to_the(half) * two_to_the(rest);
    if vanishes { R::ZERO } else { power }
}

#[kernel::function(unsafe(device = "
    if constexpr (sizeof(R) == 4) return R(i32(bits_of(x) >> 23) - 127);
    else return R(i32((u64)bits_of(x) >> 52) - 1023);"))]
fn binary_exponent<R: Precision>(x: R) -> R {
    R::binary_exponent(x)
}

/// `ln((1 + s) / (1 − s))`, for `|s| ≤ 0.172`.
#[kernel::function]
fn log_of_ratio<R: Precision>(s: R) -> R {
    let t = s * s;
    let c = R::ODD_SERIES;
    let mut tail = c[4];
    if R::IS_DOUBLE {
        tail += t * (c[5] + t * (c[6] + t * (c[7] + t * (c[8] + t * (c[9] + t * c[10])))));
    }
    c[0] * s + s * t * (c[1] + t * (c[2] + t * (c[3] + t * tail)))
}

/// For 0, for NaN, and for a positive `x` whose reciprocal is normal as well.
#[kernel::function]
pub(crate) fn ln<R: Precision>(x: R) -> R {
    let n = binary_exponent(x * R::ROOT_OF_TWO);
    let near_one = x * two_to_the(R::ROUNDER - n);
    let rest = log_of_ratio((near_one - R::ONE) / (near_one + R::ONE));
    if x == R::ZERO { R::MINUS_INFINITY } else { n * R::LN_2_HEAD + (n * R::LN_2_TAIL + rest) }
}

/// `−ln(1 − u)` for `u` in `[0, 1)`, as accurate for a tiny `u` as for any.
#[kernel::function]
pub(crate) fn exponential_quantile(u: f32) -> f32 {
    if u < 0.25 { log_of_ratio(u / (2.0 - u)) } else { -ln(1.0 - u) }
}

#[cfg(test)]
mod tests {
    use krylith_core::kernel::Function;

    use super::*;

    fn sweep(low: f64, high: f64) -> impl Iterator<Item = f64> {
        (0..=20_000).map(move |k| low + (high - low) * f64::from(k) / 20_000.0)
    }

    #[test]
    fn exp_is_within_two_units_over_its_whole_range() {
        let limits = [f64::NEG_INFINITY, f64::INFINITY, 0.0];
        for x in sweep(-800.0, 800.0).chain(sweep(-110.0, 110.0)).chain(limits) {
            let (double, single) = (exp.on_host()(x).unwrap(), exp.on_host()(x as f32).unwrap());
            assert!(double.to_bits().abs_diff(x.exp().to_bits()) <= 2, "{x}");
            assert!(single.to_bits().abs_diff((x as f32).exp().to_bits()) <= 2, "{x}");
        }
        assert!(exp.on_host()(f64::NAN).unwrap().is_nan());
        assert!(exp.on_host()(f32::NAN).unwrap().is_nan());
    }

    #[test]
    fn logarithms_are_within_two_units() {
        for x in sweep(-80.0, 80.0).chain(sweep(-1.0, 1.0)).map(|power| power.exp() as f32) {
            assert!(ln.on_host()(x).unwrap().to_bits().abs_diff(x.ln().to_bits()) <= 2, "{x}");
            let wide = f64::from(x) * 1.000_000_1;
            assert!(
                ln.on_host()(wide).unwrap().to_bits().abs_diff(wide.ln().to_bits()) <= 2,
                "{wide}"
            );
            if x < 1.0 {
                let found = exponential_quantile.on_host()(x).unwrap();
                let wanted = -(-x).ln_1p();
                assert!(found.to_bits().abs_diff(wanted.to_bits()) <= 2, "{x}");
            }
        }
        assert_eq!(ln.on_host()(0.0).unwrap(), f64::NEG_INFINITY);
        assert!(ln.on_host()(f32::NAN).unwrap().is_nan());
    }
}
