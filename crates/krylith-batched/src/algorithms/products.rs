//! Products of matrices.

use krylith_core::{Scalar, kernel};

use crate::engine::crew::{Crew, sync};
use crate::engine::pack::*;
use crate::engine::panel::{Panel, get, look_ahead, set};

/// `C = α·A·B + β·C`, with either factor conjugated. An operand whose coefficient is zero is not read.
///
/// Four elements of a row are summed at once, which spares loads of `A` and hides the additions' latency. The last are computed again where a row runs out.
#[kernel::function]
pub(crate) unsafe fn multiply<T: Scalar, const W: usize>(
    crew: Crew,
    [alpha, beta]: [T; 2],
    conjugates: [bool; 2],
    a: Panel<T, W>,
    b: Panel<T, W>,
    c: Panel<T, W>,
) {
    const WIDE: usize = 4;
    let (depth, tiles) = (if alpha == T::ZERO { 0 } else { a.cols }, c.cols.div_ceil(WIDE));
    for i in (crew.rank..c.rows).step_by(crew.size) {
        look_ahead(a, i);
        look_ahead(b, i);
        look_ahead(c, i);
        for tile in 0..tiles {
            let (first, last, mut sums) = (WIDE * tile, c.cols - 1, [[T::ZERO; W]; WIDE]);
            for k in 0..depth {
                let left = conj_if(conjugates[0], get(a, i, k));
                for j in 0..WIDE {
                    let right = conj_if(conjugates[1], get(b, k, last.min(first + j)));
                    sums[j] = plus(sums[j], times(left, right));
                }
            }
            for j in 0..WIDE {
                if first + j <= last {
                    let mut sum = times([alpha; W], sums[j]);
                    if beta != T::ZERO {
                        sum = plus(sum, times([beta; W], get(c, i, first + j)));
                    }
                    set(c, i, first + j, sum);
                }
            }
        }
    }
    sync(crew);
}
