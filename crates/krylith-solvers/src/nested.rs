//! A solver as an operator.

use std::cell::RefCell;
use std::fmt;

use krylith_core::{Operator, Result, Scalar, Space, VectorMut, VectorRef, bail};

use crate::driver::Role;
use crate::{NoPreconditioner, Solver};

/// An approximation of `A⁻¹` that solves from an initial guess of zero, from
/// [`Solver::into_inverse`].
pub struct Inverse<'a, S, T, A, P = NoPreconditioner> {
    solver: RefCell<Solver<'a, S, T, P>>,
    a: A,
}

impl<'a, S: Space, T: Scalar, P: Operator<S, T>> Solver<'a, S, T, P> {
    /// Binds the solver to `a`, so that it can precondition another. A failure of this solver ends
    /// the outer solve too, so it is usual to give it [`Self::fixed_iterations`].
    ///
    /// ```
    /// use krylith::prelude::*;
    ///
    /// let space = Serial::new()?;
    /// let a: CrsMatrix<_, f64> = krylith::io::generate(&space, "poisson2d:32")?;
    /// let b = Vector::filled(&space, a.rows(), 1.0)?;
    /// let inner = Solver::cg().fixed_iterations(10).into_inverse(&a);
    /// let report = Solver::gmres().preconditioner(inner).solve(&a, &b, &mut b.zeros_like()?)?;
    /// assert!(report.iterations < 15);
    /// # Ok::<(), krylith::Error>(())
    /// ```
    pub fn into_inverse<A: Operator<S, T>>(self, a: A) -> Inverse<'a, S, T, A, P> {
        Inverse { solver: RefCell::new(self), a }
    }
}

impl<S: Space, T: Scalar, A: Operator<S, T>, P: Operator<S, T>> Operator<S, T>
    for Inverse<'_, S, T, A, P>
{
    fn shape(&self) -> (usize, usize) {
        self.a.shape()
    }

    fn apply(&self, x: VectorRef<'_, S, T>, y: VectorMut<'_, S, T>) -> Result<()> {
        let Ok(mut solver) = self.solver.try_borrow_mut() else {
            bail!(InvalidArgument, "an inner solver was applied from inside itself");
        };
        solver.run(Role::Inner, &self.a, x, y).map(drop)
    }

    fn is_linear(&self) -> bool {
        false
    }
}

impl<S, T: Scalar, A, P> fmt::Debug for Inverse<'_, S, T, A, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Inverse").field("solver", &self.solver).finish_non_exhaustive()
    }
}
