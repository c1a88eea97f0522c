//! Between sparse and dense matrices.

use super::build::Rows;
use crate::backend::Operation;
use crate::formats::offer_conversion;
use crate::index::ensure_fits;
use crate::kernel::{Crs, Team, Unsynced, View, parallel_for};
use crate::{
    AsMatrix, AsMatrixMut, CrsMatrix, CrsRef, Index, Layout, Matrix, Op, Result, Scalar, Space,
    kernel,
};

#[kernel]
fn spread<T: Scalar, I: Index>(team: &mut Team, dense: &View<Unsynced<T>, 2>, a: &Crs<T, I>) {
    let i = team.index();
    let (columns, values) = (a.columns(i), a.values(i));
    // SAFETY: no two entries have one position.
    team.for_each(0..columns.len(), |k| unsafe {
        dense[[i, columns[k].to_usize()]].write(values[k])
    });
}

/// `A` with zeros where it stores nothing.
pub fn to_dense<'a, S: Space, T: Scalar, I: Index>(
    a: impl Into<CrsRef<'a, S, T, I>>,
    layout: Layout,
) -> Result<Matrix<S, T>> {
    let a = a.into();
    let mut dense = Matrix::zeros(a.space(), a.shape(), layout)?;
    let provided = offer_conversion(a.space(), Operation::ToDense, a.nnz(), |p| {
        p.rows_to_dense(a.args(), dense.view_mut().into_operand().1)
    })?;
    if provided.is_none() {
        parallel_for(a.space(), a.rows(), spread(&mut dense, a).label("to_dense"))?;
    }
    Ok(dense)
}

#[kernel]
fn count_nonzeros<T: Scalar, I: Index>(i: usize, length: &mut I, dense: &View<T, 2>) {
    for j in 0..dense.extents()[1] {
        *length += I::from_usize((dense[[i, j]] != T::ZERO) as usize);
    }
}

#[kernel]
fn list_nonzeros<T: Scalar, I: Index>(
    i: usize,
    columns: &mut [I],
    values: &mut [T],
    dense: &View<T, 2>,
) {
    let mut k = 0;
    for j in 0..dense.extents()[1] {
        if dense[[i, j]] != T::ZERO {
            columns[k] = I::from_usize(j);
            values[k] = dense[[i, j]];
            k += 1;
        }
    }
}

/// The elements of a dense matrix that are not zero.
pub fn from_dense<S: Space, T: Scalar, I: Index>(
    dense: &impl AsMatrix<S, T>,
) -> Result<CrsMatrix<S, T, I>> {
    let dense = dense.view();
    let space = dense.space();
    let shape = dense.shape();
    // A library would let its count wrap around.
    if ensure_fits::<I>(shape, shape.0 * shape.1).is_ok()
        && let Some(made) = offer_conversion(space, Operation::FromDense, shape.0 * shape.1, |p| {
            p.dense_to_rows(dense.operand(Op::Plain))
        })?
    {
        return CrsMatrix::adopt(space, made);
    }
    // SAFETY: both kernels go through each row from left to right, with one test.
    unsafe {
        let rows = Rows::measured(space, shape, |lengths| {
            parallel_for(space, shape.0, count_nonzeros(lengths, dense).label("from_dense"))
        })?;
        let (mut columns, mut values) = (rows.zeros()?, rows.zeros()?);
        let list = list_nonzeros(rows.cut(0, &mut columns)?, rows.cut(0, &mut values)?, dense);
        parallel_for(space, shape.0, list.label("from_dense"))?;
        rows.into_matrix(columns, values)
    }
}
