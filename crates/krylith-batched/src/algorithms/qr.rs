//! Householder's QR, and least squares by it.
//!
//! `Q = H₀·H₁⋯`, where `Hₖ = I − τₖ·v·vᴴ`. Each `v` is 1 in row `k`, and is stored below that. A
//! panel of pivots that has no rows means that no columns are exchanged.

use krylith_core::{Real, Scalar, kernel};

use super::elements::{
    conclude, copy, norm, require_finite, rounding, scale, set_diagonal, swap_rows, uneven,
};
use super::triangular::{LOWER, UPPER, UPPER_ADJOINT, substitute};
use crate::engine::crew::{ALONE, Crew, sync};
use crate::engine::pack::*;
use crate::engine::panel::*;
use crate::engine::sum::{add, sum_from, value_of};
use crate::status::{DONE, SINGULAR, at_column, have_failed, require};

/// `b −= τ·v·vᴴ·b`, perhaps with `v` conjugated. A crew shares out the columns.
#[kernel::function]
unsafe fn reflect<T: Scalar, const W: usize>(
    crew: Crew,
    tau: [T; W],
    conjugates: bool,
    v: Panel<T, W>,
    b: Panel<T, W>,
) {
    for j in (crew.rank..b.cols).step_by(crew.size) {
        let mut product = sum_from(get(b, 0, j));
        for i in 1..b.rows {
            add(&mut product, times(conj_if(!conjugates, get(v, i, 0)), get(b, i, j)));
        }
        let along = times(tau, value_of(product));
        set(b, 0, j, minus(get(b, 0, j), along));
        for i in 1..b.rows {
            set(b, i, j, minus(get(b, i, j), times(conj_if(conjugates, get(v, i, 0)), along)));
        }
    }
    sync(crew);
}

/// Overwrites a column with the real number that `Hᴴ` leaves of it, above `v`. Returns `τ`.
#[kernel::function]
unsafe fn make_reflection<T: Scalar, const W: usize>(crew: Crew, x: Panel<T, W>) -> [T; W] {
    let mut length = norm(crew, x);
    let mut unit = [T::ONE.re(); W];
    // Subnormal numbers have too few digits to give an orthogonal reflection. Dependent columns
    // shrink to them.
    let is_tiny =
        exceeds([<T::Real as Real>::MIN_POSITIVE / <T::Real as Real>::EPSILON; W], length);
    if any(is_tiny) {
        unit = select(is_tiny, [<T::Real as Real>::EPSILON * <T::Real as Real>::EPSILON; W], unit);
        sync(crew);
        for i in (crew.rank..x.rows).step_by(crew.size) {
            set(x, i, 0, scaled(get(x, i, 0), over([T::ONE.re(); W], unit)));
        }
        sync(crew);
        length = norm(crew, x);
    }
    let first = get(x, 0, 0);
    let is_positive = exceeds(real_parts(first), [T::ZERO.re(); W]);
    let image = from_reals::<T, W>(select(is_positive, negated(length), length));
    let divisor = as_divisors(minus(first, image));
    sync(crew);
    for i in (crew.rank..x.rows).step_by(crew.size) {
        set(x, i, 0, if i == 0 { scaled(image, unit) } else { over(get(x, i, 0), divisor) });
    }
    sync(crew);
    over(minus(image, first), as_divisors(image))
}

/// The first of the columns from `k` on that is the longest below row `k`. Lengths are computed
/// afresh, since updating them loses digits.
#[kernel::function]
unsafe fn best_column<T: Scalar, const W: usize>(crew: Crew, a: Panel<T, W>, k: usize) -> [i32; W] {
    let mut best = [k as i32; W];
    let mut longest = [T::ZERO.re(); W];
    for j in k..a.cols {
        let length = norm(crew, column(a, k, j));
        (best, longest) =
            (select(exceeds(length, longest), [j as i32; W], best), greater(longest, length));
    }
    best
}

