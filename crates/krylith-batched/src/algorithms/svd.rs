//! Singular values by one-sided Jacobi rotations (Hestenes, 1958), which find even small ones to
//! many digits, until the square of their share of the largest underflows.

use krylith_core::{Real, Scalar, kernel};

use super::elements::*;
use super::qr;
use crate::engine::crew::{Crew, sync, total};
use crate::engine::pack::*;
use crate::engine::panel::*;
use crate::engine::sum::{add, empty_sum, value_of};
use crate::status::{DONE, NOT_CONVERGED, require};

/// Whether two columns with these squared lengths, and this size of their product, are to be
/// rotated. Squares that may have underflowed say nothing.
#[kernel::function]
fn are_askew<R: Real>([left, right]: [R; 2], product: R, rows: usize) -> bool {
    let tolerance = R::EPSILON * counted::<R>(rows + 3).sqrt();
    (left.min(right) > R::MIN_POSITIVE / R::EPSILON)
        & (product > tolerance * left.sqrt() * right.sqrt())
}

/// The cosine and the sine that make them orthogonal.
#[kernel::function]
fn rotation<T: Scalar>([left, right]: [T::Real; 2], product: T) -> (T::Real, T) {
    let one = T::ONE.re();
    let gap = right - left;
    let size = product.re().abs() + product.im().abs();
    let unit = gap.abs().max(size);
    let gap = gap / unit;
    let twice = (product + product).quotient(T::from_real(unit));
    let tangent = twice.scale(one / (gap + (gap * gap + twice.abs_squared()).sqrt().copysign(gap)));
    let cosine = one / (one + tangent.abs_squared()).sqrt();
    (cosine, tangent.scale(cosine))
}

#[kernel::function]
unsafe fn rotate<T: Scalar, const W: usize>(
    crew: Crew,
    a: Panel<T, W>,
    [p, q]: [usize; 2],
    mask: [bool; W],
    cosine: [T::Real; W],
    sine: [T; W],
) {
    for i in (crew.rank..a.rows).step_by(crew.size) {
        let (x, y) = (get(a, i, p), get(a, i, q));
        set(a, i, p, select(mask, minus(scaled(x, cosine), times(conj(sine), y)), x));
        set(a, i, q, select(mask, plus(scaled(y, cosine), times(sine, x)), y));
    }
}

/// Rotates each pair of columns of `a` that needs it, and of `v` alike. Returns whether none did.
/// Each thread keeps to its own rows, so none waits.
#[kernel::function]
unsafe fn sweep<T: Scalar, const W: usize>(
    crew: Crew,
    a: Panel<T, W>,
    v: Panel<T, W>,
) -> [bool; W] {
    let zeros = [T::ZERO.re(); W];
    let mut is_settled = [true; W];
    for q in 1..a.cols {
        for p in 0..q {
            let [mut left, mut right] = [empty_sum::<T::Real, W>(); 2];
            let mut product = empty_sum::<T, W>();
            for i in (crew.rank..a.rows).step_by(crew.size) {
                let (x, y) = (get(a, i, p), get(a, i, q));
                add(&mut left, squares(x));
                add(&mut right, squares(y));
                add(&mut product, times(conj(x), y));
            }
            let (left, right) = (total(crew, value_of(left)), total(crew, value_of(right)));
            let product = total(crew, value_of(product));
            let size = sizes(product);
            let (mut mask, mut cosine, mut sine) = ([false; W], zeros, product);
            for k in 0..lanes::<W>() {
                mask[k] = are_askew([left[k], right[k]], size[k], a.rows);
                (cosine[k], sine[k]) = rotation([left[k], right[k]], product[k]);
            }
            if any(mask) {
                is_settled = select(mask, [false; W], is_settled);
                rotate(crew, a, [p, q], mask, cosine, sine);
                rotate(crew, v, [p, q], mask, cosine, sine);
            }
        }
    }
    is_settled
}

/// Puts the columns' lengths into `values`, and all into falling order.
#[kernel::function]
unsafe fn sort_columns<T: Scalar, const W: usize>(
    crew: Crew,
    a: Panel<T, W>,
    v: Panel<T, W>,
    values: Panel<T::Real, W>,
) {
    for j in 0..a.cols {
        let length = norm(crew, column(a, 0, j));
        if crew.rank == 0 {
            set(values, j, 0, length);
        }
    }
    sync(crew);
    for k in 0..a.cols {
        let mut best = [k as i32; W];
        let mut longest = get(values, k, 0);
        for j in k + 1..a.cols {
            let length = get(values, j, 0);
            (best, longest) =
                (select(exceeds(length, longest), [j as i32; W], best), greater(longest, length));
        }
        sync(crew);
        swap_rows(crew, values, k, best);
        swap_rows(crew, transposed(a), k, best);
        swap_rows(crew, transposed(v), k, best);
    }
}

/// `A = U·diag(values)·Vᴴ`, where `U` and `V` have a column for the shorter side, or else no rows.
/// It overwrites `a`, and `work`, which is such a column.
///
/// The rotated columns are `U·diag(values)`. `U` is taken from their QR, so that it is orthonormal
/// also where they vanish.
#[kernel::function]
pub(crate) unsafe fn decompose<T: Scalar, const W: usize>(
    crew: Crew,
    [a, u, v, work]: [Panel<T, W>; 4],
    values: Panel<T::Real, W>,
    no_pivots: Panel<i32, W>,
) -> [u32; W] {
    const MOST_SWEEPS: usize = 60;
    // Of `Aᵀ = U·Σ·Vᴴ`, the factors are the conjugates of `A`'s, in the other order.
    let is_wide = a.rows < a.cols;
    let (a, u, v) = if is_wide { (transposed(a), v, u) } else { (a, u, v) };
    let codes = require_finite(crew, [DONE; W], a);
    let unit = unit_of(crew, a);
    scale(crew, from_reals::<T, W>(over([T::ONE.re(); W], unit)), a);
    set_diagonal(crew, T::ONE, v);
    let mut is_settled = [false; W];
    let mut sweeps = 0;
    while sweeps < MOST_SWEEPS && any(select(is_settled, [false; W], [true; W])) {
        (is_settled, sweeps) = (sweep(crew, a, v), sweeps + 1);
    }
    sync(crew);
    sort_columns(crew, a, v, values);
    scale(crew, unit, values);
    if u.rows > 0 {
        qr::factorise(crew, a, work, no_pivots);
        set_diagonal(crew, T::ONE, u);
        for j in (crew.rank..a.cols).step_by(crew.size) {
            let is_negative = exceeds([T::ZERO.re(); W], real_parts(get(a, j, j)));
            set(u, j, j, select(is_negative, [-T::ONE; W], [T::ONE; W]));
        }
        sync(crew);
        qr::apply_q(crew, [false, false], a, work, u);
        copy(crew, is_wide, u, u);
        copy(crew, is_wide, v, v);
    }
    let codes = conclude(crew, require(codes, is_settled, NOT_CONVERGED), values);
    conclude(crew, conclude(crew, codes, u), v)
}
