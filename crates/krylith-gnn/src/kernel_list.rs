//! Listing this crate's `#[kernel]`s for `krylith::precompile`, by running each once while a host
//! space records. Element types that are left out are compiled on first use.

use krylith_core::{CrsGraph, HostSpace, Index, Layout, Matrix, Result, Tensor, Vector};

use crate::groups::RUN;
use crate::{
    ControlPoints, DeviceCache, Float, GraphTypes, Groups, NeighbourGraph, Query, Reduce,
    Reducible, Sampler, Spline, SplineConvolution, SplineWeights, Variance,
};

fn reals<S: HostSpace, R: Float, I: Index>(space: &S) -> Result<()> {
    let (x, index) =
        (Matrix::<_, R>::zeros(space, (1, 1), Layout::RowMajor)?, Vector::<_, I>::zeros(space, 1)?);
    let by = Groups::by_index(&index);
    let pattern = CrsGraph::<_, I>::from_parts(space, (1, 1), vec![0, 1], vec![0])?;
    for how in [Reduce::Sum, Reduce::Product, Reduce::Mean, Reduce::Max] {
        crate::reduce(how, &x, by).and(crate::reduce_gradient(how, &x, by, &x))?;
    }
    crate::aggregate_gradient(Reduce::Max, &x, &pattern, &x).and(crate::std(
        Variance::Sample,
        &x,
        by,
    ))?;
    crate::located_gradient(&x.row(0)?, 0, &index, &x.row(0)?)?;
    crate::softmax_gradient(&crate::softmax(&x, by)?, by, &x)
        .and(crate::logsumexp_gradient(&x, by, &x, &x))?;
    let hub = Vector::<_, I>::zeros(space, RUN + 1)?;
    let weights = crate::softmax(&Vector::<_, R>::zeros(space, RUN + 1)?, Groups::by_index(&hub))?;
    crate::softmax_gradient(&weights, Groups::by_index(&hub), &weights)?;

    let spline = Spline::new(1, &[ControlPoints::Closed(1)])?;
    let weights = Tensor::zeros(space, [1; 3], Layout::RowMajor)?;
    let basis = spline.basis::<_, R, I>(&x)?;
    spline.basis_gradient(&x, basis.values()).and(basis.apply_gradients(&x, &weights, &x))?;
    SplineConvolution::new(&spline, 1, &index, &index)?.backward(
        &x,
        &x,
        SplineWeights::new(&weights),
        &x,
    )?;

    let graph = NeighbourGraph::from_pattern(&pattern)?;
    Sampler::new(&graph)
        .weights(&Vector::filled(space, 1, R::ONE)?)?
        .sample(&index, 1, 0)?
        .mean_matrix::<R>(1)?;
    DeviceCache::new(space, &x, 1)?.select(&index).map(drop)
}

fn indices<S: HostSpace, I: Index + Reducible>(space: &S) -> Result<()> {
    let (index, pair) = (Vector::<_, I>::zeros(space, 1)?, Vector::<_, I>::zeros(space, 2)?);
    for how in [Reduce::Sum, Reduce::Max] {
        crate::reduce(how, &pair, Groups::by_index(&index)).and(crate::reduce(
            how,
            &pair,
            Groups::by_sorted_index(&pair),
        ))?;
    }
    let graph = NeighbourGraph::from_edges(1, &index, &index)?
        .with_types(GraphTypes::new(&[0, 1], &[(0, 0)])?, &index)?;
    graph.in_edges_typed(&[Query::new(&index)])?;
    let times = Vector::zeros(space, 1)?;
    let sampler = Sampler::new(&graph).mask(&Vector::zeros(space, 1)?)?.edge_times(&times)?;
    sampler.blocks(Query::new(&index).before(&times), &[1], 0)?;
    crate::select_segments(graph.offsets(), &index, &index)
        .and(crate::compact(&pair, &pair, &index))?;
    crate::is_in(&pair, &index).map(drop)
}

/// Runs each kernel once.
pub fn run_each_kernel<S: HostSpace>(space: &S) -> Result<()> {
    reals::<S, f32, i32>(space).and(reals::<S, f32, i64>(space))?;
    reals::<S, f64, i32>(space).and(reals::<S, f64, i64>(space))?;
    indices::<S, i32>(space).and(indices::<S, i64>(space))
}
