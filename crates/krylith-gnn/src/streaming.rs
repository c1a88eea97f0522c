//! Summing single numbers into their groups as they come, on the host. Sorting them would take
//! several times as long, and the order of each sum is the same.
//!
//! Each of a few threads owns a range of the groups, and sieves all keys for its own.

use krylith_core::algorithm::{Capabilities, DynSpace, Work, alloc};
use krylith_core::summation::compensated;
use krylith_core::{Index, Result};

use crate::Reducible;
use crate::groups::RUN;

/// Adds each of `x` to the element of `y` that its key names.
pub(crate) fn add_by_key<T: Reducible, I: Index>(
    space: &DynSpace,
    keys: &[I],
    x: &[T],
    y: &mut [T],
) -> Result<()> {
    #[cfg(target_arch = "x86_64")]
    {
        /// Every owner reads all keys, so more would gain nothing.
        const OWNERS: usize = 4;
        /// Sums that stay in the first cache are quicker than the sieve.
        const FEW_BYTES: usize = 32 << 10;
        let team = space.host_threads();
        let work = Work(keys.len());
        if space.uses_avx2() && team.width() > 1 && size_of_val(y).min(keys.len()) > FEW_BYTES {
            let size = y.len().div_ceil(team.width().min(OWNERS));
            let owners = y.chunks_mut(size).zip((0..).step_by(size));
            let outcomes = team.map(owners, work, |(y, first)| {
                // SAFETY: the space has found AVX2.
                unsafe { sieve::add_own(keys, x, first, y) }
            });
            return outcomes.into_iter().collect();
        }
    }
    let _ = space;
    let mut sums = Sums::new(y)?;
    sums.add(keys.iter().zip(x).map(|(key, &value)| (key.to_usize(), value)))?;
    sums.finish();
    Ok(())
}

/// A group's current run. Side by side, its two fields cost one cache miss.
#[derive(Clone, Copy)]
#[repr(C, packed)]
struct Run<T> {
    sum: T,
    /// The members so far. It wraps around at the end of the run.
    count: u8,
}

/// The sums of some groups. Real numbers are added in the same runs as lists are.
struct Sums<'a, T> {
    y: &'a mut [T],
    /// For real numbers, these stand in for `y` until the end.
    runs: Vec<Run<T>>,
    /// For each group that has ended a run, the sum of its runs and what rounding has left out of
    /// that. It is empty until the first does.
    earlier: Vec<Option<(T, T)>>,
}

impl<'a, T: Reducible> Sums<'a, T> {
    fn new(y: &'a mut [T]) -> Result<Self> {
        const { assert!(RUN == 1 << u8::BITS) };
        let len = if T::IS_INTEGER { 0 } else { y.len() };
        let mut runs = alloc::with_capacity(len)?;
        runs.extend(y[..len].iter().map(|&sum| Run { sum, count: 0 }));
        Ok(Self { y, runs, earlier: Vec::new() })
    }

    /// Adds each value to its group.
    #[inline(always)]
    fn add(&mut self, mut members: impl Iterator<Item = (usize, T)>) -> Result<()> {
        if T::IS_INTEGER {
            let y = &mut *self.y;
            for (group, value) in members {
                let sum = T::cast_to_word(y[group]).wrapping_add(T::cast_to_word(value));
                y[group] = T::cast_from_word(sum);
            }
            return Ok(());
        }
        // The inner loop calls nothing, so that it keeps everything in registers.
        loop {
            let runs = &mut self.runs[..];
            let ends_run = |&(group, value): &(usize, T)| {
                let Run { sum, count } = runs[group];
                runs[group] = Run { sum: sum + value, count: count.wrapping_add(1) };
                count == u8::MAX
            };
            match members.find(ends_run) {
                Some((group, _)) => self.end_run(group)?,
                None => return Ok(()),
            }
        }
    }

    #[cold]
    fn end_run(&mut self, group: usize) -> Result<()> {
        if self.earlier.is_empty() {
            self.earlier = alloc::with_capacity(self.y.len())?;
            self.earlier.resize(self.y.len(), None);
        }
        let run = self.runs[group].sum;
        self.runs[group].sum = T::default();
        let add_run = |(sum, rest)| compensated(sum, rest + run);
        self.earlier[group] = Some(self.earlier[group].map_or((run, T::default()), add_run));
        Ok(())
    }

