//! Building a hierarchy, level by level.

use std::sync::Mutex;

use krylith_core::algorithm::{DynSpace, precompiled};
use krylith_core::kernel::{Crs, Segment, Segments, Team, parallel_for};
use krylith_core::{
    AsVector, CrsMatrix, CrsRef, Index, Op, Result, Scalar, Vector, ensure, galerkin,
    jacobi_product, kernel, sparse, spgemm,
};
use krylith_graph::Partition;

use super::NAME;
use super::aggregated::Aggregated;
use super::coarsest::{Coarsest, DenseInverse};
use super::cycle::{CycleSettings, LevelWork};
use super::hierarchy::Hierarchy;
use super::level::{Level, Operators, Smoother, Transfer, mend_diagonal, on_level};
use super::options::Settings;
use super::tentative::Modes;
use crate::erased::UserPreconditioner;
use crate::preconditioner::Guard;
use crate::relaxation::{Polynomial, smoothing_ratio};
use crate::snapshot::{Snapshot, is_nearly_hermitian};

type Transfers<T, I> = ([CrsMatrix<DynSpace, T, I>; 2], Option<Partition<DynSpace, I>>);

/// Builds a smoother or a coarse solver for a level's matrix.
pub(super) type SolverBuilder<'a, T, I> =
    dyn Fn(CrsRef<'_, DynSpace, T, I>) -> Result<Box<dyn UserPreconditioner<T, I>>> + 'a;

/// Builds the prolongator of a level, given its depth and its matrix.
pub(super) type ProlongatorBuilder<'a, T, I> =
    dyn Fn(usize, CrsRef<'_, DynSpace, T, I>) -> Result<Option<CrsMatrix<DynSpace, T, I>>> + 'a;

/// The parts that the user builds.
pub(super) struct UserParts<'a, T, I> {
    pub(super) smoother: Option<&'a SolverBuilder<'a, T, I>>,
    pub(super) coarse_solver: Option<&'a SolverBuilder<'a, T, I>>,
    pub(super) prolongator: Option<&'a ProlongatorBuilder<'a, T, I>>,
}

/// A row of `I − ω·A·diag(weights)`.
#[kernel]
fn right_iteration_row<T: Scalar, I: Index>(
    team: &mut Team,
    row: &mut Segment<T>,
    a: &Crs<T, I>,
    weights: &[T],
    omega: T,
) {
    let i = team.index();
    let (columns, values) = (a.columns(i), a.values(i));
    team.update(0..columns.len(), row, |k, value| {
        let j = columns[k].to_usize();
        let term = omega * weights[j] * values[k];
        *value = if j == i { T::ONE - term } else { -term };
    });
}

struct Coarsening<'o, 'a, T, I> {
    options: &'o Settings<'a, T>,
    parts: &'o UserParts<'o, T, I>,
    is_hermitian: bool,
    modes: Modes<DynSpace, T>,
}

impl<T: Scalar, I: Index> Coarsening<'_, '_, T, I> {
    /// The prolongator and the restrictor of a level.
    fn transfers(
        &mut self,
        depth: usize,
        a: CrsRef<'_, DynSpace, T, I>,
        polynomial: &Polynomial<DynSpace, T>,
    ) -> Result<Transfers<T, I>> {
        let given = self.parts.prolongator.map(|build| build(depth, a)).transpose()?;
        let Some(p) = given.flatten() else { return self.by_aggregation(a, polynomial) };
        let (n, (rows, cols)) = (a.rows(), p.shape());
        ensure!(
            rows == n && cols < n,
            Shape,
            "{NAME}: the matrix is {n}×{n}, but its prolongator is {rows}×{cols}"
        );
        self.modes = Modes::constants(a.space(), cols, 1)?;
        let r = sparse::adjoint(&p)?;
        Ok(([p, r], None))
    }

    fn by_aggregation(
        &mut self,
        a: CrsRef<'_, DynSpace, T, I>,
        polynomial: &Polynomial<DynSpace, T>,
    ) -> Result<Transfers<T, I>> {
        let Aggregated { aggregates, tentative: plain, strong, weights, omega } = Aggregated::new(
            self.options,
            self.is_hermitian,
            a,
            (&polynomial.weights, polynomial.greatest),
            None,
            &mut self.modes,
        )?;
        if !self.options.smooths_prolongator {
            let r = sparse::adjoint(&plain)?;
            return Ok(([plain, r], Some(aggregates)));
        }
        let a = strong.as_ref().map_or(a, CrsMatrix::view);
        let p = jacobi_product(omega, &weights, a, &plain)?;
        let r = match self.is_hermitian {
            true => sparse::adjoint(&p)?,
            // Petrov-Galerkin restriction, `R = Pᴴ·(I − ω·A·D⁻¹)`: `R` is smoothed with `Aᵀ`, and
            // `P` with `A` (Sala and Tuminaro, 2008).
            false => {
                let mut values = Vector::zeros(a.space(), a.nnz())?;
                let rows = Segments::like_rows(a.graph(), &mut values)?;
                let each = right_iteration_row(rows, a, &weights, omega).teams_for(a.graph());
                parallel_for(a.space(), a.rows(), each.label(NAME))?;
                spgemm(Op::Adjoint, &plain, Op::Plain, CrsRef::new(a.graph(), values.view())?)?
            }
        };
        Ok(([p, r], Some(aggregates)))
    }
}

/// From the finest to the coarsest.
type Levels<T, I> = Vec<Level<DynSpace, T, I>>;

#[precompiled]
impl<T: Scalar, I: Index> Hierarchy<T, I> {
    /// The hierarchy of `a`, from these near-null-space vectors or else from those of the options.
    pub(super) fn build(
        options: &Settings<'_, T>,
        parts: &UserParts<'_, T, I>,
        a: CrsRef<'_, DynSpace, T, I>,
        modes: Option<Modes<DynSpace, T>>,
    ) -> Result<(Self, Levels<T, I>)> {
        /// Where coarsening ends early, a matrix of up to so many rows is still inverted.
        const MOST_INVERTED: usize = 400;
        let guard = Guard::new(NAME, a.shape())?;
        let space = a.space();
        let is_hermitian = options.is_hermitian.map_or_else(|| is_nearly_hermitian(a), Ok)?;
        let cycle = CycleSettings {
            kind: options.cycle,
            steps: options.steps.unwrap_or(if parts.smoother.is_some() { 1 } else { 2 }),
            is_hermitian,
        };
        let modes = modes.map_or_else(|| Modes::given(space, a.rows(), options), Ok)?;
        let mut coarsening = Coarsening { options, parts, is_hermitian, modes };
        let (mut levels, mut work) = (Vec::new(), Vec::new());
        let mut a = Snapshot::planned(a.try_clone()?)?;
        loop {
            let depth = levels.len();
            let matrix = a.matrix().view();
            let n = a.matrix().rows();
            let own_work = work.push_mut(LevelWork::new(space, n)?);
            let mut polynomial = Polynomial::new(space, n, smoothing_ratio(cycle.steps))?;
            let goes_on = n > options.coarsest_rows && depth + 1 < options.max_levels;
            let may_invert = n <= MOST_INVERTED.max(options.coarsest_rows);
            let needs_spectrum = is_hermitian && (goes_on || !may_invert);
            polynomial
                .refresh(NAME, &a, needs_spectrum, &mut own_work.smoothing)
                .map_err(|error| on_level(depth, error))?;
            let smoother = |polynomial| match parts.smoother {
                Some(build) => {
                    build(matrix).map(Smoother::Given).map_err(|error| on_level(depth, error))
                }
                None => Ok(Smoother::Chebyshev(polynomial)),
            };

            let null_vectors = may_invert.then(|| coarsening.modes.null_vectors()).transpose()?;
            let transfers =
                goes_on.then(|| coarsening.transfers(depth, matrix, &polynomial)).transpose()?;
            let Some(([p, r], aggregates)) =
                transfers.filter(|([p, _], _)| (1..n).contains(&p.cols()))
            else {
                let (coarsest, smoother) = match (parts.coarse_solver, null_vectors) {
                    (Some(build), _) => (
                        Coarsest::Given(build(matrix).map_err(|error| on_level(depth, error))?),
                        Smoother::None,
                    ),
                    (None, Some(null_vectors)) => (
                        Coarsest::Inverse(DenseInverse::new(
                            matrix,
                            null_vectors,
                            options.may_be_singular,
                        )?),
                        Smoother::None,
                    ),
                    (None, None) => (Coarsest::Smoothed, smoother(polynomial)?),
                };
                let operators = Operators { a, smoother, transfer: None };
                levels.push(Level { space: space.clone(), operators, aggregates: None });
                return Ok((Self { guard, cycle, coarsest, work: Mutex::new(work) }, levels));
            };

            let mut coarse = galerkin(Op::Plain, &r, matrix, &p)?;
            mend_diagonal(&mut coarse, &r, a.matrix())?;
            own_work.reach(cycle.kind, coarse.rows())?;
            let kept = |matrix: CrsMatrix<_, _, _>| {
                Snapshot::planned_if(options.plans(space, matrix.nnz()), matrix)
            };
            let smoother = smoother(polynomial)?;
            let (prolongator, restrictor) = (kept(p)?, kept(r)?);
            let transfer = Some(Transfer { prolongator, restrictor, galerkin: None });
            let operators =
                Operators { a: std::mem::replace(&mut a, kept(coarse)?), smoother, transfer };
            levels.push(Level { space: space.clone(), operators, aggregates });
        }
    }
}
