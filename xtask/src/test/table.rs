//! The account of what ran where.

use std::process::Command;
use std::time::Instant;

use anyhow::{Result, ensure};

use crate::shell::run_and_listen;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum How {
    Hardware,
    /// A real runtime ran it, with the processor in a GPU's place.
    CpuDevice,
    Emulated,
    Compiled,
    /// The library was loaded and has every function, and none was given work.
    Loaded,
    Skipped,
    Failed,
}

#[derive(Default)]
pub(super) struct Table {
    rows: Vec<[String; 4]>,
    failures: usize,
    /// What its tests have printed, if they run beside others.
    held_back: Option<String>,
}

impl Table {
    /// One whose tests' output waits until it is appended to another.
    pub(super) fn aside() -> Self {
        Self { held_back: Some(String::new()), ..Self::default() }
    }

    fn show(&mut self, line: &str) {
        match &mut self.held_back {
            Some(text) => text.extend([line, "\n"]),
            None => println!("{line}"),
        }
    }

    pub(super) fn add(&mut self, backend: &str, how: How, what: &str, detail: &str) {
        let verdict = match how {
            How::Hardware => "ran on hardware",
            How::CpuDevice => "ran on the CPU device",
            How::Emulated => "emulated",
            How::Compiled => "compiled only",
            How::Loaded => "loaded only",
            How::Skipped => "skipped",
            How::Failed => "FAILED",
        };
        self.failures += usize::from(how == How::Failed);
        let row = [backend, verdict, what, detail].map(String::from);
        if !self.rows.contains(&row) {
            self.rows.push(row);
        }
    }

    pub(super) fn append(&mut self, other: Self) {
        other.held_back.iter().flat_map(|text| text.lines()).for_each(|line| self.show(line));
        self.rows.extend(other.rows);
        self.failures += other.failures;
    }

    /// Runs Rust tests, and adds a row for them and for each thing that they say they skipped.
    pub(super) fn run_tests(
        &mut self,
        backend: &str,
        how: How,
        what: &str,
        command: Command,
    ) -> Result<()> {
        self.show(&format!("\n== {backend}: {what}"));
        let start = Instant::now();
        let (succeeded, lines) = run_and_listen(command, |line| self.show(line))?;
        self.show(&format!("That took {} s.", start.elapsed().as_secs()));
        self.add_tests(backend, how, what, succeeded, &lines);
        Ok(())
    }

    fn add_tests(
        &mut self,
        backend: &str,
        how: How,
        what: &str,
        succeeded: bool,
        lines: &[String],
    ) {
        let total = |word: &str| -> usize {
            let count = |line: &String| {
                line.strip_prefix("test result:")?
                    .split_once(word)?
                    .0
                    .split_whitespace()
                    .next_back()?
                    .parse::<usize>()
                    .ok()
            };
            lines.iter().filter_map(count).sum()
        };
        match (succeeded, total(" passed")) {
            (true, passed @ 1..) => self.add(backend, how, what, &format!("{passed} passed")),
            (true, 0) => self.add(backend, How::Failed, what, "no test ran"),
            (false, passed) => self.add(
                backend,
                How::Failed,
                what,
                &format!("{} failed or crashed, {passed} passed", total(" failed").max(1)),
            ),
        }
        for skipped in lines.iter().filter_map(|line| Some(line.split_once("skipped: ")?.1)) {
            let (what, why) = skipped.split_once(", ").unwrap_or((skipped, ""));
            self.add(backend, How::Skipped, what, why);
        }
    }

    pub(super) fn finish(self) -> Result<()> {
        let rows: Vec<_> = [["backend", "how", "what", "detail"].map(String::from)]
            .into_iter()
            .chain(self.rows)
            .collect();
        let [first, second, third] = [0, 1, 2]
            .map(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0));
        println!();
        for [backend, how, what, detail] in &rows {
            println!("{backend:first$}  {how:second$}  {what:third$}  {detail}");
        }
        ensure!(self.failures == 0, "{} of these failed", self.failures);
        Ok(())
    }
}

#[test]
fn a_crash_or_a_run_of_no_tests_is_a_failure() {
    let row = |succeeded, lines: &[&str]| {
        let mut table = Table::default();
        table.add_tests(
            "hip",
            How::Emulated,
            "",
            succeeded,
            &lines.iter().map(|&line| line.into()).collect::<Vec<_>>(),
        );
        (
            table
                .rows
                .iter()
                .map(|row| format!("{}: {}", row[1], row[3]))
                .collect::<Vec<_>>()
                .join("; "),
            table.finish().is_ok(),
        )
    };
    let passed = "test result: ok. 3 passed; 0 failed; 0 ignored";
    assert_eq!(
        row(true, &[passed, "test a ... skipped: this, since that", passed]),
        ("emulated: 6 passed; skipped: since that".into(), true)
    );
    assert_eq!(
        row(true, &["test result: ok. 0 passed; 0 failed"]),
        ("FAILED: no test ran".into(), false)
    );
    assert_eq!(row(false, &[passed]), ("FAILED: 1 failed or crashed, 3 passed".into(), false));
}
