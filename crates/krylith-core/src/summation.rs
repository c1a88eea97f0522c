//! Long sums in single precision. Algorithm crates and backends build on this; programs do not need
//! it.
//!
//! Adding `n` equal terms one after another loses up to `n·ε/5` of the sum, and in `f32` the sum
//! stops growing after 2²⁴ terms. So a sum adds at most a few hundred terms that way, and then
//! combines such *runs* in a [`Pairwise`] tree or by [`compensated`] addition. Both depend on the
//! number of terms alone, so results stay deterministic. Double precision needs neither, and keeps
//! its plain loops.

use std::convert::Infallible;
use std::mem::MaybeUninit;
use std::ops::Range;

use crate::kernel;
use crate::kernel::Number;

/// The terms of a run whose sum goes into further runs. It loses at most 3e-6.
pub const RUN: usize = 128;

/// The most products of type `T` that may be added one after another, which loses at most 6e-6. A
/// complex product rounds its sum twice.
pub const fn longest_run<T: Number>() -> usize {
    if T::IS_SINGLE { 2 * RUN * size_of::<f32>() / size_of::<T>() } else { usize::MAX }
}

/// Returns `sum + partial`, and what rounding has left out of that, to which the next terms are
/// added (Kahan, 1965). It is for real and complex numbers.
#[inline(always)]
pub fn compensated<T: Number>(sum: T, partial: T) -> (T, T) {
    let total = sum + partial;
    let zero = T::default();
    let rest = partial - (total - sum);
    // An infinite sum must stay infinite, and its rest is not finite.
    (total, if rest * zero == zero { rest } else { zero })
}

/// [`compensated`], for kernels.
#[kernel::function(unsafe(
    device = "const T total = T(sum + partial), rest = T(partial - (total - sum));
    return {total, is_finite(rest) ? rest : T{}};"
))]
pub fn carry<T: Number>(sum: T, partial: T) -> (T, T) {
    compensated(sum, partial)
}

/// The sum of `terms` from left to right. In single precision each term after the first [`RUN`] is
/// compensated, as it is in `gather_sums` on a device.
#[inline(always)]
pub fn sum_in_order<T: Number>(mut terms: impl ExactSizeIterator<Item = T>) -> T {
    if !T::IS_SINGLE || terms.len() <= RUN {
        return terms.reduce(|sum, term| sum + term).unwrap_or_default();
    }
    let first = terms.by_ref().take(RUN).reduce(|sum, term| sum + term).unwrap_or_default();
    terms.fold((first, T::default()), |(sum, rest), term| compensated(sum, rest + term)).0
}

/// Combines the totals of runs in a binary tree as they arrive. It keeps their order, and allocates
/// nothing.
#[derive(Debug)]
pub struct Pairwise<T> {
    /// Level `k` holds the total of `2ᵏ` runs if bit `k` of `count` is set.
    levels: [MaybeUninit<T>; 40],
    count: u64,
}

impl<T: Copy> Default for Pairwise<T> {
    #[inline(always)]
    fn default() -> Self {
        Self { levels: [const { MaybeUninit::uninit() }; _], count: 0 }
    }
}

impl<T: Copy> Pairwise<T> {
    /// Takes the total of the next run.
    #[inline(always)]
    pub fn push<E>(
        &mut self,
        mut total: T,
        combine: impl Fn(T, T) -> Result<T, E>,
    ) -> Result<(), E> {
        let full = self.count.trailing_ones() as usize;
        for earlier in &self.levels[..full] {
            // SAFETY: the bits of these levels are set.
            total = combine(unsafe { earlier.assume_init() }, total)?;
        }
        (self.levels[full], self.count) = (MaybeUninit::new(total), self.count + 1);
        Ok(())
    }

    /// The combination of all the runs so far, and then of `last`.
    #[inline(always)]
    pub fn total<E>(&self, mut last: T, combine: impl Fn(T, T) -> Result<T, E>) -> Result<T, E> {
        let mut bits = self.count;
        while bits != 0 {
            // SAFETY: the bit of this level is set.
            last = combine(
                unsafe { self.levels[bits.trailing_zeros() as usize].assume_init() },
                last,
            )?;
            bits &= bits - 1;
        }
        Ok(last)
    }
}

/// Cuts `range` into runs of `run`, and combines their totals [pairwise](Pairwise). `total_of` is
/// called at least once, and in order.
#[inline(always)]
pub fn try_fold_runs<T: Copy, E>(
    Range { mut start, end }: Range<usize>,
    run: usize,
    mut total_of: impl FnMut(Range<usize>) -> Result<T, E>,
    combine: impl Fn(T, T) -> Result<T, E> + Copy,
) -> Result<T, E> {
    let mut tree = Pairwise::default();
    loop {
        let stop = end.min(start.saturating_add(run));
        let total = total_of(start..stop)?;
        if stop == end {
            return tree.total(total, combine);
        }
        tree.push(total, combine)?;
        start = stop;
    }
}

/// [`fold_runs`] if it `SPLITS`. Otherwise the range is one run, and no tree is compiled.
#[inline(always)]
pub fn fold_runs_if<const SPLITS: bool, T: Copy>(
    range: Range<usize>,
    run: usize,
    mut total_of: impl FnMut(Range<usize>) -> T,
    combine: impl Fn(T, T) -> T + Copy,
) -> T {
    if SPLITS { fold_runs(range, run, total_of, combine) } else { total_of(range) }
}

/// [`try_fold_runs`] where nothing can fail.
#[inline(always)]
pub fn fold_runs<T: Copy>(
    range: Range<usize>,
    run: usize,
    mut total_of: impl FnMut(Range<usize>) -> T,
    combine: impl Fn(T, T) -> T + Copy,
) -> T {
    let Ok(total) = try_fold_runs::<T, Infallible>(
        range,
        run,
        #[inline(always)]
        |run| Ok(total_of(run)),
        #[inline(always)]
        move |earlier, later| Ok(combine(earlier, later)),
    );
    total
}
