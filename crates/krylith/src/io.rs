//! Files of matrices and vectors, a gallery of generated matrices, and conversions to other crates.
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

pub use krylith_io::{
    Field, FileFormat, FromForeign, FromKrylith, Header, Reader, Storage, TableFormat, Writer,
    gallery_names, generate, near_null_space, read, read_dense, read_vector, replace_file, write,
    write_dense, write_vector,
};
