//! The table, the JSON file, and the verdict on targets and limits.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::timing::Comparison;

#[derive(serde::Serialize)]
struct Case {
    case: String,
    #[serde(flatten)]
    comparison: Comparison,
}

pub(crate) struct Results {
    targets: HashMap<String, f64>,
    are_targets_waived: bool,
    cases: Vec<Case>,
    misses: Vec<String>,
    failures: usize,
    /// Rewritten after each case, so that a run that is cut short leaves what it had.
    json: Option<PathBuf>,
}

pub(crate) fn duration(seconds: f64) -> String {
    match seconds {
        1.0.. => format!("{seconds:.2} s"),
        1e-3.. => format!("{:.2} ms", seconds * 1e3),
        _ => format!("{:.2} µs", seconds * 1e6),
    }
}

impl Results {
    /// Compares with `targets.tsv` in `data`, if there is one.
    pub(crate) fn new(suite: &str, data: Option<&Path>, json: Option<PathBuf>) -> Result<Self> {
        let path = data.map(|folder| folder.join("targets.tsv")).filter(|path| path.exists());
        let table = path.map(std::fs::read_to_string).transpose()?.unwrap_or_default();
        let target = |line: &str| {
            let mut fields = line.split('\t').skip(1);
            Some((fields.next()?.to_owned(), fields.next()?.parse().ok()?))
        };
        // A case's name may recur in another suite. This suite's target counts, and otherwise the
        // first.
        let own = table.lines().filter(|line| line.split('\t').next() == Some(suite));
        let targets = table.lines().rev().chain(own).filter_map(target).collect();
        Ok(Self {
            targets,
            are_targets_waived: false,
            cases: Vec::new(),
            misses: Vec::new(),
            failures: 0,
            json,
        })
    }

    /// Holds no later case to a target, and says why.
    pub(crate) fn waive_targets(&mut self, reason: &str) {
        println!("No targets apply: {reason}.");
        self.are_targets_waived = true;
    }

    /// Records a case of the suite.
    pub(crate) fn case(&mut self, case: &str, comparison: Comparison) {
        self.case_with_target(case, comparison, self.target(case));
    }

    pub(crate) fn target(&self, case: &str) -> Option<f64> {
        self.targets.get(case).copied()
    }

    /// Records a case whose target is not in the table.
    pub(crate) fn case_with_target(
        &mut self,
        case: &str,
        comparison: Comparison,
        target: Option<f64>,
    ) {
        self.row(case, &comparison, target);
        self.cases.push(Case { case: case.into(), comparison });
        // `finish` reports a failure.
        let _ = self.save();
    }

    fn save(&self) -> Result<()> {
        let Some(path) = &self.json else { return Ok(()) };
        std::fs::write(path, serde_json::to_string_pretty(&self.cases)? + "\n")
            .with_context(|| path.display().to_string())
    }

    /// Prints a comparison that is not a case by itself.
    pub(crate) fn row(&mut self, name: &str, comparison: &Comparison, target: Option<f64>) {
        let Comparison { ratio, peer, seconds, peer_seconds } = comparison;
        let target = target.filter(|_| !self.are_targets_waived);
        let goal = target.map_or_else(String::new, |target| format!("target {target:.2}"));
        let (ours, theirs) = (duration(*seconds), duration(*peer_seconds));
        println!("{name:<30} {ratio:>5.2}×  {goal:<12} {ours:>10} against {theirs:>10}  {peer}");
        if target.is_some_and(|target| *ratio < target) {
            self.misses.push(format!("{name}: {ratio:.2}, {goal}"));
        }
    }

    /// Prints a figure of `case` that must not exceed `limit`, where a limit applies.
    pub(crate) fn at_most(&mut self, case: &str, what: &str, value: f64, limit: Option<f64>) {
        let bound = limit.map_or_else(String::new, |limit| format!(" (limit {limit})"));
        println!("    {what}: {value:.2}{bound}");
        if limit.is_some_and(|limit| value > limit) {
            self.misses.push(format!("{case}: {what}: {value:.2}{bound}"));
        }
    }

    /// Prints why a case has no figure. The suite goes on, and fails at its end.
    pub(crate) fn failure(&mut self, case: &str, error: &anyhow::Error) {
        println!("{case:<30} FAILED: {error:#}");
        self.failures += 1;
    }

    pub(crate) fn finish(self) -> Result<()> {
        println!("\nMissed targets and limits: {}", self.misses.len());
        self.misses.iter().for_each(|miss| println!("  {miss}"));
        self.save()?;
        ensure!(self.failures == 0, "{} cases failed", self.failures);
        Ok(())
    }
}
