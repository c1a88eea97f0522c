//! Reading many rows at once through io_uring.
//!
//! Each request reads whole blocks into a buffer of the ring's own, as direct I/O needs, and its
//! row is copied out when it is complete. A long row takes several.

use std::fs::File;
use std::io;
use std::mem::ManuallyDrop;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

use io_uring::{IoUring, Probe, opcode, types};
use krylith_core::Result;
use krylith_core::algorithm::alloc;

use super::DiskAccess;
use super::disk::Rows;

/// No device's logical block is larger.
const BLOCK: usize = 4096;
const DEPTH: usize = 256;
const BUFFER_BYTES: usize = 4 * BLOCK;

#[derive(Clone, Copy)]
#[repr(align(4096))]
struct Buffer([u8; BUFFER_BYTES]);

/// A file, with the rings that no thread is using.
pub(super) struct Rings {
    file: File,
    /// Requests start and end at multiples of this. It is 1 unless the file is direct.
    alignment: usize,
    /// Whether the system has stopped taking requests.
    is_refused: AtomicBool,
    idle: Mutex<Vec<Ring>>,
}

struct Ring {
    queues: IoUring,
    /// The kernel writes to these for as long as it has requests, so they are only freed when it
    /// has none.
    buffers: ManuallyDrop<Vec<Buffer>>,
    in_flight: usize,
}

/// Part of a row that is being read.
struct Request<'a> {
    row: usize,
    position: u64,
    target: &'a mut [u8],
}

/// The same file for direct I/O, and the least block that it can be read in.
fn reopened_direct(file: &File) -> Option<(File, usize)> {
    // By descriptor, since the name may be another file's by now.
    let path = format!("/proc/self/fd/{}", file.as_raw_fd());
    let direct = File::options().read(true).custom_flags(libc::O_DIRECT).open(path).ok()?;
    let mut trial = Buffer([0; BUFFER_BYTES]);
    let block =
        [512, BLOCK].into_iter().find(|&block| direct.read_at(&mut trial.0[..block], 0).is_ok())?;
    Some((direct, block))
}

impl Rings {
    /// `None` if io_uring is not wanted, or is refused.
    pub(super) fn new(file: &File, access: DiskAccess) -> Option<Self> {
        let direct = match access {
            DiskAccess::Direct => reopened_direct(file),
            DiskAccess::Ring => None,
            DiskAccess::Plain => return None,
        };
        let (file, alignment) = direct.or_else(|| Some((file.try_clone().ok()?, 1)))?;
        let idle = Mutex::new(vec![Ring::new()?]);
        Some(Self { file, alignment, is_refused: false.into(), idle })
    }

    pub(super) fn access(&self) -> DiskAccess {
        match self.alignment {
            _ if self.is_refused.load(Relaxed) => DiskAccess::Plain,
            1 => DiskAccess::Ring,
            _ => DiskAccess::Direct,
        }
    }

    /// `None` if this thread cannot have a ring, or the system stops serving it. The rows must then
    /// be read in another way.
    pub(super) fn read(
        &self,
        layout: Rows,
        rows: &[usize],
        bytes: &mut [u8],
    ) -> Option<Result<()>> {
        /// With a block's slack at either end, this fills a buffer.
        const LONGEST: usize = BUFFER_BYTES - 2 * BLOCK;
        if self.is_refused.load(Relaxed) {
            return None;
        }
        let idle = || self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        let spare = idle().pop();
        let mut ring = spare.or_else(Ring::new)?;
        let requests =
            rows.iter().zip(bytes.chunks_exact_mut(layout.bytes)).flat_map(|(&row, target)| {
                let positions = (layout.position(row)..).step_by(LONGEST);
                target.chunks_mut(LONGEST).zip(positions).map(move |(target, position)| Request {
                    row,
                    position,
                    target,
                })
            });
        let outcome = ring.serve(self, layout, requests);
        if ring.in_flight > 0 {
            self.is_refused.store(true, Relaxed);
            return None;
        }
        idle().push(ring);
        Some(outcome)
    }
}

