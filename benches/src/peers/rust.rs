//! sprs and faer, on krylith's own arrays.

use std::path::Path;

use anyhow::Result;
use faer::sparse::linalg::matmul::{sparse_dense_matmul, sparse_sparse_matmul};
use faer::sparse::{SparseColMat, SparseRowMatRef, SymbolicSparseRowMatRef};
use faer::{Accum, MatMut, MatRef, Par};
use krylith::Op;
use krylith::io::FromKrylith;

use super::Crs;

/// `y += op(A)·x`, which is the form that sprs has.
pub(crate) fn sprs_product(a: &Crs, op: Op) -> Result<impl Fn(&[f64], &mut [f64]) -> Result<()>> {
    let a = sprs::CsMatViewI::<f64, i32>::from_krylith(a.view())?;
    Ok(move |x: &[f64], y: &mut [f64]| {
        if op.transposes() {
            sprs::prod::mul_acc_mat_vec_csc(a.transpose_view(), x, y);
        } else {
            sprs::prod::mul_acc_mat_vec_csr(a, x, y);
        }
        Ok(())
    })
}

pub(super) fn in_faer(a: &Crs) -> SparseRowMatRef<'_, u32, f64> {
    let [offsets, columns] = [a.graph().offsets(), a.graph().columns()]
        .map(|array| bytemuck::cast_slice::<_, u32>(array.as_slice()));
    SparseRowMatRef::new(
        SymbolicSparseRowMatRef::new_checked(a.rows(), a.cols(), offsets, None, columns),
        a.values().as_slice(),
    )
}

fn parallelism(threads: usize) -> Par {
    if threads == 1 { Par::Seq } else { Par::rayon(threads) }
}

/// The transpose of `A·B` or of `A + B`, since faer has them for column storage.
pub(crate) fn faer_combination(
    is_product: bool,
    operands: [&Crs; 2],
    threads: usize,
) -> impl Fn() -> Result<SparseColMat<u32, f64>> {
    let [a, b] = operands.map(|matrix| in_faer(matrix).transpose());
    move || {
        Ok(if is_product {
            sparse_sparse_matmul(b, a, 1.0, parallelism(threads))
        } else {
            faer::sparse::ops::add(a, b)
        }?)
    }
}

/// `y = op(A)·x`.
pub(crate) fn faer_product(
    a: &Crs,
    op: Op,
    threads: usize,
) -> impl Fn(&[f64], &mut [f64]) -> Result<()> {
    let (a, par) = (in_faer(a), parallelism(threads));
    move |x: &[f64], y: &mut [f64]| {
        let (rows, x) = (y.len(), MatRef::from_column_major_slice(x, x.len(), 1));
        let y = MatMut::from_column_major_slice_mut(y, rows, 1);
        if op.transposes() {
            sparse_dense_matmul(y, Accum::Replace, a.transpose(), x, 1.0, par);
        } else {
            sparse_dense_matmul(y, Accum::Replace, a, x, 1.0, par);
        }
        Ok(())
    }
}

pub(crate) fn sprs_read(path: &Path) -> Result<sprs::CsMatI<f64, u32>> {
    Ok(sprs::io::read_matrix_market::<f64, u32, _>(path)?.to_csr())
}
