//! A pointer that kernels can keep in a struct.

use krylith_core::Element;
use krylith_core::kernel::support::{Field, Local, Source, type_name};
use krylith_core::kernel::{self, Value};

#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub(crate) struct Address<T>(pub(crate) *mut T);

// SAFETY: it is only followed in `unsafe` code, which vouches for the threads too.
unsafe impl<T> Send for Address<T> {}
// SAFETY: as above.
unsafe impl<T> Sync for Address<T> {}

// SAFETY: in C++ a reference is a pointer, so both are a struct of one pointer.
unsafe impl<T: Value> Local for Address<T> {
    fn device_type(source: &mut Source) -> String {
        source.structure::<Self>("Address", &[("pointer", type_name::<&T>)])
    }
}

// SAFETY: as above.
unsafe impl<T: Value> Field for Address<T> {}

// SAFETY: as above.
unsafe impl<T: Value> Value for Address<T> {
    type Plain = Self;

    fn to_plain(value: Self) -> Self {
        value
    }

    fn from_plain(plain: Self) -> Self {
        plain
    }

    /// The only address that can be a constant is null.
    fn device_literal(_: Self, source: &mut Source) -> String {
        source.aggregate::<Self>(&[])
    }
}

/// A count that has wrapped around goes backwards.
#[kernel::function(unsafe(device = "return {address.pointer + (i64)count};"))]
pub(crate) fn advanced<T: Element>(address: Address<T>, count: usize) -> Address<T> {
    Address(address.0.wrapping_offset(count.cast_signed()))
}

/// The first element of an array of `T`, or of such arrays. Nothing may be written through it.
#[kernel::function(unsafe(device = "return {reinterpret_cast<T*>(array)};"))]
pub(crate) fn address_of<T: Element, A: Value>(array: &A) -> Address<T> {
    Address(std::ptr::from_ref(array).cast_mut().cast())
}

#[kernel::function(unsafe(device = "return {reinterpret_cast<T*>(array)};"))]
pub(crate) fn address_of_mut<T: Element, A: Value>(array: &mut A) -> Address<T> {
    Address(std::ptr::from_mut(array).cast())
}

#[kernel::function(unsafe(device = "return {slice.data};"))]
pub(crate) fn address_of_slice<T: Element>(slice: &mut [T]) -> Address<T> {
    Address(slice.as_mut_ptr())
}

/// # Safety
///
/// A pack must be there, which nobody is writing.
#[kernel::function(unsafe(device = "return {{*address.pointer}};"))]
pub(crate) unsafe fn read<T: Element, const W: usize>(address: Address<T>) -> [T; W] {
    // SAFETY: the caller's promise.
    unsafe { address.0.cast::<[T; W]>().read() }
}

/// # Safety
///
/// A pack must be there, which nobody else is using.
#[kernel::function(unsafe(device = "*address.pointer = pack[0];"))]
pub(crate) unsafe fn write<T: Element, const W: usize>(address: Address<T>, pack: [T; W]) {
    // SAFETY: the caller's promise.
    unsafe { address.0.cast::<[T; W]>().write(pack) }
}

/// Asks the host's caches for what is there, if anything is. A GPU hides latency by itself.
#[kernel::function(unsafe(device = "(void)address;"))]
pub(crate) fn prefetch<T: Element>(address: Address<T>) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch reads nothing, and takes any address.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.0.cast());
    }
    let _ = address;
}

/// [`write`], but past the host's caches if it can, which spares reading the line first.
///
/// # Safety
///
/// As for that. The pack must not be used again before [`finish_streaming`].
#[kernel::function(unsafe(device = "*address.pointer = pack[0];"))]
pub(crate) unsafe fn stream<T: Element, const W: usize>(address: Address<T>, pack: [T; W]) {
    #[cfg(target_arch = "x86_64")]
    {
        use std::arch::x86_64::{__m128i, _mm_stream_si128};
        let from = pack.as_ptr().cast::<__m128i>();
        let to = address.0.cast::<__m128i>();
        if size_of_val(&pack).is_multiple_of(size_of::<__m128i>()) && to.is_aligned() {
            // SAFETY: the caller's promise; the pieces make up the pack.
            return (0..size_of_val(&pack) / size_of::<__m128i>()).for_each(|k| unsafe {
                _mm_stream_si128(to.add(k), from.add(k).read_unaligned())
            });
        }
    }
    // SAFETY: the caller's promise.
    unsafe { address.0.cast::<[T; W]>().write(pack) }
}

#[kernel::function(unsafe(device = ""))]
pub(crate) fn finish_streaming() {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every such processor has SSE.
    unsafe {
        std::arch::x86_64::_mm_sfence();
    }
}
