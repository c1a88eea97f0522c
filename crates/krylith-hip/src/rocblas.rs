//! rocBLAS 4 and 5, from `rocblas-auxiliary.h` and `rocblas-functions.h`.

use std::ffi::{c_char, c_int, c_void};
use std::sync::OnceLock;

use krylith_core::backend::vendor::Codes;
use krylith_core::{Error, ErrorKind, Result, Vendor};
use krylith_discovery::components::ROCBLAS;
use krylith_discovery::{Found, Library, function_table, output, text_at};
use krylith_gpu::Handle;
use krylith_gpu::vendor::{BlasLibrary, BlasRoutines, HandleLibrary};

use crate::api::ensure_same_rocm;
use crate::tensile::TensileFolder;

const POINTER_MODE_HOST: c_int = 0;
const ATOMICS_NOT_ALLOWED: c_int = 0;
const MEMORY_ERROR: c_int = 5;
/// The work is done, by a slower way for want of memory.
const PERF_DEGRADED: c_int = 7;

function_table! {
    pub(crate) struct Api;
    plain { rocblas_status_to_string: unsafe extern "C" fn(c_int) -> *const c_char, }
    checked {
        rocblas_create_handle(handle: *mut *mut c_void);
        rocblas_destroy_handle(handle: *mut c_void);
        rocblas_set_stream(handle: *mut c_void, stream: *mut c_void);
        rocblas_set_pointer_mode(handle: *mut c_void, mode: c_int);
        rocblas_set_atomics_mode(handle: *mut c_void, mode: c_int);
    }
}

impl Api {
    /// [`HandleLibrary::create`].
    pub(crate) unsafe fn create(&self, stream: Handle, tensile: &TensileFolder) -> Result<Handle> {
        tensile.ensure_supports_current_device()?;
        // SAFETY: the handle is new, and the caller vouches for the stream.
        unsafe {
            let handle = output(|handle| self.rocblas_create_handle(handle))?;
            // ROCm 6 allows atomics unless it is told otherwise, and results would then not repeat.
            let ready = (self.rocblas_set_stream(handle, stream.0))
                .and_then(|()| self.rocblas_set_pointer_mode(handle, POINTER_MODE_HOST))
                .and_then(|()| self.rocblas_set_atomics_mode(handle, ATOMICS_NOT_ALLOWED));
            ready.map(|()| Handle(handle)).inspect_err(|_| self.destroy(Handle(handle)))
        }
    }

    /// [`HandleLibrary::destroy`].
    pub(crate) unsafe fn destroy(&self, handle: Handle) {
        // SAFETY: the caller's promise.
        let _ = unsafe { self.rocblas_destroy_handle(handle.0) };
    }

    pub(crate) fn check(&self, call: &str, status: c_int) -> Result<()> {
        if matches!(status, 0 | PERF_DEGRADED) { Ok(()) } else { Err(self.error(call, status)) }
    }

    fn error(&self, call: &str, status: c_int) -> Error {
        let kind = if status == MEMORY_ERROR { ErrorKind::OutOfMemory } else { ErrorKind::Vendor };
        // SAFETY: it returns a static string.
        let text = unsafe { text_at((self.rocblas_status_to_string)(status)) };
        Error::new(kind, format!("{call} failed: {text} (rocBLAS status {status})"))
    }
}

pub(crate) struct Rocblas {
    api: Api,
    tensile: TensileFolder,
    routines: BlasRoutines,
}

impl Rocblas {
    pub(crate) fn load() -> Result<&'static (Self, Found)> {
        static LOADED: OnceLock<(Rocblas, Found)> = OnceLock::new();
        krylith_discovery::once(&LOADED, || {
            ROCBLAS.load(Library::file_version, |library, version| {
                // Version 4 came with ROCm 6, and 5 with 7 and 10.
                ensure_same_rocm(ROCBLAS, &library, version, version.0 + 2)?;
                // SAFETY: these are the headers' names and signatures.
                unsafe {
                    Ok(Self {
                        api: Api::new(&library)?,
                        tensile: TensileFolder::of(&library),
                        routines: BlasRoutines::new(&library, true, |routine| {
                            format!("rocblas_{routine}")
                        })?,
                    })
                }
            })
        })
    }
}

// SAFETY: the handle is given the stream and the pointer mode.
unsafe impl HandleLibrary for Rocblas {
    const VENDOR: Vendor = Vendor::Rocblas;

    unsafe fn create(&self, stream: Handle) -> Result<Handle> {
        // SAFETY: the caller's promise.
        unsafe { self.api.create(stream, &self.tensile) }
    }

    unsafe fn destroy(&self, handle: Handle) {
        // SAFETY: the caller's promise.
        unsafe { self.api.destroy(handle) }
    }
}

// SAFETY: the names are those of the library's header.
unsafe impl BlasLibrary for Rocblas {
    // It adds plain squares.
    const SCALES_NORMS: bool = false;
    const CODES: Codes = Codes::CBLAS;

    fn routines(&self) -> &BlasRoutines {
        &self.routines
    }

    fn check(&self, call: &str, status: c_int) -> Result<()> {
        self.api.check(call, status)
    }
}
