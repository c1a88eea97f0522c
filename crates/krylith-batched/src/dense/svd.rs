//! The singular value decomposition of each problem.

use krylith_core::{Result, Scalar, Space, kernel};

use crate::algorithms::svd::decompose;
use crate::engine::crew::{Crews, crew_of};
use crate::engine::stack::{Stack, panel_of};
use crate::status::report;
use crate::{Batch, Statuses};

#[kernel]
fn batched_svd<T: Scalar>(
    item: usize,
    crews: Crews,
    [a, u, v, work]: [Stack<T>; 4],
    values: Stack<T::Real>,
    no_pivots: Stack<i32>,
    statuses: Stack<u32>,
) {
    let (problem, crew) = crew_of(item, crews);
    let panels =
        [panel_of(a, problem), panel_of(u, problem), panel_of(v, problem), panel_of(work, problem)];
    // SAFETY: see the parent module.
    unsafe {
        let codes =
            decompose(crew, panels, panel_of(values, problem), panel_of(no_pivots, problem));
        report(crew, statuses, problem, codes);
    }
}

/// `A = U·diag(values)·Vᴴ` of each problem, with a value for its shorter side. A problem that fails
/// gets NaN.
///
/// ```
/// use krylith::batched::{Batch, Svd};
/// use krylith::prelude::*;
///
/// let space = Threads::new()?;
/// let svd = Svd::new(&Batch::from_slice(&space, 1, (2, 2), &[0.0, -1.0, 4.0, 0.0])?)?;
/// svd.statuses.check()?;
/// assert_eq!(svd.values.to_vec()?, [4.0, 1.0]);
/// # Ok::<(), krylith::Error>(())
/// ```
#[derive(Debug)]
#[non_exhaustive]
pub struct Svd<S: Space, T: Scalar> {
    /// The left singular vectors, as orthonormal columns.
    pub u: Batch<S, T>,
    /// The singular values, as a column that falls.
    pub values: Batch<S, T::Real>,
    /// The right singular vectors, as orthonormal columns.
    pub v: Batch<S, T>,
    /// How each problem has ended.
    pub statuses: Statuses<S>,
}

impl<S: Space, T: Scalar> Svd<S, T> {
    /// Decomposes a copy.
    pub fn new(a: &Batch<S, T>) -> Result<Self> {
        Self::with_vectors_of(a, a.shape())
    }

    fn with_vectors_of(a: &Batch<S, T>, (left, right): (usize, usize)) -> Result<Self> {
        let k = a.rows().min(a.cols());
        let mut copy = a.try_clone()?;
        let mut work = a.companion((k, 1))?;
        let (mut u, mut v) = (a.companion((left, k))?, a.companion((right, k))?);
        let mut values = a.companion((k, 1))?;
        let mut statuses = Statuses::new("svd", a.space(), a.count())?;
        let operands = [&mut copy, &mut u, &mut v, &mut work].map(Batch::stack_mut);
        let codes = statuses.codes.stack_mut();
        a.launch(batched_svd(a.crews(), operands, values.stack_mut(), a.absent(), codes))?;
        Ok(Self { u, values, v, statuses })
    }
}

/// The values of [`Svd`] alone. Its `u` and `v` have no rows.
pub fn singular_values<S: Space, T: Scalar>(a: &Batch<S, T>) -> Result<Svd<S, T>> {
    Svd::with_vectors_of(a, (0, 0))
}
