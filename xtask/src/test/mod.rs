//! `cargo xtask test`.

mod compilers;
mod emulator;
mod gpu;
mod libraries;
mod ranks;
mod sycl;
mod table;

use std::path::PathBuf;
use std::process::Command;
use std::{fs, io};

use anyhow::{Result, ensure};

use self::table::{How, Table};
use crate::mpi;
use crate::platform::Platform;
use crate::shell::{Artifacts, cargo};

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Which spaces to test. A GPU's tests run on a device if there is one, and else on the emulator, or on SYCL's CPU device.
    /// `all` runs only a part of SYCL's.
    #[arg(long, value_enum, default_value = "all")]
    backend: Backend,
    /// Adds the checks that read this folder's `matrices/`, `formats/` and `graph-ops/`.
    #[arg(long, value_name = "DIR", value_parser = existing_folder)]
    data: Option<PathBuf>,
    /// Compiles every type for every architecture, and runs the whole suite on every emulated machine and on SYCL.
    #[arg(long)]
    full: bool,
    /// Fails if a GPU backend has no device.
    #[arg(long)]
    require_device: bool,
    /// Fails, and does not skip, if a compiler or a library is missing.
    #[arg(long)]
    require_toolchains: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Backend {
    Host,
    Cuda,
    Hip,
    Sycl,
    Mkl,
    Cblas,
    Mpi,
    All,
}

/// Tests run in other folders, so they need the whole path.
fn existing_folder(path: &str) -> io::Result<PathBuf> {
    fs::canonicalize(path)
}

/// Cargo chooses features by the packages that it is given. Giving it the same ones every time builds each crate once.
fn in_workspace(subcommand: &str) -> Command {
    let mut command = cargo(subcommand);
    command.args(["--workspace", "--exclude", "krylith-benches"]);
    if mpi::VERSION.is_some() {
        mpi::keep_to_this_machine(&mut command)
            .args(["--features", "krylith-cli/mpi,krylith-conformance/mpi,krylith-examples/mpi"]);
    }
    command
}

/// The modules of the device tests that are not about the native kernels on any device.
const SPECIAL: [&str; 5] = ["emulated::", "coverage::", "vendors::", "onemkl::", "sycl::"];

/// Those that run with a GPU vendor's libraries required.
const WITH_LIBRARIES: [&str; 3] = ["conformance::", "algebra::", "vendors::"];

/// The examples' own tests, which take their space from the environment.
fn examples() -> Command {
    let mut command = in_workspace("test");
    command.args(["--examples"]).env("KRYLITH_VENDOR", "off");
    command
}

impl Options {
    fn data_variable(&self) -> Option<(&str, &PathBuf)> {
        self.data.as_ref().map(|folder| ("KRYLITH_TEST_DATA", folder))
    }

    /// What becomes of tests whose compiler or library is missing.
    fn without_a_toolchain(&self) -> How {
        if self.require_toolchains { How::Failed } else { How::Skipped }
    }
}

fn host(options: &Options, table: &mut Table) -> Result<()> {
    let mut command = in_workspace("test");
    command.arg("--no-fail-fast").env_remove("KRYLITH_SPACE").env_remove("KRYLITH_VENDOR");
    if options.data.is_some() {
        // Tests that need the folder are marked as ignored, so that they show as skipped without it.
        command.envs(options.data_variable()).args(["--", "--include-ignored"]);
    }
    table.run_tests("host", How::Hardware, "all tests, and the manual's examples", command)?;
    if options.data.is_none() {
        table.add(
            "host",
            How::Skipped,
            "application matrices and sample files",
            "they need --data DIR",
        );
    }
    Ok(())
}

pub(crate) fn run(options: &Options) -> Result<()> {
    let includes = |backend| [backend, Backend::All].contains(&options.backend);
    ensure!(
        !options.require_device
            || [Backend::Cuda, Backend::Hip, Backend::Sycl].into_iter().any(includes),
        "--require-device needs a GPU's backend"
    );
    let mut table = Table::default();
    if includes(Backend::Host) {
        host(options, &mut table)?;
    }
    if includes(Backend::Cblas) {
        libraries::cblas(options, &mut table)?;
    }
    if [Backend::Mkl, Backend::Cuda, Backend::Hip, Backend::Sycl].into_iter().any(includes) {
        let targets = ["--features", "prepared", "--lib", "--bins", "--test", "device"];
        let artifacts = Artifacts::of(in_workspace("build").args(targets))?;
        if includes(Backend::Mkl) {
            libraries::mkl(&artifacts, options, &mut table)?;
        }
        let platforms = [(Backend::Cuda, Platform::Cuda), (Backend::Hip, Platform::Hip)];
        let wanted = platforms
            .into_iter()
            .filter(|&(backend, _)| includes(backend))
            .map(|(_, platform)| platform);
        gpu::run(&wanted.collect::<Vec<_>>(), &artifacts, options, &mut table)?;
        if includes(Backend::Sycl) {
            sycl::run(&artifacts, options, &mut table)?;
        }
    }
    if includes(Backend::Mpi) {
        ranks::run(options, &mut table)?;
    }
    table.finish()
}
