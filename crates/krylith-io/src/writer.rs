//! From a container to a file of any format.

use std::io;
use std::path::Path;

use krylith_core::algorithm::{Capabilities, ThreadTeam};
use krylith_core::{
    AsMatrix, CrsRef, Index, Layout, Result, Scalar, Space, Symmetry, ensure, sparse,
};

use crate::market::writer::{ColumnMajor, continue_column, start_column};
use crate::{Field, FileFormat, Storage, binary, boeing, numpy, petsc, replace_file, table};

/// The options for writing a file. Its format is that of the name's
/// [extension](FileFormat::of_path), or else Matrix Market. The field, the symmetry and the
/// comments are for Matrix Market: other formats get the whole matrix.
///
/// Reading the file into the same scalar type gives back every bit, infinities and NaNs included. A
/// field or symmetry that would lose anything is refused, with one exception: zeros in the triangle
/// that a symmetry leaves out may change sign. Files are replaced as by [`replace_file`].
///
/// ```
/// use krylith::Symmetry;
/// use krylith::io::{Field, Reader, Writer};
/// use krylith::prelude::*;
///
/// let a: CrsMatrix<_, f64> = krylith::io::generate(&Serial::new()?, "poisson2d:2")?;
/// let path = std::env::temp_dir().join(format!("krylith-{}.mtx", std::process::id()));
/// Writer::new().field(Field::Integer).symmetry(Symmetry::Symmetric).comment("2×2 grid").sparse(&path, &a)?;
/// assert_eq!(Reader::open(&path)?.header().entries, 8);
/// # std::fs::remove_file(path).unwrap();
/// # Ok::<(), krylith::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Writer {
    file_format: Option<FileFormat>,
    petsc_index_bits: Option<u32>,
    pub(crate) field: Option<Field>,
    pub(crate) symmetry: Option<Symmetry>,
    pub(crate) comments: Vec<String>,
}

impl Writer {
    /// A general matrix, real or complex as its scalar type is.
    pub fn new() -> Self {
        Self::default()
    }

    /// Writes the values as `field`, which must be able to hold them all.
    pub fn field(self, field: Field) -> Self {
        Self { field: Some(field), ..self }
    }

    /// Writes only the lower triangle. The matrix must have this symmetry, in its pattern too.
    pub fn symmetry(self, symmetry: Symmetry) -> Self {
        Self { symmetry: Some(symmetry), ..self }
    }

    /// Adds a comment. Each of its lines gets a `%`.
    pub fn comment(mut self, text: &str) -> Self {
        self.comments.extend(text.replace("\r\n", "\n").split(['\n', '\r']).map(str::to_owned));
        self
    }

    /// Writes this format, whatever the name.
    pub fn file_format(self, file_format: FileFormat) -> Self {
        Self { file_format: Some(file_format), ..self }
    }

    /// Writes PETSc's integers with 32 or 64 bits. PETSc loads only those of its own build.
    ///
    /// By default a sparse matrix gets those of its index type, and a dense one or a vector 32.
    pub fn petsc_index_bits(self, bits: u32) -> Self {
        Self { petsc_index_bits: Some(bits), ..self }
    }

    /// The format that `path` would get, if that can hold a sparse or a dense matrix. So a program
    /// can refuse a name before it computes.
    pub fn file_format_for(&self, path: impl AsRef<Path>, storage: Storage) -> Result<FileFormat> {
        let chosen =
            self.file_format.or(FileFormat::of_path(&path)).unwrap_or(FileFormat::MatrixMarket);
        let (what, others) = match storage {
            Storage::Dense => ("a dense matrix or a vector", ".mtx, .npy, .csv, .tsv or .petsc"),
            Storage::Sparse => ("a sparse matrix", ".mtx, .npz, .csv, .tsv, .petsc or .rb"),
        };
        ensure!(
            chosen.can_write(storage),
            InvalidArgument,
            "{}: {what} cannot be written as {}; use {others}",
            path.as_ref().display(),
            chosen.name()
        );
        Ok(chosen)
    }

