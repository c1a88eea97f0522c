//! Products of matrices.
//!
//! Sums grow in place, a lane at a time. A pack that is returned shares its place with a kernel's
//! fault, and LLVM cuts it at the fault's fields.

use krylith_core::kernel::Value;
use krylith_core::summation::RUN;
use krylith_core::{Scalar, kernel};

use crate::engine::address::{Address, advanced, finish_streaming, read, stream};
use crate::engine::crew::{Crew, sync};
use crate::engine::pack::*;
use crate::engine::panel::{Panel, address_at, look_ahead, set};
use crate::engine::sum::carry_over;

#[derive(Clone, Copy, Value)]
#[repr(C)]
pub(crate) struct Modes {
    /// For each factor.
    pub(crate) conjugates: [bool; 2],
    /// Whether the result goes past the host's caches.
    pub(crate) streams: bool,
}

pub(crate) const PLAIN: Modes = Modes { conjugates: [false; 2], streams: false };

/// One lane of a pack.
#[kernel::function]
unsafe fn factor<T: Scalar>(conjugates: bool, pack: Address<T>, problem: usize) -> T {
    lane(&conj_if(conjugates, read::<T, 1>(advanced(pack, problem))), 0)
}

#[kernel::function]
unsafe fn add_term<T: Scalar, const W: usize>(
    sum: &mut [T; W],
    [conjugates_a, conjugates_b]: [bool; 2],
    [a, b]: [Panel<T, W>; 2],
    [i, k, j]: [usize; 3],
) {
    let left = address_at(a, i, k);
    let right = address_at(b, k, j.min(b.cols - 1));
    for problem in 0..lanes::<W>() {
        let term = factor(conjugates_a, left, problem) * factor(conjugates_b, right, problem);
        let new = lane(sum, problem) + term;
        set_lane(sum, problem, new);
    }
}

#[kernel::function]
unsafe fn store_sum<T: Scalar, const W: usize>(
    [alpha, beta]: [T; 2],
    streams: bool,
    sum: &mut [T; W],
    c: Panel<T, W>,
    [i, j]: [usize; 2],
) {
    if j >= c.cols {
        return;
    }
    for problem in 0..lanes::<W>() {
        let new = alpha * lane(sum, problem);
        set_lane(sum, problem, new);
    }
    if beta != T::ZERO {
        for problem in 0..lanes::<W>() {
            let new = lane(sum, problem) + beta * factor(false, address_at(c, i, j), problem);
            set_lane(sum, problem, new);
        }
    }
    if streams {
        stream(address_at(c, i, j), *sum);
    } else {
        set(c, i, j, *sum);
    }
}

/// Row `i` of [`multiply`] for long sums in single precision, with compensation between the runs.
#[kernel::function]
unsafe fn multiply_row_in_runs<T: Scalar, const W: usize>(
    coefficients: [T; 2],
    modes: Modes,
    [a, b, c]: [Panel<T, W>; 3],
    i: usize,
) {
    for j in 0..c.cols {
        let mut sum = [T::ZERO; W];
        let mut run = [T::ZERO; W];
        for start in (0..a.cols).step_by(RUN) {
            for k in start..a.cols.min(start + RUN) {
                add_term(&mut run, modes.conjugates, [a, b], [i, k, j]);
            }
            carry_over(&mut sum, &mut run);
        }
        store_sum(coefficients, modes.streams, &mut sum, c, [i, j]);
    }
}

/// `C = α·A·B + β·C`. An operand whose coefficient is zero is not read.
///
/// Four elements of a row are summed at once, which spares loads of `A` and hides the additions'
/// latency. The last is computed again where a row runs out. They are four variables, since a GPU's
/// compiler may keep an array in memory.
#[kernel::function]
pub(crate) unsafe fn multiply<T: Scalar, const W: usize>(
    crew: Crew,
    coefficients: [T; 2],
    modes: Modes,
    a: Panel<T, W>,
    b: Panel<T, W>,
    c: Panel<T, W>,
) {
    let (conjugates, streams) = (modes.conjugates, modes.streams);
    let depth = if coefficients[0] == T::ZERO { 0 } else { a.cols };
    for i in (crew.rank..c.rows).step_by(crew.size) {
        if T::IS_SINGLE && depth > RUN {
            multiply_row_in_runs(coefficients, modes, [a, b, c], i);
            continue;
        }
        look_ahead(a, i);
        look_ahead(b, i);
        if !streams {
            look_ahead(c, i);
        }
        for j in (0..c.cols).step_by(4) {
            let [mut first, mut second, mut third, mut fourth] = [[T::ZERO; W]; 4];
            for k in 0..depth {
                add_term(&mut first, conjugates, [a, b], [i, k, j]);
                add_term(&mut second, conjugates, [a, b], [i, k, j + 1]);
                add_term(&mut third, conjugates, [a, b], [i, k, j + 2]);
                add_term(&mut fourth, conjugates, [a, b], [i, k, j + 3]);
            }
            store_sum(coefficients, streams, &mut first, c, [i, j]);
            store_sum(coefficients, streams, &mut second, c, [i, j + 1]);
            store_sum(coefficients, streams, &mut third, c, [i, j + 2]);
            store_sum(coefficients, streams, &mut fourth, c, [i, j + 3]);
        }
    }
    if streams {
        finish_streaming();
    }
    sync(crew);
}
