//! Cholesky's factorisation of each problem, dense or banded.

use krylith_core::{Result, Scalar, Space, ensure, kernel};

use super::condition::{ConditionEstimator, Factorisation};
use super::{copy, ensure_square};
use crate::algorithms::cholesky;
use crate::algorithms::condition::{are_suspect, factors_of};
use crate::algorithms::elements::conclude;
use crate::engine::crew::{Crews, crew_of};
use crate::engine::panel::{ALL, Band, no_pivots, unbanded};
use crate::engine::stack::{Stack, panel_of};
use crate::status::{mark_suspects, report, reported};
use crate::{Batch, Statuses};

const FACTORISE: u32 = 0;
const SOLVE: u32 = 1;

#[kernel]
fn batched_cholesky<T: Scalar>(
    item: usize,
    crews: Crews,
    task: u32,
    width: usize,
    a: Stack<T>,
    b: Stack<T>,
    statuses: Stack<u32>,
) {
    let (problem, crew) = crew_of(item, crews);
    let (stored, b) = (panel_of(a, problem), panel_of(b, problem));
    let a = if width == ALL { stored } else { unbanded(stored, width) };
    // SAFETY: see the parent module.
    unsafe {
        if task == FACTORISE {
            let codes = cholesky::factorise(crew, width, a);
            let factors =
                factors_of(crew, true, Band { lower: width, upper: width }, a, no_pivots());
            report(crew, statuses, problem, mark_suspects(codes, are_suspect(factors)));
        } else {
            let codes = reported(statuses, problem);
            cholesky::solve(crew, width, a, b);
            report(crew, statuses, problem, conclude(crew, codes, b));
        }
    }
}

/// `A = L·Lᴴ` of each problem, which is Hermitian and positive definite. Only its lower triangle is
/// read, and the real part of its diagonal.
///
/// ```
/// use krylith::batched::{Batch, Cholesky};
/// use krylith::prelude::*;
///
/// let space = Threads::new()?;
/// let cholesky = Cholesky::new(&Batch::from_slice(&space, 1, (2, 2), &[4.0, 0.0, 2.0, 10.0])?)?;
/// assert_eq!(cholesky.factors().to_vec()?, [2.0, 0.0, 1.0, 3.0]);
/// # Ok::<(), krylith::Error>(())
/// ```
#[derive(Debug)]
pub struct Cholesky<S: Space, T: Scalar> {
    factors: Batch<S, T>,
    statuses: Statuses<S>,
    estimator: ConditionEstimator<S, T>,
    width: usize,
}

impl<S: Space, T: Scalar> Cholesky<S, T> {
    /// Factorises a copy of square matrices.
    pub fn new(a: &Batch<S, T>) -> Result<Self> {
        ensure_square("cholesky", a)?;
        Self::with_width(a, ALL)
    }

    /// Factorises band matrices, such as tridiagonal ones. Each row of `diagonals` is the part of a
    /// row of `A` that ends on the diagonal, and what would be left of the matrix is ignored.
    pub fn banded(diagonals: &Batch<S, T>) -> Result<Self> {
        ensure!(diagonals.cols() > 0, Shape, "cholesky: a band has at least its main diagonal");
        Self::with_width(diagonals, diagonals.cols() - 1)
    }

    fn with_width(a: &Batch<S, T>, width: usize) -> Result<Self> {
        let statuses = Statuses::new("cholesky", a.space(), a.count())?;
        let factors = a.companion(a.shape())?;
        let estimator = ConditionEstimator::new(a)?;
        let mut cholesky = Self { factors, statuses, estimator, width };
        cholesky.refresh(a).map(|()| cholesky)
    }

    /// Factorises other matrices of the same form, and allocates nothing.
    pub fn refresh(&mut self, a: &Batch<S, T>) -> Result<()> {
        let Self { factors, statuses, estimator, width } = self;
        factors.ensure_partner("cholesky", ("A", a), factors.shape())?;
        copy(a, factors)?;
        let codes = statuses.codes.stack_mut();
        a.launch(batched_cholesky(
            a.crews(),
            FACTORISE,
            *width,
            factors.stack_mut(),
            a.absent(),
            codes,
        ))?;
        estimator.judge(Factorisation::Cholesky { width: *width }, factors, None, statuses)
    }

    /// How each factorisation has ended. A solve repeats any failure.
    pub fn statuses(&self) -> &Statuses<S> {
        &self.statuses
    }

    /// `L`, in the place of the lower triangle. The rest is as it was given.
    pub fn factors(&self) -> &Batch<S, T> {
        &self.factors
    }

    /// Overwrites each `b`, of any number of columns, with `A⁻¹·b`. A problem that fails gets NaN.
    pub fn solve_in_place(&self, b: &mut Batch<S, T>) -> Result<Statuses<S>> {
        let a = &self.factors;
        a.ensure_partner("cholesky solve", ("b", b), (a.rows(), b.cols()))?;
        let mut statuses = self.statuses.continued("cholesky solve")?;
        let codes = statuses.codes.stack_mut();
        a.launch(batched_cholesky(a.crews(), SOLVE, self.width, a.stack(), b.stack_mut(), codes))?;
        Ok(statuses)
    }
}
