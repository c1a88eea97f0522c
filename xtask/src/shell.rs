//! Running Cargo and other programs.

use std::collections::HashMap;
use std::env;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

pub(crate) fn workspace() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("")
}

/// The Cargo that runs this program.
pub(crate) fn plain_cargo(subcommand: &str) -> Command {
    let mut command = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    command.arg(subcommand);
    command
}

/// Cargo on this workspace, in the caller's own folder so that relative paths keep their meaning.
pub(crate) fn cargo(subcommand: &str) -> Command {
    let mut command = plain_cargo(subcommand);
    command.args(["--locked", "--manifest-path"]).arg(workspace().join("Cargo.toml"));
    command
}

fn cannot_start(command: &Command) -> String {
    format!("cannot start {:?}", command.get_program())
}

pub(crate) fn run(command: &mut Command) -> Result<()> {
    let status = command.status().with_context(|| cannot_start(command))?;
    ensure!(status.success(), "{command:?} failed with {status}");
    Ok(())
}

/// Whether a program is installed, by its answer to `--version`.
pub(crate) fn responds(program: impl AsRef<std::ffi::OsStr>) -> bool {
    Command::new(program).arg("--version").output().is_ok_and(|output| output.status.success())
}

/// Gives `hear` each line that a command prints, as it comes. Returns whether it succeeded, and the
/// lines.
pub(crate) fn run_and_listen(
    mut command: Command,
    mut hear: impl FnMut(&str),
) -> Result<(bool, Vec<String>)> {
    let (reader, writer) = std::io::pipe()?;
    let mut child = command
        .stdout(writer.try_clone()?)
        .stderr(writer)
        .spawn()
        .with_context(|| cannot_start(&command))?;
    // The command holds the pipe open too.
    drop(command);
    let lines = BufReader::new(reader)
        .split(b'\n')
        .map(|line| Ok(String::from_utf8_lossy(&line?).into_owned()));
    let lines = lines
        .inspect(|line: &Result<String>| line.iter().for_each(|line| hear(line)))
        .collect::<Result<_>>()?;
    Ok((child.wait()?.success(), lines))
}

pub(crate) fn prepend_library_path(
    command: &mut Command,
    folders: impl IntoIterator<Item = PathBuf>,
) -> Result<()> {
    let inherited = env::var_os("LD_LIBRARY_PATH");
    let folders = folders.into_iter().chain(inherited.iter().flat_map(env::split_paths));
    command.env("LD_LIBRARY_PATH", env::join_paths(folders)?);
    Ok(())
}

/// The programs and shared libraries that a build made, by the names of their targets.
pub(crate) struct Artifacts(HashMap<String, PathBuf>);

impl Artifacts {
    pub(crate) fn of(build: &mut Command) -> Result<Self> {
        let output = build
            .arg("--message-format=json-render-diagnostics")
            .stderr(Stdio::inherit())
            .output()?;
        ensure!(output.status.success(), "{build:?} failed with {}", output.status);
        let artifact = |line: &str| {
            let message: serde_json::Value = serde_json::from_str(line).ok()?;
            let is_shared = message["target"]["kind"][0] == "cdylib";
            let path = if is_shared { &message["filenames"][0] } else { &message["executable"] };
            Some((message["target"]["name"].as_str()?.to_owned(), PathBuf::from(path.as_str()?)))
        };
        Ok(Self(String::from_utf8_lossy(&output.stdout).lines().filter_map(artifact).collect()))
    }

    pub(crate) fn get(&self, target: &str) -> Result<&Path> {
        self.0
            .get(target)
            .map(PathBuf::as_path)
            .with_context(|| format!("the build made no {target}"))
    }
}
