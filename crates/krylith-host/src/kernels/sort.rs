//! A stable radix sort, from the least significant byte. Bytes in which all keys agree are skipped.

use std::mem::swap;

use krylith_core::Result;
use krylith_core::array::SortKey;
use krylith_core::backend::{Disjoint, Outcome, Payload, Sort, SpanMut, Work, alloc};

use super::Native;

const DIGITS: usize = 256;
/// Fewer keys than this do not repay a thread's table of counts.
const MIN_PART: usize = 16 * DIGITS;

impl<K: SortKey> Sort<K> for Native<()> {
    fn sort(&self, keys: SpanMut<'_, K>, payload: Option<Payload<'_>>) -> Outcome<()> {
        let keys = keys.host()?;
        let Some(payload) = payload else {
            return Ok(self.radix_sort(keys, &mut vec![(); keys.len()])?);
        };
        // SAFETY: the bytes are moved in groups of an element's width.
        let (width, bytes) = (payload.width(), unsafe { payload.into_bytes() }.host()?);
        Ok(match width {
            1 => self.radix_sort(keys, bytes),
            2 => self.radix_sort(keys, bytes.as_chunks_mut::<2>().0),
            4 => self.radix_sort(keys, bytes.as_chunks_mut::<4>().0),
            8 => self.radix_sort(keys, bytes.as_chunks_mut::<8>().0),
            _ => self.radix_sort(keys, bytes.as_chunks_mut::<16>().0),
        }?)
    }
}

impl Native<()> {
    fn radix_sort<K: SortKey, V: Copy + Default + Send + Sync>(
        &self,
        keys: &mut [K],
        values: &mut [V],
    ) -> Result<()> {
        let team = &*self.team;
        let len = keys.len();
        if keys.is_sorted_by_key(|key| key.rank()) {
            return Ok(());
        }
        let varying = keys.iter().fold(0, |bits, key| bits | (key.rank() ^ keys[0].rank()));
        let mut spare =
            (alloc::filled(team, len, K::default())?, alloc::filled(team, len, V::default())?);
        let (mut from, mut to) = ((keys, values), (&mut spare.0[..], &mut spare.1[..]));
        let mut in_spare = false;
        for shift in (0..u64::BITS).step_by(8).filter(|shift| (varying >> shift) as u8 != 0) {
            self.distribute((from.0, from.1), (to.0, to.1), shift);
            swap(&mut from, &mut to);
            in_spare = !in_spare;
        }
        if in_spare {
            team.for_blocks(to.0, |start, keys| {
                keys.copy_from_slice(&from.0[start..][..keys.len()])
            });
            team.for_blocks(to.1, |start, values| {
                values.copy_from_slice(&from.1[start..][..values.len()]);
            });
        }
        Ok(())
    }

    /// One pass: each thread counts the digits of its part, and then moves the part in order.
    fn distribute<K: SortKey, V: Copy + Send + Sync>(
        &self,
        (keys, values): (&[K], &[V]),
        (sorted_keys, sorted_values): (&mut [K], &mut [V]),
        shift: u32,
    ) {
        let part = keys.len().div_ceil(self.team.width()).max(MIN_PART);
        let work = Work(keys.len());
        let digit = |key: K| usize::from((key.rank() >> shift) as u8);
        let mut cursors = self.team.map(keys.chunks(part), work, |keys| {
            let mut counts = [0; DIGITS];
            keys.iter().for_each(|&key| counts[digit(key)] += 1);
            counts
        });
        let mut start = 0;
        for digit in 0..DIGITS {
            for cursors in &mut cursors {
                start += std::mem::replace(&mut cursors[digit], start);
            }
        }
        let (sorted_keys, sorted_values) =
            (Disjoint::new(sorted_keys), Disjoint::new(sorted_values));
        let parts = cursors.into_iter().zip(keys.chunks(part).zip(values.chunks(part)));
        self.team.map(parts, work, |(mut cursors, (keys, values))| {
            for (&key, &value) in keys.iter().zip(values) {
                let cursor = &mut cursors[digit(key)];
                // SAFETY: each part has its own range of positions for each digit.
                unsafe {
                    sorted_keys.write(*cursor, key);
                    sorted_values.write(*cursor, value);
                }
                *cursor += 1;
            }
        });
    }
}
