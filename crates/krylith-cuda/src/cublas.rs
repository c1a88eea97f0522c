//! cuBLAS 12 and 13, from `cublas_api.h`.

use std::ffi::{c_char, c_int, c_void};

use krylith_core::backend::vendor::Codes;
use krylith_core::{Error, ErrorKind, Result, Vendor};
use krylith_discovery::components::CUBLAS;
use krylith_discovery::{Found, function_table, output, text_at};
use krylith_gpu::Handle;
use krylith_gpu::vendor::{BlasLibrary, BlasRoutines, HandleLibrary};

use crate::toolkit::{self, Generation, PerGeneration};

const POINTER_MODE_HOST: c_int = 0;
const ALLOC_FAILED: c_int = 3;

function_table! {
    struct Api;
    plain { cublasGetStatusString: unsafe extern "C" fn(c_int) -> *const c_char, }
    checked {
        cublasCreate_v2(handle: *mut *mut c_void);
        cublasDestroy_v2(handle: *mut c_void);
        cublasSetStream_v2(handle: *mut c_void, stream: *mut c_void);
        cublasSetPointerMode_v2(handle: *mut c_void, mode: c_int);
    }
}

impl Api {
    fn error(&self, call: &str, status: c_int) -> Error {
        let kind = if status == ALLOC_FAILED { ErrorKind::OutOfMemory } else { ErrorKind::Vendor };
        // SAFETY: it returns a static string.
        let text = unsafe { text_at((self.cublasGetStatusString)(status)) };
        Error::new(kind, format!("{call} failed: {text} (cuBLAS status {status})"))
    }
}

pub(crate) struct Cublas {
    api: Api,
    routines: BlasRoutines,
}

impl Cublas {
    pub(crate) fn load(generation: Generation) -> Result<&'static (Self, Found)> {
        static LOADED: PerGeneration<Cublas> = PerGeneration::new();
        LOADED.get_or_load(generation, || {
            CUBLAS.load(
                |library| toolkit::version(library, "cublasGetProperty"),
                |library, version| {
                    toolkit::ensure_runs(CUBLAS, &library, version, version.0, generation)?;
                    let symbol = |routine: &str| {
                        let letter = routine[..1].to_uppercase();
                        match &routine[1..] {
                            "gemm_strided_batched" => format!("cublas{letter}gemmStridedBatched"),
                            name => format!("cublas{letter}{name}_v2"),
                        }
                    };
                    // SAFETY: these are the header's names and signatures.
                    unsafe {
                        Ok(Self {
                            api: Api::new(&library)?,
                            routines: BlasRoutines::new(&library, true, symbol)?,
                        })
                    }
                },
            )
        })
    }
}

// SAFETY: the handle is given the stream and the pointer mode.
unsafe impl HandleLibrary for Cublas {
    const VENDOR: Vendor = Vendor::Cublas;

    unsafe fn create(&self, stream: Handle) -> Result<Handle> {
        // SAFETY: the handle is new, and the caller vouches for the stream.
        unsafe {
            let handle = output(|handle| self.api.cublasCreate_v2(handle))?;
            let ready = self
                .api
                .cublasSetStream_v2(handle, stream.0)
                .and_then(|()| self.api.cublasSetPointerMode_v2(handle, POINTER_MODE_HOST));
            ready.map(|()| Handle(handle)).inspect_err(|_| self.destroy(Handle(handle)))
        }
    }

    unsafe fn destroy(&self, handle: Handle) {
        // SAFETY: the caller's promise.
        let _ = unsafe { self.api.cublasDestroy_v2(handle.0) };
    }
}

// SAFETY: the names are those of the library's header.
unsafe impl BlasLibrary for Cublas {
    // It does scale, but gets subnormal elements wrong: 6.8e-318 for a norm of 1.09e-310 in version
    // 13.1.
    const SCALES_NORMS: bool = false;
    const CODES: Codes = toolkit::CODES;

    fn routines(&self) -> &BlasRoutines {
        &self.routines
    }

    fn check(&self, call: &str, status: c_int) -> Result<()> {
        if status == 0 { Ok(()) } else { Err(self.api.error(call, status)) }
    }
}
