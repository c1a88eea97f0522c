//! What `cusparse.h` declares, apart from the routines that rocSPARSE declares alike.

use std::ffi::{c_char, c_int, c_void};

use krylith_core::{Error, ErrorKind, Result};
use krylith_discovery::{Library, function_table, text_at};

const ALLOC_FAILED: c_int = 2;
const INSUFFICIENT_RESOURCES: c_int = 11;

type In = *const c_void;
pub(super) type Any = *mut c_void;
type Destroy = unsafe extern "C" fn(Any) -> c_int;
/// An operation, a type, an algorithm or another enumeration.
type Code = c_int;

function_table! {
    pub(super) struct Api;
    plain {
        cusparseGetErrorString: unsafe extern "C" fn(c_int) -> *const c_char,
        cusparseSpSV_destroyDescr: Destroy,
        cusparseSpSM_destroyDescr: Destroy,
        cusparseSpGEMM_destroyDescr: Destroy,
    }
    checked {
        cusparseSpMV_bufferSize(handle: Any, op: Code, alpha: In, a: Any, x: Any, beta: In, y: Any, scalar: Code, algorithm: Code, bytes: *mut usize);
        cusparseSpMV(handle: Any, op: Code, alpha: In, a: Any, x: Any, beta: In, y: Any, scalar: Code, algorithm: Code, buffer: Any);

        cusparseSpMM_bufferSize(handle: Any, op: Code, op_x: Code, alpha: In, a: Any, x: Any, beta: In, y: Any, scalar: Code, algorithm: Code, bytes: *mut usize);
        cusparseSpMM_preprocess(handle: Any, op: Code, op_x: Code, alpha: In, a: Any, x: Any, beta: In, y: Any, scalar: Code, algorithm: Code, buffer: Any);
        cusparseSpMM(handle: Any, op: Code, op_x: Code, alpha: In, a: Any, x: Any, beta: In, y: Any, scalar: Code, algorithm: Code, buffer: Any);

        cusparseSpSV_createDescr(solve: *mut Any);
        cusparseSpSV_bufferSize(handle: Any, op: Code, alpha: In, a: Any, x: Any, y: Any, scalar: Code, algorithm: Code, solve: Any, bytes: *mut usize);
        cusparseSpSV_analysis(handle: Any, op: Code, alpha: In, a: Any, x: Any, y: Any, scalar: Code, algorithm: Code, solve: Any, buffer: Any);
        cusparseSpSV_solve(handle: Any, op: Code, alpha: In, a: Any, x: Any, y: Any, scalar: Code, algorithm: Code, solve: Any);

        cusparseSpSM_createDescr(solve: *mut Any);
        cusparseSpSM_bufferSize(handle: Any, op: Code, op_x: Code, alpha: In, a: Any, x: Any, y: Any, scalar: Code, algorithm: Code, solve: Any, bytes: *mut usize);
        cusparseSpSM_analysis(handle: Any, op: Code, op_x: Code, alpha: In, a: Any, x: Any, y: Any, scalar: Code, algorithm: Code, solve: Any, buffer: Any);
        cusparseSpSM_solve(handle: Any, op: Code, op_x: Code, alpha: In, a: Any, x: Any, y: Any, scalar: Code, algorithm: Code, solve: Any);

        cusparseSpGEMM_createDescr(product: *mut Any);
        cusparseSpGEMM_workEstimation(
            handle: Any, op_a: Code, op_b: Code, alpha: In, a: Any, b: Any, beta: In, c: Any, scalar: Code, algorithm: Code, product: Any,
            bytes: *mut usize, buffer: Any,
        );
        cusparseSpGEMM_compute(
            handle: Any, op_a: Code, op_b: Code, alpha: In, a: Any, b: Any, beta: In, c: Any, scalar: Code, algorithm: Code, product: Any,
            bytes: *mut usize, buffer: Any,
        );
        cusparseSpGEMM_copy(handle: Any, op_a: Code, op_b: Code, alpha: In, a: Any, b: Any, beta: In, c: Any, scalar: Code, algorithm: Code, product: Any);

        cusparseSparseToDense_bufferSize(handle: Any, sparse: Any, dense: Any, algorithm: Code, bytes: *mut usize);
        cusparseSparseToDense(handle: Any, sparse: Any, dense: Any, algorithm: Code, buffer: Any);
        cusparseDenseToSparse_bufferSize(handle: Any, dense: Any, sparse: Any, algorithm: Code, bytes: *mut usize);
        cusparseDenseToSparse_analysis(handle: Any, dense: Any, sparse: Any, algorithm: Code, buffer: Any);
        cusparseDenseToSparse_convert(handle: Any, dense: Any, sparse: Any, algorithm: Code, buffer: Any);

        cusparseXcsrgeam2Nnz(
            handle: Any, rows: c_int, cols: c_int, of_a: Any, a_entries: c_int, a_offsets: Any, a_columns: Any,
            of_b: Any, b_entries: c_int, b_offsets: Any, b_columns: Any, of_c: Any, c_offsets: Any, c_entries: *mut c_int, buffer: Any,
        );
        cusparseCsr2cscEx2_bufferSize(
            handle: Any, rows: c_int, cols: c_int, entries: c_int, values: Any, offsets: Any, columns: Any,
            new_values: Any, new_offsets: Any, new_columns: Any, scalar: Code, action: Code, base: Code, algorithm: Code, bytes: *mut usize,
        );
        cusparseCsr2cscEx2(
            handle: Any, rows: c_int, cols: c_int, entries: c_int, values: Any, offsets: Any, columns: Any,
            new_values: Any, new_offsets: Any, new_columns: Any, scalar: Code, action: Code, base: Code, algorithm: Code, buffer: Any,
        );
    }
}

