//! Launches whose warps wait for each other, which `kernels/waiting.hpp` describes.

use std::any::TypeId;

use krylith_core::backend::{BLOCK, EntryPoint, Fallible, FaultRecord, Module, SpanMut};
use krylith_core::{Result, device_struct};

use super::Native;
use crate::Dialect;

/// A look takes some hundred nanoseconds, so a wait is given up after about half a minute.
pub(super) const MOST_POLLS: usize = 1 << 26;
pub(super) const STALLED: u32 = FaultRecord::STALLED;

device_struct! {
    /// Where a thread says that it has given up.
    pub(super) struct Watchdog<'a> {
        /// The culprit and the cause of the stream's [`FaultRecord`].
        record: SpanMut<'a, u32>,
        culprit: u32,
    }
}

impl Native {
    /// SYCL does not promise that one work-group goes on while another spins.
    pub(super) fn warps_may_wait(&self) -> bool {
        self.stream.device.target.dialect == Dialect::Cuda
    }

    /// Runs `launch` with its blocks for so many tickets, and a watchdog. Warps that spin slow down
    /// those that work, so each multiprocessor gets at most `resident` blocks.
    pub(super) fn launch_waiting(
        &self,
        (label, module): (&'static str, fn() -> Module),
        (tickets, resident): (usize, usize),
        launch: impl FnOnce(usize, Watchdog<'_>) -> Result<()>,
    ) -> Result<()> {
        let blocks = tickets.div_ceil(BLOCK / self.geometry.warp);
        let blocks = blocks.min(resident * self.geometry.multiprocessors);
        let kernel = EntryPoint { key: TypeId::of::<Watchdog<'_>>(), module, index: 0 };
        self.stream.with_fault_log(Fallible { kernel, label }, |log| {
            // SAFETY: the record is on the device, and starts with these two words.
            let record = unsafe { SpanMut::from_raw_parts(log.record.cast(), 2, false) };
            launch(blocks, Watchdog { record, culprit: log.culprit })
        })
    }
}
