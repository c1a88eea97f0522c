//! What `scipy.sparse.save_npz` writes: a zip archive with an array for each part of a matrix.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::Path;

use krylith_core::algorithm::HostCrs;
use krylith_core::algorithm::alloc::collected;
use krylith_core::{Index, Result, Scalar, Symmetry, bail, ensure};
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use super::{checked_header, descriptor, header, locate, native, start_array};
use crate::binary::Encoding;
use crate::loaded::{Loaded, expand_offsets, numbers_per_value};
use crate::stored::Source;
use crate::{FileFormat, Header, replace_file};

/// A whole `.npy` file of numbers.
struct Array<'a> {
    encoding: Encoding,
    extents: Vec<usize>,
    is_row_major: bool,
    elements: &'a [u8],
}

impl<'a> Array<'a> {
    fn new(bytes: &'a [u8]) -> Result<Self> {
        let (header::Header { fortran_order, extents, len, .. }, encoding) =
            checked_header(bytes, bytes.len())?;
        Ok(Self {
            encoding,
            extents,
            is_row_major: fortran_order.is_none(),
            elements: &bytes[len..],
        })
    }

    /// `items`, of which each element has so many, in C's order: the last axis varies fastest.
    fn in_row_major_order<N: Copy>(&self, items: Vec<N>, width: usize) -> Result<Vec<N>> {
        if self.is_row_major {
            return Ok(items);
        }
        let source = |mut element: usize| {
            self.extents.iter().rev().fold(0, |place, &extent| {
                let index = element % extent;
                element /= extent;
                place * extent + index
            })
        };
        collected((0..items.len()).map(|k| items[source(k / width) * width + k % width]))
    }

    fn numbers(&self) -> Result<Vec<f64>> {
        let width = numbers_per_value(self.encoding.field());
        self.in_row_major_order(self.encoding.numbers(self.elements)?, width)
    }
}

/// The unpacked files, by name.
struct Members(BTreeMap<String, Vec<u8>>);

impl Members {
    fn bytes(&self, name: &str) -> Result<&[u8]> {
        let Some(bytes) = self.0.get(name) else {
            bail!(
                Format,
                "there is no array {name:?} among {:?}; save a sparse matrix with scipy.sparse.save_npz, and a dense one with numpy.save",
                self.0.keys()
            );
        };
        Ok(bytes)
    }

    fn array(&self, name: &str) -> Result<Array<'_>> {
        Array::new(self.bytes(name)?).map_err(|error| error.within(name))
    }

    fn indices(&self, name: &str) -> Result<Vec<usize>> {
        let array = self.array(name)?;
        let indices = array.encoding.indices(array.elements).map_err(|error| error.within(name))?;
        array.in_row_major_order(indices, 1)
    }

    /// The name of the sparse format, which is stored in bytes or in UTF-32.
    fn format(&self) -> Result<String> {
        let mut bytes = self.bytes("format")?;
        header::Header::read(&mut bytes)?;
        Ok(bytes.iter().filter(|&&byte| byte != 0).take(16).map(|&byte| char::from(byte)).collect())
    }

    /// The two indices of each stored item, where the first has so many values.
    fn compressed(&self, lines: usize) -> Result<[Vec<usize>; 2]> {
        let (offsets, inner) = (self.indices("indptr")?, self.indices("indices")?);
        ensure!(
            offsets.len().checked_sub(1) == Some(lines),
            Format,
            "indptr has {} offsets for {lines} rows or columns",
            offsets.len()
        );
        Ok([expand_offsets(&offsets, 0, inner.len())?, inner])
    }

    fn blocks(&self, data: &Array<'_>, rows: usize) -> Result<[Vec<usize>; 2]> {
        let [count, height @ (1..), width @ (1..)] = data.extents[..] else {
            bail!(Format, "data is no list of blocks")
        };
        let [outer, inner] = self.compressed(rows / height)?;
        ensure!(
            inner.len() == count,
            Format,
            "there are {count} blocks for {} indices",
            inner.len()
        );
        let cells = || (0..count).flat_map(|k| (0..height * width).map(move |cell| (k, cell)));
        let rows = collected(cells().map(|(k, cell)| outer[k] * height + cell / width))?;
        Ok([
            rows,
            collected(
                cells()
                    .map(|(k, cell)| inner[k].saturating_mul(width).saturating_add(cell % width)),
            )?,
        ])
    }

    /// Element `j` of a diagonal is in column `j`. Padding and zeros are left out, as SciPy leaves
    /// them.
    fn diagonals(&self, data: &Array<'_>, (rows, cols): (usize, usize)) -> Result<Loaded> {
        let offsets = self.array("offsets")?;
        let numbers = data.numbers()?;
        let width = numbers_per_value(data.encoding.field());
        ensure!(
            offsets.encoding.field() == crate::Field::Integer,
            Format,
            "offsets must be integers"
        );
        let offsets = collected(offsets.encoding.integers(offsets.elements))?;
        let [count, len] = data.extents[..] else { bail!(Format, "data is no list of diagonals") };
        ensure!(
            count == offsets.len(),
            Format,
            "there are {count} diagonals for {} offsets",
            offsets.len()
        );
        let entries = || {
            numbers.chunks(width).enumerate().filter_map(|(k, value)| {
                let (diagonal, col) = (k / len, k % len);
                let row = usize::try_from(col as i128 - offsets[diagonal]).ok()?;
                (row < rows && col < cols && value.iter().any(|&part| part != 0.0))
                    .then_some((row, col, value))
            })
        };
        Ok(Loaded {
            rows: collected(entries().map(|entry| entry.0))?,
            cols: collected(entries().map(|entry| entry.1))?,
            numbers: collected(entries().flat_map(|entry| entry.2).copied())?,
        })
    }
}

