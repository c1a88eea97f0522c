//! The generic routines with dense operands.

use std::ffi::c_int;

use krylith_core::{Layout, Result};
use krylith_discovery::{Version, output};
use krylith_gpu::vendor::{
    CsrArrays, Descriptor, Descriptors, Routine, SparseLibrary, StagedCall, Task, Workspace,
};

use super::{Cusparse, DEFAULT_ALGORITHM, PLAIN, REMOVED};
use crate::toolkit::data_type;

/// The faster one, and the only one that transposes.
const SPMV_CSR_ALG1: c_int = 2;
/// The one whose results repeat.
const SPMV_CSR_ALG2: c_int = 3;
/// The one for column-major operands.
const SPMM_CSR_ALG1: c_int = 4;
/// The one for row-major operands.
const SPMM_CSR_ALG2: c_int = 6;
/// The one whose results repeat. It does not transpose.
const SPMM_CSR_ALG3: c_int = 12;

fn algorithm(call: StagedCall) -> c_int {
    match (call.routine, !call.may_vary && call.form == 0, call.layout) {
        (Routine::Spmv, true, _) => SPMV_CSR_ALG2,
        (Routine::Spmv, false, _) => SPMV_CSR_ALG1,
        (Routine::Spmm { .. }, true, _) => SPMM_CSR_ALG3,
        (Routine::Spmm { .. }, false, Layout::RowMajor) => SPMM_CSR_ALG2,
        (Routine::Spmm { .. }, false, Layout::ColMajor) => SPMM_CSR_ALG1,
        (Routine::Common(_) | Routine::Spsv | Routine::Spsm, ..) => DEFAULT_ALGORITHM,
    }
}

// SAFETY: each method makes the calls that it describes.
#[allow(clippy::undocumented_unsafe_blocks, reason = "all rest on the trait's terms")]
unsafe impl SparseLibrary for Cusparse {
    const ALIGNMENT: usize = 16;

