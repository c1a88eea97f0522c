//! The host's own `fork_join.rs`, compiled against loom's atomics.

#[path = "../../crates/krylith-host/src/team/fork_join.rs"]
mod fork_join;

use std::cell::RefCell;
use std::sync::Arc;

use loom::cell::UnsafeCell;

use self::fork_join::ForkJoin;

mod platform {
    use std::time::Duration;

    pub(crate) use loom::sync::atomic::{AtomicPtr, AtomicU8, AtomicU64};

    /// A clock that stands still, since loom replays each execution.
    #[derive(Clone, Copy)]
    pub(crate) struct Instant;

    impl Instant {
        pub(crate) fn now() -> Self {
            Self
        }

        pub(crate) fn elapsed(self) -> Duration {
            Duration::ZERO
        }
    }

    /// A wait that has lasted long after its second pause, so that a helper both lingers and
    /// leaves.
    #[derive(Default)]
    pub(crate) struct Waiting(u32);

    impl Waiting {
        pub(crate) fn pause(&mut self) -> Duration {
            loom::thread::yield_now();
            self.0 += 1;
            if self.0 > 1 { Duration::MAX } else { Duration::ZERO }
        }
    }
}

/// Memory with no synchronisation of its own. loom panics if two accesses to it race.
struct Counter(UnsafeCell<usize>);

// SAFETY: loom runs one thread at a time, and checks each access before it happens.
unsafe impl Sync for Counter {}

impl Counter {
    /// Adds 1, and returns the count before that.
    fn increment(&self) -> usize {
        // SAFETY: as above.
        self.0.with_mut(|count| unsafe { count.replace(*count + 1) })
    }
}

/// Runs loops of `tasks` on this many threads. The caller touches each task's counter between the
/// loops.
fn check_loops(width: usize, tasks: u32, loops: usize, most_preemptions: usize) {
    let mut model = loom::model::Builder::new();
    model.preemption_bound = Some(most_preemptions);
    model.check(move || {
        let fork_join = Arc::new(ForkJoin::new(width));
        let counters: Vec<_> = (0..tasks).map(|_| Counter(UnsafeCell::new(0))).collect();
        let helpers = RefCell::new(Vec::new());
        let recruit = |helper: fork_join::Helper| {
            helpers.borrow_mut().push(loom::thread::spawn(|| helper.serve()))
        };
        for round in 0..loops {
            let task = |index: usize| assert_eq!(counters[index].increment(), 2 * round);
            // SAFETY: only this thread calls `run`.
            unsafe { fork_join.run(tasks, &task, true, recruit) }
                .expect("a task raced, or ran twice");
            counters.iter().for_each(|counter| assert_eq!(counter.increment(), 2 * round + 1));
        }
        helpers.take().into_iter().for_each(|helper| helper.join().unwrap());
    });
}

#[test]
fn a_helper_that_stays_or_leaves_between_loops_runs_each_task_once() {
    check_loops(2, 2, 2, 3);
}

#[test]
fn two_helpers_that_steal_run_each_task_once() {
    check_loops(3, 4, 1, 2);
}
