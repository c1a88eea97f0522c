//! The left-looking factorisation (Ng and Peyton, 1993). A panel gathers its entries of `A` and the
//! updates of all earlier panels, factorises its diagonal block, and divides its other rows by
//! that.
//!
//! A task writes only its own panel, or in the crown some rows of one. It reads only panels that
//! are finished: earlier ones of its branch, or those of an earlier round of tasks.

use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, PoisonError};

use krylith_core::algorithm::{Form, Work, alloc};
use krylith_core::{Result, Scalar};

use super::block::Shared;
use super::convert;
use super::pivots::{Pivot, Pivoting};
use super::product::{Packed, Product};
use super::simd::{Lanes, mirror};
use super::triangle::Triangle;
use crate::pattern::Transposed;
use crate::scaling::{Scales, greater, size};
use crate::symbolic::Panel;
use crate::{Pattern, Structure, Team};

/// What one thread needs.
pub(super) struct Room<T> {
    /// For each row that the task has, its place among those.
    places: Vec<u32>,
    /// The rows and the columns of one update.
    rows: Vec<u32>,
    columns: Vec<u32>,
    packed: Packed<T>,
}

impl<T: Scalar> Room<T> {
    pub(super) fn new(structure: &Structure) -> Result<Self> {
        let most = |of: fn(&Panel) -> usize| structure.panels.iter().map(of).max().unwrap_or(0);
        Ok(Self {
            places: alloc::repeated(0, structure.order.len())?,
            rows: alloc::with_capacity(most(|panel| panel.height))?,
            columns: alloc::with_capacity(most(|panel| panel.width))?,
            packed: Packed::new(most(|panel| panel.width))?,
        })
    }
}

/// The matrix's entries have the type `W`, and the factors' have `T`.
pub(super) struct Factorisation<'a, T: Scalar, W: Scalar> {
    pub(super) form: Form,
    pub(super) structure: &'a Structure,
    pub(super) pattern: &'a Pattern,
    /// Present in the general form.
    pub(super) by_columns: Option<&'a Transposed>,
    pub(super) values: &'a [W],
    pub(super) scales: &'a Scales,
    pub(super) lower: Shared<'a, T>,
    /// `Uᵀ`, in the general form.
    pub(super) upper: Shared<'a, T>,
    pub(super) pivots: Shared<'a, Pivot<T>>,
    /// One for each thread.
    pub(super) rooms: &'a Mutex<Vec<Room<T>>>,
    pub(super) may_replace: bool,
    pub(super) has_replaced: AtomicBool,
    pub(super) has_failed: AtomicBool,
}

/// Part `k` of `count` of some rows. Parts begin at whole tiles.
fn part_of(rows: Range<usize>, k: usize, count: usize) -> Range<usize> {
    let len = rows.len().div_ceil(count).next_multiple_of(48);
    rows.end.min(rows.start + k * len)..rows.end.min(rows.start + (k + 1) * len)
}

