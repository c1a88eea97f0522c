//! `#[kernel]` loops against the same loops by hand on rayon, in memory and in cache.
//!
//! Each loop by hand comes as rayon's users first write it, and tuned: in chunks, free of bounds
//! checks, and for a sum with independent accumulators. The kernels index as a newcomer would, with
//! every check.

use std::cell::RefCell;
use std::hint::black_box;

use anyhow::{Result, ensure};
use krylith::kernel::{Sum, View};
use krylith::prelude::*;
use rayon::prelude::*;

use super::random_vector;
use crate::Options;
use crate::results::Results;
use crate::timing::{Comparison, Contender, compare};

const CHUNK: usize = 8192;
pub(super) const RATE: f64 = 0.125;

#[kernel]
pub(super) fn triad(i: usize, a: &mut f64, b: &[f64], c: &[f64], scale: f64) {
    *a = b[i] + scale * c[i];
}

#[kernel]
fn product(i: usize, x: &[f64], y: &[f64]) -> f64 {
    x[i] * y[i]
}

#[kernel]
pub(super) fn heat([i, j, k]: [usize; 3], next: &mut f64, u: &View<f64, 3>) {
    let neighbours = u[[i - 1, j, k]]
        + u[[i + 1, j, k]]
        + u[[i, j - 1, k]]
        + u[[i, j + 1, k]]
        + u[[i, j, k - 1]]
        + u[[i, j, k + 1]];
    *next = u[[i, j, k]] + RATE * (neighbours - 6.0 * u[[i, j, k]]);
}

/// One way to overwrite an array.
type Loop<'a> = (&'static str, &'a dyn Fn(&mut [f64]) -> krylith::Result<()>);

