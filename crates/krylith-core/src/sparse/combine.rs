//! Matrices made of others: diagonals, stacks and Kronecker products.

use super::build::{Rows, one_entry_a_row, positions};
use crate::index::ensure_fits;
use crate::kernel::{Crs, Graph, Segment, Team, parallel_for};
use crate::{
    AsVector, CrsMatrix, CrsRef, Index, Result, Scalar, Space, Vector, bail, ensure, kernel,
};

/// The square matrix with `diagonal` on its diagonal. [`CrsMatrix::diagonal`] goes the other way.
pub fn from_diagonal<S: Space, T: Scalar, I: Index>(
    diagonal: &impl AsVector<S, T>,
) -> Result<CrsMatrix<S, T, I>> {
    let diagonal = diagonal.view().local();
    let space = diagonal.space;
    let n = diagonal.len();
    ensure_fits::<I>((n, n), n)?;
    // SAFETY: row `i` is entry `i`, in column `i`.
    let graph = unsafe { one_entry_a_row(positions(space, n)?, n)? };
    CrsMatrix::new(graph, diagonal.try_clone()?)
}

/// The identity of order `n`.
pub fn identity<S: Space, T: Scalar, I: Index>(space: &S, n: usize) -> Result<CrsMatrix<S, T, I>> {
    ensure_fits::<I>((n, n), n)?;
    from_diagonal(&Vector::filled(space, n, T::ONE)?)
}

#[kernel]
fn lengthen<I: Index>(i: usize, length: &mut I, block: &Graph<I>) {
    *length += I::from_usize(block.columns(i).len());
}

/// Puts a block's row behind the `filled` entries that its row of the stack has so far.
#[kernel]
fn append<T: Scalar, I: Index>(
    team: &mut Team,
    columns: &mut Segment<I>,
    values: &mut Segment<T>,
    filled: &mut I,
    block: &Crs<T, I>,
    first_column: I,
) {
    let (from_columns, from_values) = (block.columns(team.index()), block.values(team.index()));
    let start = filled.to_usize();
    let end = filled.to_usize() + from_columns.len();
    team.update(start..end, columns, |k, column| *column = first_column + from_columns[k - start]);
    team.update(start..end, values, |k, value| *value = from_values[k - start]);
    *filled = I::from_usize(end);
}

/// Where each of `count` rows or columns of blocks starts, and then where the last ends.
/// `size(k, other)` is that of a block in the `k`th.
fn starts(
    (count, what): (usize, &str),
    others: usize,
    size: impl Fn(usize, usize) -> Option<(usize, (usize, usize))>,
) -> Result<Vec<usize>> {
    let mut starts = vec![0usize];
    for k in 0..count {
        let mut sizes = (0..others).filter_map(|other| size(k, other));
        let Some((size, (m, n))) = sizes.next() else {
            bail!(Shape, "stack: {what} {k} of the blocks has no matrix to give it a size");
        };
        if let Some((_, (p, q))) = sizes.find(|other| other.0 != size) {
            bail!(Shape, "stack: {what} {k} of the blocks has a {m}×{n} matrix and a {p}×{q} one");
        }
        starts.push(starts[k].saturating_add(size));
    }
    Ok(starts)
}

