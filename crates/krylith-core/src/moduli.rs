//! `|A|·|x|`: the size of the terms that each row of a product adds up.

use crate::crs::TypedCrsRef;
use crate::kernel::{Crs, Sum, Team, parallel_for};
use crate::{
    AnyCrsRef, AsVector, BsrMatrix, CrsRef, Index, Op, Result, Scalar, Space, Vector, VectorMut,
    VectorRef, ensure, kernel, spmv,
};

const LABEL: &str = "product of moduli";

/// `|re| + |im|`, which is within `√2` of the modulus and takes no root.
#[kernel::function]
pub fn magnitude<T: Scalar>(value: T) -> T::Real {
    if T::IS_COMPLEX { value.re().abs() + value.im().abs() } else { value.re().abs() }
}

#[kernel]
fn sum_moduli<T: Scalar, I: Index>(team: &mut Team, y: &mut T, a: &Crs<T, I>, x: &[T]) {
    let (columns, values) = (a.columns(team.index()), a.values(team.index()));
    let sum = team.reduce(0..columns.len(), Sum, |k| {
        // SAFETY: a graph's columns are in range, and the launch has checked that `x` has an
        // element for each.
        magnitude(values[k]) * magnitude(unsafe { *x.get_unchecked(columns[k].to_usize()) })
    });
    *y = T::from_real(sum);
}

#[kernel]
fn take_magnitude<T: Scalar>(_: usize, y: &mut T, x: &T) {
    *y = T::from_real(magnitude(*x));
}

/// A new vector of the [`magnitude`]s of `x`.
fn magnitudes<S: Space, T: Scalar>(x: VectorRef<'_, S, T>) -> Result<Vector<S, T>> {
    let mut y = Vector::zeros(x.space(), x.len())?;
    parallel_for(x.space(), x.len(), take_magnitude(&mut y, x.local()).label(LABEL))?;
    Ok(y)
}

/// Whether a local matrix can multiply `x` by [`multiply_moduli`].
pub(crate) fn can_multiply_moduli<S: Space, T: Scalar>(x: VectorRef<'_, S, T>) -> bool {
    x.communicator().is_none() && x.space().backend().runs_kernels()
}

/// `y = |op(A)|·|x|` for this rank's pieces. A transposed product copies the values.
pub fn multiply_moduli<S: Space, T: Scalar>(
    op: Op,
    a: AnyCrsRef<'_, S, T>,
    x: VectorRef<'_, S, T>,
    y: VectorMut<'_, S, T>,
) -> Result<()> {
    let ((rows, cols), (m, n)) = (op.shape(a.shape()), (y.len(), x.len()));
    ensure!(
        (rows, cols) == (m, n),
        Shape,
        "the matrix is {rows}×{cols}, but x has length {n} and y has length {m}"
    );
    match TypedCrsRef::from(a) {
        TypedCrsRef::I32(a) => multiply(op, a, x.local(), y.local()),
        TypedCrsRef::I64(a) => multiply(op, a, x.local(), y.local()),
    }
}

/// `y = |A|·|x|` for a matrix of blocks. It copies the values.
pub(crate) fn multiply_block_moduli<S: Space, T: Scalar, I: Index>(
    a: &BsrMatrix<S, T, I>,
    x: VectorRef<'_, S, T>,
    mut y: VectorMut<'_, S, T>,
) -> Result<()> {
    let moduli = BsrMatrix::new(a.graph().clone(), a.block_order(), magnitudes(a.values())?)?;
    moduli.spmv(T::ONE, Op::Plain, &magnitudes(x)?, T::ZERO, &mut y)
}

fn multiply<S: Space, T: Scalar, I: Index>(
    op: Op,
    a: CrsRef<'_, S, T, I>,
    x: VectorRef<'_, S, T>,
    mut y: VectorMut<'_, S, T>,
) -> Result<()> {
    if !op.transposes() {
        return parallel_for(
            a.space(),
            a.rows(),
            sum_moduli(y, a, x).teams_for(a.graph()).label(LABEL),
        );
    }
    let values = magnitudes(a.values())?;
    let moduli = CrsRef::new(a.graph(), values.view())?;
    spmv(T::ONE, Op::Transpose, moduli, &magnitudes(x)?, T::ZERO, &mut y)
}
