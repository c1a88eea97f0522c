//! Plain loops in double precision, and the tolerances for comparing with them.

use krylith::prelude::*;
use krylith::random::Stream;
use krylith::{Error, ErrorKind};

/// Any scalar as a `Complex64`.
pub fn wide<T: Scalar>(value: T) -> Complex64 {
    Complex64::new(value.re().to_f64(), value.im().to_f64())
}

/// `re + i·im`, or `re` for a real type.
pub fn scalar<T: Scalar>(re: f64, im: f64) -> T {
    T::from_parts(Scalar::from_f64(re), Scalar::from_f64(im))
}

/// Real numbers as scalars.
pub fn reals<T: Scalar>(values: &[f64]) -> Vec<T> {
    values.iter().map(|&value| T::from_f64(value)).collect()
}

/// The precision of `T`.
pub fn epsilon<T: Scalar>() -> f64 {
    T::Real::EPSILON.to_f64()
}

/// Seeded values, with imaginary parts if `T` has them.
pub fn random<T: Scalar>(seed: u64, len: usize) -> Vec<T> {
    (0..len as u64).map(|i| Stream::new(seed).scalar(i)).collect()
}

/// An exact sum, with the size of its terms, which bounds what rounding can do to it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sum {
    /// The sum.
    pub value: Complex64,
    size: f64,
    terms: usize,
}

impl Sum {
    /// The sum of `terms`.
    pub fn of(terms: impl IntoIterator<Item = Complex64>) -> Self {
        terms.into_iter().fold(Self::default(), Self::plus)
    }

    /// This sum with one more term.
    pub fn plus(self, term: Complex64) -> Self {
        Self { value: self.value + term, size: self.size + term.l1_norm(), terms: self.terms + 1 }
    }

    /// Whether `actual` could be this sum computed in `T`.
    pub fn admits<T: Scalar>(self, actual: T) -> bool {
        (wide(actual) - self.value).l1_norm()
            <= (8.0 + (self.terms as f64).sqrt()) * epsilon::<T>() * self.size
    }
}

/// Asserts that each element is its sum, up to rounding.
#[track_caller]
pub fn assert_sums<T: Scalar>(what: &str, actual: &[T], expected: &[Sum]) {
    assert_eq!(actual.len(), expected.len(), "{what}");
    if let Some(i) = actual.iter().zip(expected).position(|(&actual, sum)| !sum.admits(actual)) {
        panic!(
            "{what}: element {i} of {} is {}, not {}",
            actual.len(),
            actual[i],
            expected[i].value
        );
    }
}

/// Asserts that a call was refused as `kind`, with all of `words` in its message.
#[track_caller]
pub fn assert_refused<R>(outcome: Result<R, Error>, kind: ErrorKind, words: &[&str]) {
    let Err(error) = outcome else { panic!("expected an error of kind {kind:?}") };
    assert_eq!(error.kind(), kind, "{error}");
    assert!(
        words.iter().all(|word| error.to_string().contains(word)),
        "{error:?} lacks one of {words:?}"
    );
}

/// A sparse matrix as a list of entries on the host.
#[derive(Clone, Debug)]
pub struct Entries<T> {
    /// The numbers of rows and columns.
    pub shape: (usize, usize),
    /// Row, column and value.
    pub list: Vec<(usize, usize, T)>,
}

impl<T: Scalar> Entries<T> {
    /// The entries of a matrix on any space.
    pub fn of<S: Space, I: krylith::Index>(a: &CrsMatrix<S, T, I>) -> Result<Self> {
        Ok(Self { shape: a.shape(), list: a.to_space(&Serial::new()?)?.entries().collect() })
    }

    /// The entries of a real dense matrix that are not zero.
    pub fn dense<const N: usize>(rows: &[[f64; N]]) -> Self {
        let cells = (0..rows.len() * N).map(|k| (k / N, k % N, T::from_f64(rows[k / N][k % N])));
        Self {
            shape: (rows.len(), N),
            list: cells.filter(|&(_, _, value)| value != T::ZERO).collect(),
        }
    }

    /// The rows, the columns and the values.
    pub fn arrays(&self) -> (Vec<usize>, Vec<usize>, Vec<T>) {
        self.list.iter().copied().collect()
    }

    /// The matrix on `space`.
    pub fn on<S: Space, I: krylith::Index>(&self, space: &S) -> Result<CrsMatrix<S, T, I>> {
        let (rows, cols, values) = self.arrays();
        CrsMatrix::from_triplets(space, self.shape, &rows, &cols, &values)
    }

    /// `α·op(A)·x + β·y`.
    pub fn product(&self, alpha: T, op: Op, x: &[T], beta: T, y: &[T]) -> Vec<Sum> {
        let start = |&y: &T| Sum::of((beta != T::ZERO).then(|| wide(beta) * wide(y)));
        let mut sums: Vec<_> = y.iter().map(start).collect();
        for &(row, col, value) in &self.list {
            let (i, j) =
                if matches!(op, Op::Transpose | Op::Adjoint) { (col, row) } else { (row, col) };
            let value =
                if matches!(op, Op::Conjugate | Op::Adjoint) { value.conj() } else { value };
            sums[i] = sums[i].plus(wide(alpha) * wide(value) * wide(x[j]));
        }
        sums
    }

    /// `‖b − A·x‖ / ‖b‖`.
    pub fn relative_residual(&self, b: &[T], x: &[T]) -> f64 {
        let residual = self.product(-T::ONE, Op::Plain, x, T::ONE, b);
        let norm = |values: &mut dyn Iterator<Item = Complex64>| {
            values.map(|v| v.norm()).fold(0.0, f64::hypot)
        };
        norm(&mut residual.iter().map(|sum| sum.value)) / norm(&mut b.iter().map(|&b| wide(b)))
    }
}

/// The four forms of a matrix.
pub const OPS: [Op; 4] = [Op::Plain, Op::Transpose, Op::Conjugate, Op::Adjoint];
