//! `krylith compare`.

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::time::Duration;

use krylith::prelude::*;
use krylith::{Comparison, ComparisonRow, Error, Method, PreconditionerSpec};

use super::solve::{DEFAULT_RTOL, tolerance};
use crate::input::{Job, Loader};
use crate::{Outcome, output, svg};

#[derive(clap::Args)]
pub(crate) struct Compare {
    /// Files or gallery names
    #[arg(required = true, value_name = "MATRIX")]
    matrices: Vec<PathBuf>,
    /// Try this, as in cg+amg or gmres+ilu:1; it may be repeated [default: those that suit each
    /// matrix]
    #[arg(long = "case", value_name = "METHOD+PRECOND", value_parser = case)]
    cases: Vec<(Method, PreconditionerSpec)>,
    /// Succeed when ‖b − A·x‖ ≤ R·‖b‖, also with the rows equilibrated [default: 1e-8, or what
    /// rounding allows]
    #[arg(long, value_name = "R", value_parser = tolerance, allow_hyphen_values = true)]
    rtol: Option<f64>,
    /// Give a case up after N iterations
    #[arg(long, value_name = "N", default_value_t = 10_000)]
    max_iter: usize,
    /// Give a case up after so many seconds
    #[arg(long, value_name = "SECONDS", default_value = "30", value_parser = seconds, allow_hyphen_values = true)]
    time_limit: Duration,
    /// Choose the random x of which b is A·x
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
    /// Write the rows as CSV
    #[arg(long, value_name = "FILE")]
    csv: Option<PathBuf>,
    /// Draw each case's residual against its iterations
    #[arg(long, value_name = "FILE.svg")]
    plot: Option<PathBuf>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

fn case(text: &str) -> Result<(Method, PreconditionerSpec)> {
    let (method, preconditioner) = text.split_once('+').unwrap_or((text, "none"));
    Ok((method.parse()?, preconditioner.parse()?))
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    text.parse()
        .ok()
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok())
        .ok_or("expected a number of seconds that is not negative")
}

/// The CSV columns and the JSON keys, on which scripts rely.
#[derive(Default, serde::Serialize)]
struct Record<'a> {
    matrix: Cow<'a, str>,
    method: &'a str,
    precond: &'a str,
    converged: bool,
    iterations: Option<usize>,
    relative_residual: Option<f64>,
    setup_seconds: Option<f64>,
    solve_seconds: Option<f64>,
    failure: Option<Cow<'a, str>>,
}

/// A spreadsheet would run text that starts like a formula, unless an apostrophe comes first.
fn inert(text: Cow<'_, str>) -> Cow<'_, str> {
    let is_formula =
        text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@']);
    if is_formula { format!("'{text}").into() } else { text }
}

/// A matrix's rows, or why it has none.
struct Tried<'a> {
    matrix: Cow<'a, str>,
    rows: Result<Vec<ComparisonRow>>,
}

impl Tried<'_> {
    fn records(&self) -> Vec<Record<'_>> {
        let blank = || Record { matrix: Cow::Borrowed(&self.matrix), ..Record::default() };
        let rows = match &self.rows {
            Ok(rows) => rows,
            Err(error) => {
                return vec![Record { failure: Some(error.to_string().into()), ..blank() }];
            }
        };
        let records = rows.iter().map(|row| {
            let report = row.report.as_ref();
            Record {
                method: row.method,
                precond: &row.preconditioner,
                converged: row.failure.is_none(),
                iterations: report.map(|report| report.iterations),
                relative_residual: report.map(Report::relative_residual),
                setup_seconds: report.map(|report| report.setup_time.as_secs_f64()),
                solve_seconds: report.map(|report| report.solve_time.as_secs_f64()),
                failure: row.failure.as_deref().map(Cow::Borrowed),
                ..blank()
            }
        });
        records.collect()
    }
}

