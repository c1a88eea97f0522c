//! Solves and products with a triangle, and its inverse. Every form is turned into a lower triangle
//! on the left.

use krylith_core::kernel::Value;
use krylith_core::{Diagonal, Op, Scalar, Side, Triangle, kernel};

use super::elements::{conclude, require_finite, scale};
use crate::engine::crew::{Crew, sync};
use crate::engine::pack::*;
use crate::engine::panel::*;
use crate::status::{DONE, NOT_FINITE, SINGULAR, at_column, have_failed, require};

/// Which triangle of a matrix is meant, and how it is applied. Kernels take it as a parameter, or
/// as a constant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Value)]
#[repr(C)]
pub struct Triangular {
    is_upper: bool,
    is_unit: bool,
    transposes: bool,
    conjugates: bool,
    is_on_the_right: bool,
}

impl Triangular {
    /// `op` of that triangle, on the left. The triangle is named as it is stored, and the other is
    /// not read.
    pub const fn new(op: Op, triangle: Triangle, diagonal: Diagonal) -> Self {
        Self {
            is_upper: matches!(triangle, Triangle::Upper),
            is_unit: matches!(diagonal, Diagonal::Unit),
            transposes: matches!(op, Op::Transpose | Op::Adjoint),
            conjugates: matches!(op, Op::Conjugate | Op::Adjoint),
            is_on_the_right: false,
        }
    }

    /// Applies the triangle from the given side.
    #[must_use]
    pub const fn on(self, side: Side) -> Self {
        Self { is_on_the_right: matches!(side, Side::Right), ..self }
    }
}

pub(crate) const LOWER: Triangular = Triangular::new(Op::Plain, Triangle::Lower, Diagonal::Stored);
pub(crate) const UNIT_LOWER: Triangular =
    Triangular::new(Op::Plain, Triangle::Lower, Diagonal::Unit);
pub(crate) const UPPER: Triangular = Triangular::new(Op::Plain, Triangle::Upper, Diagonal::Stored);
pub(crate) const UPPER_ADJOINT: Triangular =
    Triangular::new(Op::Adjoint, Triangle::Upper, Diagonal::Stored);
pub(crate) const LOWER_ADJOINT: Triangular =
    Triangular::new(Op::Adjoint, Triangle::Lower, Diagonal::Stored);

/// The lower triangle that acts from the left on the second panel as `form` of `a` does on `b`.
#[kernel::function]
fn oriented<T: Scalar, const W: usize>(
    form: Triangular,
    a: Panel<T, W>,
    b: Panel<T, W>,
) -> (Panel<T, W>, Panel<T, W>) {
    let transposes = form.transposes != form.is_on_the_right;
    let (a, b) = (transposed_if(transposes, a), transposed_if(form.is_on_the_right, b));
    if form.is_upper != transposes { (turned(a), upside_down(b)) } else { (a, b) }
}

/// Fails each problem that has a zero on its diagonal, or something not finite.
#[kernel::function]
pub(crate) unsafe fn check_diagonal<T: Scalar, const W: usize>(
    form: Triangular,
    a: Panel<T, W>,
) -> [u32; W] {
    let mut codes = [DONE; W];
    for k in 0..if form.is_unit { 0 } else { a.rows } {
        codes = require(codes, are_finite(get(a, k, k)), NOT_FINITE);
        codes =
            require(codes, exceeds(sizes(get(a, k, k)), [T::ZERO.re(); W]), at_column(SINGULAR, k));
    }
    codes
}

/// Overwrites `b` with the solution. The triangle has `width` diagonals beside its main one.
#[kernel::function]
pub(crate) unsafe fn substitute<T: Scalar, const W: usize>(
    crew: Crew,
    form: Triangular,
    width: usize,
    a: Panel<T, W>,
    b: Panel<T, W>,
) {
    let (a, b) = oriented(form, a, b);
    for j in 0..b.cols {
        for k in 0..b.rows {
            let mut x = get(b, k, j);
            if !form.is_unit {
                x = over(x, conj_if(form.conjugates, get(a, k, k)));
            }
            for i in (k + 1 + crew.rank..b.rows.min(k + 1 + width)).step_by(crew.size) {
                set(b, i, j, minus(get(b, i, j), times(conj_if(form.conjugates, get(a, i, k)), x)));
            }
            sync(crew);
            if crew.rank == 0 {
                set(b, k, j, x);
            }
        }
    }
    sync(crew);
}

/// Overwrites `b` with the product.
#[kernel::function]
pub(crate) unsafe fn apply_triangle<T: Scalar, const W: usize>(
    crew: Crew,
    form: Triangular,
    a: Panel<T, W>,
    b: Panel<T, W>,
) {
    let (a, b) = oriented(form, a, b);
    for j in 0..b.cols {
        for k in (0..b.rows).rev() {
            let x = get(b, k, j);
            for i in (k + 1 + crew.rank..b.rows).step_by(crew.size) {
                set(b, i, j, plus(get(b, i, j), times(conj_if(form.conjugates, get(a, i, k)), x)));
            }
            sync(crew);
            if crew.rank == 0 && !form.is_unit {
                set(b, k, j, times(conj_if(form.conjugates, get(a, k, k)), x));
            }
            sync(crew);
        }
    }
}

/// Inverts a triangle in place, from its last column back. Only the triangle and the diagonal of
/// `form` count.
#[kernel::function]
pub(crate) unsafe fn invert_triangle<T: Scalar, const W: usize>(
    crew: Crew,
    form: Triangular,
    a: Panel<T, W>,
) {
    let a = transposed_if(form.is_upper, a);
    let mut lower = LOWER;
    lower.is_unit = form.is_unit;
    for k in (0..a.rows).rev() {
        let reciprocal = if form.is_unit { [T::ONE; W] } else { over([T::ONE; W], get(a, k, k)) };
        apply_triangle(crew, lower, rest(a, k + 1, k + 1), column(a, k + 1, k));
        scale(crew, negated(reciprocal), column(a, k + 1, k));
        if crew.rank == 0 && !form.is_unit {
            set(a, k, k, reciprocal);
        }
        sync(crew);
    }
}

/// [`conclude`], for a triangle.
#[kernel::function]
pub(crate) unsafe fn conclude_triangle<T: Scalar, const W: usize>(
    crew: Crew,
    form: Triangular,
    so_far: [u32; W],
    a: Panel<T, W>,
) -> [u32; W] {
    let a = transposed_if(form.is_upper, a);
    let skipped = form.is_unit as usize;
    let mut codes = so_far;
    for k in 0..a.rows {
        codes = require_finite(crew, codes, column(a, k + skipped, k));
    }
    for k in 0..if any(have_failed(codes)) { a.rows } else { 0 } {
        conclude(crew, codes, column(a, k + skipped, k));
    }
    codes
}

/// The side of `b` that meets the triangle.
#[kernel::function]
pub(crate) fn side_of<T: Scalar, const W: usize>(form: Triangular, b: Panel<T, W>) -> usize {
    if form.is_on_the_right { b.cols } else { b.rows }
}
