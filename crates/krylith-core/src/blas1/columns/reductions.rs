//! What reduces each column. A team takes a fixed part of one column, and a second launch combines
//! the parts in order.

use super::ensure_alike;
use crate::backend::Span;
use crate::kernel::{MaxAt, Sum, Team, View, parallel_for};
use crate::{AsMatrix, AsVector, MatrixRef, Result, Scalar, Space, Vector, VectorRef, kernel};

/// The rows of a part. The parts of a row-major matrix's columns then share the second cache.
const PART: usize = 2048;

const ITSELF: u8 = 0;
const PRODUCT: u8 = 1;
const CONJUGATED_PRODUCT: u8 = 2;
const PART_SUM: u8 = 3;
const MODULUS: u8 = 4;
const WEIGHTED: u8 = 5;

/// The size of an element by one of the last three measures.
#[kernel::function]
fn size<T: Scalar>(
    measure: u8,
    x: &View<T, 2>,
    weights: &View<T::Real, 2>,
    point: [usize; 2],
) -> T::Real {
    match measure {
        PART_SUM => x[point].re().abs() + x[point].im().abs(),
        MODULUS => x[point].abs(),
        _ => x[point].abs() / weights[point].abs(),
    }
}

/// With `units`, the terms are the squares of the sizes in each column's unit.
#[kernel]
fn add_part<T: Scalar>(
    team: &mut Team,
    total: &mut T,
    x: &View<T, 2>,
    y: &View<T, 2>,
    weights: &View<T::Real, 2>,
    units: &[T::Real],
    measure: u8,
) {
    let [rows, cols] = x.extents();
    let (first, j) = (team.index() / cols * PART, team.index() % cols);
    *total = team.reduce(first..rows.min(first + PART), Sum, |i| match measure {
        ITSELF => x[[i, j]],
        PRODUCT => x[[i, j]] * y[[i, j]],
        CONJUGATED_PRODUCT => x[[i, j]].conj() * y[[i, j]],
        _ if units.is_empty() => T::from_real(size(measure, x, weights, [i, j])),
        _ => T::from_real((size(measure, x, weights, [i, j]) / units[j]).abs_squared()),
    });
}

#[kernel]
fn add_parts<T: Scalar>(team: &mut Team, total: &mut T, parts: &[T], cols: usize) {
    let j = team.index();
    *total = team.reduce(0..parts.len() / cols, Sum, |part| parts[part * cols + j]);
}

#[kernel]
fn search_part<T: Scalar>(
    team: &mut Team,
    peak: &mut T::Real,
    row: &mut u64,
    x: &View<T, 2>,
    weights: &View<T::Real, 2>,
    measure: u8,
) {
    let [rows, cols] = x.extents();
    let (first, j) = (team.index() / cols * PART, team.index() % cols);
    let (largest, i) =
        team.reduce(first..rows.min(first + PART), MaxAt, |i| size(measure, x, weights, [i, j]));
    (*peak, *row) = (largest, i as u64);
}

#[kernel]
fn search_parts<R: crate::Real>(
    team: &mut Team,
    peak: &mut R,
    row: &mut u64,
    peaks: &[R],
    rows: &[u64],
    cols: usize,
) {
    let j = team.index();
    if !peaks.is_empty() {
        let (largest, part) =
            team.reduce(0..peaks.len() / cols, MaxAt, |part| peaks[part * cols + j]);
        (*peak, *row) = (largest, rows[part * cols + j]);
    }
}

/// Makes a norm of each sum. A unit that is zero or not finite is the norm itself.
#[kernel]
fn finish_norm<T: Scalar>(j: usize, norm: &mut T::Real, total: &T, units: &[T::Real]) {
    *norm = if units.is_empty() {
        total.re()
    } else if units[j] == T::ZERO.re() || !units[j].is_finite() {
        units[j]
    } else {
        units[j] * total.re().sqrt()
    };
}

/// Each column's largest size, and its row.
type Peaks<S, R> = (Vector<S, R>, Vector<S, u64>);

/// A matrix, and how its elements are measured.
struct Terms<'a, S, T: Scalar> {
    operation: &'static str,
    measure: u8,
    x: MatrixRef<'a, S, T>,
    y: MatrixRef<'a, S, T>,
    weights: MatrixRef<'a, S, T::Real>,
}

impl<'a, S: Space, T: Scalar> Terms<'a, S, T> {
    fn of(operation: &'static str, measure: u8, x: &'a impl AsMatrix<S, T>) -> Self {
        let x = x.view();
        Self {
            operation,
            measure,
            x,
            y: x,
            weights: MatrixRef::from_column(VectorRef::new(x.space(), Span::empty())),
        }
    }

    fn with(self, y: &'a impl AsMatrix<S, T>) -> Result<Self> {
        let y = y.view();
        ensure_alike(self.operation, self.x, y).map(|()| Self { y, ..self })
    }

    fn weighted(
        operation: &'static str,
        x: &'a impl AsMatrix<S, T>,
        weights: &'a impl AsMatrix<S, T::Real>,
    ) -> Result<Self> {
        let terms = Self { weights: weights.view(), ..Self::of(operation, WEIGHTED, x) };
        ensure_alike(operation, terms.x, terms.weights).map(|()| terms)
    }

    fn parts(&self) -> usize {
        self.x.rows().div_ceil(PART) * self.x.cols()
    }

