//! The inverses of blocks on the diagonal.

use std::fmt;

use krylith_batched::small;
use krylith_core::backend::graphs::find;
use krylith_core::kernel::{Crs, Graph, Min, Segments, Unsynced, parallel_for, parallel_reduce};
use krylith_core::{
    CrsGraph, CrsMatrix, CrsRef, Index, Op, Operator, Result, Scalar, Space, Vector, VectorMut,
    VectorRef, array, ensure, kernel, spgemm, spmv,
};
use krylith_graph::Partition;

use crate::preconditioner::{Guard, refreshed_by_its_method};

const NAME: &str = "block jacobi";

#[kernel]
fn label_run<I: Index>(i: usize, label: &mut I, size: usize) {
    *label = I::from_usize(i / size);
}

/// Runs of `size` rows. The last may be shorter.
pub(crate) fn runs_of<S: Space, I: Index>(
    name: &'static str,
    space: &S,
    rows: usize,
    size: usize,
) -> Result<Partition<S, I>> {
    ensure!(size > 0, InvalidArgument, "{name}: a block has at least one row");
    let mut labels = Vector::zeros(space, rows)?;
    parallel_for(space, rows, label_run(&mut labels, size).label(name))?;
    Partition::new(labels, rows.div_ceil(size))
}

#[kernel]
fn count_entries<I: Index>(block: usize, entries: &mut I, blocks: &Graph<I>) {
    let n = blocks.columns(block).len();
    *entries = I::from_usize(n * n);
}

#[kernel]
fn copy_block<T: Scalar, I: Index>(
    block: usize,
    dense: &mut [T],
    blocks: &Graph<I>,
    a: &Crs<T, I>,
) {
    let members = blocks.columns(block);
    for r in 0..members.len() {
        let (columns, entries) =
            (a.columns(members[r].to_usize()), a.values(members[r].to_usize()));
        for c in 0..members.len() {
            let place = find(columns, members[c].to_usize());
            dense[r * members.len() + c] =
                if place < columns.len() { entries[place] } else { T::ZERO };
        }
    }
}

/// Returns the block's first row if it is singular. With the copies in the same kernel, AMD's GPUs would run out of registers.
#[kernel]
fn invert_block<T: Scalar, I: Index>(
    block: usize,
    dense: &mut [T],
    pivots: &mut [i32],
    work: &mut [T],
    blocks: &Graph<I>,
) -> usize {
    if small::invert_slice(dense, pivots, work) {
        usize::MAX
    } else {
        blocks.columns(block)[0].to_usize()
    }
}

/// The rows of `values` have the block's members as their columns.
#[kernel]
fn store_block<T: Scalar, I: Index>(
    block: usize,
    start: &I,
    dense: &[T],
    values: &[Unsynced<T>],
    offsets: &[I],
    blocks: &Graph<I>,
) {
    let members = blocks.columns(block);
    for r in 0..members.len() {
        let (from, to) =
            (start.to_usize() + r * members.len(), offsets[members[r].to_usize()].to_usize());
        for c in 0..members.len() {
            // SAFETY: the rows of a block are no other block's.
            unsafe { values[to + c].write(dense[from + c]) };
        }
    }
}

/// The inverse of the matrix that is left when only the entries within each block of unknowns are kept. The blocks are dense, so keep them small.
///
/// ```
/// use krylith::BlockJacobi;
/// use krylith::prelude::*;
///
/// let space = Threads::new()?;
/// let a: CrsMatrix<_, f64> = krylith::io::generate(&space, "block27:4")?;
/// let nodes = BlockJacobi::new(&a, 3)?;
/// let aggregates = BlockJacobi::with_blocks(&a, &krylith::graph::aggregate(a.graph())?)?;
/// assert!(nodes.inverse().nnz() == 3 * a.rows() && aggregates.blocks().rows() < 64);
/// # Ok::<(), krylith::Error>(())
/// ```
#[doc(alias("PCPBJACOBI"))]
pub struct BlockJacobi<S, T, I = i32> {
    guard: Guard,
    blocks: CrsGraph<S, I>,
    inverse: CrsMatrix<S, T, I>,
    /// Where each block is inverted, and where that starts.
    dense: Vector<S, T>,
    starts: Vector<S, I>,
    pivots: Vector<S, i32>,
    work: Vector<S, T>,
}

