//! Harwell-Boeing and Rutherford-Boeing files (Duff, Grimes and Lewis, 1989 and 1997): compressed
//! columns, in fields whose widths Fortran formats give.

mod fortran;
mod writer;

use krylith_core::algorithm::alloc::{self, collected};
use krylith_core::{Error, ErrorKind, Result, Symmetry, bail, ensure};

use self::fortran::{Descriptor, Format};
pub(crate) use self::writer::write;
use crate::loaded::{Loaded, expand_offsets, numbers_per_value};
use crate::number::{parse_count, quoted};
use crate::{Field, FileFormat, Header, Storage};

type Matrix = (Header, Loaded);

fn words(line: &[u8]) -> impl Iterator<Item = &[u8]> + Clone {
    line.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty())
}

/// The field and the symmetry that start the third line, and whether the matrix is assembled.
fn matrix_type(line: &[u8]) -> Option<(Field, Symmetry, bool)> {
    let [field, symmetry, storage @ (b'a' | b'e')] = words(line).next()?.to_ascii_lowercase()[..]
    else {
        return None;
    };
    let field = match field {
        b'r' => Field::Real,
        b'c' => Field::Complex,
        b'i' => Field::Integer,
        b'p' | b'q' => Field::Pattern,
        _ => return None,
    };
    let symmetry = match symmetry {
        b'u' | b'r' => Symmetry::General,
        b's' => Symmetry::Symmetric,
        b'h' => Symmetry::Hermitian,
        b'z' => Symmetry::SkewSymmetric,
        _ => return None,
    };
    Some((field, symmetry, storage == b'a'))
}

pub(crate) fn recognises(start: &[u8]) -> bool {
    let mut lines = start.split(|&byte| byte == b'\n').skip(2);
    lines.next().and_then(matrix_type).is_some()
        && lines.next().is_some_and(|line| line.trim_ascii_start().starts_with(b"("))
}

struct Lines<'a> {
    rest: &'a [u8],
    number: usize,
}

