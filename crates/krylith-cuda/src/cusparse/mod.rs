//! cuSPARSE of CUDA 12 and 13.

mod api;
mod formats;
mod graphs;
mod staged;

use std::ffi::c_int;

use krylith_core::{Result, Vendor};
use krylith_discovery::components::CUSPARSE;
use krylith_discovery::{Found, Library, Version};
use krylith_gpu::Handle;
use krylith_gpu::vendor::{CommonApi, Dialect, HandleLibrary, PerScalar};

use self::api::{Any, Api, Bsrmv, Geam, Reuse, SpmvPreprocess};
use crate::toolkit::{self, Generation, PerGeneration, data_type};

const INDEX_BASE_ZERO: c_int = 0;
/// The codes for `A`, `Aᵀ` and `Aᴴ` count from this one.
const PLAIN: c_int = Dialect::Cusparse.plain();
const DEFAULT_ALGORITHM: c_int = 0;

/// The first version that came with CUDA 13. Its file name is the same as before.
const FIRST_OF_CUDA_13: Version = Version(12, 6);

const REMOVED: &str = "this version no longer has the routine";

pub(crate) struct Cusparse {
    api: Api,
    common: CommonApi,
    version: Version,
    /// From CUDA 12.4 on.
    spmv_preprocess: Option<SpmvPreprocess>,
    geam_bytes: PerScalar<Geam<*mut usize>>,
    geam: PerScalar<Geam<Any>>,
    /// NVIDIA has deprecated it.
    bsrmv: Option<PerScalar<Bsrmv>>,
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
        let typed = |routine| move |letter| Dialect::Cusparse.typed_name(letter, routine);
        // SAFETY: these are the header's signatures.
        unsafe {
            let api = Api::new(&library)?;
            Ok(Self {
                common: CommonApi::new(&library, Dialect::Cusparse, data_type, api.explainer())?,
                api,
                version,
                spmv_preprocess: library.function("cusparseSpMV_preprocess").ok(),
                geam_bytes: PerScalar::new(&library, typed("csrgeam2_bufferSizeExt"))?,
                geam: PerScalar::new(&library, typed("csrgeam2"))?,
                bsrmv: PerScalar::new(&library, typed("bsrmv")).ok(),
                reuse: Reuse::new(&library).ok(),
            })
        }
    }
}

// SAFETY: the handle is given the stream and the pointer mode.
unsafe impl HandleLibrary for Cusparse {
    const VENDOR: Vendor = Vendor::Cusparse;

    unsafe fn create(&self, stream: Handle) -> Result<Handle> {
        // SAFETY: the caller's promise.
        unsafe { self.common.open(stream) }
    }

    unsafe fn destroy(&self, handle: Handle) {
        // SAFETY: the caller's promise.
        unsafe { self.common.close(handle) }
    }
}
