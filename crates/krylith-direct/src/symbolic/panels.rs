//! The layout of the factors: supernodes cut into panels, and the updates that each panel needs.

use std::fmt;
use std::ops::Range;

use krylith_core::Result;
use krylith_core::algorithm::alloc;

use super::Elimination;
use super::schedule::Schedule;
use super::supernodes::Supernodes;

/// The most columns of a panel. A tile of so many fits the first cache, and the unused triangle
/// above the diagonal stays small.
pub(crate) const MAX_WIDTH: usize = 128;

/// Consecutive columns of a factor, stored as a dense column-major matrix. Its first rows are those
/// same columns.
#[derive(Clone, Copy)]
pub(crate) struct Panel {
    pub(crate) first: usize,
    pub(crate) width: usize,
    pub(crate) height: usize,
    /// Where its rows start in their list, and its values among those of a factor.
    row_start: usize,
    pub(crate) value_start: usize,
}

impl Panel {
    pub(crate) fn columns(&self) -> Range<usize> {
        self.first..self.first + self.width
    }

    pub(crate) fn rows(&self) -> Range<usize> {
        self.row_start..self.row_start + self.height
    }

    pub(crate) fn values(&self) -> Range<usize> {
        self.value_start..self.value_start + self.width * self.height
    }
}

/// An earlier panel, and those of its rows that are columns of the panel that it updates.
#[derive(Clone, Copy, Default)]
pub(crate) struct Update {
    pub(crate) source: u32,
    pub(crate) rows: [u32; 2],
}

/// Where the entries of the factors lie, and in which order they are computed.
pub struct Structure {
    /// The old number of each column, and the new number of each old one.
    pub(crate) order: Vec<u32>,
    pub(crate) positions: Vec<u32>,
    pub(crate) panels: Vec<Panel>,
    pub(crate) rows: Vec<u32>,
    update_starts: Vec<usize>,
    updates: Vec<Update>,
    pub(crate) schedule: Schedule,
}

impl Structure {
    /// Joins the columns into supernodes, and lists their rows.
    pub fn new(elimination: &Elimination) -> Result<Self> {
        let supernodes = Supernodes::new(elimination)?;
        let (panels, panel_starts) = cut(&supernodes, &elimination.is_tied)?;
        let schedule = Schedule::new(&supernodes, &panels, &panel_starts)?;
        let Supernodes { order, positions, rows, .. } = supernodes;

        let mut owners = alloc::repeated(0, order.len())?;
        (0..).zip(&panels).for_each(|(number, panel)| owners[panel.columns()].fill(number));
        let for_each_update = |visit: &mut dyn FnMut(usize, Update)| {
            for (source, panel) in (0..).zip(&panels) {
                let (rows, mut start) = (&rows[panel.rows()], panel.width);
                while let Some(&row) = rows.get(start) {
                    let target: u32 = owners[row as usize];
                    let limit = panels[target as usize].columns().end as u32;
                    let end = start + rows[start..].partition_point(|&row| row < limit);
                    visit(target as usize, Update { source, rows: [start as u32, end as u32] });
                    start = end;
                }
            }
        };
        let mut next = alloc::repeated(0, panels.len())?;
        for_each_update(&mut |target, _| next[target] += 1);
        let update_starts = alloc::offsets(next.iter().copied())?;
        next.copy_from_slice(&update_starts[..panels.len()]);
        let mut updates = alloc::repeated(Update::default(), update_starts[panels.len()])?;
        for_each_update(&mut |target, update| {
            updates[next[target]] = update;
            next[target] += 1;
        });
        Ok(Self { order, positions, panels, rows, update_starts, updates, schedule })
    }

    /// The elements that one factor takes, with its zeros.
    pub(crate) fn stored(&self) -> usize {
        self.panels.last().map_or(0, |panel| panel.values().end)
    }

    pub(crate) fn updates(&self, panel: usize) -> &[Update] {
        &self.updates[self.update_starts[panel]..self.update_starts[panel + 1]]
    }
}

/// The panels, and the first of each supernode.
fn cut(supernodes: &Supernodes, is_tied: &[bool]) -> Result<(Vec<Panel>, Vec<usize>)> {
    let mut panels = alloc::with_capacity(supernodes.count())?;
    let mut starts = alloc::with_capacity(supernodes.count() + 1)?;
    let mut value_start = 0usize;
    for supernode in 0..supernodes.count() {
        starts.push(panels.len());
        let Range { start: mut first, end } = supernodes.columns(supernode);
        let mut rows = supernodes.row_starts[supernode]..supernodes.row_starts[supernode + 1];
        while first < end {
            let left = end - first;
            // Widths are even, and whole groups of a product's columns where they can be.
            let mut width = left.div_ceil(left.div_ceil(MAX_WIDTH)).next_multiple_of(8).min(left);
            width -=
                usize::from(width < left && is_tied[supernodes.order[first + width - 1] as usize]);
            alloc::reserve(&mut panels, 1)?;
            panels.push(Panel {
                first,
                width,
                height: rows.len(),
                row_start: rows.start,
                value_start,
            });
            value_start += width * rows.len();
            first += width;
            rows.start += width;
        }
    }
    starts.push(panels.len());
    Ok((panels, starts))
}

impl fmt::Debug for Structure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Structure")
            .field("panels", &self.panels.len())
            .field("updates", &self.updates.len())
            .field("stored", &self.stored())
            .finish_non_exhaustive()
    }
}
