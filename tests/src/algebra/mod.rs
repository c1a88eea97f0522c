//! The checks of the dense and sparse kernel set, for every space that can run a `#[kernel]`.
//!
//! Except in the long sums, operands are small whole numbers, with imaginary parts where the type
//! has them. Every order of the additions then gives the same, exact result.

pub(crate) mod dense_products;
pub(crate) mod factorisations;
pub(crate) mod formats;
pub(crate) mod level1;
pub(crate) mod long_sums;
mod model;
pub(crate) mod sparse_products;
pub(crate) mod structure;
pub(crate) mod triangular;
