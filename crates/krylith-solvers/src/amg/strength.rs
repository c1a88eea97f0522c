//! Which connections are strong.
//!
//! A connection's strength is its entry over the geometric mean of the two diagonal entries. It is
//! judged against the strongest at its ends, and not against a fixed number, so one threshold
//! serves for any width of stencil and any level.

use krylith_core::algorithm::graphs::Rows;
use krylith_core::kernel::{
    Crs, Max, Min, Scratch, Sum, Team, Unsynced, parallel_for, parallel_reduce,
};
use krylith_core::{CrsMatrix, CrsRef, Index, Result, Scalar, Space, Vector, VectorRef, kernel};

const LABEL: &str = "amg strength";

/// Writes as much as fits of one row of the matrix of the blocks' Frobenius norms, and returns its
/// length. Each cursor starts as zero.
#[kernel::function]
fn merge_blocks<T: Scalar, I: Index>(
    node: usize,
    cursors: &mut [I],
    columns: &mut [I],
    norms: &mut [T],
    a: &Crs<T, I>,
    weights: &[T],
) -> usize {
    let size = cursors.len();
    let mut len = 0;
    loop {
        let mut first = usize::MAX;
        for r in 0..size {
            let row = a.columns(node * size + r);
            if cursors[r].to_usize() < row.len() {
                first = first.min(row[cursors[r].to_usize()].to_usize());
            }
        }
        if first == usize::MAX {
            return len;
        }
        let other = first / size;
        let mut squares = T::ZERO.re();
        for r in 0..size {
            let i = node * size + r;
            let mut k = cursors[r].to_usize();
            let (row, values) = (a.columns(i), a.values(i));
            while k < row.len() && row[k].to_usize() < (other + 1) * size {
                if len < norms.len() {
                    squares += (values[k] * weights[i]).abs()
                        * (values[k] * weights[row[k].to_usize()]).abs();
                }
                k += 1;
            }
            cursors[r] = I::from_usize(k);
        }
        if len < norms.len() {
            (columns[len], norms[len]) = (I::from_usize(other), T::from_real(squares.sqrt()));
        }
        len += 1;
    }
}

#[kernel]
fn count_blocks<T: Scalar, I: Index>(
    node: usize,
    length: &mut I,
    cursors: &mut [I],
    a: &Crs<T, I>,
    weights: &[T],
) {
    let (mut column, mut norm) = ([I::ZERO], [T::ZERO]);
    *length =
        I::from_usize(merge_blocks(node, cursors, &mut column[..], &mut norm[..], a, weights));
}

#[kernel]
fn list_blocks<T: Scalar, I: Index>(
    node: usize,
    columns: &mut [I],
    norms: &mut [T],
    cursors: &mut [I],
    a: &Crs<T, I>,
    weights: &[T],
) {
    merge_blocks(node, cursors, columns, norms, a, weights);
}

/// The norms of the blocks of `size` rows, once the matrix is scaled to a unit diagonal by its
/// `weights`.
pub(super) fn between_nodes<S: Space, T: Scalar, I: Index>(
    a: CrsRef<'_, S, T, I>,
    weights: &Vector<S, T>,
    size: usize,
) -> Result<CrsMatrix<S, T, I>> {
    let space = a.space();
    let n = a.rows() / size;
    let cursors = || Scratch::new(size);
    // SAFETY: both kernels make the same merge of valid rows.
    unsafe {
        let rows = Rows::measured(space, (n, n), |lengths| {
            parallel_for(space, n, count_blocks(lengths, cursors(), a, weights).label(LABEL))
        })?;
        let (mut columns, mut norms) = (rows.zeros()?, rows.zeros()?);
        let list = list_blocks(
            rows.cut(0, &mut columns)?,
            rows.cut(0, &mut norms)?,
            cursors(),
            a,
            weights,
        );
        parallel_for(space, n, list.label(LABEL))?;
        rows.into_matrix(columns, norms)
    }
}

/// Finds the scale that gives a row a unit diagonal. The scale has the diagonal entry's sign.
#[kernel]
fn unit_scale<T: Scalar>(_: usize, scale: &mut T::Real, weight: &T) {
    *scale = weight.abs().sqrt().copysign(weight.re());
}

#[kernel::function]
fn strength<T: Scalar>(value: T, own: T::Real, other: T::Real, is_signed: bool) -> T::Real {
    (if is_signed { -value.re() * own } else { value.abs() * own.abs() }) * other.abs()
}

/// Sets the strength from which a connection in this row counts as strong.
#[kernel]
fn find_cutoff<T: Scalar, I: Index>(
    team: &mut Team,
    cutoff: &mut T::Real,
    a: &Crs<T, I>,
    scales: &[T::Real],
    (threshold, is_signed): (T::Real, bool),
) {
    let (i, zero) = (team.index(), T::ZERO.re());
    let (columns, values) = (a.columns(i), a.values(i));
    let strongest = team.reduce(0..columns.len(), Max, |k| {
        let found = strength(values[k], scales[i], scales[columns[k].to_usize()], is_signed);
        if found > zero && columns[k].to_usize() != i { found } else { zero }
    });
    *cutoff = threshold * strongest.max(zero);
}

