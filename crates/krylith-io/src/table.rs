//! Text with no header of its own: a column of numbers, or a list of edges.

use std::borrow::Cow;

use krylith_core::backend::alloc::{self, collected};
use krylith_core::{Error, ErrorKind, Result, Symmetry, bail};

use crate::loaded::Loaded;
use crate::number::{parse_count, parse_value, quoted};
use crate::{Field, FileFormat, Header, Storage};

/// Spreadsheets save UTF-16 with a byte order mark. Only comments and titles can have other bytes than ASCII's, so any other encoding will do.
fn decoded(bytes: &[u8]) -> Cow<'_, str> {
    let (unit, rest): (fn([u8; 2]) -> u16, _) = match bytes {
        [0xff, 0xfe, rest @ ..] => (u16::from_le_bytes, rest),
        [0xfe, 0xff, rest @ ..] => (u16::from_be_bytes, rest),
        _ => {
            return String::from_utf8_lossy(
                bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes),
            );
        }
    };
    let characters = char::decode_utf16(rest.as_chunks().0.iter().copied().map(unit));
    characters.map(|character| character.unwrap_or(char::REPLACEMENT_CHARACTER)).collect()
}

/// Whether it is text, and does not even try to be Matrix Market.
pub(crate) fn recognises(start: &[u8]) -> bool {
    let text = decoded(start).to_ascii_lowercase();
    let is_text = !text
        .chars()
        .any(|character| character.is_ascii_control() && !character.is_ascii_whitespace());
    let has_banner = text.contains("matrixmarket") || text.trim_start().starts_with("%%");
    is_text && !has_banner && !matches!(text.trim(), "" | "%") && !text.starts_with("matlab")
}

#[derive(Clone, Copy)]
struct Line<'a> {
    number: usize,
    text: &'a str,
}

impl<'a> Line<'a> {
    fn is_comment(self) -> bool {
        self.text.starts_with(['#', '%']) && !self.is_spreadsheet_error()
    }

    fn is_spreadsheet_error(self) -> bool {
        let errors = ["#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!"];
        self.cells().next().is_some_and(|cell| errors.contains(&cell))
    }

    /// Its cells, without quotes, and without empty ones at the end.
    fn cells(self) -> impl Iterator<Item = &'a str> + Clone {
        let text = self.text.trim_end_matches([',', ';', ' ', '\t']);
        let is_one_quoted =
            text.starts_with('"') && text.ends_with('"') && text.matches('"').count() == 2;
        let separator =
            [';', ','].into_iter().find(|&mark| !is_one_quoted && self.text.contains(mark));
        let cells = text.split(move |mark: char| {
            separator
                .map_or(!is_one_quoted && mark.is_ascii_whitespace(), |separator| mark == separator)
        });
        cells
            .filter(move |cell| !text.is_empty() && (separator.is_some() || !cell.is_empty()))
            .map(|cell| cell.trim().trim_matches('"').trim())
    }

    fn is_blank(self) -> bool {
        self.cells().all(str::is_empty)
    }

    /// Whether it starts as a number does, well formed or not.
    fn has_data(self) -> bool {
        let starts_well = |cell: &str| {
            cell.starts_with(|first: char| first.is_ascii_digit() || "+-.−(".contains(first))
        };
        self.is_spreadsheet_error()
            || self.cells().next().is_some_and(|cell| starts_well(cell) || value(cell).is_ok())
    }

    /// Taking such a line for a title would drop the first value.
    fn may_be_a_spoilt_value(self) -> bool {
        let is_missing = ["n/a", "na", "null", "none", "?", "\"\""]
            .iter()
            .any(|mark| self.text.eq_ignore_ascii_case(mark));
        let starts_a_number = |word: &str| {
            word.trim_start_matches(|mark: char| !mark.is_alphanumeric())
                .starts_with(char::is_numeric)
        };
        !self.is_comment() && (is_missing || self.text.split_whitespace().any(starts_a_number))
    }

    fn fault(self, problem: impl std::fmt::Display) -> Error {
        Error::new(
            ErrorKind::Format,
            format!("line {}: {problem}: {}", self.number, quoted(self.text.as_bytes())),
        )
    }
}

fn value(cell: &str) -> Result<f64, String> {
    cell.parse()
        .ok()
        .filter(|number: &f64| number.is_finite())
        .map_or_else(|| parse_value(cell.replace('−', "-").as_bytes(), Field::Real), Ok)
}

