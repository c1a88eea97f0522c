//! What tests can ask of the emulator beyond the vendors' interfaces.

use std::cell::Cell;
use std::ffi::{CStr, c_char};

use crate::machine::machine;
use crate::{Failure, Outcome};

/// Things that are counted for each host thread.
#[derive(Clone, Copy)]
pub(crate) enum Counter {
    /// Times that the host waited for a device.
    Waits,
    Launches,
    Allocations,
    /// Transfers whose host side was not pinned.
    PageableCopies,
    Compilations,
    /// The bytes copied to or from the host.
    BytesTransferred,
    /// Failures that were injected.
    Injections,
    /// Calls that gave a vendor's library work.
    LibraryCalls,
    /// Its handles and descriptors, as they are made.
    Descriptors,
    RangesOpened,
    RangesClosed,
    /// Calls of a routine that the emulated version has deprecated.
    DeprecatedCalls,
    /// The accesses to arrays by each launch's busiest lane, and by its mean one. They count on the
    /// thread that waits for the launch.
    LongestLaneSteps,
    MeanLaneSteps,
}

thread_local! {
    static COUNTS: [Cell<u64>; 14] = const { [const { Cell::new(0) }; 14] };
    /// How many more calls succeed, and whether all fail from then on.
    static FUSE: Cell<Option<(u64, bool)>> = const { Cell::new(None) };
}

pub(crate) fn count(counter: Counter) {
    count_many(counter, 1);
}

pub(crate) fn count_many(counter: Counter, more: u64) {
    COUNTS.with(|counts| counts[counter as usize].update(|count| count + more));
}

/// Makes a call, unless it is its turn to fail. A wait that fails has still waited, as on a device,
/// where it reports work that has ended badly.
pub(crate) fn unless_failed(
    name: &str,
    is_spared: bool,
    call: impl FnOnce() -> Outcome,
) -> Outcome {
    if is_spared {
        return call();
    }
    let Some((0, lasts)) = FUSE.get() else {
        FUSE.set(FUSE.get().map(|(left, lasts)| (left - 1, lasts)));
        return call();
    };
    FUSE.set(lasts.then_some((0, true)));
    count(Counter::Injections);
    if name.ends_with("Synchronize") {
        call()?;
    }
    Err(if name.to_lowercase().contains("alloc") { Failure::OutOfMemory } else { Failure::Unknown })
}

/// Lets `calls` calls on this thread succeed and fails the next, and with `lasts` all after it. A
/// negative number ends that.
#[unsafe(no_mangle)]
extern "C" fn emulator_fail_after(calls: i64, lasts: bool) {
    FUSE.set(u64::try_from(calls).ok().map(|calls| (calls, lasts)));
}

/// A counter of this thread's, or `objects` for all that the process has not released.
#[unsafe(no_mangle)]
unsafe extern "C" fn emulator_count(name: *const c_char) -> u64 {
    // SAFETY: the caller passes a C string.
    let counter = match unsafe { CStr::from_ptr(name) }.to_bytes() {
        b"objects" => return (crate::libraries::live_objects() + machine().objects()) as u64,
        b"library calls" => Counter::LibraryCalls,
        b"descriptors" => Counter::Descriptors,
        b"ranges opened" => Counter::RangesOpened,
        b"ranges closed" => Counter::RangesClosed,
        b"deprecated calls" => Counter::DeprecatedCalls,
        b"longest lane" => Counter::LongestLaneSteps,
        b"mean lane" => Counter::MeanLaneSteps,
        b"waits" => Counter::Waits,
        b"launches" => Counter::Launches,
        b"allocations" => Counter::Allocations,
        b"pageable copies" => Counter::PageableCopies,
        b"bytes transferred" => Counter::BytesTransferred,
        b"compilations" => Counter::Compilations,
        b"injections" => Counter::Injections,
        _ => panic!("there is no such counter"),
    };
    COUNTS.with(|counts| counts[counter as usize].get())
}
