//! The tests of a space that loads a driver or a library, on whichever the environment leads to.
//!
//! `KRYLITH_TEST_BACKEND` names the space, and `KRYLITH_VENDOR` its policy. `cargo xtask test`
//! picks the modules: `vendors` needs `require`, `onemkl`, `sycl` and `emulated` need what they are
//! named after, `coverage` runs last, and the others but for `conformance` and `algebra` are about
//! the native GPU kernels.

/// Defines a test for each function of a module that is generic over the platform.
macro_rules! on_the_platform {
    ($($check:ident),* $(,)?) => {
        mod on_device {
            $(
                #[test]
                fn $check() -> krylith::Result<()> {
                    match $crate::backend().as_str() {
                        "cuda" => super::$check::<krylith_cuda::CudaPlatform>(),
                        "sycl" => super::$check::<krylith_onemkl::sycl::SyclPlatform>(),
                        _ => super::$check::<krylith_hip::HipPlatform>(),
                    }
                }
            )*
        }
    };
}

#[cfg(feature = "beyond-bundle")]
mod coverage;
#[cfg(feature = "beyond-bundle")]
mod emulated;
mod interop;
mod layouts;
mod memory;
#[cfg(feature = "beyond-bundle")]
mod onemkl;
#[cfg(feature = "beyond-bundle")]
mod processes;
mod running_ahead;
mod streams;
#[cfg(feature = "beyond-bundle")]
mod sycl;
mod vendors;

use krylith::{AnySpace, Result};
use krylith_conformance::say_skipped;

fn backend() -> String {
    std::env::var("KRYLITH_TEST_BACKEND")
        .expect("run `cargo xtask test --backend cuda`, hip, sycl or mkl")
}

/// On a GPU, a new stream of the first device, so that tests overlap. Code that takes it is
/// compiled once.
fn space() -> Result<AnySpace> {
    Ok(match backend().as_str() {
        "mkl" => krylith::SpaceSpec::Mkl(None).open()?,
        "cuda" => AnySpace::Cuda(krylith::Cuda::new(0)?.new_stream()?),
        "sycl" => AnySpace::Sycl(krylith::Sycl::new(0)?.new_stream()?),
        _ => AnySpace::Hip(krylith::Hip::new(0)?.new_stream()?),
    })
}

mod conformance {
    use super::*;

    pub(super) fn spaces() -> Result<Vec<AnySpace>> {
        Ok(vec![space()?])
    }

    krylith_conformance::suite!(spaces: core);
}

mod algebra {
    use super::conformance::spaces;

    krylith_conformance::suite!(spaces: algebra, preconditioners);
}

mod written_in_rust {
    use super::conformance::spaces;

    krylith_conformance::suite!(spaces: graphs, toolbox, gnn, batched, kernels);
}
