//! rocSPARSE from ROCm 6 on, from `rocsparse-auxiliary.h`, `rocsparse-types.h` and each routine's
//! own header.

mod formats;
mod graphs;
mod known_faults;
mod spmv;
mod staged;

use std::ffi::{c_int, c_void};
use std::sync::OnceLock;

use krylith_core::{Error, ErrorKind, Result, Vendor};
use krylith_discovery::components::ROCSPARSE;
use krylith_discovery::{Found, Library, Version, function_table};
use krylith_gpu::Handle;
use krylith_gpu::vendor::{CommonApi, Dialect, HandleLibrary, PerScalar, ScalarKind};

use self::spmv::Spmv;
use crate::api::{ensure_same_runtime, rocm_version};

const INDEX_BASE_ZERO: c_int = 0;
/// The codes for `A`, `Aᵀ` and `Aᴴ` count from this one.
const PLAIN: c_int = Dialect::Rocsparse.plain();
const DEFAULT_ALGORITHM: c_int = 0;
const MEMORY_ERROR: c_int = 5;

type In = *const c_void;
type Any = *mut c_void;
type Destroy = unsafe extern "C" fn(Any) -> c_int;
/// An operation, a type, an algorithm or another enumeration.
type Code = c_int;

fn data_type(scalar: ScalarKind) -> Code {
    scalar.pick([151, 152, 154, 155])
}

function_table! {
    struct Api;
    plain {
        rocsparse_destroy_mat_info: Destroy,
    }
    checked {
        rocsparse_create_mat_info(info: *mut Any);

        rocsparse_spmm(
            handle: Any, op: Code, op_x: Code, alpha: In, a: Any, x: Any, beta: In, y: Any, scalar: Code, algorithm: Code,
            stage: Code, bytes: *mut usize, buffer: Any,
        );
        rocsparse_spsv(handle: Any, op: Code, alpha: In, a: Any, x: Any, y: Any, scalar: Code, algorithm: Code, stage: Code, bytes: *mut usize, buffer: Any);
        rocsparse_spsm(
            handle: Any, op: Code, op_x: Code, alpha: In, a: Any, x: Any, y: Any, scalar: Code, algorithm: Code,
            stage: Code, bytes: *mut usize, buffer: Any,
        );
        rocsparse_spgemm(
            handle: Any, op_a: Code, op_b: Code, alpha: In, a: Any, b: Any, beta: In, d: Any, c: Any, scalar: Code, algorithm: Code,
            stage: Code, bytes: *mut usize, buffer: Any,
        );

        rocsparse_sparse_to_dense(handle: Any, sparse: Any, dense: Any, algorithm: Code, bytes: *mut usize, buffer: Any);
        rocsparse_dense_to_sparse(handle: Any, dense: Any, sparse: Any, algorithm: Code, bytes: *mut usize, buffer: Any);
        rocsparse_csrgeam_nnz(
            handle: Any, rows: c_int, cols: c_int, of_a: Any, a_entries: c_int, a_offsets: Any, a_columns: Any,
            of_b: Any, b_entries: c_int, b_offsets: Any, b_columns: Any, of_c: Any, c_offsets: Any, c_entries: *mut c_int,
        );
        rocsparse_csr2csc_buffer_size(handle: Any, rows: c_int, cols: c_int, entries: c_int, offsets: Any, columns: Any, action: Code, bytes: *mut usize);
    }
}

impl Api {
    fn error(&self, call: &str, status: c_int) -> Error {
        error(call, status)
    }
}

fn error(call: &str, status: c_int) -> Error {
    let kind = if status == MEMORY_ERROR { ErrorKind::OutOfMemory } else { ErrorKind::Vendor };
    Error::new(kind, format!("{call} failed with rocSPARSE status {status}"))
}

/// The handle, the shape, then for each term its coefficient, description, entries, values, offsets
/// and columns, and then the sum's description, values, offsets and columns.
type Geam = unsafe extern "C" fn(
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
) -> c_int;
/// The handle, the three sizes, the values, offsets and columns, the new values, columns and
/// offsets, the action, the base and a buffer.
type Csr2csc = unsafe extern "C" fn(
    Any,
    c_int,
    c_int,
    c_int,
    Any,
    Any,
    Any,
    Any,
    Any,
    Any,
    Code,
    Code,
    Any,
) -> c_int;
/// The handle, the blocks' layout, the operation, the three sizes, `α`, the description, values,
/// offsets and columns, the order, an analysis, `x`, `β` and `y`.
type Bsrmv = unsafe extern "C" fn(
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
    Any,
    In,
    Any,
) -> c_int;

pub(crate) struct Rocsparse {
    api: Api,
    common: CommonApi,
    spmv: Spmv,
    geam: PerScalar<Geam>,
    csr2csc: PerScalar<Csr2csc>,
    bsrmv: PerScalar<Bsrmv>,
    /// That of the runtime which it is linked to. Its own file does not tell.
    rocm: Version,
    /// The threads that one launch may have.
    most_threads: usize,
}

impl Rocsparse {
    pub(crate) fn load() -> Result<&'static (Self, Found)> {
        static LOADED: OnceLock<(Rocsparse, Found)> = OnceLock::new();
        let bind = |library, version| {
            ensure_same_runtime(ROCSPARSE, &library, version)?;
            let typed = |routine| move |letter| Dialect::Rocsparse.typed_name(letter, routine);
            // SAFETY: these are the headers' signatures.
            unsafe {
                Ok(Self {
                    api: Api::new(&library)?,
                    common: CommonApi::new(&library, Dialect::Rocsparse, data_type, error)?,
                    spmv: Spmv::new(&library, rocm_version())?,
                    geam: PerScalar::new(&library, typed("csrgeam"))?,
                    csr2csc: PerScalar::new(&library, typed("csr2csc"))?,
                    bsrmv: PerScalar::new(&library, typed("bsrmv"))?,
                    rocm: rocm_version(),
                    most_threads: known_faults::most_threads(),
                })
            }
        };
        krylith_discovery::once(&LOADED, || ROCSPARSE.load(Library::file_version, bind))
    }
}

// SAFETY: the handle is given the stream and the pointer mode.
unsafe impl HandleLibrary for Rocsparse {
    const VENDOR: Vendor = Vendor::Rocsparse;

    unsafe fn create(&self, stream: Handle) -> Result<Handle> {
        // SAFETY: the caller's promise.
        unsafe { self.common.open(stream) }
    }

    unsafe fn destroy(&self, handle: Handle) {
        // SAFETY: the caller's promise.
        unsafe { self.common.close(handle) }
    }
}
