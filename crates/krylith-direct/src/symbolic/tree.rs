//! The elimination tree and the column counts of `L`, in a time that hardly depends on the fill-in.

use std::sync::Arc;

use krylith_core::Result;
use krylith_core::algorithm::alloc;

use super::{NONE, inverse};
use crate::{Pattern, SmallPivots};

/// An order, with the size of the factor that it gives. Each subtree's columns are consecutive.
#[derive(Debug)]
pub struct Elimination {
    pub(super) graph: Arc<Pattern>,
    /// The old number of each column.
    pub(super) order: Vec<u32>,
    pub(super) parents: Vec<u32>,
    /// The entries of each column, with the diagonal.
    pub(super) counts: Vec<u32>,
    /// Whether a row, by its old number, must share a panel with the next.
    pub(super) is_tied: Vec<bool>,
}

impl Elimination {
    /// # Safety
    ///
    /// `graph` must be symmetric, and `order` a permutation of its rows. Threads rely on the tree
    /// to keep out of each other's panels.
    pub unsafe fn new(
        graph: Arc<Pattern>,
        mut order: Vec<u32>,
        small: &SmallPivots,
    ) -> Result<Self> {
        let is_tied = small.defer(&mut order)?;
        let parents = elimination_tree(&graph, &order)?;
        let (numbers, sizes) = postorder(&parents)?;
        let olds = inverse(&numbers)?;
        let in_postorder =
            |of: &dyn Fn(usize) -> u32| alloc::collected(olds.iter().map(|&k| of(k as usize)));
        let order = in_postorder(&|k| order[k])?;
        let parents = in_postorder(&|k| numbers.get(parents[k] as usize).copied().unwrap_or(NONE))?;
        let firsts = in_postorder(&|k| numbers[k] + 1 - sizes[k])?;
        let counts = column_counts(&graph, &order, &parents, &firsts)?;
        Ok(Self { graph, order, parents, counts, is_tied })
    }

    /// The entries of `L`, with its diagonal.
    pub fn entries(&self) -> f64 {
        self.counts.iter().map(|&count| f64::from(count)).sum()
    }

    /// The multiplications that computing `L` takes.
    pub fn multiplications(&self) -> f64 {
        self.counts.iter().map(|&count| f64::from(count).powi(2) / 2.0).sum()
    }
}

/// The parent of each position of `order` (Liu, 1986).
fn elimination_tree(graph: &Pattern, order: &[u32]) -> Result<Vec<u32>> {
    let positions = inverse(order)?;
    let mut parents = alloc::repeated(NONE, order.len())?;
    let mut ancestors = alloc::repeated(NONE, order.len())?;
    for (column, &old) in (0..).zip(order) {
        for &neighbour in graph.row(old as usize) {
            let mut node = positions[neighbour as usize];
            while node < column {
                let next = std::mem::replace(&mut ancestors[node as usize], column);
                if next == NONE {
                    parents[node as usize] = column;
                }
                node = next;
            }
        }
    }
    Ok(parents)
}

/// The number of each node in the postorder that keeps siblings in their order, and the size of its
/// subtree. Parents must come after their children.
fn postorder(parents: &[u32]) -> Result<(Vec<u32>, Vec<u32>)> {
    let n = parents.len();
    let mut sizes = alloc::repeated(1, n + 1)?;
    let parent = |node: usize| (parents[node] as usize).min(n);
    (0..n).for_each(|node| sizes[parent(node)] += sizes[node]);
    // The end of the numbers that are left for each node's children. The roots are those of node
    // `n`.
    let mut ends = alloc::repeated(n as u32, n + 1)?;
    let mut numbers = alloc::repeated(0, n)?;
    for node in (0..n).rev() {
        numbers[node] = ends[parent(node)] - 1;
        ends[parent(node)] -= sizes[node];
        ends[node] = numbers[node];
    }
    Ok((numbers, sizes))
}

/// Row `i` of `L` is a subtree with root `i`, and a column's count is the number of those subtrees
/// that hold it. Each subtree adds 1 at its leaves, and takes 1 where their paths meet and above
/// its root. A count is then the sum over the column's descendants (Gilbert, Ng and Peyton, 1994).
fn column_counts(
    graph: &Pattern,
    order: &[u32],
    parents: &[u32],
    firsts: &[u32],
) -> Result<Vec<u32>> {
    let n = order.len();
    let positions = inverse(order)?;
    let mut counts = alloc::collected((0..).zip(firsts).map(|(j, &first)| u32::from(first == j)))?;
    let mut last_leaves = alloc::repeated(NONE, n)?;
    let mut sets = alloc::collected(0..n as u32)?;
    for j in 0..n {
        for &neighbour in graph.row(order[j] as usize) {
            let i = positions[neighbour as usize] as usize;
            let last = last_leaves[i];
            // `NONE` wraps to 0, and is before every descendant.
            if (i > j) & (last.wrapping_add(1) <= firsts[j]) {
                last_leaves[i] = j as u32;
                counts[j] = counts[j].wrapping_add(1);
                if last != NONE {
                    let meeting = root_of(&mut sets, last) as usize;
                    counts[meeting] = counts[meeting].wrapping_sub(1);
                }
            }
        }
        if parents[j] != NONE {
            sets[j] = parents[j];
        }
    }
    for (j, &parent) in parents.iter().enumerate().filter(|&(_, &parent)| parent != NONE) {
        counts[parent as usize] = counts[parent as usize].wrapping_add(counts[j] - 1);
    }
    Ok(counts)
}

/// With path halving.
fn root_of(sets: &mut [u32], mut node: u32) -> u32 {
    while sets[node as usize] != node {
        sets[node as usize] = sets[sets[node as usize] as usize];
        node = sets[node as usize];
    }
    node
}
