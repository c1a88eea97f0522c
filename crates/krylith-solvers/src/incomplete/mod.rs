//! Incomplete factorisations. Each orders the unknowns, finds a pattern, and then computes the
//! factors whose product is the matrix on that pattern. A refresh repeats only the last step.

mod cholesky;
mod elimination;
mod factors;
mod fixed_point;
mod levels;
mod lu;
mod order;
mod patterns;

pub use self::cholesky::{IncompleteCholesky, IncompleteCholeskyOptions};
pub(crate) use self::levels::Levels;
pub use self::lu::{Ilu, IluOptions};
pub use self::order::Reordering;
