//! Gauss-Seidel and successive over-relaxation.

use std::fmt;
use std::sync::Mutex;

use krylith_core::algorithm::{DynSpace, Retype, precompiled};
use krylith_core::{
    AsVector, AsVectorMut, CrsGraph, CrsRef, Index, Operator, Result, Scalar, Space, Vector,
    VectorMut, VectorRef, blas1, ensure,
};
use krylith_graph::{Partition, aggregate};

use super::block_jacobi::runs_of;
use super::sweeps::{Schedule, System, sweep_in_two_stages};
use super::{BlockJacobi, Work, invert_diagonal, work_vectors};
use crate::preconditioner::{Guard, lock, refreshed_by_its_method};
use crate::snapshot::Snapshot;

const NAME: &str = "gauss-seidel";

/// The direction of a sweep.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Sweep {
    /// From the first colour, or row, to the last.
    Forward,
    /// From the last colour, or row, to the first.
    Backward,
    /// One and then the other. The preconditioner is then Hermitian if the matrix is, as CG needs.
    Symmetric,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Variant {
    Multicolour,
    Clusters,
    Blocks(usize),
    TwoStage(usize),
}

/// The options of a [`GaussSeidel`] preconditioner. By default it takes one symmetric sweep, with
/// no over-relaxation.
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct GaussSeidelOptions {
    variant: Variant,
    sweep: Sweep,
    sweeps: usize,
    omega: f64,
}

#[expect(clippy::large_enum_variant, reason = "there is one for each matrix")]
enum Parts<T, I> {
    Rows(Schedule<DynSpace, I>, Vector<DynSpace, T>),
    Blocks(Schedule<DynSpace, I>, BlockJacobi<DynSpace, T, I>, Mutex<Vector<DynSpace, T>>),
    TwoStage(Vector<DynSpace, T>, usize, Mutex<Work<DynSpace, T>>),
}

/// Sweeps of Gauss-Seidel or SOR from zero, in parallel and with the same result on every space.
/// [`GaussSeidelOptions`] has the variants.
///
/// ```
/// use krylith::prelude::*;
/// use krylith::{GaussSeidel, GaussSeidelOptions};
///
/// let space = Threads::new()?;
/// let a: CrsMatrix<_, f64> = krylith::io::generate(&space, "poisson2d:30")?;
/// let b = Vector::filled(&space, a.rows(), 1.0)?;
/// for sgs in [GaussSeidel::new(&a)?, GaussSeidelOptions::clusters().relaxation(1.2).build(&a)?] {
///     assert!(Solver::cg().preconditioner(sgs).solve(&a, &b, &mut b.zeros_like()?)?.iterations < 55);
/// }
/// # Ok::<(), krylith::Error>(())
/// ```
#[doc(alias = "sor", alias = "ssor", alias = "sgs")]
pub struct GaussSeidel<S, T, I = i32> {
    body: Body<T, I>,
    groups: Option<CrsGraph<S, I>>,
    colours: Option<Partition<S, I>>,
}

/// The colour of each group of rows, for the variants that have them.
type Colours<I> = Option<Partition<DynSpace, I>>;

struct Body<T, I> {
    guard: Guard,
    options: GaussSeidelOptions,
    a: Snapshot<DynSpace, T, I>,
    parts: Parts<T, I>,
}

impl GaussSeidelOptions {
    fn with(variant: Variant) -> Self {
        Self { variant, sweep: Sweep::Symmetric, sweeps: 1, omega: 1.0 }
    }

    /// Relaxes all rows of one colour at a time.
    pub fn multicolour() -> Self {
        Self::with(Variant::Multicolour)
    }

    /// Colours [aggregates](krylith_graph::aggregate) of rows, and relaxes the rows of each in
    /// their order. It converges more as the serial method does.
    pub fn clusters() -> Self {
        Self::with(Variant::Clusters)
    }

    /// Colours blocks of `size` neighbouring rows, and solves for each exactly.
    pub fn blocks(size: usize) -> Self {
        Self::with(Variant::Blocks(size))
    }

