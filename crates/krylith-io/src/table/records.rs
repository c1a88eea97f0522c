//! The lines of a table as cells, and the choice of the separator.

use csv::{ReaderBuilder, StringRecord};
use krylith_core::{Error, Result};

use super::cell;
use super::format_error;
use crate::number::quoted;

/// As a separator, it stands for any run of spaces and tabs. The text must have its tabs replaced.
pub(super) const BLANKS: u8 = b' ';

/// A line that is neither blank nor a comment.
#[derive(Clone, Default)]
pub(super) struct Record<'t> {
    pub(super) line: usize,
    /// Where it starts in the text.
    pub(super) offset: usize,
    pub(super) text: &'t str,
    /// The first of the blank lines just above it, if there are any.
    pub(super) gap: Option<usize>,
    fields: StringRecord,
    is_spaced: bool,
}

impl Record<'_> {
    /// Its cells, without quotes and blanks around them. Between blanks, they end at a comment.
    pub(super) fn cells(&self) -> impl Iterator<Item = &str> {
        let fields = self.fields.iter().filter(|field| !(self.is_spaced && field.is_empty()));
        fields
            .take_while(|field| !(self.is_spaced && is_comment(field)))
            .map(|field| field.trim_matches(|mark: char| mark == '"' || mark.is_whitespace()))
    }

    /// The number of cells, without empty ones at the end.
    pub(super) fn width(&self) -> usize {
        self.cells().zip(1..).filter(|(cell, _)| !cell.is_empty()).last().map_or(0, |last| last.1)
    }

    pub(super) fn fault(&self, problem: impl std::fmt::Display) -> Error {
        format_error(format!("line {}: {problem}: {}", self.line, quoted(self.text.as_bytes())))
    }
}

pub(super) fn is_comment(line: &str) -> bool {
    let line = line.trim_start();
    line.starts_with(['#', '%']) && !cell::is_spreadsheet_error(line)
}

pub(super) struct Records<'t> {
    reader: csv::Reader<&'t [u8]>,
    text: &'t str,
    first_line: usize,
    record: Record<'t>,
}

impl<'t> Records<'t> {
    /// The text's lines end in line feeds, and the first has this number.
    pub(super) fn new(text: &'t str, first_line: usize, separator: u8) -> Self {
        let mut builder = ReaderBuilder::new();
        let reader = builder.has_headers(false).flexible(true).delimiter(separator);
        let record = Record { is_spaced: separator == BLANKS, ..Record::default() };
        Self { reader: reader.from_reader(text.as_bytes()), text, first_line, record }
    }

    pub(super) fn advance(&mut self) -> Result<Option<&Record<'t>>> {
        let record = &mut self.record;
        record.gap = None;
        loop {
            let start = self.reader.position().clone();
            if !self.reader.read_record(&mut record.fields).map_err(Error::external)? {
                return Ok(None);
            }
            let span = &self.text[start.byte() as usize..self.reader.position().byte() as usize];
            let skipped = span.len() - span.trim_start_matches('\n').len();
            let line = self.first_line + start.line() as usize - 1;
            (record.line, record.offset) = (line + skipped, start.byte() as usize + skipped);
            record.text = span.trim_matches('\n');
            let is_comment = is_comment(record.text);
            let spans_lines = self.reader.position().line() - start.line() > skipped as u64 + 1;
            if spans_lines && (is_comment || record.text.matches('"').count() % 2 == 1) {
                return Err(record.fault("a quotation mark is not closed"));
            }
            // pandas writes a missing value of a single column as `""`.
            let is_blank =
                !is_comment && record.text != "\"\"" && record.cells().all(str::is_empty);
            if skipped > 0 || is_blank {
                record.gap.get_or_insert(line);
            }
            if !(is_blank || is_comment) {
                return Ok(Some(&self.record));
            }
        }
    }

    /// All records, or those before the first fault.
    pub(super) fn until_fault(mut self) -> Vec<Record<'t>> {
        std::iter::from_fn(|| self.advance().ok().flatten().cloned()).collect()
    }
}

/// Enough of the first lines to show a table's form.
pub(super) fn sample(text: &str) -> &str {
    const MOST_LINES: usize = 200;
    const LEAST_LINES: usize = 16;
    const ENOUGH_BYTES: usize = 1 << 16;
    let mut ends = text.match_indices('\n').map(|(at, _)| at + 1).zip(1..);
    let end = ends
        .find(|&(end, lines)| lines >= MOST_LINES || lines >= LEAST_LINES && end >= ENOUGH_BYTES);
    &text[..end.map_or(text.len(), |(end, _)| end)]
}

/// The separator with which the most of the sample is numbers, in lines of several cells.
pub(super) fn find_separator(sample: &str) -> u8 {
    let spaced = sample.replace('\t', " ");
    let text_for = |separator| if separator == BLANKS { &spaced } else { sample };
    let score = |&separator: &u8| -> usize {
        let records = Records::new(text_for(separator), 1, separator).until_fault();
        let rows =
            records.iter().filter(|row| row.cells().filter(|cell| !cell.is_empty()).count() > 1);
        rows.flat_map(Record::cells).filter(|text| cell::is_number(text)).map(str::len).sum()
    };
    // Of equals, the last is taken.
    let present = [BLANKS, b',', b'|', b'\t', b';']
        .into_iter()
        .filter(|&separator| text_for(separator).contains(char::from(separator)));
    present.max_by_key(score).unwrap_or(b',')
}
