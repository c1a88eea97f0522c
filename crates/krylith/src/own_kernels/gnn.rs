//! Running each kernel for graph learning once. GraphTypes that are left out are compiled on first use.

use krylith_core::{CrsGraph, Index, Layout, Matrix, Result, Tensor, Vector};
use krylith_gnn::{
    self as gnn, ControlPoints, DeviceCache, Float, GraphTypes, Groups, NeighbourGraph, Query,
    Reduce, Reducible, Sampler, Spline, SplineConvolution, SplineWeights, Variance,
};
use krylith_host::Serial;

fn reals<R: Float, I: Index>(space: &Serial) -> Result<()> {
    let (x, index) =
        (Matrix::<_, R>::zeros(space, (1, 1), Layout::RowMajor)?, Vector::<_, I>::zeros(space, 1)?);
    let (by, pattern) = (
        Groups::by_index(&index),
        CrsGraph::<_, I>::from_parts(space, (1, 1), vec![0, 1], vec![0])?,
    );
    for how in [Reduce::Sum, Reduce::Product, Reduce::Mean, Reduce::Max] {
        gnn::reduce(how, &x, by).and(gnn::reduce_gradient(how, &x, by, &x))?;
    }
    gnn::aggregate_gradient(Reduce::Max, &x, &pattern, &x).and(gnn::std(
        Variance::Sample,
        &x,
        by,
    ))?;
    gnn::located_gradient(&x.row(0)?, 0, &index, &x.row(0)?)?;
    gnn::softmax_gradient(&gnn::softmax(&x, by)?, by, &x)
        .and(gnn::logsumexp_gradient(&x, by, &x, &x))?;

    let (spline, weights) = (
        Spline::new(1, &[ControlPoints::Closed(1)])?,
        Tensor::zeros(space, [1; 3], Layout::RowMajor)?,
    );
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

fn indices<I: Index + Reducible>(space: &Serial) -> Result<()> {
    let (index, pair) = (Vector::<_, I>::zeros(space, 1)?, Vector::<_, I>::zeros(space, 2)?);
    for how in [Reduce::Sum, Reduce::Max] {
        gnn::reduce(how, &pair, Groups::by_index(&index)).and(gnn::reduce(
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
    gnn::select_segments(graph.offsets(), &index, &index)
        .and(gnn::compact(&pair, &pair, &index))?;
    gnn::is_in(&pair, &index).map(drop)
}

#[inline]
pub(super) fn all(space: &Serial) -> Result<()> {
    reals::<f32, i32>(space).and(reals::<f32, i64>(space))?;
    reals::<f64, i32>(space).and(reals::<f64, i64>(space))?;
    indices::<i32>(space).and(indices::<i64>(space))
}
