//! Matrices of small whole numbers on the host, and the definitions of the operations on them.

use std::collections::BTreeMap;

use krylith::prelude::*;
use krylith::random::Stream;

use crate::Subject;
use crate::reference::{Entries, scalar};

pub(super) const LAYOUTS: [Layout; 2] = [Layout::RowMajor, Layout::ColMajor];
pub(super) const TRIANGLES: [Triangle; 2] = [Triangle::Lower, Triangle::Upper];
pub(super) const DIAGONALS: [Diagonal; 2] = [Diagonal::Stored, Diagonal::Unit];

/// A seeded number whose parts are whole and from −3 to 3.
pub(super) fn whole<T: Scalar>(seed: u64, i: usize, j: usize) -> T {
    let part = |k| Stream::new(seed).fork(i as u64).below(2 * j as u64 + k, 7) as f64 - 3.0;
    scalar(part(0), part(1))
}

pub(super) fn nan<T: Scalar>() -> T {
    scalar(f64::NAN, f64::NAN)
}

/// Pairs of `α` and `β`, with each special value of either.
pub(super) fn coefficients<T: Scalar>() -> [[T; 2]; 4] {
    [
        [T::ONE, T::ZERO],
        [scalar(2.0, -1.0), scalar(-1.0, 2.0)],
        [-T::ONE, T::ONE],
        [T::ZERO, scalar(2.0, 1.0)],
    ]
}

/// A sparse matrix. One that stores every position stands for a dense one.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Model<T> {
    pub(super) shape: (usize, usize),
    pub(super) entries: BTreeMap<(usize, usize), T>,
}

impl<T: Scalar> Model<T> {
    pub(super) fn new(
        shape: (usize, usize),
        entries: impl IntoIterator<Item = ((usize, usize), T)>,
    ) -> Self {
        let mut sums = BTreeMap::new();
        entries
            .into_iter()
            .for_each(|(position, value)| *sums.entry(position).or_insert(T::ZERO) += value);
        Self { shape, entries: sums }
    }

    /// Whole numbers in the columns that `row` lists. Those outside the matrix are left out.
    pub(super) fn by_rows<C: IntoIterator<Item = usize>>(
        seed: u64,
        shape: (usize, usize),
        row: impl Fn(usize) -> C,
    ) -> Self {
        let positions = (0..shape.0).flat_map(|i| row(i).into_iter().map(move |j| (i, j)));
        let inside = positions.filter(|&(_, j)| j < shape.1);
        Self::collect(shape, &mut inside.map(|(i, j)| ((i, j), whole(seed, i, j))))
    }

    /// The iterator's type is erased, or `BTreeMap` would compile a sort for each.
    fn collect(
        shape: (usize, usize),
        entries: &mut dyn Iterator<Item = ((usize, usize), T)>,
    ) -> Self {
        Self { shape, entries: entries.collect() }
    }

    /// Rows of up to `most` scattered entries, some of them empty.
    pub(super) fn sparse(seed: u64, shape: (usize, usize), most: usize) -> Self {
        let below = move |i: usize, k: usize, bound: usize| {
            Stream::new(!seed).fork(i as u64).below(k as u64, bound.max(1))
        };
        Self::by_rows(seed, shape, |i| {
            (0..below(i, 0, most + 1)).map(move |k| below(i, k + 1, shape.1))
        })
    }

    pub(super) fn dense(seed: u64, shape: (usize, usize)) -> Self {
        Self::by_rows(seed, shape, |_| 0..shape.1)
    }

    pub(super) fn get(&self, i: usize, j: usize) -> T {
        self.entries.get(&(i, j)).copied().unwrap_or(T::ZERO)
    }

    pub(super) fn map(&self, change: impl Fn(usize, usize, T) -> Option<T>) -> Self {
        let mut entries = self
            .entries
            .iter()
            .filter_map(|(&(i, j), &value)| Some(((i, j), change(i, j, value)?)));
        Self::collect(self.shape, &mut entries)
    }

    pub(super) fn op(&self, op: Op) -> Self {
        let entry = |(&(i, j), &value): (_, &T)| {
            (op.shape((i, j)), if op.conjugates() { value.conj() } else { value })
        };
        Self::collect(op.shape(self.shape), &mut self.entries.iter().map(entry))
    }

    pub(super) fn times(&self, b: &Self) -> Self {
        let terms = self.entries.iter().flat_map(|(&(i, k), &factor)| {
            b.entries
                .range((k, 0)..(k + 1, 0))
                .map(move |(&(_, j), &value)| ((i, j), factor * value))
        });
        Self::new((self.shape.0, b.shape.1), terms)
    }

    /// `α·self + β·other`.
    pub(super) fn blend(&self, [alpha, beta]: [T; 2], other: &Self) -> Self {
        let terms = [(alpha, self), (beta, other)].into_iter();
        Self::new(
            self.shape,
            terms.flat_map(|(factor, term)| {
                term.entries.iter().map(move |(&at, &value)| (at, factor * value))
            }),
        )
    }

