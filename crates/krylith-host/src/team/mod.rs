//! The teams behind the host spaces.

mod fork_join;
mod platform;

use std::error::Error as _;
use std::sync::{Arc, Mutex, PoisonError};
use std::{io, thread};

use krylith_core::backend::{ThreadTeam, Work, alloc};
use krylith_core::{Error, ErrorKind, Result, ensure};
use rayon::{ThreadBuilder, ThreadPool, ThreadPoolBuildError, ThreadPoolBuilder};

use self::fork_join::ForkJoin;

/// The calling thread by itself.
pub(crate) struct Alone;

// SAFETY: a plain loop calls each task once.
unsafe impl ThreadTeam for Alone {
    fn width(&self) -> usize {
        1
    }

    fn run(&self, tasks: usize, _: Work, task: &(dyn Fn(usize) + Sync)) {
        (0..tasks).for_each(task);
    }
}

/// Below this, handing work to a spinning thread costs more than it saves.
const WORTH_SHARING: Work = Work(12_000);
/// Below this, one loop alone does not repay waking a parked thread.
const WORTH_WAKING: Work = Work(200_000);
const MAX_THREADS: usize = 4096;

/// The calling thread, helped by rayon's workers.
pub(crate) struct RayonTeam {
    /// The pool and the team's width, or `None` for whichever pool is current.
    pool: Option<(Arc<ThreadPool>, usize)>,
    /// Those not in use. Nested and concurrent loops each take their own.
    spare: Mutex<Vec<Arc<ForkJoin>>>,
}

fn cannot_start(error: ThreadPoolBuildError) -> Error {
    let cause = error.source().and_then(|source| source.downcast_ref::<io::Error>());
    let kind = match cause.map(io::Error::kind) {
        Some(io::ErrorKind::OutOfMemory) => ErrorKind::OutOfMemory,
        _ => ErrorKind::Io,
    };
    Error::new(kind, format!("cannot start threads: {error}")).with_source(error)
}

/// Starts one of rayon's threads, unless memory is so short that the thread would abort the process
/// as it begins.
fn start(worker: ThreadBuilder) -> io::Result<()> {
    const DEFAULT_STACK: usize = 2 << 20;
    alloc::ensure_room_for_thread(DEFAULT_STACK)
        .map_err(|error| io::Error::new(io::ErrorKind::OutOfMemory, error))?;
    let name = worker.name().map(String::from);
    let builder = name.into_iter().fold(thread::Builder::new(), thread::Builder::name);
    builder.spawn(|| worker.run()).map(drop)
}

impl RayonTeam {
    pub(crate) fn on_current_pool() -> Result<Self> {
        // Left to start on first use, the global pool would panic if the system refused a thread.
        // An error with no source only says that the pool is already there.
        if rayon::current_thread_index().is_none()
            && let Err(error) = ThreadPoolBuilder::new().spawn_handler(start).build_global()
            && error.source().is_some()
        {
            return Err(cannot_start(error));
        }
        Ok(Self { pool: None, spare: Mutex::default() })
    }

    pub(crate) fn on_pool(pool: Arc<ThreadPool>) -> Self {
        let width = pool.current_num_threads();
        Self { pool: Some((pool, width)), spare: Mutex::default() }
    }

    pub(crate) fn with_threads(count: usize) -> Result<Self> {
        ensure!(
            (1..=MAX_THREADS).contains(&count),
            InvalidArgument,
            "the number of threads must be from 1 to {MAX_THREADS}, not {count}"
        );
        let pool = ThreadPoolBuilder::new()
            .num_threads((count - 1).max(1))
            .thread_name(|number| format!("krylith-{number}"))
            .spawn_handler(start)
            .build()
            .map_err(cannot_start)?;
        Ok(Self { pool: Some((Arc::new(pool), count)), spare: Mutex::default() })
    }

    fn spare(&self) -> std::sync::MutexGuard<'_, Vec<Arc<ForkJoin>>> {
        self.spare.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

// SAFETY: the loop runs either here or in `ForkJoin::run`, which gives the same guarantees.
unsafe impl ThreadTeam for RayonTeam {
    fn width(&self) -> usize {
        self.pool.as_ref().map_or_else(rayon::current_num_threads, |(_, width)| *width)
    }

