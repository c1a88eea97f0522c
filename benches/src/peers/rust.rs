//! sprs and faer, on krylith's own arrays.

use std::path::Path;

use anyhow::Result;
use faer::sparse::linalg::matmul::sparse_dense_matmul;
use faer::sparse::{SparseRowMatRef, SymbolicSparseRowMatRef};
use faer::{Accum, MatMut, MatRef, Par};
use krylith::Op;

use super::Crs;

/// `y += op(A)·x`, which is the form that sprs has.
pub(crate) fn sprs_product(a: &Crs, op: Op) -> Result<impl Fn(&[f64], &mut [f64]) -> Result<()>> {
    let a = krylith::io::sprs::as_sprs(a.view())?;
    Ok(move |x: &[f64], y: &mut [f64]| {
        if op.transposes() {
            sprs::prod::mul_acc_mat_vec_csc(a.transpose_view(), x, y);
        } else {
            sprs::prod::mul_acc_mat_vec_csr(a, x, y);
        }
        Ok(())
    })
}

/// `y = op(A)·x`.
pub(crate) fn faer_product(
    a: &Crs,
    op: Op,
    threads: usize,
) -> impl Fn(&[f64], &mut [f64]) -> Result<()> {
    let [offsets, columns] = [a.graph().offsets(), a.graph().columns()]
        .map(|array| bytemuck::cast_slice::<_, u32>(array.as_slice()));
    let pattern = SymbolicSparseRowMatRef::new_checked(a.rows(), a.cols(), offsets, None, columns);
    let a = SparseRowMatRef::new(pattern, a.values().as_slice());
    let par = if threads == 1 { Par::Seq } else { Par::rayon(threads) };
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
