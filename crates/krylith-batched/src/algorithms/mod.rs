//! Each algorithm, once, over [packs, panels and crews](crate::engine).
//!
//! # Safety
//!
//! Every function here has one contract. Its panels must be live and have the shapes that its
//! mathematics implies. Those that it writes must overlap no other, and nobody but the crew may use
//! them. All of the crew must call it together, having waited for each other's writes; and it
//! returns so.

#![allow(
    unsafe_op_in_unsafe_fn,
    clippy::missing_safety_doc,
    reason = "every body rests on the contract above"
)]

pub(crate) mod cholesky;
pub(crate) mod condition;
pub(crate) mod elements;
pub(crate) mod krylov;
pub(crate) mod lu;
pub(crate) mod products;
pub(crate) mod qr;
pub(crate) mod sparse;
pub(crate) mod svd;
pub(crate) mod triangular;
