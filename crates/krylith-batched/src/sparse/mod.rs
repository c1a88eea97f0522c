//! Sparse matrices that share one pattern. The kernels rest on their checks as
//! [the dense ones](crate::dense) do.

mod matrices;
mod solver;

pub use self::matrices::{SparseBatch, spmv};
pub use self::solver::{Reports, SparseSolver};
