//! A table as its header and its columns.

use krylith_core::algorithm::{ThreadTeam, alloc};
use krylith_core::{Error, Result, ensure};

use super::body::{Body, Form};
use super::cell::{self, DecimalMark, Evidence};
use super::column::Column;
use super::comments::Declared;
use super::format_error;
use super::names::in_comment;
use super::preamble::Preamble;
use super::records::{BLANKS, Record, Records, find_separator, is_one_quoted_name, sample};
use crate::number::quoted;

pub(super) struct Grid {
    pub(super) columns: Vec<Column>,
    pub(super) rows: usize,
    /// The header's cells, as they are written.
    pub(super) names: Vec<String>,
    /// Whether they come from a comment, and so start at the first column whatever their number.
    pub(super) has_names_in_comment: bool,
    /// Whether the header starts with blanks, as it does above an index that is printed.
    pub(super) has_indented_names: bool,
    /// The first row's line, text and cells.
    pub(super) first_line: usize,
    pub(super) first_text: String,
    pub(super) first_cells: Vec<String>,
    pub(super) quoted_ends: [bool; 2],
    /// The whole numbers on a line above the rows, if that has another length than theirs.
    pub(super) counts: Option<(usize, Vec<usize>)>,
    /// The first blank line between rows.
    pub(super) gap: Option<usize>,
    pub(super) separator: u8,
    pub(super) decimal_mark: DecimalMark,
}

/// The mark that the first telling cell has. A comma counts only if the table `shows_commas` to be
/// no separators.
fn find_decimal_mark(
    mut records: Records<'_>,
    shows_commas: bool,
    separator: u8,
) -> Result<DecimalMark> {
    let mut doubt = None;
    while let Some(record) = records.advance()? {
        for text in record.cells() {
            let either = |what| {
                let text = quoted(text.as_bytes());
                record.fault(format!("the {what} in {text} may be a decimal mark or a separator; save the numbers with decimal points and no separators of thousands"))
            };
            match cell::evidence(text) {
                Some(Evidence::Certain(DecimalMark::Comma)) if !shows_commas => {
                    return Err(either("comma"));
                }
                Some(Evidence::Certain(mark)) => return Ok(mark),
                Some(Evidence::Unclear(_)) if doubt.is_some() => {}
                // Semicolons separate the cells where commas are decimal marks, and points may then
                // separate thousands.
                Some(Evidence::Unclear(mark)) => {
                    doubt = Some(match (mark, separator == b';') {
                        (DecimalMark::Comma, true) | (DecimalMark::Point, false) => Ok(mark),
                        (DecimalMark::Comma, false) => Err(either("comma")),
                        (DecimalMark::Point, true) => Err(either("point")),
                    });
                }
                None => {}
            }
        }
    }
    doubt.unwrap_or(Ok(DecimalMark::Point))
}

/// The numbers of a line that may give the table's sizes.
fn counts_in(record: &Record<'_>) -> Option<Vec<usize>> {
    let cells = record.cells().take(record.width());
    cells
        .map(|cell| cell.parse().ok())
        .collect::<Option<Vec<_>>>()
        .filter(|counts| counts.len() <= 3)
}

