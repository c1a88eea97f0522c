//! cuSPARSE of CUDA 12 and 13.

mod api;
mod formats;
mod graphs;
mod staged;

use std::ffi::c_int;

use krylith_core::{Result, Vendor};
use krylith_discovery::components::CUSPARSE;
use krylith_discovery::{Found, Library, Version, output};
use krylith_gpu::Handle;
use krylith_gpu::vendor::{BlockRoutines, HandleLibrary, PerScalar, TripletRoutines};

use self::api::{Any, Api, Bsrmv, Geam, Reuse, SpmvPreprocess};
use crate::toolkit::{self, Generation, PerGeneration};

const POINTER_MODE_HOST: c_int = 0;
const INDEX_BASE_ZERO: c_int = 0;
/// The codes for `A`, `Aᵀ` and `Aᴴ` count from this one.
const PLAIN: c_int = 0;
const DEFAULT_ALGORITHM: c_int = 0;

/// The first version that came with CUDA 13. Its file name is the same as before.
const FIRST_OF_CUDA_13: Version = Version(12, 6);

const REMOVED: &str = "this version no longer has the routine";

pub(crate) struct Cusparse {
    api: Api,
    version: Version,
    /// From CUDA 12.4 on.
    spmv_preprocess: Option<SpmvPreprocess>,
    geam_bytes: PerScalar<Geam<*mut usize>>,
    geam: PerScalar<Geam<Any>>,
    /// NVIDIA has deprecated it.
    bsrmv: Option<PerScalar<Bsrmv>>,
    blocks: Option<BlockRoutines>,
    triplets: TripletRoutines,
    reuse: Option<Reuse>,
}

impl Cusparse {
    pub(crate) fn load(generation: Generation) -> Result<&'static (Self, Found)> {
        static LOADED: PerGeneration<Cusparse> = PerGeneration::new();
        let version = |library: &Library| toolkit::version(library, "cusparseGetProperty");
        let bind = |library, version| Self::bind(library, version, generation);
        LOADED.get_or_load(generation, || CUSPARSE.load(version, bind))
    }

    fn bind(library: Library, version: Version, generation: Generation) -> Result<Self> {
        toolkit::ensure_runs(
            CUSPARSE,
            &library,
            version,
            if version >= FIRST_OF_CUDA_13 { 13 } else { 12 },
            generation,
        )?;
        let name = |letter: char, routine: &str| {
            format!("cusparse{}{routine}", letter.to_ascii_uppercase())
        };
        let typed = |routine| move |letter| name(letter, routine);
        let triplets = [
            "cusparseXcsr2coo",
            "cusparseXcoosort_bufferSizeExt",
            "cusparseXcoosortByColumn",
            "cusparseXcoosortByRow",
        ];
        // SAFETY: these are the header's signatures.
        unsafe {
            Ok(Self {
                api: Api::new(&library)?,
                version,
                spmv_preprocess: library.function("cusparseSpMV_preprocess").ok(),
                geam_bytes: PerScalar::new(&library, typed("csrgeam2_bufferSizeExt"))?,
                geam: PerScalar::new(&library, typed("csrgeam2"))?,
                bsrmv: PerScalar::new(&library, typed("bsrmv")).ok(),
                blocks: BlockRoutines::new(&library, name, "cusparseXcsr2bsrNnz").ok(),
                triplets: TripletRoutines::new(&library, triplets)?,
                reuse: Reuse::new(&library).ok(),
            })
        }
    }
}

// SAFETY: the handle is given the stream and the pointer mode.
unsafe impl HandleLibrary for Cusparse {
    const VENDOR: Vendor = Vendor::Cusparse;

    unsafe fn create(&self, stream: Handle) -> Result<Handle> {
        // SAFETY: the handle is new, and the caller vouches for the stream.
        unsafe {
            let handle = output(|handle| self.api.cusparseCreate(handle))?;
            let ready = self
                .api
                .cusparseSetStream(handle, stream.0)
                .and_then(|()| self.api.cusparseSetPointerMode(handle, POINTER_MODE_HOST));
            ready.map(|()| Handle(handle)).inspect_err(|_| self.destroy(Handle(handle)))
        }
    }

    unsafe fn destroy(&self, handle: Handle) {
        // SAFETY: the caller's promise.
        let _ = unsafe { self.api.cusparseDestroy(handle.0) };
    }
}
