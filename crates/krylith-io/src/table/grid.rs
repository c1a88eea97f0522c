//! A table's cells as columns of numbers, with what their spelling shows.

use krylith_core::backend::alloc;
use krylith_core::{Error, Result, bail, ensure};

use super::cell::{self, DecimalMark, Evidence};
use super::comments::{Declared, octave_variable};
use super::format_error;
use super::names::in_comment;
use super::preamble::Preamble;
use super::records::{BLANKS, Record, Records, find_separator, sample};
use crate::number::{is_exact_integer, quoted};

#[derive(Clone)]
pub(super) struct Column {
    /// A cell that is no number is 1 if it says that its edge is undirected, and otherwise 0.
    pub(super) numbers: Vec<f64>,
    /// It ends at the last complex cell.
    pub(super) imaginary_parts: Vec<f64>,
    /// The line of the first cell that is no number, and what is wrong with it.
    fault: Option<(usize, String)>,
    /// The line and the value of the first number that is no index.
    first_non_index: Option<(usize, f64)>,
    pub(super) is_blank: bool,
    /// Whether any cell is a number, or stands for one.
    pub(super) is_numeric: bool,
    /// How many cells have nothing but digits.
    pub(super) plain_cells: usize,
    /// Whether a whole number is written otherwise, as in `4.0`.
    pub(super) has_whole_floats: bool,
}

pub(super) struct Grid {
    pub(super) columns: Vec<Column>,
    pub(super) rows: usize,
    /// The header's cells, as they are written.
    pub(super) names: Vec<String>,
    /// Whether they come from a comment, and so start at the first column whatever their number.
    pub(super) has_names_in_comment: bool,
    /// The first row's line, text and cells.
    pub(super) first_line: usize,
    pub(super) first_text: String,
    pub(super) first_cells: Vec<String>,
    /// The whole numbers on a line above the rows, if that has another length than theirs.
    pub(super) counts: Option<(usize, Vec<usize>)>,
    /// The first blank line between rows.
    pub(super) gap: Option<usize>,
    pub(super) separator: u8,
    pub(super) decimal_mark: DecimalMark,
}

impl Column {
    const EMPTY: Self = Self {
        numbers: Vec::new(),
        imaginary_parts: Vec::new(),
        fault: None,
        first_non_index: None,
        is_blank: true,
        is_numeric: false,
        plain_cells: 0,
        has_whole_floats: false,
    };

    #[inline]
    fn push(&mut self, text: &str, mark: DecimalMark, line: usize) -> Result<()> {
        alloc::reserve(&mut self.numbers, 1)?;
        self.is_blank &= text.is_empty();
        // Labels are many, and only the first needs a message.
        let is_label = self.fault.is_some()
            && text
                .starts_with(|first: char| first.is_ascii_alphabetic() && !"nNiI".contains(first));
        let parsed = if is_label { Err(String::new()) } else { cell::parse(text, mark) };
        let (number, imaginary_part) = match parsed {
            Ok(value) => value,
            Err(problem) => {
                let problem = if text.is_empty() { "a value is missing".into() } else { problem };
                self.fault.get_or_insert((line, problem));
                self.is_numeric = self.is_numeric || cell::is_spoilt_number(text);
                let is_undirected =
                    ["undirected", "mutual"].iter().any(|word| text.eq_ignore_ascii_case(word));
                self.numbers.push(f64::from(is_undirected));
                return Ok(());
            }
        };
        if let Some(part) = imaginary_part {
            let more = self.numbers.len() + 1 - self.imaginary_parts.len();
            alloc::reserve(&mut self.imaginary_parts, more)?;
            self.imaginary_parts.resize(self.numbers.len(), 0.0);
            self.imaginary_parts.push(part);
        }
        let is_whole = is_exact_integer(number) && imaginary_part.is_none();
        if !is_whole || number < 0.0 {
            self.first_non_index.get_or_insert((line, number));
        }
        self.plain_cells += usize::from(is_whole && cell::is_plain(text));
        self.has_whole_floats = self.has_whole_floats || is_whole && text.contains(['.', ',']);
        self.is_numeric = true;
        self.numbers.push(number);
        Ok(())
    }

    pub(super) fn holds_indices(&self) -> bool {
        self.fault.is_none() && self.first_non_index.is_none()
    }

