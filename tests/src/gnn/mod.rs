//! The checks of `krylith::gnn`.

pub(crate) mod derivatives;
pub(crate) mod draws;
pub(crate) mod grouping;
pub(crate) mod hops;
pub(crate) mod hubs;
pub(crate) mod published;
pub(crate) mod splines;
pub(crate) mod stores;

use krylith::prelude::*;
use krylith::random::Stream;
use krylith::{Element, gnn};

use crate::Subject;
use crate::reference::{epsilon, random};

type Cube<T> = Tensor<Subject, T, 3>;

fn cube<T: Element>(space: &Subject, extents: [usize; 3], values: &[T]) -> Result<Cube<T>> {
    Tensor::from_vector(Vector::from_slice(space, values)?, extents, Layout::RowMajor)
}

fn matrix<T: Element>(
    space: &Subject,
    shape: (usize, usize),
    values: &[T],
) -> Result<Matrix<Subject, T>> {
    Matrix::from_vec(space, shape, Layout::RowMajor, values.to_vec())
}

fn random_cube<R: Real>(space: &Subject, extents: [usize; 3], seed: u64) -> Result<Cube<R>> {
    cube(space, extents, &random(seed, extents.iter().product()))
}

fn indices<I: Index>(space: &Subject, values: &[usize]) -> Result<Vector<Subject, I>> {
    Vector::from_vec(space, values.iter().map(|&value| I::from_usize(value)).collect())
}

fn random_below(seed: u64, len: usize, bound: usize) -> Vec<usize> {
    (0..len as u64).map(|k| Stream::new(seed).below(k, bound)).collect()
}

/// An array's elements on the host, in row-major order.
trait Listed<T> {
    fn list(&self) -> Vec<T>;
}

impl<T: Element> Listed<T> for Vector<Subject, T> {
    fn list(&self) -> Vec<T> {
        self.to_vec().unwrap()
    }
}

impl<T: Element> Listed<T> for Matrix<Subject, T> {
    fn list(&self) -> Vec<T> {
        self.to_vec(Layout::RowMajor).unwrap()
    }
}

impl<T: Element> Listed<T> for Cube<T> {
    fn list(&self) -> Vec<T> {
        self.to_vec(Layout::RowMajor).unwrap()
    }
}

fn numbers<I: Index>(array: &impl Listed<I>) -> Vec<usize> {
    array.list().into_iter().map(I::to_usize).collect()
}

fn widened<R: Real>(array: &impl Listed<R>) -> Vec<f64> {
    array.list().into_iter().map(R::to_f64).collect()
}

/// Within some units of `R` of the greater of 1 and the expected value. What is not finite must be
/// the same.
#[track_caller]
fn assert_near<R: Real>(what: &str, actual: &impl Listed<R>, expected: &[f64]) {
    let actual = widened(actual);
    let agree = |(a, e): (&f64, &f64)| {
        a == e
            || (a.is_nan() && e.is_nan())
            || (e.is_finite() && (a - e).abs() <= 64.0 * epsilon::<R>() * e.abs().max(1.0))
    };
    assert_eq!(actual.len(), expected.len(), "{what}");
    if let Some(k) = actual.iter().zip(expected).position(|pair| !agree(pair)) {
        panic!("{what}: element {k} is {}, not {}", actual[k], expected[k]);
    }
}

/// Asserts that `work` gives on `space` just what it gives on one thread of the host.
fn assert_same_everywhere<V: PartialEq>(
    space: &Subject,
    work: impl Fn(&Subject) -> Result<V>,
) -> Result<()> {
    assert!(work(space)? == work(Serial::new()?.erased())?, "{space:?} differs from the host");
    Ok(())
}

/// Each queried node's sources and edge ids.
fn lists<I: Index>(edges: &gnn::Neighbours<Subject, I>) -> Vec<Vec<(usize, usize)>> {
    let pairs: Vec<_> =
        numbers(edges.sources()).into_iter().zip(numbers(edges.edge_ids())).collect();
    numbers(edges.offsets()).windows(2).map(|ends| pairs[ends[0]..ends[1]].to_vec()).collect()
}
