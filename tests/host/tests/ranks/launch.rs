//! Starting ranks, under a time limit.

use std::ffi::OsStr;
use std::path::PathBuf;
use std::process::{Command, Output};

use krylith::Result;
use krylith::mpi::Ranks;

/// In a rank, this is a folder that all ranks share.
const FOLDER: &str = "KRYLITH_TEST_RANKS_FOLDER";
const SECONDS: &str = "300";
const PASSED: &str = "this rank has passed";

pub(crate) fn mpirun(ranks: usize, program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new("timeout");
    command.args(["--kill-after=10", SECONDS, "mpirun", "-n", &ranks.to_string()]).arg(program);
    command
}

pub(crate) fn text(output: &Output) -> String {
    String::from_utf8_lossy(&[&output.stdout[..], &output.stderr].concat()).into_owned()
}

pub(crate) fn shared_file(name: &str) -> PathBuf {
    PathBuf::from(std::env::var_os(FOLDER).expect("this is a rank")).join(name)
}

/// Runs the calling test again on each of these numbers of ranks, and there runs `body`, which
/// starts MPI.
pub(crate) fn in_processes(counts: &[usize], body: impl FnOnce() -> Result<()>) {
    if std::env::var_os(FOLDER).is_some() {
        body().unwrap();
        return println!("{PASSED}");
    }
    let test = std::thread::current().name().expect("a test's thread has its name").to_owned();
    for &count in counts {
        let folder = tempfile::tempdir().unwrap();
        let mut command = mpirun(count, std::env::current_exe().unwrap());
        let output = command
            .args(["--exact", &test, "--nocapture"])
            .env(FOLDER, folder.path())
            .output()
            .unwrap();
        let text = text(&output);
        assert!(
            output.status.success() && text.matches(PASSED).count() == count,
            "on {count} ranks, {}:\n{text}",
            output.status
        );
    }
}

pub(crate) fn on_ranks(counts: &[usize], body: impl FnOnce(&Ranks) -> Result<()>) {
    in_processes(counts, || body(&Ranks::world()?));
}
