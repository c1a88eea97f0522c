//! Recursive coordinate bisection (Berger and Bokhari, 1987), all the boxes of a level at once.
//!
//! There is a list of the points for each axis, sorted by box and then along that axis. A box has
//! the same stretch of each list, which follows from the parts that it will become. So its sides
//! are read off the ends of that stretch, and it is cut at a known place in it.

use krylith_core::algorithm::ensure_fits;
use krylith_core::algorithm::graphs::picked;
use krylith_core::kernel::{Atomic, MinAt, View, parallel_for, parallel_reduce};
use krylith_core::{
    AsMatrix, AsVector, Index, Layout, Matrix, Real, Result, Space, Vector, array, bail, ensure,
    kernel,
};

use crate::Partition;

/// Returns 0 for a coordinate that is not finite.
#[kernel]
fn start_lists<R: Real, I: Index>(
    [point, _]: [usize; 2],
    key: &mut R,
    entry: &mut I,
    coordinate: &R,
) -> u8 {
    (*key, *entry) = (*coordinate, I::from_usize(point));
    coordinate.is_finite() as u8
}

/// The number of points in the parts before `part`.
#[kernel::function]
fn points_before(part: usize, parts: usize, points: usize) -> usize {
    part * (points / parts) + part.min(points % parts)
}

/// Labels a point with the first part of the half that it falls into.
#[kernel]
fn cut<R: Real, I: Index>(
    place: usize,
    labels: &[Atomic<I>],
    lists: &View<I, 2>,
    points: &View<R, 2>,
    parts: usize,
    depth: u32,
) {
    let n = labels.len();
    let (mut outer, mut half) = ([0, parts], [0, parts]);
    for _ in 0..=depth {
        let middle = half[0] + (half[1] - half[0]) / 2;
        outer = half;
        half = if place < points_before(middle, parts, n) {
            [half[0], middle]
        } else {
            [middle, half[1]]
        };
    }
    let (first, last) = (points_before(outer[0], parts, n), points_before(outer[1], parts, n) - 1);
    let (mut longest, mut across) = (R::ZERO, 0);
    for axis in 0..points.extents()[1] {
        let (low, high) = (
            points[[lists[[first, axis]].to_usize(), axis]],
            points[[lists[[last, axis]].to_usize(), axis]],
        );
        if high - low > longest {
            (longest, across) = (high - low, axis);
        }
    }
    labels[lists[[place, across]].to_usize()].store(I::from_usize(half[0]));
}

/// Cuts `points`, one in each row, into any number of `parts`, always across the longest side of a
/// box. The parts differ by at most one point, and those with near numbers lie near each other.
///
/// ```
/// use krylith::graph::{Partition, bisect_coordinates};
/// use krylith::prelude::*;
///
/// let corners = vec![0.0, 0.0, 9.0, 0.0, 0.0, 1.0, 9.0, 1.0];
/// let points = Matrix::from_vec(&Threads::new()?, (4, 2), Layout::RowMajor, corners)?;
/// let halves: Partition<_> = bisect_coordinates(&points, 2)?;
/// assert_eq!(halves.labels().as_slice(), [0, 1, 0, 1]);
/// # Ok::<(), krylith::Error>(())
/// ```
pub fn bisect_coordinates<S: Space, R: Real, I: Index>(
    points: &impl AsMatrix<S, R>,
    parts: usize,
) -> Result<Partition<S, I>> {
    let points = points.view();
    let space = points.space();
    let (n, axes) = points.shape();
    let label = "bisection";
    ensure!(parts > 0, InvalidArgument, "bisect_coordinates: there must be at least one part");
    ensure!(axes > 0, Shape, "bisect_coordinates: the points are {n}×0, and have no coordinates");
    ensure_fits::<I>((n, parts), 0)?;
    let mut keys = Matrix::zeros(space, (n, axes), Layout::ColMajor)?;
    let mut lists = Matrix::<S, I>::zeros(space, (n, axes), Layout::ColMajor)?;
    let start = start_lists(&mut keys, &mut lists, points).label(label);
    if let Some((0, [point, axis])) = parallel_reduce(space, [n, axes], MinAt, start)? {
        bail!(
            InvalidArgument,
            "bisect_coordinates: the coordinate in row {point} and column {axis} is not finite"
        );
    }
    for axis in 0..axes {
        array::sort_by_key(&mut keys.column_mut(axis)?, &mut lists.column_mut(axis)?)?;
    }
    drop(keys);
    let mut labels = Vector::<S, I>::zeros(space, n)?;
    for depth in 0..parts.next_power_of_two().ilog2() {
        for axis in (0..axes).filter(|_| depth > 0) {
            array::sort_by_key(
                &mut picked(labels.view(), lists.column(axis)?)?,
                &mut lists.column_mut(axis)?,
            )?;
        }
        parallel_for(space, n, cut(&mut labels, &lists, points, parts, depth).label(label))?;
    }
    Partition::new(labels, parts)
}
