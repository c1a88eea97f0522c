//! The checks of `krylith::batched`. Each problem is compared with plain loops in `Complex64`.

pub(crate) mod decompositions;
pub(crate) mod eliminations;
pub(crate) mod iterations;
pub(crate) mod long_sums;
pub(crate) mod middling;
pub(crate) mod multiplications;
pub(crate) mod singularity;

use krylith::batched::Batch;
use krylith::prelude::*;
use krylith::random::Stream;

use crate::Subject;
use crate::reference::{epsilon, scalar, wide};

/// More than a pack of the host, and not a whole number of them.
const COUNT: usize = 11;
/// On a GPU, a warp works on a matrix of this size.
const LARGE: usize = 17;

/// One problem's matrix, row-major.
#[derive(Clone, Debug, PartialEq)]
struct Dense {
    shape: (usize, usize),
    values: Vec<Complex64>,
}

impl Dense {
    fn from_fn(shape: (usize, usize), element: impl Fn(usize, usize) -> Complex64) -> Self {
        let values = (0..shape.0 * shape.1).map(|k| element(k / shape.1, k % shape.1));
        Self { shape, values: values.collect() }
    }

    fn identity(n: usize) -> Self {
        Self::from_fn((n, n), |i, j| f64::from(i == j).into())
    }

    fn at(&self, i: usize, j: usize) -> Complex64 {
        self.values[i * self.shape.1 + j]
    }

    fn op(&self, op: Op) -> Self {
        Self::from_fn(op.shape(self.shape), |i, j| {
            let value = if op.transposes() { self.at(j, i) } else { self.at(i, j) };
            if op.conjugates() { value.conj() } else { value }
        })
    }

    fn times(&self, other: &Self) -> Self {
        Self::from_fn((self.shape.0, other.shape.1), |i, j| {
            (0..self.shape.1).map(|k| self.at(i, k) * other.at(k, j)).sum()
        })
    }

    fn plus(&self, factor: Complex64, other: &Self) -> Self {
        Self::from_fn(self.shape, |i, j| self.at(i, j) + factor * other.at(i, j))
    }

    fn scaled(&self, factor: Complex64) -> Self {
        Self::from_fn(self.shape, |i, j| factor * self.at(i, j))
    }

    /// The first `rows` rows of a triangle.
    fn triangle(&self, rows: usize, triangle: Triangle, diagonal: Diagonal) -> Self {
        Self::from_fn((rows, self.shape.1), |i, j| {
            match (i == j, (i > j) == (triangle == Triangle::Lower)) {
                (true, _) if diagonal == Diagonal::Unit => Complex64::ONE,
                (false, false) => Complex64::ZERO,
                _ => self.at(i, j),
            }
        })
    }

    /// With row `k` exchanged for row `pivots[k]`, in turn.
    fn exchanged(&self, pivots: &[i32]) -> Self {
        let mut order: Vec<_> = (0..self.shape.0).collect();
        pivots.iter().enumerate().for_each(|(k, &other)| order.swap(k, other as usize));
        Self::from_fn(self.shape, |i, j| self.at(order[i], j))
    }

    /// NaN if any element is.
    fn size(&self) -> f64 {
        self.values.iter().map(|value| value.norm()).fold(0.0, f64::hypot)
    }

    fn is_nan(&self) -> bool {
        self.values.iter().all(|value| value.is_nan())
    }
}

fn each<T: Scalar>(batch: &Batch<Subject, T>) -> Vec<Dense> {
    let (values, shape) = (batch.to_vec().unwrap(), batch.shape());
    let one =
        |problem| Dense::from_fn(shape, |i, j| wide(values[(problem * shape.0 + i) * shape.1 + j]));
    (0..batch.count()).map(one).collect()
}

fn batch_of<T: Scalar>(space: &Subject, matrices: &[Dense]) -> Result<Batch<Subject, T>> {
    Batch::from_fn(space, matrices.len(), matrices[0].shape, |problem, i, j| {
        scalar(matrices[problem].at(i, j).re, matrices[problem].at(i, j).im)
    })
}

fn random<T: Scalar>(seed: u64, count: usize, shape: (usize, usize)) -> Vec<Dense> {
    let element = |problem: usize, k: usize| {
        wide(Stream::new(seed).fork(problem as u64).scalar::<T>(k as u64))
    };
    (0..count)
        .map(|problem| Dense::from_fn(shape, |i, j| element(problem, i * shape.1 + j)))
        .collect()
}

fn random_batch<T: Scalar>(
    space: &Subject,
    seed: u64,
    count: usize,
    shape: (usize, usize),
) -> Result<Batch<Subject, T>> {
    batch_of(space, &random::<T>(seed, count, shape))
}

/// Fewer of the large ones, which the emulator takes long over.
fn count_for(shape: (usize, usize)) -> usize {
    if shape.0.min(shape.1) >= LARGE { 3 } else { COUNT }
}

/// Asserts that two matrices differ by a few roundings of `scale`.
#[track_caller]
fn assert_close<T: Scalar>(what: &str, actual: &Dense, expected: &Dense, scale: f64) {
    assert_eq!(actual.shape, expected.shape, "{what}");
    let (error, units) =
        (actual.plus(-Complex64::ONE, expected).size(), 16 + actual.shape.0 + actual.shape.1);
    assert!(
        error <= units as f64 * epsilon::<T>() * scale,
        "{what}, {:?}: {error:e} for {scale:e}",
        actual.shape
    );
}

/// Asserts that `x` solves a system near `A·x = b`.
#[track_caller]
fn assert_solves<T: Scalar>(what: &str, a: &Dense, x: &Dense, b: &Dense) {
    assert_close::<T>(what, &a.times(x), b, a.size() * x.size());
}
