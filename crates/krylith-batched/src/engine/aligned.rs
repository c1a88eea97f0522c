//! Elements that start on a cache line. The allocator gives 16 bytes, with which every pack would
//! lie in two lines.

use std::ops::Range;

use krylith_core::algorithm::Capabilities;
use krylith_core::{AsVector, AsVectorMut, Element, Result, Space, Vector, VectorMut, VectorRef};

const LINE: usize = 64;
const FITS: &str = "the storage has room to spare";

pub(crate) struct Aligned<S, T> {
    storage: Vector<S, T>,
    used: Range<usize>,
}

impl<S: Space, T: Element> Aligned<S, T> {
    pub(crate) fn zeros(space: &S, len: usize) -> Result<Self> {
        // A device's allocations are aligned well enough.
        let spare = if space.has_host_memory() { LINE / size_of::<T>() } else { 0 };
        let storage = Vector::<S, T>::zeros(space, len.saturating_add(spare))?;
        let first = (storage.as_ptr().addr().wrapping_neg() % LINE / size_of::<T>()).min(spare);
        Ok(Self { storage, used: first..first + len })
    }
}

impl<S: Space, T: Element> AsVector<S, T> for Aligned<S, T> {
    fn view(&self) -> VectorRef<'_, S, T> {
        self.storage.slice(self.used.clone()).expect(FITS)
    }
}

impl<S: Space, T: Element> AsVectorMut<S, T> for Aligned<S, T> {
    fn view_mut(&mut self) -> VectorMut<'_, S, T> {
        self.storage.slice_mut(self.used.clone()).expect(FITS)
    }
}
