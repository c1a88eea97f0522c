//! LU of each problem, dense or banded.

use krylith_core::{Result, Scalar, Space, ensure, kernel};

use super::condition::{ConditionEstimator, Factorisation};
use super::{Pivoting, ensure_square, in_registers};
use crate::algorithms::condition::{are_suspect, factors_of, require_pivots};
use crate::algorithms::elements::{conclude, copy, require_finite, set_diagonal};
use crate::algorithms::lu;
use crate::engine::PACK;
use crate::engine::crew::{Crews, crew_of};
use crate::engine::panel::{ALL, Band, DENSE, block, diagonal, look_ahead, rest, unbanded};
use crate::engine::stack::{Stack, panel_of};
use crate::status::{DONE, mark_suspects, report, reported};
use crate::{Batch, Statuses};

const FACTORISE: u32 = 1;
/// The factors are given, and have not been checked.
const CHECK: u32 = 2;
const SOLVE: u32 = 4;

/// Factorises each problem. First copies `source`, if there is one. A factorisation leaves its
/// suspect problems marked, for a [`ConditionEstimator`].
#[kernel]
fn batched_lu<T: Scalar>(
    item: usize,
    crews: Crews,
    tasks: u32,
    band: Band,
    [source, a, b]: [Stack<T>; 3],
    pivots: Stack<i32>,
    statuses: Stack<u32>,
) {
    let (problem, crew) = crew_of(item, crews);
    let (stored, b, pivots) =
        (panel_of(a, problem), panel_of(b, problem), panel_of(pivots, problem));
    let a = if band.lower == ALL { stored } else { unbanded(stored, band.lower) };
    // SAFETY: see the parent module.
    unsafe {
        if source.rows > 0 {
            copy(
                crew,
                false,
                panel_of(source, problem),
                block(stored, [0, 0], [source.rows, source.cols]),
            );
            set_diagonal(crew, T::ZERO, rest(stored, 0, source.cols));
        }
        let (mut codes, suspects) = if tasks & (FACTORISE | CHECK) != 0 {
            let finite = if tasks & FACTORISE != 0 {
                lu::factorise(crew, band, a, pivots)
            } else {
                require_finite(crew, [DONE; PACK], diagonal(a))
            };
            let factors = factors_of(crew, false, band, a, pivots);
            let suspects = are_suspect(factors);
            (require_pivots(finite, suspects, factors), suspects)
        } else {
            (reported(statuses, problem), [false; PACK])
        };
        if tasks & SOLVE != 0 {
            for i in 0..b.rows {
                look_ahead(b, i);
            }
            lu::solve(crew, band, a, pivots, b);
            codes = conclude(crew, codes, b);
        }
        report(crew, statuses, problem, mark_suspects(codes, suspects));
    }
}

#[kernel]
fn batched_inverse<T: Scalar>(
    item: usize,
    crews: Crews,
    a: Stack<T>,
    work: Stack<T>,
    pivots: Stack<i32>,
    statuses: Stack<u32>,
) {
    let (problem, crew) = crew_of(item, crews);
    // SAFETY: see the parent module.
    unsafe {
        let a = panel_of(a, problem);
        let codes = reported(statuses, problem);
        lu::invert(crew, a, panel_of(pivots, problem), panel_of(work, problem));
        report(crew, statuses, problem, conclude(crew, codes, a));
    }
}

/// Overwrites each `b` with the solution of `A·x = b`, and `a` with its factors, in one pass over
/// memory. A problem that fails gets NaN.
///
/// ```
/// use krylith::batched::{self, Batch, Pivoting, Status};
/// use krylith::prelude::*;
///
/// let space = Threads::new()?;
/// let mut a = Batch::from_slice(&space, 2, (2, 2), &[0.0, 2.0, 4.0, 0.0, 1.0, 1.0, 1.0, 1.0])?;
/// let mut b = Batch::from_fn(&space, 2, (2, 1), |_, _, _| 8.0)?;
/// let statuses = batched::solve_in_place(Pivoting::Largest, &mut a, &mut b)?;
/// assert_eq!(statuses.to_vec()?, [Status::Done, Status::Singular { column: 1 }]);
/// assert_eq!(b.to_vec()?[..2], [2.0, 4.0]);
/// # Ok::<(), krylith::Error>(())
/// ```
///
/// # Errors
///
/// `Shape` if the batches do not match. A problem that fails is not an error: it has a
/// [`Status`](crate::Status).
pub fn solve_in_place<S: Space, T: Scalar>(
    pivoting: Pivoting,
    a: &mut Batch<S, T>,
    b: &mut Batch<S, T>,
) -> Result<Statuses<S>> {
    ensure_square("solve", a)?;
    a.ensure_partner("solve", ("b", b), (a.rows(), b.cols()))?;
    let mut pivots = pivoting.pivots(a, a.rows())?;
    let mut statuses = Statuses::new("solve", a.space(), a.count())?;
    let task = if in_registers::eliminate(None, a, &mut pivots)? { CHECK } else { FACTORISE };
    let operands = [a.absent(), a.stack_mut(), b.stack_mut()];
    let codes = statuses.codes.stack_mut();
    a.launch(batched_lu(a.crews(), task | SOLVE, DENSE, operands, pivots.stack_mut(), codes))?;
    if statuses.may_have_suspects() {
        let factorisation = Factorisation::Lu { band: DENSE, pivots: &pivots };
        ConditionEstimator::new(a)?.judge(factorisation, a, Some(b), &mut statuses)?;
    }
    Ok(statuses)
}

