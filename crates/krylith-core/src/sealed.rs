//! Closing public traits to implementations outside this crate.

/// A supertrait that other crates cannot name.
pub trait Sealed {}
