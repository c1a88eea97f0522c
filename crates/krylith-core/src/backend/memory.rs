//! Arrays in a space's memory, which the host may be unable to address.

use std::borrow::Cow;
use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Arc;

use super::{Backend, Outcome, Refusal, alloc};
use crate::{Element, Result};

/// The memory of a device. Addresses support arithmetic, and the host never dereferences them.
///
/// # Safety
///
/// Allocations must be distinct, zeroed and aligned to 16 bytes. Transfers and `free` must be
/// ordered after all work already given to the device, and a transfer must be done with its host
/// side when it returns.
pub unsafe trait DeviceMemory: Send + Sync {
    /// Allocates `bytes` zeroed bytes; `bytes` may be zero.
    fn allocate(&self, bytes: usize) -> Result<*mut u8>;

    /// Releases an allocation.
    ///
    /// # Safety
    ///
    /// `address` and `bytes` must be those of a live allocation from this memory.
    unsafe fn free(&self, address: *mut u8, bytes: usize);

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
}

/// A borrowed array in some space's memory: a `&[T]` that may point into a device.
#[derive(Clone, Copy, Debug)]
pub struct Span<'a, T> {
    start: *const T,
    len: usize,
    on_host: bool,
    borrow: PhantomData<&'a [T]>,
}

/// An exclusively borrowed array in some space's memory.
#[derive(Debug)]
pub struct SpanMut<'a, T>(Span<'a, T>, PhantomData<&'a mut [T]>);

// SAFETY: a span grants what a shared slice does.
unsafe impl<T: Element> Send for Span<'_, T> {}
// SAFETY: as above.
unsafe impl<T: Element> Sync for Span<'_, T> {}

const NOT_ON_HOST: Refusal = Refusal::Declined("the data is not in host memory");

impl<'a, T: Element> Span<'a, T> {
    /// The address of the first element, in the span's own memory.
    #[inline]
    pub fn as_ptr(self) -> *const T {
        self.start
    }

    /// The number of elements.
    #[inline]
    pub fn len(self) -> usize {
        self.len
    }

    /// Whether there are no elements.
    #[inline]
    pub fn is_empty(self) -> bool {
        self.len == 0
    }

    /// The elements, or the refusal of a host provider that was given device memory.
    #[inline]
    pub fn host(self) -> Outcome<&'a [T]> {
        if !self.on_host {
            return Err(NOT_ON_HOST);
        }
        // SAFETY: a host span comes from a slice that is borrowed for `'a`.
        Ok(unsafe { std::slice::from_raw_parts(self.start, self.len) })
    }

    /// The elements of a span from a [`HostSpace`](crate::HostSpace), which is always on the host.
    #[inline]
    pub(crate) fn as_slice(self) -> &'a [T] {
        self.host().unwrap_or_default()
    }

    #[inline]
    pub(crate) fn get(self, range: Range<usize>) -> Option<Self> {
        (range.start <= range.end && range.end <= self.len).then(|| Self {
            start: self.start.wrapping_add(range.start),
            len: range.len(),
            ..self
        })
    }

    /// The elements on the host, downloaded if need be. `backend` must own the span.
    pub(crate) fn fetch(self, backend: &Backend) -> Result<Cow<'a, [T]>> {
        let Some(memory) = &backend.device else { return Ok(Cow::Borrowed(self.as_slice())) };
        let mut host = alloc::filled(backend.team(), self.len, T::default())?;
        let bytes = size_of_val(&host[..]);
        // SAFETY: both arrays have `len` elements, and the span lies in `memory`.
        unsafe { memory.download(self.start.cast(), host.as_mut_ptr().cast(), bytes)? };
        Ok(Cow::Owned(host))
    }

    pub(crate) fn to_vec(self, backend: &Backend) -> Result<Vec<T>> {
        match self.fetch(backend)? {
            Cow::Borrowed(slice) => alloc::copied(backend.team(), slice),
            Cow::Owned(array) => Ok(array),
        }
    }
}

impl<'a, T: Element> SpanMut<'a, T> {
    /// The address of the first element, in the span's own memory.
    #[inline]
    pub fn as_mut_ptr(&mut self) -> *mut T {
        self.0.start.cast_mut()
    }

