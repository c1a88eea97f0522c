//! The running total of a scan on the host.

use super::{Checked, Reducer};
use crate::summation::{Pairwise, RUN};

/// The combination of the values so far. If the reducer drifts, they are combined in runs.
pub(super) struct RunningTotal<R, T> {
    reducer: R,
    total: T,
    runs: Pairwise<T>,
    /// The totals of all whole runs, and of the `count` values since.
    earlier: T,
    latest: T,
    count: usize,
}

impl<T: Copy, R: Reducer<T, Total = T>> RunningTotal<R, T> {
    #[inline(always)]
    pub(super) fn new(reducer: R) -> Self {
        let total = reducer.identity();
        Self { reducer, total, runs: Pairwise::default(), earlier: total, latest: total, count: 0 }
    }

    #[inline(always)]
    pub(super) fn total(&self) -> T {
        self.total
    }

    /// Takes the next value, and returns the total before it.
    #[inline(always)]
    pub(super) fn push(&mut self, value: T) -> Checked<T> {
        let reducer = self.reducer;
        let before = self.total;
        if !R::DRIFTS {
            self.total = reducer.combine(before, value)?;
            return Ok(before);
        }
        if self.count == RUN {
            self.runs.push(self.latest, |a, b| reducer.combine(a, b))?;
            (self.latest, self.count) = (reducer.identity(), 0);
            self.earlier = self.runs.total(self.latest, |a, b| reducer.combine(a, b))?;
        }
        (self.latest, self.count) = (reducer.combine(self.latest, value)?, self.count + 1);
        self.total = reducer.combine(self.earlier, self.latest)?;
        Ok(before)
    }
}
