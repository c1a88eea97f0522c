//! A Python process that answers each line of JSON with another.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;

pub(super) struct Python {
    process: Child,
    replies: BufReader<ChildStdout>,
}

impl Python {
    pub(super) fn start(
        environment: &Path,
        script: &str,
        variables: &[(&str, &str)],
    ) -> Result<Self> {
        let python = environment.join("bin/python");
        let mut command = Command::new(&python);
        command.args(["-c", script]).envs(variables.iter().copied()).env_remove("LD_LIBRARY_PATH");
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut process = command.spawn().with_context(|| python.display().to_string())?;
        let replies = BufReader::new(process.stdout.take().context("no pipe from Python")?);
        Ok(Self { process, replies })
    }

    pub(super) fn ask<R: DeserializeOwned>(&mut self, request: serde_json::Value) -> Result<R> {
        writeln!(self.process.stdin.as_mut().context("no pipe to Python")?, "{request}")?;
        let mut reply = String::new();
        self.replies.read_line(&mut reply)?;
        serde_json::from_str(&reply).with_context(|| format!("Python gave no answer to {request}"))
    }
}

impl Drop for Python {
    fn drop(&mut self) {
        // Waiting closes its input, which ends it. It has already said what it had to.
        let _ = self.process.wait();
    }
}