    /// Keeps the rows in their order, and solves with each triangle by `inner` steps of Jacobi
    /// after the first. It needs no colours, and tends to the serial method.
    pub fn two_stage(inner: usize) -> Self {
        Self::with(Variant::TwoStage(inner))
    }

    /// Sets the direction.
    pub fn direction(self, sweep: Sweep) -> Self {
        Self { sweep, ..self }
    }

    /// Sets how many sweeps one application takes.
    pub fn sweeps(self, sweeps: usize) -> Self {
        Self { sweeps, ..self }
    }

    /// Sets SOR's `ω`, which lies between 0 and 2.
    pub fn relaxation(self, omega: f64) -> Self {
        Self { omega, ..self }
    }

    /// Copies the values of a square matrix whose diagonal entries, or blocks, can be inverted.
    ///
    /// # Errors
    ///
    /// `Shape` unless the matrix is square. `InvalidArgument` for an option that is out of range.
    /// `Singular` if a diagonal entry is absent or zero, or an entry is not finite.
    pub fn build<'a, S: Space, T: Scalar, I: Index>(
        &self,
        a: impl Into<CrsRef<'a, S, T, I>>,
    ) -> Result<GaussSeidel<S, T, I>> {
        let a = a.into();
        let (body, colours) = Body::new(self, a.erased())?;
        let groups = match &body.parts {
            Parts::Rows(schedule, _) | Parts::Blocks(schedule, ..) => {
                Some(schedule.groups.clone().retyped(a.space()))
            }
            Parts::TwoStage(..) => None,
        };
        Ok(GaussSeidel { body, groups, colours: colours.map(|colours| colours.retyped(a.space())) })
    }
}

#[precompiled]
impl<T: Scalar, I: Index> Body<T, I> {
    fn new(
        options: &GaussSeidelOptions,
        a: CrsRef<'_, DynSpace, T, I>,
    ) -> Result<(Self, Colours<I>)> {
        let omega = options.omega;
        let guard = Guard::new(NAME, a.shape())?;
        let space = a.space();
        let n = a.rows();
        ensure!(
            0.0 < omega && omega < 2.0,
            InvalidArgument,
            "{NAME}: the relaxation must lie between 0 and 2, not {omega}"
        );
        ensure!(options.sweeps > 0, InvalidArgument, "{NAME}: there must be at least one sweep");
        let weights = || -> Result<_> {
            let mut weights = Vector::zeros(space, n)?;
            invert_diagonal(NAME, a, &mut weights).map(|_| weights)
        };
        let (parts, colours) = match options.variant {
            Variant::Multicolour => {
                let (schedule, colours) = Schedule::of_rows(a)?;
                (Parts::Rows(schedule, weights()?), Some(colours))
            }
            Variant::Clusters => {
                let (schedule, colours) = Schedule::new(a, &aggregate(a.graph())?)?;
                (Parts::Rows(schedule, weights()?), Some(colours))
            }
            Variant::Blocks(size) => {
                let blocks = runs_of(NAME, space, n, size)?;
                let (schedule, colours) = Schedule::new(a, &blocks)?;
                let inverses = BlockJacobi::with_blocks(a, &blocks)?;
                (
                    Parts::Blocks(schedule, inverses, Mutex::new(Vector::zeros(space, n)?)),
                    Some(colours),
                )
            }
            Variant::TwoStage(inner) => {
                (Parts::TwoStage(weights()?, inner, Mutex::new(work_vectors(space, n)?)), None)
            }
        };
        Ok((Self { guard, options: *options, a: Snapshot::new(a.try_clone()?), parts }, colours))
    }

    fn refresh(&mut self, a: CrsRef<'_, DynSpace, T, I>) -> Result<()> {
        self.guard.begin_refresh(self.a.matrix().space(), a)?;
        self.a.refresh(NAME, a)?;
        match &mut self.parts {
            Parts::Rows(_, weights) | Parts::TwoStage(weights, ..) => {
                invert_diagonal(NAME, a, weights).map(drop)?
            }
            Parts::Blocks(_, blocks, _) => blocks.refresh(a)?,
        }
        self.guard.end_refresh();
        Ok(())
    }

