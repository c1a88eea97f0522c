//! Keeping freed device memory for the next allocation.
//!
//! The drivers' own `free` waits for the whole device. A block that is instead reused on the stream
//! that freed it needs no wait, since that stream runs its work in order.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use krylith_core::{Error, ErrorKind, Result};

use crate::{Driver, Handle};

pub(crate) struct Pool {
    /// The device's memory, in bytes.
    capacity: usize,
    books: Mutex<Books>,
    /// Held while blocks go back to the driver, which is too slow to do with the books locked.
    releasing: Mutex<()>,
}

#[derive(Default)]
struct Books {
    /// Free blocks, by the stream that last used them and by size.
    spare: HashMap<(Handle, usize), Vec<Handle>>,
    spare_bytes: usize,
    used_bytes: usize,
}

/// The size of the blocks that serve `bytes`: at most an eighth more, or 256 bytes or 2 MiB more.
fn block_size(bytes: usize) -> usize {
    bytes.next_multiple_of((bytes.next_power_of_two() / 16).clamp(256, 2 << 20))
}

impl Pool {
    pub(crate) fn new(capacity: usize) -> Self {
        Self { capacity, books: Mutex::default(), releasing: Mutex::default() }
    }

    fn books(&self) -> MutexGuard<'_, Books> {
        self.books.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The bytes in use, and those kept spare.
    pub(crate) fn usage(&self) -> (usize, usize) {
        let books = self.books();
        (books.used_bytes, books.spare_bytes)
    }

    /// Gives back the spare blocks of one stream, or of all. Any release under way has ended by
    /// then too.
    pub(crate) fn release(&self, driver: &dyn Driver, only: Option<Handle>) {
        let _releasing = self.releasing.lock().unwrap_or_else(PoisonError::into_inner);
        let mut books = self.books();
        let taken: Vec<_> = books
            .spare
            .extract_if(|&(stream, _), _| only.is_none_or(|only| only == stream))
            .collect();
        books.spare_bytes -=
            taken.iter().map(|((_, size), blocks)| size * blocks.len()).sum::<usize>();
        drop(books);
        for ((stream, _), blocks) in taken.into_iter().filter(|(_, blocks)| !blocks.is_empty()) {
            // SAFETY: a stream comes through here before it goes, and only its work can still use
            // its blocks. If that work has failed, the next call on the stream says so.
            unsafe {
                let _ = driver.synchronize_stream(stream);
                blocks.into_iter().for_each(|block| _ = driver.free(block.0.cast()));
            }
        }
    }

    /// Makes a call that needs device memory, and if there is none, again without the spare blocks.
    pub(crate) fn making_room<R>(
        &self,
        driver: &dyn Driver,
        mut call: impl FnMut() -> Result<R>,
    ) -> Result<R> {
        call().or_else(|error| {
            if error.kind() != ErrorKind::OutOfMemory {
                return Err(error);
            }
            self.release(driver, None);
            call()
        })
    }

    /// A block of at least `bytes`, which is not zero, for use on `stream`.
    pub(crate) fn allocate(
        &self,
        driver: &dyn Driver,
        stream: Handle,
        bytes: usize,
    ) -> Result<*mut u8> {
        if bytes > self.capacity {
            return Err(self.exhausted(driver, bytes));
        }
        let size = block_size(bytes);
        let mut books = self.books();
        if let Some(block) = books.spare.get_mut(&(stream, size)).and_then(Vec::pop) {
            books.spare_bytes -= size;
            books.used_bytes += size;
            return Ok(block.0.cast());
        }
        drop(books);
        match self.making_room(driver, || driver.allocate(size)) {
            Err(error) if error.kind() == ErrorKind::OutOfMemory => {
                Err(error.within(self.exhausted(driver, bytes)))
            }
            outcome => outcome.inspect(|_| self.books().used_bytes += size),
        }
    }

    /// # Safety
    ///
    /// The arguments must be those of a call of `allocate`, and its result, which is then given up.
    pub(crate) unsafe fn free(
        &self,
        driver: &dyn Driver,
        stream: Handle,
        block: *mut u8,
        bytes: usize,
    ) {
        let size = block_size(bytes);
        let mut books = self.books();
        books.spare.entry((stream, size)).or_default().push(Handle(block.cast()));
        books.used_bytes -= size;
        books.spare_bytes += size;
        // Other libraries and processes cannot ask for this memory back.
        if books.spare_bytes > self.capacity / 4 {
            drop(books);
            self.release(driver, None);
        }
    }

    #[cold]
    fn exhausted(&self, driver: &dyn Driver, bytes: usize) -> Error {
        let megabytes = |bytes: usize| format!("{:.1}", bytes as f64 / 1e6);
        let free = driver.free_memory().map_or_else(|_| "an unknown part".into(), megabytes);
        let message = format!(
            "out of device memory: cannot allocate {bytes} bytes, with {free} of {} MB free and {} MB in use here",
            megabytes(self.capacity),
            megabytes(self.usage().0)
        );
        Error::new(ErrorKind::OutOfMemory, message)
    }
}

#[test]
fn blocks_waste_little() {
    for bytes in (0..40).flat_map(|power| [1 << power, (1 << power) + 1, 3 << power]) {
        let waste = block_size(bytes) - bytes;
        assert!(waste < 2 << 20 && (waste < 256 || waste <= bytes / 8), "{bytes}");
    }
}