impl<T: Scalar<Real: Lanes>, W: Scalar> Factorisation<'_, T, W> {
    pub(super) fn run(&self, team: &Team) {
        /// A task's rows should stay in the second cache, and yet repay the packing of its updates.
        const ROWS: Range<usize> = 96..384;
        let Structure { panels, schedule, .. } = self.structure;
        let share = |tasks: usize, task: &(dyn Fn(usize, &mut Room<T>) + Sync)| {
            let rooms = || self.rooms.lock().unwrap_or_else(PoisonError::into_inner);
            team.run(tasks, Work(8 * self.structure.stored()), &|k| {
                if !self.has_failed.load(Relaxed) {
                    let mut room = rooms().pop().expect("each thread has room");
                    task(k, &mut room);
                    rooms().push(room);
                }
            });
        };

        share(schedule.branches.len(), &|k, room| {
            for number in schedule.branches[k].panels.clone() {
                let panel = &panels[number];
                // SAFETY: the branch is this task's, and holds all that updates its panels.
                unsafe {
                    self.gather(number, 0..panel.height, room);
                    if !self.factorise_block(panel) {
                        return;
                    }
                    self.divide(panel, panel.width..panel.height, room);
                }
            }
        });

        for level in schedule.crown.chunk_by(|one, other| one.0 == other.0) {
            let wanted = (4 * (team.width() - 1)).div_ceil(level.len());
            let parts =
                |rows: usize| rows.div_ceil(ROWS.end).max(wanted.min(rows / ROWS.start)).max(1);
            let most =
                level.iter().map(|&(_, number)| parts(panels[number].height)).fold(1, usize::max);
            let task = |k: usize| (level[k / most].1, &panels[level[k / most].1], k % most);
            share(level.len() * most, &|k, room| {
                let (number, panel, part) = task(k);
                // SAFETY: the parts do not overlap, and all lower levels are finished.
                unsafe {
                    self.gather(number, part_of(0..panel.height, part, parts(panel.height)), room)
                };
            });
            // SAFETY: each task has a panel of its own.
            share(level.len(), &|k, _| _ = unsafe { self.factorise_block(&panels[level[k].1]) });
            share(level.len() * most, &|k, room| {
                let (_, panel, part) = task(k);
                let below = panel.width..panel.height;
                // SAFETY: the parts do not overlap, and the diagonal blocks are finished.
                unsafe {
                    self.divide(panel, part_of(below.clone(), part, parts(below.len())), room)
                };
            });
        }
    }

    /// Sets some rows of a panel to their entries of `A`, less all updates.
    ///
    /// # Safety
    ///
    /// Nothing else may access these rows, or write the panels that update them.
    unsafe fn gather(&self, number: usize, own: Range<usize>, room: &mut Room<T>) {
        let Structure { panels, rows, .. } = self.structure;
        let panel = &panels[number];
        let own_rows = &rows[panel.rows()][own.clone()];
        let (Some(&first_row), Some(&last_row)) = (own_rows.first(), own_rows.last()) else {
            return;
        };
        (0..).zip(own_rows).for_each(|(place, &row)| room.places[row as usize] = place);
        // SAFETY: the caller's promise.
        unsafe { self.assemble(panel, own.clone(), [first_row, last_row], &room.places) };

        for update in self.structure.updates(number) {
            let source = &panels[update.source as usize];
            let source_rows = &rows[source.rows()];
            let across = update.rows[0] as usize..update.rows[1] as usize;
            let mut down = across.start..source.height;
            if own.len() < panel.height {
                down.start = source_rows.partition_point(|&row| row < first_row);
                down.end = source_rows.partition_point(|&row| row <= last_row);
            }
            if down.is_empty() {
                continue;
            }
            let Room { places, rows, columns, packed } = room;
            rows.clear();
            rows.extend(source_rows[down.clone()].iter().map(|&row| places[row as usize]));
            columns.clear();
            columns.extend(source_rows[across.clone()].iter().map(|&row| row - panel.first as u32));
            let mut subtract =
                |[left, right]: [&Shared<'_, T>; 2], start: usize, diagonal: usize| {
                    // SAFETY: the caller's promise.
                    let product = unsafe {
                        Product {
                            target: left.write_rows(panel, own.clone()),
                            rows: &rows[start - down.start..],
                            columns,
                            left: left.read_rows(source, start..down.end),
                            middle: Some(self.pivots.read(source.columns())),
                            right: right.read_rows(source, across.clone()),
                            conjugates: self.form.conjugates(),
                            diagonal,
                            packed,
                        }
                    };
                    product.subtract();
                };
            if self.form == Form::General {
                // The whole diagonal block is gathered in `lower`.
                subtract([&self.lower, &self.upper], down.start, across.len());
                if down.end > across.end {
                    subtract([&self.upper, &self.lower], down.start.max(across.end), across.len());
                }
            } else {
                subtract([&self.lower, &self.lower], down.start, down.start - across.start);
            }
        }
    }

    #[inline(always)]
    fn scaled(&self, [i, j]: [usize; 2], value: W) -> T {
        convert(self.scales.apply([self.pattern.stored(i), j], value))
    }

    /// Sets some rows of a panel to their entries of `A`. Their first and last numbers are
    /// `bounds`.
    ///
    /// # Safety
    ///
    /// Nothing else may access these rows.
    unsafe fn assemble(&self, panel: &Panel, own: Range<usize>, bounds: [u32; 2], places: &[u32]) {
        let Structure { order, positions, .. } = self.structure;
        let place_from = |first: usize, old: usize| {
            let row = positions[old];
            ((row >= bounds[0].max(first as u32)) & (row <= bounds[1]))
                .then(|| places[row as usize] as usize)
        };
        let by_rows = if self.by_columns.is_some() { &self.upper } else { &self.lower };
        // SAFETY: the caller's promise.
        let mut block = unsafe { by_rows.write_rows(panel, own.clone()) };
        for (j, new) in panel.columns().enumerate() {
            let (old, column) = (order[new] as usize, block.column_mut(j));
            column.fill(T::ZERO);
            for (other, value) in self.pattern.row_with(old, self.values) {
                if let Some(place) = place_from(new, other) {
                    column[place] =
                        mirror(self.form.conjugates(), self.scaled([old, other], value));
                }
            }
        }
        let Some(Transposed { pattern, places: sources }) = self.by_columns else { return };
        // SAFETY: the caller's promise.
        let mut block = unsafe { self.lower.write_rows(panel, own) };
        for (j, new) in panel.columns().enumerate() {
            let (old, column) = (order[new] as usize, block.column_mut(j));
            column.fill(T::ZERO);
            for (other, source) in pattern.row_with(old, sources) {
                if let Some(place) = place_from(panel.first, other) {
                    column[place] = self.scaled([other, old], self.values[source]);
                }
            }
        }
    }

    /// Whether the diagonal entry of a row would be positive if its neighbours were eliminated, and
    /// were not coupled to each other.
    fn leans_positive(&self, i: usize) -> bool {
        let entry = |i: usize, j: usize| self.scaled([i, j], self.pattern.get([i, j], self.values));
        let term = |j: usize| {
            if j == i { entry(i, i) } else { -(entry(i, j) * entry(j, i)).quotient(entry(j, j)) }
        };
        let terms = self.pattern.row(i).iter().map(|&j| term(j as usize).re());
        terms.filter(|term| term.is_finite()).sum::<T::Real>() > T::Real::ZERO
    }

    /// Returns whether the block has factors.
    ///
    /// # Safety
    ///
    /// Nothing else may access the panel or its pivots.
    unsafe fn factorise_block(&self, panel: &Panel) -> bool {
        let Panel { width, height, .. } = *panel;
        let is_general = self.form == Form::General;
        let outside = || {
            let factors = [&self.lower, &self.upper].into_iter().take(1 + usize::from(is_general));
            // SAFETY: the pivoting writes only the rows above these.
            let blocks = factors.map(|factor| unsafe { factor.read_rows(panel, width..height) });
            let values = blocks.flat_map(|block| (0..width).flat_map(move |j| block.column(j)));
            let sizes = values.filter(|_| self.may_replace).map(|&value| size(value));
            sizes.fold(T::Real::ZERO, greater)
        };
        let leans_positive =
            |k: usize| self.leans_positive(self.structure.order[panel.first + k] as usize);
        // SAFETY: the caller's promise.
        let (block, pivots) =
            unsafe { (self.lower.write_rows(panel, 0..width), self.pivots.write(panel.columns())) };
        let pivoting = Pivoting {
            form: self.form,
            block,
            pivots,
            outside: &outside,
            leans_positive: &leans_positive,
            has_replaced: &self.has_replaced,
        };
        if pivoting.factorise().is_err() {
            self.has_failed.store(true, Relaxed);
            return false;
        }
        if is_general {
            // SAFETY: the caller's promise.
            let (both, mut upper) = unsafe {
                (self.lower.read_rows(panel, 0..width), self.upper.write_rows(panel, 0..width))
            };
            for j in 0..width {
                (0..j).for_each(|i| upper[[j, i]] = both.column(j)[i]);
            }
        }
        true
    }

    /// Finishes some rows below the diagonal block.
    ///
    /// # Safety
    ///
    /// Nothing else may access these rows, or write the block or its pivots.
    unsafe fn divide(&self, panel: &Panel, own: Range<usize>, room: &mut Room<T>) {
        let mut divide = |[rows, triangle]: [&Shared<'_, T>; 2], exchanges: bool| {
            // SAFETY: the caller's promise.
            let (rows, transposed, pivots) = unsafe {
                (
                    rows.write_rows(panel, own.clone()),
                    triangle.read_rows(panel, 0..panel.width),
                    self.pivots.read(panel.columns()),
                )
            };
            let conjugates = self.form.conjugates();
            let flushes = size_of::<T>() < size_of::<W>();
            let triangle = Triangle { transposed, pivots, conjugates, flushes };
            triangle.divide(rows, exchanges, &mut room.packed);
        };
        if self.form == Form::General {
            divide([&self.lower, &self.upper], false);
            divide([&self.upper, &self.lower], true);
        } else {
            divide([&self.lower, &self.lower], true);
        }
    }
}
