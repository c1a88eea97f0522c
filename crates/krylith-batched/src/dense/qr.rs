//! QR of each problem, and least squares.

use krylith_core::{Op, Real, Result, Scalar, Space, ensure, kernel};

use super::{Pivoting, copy};
use crate::algorithms::elements::{self, conclude, require_finite};
use crate::algorithms::qr;
use crate::engine::crew::{Crews, crew_of, sync};
use crate::engine::panel::{block, set};
use crate::engine::stack::{Stack, panel_of};
use crate::status::{report, reported};
use crate::{Batch, Statuses};

const FACTORISE: u32 = 0;
const APPLY: u32 = 1;
const SOLVE: u32 = 2;

#[kernel]
fn batched_qr<T: Scalar>(
    item: usize,
    crews: Crews,
    task: u32,
    op: [bool; 2],
    [a, taus, b, x]: [Stack<T>; 4],
    pivots: Stack<i32>,
    statuses: Stack<u32>,
) {
    let (problem, crew) = crew_of(item, crews);
    let (a, taus, pivots) =
        (panel_of(a, problem), panel_of(taus, problem), panel_of(pivots, problem));
    let (b, x) = (panel_of(b, problem), panel_of(x, problem));
    // SAFETY: see the parent module.
    unsafe {
        if task == FACTORISE {
            report(crew, statuses, problem, qr::factorise(crew, a, taus, pivots));
        } else if task == APPLY {
            qr::apply_q(crew, op, a, taus, b);
        } else {
            let codes = qr::solve(crew, reported(statuses, problem), [a, taus, b], pivots);
            elements::copy(crew, false, block(b, [0, 0], [x.rows, x.cols]), x);
            report(crew, statuses, problem, codes);
        }
    }
}

/// Tests the factors for rank deficiency. It is a separate kernel so that the factorisation keeps
/// its registers.
#[kernel]
fn batched_qr_condition<T: Scalar>(
    item: usize,
    crews: Crews,
    [a, work]: [Stack<T>; 2],
    statuses: Stack<u32>,
) {
    let (problem, crew) = crew_of(item, crews);
    let (a, work) = (panel_of(a, problem), panel_of(work, problem));
    // SAFETY: see the parent module.
    unsafe {
        let codes = qr::require_independent(crew, reported(statuses, problem), a, work);
        sync(crew);
        report(crew, statuses, problem, codes);
    }
}

/// `A·P = Q·R` of each problem, of any shape.
///
/// ```
/// use krylith::batched::{Batch, Pivoting, Qr};
/// use krylith::prelude::*;
///
/// let space = Threads::new()?;
/// let qr = Qr::new(Pivoting::None, &Batch::from_slice(&space, 1, (2, 1), &[1.0, 1.0])?)?;
/// let mut mean = Batch::zeros(&space, 1, (1, 1))?;
/// let statuses = qr.solve(&Batch::from_slice(&space, 1, (2, 1), &[2.0f64, 4.0])?, &mut mean)?;
/// statuses.check()?;
/// assert!((mean.to_vec()?[0] - 3.0).abs() < 1e-14);
/// # Ok::<(), krylith::Error>(())
/// ```
#[derive(Debug)]
pub struct Qr<S: Space, T: Scalar> {
    factors: Batch<S, T>,
    taus: Batch<S, T>,
    pivots: Batch<S, i32>,
    statuses: Statuses<S>,
}

impl<S: Space, T: Scalar> Qr<S, T> {
    /// Factorises a copy.
    pub fn new(pivoting: Pivoting, a: &Batch<S, T>) -> Result<Self> {
        let steps = a.rows().min(a.cols());
        let mut qr = Self {
            factors: a.companion(a.shape())?,
            taus: a.companion((steps, 1))?,
            pivots: pivoting.pivots(a, steps)?,
            statuses: Statuses::new("qr", a.space(), a.count())?,
        };
        qr.refresh(a).map(|()| qr)
    }

    /// Factorises other matrices of the same shape, and allocates nothing.
    pub fn refresh(&mut self, a: &Batch<S, T>) -> Result<()> {
        let Self { factors, taus, pivots, statuses } = self;
        factors.ensure_partner("qr", ("A", a), factors.shape())?;
        copy(a, factors)?;
        let operands = [factors.stack_mut(), taus.stack_mut(), a.absent(), a.absent()];
        let (pivots, codes) = (pivots.stack_mut(), statuses.codes.stack_mut());
        a.launch(batched_qr(a.crews(), FACTORISE, [false; 2], operands, pivots, codes))
    }

    /// How each factorisation has ended. It fails only if it is not finite.
    pub fn statuses(&self) -> &Statuses<S> {
        &self.statuses
    }

    /// `R` on and above the diagonal, and the reflections that make `Q` below it.
    pub fn factors(&self) -> &Batch<S, T> {
        &self.factors
    }

    /// A column: step `k` exchanged column `k` with the column that element `k` names. Without
    /// pivoting it is empty.
    pub fn pivots(&self) -> &Batch<S, i32> {
        &self.pivots
    }

    /// `b = op(Q)·b`, with the whole, square `Q`.
    pub fn apply_q(&self, op: Op, b: &mut Batch<S, T>) -> Result<()> {
        let a = &self.factors;
        a.ensure_partner("apply_q", ("b", b), (a.rows(), b.cols()))?;
        let operands = [a.stack(), self.taus.stack(), b.stack_mut(), a.absent()];
        let op = [op.transposes(), op.conjugates()];
        a.launch(batched_qr(a.crews(), APPLY, op, operands, a.absent(), a.absent()))
    }