    /// The triangular matrix that an operation makes of this one.
    pub(super) fn triangle(&self, triangle: Triangle, diagonal: Diagonal) -> Self {
        let mut part = self.map(|i, j, value| {
            (i == j || (i > j) == (triangle == Triangle::Lower)).then_some(value)
        });
        part.entries.extend(
            (0..self.shape.0).filter(|_| diagonal == Diagonal::Unit).map(|i| ((i, i), T::ONE)),
        );
        part
    }

    /// With a diagonal by which division is exact.
    pub(super) fn invertible(mut self) -> Self {
        let pivots = [
            T::from_f64(2.0),
            -T::ONE,
            if T::IS_COMPLEX { scalar(0.0, 2.0) } else { T::from_f64(4.0) },
        ];
        self.entries.extend((0..self.shape.0).map(|i| ((i, i), pivots[i % 3])));
        self
    }

    /// With NaNs wherever an operation on a triangle must not look.
    pub(super) fn poisoned_outside(&self, triangle: Triangle, diagonal: Diagonal) -> Self {
        let is_read = |i, j| {
            if i == j {
                diagonal == Diagonal::Stored
            } else {
                (i > j) == (triangle == Triangle::Lower)
            }
        };
        self.map(|i, j, value| Some(if is_read(i, j) { value } else { nan() }))
    }

    /// As an output, which holds NaNs if `beta` says that it is not read.
    pub(super) fn output(&self, beta: T) -> Self {
        self.map(|_, _, value| Some(if beta == T::ZERO { nan() } else { value }))
    }

    pub(super) fn crs<I: Index>(&self, space: &Subject) -> Result<CrsMatrix<Subject, T, I>> {
        Entries {
            shape: self.shape,
            list: self.entries.iter().map(|(&(i, j), &value)| (i, j, value)).collect(),
        }
        .on(space)
    }

    pub(super) fn matrix(&self, space: &Subject, layout: Layout) -> Result<Matrix<Subject, T>> {
        Matrix::from_fn(space, self.shape, layout, |i, j| self.get(i, j))
    }

    /// The same, with a row and a column of NaNs in front, so that its `submatrix(1.., 1..)` has
    /// gaps and is not aligned.
    pub(super) fn framed(&self, space: &Subject, layout: Layout) -> Result<Matrix<Subject, T>> {
        let element = |i, j| if i == 0 || j == 0 { nan() } else { self.get(i - 1, j - 1) };
        Matrix::from_fn(space, (self.shape.0 + 1, self.shape.1 + 1), layout, element)
    }

    /// The first column.
    pub(super) fn vector(&self, space: &Subject) -> Result<Vector<Subject, T>> {
        Vector::from_fn(space, self.shape.0, |i| self.get(i, 0))
    }

    /// Asserts that `a` is a valid matrix with exactly these entries.
    #[track_caller]
    pub(super) fn assert_is<I: Index>(
        &self,
        what: &str,
        a: &CrsMatrix<Subject, T, I>,
    ) -> Result<()> {
        GraphRef::from_vectors(a.shape(), a.graph().offsets(), a.graph().columns())?;
        let found = Entries::of(a)?;
        assert_eq!((found.shape, found.list.len()), (self.shape, self.entries.len()), "{what}");
        for (found, (&(i, j), &value)) in found.list.into_iter().zip(&self.entries) {
            assert_eq!(found, (i, j, value), "{what}");
        }
        Ok(())
    }

    /// Asserts that `a` has these entries, and zeros elsewhere.
    #[track_caller]
    pub(super) fn assert_fills(&self, what: &str, a: &impl AsMatrix<Subject, T>) -> Result<()> {
        assert_eq!(a.view().shape(), self.shape, "{what}");
        for (k, found) in a.view().to_vec(Layout::RowMajor)?.into_iter().enumerate() {
            let (i, j) = (k / self.shape.1, k % self.shape.1);
            assert_eq!(found, self.get(i, j), "{what}: row {i}, column {j} of {:?}", self.shape);
        }
        Ok(())
    }

    /// The same for a matrix from [`Self::framed`], whose frame must be whole.
    #[track_caller]
    pub(super) fn assert_fills_frame(&self, what: &str, a: &Matrix<Subject, T>) -> Result<()> {
        for edge in [a.submatrix(..1, ..)?, a.submatrix(.., ..1)?] {
            assert!(
                edge.to_vec(a.layout())?.into_iter().all(Scalar::is_nan),
                "{what} wrote outside"
            );
        }
        self.assert_fills(what, &a.submatrix(1.., 1..)?)
    }

    #[track_caller]
    pub(super) fn assert_fills_vector(&self, what: &str, x: &Vector<Subject, T>) -> Result<()> {
        self.assert_fills(what, &MatrixRef::from_column(x.view()))
    }
}
