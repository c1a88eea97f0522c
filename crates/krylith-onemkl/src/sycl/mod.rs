//! The [`Sycl`] space, for Intel's GPUs and for SYCL's CPU device.
//!
//! SYCL's interface is C++, so it is reached through a shim that is compiled on first use.

mod api;
mod compiler;
mod driver;
#[cfg(feature = "sycl-libraries")]
mod libraries;
mod shim;
mod spirv;

use krylith_core::{Result, Vendor};
use krylith_discovery::{Finding, components};
use krylith_gpu::vendor::{RangeLibrary, VendorOpener};
use krylith_gpu::{Compiler, Dialect, Driver, Gpu, Platform, Target};

use self::api::Runtime;

/// One in-order queue of a SYCL device. Its methods are those of [`Gpu`].
///
/// GPUs are numbered first, and SYCL's CPU device comes after them.
pub type Sycl = Gpu<SyclPlatform>;

/// Marks a [`Gpu`] as SYCL's.
#[derive(Clone, Copy, Debug)]
pub enum SyclPlatform {}

/// The one size of sub-group that all of Intel's devices have, and that the kernels know.
const WARP: usize = 32;

// SAFETY: all its parts are one vendor's.
unsafe impl Platform for SyclPlatform {
    const NAME: &'static str = "sycl";
    const LIBRARIES: &'static [(Vendor, VendorOpener)] = &[
        #[cfg(feature = "sycl-libraries")]
        (Vendor::Onemkl, libraries::providers),
    ];
    const RANGES: Option<RangeLibrary> = None;
    const WITHOUT_A_DEVICE: &'static str = "install Intel's compute runtime for a GPU, or its OpenCL runtime for \
        the CPU, which if it is pip's needs OCL_ICD_FILENAMES to name its libintelocl.so, and check that \
        ONEAPI_DEVICE_SELECTOR hides nothing";

    fn target(architecture: &str) -> Target {
        Target {
            architecture: architecture.into(),
            warp: WARP,
            dialect: Dialect::Sycl,
            options: compiler::OPTIONS,
        }
    }

    fn device_count() -> Result<usize> {
        Runtime::load().and_then(Runtime::device_count).map_err(|error| error.within(Self::NAME))
    }

    fn open(number: usize) -> Result<Box<dyn Driver>> {
        Ok(Box::new(driver::Device::open(number)?))
    }

    fn compiler() -> Result<&'static dyn Compiler> {
        Ok(Runtime::load()?)
    }
}

/// Opens a device as a GPU without `f64` would be opened, so that tests can take the CPU device
/// down such a one's paths.
#[doc(hidden)]
pub fn open_as_a_lesser_gpu(number: usize) -> Result<Box<dyn Driver>> {
    let mut device = driver::Device::open(number)?;
    (device.info.architecture, device.info.has_f64) = (driver::PORTABLE.into(), false);
    Ok(Box::new(device))
}

/// Looks for every library that this build can use.
#[doc(hidden)]
pub fn survey() -> Vec<Finding> {
    vec![
        (components::SYCL_RUNTIME, Runtime::load().map(|runtime| runtime.found.clone())),
        #[cfg(feature = "sycl-libraries")]
        (components::ONEMKL_FOR_SYCL, libraries::Onemkl::load().map(|onemkl| onemkl.found.clone())),
    ]
}
