//! The `krylith` command, as scripts use it.

mod failures;
mod files;
mod solve;
mod spaces;

use std::fs;
use std::process::Command;

use krylith::prelude::*;
use serde_json::Value;
use tempfile::TempDir;

/// A folder in which the command runs.
struct Folder(TempDir);

struct Run {
    status: i32,
    out: String,
    err: String,
}

impl Folder {
    /// Each file is given as its name, the end of its banner, and the rest with `;` for line ends.
    fn with(files: &[(&str, &str, &str)]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        for (name, kind, body) in files {
            let text = format!("%%MatrixMarket matrix {kind}\n{}\n", body.replace("; ", "\n"));
            fs::write(folder.path().join(name), text).unwrap();
        }
        Self(folder)
    }

    fn run_with(&self, arguments: &[&str], environment: &[(&str, &str)]) -> Run {
        let mut command = Command::new(env!("CARGO_BIN_EXE_krylith"));
        let output = command
            .args(arguments)
            .envs(environment.iter().copied())
            .current_dir(&self.0)
            .output()
            .unwrap();
        let [out, err] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Run { status: output.status.code().unwrap(), out, err }
    }

    fn run(&self, line: &str) -> Run {
        self.run_with(&line.split_whitespace().collect::<Vec<_>>(), &[])
    }

    /// The JSON of a command that must end with `status`.
    #[track_caller]
    fn json(&self, line: &str, status: i32) -> Value {
        let run = self.run(&format!("{line} --json"));
        assert_eq!(run.status, status, "{}", run.err);
        serde_json::from_str(&run.out).unwrap()
    }

    fn save(&self, name: &str, text: &str) {
        fs::write(self.0.path().join(name), text).unwrap();
    }

    fn text(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    fn dense(&self, name: &str) -> Vec<Complex64> {
        let matrix = krylith::io::read_dense(&Serial::new().unwrap(), self.0.path().join(name));
        matrix.unwrap().to_vec(Layout::RowMajor).unwrap()
    }
}

#[track_caller]
fn assert_has(actual: &Value, expected: Value) {
    expected
        .as_object()
        .unwrap()
        .iter()
        .for_each(|(key, value)| assert_eq!(&actual[key], value, "{key} in {actual}"));
}

const REAL: &str = "coordinate real general";