/// Prints a matrix's rows, from the fastest.
fn print_table(matrix: &str, rows: &[ComparisonRow]) -> Result<()> {
    let print = |[method, precond, iterations, residual, setup, total, failure]: [&str; 7]| {
        let line = format!(
            "{method:10} {precond:12} {iterations:>10} {residual:>9} {setup:>9} {total:>9}  {failure}"
        );
        output::print(line.trim_end())
    };
    output::print(matrix)?;
    print(["method", "precond", "iterations", "residual", "set-up s", "total s", ""])?;
    let mut rows: Vec<_> = rows.iter().collect();
    rows.sort_by_key(|row| row.time().unwrap_or(Duration::MAX));
    for row in rows {
        let [iterations, residual, setup, total] =
            row.report.as_ref().map_or_else(Default::default, |report| {
                [
                    report.iterations.to_string(),
                    format!("{:.1e}", report.relative_residual()),
                    format!("{:.4}", report.setup_time.as_secs_f64()),
                    format!("{:.4}", (report.setup_time + report.solve_time).as_secs_f64()),
                ]
            });
        print([
            row.method,
            &row.preconditioner,
            &iterations,
            &residual,
            &setup,
            &total,
            row.failure.as_deref().unwrap_or(""),
        ])?;
    }
    output::print("")
}

fn write_csv(path: &Path, tried: &[Tried<'_>]) -> Result<()> {
    krylith::io::replace_file(output::destination(path), |file| {
        let mut writer = csv::Writer::from_writer(file);
        for record in tried.iter().flat_map(Tried::records) {
            writer.serialize(Record {
                matrix: inert(record.matrix),
                failure: record.failure.map(inert),
                ..record
            })?;
        }
        writer.flush()
    })
}

impl<S: Space> Job<S> for &Compare {
    type Output = Vec<ComparisonRow>;

    fn run<T: Scalar, I: Index>(self, a: CrsMatrix<S, T, I>) -> Result<Self::Output> {
        let comparison = Comparison::new()
            .max_iterations(self.max_iter)
            .time_limit(self.time_limit)
            .seed(self.seed);
        let comparison = self.rtol.into_iter().fold(comparison, Comparison::rtol);
        let comparison =
            if self.cases.is_empty() { comparison.with_usual_cases() } else { comparison };
        self.cases
            .iter()
            .fold(comparison, |all, &(method, precond)| all.named_case(method, precond))
            .run(&a)
    }
}

impl Compare {
    pub(crate) fn execute<S: Space>(&self, loader: Loader<'_, S>) -> Result<Outcome> {
        let inputs: Vec<_> = self.matrices.iter().map(|path| Some(&**path)).collect();
        self.csv.as_deref().map(output::reserve).transpose()?;
        self.plot.as_deref().map(output::ensure_svg_path).transpose()?;
        output::ensure_spares(self.csv.as_deref(), &inputs)?;
        output::ensure_spares(
            self.plot.as_deref(),
            &[&inputs[..], &[self.csv.as_deref()]].concat(),
        )?;

        // A matrix that cannot be read does not cost the others their results.
        let mut tried = Vec::new();
        for path in &self.matrices {
            let matrix = path.to_string_lossy();
            let rows = loader
                .open_one_of_several(path)
                .and_then(|source| loader.load(source, false, self));
            match &rows {
                Ok(_) if self.json => {}
                Ok(rows) => print_table(&matrix, rows)?,
                Err(error) => output::error(error),
            }
            tried.push(Tried { matrix, rows });
        }
        let (panels, records): (Vec<_>, Vec<_>) = (
            tried
                .iter()
                .filter_map(|each| Some((&*each.matrix, &each.rows.as_ref().ok()?[..])))
                .collect(),
            tried.iter().flat_map(Tried::records).collect(),
        );
        let written = self
            .csv
            .as_ref()
            .filter(|_| !panels.is_empty())
            .map_or(Ok(()), |path| write_csv(path, &tried));
        let drawn = self.plot.as_ref().filter(|_| !panels.is_empty()).map_or(Ok(()), |path| {
            svg::comparison(&panels, self.rtol.unwrap_or(DEFAULT_RTOL)).save(path)
        });
        let printed =
            if self.json { output::print_json(&Listing { rows: records }) } else { Ok(()) };
        printed.and(written).and(drawn)?;
        match tried.len() - panels.len() {
            0 => Ok(Outcome::Success),
            missing => Err(Error::new(
                krylith::ErrorKind::InvalidArgument,
                format!("{missing} of {} matrices could not be compared", tried.len()),
            )),
        }
    }
}

#[derive(serde::Serialize)]
struct Listing<'a> {
    rows: Vec<Record<'a>>,
}
