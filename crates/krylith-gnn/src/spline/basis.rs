//! Tensor products of uniform B-splines.

use krylith_core::kernel::{Min, Unsynced, parallel_for, parallel_reduce};
use krylith_core::{
    AsMatrix, AsVector, Index, Layout, Matrix, Result, Space, Vector, bail, ensure, kernel,
};

use crate::Float;
use crate::array::{Flat, ensure_extents, volume};
use crate::checks::{SOUND, element_at};
use crate::numbers::{from_word, to_word};

/// The control points along one dimension.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ControlPoints {
    /// An open spline with this many control points, which must be more than the degree. Above
    /// degree 1 the spline does not reach the first and the last.
    Open(usize),
    /// A periodic spline with this many control points round a circle, so that 0 and 1 are the same
    /// place.
    Closed(usize),
}

/// A family of functions on `[0, 1]ᴰ`, one for each control point.
///
/// ```
/// use krylith::gnn::{Basis, ControlPoints, Spline};
/// use krylith::prelude::*;
///
/// let space = Serial::new()?;
/// let spline = Spline::new(1, &[ControlPoints::Open(5)])?;
/// let pseudo = Matrix::from_vec(&space, (1, 1), Layout::RowMajor, vec![0.3125])?;
/// let basis: Basis<_, f64> = spline.basis(&pseudo)?;
/// assert_eq!(basis.values().to_vec(Layout::RowMajor)?, [0.75, 0.25]);
/// assert_eq!(basis.points().to_vec(Layout::RowMajor)?, [1, 2]);
/// # Ok::<(), krylith::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Spline {
    degree: usize,
    dimensions: Vec<ControlPoints>,
    points: usize,
    slots: usize,
}

/// For each edge, the functions of a [`Spline`] that need not be zero there.
#[derive(Debug)]
pub struct Basis<S: Space, R: Float, I: Index = i32> {
    values: Matrix<S, R>,
    points: Matrix<S, I>,
}

impl<S: Space, R: Float, I: Index> Basis<S, R, I> {
    /// Takes a row of values for each edge, and the control point of each value.
    pub fn new(values: Matrix<S, R>, points: Matrix<S, I>) -> Result<Self> {
        let [wanted, found] = [values.shape(), points.shape()].map(<[usize; 2]>::from);
        ensure_extents("basis", ("the matrix of control points", &found), &wanted)?;
        Ok(Self { values, points })
    }

    /// The functions' values. Each row of a spline's sums to 1.
    pub fn values(&self) -> &Matrix<S, R> {
        &self.values
    }

    /// The control points of the basis functions, which are numbered with the first dimension the
    /// fastest.
    pub fn points(&self) -> &Matrix<S, I> {
        &self.points
    }
}

/// Piece `k` of the uniform B-spline at `t`, and its slope there.
#[kernel::function]
fn piece<R: Float>(degree: u32, k: u32, t: R) -> (R, R) {
    // The later pieces mirror the earlier ones.
    let is_mirrored = 2 * k > degree;
    let (t, k) = if is_mirrored { (R::ONE - t, degree - k) } else { (t, k) };
    let (rest, two) = (R::ONE - t, R::ONE + R::ONE);
    let half = R::TAYLOR[2];
    let (value, slope) = match 2 * degree + k {
        2 => (rest, -R::ONE),
        4 => (half * rest * rest, -rest),
        5 => (half + t * rest, rest - t),
        6 => (R::TAYLOR[3] * rest * rest * rest, -half * rest * rest),
        _ => (two * two * R::TAYLOR[3] + t * t * (half * t - R::ONE), t * (t + half * t - two)),
    };
    (value, if is_mirrored { -slope } else { slope })
}

/// Stands for no dimension, to ask for a value and not a derivative.
pub(super) const VALUE: usize = usize::MAX;

