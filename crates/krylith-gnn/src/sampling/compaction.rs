//! Numbering ids in the order of their first appearance.
//!
//! All go into a hash table at once, whose slots keep the least position of their id. That minimum
//! is the same on any schedule.

use krylith_core::array::{self, SortKey};
use krylith_core::kernel::{
    Atomic, Integer, Min, Prefix, Sum, parallel_for, parallel_reduce, parallel_scan,
};
use krylith_core::{
    AsVector, Element, Index, Result, Space, Vector, VectorRef, bail, blas1, kernel,
};

use super::neighbours::keep_ranked;
use crate::checks::{SOUND, element_at, ensure_countable};

/// Ids, renumbered from 0 by [`compact`].
#[derive(Debug)]
#[non_exhaustive]
pub struct Compaction<S: Space, I: Index = i32> {
    /// Each id once: the leading ones, and then the other sources in the order in which they first
    /// appear.
    pub unique: Vector<S, I>,
    /// The place in `unique` of each source.
    pub sources: Vector<S, I>,
    /// The place in `unique` of each destination.
    pub destinations: Vector<S, I>,
}

/// Where to look first, in a table whose length is a power of two.
#[kernel::function]
fn home_of<I: Index>(id: I, slots: usize) -> usize {
    ((id.to_usize() as u64 * 0x9e37_79b9_7f4a_7c15) >> ((slots as u64).leading_zeros() + 1))
        as usize
}

/// A slot holds a position plus one, or zero.
#[kernel]
fn enter_id<I: Index>(k: usize, table: &[Atomic<I>], ids: &[I]) {
    let own = I::from_usize(k + 1);
    let mut slot = home_of(ids[k], table.len());
    loop {
        let mut found = table[slot].load();
        if found == I::ZERO {
            found = table[slot].compare_exchange(I::ZERO, own);
        }
        if found == I::ZERO {
            return;
        }
        if ids[found.to_usize() - 1] == ids[k] {
            if own < found {
                table[slot].fetch_min(own);
            }
            return;
        }
        slot = (slot + 1) & (table.len() - 1);
    }
}

/// Stores the first position of each wanted id, and returns the position of one that has none.
#[kernel]
fn find_first<I: Index>(k: usize, first: &mut I, wanted: &I, table: &[I], ids: &[I]) -> usize {
    let mut slot = home_of(*wanted, table.len());
    while table[slot] != I::ZERO {
        *first = table[slot] - I::ONE;
        if ids[first.to_usize()] == *wanted {
            return SOUND;
        }
        slot = (slot + 1) & (table.len() - 1);
    }
    k
}

/// The first `leading` ids are all kept.
#[kernel]
fn is_new<I: Index>(k: usize, firsts: &[I], leading: usize) -> I {
    if k < leading || (k < firsts.len() && firsts[k].to_usize() == k) { I::ONE } else { I::ZERO }
}

#[kernel]
fn rank_of_first<I: Index>(_: usize, first: &mut I, ranks: &[I]) {
    *first = ranks[first.to_usize()];
}

