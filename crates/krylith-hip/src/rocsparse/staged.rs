//! The generic routines with dense operands.

use std::ffi::c_int;
use std::ptr::null_mut;

use krylith_core::{Layout, Result};
use krylith_discovery::output;
use krylith_gpu::vendor::{
    CsrArrays, DIRECTION_ROW, DenseShape, Descriptor, Routine, ScalarKind, SparseLibrary,
    StagedCall, Task, Workspace,
};

use super::spmv::{self, Spmv};
use super::{Any, DEFAULT_ALGORITHM, INDEX_BASE_ZERO, PLAIN, Rocsparse, data_type};

const INDEX_I32: c_int = 2;
const INDEX_I64: c_int = 3;
const ORDER_ROW: c_int = 0;
const ORDER_COLUMN: c_int = 1;
/// From rocSPARSE 5 on it splits a skewed matrix by entries, and its results then do not repeat.
const SPMM_CSR: c_int = 1;
/// Its results repeat unless it transposes.
const SPMM_CSR_ROW_SPLIT: c_int = 4;

#[derive(Clone, Copy)]
enum Stage {
    Measure = 1,
    Prepare = 2,
    Compute = 3,
}

impl Rocsparse {
    /// # Safety
    ///
    /// As for [`SparseLibrary::compute`].
    unsafe fn stage(
        &self,
        call: StagedCall,
        stage: Stage,
        bytes: *mut usize,
        buffer: Any,
    ) -> Result<()> {
        let StagedCall { coefficients: [alpha, beta], descriptors: [a, x, y], .. } = call;
        let api = &self.api;
        let h = call.handle.0;
        let op = PLAIN + call.form as c_int;
        let ty = data_type(call.scalar);
        let (number, alg) = (stage as c_int, DEFAULT_ALGORITHM);
        // SAFETY: the caller's promise.
        unsafe {
            match (call.routine, stage) {
                (Routine::Spmv, _) => {
                    let Spmv::V1(v1) = &self.spmv else { unreachable!("V2 has stages of its own") };
                    let alg = spmv::algorithm(call);
                    v1.rocsparse_spmv(h, op, alpha, a, x, beta, y, ty, alg, number, bytes, buffer)
                }
                (Routine::Spmm { transposes_x }, _) => {
                    let op_x = PLAIN + c_int::from(transposes_x);
                    let alg = if call.may_vary { SPMM_CSR } else { SPMM_CSR_ROW_SPLIT };
                    api.rocsparse_spmm(
                        h, op, op_x, alpha, a, x, beta, y, ty, alg, number, bytes, buffer,
                    )
                }
                (Routine::Spsv, _) => {
                    api.rocsparse_spsv(h, op, alpha, a, x, y, ty, alg, number, bytes, buffer)
                }
                (Routine::Spsm, _) => {
                    api.rocsparse_spsm(h, op, PLAIN, alpha, a, x, y, ty, alg, number, bytes, buffer)
                }
                (Routine::Sddmm, Stage::Measure) => api.rocsparse_sddmm_buffer_size(
                    h, PLAIN, PLAIN, alpha, x, y, beta, a, ty, alg, bytes,
                ),
                (Routine::Sddmm, Stage::Prepare) => api.rocsparse_sddmm_preprocess(
                    h, PLAIN, PLAIN, alpha, x, y, beta, a, ty, alg, buffer,
                ),
                (Routine::Sddmm, Stage::Compute) => {
                    api.rocsparse_sddmm(h, PLAIN, PLAIN, alpha, x, y, beta, a, ty, alg, buffer)
                }
            }
        }
    }
}

// SAFETY: each method makes the calls that it describes.
#[allow(clippy::undocumented_unsafe_blocks, reason = "all rest on the trait's terms")]
unsafe impl SparseLibrary for Rocsparse {
    const ALIGNMENT: usize = 1;

