//! Whether the factors of LU or Cholesky are singular to working precision.
//!
//! Rounding changes each element of `A = L·U` by about `ε·|L|·|U|`. A change of that size can make
//! `A` singular if `ε·κ` is near 1, where `κ` is the spectral radius of `|A⁻¹|·|L|·|U|` (Bauer,
//! 1963). Scaling rows or columns does not change `κ`.
//!
//! One pass over the factors gives an upper bound on `κ`. Only a problem that the bound leaves
//! *suspect* pays for an estimate, which takes two to six solves.

use krylith_core::kernel::Value;
use krylith_core::{Real, Scalar, kernel};

use super::elements::{counted, inherited_rounding, set_diagonal, swap_rows, uneven};
use super::triangular::{UPPER_ADJOINT, substitute};
use super::{cholesky, lu};
use crate::engine::crew::{Crew, greatest, least_code, product, sync, total};
use crate::engine::pack::*;
use crate::engine::panel::*;
use crate::status::{INDEFINITE, SINGULAR, at_column, require};

/// The `ε·κ` from which a matrix counts as singular. That of an exactly singular matrix is 2 or
/// more.
const LIMIT: f64 = 0.5;

/// What a factorisation has left, and who works on it.
#[derive(Clone, Copy, Value)]
#[repr(C)]
pub(crate) struct Factors<T, const W: usize> {
    crew: Crew,
    a: Panel<T, W>,
    band: Band,
    /// The row exchanges that lie between the columns of `L`, as they do within a band.
    pivots: Panel<i32, W>,
    /// If true, `L` has its diagonal stored and `U` is `Lᴴ`.
    is_cholesky: bool,
}

#[kernel::function]
pub(crate) fn factors_of<T: Scalar, const W: usize>(
    crew: Crew,
    is_cholesky: bool,
    band: Band,
    a: Panel<T, W>,
    pivots: Panel<i32, W>,
) -> Factors<T, W> {
    let steps = if band.lower == ALL { 0 } else { pivots.rows };
    Factors { crew, a, band, pivots: block(pivots, [0, 0], [steps, pivots.cols]), is_cholesky }
}

/// The problems whose bound on `κ` does not show them regular.
///
/// Write `A = L·D·U` with unit triangles. Let `cₖ` and `rₖ` be the sums of the moduli in column `k`
/// of `L` and in row `k` of `U`, without the diagonal. No element of `A⁻¹` exceeds
/// `Π max(1, cₖ)·max(1, rₖ) · Σ 1/|dₖ|`, and the elements of `|L|·|D|·|U|` add up to
/// `Σ (1 + cₖ)·|dₖ|·(1 + rₖ)`.
#[kernel::function]
pub(crate) unsafe fn are_suspect<T: Scalar, const W: usize>(factors: Factors<T, W>) -> [bool; W] {
    let (crew, a, band) = (factors.crew, factors.a, factors.band);
    let (zeros, ones) = ([T::ZERO.re(); W], [T::ONE.re(); W]);
    let (mut growth, mut reciprocals, mut terms) = (ones, zeros, zeros);
    for k in (crew.rank..a.rows).step_by(crew.size) {
        let mut pivot = sizes(get(a, k, k));
        let (mut below, mut beside) = (zeros, zeros);
        let mut reciprocal = over(ones, pivot);
        for i in k + 1..a.rows.min(k + 1 + band.lower) {
            below = plus(below, sizes(get(a, i, k)));
        }
        if factors.is_cholesky {
            (below, pivot) = (times(below, reciprocal), times(pivot, pivot));
            (beside, reciprocal) = (below, times(reciprocal, reciprocal));
        } else {
            for j in k + 1..a.rows.min(k + 1 + band.upper) {
                beside = plus(beside, sizes(get(a, k, j)));
            }
            beside = times(beside, reciprocal);
        }
        growth = times(growth, times(greater(ones, below), greater(ones, beside)));
        reciprocals = plus(reciprocals, reciprocal);
        terms = plus(terms, times(pivot, times(plus(ones, below), plus(ones, beside))));
    }
    // The margin covers `sizes`, which overstates a complex pivot.
    let safe = <T::Real as Scalar>::from_f64(LIMIT / 8.0) / <T::Real as Real>::EPSILON;
    let bound = times(product(crew, growth), times(total(crew, reciprocals), total(crew, terms)));
    select(exceeds([safe; W], bound), [false; W], [true; W])
}

