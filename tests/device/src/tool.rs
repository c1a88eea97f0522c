//! What the `probe` and `kernels` tools share: their first argument, and the form of their answer.

use std::process::ExitCode;

use clap::ValueEnum;
use krylith::{ErrorKind, Result};

/// The exit status when a driver, a device, a compiler or a library is not there.
const ABSENT: u8 = 3;

/// The platform that a tool is asked about.
#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum Backend {
    /// NVIDIA's.
    Cuda,
    /// AMD's.
    Hip,
    /// Intel's.
    Sycl,
}

/// Prints the answer or the error on standard output, and returns the exit status.
pub fn answer(outcome: Result<String>) -> ExitCode {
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
