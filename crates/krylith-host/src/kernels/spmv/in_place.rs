//! `A·x` straight from CSR.
//!
//! Tasks are balanced by entries. A row's sum depends on the row alone, so the split changes no
//! bits.

use krylith_core::Index;
use krylith_core::backend::Disjoint;
use krylith_core::summation::{compensated, longest_run};
use pulp::Simd;

use super::output::{Coefficients, MAX_ROWS};
use crate::kernels::Native;
use crate::kernels::crs::Crs;
use crate::simd::{Lanes, Pack, prefetch_stream, vectorized};

impl<A: Simd> Native<A> {
    /// If it `SPLITS`, long rows are added in runs. That changes no bits of the other rows.
    pub(super) fn multiply_in_place<T: Lanes, I: Index, const SPLITS: bool>(
        &self,
        a: Crs<'_, T, I>,
        conjugate: bool,
        x: &[T],
        coefficients: Coefficients<T>,
        y: &mut [T],
    ) {
        assert_eq!((y.len(), x.len()), (a.rows(), a.cols));
        let simd = self.simd;
        let y = Disjoint::new(y);
        a.share_rows(&*self.team, 1, &|rows| {
            // SAFETY: each task's rows start where those of the task before end.
            let y = unsafe { y.slice(rows.clone()) };
            for (y, first) in y.chunks_mut(MAX_ROWS).zip(rows.step_by(MAX_ROWS)) {
                // SAFETY: `x` has `a.cols` elements.
                coefficients.store(simd, y, |sums| unsafe {
                    if T::IS_COMPLEX && conjugate {
                        vectorized!(
                            simd,
                            row_sums::<A, T, I, true, SPLITS>(simd, a, first, x, sums)
                        );
                    } else {
                        vectorized!(
                            simd,
                            row_sums::<A, T, I, false, SPLITS>(simd, a, first, x, sums)
                        );
                    }
                });
            }
        });
    }
}

/// `sums[i] = A[first + i, :]·x`.
///
/// # Safety
///
/// `x` must have `a.cols` elements.
#[inline(always)]
unsafe fn row_sums<A: Simd, T: Lanes, I: Index, const CONJUGATE: bool, const SPLITS: bool>(
    simd: A,
    a: Crs<'_, T, I>,
    first: usize,
    x: &[T],
    sums: &mut [T],
) {
    let lanes = Pack::<A, T>::LANES;
    // Shorter rows would spend more on adding up a register than they gain from filling it.
    let vector_from = (2 * lanes).max(8);
    let (columns, values, x) = (a.columns.as_ptr(), a.values.as_ptr(), x.as_ptr());
    let mut k = a.offsets[first].to_usize();
    for (sum, end) in sums.iter_mut().zip(&a.offsets[first + 1..]) {
        let end = end.to_usize();
        // SAFETY: positions below a row's end are entries, and their columns are below `a.cols`.
        unsafe {
            let x_at = |k: usize| *x.add((*columns.add(k)).to_usize());
            let term = |k: usize| {
                x_at(k) * if CONJUGATE { (*values.add(k)).conj() } else { *values.add(k) }
            };
            let (mut even, mut odd) = (T::ZERO, T::ZERO);
            prefetch_stream(values.add(k), 1);
            prefetch_stream(columns.add(k), 1);
            if end - k >= vector_from {
                let run = longest_run::<T>().saturating_mul(2 * lanes);
                let mut rest = T::ZERO;
                loop {
                    let mut packs = [Pack::zero(simd); 2];
                    let stop = if SPLITS { end.min(k.saturating_add(run)) } else { end };
                    while k + 2 * lanes <= stop {
                        prefetch_stream(values.add(k + 2 * lanes), 2 * lanes);
                        prefetch_stream(columns.add(k + 2 * lanes), 2 * lanes);
                        for pack in &mut packs {
                            let a = Pack::read(simd, values.add(k));
                            let x = Pack::from_fn(simd, |i| x_at(k + i));
                            *pack = if CONJUGATE {
                                a.conj_mul_add(x, *pack)
                            } else {
                                a.mul_add(x, *pack)
                            };
                            k += lanes;
                        }
                    }
                    let partial = (packs[0] + packs[1]).sum();
                    if stop == end {
                        odd = if SPLITS { odd + partial } else { partial };
                        break;
                    }
                    (odd, rest) = compensated(odd, rest + partial);
                }
            }
            while k + 2 <= end {
                even += term(k);
                odd += term(k + 1);
                k += 2;
            }
            if k < end {
                even += term(k);
                k += 1;
            }
            *sum = even + odd;
        }
    }
}
