//! Matrices that between them reach every layout, remainder and threshold of the sparse kernels.

use krylith::prelude::*;
use krylith::random::Stream;

use crate::reference::Entries;

/// A matrix with random values in the columns that `row` lists for each row. Columns outside the
/// matrix are left out.
pub fn by_rows<T: Scalar, C: IntoIterator<Item = usize>>(
    shape: (usize, usize),
    row: impl Fn(usize) -> C,
) -> Entries<T> {
    let mut list = Vec::new();
    for i in 0..shape.0 {
        let mut columns: Vec<_> = row(i).into_iter().filter(|&j| j < shape.1).collect();
        columns.sort_unstable();
        columns.dedup();
        list.extend(columns.into_iter().map(|j| (i, j, Stream::new(i as u64).scalar(j as u64))));
    }
    Entries { shape, list }
}

/// A gallery matrix.
pub fn gallery<T: Scalar>(name: &str) -> Result<Entries<T>> {
    Entries::of(&krylith::io::generate::<_, T, i32>(&Serial::new()?, name)?)
}

/// A definite Laplacian on a chain of `n` nodes, of which the first, the middle and the last are
/// joined to all others. Every third of those edges is weak.
pub fn chain_with_hubs(n: usize) -> Entries<f64> {
    let spokes = [0, n / 2, n - 1].into_iter().flat_map(|hub| (0..n).map(move |k| (hub, k)));
    let mut list: Vec<_> = (0..n).map(|i| (i, i, 0.01)).collect();
    for (i, j) in (1..n).map(|i| (i - 1, i)).chain(spokes).filter(|(i, j)| i != j) {
        let weight = (1.0 + pick(i, j, 1000) as f64 / 999.0) * if j % 3 == 0 { 1e-3 } else { 1.0 };
        list.extend([(i, i, weight), (j, j, weight), (i, j, -weight), (j, i, -weight)]);
    }
    Entries { shape: (n, n), list }
}

fn pick(row: usize, k: usize, bound: usize) -> usize {
    Stream::new(row as u64).below(k as u64, bound)
}

/// Dense blocks at any column, the last ones included, with a few entries missing.
fn ragged_blocks<T: Scalar>(size: usize) -> Entries<T> {
    let cols = 701;
    by_rows((size * 211, cols), |i| {
        let starts = (0..1 + pick(i / size, 0, 12))
            .map(move |k| pick(i / size, k + 1, cols))
            .chain([cols - 1]);
        starts.flat_map(move |start| start..start + size).filter(move |&j| pick(i, j, 50) > 0)
    })
}

/// Every matrix, with its name.
pub fn all<T: Scalar>() -> Result<Vec<(&'static str, Entries<T>)>> {
    let mut constant = gallery::<T>("poisson2d:71")?;
    constant.list.iter_mut().for_each(|entry| entry.2 *= crate::reference::scalar(0.75, 0.5));
    let band = |i: usize| [i.wrapping_sub(40), i.wrapping_sub(1), i + 2, i + 300];
    Ok(vec![
        ("constant stencil", constant),
        ("varying stencil", gallery("stencil27:11")?),
        ("shuffled", gallery("shuffled27:8")?),
        ("3×3 blocks", gallery("block27:4")?),
        ("power law", gallery("rmat:10")?),
        ("2×2 blocks", ragged_blocks(2)),
        ("4×4 blocks", ragged_blocks(4)),
        ("tall band", by_rows((3500, 2000), band)),
        (
            "band with strays",
            by_rows((1501, 2003), |i| {
                band(i)
                    .into_iter()
                    .chain((i % 37 == 0).then(|| pick(i, 0, 2003)))
                    .filter(move |_| i % 101 > 0)
            }),
        ),
        ("arrow", by_rows((9001, 9001), |i| (0..if i == 4 { 9001 } else { 1 }).chain([i]))),
        (
            "rows of every width",
            by_rows((700, 200_000), |i| {
                // Runs of rows on exact diagonals, and then ever further from them.
                let reach = [1, 200, 60_000, 190_000][i / 70 % 4];
                (0..5).map(move |k| i + 900 * k + pick(i, k, reach))
            }),
        ),
        ("every row length", by_rows((150, 150), |i| (0..i).map(move |k| (7 * k + i) % 150))),
        ("wide", by_rows((301, 70_001), |i| (0..60).map(move |k| pick(i, k, 70_001)))),
        ("nearly empty", by_rows((7001, 13), |i| (i % 997 == 5).then_some(i % 13))),
        ("one row", by_rows((1, 70), |_| (0..70).step_by(3))),
        ("one column", by_rows((70, 1), |i| (i % 3 > 0).then_some(0))),
        ("one entry", by_rows((1, 1), |_| [0])),
        ("no entries", by_rows((5, 3), |_| [])),
        ("no rows", by_rows((0, 4), |_| [])),
        ("no columns", by_rows((4, 0), |_| [])),
    ])
}

/// A matrix with a few very popular columns among too many for any cache near the core.
pub fn popular_columns<T: Scalar>() -> Entries<T> {
    let cols = (1 << 20) / size_of::<T>() + 7;
    let skewed = move |i: usize, k: usize| pick(i, k, cols >> (1 + k % 4 * 3)) * 7919 % cols;
    by_rows((cols / 9, cols), |i| (0..i % 83).map(move |k| skewed(i, k)))
}

/// A matrix whose rows gather from several megabytes of `x`.
pub fn scattered_columns<T: Scalar>() -> Entries<T> {
    let cols = (3 << 20) / size_of::<T>();
    by_rows((403, cols), |i| (0..40 + i % 9).map(move |k| pick(i, k, cols)))
}

/// A narrow band of an `x` that takes several megabytes, with its rows out of order.
pub fn band_of_a_long_vector<T: Scalar>() -> Entries<T> {
    let cols = (3 << 20) / size_of::<T>();
    by_rows((2500, cols), |i| (0..i % 23).map(move |k| cols - 1 - pick(i, k, 9000)))
}

/// The gallery's matrix on a square grid of this `side`, with the couplings around a block
/// multiplied by `leak`. Each row keeps its sum.
pub fn with_floating_block(name: &str, side: usize, leak: f64) -> Result<Entries<f64>> {
    let block = side / 4..side / 2;
    let is_inside = |k: usize| block.contains(&(k / side)) && block.contains(&(k % side));
    let whole = gallery::<f64>(name)?;
    let mut list = Vec::new();
    for (i, j, value) in whole.list {
        let kept = if is_inside(i) == is_inside(j) { value } else { leak * value };
        list.extend([(i, j, kept), (i, i, value - kept)]);
    }
    Ok(Entries { shape: whole.shape, list })
}
