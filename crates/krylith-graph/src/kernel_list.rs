//! Listing this crate's `#[kernel]`s for `krylith::precompile`, by running each once while a host
//! space records.

use krylith_core::algorithm::DynSpace;
use krylith_core::{CrsGraph, Index, Layout, Matrix, Real, Result, sparse};

use crate::colouring::HUB;

fn patterns<I: Index>(space: &DynSpace) -> Result<()> {
    let edge = CrsGraph::<_, I>::from_parts(space, (2, 2), vec![0, 1, 1], vec![1])?;
    let (mut offsets, spokes) = (vec![HUB as i32; HUB + 2], (1..=HUB as i32).collect());
    offsets[0] = 0;
    let star = CrsGraph::<_, I>::from_parts(space, (HUB + 1, HUB + 1), offsets, spokes)?;
    crate::colour(&star).and(crate::aggregate(&edge)).and(crate::connected_components(&edge))?;
    crate::independent_set2(&edge).and(crate::count_triangles(&edge)).map(drop)
}

fn weighted_patterns<R: Real, I: Index>(space: &DynSpace) -> Result<()> {
    let point = Matrix::from_vec(space, (1, 1), Layout::ColMajor, vec![R::ONE])?;
    crate::bisect_coordinates::<_, R, I>(&point, 2)?;
    crate::match_heavy_edges(&sparse::identity::<_, R, I>(space, 1)?).map(drop)
}

fn all<I: Index>(space: &DynSpace) -> Result<()> {
    patterns::<I>(space)?;
    weighted_patterns::<f64, I>(space)?;
    weighted_patterns::<f32, I>(space)
}

/// Runs each kernel once. It is inline, so that only programs that call it compile every kernel for
/// every type.
#[inline]
pub fn run_each_kernel(space: &DynSpace) -> Result<()> {
    all::<i32>(space)?;
    all::<i64>(space)
}
