//! Vectors, matrices and preconditioners that are distributed by rows over MPI ranks.
//!
//! Solvers, null spaces and `blas1` take them as they take any others.
//!
//! ```
//! use krylith::mpi::{self, DistributedAmg, Ranks};
//! use krylith::prelude::*;
//!
//! let (ranks, space) = (Ranks::world()?, Serial::new()?);
//! let a = mpi::generate::<_, f64>(&space, &ranks, "poisson3d:20")?;
//! let b = a.row_distribution().vector_from_fn(&space, |_| 1.0)?;
//! let mut x = b.zeros_like()?;
//! let report = Solver::cg().preconditioner(DistributedAmg::new(&a)?).solve(&a, &b, &mut x)?;
//! assert!(report.iterations < 20);
//! # Ok::<(), krylith::Error>(())
//! ```
//!
//! **Every call here that returns a `Result` is collective:** all ranks must make it, in the same
//! order. A failure on one rank becomes an error on all of them, and they can go on afterwards.
//! [`Ranks::together`] does that for your own code.
//!
//! Global numbers have 64 bits, and what a rank holds is indexed by 32. Products and
//! preconditioners are applied on the space. Whatever makes a pattern takes it through the host.

/// Version 0.8 of the `mpi` crate, whose communicators [`Ranks::new`] takes.
#[doc(no_inline)]
pub use krylith_mpi::rsmpi;
pub use krylith_mpi::{
    DistributedAmg, DistributedAmgOptions, DistributedAssembly, DistributedMatrix,
    DistributedReader, Distribution, GhostedVector, Overlap, Ranks, Schwarz, Traffic, galerkin,
    generate, near_null_space, read, read_vector, spgemm, write_vector, write_vector_with,
};