/// One of the functions at `u`, or its derivative along one dimension, and its control point.
/// `table` has the degree, and then each dimension's points and intervals.
///
/// At `u = 1` an open dimension either wraps round, or ends its last interval. Only derivatives of
/// degree 1 can tell.
#[kernel::function]
pub(super) fn function_at<R: Float>(
    table: &[u32],
    u: &[R],
    slot: usize,
    derivative: usize,
    wraps: bool,
) -> (R, usize) {
    let degree = table[0];
    let mut digits = slot as u32;
    let (mut product, mut point, mut stride) = (R::ONE, 0u32, 1u32);
    for d in 0..u.len() {
        let (points, intervals) = (table[2 * d + 1], table[2 * d + 2]);
        let higher = match degree {
            1 => digits / 2,
            2 => digits / 3,
            _ => digits / 4,
        };
        let k = digits - higher * (degree + 1);
        let scale = from_word::<R>(intervals as u64);
        let last = if wraps || intervals == points { intervals } else { intervals - 1 };
        let interval = (to_word(u[d] * scale) as u32).min(last);
        let (value, slope) = piece(degree, k, u[d] * scale - from_word::<R>(interval as u64));
        product *= if d == derivative { slope * scale } else { value };
        point +=
            stride * if interval + k < points { interval + k } else { (interval + k) % points };
        (digits, stride) = (higher, stride * points);
    }
    (product, point as usize)
}

#[kernel]
fn outside_the_unit_interval<R: Float>(k: usize, u: &R) -> usize {
    if *u >= R::ZERO && *u <= R::ONE { SOUND } else { k }
}

#[kernel]
fn evaluate_basis<R: Float, I: Index>(
    k: usize,
    value: &mut R,
    point: &mut I,
    table: &[u32],
    pseudo: &[R],
    slots: usize,
) {
    let dimensions = table.len() / 2;
    let edge = k / slots;
    let u = &pseudo[edge * dimensions..(edge + 1) * dimensions];
    let found = function_at(table, u, k - edge * slots, VALUE, true);
    (*value, *point) = (found.0, I::from_usize(found.1));
}

#[kernel]
fn differentiate_basis<R: Float>(
    edge: usize,
    du: &[Unsynced<R>],
    table: &[u32],
    pseudo: &[R],
    g: &[R],
    slots: usize,
) {
    let dimensions = table.len() / 2;
    let u = &pseudo[edge * dimensions..(edge + 1) * dimensions];
    for d in 0..dimensions {
        let mut total = R::ZERO;
        for slot in 0..slots {
            total += g[edge * slots + slot] * function_at(table, u, slot, d, true).0;
        }
        // SAFETY: this item alone has this edge.
        unsafe { du[edge * dimensions + d].write(total) };
    }
}

impl Spline {
    /// The degree is 1, 2 or 3, and there is at least one dimension.
    pub fn new(degree: usize, dimensions: &[ControlPoints]) -> Result<Self> {
        /// Up to here `f32` counts exactly.
        const MOST: usize = 1 << 24;
        ensure!(
            (1..=3).contains(&degree),
            InvalidArgument,
            "spline: the degree is {degree}, not 1, 2 or 3"
        );
        ensure!(!dimensions.is_empty(), InvalidArgument, "spline: there are no dimensions");
        let (mut points, mut slots) = (1usize, 1usize);
        for (d, &knots) in dimensions.iter().enumerate() {
            let (count, least) = match knots {
                ControlPoints::Open(count) => (count, degree + 1),
                ControlPoints::Closed(count) => (count, 1),
            };
            ensure!(
                count >= least,
                InvalidArgument,
                "spline: dimension {d} is {knots:?}, and needs {least} or more control points at degree {degree}"
            );
            (points, slots) = (points.saturating_mul(count), slots.saturating_mul(degree + 1));
        }
        ensure!(
            points.max(slots) <= MOST,
            InvalidArgument,
            "spline: {dimensions:?} has more than {MOST} functions"
        );
        Ok(Self { degree, dimensions: dimensions.into(), points, slots })
    }

