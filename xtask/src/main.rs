//! The project's own commands.

mod peers;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use clap::Parser;

#[derive(Parser)]
#[command(name = "cargo xtask", bin_name = "cargo xtask")]
enum Task {
    /// Runs every test, and the examples in the documentation.
    Test {
        /// Adds the checks that read this folder's `matrices/` and `formats/`.
        #[arg(long, value_name = "DIR")]
        data: Option<PathBuf>,
    },
    /// Installs the peers that are missing, and runs a benchmark suite beside them.
    Bench {
        /// spmv, io or threads.
        suite: String,
        /// --data DIR, --json FILE, --only TEXT.
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        options: Vec<OsString>,
    },
}

fn workspace() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("")
}

/// Cargo on this workspace, in the caller's own folder so that relative paths keep their meaning.
fn cargo(subcommand: &str) -> Command {
    let mut command = Command::new(std::env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    command.args([subcommand, "--locked", "--manifest-path"]).arg(workspace().join("Cargo.toml"));
    command
}

fn run(command: &mut Command) -> Result<()> {
    let status =
        command.status().with_context(|| format!("cannot start {:?}", command.get_program()))?;
    ensure!(status.success(), "{command:?} failed with {status}");
    Ok(())
}

fn test(data: Option<&Path>) -> Result<()> {
    let mut command = cargo("test");
    command.args([
        "--no-fail-fast",
        "--workspace",
        "--all-features",
        "--exclude",
        "krylith-benches",
        "--exclude",
        "xtask",
    ]);
    if let Some(folder) = data {
        let folder = folder.canonicalize().with_context(|| folder.display().to_string())?;
        // Tests that need the folder are marked as ignored, so that they show as skipped without it.
        command.env("KRYLITH_TEST_DATA", folder).args(["--", "--include-ignored"]);
    }
    run(&mut command)?;
    if data.is_none() {
        println!(
            "Skipped: the checks on application matrices and sample files, which need --data DIR."
        );
    }
    Ok(())
}

fn bench(suite: &str, options: &[OsString]) -> Result<()> {
    let environment = peers::install_for(suite)?;
    let mut command = cargo("run");
    command
        .args(["--release", "--package", "krylith-benches", "--", suite, "--peers"])
        .arg(&environment)
        .args(options);
    // oneMKL looks for its OpenMP library by name.
    let inherited = std::env::var_os("LD_LIBRARY_PATH");
    let folders = std::iter::once(environment.join("lib"))
        .chain(inherited.iter().flat_map(std::env::split_paths));
    command.env("LD_LIBRARY_PATH", std::env::join_paths(folders)?);
    run(command.env_remove("OPENBLAS_CORETYPE").env_remove("OPENBLAS_L2_SIZE"))
}

fn main() -> Result<()> {
    match Task::parse() {
        Task::Test { data } => test(data.as_deref()),
        Task::Bench { suite, options } => bench(&suite, &options),
    }
}
