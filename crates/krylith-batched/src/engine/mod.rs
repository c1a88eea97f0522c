//! What lets each algorithm be written once: for a register of problems on the host, for a thread
//! or a warp of a GPU, and inside a user's kernel.
//!
//! | part | on the host | on a GPU | in a user's kernel |
//! |---|---|---|---|
//! | a [pack] `[T; W]` has the same element of | [`PACK`] problems | one | one |
//! | a [crew] that shares the loops is | one thread | a thread or a warp | one thread |

pub(crate) mod address;
pub(crate) mod aligned;
pub(crate) mod crew;
pub(crate) mod pack;
pub(crate) mod panel;
pub(crate) mod stack;
pub(crate) mod sum;

/// The problems that the host interleaves. One element of each fills a cache line in `f64`.
pub(crate) const PACK: usize = 8;
