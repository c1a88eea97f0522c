//! Runs the code in the manual.

#[cfg(doctest)]
#[doc = include_str!("../../../README.md")]
#[doc = include_str!("../../../docs/batched.md")]
#[doc = include_str!("../../../docs/containers.md")]
#[doc = include_str!("../../../docs/gnn.md")]
#[doc = include_str!("../../../docs/gpu.md")]
#[doc = include_str!("../../../docs/graphs.md")]
#[doc = include_str!("../../../docs/interoperation.md")]
#[doc = include_str!("../../../docs/kernels.md")]
#[doc = include_str!("../../../docs/multigrid.md")]
#[doc = include_str!("../../../docs/operations.md")]
#[doc = include_str!("../../../docs/preconditioners.md")]
#[doc = include_str!("../../../docs/scipy.md")]
#[doc = include_str!("../../../docs/solvers.md")]
#[doc = include_str!("../../../docs/vendors.md")]
#[cfg_attr(feature = "mpi", doc = include_str!("../../../docs/mpi.md"))]
mod manual {}