/// Fails each of the `suspects` of an LU at its first pivot that is no greater than the usual
/// rounding errors of the products that were taken from it.
#[kernel::function]
pub(crate) unsafe fn require_pivots<T: Scalar, const W: usize>(
    so_far: [u32; W],
    suspects: [bool; W],
    factors: Factors<T, W>,
) -> [u32; W] {
    let (crew, a, band) = (factors.crew, factors.a, factors.band);
    let mut codes = so_far;
    for k in (crew.rank..if any(suspects) { a.rows } else { 0 }).step_by(crew.size) {
        let terms = if factors.pivots.rows == 0 { k.min(band.lower).min(band.upper) } else { 0 };
        let unit = [inherited_rounding::<T::Real>(k); W];
        let mut noise = [T::ZERO.re(); W];
        for m in k - terms..k {
            noise = plus(noise, times(times(unit, sizes(get(a, k, m))), sizes(get(a, m, k))));
        }
        let passed = select(suspects, exceeds(sizes(get(a, k, k)), noise), [true; W]);
        codes = require(codes, passed, at_column(SINGULAR, k));
    }
    least_code(crew, codes)
}

/// Overwrites the column `x` with `|L|·|U|·|x|`.
#[kernel::function]
unsafe fn multiply_moduli<T: Scalar, const W: usize>(factors: Factors<T, W>, x: Panel<T, W>) {
    let (crew, a, band) = (factors.crew, factors.a, factors.band);
    let upper = transposed_if(factors.is_cholesky, a);
    for first in (0..a.rows).step_by(crew.size) {
        let k = first + crew.rank;
        let mut sum = [T::ZERO.re(); W];
        for j in k..a.rows.min(k + 1 + band.upper) {
            sum = plus(sum, times(sizes(get(upper, k, j)), sizes(get(x, j, 0))));
        }
        sync(crew);
        if k < a.rows {
            set(x, k, 0, from_reals::<T, W>(sum));
        }
    }
    sync(crew);
    for k in (0..a.rows).rev() {
        let own = get(x, k, 0);
        for i in (k + 1 + crew.rank..a.rows.min(k + 1 + band.lower)).step_by(crew.size) {
            set(x, i, 0, plus(get(x, i, 0), scaled(own, sizes(get(a, i, k)))));
        }
        sync(crew);
        if factors.is_cholesky && crew.rank == 0 {
            set(x, k, 0, scaled(own, sizes(get(a, k, k))));
        }
        sync(crew);
        if k < factors.pivots.rows {
            swap_rows(crew, x, k, get(factors.pivots, k, 0));
        }
    }
}

/// Overwrites the column `x` with `A⁻¹·x`, or with `A⁻ᴴ·x`.
#[kernel::function]
unsafe fn solve<T: Scalar, const W: usize>(
    factors: Factors<T, W>,
    is_adjoint: bool,
    x: Panel<T, W>,
) {
    let (crew, a, band) = (factors.crew, factors.a, factors.band);
    if factors.is_cholesky {
        cholesky::solve(crew, band.lower, a, x);
    } else if !is_adjoint {
        lu::solve(crew, band, a, factors.pivots, x);
    } else {
        substitute(crew, UPPER_ADJOINT, band.upper, a, x);
        for k in (0..a.rows).rev() {
            let mut own = if crew.rank == 0 { get(x, k, 0) } else { [T::ZERO; W] };
            for i in (k + 1 + crew.rank..a.rows.min(k + 1 + band.lower)).step_by(crew.size) {
                own = minus(own, times(conj(get(a, i, k)), get(x, i, 0)));
            }
            own = total(crew, own);
            if crew.rank == 0 {
                set(x, k, 0, own);
            }
            sync(crew);
            if k < factors.pivots.rows {
                swap_rows(crew, x, k, get(factors.pivots, k, 0));
            }
        }
    }
}

/// The root of pivot `k`. Measuring unknown `k` in its reciprocal keeps the estimate's vectors in
/// range.
#[kernel::function]
unsafe fn weight<T: Scalar, const W: usize>(factors: Factors<T, W>, k: usize) -> [T::Real; W] {
    let size = sizes(get(factors.a, k, k));
    if factors.is_cholesky { size } else { roots(size) }
}

