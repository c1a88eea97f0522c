//! The two interfaces of the product with a vector. ROCm 7 deprecates `rocsparse_spmv` for
//! `rocsparse_v2_spmv`.

use std::ffi::c_int;
use std::ptr::null_mut;

use krylith_core::{Error, Result};
use krylith_discovery::{Library, Version, function_table, output};
use krylith_gpu::vendor::{Descriptor, StagedCall, Workspace};

use super::{Any, Code, Destroy, In, PLAIN, data_type, error};

/// The faster one, which adds the parts of long rows with atomics.
const CSR_ADAPTIVE: Code = 2;
/// The one whose results repeat. ROCm 6 calls it `csr_stream`.
const CSR_ROW_SPLIT: Code = 3;

const INPUT_ALGORITHM: Code = 0;
const INPUT_OPERATION: Code = 1;
const INPUT_SCALAR_TYPE: Code = 2;
const INPUT_COMPUTE_TYPE: Code = 3;

const STAGE_ANALYSIS: Code = 0;
const STAGE_COMPUTE: Code = 1;

pub(super) fn algorithm(call: StagedCall) -> Code {
    if call.may_vary && call.form == 0 { CSR_ADAPTIVE } else { CSR_ROW_SPLIT }
}

function_table! {
    pub(super) struct V1;
    plain {}
    checked {
        rocsparse_spmv(
            handle: Any, op: Code, alpha: In, a: Any, x: Any, beta: In, y: Any, scalar: Code, algorithm: Code,
            stage: Code, bytes: *mut usize, buffer: Any,
        );
    }
}

// The last argument of most is a place for a description of the error, which may be null.
function_table! {
    pub(super) struct V2;
    plain { rocsparse_destroy_spmv_descr: Destroy, }
    checked {
        rocsparse_create_spmv_descr(product: *mut Any);
        rocsparse_spmv_set_input(handle: Any, product: Any, input: Code, value: In, bytes: usize, details: Any);
        rocsparse_v2_spmv_buffer_size(handle: Any, product: Any, a: Any, x: Any, y: Any, stage: Code, bytes: *mut usize, details: Any);
        rocsparse_v2_spmv(
            handle: Any, product: Any, alpha: In, a: Any, x: Any, beta: In, y: Any, stage: Code, bytes: usize, buffer: Any, details: Any,
        );
    }
}

pub(super) enum Spmv {
    V1(V1),
    V2(V2),
}

impl Spmv {
    /// # Safety
    ///
    /// The library must be the rocSPARSE of that ROCm.
    pub(super) unsafe fn new(library: &Library, rocm: Version) -> Result<Self> {
        // SAFETY: these are the headers' signatures.
        unsafe {
            match V2::new(library) {
                Ok(v2) if rocm >= Version(7, 0) => Ok(Self::V2(v2)),
                _ => V1::new(library).map(Self::V1),
            }
        }
    }
}

impl V1 {
    fn error(&self, call: &str, status: c_int) -> Error {
        error(call, status)
    }
}

impl V2 {
    fn error(&self, call: &str, status: c_int) -> Error {
        error(call, status)
    }

    /// Analyses the matrix. It leaves the workspace with the product's descriptor, and with the
    /// buffer of [`Self::compute`] if that needs one.
    ///
    /// # Safety
    ///
    /// As for [`SparseLibrary::prepare`](krylith_gpu::vendor::SparseLibrary::prepare).
    pub(super) unsafe fn prepare(&self, call: StagedCall, workspace: &mut Workspace) -> Result<()> {
        let (h, [a, x, y]) = (call.handle.0, call.descriptors);
        let scalar = data_type(call.scalar);
        let inputs = [
            (INPUT_ALGORITHM, algorithm(call)),
            (INPUT_OPERATION, PLAIN + call.form as Code),
            (INPUT_SCALAR_TYPE, scalar),
            (INPUT_COMPUTE_TYPE, scalar),
        ];
        // SAFETY: the caller's promise, and each input is an enumeration.
        unsafe {
            let product = workspace
                .keep(Descriptor::new(self.rocsparse_destroy_spmv_descr, |new| {
                    self.rocsparse_create_spmv_descr(new)
                })?);
            for (input, value) in inputs {
                let value = (&raw const value).cast();
                self.rocsparse_spmv_set_input(
                    h,
                    product,
                    input,
                    value,
                    size_of::<Code>(),
                    null_mut(),
                )?;
            }
            // It refuses a buffer whose size is zero.
            let replace_buffer = |stage, workspace: &mut Workspace| {
                workspace.keep_buffers(0);
                let bytes = output(|bytes| {
                    self.rocsparse_v2_spmv_buffer_size(
                        h,
                        product,
                        a,
                        x,
                        y,
                        stage,
                        bytes,
                        null_mut(),
                    )
                })?;
                if bytes > 0 { workspace.buffer(bytes).map(drop) } else { Ok(()) }
            };
            replace_buffer(STAGE_ANALYSIS, workspace)?;
            self.run(call, STAGE_ANALYSIS, workspace)?;
            replace_buffer(STAGE_COMPUTE, workspace)
        }
    }

    /// # Safety
    ///
    /// The workspace must be as [`Self::prepare`] left it, for the same descriptors.
    pub(super) unsafe fn compute(&self, call: StagedCall, workspace: &Workspace) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.run(call, STAGE_COMPUTE, workspace) }
    }

    /// # Safety
    ///
    /// The workspace must hold the product's descriptor, and no buffer but this stage's.
    unsafe fn run(&self, call: StagedCall, stage: Code, workspace: &Workspace) -> Result<()> {
        let StagedCall { coefficients: [alpha, beta], descriptors: [a, x, y], .. } = call;
        let h = call.handle.0;
        let product = workspace.last_descriptor();
        let bytes = workspace.bytes();
        let buffer = workspace.last_buffer();
        // SAFETY: the caller's promise.
        unsafe {
            self.rocsparse_v2_spmv(
                h,
                product,
                alpha,
                a,
                x,
                beta,
                y,
                stage,
                bytes,
                buffer,
                null_mut(),
            )
        }
    }
}
