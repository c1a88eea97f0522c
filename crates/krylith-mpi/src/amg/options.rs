//! The options of a distributed hierarchy.

use std::fmt;

use krylith_core::{AsMatrix, Result, Scalar, Space};
use krylith_solvers::{AmgOptions, NullSpace};

use super::DistributedAmg;
use crate::DistributedMatrix;

/// How a [`DistributedAmg`] is built. Those that [`AmgOptions`] has too mean the same here.
///
/// ```
/// use krylith::mpi::{self, DistributedAmgOptions, Ranks};
/// use krylith::prelude::*;
///
/// let (ranks, space) = (Ranks::world()?, Serial::new()?);
/// let a = mpi::generate::<_, f64>(&space, &ranks, "elasticity3d:6")?;
/// let modes = mpi::near_null_space(&space, &ranks, "elasticity3d:6")?;
/// let amg = DistributedAmgOptions::new().unknowns_per_node(3).near_null_space(&modes).build(&a)?;
/// let b = a.row_distribution().vector_from_fn(&space, |_| 1.0)?;
/// assert!(Solver::cg().preconditioner(amg).solve(&a, &b, &mut b.zeros_like()?)?.iterations < 25);
/// # Ok::<(), krylith::Error>(())
/// ```
#[must_use]
pub struct DistributedAmgOptions<'a, S, T> {
    pub(super) local: AmgOptions<'a, S, T>,
    pub(super) steps: usize,
    pub(super) is_hermitian: Option<bool>,
    pub(super) least_rows: usize,
}

impl<S: Space, T: Scalar> Default for DistributedAmgOptions<'_, S, T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<'a, S: Space, T: Scalar> DistributedAmgOptions<'a, S, T> {
    /// The defaults: a V cycle for one unknown at each node.
    pub fn new() -> Self {
        Self { local: AmgOptions::new(), steps: 2, is_hermitian: None, least_rows: 1000 }
    }

    /// Sets the smoother's steps before and after each coarse correction. The default is 2.
    pub fn smoothing_steps(self, steps: usize) -> Self {
        Self { local: self.local.smoothing_steps(steps), steps, ..self }
    }

    /// Says that each node has so many neighbouring rows. A rank must own whole nodes.
    pub fn unknowns_per_node(self, unknowns_per_node: usize) -> Self {
        Self { local: self.local.unknowns_per_node(unknowns_per_node), ..self }
    }

    /// Gives this rank's rows of the vectors that the matrix nearly takes to zero.
    pub fn near_null_space(self, vectors: &'a impl AsMatrix<S, T>) -> Self {
        Self { local: self.local.near_null_space(vectors), ..self }
    }

    /// Declares the matrix singular, in the directions of these distributed vectors.
    pub fn null_space(self, null_space: &'a NullSpace<S, T>) -> Self {
        Self { local: self.local.null_space(null_space), ..self }
    }

    /// Counts a connection as strong if it is at least this share of the strongest at one of its
    /// ends.
    pub fn strength_threshold(self, threshold: f64) -> Self {
        Self { local: self.local.strength_threshold(threshold), ..self }
    }

    /// Says whether the matrix is Hermitian, which is otherwise tested.
    pub fn hermitian(self, is_hermitian: bool) -> Self {
        Self { is_hermitian: Some(is_hermitian), ..self }
    }

    /// Moves a coarse level to fewer ranks until they have at least so many rows each, on average.
    /// The default is 1,000.
    pub fn least_rows_per_rank(self, least_rows: usize) -> Self {
        Self { least_rows, ..self }
    }

    /// Builds the hierarchy of a square matrix with no zero on its diagonal.
    pub fn build(&self, a: &DistributedMatrix<S, T>) -> Result<DistributedAmg<S, T>> {
        a.ranks().together(|| super::setup::build(self, a))
    }
}

impl<S, T> fmt::Debug for DistributedAmgOptions<'_, S, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DistributedAmgOptions")
            .field("local", &self.local)
            .field("least_rows_per_rank", &self.least_rows)
            .finish_non_exhaustive()
    }
}
