//! What the `probe` and `kernels` tools share: their first argument, and the form of their answer.

use std::process::ExitCode;

use clap::{Parser, Subcommand, ValueEnum};
use krylith::{ErrorKind, Result};
use krylith_cuda::CudaPlatform;
use krylith_gpu::Platform;
use krylith_hip::HipPlatform;
use krylith_onemkl::sycl::SyclPlatform;

/// The exit status when a driver, a device, a compiler or a library is not there.
const ABSENT: u8 = 3;

/// A tool's subcommands.
pub trait Tool: Subcommand {
    /// Returns the answer for a platform.
    fn run<P: Platform>(self) -> Result<String>;
}

#[derive(Clone, Copy, ValueEnum)]
enum Backend {
    Cuda,
    Hip,
    Sycl,
}

#[derive(Parser)]
struct Arguments<T: Tool> {
    backend: Backend,
    #[command(subcommand)]
    task: T,
}

/// Runs the task that the command line names, and prints the answer or the error on standard
/// output.
pub fn main<T: Tool>() -> ExitCode {
    let Arguments { backend, task } = Arguments::<T>::parse();
    let outcome = match backend {
        Backend::Cuda => task.run::<CudaPlatform>(),
        Backend::Hip => task.run::<HipPlatform>(),
        Backend::Sycl => task.run::<SyclPlatform>(),
    };
    let (text, status) = match outcome {
        Ok(text) => (text, 0),
        Err(error) => {
            let is_absent = matches!(
                error.kind(),
                ErrorKind::MissingDriver
                    | ErrorKind::NoDevice
                    | ErrorKind::MissingCompiler
                    | ErrorKind::MissingLibrary
            );
            (error.to_string(), if is_absent { ABSENT } else { 1 })
        }
    };
    println!("{text}");
    ExitCode::from(status)
}
