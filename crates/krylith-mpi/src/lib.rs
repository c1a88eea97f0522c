//! Vectors, matrices and preconditioners that are distributed by rows over MPI ranks.
#![cfg(feature = "linked")]
//!
//! Solvers, null spaces and `blas1` take them as they take any others.
//!
//! ```
//! use krylith::mpi::{self, DistributedAmg, Ranks};
//! use krylith::prelude::*;
//!
//! let (ranks, space) = (Ranks::world()?, Serial::new()?);
//! let a = mpi::generate::<_, f64>(&space, &ranks, "poisson3d:20")?;
//! let b = a.rows().vector_from_fn(&space, |_| 1.0)?;
//! let mut x = b.zeros_like()?;
//! let report = Solver::cg().preconditioner(DistributedAmg::new(&a)?).solve(&a, &b, &mut x)?;
//! assert!(report.iterations < 20);
//! # Ok::<(), krylith::Error>(())
//! ```
//!
//! **Every call here that returns a `Result` is collective:** all ranks must make it, in the same order.
//! A failure on one rank becomes an error on all of them, and they can go on afterwards. [`Ranks::together`] does that for your own code.
//!
//! Global numbers have 64 bits, and what a rank holds is indexed by 32. Products and preconditioners are applied on the space. Whatever
//! makes a pattern takes it through the host.

mod amg;
mod assembly;
mod distribution;
mod files;
mod gallery;
mod ghosted;
mod halo;
mod link;
mod matrix;
mod products;
mod ranks;
mod route;
mod rows;
mod schwarz;

pub use amg::{DistributedAmg, DistributedAmgOptions};
pub use assembly::DistributedAssembly;
pub use distribution::Distribution;
pub use files::{DistributedReader, read, read_vector, write_vector};
pub use gallery::{generate, near_null_space};
pub use ghosted::GhostedVector;
pub use link::Traffic;
pub use matrix::DistributedMatrix;
/// The `mpi` crate, whose communicators [`Ranks::new`] takes.
#[doc(no_inline)]
pub use mpi as rsmpi;
pub use products::{galerkin, spgemm};
pub use ranks::Ranks;
pub use schwarz::{Overlap, Schwarz};

const _: () = assert!(usize::BITS == 64, "global numbers are held in `usize`");
