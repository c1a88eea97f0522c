//! What `krylith solve` says at the end.

use krylith::{Report, Result, Space};

use super::{DEFAULT_RTOL, Solve};
use crate::{Outcome, output, svg};

/// What is known of a solve beside its report.
pub(super) struct Facts<'a, S> {
    pub(super) space: &'a S,
    pub(super) shape: (usize, usize),
    pub(super) entries: usize,
    pub(super) is_complex: bool,
    pub(super) ranks: usize,
    /// They are counted only if the solve has met one.
    pub(super) non_finite_values: usize,
}

/// The JSON keys, on which scripts rely.
#[derive(serde::Serialize)]
struct Verdict<'a> {
    converged: bool,
    reason: &'a str,
    iterations: usize,
    relative_residual: f64,
    backward_error: Option<f64>,
    error_estimate: Option<f64>,
    factor_entries: Option<usize>,
    setup_seconds: f64,
    solve_seconds: f64,
    method: &'a str,
    precond: &'a str,
    space: &'a str,
    ranks: usize,
    vendors: Vec<&'a str>,
    attempts: Vec<Attempt<'a>>,
    evidence: &'a [String],
    condition_estimate: Option<f64>,
    removed: f64,
}

#[derive(serde::Serialize)]
struct Attempt<'a> {
    method: &'a str,
    precond: &'a str,
    why: &'a str,
    outcome: &'a str,
}

impl Solve {
    /// Draws and prints the report. `written` is what became of the solution's file.
    pub(super) fn deliver(
        &self,
        report: &Report,
        facts: Facts<'_, impl Space>,
        written: Result<()>,
    ) -> Result<Outcome> {
        // Whichever of these fails, the others are still delivered.
        let title = self.matrix.to_string_lossy();
        let drawn = self.plot.as_ref().map_or(Ok(()), |path| {
            svg::convergence(&title, report, self.rtol.unwrap_or(DEFAULT_RTOL)).save(path)
        });
        self.print(report, facts).and(written).and(drawn).map(|()| Outcome::of(report))
    }

    fn print(&self, report: &Report, facts: Facts<'_, impl Space>) -> Result<()> {
        let Facts { space, shape: (m, n), entries, is_complex, ranks, non_finite_values } = facts;
        let verdict = Verdict {
            converged: report.reason.is_success(),
            reason: report.reason.name(),
            iterations: report.iterations,
            relative_residual: report.relative_residual(),
            backward_error: report.backward_error,
            error_estimate: report.error_estimate,
            factor_entries: report.factor_entries,
            setup_seconds: report.setup_time.as_secs_f64(),
            solve_seconds: report.solve_time.as_secs_f64(),
            method: report.method,
            precond: report.returned_attempt().map_or("none", |own| &own.preconditioner),
            attempts: report
                .attempts
                .iter()
                .map(|each| Attempt {
                    method: each.method,
                    precond: &each.preconditioner,
                    why: &each.why,
                    outcome: &each.outcome,
                })
                .collect(),
            evidence: &report.evidence,
            condition_estimate: report.condition_estimate(),
            removed: report.removed,
            space: space.name(),
            ranks,
            vendors: space
                .vendors()
                .iter()
                .filter(|status| status.has_run)
                .map(|status| status.vendor.name())
                .collect(),
        };
        if !verdict.converged {
            output::note(format_args!("not converged: {report}"));
        }
        if let count @ 1.. = non_finite_values {
            output::note(format_args!("{count} of the matrix's values are infinite or NaN"));
        }
        if self.json {
            return output::print_json(&verdict);
        }
        let field = if is_complex { "complex" } else { "real" };
        let mut rows = vec![("matrix", format!("{m}×{n}, {entries} entries, {field}"))];
        rows.extend(report.attempts.iter().map(|own| match own.is_returned {
            true => {
                ("method", format!("{} with {}, as {}", own.method, own.preconditioner, own.why))
            }
            false => ("tried", own.to_string()),
        }));
        rows.extend(
            self.null_space.as_ref().map(|_| ("removed from b", format!("{:.3e}", report.removed))),
        );
        rows.extend(self.mpi.then(|| ("ranks", ranks.to_string())));
        rows.extend([
            ("space", verdict.space.into()),
            ("kernels", [&verdict.vendors[..], &["native"]].concat().join(", ")),
            ("result", verdict.reason.replace('_', " ")),
            ("iterations", verdict.iterations.to_string()),
            ("relative residual", format!("{:.3e}", verdict.relative_residual)),
        ]);
        let errors =
            [("backward error", report.backward_error), ("error estimate", report.error_estimate)];
        rows.extend(
            errors.into_iter().filter_map(|(name, error)| Some((name, format!("{:.1e}", error?)))),
        );
        if verdict.converged {
            rows.extend(report.evidence.iter().map(|evidence| ("note", evidence.clone())));
        }
        rows.extend([
            ("set-up", format!("{:.3} s", verdict.setup_seconds)),
            ("solve", format!("{:.3} s", verdict.solve_seconds)),
        ]);
        output::print_table(&rows)
    }
}
