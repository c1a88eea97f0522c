//! SciPy, in a Python process that times itself.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};

use anyhow::{Context, Result};

pub(crate) struct SciPy {
    process: Child,
    replies: BufReader<ChildStdout>,
}

/// One reading of a file into CSR.
#[derive(serde::Deserialize)]
pub(crate) struct Reading {
    pub(crate) version: String,
    pub(crate) seconds: f64,
    pub(crate) nnz: usize,
    pub(crate) frobenius: f64,
}

impl SciPy {
    pub(crate) fn start(environment: &Path) -> Result<Self> {
        let python = environment.join("bin/python");
        let mut command = Command::new(&python);
        command
            .args(["-c", include_str!("scipy_read.py")])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        let mut process = command.spawn().with_context(|| python.display().to_string())?;
        let replies = BufReader::new(process.stdout.take().context("no pipe from Python")?);
        Ok(Self { process, replies })
    }

    pub(crate) fn read(&mut self, path: &Path) -> Result<Reading> {
        writeln!(self.process.stdin.as_mut().context("no pipe to Python")?, "{}", path.display())?;
        let mut reply = String::new();
        self.replies.read_line(&mut reply)?;
        serde_json::from_str(&reply).context("SciPy gave no answer")
    }
}

impl Drop for SciPy {
    fn drop(&mut self) {
        // Waiting closes its input, which ends it. It has already said what it had to.
        let _ = self.process.wait();
    }
}