    fn distrusts(&self, task: Task, a: CsrArrays) -> Option<&'static str> {
        const MOST_ENTRIES: i64 = (1 << 31) - (1 << 20);
        let [rows, cols, entries] = a.sizes;
        let most_rows_of_blocks = match a.block_order {
            Some(order @ 9..) => 65_534 / i64::from(order),
            _ => 524_272,
        };
        Some(match task {
            _ if entries > MOST_ENTRIES && !(a.is_wide && self.version >= Version(12, 8)) => {
                "it may fail with about 2³¹ entries or more"
            }
            Task::Product { .. } if a.is_wide => "its products take only 32-bit indices",
            Task::Product { is_planned: true, .. } if self.reuse.is_none() => REMOVED,
            Task::BlockSpmv if self.bsrmv.is_none() => REMOVED,
            Task::BlockSpmv | Task::BlockSpmm { .. } if a.block_order == Some(1) => {
                "its blocks have at least two rows"
            }
            Task::BlockSpmm { columns } if columns > 262_136 || rows > most_rows_of_blocks => {
                "the product would overflow its grid"
            }
            Task::BlockProduct => "it has no product of two matrices of blocks",
            Task::BlockSpmv
            | Task::BlockSpmm { .. }
            | Task::Product { .. }
            | Task::Sum { .. }
            | Task::Transpose
            | Task::Conversion
            | Task::TripletSort
            | Task::DenseConversion => return None,
            // NVIDIA's own cuOpt avoids the repeatable algorithm on these, in several versions.
            _ if rows.min(cols) == 1 || matches!(task, Task::Spmm { columns: 1, .. }) => {
                "it is known to go wrong with a single row or column"
            }
            Task::Spmm { columns: 65_536.., .. } | Task::Solve { columns: 65_536.., .. } => {
                "so many columns may overflow its grid"
            }
            Task::Spmm { must_repeat: true, .. } if self.version < Version(12, 7) => {
                "its products with a matrix repeat only from CUDA 13.1 on"
            }
            _ => return None,
        })
    }

    /// Nothing is known against it, but a scatter must scale `y` first, and costs far more than a
    /// zeroing.
    fn may_read_y(transposes: bool, _: bool) -> bool {
        transposes
    }

    fn descriptors(&self) -> &dyn Descriptors {
        &self.common
    }

    unsafe fn prepare(&self, call: StagedCall, workspace: &mut Workspace) -> Result<()> {
        let StagedCall { coefficients: [alpha, beta], descriptors: [a, x, y], .. } = call;
        let api = &self.api;
        let (h, op) = (call.handle.0, call.form as c_int);
        let ty = data_type(call.scalar);
        let alg = algorithm(call);
        unsafe {
            match call.routine {
                Routine::Spmv => {
                    let bytes = output(|bytes| {
                        api.cusparseSpMV_bufferSize(h, op, alpha, a, x, beta, y, ty, alg, bytes)
                    })?;
                    let buffer = workspace.buffer(bytes)?;
                    // Before CUDA 12.4 the first product does this work.
                    self.spmv_preprocess.map_or(Ok(()), |preprocess| {
                        self.common.check(
                            "cusparseSpMV_preprocess",
                            preprocess(h, op, alpha, a, x, beta, y, ty, alg, buffer),
                        )
                    })
                }
                Routine::Spmm { transposes_x } => {
                    let op_x = c_int::from(transposes_x);
                    let bytes = output(|bytes| {
                        api.cusparseSpMM_bufferSize(
                            h, op, op_x, alpha, a, x, beta, y, ty, alg, bytes,
                        )
                    })?;
                    api.cusparseSpMM_preprocess(
                        h,
                        op,
                        op_x,
                        alpha,
                        a,
                        x,
                        beta,
                        y,
                        ty,
                        alg,
                        workspace.buffer(bytes)?,
                    )
                }
                Routine::Common(routine) => self.common.prepare(routine, call, workspace),
                Routine::Spsv => {
                    let solve = workspace
                        .keep(Descriptor::new(api.cusparseSpSV_destroyDescr, |new| {
                            api.cusparseSpSV_createDescr(new)
                        })?);
                    let bytes = output(|bytes| {
                        api.cusparseSpSV_bufferSize(h, op, alpha, a, x, y, ty, alg, solve, bytes)
                    })?;
                    api.cusparseSpSV_analysis(
                        h,
                        op,
                        alpha,
                        a,
                        x,
                        y,
                        ty,
                        alg,
                        solve,
                        workspace.buffer(bytes)?,
                    )
                }
                Routine::Spsm => {
                    let solve = workspace
                        .keep(Descriptor::new(api.cusparseSpSM_destroyDescr, |new| {
                            api.cusparseSpSM_createDescr(new)
                        })?);
                    let bytes = output(|bytes| {
                        api.cusparseSpSM_bufferSize(
                            h, op, PLAIN, alpha, a, x, y, ty, alg, solve, bytes,
                        )
                    })?;
                    api.cusparseSpSM_analysis(
                        h,
                        op,
                        PLAIN,
                        alpha,
                        a,
                        x,
                        y,
                        ty,
                        alg,
                        solve,
                        workspace.buffer(bytes)?,
                    )
                }
            }
        }
    }

    unsafe fn compute(&self, call: StagedCall, workspace: &Workspace) -> Result<()> {
        let StagedCall { coefficients: [alpha, beta], descriptors: [a, x, y], .. } = call;
        let api = &self.api;
        let (h, op) = (call.handle.0, call.form as c_int);
        let ty = data_type(call.scalar);
        let alg = algorithm(call);
        let buffer = workspace.last_buffer();
        let solve = workspace.last_descriptor();
        unsafe {
            match call.routine {
                Routine::Spmv => api.cusparseSpMV(h, op, alpha, a, x, beta, y, ty, alg, buffer),
                Routine::Spmm { transposes_x } => api.cusparseSpMM(
                    h,
                    op,
                    transposes_x.into(),
                    alpha,
                    a,
                    x,
                    beta,
                    y,
                    ty,
                    alg,
                    buffer,
                ),
                Routine::Common(routine) => self.common.compute(routine, call, workspace),
                Routine::Spsv => api.cusparseSpSV_solve(h, op, alpha, a, x, y, ty, alg, solve),
                Routine::Spsm => {
                    api.cusparseSpSM_solve(h, op, PLAIN, alpha, a, x, y, ty, alg, solve)
                }
            }
        }
    }
}