/// One matrix from rows of blocks, where `None` is a block with no entries.
///
/// ```
/// use krylith::prelude::*;
///
/// let space = Serial::new()?;
/// let a: CrsMatrix<_, f64> = sparse::identity(&space, 2)?;
/// let b = CrsMatrix::from_triplets(&space, (1, 2), &[0], &[1], &[5.0])?;
/// let bt = sparse::transpose(&b)?;
/// let saddle = sparse::stack(&[[Some(a.view()), Some(bt.view())], [Some(b.view()), None]])?;
/// assert_eq!((saddle.shape(), saddle.get(1, 2), saddle.get(2, 2)), ((3, 3), Some(5.0), None));
/// # Ok::<(), krylith::Error>(())
/// ```
pub fn stack<'a, S: Space, T: Scalar, I: Index>(
    blocks: &[impl AsRef<[Option<CrsRef<'a, S, T, I>>]>],
) -> Result<CrsMatrix<S, T, I>> {
    let grid: Vec<_> = blocks.iter().map(AsRef::as_ref).collect();
    let Some(space) = grid.iter().copied().flatten().flatten().map(CrsRef::space).next() else {
        bail!(Shape, "stack: there are no matrices");
    };
    let (height, width) = (grid.len(), grid[0].len());
    if let Some(i) = grid.iter().position(|row| row.len() != width) {
        bail!(Shape, "stack: row 0 has {width} blocks, and row {i} has {}", grid[i].len());
    }
    let first_rows =
        starts((height, "row"), width, |i, j| grid[i][j].map(|a| (a.rows(), a.shape())))?;
    let first_cols =
        starts((width, "column"), height, |j, i| grid[i][j].map(|a| (a.cols(), a.shape())))?;
    let placed = || {
        let corners = (0..height * width).map(|k| (k / width, k % width));
        corners.filter_map(|(i, j)| Some((first_rows[i], first_cols[j], grid[i][j]?)))
    };
    placed().try_for_each(|(.., a)| {
        space.backend().ensure_shares_memory(a.space().backend(), "stack")
    })?;

    // SAFETY: a row's blocks are appended from left to right, each within its own columns.
    unsafe {
        let rows = Rows::measured(space, (first_rows[height], first_cols[width]), |lengths| {
            placed().try_for_each(|(row, _, a)| {
                parallel_for(
                    space,
                    a.rows(),
                    lengthen(lengths.slice_mut(row..)?, a.graph()).label("stack"),
                )
            })
        })?;
        let (mut columns, mut values) = (rows.zeros()?, rows.zeros()?);
        let mut filled = Vector::zeros(space, first_rows[height])?;
        for (row, col, a) in placed() {
            let (columns, values) = (rows.cut(row, &mut columns)?, rows.cut(row, &mut values)?);
            let copy = append(columns, values, filled.slice_mut(row..)?, a, I::from_usize(col));
            parallel_for(space, a.rows(), copy.label("stack"))?;
        }
        rows.into_matrix(columns, values)
    }
}

/// Matrices side by side.
///
/// # Errors
///
/// `Shape` if the dimensions do not match, and `Placement` if the operands are on different
/// devices.
pub fn hstack<S: Space, T: Scalar, I: Index>(
    blocks: &[CrsRef<'_, S, T, I>],
) -> Result<CrsMatrix<S, T, I>> {
    stack(&[blocks.iter().copied().map(Some).collect::<Vec<_>>()])
}

/// Matrices one below the other.
///
/// # Errors
///
/// `Shape` if the dimensions do not match, and `Placement` if the operands are on different
/// devices.
pub fn vstack<S: Space, T: Scalar, I: Index>(
    blocks: &[CrsRef<'_, S, T, I>],
) -> Result<CrsMatrix<S, T, I>> {
    stack(&blocks.iter().map(|&block| [Some(block)]).collect::<Vec<_>>())
}

#[kernel]
fn measure_kron<I: Index>(i: usize, length: &mut I, a: &Graph<I>, b: &Graph<I>) {
    *length = I::from_usize(a.columns(i / b.rows()).len() * b.columns(i % b.rows()).len());
}

#[kernel]
fn fill_kron<T: Scalar, I: Index>(
    team: &mut Team,
    columns: &mut Segment<I>,
    values: &mut Segment<T>,
    a: &Crs<T, I>,
    b: &Crs<T, I>,
) {
    let (outer, inner) = (team.index() / b.rows(), team.index() % b.rows());
    let len = columns.len();
    let n = b.columns(inner).len();
    let width = I::from_usize(b.cols());
    team.update(0..len, columns, |k, column| {
        *column = a.columns(outer)[k / n] * width + b.columns(inner)[k % n]
    });
    team.update(0..len, values, |k, value| {
        *value = a.values(outer)[k / n] * b.values(inner)[k % n]
    });
}

/// The Kronecker product `A ⊗ B`, whose block `(i, j)` is `A[i, j]·B`.
pub fn kron<'a, 'b, S: Space, T: Scalar, I: Index>(
    a: impl Into<CrsRef<'a, S, T, I>>,
    b: impl Into<CrsRef<'b, S, T, I>>,
) -> Result<CrsMatrix<S, T, I>> {
    let (a, b) = (a.into(), b.into());
    let space = a.space();
    let ((m, n), (p, q)) = (a.shape(), b.shape());
    space.backend().ensure_shares_memory(b.space().backend(), "kron")?;
    let shape = (m.saturating_mul(p), n.saturating_mul(q));
    ensure!(
        shape.0.max(shape.1) < usize::MAX,
        IndexOverflow,
        "kron: the product of a {m}×{n} and a {p}×{q} matrix is too large to index"
    );
    ensure_fits::<I>(shape, a.nnz().saturating_mul(b.nnz()))?;
    // SAFETY: the blocks of a row come from left to right, and so do the columns in each.
    unsafe {
        let rows = Rows::measured(space, shape, |lengths| {
            parallel_for(space, shape.0, measure_kron(lengths, a.graph(), b.graph()).label("kron"))
        })?;
        let (mut columns, mut values) = (rows.zeros()?, rows.zeros()?);
        let fill = fill_kron(rows.cut(0, &mut columns)?, rows.cut(0, &mut values)?, a, b);
        parallel_for(space, shape.0, fill.label("kron"))?;
        rows.into_matrix(columns, values)
    }
}
