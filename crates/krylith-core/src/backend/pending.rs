//! Results that the host reads later, so that one wait for the device brings in several.

use std::fmt;

use super::Queue;
use crate::Result;

/// A copy to the host that a [`Queue`] has started.
pub trait Download {
    /// The bytes. It waits only if nothing has waited for the queue since the copy was started.
    fn finish(self: Box<Self>) -> Result<Vec<u8>>;
}

/// A result that a device may still be computing. On the host it is there at once.
///
/// Any wait for the device brings in all results that are pending. So an algorithm starts what it
/// can, and reads the results when it must.
#[must_use = "the result may be an error"]
pub struct Pending<'a, V>(State<'a, V>);

enum State<'a, V> {
    Ready(V),
    Queued(Box<dyn FnOnce() -> Result<V> + 'a>),
}

impl<'a, V: 'a> Pending<'a, V> {
    /// A result that is there already.
    pub fn ready(value: V) -> Self {
        Self(State::Ready(value))
    }

    /// The result, once the device has it.
    pub fn wait(self) -> Result<V> {
        match self.0 {
            State::Ready(value) => Ok(value),
            State::Queued(finish) => finish(),
        }
    }

    /// Applies `next` to the result when that is there, which may be now.
    pub fn and_then<W>(self, next: impl FnOnce(V) -> Result<W> + 'a) -> Result<Pending<'a, W>> {
        Ok(Pending(match self.0 {
            State::Ready(value) => State::Ready(next(value)?),
            State::Queued(finish) => State::Queued(Box::new(|| next(finish()?))),
        }))
    }
}

impl<'a> Pending<'a, Vec<u8>> {
    /// A copy of what the range holds after the work that is queued now.
    ///
    /// # Safety
    ///
    /// The range must be valid on the queue's device during this call.
    pub(crate) unsafe fn download(
        queue: &'a dyn Queue,
        device: *const u8,
        bytes: usize,
    ) -> Result<Self> {
        // SAFETY: the caller's promise, and the host's range has as many bytes.
        unsafe {
            if let Some(download) = queue.start_download(device, bytes)? {
                return Ok(Self(State::Queued(Box::new(|| download.finish()))));
            }
            let mut host = vec![0; bytes];
            queue.download(device, host.as_mut_ptr(), bytes).map(|()| Self::ready(host))
        }
    }
}

/// The values that lie one after another in `bytes`.
///
/// # Safety
///
/// The bytes must be those of valid values.
pub(crate) unsafe fn values_in<V>(bytes: &[u8]) -> impl Iterator<Item = V> {
    // SAFETY: the caller's promise. Each chunk has the size of a value.
    let read = |chunk: &[u8]| unsafe { chunk.as_ptr().cast::<V>().read_unaligned() };
    bytes.chunks_exact(size_of::<V>().max(1)).map(read)
}

impl<V> fmt::Debug for Pending<'_, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_ready = matches!(self.0, State::Ready(_));
        f.debug_struct("Pending").field("is_ready", &is_ready).finish()
    }
}
