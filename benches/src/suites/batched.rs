//! Many small solves, products and stiff integrations. Every contender has its data in its own
//! layout, and converting to ours is timed apart.

use std::cell::RefCell;

use anyhow::{Result, ensure};
use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::lu::partial_pivoting::{factor, solve};
use faer::{Accum, MatMut, MatRef, Par};
use krylith::batched::ode::{Bdf, Parameters};
use krylith::batched::{self, Batch, Pivoting};
use krylith::prelude::*;
use krylith::random::Stream;
use rayon::prelude::*;

use crate::Options;
use crate::peers::diffsol;
use crate::peers::mkl::Mkl;
use crate::results::{Results, duration};
use crate::timing::{Contender, compare, median, time};

const COUNT: usize = 100_000;
const N: usize = 8;
/// The problems that a peer takes at a time in a rayon loop, so that they stay in the cache between
/// its calls.
const CHUNK: usize = 160;

/// Element `(i, j)` of a problem. The square matrices are diagonally dominant in their rows, which
/// are not in order if `is_shuffled`.
fn element(seed: u64, is_shuffled: bool) -> impl Fn(usize, usize, usize) -> f64 + Copy + Sync {
    move |problem, i, j| {
        let dice = Stream::new(seed).fork(problem as u64);
        let row = if is_shuffled { (3 * i + dice.below(99, N)) % N } else { i };
        dice.scalar::<f64>((row * N + j) as u64) + if row == j { N as f64 } else { 0.0 }
    }
}

/// A peer's array: column-major matrices, of which `lanes` are interleaved. It starts on a cache
/// line, as oneMKL asks.
struct Array {
    storage: Vector<Threads, f64>,
    lanes: usize,
    cols: usize,
}

impl Array {
    fn new(
        space: &Threads,
        (lanes, cols): (usize, usize),
        element: impl Fn(usize, usize, usize) -> f64,
    ) -> Result<Self> {
        let mut array = Self { storage: Vector::zeros(space, COUNT * N * cols + 8)?, lanes, cols };
        for (k, value) in array.elements().iter_mut().enumerate() {
            *value = element(
                k / (lanes * N * cols) * lanes + k % lanes,
                k / lanes % N,
                k / (lanes * N) % cols,
            );
        }
        Ok(array)
    }

    fn elements(&mut self) -> &mut [f64] {
        let all = self.storage.as_mut_slice();
        let (skipped, len) = (all.as_ptr().align_offset(64), all.len() - 8);
        &mut all[skipped..][..len]
    }

    fn ensure_matches(&mut self, name: &str, ours: &[f64]) -> Result<()> {
        let (lanes, cols, theirs) = (self.lanes, self.cols, self.elements());
        let agrees = |(k, ours): (usize, &f64)| {
            let (problem, i, j) = (k / (N * cols), k / cols % N, k % cols);
            (ours - theirs[((problem / lanes * cols + j) * N + i) * lanes + problem % lanes]).abs()
                < 1e-11
        };
        ensure!(ours.iter().enumerate().all(agrees), "{name} has another result");
        Ok(())
    }
}

/// For a call that overwrites its input, which `call` restores before it starts its clock.
fn restored<'a>(name: &str, mut call: impl FnMut() -> Result<f64> + 'a) -> Contender<'a> {
    Contender::self_timed(name, move || {
        Ok(median((0..7).map(|_| call()).collect::<Result<Vec<_>>>()?))
    })
}

