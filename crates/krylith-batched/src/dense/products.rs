//! Products of each problem's matrices.

use krylith_core::algorithm::try_gemm_batched;
use krylith_core::kernel::Value;
use krylith_core::{Layout, MatrixMut, MatrixRef, Op, Result, Scalar, Space, ensure, kernel};

use super::in_registers;
use crate::Batch;
use crate::algorithms::products::{Modes, multiply};
use crate::engine::crew::{Crews, crew_of};
use crate::engine::panel::transposed_if;
use crate::engine::stack::{Stack, panel_of};

#[derive(Clone, Copy, Value)]
#[repr(C)]
struct Ops {
    transposes: [bool; 2],
    modes: Modes,
}

#[kernel]
fn batched_gemm<T: Scalar>(
    item: usize,
    crews: Crews,
    coefficients: [T; 2],
    ops: Ops,
    a: Stack<T>,
    b: Stack<T>,
    c: Stack<T>,
) {
    let (problem, crew) = crew_of(item, crews);
    let a = transposed_if(ops.transposes[0], panel_of(a, problem));
    let b = transposed_if(ops.transposes[1], panel_of(b, problem));
    // SAFETY: see the parent module.
    unsafe { multiply(crew, coefficients, ops.modes, a, b, panel_of(c, problem)) };
}

/// Offers the product to a vendor's library, which takes only problems that are not interleaved.
fn by_vendor<S: Space, T: Scalar>(
    coefficients: [T; 2],
    [(op_a, a), (op_b, b)]: [(Op, &Batch<S, T>); 2],
    c: &mut Batch<S, T>,
) -> Result<bool> {
    if [a, b, c].iter().any(|batch| batch.stack().shift > 0) {
        return Ok(false);
    }
    let count = c.count();
    let [of_a, of_b, of_c] = [a, b, c].map(|batch| (count * batch.rows(), batch.cols()));
    let a = MatrixRef::from_vector(a.elements(), of_a, Layout::RowMajor, of_a.1)?;
    let b = MatrixRef::from_vector(b.elements(), of_b, Layout::RowMajor, of_b.1)?;
    let c = MatrixMut::from_vector(c.elements_mut(), of_c, Layout::RowMajor, of_c.1)?;
    try_gemm_batched(count, coefficients, [(op_a, a), (op_b, b)], c)
}

fn product<S: Space, T: Scalar>(
    operation: &str,
    coefficients: [T; 2],
    ops: [Op; 2],
    [a, b]: [&Batch<S, T>; 2],
    c: &mut Batch<S, T>,
) -> Result<()> {
    let ((m, k), (depth, n)) = (ops[0].shape(a.shape()), ops[1].shape(b.shape()));
    ensure!(k == depth, Shape, "{operation}: the factors are {m}×{k} and {depth}×{n}");
    a.ensure_partner(operation, ("the second factor", b), b.shape())?;
    a.ensure_partner(operation, ("the result", c), (m, n))?;
    let factors = [(ops[0], a), (ops[1], b)];
    if by_vendor(coefficients, factors, c)? || in_registers::multiply(coefficients, factors, c)? {
        return Ok(());
    }
    // A result that the caches cannot keep goes past them, if its packs fill whole lines and are
    // enough to pay for a fence.
    let is_large =
        size_of::<T>() >= 8 && m * n >= 32 && c.elements().len() * size_of::<T>() >= 16 << 20;
    let streams = is_large && coefficients[1] == T::ZERO;
    let modes = Modes { conjugates: ops.map(Op::conjugates), streams };
    let ops = Ops { transposes: ops.map(Op::transposes), modes };
    let kernel = batched_gemm(c.crews(), coefficients, ops, a.stack(), b.stack(), c.stack_mut());
    c.launch(kernel)
}

/// `C = α·op(A)·op(B) + β·C`, for each problem. An operand whose coefficient is zero is not read.
///
/// ```
/// use krylith::batched::{self, Batch};
/// use krylith::prelude::*;
///
/// let space = Threads::new()?;
/// let a = Batch::from_slice(&space, 2, (1, 2), &[1.0, 2.0, 3.0, 4.0])?;
/// let mut squares = Batch::zeros(&space, 2, (1, 1))?;
/// batched::gemm(1.0, Op::Plain, &a, Op::Transpose, &a, 0.0, &mut squares)?;
/// assert_eq!(squares.to_vec()?, [5.0, 25.0]);
/// # Ok::<(), krylith::Error>(())
/// ```
///
/// # Errors
///
/// `Shape` if the dimensions do not match, and `Placement` if the operands are on different
/// devices.
pub fn gemm<S: Space, T: Scalar>(
    alpha: T,
    op_a: Op,
    a: &Batch<S, T>,
    op_b: Op,
    b: &Batch<S, T>,
    beta: T,
    c: &mut Batch<S, T>,
) -> Result<()> {
    product("gemm", [alpha, beta], [op_a, op_b], [a, b], c)
}

/// `y = α·op(A)·x + β·y`, for each problem.
///
/// # Errors
///
/// `Shape` if the dimensions do not match, and `Placement` if the operands are on different
/// devices.
pub fn gemv<S: Space, T: Scalar>(
    alpha: T,
    op: Op,
    a: &Batch<S, T>,
    x: &Batch<S, T>,
    beta: T,
    y: &mut Batch<S, T>,
) -> Result<()> {
    product("gemv", [alpha, beta], [op, Op::Plain], [a, x], y)
}

/// `A = A + α·x·yᴴ`, for each problem.
pub fn ger<S: Space, T: Scalar>(
    alpha: T,
    x: &Batch<S, T>,
    y: &Batch<S, T>,
    a: &mut Batch<S, T>,
) -> Result<()> {
    product("ger", [alpha, T::ONE], [Op::Plain, Op::Adjoint], [x, y], a)
}
