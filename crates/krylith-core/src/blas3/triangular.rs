//! Products and solves with a triangle. Both halve it until it is small, so nearly all of their
//! work is `gemm`.

use super::{multiply, scale};
use crate::backend::Operation;
use crate::backend::{Blas3, DenseMut, Triangular};
use crate::kernel::{MaxAt, Unsynced, View, parallel_for, parallel_reduce};
use crate::{
    AsMatrix, AsMatrixMut, Diagonal, MatrixMut, MatrixRef, Op, Real, Result, Scalar, Side, Space,
    Triangle, bail, ensure, kernel,
};

/// The order up to which one item takes a whole column.
const SMALL: usize = 16;

/// `op` of one triangle of a matrix, which must be square.
pub(crate) fn checked_triangle<'a, S: Space, T: Scalar>(
    operation: &str,
    op: Op,
    triangle: Triangle,
    diagonal: Diagonal,
    a: MatrixRef<'a, S, T>,
) -> Result<Triangular<'a, T>> {
    let (m, n) = a.shape();
    ensure!(m == n, Shape, "{operation}: A is {m}×{n}, not square");
    Ok(Triangular {
        matrix: a.operand(op),
        triangle: if op.transposes() { triangle.other() } else { triangle },
        diagonal,
        has_extreme_pivot: false,
    })
}

/// The worst that can be said of a diagonal.
pub(crate) enum Pivots {
    Moderate,
    /// The square of an element would overflow or underflow.
    Extreme,
    /// The first row whose element is zero or not finite.
    Bad(usize),
}

#[kernel]
fn grade_pivot<T: Scalar>(i: usize, a: &View<T, 2>, least_square: T::Real) -> u8 {
    let pivot = a[[i, i]];
    let square = a[[i, i]].abs_squared();
    if pivot == T::ZERO || !pivot.is_finite() {
        2
    } else {
        (square < least_square || !square.is_finite()) as u8
    }
}

pub(crate) fn grade_pivots<S: Space, T: Scalar>(a: MatrixRef<'_, S, T>) -> Result<Pivots> {
    let grade = grade_pivot(a, T::Real::MIN_POSITIVE).label("check diagonal");
    Ok(match parallel_reduce(a.space(), a.rows().min(a.cols()), MaxAt, grade)? {
        Some((2, row)) => Pivots::Bad(row),
        Some((1, _)) => Pivots::Extreme,
        _ => Pivots::Moderate,
    })
}

/// Returns whether a pivot is extreme.
pub(crate) fn ensure_invertible<S: Space, T: Scalar>(
    operation: &str,
    diagonal: Diagonal,
    a: MatrixRef<'_, S, T>,
) -> Result<bool> {
    match if diagonal == Diagonal::Stored { grade_pivots(a)? } else { Pivots::Moderate } {
        Pivots::Bad(row) => bail!(
            Singular,
            "{operation}: the diagonal element of row {row} is zero or not finite; rows start at 0"
        ),
        pivots => Ok(matches!(pivots, Pivots::Extreme)),
    }
}

/// Multiplies or divides one column by a small triangle. Steps count from the triangle's apex.
#[kernel]
fn substitute<T: Scalar>(
    j: usize,
    b: &View<Unsynced<T>, 2>,
    a: &View<T, 2>,
    [is_lower, is_unit, conjugates, divides]: [bool; 4],
) {
    let n = a.extents()[0];
    for turn in 0..n {
        // A solve needs the results of earlier steps, and a product their operands.
        let step = if divides { turn } else { n - 1 - turn };
        let (i, first) = if is_lower { (step, 0) } else { (n - 1 - step, n - step) };
        let mut sum = T::ZERO;
        // SAFETY: this item alone has column `j`.
        unsafe {
            for k in first..first + step {
                sum += (if conjugates { a[[i, k]].conj() } else { a[[i, k]] }) * b[[k, j]].read();
            }
            let own = b[[i, j]].read();
            b[[i, j]].write(if is_unit {
                if divides { own - sum } else { own + sum }
            } else {
                let pivot = if conjugates { a[[i, i]].conj() } else { a[[i, i]] };
                if divides { (own - sum).quotient(pivot) } else { pivot * own + sum }
            });
        }
    }
}

