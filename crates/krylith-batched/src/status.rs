//! How each problem has ended.

use std::fmt;

use krylith_core::algorithm::{Capabilities, span};
use krylith_core::{Error, ErrorKind, Result, Space, kernel};

use crate::Batch;
use crate::engine::PACK;
use crate::engine::crew::Crew;
use crate::engine::pack::{lane, lanes, select, set_lane};
use crate::engine::panel::{get, set};
use crate::engine::stack::{Stack, panel_of};

/// How one problem has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Status {
    /// The problem is solved.
    Done,
    /// The matrix is singular to working precision.
    Singular {
        /// The first column whose pivot is lost in rounding, or else the one with the weakest
        /// pivot. It counts from 0.
        column: usize,
    },
    /// The matrix is not positive definite, or is singular to working precision.
    NotPositiveDefinite {
        /// The first column whose pivot is not positive beyond rounding, or else the one with the
        /// weakest pivot. It counts from 0.
        column: usize,
    },
    /// The problem holds a NaN or an infinity, or its result overflows.
    NotFinite,
    /// The problem has reached its limit of iterations or of time steps.
    NotConverged,
    /// An iterative method cannot go on, though the matrix may be regular.
    Breakdown,
    /// The step that it needs is too small for the precision.
    StepTooSmall,
    /// A component that is constrained to be non-negative starts below zero.
    Negative {
        /// The first such component, from 0.
        component: usize,
    },
}

/// In a kernel a status is one of these, below its column.
pub(crate) const DONE: u32 = 0;
pub(crate) const SINGULAR: u32 = 1;
pub(crate) const INDEFINITE: u32 = 2;
pub(crate) const NOT_FINITE: u32 = 3;
pub(crate) const NOT_CONVERGED: u32 = 4;
pub(crate) const BREAKDOWN: u32 = 5;
pub(crate) const STEP_TOO_SMALL: u32 = 6;
pub(crate) const NEGATIVE: u32 = 7;
const KIND_BITS: u32 = 3;
/// A problem whose condition the next launch must estimate. No caller sees this code.
const SUSPECT: u32 = NOT_CONVERGED | 1 << KIND_BITS;

/// No batch has a matrix with more rows or columns, so a status can name any.
pub(crate) const LONGEST: usize = 1 << (u32::BITS - KIND_BITS);

impl Status {
    fn from_code(code: u32) -> Self {
        let column = (code >> KIND_BITS) as usize;
        match code % (1 << KIND_BITS) {
            DONE => Self::Done,
            SINGULAR => Self::Singular { column },
            INDEFINITE => Self::NotPositiveDefinite { column },
            NOT_CONVERGED => Self::NotConverged,
            BREAKDOWN => Self::Breakdown,
            STEP_TOO_SMALL => Self::StepTooSmall,
            NEGATIVE => Self::Negative { component: column },
            _ => Self::NotFinite,
        }
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Done => write!(f, "is done"),
            Self::Singular { column } => write!(f, "has no usable pivot in column {column}"),
            Self::NotPositiveDefinite { column } => {
                write!(f, "is not positive definite, from column {column}")
            }
            Self::NotFinite => write!(f, "holds a NaN or an infinity, or overflows"),
            Self::NotConverged => write!(f, "has not finished within its limit"),
            Self::Breakdown => write!(f, "has made its method break down"),
            Self::StepTooSmall => write!(f, "needs too small a step"),
            Self::Negative { component } => write!(f, "starts below zero in component {component}"),
        }
    }
}

/// The [`Status`] of each problem of a call. They stay on the space, and reading them waits for a
/// GPU.
#[derive(Debug)]
#[must_use = "a problem may have failed; `check` makes that an error"]
pub struct Statuses<S: Space> {
    operation: &'static str,
    pub(crate) codes: Batch<S, u32>,
}

impl<S: Space> Statuses<S> {
    pub(crate) fn new(operation: &'static str, space: &S, count: usize) -> Result<Self> {
        Ok(Self { operation, codes: Batch::zeros(space, count, (1, 1))? })
    }

