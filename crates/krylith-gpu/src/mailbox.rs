//! Small copies to the host that need no wait of their own.
//!
//! A stream works in order, so a wait for it completes every copy that was queued before. Each copy
//! takes a *ticket*, and each wait notes the last ticket that it covers.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Mutex, MutexGuard, PoisonError};

use krylith_core::Result;
use krylith_core::backend::{Download, Queue};

use crate::staging::Route;
use crate::{Direction, Driver, Handle};

const BYTES: usize = 1 << 20;

/// Which of a stream's copies are known to be complete.
#[derive(Default)]
pub(crate) struct Tickets {
    issued: AtomicU64,
    completed: AtomicU64,
}

impl Tickets {
    /// A ticket for a copy that has been queued.
    pub(crate) fn issue(&self) -> u64 {
        self.issued.fetch_add(1, SeqCst) + 1
    }

    pub(crate) fn is_complete(&self, ticket: u64) -> bool {
        ticket <= self.completed.load(SeqCst)
    }

    /// Calls `wait`, which must wait for all that the stream has been given.
    pub(crate) fn around(&self, wait: impl FnOnce() -> Result<()>) -> Result<()> {
        let covered = self.issued.load(SeqCst);
        wait()?;
        self.completed.fetch_max(covered, SeqCst);
        Ok(())
    }
}

/// Pinned memory that copies fill from its start, and that is reused once none is outstanding.
#[derive(Default)]
pub(crate) struct Mailbox(Mutex<Contents>);

#[derive(Default)]
struct Contents {
    memory: Option<Handle>,
    used: usize,
    outstanding: usize,
}

/// One copy's part of a [`Mailbox`].
pub(crate) struct Letter<'a> {
    mailbox: &'a Mailbox,
    queue: &'a dyn Queue,
    tickets: &'a Tickets,
    ticket: u64,
    start: *const u8,
    bytes: usize,
}

impl Mailbox {
    fn contents(&self) -> MutexGuard<'_, Contents> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Queues a copy from the device, unless there is no room for it.
    ///
    /// # Safety
    ///
    /// The range must be valid on the device, and `route` must be that of `queue`.
    pub(crate) unsafe fn post<'a>(
        &'a self,
        (queue, route): (&'a dyn Queue, Route<'a>),
        device: *const u8,
        bytes: usize,
    ) -> Result<Option<Letter<'a>>> {
        let Route { driver, stream, tickets, .. } = route;
        let mut contents = self.contents();
        if bytes == 0 || bytes > BYTES - contents.used {
            return Ok(None);
        }
        let memory = match contents.memory {
            Some(memory) => memory,
            None => *contents.memory.insert(Handle(driver.allocate_pinned(BYTES)?.cast())),
        };
        let start = memory.0.cast::<u8>().wrapping_add(contents.used);
        // SAFETY: no outstanding letter has this part, and the stream orders the copy after any
        // earlier one to it.
        unsafe { driver.copy(stream, Direction::Download, device, start, bytes)? };
        contents.used += bytes;
        contents.outstanding += 1;
        Ok(Some(Letter { mailbox: self, queue, tickets, ticket: tickets.issue(), start, bytes }))
    }

    /// # Safety
    ///
    /// The stream must have no work left, and get no more.
    pub(crate) unsafe fn release(&self, driver: &dyn Driver) {
        // SAFETY: the memory is live, and idle by the caller's promise.
        self.contents().memory.take().map(|memory| unsafe { driver.free_pinned(memory.0.cast()) });
    }
}

impl Download for Letter<'_> {
    fn finish(self: Box<Self>) -> Result<Vec<u8>> {
        if !self.tickets.is_complete(self.ticket) {
            self.queue.fence()?;
        }
        // SAFETY: the copy is complete, and this part stays the letter's until that is dropped.
        Ok(unsafe { std::slice::from_raw_parts(self.start, self.bytes) }.to_vec())
    }
}

impl Drop for Letter<'_> {
    fn drop(&mut self) {
        let mut contents = self.mailbox.contents();
        contents.outstanding -= 1;
        if contents.outstanding == 0 {
            contents.used = 0;
        }
    }
}
