//! `y = α·A·x + β·y`: by dot products where rows are contiguous, and else by adding columns to a
//! piece of `y` that stays in the first cache.

use std::ops::Range;

use krylith_core::backend::{Blas2, Blocks, Dense, DenseMut, Outcome, Span, SpanMut, Work};
use krylith_core::summation::{compensated, longest_run};
use pulp::Simd;

use super::dot;
use crate::kernels::Native;
use crate::kernels::strided::{Grid, blended};
use crate::simd::{Lanes, Pack, vectorized};

/// The rows of a piece.
const PIECE: usize = 512;
/// Up to this many rows, threads share the columns instead.
const FEW_ROWS: usize = 8;

/// `sums += A[first.., columns]·x[columns]`, where the columns of `A` are contiguous.
///
/// # Safety
///
/// Those rows must exist, and `x` must be a row as long as theirs.
#[inline(always)]
unsafe fn add_columns<A: Simd, T: Lanes>(
    simd: A,
    a: Grid<T>,
    x: Grid<T>,
    (first, columns): (usize, Range<usize>),
    sums: &mut [T],
) {
    const GROUP: usize = 4;
    let lanes = Pack::<A, T>::LANES;
    let len = sums.len();
    let sums = sums.as_mut_ptr();
    let whole = len / lanes * lanes;
    // SAFETY: the caller's promise.
    unsafe {
        for group in columns.clone().step_by(GROUP).map(|j| j..columns.end.min(j + GROUP)) {
            for i in (0..whole).step_by(lanes) {
                let mut sum = Pack::read(simd, sums.add(i));
                for j in group.clone() {
                    let column = Pack::read(simd, a.address(first + i, j));
                    let factor = Pack::splat(simd, x.get(0, j));
                    sum = if T::IS_COMPLEX && a.conjugates {
                        column.conj_mul_add(factor, sum)
                    } else {
                        column.mul_add(factor, sum)
                    };
                }
                sum.write(sums.add(i));
            }
            for i in whole..len {
                group.clone().for_each(|j| *sums.add(i) += a.get(first + i, j) * x.get(0, j));
            }
        }
    }
}

impl<A: Simd> Native<A> {
    /// `x` is one row, and `y` one column.
    pub(super) fn matrix_times_vector<T: Lanes>(
        &self,
        factors: [T; 2],
        a: Grid<T>,
        x: Grid<T>,
        y: Grid<T>,
    ) {
        let simd = self.simd;
        let work = Work(a.rows.saturating_mul(a.cols));
        // SAFETY: the shapes chain, and each element of `y` belongs to one task.
        unsafe {
            let store =
                |i: usize, sum: T| *y.address(i, 0) = blended(factors, sum, || *y.address(i, 0));
            if a.rows <= FEW_ROWS {
                let blocks = Blocks::new(a.cols);
                let part = |block| {
                    let mut sums = [T::ZERO; FEW_ROWS];
                    vectorized!(
                        simd,
                        for (i, sum) in sums[..a.rows].iter_mut().enumerate() {
                            *sum = dot(simd, (a, i), (x, 0), blocks.range(block));
                        }
                    );
                    sums
                };
                let sums = self.team.reduce(blocks.count(), work, part, |one, other| {
                    std::array::from_fn(|i| one[i] + other[i])
                });
                return sums
                    .into_iter()
                    .flatten()
                    .take(a.rows)
                    .enumerate()
                    .for_each(|(i, sum)| store(i, sum));
            }
            let piece =
                if a.has_whole_rows() { (16 * PIECE / a.cols).clamp(1, PIECE) } else { PIECE };
            self.team.run(a.rows.div_ceil(piece), work, &|task| {
                let first = task * piece;
                let mut sums = [T::ZERO; PIECE];
                let sums = &mut sums[..piece.min(a.rows - first)];
                vectorized!(
                    simd,
                    if a.has_whole_rows() {
                        for (sum, i) in sums.iter_mut().zip(first..) {
                            *sum = dot(simd, (a, i), (x, 0), 0..a.cols);
                        }
                    } else if a.cols <= longest_run::<T>() {
                        add_columns(simd, a, x, (first, 0..a.cols), sums);
                    } else {
                        let run = longest_run::<T>();
                        let mut partials = [T::ZERO; PIECE];
                        let partials = &mut partials[..sums.len()];
                        for start in (0..a.cols).step_by(run) {
                            add_columns(
                                simd,
                                a,
                                x,
                                (first, start..a.cols.min(start + run)),
                                partials,
                            );
                            for (sum, partial) in sums.iter_mut().zip(&mut *partials) {
                                (*sum, *partial) = compensated(*sum, *partial);
                            }
                        }
                    }
                );
                sums.iter().zip(first..).for_each(|(&sum, i)| store(i, sum));
            });
        }
    }
}

impl<A: Simd, T: Lanes> Blas2<T> for Native<A> {
    fn gemv(
        &self,
        alpha: T,
        a: Dense<'_, T>,
        x: Span<'_, T>,
        beta: T,
        y: SpanMut<'_, T>,
    ) -> Outcome<()> {
        self.matrix_times_vector(
            [alpha, beta],
            Grid::of(a)?,
            Grid::of(Dense::column(x).transposed())?,
            Grid::of_mut(DenseMut::column(y))?,
        );
        Ok(())
    }
}
