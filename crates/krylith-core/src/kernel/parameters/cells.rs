//! Elements that any item may change.

use std::cell::UnsafeCell;
use std::mem::transmute_copy;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

use crate::Element;
use crate::element::{SortKey, Summand};
use crate::kernel::Integer;
use crate::language::checks::Container;
use crate::language::methods::{max, min};
use crate::language::number::Primitive;
use crate::language::operators::sum;
use crate::language::source::Source;
use crate::language::value::{Referent, Stored};

/// An element that items update one at a time: an integer of 32 or 64 bits, or a scalar.
///
/// Updates are relaxed: they order no other memory, and no item may wait for another's. Their order
/// differs from run to run, so floating-point sums do in their last bits.
///
/// ```
/// use krylith::prelude::*;
///
/// #[kernel]
/// fn count(_: usize, bin: &u32, histogram: &[kernel::Atomic<u32>]) {
///     histogram[*bin as usize].add(1);
/// }
///
/// let space = Threads::new()?;
/// let (bins, mut histogram) = (Vector::from_slice(&space, &[2, 0, 2])?, Vector::zeros(&space, 3)?);
/// parallel_for(&space, 3, count(&bins, &mut histogram))?;
/// assert_eq!(histogram.as_slice(), [1, 0, 2]);
/// # Ok::<(), krylith::Error>(())
/// ```
#[derive(Debug)]
#[repr(transparent)]
pub struct Atomic<T>(UnsafeCell<T>);

/// An element that items may write with nothing to keep them apart, as when scattering by a
/// permutation. Indices are still checked.
#[derive(Debug)]
#[repr(transparent)]
pub struct Unsynced<T>(UnsafeCell<T>);

/// Runs `$body` on the `$number` at `$address`, as the atomic integer `$cell` of the same width.
macro_rules! as_atomic {
    ($address:expr, $number:ty, |$cell:ident| $body:expr) => {
        // SAFETY: the number has 4 or 8 bytes, every pattern of which is valid, and is aligned to
        // them. While a kernel runs, nothing but atomics reaches it.
        unsafe {
            const { assert_aligned::<$number>() };
            if size_of::<$number>() == 4 {
                let $cell = AtomicU32::from_ptr($address.cast());
                transmute_copy::<u32, $number>(&$body)
            } else {
                let $cell = AtomicU64::from_ptr($address.cast());
                transmute_copy::<u64, $number>(&$body)
            }
        }
    };
}

/// Replaces the number by `change` of it, and returns the old one.
#[inline(always)]
fn update<T: Primitive>(number: &Atomic<T>, change: impl Fn(T) -> T) -> T {
    as_atomic!(number.0.get(), T, |cell| {
        let changed =
            |old| Some(transmute_copy(&change(transmute_copy(&old)))).filter(|&new| new != old);
        cell.try_update(Relaxed, Relaxed, changed).unwrap_or_else(|unchanged| unchanged)
    })
}

#[inline(always)]
fn fetch_add<T: crate::kernel::Number>(number: &Atomic<T>, amount: T) -> T {
    match T::integer_to_word(amount) {
        Some(_) => {
            as_atomic!(number.0.get(), T, |cell| cell.fetch_add(transmute_copy(&amount), Relaxed))
        }
        None => update(number, |old| sum(old, amount)),
    }
}

/// On a few 32-bit targets, numbers of 8 bytes are aligned to 4.
const fn assert_aligned<T>() {
    assert!(align_of::<T>() == size_of::<T>(), "this target has no atomics of this type");
}

#[krylith_macros::device_methods]
impl<T: Summand> Atomic<T> {
    /// Adds `amount`. The parts of a complex number are added one after the other.
    #[inline(always)]
    pub fn add(&self, amount: T) {
        let parts = self.0.get().cast::<Atomic<T::Magnitude>>();
        let amounts = (&raw const amount).cast::<T::Magnitude>();
        for part in 0..size_of::<T>() / size_of::<T::Magnitude>() {
            // SAFETY: a number is one or two of its magnitude's type, and an atomic is laid out as
            // its number.
            unsafe { fetch_add(&*parts.add(part), amounts.add(part).read()) };
        }
    }
}

#[krylith_macros::device_methods]
impl<T: Summand + SortKey> Atomic<T> {
    /// The value.
    #[inline(always)]
    pub fn load(&self) -> T {
        as_atomic!(self.0.get(), T, |cell| cell.load(Relaxed))
    }

    /// Sets the value.
    #[inline(always)]
    pub fn store(&self, value: T) {
        self.swap(value);
    }

    /// Sets the value, and returns the old one, as all that follow do.
    #[inline(always)]
    pub fn swap(&self, value: T) -> T {
        update(self, |_| value)
    }

    /// Sets the value to `new` if it has the bits of `expected`.
    #[inline(always)]
    pub fn compare_exchange(&self, expected: T, new: T) -> T {
        update(self, |old| if old.rank() == expected.rank() { new } else { old })
    }

    /// Adds `amount`.
    #[inline(always)]
    pub fn fetch_add(&self, amount: T) -> T {
        fetch_add(self, amount)
    }

    /// Keeps the lesser. A NaN gives way to a number.
    #[inline(always)]
    pub fn fetch_min(&self, value: T) -> T {
        update(self, |old| min(old, value))
    }

    /// Keeps the greater. A NaN gives way to a number.
    #[inline(always)]
    pub fn fetch_max(&self, value: T) -> T {
        update(self, |old| max(old, value))
    }
}

#[krylith_macros::device_methods]
impl<T: Summand + Integer> Atomic<T> {
    /// Clears the bits that `mask` lacks.
    #[inline(always)]
    pub fn fetch_and(&self, mask: T) -> T {
        update(self, |old| old & mask)
    }

    /// Sets the bits of `mask`.
    #[inline(always)]
    pub fn fetch_or(&self, mask: T) -> T {
        update(self, |old| old | mask)
    }

    /// Flips the bits of `mask`.
    #[inline(always)]
    pub fn fetch_xor(&self, mask: T) -> T {
        update(self, |old| old ^ mask)
    }
}

#[krylith_macros::device_methods]
impl<T: Element> Unsynced<T> {
    /// The value.
    ///
    /// # Safety
    ///
    /// No other item of the launch may write this element. Within a team, a barrier must lie
    /// between.
    #[inline(always)]
    pub unsafe fn read(&self) -> T {
        // SAFETY: the caller's promise.
        unsafe { *self.0.get() }
    }

    /// Sets the value.
    ///
    /// # Safety
    ///
    /// No other item of the launch may read or write this element. Within a team, a barrier must
    /// lie between.
    #[inline(always)]
    pub unsafe fn write(&self, value: T) {
        // SAFETY: the caller's promise.
        unsafe { *self.0.get() = value }
    }
}

macro_rules! cells {
    ($($cell:ident: $bound:ident),*) => {$(
        // SAFETY: `cells.hpp` has this type, with the same methods.
        unsafe impl<T: $bound> Stored for $cell<T> {
            fn stored_type(source: &mut Source) -> String {
                format!("{}<{}>", stringify!($cell), T::device_type(source))
            }
        }

        // SAFETY: as above.
        unsafe impl<T: $bound> Referent for $cell<T> {
            fn reference_type(source: &mut Source) -> String {
                Self::stored_type(source) + "*"
            }
        }

        impl<T> Container for $cell<T> {}
    )*};
}

cells!(Atomic: Summand, Unsynced: Element);
