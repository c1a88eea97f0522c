//! The order of the rows whose diagonal has the greatest product, by shortest augmenting paths
//! (Duff and Koster, 2001).
//!
//! An entry costs `−ln |A[i, j]|`. Each row and each column has a *price*, and no entry costs less
//! than the sum of its two. Those of the matching cost just that, which proves it the cheapest, and
//! the exponentials of the prices are the scales.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fmt;

use krylith_core::algorithm::{Capabilities, HostCrs, ThreadTeam, alloc, ensure_square};
use krylith_core::{
    AsVector, CrsMatrix, CrsRef, Index, Real, Result, Scalar, Space, Vector, VectorRef, bail,
    ensure, sparse,
};

const NONE: usize = usize::MAX;

/// A matching that grows by a row at a time.
struct Assignment<'a, T: Scalar, I: Index> {
    a: &'a HostCrs<'a, T, I>,
    /// Infinite for a stored zero.
    costs: Vec<f64>,
    row_prices: Vec<f64>,
    column_prices: Vec<f64>,
    column_of: Vec<usize>,
    row_of: Vec<usize>,
}

/// The shortest paths from one row, which alternate between any entries and those of the matching.
struct Paths {
    /// To each column. They are infinite between searches.
    distances: Vec<f64>,
    /// The row before each column.
    previous: Vec<usize>,
    reached: Vec<usize>,
    /// Columns by the bits of their distances, which are not negative and so are in the same order.
    frontier: BinaryHeap<Reverse<(u64, usize)>>,
}

impl<'a, T: Scalar, I: Index> Assignment<'a, T, I> {
    fn solve(team: &(dyn ThreadTeam + 'static), a: &'a HostCrs<'a, T, I>) -> Result<Self> {
        ensure_square("large diagonal", a.shape())?;
        let n = a.shape().0;
        let mut this = Self::new(team, a)?;
        let mut paths = Paths {
            distances: alloc::filled(team, n, f64::INFINITY)?,
            previous: alloc::filled(team, n, NONE)?,
            reached: alloc::with_capacity(n)?,
            frontier: BinaryHeap::new(),
        };
        for row in 0..n {
            if this.column_of[row] == NONE {
                this.augment(row, &mut paths)?;
            }
        }
        Ok(this)
    }

    /// Starts with the highest prices, and with what can be matched at those.
    fn new(team: &(dyn ThreadTeam + 'static), a: &'a HostCrs<'a, T, I>) -> Result<Self> {
        let n = a.shape().0;
        let mut this = Self {
            a,
            costs: alloc::with_capacity(a.nnz())?,
            row_prices: alloc::filled(team, n, 0.0)?,
            column_prices: alloc::filled(team, n, f64::INFINITY)?,
            column_of: alloc::filled(team, n, NONE)?,
            row_of: alloc::filled(team, n, NONE)?,
        };
        for (i, (j, value)) in (0..n).flat_map(|i| a.row(i).iter().map(move |entry| (i, entry))) {
            let cost = -value.re().to_f64().hypot(value.im().to_f64()).ln();
            ensure!(
                cost > f64::NEG_INFINITY,
                InvalidArgument,
                "large diagonal: the entry in row {i} and column {j} is not finite"
            );
            this.costs.push(cost);
            this.column_prices[j] = this.column_prices[j].min(cost);
        }
        for i in 0..n {
            let price = this
                .entries(i)
                .map(|(j, cost)| cost - this.column_prices[j])
                .fold(f64::INFINITY, f64::min);
            let is_open = |&(j, cost): &(usize, f64)| {
                this.row_of[j] == NONE && cost - this.column_prices[j] == price
            };
            if let Some((j, _)) = this.entries(i).filter(is_open).min_by_key(|&(j, _)| j != i) {
                (this.column_of[i], this.row_of[j]) = (j, i);
            }
            this.row_prices[i] = price;
        }
        Ok(this)
    }

    /// The columns and costs of a row's entries that are not zero.
    fn entries(&self, row: usize) -> impl Iterator<Item = (usize, f64)> {
        let costs = &self.costs[self.a.offsets()[row].to_usize()..];
        self.a
            .row(row)
            .iter()
            .zip(costs)
            .map(|((j, _), &cost)| (j, cost))
            .filter(|entry| entry.1.is_finite())
    }

    /// The nearest column that has no row, by Dijkstra's algorithm on the costs above the prices.
    fn search(&self, start: usize, paths: &mut Paths) -> Option<usize> {
        let Paths { distances, previous, reached, frontier } = paths;
        let mut row = start;
        let (mut so_far, mut nearest, mut bound) = (0.0, None, f64::INFINITY);
        frontier.clear();
        loop {
            for (j, cost) in self.entries(row) {
                let distance =
                    so_far + (cost - self.column_prices[j] - self.row_prices[row]).max(0.0);
                if distance < distances[j].min(bound) {
                    reached.extend((distances[j] == f64::INFINITY).then_some(j));
                    (distances[j], previous[j]) = (distance, row);
                    match self.row_of[j] {
                        NONE => (nearest, bound) = (Some(j), distance),
                        _ => frontier.push(Reverse((distance.to_bits(), j))),
                    }
                }
            }
            match std::iter::from_fn(|| frontier.pop())
                .find(|&Reverse((bits, j))| bits == distances[j].to_bits())
            {
                Some(Reverse((_, j))) if distances[j] < bound => {
                    (row, so_far) = (self.row_of[j], distances[j])
                }
                _ => return nearest,
            }
        }
    }

    /// Gives `start` a column, and others new ones, at the least extra cost.
    fn augment(&mut self, start: usize, paths: &mut Paths) -> Result<()> {
        let Some(mut column) = self.search(start, paths) else {
            bail!(
                Singular,
                "large diagonal: the matrix is singular, since row {start} and {} others have entries in too few columns; rows start at 0",
                paths.reached.len()
            );
        };
        let length = paths.distances[column];
        self.row_prices[start] += length;
        for j in paths.reached.drain(..) {
            let lead = length - std::mem::replace(&mut paths.distances[j], f64::INFINITY);
            if lead > 0.0 {
                self.column_prices[j] -= lead;
                self.row_prices[self.row_of[j]] += lead;
            }
        }
        while column != NONE {
            let row = paths.previous[column];
            self.row_of[column] = row;
            column = std::mem::replace(&mut self.column_of[row], column);
        }
        Ok(())
    }
}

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
/// entry in a column of their own, and on a random pattern a time that grows with the square of its
/// size.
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
