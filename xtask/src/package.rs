//! `cargo xtask package`: what a user would get from a registry.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::shell::{cargo, plain_cargo, run, workspace};

/// The folder's crates, which are the published ones.
fn published() -> Result<Vec<String>> {
    let folders = workspace().join("crates").read_dir()?;
    folders.map(|folder| Ok(folder?.file_name().to_string_lossy().into_owned())).collect()
}

/// Unpacks the archives as a workspace of their own, in which each stands in for its name on the
/// registry.
fn unpack(names: &[String], archives: &Path, root: &Path) -> Result<()> {
    let mut manifest = String::from("[workspace]\nresolver = \"3\"\nmembers = [\"crates/*\"]\n");
    manifest += "[profile.dev]\ndebug = false\n[patch.crates-io]\n";
    for name in names {
        let (folder, start) = (root.join("crates").join(name), format!("{name}-"));
        let is_its = |file: &str| {
            file.strip_prefix(&start)
                .is_some_and(|rest| rest.starts_with(char::is_numeric) && rest.ends_with(".crate"))
        };
        let archive = (archives.read_dir()?.flatten())
            .find(|entry| is_its(&entry.file_name().to_string_lossy()))
            .with_context(|| format!("cargo made no archive of {name}"))?;
        fs::create_dir_all(&folder)?;
        // With today's times, so that Cargo takes no file for an older one.
        run(Command::new("tar")
            .args(["--strip-components=1", "-xzmf"])
            .arg(archive.path())
            .arg("-C")
            .arg(&folder))?;
        manifest += &format!("{name} = {{ path = \"crates/{name}\" }}\n");
    }
    fs::copy(workspace().join("Cargo.lock"), root.join("Cargo.lock"))?;
    Ok(fs::write(root.join("Cargo.toml"), manifest)?)
}

/// Checks and documents the archives with every feature, and builds the command from them. Cargo's
/// own verification, which builds most crates several times, takes twice as long.
pub(crate) fn check(verify_each: bool) -> Result<()> {
    let (names, target) = (published()?, workspace().join("target/packaged"));
    let (archives, root) = (target.join("package"), target.join("unpacked"));
    for stale in [&archives, &root].into_iter().filter(|folder| folder.exists()) {
        fs::remove_dir_all(stale)?;
    }
    let mut package = cargo("package");
    package
        .args(["--workspace", "--allow-dirty", "--target-dir"])
        .arg(&target)
        .args((!verify_each).then_some("--no-verify"));
    run(&mut package)?;
    unpack(&names, &archives, &root)?;

    let on_the_archives = |subcommand| {
        let mut command = plain_cargo(subcommand);
        command.current_dir(&root).env("CARGO_TARGET_DIR", &target);
        command
    };
    for (subcommand, option) in [("check", None), ("doc", Some("--no-deps"))] {
        let mut command = on_the_archives(subcommand);
        command.arg("--workspace").args(option).env("RUSTDOCFLAGS", "--deny warnings");
        run(command.args(crate::mpi::VERSION.is_some().then_some("--all-features")))?;
    }
    run(on_the_archives("install").args([
        "--debug",
        "--locked",
        "--path",
        "crates/krylith-cli",
        "--root",
        ".",
    ]))?;

    let mut command = Command::new(root.join("bin/krylith"));
    let output =
        command.args(["solve", "poisson3d:20", "--space", "threads", "--json"]).output()?;
    let report: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap_or_default();
    let is_solved = report["relative_residual"].as_f64().is_some_and(|residual| residual <= 1e-8);
    ensure!(output.status.success() && is_solved, "the installed command failed: {output:?}");
    println!(
        "{} archives build, and the command that is installed from them solves a system.",
        names.len()
    );
    Ok(())
}
