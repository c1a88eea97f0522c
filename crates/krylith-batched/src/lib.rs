//! Many small problems at once, on every space.
//!
//! | to | see |
//! |---|---|
//! | hold them | [`Batch`] |
//! | multiply | [`gemm`], [`gemv`], [`ger`], [`trmm`]; [`dot`], [`norm2`], [`axpby`] and the like |
//! | solve | [`solve_in_place`], [`trsm`], [`least_squares`] |
//! | factorise, dense or banded | [`Lu`], [`Cholesky`], [`Qr`], [`Svd`], [`trtri`] |
//! | do any of that inside your own kernel | [`small`] |
//! | solve sparse systems that share a pattern | [`SparseBatch`], [`spmv`], [`SparseSolver`] |
//! | integrate differential equations, or find roots | [`ode`] |
//!
//! A call returns an error only if it cannot start. A problem that fails gets its own [`Status`],
//! and changes no bit of any other's result.

// The macros' output names the crate that users depend on.
extern crate krylith_core as krylith;

mod algorithms;
mod batch;
mod dense;
mod engine;
#[doc(hidden)]
pub mod kernel_list;
pub mod ode;
pub mod small;
mod sparse;
mod status;

pub use batch::Batch;
pub use dense::*;
pub use sparse::{Reports, SparseBatch, SparseSolver, spmv};
pub use status::{Status, Statuses};
