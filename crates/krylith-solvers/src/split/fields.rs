//! Moving values between a whole problem and its fields.

use krylith_core::algorithm::graphs::find;
use krylith_core::kernel::{Crs, CrsRow, Unsynced, parallel_for};
use krylith_core::{
    CrsGraph, CrsMatrix, CrsRef, Index, Result, Scalar, Space, Vector, VectorMut, VectorRef,
    kernel, sparse,
};
use krylith_graph::Partition;

use super::NAME;

#[kernel]
fn take_elements<T: Scalar, I: Index>(_: usize, own: &mut T, unknown: &I, whole: &[T]) {
    *own = whole[unknown.to_usize()];
}

#[kernel]
fn put_elements<T: Scalar, I: Index>(_: usize, own: &T, unknown: &I, whole: &[Unsynced<T>]) {
    // SAFETY: the unknowns of a field are distinct.
    unsafe { whole[unknown.to_usize()].write(*own) };
}

#[kernel]
fn take_entries<T: Scalar, I: Index>(
    _: usize,
    row: &mut CrsRow<T, I>,
    unknown: &I,
    columns: &[I],
    a: &Crs<T, I>,
) {
    let (stored, values) = (a.columns(unknown.to_usize()), a.values(unknown.to_usize()));
    for k in 0..row.len() {
        let place = find(stored, columns[row.columns()[k].to_usize()].to_usize());
        row.values_mut()[k] = if place < stored.len() { values[place] } else { T::ZERO };
    }
}

/// The unknowns of each field, rising.
pub(super) struct Fields<S, I> {
    members: CrsGraph<S, I>,
    /// The offsets of the fields' members, on the host.
    starts: Vec<I>,
}

impl<S: Space, I: Index> Fields<S, I> {
    pub(super) fn new(partition: &Partition<S, I>) -> Result<Self> {
        let members = partition.members()?;
        Ok(Self { starts: members.offsets().to_vec()?, members })
    }

    pub(super) fn space(&self) -> &S {
        self.members.space()
    }

    pub(super) fn count(&self) -> usize {
        self.members.rows()
    }

    pub(super) fn len(&self, field: usize) -> usize {
        (self.starts[field + 1] - self.starts[field]).to_usize()
    }

    fn unknowns(&self, field: usize) -> Result<VectorRef<'_, S, I>> {
        self.members
            .columns()
            .slice(self.starts[field].to_usize()..self.starts[field + 1].to_usize())
    }

    pub(super) fn block<T: Scalar>(
        &self,
        a: CrsRef<'_, S, T, I>,
        (i, j): (usize, usize),
    ) -> Result<CrsMatrix<S, T, I>> {
        sparse::select(a, Some(self.unknowns(i)?), Some(self.unknowns(j)?))
    }

    /// Overwrites the values of what [`Self::block`] gave.
    pub(super) fn refill<T: Scalar>(
        &self,
        a: CrsRef<'_, S, T, I>,
        (i, j): (usize, usize),
        block: &mut CrsMatrix<S, T, I>,
    ) -> Result<()> {
        parallel_for(
            self.space(),
            self.len(i),
            take_entries(block, self.unknowns(i)?, self.unknowns(j)?, a).label(NAME),
        )
    }

    pub(super) fn gather<T: Scalar>(
        &self,
        field: usize,
        whole: VectorRef<'_, S, T>,
        own: &mut Vector<S, T>,
    ) -> Result<()> {
        parallel_for(
            self.space(),
            own.len(),
            take_elements(own, self.unknowns(field)?, whole).label(NAME),
        )
    }

    pub(super) fn scatter<T: Scalar>(
        &self,
        field: usize,
        own: &Vector<S, T>,
        whole: VectorMut<'_, S, T>,
    ) -> Result<()> {
        parallel_for(
            self.space(),
            own.len(),
            put_elements(own, self.unknowns(field)?, whole).label(NAME),
        )
    }
}