impl<'a> Lines<'a> {
    fn next(&mut self, what: &str) -> Result<&'a [u8]> {
        self.number += 1;
        ensure!(
            !self.rest.is_empty(),
            Format,
            "the file ends before line {}, which should have {what}",
            self.number
        );
        let len = memchr::memchr(b'\n', self.rest).map_or(self.rest.len(), |end| end + 1);
        Ok(self.rest.split_off(..len).unwrap_or_default().trim_ascii_end())
    }

    fn fault(&self, problem: &str, line: &[u8]) -> Error {
        Error::new(ErrorKind::Format, format!("line {}: {problem}: {}", self.number, quoted(line)))
    }

    /// The whole numbers of a line of the header, of which there must be so many at least.
    fn counts(&self, line: &[u8], skipped: usize, least: usize) -> Result<Vec<usize>> {
        let counts: Vec<_> = words(line)
            .skip(skipped)
            .map(parse_count)
            .collect::<Result<_, _>>()
            .map_err(|problem| self.fault(&problem, line))?;
        if counts.len() < least {
            Err(self.fault(&format!("expected {least} counts"), line))
        } else {
            Ok(counts)
        }
    }

    fn section<N>(
        &mut self,
        what: &str,
        format: &Format,
        count: usize,
        parse: impl Fn(&[u8], Descriptor) -> Result<N, String>,
    ) -> Result<Vec<N>> {
        let mut all = Vec::new();
        while all.len() < count {
            let is_cut = !self.rest.contains(&b'\n');
            let line = self.next(what)?;
            let wanted = format.per_line().min(count - all.len());
            if is_cut && line.len() < format.width(wanted) {
                return Err(self.fault("the file is cut short", line));
            }
            let numbers = format.fields(line, wanted).and_then(|fields| {
                fields
                    .into_iter()
                    .map(|(text, descriptor)| parse(text, descriptor))
                    .collect::<Result<Vec<_>, _>>()
            });
            alloc::reserve(&mut all, wanted)?;
            all.extend(
                numbers.map_err(|problem| self.fault(&format!("in {what}, {problem}"), line))?,
            );
        }
        Ok(all)
    }

    fn values(&mut self, format: &Format, field: Field, count: usize) -> Result<Vec<f64>> {
        let count = count.saturating_mul(numbers_per_value(field));
        self.section("the values", format, count, |text, descriptor| descriptor.value(text, field))
    }

    /// Reads the given numbers of compressed columns and entries, in the formats of the offsets,
    /// the rows and the values.
    fn columns(
        &mut self,
        formats: [&Format; 3],
        field: Field,
        cols: usize,
        entries: usize,
    ) -> Result<Loaded> {
        let count = |text: &[u8], _| parse_count(text);
        let offsets =
            self.section("the columns' offsets", formats[0], cols.saturating_add(1), count)?;
        let rows = self.section("the rows", formats[1], entries, count)?;
        let numbers = self.values(formats[2], field, entries)?;
        let rows = collected(rows.into_iter().map(|row| row.wrapping_sub(1)))?;
        Ok(Loaded { rows, cols: expand_offsets(&offsets, 1, entries)?, numbers })
    }

    /// The right-hand sides after a matrix of so many rows, which the fifth line describes. They
    /// are full, or compressed as the matrix is.
    fn right_hand_sides(
        &mut self,
        fifth: &[u8],
        formats: &[Format],
        field: Field,
        rows: usize,
    ) -> Result<Matrix> {
        let header = Lines { rest: &[], number: 5 };
        let counts = header.counts(fifth, 1, 1)?;
        let (shape, file_format) = ((rows, counts[0]), FileFormat::RutherfordBoeing);
        let field = if field == Field::Complex { field } else { Field::Real };
        match (fifth.trim_ascii().first().map(u8::to_ascii_uppercase), formats, counts.get(1)) {
            (Some(b'F'), [_, _, .., values], _) => {
                let len = rows.saturating_mul(shape.1);
                let numbers = self.values(values, field, len)?;
                Ok((
                    Header::general(file_format, Storage::Dense, field, shape, len),
                    Loaded { numbers, ..Loaded::default() },
                ))
            }
            (Some(b'M'), [offsets, indices, .., values], Some(&entries)) => self
                .columns([offsets, indices, values], field, shape.1, entries)?
                .sparse(file_format, shape, field, Symmetry::General),
            _ => Err(header.fault("expected F or M, the counts, and a format on line 4", fifth)),
        }
    }
}

/// The matrix, and any right-hand sides. A fault in those is no fault of the matrix.
pub(crate) fn read(bytes: &[u8]) -> Result<(Matrix, Option<Result<Matrix>>)> {
    let lines = &mut Lines { rest: bytes, number: 0 };
    let (title, line) = (lines.next("a title")?, lines.next("counts of lines")?);
    let has_right_hand_sides = lines.counts(line, 0, 3)?.get(4).is_some_and(|&count| count > 0);
    let line = lines.next("the type")?;
    let Some((field, symmetry, true)) = matrix_type(line) else {
        bail!(Format, "line 3: a matrix of unassembled elements cannot be read: {}", quoted(line))
    };
    let sizes = lines.counts(line, 1, 3)?;
    let line = lines.next("formats")?;
    let formats = Format::all_on(line);
    let needed = if field == Field::Pattern { 2 } else { 3 };
    if formats.len() < needed {
        return Err(
            lines.fault(&format!("expected {needed} formats such as (16I5) and (4E20.12)"), line)
        );
    }
    let fifth =
        has_right_hand_sides.then(|| lines.next("the right-hand sides' type")).transpose()?;

    let shape = (sizes[0], sizes[1]);
    let entries = sizes[2];
    let loaded =
        lines.columns([&formats[0], &formats[1], &formats[needed - 1]], field, shape.1, entries)?;
    let (header, loaded) = loaded.sparse(FileFormat::RutherfordBoeing, shape, field, symmetry)?;
    let rhs = fifth.map(|fifth| lines.right_hand_sides(fifth, &formats, field, shape.0));
    let comments = vec![String::from_utf8_lossy(title).into_owned()];
    Ok(((Header { comments, ..header }, loaded), rhs))
}
