//! The options of a hierarchy.

use std::fmt;
use std::rc::Rc;

use krylith_core::algorithm::{Capabilities, DynSpace};
use krylith_core::{
    AsMatrix, CrsMatrix, CrsRef, Index, MatrixRef, Result, Scalar, Side, Space, ensure,
};

use super::{Amg, CycleKind, NAME};
use crate::null_space::NullVectors;
use crate::preconditioner::Boxed;
use crate::{NullSpace, Preconditioner};

pub(super) type Builder<'a, S, T, I> =
    Rc<dyn Fn(CrsRef<'_, S, T, I>) -> Result<Boxed<S, T, I>> + 'a>;
type Prolongators<'a, S, T, I> =
    Rc<dyn Fn(usize, CrsRef<'_, S, T, I>) -> Result<Option<CrsMatrix<S, T, I>>> + 'a>;

/// How an [`Amg`] groups its nodes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Aggregation {
    /// By [`aggregate_in_order`](krylith_graph::aggregate_in_order), on one thread of the host. It
    /// is the default on a host space.
    InOrder,
    /// By [`aggregate`](krylith_graph::aggregate), on the space. It is the default on a GPU.
    Parallel,
}

impl Aggregation {
    pub(super) fn suited_to(space: &impl Space) -> Self {
        if space.uses_gpu_algorithms() { Self::Parallel } else { Self::InOrder }
    }
}

/// How an [`Amg`] is built and applied.
///
/// ```
/// use krylith::prelude::*;
/// use krylith::{AmgOptions, CycleKind, GaussSeidel};
///
/// let space = Threads::new()?;
/// let a: CrsMatrix<_, f64> = krylith::io::generate(&space, "elasticity3d:6")?;
/// let modes = krylith::io::near_null_space(&space, "elasticity3d:6")?;
/// let options = AmgOptions::new().unknowns_per_node(3).near_null_space(&modes);
/// let amg = options.cycle(CycleKind::W).smoother(|a| GaussSeidel::new(a)).build(&a)?;
/// let b = Vector::filled(&space, a.rows(), 1.0)?;
/// assert!(Solver::cg().preconditioner(amg).solve(&a, &b, &mut b.zeros_like()?)?.iterations < 20);
/// # Ok::<(), krylith::Error>(())
/// ```
#[must_use]
pub struct AmgOptions<'a, S, T, I = i32> {
    pub(crate) settings: Settings<'a, T>,
    pub(super) smoother: Option<Builder<'a, S, T, I>>,
    pub(super) coarse_solver: Option<Builder<'a, S, T, I>>,
    pub(super) prolongator: Option<Prolongators<'a, S, T, I>>,
}

/// The options that do not depend on the type of the space.
#[expect(missing_debug_implementations, reason = "users never see it")]
pub struct Settings<'a, T> {
    pub(super) cycle: CycleKind,
    pub(super) aggregation: Option<Aggregation>,
    pub(super) steps: Option<usize>,
    pub(super) unknowns_per_node: usize,
    pub(super) threshold: Option<f64>,
    pub(super) smooths_prolongator: bool,
    pub(super) plans_all_levels: Option<bool>,
    pub(super) coarsest_rows: usize,
    pub(super) max_levels: usize,
    pub(super) is_hermitian: Option<bool>,
    /// Whether the matrix may have a null space that is not declared.
    pub(crate) may_be_singular: bool,
    pub(crate) near_null_space: Option<MatrixRef<'a, DynSpace, T>>,
    pub(crate) null_space: Option<&'a dyn NullVectors<T>>,
}

impl<T> Settings<'_, T> {
    /// Whether a coarse matrix or a transfer with so many nonzeros gets a plan.
    pub(super) fn plans(&self, space: &DynSpace, entries: usize) -> bool {
        /// A GPU's product with a smaller matrix takes less time than planning it waits.
        const LARGE: usize = 4_000_000;
        self.plans_all_levels.unwrap_or(space.is_massively_parallel() && entries >= LARGE)
    }
}

impl<T: Copy> Clone for Settings<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: Copy> Copy for Settings<'_, T> {}

fn boxed<'a, S: Space, T: Scalar, I: Index, P: Preconditioner<S, T, I> + 'static>(
    build: impl Fn(CrsRef<'_, S, T, I>) -> Result<P> + 'a,
) -> Option<Builder<'a, S, T, I>> {
    Some(Rc::new(move |a| Ok(Box::new(build(a)?))))
}

