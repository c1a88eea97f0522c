//! Supernodes: consecutive columns that are stored with the same rows.
//!
//! A supernode joins its parent if that stores few more zeros (Ashcraft and Grimes, 1989). Wider
//! ones spend less of their time on scattering their updates.

use std::ops::Range;

use krylith_core::Result;
use krylith_core::algorithm::alloc;

use super::{Elimination, NONE, inverse};
use crate::Pattern;

/// Each subtree's supernodes are consecutive.
pub(super) struct Supernodes {
    /// The old number of each column, and the new number of each old one.
    pub(super) order: Vec<u32>,
    pub(super) positions: Vec<u32>,
    /// The first column of each, and the end of the last.
    starts: Vec<usize>,
    pub(super) parents: Vec<u32>,
    /// The rows of each, in rising order. Its own columns come first.
    pub(super) row_starts: Vec<usize>,
    pub(super) rows: Vec<u32>,
}

/// The columns that have been joined to one column, which is their last.
#[derive(Clone, Copy)]
struct Group {
    width: u32,
    /// The rows below the diagonal block.
    below: u32,
    zeros: u64,
}

impl Group {
    fn joined_by(self, child: Self) -> Self {
        let new_rows = self.width + self.below - child.below;
        let zeros = self.zeros + child.zeros + u64::from(child.width) * u64::from(new_rows);
        Self { width: self.width + child.width, below: self.below, zeros }
    }

    fn has_few_zeros(self) -> bool {
        let width = f64::from(self.width);
        let entries = width * (width / 2.0 + f64::from(self.below));
        let share = match self.width {
            ..=8 => 0.3,
            9..=32 => 0.08,
            _ => 0.02,
        };
        self.zeros as f64 <= share * entries
    }
}

/// The last column of each column's supernode, and at such a column its group.
fn join_columns(elimination: &Elimination) -> Result<(Vec<u32>, Vec<Group>)> {
    let Elimination { order, parents, counts, is_tied, .. } = elimination;
    let n = order.len();
    let alone = |&count: &u32| Group { width: 1, below: count - 1, zeros: 0 };
    let mut groups = alloc::collected(counts.iter().map(alone))?;
    let mut lasts = alloc::collected(0..n as u32)?;
    for j in (0..n).rev() {
        let is_nested = || counts[j] == counts[j + 1] + 1 || is_tied[order[j] as usize];
        if parents[j] as usize == j + 1 && is_nested() {
            lasts[j] = lasts[j + 1];
            groups[lasts[j] as usize] = groups[lasts[j] as usize].joined_by(groups[j]);
        }
    }
    for j in 0..n {
        if lasts[j] as usize == j && parents[j] != NONE {
            let parent = lasts[parents[j] as usize];
            let joined = groups[parent as usize].joined_by(groups[j]);
            if joined.has_few_zeros() {
                (groups[parent as usize], lasts[j]) = (joined, parent);
            }
        }
    }
    (0..n).rev().for_each(|j| lasts[j] = lasts[lasts[j] as usize]);
    Ok((lasts, groups))
}

impl Supernodes {
    pub(super) fn new(elimination: &Elimination) -> Result<Self> {
        let n = elimination.order.len();
        let (lasts, groups) = join_columns(elimination)?;
        let kept = alloc::collected((0..n).filter(|&j| lasts[j] as usize == j))?;
        let mut numbers = alloc::repeated(NONE, n)?;
        (0..).zip(&kept).for_each(|(number, &last)| numbers[last] = number);
        let supernode_of = |j: usize| lasts.get(j).map_or(NONE, |&last| numbers[last as usize]);
        let parents =
            alloc::collected(kept.iter().map(|&j| supernode_of(elimination.parents[j] as usize)))?;
        let starts = alloc::offsets(kept.iter().map(|&j| groups[j].width as usize))?;
        let heights = kept.iter().map(|&j| (groups[j].width + groups[j].below) as usize);
        let row_starts = alloc::offsets(heights)?;

        let mut next = alloc::collected(starts.iter().copied())?;
        let mut order = alloc::repeated(0, n)?;
        // By the old numbers.
        let mut owners = alloc::repeated(0, n)?;
        for (j, &old) in elimination.order.iter().enumerate() {
            let owner = supernode_of(j);
            (order[next[owner as usize]], owners[old as usize]) = (old, owner);
            next[owner as usize] += 1;
        }
        let positions = inverse(&order)?;
        let rows = alloc::repeated(0, row_starts[kept.len()])?;
        let mut made = Self { order, positions, starts, parents, row_starts, rows };
        made.list_rows(&elimination.graph, &owners).map(|()| made)
    }

    pub(super) fn count(&self) -> usize {
        self.parents.len()
    }

    pub(super) fn columns(&self, supernode: usize) -> Range<usize> {
        self.starts[supernode]..self.starts[supernode + 1]
    }

    /// Row `i` of `L` lies on the paths from the entries of row `i` of `A` up to `i`. Taking the
    /// rows in order leaves each supernode's list sorted.
    fn list_rows(&mut self, graph: &Pattern, owners: &[u32]) -> Result<()> {
        let mut next = alloc::collected(self.row_starts.iter().copied())?;
        let mut last_rows = alloc::repeated(NONE, self.count())?;
        for (i, &old) in (0..).zip(&self.order) {
            let own = owners[old as usize];
            for &neighbour in [old].iter().chain(graph.row(old as usize)) {
                let mut node = owners[neighbour as usize];
                while node <= own && last_rows[node as usize] != i {
                    last_rows[node as usize] = i;
                    self.rows[next[node as usize]] = i;
                    next[node as usize] += 1;
                    node = self.parents[node as usize];
                }
            }
        }
        debug_assert_eq!(next[..self.count()], self.row_starts[1..]);
        Ok(())
    }
}
