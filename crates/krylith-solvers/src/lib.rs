//! Krylov methods and preconditioners, written once for every space.

// The macros' output names the crate that users depend on.
extern crate krylith_core as krylith;

mod amg;
mod auto;
mod comparison;
mod direct;
mod driver;
mod erased;
mod incomplete;
mod jacobi;
#[doc(hidden)]
pub mod kernel_list;
mod krylov;
mod lobpcg;
pub mod method;
mod monitor;
mod nested;
mod null_space;
mod preconditioner;
mod relaxation;
mod single;
mod small;
mod snapshot;
mod solver;
mod spec;
mod spectrum;
mod split;

#[doc(hidden)]
pub use amg::parts as amg_parts;
pub use amg::{Aggregation, Amg, AmgOptions, CycleKind, Level};
pub use auto::{AutoSolver, solve};
pub use comparison::{Comparison, ComparisonRow};
pub use direct::{Direct, Factorisation, Inertia};
pub use incomplete::{Ilu, IluOptions, IncompleteCholesky, IncompleteCholeskyOptions, Reordering};
pub use jacobi::Jacobi;
pub use krylov::Method;
pub use lobpcg::{Eigenpairs, Lobpcg};
pub use monitor::{Progress, Reference};
pub use nested::Inverse;
pub use null_space::NullSpace;
pub use preconditioner::Preconditioner;
pub use relaxation::{
    BlockJacobi, Chebyshev, ChebyshevOptions, GaussSeidel, GaussSeidelOptions, Sweep,
};
pub use single::SinglePrecision;
pub use solver::{NoPreconditioner, Solver};
pub use spec::PreconditionerSpec;
pub use split::{FieldSplit, FieldSplitOptions, SchurForm};
