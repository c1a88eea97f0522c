//! Matrix Market files, a gallery of generated matrices, and conversions to other crates.
//!
//! ```
//! use krylith::io;
//! use krylith::prelude::*;
//!
//! let space = Threads::new()?;
//! let a: CrsMatrix<_, f64> = io::generate(&space, "stencil27:4")?;
//! let path = std::env::temp_dir().join(format!("krylith-{}.mtx.gz", std::process::id()));
//! io::write(&path, &a)?;
//! let b: CrsMatrix<_, f64> = io::read(&space, &path)?;
//! assert_eq!(a.values().as_slice(), b.values().as_slice());
//! # std::fs::remove_file(path).unwrap();
//! # Ok::<(), krylith::Error>(())
//! ```

mod file;
mod gallery;
mod market;
#[cfg(feature = "sprs")]
pub mod sprs;

use std::path::Path;

pub use file::replace_file;
pub use gallery::{gallery_names, generate, near_null_space};
#[doc(hidden)]
pub use gallery::{gallery_size, generate_rows, near_null_space_rows};
use krylith_core::{
    AsMatrix, AsVector, CrsMatrix, CrsRef, Index, Matrix, MatrixRef, Result, Scalar, Space, Vector,
};
pub use market::{Field, Format, Header, Reader, Writer};
#[doc(hidden)]
pub use market::{Share, SharedFile, both_triangles, write_column};

/// Reads a sparse matrix from a Matrix Market file, plain or gzip. [`Reader`] has the options.
pub fn read<S: Space, T: Scalar, I: Index>(
    space: &S,
    path: impl AsRef<Path>,
) -> Result<CrsMatrix<S, T, I>> {
    Reader::open(path)?.sparse(space)
}

/// Reads a column-major dense matrix from a Matrix Market file.
pub fn read_dense<S: Space, T: Scalar>(space: &S, path: impl AsRef<Path>) -> Result<Matrix<S, T>> {
    Reader::open(path)?.dense(space)
}

/// Reads a vector from a Matrix Market file that has one column or one row.
pub fn read_vector<S: Space, T: Scalar>(space: &S, path: impl AsRef<Path>) -> Result<Vector<S, T>> {
    Reader::open(path)?.vector(space)
}

/// Writes a sparse matrix as a Matrix Market file, with gzip if `path` ends in `.gz`. [`Writer`] has
/// the options.
pub fn write<'a, S: Space, T: Scalar, I: Index>(
    path: impl AsRef<Path>,
    a: impl Into<CrsRef<'a, S, T, I>>,
) -> Result<()> {
    Writer::new().sparse(path, a)
}

/// Writes a dense matrix as a Matrix Market array.
pub fn write_dense<S: Space, T: Scalar>(
    path: impl AsRef<Path>,
    a: &impl AsMatrix<S, T>,
) -> Result<()> {
    Writer::new().dense(path, a)
}

/// Writes a vector as a Matrix Market array of one column.
pub fn write_vector<S: Space, T: Scalar>(
    path: impl AsRef<Path>,
    x: &impl AsVector<S, T>,
) -> Result<()> {
    write_dense(path, &MatrixRef::from_column(x.view()))
}
