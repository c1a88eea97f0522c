//! Block compressed row storage.

use std::fmt;
use std::sync::OnceLock;

use super::offer_conversion;
use crate::algebra::plan_product;
use crate::backend::Operation;
use crate::backend::{BlockArgs, Made};
use crate::index::ensure_fits;
use crate::kernel::{Crs, Graph, Segment, Team, Unsynced, parallel_for};
use crate::sparse::build::{Rows, find, positions};
use crate::sparse::transpose::Transposition;
use crate::{
    AsVector, AsVectorMut, CrsGraph, CrsMatrix, CrsRef, Index, Result, Scalar, Space, Vector,
    VectorMut, VectorRef, bail, ensure, kernel,
};

/// A sparse matrix of dense square blocks: a [`CrsGraph`] of the blocks, and their values, each
/// block row-major. It stores one index for each block.
///
/// ```
/// use krylith::prelude::*;
///
/// let space = Threads::new()?;
/// let a: CrsMatrix<_, f64> = krylith::io::generate(&space, "poisson2d:2")?;
/// let blocks = BsrMatrix::from_crs(&a, 2)?;
/// assert_eq!(blocks.values().as_slice()[..8], [4.0, -1.0, -1.0, 4.0, -1.0, 0.0, 0.0, -1.0]);
///
/// let (x, mut y) = (Vector::filled(&space, 4, 1.0)?, Vector::zeros(&space, 4)?);
/// blocks.spmv(1.0, Op::Plain, &x, 0.0, &mut y)?;
/// assert_eq!(y.as_slice(), [2.0; 4]);
/// # Ok::<(), krylith::Error>(())
/// ```
#[doc(alias("bsr_array", "MATSEQBAIJ"))]
pub struct BsrMatrix<S, T, I = i32> {
    graph: CrsGraph<S, I>,
    order: usize,
    values: Vector<S, T>,
    transposition: OnceLock<Transposition<S, I>>,
}

#[kernel]
fn multiple<I: Index>(k: usize, own: &mut I, factor: usize, divisor: usize) {
    *own = I::from_usize(k * factor / divisor);
}

#[kernel]
fn fill_blocks<T: Scalar, I: Index>(
    team: &mut Team,
    values: &[Unsynced<T>],
    a: &Crs<T, I>,
    blocks: &Graph<I>,
    order: usize,
) {
    let i = team.index();
    let columns = blocks.columns(i / order);
    let first = blocks.start(i / order);
    team.for_each(0..a.columns(i).len(), |k| {
        let j = a.columns(i)[k].to_usize();
        let block = first + find(columns, j / order);
        // SAFETY: no two entries have one position.
        unsafe { values[(block * order + i % order) * order + j % order].write(a.values(i)[k]) };
    });
}

#[kernel]
fn measure_unblocked<I: Index>(i: usize, length: &mut I, blocks: &Graph<I>, order: usize) {
    *length = I::from_usize(blocks.columns(i / order).len() * order);
}

#[kernel]
fn unblock<T: Scalar, I: Index>(
    team: &mut Team,
    columns: &mut Segment<I>,
    values: &mut Segment<T>,
    blocks: &Graph<I>,
    from: &[T],
    order: usize,
) {
    let i = team.index();
    let len = columns.len();
    let of_blocks = blocks.columns(i / order);
    let first = blocks.start(i / order);
    team.update(0..len, columns, |k, column| {
        *column = I::from_usize(of_blocks[k / order].to_usize() * order + k % order)
    });
    team.update(0..len, values, |k, value| {
        *value = from[((first + k / order) * order + i % order) * order + k % order]
    });
}

#[kernel]
fn transpose_blocks<T: Scalar, I: Index>(
    k: usize,
    value: &mut T,
    positions: &[I],
    from: &[T],
    order: usize,
    conjugates: bool,
) {
    let (row, col) = (k / order % order, k % order);
    let image = from[(positions[k / (order * order)].to_usize() * order + col) * order + row];
    *value = if conjugates { image.conj() } else { image };
}