/// Overwrites `a` with `R` and the reflections. `taus` is a column for the shorter side. Step `k`
/// exchanges column `k` with column `pivots[k]`.
#[kernel::function]
pub(crate) unsafe fn factorise<T: Scalar, const W: usize>(
    crew: Crew,
    a: Panel<T, W>,
    taus: Panel<T, W>,
    pivots: Panel<i32, W>,
) -> [u32; W] {
    for k in 0..taus.rows {
        if pivots.rows > 0 {
            let columns = best_column(crew, a, k);
            if crew.rank == 0 {
                set(pivots, k, 0, columns);
            }
            sync(crew);
            swap_rows(crew, transposed(a), k, columns);
        }
        let tau = make_reflection(crew, column(a, k, k));
        if crew.rank == 0 {
            set(taus, k, 0, tau);
        }
        reflect(crew, conj(tau), false, column(a, k, k), rest(a, k, k + 1));
    }
    require_finite(crew, require_finite(crew, [DONE; W], taus), a)
}

/// Overwrites `b` with `Q·b`, where `Q` may be transposed, conjugated or both.
#[kernel::function]
pub(crate) unsafe fn apply_q<T: Scalar, const W: usize>(
    crew: Crew,
    [transposes, conjugates]: [bool; 2],
    a: Panel<T, W>,
    taus: Panel<T, W>,
    b: Panel<T, W>,
) {
    for step in 0..taus.rows {
        let k = if transposes { step } else { taus.rows - 1 - step };
        let tau = conj_if(conjugates, get(taus, k, 0));
        reflect(crew, tau, transposes != conjugates, column(a, k, k), rest(b, k, 0));
    }
}

/// Sets to zero all of `a` but the rows of `R` whose diagonal exceeds `tolerance` times the first,
/// and the other rows of `c`. Returns their number.
#[kernel::function]
unsafe fn truncate<T: Scalar, const W: usize>(
    crew: Crew,
    tolerance: T::Real,
    a: Panel<T, W>,
    c: Panel<T, W>,
) -> [i32; W] {
    let least = times([tolerance; W], sizes(get(a, 0, 0)));
    let zeros = [T::ZERO; W];
    let (mut ranks, mut is_kept) = ([0i32; W], [true; W]);
    for k in 0..a.rows {
        is_kept = select(is_kept, exceeds(sizes(get(a, k, k)), least), is_kept);
        ranks = select(is_kept, [k as i32 + 1; W], ranks);
        sync(crew);
        for j in (crew.rank..a.cols).step_by(crew.size) {
            set(a, k, j, if j < k { zeros } else { select(is_kept, get(a, k, j), zeros) });
        }
        for j in (crew.rank..c.cols).step_by(crew.size) {
            set(c, k, j, select(is_kept, get(c, k, j), zeros));
        }
    }
    sync(crew);
    ranks
}

/// Sets `x` to the shortest of the least-squares solutions, from pivoted factors, and returns the
/// ranks. It overwrites `a`, `taus` and `b`.
///
/// A second factorisation `Rᵀ = Z·T`, in place, leaves `Tᵀ·y = Qᴴ·b` and `x = conj(Z)·y`.
#[kernel::function]
pub(crate) unsafe fn solve_shortest<T: Scalar, const W: usize>(
    crew: Crew,
    tolerance: T::Real,
    [a, taus, b, x]: [Panel<T, W>; 4],
    pivots: Panel<i32, W>,
) -> [i32; W] {
    let k = taus.rows;
    set_diagonal(crew, T::ZERO, x);
    if k == 0 {
        return [0; W];
    }
    apply_q(crew, [true, true], a, taus, b);
    let (r, y) = (block(a, [0, 0], [k, a.cols]), block(x, [0, 0], [k, x.cols]));
    copy(crew, false, block(b, [0, 0], [k, b.cols]), y);
    let ranks = truncate(crew, tolerance, r, y);
    factorise(crew, transposed(r), taus, block(pivots, [0, 0], [0, 1]));
    for i in (crew.rank..k).step_by(crew.size) {
        set(r, i, i, as_divisors(get(r, i, i)));
    }
    sync(crew);
    substitute(crew, LOWER, ALL, block(r, [0, 0], [k, k]), y);
    apply_q(crew, [false, true], transposed(r), taus, x);
    for i in (0..k).rev() {
        swap_rows(crew, x, i, get(pivots, i, 0));
    }
    ranks
}