pub(crate) fn read_archive(arrays: BTreeMap<String, Vec<u8>>) -> Result<(Header, Loaded)> {
    let mut members = Members(arrays);
    if members.0.len() == 1
        && let Some((_, only)) = members.0.pop_first()
    {
        let (header, stored) = locate(Source::Bytes(only))?;
        return Ok((
            Header { file_format: FileFormat::Npz, ..header.clone() },
            stored.columns(&header)?,
        ));
    }
    let format = members.format()?;
    let data = members.array("data")?;
    let (m, n, is_vector) = match members.indices("shape")?[..] {
        [m, n] => (m, n, false),
        [len] => (len, 1, true),
        ref extents => {
            bail!(Format, "the sparse array has {} axes, and a matrix has two", extents.len())
        }
    };
    let at = |[rows, cols]: [Vec<usize>; 2]| {
        data.numbers().map(|numbers| Loaded { rows, cols, numbers })
    };
    let loaded = match &*format {
        // An array with one axis is stored as a row, and read as a column.
        "csr" if is_vector => members.compressed(1).and_then(|[cols, rows]| at([rows, cols])),
        "coo" if is_vector => {
            let rows =
                members.indices(if members.0.contains_key("coords") { "coords" } else { "col" })?;
            let cols = collected(std::iter::repeat_n(0, rows.len()))?;
            at([rows, cols])
        }
        "csr" => at(members.compressed(m)?),
        "csc" => members.compressed(n).and_then(|[cols, rows]| at([rows, cols])),
        "coo" if members.0.contains_key("coords") => {
            let mut rows = members.indices("coords")?;
            let cols = rows.split_off(rows.len() / 2);
            at([rows, cols])
        }
        "coo" => at([members.indices("row")?, members.indices("col")?]),
        "bsr" => at(members.blocks(&data, m)?),
        "dia" => members.diagonals(&data, (m, n)),
        _ => bail!(Format, "the sparse format {format:?} is not csr, csc, coo, bsr or dia"),
    };
    loaded?.sparse(FileFormat::Npz, (m, n), data.encoding.field(), Symmetry::General)
}

pub(crate) fn write_sparse<T: Scalar, I: Index>(path: &Path, a: &HostCrs<'_, T, I>) -> Result<()> {
    use bytemuck::cast_slice;
    let (m, n) = a.shape();
    let index = native('i', size_of::<I>());
    let shape = [m as i64, n as i64];
    let members: [(_, _, &[usize], &[u8]); 5] = [
        ("indices.npy", index.clone(), &[a.nnz()], cast_slice(a.columns())),
        ("indptr.npy", index, &[m + 1], cast_slice(a.offsets())),
        ("format.npy", "|S3".into(), &[], b"csr"),
        ("shape.npy", native('i', size_of::<i64>()), &[2], cast_slice(&shape)),
        ("data.npy", descriptor::<T>(), &[a.nnz()], cast_slice(a.values())),
    ];
    replace_file(path, |file| {
        let mut archive = ZipWriter::new_stream(file);
        for (name, descriptor, extents, elements) in members {
            // What is compressed may grow a little.
            archive.start_file(
                name,
                SimpleFileOptions::default().large_file(elements.len() > 1 << 31),
            )?;
            start_array(&mut archive, &descriptor, extents)?;
            archive.write_all(elements)?;
        }
        archive.finish().map(drop).map_err(io::Error::from)
    })
}