pub(crate) fn read(bytes: &[u8]) -> Result<(Header, Loaded)> {
    let text = decoded(bytes);
    let lines = text
        .split(if text.contains('\n') { '\n' } else { '\r' })
        .zip(1..)
        .map(|(text, number)| Line { number, text: text.trim() });
    let Some(first) = lines.clone().find(|line| line.has_data()) else {
        bail!(
            Format,
            "no %%MatrixMarket banner, no mark of another format, and no line that starts with a number: {}",
            quoted(text.as_bytes())
        );
    };
    let (head, body) = (lines.clone().take(first.number - 1), lines.skip(first.number - 1));
    let (header, loaded) = match first.cells().count() {
        1 => match head.clone().last().filter(|line| line.may_be_a_spoilt_value()) {
            Some(line) => return Err(line.fault("this is no number; if it is a title, start it with #")),
            None => column(body)?,
        },
        width @ (2 | 3) => edges(body.filter(|line| !line.is_blank() && !line.is_comment()), width, head.clone().any(|line| line.text.starts_with('#')))?,
        width => return Err(first.fault(format!("no %%MatrixMarket banner, and {width} numbers, where a vector has one on each line and an edge list two or three"))),
    };
    let comments = head
        .filter(|line| !line.is_blank())
        .map(|line| line.text.strip_prefix(['#', '%']).unwrap_or(line.text).to_owned());
    Ok((Header { comments: collected(comments)?, ..header }, loaded))
}

fn column<'a>(lines: impl Iterator<Item = Line<'a>>) -> Result<(Header, Loaded)> {
    let (mut numbers, mut gap) = (Vec::new(), None);
    for line in lines.filter(|line| !line.is_comment()) {
        let mut cells = line.cells();
        match (cells.next(), cells.next(), gap) {
            _ if line.is_blank() => gap = gap.or(Some(line)),
            (_, _, Some(gap)) => {
                return Err(gap.fault("a value is missing, or this line should be removed"));
            }
            (Some(cell), None, _) => {
                alloc::reserve(&mut numbers, 1)?;
                numbers.push(value(cell).map_err(|problem| line.fault(problem))?);
            }
            _ => {
                return Err(line.fault(
                    "expected one number, with a decimal point and no separator of thousands",
                ));
            }
        }
    }
    let len = numbers.len();
    let header = Header::general(FileFormat::Column, Storage::Dense, Field::Real, (len, 1), len);
    Ok((header, Loaded { numbers, ..Loaded::default() }))
}

/// `is_declared` says that it cannot be a Matrix Market file without its banner.
fn edges<'a>(
    lines: impl Iterator<Item = Line<'a>> + Clone,
    width: usize,
    is_declared: bool,
) -> Result<(Header, Loaded)> {
    const ADVICE: &str = "an edge list has two whole numbers on each line, and perhaps a weight; a vector has one, with a decimal point";
    let mut loaded = Loaded::default();
    let Loaded { rows, cols, numbers } = &mut loaded;
    for line in lines.clone() {
        let (mut cells, fault) = (line.cells(), |problem| {
            line.fault(format!("no %%MatrixMarket banner, and {problem}; {ADVICE}"))
        });
        let found = cells.clone().count();
        if found != width {
            return Err(fault(format!("{found} numbers after a line of {width}")));
        }
        for (vertices, cell) in [&mut *rows, &mut *cols].into_iter().zip(cells.by_ref()) {
            alloc::reserve(vertices, 1)?;
            vertices.push(parse_count(cell.as_bytes()).map_err(fault)?);
        }
        alloc::reserve(numbers, 1)?;
        numbers.extend(cells.next().map(value).transpose().map_err(|problem| line.fault(problem))?);
    }
    let is_size_line = |count: &f64| {
        *count >= 0.0
            && count.fract() == 0.0
            && rows.iter().all(|&row| row <= rows[0])
            && cols.iter().all(|&col| col <= cols[0])
    };
    if let Some(Line { number, text }) =
        lines.take(1).find(|_| !is_declared && numbers.first().is_some_and(is_size_line))
    {
        bail!(
            Format,
            "no %%MatrixMarket banner on line {number}, which is {} and looks like a size line; add the banner, or if this is an edge list a first line that starts with #",
            quoted(text.as_bytes())
        );
    }
    let order = rows.iter().chain(&*cols).max().map_or(0, |last| last.saturating_add(1));
    loaded.sparse(
        FileFormat::EdgeList,
        (order, order),
        if width == 2 { Field::Pattern } else { Field::Real },
        Symmetry::General,
    )
}
