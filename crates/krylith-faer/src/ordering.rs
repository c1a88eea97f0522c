//! A fill-reducing order.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::sparse::SymbolicSparseColMatRef;
use faer::sparse::linalg::amd;

use crate::{OutOfMemory, Result};

/// The approximate minimum degree order of a square pattern united with its transpose: the old
/// number of each new unknown.
///
/// # Panics
///
/// Unless the offsets rise, and each row's columns rise and are in range.
pub fn minimum_degree(offsets: &[usize], columns: &[usize]) -> Result<Vec<usize>> {
    let n = offsets.len() - 1;
    let mut order = Vec::new();
    order.try_reserve_exact(2 * n).map_err(|_| OutOfMemory)?;
    order.resize(2 * n, 0);
    let mut workspace = MemBuffer::try_new(amd::order_scratch::<usize>(n, columns.len()))
        .map_err(|_| OutOfMemory)?;
    let pattern = SymbolicSparseColMatRef::new_checked(n, n, offsets, None, columns);
    let (forward, inverse) = order.split_at_mut(n);
    amd::order(forward, inverse, pattern, amd::Control::default(), MemStack::new(&mut workspace))
        .map_err(|_| OutOfMemory)?;
    order.truncate(n);
    Ok(order)
}
