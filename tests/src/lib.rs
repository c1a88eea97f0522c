//! The conformance suite: what every space and provider must do, written once.
//!
//! Each check compares with plain loops or with sprs. A backend runs
//! them all with [`suite!`].

mod algebra;
pub mod arrays;
pub mod assembly;
mod batched;
pub mod checks;
pub mod containers;
mod gnn;
mod graphs;
mod incomplete;
pub mod kernels;
pub mod pitfalls;
pub mod products;
pub mod properties;
pub mod reference;
pub mod solvers;
pub mod tensors;
mod toolbox;
pub mod vectors;
pub mod vendors;
pub mod zoo;

pub use checks::Subject;
pub use krylith;

/// Says what a test leaves out, and after a comma why. Not by `eprintln!`, which the test harness would hide.
pub fn say_skipped(what: &str) {
    use std::io::Write;
    std::io::stderr().write_all(format!("skipped: {what}\n").as_bytes()).unwrap();
}

/// Runs the code in the manual.
#[cfg(doctest)]
#[doc = include_str!("../../README.md")]
#[doc = include_str!("../../docs/batched.md")]
#[doc = include_str!("../../docs/containers.md")]
#[doc = include_str!("../../docs/gnn.md")]
#[doc = include_str!("../../docs/gpu.md")]
#[doc = include_str!("../../docs/graphs.md")]
#[doc = include_str!("../../docs/interoperation.md")]
#[doc = include_str!("../../docs/kernels.md")]
#[doc = include_str!("../../docs/multigrid.md")]
#[doc = include_str!("../../docs/operations.md")]
#[doc = include_str!("../../docs/preconditioners.md")]
#[doc = include_str!("../../docs/scipy.md")]
#[doc = include_str!("../../docs/solvers.md")]
#[doc = include_str!("../../docs/vendors.md")]
#[cfg_attr(feature = "mpi", doc = include_str!("../../docs/mpi.md"))]
mod manual {}
