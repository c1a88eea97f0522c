//! PETSc's binary files: big-endian objects, one after another, of which the first is read.
//!
//! A file does not say how PETSc was built. Its first number shows the width of integers. That of scalars is the one after which the file ends or another object starts.

use std::io::{self, Write};

use krylith_core::backend::HostCrs;
use krylith_core::{Index, Result, Scalar, Symmetry, bail};

use crate::binary::{Encoding, Kind, write_big_endian};
use crate::loaded::{Loaded, collected, expand_offsets};
use crate::{FileFormat, Header};

const VECTOR: i128 = 1_211_214;
const MATRIX: i128 = 1_211_216;
const CLASSES: std::ops::Range<i128> = 1_211_200..1_211_300;
/// In the place of the number of entries.
const DENSE: i128 = -1;

/// The encoding of integers with which `bytes` start an object, and its class.
fn class_of(bytes: &[u8]) -> Option<(Encoding, i128)> {
    let encodings = [4, 8].map(|width| Encoding { kind: Kind::Signed, width, is_big_endian: true });
    encodings.into_iter().find_map(|integers| {
        Some((integers, integers.integers(bytes).next().filter(|class| CLASSES.contains(class))?))
    })
}

pub(crate) fn recognises(start: &[u8]) -> bool {
    class_of(start).is_some()
}

fn scalars(bytes: &[u8], count: usize) -> Result<(Encoding, Vec<f64>)> {
    for (kind, width) in [(Kind::Real, 8), (Kind::Complex, 8), (Kind::Real, 4)] {
        let (encoding, mut rest) = (Encoding { kind, width, is_big_endian: true }, bytes);
        // Half of the bytes of doubles would pass for singles.
        let may_end = width == 8;
        if let Ok(values) = encoding.take(&mut rest, count)
            && (may_end && rest.is_empty() || recognises(rest))
        {
            return Ok((encoding, encoding.numbers(values)?));
        }
    }
    bail!(
        Format,
        "{count} values in double precision do not fit the {} bytes that are left; the file is cut short, or of another precision",
        bytes.len()
    )
}

pub(crate) fn read(mut bytes: &[u8]) -> Result<(Header, Loaded)> {
    let Some((integers, class @ (VECTOR | MATRIX))) = class_of(bytes) else {
        bail!(Format, "this PETSc file starts with an object that is no matrix or vector");
    };
    let sizes =
        integers.indices(integers.take(&mut bytes, if class == VECTOR { 2 } else { 3 })?)?;
    let shape = (sizes[1], sizes.get(2).copied().unwrap_or(1));
    let listed = if class == VECTOR { None } else { Some(integers.take(&mut bytes, 1)?) };
    let Some(listed) = listed.filter(|listed| integers.integers(listed).ne([DENSE])) else {
        let (encoding, numbers) = scalars(bytes, shape.0.saturating_mul(shape.1))?;
        return Loaded::dense(FileFormat::Petsc, shape, encoding.field(), numbers, true);
    };
    let lengths = integers.indices(integers.take(&mut bytes, shape.0)?)?;
    let cols = integers.indices(integers.take(&mut bytes, integers.indices(listed)?[0])?)?;
    let offsets = std::iter::once(0).chain(lengths).scan(0usize, |end, len| {
        *end = end.saturating_add(len);
        Some(Ok(*end))
    });
    let (rows, (encoding, numbers)) =
        (expand_offsets(&collected(offsets)?, 0, cols.len())?, scalars(bytes, cols.len())?);
    Loaded { rows, cols, numbers }.sparse(
        FileFormat::Petsc,
        shape,
        encoding.field(),
        Symmetry::General,
    )
}

/// Writes a header, whose numbers decide the width, and then more integers.
fn write_integers(
    file: &mut dyn Write,
    header: &[i128],
    more: impl Iterator<Item = usize>,
) -> io::Result<()> {
    let width = if header.iter().all(|&number| i32::try_from(number).is_ok()) { 4 } else { 8 };
    header
        .iter()
        .copied()
        .chain(more.map(|number| number as i128))
        .try_for_each(|number| file.write_all(&number.to_be_bytes()[16 - width..]))
}

pub(crate) fn write_sparse<T: Scalar, I: Index>(
    file: &mut dyn Write,
    a: &HostCrs<'_, T, I>,
) -> io::Result<()> {
    let ((m, n), rows) = (a.shape(), || (0..a.shape().0).map(|i| a.row(i)));
    let indices = rows()
        .map(|row| row.columns().len())
        .chain(rows().flat_map(|row| row.iter().map(|entry| entry.0)));
    write_integers(file, &[MATRIX, m as i128, n as i128, a.nnz() as i128], indices)?;
    rows().try_for_each(|row| write_big_endian(file, row.values()))
}

/// The values follow, row after row.
pub(crate) fn start_dense(file: &mut dyn Write, (m, n): (usize, usize)) -> io::Result<()> {
    let header: &[_] =
        if n == 1 { &[VECTOR, m as i128] } else { &[MATRIX, m as i128, n as i128, DENSE] };
    write_integers(file, header, std::iter::empty())
}
