//! Solves and products with each problem's triangle, and its inverse.

use krylith_core::{Diagonal, Op, Result, Scalar, Side, Space, Triangle, kernel};

use super::ensure_square;
use crate::algorithms::elements::{conclude, scale, set_diagonal};
use crate::algorithms::triangular::*;
use crate::engine::PACK;
use crate::engine::crew::{Crews, crew_of};
use crate::engine::panel::ALL;
use crate::engine::stack::{Stack, panel_of};
use crate::status::report;
use crate::{Batch, Statuses};

const SOLVE: u32 = 0;
const MULTIPLY: u32 = 1;
const INVERT: u32 = 2;

#[kernel]
fn batched_triangle<T: Scalar>(
    item: usize,
    crews: Crews,
    task: u32,
    form: Triangular,
    alpha: T,
    a: Stack<T>,
    b: Stack<T>,
    statuses: Stack<u32>,
) {
    let (problem, crew) = crew_of(item, crews);
    let (a, b) = (panel_of(a, problem), panel_of(b, problem));
    // SAFETY: see the parent module.
    unsafe {
        if alpha == T::ZERO {
            set_diagonal(crew, T::ZERO, b);
            return;
        }
        if alpha != T::ONE {
            scale(crew, [alpha; PACK], b);
        }
        if task == MULTIPLY {
            apply_triangle(crew, form, a, b);
            return;
        }
        let mut codes = check_diagonal(form, a);
        if task == SOLVE {
            substitute(crew, form, ALL, a, b);
            codes = conclude(crew, codes, b);
        } else {
            invert_triangle(crew, form, a);
            codes = conclude_triangle(crew, form, codes, a);
        }
        report(crew, statuses, problem, codes);
    }
}

fn ensure_operands<S: Space, T: Scalar>(
    operation: &str,
    side: Side,
    a: &Batch<S, T>,
    b: &Batch<S, T>,
) -> Result<()> {
    ensure_square(operation, a)?;
    let shape = if side == Side::Left { (a.rows(), b.cols()) } else { (b.rows(), a.cols()) };
    a.ensure_partner(operation, ("B", b), shape)
}

/// `B = α·op(A)⁻¹·B`, or on the right `α·B·op(A)⁻¹`, for each problem. One that fails gets NaN.
pub fn trsm<S: Space, T: Scalar>(
    alpha: T,
    side: Side,
    op: Op,
    triangle: Triangle,
    diagonal: Diagonal,
    a: &Batch<S, T>,
    b: &mut Batch<S, T>,
) -> Result<Statuses<S>> {
    ensure_operands("trsm", side, a, b)?;
    let mut statuses = Statuses::new("trsm", a.space(), a.count())?;
    let form = Triangular::new(op, triangle, diagonal).on(side);
    let codes = statuses.codes.stack_mut();
    a.launch(batched_triangle(a.crews(), SOLVE, form, alpha, a.stack(), b.stack_mut(), codes))?;
    Ok(statuses)
}

/// `x = op(A)⁻¹·x`, for each problem. One that fails gets NaN.
pub fn trsv<S: Space, T: Scalar>(
    op: Op,
    triangle: Triangle,
    diagonal: Diagonal,
    a: &Batch<S, T>,
    x: &mut Batch<S, T>,
) -> Result<Statuses<S>> {
    trsm(T::ONE, Side::Left, op, triangle, diagonal, a, x)
}

/// `B = α·op(A)·B`, or on the right `α·B·op(A)`, for each problem.
pub fn trmm<S: Space, T: Scalar>(
    alpha: T,
    side: Side,
    op: Op,
    triangle: Triangle,
    diagonal: Diagonal,
    a: &Batch<S, T>,
    b: &mut Batch<S, T>,
) -> Result<()> {
    ensure_operands("trmm", side, a, b)?;
    let form = Triangular::new(op, triangle, diagonal).on(side);
    a.launch(batched_triangle(
        a.crews(),
        MULTIPLY,
        form,
        alpha,
        a.stack(),
        b.stack_mut(),
        a.absent(),
    ))
}

/// Inverts each problem's triangle in place, and leaves the other alone. One that fails gets NaN.
pub fn trtri<S: Space, T: Scalar>(
    triangle: Triangle,
    diagonal: Diagonal,
    a: &mut Batch<S, T>,
) -> Result<Statuses<S>> {
    ensure_square("trtri", a)?;
    let mut statuses = Statuses::new("trtri", a.space(), a.count())?;
    let form = Triangular::new(Op::Plain, triangle, diagonal);
    let codes = statuses.codes.stack_mut();
    let kernel =
        batched_triangle(a.crews(), INVERT, form, T::ONE, a.stack_mut(), a.absent(), codes);
    a.launch(kernel).map(|()| statuses)
}
