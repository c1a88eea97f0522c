//! How a device reports a kernel's fault to the host.

use super::Fallible;
use crate::language::fault::{Cause, stopped};
use crate::{Error, ErrorKind};

/// Where a kernel leaves its first fault. A launcher passes it as the first argument.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct FaultLog {
    /// A [`FaultRecord`] on the device, all zeros until there is a fault.
    pub record: *mut u8,
    /// What the launcher knows the kernel by. It is not zero.
    pub culprit: u32,
}

/// What a device writes of a fault. `context.hpp` has the same fields.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct FaultRecord {
    /// From the [`FaultLog`], or zero if there has been no fault.
    pub culprit: u32,
    cause: u32,
    site: u32,
    rank: u32,
    values: [usize; 3],
    point: [usize; 3],
}

impl FaultRecord {
    /// The cause that a thread leaves when it gives up waiting for another.
    pub const STALLED: u32 = 8;

    /// The error that the host would have given.
    pub fn error(&self, culprit: Fallible) -> Error {
        if self.cause == Self::STALLED {
            let label = culprit.label;
            let message = format!("kernel `{label}` gave up waiting for a result of its own");
            return Error::new(ErrorKind::Device, message);
        }
        let site = (self.site as usize)
            .checked_sub(1)
            .and_then(|site| (culprit.kernel.module)().site(site));
        match (Cause::decode(self.cause, self.values), self.point.get(..self.rank as usize)) {
            (Some(cause), Some(point)) => stopped(culprit.label, point, cause.describe(site)),
            _ => {
                Error::new(ErrorKind::Device, "the record of kernels' faults has been overwritten")
            }
        }
    }
}