impl Ring {
    fn new() -> Option<Self> {
        let queues = IoUring::new(DEPTH as u32).ok()?;
        let mut probe = Probe::new();
        queues
            .submitter()
            .register_probe(&mut probe)
            .ok()
            .filter(|()| probe.is_supported(opcode::Read::CODE))?;
        let mut buffers = alloc::with_capacity(DEPTH).ok()?;
        buffers.resize(DEPTH, Buffer([0; BUFFER_BYTES]));
        Some(Self { queues, buffers: ManuallyDrop::new(buffers), in_flight: 0 })
    }

    /// Queues a request for buffer `slot`, which must have none.
    fn submit(&mut self, of: &Rings, slot: usize, request: &Request<'_>) {
        let lead = (request.position % of.alignment as u64) as usize;
        let len = (lead + request.target.len()).next_multiple_of(of.alignment);
        assert!(slot < DEPTH && len <= BUFFER_BYTES);
        // Not through a reference to all the buffers, of which the kernel is writing others.
        let buffer = self.buffers.as_mut_ptr().wrapping_add(slot).cast();
        let read = opcode::Read::new(types::Fd(of.file.as_raw_fd()), buffer, len as u32);
        let entry = read.offset(request.position - lead as u64).build().user_data(slot as u64);
        // SAFETY: the buffer is long enough, and is neither read nor freed before the request is
        // complete.
        unsafe { self.queues.submission().push(&entry) }
            .expect("there is an entry for each buffer");
        self.in_flight += 1;
    }

    /// Copies out what a complete request has read, and leaves in it what is still to come.
    fn deliver(
        &self,
        of: &Rings,
        slot: usize,
        result: i32,
        request: &mut Request<'_>,
    ) -> io::Result<()> {
        let lead = (request.position % of.alignment as u64) as usize;
        let len = match usize::try_from(result) {
            Ok(read) if read > lead => (read - lead).min(request.target.len()),
            Ok(_) => return Err(io::ErrorKind::UnexpectedEof.into()),
            Err(_) if matches!(-result, libc::EINTR | libc::EAGAIN) => 0,
            Err(_) => return Err(io::Error::from_raw_os_error(-result)),
        };
        // SAFETY: the slot is one of the buffers, and the kernel is done with it.
        let Buffer(buffer) = unsafe { &*self.buffers.as_ptr().add(slot) };
        let (done, rest) = std::mem::take(&mut request.target).split_at_mut(len);
        done.copy_from_slice(&buffer[lead..][..len]);
        (request.target, request.position) = (rest, request.position + len as u64);
        Ok(())
    }

    /// After a request fails, this starts no others and waits for those that it has. It leaves some
    /// in flight only if it cannot wait.
    fn serve<'a>(
        &mut self,
        of: &Rings,
        layout: Rows,
        mut waiting: impl Iterator<Item = Request<'a>>,
    ) -> Result<()> {
        let mut active: Vec<_> = waiting.by_ref().take(DEPTH).collect();
        active.iter().enumerate().for_each(|(slot, request)| self.submit(of, slot, request));
        let mut outcome = Ok(());
        while self.in_flight > 0 {
            match self.queues.submit_and_wait(self.in_flight.div_ceil(4)) {
                Err(error) if error.kind() != io::ErrorKind::Interrupted => {
                    return Err(error.into());
                }
                _ => {}
            }
            while let Some(completion) = { self.queues.completion().next() } {
                self.in_flight -= 1;
                let slot = completion.user_data() as usize;
                let request = &mut active[slot];
                let delivered = self.deliver(of, slot, completion.result(), request);
                outcome = outcome.and(delivered.map_err(|error| layout.blame(request.row, error)));
                if request.target.is_empty()
                    && let Some(next) = waiting.next()
                {
                    *request = next;
                }
                if outcome.is_ok() && !request.target.is_empty() {
                    self.submit(of, slot, request);
                }
            }
        }
        outcome
    }
}

impl Drop for Ring {
    fn drop(&mut self) {
        if self.in_flight == 0 {
            // SAFETY: nothing uses them after this.
            unsafe { ManuallyDrop::drop(&mut self.buffers) };
        }
    }
}
