//! Smoothed aggregation over ranks (Tuminaro and Tong, 2000).
//!
//! Each rank aggregates its own nodes, and smoothing the prolongator couples them. Coarse levels
//! move to ever fewer ranks, so that aggregates can cross the old borders. From the level that is
//! on one rank, the hierarchy is an ordinary [`Amg`].

mod options;
mod setup;

use std::fmt;
use std::sync::{Mutex, PoisonError};

use krylith_core::{
    AsVector, AsVectorMut, Op, Operator, Result, Scalar, Space, Vector, VectorMut, VectorRef, blas1,
};
use krylith_solvers::Amg;
use krylith_solvers::amg_parts::{Polynomial, Smoothed, Start, Work, on_level};

pub use self::options::DistributedAmgOptions;
use crate::DistributedMatrix;
use crate::snapshot::Guard;

const NAME: &str = "amg";

/// One V cycle of algebraic multigrid on a distributed matrix. [`DistributedAmgOptions`] has the
/// options.
///
/// Applying it takes no reduction. It displays as a table of its levels.
#[doc(alias = "multigrid")]
pub struct DistributedAmg<S, T> {
    guard: Guard,
    steps: usize,
    is_hermitian: bool,
    levels: Vec<Level<S, T>>,
    /// The coarse levels, which lie on one rank. On the others this is empty.
    rest: Amg<S, T>,
    /// The rows, the entries and the ranks of every level.
    sizes: Vec<[usize; 3]>,
    work: Mutex<Vec<LevelWork<S, T>>>,
}

struct Level<S, T> {
    a: DistributedMatrix<S, T>,
    smoother: Polynomial<S, T>,
    prolongator: DistributedMatrix<S, T>,
    restrictor: DistributedMatrix<S, T>,
}

impl<S: Space, T: Scalar> Smoothed<S, T> for DistributedMatrix<S, T> {}

struct LevelWork<S, T> {
    smoothing: Work<S, T>,
    /// The next level's right-hand side and solution.
    coarse: [Vector<S, T>; 2],
}

impl<S: Space, T: Scalar> DistributedAmg<S, T> {
    /// Builds the hierarchy with the default options, which suit one unknown at each node.
    pub fn new(a: &DistributedMatrix<S, T>) -> Result<Self> {
        DistributedAmgOptions::new().build(a)
    }

    /// Takes new values on the same pattern. It keeps the prolongators and the restrictors, and
    /// computes the coarse matrices and the smoothers again.
    pub fn refresh(&mut self, a: &DistributedMatrix<S, T>) -> Result<()> {
        let space = a.space();
        self.guard.refresh(a, || {
            let mut piece = a.piece()?;
            let work = self.work.get_mut().unwrap_or_else(PoisonError::into_inner);
            for (depth, (level, work)) in self.levels.iter_mut().zip(work).enumerate() {
                (level.a, level.smoother) = setup::smoothed(
                    space,
                    &piece,
                    depth,
                    (self.steps, self.is_hermitian),
                    &mut work.smoothing,
                )
                .map_err(|error| on_level(depth, error))?;
                piece = setup::coarse_matrix(
                    &level.a,
                    [&level.restrictor.piece()?, &piece, &level.prolongator.piece()?],
                )?;
            }
            self.rest.refresh(&piece.localised(space)?.0)
        })
    }

    /// The number of levels.
    pub fn depth(&self) -> usize {
        self.sizes.len()
    }

    /// The entries of all levels' matrices, over those of the finest.
    pub fn operator_complexity(&self) -> f64 {
        self.sizes.iter().map(|size| size[1]).sum::<usize>().max(1) as f64
            / self.sizes[0][1].max(1) as f64
    }

    fn cycle(
        &self,
        levels: &[Level<S, T>],
        work: &mut [LevelWork<S, T>],
        b: VectorRef<'_, S, T>,
        mut x: VectorMut<'_, S, T>,
    ) -> Result<()> {
        let (
            [level, coarser @ ..],
            [LevelWork { smoothing, coarse: [r, correction] }, deeper @ ..],
        ) = (levels, work)
        else {
            return self.rest.apply(b, x);
        };
        let steps = (self.steps, level.smoother.smoothing_interval(self.is_hermitian));
        level.smoother.smooth(&level.a, steps, (b, Start::Zero), &mut x, smoothing)?;
        level.a.apply(x.view(), smoothing[0].view_mut())?;
        blas1::axpby(T::ONE, &b, -T::ONE, &mut smoothing[0])?;
        level.restrictor.apply(smoothing[0].view(), r.view_mut())?;
        self.cycle(coarser, deeper, r.view(), correction.view_mut())?;
        level.prolongator.spmv(T::ONE, Op::Plain, correction, T::ONE, &mut x)?;
        level.smoother.smooth(&level.a, steps, (b, Start::Given), &mut x, smoothing)
    }
}

impl<S: Space, T: Scalar> Operator<S, T> for DistributedAmg<S, T> {
    fn shape(&self) -> (usize, usize) {
        self.guard.shape()
    }

    fn apply(&self, x: VectorRef<'_, S, T>, y: VectorMut<'_, S, T>) -> Result<()> {
        self.guard.apply((x, y), |x, y| {
            self.cycle(
                &self.levels,
                &mut self.work.lock().unwrap_or_else(PoisonError::into_inner),
                x,
                y,
            )
        })
    }
}

impl<S: Space, T: Scalar> fmt::Display for DistributedAmg<S, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "level {:>13} {:>14} {:>7}", "rows", "entries", "ranks")?;
        for (depth, [rows, entries, ranks]) in self.sizes.iter().enumerate() {
            writeln!(f, "{depth:>5} {rows:>13} {entries:>14} {ranks:>7}")?;
        }
        write!(f, "V cycle, operator complexity {:.2}", self.operator_complexity())
    }
}

impl<S, T> fmt::Debug for DistributedAmg<S, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DistributedAmg")
            .field("guard", &self.guard)
            .field("depth", &self.sizes.len())
            .finish_non_exhaustive()
    }
}