    /// The columns of `Q` for the shorter side of `A`.
    pub fn q(&self) -> Result<Batch<S, T>> {
        let a = &self.factors;
        let mut q = Batch::identity(a.space(), a.count(), (a.rows(), self.taus.rows()))?;
        self.apply_q(Op::Plain, &mut q).map(|()| q)
    }

    /// The `x` for which each `‖A·x − b‖` is least. A problem whose columns are dependent to
    /// working precision fails, and gets NaN; [`least_squares`] solves those too.
    pub fn solve(&self, b: &Batch<S, T>, x: &mut Batch<S, T>) -> Result<Statuses<S>> {
        let a = &self.factors;
        ensure!(
            a.rows() >= a.cols(),
            Shape,
            "qr solve: A is a {a:?}, which are wide; use `least_squares`"
        );
        a.ensure_partner("qr solve", ("b", b), (a.rows(), b.cols()))?;
        a.ensure_partner("qr solve", ("x", x), (a.cols(), b.cols()))?;
        let mut b = b.try_clone()?;
        let mut statuses = self.statuses.continued("qr solve")?;
        let mut work = a.companion((a.cols(), 1))?;
        let operands = [a.stack(), work.stack_mut()];
        let codes = statuses.codes.stack_mut();
        a.launch(batched_qr_condition(a.crews(), operands, codes))?;
        let operands = [a.stack(), self.taus.stack(), b.stack_mut(), x.stack_mut()];
        let pivots = self.pivots.stack();
        let codes = statuses.codes.stack_mut();
        a.launch(batched_qr(a.crews(), SOLVE, [false; 2], operands, pivots, codes))?;
        Ok(statuses)
    }
}

#[kernel]
fn batched_least_squares<T: Scalar>(
    item: usize,
    crews: Crews,
    tolerance: T::Real,
    [a, taus, b, x]: [Stack<T>; 4],
    [pivots, ranks]: [Stack<i32>; 2],
    statuses: Stack<u32>,
) {
    let (problem, crew) = crew_of(item, crews);
    let (a, taus, pivots) =
        (panel_of(a, problem), panel_of(taus, problem), panel_of(pivots, problem));
    let (b, x) = (panel_of(b, problem), panel_of(x, problem));
    // SAFETY: see the parent module.
    unsafe {
        let codes = require_finite(crew, reported(statuses, problem), b);
        let found = qr::solve_shortest(crew, tolerance, [a, taus, b, x], pivots);
        if crew.rank == 0 {
            set(panel_of(ranks, problem), 0, 0, found);
        }
        report(crew, statuses, problem, conclude(crew, codes, x));
    }
}

/// What [`least_squares`] finds.
#[derive(Debug)]
#[non_exhaustive]
pub struct LeastSquares<S: Space, T: Scalar> {
    /// The solutions. A problem that is not finite gets NaN.
    pub x: Batch<S, T>,
    /// The rank that each matrix was taken to have.
    pub ranks: Batch<S, i32>,
    /// How each problem has ended.
    pub statuses: Statuses<S>,
}

/// The shortest `x` for which each `‖A·x − b‖` is least, whatever the shape and the rank.
///
/// The rank is the number of pivots of a pivoted QR that exceed `tolerance` times the first. By
/// default that is the precision times two more than the longer side.
///
/// ```
/// use krylith::batched::{self, Batch};
/// use krylith::prelude::*;
///
/// let space = Threads::new()?;
/// let (a, b) = (Batch::from_slice(&space, 1, (2, 2), &[1.0f64; 4])?, Batch::from_slice(&space, 1, (2, 1), &[1.0, 3.0])?);
/// let found = batched::least_squares(&a, &b, None)?;
/// assert!(found.ranks.to_vec()? == [1] && found.x.to_vec()?.iter().all(|x| (x - 1.0).abs() < 1e-14));
/// # Ok::<(), krylith::Error>(())
/// ```
///
/// # Errors
///
/// `Shape` if the batches do not match. A problem that fails is not an error: it has a
/// [`Status`](crate::Status).
pub fn least_squares<S: Space, T: Scalar>(
    a: &Batch<S, T>,
    b: &Batch<S, T>,
    tolerance: Option<f64>,
) -> Result<LeastSquares<S, T>> {
    let operation = "least_squares";
    let tolerance =
        tolerance.unwrap_or(T::Real::EPSILON.to_f64() * (a.rows().max(a.cols()) + 2) as f64);
    ensure!(
        tolerance >= 0.0,
        InvalidArgument,
        "{operation}: the tolerance must not be negative or NaN, but is {tolerance}"
    );
    a.ensure_partner(operation, ("b", b), (a.rows(), b.cols()))?;
    let Qr { mut factors, mut taus, pivots, statuses } = Qr::new(Pivoting::Largest, a)?;
    let (mut b, mut x) = (b.try_clone()?, a.companion((a.cols(), b.cols()))?);
    let mut ranks = a.companion((1, 1))?;
    let mut statuses = statuses.continued(operation)?;
    let operands = [factors.stack_mut(), taus.stack_mut(), b.stack_mut(), x.stack_mut()];
    let integers = [pivots.stack(), ranks.stack_mut()];
    let codes = statuses.codes.stack_mut();
    a.launch(batched_least_squares(
        a.crews(),
        T::Real::from_f64(tolerance),
        operands,
        integers,
        codes,
    ))?;
    Ok(LeastSquares { x, ranks, statuses })
}