    /// Writes a sparse matrix, with gzip if `path` ends in `.gz`. A matrix on a device is copied to
    /// the host.
    pub fn sparse<'a, S: Space, T: Scalar, I: Index>(
        &self,
        path: impl AsRef<Path>,
        a: impl Into<CrsRef<'a, S, T, I>>,
    ) -> Result<()> {
        let path = path.as_ref();
        let a = a.into();
        match self.file_format_for(path, Storage::Sparse)? {
            FileFormat::Npz => numpy::write_sparse(path, &a.to_host()?),
            FileFormat::Petsc => {
                let width = petsc::integer_width(self.petsc_index_bits, size_of::<I>(), a.shape())?;
                let a = a.to_host()?;
                replace_file(path, |file| petsc::write_sparse(file, width, &a))
            }
            format @ (FileFormat::Csv | FileFormat::Tsv) => {
                ensure_not_empty(path, a.shape())?;
                let a = a.to_host()?;
                replace_file(path, |file| table::writer::write_triplets(file, format, &a))
            }
            FileFormat::RutherfordBoeing => {
                let transpose = sparse::transpose(a)?;
                transpose
                    .view()
                    .to_host()
                    .and_then(|columns| replace_file(path, |file| boeing::write(file, &columns)))
            }
            _ => self.market(path, a.space().host_threads(), Storage::Sparse, &a.to_host()?),
        }
    }

    /// Writes a dense matrix. To NumPy and PETSc, one column is a vector.
    pub fn dense<S: Space, T: Scalar>(
        &self,
        path: impl AsRef<Path>,
        a: &impl AsMatrix<S, T>,
    ) -> Result<()> {
        let path = path.as_ref();
        let a = a.view();
        let shape = a.shape();
        let team = a.space().host_threads();
        match self.file_format_for(path, Storage::Dense)? {
            FileFormat::MatrixMarket => self.market(
                path,
                team,
                Storage::Dense,
                &ColumnMajor { shape, elements: a.to_vec(Layout::ColMajor)? },
            ),
            chosen => write_rows(
                self,
                path,
                chosen,
                team,
                shape,
                std::iter::once(a.to_vec(Layout::RowMajor)),
            ),
        }
    }
}

fn ensure_not_empty(path: &Path, (m, n): (usize, usize)) -> Result<()> {
    ensure!(
        m > 0 && n > 0,
        InvalidArgument,
        "{}: a table cannot show the shape {m}×{n}; use .mtx",
        path.display()
    );
    Ok(())
}

/// Writes a dense matrix whose rows come in pieces; in Matrix Market it must have one column.
fn write_rows<T: Scalar>(
    writer: &Writer,
    path: &Path,
    chosen: FileFormat,
    team: &(dyn ThreadTeam + 'static),
    shape: (usize, usize),
    mut pieces: impl Iterator<Item = Result<Vec<T>>>,
) -> Result<()> {
    let is_table = matches!(chosen, FileFormat::Csv | FileFormat::Tsv);
    if is_table {
        ensure_not_empty(path, shape)?;
    }
    let bits = writer.petsc_index_bits.filter(|_| chosen == FileFormat::Petsc);
    let width = petsc::integer_width(bits, size_of::<i32>(), shape)?;
    let mut missing = None;
    let written = replace_file(path, |file| {
        match chosen {
            FileFormat::Npy => numpy::start_array(
                file,
                &numpy::descriptor::<T>(),
                &[shape.0, shape.1][..1 + usize::from(shape.1 != 1)],
            ),
            FileFormat::Petsc => petsc::start_dense(file, width, shape),
            _ if is_table => Ok(()),
            _ => start_column::<T>(file, shape.0),
        }?;
        pieces.try_for_each(|piece| {
            let elements =
                piece.map_err(|error| io::Error::other(missing.insert(error).to_string()))?;
            match chosen {
                FileFormat::Npy => file.write_all(bytemuck::cast_slice(&elements)),
                FileFormat::Petsc => binary::write_big_endian(file, &elements),
                _ if is_table => table::writer::write_rows(file, chosen, shape.1, &elements),
                _ => continue_column(file, team, elements),
            }
        })
    });
    missing.map_or(written, Err)
}

/// Writes a vector whose `len` elements come in pieces. An error among them leaves an existing file
/// as it was.
pub fn write_column<T: Scalar>(
    writer: &Writer,
    path: &Path,
    team: &(dyn ThreadTeam + 'static),
    len: usize,
    pieces: impl Iterator<Item = Result<Vec<T>>>,
) -> Result<()> {
    write_rows(writer, path, writer.file_format_for(path, Storage::Dense)?, team, (len, 1), pieces)
}
