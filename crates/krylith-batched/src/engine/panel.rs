//! A matrix of packs, by its address and its steps.
//!
//! Steps express a block, a transpose, an upper triangle as a lower one, and a band as a dense
//! matrix. So one algorithm serves for all of those. Nothing is checked here but in tests: shapes
//! are checked once for a whole batch, or by the compiler in a user's kernel.

use krylith_core::kernel::Value;
use krylith_core::{Element, kernel};

use super::address::{Address, address_of, advanced, prefetch, read, write};

#[derive(Clone, Copy, Debug, Value)]
#[repr(C)]
pub(crate) struct Panel<T, const W: usize> {
    pub(crate) start: Address<T>,
    pub(crate) rows: usize,
    pub(crate) cols: usize,
    /// In elements. They wrap around to go backwards.
    pub(crate) row_step: usize,
    pub(crate) col_step: usize,
}

/// How many diagonals there are on either side of the main one.
#[derive(Clone, Copy, Debug, Value)]
#[repr(C)]
pub(crate) struct Band {
    pub(crate) lower: usize,
    pub(crate) upper: usize,
}

/// More than any matrix has, and few enough to add to an index.
pub(crate) const ALL: usize = 1 << 40;
pub(crate) const DENSE: Band = Band { lower: ALL, upper: ALL };

#[kernel::function(unsafe(device = "CHECK(holds); (void)holds;"))]
fn in_tests(holds: bool) {
    debug_assert!(holds, "a panel has no such element");
}

#[kernel::function]
pub(crate) fn address_at<T: Element, const W: usize>(
    a: Panel<T, W>,
    i: usize,
    j: usize,
) -> Address<T> {
    advanced(a.start, i * a.row_step + j * a.col_step)
}

/// # Safety
///
/// The panel must have this element, and nobody may be writing it.
#[kernel::function]
pub(crate) unsafe fn get<T: Element, const W: usize>(a: Panel<T, W>, i: usize, j: usize) -> [T; W] {
    in_tests(i < a.rows && j < a.cols);
    // SAFETY: the caller's promise.
    unsafe { read::<T, W>(address_at(a, i, j)) }
}

/// # Safety
///
/// The panel must have this element and be writable, and nobody else may be using it.
#[kernel::function]
pub(crate) unsafe fn set<T: Element, const W: usize>(
    a: Panel<T, W>,
    i: usize,
    j: usize,
    pack: [T; W],
) {
    in_tests(i < a.rows && j < a.cols);
    // SAFETY: the caller's promise.
    unsafe { write(address_at(a, i, j), pack) }
}

/// Row-major, for one problem.
#[kernel::function]
pub(crate) fn plain<T: Element>(start: Address<T>, rows: usize, cols: usize) -> Panel<T, 1> {
    Panel { start, rows, cols, row_step: cols, col_step: 1 }
}

/// The pivots of a factorisation that exchanges nothing.
#[kernel::function]
pub(crate) fn no_pivots<const W: usize>() -> Panel<i32, W> {
    Panel { start: address_of::<i32, i32>(&0), rows: 0, cols: 1, row_step: 1, col_step: 1 }
}

/// `rows × cols` elements, from `(i, j)` on.
#[kernel::function]
pub(crate) fn block<T: Element, const W: usize>(
    a: Panel<T, W>,
    [i, j]: [usize; 2],
    [rows, cols]: [usize; 2],
) -> Panel<T, W> {
    in_tests(i + rows <= a.rows && j + cols <= a.cols);
    Panel { start: address_at(a, i, j), rows, cols, row_step: a.row_step, col_step: a.col_step }
}

/// All from `(i, j)` on.
#[kernel::function]
pub(crate) fn rest<T: Element, const W: usize>(a: Panel<T, W>, i: usize, j: usize) -> Panel<T, W> {
    block(a, [i, j], [a.rows - i, a.cols - j])
}

/// Column `j`, from row `i` on.
#[kernel::function]
pub(crate) fn column<T: Element, const W: usize>(
    a: Panel<T, W>,
    i: usize,
    j: usize,
) -> Panel<T, W> {
    block(a, [i, j], [a.rows - i, 1])
}

/// The diagonal of a square panel, as a column.
#[kernel::function]
pub(crate) fn diagonal<T: Element, const W: usize>(a: Panel<T, W>) -> Panel<T, W> {
    let row_step = a.row_step + a.col_step;
    Panel { start: a.start, rows: a.rows, cols: 1, row_step, col_step: a.col_step }
}

#[kernel::function]
pub(crate) fn transposed<T: Element, const W: usize>(a: Panel<T, W>) -> Panel<T, W> {
    Panel { start: a.start, rows: a.cols, cols: a.rows, row_step: a.col_step, col_step: a.row_step }
}

#[kernel::function]
pub(crate) fn transposed_if<T: Element, const W: usize>(
    transposes: bool,
    a: Panel<T, W>,
) -> Panel<T, W> {
    if transposes { transposed(a) } else { a }
}

#[kernel::function]
pub(crate) fn upside_down<T: Element, const W: usize>(a: Panel<T, W>) -> Panel<T, W> {
    let start = address_at(a, a.rows - 1, 0);
    let row_step = a.row_step.wrapping_neg();
    Panel { start, rows: a.rows, cols: a.cols, row_step, col_step: a.col_step }
}

/// Half a turn, which makes an upper triangle a lower one.
#[kernel::function]
pub(crate) fn turned<T: Element, const W: usize>(a: Panel<T, W>) -> Panel<T, W> {
    transposed(upside_down(transposed(upside_down(a))))
}

/// The square matrix whose diagonals are the columns of `a`, with the main one at `lower`. Only
/// those may be used.
#[kernel::function]
pub(crate) fn unbanded<T: Element, const W: usize>(a: Panel<T, W>, lower: usize) -> Panel<T, W> {
    let start = address_at(a, 0, lower);
    let row_step = a.row_step - a.col_step;
    Panel { start, rows: a.rows, cols: a.rows, row_step, col_step: a.col_step }
}

/// The problem in one lane, for what differs too much between problems.
#[kernel::function]
pub(crate) fn single<T: Element, const W: usize>(a: Panel<T, W>, lane: usize) -> Panel<T, 1> {
    let start = advanced(a.start, lane);
    Panel { start, rows: a.rows, cols: a.cols, row_step: a.row_step, col_step: a.col_step }
}

/// Asks for as many packs as a row has, at the same place in the next panel of a batch. The host's
/// own prefetching stops while it computes.
#[kernel::function]
pub(crate) fn look_ahead<T: Element, const W: usize>(a: Panel<T, W>, i: usize) {
    if W > 1 {
        for j in 0..a.cols {
            prefetch(advanced(a.start, ((a.rows + i) * a.cols + j) * W));
        }
    }
}
