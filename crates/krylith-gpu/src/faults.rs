//! Bringing the faults of a stream's kernels to the host, with no wait of their own.
//!
//! Kernels leave the first fault in a record on the device. Whoever is about to wait for the stream
//! first queues a copy of that record, and reads it afterwards.

use std::any::TypeId;
use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Mutex, MutexGuard, PoisonError};

use krylith_core::backend::{Fallible, FaultLog, FaultRecord};
use krylith_core::{Error, Result, bail};

use crate::staging::Route;
use crate::{Direction, Driver, Handle};

const BYTES: usize = size_of::<FaultRecord>();

#[derive(Default)]
pub(crate) struct Faults {
    /// Whether a kernel that can have one has been queued since the record was last copied.
    are_possible: AtomicBool,
    log: Mutex<Log>,
    /// The copy's place in pinned memory, which one waiting thread has at a time.
    copy: Mutex<Option<Handle>>,
}

#[derive(Default)]
struct Log {
    record: Option<Handle>,
    /// A kernel's number is its position here, plus 1.
    suspects: Vec<Fallible>,
    numbers: HashMap<(TypeId, &'static str), u32>,
    /// A fault that was read, and has yet to be reported.
    postponed: Option<Error>,
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Faults {
    /// The first argument for a kernel.
    pub(crate) fn log(
        &self,
        Route { driver, stream, .. }: Route<'_>,
        suspect: Fallible,
    ) -> Result<FaultLog> {
        let Log { record, suspects, numbers, .. } = &mut *locked(&self.log);
        let record = match record {
            Some(record) => record,
            None => {
                let new = driver.allocate(BYTES)?;
                // SAFETY: the memory was just allocated, and nothing else has it.
                unsafe { driver.zero(stream, new, BYTES).inspect_err(|_| _ = driver.free(new))? };
                record.insert(Handle(new.cast()))
            }
        };
        let culprit = *numbers.entry((suspect.kernel.key, suspect.label)).or_insert_with(|| {
            suspects.push(suspect);
            suspects.len() as u32
        });
        Ok(FaultLog { record: record.0.cast(), culprit })
    }

    /// To be called after a kernel is queued, so that any copy that clears this comes after the
    /// kernel.
    pub(crate) fn become_possible(&self) {
        self.are_possible.store(true, SeqCst);
    }

    pub(crate) fn postpone(&self, fault: Error) {
        locked(&self.log).postponed = Some(fault);
        self.become_possible();
    }

    pub(crate) fn are_possible(&self) -> bool {
        self.are_possible.load(SeqCst)
    }

    /// Calls `wait`, which must wait for all that the stream has been given, and then reports any
    /// fault.
    pub(crate) fn around(
        &self,
        route: Route<'_>,
        device: &str,
        wait: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        if !self.are_possible() {
            return wait();
        }
        let mut copy = locked(&self.copy);
        self.are_possible.store(false, SeqCst);
        let fetched =
            self.fetch(route, device, &mut copy, wait).inspect_err(|_| self.become_possible())?;
        let mut log = locked(&self.log);
        let position = (fetched.culprit as usize).checked_sub(1);
        if let (Some(_), Some(record)) = (position, log.record) {
            // SAFETY: the record is live.
            unsafe { route.driver.zero(route.stream, record.0.cast(), BYTES) }
                .map_err(|error| error.within(device))?;
        }
        log.postponed.take().map_or(Ok(()), Err)?;
        let Some(position) = position else { return Ok(()) };
        match log.suspects.get(position) {
            Some(&culprit) => Err(fetched.error(culprit)),
            None => bail!(Device, "the record of kernels' faults has been overwritten"),
        }
    }

    fn fetch(
        &self,
        Route { driver, stream, .. }: Route<'_>,
        device: &str,
        copy: &mut Option<Handle>,
        wait: impl FnOnce() -> Result<()>,
    ) -> Result<FaultRecord> {
        let Some(record) = locked(&self.log).record else {
            return wait().map(|()| FaultRecord::default());
        };
        let here = |error: Error| error.within(device);
        let copy = match copy {
            Some(copy) => copy.0,
            None => copy.insert(Handle(driver.allocate_pinned(BYTES).map_err(here)?.cast())).0,
        };
        // SAFETY: both places hold a record, any bytes are one, and the copy is over once `wait`
        // has succeeded.
        unsafe {
            driver
                .copy(stream, Direction::Download, record.0.cast(), copy.cast(), BYTES)
                .map_err(here)?;
            wait().map(|()| copy.cast::<FaultRecord>().read())
        }
    }

    /// # Safety
    ///
    /// The stream must have no work left, and get no more.
    pub(crate) unsafe fn release(&self, driver: &dyn Driver) {
        // SAFETY: the memory is live, and idle by the caller's promise.
        unsafe {
            locked(&self.log).record.take().map(|record| driver.free(record.0.cast()));
            locked(&self.copy).take().map(|copy| driver.free_pinned(copy.0.cast()));
        }
    }
}
