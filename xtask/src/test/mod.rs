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
use std::{fs, io, panic, thread};

use anyhow::{Result, ensure};

use self::table::{How, Table};
use crate::mpi;
use crate::platform::Platform;
use crate::shell::{Artifacts, cargo};

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Which spaces to test. A GPU's tests run on a device if there is one, and else on the
    /// emulator, or on SYCL's CPU device. Separate several with commas. Only `sycl` alone runs the
    /// whole of SYCL's suite. The default is `all`, with only one pass on the emulator.
    #[arg(long = "backend", value_name = "BACKEND", value_enum, value_delimiter = ',')]
    backends: Vec<Backend>,
    /// Adds the checks that read this folder's `matrices/`, `formats/` and `graph-ops/`.
    #[arg(long, value_name = "DIR", value_parser = existing_folder)]
    data: Option<PathBuf>,
    /// Compiles every type for every architecture, and runs the whole suite on every emulated
    /// machine and on SYCL.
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

/// Cargo chooses features by the packages that it is given. Giving it the same ones every time
/// builds each crate once.
fn in_workspace(subcommand: &str) -> Command {
    let mut command = cargo(subcommand);
    command.args(["--workspace", "--exclude", "krylith-benches"]);
    if mpi::VERSION.is_some() {
        mpi::keep_to_this_machine(&mut command)
            .args(["--features", "krylith-cli/mpi,krylith-host-tests/mpi,krylith-examples/mpi"]);
    }
    command
}

/// The modules of the device tests that are not about the native kernels on any device.
const SPECIAL: [&str; 5] = ["emulated::", "coverage::", "vendors::", "onemkl::", "sycl::"];

/// Those that run with a GPU vendor's libraries required.
const WITH_LIBRARIES: [&str; 4] = ["conformance::", "algebra::", "middling_products", "vendors::"];

/// The examples' own tests, which take their space from the environment.
fn examples() -> Command {
    let mut command = in_workspace("test");
    command.args(["--examples"]).env("KRYLITH_VENDOR", "off");
    command
}

impl Options {
    fn includes(&self, backend: Backend) -> bool {
        self.backends.is_empty()
            || self.backends.contains(&backend)
            || self.backends.contains(&Backend::All)
    }

    fn includes_only(&self, backends: &[Backend]) -> bool {
        !self.backends.is_empty() && self.backends.iter().all(|backend| backends.contains(backend))
    }

    /// Whether the emulator, whose passes take half of a whole run, makes only the first.
    fn emulates_once(&self) -> bool {
        self.backends.is_empty() && !self.full
    }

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
        // Tests that need the folder are marked as ignored, so that they show as skipped without
        // it.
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

/// The runs that need no program but the tests themselves.
fn on_the_host(options: &Options, table: &mut Table) -> Result<()> {
    if options.includes(Backend::Host) {
        host(options, table)?;
    }
    if options.includes(Backend::Cblas) {
        libraries::cblas(options, table)?;
    }
    Ok(())
}

pub(crate) fn run(options: &Options) -> Result<()> {
    let includes = |backend| options.includes(backend);
    ensure!(
        !options.require_device
            || [Backend::Cuda, Backend::Hip, Backend::Sycl].into_iter().any(includes),
        "--require-device needs a GPU's backend"
    );
    let mut table = Table::default();
    if options.includes_only(&[Backend::Host, Backend::Cblas]) {
        on_the_host(options, &mut table)?;
        return table.finish();
    }

    let mut build = in_workspace("build");
    build.args(["--lib", "--bins"]);
    if !options.includes_only(&[Backend::Host, Backend::Cblas, Backend::Mpi]) {
        build.args(["--test", "device", "--test", "kernels", "--test", "probe"]);
    }
    if includes(Backend::Mpi) && mpi::VERSION.is_some() {
        build.args(["--test", "ranks", "--example", "distributed"]);
    }
    let artifacts = &Artifacts::of(&mut build)?;
    let platforms: &Vec<_> = &[(Backend::Cuda, Platform::Cuda), (Backend::Hip, Platform::Hip)]
        .into_iter()
        .filter_map(|(backend, platform)| includes(backend).then_some(platform))
        .collect();

    // hipRTC and SYCL's compiler each keep to one core, so they run beside the rest.
    thread::scope(|scope| {
        let compiled = scope.spawn(|| compilers::run(platforms, artifacts, options));
        let on_sycl = includes(Backend::Sycl).then(|| {
            scope.spawn(|| {
                let mut table = Table::aside();
                sycl::run(artifacts, options, &mut table).map(|()| table)
            })
        });
        on_the_host(options, &mut table)?;
        if includes(Backend::Mkl) {
            libraries::mkl(artifacts, options, &mut table)?;
        }
        gpu::run(platforms, artifacts, options, &mut table)?;
        if includes(Backend::Mpi) {
            ranks::run(artifacts, options, &mut table)?;
        }
        for beside in [Some(compiled), on_sycl].into_iter().flatten() {
            table.append(beside.join().unwrap_or_else(|cause| panic::resume_unwind(cause))?);
        }
        table.finish()
    })
}