impl<S: Space, T: Scalar, I: Index> Clone for AmgOptions<'_, S, T, I> {
    fn clone(&self) -> Self {
        let (smoother, coarse_solver) = (self.smoother.clone(), self.coarse_solver.clone());
        Self { smoother, coarse_solver, prolongator: self.prolongator.clone(), ..*self }
    }
}

impl<S: Space, T: Scalar, I: Index> Default for AmgOptions<'_, S, T, I> {
    fn default() -> Self {
        Self::new()
    }
}

impl<'a, S: Space, T: Scalar, I: Index> AmgOptions<'a, S, T, I> {
    /// The defaults: a V cycle for one unknown at each node, with two steps on either side: of
    /// Chebyshev if the matrix is Hermitian, and otherwise of Jacobi.
    pub fn new() -> Self {
        let settings = Settings {
            cycle: CycleKind::V,
            aggregation: None,
            steps: None,
            unknowns_per_node: 1,
            threshold: None,
            smooths_prolongator: true,
            plans_all_levels: None,
            coarsest_rows: 128,
            max_levels: 25,
            is_hermitian: None,
            may_be_singular: true,
            near_null_space: None,
            null_space: None,
        };
        Self { settings, smoother: None, coarse_solver: None, prolongator: None }
    }

    /// Chooses the cycle.
    pub fn cycle(mut self, cycle: CycleKind) -> Self {
        self.settings.cycle = cycle;
        self
    }

    /// Chooses how nodes are grouped. With the same choice, all spaces find the same aggregates,
    /// rounding aside.
    pub fn aggregation(mut self, aggregation: Aggregation) -> Self {
        self.settings.aggregation = Some(aggregation);
        self
    }

    /// Sets the smoother's steps before and after each coarse correction. The default is 2, or 1
    /// for a [`smoother`](Self::smoother) of your own.
    pub fn smoothing_steps(mut self, steps: usize) -> Self {
        self.settings.steps = Some(steps);
        self
    }

    /// Says that each node of the mesh has so many neighbouring rows, which are then aggregated
    /// together.
    pub fn unknowns_per_node(mut self, unknowns_per_node: usize) -> Self {
        self.settings.unknowns_per_node = unknowns_per_node;
        self
    }

    /// Gives, as columns, the vectors that the matrix nearly takes to zero, such as a solid's
    /// rigid-body modes. Every level can represent them. The default is a constant for each unknown
    /// of a node.
    pub fn near_null_space(mut self, vectors: &'a impl AsMatrix<S, T>) -> Self {
        self.settings.near_null_space = Some(vectors.view().erased());
        self
    }

    /// Declares the matrix singular. These vectors come before any near-null-space vectors, or else
    /// replace the default ones, and the coarsest matrix is shifted along them.
    pub fn null_space(mut self, null_space: &'a NullSpace<S, T>) -> Self {
        self.settings.null_space = Some(null_space);
        self
    }

    /// Counts a connection as strong if it is at least this share of the strongest at one of its
    /// ends. The default for one unknown at each node is 0.25, or 0.1 if the matrix is not
    /// Hermitian, and for several it is 0. For one real unknown and the default near null space,
    /// only entries of the sign opposite to the diagonal's count.
    pub fn strength_threshold(mut self, threshold: f64) -> Self {
        self.settings.threshold = Some(threshold);
        self
    }

    /// Says whether the prolongators are smoothed, as they are by default. Plain aggregation is
    /// cheaper, more robust with strong convection, and needs the K cycle.
    pub fn smoothed(mut self, smooths_prolongator: bool) -> Self {
        self.settings.smooths_prolongator = smooths_prolongator;
        self
    }

    /// Says whether every level's matrix and transfers get an [`SpmvPlan`](krylith_core::SpmvPlan),
    /// and not the finest matrix alone. That takes more memory, and on the host pays from about 30
    /// cycles. By default a GPU plans those with 4 million nonzeros or more, and the host none.
    pub fn planning(mut self, plans_all_levels: bool) -> Self {
        self.settings.plans_all_levels = Some(plans_all_levels);
        self
    }

    /// Stops coarsening at a matrix of at most so many rows. The default is 128.
    pub fn coarsest_rows(mut self, coarsest_rows: usize) -> Self {
        self.settings.coarsest_rows = coarsest_rows;
        self
    }

