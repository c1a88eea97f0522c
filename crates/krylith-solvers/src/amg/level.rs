//! One level of a hierarchy.

use std::fmt;

use krylith_core::algorithm::graphs::find;
use krylith_core::algorithm::{DynSpace, Retype};
use krylith_core::kernel::{Crs, Graph, Max, Min, Segment, Segments, Team, parallel_for};
use krylith_core::{
    AsVector, AsVectorMut, CrsMatrix, CrsRef, Error, GalerkinPlan, Index, Op, Real, Result, Scalar,
    Space, VectorMut, VectorRef, blas1, kernel,
};
use krylith_graph::Partition;

use super::NAME;
use super::cycle::CycleSettings;
use crate::Preconditioner;
use crate::erased::UserPreconditioner;
use crate::relaxation::{Polynomial, Start, Work, invert_diagonal};
use crate::snapshot::Snapshot;

/// An aggregate may have fewer unknowns than there are modes, and a whole component of a singular
/// matrix may become one unknown. Either leaves a row of nothing but rounding. Its diagonal entry
/// becomes that of the fine row which it has most of.
#[kernel]
fn mend_row<T: Scalar, I: Index>(
    team: &mut Team,
    row: &mut Segment<T>,
    coarse: &Graph<I>,
    r: &Crs<T, I>,
    fine: &Crs<T, I>,
    rounding: T::Real,
) {
    let i = team.index();
    let place = find(coarse.columns(i), i);
    let weights = r.values(i);
    let largest = team.reduce(0..weights.len(), Max, |k| weights[k].abs_squared());
    let most = team.reduce(0..weights.len(), Min, |k| {
        if weights[k].abs_squared() == largest { k } else { usize::MAX }
    });
    if place < row.len() && most < weights.len() {
        let j = r.columns(i)[most].to_usize();
        let model = fine.values(j)[find(fine.columns(j), j)];
        if row[place].abs() <= rounding * model.abs() * largest {
            row.set(place, model);
        }
    }
}

/// Replaces diagonal entries of `coarse` that are only rounding. `fine` must store its whole
/// diagonal.
pub fn mend_diagonal<S: Space, T: Scalar, I: Index>(
    coarse: &mut CrsMatrix<S, T, I>,
    r: &CrsMatrix<S, T, I>,
    fine: &CrsMatrix<S, T, I>,
) -> Result<()> {
    let rounding = T::Real::from_f64(256.0) * T::Real::EPSILON;
    let graph = coarse.graph().clone();
    let mut values = coarse.values_mut();
    let rows = Segments::like_rows(&graph, &mut values)?;
    let each = mend_row(rows, &graph, r, fine, rounding).teams_for(r.graph().view());
    parallel_for(r.space(), r.rows(), each.label(NAME))
}

/// Says where an error is, unless that is the user's own matrix.
pub fn on_level(depth: usize, error: Error) -> Error {
    if depth == 0 { error } else { error.within(format_args!("level {depth}")) }
}

pub(super) enum Smoother<T, I> {
    Chebyshev(Polynomial<DynSpace, T>),
    Given(Box<dyn UserPreconditioner<T, I>>),
    /// The level is solved.
    None,
}

/// The way to the next level and back.
pub(super) struct Transfer<T, I> {
    pub(super) prolongator: Snapshot<DynSpace, T, I>,
    pub(super) restrictor: Snapshot<DynSpace, T, I>,
    /// The first refresh makes this plan, so that a single solve does not pay for it.
    pub(super) galerkin: Option<GalerkinPlan<DynSpace, T, I>>,
}

/// What a cycle needs of a level.
pub(super) struct Operators<T, I> {
    pub(super) a: Snapshot<DynSpace, T, I>,
    pub(super) smoother: Smoother<T, I>,
    pub(super) transfer: Option<Transfer<T, I>>,
}

/// A hierarchy's levels, with the type of their space erased.
pub(super) trait Levels<T, I> {
    fn at(&self, depth: usize) -> Option<&Operators<T, I>>;

    /// Level `depth`, which must exist, and the next.
    fn pair_mut(&mut self, depth: usize) -> (&mut Operators<T, I>, Option<&mut Operators<T, I>>);
}

impl<S, T, I> Levels<T, I> for Vec<Level<S, T, I>> {
    fn at(&self, depth: usize) -> Option<&Operators<T, I>> {
        self.get(depth).map(|level| &level.operators)
    }

    fn pair_mut(&mut self, depth: usize) -> (&mut Operators<T, I>, Option<&mut Operators<T, I>>) {
        let (finer, coarser) = self.split_at_mut(depth + 1);
        (&mut finer[depth].operators, coarser.first_mut().map(|level| &mut level.operators))
    }
}