/// Checks that all give the same bits, and times them on the same output.
fn compare_loops(
    space: &Threads,
    len: usize,
    ours: Loop<'_>,
    peers: &[Loop<'_>],
) -> Result<Comparison> {
    let output = RefCell::new(Vector::zeros(space, len)?);
    let mut expected = vec![0.0; len];
    ours.1(&mut expected)?;
    for (name, peer) in peers {
        let mut actual = vec![0.0; len];
        peer(&mut actual)?;
        ensure!(actual == expected, "{name} has another result");
    }
    let output = &output;
    let contenders = [&[ours], peers].concat().into_iter();
    let mut contenders = contenders.map(|(name, run)| {
        Contender::new(name, move || Ok(run(output.borrow_mut().as_mut_slice())?))
    });
    compare(contenders.next().expect("ours is first"), contenders.collect())
}

fn triads(space: &Threads, len: usize) -> Result<Comparison> {
    let (first, second, scale) =
        (random_vector(space, len)?, Vector::from_fn(space, len, |i| i as f64)?, black_box(3.0));
    let (b, c) = (first.as_slice(), second.as_slice());
    let by_hand = |a: &mut [f64], b: &[f64], c: &[f64]| {
        a.iter_mut().zip(b).zip(c).for_each(|((a, b), c)| *a = b + scale * c)
    };
    compare_loops(
        space,
        len,
        ("krylith", &|a| {
            parallel_for(space, len, triad(VectorMut::from_slice(space, a), &first, &second, scale))
        }),
        &[
            ("rayon, zipped", &|a| {
                (a, b, c).into_par_iter().for_each(|(a, b, c)| *a = b + scale * c);
                Ok(())
            }),
            ("rayon, in chunks", &|a| {
                (a.par_chunks_mut(CHUNK), b.par_chunks(CHUNK), c.par_chunks(CHUNK))
                    .into_par_iter()
                    .for_each(|(a, b, c)| by_hand(a, b, c));
                Ok(())
            }),
            ("one thread", &|a| {
                by_hand(a, b, c);
                Ok(())
            }),
        ],
    )
}

fn dot_by_hand(x: &[f64], y: &[f64]) -> f64 {
    let ((xs, x_rest), (ys, y_rest), mut sums) =
        (x.as_chunks::<16>(), y.as_chunks::<16>(), [0.0; 16]);
    for (x, y) in xs.iter().zip(ys) {
        sums = std::array::from_fn(|k| sums[k] + x[k] * y[k]);
    }
    sums.into_iter().chain(x_rest.iter().zip(y_rest).map(|(x, y)| x * y)).sum()
}

fn reductions(space: &Threads, len: usize) -> Result<Comparison> {
    // Small integers, so that every order of summing gives the same bits.
    let [first, second] =
        [7, 11].map(|period| Vector::from_fn(space, len, |i| (i % period) as f64));
    let (first, second) = (first?, second?);
    let (x, y) = (first.as_slice(), second.as_slice());
    let keep = |sum: &mut [f64], value| {
        sum[0] = value;
        Ok(())
    };
    compare_loops(
        space,
        1,
        ("krylith", &|sum| keep(sum, parallel_reduce(space, len, Sum, product(&first, &second))?)),
        &[
            ("rayon, zipped", &|sum| keep(sum, (x, y).into_par_iter().map(|(x, y)| x * y).sum())),
            ("rayon, in chunks", &|sum| {
                keep(
                    sum,
                    x.par_chunks(CHUNK)
                        .zip(y.par_chunks(CHUNK))
                        .map(|(x, y)| dot_by_hand(x, y))
                        .sum(),
                )
            }),
            ("one thread", &|sum| keep(sum, dot_by_hand(x, y))),
        ],
    )
}

/// Fills one plane of the next field, given its number.
type PlaneStep<'a> = &'a (dyn Fn((usize, &mut [f64])) + Sync);

fn heat_steps(space: &Threads, n: usize) -> Result<Comparison> {
    let field = Tensor::from_vector(random_vector(space, n * n * n)?, [n; 3], Layout::RowMajor)?;
    let u = field.as_vector().as_slice();
    let indexed = |(i, plane): (usize, &mut [f64])| {
        for (j, k) in (1..n - 1).flat_map(|j| (1..n - 1).map(move |k| (j, k))) {
            let at = (i * n + j) * n + k;
            let neighbours =
                u[at - n * n] + u[at + n * n] + u[at - n] + u[at + n] + u[at - 1] + u[at + 1];
            plane[j * n + k] = u[at] + RATE * (neighbours - 6.0 * u[at]);
        }
    };
    let by_rows = |(i, plane): (usize, &mut [f64])| {
        for j in 1..n - 1 {
            let (at, len) = ((i * n + j) * n + 1, n - 2);
            let row = |start: usize| &u[start..][..len];
            let (back, front, below, above) =
                (row(at - n * n), row(at + n * n), row(at - n), row(at + n));
            let (left, right, centre, next) =
                (row(at - 1), row(at + 1), row(at), &mut plane[j * n + 1..][..len]);
            for k in 0..len {
                let neighbours = back[k] + front[k] + below[k] + above[k] + left[k] + right[k];
                next[k] = centre[k] + RATE * (neighbours - 6.0 * centre[k]);
            }
        }
    };
    let on_rayon = |next: &mut [f64], plane: PlaneStep<'_>| {
        next.par_chunks_mut(n * n).enumerate().take(n - 1).skip(1).for_each(plane);
        Ok(())
    };
    compare_loops(
        space,
        n * n * n,
        ("krylith", &|next| {
            let next = TensorMut::from_vector(
                VectorMut::from_slice(space, next),
                [n; 3],
                Layout::RowMajor,
            )?;
            parallel_for(space, [1..n - 1, 1..n - 1, 1..n - 1], heat(next, &field))
        }),
        &[
            ("rayon, indexed", &|next| on_rayon(next, &indexed)),
            ("rayon, by rows", &|next| on_rayon(next, &by_rows)),
        ],
    )
}

pub(crate) fn run(space: &Threads, options: &Options, results: &mut Results) -> Result<()> {
    type Case = (&'static str, fn(&Threads, usize) -> Result<Comparison>, [usize; 2]);
    let cases: [Case; 3] = [
        ("triad", triads, [1 << 24, 1 << 15]),
        ("reduce", reductions, [1 << 24, 1 << 15]),
        ("heat3d", heat_steps, [256, 64]),
    ];
    for (name, case, [in_memory, in_cache]) in
        cases.into_iter().filter(|case| case.0.contains(&options.only))
    {
        results.case(name, case(space, black_box(in_memory))?);
        results.row(
            &format!("{name}, in cache"),
            &case(space, black_box(in_cache))?,
            results.target(name),
        );
    }
    Ok(())
}
