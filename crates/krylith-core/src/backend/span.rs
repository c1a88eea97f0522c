//! Borrowed arrays in a space's memory, which the host may be unable to address.

use std::any::TypeId;
use std::borrow::Cow;
use std::marker::PhantomData;
use std::ops::Range;

use super::{Backend, Outcome, Pending, Refusal, alloc, values_in};
use crate::{Element, Result};

/// A borrowed array in some space's memory: a `&[T]` that may point into a device.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Span<'a, T> {
    start: *const T,
    len: usize,
    on_host: bool,
    borrow: PhantomData<&'a [T]>,
}

/// An exclusively borrowed array in some space's memory.
#[derive(Debug)]
#[repr(transparent)]
pub struct SpanMut<'a, T>(Span<'a, T>, PhantomData<&'a mut [T]>);

// SAFETY: a span grants what a shared slice does.
unsafe impl<T: Element> Send for Span<'_, T> {}
// SAFETY: as above.
unsafe impl<T: Element> Sync for Span<'_, T> {}

impl<'a, T: Element> Span<'a, T> {
    /// One element on the host. No slice covers the others, which in a matrix's gaps may be
    /// somebody else's.
    #[inline]
    pub(crate) fn element(self, position: usize) -> Option<T> {
        self.get(position..position + 1)?.as_slice().first().copied()
    }

    /// # Safety
    ///
    /// The address must be that of `len` elements, in the memory named, that are shared for `'a`.
    #[inline]
    pub unsafe fn from_raw_parts(start: *const T, len: usize, on_host: bool) -> Self {
        Self { start, len, on_host, borrow: PhantomData }
    }

    /// No elements. It stands for an absent argument of a kernel.
    #[inline]
    pub fn empty() -> Self {
        Self::from(&[][..])
    }

    /// The bytes of the elements.
    pub fn bytes(self) -> Span<'a, u8> {
        // SAFETY: no element type has padding.
        unsafe { Span::from_raw_parts(self.start.cast(), self.len * size_of::<T>(), self.on_host) }
    }

    /// The same span, if `U` is `T`.
    #[inline]
    pub(super) fn typed<U: Element>(self) -> Option<Span<'a, U>> {
        // SAFETY: the two types are the same.
        (TypeId::of::<T>() == TypeId::of::<U>())
            .then(|| unsafe { Span::from_raw_parts(self.start.cast(), self.len, self.on_host) })
    }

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
        self.ensure_on_host()?;
        // SAFETY: a host span comes from a slice that is borrowed for `'a`.
        Ok(unsafe { std::slice::from_raw_parts(self.start, self.len) })
    }

    /// The refusal of a host provider that was given device memory.
    #[inline]
    pub fn ensure_on_host(self) -> Outcome<()> {
        if self.on_host { Ok(()) } else { Err(Refusal::Declined("the data is not in host memory")) }
    }

    /// # Safety
    ///
    /// The span must come from a mutable one, which nothing else uses for `'a`.
    #[inline]
    pub(crate) unsafe fn assume_exclusive(self) -> SpanMut<'a, T> {
        SpanMut(self, PhantomData)
    }

    /// The elements of a span from a [`HostSpace`](crate::HostSpace), which is always on the host.
    #[inline]
    pub(crate) fn as_slice(self) -> &'a [T] {
        self.host().unwrap_or_default()
    }

    /// The elements in `range`, if it lies inside.
    #[inline]
    pub fn get(self, range: Range<usize>) -> Option<Self> {
        (range.start <= range.end && range.end <= self.len).then(|| Self {
            start: self.start.wrapping_add(range.start),
            len: range.len(),
            ..self
        })
    }

    /// The elements on the host, downloaded if need be. `backend` must own the span.
    pub(crate) fn fetch(self, backend: &Backend) -> Result<Cow<'a, [T]>> {
        if self.on_host {
            return Ok(Cow::Borrowed(self.as_slice()));
        }
        let mut host = alloc::filled(backend.team(), self.len, T::default())?;
        self.download(backend, &mut host)?;
        Ok(Cow::Owned(host))
    }

    /// [`Self::fetch`], which waits later if there are few elements.
    pub(crate) fn fetch_later(self, backend: &'a Backend) -> Result<Pending<'a, Cow<'a, [T]>>> {
        const FEW_BYTES: usize = 1 << 17;
        let bytes = self.bytes();
        let Some(queue) = backend.queue().filter(|_| !self.on_host && bytes.len <= FEW_BYTES)
        else {
            return self.fetch(backend).map(Pending::ready);
        };
        // SAFETY: the span lies in the queue's memory, and holds elements.
        unsafe {
            let download = Pending::download(queue, bytes.start, bytes.len)?;
            download.and_then(|bytes| Ok(values_in(&bytes).collect()))
        }
    }

    /// Overwrites as many elements on the host. `backend` must own the span.
    pub(crate) fn download(self, backend: &Backend, target: &mut [T]) -> Result<()> {
        assert_eq!(target.len(), self.len);
        let Some(queue) = &backend.queue else {
            return SpanMut::from(target).upload(backend, self.as_slice());
        };
        // SAFETY: the lengths are equal, and the span lies in the queue's memory.
        unsafe {
            queue.download(self.start.cast(), target.as_mut_ptr().cast(), size_of_val(target))
        }
    }

    pub(crate) fn to_vec(self, backend: &Backend) -> Result<Vec<T>> {
        match self.fetch(backend)? {
            Cow::Borrowed(slice) => alloc::copied(backend.team(), slice),
            Cow::Owned(array) => Ok(array),
        }
    }
}

