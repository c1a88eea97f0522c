//! Files of matrices and vectors, a gallery of generated matrices, and conversions to other crates.
//!
//! Programs use `krylith::io`, which is all of this but [`plumbing`].

#[cfg(feature = "archives")]
mod archive;
mod binary;
mod boeing;
mod compression;
mod detect;
mod file;
mod foreign;
mod gallery;
mod header;
mod loaded;
mod market;
mod number;
mod numpy;
mod petsc;
mod placement;
mod reader;
mod share;
mod stored;
mod table;
mod writer;

use std::path::Path;

pub use file::replace_file;
pub use foreign::{FromForeign, FromKrylith};
pub use gallery::{gallery_names, generate, near_null_space};
pub use header::{Field, FileFormat, Header, Storage};
use krylith_core::{
    AsMatrix, AsVector, CrsMatrix, CrsRef, Index, Matrix, MatrixRef, Result, Scalar, Space, Vector,
};
pub use reader::Reader;
pub use table::TableFormat;
pub use writer::Writer;

/// What krylith's other crates build on.
pub mod plumbing {
    pub use crate::gallery::{gallery_size, generate_rows, near_null_space_rows};
    pub use crate::numpy::header::Header as NpyHeader;
    pub use crate::placement::both_triangles;
    pub use crate::share::{Share, SharedFile};
    pub use crate::writer::write_column;
}

#[cfg(not(feature = "archives"))]
fn needs_archives(what: &str) -> krylith_core::Error {
    let message = format!("{what} needs krylith's feature `archives`, which this program lacks");
    krylith_core::Error::new(krylith_core::ErrorKind::Unsupported, message)
}

/// Reads a sparse matrix from a file of any [format](FileFormat), compressed or not. [`Reader`] has
/// the options.
///
/// # Errors
///
/// `Io` if the file cannot be read, `Format` if it is malformed or can be read in two ways, and
/// `Limit` if it declares a size beyond the [limit](Reader::size_limit). `IndexOverflow` if the
/// matrix does not fit the index type.
#[doc(alias("mmread", "load_npz", "MatLoad"))]
pub fn read<S: Space, T: Scalar, I: Index>(
    space: &S,
    path: impl AsRef<Path>,
) -> Result<CrsMatrix<S, T, I>> {
    Reader::open_on(space, path)?.sparse(space)
}

/// Reads a column-major dense matrix from a file.
///
/// # Errors
///
/// `Io` if the file cannot be read, `Format` if it is malformed or can be read in two ways, and
/// `Limit` if it declares a size beyond the [limit](Reader::size_limit).
#[doc(alias("loadtxt", "read_csv"))]
pub fn read_dense<S: Space, T: Scalar>(space: &S, path: impl AsRef<Path>) -> Result<Matrix<S, T>> {
    Reader::open_on(space, path)?.dense(space)
}

/// Reads a vector from a file that has one column or one row.
///
/// # Errors
///
/// `Io` if the file cannot be read, `Format` if it is malformed or can be read in two ways, and
/// `Limit` if it declares a size beyond the [limit](Reader::size_limit). `Shape` if it has several
/// rows and several columns.
pub fn read_vector<S: Space, T: Scalar>(space: &S, path: impl AsRef<Path>) -> Result<Vector<S, T>> {
    Reader::open_on(space, path)?.vector(space)
}

/// Writes a sparse matrix in the format of the name's extension, or else as Matrix Market, and with
/// gzip if it ends in `.gz`. [`Writer`] has the options.
///
/// # Errors
///
/// `Io` if the file cannot be written, and `InvalidArgument` if the name's format cannot hold a
/// sparse matrix. An existing file is then left as it was.
#[doc(alias("mmwrite", "save_npz", "MatView"))]
pub fn write<'a, S: Space, T: Scalar, I: Index>(
    path: impl AsRef<Path>,
    a: impl Into<CrsRef<'a, S, T, I>>,
) -> Result<()> {
    Writer::new().sparse(path, a)
}

/// Writes a dense matrix, in the format that the path's extension names.
///
/// # Errors
///
/// As for [`write`](fn@write).
pub fn write_dense<S: Space, T: Scalar>(
    path: impl AsRef<Path>,
    a: &impl AsMatrix<S, T>,
) -> Result<()> {
    Writer::new().dense(path, a)
}

/// Writes a vector, in the format that the path's extension names.
///
/// # Errors
///
/// As for [`write`](fn@write).
pub fn write_vector<S: Space, T: Scalar>(
    path: impl AsRef<Path>,
    x: &impl AsVector<S, T>,
) -> Result<()> {
    write_dense(path, &MatrixRef::from_column(x.view()))
}
