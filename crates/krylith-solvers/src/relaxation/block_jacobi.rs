//! The inverses of blocks on the diagonal.

use std::fmt;

use krylith_batched::small;
use krylith_core::algorithm::graphs::find;
use krylith_core::algorithm::{Capabilities, DynSpace, Retype, precompiled};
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

/// Returns the block's first row if it is singular. With the copies in the same kernel, AMD's GPUs
/// would run out of registers.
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
        let from = start.to_usize() + r * members.len();
        let to = offsets[members[r].to_usize()].to_usize();
        for c in 0..members.len() {
            // SAFETY: the rows of a block are no other block's.
            unsafe { values[to + c].write(dense[from + c]) };
        }
    }
}

/// The inverse of the matrix that is left when only the entries within each block of unknowns are
/// kept. The blocks are dense, so keep them small.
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
    body: Body<T, I>,
    blocks: CrsGraph<S, I>,
}

struct Body<T, I> {
    guard: Guard,
    blocks: CrsGraph<DynSpace, I>,
    inverse: CrsMatrix<DynSpace, T, I>,
    /// Where each block is inverted, and where that starts.
    dense: Vector<DynSpace, T>,
    starts: Vector<DynSpace, I>,
    pivots: Vector<DynSpace, i32>,
    work: Vector<DynSpace, T>,
}

#[precompiled]
impl<T: Scalar, I: Index> Body<T, I> {
    fn of_runs(a: CrsRef<'_, DynSpace, T, I>, size: usize) -> Result<Self> {
        Self::new(a, &runs_of(NAME, a.space(), a.rows(), size)?)
    }

    fn new(a: CrsRef<'_, DynSpace, T, I>, blocks: &Partition<DynSpace, I>) -> Result<Self> {
        let guard = Guard::new(NAME, a.shape())?;
        let n = a.rows();
        let len = blocks.labels().len();
        ensure!(
            n == len,
            Shape,
            "{NAME}: the matrix is {n}×{n}, but the partition is of {len} unknowns"
        );
        let indicator = blocks.indicator::<T>()?;
        let inverse = spgemm(Op::Plain, &indicator, Op::Transpose, &indicator)?;
        let space = inverse.space();
        let blocks = blocks.members()?;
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

    fn refresh(&mut self, a: CrsRef<'_, DynSpace, T, I>) -> Result<()> {
        let graph = self.inverse.graph().clone();
        self.guard.begin_refresh(graph.space(), a)?;
        let space = graph.space();
        let count = self.blocks.rows();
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

    fn multiply(
        &self,
        op: Op,
        x: VectorRef<'_, DynSpace, T>,
        y: VectorMut<'_, DynSpace, T>,
    ) -> Result<()> {
        let (x, mut y) = self.guard.operands(x, y)?;
        spmv(T::ONE, op, &self.inverse, &x, T::ZERO, &mut y)
    }
}

impl<S: Space, T: Scalar, I: Index> BlockJacobi<S, T, I> {
    /// Takes `size` neighbouring rows at a time. The last block may be smaller.
    ///
    /// # Errors
    ///
    /// `Shape` unless the matrix is square. `InvalidArgument` if `size` is zero, and `Singular` if
    /// a block is singular or not finite.
    pub fn new<'a>(a: impl Into<CrsRef<'a, S, T, I>>, size: usize) -> Result<Self> {
        let a = a.into();
        Ok(Self::on(a.space(), Body::of_runs(a.erased(), size)?))
    }

    fn on(space: &S, body: Body<T, I>) -> Self {
        Self { blocks: body.blocks.clone().retyped(space), body }
    }

    /// Takes the parts of a partition of the unknowns.
    pub fn with_blocks<'a>(
        a: impl Into<CrsRef<'a, S, T, I>>,
        blocks: &Partition<S, I>,
    ) -> Result<Self> {
        let a = a.into();
        a.space().ensure_shares_memory(blocks.labels().space(), NAME)?;
        let blocks = Partition::new(blocks.labels().erased().try_clone()?, blocks.count())?;
        Ok(Self::on(a.space(), Body::new(a.erased(), &blocks)?))
    }

    /// Inverts the same blocks of a matrix of the same shape. A singular one is an error that names
    /// its first row.
    pub fn refresh<'a>(&mut self, a: impl Into<CrsRef<'a, S, T, I>>) -> Result<()> {
        self.body.refresh(a.into().erased())
    }

    /// A row for each block, whose columns are its unknowns.
    pub fn blocks(&self) -> &CrsGraph<S, I> {
        &self.blocks
    }

    /// The inverses of the blocks, in their places.
    pub fn inverse(&self) -> CrsRef<'_, S, T, I> {
        self.body.inverse.view().retyped(self.blocks.space())
    }
}

impl<S: Space, T: Scalar, I: Index> Operator<S, T> for BlockJacobi<S, T, I> {
    fn shape(&self) -> (usize, usize) {
        self.body.guard.shape()
    }

    fn apply(&self, x: VectorRef<'_, S, T>, y: VectorMut<'_, S, T>) -> Result<()> {
        self.body.multiply(Op::Plain, x.erased(), y.erased())
    }

    fn apply_adjoint(&self, x: VectorRef<'_, S, T>, y: VectorMut<'_, S, T>) -> Result<()> {
        self.body.multiply(Op::Adjoint, x.erased(), y.erased())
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
            .field("entries", &self.inverse().nnz())
            .finish_non_exhaustive()
    }
}
