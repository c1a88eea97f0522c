//! Owned arrays in a space's memory.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use super::{Backend, Pending, Queue, Refusal, Span, SpanMut, alloc, values_in};
use crate::{Element, Result};

/// An owned array on a device. Providers keep their plans and scratch space in these.
pub struct DeviceArray<T> {
    start: *mut T,
    len: usize,
    queue: Arc<dyn Queue>,
}

// SAFETY: the array owns its allocation as a `Vec` does, and its queue is `Send + Sync`.
unsafe impl<T: Send> Send for DeviceArray<T> {}
// SAFETY: as above.
unsafe impl<T: Sync> Sync for DeviceArray<T> {}

impl<T: Element> DeviceArray<T> {
    /// An array whose elements hold anything.
    ///
    /// # Safety
    ///
    /// No element may be read before it is written.
    pub unsafe fn uninit(queue: Arc<dyn Queue>, len: usize) -> Result<Self> {
        let start = queue.allocate(len.saturating_mul(size_of::<T>()))?.cast();
        Ok(Self { start, len, queue })
    }

    /// `len` zeros.
    pub fn zeros(queue: Arc<dyn Queue>, len: usize) -> Result<Self> {
        // SAFETY: the whole allocation is zeroed before the array is handed out.
        unsafe {
            let array = Self::uninit(queue, len)?;
            array.queue.zero(array.start.cast(), array.bytes())?;
            Ok(array)
        }
    }

    /// A copy of elements on the host.
    pub fn from_slice(queue: Arc<dyn Queue>, elements: &[T]) -> Result<Self> {
        // SAFETY: both ranges have that many elements, and the upload writes them all.
        unsafe {
            let array = Self::uninit(queue, elements.len())?;
            array.queue.upload(elements.as_ptr().cast(), array.start.cast(), array.bytes())?;
            Ok(array)
        }
    }

    /// The elements.
    #[inline]
    pub fn span(&self) -> Span<'_, T> {
        // SAFETY: the array owns these elements, and is borrowed as long as they are.
        unsafe { Span::from_raw_parts(self.start, self.len, false) }
    }

    /// The elements, mutably.
    #[inline]
    pub fn span_mut(&mut self) -> SpanMut<'_, T> {
        // SAFETY: the array owns these elements, and is exclusively borrowed as long as they are.
        unsafe { SpanMut::from_raw_parts(self.start, self.len, false) }
    }

    /// The last `tail.len()` elements, once the queue has caught up.
    ///
    /// # Panics
    ///
    /// If there are not that many.
    pub fn read_tail(&self, tail: &mut [T]) -> Result<()> {
        assert!(tail.len() <= self.len);
        let start = self.start.wrapping_add(self.len - tail.len());
        // SAFETY: both ranges have `tail.len()` elements.
        unsafe { self.queue.download(start.cast(), tail.as_mut_ptr().cast(), size_of_val(tail)) }
    }

    /// The last element, or zero if there is none.
    pub fn last(&self) -> Result<T> {
        let mut last = [T::default()];
        self.read_tail(&mut last[..self.len.min(1)])?;
        Ok(last[0])
    }

    /// [`Self::last`], which does not wait.
    pub fn last_later(&self) -> Result<Pending<'_, T>> {
        let len = self.len.min(1);
        let start = self.start.wrapping_add(self.len - len);
        // SAFETY: the range lies within the array, and holds elements.
        unsafe {
            let download = Pending::download(&*self.queue, start.cast(), len * size_of::<T>())?;
            download.and_then(|bytes| Ok(values_in(&bytes).next().unwrap_or_default()))
        }
    }
}

impl<T> DeviceArray<T> {
    /// The size of the elements together.
    pub fn bytes(&self) -> usize {
        self.len * size_of::<T>()
    }
}

impl<T> Drop for DeviceArray<T> {
    fn drop(&mut self) {
        // SAFETY: this is the allocation that `uninit` made, and nothing borrows it now.
        unsafe { self.queue.free(self.start.cast(), self.bytes()) }
    }
}

impl<T> fmt::Debug for DeviceArray<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DeviceArray").field("len", &self.len).finish_non_exhaustive()
    }
}

/// An owned array on the host or on a device.
#[derive(Debug)]
#[expect(missing_docs, reason = "the type's summary describes both")]
pub enum Buffer<T> {
    Host(Vec<T>),
    Device(DeviceArray<T>),
}

impl<T> From<Vec<T>> for Buffer<T> {
    fn from(array: Vec<T>) -> Self {
        Self::Host(array)
    }
}

impl<T> From<DeviceArray<T>> for Buffer<T> {
    fn from(array: DeviceArray<T>) -> Self {
        Self::Device(array)
    }
}

impl<T: Element> Buffer<T> {
    pub(crate) fn zeros(backend: &Backend, len: usize) -> Result<Self> {
        match &backend.queue {
            Some(queue) => DeviceArray::zeros(Arc::clone(queue), len).map(Self::Device),
            None => alloc::filled(backend.team(), len, T::zeroed()).map(Self::Host),
        }
    }

    /// Takes over an owned array on the host, and copies in every other case.
    pub(crate) fn new(backend: &Backend, elements: Cow<'_, [T]>) -> Result<Self> {
        match (&backend.queue, elements) {
            (Some(queue), elements) => {
                DeviceArray::from_slice(Arc::clone(queue), &elements).map(Self::Device)
            }
            (None, Cow::Owned(array)) => Ok(Self::Host(array)),
            (None, Cow::Borrowed(slice)) => alloc::copied(backend.team(), slice).map(Self::Host),
        }
    }

    /// A copy, on `backend`, of a span that `owner` owns.
    pub(crate) fn imported(backend: &Backend, owner: &Backend, span: Span<'_, T>) -> Result<Self> {
        if let (Some(queue), Some(source)) = (&backend.queue, &owner.queue) {
            // SAFETY: the array is new, is as long as the span, and is kept only once it is
            // written.
            unsafe {
                let array = DeviceArray::<T>::uninit(Arc::clone(queue), span.len())?;
                let from = span.as_ptr().cast();
                let to = array.start.cast();
                match queue.import(&**source, from, to, array.bytes()) {
                    Ok(()) => return Ok(Self::Device(array)),
                    Err(Refusal::Failed(error)) => return Err(error),
                    Err(Refusal::Absent(_) | Refusal::Declined(_)) => {}
                }
            }
        }
        Self::new(backend, span.fetch(owner)?)
    }

    pub(crate) fn into_vec(self, backend: &Backend) -> Result<Vec<T>> {
        match self {
            Self::Host(array) => Ok(array),
            Self::Device(array) => array.span().to_vec(backend),
        }
    }

    #[inline]
    pub(crate) fn span(&self) -> Span<'_, T> {
        match self {
            Self::Host(array) => array.as_slice().into(),
            Self::Device(array) => array.span(),
        }
    }

    #[inline]
    pub(crate) fn span_mut(&mut self) -> SpanMut<'_, T> {
        match self {
            Self::Host(array) => array.as_mut_slice().into(),
            Self::Device(array) => array.span_mut(),
        }
    }
}