impl Api {
    fn error(&self, call: &str, status: c_int) -> Error {
        self.explainer()(call, status)
    }

    /// What makes an error of a call's name and its status.
    pub(super) fn explainer(&self) -> impl Fn(&str, c_int) -> Error + use<> {
        let error_string = self.cusparseGetErrorString;
        move |call, status| {
            let is_short = matches!(status, ALLOC_FAILED | INSUFFICIENT_RESOURCES);
            let kind = if is_short { ErrorKind::OutOfMemory } else { ErrorKind::Vendor };
            // SAFETY: it returns a static string.
            let text = unsafe { text_at(error_string(status)) };
            Error::new(kind, format!("{call} failed: {text} (cuSPARSE status {status})"))
        }
    }
}

pub(super) type SpmvPreprocess =
    unsafe extern "C" fn(Any, Code, In, Any, Any, In, Any, Code, Code, Any) -> c_int;

/// The handle, the shape, then for each term its coefficient, description, entries, values, offsets
/// and columns, then the sum's description, values, offsets and columns, and last a buffer or its
/// size.
pub(super) type Geam<Last> = unsafe extern "C" fn(
    Any,
    c_int,
    c_int,
    In,
    Any,
    c_int,
    Any,
    Any,
    Any,
    In,
    Any,
    c_int,
    Any,
    Any,
    Any,
    Any,
    Any,
    Any,
    Any,
    Last,
) -> c_int;

/// The handle, the blocks' layout, the operation, the three sizes, `α`, the description, values,
/// offsets and columns, the order, `x`, `β` and `y`.
pub(super) type Bsrmv = unsafe extern "C" fn(
    Any,
    Code,
    Code,
    c_int,
    c_int,
    c_int,
    In,
    Any,
    Any,
    Any,
    Any,
    c_int,
    Any,
    In,
    Any,
) -> c_int;

type ReuseWithBuffer =
    unsafe extern "C" fn(Any, Code, Code, Any, Any, Any, Code, Any, *mut usize, Any) -> c_int;

/// The stages of `cusparseSpGEMMreuse`. NVIDIA has deprecated them, so they may be absent.
pub(super) struct Reuse {
    pub(super) estimate: ReuseWithBuffer,
    pub(super) count: unsafe extern "C" fn(
        Any,
        Code,
        Code,
        Any,
        Any,
        Any,
        Code,
        Any,
        *mut usize,
        Any,
        *mut usize,
        Any,
        *mut usize,
        Any,
    ) -> c_int,
    pub(super) copy: ReuseWithBuffer,
    pub(super) compute:
        unsafe extern "C" fn(Any, Code, Code, In, Any, Any, In, Any, Code, Code, Any) -> c_int,
}

impl Reuse {
    /// # Safety
    ///
    /// The library must be cuSPARSE.
    pub(super) unsafe fn new(library: &Library) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe {
            Ok(Self {
                estimate: library.function("cusparseSpGEMMreuse_workEstimation")?,
                count: library.function("cusparseSpGEMMreuse_nnz")?,
                copy: library.function("cusparseSpGEMMreuse_copy")?,
                compute: library.function("cusparseSpGEMMreuse_compute")?,
            })
        }
    }
}
