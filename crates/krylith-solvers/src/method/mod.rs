//! Writing a Krylov method that runs as fast as the built-in ones.
//!
//! A [`KrylovMethod`] states only the recurrence. The [`Solver`](crate::Solver) around it plans the
//! products, scales the residual, restarts, and judges the true residual. On a GPU the method's
//! scalars stay on the device, so the host queues many iterations before it waits.
//!
//! ```
//! use std::convert::Infallible;
//!
//! use krylith::method::{Failure, Iteration, KrylovMethod, Step, WorkVector, WorkVectors};
//! use krylith::prelude::*;
//!
//! struct SteepestDescent;
//!
//! impl<T: Scalar> KrylovMethod<T> for SteepestDescent {
//!     fn name(&self) -> &'static str {
//!         "steepest descent"
//!     }
//!
//!     fn needs_hermitian(&self) -> bool {
//!         true
//!     }
//!
//!     fn iterate(&self, it: &mut Iteration<'_, T>, r: &mut WorkVector<T>, work: &mut WorkVectors<T>) -> Step<Infallible> {
//!         let [z, q] = work.like(r)?;
//!         loop {
//!             let rz = it.precondition_dot(r, z)?; // z = M⁻¹·r
//!             let zq = it.apply_dot(z, q)?.positive_or(Failure::IndefiniteMatrix)?; // q = A·z
//!             let alpha = rz / zq;
//!             it.add_to_solution(alpha, z)?; // x += α·z
//!             let norm = it.axpy_norm(-alpha, q, r)?; // r −= α·q
//!             it.finish_iteration(norm)?;
//!         }
//!     }
//! }
//!
//! let space = Threads::new()?;
//! let a: CrsMatrix<_, f64> = krylith::io::generate(&space, "poisson2d:32")?;
//! let b = Vector::filled(&space, a.rows(), 1.0)?;
//! let mut solver = Solver::custom(&SteepestDescent).preconditioner(Amg::new(&a)?);
//! assert!(solver.solve(&a, &b, &mut b.zeros_like()?)?.relative_residual() <= 1e-8);
//! # Ok::<(), krylith::Error>(())
//! ```

mod device;
mod iteration;
mod number;
pub(crate) mod tape;
mod work_vectors;

use std::convert::Infallible;

use krylith_core::algorithm::DynSpace;
use krylith_core::{Error, Reason, Result, Scalar, Vector};

pub use self::iteration::Iteration;
pub use self::number::Number;
pub use self::work_vectors::WorkVectors;

/// A vector on the solve's space, whatever the type of that.
pub type WorkVector<T> = Vector<DynSpace, T>;

/// The recurrence of an iterative method, for [`Solver::custom`](crate::Solver::custom).
pub trait KrylovMethod<T: Scalar>: Sync {
    /// The name in reports and errors.
    fn name(&self) -> &'static str;

    /// Whether the matrix and the preconditioner must be Hermitian. The solver then equilibrates
    /// symmetrically.
    fn needs_hermitian(&self) -> bool {
        false
    }

    /// Iterates on `A·d = r` from `d = 0`, and adds `d` to the solution as it goes. It may
    /// overwrite `r`, whose norm is near 1.
    ///
    /// Each iteration calls [`Iteration::finish_iteration`], which is the way out of the loop. The
    /// solver may call this again, with a new residual.
    fn iterate(
        &self,
        iteration: &mut Iteration<'_, T>,
        r: &mut WorkVector<T>,
        work: &mut WorkVectors<T>,
    ) -> Step<Infallible>;
}

/// Why a recurrence cannot go on. Each becomes the [`Reason`] of its name, unless a restart cures
/// it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[expect(missing_docs, reason = "`Reason` describes them")]
pub enum Failure {
    Breakdown,
    NotFinite,
    IndefiniteMatrix,
    IndefinitePreconditioner,
}

impl From<Failure> for Reason {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Breakdown => Self::Breakdown,
            Failure::NotFinite => Self::NotFinite,
            Failure::IndefiniteMatrix => Self::IndefiniteMatrix,
            Failure::IndefinitePreconditioner => Self::IndefinitePreconditioner,
        }
    }
}

/// What ends a method's loop: a small residual, a limit, a [`Failure`] or an error. Pass it on with
/// `?`.
#[derive(Debug)]
pub struct Stop(pub(crate) Result<Option<Failure>>);

impl Stop {
    pub(crate) fn ended(failure: Option<Failure>) -> Self {
        Self(Ok(failure))
    }
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self(Err(error))
    }
}

/// The result of a part of an iteration.
pub type Step<R> = Result<R, Stop>;