    /// A copy, for a later operation to add its own failures to.
    pub(crate) fn continued(&self, operation: &'static str) -> Result<Self> {
        Ok(Self { operation, codes: self.codes.try_clone()? })
    }

    /// Whether some problem may be marked as suspect. A device is not asked, since that would wait
    /// for it.
    pub(crate) fn may_have_suspects(&self) -> bool {
        span(self.codes.elements()).host().map_or(true, |codes| codes.contains(&SUSPECT))
            || self.codes.space().is_recording()
    }

    /// The status of each problem, in order.
    pub fn to_vec(&self) -> Result<Vec<Status>> {
        Ok(self.codes.to_vec()?.into_iter().map(Status::from_code).collect())
    }

    /// The problems that are not done, with their numbers.
    pub fn failures(&self) -> Result<Vec<(usize, Status)>> {
        let failed = self.codes.to_vec()?.into_iter().enumerate().filter(|&(_, code)| code != DONE);
        Ok(failed.map(|(problem, code)| (problem, Status::from_code(code))).collect())
    }

    /// An error unless every problem is done. It describes the first that is not.
    pub fn check(&self) -> Result<()> {
        let operation = self.operation;
        let failures = self.failures()?;
        let count = self.codes.count();
        let Some(&(problem, status)) = failures.first() else { return Ok(()) };
        let kind = match status {
            Status::Singular { .. } | Status::NotPositiveDefinite { .. } => ErrorKind::Singular,
            Status::NotFinite | Status::Negative { .. } => ErrorKind::InvalidArgument,
            _ => ErrorKind::NotConverged,
        };
        let failed = failures.len();
        Err(Error::new(
            kind,
            format!("{operation}: problem {problem} {status}; {failed} of {count} have failed"),
        ))
    }
}

#[kernel::function]
pub(crate) fn at_column(kind: u32, column: usize) -> u32 {
    kind | (column as u32) << KIND_BITS
}

/// Gives `code` to each problem that has not `passed`, and has not failed before.
#[kernel::function]
pub(crate) fn require<const W: usize>(so_far: [u32; W], passed: [bool; W], code: u32) -> [u32; W] {
    let mut codes = so_far;
    for k in 0..lanes::<W>() {
        let old = lane(&codes, k);
        set_lane(&mut codes, k, if (old != DONE) | lane(&passed, k) { old } else { code });
    }
    codes
}

#[kernel::function]
pub(crate) fn have_failed<const W: usize>(codes: [u32; W]) -> [bool; W] {
    let mut mask = [false; W];
    for k in 0..lanes::<W>() {
        set_lane(&mut mask, k, lane(&codes, k) != DONE);
    }
    mask
}

/// Marks each of the `suspects` that has not failed.
#[kernel::function]
pub(crate) fn mark_suspects<const W: usize>(codes: [u32; W], suspects: [bool; W]) -> [u32; W] {
    require(codes, select(suspects, [false; W], [true; W]), SUSPECT)
}

#[kernel::function]
pub(crate) fn are_marked_suspect<const W: usize>(codes: [u32; W]) -> [bool; W] {
    let mut mask = [false; W];
    for k in 0..lanes::<W>() {
        set_lane(&mut mask, k, lane(&codes, k) == SUSPECT);
    }
    mask
}

/// # Safety
///
/// The stack must be that of some [`Statuses`], and these its problems.
#[kernel::function]
pub(crate) unsafe fn report(crew: Crew, statuses: Stack<u32>, problem: usize, codes: [u32; PACK]) {
    if crew.rank == 0 {
        // SAFETY: the caller's promise.
        unsafe { set(panel_of(statuses, problem), 0, 0, codes) };
    }
}

/// What has been reported so far. The crew must [`sync`](crate::engine::crew::sync) before it
/// reports again.
///
/// # Safety
///
/// As for [`report`].
#[kernel::function]
pub(crate) unsafe fn reported(statuses: Stack<u32>, problem: usize) -> [u32; PACK] {
    // SAFETY: the caller's promise.
    unsafe { get(panel_of(statuses, problem), 0, 0) }
}
