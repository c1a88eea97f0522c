//! Sparse matrices from entries in any order, once or repeatedly.

mod bucket;
mod dirichlet;
mod elements;
mod on_device;
mod rows;

use std::borrow::Cow;
use std::fmt;

pub use self::dirichlet::Dirichlet;
use self::elements::first_beyond;
pub use self::elements::{ElementAssembly, VectorAssembly};
use self::rows::LooseRows;
use crate::backend::Indices;
use crate::backend::{Buffer, CrsValues, NativeOnly, alloc};
use crate::index::ensure_fits;
use crate::summation::sum_in_order;
use crate::{
    AsVector, Base, CrsGraph, CrsMatrix, Index, Result, Scalar, SourceIndex, Space, Vector, ensure,
};

/// Zero-based entries: value `k` belongs in row `rows[k]` and column `cols[k]`.
#[derive(Clone, Copy, Debug)]
#[expect(missing_docs, reason = "the type's summary describes all three")]
pub struct Triplets<'a, J, T> {
    pub rows: &'a [J],
    pub cols: &'a [J],
    pub values: &'a [T],
}

/// [`CrsMatrix::from_triplets`] for entries that lie in several arrays, as a reader leaves them.
pub fn from_triplet_blocks<S: Space, T: Scalar, I: Index, J: SourceIndex>(
    space: &S,
    shape: (usize, usize),
    blocks: &[Triplets<'_, J, T>],
) -> Result<CrsMatrix<S, T, I>> {
    for block in blocks {
        ensure_one_value_each(block.rows.len(), block.values.len())?;
    }
    let positions = blocks.iter().map(|block| (block.rows, block.cols));
    let value = |block: usize, k: usize| blocks[block].values[k];
    sum_rows(space, bucket::by_row(space.backend().team(), shape, positions, value)?)
}

/// Whether a plan leaves out what belongs to this index.
fn is_skipped<J: SourceIndex>(index: J) -> bool {
    index < J::zeroed()
}

fn ensure_one_value_each(positions: usize, values: usize) -> Result<()> {
    ensure!(positions == values, Shape, "{values} values were given for {positions} positions");
    Ok(())
}

fn sum_rows<S: Space, T: Scalar, I: Index>(
    space: &S,
    rows: LooseRows<I, T>,
) -> Result<CrsMatrix<S, T, I>> {
    let (graph, values) = rows
        .sort(space.backend().team())?
        .merge(space, |values| sum_in_order(values.iter().copied()))?;
    CrsMatrix::new(graph, Vector::from_vec(space, values)?)
}

impl<S: Space, T: Scalar, I: Index> CrsMatrix<S, T, I> {
    /// Assembles zero-based entries in any order, in parallel on the host. Values at one position
    /// are summed in the order given. To assemble one pattern many times, use an [`Assembly`].
    ///
    /// # Errors
    ///
    /// `Structure` for an index outside the shape, `Shape` if the three arrays differ in length,
    /// and `IndexOverflow` if the shape or the nonzeros do not fit `I`.
    pub fn from_triplets<J: SourceIndex>(
        space: &S,
        shape: (usize, usize),
        rows: &[J],
        cols: &[J],
        values: &[T],
    ) -> Result<Self> {
        from_triplet_blocks(space, shape, &[Triplets { rows, cols, values }])
    }

    /// Imports CSR arrays whose rows may be unsorted or repeat a column, and that count from
    /// `base`.
    ///
    /// ```
    /// use krylith::prelude::*;
    ///
    /// let (offsets, columns, values) = ([1, 3, 4], [2, 1, 2], [5.0, 4.0, 6.0]);
    /// let a: CrsMatrix<_, f64> =
    ///     CrsMatrix::from_unsorted(&Serial::new()?, (2, 2), Base::One, &offsets, &columns, &values)?;
    /// assert_eq!(a.values().as_slice(), [4.0, 5.0, 6.0]);
    /// # Ok::<(), krylith::Error>(())
    /// ```
    pub fn from_unsorted<J: SourceIndex>(
        space: &S,
        shape: (usize, usize),
        base: Base,
        offsets: &[J],
        columns: &[J],
        values: &[T],
    ) -> Result<Self> {
        ensure_one_value_each(columns.len(), values.len())?;
        let team = space.backend().team();
        sum_rows(space, LooseRows::import(team, shape, base, offsets, columns, |k| values[k])?)
    }
}

/// A pattern that remembers where each of the caller's entries went, so that new values, in the
/// caller's own order, are assembled in one parallel pass with no sorting and no allocation.
///
/// The result is bitwise identical to that of [`CrsMatrix::from_triplets`] or
/// [`CrsMatrix::from_unsorted`].
///
/// ```
/// use krylith::prelude::*;
///
/// let space = Threads::new()?;
/// let assembly: Assembly<_> = Assembly::from_triplets(&space, (2, 2), &[1, 0, 1], &[1, 0, 1])?;
/// let mut a = CrsMatrix::zeros(assembly.graph().clone())?;
/// for step in [1.0, 2.0] {
///     assembly.assemble(&VectorRef::from_slice(&space, &[step, 7.0, 0.5]), &mut a)?;
///     assert_eq!(a.get(1, 1), Some(step + 0.5));
/// }
/// # Ok::<(), krylith::Error>(())
/// ```
#[doc(alias("MatSetValuesCOO", "MatSetPreallocationCOO"))]
pub struct Assembly<S, I = i32> {
    graph: CrsGraph<S, I>,
    positions: usize,
    /// The caller's positions, grouped by the stored entry to which they contribute.
    sources: Buffer<I>,
    /// Where each group starts, or nothing if no position is repeated.
    offsets: Buffer<I>,
}

impl<S: Space, I: Index> Assembly<S, I> {
    /// Prepares for values that come in the order of these zero-based triplets. Those with a
    /// negative row or column are left out.
    pub fn from_triplets<J: SourceIndex>(
        space: &S,
        shape: (usize, usize),
        rows: &[J],
        cols: &[J],
    ) -> Result<Self> {
        // The host's code names what is wrong with bad input.
        let is_valid = || {
            rows.len() == cols.len()
                && ensure_fits::<I>(shape, rows.len()).is_ok()
                && first_beyond(rows, shape.0).or_else(|| first_beyond(cols, shape.1)).is_none()
        };
        if on_device::suits(space) && is_valid() {
            return on_device::triplets(space, shape, rows, cols);
        }
        Self::new(
            space,
            rows.len(),
            bucket::positions_by_row(space.backend().team(), shape, rows, cols)?,
        )
    }

    /// Prepares for values that come in the order of these CSR arrays, which may be unsorted or
    /// repeat a column, and count from `base`.
    pub fn from_unsorted<J: SourceIndex>(
        space: &S,
        shape: (usize, usize),
        base: Base,
        offsets: &[J],
        columns: &[J],
    ) -> Result<Self> {
        let team = space.backend().team();
        Self::new(
            space,
            columns.len(),
            LooseRows::import(team, shape, base, offsets, columns, I::from_usize)?,
        )
    }

    fn new(space: &S, positions: usize, rows: LooseRows<I, I>) -> Result<Self> {
        let backend = space.backend();
        let team = space.backend().team();
        let mut sorted = rows.sort(team)?;
        let count = sorted.len();
        // Merging the numbers 0, 1, … and keeping the first of each run leaves the runs' starts.
        let sources = sorted.replace_payload(alloc::from_fn(team, count, I::from_usize)?);
        let (graph, mut offsets) = sorted.merge(space, |numbers| numbers[0])?;
        if offsets.len() == count {
            offsets = Vec::new();
        } else {
            alloc::reserve_exact(&mut offsets, 1)?;
            offsets.push(I::from_usize(count));
        }
        let (sources, offsets) = (Cow::Owned(sources), Cow::Owned(offsets));
        Ok(Self {
            graph,
            positions,
            sources: Buffer::new(backend, sources)?,
            offsets: Buffer::new(backend, offsets)?,
        })
    }

    /// The assembled pattern.
    pub fn graph(&self) -> &CrsGraph<S, I> {
        &self.graph
    }

    /// A new matrix assembled from `values`, on this assembly's graph.
    pub fn matrix<T: Scalar>(&self, values: &impl AsVector<S, T>) -> Result<CrsMatrix<S, T, I>> {
        let mut matrix = CrsMatrix::zeros(self.graph.clone())?;
        self.assemble(values, &mut matrix)?;
        Ok(matrix)
    }

    /// Overwrites the values of `matrix`, which must share this assembly's graph: an equal copy of
    /// it is refused.
    pub fn assemble<T: Scalar>(
        &self,
        values: &impl AsVector<S, T>,
        matrix: &mut CrsMatrix<S, T, I>,
    ) -> Result<()> {
        let values = values.view();
        let backend = self.graph.space().backend();
        ensure_one_value_each(self.positions, values.len())?;
        backend.ensure_shares_memory(values.space.backend(), "assemble")?;
        ensure!(
            matrix.graph().view().stamp == self.graph.view().stamp,
            StalePlan,
            "assemble: the matrix has a different sparsity pattern; make it with this assembly's `matrix` or `graph`"
        );
        let mut output = matrix.values_mut();
        backend.dispatch::<dyn CrsValues<T>, _>(NativeOnly("assemble"), |provider| {
            let sources = Indices::new(self.offsets.span(), self.sources.span());
            provider.gather_sums(sources, values.span, output.span.reborrow())
        })
    }
}

impl<S: Space, I: Index> fmt::Debug for Assembly<S, I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Assembly")
            .field("graph", &self.graph)
            .field("positions", &self.positions)
            .finish()
    }
}
