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

/// Says what a test leaves out, and after a comma why. Not by `eprintln!`, which the test harness
/// would hide.
pub fn say_skipped(what: &str) {
    use std::io::Write;
    std::io::stderr().write_all(format!("skipped: {what}\n").as_bytes()).unwrap();
}
