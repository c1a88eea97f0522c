//! A pattern by threshold, found in parallel on the space: ParILUT (Anzt, Chow and Dongarra, 2018).
//!
//! Each entry of the factors solves its own equation of `L·U = A`, given the others (Chow and
//! Patel, 2015). A step admits every position where the product is off, solves for all at once, and
//! keeps the largest. A sweep reads only the values before it, so the result repeats.

use krylith_core::algorithm::graphs::{find, positions};
use krylith_core::kernel::{Atomic, Crs, CrsRow, parallel_for};
use krylith_core::{
    CrsGraph, CrsMatrix, CrsRef, Index, Op, Real, Result, Scalar, Space, Triangle, array, kernel,
    spadd, sparse, spgemm,
};

use super::elimination::{entry_of, skip_below};

const LABEL: &str = "parilut";

/// Columns of `L` are kept multiplied by their pivots, which makes their sizes comparable with
/// those of `U`.
#[kernel]
fn solve_entries<T: Scalar, I: Index>(
    i: usize,
    row: &mut CrsRow<T, I>,
    a: &Crs<T, I>,
    old: &Crs<T, I>,
) {
    for place in 0..row.len() {
        row.values_mut()[place] = entry_of(a, i, row.columns()[place].to_usize());
    }
    let mut left = 0;
    while old.columns(i)[left].to_usize() < i {
        let k = old.columns(i)[left].to_usize();
        let (columns, values) = (old.columns(k), old.values(k));
        let pivot = find(old.columns(k), k);
        let multiplier = old.values(i)[left].quotient(values[pivot]);
        let mut place = 0;
        for above in pivot + 1..if multiplier.is_finite() { columns.len() } else { 0 } {
            place = skip_below(row.columns(), [place, row.len()], columns[above]);
            if place < row.len() && row.columns()[place] == columns[above] {
                row.values_mut()[place] -= multiplier * values[above];
            }
        }
        left += 1;
    }
}

/// An entry's size is relative to the largest of its row in the matrix. The diagonal's is infinite,
/// so that it stays.
#[kernel]
fn measure_entries<T: Scalar, I: Index>(
    i: usize,
    sizes: &mut CrsRow<T::Real, I>,
    factors: &Crs<T, I>,
    a: &Crs<T, I>,
) {
    let mut norm = T::ZERO.re();
    for k in 0..a.values(i).len() {
        norm = norm.max(a.values(i)[k].abs());
    }
    for place in 0..sizes.len() {
        let size = factors.values(i)[place].abs() / norm;
        sizes.values_mut()[place] = if sizes.columns()[place].to_usize() == i {
            T::from_f64(f64::INFINITY).re()
        } else if size.is_finite() {
            size
        } else {
            T::ZERO.re()
        };
    }
}

#[kernel]
fn erase<R: Real, I: Index>(_: usize, position: &I, sizes: &[Atomic<R>]) {
    sizes[position.to_usize()].store(R::ZERO);
}

#[kernel]
fn copy_kept<T: Scalar, I: Index>(i: usize, row: &mut CrsRow<T, I>, all: &Crs<T, I>) {
    for place in 0..row.len() {
        row.values_mut()[place] = entry_of(all, i, row.columns()[place].to_usize());
    }
}

/// New factors on `graph`, from the `old` ones.
fn sweep<S: Space, T: Scalar, I: Index>(
    a: CrsRef<'_, S, T, I>,
    graph: CrsGraph<S, I>,
    old: &CrsMatrix<S, T, I>,
) -> Result<CrsMatrix<S, T, I>> {
    let mut new = CrsMatrix::zeros(graph)?;
    parallel_for(a.space(), a.rows(), solve_entries(&mut new, a, old).label(LABEL)).map(|()| new)
}

/// The diagonal and the largest other entries, at most `room` in all.
fn largest<S: Space, T: Scalar, I: Index>(
    a: CrsRef<'_, S, T, I>,
    factors: &CrsMatrix<S, T, I>,
    room: usize,
) -> Result<CrsMatrix<S, T, I>> {
    let mut sizes = CrsMatrix::<S, T::Real, I>::zeros(factors.graph().clone())?;
    parallel_for(a.space(), a.rows(), measure_entries(&mut sizes, factors, a).label(LABEL))?;
    if let Some(excess @ 1..) = factors.nnz().checked_sub(room) {
        let mut by_size = positions::<S, I>(a.space(), factors.nnz())?;
        array::sort_by_key(&mut sizes.values().try_clone()?, &mut by_size)?;
        parallel_for(a.space(), excess, erase(&by_size, sizes.values_mut()).label(LABEL))?;
    }
    let mut kept = CrsMatrix::zeros(sparse::drop_small(&sizes, T::Real::ZERO)?.into_parts().0)?;
    parallel_for(a.space(), a.rows(), copy_kept(&mut kept, factors).label(LABEL)).map(|()| kept)
}

/// At most `fill` times the entries of a matrix that stores its whole diagonal.
pub(super) fn by_fixed_point<S: Space, T: Scalar, I: Index>(
    a: CrsRef<'_, S, T, I>,
    fill: f64,
    steps: usize,
) -> Result<CrsGraph<S, I>> {
    let room = ((fill * a.nnz() as f64) as usize).max(a.rows());
    let mut factors = a.try_clone()?;
    for step in 1..=steps {
        let [lower, upper] =
            [Triangle::Lower, Triangle::Upper].map(|side| sparse::triangle(&factors, side, 0));
        let reached = spadd(T::ONE, a, T::ONE, &spgemm(Op::Plain, &lower?, Op::Plain, &upper?)?)?
            .into_parts()
            .0;
        let kept = largest(a, &sweep(a, reached, &factors)?, room)?;
        factors = if step < steps { sweep(a, kept.graph().clone(), &kept)? } else { kept };
    }
    Ok(factors.into_parts().0)
}
