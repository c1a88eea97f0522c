//! Products with sparse matrices that share a pattern.

use krylith_core::kernel::Value;
use krylith_core::{Index, Scalar, kernel};

use crate::engine::address::{Address, advanced, read};
use crate::engine::crew::{Crew, sync};
use crate::engine::pack::*;
use crate::engine::panel::*;
use crate::engine::sum::{add, carry_over, empty_sum, value_of};

/// The arrays of a valid graph.
#[derive(Clone, Copy, Value)]
#[repr(C)]
pub(crate) struct Pattern<I> {
    pub(crate) offsets: Address<I>,
    pub(crate) columns: Address<I>,
}

#[kernel::function]
pub(super) unsafe fn index_at<I: Index>(array: Address<I>, k: usize) -> usize {
    read::<I, 1>(advanced(array, k))[0].to_usize()
}

/// `y = α·A·x + β·y` for columns, with `A` perhaps conjugated. An operand whose coefficient is zero
/// is not read.
#[kernel::function]
pub(crate) unsafe fn spmv<T: Scalar, I: Index, const W: usize>(
    crew: Crew,
    [alpha, beta]: [T; 2],
    conjugates: bool,
    pattern: Pattern<I>,
    [values, x, y]: [Panel<T, W>; 3],
) {
    for i in (crew.rank..y.rows).step_by(crew.size) {
        let mut sum = [T::ZERO; W];
        if alpha != T::ZERO {
            let mut row = empty_sum::<T, W>();
            for k in index_at(pattern.offsets, i)..index_at(pattern.offsets, i + 1) {
                let value = conj_if(conjugates, get(values, k, 0));
                add(&mut row, times(value, get(x, index_at(pattern.columns, k), 0)));
            }
            sum = times([alpha; W], value_of(row));
        }
        set(y, i, 0, if beta == T::ZERO { sum } else { plus(sum, times([beta; W], get(y, i, 0))) });
    }
    sync(crew);
}

/// [`spmv`] with `A` transposed. Each member of the crew reads every index and adds to its own rows
/// of `y`, so sums keep their order.
///
/// If `rests` has rows, it starts as zeros of the shape of `y`, and the sums are compensated.
#[kernel::function]
pub(crate) unsafe fn transposed_spmv<T: Scalar, I: Index, const W: usize>(
    crew: Crew,
    [alpha, beta]: [T; 2],
    conjugates: bool,
    pattern: Pattern<I>,
    [values, x, y]: [Panel<T, W>; 3],
    rests: Panel<T, W>,
) {
    for j in (crew.rank..y.rows).step_by(crew.size) {
        set(y, j, 0, if beta == T::ZERO { [T::ZERO; W] } else { times([beta; W], get(y, j, 0)) });
    }
    let rows = if alpha == T::ZERO { 0 } else { x.rows };
    for i in 0..rows {
        let factor = times([alpha; W], get(x, i, 0));
        for k in index_at(pattern.offsets, i)..index_at(pattern.offsets, i + 1) {
            let j = index_at(pattern.columns, k);
            if j % crew.size == crew.rank {
                let term = times(conj_if(conjugates, get(values, k, 0)), factor);
                if T::IS_SINGLE && rests.rows > 0 {
                    let mut sum = get(y, j, 0);
                    let mut partial = plus(get(rests, j, 0), term);
                    carry_over(&mut sum, &mut partial);
                    set(y, j, 0, sum);
                    set(rests, j, 0, partial);
                } else {
                    set(y, j, 0, plus(get(y, j, 0), term));
                }
            }
        }
    }
    sync(crew);
}
