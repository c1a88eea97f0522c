//! Parts of a matrix. Values are moved, and never computed with.

use std::ops::{Range, RangeBounds};

use super::build::{Rows, count_below, count_keys, picked};
use super::transpose::transpose;
use crate::dense::resolve;
use crate::kernel::{
    Graph, MaxAt, Prefix, Segment, Sum, Team, Unsynced, parallel_for, parallel_reduce,
    parallel_scan,
};
use crate::{
    AsVector, CrsMatrix, CrsRef, Index, Real, Result, Scalar, Space, Triangle, Vector, VectorRef,
    bail, ensure, kernel,
};

/// Finds the entries of row `first_row + i` whose columns lie between two bounds, each of which is
/// `offset + slope·i`.
#[kernel]
fn measure_window<I: Index>(
    i: usize,
    length: &mut I,
    start: &mut I,
    a: &Graph<I>,
    first_row: usize,
    offsets: [i64; 2],
    slopes: [i64; 2],
) {
    let columns = a.columns(first_row + i);
    let from =
        count_below(columns, offsets[0].saturating_add(slopes[0] * i as i64).max(0) as usize);
    let to = count_below(columns, offsets[1].saturating_add(slopes[1] * i as i64).max(0) as usize);
    *start = I::from_usize(a.start(first_row + i) + from);
    *length = I::from_usize(to.max(from) - from);
}

#[kernel]
fn measure_chosen<I: Index>(_: usize, length: &mut I, start: &mut I, row: &I, a: &Graph<I>) {
    *start = I::from_usize(a.start(row.to_usize()));
    *length = I::from_usize(a.columns(row.to_usize()).len());
}

#[kernel]
fn copy_run<T: Scalar, I: Index>(
    team: &mut Team,
    columns: &mut Segment<I>,
    values: &mut Segment<T>,
    start: &I,
    from_columns: &[I],
    from_values: &[T],
    first_column: I,
) {
    let start = start.to_usize();
    let len = columns.len();
    team.update(0..len, columns, |k, column| *column = from_columns[start + k] - first_column);
    team.update(0..len, values, |k, value| *value = from_values[start + k]);
}

/// The matrix whose rows are runs of `a`'s entries. `measure` gives each its length and its start.
///
/// # Safety
///
/// Each run must lie within one row, and within the `shape.1` columns from `first_column`.
unsafe fn runs<S: Space, T: Scalar, I: Index>(
    a: CrsRef<'_, S, T, I>,
    shape: (usize, usize),
    first_column: usize,
    measure: impl FnOnce(&mut Vector<S, I>, &mut Vector<S, I>) -> Result<()>,
) -> Result<CrsMatrix<S, T, I>> {
    let space = a.space();
    let first_column = I::from_usize(first_column);
    let mut starts = Vector::zeros(space, shape.0)?;
    // SAFETY: the caller's promise.
    unsafe {
        let rows = Rows::measured(space, shape, |lengths| measure(lengths, &mut starts))?;
        let (mut columns, mut values) = (rows.zeros()?, rows.zeros()?);
        let (to_columns, to_values) = (rows.cut(0, &mut columns)?, rows.cut(0, &mut values)?);
        let copy =
            copy_run(to_columns, to_values, &starts, a.graph().columns(), a.values(), first_column);
        parallel_for(space, shape.0, copy.label("copy rows"))?;
        rows.into_matrix(columns, values)
    }
}

/// The entries of `rows` between the bounds of [`measure_window`], which lie within `cols`.
fn window<S: Space, T: Scalar, I: Index>(
    a: CrsRef<'_, S, T, I>,
    [rows, cols]: [Range<usize>; 2],
    [offsets, slopes]: [[i64; 2]; 2],
) -> Result<CrsMatrix<S, T, I>> {
    // SAFETY: each run is the part of a row between two bounds.
    unsafe {
        runs(a, (rows.len(), cols.len()), cols.start, |lengths, starts| {
            let measure = measure_window(lengths, starts, a.graph(), rows.start, offsets, slopes);
            parallel_for(a.space(), rows.len(), measure.label("measure rows"))
        })
    }
}

