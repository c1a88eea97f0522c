//! A square sparsity pattern on the host.

use std::ops::Range;

use krylith_core::algorithm::{Capabilities, alloc};
use krylith_core::{GraphRef, Index, Result, Scalar, Space, ensure};

/// A square pattern in compressed rows. Its rows may be numbered in another order than they are
/// stored in, as a matrix's values then are too.
#[derive(Debug)]
pub struct Pattern {
    offsets: Vec<usize>,
    columns: Vec<u32>,
    /// The stored row of each number, unless it is empty.
    row_order: Vec<u32>,
    pub(crate) is_order_odd: bool,
}

/// The columns of a pattern.
pub(crate) struct Transposed {
    pub(crate) pattern: Pattern,
    /// The place of each entry among those of the rows.
    pub(crate) places: Vec<usize>,
}

impl Pattern {
    /// A copy of a square graph.
    pub fn new<S: Space, I: Index>(graph: GraphRef<'_, S, I>) -> Result<Self> {
        let (team, rows) = (graph.space().host_threads(), graph.rows());
        ensure!(rows <= i32::MAX as usize, IndexOverflow, "{rows} rows are too many to factorise");
        let [offsets, columns] = graph.to_host()?;
        Ok(Self::of_parts(
            alloc::from_fn(team, rows + 1, |i| offsets[i].to_usize())?,
            alloc::from_fn(team, graph.nnz(), |k| columns[k].to_usize() as u32)?,
        ))
    }

    fn of_parts(offsets: Vec<usize>, columns: Vec<u32>) -> Self {
        Self { offsets, columns, row_order: Vec::new(), is_order_odd: false }
    }

    /// The pattern whose row `k` is row `order[k]` of this one, for factors of the general form.
    /// They still solve with the matrix as it is stored.
    pub fn with_rows_in_order(self, order: Vec<u32>) -> Result<Self> {
        let mut sorted = alloc::collected(order.iter().copied())?;
        let mut is_order_odd = false;
        for k in 0..sorted.len() {
            while sorted[k] as usize != k {
                let home = sorted[k] as usize;
                sorted.swap(k, home);
                is_order_odd = !is_order_odd;
            }
        }
        Ok(Self { row_order: order, is_order_odd, ..self })
    }

    pub(crate) fn has_row_order(&self) -> bool {
        !self.row_order.is_empty()
    }

    /// Where a row is stored.
    #[inline]
    pub(crate) fn stored(&self, row: usize) -> usize {
        self.row_order.get(row).map_or(row, |&stored| stored as usize)
    }

    pub(crate) fn rows(&self) -> usize {
        self.offsets.len() - 1
    }

    #[inline]
    fn entries(&self, row: usize) -> Range<usize> {
        let row = self.stored(row);
        self.offsets[row]..self.offsets[row + 1]
    }

    #[inline]
    pub(crate) fn row(&self, row: usize) -> &[u32] {
        &self.columns[self.entries(row)]
    }

    /// Each column of a row, with its element of `values`.
    #[inline]
    pub(crate) fn row_with<'a, T: Copy>(
        &'a self,
        row: usize,
        values: &'a [T],
    ) -> impl Iterator<Item = (usize, T)> + 'a {
        let values = &values[self.entries(row)];
        self.row(row).iter().zip(values).map(|(&column, &value)| (column as usize, value))
    }

    /// An entry of the matrix with these `values`, which is zero unless it is stored.
    pub(crate) fn get<T: Scalar>(&self, [i, j]: [usize; 2], values: &[T]) -> T {
        let place = self.row(i).binary_search(&(j as u32));
        place.map_or(T::ZERO, |place| values[self.entries(i).start + place])
    }

    pub(crate) fn transposed(&self) -> Result<Transposed> {
        let mut counts = alloc::repeated(0, self.rows())?;
        self.columns.iter().for_each(|&column| counts[column as usize] += 1);
        let offsets = alloc::offsets(counts.iter().copied())?;
        let mut next = counts;
        next.copy_from_slice(&offsets[..self.rows()]);
        let mut columns = alloc::repeated(0, self.columns.len())?;
        let mut places = alloc::repeated(0, self.columns.len())?;
        for row in 0..self.rows() {
            for place in self.entries(row) {
                let next = &mut next[self.columns[place] as usize];
                (columns[*next], places[*next]) = (row as u32, place);
                *next += 1;
            }
        }
        Ok(Transposed { pattern: Self::of_parts(offsets, columns), places })
    }
}
