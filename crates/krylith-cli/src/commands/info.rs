//! `krylith info`.

use std::path::PathBuf;

use krylith::Index;
use krylith::io::Header;
use krylith::prelude::*;

use crate::input::{Job, Loader};
use crate::{Outcome, output, svg};

#[derive(clap::Args)]
pub(crate) struct Info {
    /// A file or a gallery name
    matrix: PathBuf,
    /// Draw where the entries are
    #[arg(long, value_name = "FILE.svg")]
    spy: Option<PathBuf>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

/// The JSON keys, on which scripts rely.
#[derive(serde::Serialize)]
struct Facts {
    rows: usize,
    cols: usize,
    nnz: usize,
    frobenius: f64,
    file_format: Option<&'static str>,
    reading: Option<String>,
    field: &'static str,
    symmetry: &'static str,
    symmetric_pattern: bool,
    row_lengths: RowLengths,
    bandwidth: usize,
    lower_bandwidth: usize,
    upper_bandwidth: usize,
    zero_diagonals: usize,
    non_finite_values: usize,
}

#[derive(serde::Serialize)]
struct RowLengths {
    min: usize,
    mean: f64,
    max: usize,
    empty: usize,
}

struct Describe<'a> {
    command: &'a Info,
    header: Option<Header>,
}

impl<S: Space> Job<S> for Describe<'_> {
    type Output = Facts;

    fn run<T: Scalar, I: Index>(self, a: CrsMatrix<S, T, I>) -> Result<Facts> {
        if let Some(path) = &self.command.spy {
            let comments = self.header.as_ref().map_or(&[][..], |header| &header.comments);
            svg::spy(&self.command.matrix.to_string_lossy(), comments, a.graph())?.save(path)?;
        }
        let summary = a.summary()?;
        Ok(Facts {
            rows: a.rows(),
            cols: a.cols(),
            nnz: a.nnz(),
            frobenius: blas1::norm2(&a.values())?.to_f64(),
            file_format: self.header.as_ref().map(|header| header.file_format.name()),
            reading: self.header.as_ref().and_then(|header| header.reading.clone()),
            field: self.header.map_or("real", |header| header.field.name()),
            symmetry: summary.symmetry().name(),
            symmetric_pattern: summary.symmetric_pattern,
            row_lengths: RowLengths {
                min: summary.shortest_row,
                mean: a.nnz() as f64 / a.rows().max(1) as f64,
                max: summary.longest_row,
                empty: summary.empty_rows,
            },
            bandwidth: summary.lower_bandwidth.max(summary.upper_bandwidth),
            lower_bandwidth: summary.lower_bandwidth,
            upper_bandwidth: summary.upper_bandwidth,
            zero_diagonals: summary.zero_diagonals,
            non_finite_values: summary.non_finite_values,
        })
    }
}

impl Facts {
    fn print(&self) -> Result<()> {
        let RowLengths { min, mean, max, empty } = self.row_lengths;
        let pattern = if self.symmetry == "general" && self.symmetric_pattern {
            ", with a symmetric pattern"
        } else {
            ""
        };
        let name = self.file_format.unwrap_or("none");
        let file_format = self
            .reading
            .as_ref()
            .map_or_else(|| name.into(), |reading| format!("{name}, read as {reading}"));
        output::print_table(&[
            ("rows", self.rows.to_string()),
            ("cols", self.cols.to_string()),
            ("nnz", self.nnz.to_string()),
            ("frobenius", format!("{:.15e}", self.frobenius)),
            ("file format", file_format),
            ("field", self.field.into()),
            ("symmetry", format!("{}{pattern}", self.symmetry)),
            ("row lengths", format!("{min} to {max}, mean {mean:.2}, {empty} empty")),
            (
                "bandwidth",
                format!(
                    "{} ({} below, {} above)",
                    self.bandwidth, self.lower_bandwidth, self.upper_bandwidth
                ),
            ),
            ("zero diagonals", self.zero_diagonals.to_string()),
            ("non-finite values", self.non_finite_values.to_string()),
        ])
    }
}

impl Info {
    pub(crate) fn run<S: Space>(&self, loader: Loader<'_, S>) -> Result<Outcome> {
        self.spy.as_deref().map(output::ensure_svg_path).transpose()?;
        output::ensure_spares(self.spy.as_deref(), &[Some(&self.matrix)])?;
        let source = loader.open(&self.matrix)?;
        let header = source.header().cloned();
        let facts = loader.load(source, false, Describe { command: self, header })?;
        if self.json { output::print_json(&facts) } else { facts.print() }
            .map(|()| Outcome::Success)
    }
}
