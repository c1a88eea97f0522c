//! `A = L·Lᴴ`, dense or within a band of `width` diagonals below the main one. Only the lower
//! triangle is read and written.

use krylith_core::{Scalar, kernel};

use super::elements::inherited_rounding;
use super::triangular::{LOWER, LOWER_ADJOINT, substitute};
use crate::engine::crew::{Crew, sync};
use crate::engine::pack::*;
use crate::engine::panel::{ALL, Panel, get, look_ahead, set};
use crate::status::{DONE, INDEFINITE, NOT_FINITE, at_column, require};

/// Finds each column from those before it. Whatever is not finite reaches a pivot.
#[kernel::function]
pub(crate) unsafe fn factorise<T: Scalar, const W: usize>(
    crew: Crew,
    width: usize,
    a: Panel<T, W>,
) -> [u32; W] {
    let mut codes = [DONE; W];
    for k in 0..a.rows {
        if width == ALL {
            look_ahead(a, k);
        }
        let terms = k.min(width);
        let mut taken = [T::ZERO.re(); W];
        for m in k - terms..k {
            taken = plus(taken, squares(get(a, k, m)));
        }
        let pivot = minus(real_parts(get(a, k, k)), taken);
        let noise = times([inherited_rounding::<T::Real>(k); W], taken);
        codes = require(codes, are_finite(pivot), NOT_FINITE);
        codes = require(codes, exceeds(pivot, noise), at_column(INDEFINITE, k));
        let root = roots(pivot);
        let reciprocal = over([T::ONE.re(); W], root);
        for i in (k + 1 + crew.rank..a.rows.min(k + 1 + width)).step_by(crew.size) {
            let mut x = get(a, i, k);
            for m in i - i.min(width)..k {
                x = minus(x, times(get(a, i, m), conj(get(a, k, m))));
            }
            set(a, i, k, scaled(x, reciprocal));
        }
        sync(crew);
        if crew.rank == 0 {
            set(a, k, k, from_reals::<T, W>(root));
        }
    }
    sync(crew);
    codes
}

/// Overwrites `b` with the solution, from the factor.
#[kernel::function]
pub(crate) unsafe fn solve<T: Scalar, const W: usize>(
    crew: Crew,
    width: usize,
    a: Panel<T, W>,
    b: Panel<T, W>,
) {
    substitute(crew, LOWER, width, a, b);
    substitute(crew, LOWER_ADJOINT, width, a, b);
}
