//! The atomics, the clock and the spin-wait that `ForkJoin` runs on. `tests/loom` replaces them to
//! check its interleavings.

pub(super) use std::sync::atomic::{AtomicPtr, AtomicU8, AtomicU64};
use std::time::Duration;
pub(super) use std::time::Instant;

/// How long a waiting thread keeps its core before it offers it to other processes.
const SPIN: Duration = Duration::from_micros(10);

/// A wait that spins at first and then yields, reading the clock only now and then.
#[derive(Default)]
pub(super) struct Waiting {
    spins: u32,
    since: Option<Instant>,
    waited: Duration,
}

impl Waiting {
    /// Pauses briefly, and returns about how long the wait has lasted.
    pub(super) fn pause(&mut self) -> Duration {
        self.spins = self.spins.wrapping_add(1);
        let yielding = self.waited > SPIN;
        if yielding {
            std::thread::yield_now();
        } else {
            std::hint::spin_loop();
        }
        if yielding || self.spins.is_multiple_of(64) {
            self.waited = self.since.get_or_insert_with(Instant::now).elapsed();
        }
        self.waited
    }
}
