//! Reading a sparse matrix row by row on the host.

use std::borrow::Cow;

use crate::{Index, Scalar};

/// The stored entries of one row, by increasing column.
#[derive(Clone, Copy, Debug)]
pub struct Row<'a, T, I = i32> {
    pub(super) columns: &'a [I],
    pub(super) values: &'a [T],
}

/// A [`Row`] whose values can be changed.
#[derive(Debug)]
pub struct RowMut<'a, T, I = i32> {
    pub(super) columns: &'a [I],
    pub(super) values: &'a mut [T],
}

impl<'a, T: Scalar, I: Index> Row<'a, T, I> {
    /// The columns.
    pub fn columns(self) -> &'a [I] {
        self.columns
    }

    /// The values.
    pub fn values(self) -> &'a [T] {
        self.values
    }

    /// The entries as `(column, value)`.
    #[inline]
    pub fn iter(self) -> impl ExactSizeIterator<Item = (usize, T)> + use<'a, T, I> {
        self.columns.iter().zip(self.values).map(|(column, &value)| (column.to_usize(), value))
    }

    /// The value in `column`, if it is stored.
    #[inline]
    pub fn get(self, column: usize) -> Option<T> {
        self.values.get(self.position(column)?).copied()
    }

    #[inline]
    pub(super) fn position(self, column: usize) -> Option<usize> {
        self.columns.binary_search_by_key(&column, |stored| stored.to_usize()).ok()
    }
}

impl<'a, T: Scalar, I: Index> RowMut<'a, T, I> {
    /// The columns.
    pub fn columns(&self) -> &'a [I] {
        self.columns
    }

    /// The values.
    pub fn values_mut(&mut self) -> &mut [T] {
        self.values
    }

    /// The entries as `(column, value)`.
    pub fn iter_mut(&mut self) -> impl ExactSizeIterator<Item = (usize, &mut T)> {
        self.columns.iter().map(|column| column.to_usize()).zip(self.values.iter_mut())
    }
}

/// A sparse matrix from any space, readable on the host.
#[derive(Debug)]
pub struct HostCrs<'a, T: Scalar, I: Index> {
    pub(super) shape: (usize, usize),
    pub(super) offsets: Cow<'a, [I]>,
    pub(super) columns: Cow<'a, [I]>,
    pub(super) values: Cow<'a, [T]>,
}

impl<T: Scalar, I: Index> HostCrs<'_, T, I> {
    /// The numbers of rows and columns.
    pub fn shape(&self) -> (usize, usize) {
        self.shape
    }

    /// The row offsets.
    pub fn offsets(&self) -> &[I] {
        &self.offsets
    }

    /// The column of each entry.
    pub fn columns(&self) -> &[I] {
        &self.columns
    }

    /// The value of each entry.
    pub fn values(&self) -> &[T] {
        &self.values
    }

    /// The number of stored entries.
    pub fn nnz(&self) -> usize {
        self.values.len()
    }

    /// Row `i`, which must exist.
    #[inline]
    pub fn row(&self, i: usize) -> Row<'_, T, I> {
        let extent = self.offsets[i].to_usize()..self.offsets[i + 1].to_usize();
        Row { columns: &self.columns[extent.clone()], values: &self.values[extent] }
    }
}
