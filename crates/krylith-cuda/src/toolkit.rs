//! What the toolkit's libraries have in common.

use std::ffi::c_int;
use std::sync::OnceLock;

use krylith_core::Result;
use krylith_discovery::{Component, Found, Library, Version, once};

use crate::api::Api;

/// The numbers of cuBLAS's options, which cuSOLVER shares.
#[cfg(any(feature = "cublas", feature = "cusolver"))]
pub(crate) const CODES: krylith_core::backend::vendor::Codes =
    krylith_core::backend::vendor::Codes {
        forms: [0, 1, 2],
        triangles: [0, 1],
        diagonals: [0, 1],
        sides: [0, 1],
    };

/// `cudaDataType`.
#[cfg(any(feature = "cusparse", feature = "cusolver", feature = "cudss"))]
pub(crate) fn data_type(scalar: krylith_gpu::vendor::ScalarKind) -> c_int {
    scalar.pick([0, 1, 4, 5])
}

/// A library's version, from its function that takes a `libraryPropertyType`.
#[cfg(any(feature = "cublas", feature = "cusparse", feature = "cusolver", feature = "cudss"))]
pub(crate) fn version(library: &Library, function: &str) -> Result<Version> {
    let mut numbers = [0; 2];
    // SAFETY: the headers declare this signature. Property 0 is the major version, and 1 the minor.
    unsafe {
        let property =
            library.function::<unsafe extern "C" fn(c_int, *mut c_int) -> c_int>(function)?;
        (0..).zip(&mut numbers).for_each(|(which, number)| _ = property(which, number));
    }
    Ok(Version(numbers[0] as u32, numbers[1] as u32))
}

/// The compute capability in an architecture's name, such as 90 for `sm_90`.
pub(crate) fn capability(architecture: &str) -> Option<c_int> {
    architecture.strip_prefix("sm_")?.parse().ok()
}

/// GPUs, by which versions of CUDA support them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Generation {
    /// Before sm_75. CUDA 13 has dropped them.
    BeforeTuring,
    TuringOrLater,
}

impl Generation {
    pub(crate) fn of_capability(capability: c_int) -> Self {
        if capability < 75 { Self::BeforeTuring } else { Self::TuringOrLater }
    }

    #[cfg(any(feature = "cublas", feature = "cusparse", feature = "cusolver", feature = "cudss"))]
    pub(crate) fn of(stream: &krylith_gpu::vendor::VendorStream) -> Self {
        capability(&stream.device().architecture).map_or(Self::TuringOrLater, Self::of_capability)
    }

    /// That of device 0, which is the default one.
    pub(crate) fn of_first_device() -> Self {
        let first =
            Api::load().and_then(|(api, _)| api.device_count().and_then(|_| api.capability(0)));
        first.map_or(Self::TuringOrLater, Self::of_capability)
    }
}

/// A library, loaded once for each generation, since the GPUs of one machine may need different
/// versions.
pub(crate) struct PerGeneration<T>([OnceLock<(T, Found)>; 2]);

impl<T> PerGeneration<T> {
    pub(crate) const fn new() -> Self {
        Self([OnceLock::new(), OnceLock::new()])
    }

    pub(crate) fn get_or_load(
        &self,
        generation: Generation,
        load: impl FnOnce() -> Result<(T, Found)>,
    ) -> Result<&(T, Found)> {
        once(&self.0[generation as usize], load)
    }
}

/// Refuses a library from a major version of CUDA that has dropped the GPU, or that is newer than
/// the driver's, if there is a driver.
pub(crate) fn ensure_runs(
    component: &Component,
    library: &Library,
    version: Version,
    cuda: u32,
    generation: Generation,
) -> Result<()> {
    component.ensure_matches(
        library,
        version,
        cuda < 13 || generation == Generation::TuringOrLater,
        &format!("the GPU: it is from CUDA {cuda}, and GPUs before sm_75 need CUDA 12"),
    )?;
    let Ok((_, driver)) = Api::load() else { return Ok(()) };
    let versions =
        format!("the driver: it is from CUDA {cuda}, and the driver supports {}", driver.version);
    component.ensure_matches(library, version, cuda <= driver.version.0, &versions)
}
