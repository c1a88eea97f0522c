//! Edges' weights in the one form that the draws read: as `f32`, over the greatest weight into the same node.

use krylith_core::kernel::{Min, Segments, parallel_for, parallel_reduce};
use krylith_core::{Index, Real, Result, Space, Vector, VectorRef, bail, kernel};

use super::NeighbourGraph;
use crate::checks::{SOUND, element_at};

/// No positive weight becomes less, so it stays eligible, and no quotient by it overflows.
const LEAST: f32 = 1e-30;

#[kernel::function(unsafe(device = "return (f32)value;"))]
fn narrowed<R: Real>(value: R) -> f32 {
    value.to_f64() as f32
}

/// Returns the position of the node's first bad weight.
#[kernel]
fn relate_weights<R: Real, I: Index>(
    _: usize,
    relative: &mut [f32],
    start: &I,
    all: &[R],
) -> usize {
    let (weights, mut greatest) =
        (&all[start.to_usize()..start.to_usize() + relative.len()], R::ZERO);
    for k in 0..weights.len() {
        if weights[k] < R::ZERO || !weights[k].is_finite() {
            return start.to_usize() + k;
        }
        greatest = greatest.max(weights[k]);
    }
    for k in 0..weights.len() {
        if weights[k] > R::ZERO {
            relative[k] = narrowed(weights[k] / greatest).max(LEAST);
        }
    }
    SOUND
}

#[kernel]
fn weigh_flag(_: usize, weight: &mut f32, is_eligible: &bool) {
    *weight = if *is_eligible { 1.0 } else { 0.0 };
}

pub(super) fn of_reals<S: Space, R: Real, I: Index>(
    graph: &NeighbourGraph<S, I>,
    weights: VectorRef<'_, S, R>,
) -> Result<Vector<S, f32>> {
    graph.ensure_fits("weights", weights, false)?;
    let mut relative = Vector::zeros(graph.space(), graph.edges())?;
    let kernel =
        relate_weights(Segments::new(&graph.offsets, &mut relative)?, &graph.offsets, weights);
    match parallel_reduce(graph.space(), graph.nodes(), Min, kernel.label("check weights"))? {
        SOUND => Ok(relative),
        k => bail!(
            InvalidArgument,
            "weights: {}, at position {k}, is negative or not finite",
            element_at(weights, k)?
        ),
    }
}

pub(super) fn of_mask<S: Space, I: Index>(
    graph: &NeighbourGraph<S, I>,
    mask: VectorRef<'_, S, bool>,
) -> Result<Vector<S, f32>> {
    graph.ensure_fits("flags", mask, false)?;
    let mut weights = Vector::zeros(graph.space(), graph.edges())?;
    parallel_for(graph.space(), graph.edges(), weigh_flag(&mut weights, mask).label("mask"))
        .map(|()| weights)
}
