//! `cargo xtask memcheck`: the host's tests under AddressSanitizer and LeakSanitizer.

use std::ffi::OsString;

use anyhow::Result;

use crate::shell::{self, cargo, workspace};

/// The sanitizer is unstable, but comes with the stable compiler. Naming the target keeps it out of
/// macros and build scripts.
pub(crate) fn run(is_full: bool, arguments: &[OsString]) -> Result<()> {
    let mut command = cargo("test");
    command.args(match is_full {
        true => ["--package", "krylith-host-tests", "--test", "integration"],
        false => ["--package", "krylith-memcheck", "--test", "sanitized"],
    });
    // The short pass takes far longer to optimise than to run.
    command.envs((!is_full).then_some(("CARGO_PROFILE_DEV_OPT_LEVEL", "0")));
    command.args(["--target", "host-tuple"]);
    command.arg("--target-dir").arg(workspace().join("target/memcheck"));
    command.env("RUSTC_BOOTSTRAP", "1").env("RUSTFLAGS", "-Zsanitizer=address");
    // Some tests ask for more memory than there is.
    shell::run(command.env("ASAN_OPTIONS", "allocator_may_return_null=1").arg("--").args(arguments))
}