fn solve_with_faer(a: &mut [f64], b: &mut [f64]) {
    let mut memory = MemBuffer::new(
        factor::lu_in_place_scratch::<usize, f64>(N, N, Par::Seq, Default::default())
            .or(solve::solve_in_place_scratch::<usize, f64>(N, 1, Par::Seq)),
    );
    let (stack, mut forward, mut backward) = (MemStack::new(&mut memory), [0usize; N], [0usize; N]);
    for (a, b) in a.chunks_mut(N * N).zip(b.chunks_mut(N)) {
        let mut a = MatMut::from_column_major_slice_mut(a, N, N);
        let (_, order) = factor::lu_in_place(
            a.as_mut(),
            &mut forward,
            &mut backward,
            Par::Seq,
            stack,
            Default::default(),
        );
        solve::solve_in_place(
            a.as_ref(),
            a.as_ref(),
            order,
            MatMut::from_column_major_slice_mut(b, N, 1),
            Par::Seq,
            stack,
        );
    }
}

struct Suite<'a> {
    space: &'a Threads,
    mkl: Mkl,
    results: &'a mut Results,
}

impl Suite<'_> {
    fn print_conversion(
        &self,
        inputs: &[&Batch<Threads, f64>],
        output: &Batch<Threads, f64>,
    ) -> Result<()> {
        let pairs = inputs.iter().map(|batch| Ok((batch.try_clone()?, batch.to_tensor()?)));
        let (mut pairs, mut tensor) = (pairs.collect::<Result<Vec<_>>>()?, output.to_tensor()?);
        let mut both_ways = || {
            pairs
                .iter_mut()
                .try_for_each(|(batch, tensor)| batch.copy_from(&*tensor))
                .and(output.copy_to(&mut tensor))
        };
        both_ways()?;
        println!(
            "    converting the operands and the result: {}",
            duration(median((0..11).map(|_| time(&mut both_ways).0)))
        );
        Ok(())
    }

    fn solve(&mut self, case: &str, pivoting: Pivoting) -> Result<()> {
        let (space, mkl, threads) = (self.space, &self.mkl, self.space.threads());
        let (of_a, of_b) = (element(1, pivoting != Pivoting::None), element(2, false));
        let given = [
            Batch::from_fn(space, COUNT, (N, N), of_a)?,
            Batch::from_fn(space, COUNT, (N, 1), of_b)?,
        ];
        let (mut a, mut x) = (given[0].try_clone()?, given[1].try_clone()?);
        batched::solve_in_place(pivoting, &mut a, &mut x)?.check()?;
        let (expected, integers) = (x.to_vec()?, RefCell::new(vec![0; COUNT * (N + 1)]));

        type Solve<'a> = &'a dyn Fn(&mut [f64], &mut [f64]);
        let in_chunks =
            |a: &mut [f64], b: &mut [f64], solve: &(dyn Fn(&mut [f64], &mut [f64]) + Sync)| {
                a.par_chunks_mut(CHUNK * N * N)
                    .zip(b.par_chunks_mut(CHUNK * N))
                    .for_each(|(a, b)| solve(a, b));
            };
        let ways: [(&str, usize, usize, Solve<'_>); 4] = [
            ("faer on rayon", 1, 1, &|a, b| in_chunks(a, b, &solve_with_faer)),
            ("oneMKL's batch", 1, threads, &|a, b| {
                mkl.solve_batch(N, a, b, &mut integers.borrow_mut())
            }),
            ("oneMKL's compact", mkl.compact_lanes(), threads, &|a, b| mkl.solve_compact(N, a, b)),
            ("oneMKL's compact on rayon", mkl.compact_lanes(), 1, &|a, b| {
                in_chunks(a, b, &|a, b| mkl.solve_compact(N, a, b))
            }),
        ];
        let mut peers = Vec::new();
        // The compact routines cannot pivot.
        for &(name, lanes, threads, solve) in
            &ways[..if pivoting == Pivoting::None { 4 } else { 2 }]
        {
            let arrays = || {
                Ok::<_, anyhow::Error>([
                    Array::new(space, (lanes, N), of_a)?,
                    Array::new(space, (lanes, 1), of_b)?,
                ])
            };
            let (mut given, [mut a, mut b]) = (arrays()?, arrays()?);
            mkl.use_threads(threads);
            solve(a.elements(), b.elements());
            b.ensure_matches(name, &expected)?;
            let call = move || {
                for (array, given) in [&mut a, &mut b].into_iter().zip(&mut given) {
                    array
                        .elements()
                        .par_chunks_mut(1 << 16)
                        .zip(given.elements().par_chunks(1 << 16))
                        .for_each(|(to, from)| to.copy_from_slice(from));
                }
                mkl.use_threads(threads);
                Ok(time(|| solve(a.elements(), b.elements())).0)
            };
            peers.push(restored(name, call).uses_openmp(threads > 1));
        }
        let ours = restored("krylith", || {
            batched::copy(&given[0], &mut a).and(batched::copy(&given[1], &mut x))?;
            let (seconds, outcome) =
                time(|| batched::solve_in_place(pivoting, &mut a, &mut x)?.check());
            Ok(outcome.map(|()| seconds)?)
        });
        self.results.case(case, compare(ours, peers)?);
        self.print_conversion(&[&given[0], &given[1]], &x)
    }

    fn gemm(&mut self, case: &str) -> Result<()> {
        let (space, mkl, threads) = (self.space, &self.mkl, self.space.threads());
        let batch = |seed| Batch::from_fn(space, COUNT, (N, N), element(seed, false));
        let (a, b, mut c) = (batch(1)?, batch(2)?, batch(3)?);
        batched::gemm(1.0, Op::Plain, &a, Op::Plain, &b, 0.0, &mut c)?;
        let expected = c.to_vec()?;

        type Multiply<'a> = &'a (dyn Fn([&[f64]; 2], &mut [f64]) + Sync);
        let in_chunks =
            |[a, b]: [&[f64]; 2], c: &mut [f64], size: usize, multiply: Multiply<'_>| {
                c.par_chunks_mut(size)
                    .zip(a.par_chunks(size).zip(b.par_chunks(size)))
                    .for_each(|(c, (a, b))| multiply([a, b], c));
            };
        let with_faer = |factors: [&[f64]; 2], c: &mut [f64]| {
            let [a, b] = factors.map(|factor| MatRef::from_column_major_slice(factor, N, N));
            faer::linalg::matmul::matmul(
                MatMut::from_column_major_slice_mut(c, N, N),
                Accum::Replace,
                a,
                b,
                1.0,
                Par::Seq,
            );
        };
        let compact = |factors: [&[f64]; 2], c: &mut [f64]| mkl.gemm_batch(true, N, factors, c);
        let ways: [(&str, usize, usize, Multiply<'_>); 4] = [
            ("faer on rayon", 1, 1, &|factors, c| in_chunks(factors, c, N * N, &with_faer)),
            ("oneMKL's batch", 1, threads, &|factors, c| mkl.gemm_batch(false, N, factors, c)),
            ("oneMKL's compact", mkl.compact_lanes(), threads, &compact),
            ("oneMKL's compact on rayon", mkl.compact_lanes(), 1, &|factors, c| {
                in_chunks(factors, c, CHUNK * N * N, &compact)
            }),
        ];
        let mut peers = Vec::new();
        for (name, lanes, threads, multiply) in ways {
            let array = |seed| Array::new(space, (lanes, N), element(seed, false));
            let (mut a, mut b, mut c) = (array(1)?, array(2)?, array(3)?);
            mkl.use_threads(threads);
            multiply([a.elements(), b.elements()], c.elements());
            c.ensure_matches(name, &expected)?;
            let call = move || {
                mkl.use_threads(threads);
                multiply([a.elements(), b.elements()], c.elements());
                Ok(())
            };
            peers.push(Contender::new(name, call).uses_openmp(threads > 1));
        }
        let ours = Contender::new("krylith", || {
            Ok(batched::gemm(1.0, Op::Plain, &a, Op::Plain, &b, 0.0, &mut c)?)
        });
        self.results.case(case, compare(ours, peers)?);
        self.print_conversion(&[&a, &b], &c)
    }

    /// diffsol runs at a tolerance of 1e-6, and krylith at the loosest at which its worst error is
    /// no greater.
    fn robertson(&mut self, case: &str) -> Result<()> {
        const SYSTEMS: usize = 10_000;
        const END: f64 = 4e5;
        let rate = |problem: usize, k: usize| {
            [0.04, 1e4, 3e7][k] * 2f64.powf(Stream::new(k as u64).scalar(problem as u64))
        };
        let (rates, atols) =
            (Matrix::from_fn(self.space, (SYSTEMS, 3), Layout::RowMajor, rate)?, |rtol: f64| {
                [1e-4, 1e-8, 1e-4].map(|size| size * rtol)
            });
        let ours = |rtol| -> Result<Vec<f64>> {
            let mut y = Matrix::from_fn(self.space, (SYSTEMS, 3), Layout::RowMajor, |_, k| {
                f64::from(k == 0)
            })?;
            let method = Bdf::new().rtol(rtol).atols(&atols(rtol));
            method
                .integrate_with_jacobian(
                    kinetics,
                    derivatives,
                    Parameters::each(&rates),
                    [0.0, END],
                    &mut y,
                )?
                .statuses
                .check()?;
            Ok(y.into_vector().into_vec()?)
        };
        let theirs = |rtol| -> Result<Vec<f64>> {
            let one = |problem| {
                diffsol::robertson([0, 1, 2].map(|k| rate(problem, k)), END, rtol, atols(rtol))
            };
            Ok((0..SYSTEMS).into_par_iter().map(one).collect::<Result<Vec<_>>>()?.into_flattened())
        };
        let exact = theirs(1e-10)?;
        let error = |found: Vec<f64>| {
            found
                .iter()
                .zip(&exact)
                .map(|(found, exact)| (found / exact - 1.0).abs())
                .fold(0.0, f64::max)
        };
        let (allowed, mut rtol) = (error(theirs(1e-6)?), 1e-5);
        while error(ours(rtol)?) > allowed {
            rtol *= 0.8;
        }
        let peer = Contender::new("diffsol on rayon", || theirs(1e-6).map(drop));
        self.results
            .case(case, compare(Contender::new("krylith", || ours(rtol).map(drop)), vec![peer])?);
        println!(
            "    worst relative error {:.1e} at a tolerance of {rtol:.1e}, against {allowed:.1e} at 1e-6",
            error(ours(rtol)?)
        );
        Ok(())
    }
}

