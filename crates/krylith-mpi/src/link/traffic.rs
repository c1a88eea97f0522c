//! Counts of messages.

use std::ops::Sub;

/// What a rank has sent, from [`Ranks::traffic`](crate::Ranks::traffic). Subtract an earlier count
/// to see what came between.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Traffic {
    /// Messages of data to other ranks, such as halos.
    pub messages: usize,
    /// The bytes in those.
    pub bytes: usize,
    /// Reductions over all ranks.
    pub reductions: usize,
    /// The messages that those took.
    pub reduction_messages: usize,
    /// The bytes in those.
    pub reduction_bytes: usize,
}

impl Sub for Traffic {
    type Output = Self;

    fn sub(self, earlier: Self) -> Self {
        Self {
            messages: self.messages.saturating_sub(earlier.messages),
            bytes: self.bytes.saturating_sub(earlier.bytes),
            reductions: self.reductions.saturating_sub(earlier.reductions),
            reduction_messages: self.reduction_messages.saturating_sub(earlier.reduction_messages),
            reduction_bytes: self.reduction_bytes.saturating_sub(earlier.reduction_bytes),
        }
    }
}