/// The block of `rows` and `cols`. Its cost does not depend on the other rows.
pub fn submatrix<'a, S: Space, T: Scalar, I: Index>(
    a: impl Into<CrsRef<'a, S, T, I>>,
    rows: impl RangeBounds<usize>,
    cols: impl RangeBounds<usize>,
) -> Result<CrsMatrix<S, T, I>> {
    let a = a.into();
    let (rows, cols) = (resolve(rows, a.rows(), "rows")?, resolve(cols, a.cols(), "columns")?);
    let bounds = [[cols.start as i64, cols.end as i64], [0, 0]];
    window(a, [rows, cols], bounds)
}

/// The entries on diagonal `offset` and on one side of it. The main diagonal is 0 and those above
/// it are positive, so `(Lower, -1)` and `(Upper, 1)` are the strict triangles.
pub fn triangle<'a, S: Space, T: Scalar, I: Index>(
    a: impl Into<CrsRef<'a, S, T, I>>,
    side: Triangle,
    offset: isize,
) -> Result<CrsMatrix<S, T, I>> {
    let a = a.into();
    let bounds = match side {
        Triangle::Lower => [[0, (offset as i64).saturating_add(1)], [0, 1]],
        Triangle::Upper => [[offset as i64, i64::MAX], [1, 0]],
    };
    window(a, [0..a.rows(), 0..a.cols()], bounds)
}

#[kernel]
fn is_outside<I: Index>(_: usize, index: &I, len: usize) -> u8 {
    (index.to_usize() >= len) as u8
}

#[kernel]
fn is_absent<I: Index>(_: usize, count: &I) -> u8 {
    (*count == I::ZERO) as u8
}

/// Refuses `indices` unless all are below `len`, which counts `what`.
pub fn ensure_within<S: Space, I: Index>(
    operation: &str,
    indices: VectorRef<'_, S, I>,
    (len, what): (usize, &str),
) -> Result<()> {
    let check = is_outside(indices.local(), len).label("check indices");
    if let Some((1, k)) = parallel_reduce(indices.space, indices.len(), MaxAt, check)? {
        let index = indices.slice(k..=k)?.to_vec()?[0];
        bail!(
            Structure,
            "{operation}: {index}, at position {k}, is not one of the {len} {what}; indices start at 0"
        );
    }
    Ok(())
}

/// Refuses indices that are within range, unless they name each of `len` once.
pub fn ensure_permutation<S: Space, I: Index>(
    operation: &str,
    order: VectorRef<'_, S, I>,
    (len, what): (usize, &str),
) -> Result<()> {
    let space = order.space;
    let given = order.len();
    ensure!(given == len, Shape, "{operation}: {given} indices were given for {len} {what}");
    let counts = count_keys(order, len)?;
    if let Some((1, k)) =
        parallel_reduce(space, len, MaxAt, is_absent(&counts).label("check indices"))?
    {
        bail!(
            Structure,
            "{operation}: the order of the {what} leaves out {k}, and repeats another"
        );
    }
    Ok(())
}

fn choose_rows<S: Space, T: Scalar, I: Index>(
    a: CrsRef<'_, S, T, I>,
    rows: VectorRef<'_, S, I>,
) -> Result<CrsMatrix<S, T, I>> {
    // SAFETY: each run is a whole row.
    unsafe {
        runs(a, (rows.len(), a.cols()), 0, |lengths, starts| {
            parallel_for(
                a.space(),
                rows.len(),
                measure_chosen(lengths, starts, rows, a.graph()).label("measure rows"),
            )
        })
    }
}