/// `B = T⁻¹·B` or `B = T·B`, where `B` has columns.
fn apply<S: Space, T: Scalar>(
    space: &S,
    divides: bool,
    a: Triangular<'_, T>,
    b: DenseMut<'_, T>,
) -> Result<()> {
    let (n, cols) = b.shared().shape();
    let is_lower = a.triangle == Triangle::Lower;
    if n <= SMALL {
        let flags = [is_lower, a.diagonal == Diagonal::Unit, a.matrix.conjugates(), divides];
        let each =
            substitute(MatrixMut::stored(space, b), MatrixRef::stored(space, a.matrix), flags);
        return parallel_for(space, cols, each.label(if divides { "trsm" } else { "trmm" }));
    }
    let middle = (n / 2).next_multiple_of(SMALL);
    let (top, bottom) = b.split_rows(middle);
    // The apex's half depends on nothing else, and the base's on both.
    let ((apex, mut of_apex), (base, mut of_base)) = if is_lower {
        ((0..middle, top), (middle..n, bottom))
    } else {
        ((middle..n, bottom), (0..middle, top))
    };
    let coupling = a.matrix.block(base.clone(), apex.clone());
    let [apex, base] =
        [apex, base].map(|half| Triangular { matrix: a.matrix.block(half.clone(), half), ..a });
    if divides {
        apply(space, divides, apex, of_apex.reborrow())?;
        multiply(space, -T::ONE, [coupling, of_apex.shared()], T::ONE, of_base.reborrow())?;
        apply(space, divides, base, of_base)
    } else {
        apply(space, divides, base, of_base.reborrow())?;
        multiply(space, T::ONE, [coupling, of_apex.shared()], T::ONE, of_base)?;
        apply(space, divides, apex, of_apex)
    }
}

/// `B = T⁻¹·B` for checked operands, where `B` has columns.
pub(crate) fn solve<S: Space, T: Scalar>(
    space: &S,
    a: Triangular<'_, T>,
    b: DenseMut<'_, T>,
) -> Result<()> {
    apply(space, true, a, b)
}

fn triangular<S: Space, T: Scalar>(
    divides: bool,
    (alpha, side): (T, Side),
    (op, triangle, diagonal): (Op, Triangle, Diagonal),
    a: MatrixRef<'_, S, T>,
    b: MatrixMut<'_, S, T>,
) -> Result<()> {
    let operation = if divides { Operation::Trsm } else { Operation::Trmm };
    let (order, (m, n)) = (a.rows(), b.shape());
    let triangular = checked_triangle(operation.name(), op, triangle, diagonal, a)?;
    // `X·T` is the transpose of `Tᵀ·Xᵀ`.
    let (mut triangular, mut b, word) = match side {
        Side::Left => (triangular, b, "left"),
        Side::Right => (triangular.transposed(), b.into_transposed(), "right"),
    };
    ensure!(
        b.rows() == order,
        Shape,
        "{operation}: A is {order}×{order} and on the {word}, but B is {m}×{n}"
    );
    b.space.backend().ensure_shares_memory(a.space().backend(), operation.name())?;
    if alpha == T::ZERO || m == 0 || n == 0 {
        return scale(alpha, b);
    }
    if divides {
        triangular.has_extreme_pivot = ensure_invertible(operation.name(), diagonal, a)?;
    }
    let (space, mut operand) = b.view_mut().into_operand();
    let call = |p: &(dyn Blas3<T> + 'static)| match divides {
        true => p.trsm(alpha, triangular, operand.reborrow()),
        false => p.trmm(alpha, triangular, operand.reborrow()),
    };
    if space.backend().try_dispatch(operation, call)?.is_some() {
        return Ok(());
    }
    scale(alpha, b.view_mut())?;
    let (space, b) = b.into_operand();
    apply(space, divides, triangular, b)
}

/// `B = α·op(T)·B` or `B = α·B·op(T)`, where `T` is one triangle of `A`. The other triangle is not
/// read.
///
/// # Errors
///
/// `Shape` if the dimensions do not match, and `Placement` if the operands are on different
/// devices.
pub fn trmm<S: Space, T: Scalar>(
    alpha: T,
    side: Side,
    op: Op,
    triangle: Triangle,
    diagonal: Diagonal,
    a: &impl AsMatrix<S, T>,
    b: &mut impl AsMatrixMut<S, T>,
) -> Result<()> {
    triangular(false, (alpha, side), (op, triangle, diagonal), a.view(), b.view_mut())
}

/// `B = α·op(T)⁻¹·B` or `B = α·B·op(T)⁻¹`, likewise. A [`Diagonal::Stored`] element that is zero or
/// not finite is an error that names its row, and checking that waits for a GPU.
///
/// # Errors
///
/// `Shape` if the dimensions do not match, and `Placement` if the operands are on different
/// devices. `Singular` if a stored diagonal element is zero or not finite.
pub fn trsm<S: Space, T: Scalar>(
    alpha: T,
    side: Side,
    op: Op,
    triangle: Triangle,
    diagonal: Diagonal,
    a: &impl AsMatrix<S, T>,
    b: &mut impl AsMatrixMut<S, T>,
) -> Result<()> {
    triangular(true, (alpha, side), (op, triangle, diagonal), a.view(), b.view_mut())
}