/// The number of values on a graph of blocks.
fn value_count<S: Space, I: Index>(graph: &CrsGraph<S, I>, order: usize) -> Result<usize> {
    ensure!(order > 0, InvalidArgument, "a block cannot have order 0");
    ensure_fits::<I>((graph.rows().saturating_mul(order), graph.cols().saturating_mul(order)), 0)?;
    match order.checked_mul(order).and_then(|area| area.checked_mul(graph.nnz())) {
        Some(count) => Ok(count),
        None => bail!(OutOfMemory, "{} blocks of order {order} do not fit in memory", graph.nnz()),
    }
}

impl<S: Space, T: Scalar, I: Index> BsrMatrix<S, T, I> {
    /// A matrix with `order²` of `values` for each entry of `graph`.
    pub fn new(graph: CrsGraph<S, I>, order: usize, values: Vector<S, T>) -> Result<Self> {
        let needed = value_count(&graph, order)?;
        let given = values.len();
        ensure!(
            needed == given,
            Shape,
            "{} blocks of order {order} have {needed} values, not {given}",
            graph.nnz()
        );
        graph.space().backend().ensure_shares_memory(values.space().backend(), "new matrix")?;
        Ok(Self { graph, order, values, transposition: OnceLock::new() })
    }

    /// Takes over what one of `space`'s providers has made.
    pub(super) fn adopt(space: &S, order: usize, (graph, values): Made<I, T>) -> Result<Self> {
        Self::new(CrsGraph::adopt(space, graph)?, order, Vector::new(space, values))
    }

