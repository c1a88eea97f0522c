//! Norms that neither overflow nor underflow, nor lose a NaN.

use std::ops::Range;

use krylith_core::algorithm::nearest_power_of_two;
use krylith_core::backend::{Blocks, Work};
use krylith_core::summation::{RUN, fold_runs};
use krylith_core::{Real, Scalar};
use pulp::Simd;

use super::Native;
use super::blas1::pass;
use crate::simd::{Lanes, Pack, vector_sweep, vectorized};

/// The larger of two moduli, or NaN if either is.
#[inline(always)]
fn larger<R: Real>(a: R, b: R) -> R {
    if b > a || b.is_nan() { b } else { a }
}

/// `|x|`, or NaN if either part is: `hypot` would answer infinity for `∞ + NaN·i`.
#[inline(always)]
fn modulus<T: Scalar>(x: T) -> T::Real {
    if T::IS_COMPLEX && x.is_nan() { x.re() + x.im() } else { x.abs() }
}

impl<A: Simd> Native<A> {
    /// Folds the moduli with `combine`, in enough independent lanes for the compiler to vectorise.
    #[inline(always)]
    fn fold_moduli<T: Scalar>(
        &self,
        x: &[T],
        combine: impl Fn(T::Real, T::Real) -> T::Real + Copy + Sync,
    ) -> T::Real {
        const LANES: usize = 32;
        let blocks = Blocks::new(x.len());
        let zero = <T::Real as Scalar>::ZERO;
        let total_of = |run: Range<usize>| {
            vectorized!(self.simd, {
                let (groups, rest) = x[run].as_chunks::<LANES>();
                let mut lanes = [zero; LANES];
                for group in groups {
                    for (lane, &x) in lanes.iter_mut().zip(group) {
                        *lane = combine(*lane, modulus(x));
                    }
                }
                lanes.into_iter().chain(rest.iter().copied().map(modulus)).fold(zero, combine)
            })
        };
        let task = |number| match T::IS_SINGLE {
            true => fold_runs(blocks.range(number), LANES * RUN, total_of, combine),
            false => total_of(blocks.range(number)),
        };
        self.team.reduce(blocks.count(), Work(x.len() / 4), task, combine).unwrap_or(zero)
    }

    pub(super) fn sum_of_moduli<T: Scalar>(&self, x: &[T]) -> T::Real {
        self.fold_moduli(x, |a, b| a + b)
    }

    pub(super) fn largest_modulus<T: Scalar>(&self, x: &[T]) -> T::Real {
        self.fold_moduli(x, larger)
    }

    /// One pass, unless the sum of squares leaves the range in which it is accurate.
    pub(super) fn euclidean_norm<R: Real + Lanes>(&self, x: &[R]) -> R {
        let [squares] = pass!(self, [], [x], [], [sum] => *sum = x.mul_add(x, *sum));
        // Each square that underflowed lost less than `MIN_POSITIVE·EPSILON`.
        let accurate_from = R::MIN_POSITIVE * R::from_f64(x.len() as f64);
        if squares.is_nan() || (squares.is_finite() && squares >= accurate_from) {
            return squares.sqrt();
        }
        let largest = self.largest_modulus(x);
        if largest == R::ZERO || !largest.is_finite() {
            return largest;
        }
        let scale = R::from_f64(nearest_power_of_two::<R>(largest.to_f64()).recip());
        let [squares] =
            pass!(self, [scale], [x], [], [sum] => *sum = (scale * x).mul_add(scale * x, *sum));
        squares.sqrt() / scale
    }
}