/// Fails the `singular` problems, each at the pivot that is least beside the rest of its column of
/// `U`.
#[kernel::function]
unsafe fn refuse<T: Scalar, const W: usize>(
    so_far: [u32; W],
    singular: [bool; W],
    factors: Factors<T, W>,
) -> [u32; W] {
    let upper = transposed_if(factors.is_cholesky, factors.a);
    let kind = if factors.is_cholesky { INDEFINITE } else { SINGULAR };
    let mut codes = [kind; W];
    let mut most = [T::ZERO.re(); W];
    for k in 0..if any(singular) { upper.rows } else { 0 } {
        let mut above = [T::ZERO.re(); W];
        for i in k - k.min(factors.band.upper)..k {
            above = plus(above, sizes(get(upper, i, k)));
        }
        let ratio = over(above, sizes(get(upper, k, k)));
        codes = select(exceeds(ratio, most), [at_column(kind, k); W], codes);
        most = greater(most, ratio);
    }
    select(singular, codes, so_far)
}

/// Fails each of the `suspects` that is singular to working precision. None of them may have failed
/// before. `work` has two columns.
///
/// This is the power method on `|A⁻¹|·|L|·|U|`. A solve with `Aᴴ` finds the signs with which a
/// solve with `A` acts as `|A⁻¹|` does (Hager, 1984). The first round estimates a norm, which is no
/// less than `κ`; the later rounds remove what bad scaling has added to it.
#[kernel::function]
pub(crate) unsafe fn require_regular<T: Scalar, const W: usize>(
    so_far: [u32; W],
    suspects: [bool; W],
    factors: Factors<T, W>,
    work: Panel<T, W>,
) -> [u32; W] {
    const ROUNDS: usize = 3;
    if !any(suspects) {
        return so_far;
    }
    let (crew, n) = (factors.crew, factors.a.rows);
    let (x, y) = (column(work, 0, 0), column(work, 0, 1));
    let limit = [<T::Real as Scalar>::from_f64(LIMIT) / <T::Real as Real>::EPSILON; W];
    for k in (crew.rank..n).step_by(crew.size) {
        set(x, k, 0, from_reals::<T, W>(over([uneven::<T::Real>(k); W], weight(factors, k))));
    }
    let mut singular = suspects;
    let mut growth = [T::ONE.re(); W];
    let mut round = 0usize;
    while round < ROUNDS && any(singular) {
        let shrink = over([T::ONE.re(); W], growth);
        for k in (crew.rank..n).step_by(crew.size) {
            let own = scaled(get(x, k, 0), shrink);
            let unit = weight(factors, k);
            set(x, k, 0, own);
            set(y, k, 0, scaled(scaled(own, unit), unit));
        }
        sync(crew);
        multiply_moduli(factors, x);
        solve(factors, true, y);
        for k in (crew.rank..n).step_by(crew.size) {
            set(x, k, 0, times(signs(get(y, k, 0)), get(x, k, 0)));
        }
        sync(crew);
        solve(factors, false, x);
        growth = [T::ZERO.re(); W];
        for k in (crew.rank..n).step_by(crew.size) {
            let size = times(sizes(get(x, k, 0)), weight(factors, k));
            growth = select(are_finite(size), greater(growth, size), [<T::Real as Real>::MAX; W]);
        }
        growth = greatest(crew, growth);
        (singular, round) = (select(exceeds(limit, growth), [false; W], singular), round + 1);
    }
    refuse(so_far, singular, factors)
}

/// Fails each singular problem, for a dense matrix with one column of `work`, at the cost of a
/// solve for each row. Near a singular matrix `κ` is the trace of `|L|·|U|·|A⁻¹|`. The crew must
/// be one thread.
#[kernel::function]
pub(crate) unsafe fn require_regular_by_trace<T: Scalar, const W: usize>(
    so_far: [u32; W],
    suspects: [bool; W],
    factors: Factors<T, W>,
    work: Panel<T, W>,
) -> [u32; W] {
    let n = factors.a.rows;
    let mut trace = [T::ZERO.re(); W];
    for k in 0..if any(suspects) { n } else { 0 } {
        set_diagonal(factors.crew, T::ZERO, work);
        set(work, k, 0, [T::ONE; W]);
        solve(factors, false, work);
        multiply_moduli(factors, work);
        trace = plus(trace, real_parts(get(work, k, 0)));
    }
    // The trace of the identity is `n`.
    let limit =
        <T::Real as Scalar>::from_f64(LIMIT) / <T::Real as Real>::EPSILON + counted::<T::Real>(n);
    refuse(so_far, select(exceeds([limit; W], trace), [false; W], suspects), factors)
}
