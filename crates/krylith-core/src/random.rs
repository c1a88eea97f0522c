//! Counter-based random numbers: a value depends on its key and position, not on who asks when.

use crate::Scalar;
use crate::language::source::Source;
use crate::language::value::{Field, Local, Value};

/// An endless sequence of random values that can be read at any position.
///
/// Position `n` holds output `n` of SplitMix64 (Steele, Lea and Flood, 2014) from a scrambled key.
/// It is not cryptographic. Kernels have it too, and draw the same values on every space.
#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub struct Stream(u64);

const GOLDEN_GAMMA: u64 = 0x9e37_79b9_7f4a_7c15;

const fn mix(mut z: u64) -> u64 {
    z = (z ^ (z >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    z ^ (z >> 31)
}

impl Stream {
    /// The sequence named by `key`.
    pub const fn new(key: u64) -> Self {
        Self(mix(key))
    }

    /// An independent sequence derived from this one.
    #[inline]
    pub const fn fork(self, key: u64) -> Self {
        Self(self.bits(key))
    }

    /// 64 random bits.
    #[inline]
    pub const fn bits(self, position: u64) -> u64 {
        mix(self.0.wrapping_add(position.wrapping_add(1).wrapping_mul(GOLDEN_GAMMA)))
    }

    /// An integer in `0..bound`.
    #[inline]
    pub const fn below(self, position: u64, bound: usize) -> usize {
        ((self.bits(position) as u128 * bound as u128) >> 64) as usize
    }

    /// A number in `[0, 1)`.
    #[inline]
    pub const fn unit(self, position: u64) -> f64 {
        (self.bits(position) >> 11) as f64 / (1u64 << 53) as f64
    }

    /// A scalar whose real and imaginary parts lie in `[-1, 1]`.
    #[inline]
    pub fn scalar<T: Scalar>(self, position: u64) -> T {
        let part = |stream: Self| Scalar::from_f64(2.0 * stream.unit(position) - 1.0);
        T::from_parts(part(self), part(Self(!self.0)))
    }
}

// SAFETY: `types.hpp` has a struct of this name and layout.
unsafe impl Local for Stream {
    fn device_type(_: &mut Source) -> String {
        "Stream".into()
    }
}

// SAFETY: as above.
unsafe impl Field for Stream {}

// SAFETY: as above.
unsafe impl Value for Stream {
    type Plain = Self;

    fn to_plain(stream: Self) -> Self {
        stream
    }

    fn from_plain(stream: Self) -> Self {
        stream
    }

    fn device_literal(stream: Self, _: &mut Source) -> String {
        format!("Stream{{{}ull}}", stream.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_fill_their_range_evenly() {
        let mut counts = [0; 10];
        (0..100_000).for_each(|position| counts[Stream::new(1).below(position, 10)] += 1);
        assert!(counts.iter().all(|count| (9_600..10_400).contains(count)), "{counts:?}");
    }
}
