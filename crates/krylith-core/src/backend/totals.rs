//! Device memory for the blocks' totals of a reduction or a scan.

use std::sync::{Mutex, MutexGuard, PoisonError};

use super::{Backend, DeviceArray};
use crate::Result;

/// Kept from one launch to the next, so that a loop of them allocates nothing. That is 2 MiB at the
/// very most.
#[derive(Default)]
pub(super) struct Totals(Mutex<Option<DeviceArray<u8>>>);

impl Totals {
    fn kept(&self) -> MutexGuard<'_, Option<DeviceArray<u8>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Backend {
    /// Lends `work` at least `bytes` bytes of the device, which hold anything. A second thread gets
    /// others meanwhile.
    pub(crate) fn with_totals(
        &self,
        bytes: usize,
        work: &mut dyn FnMut(*mut u8) -> Result<()>,
    ) -> Result<()> {
        let kept = self.totals.kept().take().filter(|memory| memory.bytes() >= bytes);
        let mut memory = match kept {
            Some(memory) => memory,
            // SAFETY: only its address is lent, and each user reads only the totals that its kernel
            // has stored.
            None => unsafe { self.uninit(bytes.next_power_of_two())? },
        };
        let result = work(memory.span_mut().as_mut_ptr());
        *self.totals.kept() = Some(memory);
        result
    }
}
