//! Harwell-Boeing and Rutherford-Boeing files (Duff, Grimes and Lewis, 1989 and 1997): compressed columns, in fields whose widths Fortran formats give.

use std::io::{self, Write};

use krylith_core::backend::HostCrs;
use krylith_core::backend::alloc::collected;
use krylith_core::{Error, ErrorKind, Index, Real, Result, Scalar, Symmetry, bail, ensure};

use crate::loaded::{Loaded, expand_offsets, numbers_per_value};
use crate::market::header::decode;
use crate::number::{parse_count, parse_value, quoted};
use crate::{Field, FileFormat, Header};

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

/// A Fortran format such as `(1P,4E20.12)`.
#[derive(Clone, Copy)]
struct Descriptor {
    per_line: usize,
    width: usize,
    /// The digits after a point that is left out.
    decimals: usize,
    /// The power of ten by which a number with no exponent was multiplied.
    scale: i32,
}

impl Descriptor {
    /// `text` is in upper case, with no spaces or brackets.
    fn parse(text: &str) -> Option<Self> {
        let (scale, rest) = text.split_once('P').unwrap_or(("0", text));
        let (count, rest) = rest.trim_start_matches(',').split_once(['I', 'E', 'D', 'F', 'G'])?;
        let (width, decimals) = rest
            .trim_start_matches(['S', 'N'])
            .split('E')
            .next()
            .map(|rest| rest.split_once('.').unwrap_or((rest, "0")))?;
        let small = |text: &str| text.parse::<u16>().ok().map(usize::from);
        let per_line = if count.is_empty() { 1 } else { small(count)? };
        let made = Self {
            per_line,
            width: small(width)?,
            decimals: if text.contains('I') { 0 } else { small(decimals)? },
            scale: scale.parse::<i16>().ok()?.into(),
        };
        (made.per_line > 0 && made.width > 0).then_some(made)
    }

    /// A line's fields. They may touch, and some programs do not keep to the width, so spaces decide wherever they can.
    fn fields(self, line: &[u8], count: usize) -> Result<Vec<&[u8]>, String> {
        if words(line).count() == count && line.len() < (count + 1) * self.width {
            return Ok(words(line).collect());
        }
        // SciPy writes its reals one character narrower than it says.
        let width = if self.decimals > 0 && self.width > 1 && line.len() == count * (self.width - 1)
        {
            self.width - 1
        } else {
            self.width
        };
        let fields: Vec<_> = line.chunks(width).map(<[u8]>::trim_ascii).take(count).collect();
        let is_whole = fields.len() == count && fields.iter().all(|field| !field.is_empty());
        is_whole
            .then_some(fields)
            .ok_or_else(|| format!("expected {count} numbers of {} characters", self.width))
    }

    fn value(self, field: &[u8], kind: Field) -> Result<f64, String> {
        let text = String::from_utf8_lossy(field).replace(' ', "");
        if text.contains(['n', 'N']) {
            return parse_value(field, kind);
        }
        // An exponent of three digits takes the place of its letter.
        let end = text
            .find(['e', 'E', 'd', 'D'])
            .or_else(|| text.rfind(['+', '-']).filter(|&sign| sign > 0));
        let (digits, exponent) = text.split_at(end.unwrap_or(text.len()));
        let exponent = end
            .map_or(Ok(-self.scale), |_| exponent.trim_start_matches(['e', 'E', 'd', 'D']).parse());
        let exponent =
            i64::from(exponent.map_err(|_| format!("{} is not a number", quoted(field)))?);
        let implied = if digits.contains('.') { 0 } else { self.decimals as i64 };
        parse_value(format!("{digits}e{}", exponent - implied).as_bytes(), kind)
    }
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
        descriptor: Descriptor,
        count: usize,
        parse: impl Fn(&[u8]) -> Result<N, String>,
    ) -> Result<Vec<N>> {
        let mut all = Vec::new();
        while all.len() < count {
            let (is_cut, line) = (!self.rest.contains(&b'\n'), self.next(what)?);
            let wanted = descriptor.per_line.min(count - all.len());
            if is_cut && line.len() < wanted * descriptor.width {
                return Err(self.fault("the file is cut short", line));
            }
            let numbers = descriptor
                .fields(line, wanted)
                .and_then(|fields| fields.into_iter().map(&parse).collect::<Result<Vec<_>, _>>());
            krylith_core::backend::alloc::reserve(&mut all, wanted)?;
            all.extend(
                numbers.map_err(|problem| self.fault(&format!("in {what}, {problem}"), line))?,
            );
        }
        Ok(all)
    }
}

