//! Passes over all elements of a panel. A crew shares out its rows.

use krylith_core::{Element, Real, Scalar, kernel};

use crate::engine::crew::{Crew, greatest, sync, total};
use crate::engine::pack::*;
use crate::engine::panel::{Panel, get, set, single};
use crate::engine::sum::{add, empty_sum, value_of};
use crate::status::{NOT_FINITE, have_failed, require};

/// `a` becomes `value` times the identity.
#[kernel::function]
pub(crate) unsafe fn set_diagonal<T: Scalar, const W: usize>(crew: Crew, value: T, a: Panel<T, W>) {
    for i in (crew.rank..a.rows).step_by(crew.size) {
        for j in 0..a.cols {
            set(a, i, j, [if i == j { value } else { T::ZERO }; W]);
        }
    }
    sync(crew);
}

/// `y` may be `x` itself.
#[kernel::function]
pub(crate) unsafe fn copy<T: Scalar, const W: usize>(
    crew: Crew,
    conjugates: bool,
    x: Panel<T, W>,
    y: Panel<T, W>,
) {
    for i in (crew.rank..x.rows).step_by(crew.size) {
        for j in 0..x.cols {
            set(y, i, j, conj_if(conjugates, get(x, i, j)));
        }
    }
    sync(crew);
}

#[kernel::function]
pub(crate) unsafe fn scale<T: Scalar, const W: usize>(crew: Crew, alpha: [T; W], x: Panel<T, W>) {
    for i in (crew.rank..x.rows).step_by(crew.size) {
        for j in 0..x.cols {
            set(x, i, j, times(alpha, get(x, i, j)));
        }
    }
    sync(crew);
}

/// `y += α·x`.
#[kernel::function]
pub(crate) unsafe fn axpy<T: Scalar, const W: usize>(
    crew: Crew,
    alpha: [T; W],
    x: Panel<T, W>,
    y: Panel<T, W>,
) {
    for i in (crew.rank..x.rows).step_by(crew.size) {
        for j in 0..x.cols {
            set(y, i, j, plus(get(y, i, j), times(alpha, get(x, i, j))));
        }
    }
    sync(crew);
}

/// `Σ conj(x)·y`.
#[kernel::function]
pub(crate) unsafe fn dot<T: Scalar, const W: usize>(
    crew: Crew,
    x: Panel<T, W>,
    y: Panel<T, W>,
) -> [T; W] {
    let mut sum = empty_sum::<T, W>();
    for i in (crew.rank..x.rows).step_by(crew.size) {
        for j in 0..x.cols {
            add(&mut sum, times(conj(get(x, i, j)), get(y, i, j)));
        }
    }
    total(crew, value_of(sum))
}

#[kernel::function]
pub(crate) fn within_range<R: Real, const W: usize>(size: [R; W]) -> [R; W] {
    lesser(greater([R::MIN_POSITIVE; W], size), [R::MIN_POSITIVE.recip(); W])
}

/// About the greatest modulus. It and its reciprocal are normal numbers.
#[kernel::function]
pub(crate) unsafe fn unit_of<T: Scalar, const W: usize>(
    crew: Crew,
    x: Panel<T, W>,
) -> [T::Real; W] {
    let mut largest = [T::ZERO.re(); W];
    for i in (crew.rank..x.rows).step_by(crew.size) {
        for j in 0..x.cols {
            largest = greater(largest, sizes(get(x, i, j)));
        }
    }
    within_range(greatest(crew, largest))
}

/// `√Σ|x|²`, free of overflow and underflow on the way.
#[kernel::function]
pub(crate) unsafe fn norm<T: Scalar, const W: usize>(crew: Crew, x: Panel<T, W>) -> [T::Real; W] {
    let unit = unit_of(crew, x);
    let factor = over([T::ONE.re(); W], unit);
    let mut sum = empty_sum::<T::Real, W>();
    for i in (crew.rank..x.rows).step_by(crew.size) {
        for j in 0..x.cols {
            add(&mut sum, squares(scaled(get(x, i, j), factor)));
        }
    }
    times(unit, roots(total(crew, value_of(sum))))
}

/// Exchanges row `k` of each problem with the one that `others` names. A crew shares out the
/// columns.
#[kernel::function]
pub(crate) unsafe fn swap_rows<T: Element, const W: usize>(
    crew: Crew,
    a: Panel<T, W>,
    k: usize,
    others: [i32; W],
) {
    for problem in 0..lanes::<W>() {
        let own = single(a, problem);
        let other = lane(&others, problem) as usize;
        for j in (crew.rank..a.cols).step_by(crew.size) {
            let (upper, lower) = (get(own, k, j), get(own, other, j));
            set(own, k, j, lower);
            set(own, other, j, upper);
        }
    }
    sync(crew);
}

/// Fails each problem whose `x` is not finite.
#[kernel::function]
pub(crate) unsafe fn require_finite<T: Scalar, const W: usize>(
    crew: Crew,
    so_far: [u32; W],
    x: Panel<T, W>,
) -> [u32; W] {
    let mut zeros = [T::ZERO; W];
    for i in (crew.rank..x.rows).step_by(crew.size) {
        for j in 0..x.cols {
            zeros = plus(zeros, minus(get(x, i, j), get(x, i, j)));
        }
    }
    require(so_far, are_zero(total(crew, zeros)), NOT_FINITE)
}

/// [`require_finite`], which also fills `x` with NaN for every problem that has failed, so that
/// nobody can take it for a result.
#[kernel::function]
pub(crate) unsafe fn conclude<T: Scalar, const W: usize>(
    crew: Crew,
    so_far: [u32; W],
    x: Panel<T, W>,
) -> [u32; W] {
    let codes = require_finite(crew, so_far, x);
    if any(have_failed(codes)) {
        let nan = T::ZERO.re() / T::ZERO.re();
        for i in (crew.rank..x.rows).step_by(crew.size) {
            for j in 0..x.cols {
                set(
                    x,
                    i,
                    j,
                    select(have_failed(codes), [T::from_parts(nan, nan); W], get(x, i, j)),
                );
            }
        }
    }
    sync(crew);
    codes
}

/// A count as a real number.
#[kernel::function(unsafe(device = "return (R)(u32)count;"))]
pub(crate) fn counted<R: Real>(count: usize) -> R {
    R::from_f64(f64::from(count as u32))
}

/// The rounding error of a sum of `terms` numbers, over the sum of their sizes.
#[kernel::function]
pub(crate) fn rounding<R: Real>(terms: usize) -> R {
    R::EPSILON * counted::<R>(terms)
}

/// The usual relative error of the terms of a pivot, after so many steps of an elimination. It is
/// no bound, which would refuse too much.
#[kernel::function]
pub(crate) fn inherited_rounding<R: Real>(steps: usize) -> R {
    rounding::<R>(8 * steps.min(32))
}

/// Element `k` of a fixed vector between ½ and 1, which has no pattern that a null vector could be
/// orthogonal to.
#[kernel::function]
pub(crate) fn uneven<R: Real>(k: usize) -> R {
    let mixed = (k as u32 + 1).wrapping_mul(0x9e37_79b9);
    let drawn = (mixed ^ (mixed >> 15)).wrapping_mul(0x85eb_ca6b) >> 12;
    R::ONE - counted::<R>(drawn as usize) * R::from_f64(0.5 / 1_048_576.0)
}