    fn run(&self, tasks: usize, work: Work, task: &(dyn Fn(usize) + Sync)) {
        let width = if work < WORTH_SHARING { 1 } else { self.width() };
        let (Ok(count @ 2..), 2..) = (u32::try_from(tasks), width) else {
            return (0..tasks).for_each(task);
        };
        let fork_join = self.spare().pop().filter(|fork_join| fork_join.width() == width);
        let fork_join = fork_join.unwrap_or_else(|| Arc::new(ForkJoin::new(width)));
        // SAFETY: it was taken out of `spare`, so nobody else is running a loop on it.
        let outcome = unsafe {
            fork_join.run(count, task, work >= WORTH_WAKING, |helper| match &self.pool {
                Some((pool, _)) => pool.spawn(move || helper.serve()),
                None => rayon::spawn(move || helper.serve()),
            })
        };
        self.spare().push(fork_join);
        outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
    }
}

#[cfg(test)]
mod tests {
    use std::panic::{AssertUnwindSafe, catch_unwind};
    use std::sync::Barrier;
    use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

    use super::*;

    fn each_task_runs_once(team: &RayonTeam, tasks: usize, work: Work) {
        let calls: Vec<_> = (0..tasks).map(|_| AtomicUsize::new(0)).collect();
        team.run(tasks, work, &|i| _ = calls[i].fetch_add(1, Relaxed));
        assert!(calls.iter().all(|count| count.load(Relaxed) == 1));
    }

    #[test]
    fn every_task_runs_once_under_concurrent_and_nested_use() {
        let team = RayonTeam::with_threads(5).unwrap();
        std::thread::scope(|scope| {
            for _ in 0..3 {
                scope.spawn(|| {
                    for tasks in (0..2000).map(|round| round % 41) {
                        each_task_runs_once(&team, tasks, WORTH_SHARING);
                    }
                    team.run(7, WORTH_WAKING, &|_| each_task_runs_once(&team, 9, WORTH_WAKING));
                });
            }
        });
    }

    #[test]
    fn helpers_take_part_and_their_panics_reach_the_caller() {
        let team = RayonTeam::with_threads(3).unwrap();
        let caller = std::thread::current().id();
        for _ in 0..3 {
            // The barrier opens only when three threads are in the loop at once.
            let everyone = Barrier::new(3);
            let panic = catch_unwind(AssertUnwindSafe(|| {
                team.run(3, WORTH_WAKING, &|_| {
                    everyone.wait();
                    assert!(std::thread::current().id() == caller, "on a helper");
                });
            }));
            assert_eq!(panic.unwrap_err().downcast_ref::<&str>(), Some(&"on a helper"));
            each_task_runs_once(&team, 100, WORTH_WAKING);
        }
    }

    #[test]
    fn the_payloads_of_simultaneous_panics_are_freed() {
        let team = RayonTeam::with_threads(3).unwrap();
        let (everyone, payload) = (Barrier::new(3), Arc::new(()));
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            team.run(3, WORTH_WAKING, &|_| {
                everyone.wait();
                std::panic::panic_any(Arc::clone(&payload));
            });
        }));
        drop(outcome.unwrap_err());
        assert_eq!(Arc::strong_count(&payload), 1);
    }

    #[test]
    fn an_endless_run_of_loops_lets_the_pools_other_jobs_through() {
        let team = RayonTeam::with_threads(2).unwrap();
        let (both, ran) = (Barrier::new(2), Arc::new(AtomicUsize::new(0)));
        team.run(2, WORTH_WAKING, &|_| _ = both.wait());
        let flag = Arc::clone(&ran);
        team.pool.as_ref().unwrap().0.spawn(move || flag.store(1, Relaxed));
        for _ in (0..100_000_000).take_while(|_| ran.load(Relaxed) == 0) {
            each_task_runs_once(&team, 4, WORTH_WAKING);
        }
        assert_eq!(ran.load(Relaxed), 1, "the helper never gave its thread back");
    }

    #[test]
    fn a_loop_finishes_while_the_whole_pool_is_busy() {
        let pool = Arc::new(ThreadPoolBuilder::new().num_threads(2).build().unwrap());
        let release = Arc::new(Barrier::new(3));
        let blocker = Arc::clone(&release);
        pool.spawn_broadcast(move |_| _ = blocker.wait());
        each_task_runs_once(&RayonTeam::on_pool(pool), 100, WORTH_WAKING);
        release.wait();
    }
}
