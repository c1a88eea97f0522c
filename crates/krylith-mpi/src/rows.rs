//! Sparse rows on the host, whose columns are positions: the form in which they travel.

use std::ops::Range;

use krylith_core::algorithm::alloc::collected;
use krylith_core::algorithm::{alloc, ensure_fits};
use krylith_core::{CrsMatrix, CrsRef, Result, Scalar, Space};

use crate::Distribution;
use crate::halo::{Reach, Requests};
use crate::route::Route;

/// Each row is sorted, and has no column twice.
pub(crate) struct Rows<T> {
    offsets: Vec<usize>,
    pub(crate) columns: Vec<usize>,
    pub(crate) values: Vec<T>,
}

impl<T: Scalar> Rows<T> {
    /// `entries` is a guess at their number.
    pub(crate) fn new<R: Iterator<Item = (usize, T)>>(
        entries: usize,
        rows: impl Iterator<Item = R>,
    ) -> Result<Self> {
        let mut offsets = vec![0];
        let (mut columns, mut values) =
            (alloc::with_capacity(entries)?, alloc::with_capacity(entries)?);
        for row in rows {
            let most = row.size_hint().1.unwrap_or(0);
            alloc::reserve(&mut columns, most)
                .and(alloc::reserve(&mut values, most))
                .and(alloc::reserve(&mut offsets, 1))?;
            row.for_each(|(column, value)| {
                columns.push(column);
                values.push(value);
            });
            offsets.push(columns.len());
        }
        Ok(Self { offsets, columns, values })
    }

    /// Some rows of a local matrix, whose columns are at rising positions.
    pub(crate) fn of<S: Space>(
        a: CrsRef<'_, S, T>,
        rows: Range<usize>,
        position: impl Fn(usize) -> usize,
    ) -> Result<Self> {
        let a = a.to_host()?;
        Self::new(a.nnz(), rows.map(|i| a.row(i).iter().map(|(j, value)| (position(j), value))))
    }

    pub(crate) fn len(&self) -> usize {
        self.offsets.len() - 1
    }

    fn span(&self, i: usize) -> Range<usize> {
        self.offsets[i]..self.offsets[i + 1]
    }

    pub(crate) fn row(&self, i: usize) -> impl ExactSizeIterator<Item = (usize, T)> + Clone {
        self.columns[self.span(i)].iter().copied().zip(self.values[self.span(i)].iter().copied())
    }

    /// Where an entry is among all, if it is stored.
    pub(crate) fn place(&self, i: usize, column: usize) -> Option<usize> {
        self.columns[self.span(i)].binary_search(&column).ok().map(|k| self.offsets[i] + k)
    }

    pub(crate) fn iter(
        &self,
    ) -> impl Iterator<Item = impl ExactSizeIterator<Item = (usize, T)> + Clone> {
        (0..self.len()).map(|i| self.row(i))
    }

    /// The own positions among `columns`, and the others that these rows have.
    pub(crate) fn reach(&self, columns: &Distribution) -> Result<Reach> {
        Reach::new(columns, self.columns.iter().copied())
    }

    /// Sends the rows with these numbers, and returns those that arrive.
    pub(crate) fn send(
        &self,
        route: &Route,
        rows: impl Iterator<Item = usize> + Clone,
    ) -> Result<Self> {
        let sent = collected(rows.clone().map(|i| self.span(i).len()))?;
        let received = route.send(sent.iter().copied())?;
        let route = route.of_contents(&sent, &received);
        let entries = rows.flat_map(|i| self.span(i));
        Ok(Self {
            offsets: alloc::offsets(received)?,
            columns: route.send(entries.clone().map(|k| self.columns[k]))?,
            values: route.send(entries.map(|k| self.values[k]))?,
        })
    }

    /// The other ranks' rows that were asked for. These are this rank's.
    pub(crate) fn fetch(&self, requests: &Requests) -> Result<Self> {
        self.send(&requests.route, requests.wanted.iter().map(|&i| i as usize))
    }

    /// A row for each number of `reach`: one of these, or one of the `ghosts`.
    pub(crate) fn between<'a>(
        &'a self,
        ghosts: &'a Self,
        reach: &Reach,
    ) -> impl Iterator<Item = impl Iterator<Item = (usize, T)>> {
        let below = reach.own().start;
        [(ghosts, 0..below), (self, 0..self.len()), (ghosts, below..ghosts.len())]
            .into_iter()
            .flat_map(|(rows, range)| range.map(|i| rows.row(i)))
    }
}

/// A matrix on the space, of so many columns and at most so many entries. It has the entries for
/// which `number`, which must keep their order, gives a column.
pub(crate) fn localised<S: Space, T: Scalar>(
    space: &S,
    (cols, entries): (usize, usize),
    rows: impl Iterator<Item = impl Iterator<Item = (usize, T)>>,
    number: impl Fn(usize) -> Option<usize>,
) -> Result<CrsMatrix<S, T>> {
    ensure_fits::<i32>((0, cols), entries)?;
    let mut offsets = vec![0];
    let (mut columns, mut values) =
        (alloc::with_capacity(entries)?, alloc::with_capacity(entries)?);
    for row in rows {
        for (column, value) in row.filter_map(|(position, value)| Some((number(position)?, value)))
        {
            columns.push(column as i32);
            values.push(value);
        }
        alloc::reserve(&mut offsets, 1)?;
        offsets.push(columns.len() as i32);
    }
    CrsMatrix::from_parts(space, (offsets.len() - 1, cols), offsets, columns, values)
}
