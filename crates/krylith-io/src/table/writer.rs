//! Writing CSV and TSV that any program reads, and that has only one reading here.

use std::io::{self, Write};

use krylith_core::algorithm::HostCrs;
use krylith_core::{Index, Real, Scalar};

use crate::number::write_value;
use crate::{Field, FileFormat};

fn separator(format: FileFormat) -> u8 {
    if format == FileFormat::Tsv { b'\t' } else { b',' }
}

/// Appends `value` with a sign, even if that is a plus.
fn write_signed<R: Real>(text: &mut Vec<u8>, value: R) {
    let start = text.len();
    write_value(text, value, Field::Real);
    if text[start] != b'-' {
        text.insert(start, b'+');
    }
}

/// A complex value is `1.0+2.0j`, as NumPy and MATLAB read it.
fn write_scalar<T: Scalar>(text: &mut Vec<u8>, value: T) {
    write_value(text, value.re(), Field::Real);
    if T::IS_COMPLEX {
        write_signed(text, value.im());
        text.push(b'j');
    }
}

/// Writes whole rows of so many elements, with no header.
///
/// If the first two columns could pass for indices, the first element gets a plus sign, which no
/// index has.
pub(crate) fn write_rows<T: Scalar>(
    file: &mut dyn Write,
    format: FileFormat,
    width: usize,
    elements: &[T],
) -> io::Result<()> {
    let is_index = |value: &T| value.re().to_f64() >= 0.0 && value.re().to_f64().fract() == 0.0;
    let needs_sign = !T::IS_COMPLEX
        && (2..=4).contains(&width)
        && elements.chunks(width).all(|row| row[..2].iter().all(is_index));
    let mut text = Vec::new();
    for (row, number) in elements.chunks(width).zip(0..) {
        text.clear();
        for &value in row {
            match needs_sign && number == 0 && text.is_empty() {
                true if value == T::ZERO => text.extend_from_slice(b"+0.0"),
                true => write_signed(&mut text, value.re()),
                false => write_scalar(&mut text, value),
            }
            text.push(separator(format));
        }
        text.pop();
        text.push(b'\n');
        file.write_all(&text)?;
    }
    Ok(())
}

/// Writes triplets that count from 0, under a header. A zero in a corner is listed if nothing else
/// shows the base or the shape.
pub(crate) fn write_triplets<T: Scalar, I: Index>(
    file: &mut dyn Write,
    format: FileFormat,
    a: &HostCrs<'_, T, I>,
) -> io::Result<()> {
    let (m, n) = a.shape();
    let separator = separator(format);
    let entries = || (0..m).flat_map(|i| a.row(i).iter().map(move |(j, value)| (i, j, value)));
    let shows_base = entries().any(|(i, j, _)| i == 0 || j == 0);
    let shows_shape = !a.row(m - 1).columns().is_empty() && entries().any(|(_, j, _)| j == n - 1);
    let first = (!shows_base).then_some((0, 0, T::ZERO));
    let last = (!shows_shape && (m, n) != (1, 1)).then_some((m - 1, n - 1, T::ZERO));
    writeln!(file, "row{0}col{0}value", char::from(separator))?;
    let mut text = Vec::new();
    for (i, j, value) in first.into_iter().chain(entries()).chain(last) {
        text.clear();
        for index in [i, j] {
            text.extend_from_slice(itoa::Buffer::new().format(index).as_bytes());
            text.push(separator);
        }
        write_scalar(&mut text, value);
        text.push(b'\n');
        file.write_all(&text)?;
    }
    Ok(())
}