    pub(super) fn is_plain(&self) -> bool {
        self.plain_cells == self.numbers.len()
    }

    /// The first number, if that is 0 or 1 and each later one is greater by 1.
    pub(super) fn counts_from(&self) -> Option<usize> {
        let first = *self.numbers.first()? as usize;
        let counts =
            self.numbers.iter().zip(first..).all(|(&number, count)| number == count as f64);
        (self.holds_indices() && first <= 1 && counts).then_some(first)
    }

    /// The numbers of the rows from `first_row` on, which must be indices.
    pub(super) fn indices(&self, first_row: usize) -> impl Iterator<Item = usize> + Clone {
        self.numbers[first_row..].iter().map(|&number| number as usize)
    }
}

/// The mark that the first telling cell has. `first` is the first row.
fn find_decimal_mark(
    mut records: Records<'_>,
    first: &Record<'_>,
    separator: u8,
) -> Result<DecimalMark> {
    // In a single column, `1,5` may be two cells that another separator has left joined.
    let shows_commas = first.width() > 1 || first.text.starts_with('"');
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
                // Semicolons separate the cells where commas are decimal marks, and points may then separate thousands.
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
    /// Parses the text below the comments, whose first line has this number. It adds the titles to the comments.
    pub(super) fn parse(
        text: &str,
        first_line: usize,
        declared: &Declared,
        comments: &mut Vec<String>,
    ) -> Result<Self> {
        if let Some(name) =
            declared.is_octave().then(|| text.lines().find_map(octave_variable)).flatten()
        {
            bail!(
                Format,
                "Octave has saved a second variable here, {name:?}; save each to a file of its own"
            );
        }
        let separator = if declared.is_octave() { BLANKS } else { find_separator(sample(text)) };
        let spaced = (separator == BLANKS && text.contains('\t')).then(|| text.replace('\t', " "));
        let text = spaced.as_deref().unwrap_or(text);
        let sample = Records::new(sample(text), first_line, separator).until_fault();
        let mut grid = Self {
            columns: Vec::new(),
            rows: 0,
            names: Vec::new(),
            has_names_in_comment: false,
            first_line,
            first_text: String::new(),
            first_cells: Vec::new(),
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
            grid.columns = vec![Column { is_blank: false, is_numeric: true, ..Column::EMPTY }; 3];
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
            grid.names = owned(&sample[header])?;
        } else if let Some(names) = comments.last().and_then(|line| in_comment(line, first.width()))
        {
            (grid.names, grid.has_names_in_comment) = (names, true);
        }
        comments.extend(titles.iter().map(|title| title.text.to_owned()));
        (grid.first_line, grid.first_text, grid.first_cells) =
            (first.line, quoted(first.text.as_bytes()), owned(first)?);

        let rows = &text[first.offset..];
        let records = || Records::new(rows, first.line, separator);
        let may_have_commas =
            if separator == b',' { rows.contains('"') } else { rows.contains(',') };
        if (may_have_commas || separator == b';') && !declared.is_octave() {
            grid.decimal_mark = find_decimal_mark(records(), first, separator)?;
        }
        let width = grid.names.len().max(first.cells().count());
        grid.columns = alloc::collected(std::iter::repeat_n(Column::EMPTY, width))?;
        grid.fill(records(), rows.len()).map(|()| grid)
    }

    /// Reads the rows, whose text has this length.
    fn fill(&mut self, mut records: Records<'_>, len: usize) -> Result<()> {
        let width = self.columns.len();
        while let Some(record) = records.advance()? {
            let mut cells = record.cells();
            for column in &mut self.columns {
                column.push(cells.next().unwrap_or(""), self.decimal_mark, record.line)?;
            }
            self.rows += 1;
            // Short lines below a long one must not claim more memory than their text.
            if cells.any(|cell| !cell.is_empty()) || self.rows * width > 4 * len + (1 << 16) {
                let (found, line, expected) =
                    (record.width(), self.first_line, self.first_cells.len());
                let advice = if self.separator == b',' {
                    ", so perhaps a number has a comma; use a decimal point"
                } else {
                    ""
                };
                return Err(record
                    .fault(format!("{found} cells, where line {line} has {expected}{advice}")));
            }
            self.gap = self.gap.or(record.gap);
        }
        Ok(())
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
