//! Page-locked host memory for users, which a device copies with no staging.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;
use std::sync::{Arc, PoisonError, RwLock};

use krylith_core::{Element, Error, ErrorKind, Result};

use crate::device::Device;

/// The bytes of each of a device's live [`PinnedVec`]s, by its address.
#[derive(Default)]
pub(crate) struct PinnedRanges(RwLock<BTreeMap<usize, usize>>);

impl PinnedRanges {
    pub(crate) fn contains(&self, start: *const u8, bytes: usize) -> bool {
        let ranges = self.0.read().unwrap_or_else(PoisonError::into_inner);
        let nearest = ranges.range(..=start.addr()).next_back();
        nearest.is_some_and(|(first, len)| start.addr() + bytes <= first + len)
    }

    fn change(&self, change: impl FnOnce(&mut BTreeMap<usize, usize>) -> Option<usize>) {
        change(&mut self.0.write().unwrap_or_else(PoisonError::into_inner));
    }
}

/// Elements in page-locked host memory, from [`Gpu::pinned`](crate::Gpu::pinned). It is used as a
/// slice. A copy between any part of it and its device needs no staging buffer.
pub struct PinnedVec<T> {
    device: Arc<Device>,
    elements: NonNull<[T]>,
}

// SAFETY: it owns its elements, as a `Vec` does.
unsafe impl<T: Element> Send for PinnedVec<T> {}
// SAFETY: as above.
unsafe impl<T: Element> Sync for PinnedVec<T> {}

impl<T: Element> PinnedVec<T> {
    pub(crate) fn zeros(device: &Arc<Device>, len: usize) -> Result<Self> {
        let bytes = std::alloc::Layout::array::<T>(len).map(|layout| layout.size());
        let too_many = || Error::new(ErrorKind::OutOfMemory, format!("cannot pin {len} elements"));
        let bytes = bytes.map_err(|_| too_many())?;
        let start = device.driver.allocate_pinned(bytes.max(1));
        let start = NonNull::new(start.map_err(|error| error.within(&device.name))?.cast::<T>());
        let start = start.ok_or_else(too_many)?;
        // SAFETY: the driver's memory is aligned for any element, and all zeros are one.
        unsafe { start.write_bytes(0, len) };
        device.pinned.change(|ranges| ranges.insert(start.addr().get(), bytes));
        Ok(Self { device: Arc::clone(device), elements: NonNull::slice_from_raw_parts(start, len) })
    }
}

impl<T> Deref for PinnedVec<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: the elements are initialised, and every copy has ended before it returns.
        unsafe { self.elements.as_ref() }
    }
}

impl<T> DerefMut for PinnedVec<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as above.
        unsafe { self.elements.as_mut() }
    }
}

impl<T> Drop for PinnedVec<T> {
    fn drop(&mut self) {
        self.device.pinned.change(|ranges| ranges.remove(&self.elements.addr().get()));
        // SAFETY: the memory came from this driver, and no copy is under way.
        let _ = unsafe { self.device.driver.free_pinned(self.elements.as_ptr().cast()) };
    }
}

impl<T: fmt::Debug> fmt::Debug for PinnedVec<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.deref().fmt(f)
    }
}
