//! What a batch of problems is given, and what it gives back.

use krylith_core::kernel::Value;
use krylith_core::{
    AsMatrix, AsVector, IntoTensor, Layout, MatrixRef, Real, Result, Space, Vector, VectorRef,
    bail, ensure, kernel,
};

use crate::Statuses;

/// The numbers that a right-hand side gets as its slice `p`.
#[derive(Debug)]
pub struct Parameters<'a, S: Space, R: Real>(Source<'a, S, R>);

#[derive(Debug)]
enum Source<'a, S: Space, R: Real> {
    None,
    Shared(VectorRef<'a, S, R>),
    Each(MatrixRef<'a, S, R>),
}

/// Where a problem's parameters are.
#[derive(Clone, Copy, Value)]
#[repr(C)]
pub(super) struct Rows {
    step: usize,
    len: usize,
}

#[kernel::function]
pub(super) fn range_of(rows: Rows, problem: usize) -> (usize, usize) {
    (problem * rows.step, problem * rows.step + rows.len)
}

impl<'a, S: Space, R: Real> Parameters<'a, S, R> {
    /// An empty slice.
    pub fn none() -> Self {
        Self(Source::None)
    }

    /// Parameters that all problems share.
    pub fn shared(values: &'a impl AsVector<S, R>) -> Self {
        Self(Source::Shared(values.view().local()))
    }

    /// A row for each problem. The matrix must be row-major, with no gaps.
    pub fn each(rows: &'a impl AsMatrix<S, R>) -> Self {
        Self(Source::Each(rows.view()))
    }

    /// All of them, for `count` problems. `empty` stands in for none.
    pub(super) fn flat<'b>(
        &'b self,
        operation: &str,
        count: usize,
        empty: &'b Vector<S, R>,
    ) -> Result<(VectorRef<'b, S, R>, Rows)> {
        match self.0 {
            Source::None => Ok((empty.view(), Rows { step: 0, len: 0 })),
            Source::Shared(values) => Ok((values, Rows { step: 0, len: values.len() })),
            Source::Each(matrix) => {
                let (rows, len) = matrix.shape();
                ensure!(
                    rows == count,
                    Shape,
                    "{operation}: there are {rows} rows of parameters for {count} problems"
                );
                match matrix.into_tensor().packed(Layout::RowMajor) {
                    Some(values) => Ok((values, Rows { step: len, len })),
                    None => {
                        bail!(Shape, "{operation}: the parameters must be row-major, with no gaps")
                    }
                }
            }
        }
    }
}

/// How each problem's integration has ended. One that has failed keeps the state of its last good
/// step.
#[derive(Debug)]
#[non_exhaustive]
#[must_use = "a problem may have failed; see `statuses`"]
pub struct Integration<S: Space, R: Real> {
    /// Whether each problem has reached the final time, or why not.
    pub statuses: Statuses<S>,
    /// The time that it has reached.
    pub times: Vector<S, R>,
    /// The steps that it has tried, with those that were rejected.
    pub steps: Vector<S, u32>,
}

impl<S: Space, R: Real> Integration<S, R> {
    pub(super) fn new(operation: &'static str, space: &S, count: usize) -> Result<Self> {
        let (times, steps) = (Vector::zeros(space, count)?, Vector::zeros(space, count)?);
        Ok(Self { statuses: Statuses::new(operation, space, count)?, times, steps })
    }
}
