//! Sums of packs that do not drift in single precision, by the method of
//! [`krylith_core::summation`].

use krylith_core::kernel::Value;
use krylith_core::summation::{RUN, carry};
use krylith_core::{Scalar, kernel};

use super::pack::{lane, lanes, plus, set_lane};

/// A sum in progress. In double precision the compiler drops all but `run`.
#[derive(Clone, Copy, Value)]
#[repr(C)]
pub(crate) struct RunningSum<T, const W: usize> {
    /// The terms since the last whole run.
    pub(crate) run: [T; W],
    earlier_runs: [T; W],
    terms: usize,
}

#[kernel::function]
pub(crate) fn sum_from<T: Scalar, const W: usize>(first: [T; W]) -> RunningSum<T, W> {
    RunningSum { run: first, earlier_runs: [T::ZERO; W], terms: 0 }
}

#[kernel::function]
pub(crate) fn empty_sum<T: Scalar, const W: usize>() -> RunningSum<T, W> {
    sum_from([T::ZERO; W])
}

/// Moves `partial` into `total`, and leaves in it what rounding has left out.
#[kernel::function]
pub(crate) fn carry_over<T: Scalar, const W: usize>(total: &mut [T; W], partial: &mut [T; W]) {
    for k in 0..lanes::<W>() {
        let (new_total, rest) = carry(lane(total, k), lane(partial, k));
        set_lane(total, k, new_total);
        set_lane(partial, k, rest);
    }
}

/// Must follow each term that is added to `run` directly.
#[kernel::function]
pub(crate) fn count_term<T: Scalar, const W: usize>(sum: &mut RunningSum<T, W>) {
    if T::IS_SINGLE {
        sum.terms += 1;
        if sum.terms % RUN == 0 {
            carry_over(&mut sum.earlier_runs, &mut sum.run);
        }
    }
}

#[kernel::function]
pub(crate) fn add<T: Scalar, const W: usize>(sum: &mut RunningSum<T, W>, term: [T; W]) {
    sum.run = plus(sum.run, term);
    count_term(sum);
}

#[kernel::function]
pub(crate) fn value_of<T: Scalar, const W: usize>(sum: RunningSum<T, W>) -> [T; W] {
    if T::IS_SINGLE && sum.terms >= RUN { plus(sum.earlier_runs, sum.run) } else { sum.run }
}
