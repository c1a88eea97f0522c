//! Listing positions by key on the host, in at most two passes, where a radix sort takes several.
//!
//! Each thread counts the keys of a part, and then deals its positions to buckets. For many keys a
//! bucket is a run of groups: dealing to every group at once would miss the cache on each write,
//! and threads would share its lines. Each bucket is then sorted within the cache.

use krylith_core::algorithm::{Disjoint, ThreadTeam, Work, alloc};
use krylith_core::{Index, Result};

use crate::tiles::prefetch_bytes;

/// The bounds and the members of the lists. Keys must be below `groups`, and `I` must hold both
/// counts.
pub(super) fn counting_sort<I: Index>(
    team: &(dyn ThreadTeam + 'static),
    keys: &[I],
    groups: usize,
) -> Result<(Vec<I>, Vec<I>)> {
    /// A first cache holds the ends of `2⁷` buckets.
    const BUCKET_BITS: u32 = 7;
    const KEYS_IN_A_CACHE: usize = 1 << 18;
    let is_direct = keys.len() <= KEYS_IN_A_CACHE || groups <= 2 << BUCKET_BITS;
    let shift = if is_direct { 0 } else { (groups.ilog2() + 1 - BUCKET_BITS).min(u16::BITS) };
    let Buckets { starts, mut members, places } = Buckets::deal(team, keys, groups, shift)?;
    if is_direct {
        return Ok((starts, members));
    }

    let mut bounds = alloc::filled(team, groups + 1, I::from_usize(keys.len()))?;
    let mut rest = &mut members[..];
    let buckets = starts.windows(2).filter_map(|ends| {
        let range = ends[0].to_usize()..ends[1].to_usize();
        Some((ends[0], rest.split_off_mut(..range.len())?, &places[range]))
    });
    let tasks = buckets.zip(bounds[..groups].chunks_mut(1 << shift));
    let outcomes = team.map(tasks, Work(4 * keys.len()), |((start, members, places), bounds)| {
        sort_bucket(start, members, places, bounds)
    });
    outcomes.into_iter().collect::<Result<()>>().map(|()| (bounds, members))
}

/// Positions in rising order within each run of `2^shift` groups.
struct Buckets<I> {
    /// Where each starts, and then where the last one ends.
    starts: Vec<I>,
    members: Vec<I>,
    /// The place of each member's group in its run, unless a run is one group.
    places: Vec<u16>,
}

impl<I: Index> Buckets<I> {
    fn deal(
        team: &(dyn ThreadTeam + 'static),
        keys: &[I],
        groups: usize,
        shift: u32,
    ) -> Result<Self> {
        let buckets = groups.div_ceil(1 << shift);
        let work = Work(4 * keys.len());
        // The parts' counts together take no more memory than the keys.
        let parts = team.width().min(keys.len() / buckets.max(4096)).max(1);
        let size = keys.len().div_ceil(parts).max(1);
        let count = |part: &[I]| {
            let mut counts = alloc::with_capacity(buckets)?;
            counts.resize(buckets, I::ZERO);
            part.iter().for_each(|key| counts[key.to_usize() >> shift] += I::ONE);
            Ok(counts)
        };
        let counts = team.map(keys.chunks(size), work, count);
        let mut cursors = counts.into_iter().collect::<Result<Vec<_>>>()?;

        let mut starts = alloc::with_capacity(buckets + 1)?;
        let mut next = I::ZERO;
        for bucket in 0..buckets {
            starts.push(next);
            for cursors in &mut cursors {
                (cursors[bucket], next) = (next, next + cursors[bucket]);
            }
        }
        starts.push(next);

        let mut members = alloc::filled(team, keys.len(), I::ZERO)?;
        let mut places = alloc::filled(team, if shift > 0 { keys.len() } else { 0 }, 0u16)?;
        let addresses = [members.as_ptr().addr(), places.as_ptr().addr()];
        let (to_members, to_places) = (Disjoint::new(&mut members), Disjoint::new(&mut places));
        let parts = keys.chunks(size).zip(cursors).enumerate();
        team.map(parts, work, |(number, (part, mut cursors))| {
            let (shift, [of_members, of_places]) = (shift, addresses);
            let next_line = |address| prefetch_bytes(std::ptr::without_provenance(address + 64), 1);
            for (position, key) in (number * size..).zip(part) {
                let at = advance(&mut cursors[key.to_usize() >> shift]);
                // SAFETY: the part has as many places to itself in each bucket as it counted.
                unsafe { to_members.write(at, I::from_usize(position)) };
                if shift > 0 {
                    // SAFETY: as above.
                    unsafe { to_places.write(at, (key.to_usize() % (1 << shift)) as u16) };
                    next_line(of_members + at * size_of::<I>());
                    next_line(of_places + at * size_of::<u16>());
                }
            }
        });
        Ok(Self { starts, members, places })
    }
}

/// Sorts the members of a bucket that begins at `start`, and fills in where each of its groups
/// does.
fn sort_bucket<I: Index>(
    start: I,
    members: &mut [I],
    places: &[u16],
    bounds: &mut [I],
) -> Result<()> {
    let mut unsorted = alloc::with_capacity(members.len())?;
    unsorted.extend_from_slice(members);
    let mut cursors = vec![I::ZERO; bounds.len()];
    places.iter().for_each(|&place| cursors[usize::from(place)] += I::ONE);
    let mut next = I::ZERO;
    for (cursor, bound) in cursors.iter_mut().zip(bounds) {
        (*bound, *cursor, next) = (start + next, next, next + *cursor);
    }
    for (&place, member) in places.iter().zip(unsorted) {
        members[advance(&mut cursors[usize::from(place)])] = member;
    }
    Ok(())
}

#[inline(always)]
fn advance<I: Index>(cursor: &mut I) -> usize {
    std::mem::replace(cursor, *cursor + I::ONE).to_usize()
}