    fn smooth(&self, b: VectorRef<'_, DynSpace, T>, x: VectorMut<'_, DynSpace, T>) -> Result<()> {
        let (b, mut x) = self.guard.operands(b, x)?;
        let directions: &[bool] = match self.options.sweep {
            Sweep::Forward => &[false],
            Sweep::Backward => &[true],
            Sweep::Symmetric => &[false, true],
        };
        for &is_backward in (0..self.options.sweeps).flat_map(|_| directions) {
            let system = System {
                a: self.a.matrix().view(),
                b,
                omega: Scalar::from_f64(self.options.omega),
                is_backward,
            };
            match &self.parts {
                // SAFETY: the schedule was made for this pattern, which a refresh cannot change.
                Parts::Rows(schedule, weights) => unsafe {
                    schedule.sweep_rows(system, weights, &mut x)?
                },
                // SAFETY: as above.
                Parts::Blocks(schedule, blocks, work) => unsafe {
                    schedule.sweep_blocks(system, blocks.inverse(), &mut x, &mut lock(work))?
                },
                Parts::TwoStage(weights, inner, work) => {
                    let work = &mut *lock(work);
                    self.a.residual(&b, &x, &mut work[0])?;
                    sweep_in_two_stages(system, (weights, *inner), &mut x, work)?;
                }
            }
        }
        Ok(())
    }
}

impl<S: Space, T: Scalar, I: Index> GaussSeidel<S, T, I> {
    /// One symmetric, multicolour sweep.
    ///
    /// # Errors
    ///
    /// `Shape` unless the matrix is square. `Singular` if a diagonal entry is absent or zero, or an
    /// entry is not finite.
    pub fn new<'a>(a: impl Into<CrsRef<'a, S, T, I>>) -> Result<Self> {
        GaussSeidelOptions::multicolour().build(a)
    }

    /// Takes new values on the same pattern, and keeps the colours.
    ///
    /// # Errors
    ///
    /// `Shape` or `StalePlan` for a matrix with another shape or sparsity pattern. `Singular` if a
    /// diagonal entry is absent or zero, or an entry is not finite. After an error in the values,
    /// the preconditioner cannot be applied until a refresh succeeds.
    pub fn refresh<'a>(&mut self, a: impl Into<CrsRef<'a, S, T, I>>) -> Result<()> {
        self.body.refresh(a.into().erased())
    }

    /// Takes its sweeps on `A·x = b` from the `x` that is given.
    pub fn smooth(&self, b: &impl AsVector<S, T>, x: &mut impl AsVectorMut<S, T>) -> Result<()> {
        self.body.smooth(b.view().erased(), x.view_mut().erased())
    }

    /// A row for each row, cluster or block, whose columns are its unknowns. The two-stage variant
    /// has none.
    pub fn groups(&self) -> Option<&CrsGraph<S, I>> {
        self.groups.as_ref()
    }

    /// The colour of each of those.
    pub fn colours(&self) -> Option<&Partition<S, I>> {
        self.colours.as_ref()
    }
}

impl<S: Space, T: Scalar, I: Index> Operator<S, T> for GaussSeidel<S, T, I> {
    fn shape(&self) -> (usize, usize) {
        self.body.guard.shape()
    }

    fn apply(&self, x: VectorRef<'_, S, T>, y: VectorMut<'_, S, T>) -> Result<()> {
        let (x, mut y) = self.body.guard.operands(x, y)?;
        blas1::fill(T::ZERO, &mut y)?;
        self.smooth(&x, &mut y)
    }

    fn may_run_ahead(&self) -> bool {
        true
    }
}

refreshed_by_its_method!(GaussSeidel);

impl<S: Space, T: Scalar, I: Index> fmt::Debug for GaussSeidel<S, T, I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("GaussSeidel")
            .field("options", &self.body.options)
            .field("colours", &self.colours().map(Partition::count))
            .finish_non_exhaustive()
    }
}
