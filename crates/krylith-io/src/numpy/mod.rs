//! NumPy's `.npy` arrays, and SciPy's `.npz` archives of them.

#[cfg(feature = "archives")]
mod archive;
pub(crate) mod header;

use std::io::{self, Write};

use krylith_core::{Result, Scalar, bail, ensure};

#[cfg(feature = "archives")]
pub(crate) use self::archive::{read_archive, write_sparse};
use self::header::MAGIC;
use crate::binary::{Encoding, Kind};
use crate::stored::{Positions, Source, Stored};
use crate::{FileFormat, Header, Storage};

#[cfg(not(feature = "archives"))]
pub(crate) fn write_sparse<A>(path: &std::path::Path, _: A) -> Result<()> {
    Err(crate::needs_archives(&path.display().to_string()))
}

pub(crate) fn recognises(start: &[u8]) -> bool {
    start.starts_with(MAGIC)
}

fn encoding(descriptor: &str) -> Result<Encoding> {
    let (order, code) = descriptor.split_at_checked(1).unwrap_or_default();
    let (kind, width) = match code.as_bytes() {
        b"b1" => (Kind::Unsigned, 1),
        [b'u', width @ (b'1' | b'2' | b'4' | b'8')] => (Kind::Unsigned, width - b'0'),
        [b'i', width @ (b'1' | b'2' | b'4' | b'8')] => (Kind::Signed, width - b'0'),
        [b'f', width @ (b'4' | b'8')] => (Kind::Real, width - b'0'),
        b"c8" => (Kind::Complex, 4),
        b"c16" => (Kind::Complex, 8),
        _ => bail!(
            Format,
            "elements of type {descriptor:?} cannot be read; convert them with astype(float) or astype(complex)"
        ),
    };
    ensure!(
        matches!(order, "<" | ">") || order == "|" && width == 1,
        Format,
        "the type {descriptor:?} has no byte order"
    );
    Ok(Encoding { kind, width: width.into(), is_big_endian: order == ">" })
}

/// The header of a file of `len` bytes that starts so, and the encoding of its elements, which fill
/// the rest.
fn checked_header(mut start: &[u8], len: usize) -> Result<(header::Header, Encoding)> {
    let header = header::Header::read(&mut start)?;
    let encoding = encoding(&header.descriptor)?;
    let left = len - header.len;
    let count = header.extents.iter().copied().fold(1, usize::saturating_mul);
    let more = left - encoding.room_for(count, left)?;
    ensure!(more == 0, Format, "{more} bytes follow the array's last element");
    Ok((header, encoding))
}

pub(crate) fn locate(source: Source) -> Result<(Header, Stored)> {
    let (array, encoding) = checked_header(&source.bytes(0, 2 * header::LONGEST)?, source.len())?;
    let shape = match array.extents[..] {
        [] => (1, 1),
        [rows] => (rows, 1),
        [rows, cols] => (rows, cols),
        _ => bail!(Format, "the array has {} axes, and a matrix has two", array.extents.len()),
    };
    let len = shape.0 * shape.1;
    let is_row_major = array.fortran_order.is_none();
    let values = source.section(array.len, encoding, len)?;
    let header = Header::general(FileFormat::Npy, Storage::Dense, encoding.field(), shape, len);
    Ok((header, Stored { source, positions: Positions::Dense { is_row_major }, values }))
}

/// NumPy's name for a type of this machine's byte order.
fn native(kind: char, bytes: usize) -> String {
    format!("{}{kind}{bytes}", if cfg!(target_endian = "big") { '>' } else { '<' })
}

pub(crate) fn descriptor<T: Scalar>() -> String {
    native(if T::IS_COMPLEX { 'c' } else { 'f' }, size_of::<T>())
}

/// The elements follow, row after row.
pub(crate) fn start_array(
    file: &mut dyn Write,
    descriptor: &str,
    extents: &[usize],
) -> io::Result<()> {
    /// NumPy starts the elements at a multiple of this.
    const ALIGNMENT: usize = 64;
    let extents: String = extents.iter().map(|extent| format!("{extent},")).collect();
    let text = format!("{{'descr': '{descriptor}', 'fortran_order': False, 'shape': ({extents})}}");
    let first = MAGIC.len() + 4;
    let len = (first + text.len() + 1).next_multiple_of(ALIGNMENT) - first;
    file.write_all(&[MAGIC, &[1, 0], &(len as u16).to_le_bytes()].concat())?;
    writeln!(file, "{text:0$}", len - 1)
}
