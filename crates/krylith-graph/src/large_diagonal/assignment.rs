//! The order of the rows whose diagonal has the greatest product, by shortest augmenting paths
//! (Duff and Koster, 2001).
//!
//! An entry costs `−ln |A[i, j]|`. Each row and each column has a *price*, and no entry costs less
//! than the sum of its two. Those of the matching cost just that, which proves it the cheapest, and
//! the exponentials of the prices are the scales.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use krylith_core::algorithm::{HostCrs, ThreadTeam, alloc, ensure_square};
use krylith_core::{Index, Real, Result, Scalar, bail, ensure};

const NONE: usize = usize::MAX;

/// A matching that grows by a row at a time.
pub(super) struct Assignment<'a, T: Scalar, I: Index> {
    a: &'a HostCrs<'a, T, I>,
    /// Infinite for a stored zero.
    costs: Vec<f64>,
    pub(super) row_prices: Vec<f64>,
    pub(super) column_prices: Vec<f64>,
    column_of: Vec<usize>,
    pub(super) row_of: Vec<usize>,
}

/// The shortest paths from one row, which alternate between any entries and those of the matching.
struct Paths {
    /// To each column. They are infinite between searches.
    distances: Vec<f64>,
    /// The row before each column.
    previous: Vec<usize>,
    reached: Vec<usize>,
    /// The entries that all searches have looked at.
    scanned: usize,
    /// Columns by the bits of their distances, which are not negative and so are in the same order.
    frontier: BinaryHeap<Reverse<(u64, usize)>>,
}

impl<'a, T: Scalar, I: Index> Assignment<'a, T, I> {
    pub(super) fn solve(
        team: &(dyn ThreadTeam + 'static),
        a: &'a HostCrs<'a, T, I>,
    ) -> Result<Self> {
        ensure_square("large diagonal", a.shape())?;
        let n = a.shape().0;
        let mut this = Self::new(team, a)?;
        let mut paths = Paths {
            distances: alloc::filled(team, n, f64::INFINITY)?,
            previous: alloc::filled(team, n, NONE)?,
            reached: alloc::with_capacity(n)?,
            scanned: 0,
            frontier: BinaryHeap::new(),
        };
        // On a random pattern the last searches reach nearly every column.
        if !this.augment_all(&mut paths, 10 * a.nnz())? {
            let highest = alloc::copied(team, &this.column_prices)?;
            this.auction()?;
            this.match_cheapest();
            this.augment_all(&mut paths, usize::MAX)?;
            this.raise_prices(&highest, &mut paths);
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
        this.match_cheapest();
        Ok(this)
    }

    /// Starts a new matching at the columns' prices. Each row takes a cheapest entry, if one is
    /// free.
    fn match_cheapest(&mut self) {
        self.column_of.fill(NONE);
        self.row_of.fill(NONE);
        for i in 0..self.column_of.len() {
            let price = self
                .entries(i)
                .map(|(j, cost)| cost - self.column_prices[j])
                .fold(f64::INFINITY, f64::min);
            let is_open = |&(j, cost): &(usize, f64)| {
                self.row_of[j] == NONE && cost - self.column_prices[j] == price
            };
            if let Some((j, _)) = self.entries(i).filter(is_open).min_by_key(|&(j, _)| j != i) {
                (self.column_of[i], self.row_of[j]) = (j, i);
            }
            self.row_prices[i] = price;
        }
    }

    /// Matches the rows that are left. Returns false if it stops since the searches have looked at
    /// more than `budget` entries.
    fn augment_all(&mut self, paths: &mut Paths, budget: usize) -> Result<bool> {
        for row in 0..self.column_of.len() {
            if self.column_of[row] == NONE {
                if paths.scanned > budget {
                    return Ok(false);
                }
                self.augment(row, paths)?;
            }
        }
        Ok(true)
    }

    /// Brings the columns' prices near their final ones, by auctions with ever smaller least bids
    /// (Bertsekas, 1988). Any prices give the same product in the end, so it may stop at any time.
    fn auction(&mut self) -> Result<()> {
        const LEAST_BIDS: [f64; 6] = [0.2, 4e-2, 8e-3, 1.6e-3, 3.2e-4, 6.4e-5];
        /// The passes over the matrix after which an auction is called off.
        const MOST_PASSES: usize = 30;
        let n = self.column_of.len();
        let mut bidders = VecDeque::from(alloc::with_capacity(n)?);
        for least_bid in LEAST_BIDS {
            self.row_of.fill(NONE);
            bidders.clear();
            bidders.extend(0..n);
            let mut visited = 0;
            while let Some(row) =
                bidders.pop_front().filter(|_| visited < MOST_PASSES * self.a.nnz())
            {
                visited += self.a.row(row).columns().len();
                let (mut best, mut second) = ((NONE, f64::INFINITY), f64::INFINITY);
                for (j, cost) in self.entries(row) {
                    let cost = cost - self.column_prices[j];
                    second = second.min(cost.max(best.1));
                    best = if cost < best.1 { (j, cost) } else { best };
                }
                let (column, cost) = best;
                if column != NONE {
                    let lead = if second.is_finite() { second - cost } else { 0.0 };
                    self.column_prices[column] -= lead + least_bid;
                    let outbid = std::mem::replace(&mut self.row_of[column], row);
                    bidders.extend((outbid != NONE).then_some(outbid));
                }
            }
        }
        Ok(())
    }

    /// Raises the columns' prices as far as the finished matching allows, up to the `highest`. An
    /// auction lowers them more than it needs to, which would spread the scales.
    fn raise_prices(&mut self, highest: &[f64], paths: &mut Paths) {
        let Paths { distances: rises, frontier, .. } = paths;
        frontier.clear();
        for (j, rise) in rises.iter_mut().enumerate() {
            *rise = (highest[j] - self.column_prices[j]).max(0.0);
            frontier.push(Reverse((rise.to_bits(), j)));
        }
        while let Some(Reverse((bits, column))) = frontier.pop() {
            let (row, rise) = (self.row_of[column], rises[column]);
            for (j, cost) in self.entries(row).filter(|_| bits == rise.to_bits()) {
                let most = rise + (cost - self.column_prices[j] - self.row_prices[row]).max(0.0);
                if most < rises[j] {
                    rises[j] = most;
                    frontier.push(Reverse((most.to_bits(), j)));
                }
            }
        }
        for (j, rise) in rises.iter().enumerate() {
            self.column_prices[j] += rise;
            self.row_prices[self.row_of[j]] -= rise;
        }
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
        let Paths { distances, previous, reached, scanned, frontier } = paths;
        let mut row = start;
        let (mut so_far, mut nearest, mut bound) = (0.0, None, f64::INFINITY);
        frontier.clear();
        loop {
            *scanned += self.a.row(row).columns().len();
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