impl<'a, T: Element> SpanMut<'a, T> {
    /// As [`Span::element`].
    #[inline]
    pub(crate) fn into_element(self, position: usize) -> Option<&'a mut T> {
        self.get(position..position + 1)?.into_slice().first_mut()
    }

    /// # Safety
    ///
    /// The address must be that of `len` elements, in the memory named, that nothing else uses for
    /// `'a`.
    #[inline]
    pub unsafe fn from_raw_parts(start: *mut T, len: usize, on_host: bool) -> Self {
        Self(Span { start, len, on_host, borrow: PhantomData }, PhantomData)
    }

    /// No elements. It stands for an absent argument of a kernel.
    #[inline]
    pub fn empty() -> Self {
        Self(Span::empty(), PhantomData)
    }

    /// The same memory as elements of another type.
    ///
    /// # Safety
    ///
    /// The span must be aligned for `U`, and must hold valid values of whichever type reads it.
    pub unsafe fn cast<U: Element>(mut self) -> SpanMut<'a, U> {
        let len = self.0.len * size_of::<T>() / size_of::<U>();
        // SAFETY: the new elements lie within the old.
        unsafe { SpanMut::from_raw_parts(self.as_mut_ptr().cast(), len, self.0.on_host) }
    }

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

    #[inline]
    pub(crate) fn into_shared(self) -> Span<'a, T> {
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
        self.0.ensure_on_host()?;
        // SAFETY: a mutable host span comes from a slice that is exclusively borrowed for `'a`.
        Ok(unsafe { std::slice::from_raw_parts_mut(self.as_mut_ptr(), self.0.len) })
    }

    /// See [`Span::as_slice`].
    #[inline]
    pub(crate) fn into_slice(self) -> &'a mut [T] {
        self.host().unwrap_or_default()
    }

    /// The elements in `range`, if it lies inside.
    #[inline]
    pub fn get(self, range: Range<usize>) -> Option<Self> {
        self.0.get(range).map(|span| Self(span, PhantomData))
    }

    pub(crate) fn split_at(self, middle: usize) -> Option<(Self, Self)> {
        let (front, back) = (self.0.get(0..middle)?, self.0.get(middle..self.0.len)?);
        Some((Self(front, PhantomData), Self(back, PhantomData)))
    }

    /// Overwrites the elements with as many from the host. `backend` must own the span.
    pub(crate) fn upload(mut self, backend: &Backend, source: &[T]) -> Result<()> {
        assert_eq!(source.len(), self.0.len);
        let Some(queue) = &backend.queue else {
            backend.team().for_blocks(self.into_slice(), |start, block| {
                block.copy_from_slice(&source[start..][..block.len()]);
            });
            return Ok(());
        };
        // SAFETY: the lengths are equal, and the span lies in the queue's memory.
        unsafe {
            queue.upload(source.as_ptr().cast(), self.as_mut_ptr().cast(), size_of_val(source))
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
        let len = slice.len();
        let start = slice.as_mut_ptr();
        Self(Span { start, len, on_host: true, borrow: PhantomData }, PhantomData)
    }
}