    pub(crate) fn args(&self) -> BlockArgs<'_, T, I> {
        BlockArgs { graph: self.graph.view().args(), order: self.order, values: self.values().span }
    }

    /// A matrix that stores a block of zeros for each entry of `graph`.
    pub fn zeros(graph: CrsGraph<S, I>, order: usize) -> Result<Self> {
        let values = Vector::zeros(graph.space(), value_count(&graph, order)?)?;
        Self::new(graph, order, values)
    }

    /// Every block in which `a` has an entry, filled up with zeros. `order` must divide both
    /// dimensions.
    pub fn from_crs<'a>(a: impl Into<CrsRef<'a, S, T, I>>, order: usize) -> Result<Self> {
        let a = a.into();
        let space = a.space();
        let (m, n) = a.shape();
        let label = Operation::ToBlocks.name();
        ensure!(
            order > 0 && m % order == 0 && n % order == 0,
            Shape,
            "a {m}×{n} matrix cannot be cut into blocks of order {order}"
        );
        if let Some(made) = offer_conversion(space, Operation::ToBlocks, a.nnz(), |p| {
            p.rows_to_blocks(a.args(), order)
        })? {
            return Self::adopt(space, order, made);
        }
        let multiples = |len, factor, divisor| -> Result<_> {
            let mut all = Vector::zeros(space, len)?;
            parallel_for(space, len, multiple(&mut all, factor, divisor).label(label)).map(|()| all)
        };
        // The graph of the blocks is a product: one factor joins the rows of each, and the other
        // its columns.
        // SAFETY: the first has each of its columns once, in order, and the second has one entry in
        // each row.
        let (joins_rows, joins_columns) = unsafe {
            (
                Rows::new((m / order, m), multiples(m / order + 1, order, 1)?, m)
                    .into_graph(positions(space, m)?)?,
                Rows::new((n, n / order), positions(space, n + 1)?, n)
                    .into_graph(multiples(n, 1, order)?)?,
            )
        };
        let narrow = plan_product::<S, T, I>(a.graph(), joins_columns.view())?.0;
        let mut blocks =
            Self::zeros(plan_product::<S, T, I>(joins_rows.view(), narrow.view())?.0, order)?;
        parallel_for(
            space,
            m,
            fill_blocks(&mut blocks.values, a, &blocks.graph, order).label(label),
        )?;
        Ok(blocks)
    }

    /// A copy in row storage, with every element of every block.
    pub fn to_crs(&self) -> Result<CrsMatrix<S, T, I>> {
        let space = self.space();
        let shape = self.shape();
        let label = Operation::FromBlocks.name();
        ensure_fits::<I>(shape, self.nnz())?;
        if let Some(made) = offer_conversion(space, Operation::FromBlocks, self.nnz(), |p| {
            p.blocks_to_rows(self.args())
        })? {
            return CrsMatrix::adopt(space, made);
        }
        // SAFETY: the blocks of a row come from left to right, and so do the columns in each.
        unsafe {
            let rows = Rows::measured(space, shape, |lengths| {
                parallel_for(
                    space,
                    shape.0,
                    measure_unblocked(lengths, &self.graph, self.order).label(label),
                )
            })?;
            let (mut columns, mut values) = (rows.zeros()?, rows.zeros()?);
            let copy = unblock(
                rows.cut(0, &mut columns)?,
                rows.cut(0, &mut values)?,
                &self.graph,
                &self.values,
                self.order,
            );
            parallel_for(space, shape.0, copy.label(label))?;
            rows.into_matrix(columns, values)
        }
    }

    /// `Aᵀ`. Products with dense operands take an `Op`, and need no such copy.
    pub fn transpose(&self) -> Result<Self> {
        self.transposed(false)
    }

    /// `Aᴴ`, the conjugate transpose.
    pub fn adjoint(&self) -> Result<Self> {
        self.transposed(true)
    }

    fn transposed(&self, conjugates: bool) -> Result<Self> {
        let Transposition { graph, positions } = self.transposition()?;
        let order = self.order;
        let mut result = Self::zeros(graph.clone(), order)?;
        let copy =
            transpose_blocks(&mut result.values, positions, self.values(), order, conjugates);
        parallel_for(self.space(), self.values.len(), copy.label("block transpose"))?;
        Ok(result)
    }

    /// A copy of the values on the same, shared graph.
    pub fn try_clone(&self) -> Result<Self> {
        Self::new(self.graph.clone(), self.order, self.values.try_clone()?)
    }

    /// The graph of the blocks, and their values.
    pub fn into_parts(self) -> (CrsGraph<S, I>, Vector<S, T>) {
        (self.graph, self.values)
    }

    /// The space that holds the matrix.
    pub fn space(&self) -> &S {
        self.graph.space()
    }

    /// The number of rows of scalars.
    pub fn rows(&self) -> usize {
        self.graph.rows() * self.order
    }

    /// The number of columns of scalars.
    pub fn cols(&self) -> usize {
        self.graph.cols() * self.order
    }

    /// The numbers of rows and columns of scalars.
    pub fn shape(&self) -> (usize, usize) {
        (self.rows(), self.cols())
    }

    /// The number of stored scalars.
    pub fn nnz(&self) -> usize {
        self.values.len()
    }

    /// The rows in a block.
    pub fn block_order(&self) -> usize {
        self.order
    }

    /// Which blocks are stored.
    pub fn graph(&self) -> &CrsGraph<S, I> {
        &self.graph
    }

    /// The values, block after block.
    pub fn values(&self) -> VectorRef<'_, S, T> {
        self.values.view().local()
    }

    /// The values, mutably.
    pub fn values_mut(&mut self) -> VectorMut<'_, S, T> {
        self.values.view_mut().local()
    }

    /// A copy on another space.
    pub fn to_space<D: Space>(&self, space: &D) -> Result<BsrMatrix<D, T, I>> {
        BsrMatrix::new(self.graph.to_space(space)?, self.order, self.values.to_space(space)?)
    }

    /// The transpose of the graph, which is made on first use.
    pub(super) fn transposition(&self) -> Result<&Transposition<S, I>> {
        match self.transposition.get() {
            Some(kept) => Ok(kept),
            None => Transposition::of(self.graph.view())
                .map(|made| self.transposition.get_or_init(|| made)),
        }
    }
}

impl<S: Space, T: Scalar, I: Index> fmt::Debug for BsrMatrix<S, T, I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (rows, cols) = self.shape();
        let blocks = self.graph.nnz();
        let order = self.order;
        let space = self.space().name();
        write!(
            f,
            "BsrMatrix<{}, {}>({rows}×{cols}, {blocks} blocks of order {order}, on {space})",
            T::NAME,
            I::NAME
        )
    }
}