#[kernel::function]
fn kinetics(_: f64, [a, b, c]: [f64; 3], k: &[f64]) -> [f64; 3] {
    let (slow, fast) = (k[1] * b * c - k[0] * a, k[2] * b * b);
    [slow, -slow - fast, fast]
}

#[kernel::function]
fn derivatives(_: f64, [_, b, c]: [f64; 3], k: &[f64]) -> [[f64; 3]; 3] {
    let fast = 2.0 * k[2] * b;
    [[-k[0], k[1] * c, k[1] * b], [k[0], -k[1] * c - fast, -k[1] * b], [0.0, fast, 0.0]]
}

pub(crate) fn run(space: &Threads, options: &Options, results: &mut Results) -> Result<()> {
    type Case = fn(&mut Suite<'_>, &str) -> Result<()>;
    let cases: [(&str, Case); 4] = [
        ("lu-solve 8x8", |suite, case| suite.solve(case, Pivoting::None)),
        ("lu-solve 8x8, pivoted", |suite, case| suite.solve(case, Pivoting::Largest)),
        ("gemm 8x8", |suite, case| suite.gemm(case)),
        ("robertson", |suite, case| suite.robertson(case)),
    ];
    let mut suite = Suite { space, mkl: Mkl::load(&options.peers)?, results };
    for (case, run) in cases.into_iter().filter(|(case, _)| case.contains(&options.only)) {
        if let Err(error) = run(&mut suite, case) {
            suite.results.failure(case, &error);
        }
    }
    Ok(())
}
