//! `cargo xtask bundle`: the device tests, the benchmarks and their compiled kernels, in one
//! folder.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::platform::Platform;
use crate::precompile;
use crate::shell::{Artifacts, cargo, run, workspace};

const MAX_BYTES: u64 = 45 << 20;
const SCRIPT: &str = include_str!("../bundle/run");

fn bytes_in(path: &Path) -> Result<u64> {
    if path.is_dir() {
        path.read_dir()?.map(|entry| bytes_in(&entry?.path())).sum()
    } else {
        Ok(path.metadata()?.len())
    }
}

fn write_program(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    fs::write(path, contents).with_context(|| path.display().to_string())?;
    #[cfg(unix)]
    fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(0o755))?;
    Ok(())
}

/// Makes the folder. One that holds anything but an earlier bundle is refused.
fn prepare(folder: &Path) -> Result<()> {
    fs::create_dir_all(folder).with_context(|| folder.display().to_string())?;
    let is_bundle = folder.join("backend").is_file() && folder.join("run").is_file();
    ensure!(
        is_bundle || folder.read_dir()?.next().is_none(),
        "{} is neither empty nor a bundle",
        folder.display()
    );
    Ok(())
}

/// Puts the programs and kernels of `contents` into the bundle, at a third of their size.
fn pack(contents: &Path, folder: &Path) -> Result<()> {
    run(Command::new("tar")
        .arg("-czf")
        .arg(folder.join("programs.tar.gz"))
        .arg("-C")
        .arg(contents)
        .arg("."))
}

pub(crate) fn make(platform: Platform, folder: Option<PathBuf>) -> Result<()> {
    let mut architectures = precompile::architectures_asked_for(platform)?;
    if architectures.is_empty() {
        architectures.extend(platform.architectures(false).iter().map(ToString::to_string));
    }
    let folder =
        folder.unwrap_or_else(|| workspace().join(format!("target/bundle-{}", platform.name())));
    prepare(&folder)?;
    write_program(&folder.join("run"), SCRIPT)?;
    fs::write(folder.join("backend"), platform.name())?;

    let contents = tempfile::tempdir()?;
    let mut build = cargo("build");
    build.args([
        "--profile",
        "bundle",
        "--package",
        "krylith-device-tests",
        "--package",
        "krylith-benches",
        "--no-default-features",
    ]);
    build.args(["--bench", "suites", "--test", "device", "--test", "kernels", "--test", "probe"]);
    let artifacts = Artifacts::of(&mut build)?;
    for (target, name) in [("device", "tests"), ("suites", "benches"), ("probe", "probe")] {
        write_program(&contents.path().join(name), fs::read(artifacts.get(target)?)?)?;
    }

    // These spare the machine a compiler of its own.
    for architecture in &architectures {
        precompile::fill(
            platform,
            artifacts.get("kernels")?,
            architecture,
            Some(&contents.path().join("kernels")),
            true,
        )?;
    }
    pack(contents.path(), &folder)?;
    let bytes = bytes_in(&folder)?;
    ensure!(
        bytes < MAX_BYTES,
        "the bundle has {} MiB, and may have {}",
        bytes >> 20,
        MAX_BYTES >> 20
    );
    println!(
        "{} has {:.1} MiB. Copy it to the GPU's machine, and start its `run`.",
        folder.display(),
        bytes as f64 / f64::from(1 << 20)
    );
    Ok(())
}

#[cfg(all(test, target_os = "linux"))]
mod tests {

    use super::*;

    /// Runs the script on stand-ins for its programs. Returns its success and its summary.
    fn run_script(tests: &str, seconds: &str) -> Result<(bool, String)> {
        let (folder, contents) = (tempfile::tempdir()?, tempfile::tempdir()?);
        let stand_in = r#"
            if [ "$1" = --list ]; then for name in $NAMES; do echo "$name: test"; done; exit; fi
            case $2 in fails) exit 101 ;; crashes) kill -SEGV $$ ;; hangs) exec sleep 600 ;; esac"#;
        for (name, text) in
            [("tests", stand_in), ("benches", "echo timed $3"), ("probe", "echo a device")]
        {
            write_program(&contents.path().join(name), format!("#!/bin/sh\n{text}\n"))?;
        }
        pack(contents.path(), folder.path())?;
        fs::write(folder.path().join("backend"), "hip")?;
        fs::write(folder.path().join("run"), SCRIPT)?;
        // A copy may lose the script's permissions.
        let mut command = Command::new("sh");
        command
            .arg(folder.path().join("run"))
            .env("NAMES", tests)
            .env("KRYLITH_BUNDLE_SECONDS", seconds);
        let output = command.output()?;
        Ok((
            output.status.success(),
            fs::read_to_string(folder.path().join("results/summary.txt"))?,
        ))
    }

    #[test]
    fn the_script_goes_on_past_failures_crashes_and_hangs() -> Result<()> {
        let (succeeded, summary) = run_script("fails crashes hangs passes", "24")?;
        let expected = [
            "FAILED fails",
            "FAILED crashes",
            "FAILED hangs",
            "native: 1 passed, 3 failed",
            "vendor: 1 passed, 3 failed",
            "skipped: compute-sanitizer",
            "timed hip",
        ];
        assert!(!succeeded && expected.iter().all(|words| summary.contains(words)), "{summary}");
        assert!(run_script("passes", "480")?.0 && !run_script("", "480")?.0);
        Ok(())
    }

    #[test]
    fn a_folder_of_other_files_is_left_alone() -> Result<()> {
        let folder = tempfile::tempdir()?;
        fs::create_dir(folder.path().join("kernels"))?;
        assert!(prepare(folder.path()).is_err() && folder.path().join("kernels").exists());
        Ok(())
    }
}
