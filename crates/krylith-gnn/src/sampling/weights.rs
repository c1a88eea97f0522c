//! Edges' weights in the one form that the draws read.
//!
//! A *level* is a positive real in 32 bits: 12 of exponent, which span all of `f64`, and 20 of
//! fraction. Levels are ordered as integers, and 0 is an edge that is not eligible. So no weight is
//! lost beside a far greater one, and a device needs no `f64`.

use krylith_core::kernel::{Min, parallel_for, parallel_reduce};
use krylith_core::{Index, Real, Result, Space, Vector, VectorRef, bail, kernel};

use super::NeighbourGraph;
use crate::checks::{SOUND, element_at};
use crate::groups::row_at;

const FRACTION_BITS: u32 = 20;
const FRACTION: u32 = (1 << FRACTION_BITS) - 1;
/// The level of 1. Its exponent is 64 more than in `f64`, which leaves room for subnormal numbers.
pub(super) const UNIT: u32 = (1023 + 64) << FRACTION_BITS;

/// The level of a normal, positive number.
#[kernel::function(unsafe(device = "
    if constexpr (sizeof(R) == 4) return (u32)(bits_of(value) >> 3) + ((1023u + 64u - 127u) << 20);
    else return (u32)((u64)bits_of(value) >> 32) + (64u << 20);"))]
fn level_of_normal<R: Real>(value: R) -> u32 {
    (value.to_f64().to_bits() >> 32) as u32 + (64 << FRACTION_BITS)
}

#[kernel::function]
fn level_of<R: Real>(weight: R) -> u32 {
    if weight >= R::MIN_POSITIVE {
        level_of_normal(weight)
    } else if weight > R::ZERO {
        level_of_normal(weight / R::EPSILON) - (UNIT - level_of_normal(R::EPSILON))
    } else {
        0
    }
}

/// What orders the quotients of numbers below 128 by levels.
#[kernel::function]
pub(super) fn rank_of_quotient(number: f32, level: u32) -> u32 {
    let fraction = f32::from_bits(0x3f80_0000 | (level & FRACTION) << 3);
    ((number / fraction).to_bits() >> 3) + (2 * UNIT - (level & !FRACTION))
}

/// A weight as a whole number, so that sums of them are exact. The greatest has 31 bits.
#[kernel::function]
pub(super) fn quantised(level: u32, greatest: u32) -> u64 {
    let fall = (greatest >> FRACTION_BITS) - (level >> FRACTION_BITS);
    if level == 0 || fall > 30 {
        0
    } else {
        ((FRACTION + 1 + (level & FRACTION)) << 10 >> fall) as u64
    }
}

/// Returns the number of a bad weight. An edge that is excluded stays so.
#[kernel]
fn weigh_edge<R: Real, I: Index>(
    position: usize,
    level: &mut u32,
    order: &[I],
    weights: &[R],
) -> usize {
    let edge = row_at(position, order);
    if weights[edge] < R::ZERO || !weights[edge].is_finite() {
        return edge;
    }
    if *level != 0 {
        *level = level_of(weights[edge]);
    }
    SOUND
}

#[kernel]
fn exclude_edge<I: Index>(position: usize, level: &mut u32, order: &[I], mask: &[bool]) {
    if !mask[row_at(position, order)] {
        *level = 0;
    }
}

/// The level of the edge at each position.
#[derive(Debug)]
pub(super) struct Levels<S: Space> {
    pub(super) levels: Vector<S, u32>,
    has_weights: bool,
}

impl<S: Space> Levels<S> {
    /// `so_far`, or else a weight of 1 for each edge.
    pub(super) fn or_equal<I: Index>(
        so_far: Option<Self>,
        graph: &NeighbourGraph<S, I>,
    ) -> Result<Self> {
        let equal = || Vector::filled(graph.space(), graph.edges(), UNIT);
        so_far.map_or_else(|| Ok(Self { levels: equal()?, has_weights: false }), Ok)
    }

    pub(super) fn weighted<R: Real, I: Index>(
        mut self,
        graph: &NeighbourGraph<S, I>,
        weights: VectorRef<'_, S, R>,
    ) -> Result<Self> {
        if self.has_weights {
            bail!(InvalidArgument, "weights: the sampler has some already; make another");
        }
        graph.ensure_fits("weights", weights, false)?;
        let kernel = weigh_edge(&mut self.levels, graph.order()?, weights).label("weights");
        match parallel_reduce(graph.space(), graph.edges(), Min, kernel)? {
            SOUND => Ok(Self { has_weights: true, ..self }),
            k => bail!(
                InvalidArgument,
                "weights: {}, at position {k}, is negative or not finite",
                element_at(weights, k)?
            ),
        }
    }

    pub(super) fn masked<I: Index>(
        mut self,
        graph: &NeighbourGraph<S, I>,
        mask: VectorRef<'_, S, bool>,
    ) -> Result<Self> {
        graph.ensure_fits("flags", mask, false)?;
        let kernel = exclude_edge(&mut self.levels, graph.order()?, mask).label("mask");
        parallel_for(graph.space(), graph.edges(), kernel).map(|()| self)
    }
}
