//! From row sums to `y`. Every layout computes plain sums, and `α` and `β` are applied here, while
//! the sums are still in the cache.

use std::mem::MaybeUninit;

use pulp::Simd;

use crate::simd::{Lanes, Pack, vector_sweep};

/// The most rows that are summed at once.
pub(super) const MAX_ROWS: usize = 3072;

/// The `α` and `β` of `y = α·A·x + β·y`.
#[derive(Clone, Copy)]
pub(super) struct Coefficients<T> {
    pub(super) alpha: T,
    pub(super) beta: T,
}

impl<T: Lanes> Coefficients<T> {
    /// `y = A·x`.
    pub(super) const OVERWRITE: Self = Self { alpha: T::ONE, beta: T::ZERO };

    /// `y = α·sums + β·y`, for at most [`MAX_ROWS`] rows whose sums `write_sums` writes.
    #[inline]
    pub(super) fn store<A: Simd>(self, simd: A, y: &mut [T], write_sums: impl Fn(&mut [T])) {
        if self.beta != T::ZERO {
            return self.accumulate(simd, y, &write_sums);
        }
        write_sums(y);
        if self.alpha != T::ONE {
            let alpha = Pack::splat(simd, self.alpha);
            vector_sweep!(simd, [], [y], |[], [y], []| *y = alpha * *y);
        }
    }

    /// Out of line, so that only this case pays for the large stack frame.
    #[inline(never)]
    fn accumulate<A: Simd>(self, simd: A, y: &mut [T], write_sums: &dyn Fn(&mut [T])) {
        let mut scratch = [const { MaybeUninit::uninit() }; MAX_ROWS];
        let sums = &mut scratch[..y.len()];
        sums.fill(MaybeUninit::new(T::ZERO));
        // SAFETY: these elements were just initialised.
        let sums = unsafe { sums.assume_init_mut() };
        write_sums(sums);
        let (alpha, beta) = (Pack::splat(simd, self.alpha), Pack::splat(simd, self.beta));
        vector_sweep!(simd, [sums], [y], |[sum], [y], []| *y = alpha.mul_add(sum, beta * *y));
    }
}