/// The diagonal is kept too.
#[kernel::function]
fn is_kept<T: Scalar>(
    [i, j]: [usize; 2],
    value: T,
    scales: &[T::Real],
    cutoffs: &[T::Real],
    is_signed: bool,
) -> bool {
    let found = strength(value, scales[i], scales[j], is_signed);
    (i == j) | ((found > T::ZERO.re()) & ((found >= cutoffs[i]) | (found >= cutoffs[j])))
}

#[kernel]
fn count_kept<T: Scalar, I: Index>(
    team: &mut Team,
    length: &mut I,
    a: &Crs<T, I>,
    scales: &[T::Real],
    cutoffs: &[T::Real],
    is_signed: bool,
) -> (u64, usize) {
    let i = team.index();
    let (columns, values) = (a.columns(i), a.values(i));
    let count = team.reduce(0..columns.len(), Sum, |k| {
        is_kept([i, columns[k].to_usize()], values[k], scales, cutoffs, is_signed) as usize
    });
    *length = I::from_usize(count);
    (count as u64, count)
}

/// What is dropped goes to the diagonal, weighted so that the row does to `mode` what it did
/// before.
///
/// It takes 64 entries at a time, whose places follow from a mask of those that are kept. The row's
/// own place is given by `start`, since segments would take more registers than AMD's GPUs have.
#[kernel]
fn list_kept<T: Scalar, I: Index>(
    team: &mut Team,
    start: &I,
    kept: &[Unsynced<I>],
    entries: &[Unsynced<T>],
    a: &Crs<T, I>,
    scales: &[T::Real],
    cutoffs: &[T::Real],
    mode: &[T],
    is_signed: bool,
) {
    let i = team.index();
    let (columns, values) = (a.columns(i), a.values(i));
    let (mut next, mut diagonal, mut dropped) = (start.to_usize(), usize::MAX, T::ZERO);
    for first in (0..columns.len()).step_by(64) {
        let end = columns.len().min(first + 64);
        let mask = team.reduce(first..end, Sum, |k| {
            let stays = is_kept([i, columns[k].to_usize()], values[k], scales, cutoffs, is_signed);
            (stays as u64) << (k - first)
        });
        let base = next;
        let (lost, found) = team.reduce(first..end, (Sum, Min), |k| {
            let (j, bit) = (columns[k].to_usize(), 1u64 << (k - first));
            if mask & bit == 0 {
                (if mode.is_empty() { T::ZERO } else { values[k] * mode[j] }, usize::MAX)
            } else {
                let place = base + (mask & (bit - 1)).count_ones() as usize;
                // SAFETY: the places are running counts of the entries that pass the test.
                unsafe {
                    kept[place].write(columns[k]);
                    entries[place].write(values[k]);
                }
                (T::ZERO, if j == i { place } else { usize::MAX })
            }
        });
        next += mask.count_ones() as usize;
        diagonal = diagonal.min(found);
        dropped += lost;
    }
    if diagonal != usize::MAX && !mode.is_empty() && dropped.quotient(mode[i]).is_finite() {
        // SAFETY: this row has written that entry.
        unsafe { entries[diagonal].write(entries[diagonal].read() + dropped.quotient(mode[i])) };
    }
}

/// The diagonal and the strong entries of a matrix with these `weights`, or `None` if that is all
/// of them. `mode` is the one near-null-space vector, or is empty.
pub(super) fn filtered<S: Space, T: Scalar, I: Index>(
    a: CrsRef<'_, S, T, I>,
    weights: &Vector<S, T>,
    (threshold, is_signed): (f64, bool),
    mode: VectorRef<'_, S, T>,
) -> Result<Option<CrsMatrix<S, T, I>>> {
    let space = a.space();
    let n = a.rows();
    let rule = (T::Real::from_f64(threshold), is_signed);
    let (mut scales, mut cutoffs, mut lengths) =
        (Vector::zeros(space, n)?, Vector::zeros(space, n)?, Vector::zeros(space, n + 1)?);
    parallel_for(space, n, unit_scale::<S, T>(&mut scales, weights).label(LABEL))?;
    let each = find_cutoff(&mut cutoffs, a, &scales, rule).teams_for(a.graph());
    parallel_for(space, n, each.label(LABEL))?;
    let each = count_kept(&mut lengths, a, &scales, &cutoffs, is_signed).teams_for(a.graph());
    let totals = parallel_reduce(space, n, (Sum, Max), each.label(LABEL))?;
    if totals.0 == a.nnz() as u64 {
        return Ok(None);
    }
    // SAFETY: both kernels go through each row from left to right, with one test.
    unsafe {
        let rows = Rows::of_lengths((n, n), lengths, totals)?;
        let (mut columns, mut values) = (rows.zeros()?, rows.zeros()?);
        let starts = rows.offsets();
        let list =
            list_kept(starts, &mut columns, &mut values, a, &scales, &cutoffs, mode, is_signed);
        parallel_for(space, n, list.teams_for(a.graph()).label(LABEL))?;
        rows.into_matrix(columns, values).map(Some)
    }
}