impl Grid {
    /// Parses the text below the comments, whose first line has this number. It adds the titles to
    /// the comments.
    pub(super) fn parse(
        text: &str,
        first_line: usize,
        declared: &Declared,
        comments: &mut Vec<String>,
        team: Option<&(dyn ThreadTeam + 'static)>,
    ) -> Result<Self> {
        let separator = if declared.is_octave() { BLANKS } else { find_separator(sample(text)) };
        let spaced = (separator == BLANKS && text.contains('\t')).then(|| text.replace('\t', " "));
        let text = spaced.as_deref().unwrap_or(text);
        let start = sample(text);
        let sample = Records::new(start, first_line, separator).until_fault();
        let mut grid = Self {
            columns: Vec::new(),
            rows: 0,
            names: Vec::new(),
            has_names_in_comment: false,
            has_indented_names: false,
            first_line,
            first_text: String::new(),
            first_cells: Vec::new(),
            quoted_ends: [false; 2],
            counts: None,
            gap: None,
            separator,
            decimal_mark: DecimalMark::Point,
        };
        let Some(Preamble { header, mut first_row }) = Preamble::find(&sample)? else {
            let mut records = Records::new(text, first_line, separator);
            while records.advance()?.is_some() {}
            ensure!(
                declared.shape.is_some() && sample.is_empty(),
                Format,
                "no %%MatrixMarket banner, no mark of another format, and no line with a number: {}",
                quoted(text.as_bytes())
            );
            grid.columns = vec![Column { is_numeric: true, ..Column::default() }; 3];
            return Ok(grid);
        };
        let titles = &sample[..header.unwrap_or(first_row)];
        if let [first, second, ..] = &sample[first_row..]
            && header.is_none()
            && first.cells().count() != second.cells().count()
            && first.width() != second.width()
            && let Some(counts) = counts_in(first)
        {
            (grid.counts, first_row) = (Some((first.line, counts)), first_row + 1);
        }
        let first = &sample[first_row];
        let owned = |record: &Record<'_>| {
            alloc::collected(record.cells().take(record.width()).map(str::to_owned))
        };
        if let Some(header) = header {
            grid.has_indented_names =
                sample[header].text.starts_with(' ') && !first.text.starts_with(' ');
            // One empty name at the end may stand above an index. After a single word it is only
            // the padding of a title.
            let header = &sample[header];
            let ends_unnamed = header.width() + 1 == first.width()
                && (header.width() > 1 || header.quoted_ends()[1]);
            let names = header.cells().take(header.width() + usize::from(ends_unnamed));
            grid.names = alloc::collected(names.map(str::to_owned))?;
        } else if let Some(names) = comments.last().and_then(|line| in_comment(line, first.width()))
        {
            (grid.names, grid.has_names_in_comment) = (names, true);
        }
        comments.extend(titles.iter().map(|title| title.text.trim_end().to_owned()));
        grid.quoted_ends = first.quoted_ends();
        (grid.first_line, grid.first_text, grid.first_cells) =
            (first.line, quoted(first.text.as_bytes()), owned(first)?);

        let rows = &text[first.offset..];
        let records = || Records::new(rows, first.line, separator);
        let may_have_commas =
            if separator == b',' { rows.contains('"') } else { rows.contains(',') };
        if (may_have_commas || separator == b';') && !declared.is_octave() {
            // In a single column, `1,5` may be two cells that another separator has left joined.
            let shows_commas =
                first.width() > 1 || first.quoted_ends()[0] || is_one_quoted_name(start);
            grid.decimal_mark = find_decimal_mark(records(), shows_commas, separator)?;
        }
        let form = Form {
            separator,
            decimal_mark: grid.decimal_mark,
            width: grid.names.len().max(first.cells().count()),
            first_row: (first.line, first.width()),
        };
        let Body { columns, gap } = form.parse(rows, team)?;
        Ok(Self { rows: columns[0].numbers.len(), columns, gap, ..grid })
    }

    /// How messages call a column.
    pub(super) fn title(&self, column: usize) -> String {
        match self.names.get(column).filter(|name| !name.is_empty()) {
            Some(name) => format!("column {}", quoted(name.as_bytes())),
            None => format!("column {}", column + 1),
        }
    }

    fn fault_in(&self, column: usize, line: usize, problem: &str) -> Error {
        match self.columns.len() {
            1 => format_error(format!("line {line}: {problem}")),
            _ => format_error(format!("line {line}, {}: {problem}", self.title(column))),
        }
    }

    /// Refuses the first cell in these columns that is no number.
    pub(super) fn ensure_numbers(&self, columns: &[usize]) -> Result<()> {
        let faults = columns.iter().filter_map(|&k| Some((self.columns[k].fault.as_ref()?, k)));
        match faults.min_by_key(|&((line, _), k)| (line, k)) {
            Some(((line, problem), k)) => Err(self.fault_in(k, *line, problem)),
            None => Ok(()),
        }
    }

    pub(super) fn ensure_indices(&self, column: usize) -> Result<()> {
        let Some((line, number)) = self.columns[column].first_non_index else { return Ok(()) };
        let problem = format!(
            "an index is a whole number that is not negative, and {number} is none; for a dense matrix, give --format dense"
        );
        Err(self.fault_in(column, line, &problem))
    }
}
