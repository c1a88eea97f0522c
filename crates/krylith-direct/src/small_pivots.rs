//! Changing an order so that no row is eliminated while its diagonal entry is still tiny.
//!
//! Each such row takes a *partner* of its own among its large entries, and goes after it.
//! Eliminating the partner fills in its diagonal. If the partner's diagonal is tiny too, the two
//! are *tied*: they stay side by side in one panel, where they can form a 2×2 pivot or exchange
//! their rows.

use krylith_core::algorithm::{HostCrs, alloc};
use krylith_core::{Index, Real, Result, Scalar};

use crate::scaling::{Scales, size};
use crate::symbolic::{NONE, inverse};

/// The rows with a tiny diagonal entry, and their possible partners.
#[derive(Debug, Default)]
pub struct SmallPivots {
    /// Row `i` has `candidates[offsets[i]..offsets[i + 1]]`. Both are empty if no row has any.
    offsets: Vec<usize>,
    candidates: Vec<u32>,
}

impl SmallPivots {
    /// Those of `a` with these scales.
    pub fn new<T: Scalar, I: Index>(a: &HostCrs<'_, T, I>, scales: &Scales) -> Result<Self> {
        const TINY: f64 = 1e-3;
        /// Of the row's largest entry.
        const LARGE: f64 = 0.1;
        let n = a.shape().0;
        let sizes = |i: usize| {
            let entries = a.row(i).iter();
            entries.map(move |(j, value)| (j, size(scales.apply([i, j], value)).to_f64()))
        };
        let (mut offsets, mut candidates) = (alloc::with_capacity(n + 1)?, Vec::new());
        offsets.push(0);
        for i in 0..n {
            if size(scales.apply([i, i], a.row(i).get(i).unwrap_or(T::ZERO))).to_f64() < TINY {
                let least = LARGE * sizes(i).map(|entry| entry.1).fold(0.0, f64::max);
                alloc::reserve(&mut candidates, a.row(i).columns().len())?;
                let large = sizes(i).filter(|&(j, size)| j != i && size > least);
                candidates.extend(large.map(|(j, _)| j as u32));
            }
            offsets.push(candidates.len());
        }
        Ok(if candidates.is_empty() { Self::default() } else { Self { offsets, candidates } })
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.candidates.is_empty()
    }

    fn candidates(&self, row: u32) -> &[u32] {
        &self.candidates[self.offsets[row as usize]..self.offsets[row as usize + 1]]
    }

    /// Moves rows of `order` behind their partners. Returns whether each row is tied to the next.
    pub(crate) fn defer(&self, order: &mut Vec<u32>) -> Result<Vec<bool>> {
        let mut is_tied = alloc::repeated(false, order.len())?;
        if self.is_empty() {
            return Ok(is_tied);
        }
        let positions = inverse(order)?;
        let mut is_taken = alloc::repeated(false, order.len())?;
        let mut followers = alloc::repeated(NONE, order.len())?;
        let mut deferred = alloc::with_capacity(order.len())?;
        for &row in order.iter() {
            if !is_taken[row as usize] && !self.candidates(row).is_empty() {
                is_taken[row as usize] = true;
                let free = self.candidates(row).iter().filter(|&&other| !is_taken[other as usize]);
                // The earliest partner moves the row least, and so adds least fill-in.
                if let Some(&partner) = free.min_by_key(|&&other| positions[other as usize]) {
                    is_taken[partner as usize] = true;
                    if positions[partner as usize] > positions[row as usize] {
                        followers[partner as usize] = row;
                        is_tied[partner as usize] = !self.candidates(partner).is_empty();
                        continue;
                    }
                }
            }
            deferred.push(row);
            deferred.extend(Some(followers[row as usize]).filter(|&follower| follower != NONE));
        }
        *order = deferred;
        Ok(is_tied)
    }
}
