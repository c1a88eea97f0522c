//! The checks of the routines for blocks, and of the conversions.

use super::dense::{elements, matrix, operand};
use super::sparse::{as_upper, expect_matrix, upper};
use super::{Square, expect, number, samples, times};
use crate::backend::DynSpace;
use crate::backend::{BlockProducts, Conversions, FromTriplets, TripletArgs};
use crate::{
    AsMatrix, AsVector, AsVectorMut, BsrMatrix, CrsGraph, Op, Result, Scalar, Space, Vector, ensure,
};

fn by_rows<T: Scalar>([p, q, r, s]: Square<T>) -> Square<T> {
    [p, r, q, s]
}

fn one_block<T: Scalar>(space: &DynSpace, block: Square<T>) -> Result<BsrMatrix<DynSpace, T>> {
    let graph = CrsGraph::from_parts(space, (1, 1), vec![0, 1], vec![0])?;
    BsrMatrix::new(graph, 2, Vector::from_slice(space, &by_rows(block))?)
}

fn nan<T: Scalar>() -> T {
    T::from_f64(f64::NAN)
}

pub(super) fn block_spmv<T: Scalar>(space: &DynSpace) -> Result<()> {
    let [block, x] = samples::<T>();
    let alpha = number::<T>(2.0, 1.0);
    let graph = CrsGraph::from_parts(space, (2, 2), vec![0, 1, 1], vec![1])?;
    let a = BsrMatrix::new(graph, 2, Vector::from_slice(space, &by_rows(block))?)?;
    let given = Vector::from_slice(space, &x)?;
    let mut y = Vector::from_slice(space, &[nan(); 4])?;
    let ran = space.ask::<dyn BlockProducts<T, i32>, _>(|p| {
        p.block_spmv(alpha, (Op::Plain, a.args()), given.view().span, T::ZERO, y.view_mut().span)
    })?;
    let expected = times(block, [alpha * x[2], alpha * x[3], T::ZERO, T::ZERO]);
    ran.map_or(Ok(()), |()| expect("block spmv", &y.into_vec()?, &expected))
}

pub(super) fn block_spmm<T: Scalar>(space: &DynSpace) -> Result<()> {
    let [block, x] = samples::<T>();
    let alpha = number::<T>(2.0, 1.0);
    let a = one_block(space, block)?;
    let given = matrix(space, x)?;
    let mut y = matrix(space, [nan(); 4])?;
    let ran = space.ask::<dyn BlockProducts<T, i32>, _>(|p| {
        let x = given.view().operand(Op::Plain);
        p.block_spmm(alpha, (Op::Plain, a.args()), x, T::ZERO, operand(&mut y))
    })?;
    ran.map_or(Ok(()), |()| {
        expect("block spmm", &elements(y)?, &times(block, x.map(|x| alpha * x)))
    })
}

pub(super) fn block_spgemm<T: Scalar>(space: &DynSpace) -> Result<()> {
    let [left, right] = samples::<T>();
    let (a, b) = (one_block(space, left)?, one_block(space, right)?);
    let made =
        space.ask::<dyn BlockProducts<T, i32>, _>(|p| p.block_spgemm([a.args(), b.args()]))?;
    expect_matrix(space, "block spgemm", made, ([0, 1], [0], by_rows(times(left, right))))
}

pub(super) fn block_conversions<T: Scalar>(space: &DynSpace) -> Result<()> {
    let (a, dense) = upper::<T>(space)?;
    let made = space.ask::<dyn Conversions<T, i32>, _>(|p| p.rows_to_blocks(a.view().args(), 2))?;
    expect_matrix(space, "to blocks", made, ([0, 1], [0], by_rows(dense)))?;
    let blocks = one_block(space, dense)?;
    let made = space.ask::<dyn Conversions<T, i32>, _>(|p| p.blocks_to_rows(blocks.args()))?;
    expect_matrix(space, "from blocks", made, ([0, 2, 4], [0, 1, 0, 1], by_rows(dense)))
}

pub(super) fn dense_conversions<T: Scalar>(space: &DynSpace) -> Result<()> {
    let (a, dense) = upper::<T>(space)?;
    let mut spread = matrix(space, [T::ZERO; 4])?;
    let ran = space.ask::<dyn Conversions<T, i32>, _>(|p| {
        p.rows_to_dense(a.view().args(), operand(&mut spread))
    })?;
    ran.map_or(Ok(()), |()| expect("to_dense", &elements(spread)?, &dense))?;
    let gathered = |elements| {
        let given = matrix(space, elements)?;
        space
            .ask::<dyn Conversions<T, i32>, _>(|p| p.dense_to_rows(given.view().operand(Op::Plain)))
    };
    expect_matrix(space, "from_dense", gathered(dense)?, as_upper(dense))?;
    let keeps_nan = gathered([nan(); 4])?.is_none_or(|(_, values)| values.span().len() == 4);
    ensure!(keeps_nan, Vendor, "from_dense dropped a NaN");
    Ok(())
}

pub(super) fn triplet_conversions<T: Scalar>(space: &DynSpace) -> Result<()> {
    let (a, [p, zero, q, r]) = upper::<T>(space)?;
    let expect_indices = |what, found: Vec<i32>, expected: &[i32]| {
        ensure!(found == expected, Vendor, "{what} gave {found:?}, not {expected:?}");
        Ok(())
    };
    if let Some(rows) =
        space.ask::<dyn Conversions<T, i32>, _>(|p| p.row_indices(a.view().args()))?
    {
        expect_indices("to triplets", rows.into_vec(space.backend())?, &[0, 0, 1])?;
    }
    let indices = |all: [i32; 4]| Vector::from_slice(space, &all);
    let (rows, columns) = (indices([0, 1, 0, 0])?, indices([1, 1, 0, 1])?);
    let values = Vector::from_slice(space, &[q, r, p, q])?;
    let [rows, columns] = [&rows, &columns].map(|all| all.view().span);
    let values = values.view().span;
    let triplets = TripletArgs { shape: (2, 2), rows, columns, values };
    match space.ask::<dyn Conversions<T, i32>, _>(|p| p.triplets_to_rows(triplets))? {
        Some(FromTriplets::Order(order)) => {
            expect_indices("from triplets", order.into_vec(space.backend())?, &[2, 0, 3, 1])
        }
        Some(FromTriplets::Matrix(made)) => {
            expect_matrix(space, "from triplets", Some(made), as_upper([p, zero, q + q, r]))
        }
        None => Ok(()),
    }
}