pub(crate) fn read(bytes: &[u8]) -> Result<(Header, Loaded)> {
    let lines =
        &mut Lines { rest: bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes), number: 0 };
    let (title, line) = (lines.next("a title")?, lines.next("counts of lines")?);
    let has_right_hand_sides = lines.counts(line, 0, 3)?.get(4).is_some_and(|&count| count > 0);
    let line = lines.next("the type")?;
    let Some((field, symmetry, true)) = matrix_type(line) else {
        bail!(Format, "line 3: a matrix of unassembled elements cannot be read: {}", quoted(line))
    };
    let (sizes, line) = (lines.counts(line, 1, 3)?, lines.next("formats")?);
    let formats = String::from_utf8_lossy(line).to_ascii_uppercase().replace([' ', '('], "");
    let needed = if field == Field::Pattern { 2 } else { 3 };
    let descriptors: Vec<_> = formats
        .split(')')
        .filter(|text| !text.is_empty())
        .take(needed)
        .map_while(Descriptor::parse)
        .collect();
    if descriptors.len() < needed {
        return Err(
            lines.fault(&format!("expected {needed} formats such as (16I5) and (4E20.12)"), line)
        );
    }
    if has_right_hand_sides {
        lines.next("the right-hand sides' type")?;
    }

    let (shape, entries, of_values) = ((sizes[0], sizes[1]), sizes[2], descriptors[needed - 1]);
    let offsets = lines.section(
        "the columns' offsets",
        descriptors[0],
        shape.1.saturating_add(1),
        parse_count,
    )?;
    let rows = lines.section("the rows", descriptors[1], entries, parse_count)?;
    let numbers =
        lines.section("the values", of_values, entries * numbers_per_value(field), |text| {
            of_values.value(text, field)
        })?;
    let (rows, cols) = (
        collected(rows.into_iter().map(|row| row.wrapping_sub(1)))?,
        expand_offsets(&offsets, 1, entries)?,
    );
    let (header, loaded) = Loaded { rows, cols, numbers }.sparse(
        FileFormat::RutherfordBoeing,
        shape,
        field,
        symmetry,
    )?;
    Ok((Header { comments: vec![decode(title)], ..header }, loaded))
}

/// Writes the matrix whose columns are these rows. 17 digits keep every bit of a number.
pub(crate) fn write<T: Scalar, I: Index>(
    file: &mut dyn Write,
    columns: &HostCrs<'_, T, I>,
) -> io::Result<()> {
    const LINE: usize = 80;
    const VALUE: usize = 26;
    let ((n, m), entries, parts) = (columns.shape(), columns.nnz(), 1 + usize::from(T::IS_COMPLEX));
    let [of_offset, of_row] = [entries + 1, m.max(1)].map(|largest| largest.ilog10() as usize + 2);
    let lines = [(n + 1, of_offset), (entries, of_row), (parts * entries, VALUE)]
        .map(|(count, width)| count.div_ceil(LINE / width));
    writeln!(file, "{:72}{:8}", "Written by krylith", "0")?;
    writeln!(
        file,
        "{:14}{:14}{:14}{:14}",
        lines.iter().sum::<usize>(),
        lines[0],
        lines[1],
        lines[2]
    )?;
    // SciPy reads a rectangular matrix only under the letter for an unsymmetric one, which other readers take for any shape too.
    writeln!(
        file,
        "{:14}{m:14}{n:14}{entries:14}{:14}",
        if T::IS_COMPLEX { "CUA" } else { "RUA" },
        0
    )?;
    let [offsets, rows] = [of_offset, of_row].map(|width| format!("({}I{width})", LINE / width));
    writeln!(file, "{offsets:16}{rows:16}{:20}", format!("({}E{VALUE}.16)", LINE / VALUE))?;

    let mut section = |width: usize, fields: &mut dyn Iterator<Item = String>| {
        let mut fields = fields.peekable();
        while fields.peek().is_some() {
            fields
                .by_ref()
                .take(LINE / width)
                .try_for_each(|field| write!(file, "{field:>width$}"))?;
            writeln!(file)?;
        }
        io::Result::Ok(())
    };
    let from_one = |index: &I| (index.to_usize() + 1).to_string();
    section(of_offset, &mut columns.offsets().iter().map(from_one))?;
    section(of_row, &mut columns.columns().iter().map(from_one))?;
    let numbers =
        columns.values().iter().flat_map(|value| [value.re(), value.im()].into_iter().take(parts));
    section(VALUE, &mut numbers.map(|number| format!("{:.16E}", number.to_f64())))
}
