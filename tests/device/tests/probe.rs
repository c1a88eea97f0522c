//! The tool that finds a platform's device and libraries. It has no kernels, so it is small enough
//! for a bundle.

use std::process::ExitCode;

use clap::Subcommand;
use krylith::{ErrorKind, Gpu, Policy, Result, Vendors};
use krylith_core::ensure;
use krylith_device_tests::tool::{self, Tool};
use krylith_gpu::Platform;

#[derive(Subcommand)]
enum Task {
    /// Describes the first device.
    Probe,
    /// Loads every library, which looks up all the functions that krylith calls.
    Survey,
}

fn probe<P: Platform>() -> Result<String> {
    let space = Gpu::<P>::with_vendors(0, &Vendors::all(Policy::Off))?;
    let (device, (major, minor)) = (space.device(), space.device().driver_version);
    ensure!(
        !device.name.contains("emulator"),
        NoDevice,
        "{}: the only device is the emulator",
        P::NAME
    );
    Ok(format!("{} ({}, driver {major}.{minor})", device.name, device.architecture))
}

/// Lists the platform's optional libraries, unless one but the profiler's is missing.
fn survey<P: Platform>() -> Result<String> {
    let findings = match P::NAME {
        "cuda" => krylith_cuda::survey(),
        "hip" => krylith_hip::survey(),
        _ => krylith_onemkl::sycl::survey(),
    };
    let optional = findings
        .into_iter()
        .filter(|(component, _)| component.absence == ErrorKind::MissingLibrary);
    let names = optional.filter_map(|(component, found)| match found {
        Ok(found) => Some(Ok(format!("{} {}", component.title, found.version))),
        Err(error) => {
            P::RANGES.is_none_or(|ranges| component.title != ranges.0.title).then_some(Err(error))
        }
    });
    Ok(names.collect::<Result<Vec<_>>>()?.join(", "))
}

impl Tool for Task {
    fn run<P: Platform>(self) -> Result<String> {
        match self {
            Task::Probe => probe::<P>(),
            Task::Survey => survey::<P>(),
        }
    }
}

fn main() -> ExitCode {
    tool::main::<Task>()
}
