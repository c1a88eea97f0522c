//! Dividing the tree among threads, in a way that does not depend on their number.
//!
//! A *branch* is some neighbouring small subtrees, which one thread takes whole. The panels above
//! the branches are the *crown*. They are large, and all threads share them a level at a time.

use std::ops::Range;

use krylith_core::Result;
use krylith_core::algorithm::alloc;

use super::supernodes::Supernodes;
use super::{NONE, Panel};

pub(crate) struct Branch {
    pub(crate) panels: Range<usize>,
    /// Where a forward solve gathers what this branch subtracts from rows of the crown. It is a
    /// range of [`Schedule::sum_rows`].
    pub(crate) sums: Range<usize>,
}

pub(crate) struct Schedule {
    pub(crate) branches: Vec<Branch>,
    /// The level and the number of each panel of the crown, in rising order. Panels of one level do
    /// not depend on each other.
    pub(crate) crown: Vec<(usize, usize)>,
    /// The row that each of the branches' sums belongs to.
    pub(crate) sum_rows: Vec<u32>,
    /// For each row of a panel, the element of a forward solve that it updates. The sums come after
    /// the unknowns.
    pub(crate) targets: Vec<u32>,
}

impl Schedule {
    /// Supernode `s` has the panels from `starts[s]` up to `starts[s + 1]`.
    pub(super) fn new(supernodes: &Supernodes, panels: &[Panel], starts: &[usize]) -> Result<Self> {
        const BRANCHES: usize = 128;
        /// Smaller branches would not repay their tasks.
        const LEAST_ENTRIES: usize = 1 << 15;
        let count = supernodes.count();
        let stored = |range: Range<usize>| {
            panels[range.end - 1].values().end - panels[range.start].value_start
        };
        let limit =
            (panels.last().map_or(0, |last| last.values().end) / BRANCHES).max(LEAST_ENTRIES);

        let (mut branches, mut crown) = (Vec::<Branch>::new(), Vec::new());
        // Of each supernode, its subtree's first panel and the first level that is free for it.
        let mut firsts = alloc::collected(starts.iter().copied())?;
        let mut levels = alloc::repeated(0, count)?;
        for (node, &parent) in supernodes.parents.iter().enumerate() {
            if parent != NONE {
                firsts[parent as usize] = firsts[parent as usize].min(firsts[node]);
            }
        }
        let subtree = |node: usize| firsts[node]..starts[node + 1];
        let is_in_crown = |node: usize| stored(subtree(node)) > limit;
        for (node, &parent) in supernodes.parents.iter().enumerate() {
            if is_in_crown(node) {
                let own = starts[node]..starts[node + 1];
                alloc::reserve(&mut crown, own.len())?;
                crown.extend((levels[node]..).zip(own.clone()));
                if parent != NONE {
                    levels[parent as usize] = levels[parent as usize].max(levels[node] + own.len());
                }
            } else if parent == NONE || is_in_crown(parent as usize) {
                let Range { start, end } = subtree(node);
                alloc::reserve(&mut branches, 1)?;
                match branches.last_mut() {
                    Some(last)
                        if last.panels.end == start && stored(last.panels.start..end) <= limit =>
                    {
                        last.panels.end = end;
                    }
                    _ => branches.push(Branch { panels: start..end, sums: 0..0 }),
                }
            }
        }
        crown.sort_unstable();

        let targets = alloc::collected(supernodes.rows.iter().copied())?;
        let mut schedule = Self { branches, crown, sum_rows: Vec::new(), targets };
        schedule.place_sums(supernodes.order.len(), panels).map(|()| schedule)
    }

    /// Points each branch's updates of the crown at sums of its own.
    fn place_sums(&mut self, n: usize, panels: &[Panel]) -> Result<()> {
        // The latest target of each row.
        let mut latest = alloc::repeated(0, n)?;
        for branch in &mut self.branches {
            let panels = &panels[branch.panels.clone()];
            let (first, last) = (&panels[0], &panels[panels.len() - 1]);
            let start = self.sum_rows.len();
            for target in &mut self.targets[first.rows().start..last.rows().end] {
                let row = *target as usize;
                if row >= last.columns().end {
                    if latest[row] < n + start {
                        latest[row] = n + self.sum_rows.len();
                        alloc::reserve(&mut self.sum_rows, 1)?;
                        self.sum_rows.push(*target);
                    }
                    *target = latest[row] as u32;
                }
            }
            branch.sums = start..self.sum_rows.len();
        }
        let len = n + self.sum_rows.len();
        krylith_core::ensure!(
            len < NONE as usize,
            IndexOverflow,
            "{n} rows are too many to factorise"
        );
        Ok(())
    }
}
