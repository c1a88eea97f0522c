//! Solving every system of a sparse batch, each to its own end.

use krylith_core::algorithm::{Capabilities, ensure_square};
use krylith_core::{Index, Result, Scalar, Space, ensure, kernel};

use crate::algorithms::krylov::{self, Method, Settings, System};
use crate::algorithms::sparse::Pattern;
use crate::engine::PACK;
use crate::engine::crew::{Crews, crew_of};
use crate::engine::panel::set;
use crate::engine::stack::{Stack, panel_of};
use crate::status::report;
use crate::{Batch, SparseBatch, Statuses};

/// A Krylov method for a [`SparseBatch`]. Each system stops when its true residual `r = b − A·x`
/// has `‖r‖ ≤ atol`, or both `‖r‖ ≤ rtol·‖b‖` and `‖D·r‖ ≤ rtol·‖D·b‖`. `D` divides each row by its
/// largest entry, so that rows in large units cannot hide the others.
///
/// ```
/// use krylith::batched::{Batch, SparseSolver, SparseBatch};
/// use krylith::prelude::*;
///
/// let space = Threads::new()?;
/// let one: CrsMatrix<_, f64> = krylith::io::generate(&space, "poisson2d:6")?;
/// let entries = one.values().to_vec()?;
/// let values = Batch::from_fn(&space, 100, (one.nnz(), 1), |problem, k, _| entries[k] * (1 + problem) as f64)?;
/// let a = SparseBatch::new(one.graph().clone(), values)?;
///
/// let (b, mut x) = (Batch::from_fn(&space, 100, (36, 1), |_, _, _| 1.0)?, Batch::zeros(&space, 100, (36, 1))?);
/// SparseSolver::cg().jacobi(true).rtol(1e-10).solve(&a, &b, &mut x)?.statuses.check()?;
/// # Ok::<(), krylith::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct SparseSolver {
    method: Method,
    restart: Option<usize>,
    rtol: Option<f64>,
    atol: f64,
    max_iterations: usize,
    uses_jacobi: bool,
}

/// How each system of a solve has ended. One that has failed keeps its last iterate.
#[derive(Debug)]
#[non_exhaustive]
#[must_use = "a system may have failed; see `statuses`"]
pub struct Reports<S: Space, T: Scalar> {
    /// Whether each system has converged, or why not.
    pub statuses: Statuses<S>,
    /// The iterations of each system.
    pub iterations: Batch<S, u32>,
    /// `‖b − A·x‖`.
    pub residuals: Batch<S, T::Real>,
}

/// A kernel for each method, so that a GPU compiles only the one that is used, and gives it no more
/// registers than it needs.
macro_rules! kernels {
    ($($name:ident: $cycle:ident),*) => {$(
        /// The problems count from `first`, and their workspaces from 0.
        #[kernel]
        fn $name<T: Scalar, I: Index>(
            item: usize,
            crews: Crews,
            first: usize,
            settings: Settings<T::Real>,
            pattern: Pattern<I>,
            [values, b, x, work]: [Stack<T>; 4],
            ([statuses, iterations], residuals): ([Stack<u32>; 2], Stack<T::Real>),
        ) {
            let (slot, crew) = crew_of(item, crews);
            let problem = first + slot;
            let work = panel_of(work, slot);
            let (values, b, x) = (panel_of(values, problem), panel_of(b, problem), panel_of(x, problem));
            let system = System { pattern, values, x, work };
            // SAFETY: see the parent module.
            unsafe {
                let mut progress = krylov::start(crew, system, settings, b);
                while krylov::needs_cycle(crew, system, settings, b, &mut progress) {
                    krylov::$cycle(crew, system, settings, &mut progress);
                }
                report(crew, statuses, problem, progress.codes);
                if crew.rank == 0 {
                    set(panel_of(iterations, problem), 0, 0, progress.iterations);
                    set(panel_of(residuals, problem), 0, 0, progress.length);
                }
            }
        }
    )*};
}

kernels!(batched_cg: cg, batched_bicgstab: bicgstab, batched_gmres: gmres);

impl SparseSolver {
    fn new(method: Method) -> Self {
        Self {
            method,
            restart: None,
            rtol: None,
            atol: 0.0,
            max_iterations: 1000,
            uses_jacobi: false,
        }
    }

    /// Conjugate gradients, for Hermitian, positive definite matrices.
    pub fn cg() -> Self {
        Self::new(Method::Cg)
    }

    /// BiCGStab, for any.
    pub fn bicgstab() -> Self {
        Self::new(Method::Bicgstab)
    }

    /// GMRES, for any.
    pub fn gmres() -> Self {
        Self::new(Method::Gmres)
    }

