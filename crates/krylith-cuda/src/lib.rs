//! The [`Cuda`] space of krylith, for NVIDIA GPUs with CUDA 12 or 13.
//!
//! It builds with no toolkit. The driver is loaded when a space is first opened, and NVRTC when a
//! kernel is first missing from the cache.

mod api;
#[cfg(feature = "cublas")]
mod cublas;
#[cfg(feature = "cudss")]
mod cudss;
#[cfg(feature = "cusolver")]
mod cusolver;
#[cfg(feature = "cusparse")]
mod cusparse;
mod driver;
mod nvrtc;
mod toolkit;

use krylith_core::{Result, Vendor};
use krylith_discovery::{Finding, components};
use krylith_gpu::vendor::{self, RangeLibrary};
use krylith_gpu::{Compiler, Dialect, Driver, Gpu, Platform, Target};

use crate::toolkit::Generation;

const WARP: usize = 32;

/// One stream of an NVIDIA GPU. Its methods are those of [`Gpu`].
pub type Cuda = Gpu<CudaPlatform>;

/// Marks a [`Gpu`] as NVIDIA's.
#[derive(Clone, Copy, Debug)]
pub enum CudaPlatform {}

const RANGES: RangeLibrary = RangeLibrary(components::NVTX, "nvtx");

// SAFETY: all its parts are one vendor's.
unsafe impl Platform for CudaPlatform {
    const NAME: &'static str = "cuda";
    const LIBRARIES: &'static [(Vendor, vendor::VendorOpener)] = &[
        #[cfg(feature = "cublas")]
        (Vendor::Cublas, |stream, _| {
            vendor::blas_providers(&cublas::Cublas::load(Generation::of(&stream))?.0, stream)
        }),
        #[cfg(feature = "cusparse")]
        (Vendor::Cusparse, |stream, vendors| {
            vendor::sparse_and_format_providers(
                &cusparse::Cusparse::load(Generation::of(&stream))?.0,
                stream,
                vendors.may_vary(),
            )
        }),
        #[cfg(feature = "cusolver")]
        (Vendor::Cusolver, |stream, _| {
            vendor::solver_providers(&cusolver::Cusolver::load(Generation::of(&stream))?.0, stream)
        }),
        #[cfg(feature = "cudss")]
        (Vendor::Cudss, |stream, vendors| {
            vendor::direct_providers(
                &cudss::Cudss::load(Generation::of(&stream))?.0,
                stream,
                vendors.may_vary(),
            )
        }),
    ];
    const RANGES: Option<RangeLibrary> = Some(RANGES);

    fn target(architecture: &str) -> Target {
        Target {
            architecture: architecture.into(),
            warp: WARP,
            dialect: Dialect::Cuda,
            options: nvrtc::OPTIONS,
        }
    }

    fn device_count() -> Result<usize> {
        api::Api::load()
            .and_then(|(api, _)| api.device_count())
            .map_err(|error| error.within(Self::NAME))
    }

    fn open(number: usize) -> Result<Box<dyn Driver>> {
        Ok(Box::new(driver::Context::open(number)?))
    }

    fn compiler() -> Result<&'static dyn Compiler> {
        // It passes an architecture that it has dropped on to an older NVRTC.
        Ok(&nvrtc::Nvrtc::load(Generation::TuringOrLater)?.0)
    }
}

/// Looks for every library that this build can use on the first device.
#[doc(hidden)]
pub fn survey() -> Vec<Finding> {
    let generation = Generation::of_first_device();
    vec![
        (components::NVIDIA_DRIVER, api::Api::load().map(|(_, found)| found.clone())),
        (components::NVRTC, nvrtc::Nvrtc::load(generation).map(|(_, found)| found.clone())),
        #[cfg(feature = "cublas")]
        (components::CUBLAS, cublas::Cublas::load(generation).map(|(_, found)| found.clone())),
        #[cfg(feature = "cusparse")]
        (
            components::CUSPARSE,
            cusparse::Cusparse::load(generation).map(|(_, found)| found.clone()),
        ),
        #[cfg(feature = "cusolver")]
        (
            components::CUSOLVER,
            cusolver::Cusolver::load(generation).map(|(_, found)| found.clone()),
        ),
        #[cfg(feature = "cudss")]
        (components::CUDSS, cudss::Cudss::load(generation).map(|(_, found)| found.clone())),
        RANGES.survey(),
    ]
}
