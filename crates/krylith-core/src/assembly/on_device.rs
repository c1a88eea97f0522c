//! The plans of finite elements, made on a GPU from their connectivity alone.

use super::{Assembly, VectorAssembly, is_skipped};
use crate::kernel::parallel_for;
use crate::sparse::build::{count_below, positions};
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

#[kernel]
fn first_of_unknown<I: Index>(unknown: usize, offset: &mut I, sorted: &[I]) {
    *offset = I::from_usize(count_below(sorted, unknown));
}

/// The indices must have been checked, and `I` must count the unknowns and the elements' values.
pub(super) fn plans<S: Space, I: Index, J: SourceIndex>(
    space: &S,
    unknowns: usize,
    per_element: usize,
    connectivity: &[J],
) -> Result<(Assembly<S, I>, VectorAssembly<S, I>)> {
    let (len, absent) = (connectivity.len(), I::from_usize(unknowns));
    // What is left out sorts last.
    let key = |index: J| if is_skipped(index) { absent } else { I::from_usize(index.to_usize()) };
    let mut keys = Vector::from_fn(space, len, |k| key(connectivity[k]))?;
    let values = len * per_element;
    let (mut rows, mut cols) = (Vector::zeros(space, values)?, Vector::zeros(space, values)?);
    let each = locate_value(&mut rows, &mut cols, &keys, per_element, absent);
    parallel_for(space, values, each.label(LABEL))?;
    let indices = [rows.view(), cols.view()];
    let order = sorted_order(indices)?;
    let present = |element: &[J]| element.iter().filter(|&&index| !is_skipped(index)).count();
    let kept: usize = connectivity.chunks(per_element).map(|element| present(element).pow(2)).sum();
    let (graph, firsts) = merge_sorted((unknowns, unknowns), indices, order.slice(..kept)?)?;
    let matrix = Assembly {
        graph: CrsGraph::adopt(space, graph)?,
        positions: values,
        sources: order.into_buffer(),
        offsets: firsts.into_buffer(),
    };

    let (mut sources, mut offsets) = (positions(space, len)?, Vector::zeros(space, unknowns + 1)?);
    array::sort_by_key(&mut keys, &mut sources)?;
    parallel_for(space, unknowns + 1, first_of_unknown(&mut offsets, &keys).label(LABEL))?;
    let (sources, offsets) = (sources.into_buffer(), offsets.into_buffer());
    Ok((matrix, VectorAssembly { space: space.clone(), positions: len, sources, offsets }))
}
