//! Prefix sums in two passes: each block's total, then each block from the sum of those before it.

use krylith_core::array::Summand;
use krylith_core::backend::{Blocks, Disjoint, Outcome, Scan, SpanMut, Work};
use krylith_core::summation::{RUN, compensated};

use super::Native;

/// The sum of the runs so far, and in single precision what rounding has left out of it.
#[derive(Clone, Copy, Default)]
struct Carried<T> {
    sum: T,
    rest: T,
}

impl<T: Summand> Carried<T> {
    #[inline(always)]
    fn plus(self, run: T) -> Self {
        let (sum, rest) = match T::IS_SINGLE {
            true => compensated(self.sum, self.rest + run),
            false => (self.sum.wrapping_sum(run), self.rest),
        };
        Self { sum, rest }
    }
}

/// Scans `x` in place, from `sum` on, and returns the last sum. `finish` makes an element of each.
#[inline(always)]
fn scan_run<T: Summand>(x: &mut [T], mut sum: T, inclusive: bool, finish: impl Fn(T) -> T) -> T {
    for element in x {
        let before = sum;
        sum = sum.wrapping_sum(*element);
        *element = finish(if inclusive { sum } else { before });
    }
    sum
}

impl<T: Summand> Scan<T> for Native<()> {
    fn scan(&self, x: SpanMut<'_, T>, inclusive: bool) -> Outcome<()> {
        let x = x.host()?;
        let blocks = Blocks::new(x.len());
        let work = Work(x.len());
        let mut starts = [T::default(); Blocks::MAX_COUNT + 1];
        let totals = Disjoint::new(&mut starts[1..]);
        self.team.run(blocks.count().saturating_sub(1), work, &|block| {
            let runs = x[blocks.range(block)].chunks(if T::IS_SINGLE { RUN } else { usize::MAX });
            let sums = runs.map(|run| run.iter().copied().fold(T::default(), T::wrapping_sum));
            let total = sums.fold(Carried::default(), Carried::plus).sum;
            // SAFETY: each task writes its own slot.
            unsafe { totals.write(block, total) };
        });
        let mut carried = Carried::default();
        for start in starts.iter_mut().take(blocks.count()).skip(1) {
            carried = carried.plus(*start);
            *start = carried.sum;
        }

        let x = Disjoint::new(x);
        self.team.run(blocks.count(), work, &|block| {
            // SAFETY: blocks do not overlap, and each is visited once.
            let x = unsafe { x.slice(blocks.range(block)) };
            if !T::IS_SINGLE {
                scan_run(x, starts[block], inclusive, |sum| sum);
                return;
            }
            let mut carried = Carried { sum: starts[block], rest: T::default() };
            for run in x.chunks_mut(RUN) {
                let Carried { sum: before, rest } = carried;
                let partial = scan_run(run, rest, inclusive, |sum| before + sum);
                (carried.sum, carried.rest) = compensated(before, partial);
            }
        });
        Ok(())
    }
}
