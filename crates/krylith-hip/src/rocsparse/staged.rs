//! The generic routines with dense operands.

use std::ffi::c_int;
use std::ptr::null_mut;

use krylith_core::Result;
use krylith_discovery::output;
use krylith_gpu::vendor::{
    CsrArrays, Descriptors, Routine, SparseLibrary, StagedCall, Task, Workspace,
};

use super::spmv::{self, Spmv};
use super::{Any, DEFAULT_ALGORITHM, PLAIN, Rocsparse, data_type};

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
        let number = stage as c_int;
        let alg = DEFAULT_ALGORITHM;
        // SAFETY: the caller's promise.
        unsafe {
            match call.routine {
                Routine::Spmv => {
                    let Spmv::V1(v1) = &self.spmv else { unreachable!("V2 has stages of its own") };
                    let alg = spmv::algorithm(call);
                    v1.rocsparse_spmv(h, op, alpha, a, x, beta, y, ty, alg, number, bytes, buffer)
                }
                Routine::Spmm { transposes_x } => {
                    let op_x = PLAIN + c_int::from(transposes_x);
                    let alg = if call.may_vary { SPMM_CSR } else { SPMM_CSR_ROW_SPLIT };
                    api.rocsparse_spmm(
                        h, op, op_x, alpha, a, x, beta, y, ty, alg, number, bytes, buffer,
                    )
                }
                Routine::Spsv => {
                    api.rocsparse_spsv(h, op, alpha, a, x, y, ty, alg, number, bytes, buffer)
                }
                Routine::Spsm => {
                    api.rocsparse_spsm(h, op, PLAIN, alpha, a, x, y, ty, alg, number, bytes, buffer)
                }
                Routine::Common(_) => unreachable!("it has stages of its own"),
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

    fn descriptors(&self) -> &dyn Descriptors {
        &self.common
    }

    unsafe fn prepare(&self, call: StagedCall, workspace: &mut Workspace) -> Result<()> {
        unsafe {
            match (call.routine, &self.spmv) {
                (Routine::Common(routine), _) => self.common.prepare(routine, call, workspace),
                (Routine::Spmv, Spmv::V2(v2)) => v2.prepare(call, workspace),
                _ => {
                    let mut bytes =
                        output(|bytes| self.stage(call, Stage::Measure, bytes, null_mut()))?;
                    let buffer = workspace.buffer(bytes)?;
                    self.stage(call, Stage::Prepare, &mut bytes, buffer)
                }
            }
        }
    }

    unsafe fn compute(&self, call: StagedCall, workspace: &Workspace) -> Result<()> {
        unsafe {
            match (call.routine, &self.spmv) {
                (Routine::Common(routine), _) => self.common.compute(routine, call, workspace),
                (Routine::Spmv, Spmv::V2(v2)) => v2.compute(call, workspace),
                _ => self.stage(
                    call,
                    Stage::Compute,
                    &mut workspace.bytes(),
                    workspace.last_buffer(),
                ),
            }
        }
    }
}
