//! Vertices in numbered parts.

use std::fmt;

use krylith_core::algorithm::graphs::{ensure_within, one_entry_a_row, picked, transposed};
use krylith_core::algorithm::{Retype, ensure_fits};
use krylith_core::kernel::{Prefix, Sum, parallel_scan};
use krylith_core::{
    AsVector, CrsGraph, CrsMatrix, Index, Result, Scalar, Space, Vector, VectorRef, kernel,
};

/// A part for each vertex: its colour, aggregate, component or domain.
///
/// ```
/// use krylith::graph::Partition;
/// use krylith::prelude::*;
///
/// let space = Serial::new()?;
/// let parts = Partition::new(Vector::from_slice(&space, &[1, 0, 1])?, 2)?;
/// assert_eq!(parts.members()?.row(1), Some(&[0, 2][..]));
/// assert_eq!(parts.indicator::<f64>()?.get(2, 1), Some(1.0));
/// # Ok::<(), krylith::Error>(())
/// ```
pub struct Partition<S, I = i32> {
    /// Each is below `count`, and the index type can count both.
    labels: Vector<S, I>,
    count: usize,
}

impl<'a, S: Space, I: Index> Retype<'a> for Partition<S, I> {
    type On<D: Space> = Partition<D, I>;

    fn retyped<D: Space>(self, space: &'a D) -> Partition<D, I> {
        Partition { labels: self.labels.retyped(space), count: self.count }
    }
}

#[kernel]
fn is_own_root<I: Index>(vertex: usize, root: &I) -> I {
    if root.to_usize() == vertex { I::ONE } else { I::ZERO }
}

impl<S: Space, I: Index> Partition<S, I> {
    /// Puts vertex `i` into part `labels[i]`, which must be below `count`. A part may be empty.
    pub fn new(labels: Vector<S, I>, count: usize) -> Result<Self> {
        ensure_fits::<I>((labels.len(), count), 0)?;
        ensure_within("partition", labels.view(), (count, "parts"))?;
        Ok(Self { labels, count })
    }

    /// Each vertex names one of its part, which names itself. Parts are numbered in the order of
    /// those roots.
    pub(crate) fn from_roots(roots: &Vector<S, I>) -> Result<Self> {
        let mut numbers = roots.zeros_like()?;
        let flags = is_own_root(roots).label("number parts");
        let count =
            parallel_scan(roots.space(), roots.len(), Sum, Prefix::Exclusive, flags, &mut numbers)?;
        Ok(Self { labels: picked(numbers.view(), roots.view())?, count: count.to_usize() })
    }

    /// The number of parts.
    pub fn count(&self) -> usize {
        self.count
    }

    /// The part of each vertex.
    pub fn labels(&self) -> VectorRef<'_, S, I> {
        self.labels.view().local()
    }

    /// Turns the partition into the vector of its labels.
    pub fn into_labels(self) -> Vector<S, I> {
        self.labels
    }

    /// A row for each part, whose columns are its vertices. All its `columns()` are thus the
    /// vertices sorted by part.
    pub fn members(&self) -> Result<CrsGraph<S, I>> {
        transposed(self.membership()?.view())
    }

    /// The matrix `P` with a row for each vertex, and a one in the column of its part. `Pᵀ·A·P`
    /// merges the vertices of each part.
    pub fn indicator<T: Scalar>(&self) -> Result<CrsMatrix<S, T, I>> {
        let ones = Vector::filled(self.labels.space(), self.labels.len(), T::ONE)?;
        CrsMatrix::new(self.membership()?, ones)
    }

    fn membership(&self) -> Result<CrsGraph<S, I>> {
        // SAFETY: a partition's labels are below its count.
        unsafe { one_entry_a_row(self.labels().try_clone()?, self.count) }
    }
}

impl<S: Space, I: Index> fmt::Debug for Partition<S, I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Partition")
            .field("count", &self.count)
            .field("labels", &self.labels)
            .finish()
    }
}
