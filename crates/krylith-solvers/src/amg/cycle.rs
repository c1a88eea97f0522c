//! The cycles.

use krylith_core::algorithm::DynSpace;
use krylith_core::{
    AsVector, AsVectorMut, Index, Real, Result, Scalar, Vector, VectorMut, VectorRef, blas1,
};

use super::coarsest::Coarsest;
use super::level::Levels;
use crate::relaxation::{Start, Work, work_vectors};

/// How often a level asks the next for a correction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum CycleKind {
    /// Once.
    V,
    /// Twice.
    W,
    /// Up to twice, combined as a Krylov method would (Notay and Vassilevski, 2008). It is not
    /// linear, so solvers take their flexible forms, and wait for a GPU.
    K,
}

pub(super) struct LevelWork<T> {
    pub(super) smoothing: Work<DynSpace, T>,
    /// The next level's right-hand side and solution; then, for a second visit, another solution
    /// and two products.
    coarse: Vec<Vector<DynSpace, T>>,
}

impl<T: Scalar> LevelWork<T> {
    pub(super) fn new(space: &DynSpace, rows: usize) -> Result<Self> {
        Ok(Self { smoothing: work_vectors(space, rows)?, coarse: Vec::new() })
    }

    pub(super) fn reach(&mut self, kind: CycleKind, coarse_rows: usize) -> Result<()> {
        let count = match kind {
            CycleKind::V => 2,
            CycleKind::W => 3,
            CycleKind::K => 5,
        };
        self.coarse = (0..count)
            .map(|_| Vector::zeros(self.smoothing[0].space(), coarse_rows))
            .collect::<Result<_>>()?;
        Ok(())
    }
}

#[derive(Clone, Copy)]
pub(super) struct CycleSettings {
    pub(super) kind: CycleKind,
    pub(super) steps: usize,
    pub(super) is_hermitian: bool,
}

/// The quotient, or zero if that is not finite.
fn ratio<T: Scalar>(numerator: T, denominator: T) -> T {
    Some(numerator.quotient(denominator)).filter(|ratio| ratio.is_finite()).unwrap_or(T::ZERO)
}

impl CycleSettings {
    /// Sets `x` to about `A⁻¹·b` on level `depth`. `work` is that of this level and the coarser
    /// ones.
    pub(super) fn run<T: Scalar, I: Index>(
        self,
        levels: &dyn Levels<T, I>,
        depth: usize,
        coarsest: &Coarsest<T, I>,
        work: &mut [LevelWork<T>],
        b: VectorRef<'_, DynSpace, T>,
        x: &mut VectorMut<'_, DynSpace, T>,
    ) -> Result<()> {
        let (Some(level), [LevelWork { smoothing, coarse }, deeper @ ..]) =
            (levels.at(depth), work)
        else {
            return Ok(());
        };
        level.smooth(self, (b, Start::Zero), x, smoothing)?;
        let (Some(transfer), Some(next), [r, correction, more @ ..]) =
            (&level.transfer, levels.at(depth + 1), &mut coarse[..])
        else {
            return coarsest
                .solve(b, x)
                .and_then(|()| level.smooth(self, (b, Start::Given), x, smoothing));
        };
        level.a.residual(&b, x, &mut smoothing[0])?;
        transfer.restrictor.multiply(&smoothing[0], r)?;
        let mut descend = |r: &Vector<DynSpace, T>, found: &mut Vector<DynSpace, T>| {
            self.run(levels, depth + 1, coarsest, deeper, r.view(), &mut found.view_mut())
        };
        descend(r, correction)?;
        // A second visit gains nothing from a level that is solved, and would outweigh this level
        // where the next is not much smaller.
        let next = &next.a;
        match more {
            _ if levels.at(depth + 2).is_none()
                || 2 * next.matrix().nnz() > level.a.matrix().nnz()
                    && 3 * next.matrix().rows() > level.a.matrix().rows() => {}
            [second] => {
                next.product(-T::ONE, correction, T::ONE, r)?;
                descend(r, second)?;
                blas1::axpy(T::ONE, second, correction)?;
            }
            [second, image, second_image] => {
                // Two steps of flexible CG, or else of GCR, which tests with the images.
                let dot = |v: &Vector<DynSpace, T>,
                           image: &Vector<DynSpace, T>,
                           w: &Vector<DynSpace, T>| {
                    blas1::dot(if self.is_hermitian { v } else { image }, w)
                };
                next.multiply(correction, image)?;
                let before = blas1::norm2(r)?.to_f64();
                let rho = dot(correction, image, image)?;
                let alpha = ratio(dot(correction, image, r)?, rho);
                blas1::axpy(-alpha, image, r)?;
                if blas1::norm2(r)?.to_f64() <= 0.25 * before {
                    blas1::scal(alpha, correction)?;
                } else {
                    descend(r, second)?;
                    next.multiply(second, second_image)?;
                    let gamma = dot(correction, image, second_image)?;
                    let share = ratio(gamma, rho);
                    let step = ratio(
                        dot(second, second_image, r)?,
                        dot(second, second_image, second_image)? - gamma.conj() * share,
                    );
                    blas1::axpby(step, second, alpha - step * share, correction)?;
                }
            }
            _ => {}
        }
        transfer.prolongator.product(T::ONE, correction, T::ONE, x)?;
        level.smooth(self, (b, Start::Given), x, smoothing)
    }
}
