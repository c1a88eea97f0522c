//! From the positions of triplets to a graph, by sorting on the space.

use super::build::{count_below, picked, positions};
use crate::backend::{NewGraph, Operation};
use crate::kernel::{Prefix, Sum, Unsynced, parallel_for, parallel_scan};
use crate::{AsVector, Index, Result, Space, Vector, VectorRef, array, kernel};

/// Whether a sorted triplet is the first at its position. There is one item more, so that a scan
/// ends in their count.
#[kernel]
fn starts_entry<I: Index>(k: usize, rows: &[I], cols: &[I]) -> I {
    let is_first = k < rows.len() && (k == 0 || rows[k] != rows[k - 1] || cols[k] != cols[k - 1]);
    if is_first { I::ONE } else { I::ZERO }
}

/// Notes the first triplet of each entry, and the end of the last.
#[kernel]
fn list_firsts<I: Index>(k: usize, entry_of: &[I], firsts: &[Unsynced<I>]) {
    if k + 1 == entry_of.len() || entry_of[k] < entry_of[k + 1] {
        // SAFETY: these are running counts, so no other item that gets here has this one.
        unsafe { firsts[entry_of[k].to_usize()].write(I::from_usize(k)) };
    }
}

#[kernel]
fn first_of_row<I: Index>(i: usize, offset: &mut I, rows: &[I], entry_of: &[I]) {
    *offset = entry_of[count_below(rows, i)];
}

/// The triplets' numbers, sorted by row and then by column. Equal ones keep their order.
pub(crate) fn sorted_order<S: Space, I: Index>(
    [rows, cols]: [VectorRef<'_, S, I>; 2],
) -> Result<Vector<S, I>> {
    let mut order = positions(rows.space(), rows.len())?;
    array::sort_by_key(&mut cols.local().try_clone()?, &mut order)?;
    array::sort_by_key(&mut picked(rows, order.view())?, &mut order)?;
    Ok(order)
}

/// The graph of the triplets that `order` lists, sorted. The second result is where each entry's
/// triplets start in that list, and then where the last one's end.
pub(crate) fn merge_sorted<S: Space, I: Index>(
    shape: (usize, usize),
    [rows, cols]: [VectorRef<'_, S, I>; 2],
    order: VectorRef<'_, S, I>,
) -> Result<(NewGraph<I>, Vector<S, I>)> {
    let (space, len, label) = (order.space(), order.len(), Operation::FromTriplets.name());
    let (rows, cols) = (picked(rows, order)?, picked(cols, order)?);
    let mut entry_of = Vector::zeros(space, len + 1)?;
    let flags = starts_entry(&rows, &cols).label(label);
    let entries =
        parallel_scan(space, len + 1, Sum, Prefix::Exclusive, flags, &mut entry_of)?.to_usize();

    let (mut firsts, mut offsets) =
        (Vector::zeros(space, entries + 1)?, Vector::zeros(space, shape.0 + 1)?);
    parallel_for(space, len + 1, list_firsts(&entry_of, &mut firsts).label(label))?;
    parallel_for(space, shape.0 + 1, first_of_row(&mut offsets, &rows, &entry_of).label(label))?;
    let columns = picked(cols.view(), firsts.slice(..entries)?)?;
    // The order may be a library's, so the graph is checked.
    Ok((NewGraph::unchecked(shape, offsets.into_buffer(), columns.into_buffer()), firsts))
}
