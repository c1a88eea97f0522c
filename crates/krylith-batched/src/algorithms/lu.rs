//! Gaussian elimination, dense or within a band. A panel of pivots that has no rows means that no
//! rows are exchanged.

use krylith_core::{Scalar, kernel};

use super::elements::{copy, set_diagonal, swap_rows};
use super::triangular::{UNIT_LOWER, UPPER, invert_triangle, substitute};
use crate::engine::crew::{Crew, sync};
use crate::engine::pack::*;
use crate::engine::panel::*;
use crate::status::{DONE, NOT_FINITE, require};

/// The first of the rows `k..end` whose element in column `k` is the largest.
#[kernel::function]
unsafe fn best_row<T: Scalar, const W: usize>(a: Panel<T, W>, k: usize, end: usize) -> [i32; W] {
    let mut best = [k as i32; W];
    let mut largest = sizes(get(a, k, k));
    for i in k + 1..end {
        let size = sizes(get(a, i, k));
        (best, largest) =
            (select(exceeds(size, largest), [i as i32; W], best), greater(largest, size));
    }
    best
}

/// Overwrites `a` with `L` and `U`. Step `k` exchanges row `k` with row `pivots[k]`, and so `band`
/// must have room for the fill. Within a band the earlier multipliers stay where they are, since
/// they would leave it.
///
/// Whatever is not finite reaches a pivot, unless the band has no lower part. Whether the factors
/// are singular is for [`condition`](super::condition) to say.
#[kernel::function]
pub(crate) unsafe fn factorise<T: Scalar, const W: usize>(
    crew: Crew,
    band: Band,
    a: Panel<T, W>,
    pivots: Panel<i32, W>,
) -> [u32; W] {
    let n = a.rows;
    let is_dense = band.lower == ALL;
    let mut codes = [DONE; W];
    for k in 0..n {
        let (end_row, end_col) = (n.min(k + 1 + band.lower), n.min(k + 1 + band.upper));
        if is_dense {
            look_ahead(a, k);
        }
        if pivots.rows > 0 {
            let rows = best_row(a, k, end_row);
            let first = if is_dense { 0 } else { k };
            if crew.rank == 0 {
                set(pivots, k, 0, rows);
            }
            sync(crew);
            swap_rows(crew, block(a, [0, first], [n, end_col - first]), k, rows);
        }
        let pivot = get(a, k, k);
        for j in k..if band.lower == 0 { end_col } else { k + 1 } {
            codes = require(codes, are_finite(get(a, k, j)), NOT_FINITE);
        }
        let divisor = as_divisors(pivot);
        for i in (k + 1 + crew.rank..end_row).step_by(crew.size) {
            set(a, i, k, over(get(a, i, k), divisor));
        }
        sync(crew);
        for i in k + 1..end_row {
            let multiplier = get(a, i, k);
            for j in (k + 1 + crew.rank..end_col).step_by(crew.size) {
                set(a, i, j, minus(get(a, i, j), times(multiplier, get(a, k, j))));
            }
        }
        sync(crew);
    }
    codes
}

/// Overwrites `b` with the solution, from the factors.
#[kernel::function]
pub(crate) unsafe fn solve<T: Scalar, const W: usize>(
    crew: Crew,
    band: Band,
    a: Panel<T, W>,
    pivots: Panel<i32, W>,
    b: Panel<T, W>,
) {
    let takes_turns = band.lower != ALL && pivots.rows > 0;
    for k in 0..pivots.rows {
        swap_rows(crew, b, k, get(pivots, k, 0));
        if takes_turns {
            for i in (k + 1 + crew.rank..a.rows.min(k + 1 + band.lower)).step_by(crew.size) {
                for j in 0..b.cols {
                    set(b, i, j, minus(get(b, i, j), times(get(a, i, k), get(b, k, j))));
                }
            }
            sync(crew);
        }
    }
    if !takes_turns {
        substitute(crew, UNIT_LOWER, band.lower, a, b);
    }
    substitute(crew, UPPER, band.upper, a, b);
}

/// Overwrites dense factors with the matrix's inverse, by solving `X·L = U⁻¹`. `work` is a column.
#[kernel::function]
pub(crate) unsafe fn invert<T: Scalar, const W: usize>(
    crew: Crew,
    a: Panel<T, W>,
    pivots: Panel<i32, W>,
    work: Panel<T, W>,
) {
    invert_triangle(crew, UPPER, a);
    for k in (0..a.rows).rev() {
        copy(crew, false, column(a, k + 1, k), column(work, k + 1, 0));
        set_diagonal(crew, T::ZERO, column(a, k + 1, k));
        for i in (crew.rank..a.rows).step_by(crew.size) {
            let mut x = get(a, i, k);
            for j in k + 1..a.rows {
                x = minus(x, times(get(a, i, j), get(work, j, 0)));
            }
            set(a, i, k, x);
        }
        sync(crew);
    }
    for k in (0..pivots.rows).rev() {
        swap_rows(crew, transposed(a), k, get(pivots, k, 0));
    }
}
