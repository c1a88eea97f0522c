//! Where the titles and the header of a table end, and its numbers begin.
//!
//! A line of numbers must never pass for a title, since it would be lost. So a line that may be a
//! damaged row counts as a row, and is refused later for what is wrong with it.

use std::collections::HashMap;

use krylith_core::Result;

use super::cell::{is_number, is_spoilt_number};
use super::format_error;
use super::names::names_two_ends;
use super::records::Record;

/// The places of a sample's records.
pub(super) struct Preamble {
    pub(super) header: Option<usize>,
    pub(super) first_row: usize,
}

/// Which cells are numbers, up to the last that is.
fn pattern(record: &Record<'_>) -> Vec<bool> {
    let mut pattern: Vec<_> = record.cells().map(is_number).collect();
    pattern.truncate(pattern.iter().rposition(|&is_number| is_number).map_or(0, |last| last + 1));
    pattern
}

/// The most common pattern that has a number; of equals, the one that comes last.
fn usual(patterns: &[Vec<bool>]) -> Option<&[bool]> {
    let mut counts = HashMap::<&[bool], usize>::new();
    let numeric = || patterns.iter().map(Vec::as_slice).filter(|pattern| !pattern.is_empty());
    numeric().for_each(|pattern| *counts.entry(pattern).or_default() += 1);
    numeric().max_by_key(|pattern| counts[pattern])
}

/// Whether the cells are `first`, `first + 1` and so on.
fn count_from<'c>(first: usize, cells: impl Iterator<Item = &'c str>) -> bool {
    cells.zip(first..).all(|(cell, count)| cell.parse() == Ok(count))
}

fn is_count(cell: &str) -> bool {
    cell.parse::<usize>().is_ok()
}

fn is_word(cell: &str) -> bool {
    !is_number(cell) && !is_spoilt_number(cell)
}

fn first_cells<'r>(rows: &'r [Record<'_>]) -> impl Iterator<Item = &'r str> {
    rows.iter().map(|row| row.cells().next().unwrap_or_default())
}

/// Whether the record is a header whose first cell stands above an index, and not a row that lacks
/// its first value.
fn has_index_corner(record: &Record<'_>, below: &[Record<'_>]) -> bool {
    let corner = record.cells().next().unwrap_or_default();
    let names = || record.cells().take(record.width()).skip(1).skip_while(|name| name.is_empty());
    let labels = || first_cells(below);
    if names().next().is_none() || labels().any(str::is_empty) {
        return false;
    }
    if !corner.is_empty() {
        // pandas may name the index: `i,0,1`.
        return is_word(corner) && count_from(0, names()) && count_from(0, labels());
    }
    let has_words = !names().any(is_number) || !labels().any(is_number);
    let is_adjacency =
        names().count() > 1 && names().zip(labels()).all(|(name, label)| name == label);
    let has_counted_rows = names().all(|name| is_count(name) || is_word(name))
        && (count_from(0, labels()) || count_from(1, labels()));
    has_words || is_adjacency || has_counted_rows || count_from(0, names())
}

/// Whether the record is a header, even if its names are numbers.
fn is_numeric_header(record: &Record<'_>, below: &[Record<'_>]) -> bool {
    let Some(next) = below.first() else { return false };
    // R quotes names and no numbers.
    let is_quoted =
        record.quoted_ends() == [true; 2] && record.cells().all(is_count) && !next.quoted_ends()[1];
    // pandas prints the columns' numbers with nothing above the index.
    let is_printed = record.text.starts_with(' ')
        && count_from(0, record.cells())
        && count_from(0, first_cells(below))
        && below.iter().all(|row| row.width() == record.width() + 1);
    is_quoted || is_printed || has_index_corner(record, below)
}

fn has_no_numbers(record: &Record<'_>) -> krylith_core::Error {
    format_error(format!(
        "line {} has no numbers, so it is no row of the table; remove it, or start it with #: {}",
        record.line,
        crate::number::quoted(record.text.as_bytes())
    ))
}

impl Preamble {
    /// `None` if the sample has no number.
    pub(super) fn find(sample: &[Record<'_>]) -> Result<Option<Self>> {
        let patterns: Vec<_> = sample.iter().map(pattern).collect();
        let is_row = |k: usize, usual: &[bool]| {
            let is_all_numbers = sample[k].cells().all(|cell| cell.is_empty() || is_number(cell));
            (patterns[k] == usual || is_all_numbers && !patterns[k].is_empty())
                && !is_numeric_header(&sample[k], &sample[k + 1..])
        };
        let Some(usual) = usual(&patterns) else { return Ok(None) };
        let first_row = (0..sample.len()).find(|&k| is_row(k, usual)).unwrap_or(0);
        // Names that give the columns' meaning settle the matter, whatever stands above them.
        let first_usual = patterns.iter().position(|pattern| pattern == usual).unwrap_or(0);
        let is_telling = |&k: &usize| patterns[k].is_empty() && names_two_ends(sample[k].cells());
        if let Some(header) = (0..first_usual.max(first_row)).rfind(is_telling).filter(|&k| {
            sample[k].width() <= sample[first_usual].width() + 1 || k + 1 == first_usual
        }) {
            return match patterns[header + 1].is_empty() {
                true => Err(has_no_numbers(&sample[header + 1])),
                false => Ok(Some(Self { header: Some(header), first_row: header + 1 })),
            };
        }
        Self::above(sample, &patterns, first_row).map(Some)
    }

    /// Looks at what stands above the first line that is surely a row.
    fn above(sample: &[Record<'_>], patterns: &[Vec<bool>], mut first_row: usize) -> Result<Self> {
        let row = &sample[first_row];
        let width = sample[first_row].width();
        while let Some(k) = first_row.checked_sub(1) {
            let record = &sample[k];
            let is_adjacent = sample[first_row].gap.is_none();
            if is_numeric_header(record, &sample[first_row..]) {
                return Ok(Self { header: Some(k), first_row });
            }
            let starts_as_a_number =
                record.cells().next().is_some_and(|cell| is_number(cell) || is_spoilt_number(cell));
            let is_like_a_row = !patterns[k].is_empty() && record.width() == width;
            if is_adjacent && (is_like_a_row || starts_as_a_number) {
                first_row = k;
                continue;
            }
            if is_adjacent && record.is_missing_value() {
                return Err(record.fault("a value is missing, or this line should be removed"));
            }
            if is_adjacent && width == 1 && record.text.split_whitespace().any(is_spoilt_number) {
                return Err(record.fault("this is no number; if it is a title, start it with #"));
            }
            // R leaves out the name of its index column.
            let fits = patterns[k].is_empty()
                && (width.saturating_sub(1)..=row.cells().count()).contains(&record.width());
            let follows_names = width > 1
                && record.gap.is_none()
                && k.checked_sub(1).is_some_and(|above| {
                    sample[above].cells().filter(|cell| !cell.is_empty()).count() == width
                        && patterns[above].is_empty()
                });
            if fits && follows_names {
                return Err(has_no_numbers(record));
            }
            return Ok(Self { header: fits.then_some(k), first_row });
        }
        Ok(Self { header: None, first_row })
    }
}
