//! The [`Hip`] space of krylith, for AMD GPUs with ROCm 6 or later.
//!
//! It builds with no ROCm installed. The HIP runtime is loaded when a space is first opened, and
//! hipRTC when a kernel is first missing from the cache.

mod api;
mod driver;
mod hiprtc;
#[cfg(feature = "rocblas")]
mod rocblas;
#[cfg(feature = "rocsolver")]
mod rocsolver;
#[cfg(feature = "rocsparse")]
mod rocsparse;
#[cfg(feature = "rocblas")]
mod tensile;

use krylith_core::{Result, Vendor};
use krylith_discovery::{Finding, components};
use krylith_gpu::vendor::{self, RangeLibrary};
use krylith_gpu::{Compiler, Dialect, Driver, Gpu, Platform, Target};

/// One stream of an AMD GPU. Its methods are those of [`Gpu`].
pub type Hip = Gpu<HipPlatform>;

/// Marks a [`Gpu`] as AMD's.
#[derive(Clone, Copy, Debug)]
pub enum HipPlatform {}

const RANGES: RangeLibrary = RangeLibrary(components::ROCTX, "roctx");

// SAFETY: all its parts are one vendor's.
unsafe impl Platform for HipPlatform {
    const NAME: &'static str = "hip";
    const LIBRARIES: &'static [(Vendor, vendor::VendorOpener)] = &[
        #[cfg(feature = "rocblas")]
        (Vendor::Rocblas, |stream, _| vendor::blas_providers(&rocblas::Rocblas::load()?.0, stream)),
        #[cfg(feature = "rocsparse")]
        (Vendor::Rocsparse, |stream, vendors| {
            vendor::sparse_and_format_providers(
                &rocsparse::Rocsparse::load()?.0,
                stream,
                vendors.may_vary(),
            )
        }),
        #[cfg(feature = "rocsolver")]
        (Vendor::Rocsolver, |stream, _| {
            vendor::solver_providers(&rocsolver::Rocsolver::load()?.0, stream)
        }),
    ];
    const RANGES: Option<RangeLibrary> = Some(RANGES);

    fn target(architecture: &str) -> Target {
        // HIP runs wavefronts of 32 lanes from gfx1010 on, and of 64 before.
        let warp = if architecture.starts_with("gfx1") { 32 } else { 64 };
        Target {
            architecture: architecture.into(),
            warp,
            dialect: Dialect::Cuda,
            options: hiprtc::OPTIONS,
        }
    }

    fn device_count() -> Result<usize> {
        api::Runtime::load()
            .and_then(|(api, _)| api.device_count())
            .map_err(|error| error.within(Self::NAME))
    }

    fn open(number: usize) -> Result<Box<dyn Driver>> {
        Ok(Box::new(driver::Device::open(number)?))
    }

    fn compiler() -> Result<&'static dyn Compiler> {
        Ok(&hiprtc::Hiprtc::load()?.0)
    }
}

/// Looks for every library that this build can use.
#[doc(hidden)]
pub fn survey() -> Vec<Finding> {
    vec![
        (components::HIP_RUNTIME, api::Runtime::load().map(|(_, found)| found.clone())),
        (components::HIPRTC, hiprtc::Hiprtc::load().map(|(_, found)| found.clone())),
        (components::COMGR, hiprtc::architectures().map(|(_, found)| found.clone())),
        #[cfg(feature = "rocblas")]
        (components::ROCBLAS, rocblas::Rocblas::load().map(|(_, found)| found.clone())),
        #[cfg(feature = "rocsparse")]
        (components::ROCSPARSE, rocsparse::Rocsparse::load().map(|(_, found)| found.clone())),
        #[cfg(feature = "rocsolver")]
        (components::ROCSOLVER, rocsolver::Rocsolver::load().map(|(_, found)| found.clone())),
        RANGES.survey(),
    ]
}