    /// The same elements, read-only.
    #[inline]
    pub fn shared(&self) -> Span<'_, T> {
        self.0
    }

    /// The same elements, for a shorter time.
    #[inline]
    pub fn reborrow(&mut self) -> SpanMut<'_, T> {
        SpanMut(self.0, PhantomData)
    }

    /// The elements, or the refusal of a host provider that was given device memory.
    #[inline]
    pub fn host(mut self) -> Outcome<&'a mut [T]> {
        if !self.0.on_host {
            return Err(NOT_ON_HOST);
        }
        // SAFETY: a mutable host span comes from a slice that is exclusively borrowed for `'a`.
        Ok(unsafe { std::slice::from_raw_parts_mut(self.as_mut_ptr(), self.0.len) })
    }

    /// See [`Span::as_slice`].
    #[inline]
    pub(crate) fn into_slice(self) -> &'a mut [T] {
        self.host().unwrap_or_default()
    }

    #[inline]
    pub(crate) fn get(self, range: Range<usize>) -> Option<Self> {
        self.0.get(range).map(|span| Self(span, PhantomData))
    }

    pub(crate) fn split_at(self, middle: usize) -> Option<(Self, Self)> {
        let (front, back) = (self.0.get(0..middle)?, self.0.get(middle..self.0.len)?);
        Some((Self(front, PhantomData), Self(back, PhantomData)))
    }

    /// Overwrites the elements with as many from the host. `backend` must own the span.
    pub(crate) fn upload(mut self, backend: &Backend, source: &[T]) -> Result<()> {
        assert_eq!(source.len(), self.0.len);
        let Some(memory) = &backend.device else {
            backend.team().for_blocks(self.into_slice(), |start, block| {
                block.copy_from_slice(&source[start..][..block.len()]);
            });
            return Ok(());
        };
        // SAFETY: the lengths are equal, and the span lies in `memory`.
        unsafe {
            memory.upload(source.as_ptr().cast(), self.as_mut_ptr().cast(), size_of_val(source))
        }
    }
}

impl<'a, T> From<&'a [T]> for Span<'a, T> {
    #[inline]
    fn from(slice: &'a [T]) -> Self {
        Self { start: slice.as_ptr(), len: slice.len(), on_host: true, borrow: PhantomData }
    }
}

impl<'a, T> From<&'a mut [T]> for SpanMut<'a, T> {
    #[inline]
    fn from(slice: &'a mut [T]) -> Self {
        let (len, start) = (slice.len(), slice.as_mut_ptr());
        Self(Span { start, len, on_host: true, borrow: PhantomData }, PhantomData)
    }
}

/// An owned array in some space's memory.
pub(crate) enum Buffer<T> {
    Host(Vec<T>),
    Device(DeviceArray<T>),
}

pub(crate) struct DeviceArray<T> {
    start: *mut T,
    len: usize,
    memory: Arc<dyn DeviceMemory>,
}

// SAFETY: the array owns its allocation as a `Vec` does, and its memory is `Send + Sync`.
unsafe impl<T: Send> Send for DeviceArray<T> {}
// SAFETY: as above.
unsafe impl<T: Sync> Sync for DeviceArray<T> {}

impl<T> Drop for DeviceArray<T> {
    fn drop(&mut self) {
        // SAFETY: this is the allocation that `Buffer::zeros` made, and nothing borrows it now.
        unsafe { self.memory.free(self.start.cast(), self.len * size_of::<T>()) }
    }
}

impl<T: Element> Buffer<T> {
    pub(crate) fn zeros(backend: &Backend, len: usize) -> Result<Self> {
        let Some(memory) = &backend.device else {
            return alloc::filled(backend.team(), len, T::zeroed()).map(Self::Host);
        };
        let start = memory.allocate(len.saturating_mul(size_of::<T>()))?.cast();
        Ok(Self::Device(DeviceArray { start, len, memory: Arc::clone(memory) }))
    }

    /// Takes over an owned array on the host, and copies in every other case.
    pub(crate) fn new(backend: &Backend, elements: Cow<'_, [T]>) -> Result<Self> {
        if backend.device.is_some() {
            let mut buffer = Self::zeros(backend, elements.len())?;
            buffer.span_mut().upload(backend, &elements)?;
            return Ok(buffer);
        }
        match elements {
            Cow::Owned(array) => Ok(Self::Host(array)),
            Cow::Borrowed(slice) => alloc::copied(backend.team(), slice).map(Self::Host),
        }
    }

    pub(crate) fn into_vec(self, backend: &Backend) -> Result<Vec<T>> {
        match self {
            Self::Host(array) => Ok(array),
            Self::Device(_) => self.span().to_vec(backend),
        }
    }

    #[inline]
    pub(crate) fn span(&self) -> Span<'_, T> {
        match self {
            Self::Host(array) => array.as_slice().into(),
            Self::Device(array) => {
                Span { start: array.start, len: array.len, on_host: false, borrow: PhantomData }
            }
        }
    }

    #[inline]
    pub(crate) fn span_mut(&mut self) -> SpanMut<'_, T> {
        match self {
            Self::Host(array) => array.as_mut_slice().into(),
            Self::Device(_) => SpanMut(self.span(), PhantomData),
        }
    }
}
