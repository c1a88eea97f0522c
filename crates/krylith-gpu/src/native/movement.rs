//! Filling and copying. One module serves every element type.

use krylith_core::backend::{BLOCK, Lines, Movement, Outcome, Span, SpanMut, Strided};
use krylith_core::{Element, Result, device_module};

use super::Native;

/// The side of the square that a block transposes.
const SIDE: usize = 16;

device_module! {
    pub(super) struct MovementKernels;
    family = "movement";
    files = ["movement.hpp"];
    constants = [SIDE];
    fn fill(pattern: [u64; 2], y: SpanMut<'_, u8>);
    fn copy_lines(lines: Lines, x: Span<'_, u8>, y: SpanMut<'_, u8>, width: i32);
    fn copy_squares(lines: Lines, x: Span<'_, u8>, y: SpanMut<'_, u8>, width: i32);
}

impl Native {
    pub(super) fn copy_span<T: Element>(
        &self,
        x: Span<'_, T>,
        mut y: SpanMut<'_, T>,
    ) -> Result<()> {
        assert_eq!(x.len(), y.shared().len());
        // SAFETY: the lengths are equal, and a mutable span overlaps no other.
        unsafe { self.stream.copy(x.as_ptr().cast(), y.as_mut_ptr().cast(), x.bytes().len()) }
    }
}

impl<T: Element> Movement<T> for Native {
    fn fill(&self, value: T, y: SpanMut<'_, T>) -> Outcome<()> {
        let element = Span::from(std::slice::from_ref(&value)).bytes().host()?;
        let word = |start| {
            u64::from_le_bytes(std::array::from_fn(|i| element[(start + i) % element.len()]))
        };
        let blocks = self.blocks(y.shared().bytes().len().div_ceil(64));
        // SAFETY: the kernel stores whole copies of `value`.
        Ok(unsafe { MovementKernels::fill(self.launcher(), blocks, [word(0), word(8)], y.cast()) }?)
    }

    fn copy(&self, x: Span<'_, T>, y: SpanMut<'_, T>) -> Outcome<()> {
        Ok(self.copy_span(x, y)?)
    }

    fn copy_strided(
        &self,
        shape: (usize, usize),
        (x, from): (Span<'_, T>, Strided),
        (y, to): (SpanMut<'_, T>, Strided),
    ) -> Outcome<()> {
        let lines = Lines::new(shape, from, to);
        let launcher = self.launcher();
        let width = size_of::<T>() as i32;
        // SAFETY: the strides stay within the spans, and the kernels move whole elements. The lines
        // of `y` are contiguous and apart, so none is written twice.
        Ok(unsafe {
            if lines.x_along <= 1 || lines.count == 1 {
                let blocks = self.blocks(lines.count * lines.len);
                MovementKernels::copy_lines(launcher, blocks, lines, x.bytes(), y.cast(), width)
            } else {
                let blocks =
                    self.blocks(lines.count.div_ceil(SIDE) * lines.len.div_ceil(SIDE) * BLOCK);
                MovementKernels::copy_squares(launcher, blocks, lines, x.bytes(), y.cast(), width)
            }
        }?)
    }
}
