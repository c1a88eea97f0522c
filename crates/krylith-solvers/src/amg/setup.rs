//! Building a hierarchy, level by level.

use std::sync::Mutex;

use krylith_core::{
    CrsMatrix, CrsRef, Index, Op, Result, Scalar, Space, ensure, galerkin, jacobi_product, sparse,
};
use krylith_graph::Partition;

use super::aggregated::Aggregated;
use super::coarsest::{Coarsest, DenseInverse};
use super::cycle::{CycleSettings, LevelWork};
use super::level::{Level, Smoother, Transfer, mend_diagonal, on_level};
use super::tentative::Modes;
use super::{Amg, AmgOptions, NAME};
use crate::preconditioner::Guard;
use crate::relaxation::{Polynomial, smoothing_ratio};
use crate::snapshot::{Snapshot, is_nearly_hermitian};

type Transfers<S, T, I> = ([CrsMatrix<S, T, I>; 2], Option<Partition<S, I>>);

struct Coarsening<'o, 'a, S, T, I> {
    options: &'o AmgOptions<'a, S, T, I>,
    is_hermitian: bool,
    modes: Modes<S, T>,
}

impl<S: Space, T: Scalar, I: Index> Coarsening<'_, '_, S, T, I> {
    /// The prolongator and the restrictor of a level.
    fn transfers(
        &mut self,
        depth: usize,
        a: CrsRef<'_, S, T, I>,
        polynomial: &Polynomial<S, T>,
    ) -> Result<Transfers<S, T, I>> {
        let given = self.options.prolongator.as_ref().map(|build| build(depth, a)).transpose()?;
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
        a: CrsRef<'_, S, T, I>,
        polynomial: &Polynomial<S, T>,
    ) -> Result<Transfers<S, T, I>> {
        let Aggregated { aggregates, tentative: plain, strong, weights, omega } = Aggregated::new(
            self.options,
            self.is_hermitian,
            (a, polynomial),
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
            // `Pᴴ·(I − ω·A·D⁻¹)`, which leans upwind as `P` leans down (Sala and Tuminaro, 2008).
            false => {
                let mut conjugate = plain;
                sparse::conjugate(&mut conjugate)?;
                sparse::transpose(&jacobi_product(
                    omega,
                    &weights,
                    &sparse::transpose(a)?,
                    &conjugate,
                )?)?
            }
        };
        Ok(([p, r], Some(aggregates)))
    }
}

/// The hierarchy of `a`, from these near-null-space vectors or else from those of the options.
pub fn build<S: Space, T: Scalar, I: Index>(
    options: &AmgOptions<'_, S, T, I>,
    a: CrsRef<'_, S, T, I>,
    modes: Option<Modes<S, T>>,
) -> Result<Amg<S, T, I>> {
    /// Where coarsening ends early, a matrix of up to so many rows is still inverted.
    const MOST_INVERTED: usize = 400;
    let (guard, space) = (Guard::new(NAME, a.shape())?, a.space());
    let is_hermitian = options.is_hermitian.map_or_else(|| is_nearly_hermitian(a), Ok)?;
    let cycle = CycleSettings {
        kind: options.cycle,
        steps: options.steps.unwrap_or(if options.smoother.is_some() { 1 } else { 2 }),
        is_hermitian,
    };
    let modes = modes.map_or_else(|| Modes::given(space, a.rows(), options), Ok)?;
    let mut coarsening = Coarsening { options, is_hermitian, modes };
    let (mut levels, mut work, mut a) =
        (Vec::new(), Vec::new(), Snapshot::planned(a.try_clone()?)?);
    loop {
        let (depth, matrix, n) = (levels.len(), a.matrix().view(), a.matrix().rows());
        let (own_work, mut polynomial) = (
            work.push_mut(LevelWork::new(space, n)?),
            Polynomial::new(space, n, smoothing_ratio(cycle.steps))?,
        );
        polynomial
            .refresh(NAME, &a, is_hermitian, &mut own_work.smoothing)
            .map_err(|error| on_level(depth, error))?;
        let smoother = |polynomial| match &options.smoother {
            Some(build) => {
                build(matrix).map(Smoother::Given).map_err(|error| on_level(depth, error))
            }
            None => Ok(Smoother::Chebyshev(polynomial)),
        };

        let null_vectors = if n <= MOST_INVERTED.max(options.coarsest_rows) {
            Some(coarsening.modes.null_vectors()?)
        } else {
            None
        };
        let goes_on = n > options.coarsest_rows && depth + 1 < options.max_levels;
        let transfers =
            goes_on.then(|| coarsening.transfers(depth, matrix, &polynomial)).transpose()?;
        let Some(([p, r], aggregates)) = transfers.filter(|([p, _], _)| (1..n).contains(&p.cols()))
        else {
            let (coarsest, smoother) = match (&options.coarse_solver, null_vectors) {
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
            levels.push(Level { a, smoother, transfer: None });
            return Ok(Amg { guard, cycle, levels, coarsest, work: Mutex::new(work) });
        };

        let mut coarse = galerkin(Op::Plain, &r, matrix, &p)?;
        mend_diagonal(&mut coarse, &r, a.matrix())?;
        own_work.reach(cycle.kind, coarse.rows())?;
        let kept = |matrix| Snapshot::planned_if(options.plans_all_levels, matrix);
        let (smoother, prolongator, restrictor) = (smoother(polynomial)?, kept(p)?, kept(r)?);
        let transfer = Some(Transfer { prolongator, restrictor, aggregates, galerkin: None });
        levels.push(Level { a: std::mem::replace(&mut a, kept(coarse)?), smoother, transfer });
    }
}
