//! Fork and join in a fraction of a microsecond, on threads borrowed from rayon.
//!
//! Entering a rayon pool costs tens of microseconds, more than a whole iteration of a small solve.
//! So a *helper*, an ordinary rayon job, stays in its *seat* for [`LINGER`] after each loop and
//! spins for the next. Then it returns to rayon, which parks the thread.
//!
//! Each seat is dealt the same share of the tasks every time, which keeps data in that core's cache
//! and on its NUMA node. Whoever runs out steals from the far end of another's share. The caller
//! works too, and withdraws the offers that nobody took: it only ever waits for a task that is
//! running, so a busy pool or a busy machine slows a loop down and cannot stall it.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use super::platform::{AtomicPtr, AtomicU8, AtomicU64, Instant, Waiting};

/// How long an idle helper waits for another loop.
const LINGER: Duration = Duration::from_micros(200);
/// How long a helper serves before it lets the pool's other jobs have its thread.
const SHIFT: Duration = Duration::from_millis(50);

/// No helper is coming. Left by the caller, for `OFFERED`.
const VACANT: u8 = 0;
/// A helper is waiting or on its way. Left by the caller for `OFFERED`, or by the helper for
/// `VACANT`.
const IDLE: u8 = 1;
/// `job` is valid. Left by the helper for `WORKING`, or by the caller for `IDLE`.
const OFFERED: u8 = 2;
/// The helper is using `job`. Left by the helper, for `IDLE`.
const WORKING: u8 = 3;

/// One thread's mailbox, on cache lines of its own.
#[derive(Default)]
#[repr(align(128))]
struct Seat {
    state: AtomicU8,
    job: AtomicPtr<Job<'static>>,
    /// The unclaimed tasks `front..back`, as `front << 32 | back`.
    share: AtomicU64,
}

impl Seat {
    fn claim(&self, from_front: bool) -> Option<usize> {
        let bounds = |share: u64| (share >> 32, share & u64::from(u32::MAX));
        let before = self.share.fetch_update(Relaxed, Relaxed, |share| {
            let (front, back) = bounds(share);
            (front < back).then(|| if from_front { share + (1 << 32) } else { share - 1 })
        });
        let (front, back) = bounds(before.ok()?);
        Some(if from_front { front } else { back - 1 } as usize)
    }
}

/// One loop. It lives on the caller's stack.
struct Job<'a> {
    task: &'a (dyn Fn(usize) + Sync),
    seats: usize,
    outcome: Mutex<std::thread::Result<()>>,
}

/// Seats that may have been offered a job. Dropping this makes sure that no helper is using it, or
/// ever will, even if the caller is unwinding.
struct Offers<'a>(&'a [Seat]);

impl Drop for Offers<'_> {
    fn drop(&mut self) {
        for seat in self.0 {
            if seat.state.compare_exchange(OFFERED, IDLE, Acquire, Acquire) == Err(WORKING) {
                let mut waiting = Waiting::default();
                while seat.state.load(Acquire) == WORKING {
                    waiting.pause();
                }
            }
        }
    }
}

/// The seats of one caller and its helpers. Seat 0 is the caller's.
pub(super) struct ForkJoin {
    seats: Box<[Seat]>,
    /// When a short loop last ended without helpers.
    last_unaided: Mutex<Option<Instant>>,
}

/// The right to occupy one seat.
pub(super) struct Helper {
    fork_join: Arc<ForkJoin>,
    seat: usize,
}

impl ForkJoin {
    pub(super) fn new(width: usize) -> Self {
        Self {
            seats: (0..width).map(|_| Seat::default()).collect(),
            last_unaided: Mutex::new(None),
        }
    }

    pub(super) fn width(&self) -> usize {
        self.seats.len()
    }

    /// Calls `task` once for each of `0..tasks`, and returns a task's panic after all have ended.
    /// `recruit` must arrange for [`Helper::serve`] to be called on another thread.
    ///
    /// # Safety
    ///
    /// No other call of `run` may be in progress on this value.
    pub(super) unsafe fn run(
        self: &Arc<Self>,
        tasks: u32,
        task: &(dyn Fn(usize) + Sync),
        worth_waking: bool,
        recruit: impl Fn(Helper),
    ) -> std::thread::Result<()> {
        let seats = &self.seats[..self.width().min(tasks as usize)];
        let job = Job { task, seats: seats.len(), outcome: Mutex::new(Ok(())) };

        // A short loop wakes helpers only if it closely follows another: more are then likely.
        if !worth_waking && seats[1].state.load(Relaxed) == VACANT {
            let mut last = self.last_unaided.lock().unwrap_or_else(PoisonError::into_inner);
            if last.is_none_or(|ended| ended.elapsed() > LINGER / 4) {
                let outcome = catch_unwind(AssertUnwindSafe(|| (0..tasks as usize).for_each(task)));
                *last = Some(Instant::now());
                return outcome;
            }
        }

        let cut = |seat: usize| u64::from(tasks) * seat as u64 / seats.len() as u64;
        for (number, seat) in seats.iter().enumerate() {
            seat.share.store(cut(number) << 32 | cut(number + 1), Relaxed);
        }
        let offers = Offers(&seats[1..]);
        for (number, seat) in seats.iter().enumerate().skip(1) {
            seat.job.store(std::ptr::from_ref(&job).cast_mut().cast(), Relaxed);
            if seat.state.swap(OFFERED, AcqRel) == VACANT {
                recruit(Helper { fork_join: Arc::clone(self), seat: number });
            }
        }
        self.work(0, &job);
        drop(offers);
        job.outcome.into_inner().unwrap_or_else(PoisonError::into_inner)
    }

    /// Runs the tasks of seat `own`, and then whatever is left of the others'.
    fn work(&self, own: usize, job: &Job<'_>) {
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            for number in (own..job.seats).chain(0..own) {
                while let Some(index) = self.seats[number].claim(number == own) {
                    (job.task)(index);
                }
            }
        }));
        if outcome.is_err() {
            let mut slot = job.outcome.lock().unwrap_or_else(PoisonError::into_inner);
            let earlier = std::mem::replace(&mut *slot, outcome);
            // Dropping a payload could panic again, which must not leave the seat `WORKING`.
            std::mem::forget(catch_unwind(AssertUnwindSafe(|| drop(earlier))));
        }
    }
}

impl Helper {
    /// Joins the caller's loops until none has come for [`LINGER`], or its [`SHIFT`] is over.
    pub(super) fn serve(self) {
        let seat = &self.fork_join.seats[self.seat];
        let arrived = Instant::now();
        let leave = || seat.state.compare_exchange(IDLE, VACANT, AcqRel, Relaxed).is_ok();
        let mut waiting = Waiting::default();
        loop {
            if seat.state.load(Relaxed) == OFFERED
                && seat.state.compare_exchange(OFFERED, WORKING, Acquire, Relaxed).is_ok()
            {
                // SAFETY: the caller stored the job before it made the offer, and does not leave
                // `run` while this seat is `WORKING`.
                self.fork_join.work(self.seat, unsafe { &*seat.job.load(Relaxed) });
                seat.state.store(IDLE, Release);
                if arrived.elapsed() > SHIFT && leave() {
                    return;
                }
                waiting = Waiting::default();
            } else if waiting.pause() > LINGER && leave() {
                return;
            }
        }
    }
}
