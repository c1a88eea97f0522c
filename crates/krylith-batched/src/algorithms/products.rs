//! Products of matrices.

use krylith_core::{Scalar, kernel};

use crate::engine::crew::{Crew, sync};
use crate::engine::pack::*;
use crate::engine::panel::{Panel, get, look_ahead, set};

#[kernel::function]
unsafe fn add_term<T: Scalar, const W: usize>(
    sum: [T; W],
    left: [T; W],
    conjugates: bool,
    b: Panel<T, W>,
    k: usize,
    j: usize,
) -> [T; W] {
    plus(sum, times(left, conj_if(conjugates, get(b, k, j.min(b.cols - 1)))))
}

#[kernel::function]
unsafe fn store_sum<T: Scalar, const W: usize>(
    [alpha, beta]: [T; 2],
    sum: [T; W],
    c: Panel<T, W>,
    i: usize,
    j: usize,
) {
    if j < c.cols {
        let new = times([alpha; W], sum);
        set(c, i, j, if beta == T::ZERO { new } else { plus(new, times([beta; W], get(c, i, j))) });
    }
}

/// `C = α·A·B + β·C`, with either factor conjugated. An operand whose coefficient is zero is not read.
///
/// Four elements of a row are summed at once, which spares loads of `A` and hides the additions' latency. The last is computed again where a row runs out.
/// They are four variables, since a GPU's compiler may keep an array in memory.
#[kernel::function]
pub(crate) unsafe fn multiply<T: Scalar, const W: usize>(
    crew: Crew,
    coefficients: [T; 2],
    [conjugates_a, conjugates_b]: [bool; 2],
    a: Panel<T, W>,
    b: Panel<T, W>,
    c: Panel<T, W>,
) {
    let depth = if coefficients[0] == T::ZERO { 0 } else { a.cols };
    for i in (crew.rank..c.rows).step_by(crew.size) {
        look_ahead(a, i);
        look_ahead(b, i);
        look_ahead(c, i);
        for j in (0..c.cols).step_by(4) {
            let [mut first, mut second, mut third, mut fourth] = [[T::ZERO; W]; 4];
            for k in 0..depth {
                let left = conj_if(conjugates_a, get(a, i, k));
                first = add_term(first, left, conjugates_b, b, k, j);
                second = add_term(second, left, conjugates_b, b, k, j + 1);
                third = add_term(third, left, conjugates_b, b, k, j + 2);
                fourth = add_term(fourth, left, conjugates_b, b, k, j + 3);
            }
            store_sum(coefficients, first, c, i, j);
            store_sum(coefficients, second, c, i, j + 1);
            store_sum(coefficients, third, c, i, j + 2);
            store_sum(coefficients, fourth, c, i, j + 3);
        }
    }
    sync(crew);
}
