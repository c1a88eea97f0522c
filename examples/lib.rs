//! The command line that every example has.

use clap::Parser;
use krylith::{AnySpace, Result, SpaceSpec};

#[derive(Parser)]
struct Arguments {
    /// Where to run: serial, threads, threads:4, cuda, hip:1, sycl or auto.
    #[arg(long, env = "KRYLITH_SPACE", default_value = "threads")]
    space: SpaceSpec,
}

/// What `--space` says.
pub fn space_argument() -> SpaceSpec {
    Arguments::parse().space
}

/// The space that it names.
pub fn space_from_arguments() -> Result<AnySpace> {
    space_argument().open()
}