    /// The degree.
    pub fn degree(&self) -> usize {
        self.degree
    }

    /// The dimensions.
    pub fn dimensions(&self) -> &[ControlPoints] {
        &self.dimensions
    }

    /// The control points in all, each of which has a matrix of weights.
    pub fn points(&self) -> usize {
        self.points
    }

    /// How many functions need not be zero at one place: `(degree + 1)ᴰ`.
    pub fn slots(&self) -> usize {
        self.slots
    }

    /// What [`function_at`] reads.
    pub(super) fn table<S: Space>(&self, space: &S) -> Result<Vector<S, u32>> {
        let sizes = self.dimensions.iter().flat_map(|&knots| match knots {
            ControlPoints::Open(points) => [points, points - self.degree],
            ControlPoints::Closed(points) => [points; 2],
        });
        Vector::from_vec(
            space,
            [self.degree].into_iter().chain(sizes).map(|size| size as u32).collect(),
        )
    }

    /// Coordinates that are in range, with a column for each dimension.
    pub(super) fn checked<'a, S: Space, R: Float>(
        &self,
        operation: &str,
        pseudo: &'a impl AsMatrix<S, R>,
    ) -> Result<Flat<'a, S, R>> {
        let pseudo = Flat::of(pseudo.view())?;
        let dimensions = self.dimensions.len();
        ensure_extents(
            operation,
            ("the matrix of coordinates", &pseudo.extents),
            &[pseudo.extents[0], dimensions],
        )?;
        let flaws = outside_the_unit_interval(pseudo.view()).label("check coordinates");
        match parallel_reduce(pseudo.space(), pseudo.view().len(), Min, flaws)? {
            SOUND => Ok(pseudo),
            k => bail!(
                InvalidArgument,
                "{operation}: coordinate {} of edge {} is {}, which is not in [0, 1]",
                k % dimensions,
                k / dimensions,
                element_at(pseudo.view(), k)?
            ),
        }
    }

    /// The functions at each row of `pseudo`, which has a column for each dimension.
    pub fn basis<S: Space, R: Float, I: Index>(
        &self,
        pseudo: &impl AsMatrix<S, R>,
    ) -> Result<Basis<S, R, I>> {
        let pseudo = self.checked("spline basis", pseudo)?;
        let space = pseudo.space();
        let shape = (pseudo.extents[0], self.slots);
        let len = volume(&[shape.0, shape.1]);
        let table = self.table(space)?;
        let (mut values, mut points) = (Vector::zeros(space, len)?, Vector::zeros(space, len)?);
        let kernel =
            evaluate_basis(&mut values, &mut points, table.view(), pseudo.view(), self.slots);
        parallel_for(space, len, kernel.label("spline basis"))?;
        Basis::new(
            Matrix::from_vector(values, shape, Layout::RowMajor)?,
            Matrix::from_vector(points, shape, Layout::RowMajor)?,
        )
    }

    /// The gradient of `pseudo`, given that of the basis's values. At a knot it is the one from the
    /// right.
    pub fn basis_gradient<S: Space, R: Float>(
        &self,
        pseudo: &impl AsMatrix<S, R>,
        gradient: &impl AsMatrix<S, R>,
    ) -> Result<Matrix<S, R>> {
        let operation = "spline basis gradient";
        let pseudo = self.checked(operation, pseudo)?;
        let g = Flat::of(gradient.view())?;
        let space = pseudo.space();
        let edges = pseudo.extents[0];
        ensure_extents(operation, ("the gradient", &g.extents), &[edges, self.slots])?;
        let table = self.table(space)?;
        let mut du = pseudo.view().zeros_like()?;
        let kernel = differentiate_basis(&mut du, &table, pseudo.view(), g.view(), self.slots);
        parallel_for(space, edges, kernel.label(operation))?;
        Matrix::from_vector(du, (edges, self.dimensions.len()), Layout::RowMajor)
    }
}
