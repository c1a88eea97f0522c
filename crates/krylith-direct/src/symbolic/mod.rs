//! All that follows from the pattern and the order.

mod panels;
mod schedule;
mod supernodes;
mod tree;

use krylith_core::Result;
use krylith_core::algorithm::alloc;

pub use self::panels::Structure;
pub(crate) use self::panels::{MAX_WIDTH, Panel};
pub use self::tree::Elimination;

pub(crate) const NONE: u32 = u32::MAX;

/// The position of each element of a permutation.
pub(crate) fn inverse(order: &[u32]) -> Result<Vec<u32>> {
    let mut positions = alloc::repeated(0, order.len())?;
    (0..).zip(order).for_each(|(position, &element)| positions[element as usize] = position);
    Ok(positions)
}
