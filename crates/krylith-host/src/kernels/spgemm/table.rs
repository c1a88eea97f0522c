//! Slots for keys that are too far apart for a window.

use krylith_core::Result;
use krylith_core::backend::alloc;

/// Makes a workspace at least `len` long. If it has to grow, it becomes all `blank`, and is freed
/// first so as not to be held twice.
pub(super) fn grow<E: Copy>(workspace: &mut Vec<E>, len: usize, blank: E) -> Result<()> {
    if workspace.len() < len {
        let len = len + len / 8;
        *workspace = Vec::new();
        *workspace = alloc::with_capacity(len)?;
        workspace.resize(len, blank);
    }
    Ok(())
}

/// Open addressing with linear probing, at most half full.
#[derive(Default)]
pub(super) struct Table {
    keys: Vec<usize>,
    bits: u32,
}

impl Table {
    const VACANT: usize = usize::MAX;

    /// The number of slots for `count` keys.
    pub(super) fn slots(count: usize) -> usize {
        (2 * count).next_power_of_two().max(2)
    }

    /// Forgets all keys, makes room for `count`, and returns the number of slots.
    pub(super) fn reset(&mut self, count: usize) -> Result<usize> {
        let slots = Self::slots(count);
        grow(&mut self.keys, slots, Self::VACANT)?;
        self.keys[..slots].fill(Self::VACANT);
        self.bits = slots.ilog2();
        Ok(slots)
    }

    /// The slot of `key`, which gets one if it is new.
    #[inline(always)]
    pub(super) fn slot(&mut self, key: usize) -> usize {
        // Fibonacci hashing spreads the regular strides of a grid.
        let mut slot =
            ((key as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - self.bits)) as usize;
        while self.keys[slot] != key && self.keys[slot] != Self::VACANT {
            slot = (slot + 1) & ((1 << self.bits) - 1);
        }
        self.keys[slot] = key;
        slot
    }

    #[inline(always)]
    pub(super) fn key(&self, slot: usize) -> usize {
        self.keys[slot]
    }

    pub(super) fn bytes(&self) -> usize {
        size_of_val(&self.keys[..])
    }
}
