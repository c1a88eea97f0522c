//! PETSc's binary files: big-endian objects, one after another, of which the first is read.
//!
//! A file does not say how PETSc was built. Its first number shows the width of integers. That of scalars is the one after which the file ends or another object starts.

use std::io::{self, Write};

use krylith_core::backend::HostCrs;
use krylith_core::{Index, Result, Scalar, bail};

use crate::binary::{Encoding, Kind, write_big_endian};
use crate::stored::{Positions, Section, Source, Stored};
use crate::{FileFormat, Header, Storage};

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
        let entries = head.indices(&source, 3..4)?[0];
        let lengths = source.section(head.end, integers, shape.0)?;
        let cols = source.section(lengths.end, integers, entries)?;
        (Storage::Sparse, entries, Positions::Rows { lengths, cols }, cols.end)
    };
    let values = scalars(&source, start, entries)?;
    let header =
        Header::general(FileFormat::Petsc, storage, values.encoding.field(), shape, entries);
    Ok((header, Stored { source, positions, values }))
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