/// Multiplies each element of the column `x` by the length of that column of the triangle `r`.
#[kernel::function]
unsafe fn scale_by_lengths<T: Scalar, const W: usize>(crew: Crew, r: Panel<T, W>, x: Panel<T, W>) {
    for k in (crew.rank..r.cols).step_by(crew.size) {
        set(x, k, 0, scaled(get(x, k, 0), norm(ALONE, block(r, [0, k], [k + 1, 1]))));
    }
    sync(crew);
}

/// Fails each problem whose columns, scaled to length 1, have a singular value within the rounding
/// errors of the factorisation. `work` is a column.
///
/// The determinant of the scaled `R` is at most `√e` times its least singular value. Where that
/// bound leaves a doubt, inverse iteration estimates the value.
#[kernel::function]
pub(crate) unsafe fn require_independent<T: Scalar, const W: usize>(
    crew: Crew,
    so_far: [u32; W],
    a: Panel<T, W>,
    work: Panel<T, W>,
) -> [u32; W] {
    const SOLVES: usize = 4;
    let n = a.cols;
    let ones = [T::ONE.re(); W];
    let mut codes = so_far;
    let r = block(a, [0, 0], [n, n]);
    let noise = [rounding::<T::Real>(a.rows + 2); W];
    let margin = [rounding::<T::Real>(4 * (a.rows + 2)); W];
    let (mut determinant, mut least, mut weakest) = (ones, ones, [SINGULAR; W]);
    for k in 0..n {
        let sine = over(sizes(get(r, k, k)), norm(crew, block(r, [0, k], [k + 1, 1])));
        codes = require(codes, exceeds(sine, margin), at_column(SINGULAR, k));
        weakest = select(exceeds(least, sine), [at_column(SINGULAR, k); W], weakest);
        (determinant, least) = (times(determinant, sine), lesser(least, sine));
    }
    let suspects = select(have_failed(codes), [false; W], exceeds(margin, determinant));
    if !any(suspects) {
        return codes;
    }
    for k in (crew.rank..n).step_by(crew.size) {
        set(work, k, 0, [T::from_real(uneven::<T::Real>(k)); W]);
    }
    sync(crew);
    let mut length = norm(crew, work);
    for step in 0..SOLVES {
        let is_adjoint = step % 2 == 0;
        scale(crew, from_reals::<T, W>(over(ones, length)), work);
        if is_adjoint {
            scale_by_lengths(crew, r, work);
        }
        substitute(crew, if is_adjoint { UPPER_ADJOINT } else { UPPER }, ALL, r, work);
        if !is_adjoint {
            scale_by_lengths(crew, r, work);
        }
        length = norm(crew, work);
    }
    sync(crew);
    select(select(exceeds(ones, times(noise, length)), [false; W], suspects), weakest, codes)
}

/// Overwrites the first rows of `b` with the least-squares solution, for a matrix that is not wide.
#[kernel::function]
pub(crate) unsafe fn solve<T: Scalar, const W: usize>(
    crew: Crew,
    codes: [u32; W],
    [a, taus, b]: [Panel<T, W>; 3],
    pivots: Panel<i32, W>,
) -> [u32; W] {
    let n = a.cols;
    let x = block(b, [0, 0], [n, b.cols]);
    apply_q(crew, [true, true], a, taus, b);
    substitute(crew, UPPER, ALL, block(a, [0, 0], [n, n]), x);
    for k in (0..pivots.rows).rev() {
        swap_rows(crew, x, k, get(pivots, k, 0));
    }
    conclude(crew, codes, b)
}