    fn sums(&self, units: VectorRef<'_, S, T::Real>) -> Result<Vector<S, T>> {
        let space = self.x.space();
        let cols = self.x.cols();
        let &Self { operation, measure, x, y, weights } = self;
        let mut parts = Vector::zeros(space, self.parts())?;
        let mut totals = Vector::zeros(space, cols)?;
        parallel_for(
            space,
            parts.len(),
            add_part(&mut parts, x, y, weights, units, measure).label(operation),
        )?;
        parallel_for(space, cols, add_parts(&mut totals, &parts, cols).label(operation))
            .map(|()| totals)
    }

    fn plain_sums(&self) -> Result<Vector<S, T>> {
        self.sums(VectorRef::new(self.x.space(), Span::empty()))
    }

    /// The sums of the sizes or, with `units`, the roots of the sums of their squares.
    fn norms(&self, units: Option<Vector<S, T::Real>>) -> Result<Vector<S, T::Real>> {
        let space = self.x.space();
        let cols = self.x.cols();
        let units = units.as_ref().map_or(VectorRef::new(space, Span::empty()), AsVector::view);
        let totals = self.sums(units)?;
        let mut norms = Vector::zeros(space, cols)?;
        parallel_for(
            space,
            cols,
            finish_norm::<S, T>(&mut norms, &totals, units).label(self.operation),
        )
        .map(|()| norms)
    }

    fn peaks(&self) -> Result<Peaks<S, T::Real>> {
        let space = self.x.space();
        let cols = self.x.cols();
        let &Self { operation, measure, x, weights, .. } = self;
        let (mut peaks, mut rows) =
            (Vector::zeros(space, self.parts())?, Vector::zeros(space, self.parts())?);
        parallel_for(
            space,
            peaks.len(),
            search_part::<S, T>(&mut peaks, &mut rows, x, weights, measure).label(operation),
        )?;
        let (mut peak, mut row) = (Vector::zeros(space, cols)?, Vector::zeros(space, cols)?);
        parallel_for(
            space,
            cols,
            search_parts(&mut peak, &mut row, &peaks, &rows, cols).label(operation),
        )?;
        Ok((peak, row))
    }

    /// A first pass finds each column's largest size, so that no square overflows or underflows.
    fn lengths(&self) -> Result<Vector<S, T::Real>> {
        self.norms(Some(self.peaks()?.0))
    }
}

/// The sum of each column.
pub fn sum<S: Space, T: Scalar>(x: &impl AsMatrix<S, T>) -> Result<Vector<S, T>> {
    Terms::of("sum", ITSELF, x).plain_sums()
}

/// The inner product of each pair of columns, with those of `X` conjugated.
pub fn dot<S: Space, T: Scalar>(
    x: &impl AsMatrix<S, T>,
    y: &impl AsMatrix<S, T>,
) -> Result<Vector<S, T>> {
    Terms::of("dot", CONJUGATED_PRODUCT, x).with(y)?.plain_sums()
}

/// `xᵀy` for each column, with neither operand conjugated.
pub fn dot_unconjugated<S: Space, T: Scalar>(
    x: &impl AsMatrix<S, T>,
    y: &impl AsMatrix<S, T>,
) -> Result<Vector<S, T>> {
    Terms::of("dot_unconjugated", PRODUCT, x).with(y)?.plain_sums()
}

/// The sum of `|re| + |im|` in each column.
pub fn asum<S: Space, T: Scalar>(x: &impl AsMatrix<S, T>) -> Result<Vector<S, T::Real>> {
    Terms::of("asum", PART_SUM, x).norms(None)
}

/// The sum of the moduli in each column.
pub fn norm1<S: Space, T: Scalar>(x: &impl AsMatrix<S, T>) -> Result<Vector<S, T::Real>> {
    Terms::of("norm1", MODULUS, x).norms(None)
}

/// The length of each column. It reads the matrix twice.
pub fn norm2<S: Space, T: Scalar>(x: &impl AsMatrix<S, T>) -> Result<Vector<S, T::Real>> {
    Terms::of("norm2", MODULUS, x).lengths()
}

/// The largest modulus in each column.
pub fn norm_inf<S: Space, T: Scalar>(x: &impl AsMatrix<S, T>) -> Result<Vector<S, T::Real>> {
    Ok(Terms::of("norm_inf", MODULUS, x).peaks()?.0)
}

/// The length of each column of `X`, divided by the weights element by element.
pub fn weighted_norm2<S: Space, T: Scalar>(
    x: &impl AsMatrix<S, T>,
    weights: &impl AsMatrix<S, T::Real>,
) -> Result<Vector<S, T::Real>> {
    Terms::weighted("weighted_norm2", x, weights)?.lengths()
}

/// The largest modulus in each column of `X`, divided by the weights element by element.
pub fn weighted_norm_inf<S: Space, T: Scalar>(
    x: &impl AsMatrix<S, T>,
    weights: &impl AsMatrix<S, T::Real>,
) -> Result<Vector<S, T::Real>> {
    Ok(Terms::weighted("weighted_norm_inf", x, weights)?.peaks()?.0)
}

/// The row of each column's largest `|re| + |im|`, on the host.
pub fn iamax<S: Space, T: Scalar>(x: &impl AsMatrix<S, T>) -> Result<Vec<Option<usize>>> {
    let terms = Terms::of("iamax", PART_SUM, x);
    Ok(terms
        .peaks()?
        .1
        .into_vec()?
        .into_iter()
        .map(|row| (terms.x.rows() > 0).then_some(row as usize))
        .collect())
}
