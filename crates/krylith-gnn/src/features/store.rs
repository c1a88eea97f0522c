//! What every store of features offers.

use std::sync::Arc;

use krylith_core::algorithm::{Capabilities, Work, alloc};
use krylith_core::{
    AsVector, Element, HostSpace, Index, Layout, Matrix, Result, Space, Vector, VectorRef, bail,
    ensure,
};

use crate::array::{Flat, volume};
use crate::checks::Rule;

/// A table that the host can read by rows: a row-major [`Matrix`] on a host space, a
/// [`DiskStore`](crate::DiskStore), a [`HostCache`](crate::HostCache) in front of one, or your own.
/// Many threads may read it at once.
pub trait FeatureStore<T: Element>: Sync {
    /// The numbers of rows and columns.
    fn shape(&self) -> (usize, usize);

    /// Overwrites `values` with these rows, one after another. They may repeat.
    fn read(&self, rows: &[usize], values: &mut [T]) -> Result<()>;

    /// What [`select_rows`](crate::select_rows) would give, on the space of `index`. That index
    /// visits the host.
    fn select<S: Space, I: Index>(&self, index: &impl AsVector<S, I>) -> Result<Matrix<S, T>>
    where
        Self: Sized,
    {
        let index = index.view();
        let (count, width) = self.shape();
        let rows = on_host("select", index, count)?;
        Matrix::from_vector(
            fetched(index.space(), self, &rows)?,
            (rows.len(), width),
            Layout::RowMajor,
        )
    }
}

/// A [`FeatureStore`] whose rows can be changed.
pub trait FeatureStoreMut<T: Element>: FeatureStore<T> {
    /// Overwrites these rows. Of a row that is repeated, the last values stay.
    fn write(&mut self, rows: &[usize], values: &[T]) -> Result<()>;
}

/// How a cache has done since it was made.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct CacheStatistics {
    /// The rows that it was asked for, repeats included.
    pub queries: u64,
    /// The requested rows that the cache did not have.
    pub misses: u64,
}

/// The rows that an index names among `count`, where −1 is the last.
pub(super) fn on_host<S: Space, I: Index>(
    operation: &str,
    index: VectorRef<'_, S, I>,
    count: usize,
) -> Result<Vec<usize>> {
    Rule::within(operation, count, "rows").or_from_the_end().check(index)?;
    Ok(index.to_vec()?.into_iter().map(|row| counted(row, count)).collect())
}

pub(super) fn counted<I: Index>(row: I, count: usize) -> usize {
    if row < I::ZERO { count - 1 - (!row).to_usize() } else { row.to_usize() }
}

/// Some rows of a store, on a space.
pub(super) fn fetched<S: Space, T: Element>(
    space: &S,
    store: &impl FeatureStore<T>,
    rows: &[usize],
) -> Result<Vector<S, T>> {
    let mut values =
        alloc::filled(space.host_threads(), volume(&[rows.len(), store.shape().1]), T::default())?;
    store.read(rows, &mut values)?;
    Vector::from_vec(space, values)
}

/// Refuses rows that a store lacks, and room for another number of them.
pub(super) fn ensure_request(
    (count, width): (usize, usize),
    rows: &[usize],
    len: usize,
) -> Result<()> {
    ensure!(
        volume(&[rows.len(), width]) == len,
        Shape,
        "{} rows of {width} features are not {len} values",
        rows.len()
    );
    if let Some(k) = rows.iter().position(|&row| row >= count) {
        bail!(Structure, "index {}, at position {k}, is out of range for {count} rows", rows[k]);
    }
    Ok(())
}

/// The distinct rows in rising order, and the place among them of each given one.
pub(super) fn distinct(rows: impl Iterator<Item = usize> + Clone) -> (Vec<usize>, Vec<usize>) {
    let mut distinct: Vec<_> = rows.clone().collect();
    distinct.sort_unstable();
    distinct.dedup();
    let places = rows.map(|row| distinct.partition_point(|&other| other < row)).collect();
    (distinct, places)
}

fn ensure_row_major<S: Space, T: Element>(table: &Matrix<S, T>) -> Result<()> {
    ensure!(
        table.layout() == Layout::RowMajor,
        Shape,
        "a matrix of features must be row-major; use `to_layout`"
    );
    Ok(())
}

impl<S: HostSpace, T: Element> FeatureStore<T> for Matrix<S, T> {
    fn shape(&self) -> (usize, usize) {
        self.shape()
    }

    fn read(&self, rows: &[usize], values: &mut [T]) -> Result<()> {
        const ROWS_IN_A_TASK: usize = 256;
        ensure_row_major(self).and(ensure_request(self.shape(), rows, values.len()))?;
        if values.is_empty() {
            return Ok(());
        }
        let table = Flat::of(self)?;
        let width = self.cols();
        let work = Work(values.len());
        let table = table.view().as_slice();
        let tasks = rows
            .chunks(ROWS_IN_A_TASK)
            .zip(values.chunks_mut(ROWS_IN_A_TASK.saturating_mul(width)));
        self.space().host_threads().map(tasks, work, |(rows, values)| {
            for (row, target) in rows.iter().zip(values.chunks_exact_mut(width)) {
                target.copy_from_slice(&table[row * width..][..width]);
            }
        });
        Ok(())
    }
}

impl<S: HostSpace, T: Element> FeatureStoreMut<T> for Matrix<S, T> {
    fn write(&mut self, rows: &[usize], values: &[T]) -> Result<()> {
        ensure_row_major(self).and(ensure_request(self.shape(), rows, values.len()))?;
        let width = self.cols().max(1);
        rows.iter()
            .zip(values.chunks_exact(width))
            .try_for_each(|(&row, values)| self.row_mut(row)?.copy_from_slice(values))
    }
}

macro_rules! through_references {
    ($($reference:ty),*) => {$(
        impl<T: Element, F: FeatureStore<T> + ?Sized> FeatureStore<T> for $reference where Self: Sync {
            fn shape(&self) -> (usize, usize) {
                F::shape(self)
            }

            fn read(&self, rows: &[usize], values: &mut [T]) -> Result<()> {
                F::read(self, rows, values)
            }
        }
    )*};
}

through_references!(&F, &mut F, Box<F>, Arc<F>);

impl<T: Element, F: FeatureStoreMut<T> + ?Sized> FeatureStoreMut<T> for &mut F {
    fn write(&mut self, rows: &[usize], values: &[T]) -> Result<()> {
        F::write(self, rows, values)
    }
}

impl<T: Element, F: FeatureStoreMut<T> + ?Sized> FeatureStoreMut<T> for Box<F> {
    fn write(&mut self, rows: &[usize], values: &[T]) -> Result<()> {
        F::write(self, rows, values)
    }
}