    fn distrusts(&self, task: Task, a: CsrArrays) -> Option<&'static str> {
        self.known_fault(task, a)
    }

    /// Transposed products scale `y` by multiplying up to ROCm 6.2, and the adaptive algorithm adds
    /// `(β − 1)·y` to a long row.
    fn may_read_y(transposes: bool, may_vary: bool) -> bool {
        transposes || may_vary
    }

    unsafe fn create_matrix(&self, arrays: CsrArrays) -> Result<Descriptor> {
        let CsrArrays { sizes: [m, n, nnz], addresses: [starts, ids, values], .. } = arrays;
        let api = &self.api;
        let index = if arrays.is_wide { INDEX_I64 } else { INDEX_I32 };
        let base = INDEX_BASE_ZERO;
        let ty = data_type(arrays.scalar);
        let rows = DIRECTION_ROW;
        unsafe {
            Descriptor::new(api.rocsparse_destroy_spmat_descr, |a| {
                match arrays.block_order.map(i64::from) {
                    None => api.rocsparse_create_csr_descr(
                        a, m, n, nnz, starts, ids, values, index, index, base, ty,
                    ),
                    Some(order) => api.rocsparse_create_bsr_descr(
                        a, m, n, nnz, rows, order, starts, ids, values, index, index, base, ty,
                    ),
                }
            })
        }
    }

    unsafe fn set_matrix_values(&self, matrix: Any, values: Any) -> Result<()> {
        unsafe { self.api.rocsparse_spmat_set_values(matrix, values) }
    }

    unsafe fn set_attribute(&self, matrix: Any, attribute: c_int, value: c_int) -> Result<()> {
        unsafe {
            self.api.rocsparse_spmat_set_attribute(
                matrix,
                attribute,
                (&raw const value).cast(),
                size_of::<c_int>(),
            )
        }
    }

    unsafe fn create_dense(
        &self,
        shape: DenseShape,
        values: Any,
        scalar: ScalarKind,
    ) -> Result<Descriptor> {
        let api = &self.api;
        let scalar = data_type(scalar);
        match shape {
            DenseShape::Vector(len) => unsafe {
                Descriptor::new(api.rocsparse_destroy_dnvec_descr, |x| {
                    api.rocsparse_create_dnvec_descr(x, len, values, scalar)
                })
            },
            DenseShape::Matrix([m, n, stride], layout) => unsafe {
                let order = if layout == Layout::ColMajor { ORDER_COLUMN } else { ORDER_ROW };
                Descriptor::new(api.rocsparse_destroy_dnmat_descr, |x| {
                    api.rocsparse_create_dnmat_descr(x, m, n, stride, values, scalar, order)
                })
            },
        }
    }

    unsafe fn set_dense_values(&self, shape: DenseShape, dense: Any, values: Any) -> Result<()> {
        match shape {
            DenseShape::Vector(_) => unsafe { self.api.rocsparse_dnvec_set_values(dense, values) },
            DenseShape::Matrix(..) => unsafe { self.api.rocsparse_dnmat_set_values(dense, values) },
        }
    }

    unsafe fn prepare(&self, call: StagedCall, workspace: &mut Workspace) -> Result<()> {
        if let (Routine::Spmv, Spmv::V2(v2)) = (call.routine, &self.spmv) {
            return unsafe { v2.prepare(call, workspace) };
        }
        let mut bytes =
            output(|bytes| unsafe { self.stage(call, Stage::Measure, bytes, null_mut()) })?;
        let buffer = workspace.buffer(bytes)?;
        unsafe { self.stage(call, Stage::Prepare, &mut bytes, buffer) }
    }

    unsafe fn compute(&self, call: StagedCall, workspace: &Workspace) -> Result<()> {
        if let (Routine::Spmv, Spmv::V2(v2)) = (call.routine, &self.spmv) {
            return unsafe { v2.compute(call, workspace) };
        }
        unsafe { self.stage(call, Stage::Compute, &mut workspace.bytes(), workspace.last_buffer()) }
    }
}
