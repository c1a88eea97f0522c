//! Lists of different lengths that lie end to end.

use krylith_core::algorithm::graphs::count_below;
use krylith_core::kernel::{Prefix, Segments, Sum, parallel_for, parallel_scan};
use krylith_core::{AsVector, Element, Index, Result, Space, Vector, VectorRef, bail, kernel};

use super::neighbours::offsets_of;
use crate::checks::{Rule, element_at, ensure_countable};
use crate::gather::taken_elements;

#[kernel]
fn note_owner<I: Index>(k: usize, owner: &mut I, offsets: &[I]) {
    *owner = I::from_usize(count_below(offsets, k + 1) - 1);
}

/// The list of each of `len` entries, for offsets that rise from 0 to `len`.
pub(super) fn owners<S: Space, I: Index>(
    offsets: VectorRef<'_, S, I>,
    len: usize,
) -> Result<Vector<S, I>> {
    let mut owners = Vector::zeros(offsets.space(), len)?;
    parallel_for(offsets.space(), len, note_owner(&mut owners, offsets).label("expand offsets"))
        .map(|()| owners)
}

/// The number `j` for each entry of list `j`, given offsets that rise from 0. To repeat other
/// values than those numbers, use [`gather`](crate::gather()).
///
/// ```
/// use krylith::prelude::*;
///
/// let space = Serial::new()?;
/// assert_eq!(krylith::gnn::expand_offsets(&Vector::from_slice(&space, &[0, 2, 2, 3])?)?.as_slice(), [0, 0, 2]);
/// # Ok::<(), krylith::Error>(())
/// ```
pub fn expand_offsets<S: Space, I: Index>(offsets: &impl AsVector<S, I>) -> Result<Vector<S, I>> {
    let operation = "expand_offsets";
    let offsets = offsets.view().local();
    ensure_countable::<I>(operation, offsets.len(), "offsets")?;
    match Rule::offsets(operation, None, "entries").sorted(offsets.len()).check(offsets)? {
        Some(last) if element_at(offsets, 0)? == I::ZERO => owners(offsets, last.to_usize()),
        _ => bail!(Structure, "{operation}: the offsets must start with 0"),
    }
}

#[kernel]
fn segment_length<I: Index>(_: usize, segment: &I, offsets: &[I]) -> u64 {
    (offsets[segment.to_usize() + 1] - offsets[segment.to_usize()]).to_usize() as u64
}

#[kernel]
fn list_positions<I: Index>(_: usize, positions: &mut [I], segment: &I, offsets: &[I]) {
    for k in 0..positions.len() {
        positions[k] = offsets[segment.to_usize()] + I::from_usize(k);
    }
}

/// Some segments of `values`, in the order of `segments` and with its repeats: their new offsets,
/// and their values. With a graph's offsets, that selects the edges into some nodes from any array
/// of edges.
///
/// ```
/// use krylith::prelude::*;
///
/// let space = Serial::new()?;
/// let (offsets, values) = (Vector::from_slice(&space, &[0, 2, 3])?, Vector::from_slice(&space, &[0.5, 1.5, 2.5])?);
/// let (offsets, values) = krylith::gnn::select_segments(&offsets, &values, &Vector::from_slice(&space, &[1, 0])?)?;
/// assert_eq!((offsets.as_slice(), values.as_slice()), (&[0, 1, 3][..], &[2.5, 0.5, 1.5][..]));
/// # Ok::<(), krylith::Error>(())
/// ```
pub fn select_segments<S: Space, T: Element, I: Index>(
    offsets: &impl AsVector<S, I>,
    values: &impl AsVector<S, T>,
    segments: &impl AsVector<S, I>,
) -> Result<(Vector<S, I>, Vector<S, T>)> {
    let (offsets, values, segments) =
        (offsets.view().local(), values.view().local(), segments.view().local());
    let operation = "select_segments";
    let space = offsets.space();
    let count = segments.len();
    if Rule::offsets(operation, values.len(), "values")
        .sorted(offsets.len())
        .check(offsets)?
        .is_none()
    {
        bail!(Structure, "{operation}: there are no offsets; `n` segments have `n + 1`");
    }
    Rule::within(operation, offsets.len() - 1, "segments").check(segments)?;
    let (new_offsets, total) = offsets_of(operation, space, count, |starts| {
        parallel_scan(
            space,
            count,
            Sum,
            Prefix::Exclusive,
            segment_length(segments, offsets).label(operation),
            starts,
        )
    })?;
    let mut positions = Vector::zeros(space, total)?;
    let lists = Segments::new(&new_offsets, &mut positions)?;
    parallel_for(space, count, list_positions(lists, segments, offsets).label(operation))?;
    Ok((new_offsets, taken_elements(values, positions.view())?))
}