    /// Stops at so many levels. The default is 25. A last level that is too large to invert is only
    /// smoothed, unless it has a [`coarse_solver`](Self::coarse_solver).
    pub fn max_levels(mut self, max_levels: usize) -> Self {
        self.settings.max_levels = max_levels;
        self
    }

    /// Says whether the matrix is Hermitian, which is otherwise tested. If it is not, the
    /// restrictors are smoothed with its adjoint.
    pub fn hermitian(mut self, is_hermitian: bool) -> Self {
        self.settings.is_hermitian = Some(is_hermitian);
        self
    }

    /// Smooths each level by `x += M⁻¹·(b − A·x)`, with the preconditioner that `build` makes of
    /// its matrix. That iteration must converge by itself, and for CG it must be Hermitian.
    pub fn smoother<P: Preconditioner<S, T, I> + 'static>(
        self,
        build: impl Fn(CrsRef<'_, S, T, I>) -> Result<P> + 'a,
    ) -> Self {
        Self { smoother: boxed(build), ..self }
    }

    /// Solves on the coarsest level with what `build` makes of its matrix, such as a
    /// [`Direct`](crate::Direct), in place of a dense inverse.
    pub fn coarse_solver<P: Preconditioner<S, T, I> + 'static>(
        self,
        build: impl Fn(CrsRef<'_, S, T, I>) -> Result<P> + 'a,
    ) -> Self {
        Self { coarse_solver: boxed(build), ..self }
    }

    /// Asks `build` for the prolongator of each level, given its number and its matrix. Its adjoint
    /// restricts. Where `build` gives `None` the level is aggregated, and after a level of yours
    /// that is with a constant for one unknown at each node.
    pub fn prolongator(
        self,
        build: impl Fn(usize, CrsRef<'_, S, T, I>) -> Result<Option<CrsMatrix<S, T, I>>> + 'a,
    ) -> Self {
        Self { prolongator: Some(Rc::new(build)), ..self }
    }

    /// Builds the hierarchy of a square matrix with no zero on its diagonal.
    ///
    /// # Errors
    ///
    /// `Shape` unless the matrix is square. `InvalidArgument` for an option that is out of range.
    /// `Singular` if a diagonal entry is absent or zero, or an entry is not finite.
    pub fn build<'m>(&self, a: impl Into<CrsRef<'m, S, T, I>>) -> Result<Amg<S, T, I>> {
        super::user_parts::build(self, a.into(), None)
    }

    /// What the parts of a distributed hierarchy read.
    #[doc(hidden)]
    pub fn settings(&self) -> &Settings<'a, T> {
        &self.settings
    }
}

impl<T: Scalar> Settings<'_, T> {
    pub(super) fn validate(&self, rows: usize) -> Result<()> {
        let size = self.unknowns_per_node;
        let threshold = self.threshold.unwrap_or(0.0);
        ensure!(
            size > 0 && rows.is_multiple_of(size),
            Shape,
            "{NAME}: {rows} rows are not whole nodes of {size} unknowns"
        );
        ensure!(
            (0.0..=1.0).contains(&threshold),
            InvalidArgument,
            "{NAME}: the strength threshold must be from 0 to 1, not {threshold}"
        );
        ensure!(
            self.steps != Some(0) && self.max_levels > 0,
            InvalidArgument,
            "{NAME}: there must be at least one smoothing step, and one level"
        );
        let (m, k) = self.near_null_space.map_or((rows, 1), |vectors| vectors.shape());
        ensure!(
            m == rows && k > 0,
            Shape,
            "{NAME}: the matrix is {rows}×{rows}, but the near null space is {m}×{k}"
        );
        let len = self
            .null_space
            .and_then(|null_space| null_space.vector(Side::Right, 0))
            .map_or(rows, |vector| vector.len());
        ensure!(
            len == rows,
            Shape,
            "{NAME}: the matrix is {rows}×{rows}, but the null space's vectors have length {len}"
        );
        Ok(())
    }
}

impl<S, T, I> fmt::Debug for AmgOptions<'_, S, T, I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AmgOptions")
            .field("cycle", &self.settings.cycle)
            .field("unknowns_per_node", &self.settings.unknowns_per_node)
            .finish_non_exhaustive()
    }
}