impl<S: Space, T: Scalar, I: Index> BlockJacobi<S, T, I> {
    /// Takes `size` neighbouring rows at a time. The last block may be smaller.
    pub fn new<'a>(a: impl Into<CrsRef<'a, S, T, I>>, size: usize) -> Result<Self> {
        let a = a.into();
        Self::with_blocks(a, &runs_of(NAME, a.space(), a.rows(), size)?)
    }

    /// Takes the parts of a partition of the unknowns.
    pub fn with_blocks<'a>(
        a: impl Into<CrsRef<'a, S, T, I>>,
        blocks: &Partition<S, I>,
    ) -> Result<Self> {
        let a = a.into();
        let (guard, n, len) = (Guard::new(NAME, a.shape())?, a.rows(), blocks.labels().len());
        ensure!(
            n == len,
            Shape,
            "{NAME}: the matrix is {n}×{n}, but the partition is of {len} unknowns"
        );
        let indicator = blocks.indicator::<T>()?;
        let inverse = spgemm(Op::Plain, &indicator, Op::Transpose, &indicator)?;
        let (space, blocks) = (inverse.space(), blocks.members()?);
        let mut starts = Vector::zeros(space, blocks.rows() + 1)?;
        parallel_for(space, blocks.rows(), count_entries(&mut starts, &blocks).label(NAME))?;
        array::exclusive_scan(&mut starts)?;
        let mut made = Self {
            guard,
            blocks,
            dense: Vector::zeros(space, inverse.nnz())?,
            starts,
            pivots: Vector::zeros(space, n)?,
            work: Vector::zeros(space, n)?,
            inverse,
        };
        made.refresh(a).map(|()| made)
    }

    /// Inverts the same blocks of a matrix of the same shape. A singular one is an error that names its first row.
    pub fn refresh<'a>(&mut self, a: impl Into<CrsRef<'a, S, T, I>>) -> Result<()> {
        let (a, graph) = (a.into(), self.inverse.graph().clone());
        self.guard.begin_refresh(graph.space(), a)?;
        let (space, count) = (graph.space(), self.blocks.rows());
        parallel_for(
            space,
            count,
            copy_block(Segments::new(&self.starts, &mut self.dense)?, &self.blocks, a).label(NAME),
        )?;
        let invert = invert_block(
            Segments::new(&self.starts, &mut self.dense)?,
            Segments::like_rows(&self.blocks, &mut self.pivots)?,
            Segments::like_rows(&self.blocks, &mut self.work)?,
            &self.blocks,
        );
        let row = parallel_reduce(space, count, Min, invert.label(NAME))?;
        ensure!(
            row == usize::MAX,
            Singular,
            "{NAME}: the block of row {row} is singular or not finite; rows start at 0"
        );
        let store = store_block(
            &self.starts,
            &self.dense,
            self.inverse.values_mut(),
            graph.offsets(),
            &self.blocks,
        );
        parallel_for(space, count, store.label(NAME))?;
        self.guard.end_refresh();
        Ok(())
    }

    /// A row for each block, whose columns are its unknowns.
    pub fn blocks(&self) -> &CrsGraph<S, I> {
        &self.blocks
    }

    /// The inverses of the blocks, in their places.
    pub fn inverse(&self) -> CrsRef<'_, S, T, I> {
        self.inverse.view()
    }

    fn multiply(&self, op: Op, x: VectorRef<'_, S, T>, y: VectorMut<'_, S, T>) -> Result<()> {
        let (x, mut y) = self.guard.operands(x, y)?;
        spmv(T::ONE, op, &self.inverse, &x, T::ZERO, &mut y)
    }
}

impl<S: Space, T: Scalar, I: Index> Operator<S, T> for BlockJacobi<S, T, I> {
    fn shape(&self) -> (usize, usize) {
        self.guard.shape()
    }

    fn apply(&self, x: VectorRef<'_, S, T>, y: VectorMut<'_, S, T>) -> Result<()> {
        self.multiply(Op::Plain, x, y)
    }

    fn apply_adjoint(&self, x: VectorRef<'_, S, T>, y: VectorMut<'_, S, T>) -> Result<()> {
        self.multiply(Op::Adjoint, x, y)
    }

    fn may_run_ahead(&self) -> bool {
        true
    }
}

refreshed_by_its_method!(BlockJacobi);

impl<S: Space, T: Scalar, I: Index> fmt::Debug for BlockJacobi<S, T, I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BlockJacobi")
            .field("blocks", &self.blocks.rows())
            .field("entries", &self.inverse.nnz())
            .finish_non_exhaustive()
    }
}
