//! Writing a long array past the caches, which spares reading it first.
//!
//! Intel's processors are several times slower at that unless each cache line is written at one go.
//! So results gather in a small buffer that is aligned as the array is, and leave it as whole
//! lines.

use std::mem::MaybeUninit;

use crate::simd::CACHE_LINE;

#[derive(Clone, Copy)]
#[repr(align(64))]
struct Line(#[expect(dead_code, reason = "it is reached by address")] [u8; CACHE_LINE]);

/// Few enough lines to be on their way while the next are computed.
const BURST_BYTES: usize = 512;
/// The most that can be asked for at once.
pub(super) const MAX_PIECE_BYTES: usize = 4096;

/// Room for a burst that is nearly full, a piece, and a line to move to the front.
pub(super) struct Buffer(MaybeUninit<[Line; (BURST_BYTES + MAX_PIECE_BYTES) / CACHE_LINE + 1]>);

impl Buffer {
    #[inline(always)]
    pub(super) fn new() -> Self {
        Self(MaybeUninit::uninit())
    }
}

/// Takes the elements of an array in order, piece by piece.
pub(super) struct Stream<'a, T> {
    buffer: &'a mut Buffer,
    /// The line of the array that the buffer starts with.
    target: *mut T,
    /// The bytes of that line that come before the array.
    skipped: usize,
    /// The bytes of the buffer that are in use.
    len: usize,
}

impl<'a, T> Stream<'a, T> {
    #[inline(always)]
    pub(super) fn new(buffer: &'a mut Buffer, array: *mut T) -> Self {
        let skipped = array.addr() % CACHE_LINE;
        Self { buffer, target: array.wrapping_byte_sub(skipped), skipped, len: skipped }
    }

    /// Where to write the next `count` elements.
    ///
    /// # Safety
    ///
    /// They must take at most [`MAX_PIECE_BYTES`], be valid for writing in the array, and all be
    /// written before the next call.
    #[inline(always)]
    pub(super) unsafe fn piece(&mut self, count: usize) -> *mut T {
        let from = self.buffer.0.as_mut_ptr().cast::<Line>();
        let to = self.target.cast::<Line>();
        // SAFETY: the whole lines in the buffer have been written, and are the array's but for what
        // is skipped.
        unsafe {
            if self.len >= BURST_BYTES {
                let lines = self.len / CACHE_LINE;
                if self.skipped > 0 {
                    self.copy_up_to(CACHE_LINE);
                }
                for line in usize::from(self.skipped > 0)..lines {
                    write_past_caches(from.add(line), to.wrapping_add(line));
                }
                from.copy_from_nonoverlapping(from.add(lines), 1);
                (self.target, self.skipped, self.len) =
                    (to.wrapping_add(lines).cast(), 0, self.len % CACHE_LINE);
            }
            let start = self.len;
            self.len += count * size_of::<T>();
            self.buffer.0.as_mut_ptr().byte_add(start).cast()
        }
    }

    /// Writes what is left, and orders all of it before whatever this thread does next.
    ///
    /// # Safety
    ///
    /// The last piece must have been written.
    #[inline(always)]
    pub(super) unsafe fn finish(self) {
        // SAFETY: the caller's promise. SSE is part of x86-64.
        unsafe {
            self.copy_up_to(self.len);
            #[cfg(target_arch = "x86_64")]
            std::arch::x86_64::_mm_sfence();
        }
    }

    /// # Safety
    ///
    /// `end` must lie between what is skipped and the end of what has been written.
    #[inline(always)]
    unsafe fn copy_up_to(&self, end: usize) {
        let from = self.buffer.0.as_ptr().cast::<u8>();
        let to = self.target.cast::<u8>();
        // SAFETY: the caller's promise.
        unsafe {
            to.wrapping_add(self.skipped)
                .copy_from_nonoverlapping(from.add(self.skipped), end - self.skipped)
        }
    }
}

/// # Safety
///
/// `from` must be valid for reading, and `to` for writing.
#[inline(always)]
unsafe fn write_past_caches(from: *const Line, to: *mut Line) {
    // SAFETY: the caller's promise. SSE2 is part of x86-64.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        for part in 0..CACHE_LINE / 16 {
            use std::arch::x86_64::{__m128i, _mm_stream_si128};
            _mm_stream_si128(to.cast::<__m128i>().add(part), *from.cast::<__m128i>().add(part));
        }
        #[cfg(not(target_arch = "x86_64"))]
        to.write(*from);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pieces_of_any_size_arrive_at_any_alignment() {
        for (start, size, pieces) in (0..17).flat_map(|start| {
            [(1, 0), (1, 3), (3, 200), (16, 33), (129, 5), (1024, 3)]
                .map(|(size, pieces)| (start, size, pieces))
        }) {
            let mut array = vec![0u32; 4000];
            let mut buffer = Buffer::new();
            let len = size * pieces;
            let mut stream = Stream::new(&mut buffer, array[start..].as_mut_ptr());
            // SAFETY: each piece is within the limit and the array, and is written whole.
            unsafe {
                for first in (0..len).step_by(size) {
                    let piece = stream.piece(size);
                    (0..size).for_each(|k| piece.add(k).write((first + k + 1) as u32));
                }
                stream.finish();
            }
            let expected = (0..4000usize)
                .map(|k| k.checked_sub(start).filter(|&k| k < len).map_or(0, |k| k as u32 + 1));
            assert!(array.into_iter().eq(expected), "{pieces} of {size} from {start}");
        }
    }
}
