//! Making a matrix in two passes: the lengths of its rows, and then their entries.

use std::mem::MaybeUninit;
use std::ops::Range;

use krylith_core::algorithm::ensure_fits;
use krylith_core::backend::{Disjoint, alloc};
use krylith_core::{Index, Result};

/// Turns the lengths in `offsets[1..]` into offsets, and returns the longest. A total that does not
/// fit is an error.
pub(super) fn accumulate<I: Index>(shape: (usize, usize), offsets: &mut [I]) -> Result<usize> {
    let (mut total, mut longest) = (0usize, 0);
    for offset in offsets {
        (total, longest) =
            (total.saturating_add(offset.to_usize()), longest.max(offset.to_usize()));
        *offset = I::from_usize(total);
    }
    ensure_fits::<I>(shape, total).map(|()| longest)
}

/// The elements of an array that tasks have yet to write. Its pages are first touched by those
/// tasks, and only once.
pub(super) struct Unwritten<'a, E>(Disjoint<'a, MaybeUninit<E>>);

impl<E> Unwritten<'_, E> {
    /// # Safety
    ///
    /// No other task may have these elements.
    #[expect(clippy::mut_from_ref, reason = "the caller keeps the parts apart")]
    pub(super) unsafe fn part(&self, range: Range<usize>) -> &mut [MaybeUninit<E>] {
        // SAFETY: the caller's promise.
        unsafe { self.0.slice(range) }
    }
}

/// An array of `len` elements, and what `write` returns.
///
/// # Safety
///
/// Unless it fails, `write` must write every element.
pub(super) unsafe fn written<E, R>(
    len: usize,
    write: impl FnOnce(Unwritten<'_, E>) -> Result<R>,
) -> Result<(Vec<E>, R)> {
    let mut array = alloc::with_capacity(len)?;
    let result = write(Unwritten(Disjoint::new(&mut array.spare_capacity_mut()[..len])))?;
    // SAFETY: the caller's promise.
    unsafe { array.set_len(len) };
    Ok((array, result))
}
