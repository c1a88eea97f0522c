//! Plans of assembly, made on a GPU by sorting.

use super::{Assembly, VectorAssembly, is_skipped};
use crate::kernel::parallel_for;
use crate::sparse::build::{bounds_of_keys, positions};
use crate::sparse::triplets::{merge_sorted, sorted_order};
use crate::{AsVector, CrsGraph, Index, Result, SourceIndex, Space, Vector, array, kernel};

const LABEL: &str = "plan assembly";

/// The position of each value of the elements' matrices. One that is left out is in the row
/// `absent`.
#[kernel]
fn locate_value<I: Index>(
    k: usize,
    row: &mut I,
    col: &mut I,
    connectivity: &[I],
    per_element: usize,
    absent: I,
) {
    let place = k / per_element;
    *col = connectivity[place - place % per_element + k % per_element];
    *row = if *col == absent { absent } else { connectivity[place] };
}

/// Whether plans for `space` are made here.
pub(super) fn suits(space: &impl Space) -> bool {
    space.compiles_kernels() || space.backend().is_recording()
}

/// An index as a key for sorting. What is left out becomes `absent`, which sorts last.
fn key<I: Index, J: SourceIndex>(index: J, absent: usize) -> I {
    I::from_usize(if is_skipped(index) { absent } else { index.to_usize() })
}

/// The plan for triplets, of which all but `kept` are in the row past the last.
fn of_keys<S: Space, I: Index>(
    shape: (usize, usize),
    [rows, cols]: [Vector<S, I>; 2],
    kept: usize,
) -> Result<Assembly<S, I>> {
    let (space, indices) = (rows.space(), [rows.view(), cols.view()]);
    let order = sorted_order(indices)?;
    let (graph, firsts) = merge_sorted(shape, indices, order.slice(..kept)?)?;
    let graph = CrsGraph::adopt(space, graph)?;
    let offsets = if graph.nnz() == kept { Vector::zeros(space, 0)? } else { firsts };
    Ok(Assembly {
        graph,
        positions: rows.len(),
        sources: order.into_buffer(),
        offsets: offsets.into_buffer(),
    })
}

/// The indices must have been checked, and `I` must count them and the shape.
pub(super) fn triplets<S: Space, I: Index, J: SourceIndex>(
    space: &S,
    shape: (usize, usize),
    rows: &[J],
    cols: &[J],
) -> Result<Assembly<S, I>> {
    let is_kept = |k: usize| !is_skipped(rows[k]) && !is_skipped(cols[k]);
    let keys = |indices: &[J], absent| {
        let of = |k| I::from_usize(if is_kept(k) { indices[k].to_usize() } else { absent });
        Vector::from_fn(space, indices.len(), of)
    };
    let kept = (0..rows.len()).filter(|&k| is_kept(k)).count();
    of_keys(shape, [keys(rows, shape.0)?, keys(cols, 0)?], kept)
}

/// The indices must have been checked, and `I` must count them and `len`.
pub(super) fn vector<S: Space, I: Index, J: SourceIndex>(
    space: &S,
    len: usize,
    indices: &[J],
) -> Result<VectorAssembly<S, I>> {
    let mut keys = Vector::<S, I>::from_fn(space, indices.len(), |k| key(indices[k], len))?;
    let mut sources = positions(space, indices.len())?;
    array::sort_by_key(&mut keys, &mut sources)?;
    Ok(VectorAssembly {
        space: space.clone(),
        positions: indices.len(),
        sources: sources.into_buffer(),
        offsets: bounds_of_keys(keys.view(), len)?.into_buffer(),
    })
}

/// The indices must have been checked, and `I` must count the unknowns and the elements' values.
pub(super) fn elements<S: Space, I: Index, J: SourceIndex>(
    space: &S,
    unknowns: usize,
    per_element: usize,
    connectivity: &[J],
) -> Result<Assembly<S, I>> {
    let len = connectivity.len();
    let keys = Vector::<S, I>::from_fn(space, len, |k| key(connectivity[k], unknowns))?;
    let values = len * per_element;
    let (mut rows, mut cols) = (Vector::zeros(space, values)?, Vector::zeros(space, values)?);
    let each = locate_value(&mut rows, &mut cols, &keys, per_element, I::from_usize(unknowns));
    parallel_for(space, values, each.label(LABEL))?;
    let present = |element: &[J]| element.iter().filter(|&&index| !is_skipped(index)).count();
    let kept = connectivity.chunks(per_element).map(|element| present(element).pow(2)).sum();
    of_keys((unknowns, unknowns), [rows, cols], kept)
}
