//! Permuting large entries onto the diagonal, and scaling the others below them.

mod assignment;

use std::fmt;

use krylith_core::algorithm::Capabilities;
use krylith_core::{
    AsVector, CrsMatrix, CrsRef, Index, Real, Result, Scalar, Space, Vector, VectorRef, ensure,
    sparse,
};

use self::assignment::Assignment;

/// The [`row_order`](LargeDiagonal::row_order) of a [`LargeDiagonal`] alone. That exists also where
/// the scales would overflow, as along a strong flow.
pub fn large_diagonal_order<'a, S: Space, T: Scalar, I: Index>(
    a: impl Into<CrsRef<'a, S, T, I>>,
) -> Result<Vector<S, I>> {
    let a = a.into();
    let row_of = Assignment::solve(a.space().host_threads(), &a.to_host()?)?.row_of;
    Vector::from_fn(a.space(), row_of.len(), |j| I::from_usize(row_of[j]))
}

/// An order of the rows and a scaling, after which each diagonal entry has modulus 1 and no other
/// has more. Incomplete factorisations, and those that do not pivot, then meet far fewer small
/// pivots. It is found on the host. That takes a few passes where most rows have their largest
/// entry in a column of their own, and up to a few hundred on a random pattern.
///
/// ```
/// use krylith::graph::LargeDiagonal;
/// use krylith::prelude::*;
///
/// let space = Threads::new()?;
/// let a: CrsMatrix<_, f64> = CrsMatrix::from_triplets(&space, (2, 2), &[0, 1, 1], &[1, 0, 1], &[1e-6, 3.0, 50.0])?;
/// let large = LargeDiagonal::new(&a)?;
/// assert_eq!(large.row_order().as_slice(), [1, 0]);
/// assert!(large.apply(&a)?.diagonal()?.as_slice().iter().all(|d| (d - 1.0).abs() < 1e-12));
/// # Ok::<(), krylith::Error>(())
/// ```
#[doc(alias = "mc64")]
pub struct LargeDiagonal<S, T, I = i32> {
    row_order: Vector<S, I>,
    row_scales: Vector<S, T>,
    column_scales: Vector<S, T>,
}

impl<S: Space, T: Scalar, I: Index> LargeDiagonal<S, T, I> {
    /// Finds the order that gives the diagonal the greatest product of moduli. If every order
    /// leaves a zero there, the error is of the kind `Singular`.
    pub fn new<'a>(a: impl Into<CrsRef<'a, S, T, I>>) -> Result<Self> {
        let a = a.into();
        let space = a.space();
        let n = a.rows();
        let host = a.to_host()?;
        let assignment = Assignment::solve(space.host_threads(), &host)?;

        // Only the sums of the prices matter, so the rows and the columns share the range of the
        // type.
        let Assignment { row_prices, column_prices, row_of, .. } = assignment;
        let (low, high) =
            (row_prices.iter().copied().chain(column_prices.iter().map(|price| -price)))
                .fold((f64::INFINITY, f64::NEG_INFINITY), |(low, high), price| {
                    (low.min(price), high.max(price))
                });
        ensure!(
            (high - low) / 2.0 < -T::Real::MIN_POSITIVE.to_f64().ln(),
            InvalidArgument,
            "large diagonal: the scales would span {:.0} powers of ten, which {} cannot hold; `large_diagonal_order` does without them",
            (high - low) / std::f64::consts::LN_10,
            T::NAME
        );
        let middle = low.midpoint(high);
        Ok(Self {
            row_order: Vector::from_fn(space, n, |j| I::from_usize(row_of[j]))?,
            row_scales: Vector::from_fn(space, n, |i| T::from_f64((row_prices[i] - middle).exp()))?,
            column_scales: Vector::from_fn(space, n, |j| {
                T::from_f64((column_prices[j] + middle).exp())
            })?,
        })
    }

    /// The old number of each new row.
    pub fn row_order(&self) -> VectorRef<'_, S, I> {
        self.row_order.view()
    }

    /// A positive factor for each row, in the old order.
    pub fn row_scales(&self) -> VectorRef<'_, S, T> {
        self.row_scales.view()
    }

    /// A positive factor for each column. A solution of the scaled system, times these, is one of
    /// the original.
    pub fn column_scales(&self) -> VectorRef<'_, S, T> {
        self.column_scales.view()
    }

    /// A copy of `a`, scaled and with its rows in the new order.
    pub fn apply<'a>(&self, a: impl Into<CrsRef<'a, S, T, I>>) -> Result<CrsMatrix<S, T, I>> {
        let a = a.into();
        let mut scaled = a.to_space(a.space())?;
        sparse::scale_rows(&self.row_scales, &mut scaled)?;
        sparse::scale_columns(&self.column_scales, &mut scaled)?;
        sparse::permute(&scaled, Some(self.row_order()), None)
    }
}

impl<S: Space, T: Scalar, I: Index> fmt::Debug for LargeDiagonal<S, T, I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LargeDiagonal").field("row_order", &self.row_order).finish_non_exhaustive()
    }
}