    /// The iterations after which GMRES starts again. The default is 30. With another method it is
    /// an error.
    pub fn restart(self, restart: usize) -> Self {
        Self { restart: Some(restart), ..self }
    }

    /// The relative tolerance. The default is 1e-8, or in single precision 1e-5.
    pub fn rtol(self, rtol: f64) -> Self {
        Self { rtol: Some(rtol), ..self }
    }

    /// The absolute tolerance. The default is 0.
    pub fn atol(self, atol: f64) -> Self {
        Self { atol, ..self }
    }

    /// The most iterations for one system. The default is 1,000.
    pub fn max_iterations(self, max_iterations: usize) -> Self {
        Self { max_iterations, ..self }
    }

    /// Whether to precondition with the diagonal, in which an entry with no finite reciprocal is
    /// then [`Status::Singular`](crate::Status::Singular).
    pub fn jacobi(self, uses_jacobi: bool) -> Self {
        Self { uses_jacobi, ..self }
    }

    fn settings<T: Scalar>(&self, n: usize) -> Result<Settings<T::Real>> {
        let rtol = self.rtol.unwrap_or(if size_of::<T::Real>() == 4 { 1e-5 } else { 1e-8 });
        for (name, value) in [("rtol", rtol), ("atol", self.atol)] {
            ensure!(
                value >= 0.0 && value.is_finite(),
                InvalidArgument,
                "solve: {name} must be finite and not negative, but is {value}"
            );
        }
        ensure!(
            self.restart.is_none() || matches!(self.method, Method::Gmres),
            InvalidArgument,
            "solve: `restart` is an option of GMRES, and the chosen method does not restart"
        );
        let restart = self.restart.unwrap_or(30);
        ensure!(restart > 0, InvalidArgument, "solve: GMRES cannot restart after 0 iterations");
        Ok(Settings {
            rtol: T::Real::from_f64(rtol),
            atol: T::Real::from_f64(self.atol),
            restart: restart.min(n),
            max_iterations: self.max_iterations.try_into().unwrap_or(u32::MAX),
            uses_jacobi: self.uses_jacobi,
            keeps_symmetry: matches!(self.method, Method::Cg),
        })
    }

    /// Solves each `A·x = b`, starting from `x`. Where `b` is zero, so becomes `x`.
    ///
    /// # Errors
    ///
    /// `Shape` if the batches do not match. A problem that fails is not an error: it has a
    /// [`Status`](crate::Status).
    pub fn solve<S: Space, T: Scalar, I: Index>(
        &self,
        a: &SparseBatch<S, T, I>,
        b: &Batch<S, T>,
        x: &mut Batch<S, T>,
    ) -> Result<Reports<S, T>> {
        let space = b.space();
        let count = b.count();
        let n = a.graph().rows();
        a.ensure_whole("solve").and(ensure_square("solve", a.graph().shape()))?;
        a.values().ensure_partner("solve", ("b", b), (n, 1))?;
        a.values().ensure_partner("solve", ("x", x), (n, 1))?;
        let settings = self.settings::<T>(n)?;
        let len = krylov::workspace(self.method, n, settings.restart);
        let slots = problems_at_once(space, len.saturating_mul(size_of::<T>())).min(count.max(1));
        let mut work = Batch::zeros(space, slots, (len, 1))?;
        let mut statuses = Statuses::new("solve", space, count)?;
        let (mut iterations, mut residuals) = (b.companion((1, 1))?, b.companion((1, 1))?);
        for first in (0..count).step_by(slots) {
            let operands = [a.values().stack(), b.stack(), x.stack_mut(), work.stack_mut()];
            let outputs =
                ([statuses.codes.stack_mut(), iterations.stack_mut()], residuals.stack_mut());
            let crews = a.crews();
            let pattern = a.pattern();
            let count = slots.min(count - first);
            macro_rules! launch {
                ($kernel:ident) => {
                    crews.launch(
                        space,
                        count,
                        $kernel(crews, first, settings, pattern, operands, outputs),
                    )
                };
            }
            match self.method {
                Method::Cg => launch!(batched_cg),
                Method::Bicgstab => launch!(batched_bicgstab),
                Method::Gmres => launch!(batched_gmres),
            }?;
        }
        Ok(Reports { statuses, iterations, residuals })
    }
}

/// How many problems have a workspace of `bytes` at one time: enough to keep the space busy, in
/// whole packs.
fn problems_at_once(space: &impl Space, bytes: usize) -> usize {
    let threads = space.host_threads().width();
    let (budget, least) = match space.is_massively_parallel() {
        true => (256 << 20, 32),
        false => (threads << 21, threads * PACK),
    };
    (budget / bytes.max(1)).max(least).next_multiple_of(PACK)
}
