//! The exponentials of long groups, whose runs many threads share.
//!
//! Each run finds its greatest member, and the sum of its weights relative to that. The first run
//! of each group then rescales the sums to the greatest of all, and adds them (Milakov and
//! Gimelshein, 2018). At last each run normalises its members.

use krylith_core::kernel::{Unsynced, parallel_for};
use krylith_core::summation::carry;
use krylith_core::{AsVectorMut, Index, Result, Space, Vector, VectorMut, kernel};

use super::{ACCUMULATED_LOG_SUM_EXP, LOG_SUM_EXP, SOFTMAX, relative_weight};
use crate::Float;
use crate::array::{Flat, volume};
use crate::elementary::{exp, ln};
use crate::groups::{Frame, Lists, RUN, Walk, lanes_at, lanes_of, over_groups, run_of};

/// `peaks` and `sums` have the lanes of each slot.
#[kernel]
fn measure_runs<R: Float, I: Index>(
    item: usize,
    frame: Frame,
    bounds: &[I],
    members: &[I],
    x: &[R],
    peaks: &[Unsynced<R>],
    sums: &[Unsynced<R>],
    own_peaks: &mut [R],
    own_sums: &mut [R],
    slots: usize,
) {
    let run = run_of(item, frame, bounds, slots);
    let part = run.part;
    if part.start == part.end {
        return;
    }
    let (greatest, totals) = (&mut own_peaks[..part.lanes], &mut own_sums[..part.lanes]);
    for lane in 0..part.lanes {
        greatest[lane] = R::MINUS_INFINITY;
    }
    for k in part.start..part.end {
        let at = lanes_of(k, members, part, x);
        let row = &x[at..at + part.lanes];
        for lane in 0..part.lanes {
            greatest[lane] = if row[lane] > greatest[lane] { row[lane] } else { greatest[lane] };
        }
    }
    for k in part.start..part.end {
        let at = lanes_at(k, members, part);
        let row = &x[at..at + part.lanes];
        for lane in 0..part.lanes {
            totals[lane] += relative_weight(row[lane], greatest[lane]);
        }
    }
    for lane in 0..part.lanes {
        // SAFETY: this item alone has these lanes of the slot.
        unsafe {
            peaks[run.slot + lane].write(greatest[lane]);
            sums[run.slot + lane].write(totals[lane]);
        }
    }
}

/// Leaves each group's greatest member and sum in the slot of its first run, or else its
/// log-sum-exp in `y`.
#[kernel]
fn combine_runs<R: Float, I: Index>(
    item: usize,
    frame: Frame,
    bounds: &[I],
    peaks: &[Unsynced<R>],
    sums: &[Unsynced<R>],
    y: &[Unsynced<R>],
    (slots, function): (usize, u8),
) {
    let run = run_of(item, frame, bounds, slots);
    let part = run.part;
    if part.start == part.end || run.slot != run.first_slot {
        return;
    }
    // A group's later runs have every other slot, from the one after its first run's.
    let (later, step) = (run.slot + part.width, 2 * part.width);
    let count = (run.group_end - part.start - 1) / RUN;
    for lane in 0..part.lanes {
        // SAFETY: this item alone has these lanes of the group's slots and result.
        unsafe {
            let accumulates = function == ACCUMULATED_LOG_SUM_EXP;
            let prior = if accumulates { y[part.result + lane].read() } else { R::MINUS_INFINITY };
            let first = peaks[run.slot + lane].read();
            let mut greatest = if first > prior { first } else { prior };
            for k in 0..count {
                let peak = peaks[later + k * step + lane].read();
                greatest = if peak > greatest { peak } else { greatest };
            }
            let mut sum = sums[run.slot + lane].read() * relative_weight(first, greatest);
            let mut rest = if accumulates { relative_weight(prior, greatest) } else { R::ZERO };
            for k in 0..count {
                let at = later + k * step + lane;
                let term = sums[at].read() * relative_weight(peaks[at].read(), greatest);
                (sum, rest) = carry(sum, rest + term);
            }
            if function >= LOG_SUM_EXP {
                y[part.result + lane].write(greatest + ln(sum));
            } else {
                let sum = if greatest.is_finite() { sum } else { R::NOT_A_NUMBER };
                peaks[run.slot + lane].write(greatest);
                sums[run.slot + lane].write(if function == SOFTMAX { sum } else { ln(sum) });
            }
        }
    }
}

#[kernel]
fn normalise_runs<R: Float, I: Index>(
    item: usize,
    frame: Frame,
    bounds: &[I],
    members: &[I],
    x: &[R],
    peaks: &[R],
    sums: &[R],
    y: &[Unsynced<R>],
    (slots, function): (usize, u8),
) {
    let run = run_of(item, frame, bounds, slots);
    let (part, first) = (run.part, run.first_slot);
    for k in part.start..part.end {
        let (greatest, totals) =
            (&peaks[first..first + part.lanes], &sums[first..first + part.lanes]);
        let at = lanes_of(k, members, part, x);
        let (row, results) = (&x[at..at + part.lanes], &y[at..at + part.lanes]);
        for lane in 0..part.lanes {
            let shifted = row[lane] - greatest[lane];
            let result = if function == SOFTMAX {
                exp(shifted) / totals[lane]
            } else {
                shifted - totals[lane]
            };
            // SAFETY: this item alone has these lanes of the run's members.
            unsafe { results[lane].write(result) };
        }
    }
}

/// [`normalise`](super::normalise) for the groups of more than [`RUN`] members.
pub(super) fn normalise_long_groups<S: Space, R: Float, I: Index>(
    (label, function): (&'static str, u8),
    x: &Flat<'_, S, R>,
    lists: &Lists<'_, S, I>,
    mut y: VectorMut<'_, S, R>,
) -> Result<()> {
    let (space, walk) = (x.space(), lists.walk(&x.extents)?);
    let (slots, tiling) = (walk.run_slots(), walk.frame.tiling);
    if slots == 0 {
        return Ok(());
    }
    let rows = lists.placement.batches_and_width(&x.extents).0.saturating_mul(slots);
    let room = || Vector::zeros(space, volume(&[rows, tiling.width]));
    let (mut peaks, mut sums, scratch) = (room()?, room()?, tiling.scratch());
    let (items, how) = (tiling.items(rows), (slots, function));
    let runs = || Walk { items, ..walk };
    over_groups!(
        space,
        runs(),
        label,
        measure_runs(x.view(), &mut peaks, &mut sums, scratch, scratch, slots)
    )?;
    let combine = combine_runs(walk.frame, walk.bounds, &mut peaks, &mut sums, y.view_mut(), how);
    parallel_for(space, items, combine.label(label))?;
    if function >= LOG_SUM_EXP {
        return Ok(());
    }
    over_groups!(space, runs(), label, normalise_runs(x.view(), &peaks, &sums, y, how))
}
