//! New sparse matrices from old ones, and what can be measured of one. All of it runs on the
//! matrix's own space.
//!
//! Each function takes `&a`, where `a` is a [`CrsMatrix`] or a [`CrsRef`]. Stored zeros stay
//! stored, but for [`drop_small`]. A result with more rows, columns or entries than its index type
//! can count is an error, before it is allocated.
//!
//! ```
//! use krylith::prelude::*;
//!
//! let space = Threads::new()?;
//! let line: CrsMatrix<_, f64> = CrsMatrix::from_triplets(&space, (2, 2), &[0, 0, 1, 1], &[0, 1, 0, 1], &[2.0, -1.0, -1.0, 2.0])?;
//! let identity = sparse::identity(&space, 2)?;
//! let square = (&sparse::kron(&line, &identity)? + &sparse::kron(&identity, &line)?)?;
//! assert!(sparse::is_symmetric(&square, 0.0)?);
//! assert_eq!(sparse::triangle(&square, Triangle::Lower, -1)?.nnz(), 4);
//! assert_eq!(sparse::norm_inf(&square)?, 6.0);
//! # Ok::<(), krylith::Error>(())
//! ```
//!
//! [`CrsMatrix`]: crate::CrsMatrix
//! [`CrsRef`]: crate::CrsRef

pub(crate) mod build;
mod combine;
mod dense;
pub(crate) mod measures;
mod scale;
pub(crate) mod select;
pub(crate) mod transpose;
pub(crate) mod triplets;

pub use self::combine::{from_diagonal, hstack, identity, kron, stack, vstack};
pub use self::dense::{from_dense, to_dense};
pub use self::measures::{
    has_symmetric_pattern, have_same_pattern, is_hermitian, is_symmetric, norm_frobenius, norm_inf,
    norm_max, norm1,
};
pub use self::scale::{scale_columns, scale_rows};
pub use self::select::{drop_small, permute, select, submatrix, triangle};
pub use self::transpose::{adjoint, conjugate, transpose};
