//! Vectors, matrices and preconditioners that are distributed by rows over MPI ranks. Programs use
//! them as `krylith::mpi`.
#![cfg(feature = "linked")]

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
mod snapshot;

pub use amg::{DistributedAmg, DistributedAmgOptions};
pub use assembly::DistributedAssembly;
pub use distribution::Distribution;
pub use files::{DistributedReader, read, read_vector, write_vector, write_vector_with};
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