fn choose<S: Space, T: Scalar, I: Index>(
    operation: &str,
    a: CrsRef<'_, S, T, I>,
    [rows, cols]: [Option<VectorRef<'_, S, I>>; 2],
    also_check: impl Fn(VectorRef<'_, S, I>, (usize, &str)) -> Result<()>,
) -> Result<CrsMatrix<S, T, I>> {
    for (indices, axis) in [(rows, (a.rows(), "rows")), (cols, (a.cols(), "columns"))] {
        let Some(indices) = indices else { continue };
        a.space().backend().ensure_shares_memory(indices.space.backend(), operation)?;
        ensure_within(operation, indices, axis)?;
        also_check(indices.local(), axis)?;
    }
    // Choosing columns as the rows of the transpose leaves them sorted, in time that is linear.
    let choose_columns = |a, cols| transpose(&choose_rows(transpose(a)?.view(), cols)?);
    match (rows, cols) {
        (None, None) => a.to_space(a.space()),
        (Some(rows), None) => choose_rows(a, rows),
        (None, Some(cols)) => choose_columns(a, cols),
        (Some(rows), Some(cols)) => choose_columns(choose_rows(a, rows)?.view(), cols),
    }
}

/// `B[i, j] = A[rows[i], cols[j]]`. Indices may come in any order and may repeat, and `None` takes
/// all.
pub fn select<'a, S: Space, T: Scalar, I: Index>(
    a: impl Into<CrsRef<'a, S, T, I>>,
    rows: Option<VectorRef<'_, S, I>>,
    cols: Option<VectorRef<'_, S, I>>,
) -> Result<CrsMatrix<S, T, I>> {
    choose("select", a.into(), [rows, cols], |_, _| Ok(()))
}

/// [`select`], which refuses an order that does not name each row or column once.
///
/// ```
/// use krylith::prelude::*;
///
/// let space = Serial::new()?;
/// let a: CrsMatrix<_, f64> = CrsMatrix::from_triplets(&space, (3, 3), &[2], &[0], &[7.0])?;
/// let order = Vector::from_slice(&space, &[2, 0, 1])?; // the new first unknown is the old last one
/// assert_eq!(sparse::permute(&a, Some(order.view()), Some(order.view()))?.get(0, 1), Some(7.0));
/// # Ok::<(), krylith::Error>(())
/// ```
///
/// # Errors
///
/// `Structure` unless each order lists every index once, and `Shape` if its length is wrong.
pub fn permute<'a, S: Space, T: Scalar, I: Index>(
    a: impl Into<CrsRef<'a, S, T, I>>,
    rows: Option<VectorRef<'_, S, I>>,
    cols: Option<VectorRef<'_, S, I>>,
) -> Result<CrsMatrix<S, T, I>> {
    choose("permute", a.into(), [rows, cols], |order, range| {
        ensure_permutation("permute", order, range)
    })
}

/// Has one item more than there are values, so that its scan ends in their count.
#[kernel]
fn is_large<T: Scalar, I: Index>(k: usize, values: &[T], threshold: T::Real) -> I {
    let is_kept = k < values.len() && (values[k].is_nan() || values[k].abs() > threshold);
    if is_kept { I::ONE } else { I::ZERO }
}

#[kernel]
fn compact<T: Scalar, I: Index>(
    k: usize,
    column: &I,
    value: &T,
    places: &[I],
    columns: &[Unsynced<I>],
    values: &[Unsynced<T>],
) {
    if places[k] < places[k + 1] {
        // SAFETY: the places are running counts, so no other entry that is kept has this one.
        unsafe {
            columns[places[k].to_usize()].write(*column);
            values[places[k].to_usize()].write(*value);
        }
    }
}

/// `A` without the entries whose modulus is at most `threshold`, so 0 drops the stored zeros. A NaN
/// is kept.
pub fn drop_small<'a, S: Space, T: Scalar, I: Index>(
    a: impl Into<CrsRef<'a, S, T, I>>,
    threshold: T::Real,
) -> Result<CrsMatrix<S, T, I>> {
    let a = a.into();
    ensure!(
        threshold.to_f64() >= 0.0,
        InvalidArgument,
        "drop_small: the threshold {threshold} is not 0 or more"
    );
    let space = a.space();
    let graph = a.graph();
    let mut places = Vector::zeros(a.space(), a.nnz() + 1)?;
    let flags = is_large::<S, T, I>(a.values(), threshold).label("drop_small");
    let kept = parallel_scan(space, places.len(), Sum, Prefix::Exclusive, flags, &mut places)?;
    // SAFETY: running counts of the entries that are kept are offsets, and each row keeps the order
    // of its columns.
    unsafe {
        let rows = Rows::new(a.shape(), picked(places.view(), graph.offsets())?, kept.to_usize());
        let (mut columns, mut values) = (rows.zeros()?, rows.zeros()?);
        let copy = compact(graph.columns(), a.values(), &places, &mut columns, &mut values);
        parallel_for(space, a.nnz(), copy.label("drop_small"))?;
        rows.into_matrix(columns, values)
    }
}