/// The parts one after another. There is at least one.
pub(super) fn joined<S: Space, T: Element>(parts: &[VectorRef<'_, S, T>]) -> Result<Vector<S, T>> {
    let mut all = Vector::zeros(parts[0].space(), parts.iter().map(|part| part.len()).sum())?;
    let mut start = 0;
    for part in parts {
        blas1::copy(part, &mut all.slice_mut(start..start + part.len())?)?;
        start += part.len();
    }
    Ok(all)
}

/// Ids, of which some lead, with the first position of each.
pub(super) struct Numbering<S, I> {
    ids: Vector<S, I>,
    table: Vector<S, I>,
    /// How many ids are kept before each position.
    ranks: Vector<S, I>,
    pub(super) unique: Vector<S, I>,
    /// The place in `unique` of the id at each position. An id that leads twice has the first
    /// place.
    pub(super) places: Vector<S, I>,
}

impl<S: Space, I: Index> Numbering<S, I> {
    /// The first part leads.
    pub(super) fn new(parts: &[VectorRef<'_, S, I>]) -> Result<Self> {
        let ids = joined(parts)?;
        let leading = parts[0].len();
        let label = "compact";
        let space = ids.space();
        let len = ids.len();
        ensure_countable::<I>(label, len + 1, "ids")?;
        let mut table = Vector::zeros(space, (len + len / 2 + 2).next_power_of_two())?;
        parallel_for(space, len, enter_id(&mut table, &ids).label(label))?;
        let mut places = ids.zeros_like()?;
        let mut ranks = Vector::zeros(space, len + 1)?;
        parallel_reduce(space, len, Min, find_first(&mut places, &ids, &table, &ids).label(label))?;
        let count = parallel_scan(
            space,
            len + 1,
            Sum,
            Prefix::Exclusive,
            is_new(&places, leading).label(label),
            &mut ranks,
        )?;
        let mut unique = Vector::zeros(space, count.to_usize())?;
        parallel_for(space, len, keep_ranked(&ids, &ranks, &mut unique).label(label))?;
        parallel_for(space, len, rank_of_first(&mut places, &ranks).label(label))?;
        Ok(Self { ids, table, ranks, unique, places })
    }

    /// The places of other ids, which must all be here.
    fn places_of(&self, wanted: VectorRef<'_, S, I>) -> Result<Vector<S, I>> {
        let space = wanted.space();
        let label = "compact";
        let mut places = wanted.zeros_like()?;
        let search = find_first(&mut places, wanted, &self.table, &self.ids).label(label);
        match parallel_reduce(space, wanted.len(), Min, search)? {
            SOUND => parallel_for(
                space,
                wanted.len(),
                rank_of_first(&mut places, &self.ranks).label(label),
            )?,
            k => bail!(
                Structure,
                "compact: the destination {}, at position {k}, is neither a leading id nor a source",
                element_at(wanted, k)?
            ),
        }
        Ok(places)
    }
}

#[kernel]
fn repeated<I: Index>(k: usize, place: &I) -> usize {
    if place.to_usize() == k { SOUND } else { k }
}

/// Renumbers the ends of some edges, so that the `leading` ids come first. Those must be distinct,
/// and each destination must be one of them or a source. For a typed graph, call this for each node
/// type.
///
/// ```
/// use krylith::prelude::*;
///
/// let space = Threads::new()?;
/// let [sources, destinations, leading] = [&[70, 5, 70][..], &[5, 9, 9], &[9, 5]].map(|ids| Vector::from_slice(&space, ids));
/// let small = krylith::gnn::compact(&sources?, &destinations?, &leading?)?;
/// assert_eq!(small.unique.as_slice(), [9, 5, 70]);
/// assert_eq!([small.sources.as_slice(), small.destinations.as_slice()], [[2, 1, 2], [1, 0, 0]]);
/// # Ok::<(), krylith::Error>(())
/// ```
pub fn compact<S: Space, I: Index>(
    sources: &impl AsVector<S, I>,
    destinations: &impl AsVector<S, I>,
    leading: &impl AsVector<S, I>,
) -> Result<Compaction<S, I>> {
    let leading = leading.view().local();
    let numbering = Numbering::new(&[leading, sources.view().local()])?;
    match parallel_reduce(
        leading.space(),
        leading.len(),
        Min,
        repeated(&numbering.places).label("compact"),
    )? {
        SOUND => Ok(Compaction {
            destinations: numbering.places_of(destinations.view().local())?,
            sources: numbering.places.slice(leading.len()..)?.try_clone()?,
            unique: numbering.unique,
        }),
        k => bail!(
            Structure,
            "compact: the leading id {}, at position {k}, is a repeat",
            element_at(leading, k)?
        ),
    }
}

#[kernel]
fn search_sorted<K: Integer + Element>(_: usize, is_there: &mut bool, wanted: &K, sorted: &[K]) {
    let mut low = 0;
    let mut high = sorted.len();
    while low < high {
        let middle = low + (high - low) / 2;
        if sorted[middle] < *wanted { low = middle + 1 } else { high = middle }
    }
    *is_there = low < sorted.len() && sorted[low] == *wanted;
}

/// Whether each of `elements` is in `set`, which may be in any order.
pub fn is_in<S: Space, K: Integer + SortKey>(
    elements: &impl AsVector<S, K>,
    set: &impl AsVector<S, K>,
) -> Result<Vector<S, bool>> {
    let elements = elements.view().local();
    let mut sorted = set.view().local().try_clone()?;
    array::sort(&mut sorted)?;
    let mut flags = Vector::zeros(elements.space(), elements.len())?;
    parallel_for(
        elements.space(),
        elements.len(),
        search_sorted(&mut flags, elements, &sorted).label("is_in"),
    )?;
    Ok(flags)
}
