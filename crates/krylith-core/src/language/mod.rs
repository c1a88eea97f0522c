//! What a kernel's body means on the host, and how its types are spelt on a device. Each operation
//! here has a twin in `kernels/`, and the tests hold the two to the same bits.

pub(crate) mod checks;
pub mod constructors;
pub(crate) mod fault;
pub(crate) mod function;
pub(crate) mod indexing;
pub mod methods;
pub(crate) mod number;
pub mod operators;
pub(crate) mod source;
pub(crate) mod steps;
pub(crate) mod value;
