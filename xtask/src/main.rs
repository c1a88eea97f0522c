//! The project's own commands.

mod bundle;
mod chart;
#[cfg(test)]
mod layers;
mod memcheck;
mod mpi;
mod package;
mod peers;
mod platform;
mod precompile;
mod shell;
mod test;
mod toolchains;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;
use clap::{Parser, ValueEnum};

use crate::platform::Platform;
use crate::shell::{Artifacts, cargo, prepend_library_path, run};
use crate::toolchains::Group;

#[derive(Parser)]
#[command(name = "cargo xtask", bin_name = "cargo xtask")]
enum Task {
    /// Runs the tests, and ends with a table of what ran where.
    Test(test::Options),
    /// Runs the host's unsafe kernels under AddressSanitizer, on Linux.
    Memcheck {
        /// Runs the host's whole suite, which takes many times as long to build.
        #[arg(long)]
        full: bool,
        /// For the tests, such as a part of their names.
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<OsString>,
    },
    /// Packages the published crates, builds them from their archives, and runs the command that is
    /// installed from those.
    Package {
        /// Also has Cargo verify each archive alone.
        #[arg(long)]
        full: bool,
    },
    /// Installs the vendors' compilers and libraries into a cache folder, and MPI with apt-get,
    /// unless they are there.
    Setup {
        /// Only for this backend.
        backend: Option<Group>,
    },
    /// Fills the kernel cache for the architectures in CUDAARCHS and GPU_TARGETS.
    Precompile {
        /// The cache to fill [default: the one that krylith uses here].
        #[arg(long, value_name = "DIR")]
        out: Option<PathBuf>,
    },
    /// Makes a folder that tests and times a GPU on a machine with no Rust and no network.
    Bundle {
        #[arg(long)]
        backend: Platform,
        /// Where to put it [default: target/bundle-BACKEND].
        #[arg(long, value_name = "DIR")]
        out: Option<PathBuf>,
    },
    /// Installs the peers that are missing, and runs a benchmark suite beside them.
    Bench {
        /// spmv, sparse, solve, direct, gnn, batched, mpi, io, kernel, threads, dispatch or gpu.
        suite: String,
        /// --data DIR, --json FILE, --only TEXT, --space SPACE.
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        options: Vec<OsString>,
    },
    /// Redraws the README's chart from its table of speeds.
    Chart,
}

fn setup(only: Option<Group>) -> Result<()> {
    let is_wanted = |group| only.is_none_or(|only| only == group);
    for group in Group::value_variants().iter().filter(|&&group| is_wanted(group)) {
        group.toolchains().iter().try_for_each(|toolchain| toolchain.install())?;
    }
    if is_wanted(Group::Mpi) {
        mpi::install()?;
    }
    if is_wanted(Group::Sycl) {
        println!("For the space sycl outside `cargo xtask`:");
        for (name, path) in toolchains::oneapi_variables() {
            println!("  export {name}='{}'", path.to_string_lossy().replace('\'', r"'\''"));
        }
    }
    Ok(())
}

fn bench(suite: &str, options: &[OsString]) -> Result<()> {
    let environment = peers::install_for(suite)?;
    let mut build = cargo("build");
    build.args(["--release", "--package", "krylith-benches", "--bench", "suites"]);
    if suite == "mpi" {
        mpi::install()?;
        build.args(["--features", "mpi"]);
    }
    let mut command = Command::new(Artifacts::of(&mut build)?.get("suites")?);
    mpi::keep_to_this_machine(&mut command);
    command.args([suite, "--peers"]).arg(&environment).args(options);
    let from_conda = [
        ("sparse", toolchains::PEERS, "--conda-peers"),
        ("solve", toolchains::PETSC, "--conda-peers"),
        ("direct", toolchains::DIRECT_SOLVERS, "--conda-peers"),
        ("mpi", toolchains::PETSC, "--conda-peers"),
        ("gnn", toolchains::TORCH, "--conda-peers"),
        ("gnn", toolchains::DGL, "--sampling-peers"),
    ];
    for (_, toolchain, option) in from_conda.iter().filter(|needs| needs.0 == suite) {
        toolchain.install()?;
        command.arg(option).args(toolchain.root());
    }
    if suite == "gpu" {
        command.envs(toolchains::oneapi_variables());
    } else {
        command.env("MKLROOT", &environment);
        // oneMKL looks for its OpenMP library by name.
        prepend_library_path(&mut command, [environment.join("lib")])?;
    }
    run(command.env_remove("OPENBLAS_CORETYPE").env_remove("OPENBLAS_L2_SIZE"))
}

fn main() -> Result<()> {
    match Task::parse() {
        Task::Test(options) => test::run(&options),
        Task::Memcheck { full, arguments } => memcheck::run(full, &arguments),
        Task::Package { full } => package::check(full),
        Task::Setup { backend } => setup(backend),
        Task::Precompile { out } => precompile::run(out.as_deref()),
        Task::Bundle { backend, out } => bundle::make(backend, out),
        Task::Bench { suite, options } => bench(&suite, &options),
        Task::Chart => chart::write(),
    }
}
