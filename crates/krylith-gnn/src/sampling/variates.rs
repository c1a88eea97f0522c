//! Random numbers in `f32`, with the same bits on every space.

use krylith_core::kernel;
use krylith_core::kernel::Value;
use krylith_core::random::Stream;

use super::SampleKey;
use crate::elementary::{exp, ln};

/// The streams of one hop.
#[derive(Clone, Copy, Debug, Value)]
#[repr(C)]
pub(super) struct Dice {
    pub(super) first: Stream,
    second: Stream,
    /// The shares of the two streams' normal numbers, if `is_blended`.
    cosine: f32,
    sine: f32,
    is_blended: bool,
}

impl Dice {
    pub(super) fn new(key: SampleKey, hop: usize) -> Self {
        let (other, blend) = key.drift.unwrap_or_default();
        // Both as sines, so that each end has an exact 0 and an exact 1.
        let [cosine, sine] =
            [1.0 - blend, blend].map(|part| (part * std::f64::consts::FRAC_PI_2).sin() as f32);
        let [first, second] = [key.seed, other].map(|seed| Stream::new(seed).fork(hop as u64));
        Self { first, second, cosine, sine, is_blended: key.drift.is_some() }
    }
}

/// A number in `(0, 1)`, with all of its digits however small it is.
#[kernel::function]
pub(super) fn uniform(stream: Stream, position: u64) -> f32 {
    const SCALE: f32 = 1.0 / (1u64 << 63) as f32;
    ((stream.bits(position) >> 1 | 1) as i64 as f32 * SCALE).min(1.0 - f32::EPSILON / 2.0)
}

/// By Marsaglia's polar method, which needs no cosine.
#[kernel::function]
fn normal(stream: Stream) -> f32 {
    let mut position = 0u64;
    loop {
        let (a, b) =
            (2.0 * uniform(stream, position) - 1.0, 2.0 * uniform(stream, position + 1) - 1.0);
        let radius = a * a + b * b;
        if radius > 0.0 && radius < 1.0 {
            return a * (-2.0 * ln(radius) / radius).sqrt();
        }
        position += 2;
    }
}

/// The normal distribution function, to 10⁻⁷ (Abramowitz and Stegun, 26.2.17).
#[kernel::function]
fn normal_share(z: f32) -> f32 {
    let t = 1.0 / (1.0 + 0.231_641_9 * z.abs());
    let series = t
        * (0.319_381_53
            + t * (-0.356_563_78 + t * (1.781_477_9 + t * (-1.821_255_9 + t * 1.330_274_5))));
    let tail = 0.398_942_3 * exp(-0.5 * z * z) * series;
    if z < 0.0 { tail } else { 1.0 - tail }
}

/// The `copy`th uniform number of a source, which all nodes of a hop share.
#[kernel::function]
pub(super) fn of_source(dice: Dice, source: u64, copy: u64) -> f32 {
    if dice.is_blended {
        let (one, other) = (
            normal(dice.first.fork(source).fork(copy)),
            normal(dice.second.fork(source).fork(copy)),
        );
        normal_share(dice.cosine * one + dice.sine * other)
    } else {
        uniform(dice.first.fork(source), copy)
    }
}
