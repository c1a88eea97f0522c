//! Filling and copying.

use krylith_core::Element;
use krylith_core::backend::{Lines, Movement, Outcome, Span, SpanMut, Strided, Work};

use super::Native;

impl<T: Element> Movement<T> for Native<()> {
    fn fill(&self, value: T, y: SpanMut<'_, T>) -> Outcome<()> {
        self.team.for_blocks(y.host()?, |_, y| y.fill(value));
        Ok(())
    }

    fn copy(&self, x: Span<'_, T>, y: SpanMut<'_, T>) -> Outcome<()> {
        let x = x.host()?;
        self.team.for_blocks(y.host()?, |start, y| y.copy_from_slice(&x[start..][..y.len()]));
        Ok(())
    }

    fn copy_strided(
        &self,
        (rows, cols): (usize, usize),
        (x, from): (Span<'_, T>, Strided),
        (y, to): (SpanMut<'_, T>, Strided),
    ) -> Outcome<()> {
        /// A tile of this side stays in the cache while it is transposed.
        const TILE: usize = 64;
        x.ensure_on_host().and(y.shared().ensure_on_host())?;
        let Lines { count: lines, len, x_across, x_along, y_across } =
            Lines::new((rows, cols), from, to);
        assert!(lines <= 1 || y_across >= len);
        let tiles_along = len.div_ceil(TILE);
        let y = y.shared();
        self.team.run(lines.div_ceil(TILE) * tiles_along, Work(rows * cols), &|tile| {
            let (first_line, start) = (tile / tiles_along * TILE, tile % tiles_along * TILE);
            let len = TILE.min(len - start);
            for line in first_line..lines.min(first_line + TILE) {
                let (from, to) = (line * x_across + start * x_along, line * y_across + start);
                assert!(from + (len - 1) * x_along < x.len() && to + len <= y.len());
                for k in 0..len {
                    // SAFETY: both lie in their spans, whose gaps may be somebody else's and are
                    // not touched. `y` is borrowed mutably, its lines are at least their length
                    // apart, and tiles do not overlap.
                    unsafe {
                        *y.as_ptr().cast_mut().add(to + k) = *x.as_ptr().add(from + k * x_along)
                    };
                }
            }
        });
        Ok(())
    }
}
