//! Cutting a long row into a *stretch* for each thread of a team, for loops that must go from left
//! to right.

use super::Capabilities;
use crate::{GraphRef, Index, Space, kernel};

/// A row with more entries is long.
pub const LONG_ROW: usize = 256;
/// The stretches of a long row, which fill a warp of any GPU.
pub const STRETCHES: usize = 64;

/// The stretches to cut each row of `graph` into, which is also the size of the teams. It is 1,
/// unless a GPU's thread would take too long over the longest row.
pub fn stretches_for<S: Space, I: Index>(graph: GraphRef<'_, S, I>) -> usize {
    if graph.longest_row > LONG_ROW && graph.space().is_massively_parallel() {
        STRETCHES
    } else {
        1
    }
}

/// The count that [`stretches_for`] gave. It tells the host's compiler that this is 1.
#[kernel::function(unsafe(device = "return count;"))]
pub fn stretch_count(count: usize) -> usize {
    debug_assert_eq!(count, 1);
    1
}

/// The start and the end of the `k`th of `count` stretches between two places.
#[kernel::function]
pub fn stretch(k: usize, count: usize, [start, end]: [usize; 2]) -> [usize; 2] {
    if count == 1 {
        return [start, end];
    }
    let length = (end - start).div_ceil(count);
    [end.min(start + k * length), end.min(start + (k + 1) * length)]
}
