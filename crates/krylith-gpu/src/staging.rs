//! Transfers through pinned memory.
//!
//! A device can only copy asynchronously, and at full speed, to and from page-locked memory. Two
//! such buffers take turns, so that the host fills or empties one while the device works on the
//! other.

use krylith_core::Result;
use krylith_core::backend::ThreadTeam;

use crate::mailbox::Tickets;
use crate::{Direction, Driver, Handle};

const BUFFER_BYTES: usize = 2 << 20;

/// A stream's buffers, made on first use.
#[derive(Default)]
pub(crate) struct Staging {
    buffers: [Buffer; 2],
    /// Where the next transfer starts, so that two short uploads in a row do not wait.
    turn: usize,
}

#[derive(Default)]
struct Buffer {
    memory: Option<Handle>,
    /// Stands for the device's last use of the memory.
    event: Option<Handle>,
    /// The ticket of that use, unless it is known to be over.
    ticket: Option<u64>,
}

/// What a transfer runs on.
#[derive(Clone, Copy)]
pub(crate) struct Route<'a> {
    pub(crate) driver: &'a dyn Driver,
    pub(crate) stream: Handle,
    pub(crate) team: &'a (dyn ThreadTeam + 'static),
    pub(crate) tickets: &'a Tickets,
}

impl Buffer {
    /// The memory, once the device is done with it.
    fn idle(&mut self, route: Route<'_>) -> Result<*mut u8> {
        if self.ticket.is_some_and(|ticket| !route.tickets.is_complete(ticket)) {
            // SAFETY: both handles are live.
            unsafe {
                match self.event {
                    Some(event) => route.driver.synchronize_event(event)?,
                    None => route.driver.synchronize_stream(route.stream)?,
                }
            }
            self.ticket = None;
        }
        let memory = match self.memory {
            Some(memory) => memory,
            None => *self.memory.insert(Handle(route.driver.allocate_pinned(BUFFER_BYTES)?.cast())),
        };
        Ok(memory.0.cast())
    }

    /// Queues a copy to or from the memory.
    ///
    /// # Safety
    ///
    /// Both ranges must be valid.
    unsafe fn copy(
        &mut self,
        Route { driver, stream, tickets, .. }: Route<'_>,
        direction: Direction,
        (from, to): (*const u8, *mut u8),
        bytes: usize,
    ) -> Result<()> {
        let event = self.event.take().map_or_else(|| driver.create_event(), Ok)?;
        // SAFETY: the caller's promise. An event that was not recorded is not kept, to be waited
        // for.
        unsafe {
            let queued = driver.copy(stream, direction, from, to, bytes);
            self.ticket = Some(tickets.issue());
            let recorded = queued.and_then(|()| driver.record_event(event, stream));
            recorded.inspect_err(|_| _ = driver.destroy_event(event))?;
        }
        self.event = Some(event);
        Ok(())
    }
}

/// # Safety
///
/// Both ranges must be valid on the host, and distinct.
unsafe fn copy_on_host(
    team: &(dyn ThreadTeam + 'static),
    from: *const u8,
    to: *mut u8,
    bytes: usize,
) {
    use std::mem::MaybeUninit;
    // SAFETY: the caller's promise.
    let (from, to): (&[MaybeUninit<u8>], _) = unsafe {
        (
            std::slice::from_raw_parts(from.cast(), bytes),
            std::slice::from_raw_parts_mut(to.cast(), bytes),
        )
    };
    // A team reckons in elements of about eight bytes.
    let (words, rest) = from.as_chunks::<8>();
    let (target, target_rest) = to.as_chunks_mut::<8>();
    team.for_blocks(target, |start, block| block.copy_from_slice(&words[start..][..block.len()]));
    target_rest.copy_from_slice(rest);
}

impl Staging {
    /// Returns when the host's side has been read, which may be before the device has it.
    ///
    /// # Safety
    ///
    /// Both ranges must be valid for `bytes` bytes, each in its own memory.
    pub(crate) unsafe fn upload(
        &mut self,
        route: Route<'_>,
        host: *const u8,
        device: *mut u8,
        bytes: usize,
    ) -> Result<()> {
        for start in (0..bytes).step_by(BUFFER_BYTES) {
            self.turn ^= 1;
            let buffer = &mut self.buffers[self.turn];
            let len = BUFFER_BYTES.min(bytes - start);
            let pinned = buffer.idle(route)?;
            // SAFETY: the part lies within both ranges and within the buffer, which is idle.
            unsafe {
                copy_on_host(route.team, host.add(start), pinned, len);
                buffer.copy(route, Direction::Upload, (pinned, device.wrapping_add(start)), len)?;
            }
        }
        Ok(())
    }

    /// # Safety
    ///
    /// Both ranges must be valid for `bytes` bytes, each in its own memory.
    pub(crate) unsafe fn download(
        &mut self,
        route: Route<'_>,
        device: *const u8,
        host: *mut u8,
        bytes: usize,
    ) -> Result<()> {
        let parts = bytes.div_ceil(BUFFER_BYTES);
        let extent =
            |part: usize| (part * BUFFER_BYTES, BUFFER_BYTES.min(bytes - part * BUFFER_BYTES));
        for step in 0..=parts {
            if step < parts {
                let buffer = &mut self.buffers[step % 2];
                let (start, len) = extent(step);
                // The stream itself orders this copy after the buffer's last one.
                let pinned = buffer
                    .memory
                    .map_or_else(|| buffer.idle(route), |memory| Ok(memory.0.cast()))?;
                // SAFETY: the part lies within the device's range and within the buffer.
                unsafe {
                    buffer.copy(
                        route,
                        Direction::Download,
                        (device.wrapping_add(start), pinned),
                        len,
                    )?
                };
            }
            if let Some(arrived) = step.checked_sub(1) {
                let pinned = self.buffers[arrived % 2].idle(route)?;
                let (start, len) = extent(arrived);
                // SAFETY: the part lies within the host's range, and the buffer now holds it.
                unsafe { copy_on_host(route.team, pinned, host.add(start), len) };
            }
        }
        Ok(())
    }

    /// # Safety
    ///
    /// The stream must have no work left.
    pub(crate) unsafe fn release(&mut self, driver: &dyn Driver) {
        for buffer in std::mem::take(&mut self.buffers) {
            // SAFETY: the handles are live, and idle by the caller's promise.
            unsafe {
                buffer.event.map(|event| driver.destroy_event(event));
                buffer.memory.map(|memory| driver.free_pinned(memory.0.cast()));
            }
        }
    }
}
