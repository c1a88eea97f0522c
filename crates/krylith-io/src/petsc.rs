//! PETSc's binary files: big-endian objects, one after another, of which the first is read.
//!
//! A file does not say how PETSc was built. Its first number shows the width of integers. That of
//! scalars is the one after which the file ends or another object starts.

use std::io::{self, Write};

use krylith_core::algorithm::HostCrs;
use krylith_core::{Index, Result, Scalar, bail};

use crate::binary::{Encoding, Kind, write_big_endian};
use crate::stored::{Positions, Section, Source, Stored};
use crate::{FileFormat, Header, Storage};

const VECTOR: i128 = 1_211_214;
const MATRIX: i128 = 1_211_216;
const CLASSES: std::ops::Range<i128> = 1_211_200..1_211_300;
/// In the place of the number of entries.
const DENSE: i128 = -1;

/// In the place of the number of entries, it says that there may be more.
fn greatest_integer(width: usize) -> i128 {
    (1 << (8 * width - 1)) - 1
}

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

fn scalars(source: &Source, start: usize, count: usize) -> Result<Section> {
    for (kind, width) in [(Kind::Real, 8), (Kind::Complex, 8), (Kind::Real, 4)] {
        // Half of the bytes of doubles would pass for singles.
        let may_end = width == 8;
        if let Ok(values) =
            source.section(start, Encoding { kind, width, is_big_endian: true }, count)
            && (may_end && values.end == source.len() || recognises(&source.bytes(values.end, 8)?))
        {
            return Ok(values);
        }
    }
    bail!(
        Format,
        "{count} values in double precision do not fit the {} bytes that are left; the file is cut short, or of another precision",
        source.len() - start
    )
}

pub(crate) fn locate(source: Source) -> Result<(Header, Stored)> {
    let Some((integers, class @ (VECTOR | MATRIX))) = class_of(&source.bytes(0, 8)?) else {
        bail!(Format, "this PETSc file starts with an object that is no matrix or vector");
    };
    let head = source.section(0, integers, if class == VECTOR { 2 } else { 4 })?;
    let sizes = head.indices(&source, 1..if class == VECTOR { 2 } else { 3 })?;
    let shape = (sizes[0], sizes.get(1).copied().unwrap_or(1));
    let is_dense = class == VECTOR
        || integers.integers(&source.bytes(3 * integers.width, integers.width)?).eq([DENSE]);
    let (storage, entries, positions, start) = if is_dense {
        let entries = shape.0.saturating_mul(shape.1);
        (Storage::Dense, entries, Positions::Dense { is_row_major: true }, head.end)
    } else {
        let lengths = source.section(head.end, integers, shape.0)?;
        let entries = match head.indices(&source, 3..4)?[0] {
            count if count as i128 == greatest_integer(integers.width) => {
                lengths.sum(&source, shape.0)?
            }
            count => count,
        };
        let cols = source.section(lengths.end, integers, entries)?;
        (Storage::Sparse, entries, Positions::Rows { lengths, cols }, cols.end)
    };
    let values = scalars(&source, start, entries)?;
    let header =
        Header::general(FileFormat::Petsc, storage, values.encoding.field(), shape, entries);
    Ok((header, Stored { source, positions, values }))
}

/// The bytes of each integer: those of the `bits` that were asked for, or else at least `least`,
/// and enough for the shape.
pub(crate) fn integer_width(
    bits: Option<u32>,
    least: usize,
    (m, n): (usize, usize),
) -> Result<usize> {
    let is_wide = i32::try_from(m.max(n)).is_err();
    match bits {
        None if !is_wide => Ok(least),
        Some(32) if !is_wide => Ok(4),
        None | Some(64) => Ok(8),
        Some(32) => bail!(IndexOverflow, "a {m}×{n} matrix needs PETSc's 64-bit indices"),
        Some(bits) => bail!(InvalidArgument, "PETSc's indices have 32 or 64 bits, not {bits}"),
    }
}

/// Writes a header and then more integers, of so many bytes each.
fn write_integers(
    file: &mut dyn Write,
    width: usize,
    header: &[i128],
    more: impl Iterator<Item = usize>,
) -> io::Result<()> {
    header
        .iter()
        .copied()
        .chain(more.map(|number| number as i128))
        .try_for_each(|number| file.write_all(&number.to_be_bytes()[16 - width..]))
}

pub(crate) fn write_sparse<T: Scalar, I: Index>(
    file: &mut dyn Write,
    width: usize,
    a: &HostCrs<'_, T, I>,
) -> io::Result<()> {
    let (m, n) = a.shape();
    let rows = || (0..a.shape().0).map(|i| a.row(i));
    let indices = rows()
        .map(|row| row.columns().len())
        .chain(rows().flat_map(|row| row.iter().map(|entry| entry.0)));
    let entries = greatest_integer(width).min(a.nnz() as i128);
    write_integers(file, width, &[MATRIX, m as i128, n as i128, entries], indices)?;
    rows().try_for_each(|row| write_big_endian(file, row.values()))
}

/// The values follow, row after row.
pub(crate) fn start_dense(
    file: &mut dyn Write,
    width: usize,
    (m, n): (usize, usize),
) -> io::Result<()> {
    let header: &[_] =
        if n == 1 { &[VECTOR, m as i128] } else { &[MATRIX, m as i128, n as i128, DENSE] };
    write_integers(file, width, header, std::iter::empty())
}
