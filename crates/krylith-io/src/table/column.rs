//! The cells of one column as numbers, with what their spelling shows.

use krylith_core::Result;
use krylith_core::algorithm::alloc;

use super::cell::{self, DecimalMark};
use crate::number::is_exact_integer;

#[derive(Clone, Default)]
pub(super) struct Column {
    /// A cell that is no number is 0.
    pub(super) numbers: Vec<f64>,
    /// The imaginary parts, up to the last complex cell.
    pub(super) imaginary_parts: Vec<f64>,
    /// The line of the first cell that is no number, and what is wrong with it.
    pub(super) fault: Option<(usize, String)>,
    /// The line and the value of the first number that is no index.
    pub(super) first_non_index: Option<(usize, f64)>,
    /// The rows whose cell says that an edge is undirected.
    pub(super) undirected_rows: Vec<usize>,
    /// How many cells say that an edge is directed.
    pub(super) directed_cells: usize,
    pub(super) empty_cells: usize,
    /// How many cells have nothing but digits.
    pub(super) plain_cells: usize,
    /// Whether any cell is a number, or stands for one.
    pub(super) is_numeric: bool,
    /// Whether a whole number is written with a fraction, as in `4.0`.
    pub(super) has_whole_floats: bool,
    /// Whether any plain cell is written as `05` is.
    pub(super) has_leading_zeros: bool,
}

impl Column {
    /// Adds a field as it stands between its separators.
    #[inline(always)]
    pub(super) fn push(&mut self, field: &[u8], mark: DecimalMark, line: usize) -> Result<()> {
        if self.numbers.len() == self.numbers.capacity() {
            alloc::reserve(&mut self.numbers, 1)?;
        }
        let field = field.trim_ascii();
        if let Some(count) = cell::plain_count(field) {
            (self.plain_cells, self.is_numeric) = (self.plain_cells + 1, true);
            self.has_leading_zeros |= matches!(field, [b'0', _, ..]);
            self.numbers.push(count as f64);
            return Ok(());
        }
        match cell::simple_number(field, mark) {
            Some(number) => self.push_number(number, field, line),
            None => self.push_unusual(cell::text_of(field), mark, line)?,
        }
        Ok(())
    }

    #[inline(always)]
    fn push_number(&mut self, number: f64, text: &[u8], line: usize) {
        let is_whole = is_exact_integer(number);
        if self.first_non_index.is_none() && !(is_whole && number >= 0.0) {
            self.first_non_index = Some((line, number));
        }
        if is_whole && !self.has_whole_floats {
            self.has_whole_floats = text.iter().any(|byte| matches!(byte, b'.' | b','));
        }
        self.is_numeric = true;
        self.numbers.push(number);
    }

    #[inline(never)]
    fn push_unusual(&mut self, text: &str, mark: DecimalMark, line: usize) -> Result<()> {
        // Labels are many, and only the first needs a message.
        let is_label = self.fault.is_some()
            && (text.is_empty()
                || text.starts_with(|first: char| {
                    first.is_ascii_alphabetic() && !"nNiI".contains(first)
                }));
        match if is_label { Err(String::new()) } else { cell::parse(text, mark) } {
            Ok((number, None)) => {
                self.plain_cells += usize::from(cell::plain_count(text.as_bytes()).is_some());
                self.push_number(number, text.as_bytes(), line);
            }
            Ok((number, Some(imaginary_part))) => {
                self.extend_imaginary_parts(&[imaginary_part])?;
                self.first_non_index.get_or_insert((line, number));
                self.push_number(number, &[], line);
            }
            Err(problem) => {
                let is_word = |word: &str| text.eq_ignore_ascii_case(word);
                if is_word("undirected") || is_word("mutual") {
                    alloc::reserve(&mut self.undirected_rows, 1)?;
                    self.undirected_rows.push(self.numbers.len());
                }
                self.directed_cells += usize::from(is_word("directed"));
                self.empty_cells += usize::from(text.is_empty());
                self.fault.get_or_insert_with(|| {
                    (line, if text.is_empty() { "a value is missing".into() } else { problem })
                });
                self.is_numeric = self.is_numeric || cell::is_spoilt_number(text);
                self.numbers.push(0.0);
            }
        }
        Ok(())
    }

    /// Adds those of the rows that come next.
    fn extend_imaginary_parts(&mut self, parts: &[f64]) -> Result<()> {
        let more = self.numbers.len() + parts.len() - self.imaginary_parts.len();
        alloc::reserve(&mut self.imaginary_parts, more)?;
        self.imaginary_parts.resize(self.numbers.len(), 0.0);
        self.imaginary_parts.extend_from_slice(parts);
        Ok(())
    }

    /// Adds the rows of the same column that come next.
    pub(super) fn append(&mut self, next: Self) -> Result<()> {
        if !next.imaginary_parts.is_empty() {
            self.extend_imaginary_parts(&next.imaginary_parts)?;
        }
        alloc::reserve(&mut self.undirected_rows, next.undirected_rows.len())?;
        self.undirected_rows
            .extend(next.undirected_rows.iter().map(|row| self.numbers.len() + row));
        alloc::reserve(&mut self.numbers, next.numbers.len())?;
        self.numbers.extend_from_slice(&next.numbers);
        self.fault = self.fault.take().or(next.fault);
        self.first_non_index = self.first_non_index.or(next.first_non_index);
        self.directed_cells += next.directed_cells;
        self.empty_cells += next.empty_cells;
        self.plain_cells += next.plain_cells;
        self.has_leading_zeros |= next.has_leading_zeros;
        self.is_numeric |= next.is_numeric;
        self.has_whole_floats |= next.has_whole_floats;
        Ok(())
    }

    pub(super) fn is_blank(&self) -> bool {
        self.empty_cells == self.numbers.len()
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
            || self.numbers.iter().zip(first..).all(|(&number, count)| number == count as f64);
        (self.holds_indices() && first <= 1 && counts()).then_some(first)
    }

    /// The numbers of the rows from `first_row` on, which must be indices.
    pub(super) fn indices(&self, first_row: usize) -> impl Iterator<Item = usize> + Clone {
        self.numbers[first_row..].iter().map(|&number| number as i64 as usize)
    }

    /// The greatest of them.
    pub(super) fn greatest(&self, first_row: usize) -> usize {
        self.indices(first_row).max().unwrap_or(0)
    }
}
