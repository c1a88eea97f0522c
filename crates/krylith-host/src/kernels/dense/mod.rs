//! Dense products and factorisations.

#[cfg(feature = "faer")]
pub(super) mod factorisations;
mod gemm;
mod gemv;

use std::cell::RefCell;
use std::ops::Range;

use krylith_core::backend::alloc;
use krylith_core::summation::{RUN, fold_runs};
use krylith_core::{Result, Scalar};
use pulp::Simd;

use super::strided::Grid;
use crate::simd::{CACHE_LINE, Lanes, Pack, vectorized};

/// The sum over `range` of the products of two matrices' elements, each in one row. The layouts
/// change no bits.
///
/// # Safety
///
/// The elements must exist, and no task may be writing them.
#[inline(always)]
pub(super) unsafe fn dot<A: Simd, T: Lanes>(
    simd: A,
    (a, i): (Grid<T>, usize),
    (b, j): (Grid<T>, usize),
    range: Range<usize>,
) -> T {
    // SAFETY: the caller's promise.
    unsafe {
        if T::IS_SINGLE && range.len() > run_of::<A, T>() {
            return dot_in_runs(simd, (a, i), (b, j), range);
        }
        dot_of_run(simd, (a, i), (b, j), range)
    }
}

/// The terms that give each lane of each register one run.
const fn run_of<A: Simd, T: Lanes>() -> usize {
    UNROLL * Pack::<A, T>::LANES * RUN
}

/// # Safety
///
/// As for [`dot`].
#[cold]
#[inline(never)]
unsafe fn dot_in_runs<A: Simd, T: Lanes>(
    simd: A,
    a: (Grid<T>, usize),
    b: (Grid<T>, usize),
    range: Range<usize>,
) -> T {
    // SAFETY: the caller's promise.
    let total_of = |run| vectorized!(simd, unsafe { dot_of_run(simd, a, b, run) });
    fold_runs(range, run_of::<A, T>(), total_of, |earlier, later| earlier + later)
}

/// The registers of sums in a dot product.
const UNROLL: usize = 4;

/// # Safety
///
/// As for [`dot`].
#[inline(always)]
unsafe fn dot_of_run<A: Simd, T: Lanes>(
    simd: A,
    (a, i): (Grid<T>, usize),
    (b, j): (Grid<T>, usize),
    range: Range<usize>,
) -> T {
    let lanes = Pack::<A, T>::LANES;
    let mut sums = [Pack::zero(simd); UNROLL];
    let mut k = range.start;
    // A macro, because a closure called from several places might not be inlined.
    macro_rules! load {
        ($matrix:ident, $row:ident) => {
            match $matrix.strides.col == 1 && !(T::IS_COMPLEX && $matrix.conjugates) {
                true => Pack::read(simd, $matrix.address($row, k)),
                false => Pack::from_fn(simd, |l| $matrix.get($row, k + l)),
            }
        };
    }
    // SAFETY: the caller's promise.
    unsafe {
        while k + UNROLL * lanes <= range.end {
            for sum in &mut sums {
                *sum = load!(a, i).mul_add(load!(b, j), *sum);
                k += lanes;
            }
        }
        while k + lanes <= range.end {
            sums[0] = load!(a, i).mul_add(load!(b, j), sums[0]);
            k += lanes;
        }
        (k..range.end).fold(((sums[0] + sums[1]) + (sums[2] + sums[3])).sum(), |sum, k| {
            sum + a.get(i, k) * b.get(j, k)
        })
    }
}

/// Lends `len` elements that start a cache line and hold anything. Each thread keeps its few for
/// the next call.
#[inline]
fn with_scratch<T: Scalar, R>(len: usize, work: impl FnOnce(&mut [T]) -> Result<R>) -> Result<R> {
    let mut scratch = Scratch::take(len * size_of::<T>())?;
    work(bytemuck::cast_slice_mut(&mut scratch.aligned()[..len * size_of::<T>()]))
}

thread_local!(static SPARE: RefCell<Vec<Vec<u64>>> = const { RefCell::new(Vec::new()) });

/// Memory that returns to its thread's spares when it is dropped.
struct Scratch(Vec<u64>);

impl Scratch {
    fn take(bytes: usize) -> Result<Self> {
        let spare = SPARE.try_with(|spare| spare.borrow_mut().pop());
        let mut words = spare.ok().flatten().unwrap_or_default();
        let needed = (bytes + CACHE_LINE).div_ceil(size_of::<u64>());
        if words.len() < needed {
            words = alloc::with_capacity(needed)?;
            words.resize(needed, 0);
        }
        Ok(Self(words))
    }

    /// The bytes from the start of the first cache line.
    fn aligned(&mut self) -> &mut [u8] {
        let bytes: &mut [u8] = bytemuck::cast_slice_mut(&mut self.0);
        let skipped = bytes.as_ptr().addr().wrapping_neg() % CACHE_LINE;
        &mut bytes[skipped..]
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        _ = SPARE.try_with(|spare| spare.borrow_mut().push(std::mem::take(&mut self.0)));
    }
}
