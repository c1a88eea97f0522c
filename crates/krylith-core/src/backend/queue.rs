//! A device's memory, and the order in which work on it happens.

use std::any::Any;

use super::{Download, Launcher, Outcome, Refusal};
use crate::Result;

/// An in-order queue of work on a device, with the memory that the work uses. Addresses support
/// arithmetic, and the host never dereferences them.
///
/// # Safety
///
/// Live allocations must be distinct and aligned to 16 bytes. Everything, `free` included, must
/// take effect after all work queued before it, and a transfer must be done with its host side when
/// it returns.
pub unsafe trait Queue: Any + Send + Sync {
    /// Allocates `bytes` bytes, which hold anything; `bytes` may be zero.
    fn allocate(&self, bytes: usize) -> Result<*mut u8>;

    /// Releases an allocation.
    ///
    /// # Safety
    ///
    /// `address` and `bytes` must be those of a live allocation from this queue.
    unsafe fn free(&self, address: *mut u8, bytes: usize);

    /// Sets a range to zero.
    ///
    /// # Safety
    ///
    /// The range must be valid on the device.
    unsafe fn zero(&self, address: *mut u8, bytes: usize) -> Result<()>;

    /// Copies from the host to the device.
    ///
    /// # Safety
    ///
    /// Both ranges must be valid for `bytes` bytes, each in its own memory.
    unsafe fn upload(&self, host: *const u8, device: *mut u8, bytes: usize) -> Result<()>;

    /// Copies from the device to the host.
    ///
    /// # Safety
    ///
    /// Both ranges must be valid for `bytes` bytes, each in its own memory.
    unsafe fn download(&self, device: *const u8, host: *mut u8, bytes: usize) -> Result<()>;

    /// Starts such a copy, and does not wait for it. `None` if the queue cannot.
    ///
    /// # Safety
    ///
    /// The range must be valid on the device during this call.
    #[expect(unused_variables, reason = "the default declines without looking")]
    unsafe fn start_download(
        &self,
        device: *const u8,
        bytes: usize,
    ) -> Result<Option<Box<dyn Download + '_>>> {
        Ok(None)
    }

    /// Copies from `source`'s memory, in order with the work of both queues. If this declines, the
    /// data goes through the host.
    ///
    /// # Safety
    ///
    /// Both ranges must be valid for `bytes` bytes, each in its own memory, and must not overlap.
    #[expect(unused_variables, reason = "the default declines without looking")]
    unsafe fn import(
        &self,
        source: &dyn Queue,
        from: *const u8,
        to: *mut u8,
        bytes: usize,
    ) -> Outcome<()> {
        Err(Refusal::Declined("there is no direct path"))
    }

    /// Waits until all queued work is done, and reports any failure of it.
    fn fence(&self) -> Result<()>;

    /// Takes back a kernel's fault that reached a caller who cannot report it. The next wait gives
    /// it again. Only a queue with a launcher has faults.
    fn postpone(&self, _fault: crate::Error) {}

    /// Whether the device can compute in `f64`.
    fn has_f64(&self) -> bool {
        true
    }

    /// What runs device source on this queue, if anything does.
    fn launcher(&self) -> Option<&dyn Launcher> {
        None
    }
}