/// `P·A = L·U` of each problem.
///
/// ```
/// use krylith::batched::{Batch, Lu, Pivoting};
/// use krylith::prelude::*;
///
/// // A thousand lines of 50 points: each row has the entries left of, on and right of the diagonal.
/// let space = Threads::new()?;
/// let lines = Batch::from_fn(&space, 1000, (50, 3), |_, _, k| [-1.0, 3.0, -1.0][k])?;
/// let lu = Lu::banded(Pivoting::None, &lines, 1)?;
/// let mut x = Batch::from_fn(&space, 1000, (50, 1), |_, _, _| 1.0f64)?;
/// lu.solve_in_place(&mut x)?.check()?;
/// assert!((x.to_vec()?[25] - 1.0).abs() < 1e-9);
/// # Ok::<(), krylith::Error>(())
/// ```
#[derive(Debug)]
pub struct Lu<S: Space, T: Scalar> {
    factors: Batch<S, T>,
    pivots: Batch<S, i32>,
    statuses: Statuses<S>,
    estimator: ConditionEstimator<S, T>,
    band: Band,
    /// The columns of the matrices as they are given, which for a band are its diagonals.
    cols: usize,
}

impl<S: Space, T: Scalar> Lu<S, T> {
    /// Factorises a copy of square matrices.
    pub fn new(pivoting: Pivoting, a: &Batch<S, T>) -> Result<Self> {
        ensure_square("lu", a)?;
        Self::with_room(pivoting, a, DENSE, a.cols())
    }

    /// Factorises band matrices with `lower` diagonals below the main one, such as tridiagonal
    /// ones. Element `(i, k)` of `diagonals` is `A[i, i + k − lower]`, and is ignored if that is
    /// outside the matrix.
    pub fn banded(pivoting: Pivoting, diagonals: &Batch<S, T>, lower: usize) -> Result<Self> {
        let given = diagonals.cols();
        ensure!(
            lower < given,
            Shape,
            "lu: of {given} diagonals, {lower} cannot be below the main one"
        );
        let stored = given + if pivoting == Pivoting::None { 0 } else { lower };
        Self::with_room(pivoting, diagonals, Band { lower, upper: stored - lower - 1 }, stored)
    }

    fn with_room(pivoting: Pivoting, a: &Batch<S, T>, band: Band, stored: usize) -> Result<Self> {
        let factors = a.companion((a.rows(), stored))?;
        let pivots = pivoting.pivots(a, a.rows())?;
        let statuses = Statuses::new("lu", a.space(), a.count())?;
        let estimator = ConditionEstimator::new(a)?;
        let mut lu = Self { factors, pivots, statuses, estimator, band, cols: a.cols() };
        lu.refresh(a).map(|()| lu)
    }

    /// Factorises other matrices of the same form, and allocates nothing.
    pub fn refresh(&mut self, a: &Batch<S, T>) -> Result<()> {
        let Self { factors, pivots, statuses, estimator, band, cols } = self;
        factors.ensure_partner("lu", ("A", a), (factors.rows(), *cols))?;
        let is_done = band.lower == ALL && in_registers::eliminate(Some(a), factors, pivots)?;
        let (task, source) = if is_done { (CHECK, a.absent()) } else { (FACTORISE, a.stack()) };
        let operands = [source, factors.stack_mut(), a.absent()];
        let codes = statuses.codes.stack_mut();
        factors.launch(batched_lu(
            factors.crews(),
            task,
            *band,
            operands,
            pivots.stack_mut(),
            codes,
        ))?;
        estimator.judge(Factorisation::Lu { band: *band, pivots }, factors, None, statuses)
    }

    /// How each factorisation has ended. A solve repeats any failure.
    pub fn statuses(&self) -> &Statuses<S> {
        &self.statuses
    }

    /// `L` below the diagonal, without its ones, and `U`. A band's are stored as it was, with any
    /// fill in further columns.
    pub fn factors(&self) -> &Batch<S, T> {
        &self.factors
    }

    /// A column: step `k` exchanged row `k` with the row that element `k` names. Without pivoting
    /// it is empty.
    pub fn pivots(&self) -> &Batch<S, i32> {
        &self.pivots
    }

    /// Overwrites each `b`, of any number of columns, with `A⁻¹·b`. A problem that fails gets NaN.
    pub fn solve_in_place(&self, b: &mut Batch<S, T>) -> Result<Statuses<S>> {
        let a = &self.factors;
        a.ensure_partner("lu solve", ("b", b), (a.rows(), b.cols()))?;
        let mut statuses = self.statuses.continued("lu solve")?;
        let operands = [a.absent(), a.stack(), b.stack_mut()];
        let codes = statuses.codes.stack_mut();
        a.launch(batched_lu(a.crews(), SOLVE, self.band, operands, self.pivots.stack(), codes))?;
        Ok(statuses)
    }

    /// Each `A⁻¹`, as a dense matrix. A problem that fails gets NaN.
    pub fn inverse(&self) -> Result<(Batch<S, T>, Statuses<S>)> {
        let n = self.factors.rows();
        if self.band.lower != ALL {
            let mut x = Batch::identity(self.factors.space(), self.factors.count(), (n, n))?;
            return self.solve_in_place(&mut x).map(|statuses| (x, statuses));
        }
        let mut x = self.factors.try_clone()?;
        let mut work = self.factors.companion((n, 1))?;
        let mut statuses = self.statuses.continued("inverse")?;
        let pivots = self.pivots.stack();
        let codes = statuses.codes.stack_mut();
        let kernel = batched_inverse(x.crews(), x.stack_mut(), work.stack_mut(), pivots, codes);
        x.launch(kernel).map(|()| (x, statuses))
    }
}