/// A level of an [`Amg`](super::Amg).
pub struct Level<S, T, I = i32> {
    pub(super) space: S,
    pub(super) operators: Operators<T, I>,
    pub(super) aggregates: Option<Partition<S, I>>,
}

impl<S: Space, T: Scalar, I: Index> Level<S, T, I> {
    /// The level's matrix. On a coarse level it is the Galerkin product `R·A·P`, with any diagonal
    /// entry that is only rounding error replaced.
    pub fn matrix(&self) -> CrsRef<'_, S, T, I> {
        self.operators.a.matrix().view().retyped(&self.space)
    }

    /// `P`, from the next level to this. The coarsest has none.
    pub fn prolongator(&self) -> Option<CrsRef<'_, S, T, I>> {
        Some(self.operators.transfer.as_ref()?.prolongator.matrix().view().retyped(&self.space))
    }

    /// `R`, from this level to the next.
    pub fn restrictor(&self) -> Option<CrsRef<'_, S, T, I>> {
        Some(self.operators.transfer.as_ref()?.restrictor.matrix().view().retyped(&self.space))
    }

    /// The aggregate of each node, unless the prolongator is the user's. A node that is alone in
    /// one has no coarse unknowns.
    pub fn aggregates(&self) -> Option<&Partition<S, I>> {
        self.aggregates.as_ref()
    }

    /// The smoother, if it is the user's.
    pub fn smoother(&self) -> Option<&dyn Preconditioner<S, T, I>> {
        if let Smoother::Given(given) = &self.operators.smoother { given.typed() } else { None }
    }
}

impl<T: Scalar, I: Index> Operators<T, I> {
    pub(super) fn refresh_smoother(
        &mut self,
        is_hermitian: bool,
        work: &mut Work<DynSpace, T>,
    ) -> Result<()> {
        match &mut self.smoother {
            Smoother::Chebyshev(polynomial) => {
                polynomial.refresh(NAME, &self.a, is_hermitian, work)
            }
            Smoother::Given(given) => given.refresh(self.a.matrix().view()),
            // A refresh refuses what a build does.
            Smoother::None => invert_diagonal(NAME, self.a.matrix().view(), &mut work[0]).map(drop),
        }
    }

    /// Computes the next level's matrix from this one's.
    pub(super) fn refresh_next(&mut self, next: &mut Self) -> Result<()> {
        let Some(Transfer { prolongator, restrictor, galerkin, .. }) = &mut self.transfer else {
            return Ok(());
        };
        let (r, a, p) = (restrictor.matrix(), self.a.matrix(), prolongator.matrix());
        let multiply = |plan: &mut GalerkinPlan<DynSpace, T, I>, coarse: &mut _| {
            plan.apply(r, a, p, coarse).and_then(|()| mend_diagonal(coarse, r, a))
        };
        if let Some(plan) = galerkin {
            return next.a.rewrite(|coarse| multiply(plan, coarse));
        }
        let mut plan = GalerkinPlan::new(Op::Plain, r, a, p)?;
        let mut coarse = CrsMatrix::zeros(plan.graph().clone())?;
        multiply(&mut plan, &mut coarse)?;
        (next.a, *galerkin) = (Snapshot::planned_if(next.a.is_planned(), coarse)?, Some(plan));
        Ok(())
    }

    pub(super) fn smooth(
        &self,
        CycleSettings { steps, is_hermitian, .. }: CycleSettings,
        (b, start): (VectorRef<'_, DynSpace, T>, Start),
        x: &mut VectorMut<'_, DynSpace, T>,
        work: &mut Work<DynSpace, T>,
    ) -> Result<()> {
        match &self.smoother {
            Smoother::Chebyshev(polynomial) => {
                let interval = polynomial.smoothing_interval(is_hermitian);
                polynomial.smooth(&self.a, (steps, interval), (b, start), x, work)
            }
            Smoother::Given(given) => (0..steps).try_for_each(|step| {
                if step == 0 && start == Start::Zero {
                    return given.apply(b, x.view_mut());
                }
                let [r, correction, _] = work;
                self.a.residual(&b, x, r)?;
                given.apply(r.view(), correction.view_mut())?;
                blas1::axpy(T::ONE, correction, x)
            }),
            Smoother::None => Ok(()),
        }
    }
}

impl<S: Space, T: Scalar, I: Index> fmt::Debug for Level<S, T, I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Level")
            .field("rows", &self.matrix().rows())
            .field("entries", &self.matrix().nnz())
            .finish_non_exhaustive()
    }
}
