//! A whole batch, as a kernel sees it.

use krylith_core::kernel::Value;
use krylith_core::{Element, kernel};

use super::PACK;
use super::address::{Address, advanced};
use super::panel::Panel;

/// Runs of `2^shift` problems are interleaved. It borrows nothing, so it must go straight into a
/// launch.
#[derive(Clone, Copy, Debug, Value)]
#[repr(C)]
pub(crate) struct Stack<T> {
    pub(crate) start: Address<T>,
    pub(crate) rows: usize,
    pub(crate) cols: usize,
    pub(crate) shift: u32,
}

/// The host's compiler must know that this is a pack.
#[kernel::function(unsafe(device = "return shift;"))]
fn on_this_space(shift: u32) -> u32 {
    debug_assert_eq!(shift, PACK.ilog2());
    PACK.ilog2()
}

/// The pack that starts with this problem.
#[kernel::function]
pub(crate) fn panel_of<T: Element>(stack: Stack<T>, problem: usize) -> Panel<T, PACK> {
    let (rows, cols) = (stack.rows, stack.cols);
    let run = 1usize << on_this_space(stack.shift);
    let lane = problem & (run - 1);
    let start = advanced(stack.start, (problem - lane) * rows * cols + lane);
    Panel { start, rows, cols, row_step: cols * run, col_step: run }
}