    fn finish(self) {
        for (y, run) in self.y.iter_mut().zip(&self.runs) {
            *y = run.sum;
        }
        for ((y, run), earlier) in self.y.iter_mut().zip(self.runs).zip(self.earlier) {
            if let Some((sum, rest)) = earlier {
                *y = if run.count == 0 { sum } else { sum + (rest + *y) };
            }
        }
    }
}

#[cfg(target_arch = "x86_64")]
mod sieve {
    use std::arch::x86_64::*;
    use std::ops::Range;

    use super::*;
    use crate::tiles::prefetch_bytes;

    /// A place in a block is a byte.
    const BLOCK: usize = 256;

    /// The numbers of each mask's bits, as bytes from the lowest up.
    static PLACES: [u64; 256] = {
        let mut places = [0; 256];
        let mut mask = 1usize;
        while mask < 256 {
            places[mask] = places[mask & (mask - 1)] << 8 | mask.trailing_zeros() as u64;
            mask += 1;
        }
        places
    };

    /// A bit for each key that is in `own`, which `I` must hold.
    #[inline]
    #[target_feature(enable = "avx2")]
    fn mask_of<I: Index>(keys: &[I; 8], own: &Range<usize>) -> u8 {
        let [start, end] = [own.start, own.end];
        let register =
            |k: usize| bytemuck::pod_read_unaligned(&bytemuck::cast_slice(keys)[32 * k..][..32]);
        if size_of::<I>() == 4 {
            let below = |bound| _mm256_cmpgt_epi32(_mm256_set1_epi32(bound as i32), register(0));
            _mm256_movemask_ps(_mm256_castsi256_ps(_mm256_xor_si256(below(start), below(end))))
                as u8
        } else {
            let half = |k| {
                let below =
                    |bound| _mm256_cmpgt_epi64(_mm256_set1_epi64x(bound as i64), register(k));
                _mm256_movemask_pd(_mm256_castsi256_pd(_mm256_xor_si256(below(start), below(end))))
            };
            (half(0) | half(1) << 4) as u8
        }
    }

    /// The members at some places of a block, with their groups counted from `first`. Inside
    /// [`add_own`] the closure would take on its target features, and no iterator could inline it.
    #[inline(always)]
    fn members_at<T: Copy, I: Index>(
        places: &[u8],
        keys: &[I; BLOCK],
        x: &[T; BLOCK],
        first: usize,
    ) -> impl Iterator<Item = (usize, T)> {
        places.iter().map(move |&place| {
            let place = usize::from(place);
            (keys[place].to_usize() - first, x[place])
        })
    }

    /// `y` has the groups from `first` on.
    #[target_feature(enable = "avx2,popcnt")]
    pub(super) fn add_own<T: Reducible, I: Index>(
        keys: &[I],
        x: &[T],
        first: usize,
        y: &mut [T],
    ) -> Result<()> {
        const AHEAD: usize = 4 * BLOCK;
        let (blocks, last_keys) = keys.as_chunks::<BLOCK>();
        let (values, last_values) = x.as_chunks::<BLOCK>();
        let own = first..first + y.len();
        let mut places = [0; BLOCK + 8];
        let mut sums = Sums::new(y)?;
        for (keys, x) in blocks.iter().zip(values) {
            let mut count = 0;
            for (k, eight) in keys.as_chunks().0.iter().enumerate() {
                prefetch_bytes(keys.as_ptr().wrapping_add(8 * k + AHEAD).cast(), 1);
                prefetch_bytes(x.as_ptr().wrapping_add(8 * k + AHEAD).cast(), 1);
                let mask = mask_of(eight, &own);
                let found = PLACES[usize::from(mask)] + u64::from_le_bytes([8 * k as u8; 8]);
                places[count..count + 8].copy_from_slice(&found.to_le_bytes());
                count += mask.count_ones() as usize;
            }
            sums.add(members_at(&places[..count], keys, x, first))?;
        }
        let last = last_keys.iter().map(|key| key.to_usize()).zip(last_values);
        sums.add(
            last.filter(|(key, _)| own.contains(key)).map(|(key, &value)| (key - first, value)),
        )?;
        sums.finish();
        Ok(())
    }
}
