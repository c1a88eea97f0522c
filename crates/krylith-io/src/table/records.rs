//! The lines of a table as cells, and the choice of the separator.

use csv::{ByteRecord, ReaderBuilder};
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
    fields: ByteRecord,
    is_spaced: bool,
}

impl Record<'_> {
    /// The record's fields as they stand. Between blanks, they end at a comment.
    #[inline]
    pub(super) fn fields(&self) -> impl Iterator<Item = &[u8]> {
        let starts_comment =
            |field: &[u8]| matches!(field[0], b'#' | b'%') && is_comment(cell::text_of(field));
        let fields = self.fields.iter().filter(|field| !(self.is_spaced && field.is_empty()));
        fields.take_while(move |field| !(self.is_spaced && starts_comment(field)))
    }

    /// The fields without the quotes and blanks around them.
    pub(super) fn cells(&self) -> impl Iterator<Item = &str> {
        self.fields().map(cell::text_of)
    }

    /// The number of cells, without empty ones at the end.
    pub(super) fn width(&self) -> usize {
        self.cells().zip(1..).filter(|(cell, _)| !cell.is_empty()).last().map_or(0, |last| last.1)
    }

    /// Whether the record is a row in which a spreadsheet shows `####` for numbers that are too
    /// wide.
    fn has_hidden_numbers(&self) -> bool {
        let is_hidden = |cell: &str| cell.len() > 2 && cell.bytes().all(|byte| byte == b'#');
        let mut cells = self.fields.iter().map(cell::text_of).filter(|cell| !cell.is_empty());
        cells.all(|cell| is_hidden(cell) || cell::is_number(cell))
    }

    /// Whether the first cell is in quotes, and whether the last is.
    pub(super) fn quoted_ends(&self) -> [bool; 2] {
        [self.text.trim_start().starts_with('"'), self.text.trim_end().ends_with('"')]
    }

    /// Whether the record is `""`, which is how pandas writes a missing value of a single column.
    pub(super) fn is_missing_value(&self) -> bool {
        self.text.trim_end() == "\"\""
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

    #[inline]
    pub(super) fn advance(&mut self) -> Result<Option<&Record<'t>>> {
        let record = &mut self.record;
        record.gap = None;
        loop {
            let start = self.reader.position().clone();
            if !self.reader.read_byte_record(&mut record.fields).map_err(Error::external)? {
                return Ok(None);
            }
            let end = self.reader.position();
            let span = &self.text[start.byte() as usize..end.byte() as usize];
            let skipped = span.bytes().take_while(|&byte| byte == b'\n').count();
            let line = self.first_line + start.line() as usize - 1;
            (record.line, record.offset) = (line + skipped, start.byte() as usize + skipped);
            record.text = &span[skipped..];
            let spans_lines =
                (end.line() - start.line()) as usize > skipped + usize::from(span.ends_with('\n'));
            let is_row = !spans_lines && matches!(record.text.as_bytes(), [b'0'..=b'9' | b'-', ..]);
            let is_comment = !is_row && is_comment(record.text) && !record.has_hidden_numbers();
            if spans_lines && (is_comment || record.text.matches('"').count() % 2 == 1) {
                return Err(record.fault("a quotation mark is not closed"));
            }
            let is_blank = !(is_row || is_comment || record.is_missing_value())
                && record.cells().all(str::is_empty);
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

/// Whether the first line is one quoted name, and each other line one number.
pub(super) fn is_one_quoted_name(sample: &str) -> bool {
    let mut lines = sample.lines();
    let name = lines.next().and_then(|line| line.strip_prefix('"')?.strip_suffix('"'));
    name.is_some_and(|name| !name.contains(['"', ' ']) && !cell::is_number(name))
        && lines.all(|line| !line.contains(' ') && cell::is_number(line))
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
    // R's `write.csv2` leaves no semicolon in a single column, but its quoted name shows that there
    // is only one.
    if is_one_quoted_name(sample) {
        return b';';
    }
    // Of equals, the last is taken.
    let present = [BLANKS, b',', b'|', b'\t', b';']
        .into_iter()
        .filter(|&separator| text_for(separator).contains(char::from(separator)));
    present.max_by_key(score).unwrap_or(b',')
}
