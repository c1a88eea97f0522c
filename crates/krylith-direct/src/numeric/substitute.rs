//! The forward and the backward solve, for `N` right-hand sides at once.
//!
//! Branches are solved side by side. Going forward they would all update the crown's rows, so each
//! keeps sums of its own, which are then added in order. The threads share each panel of the crown.

use std::ops::Range;

use krylith_core::Scalar;
use krylith_core::algorithm::Work;

use super::block::Shared;
use super::pivots::{Inverse, Pivot};
use super::simd::{mirror, vectorized};
use crate::symbolic::Panel;
use crate::{Structure, Team};

/// The rows that are gathered or scattered at a time.
const ROWS: usize = 256;
/// The columns of a task of the backward solve.
const COLUMNS: usize = 16;

/// A triangular factor, stored as a lower one.
#[derive(Clone, Copy)]
pub(super) struct Factor<'a, T> {
    pub(super) values: &'a [T],
    /// Whether the pivots' exchanges apply to its diagonal blocks.
    pub(super) exchanges: bool,
}

/// The solve with `forward·D·backwardᵀ`.
pub(super) struct Substitution<'a, T, const N: usize> {
    pub(super) structure: &'a Structure,
    pub(super) forward: Factor<'a, T>,
    pub(super) pivots: &'a [Pivot<T>],
    pub(super) backward: Factor<'a, T>,
    /// Whether the transpose is conjugated, and `D` is Hermitian.
    pub(super) conjugates: bool,
    /// The unknowns in the factors' order, and then the branches' sums.
    pub(super) x: Shared<'a, [T; N]>,
}

impl<T: Scalar, const N: usize> Substitution<'_, T, N> {
    #[inline(never)]
    pub(super) fn run(&self, team: &Team) {
        let Structure { panels, schedule, order, .. } = self.structure;
        let (n, work) = (order.len(), Work(N * self.structure.stored()));
        let crown = || schedule.crown.iter().map(|&(_, number)| &panels[number]);
        let below = |panel: &Panel| panel.height - panel.width;

        team.run(schedule.branches.len(), work, &|k| {
            let (branch, mut sums) = (&schedule.branches[k], [[T::ZERO; N]; ROWS]);
            // SAFETY: a branch's panels update only its own rows and its own sums.
            unsafe {
                self.x.write(n + branch.sums.start..n + branch.sums.end).fill([T::ZERO; N]);
                for panel in &panels[branch.panels.clone()] {
                    self.forward_in_block(panel);
                    for first in (panel.width..panel.height).step_by(ROWS) {
                        self.update_rows(panel, first..panel.height.min(first + ROWS), &mut sums);
                    }
                }
            }
        });
        // SAFETY: no task is running.
        let (x, sums) = unsafe { self.x.write(0..n + schedule.sum_rows.len()).split_at_mut(n) };
        for (&row, &sum) in schedule.sum_rows.iter().zip(&*sums) {
            x[row as usize] = add(x[row as usize], sum);
        }
        for panel in crown() {
            // SAFETY: no task is running.
            unsafe { self.forward_in_block(panel) };
            let len = below(panel).div_ceil(team.width()).clamp(ROWS / 4, ROWS);
            team.run(below(panel).div_ceil(len), Work(N * panel.values().len()), &|k| {
                let first = panel.width + k * len;
                // SAFETY: each task has rows of its own.
                unsafe {
                    self.update_rows(
                        panel,
                        first..panel.height.min(first + len),
                        &mut [[T::ZERO; N]; ROWS],
                    )
                };
            });
        }

        for panel in crown().rev() {
            // SAFETY: no task is running.
            unsafe { self.divide_by_pivots(panel) };
            team.run(panel.width.div_ceil(COLUMNS), Work(N * panel.values().len()), &|k| {
                let columns = k * COLUMNS..panel.width.min((k + 1) * COLUMNS);
                // SAFETY: each task has columns of its own.
                unsafe { self.update_columns(panel, columns, &mut [[T::ZERO; N]; ROWS]) };
            });
            // SAFETY: no task is running.
            unsafe { self.backward_in_block(panel) };
        }
        team.run(schedule.branches.len(), work, &|k| {
            let mut known = [[T::ZERO; N]; ROWS];
            for panel in panels[schedule.branches[k].panels.clone()].iter().rev() {
                // SAFETY: a branch writes its own rows, and reads only those and the crown's.
                unsafe {
                    self.divide_by_pivots(panel);
                    self.update_columns(panel, 0..panel.width, &mut known);
                    self.backward_in_block(panel);
                }
            }
        });
    }

    /// # Safety
    ///
    /// Nothing else may access the panel's unknowns.
    unsafe fn forward_in_block(&self, panel: &Panel) {
        // SAFETY: the caller's promise.
        let x = unsafe { self.x.write(panel.columns()) };
        if self.forward.exchanges {
            (0..)
                .zip(&self.pivots[panel.columns()])
                .for_each(|(k, pivot)| x.swap(k, pivot.exchange.into()));
        }
        let columns = self.forward.values[panel.values()].chunks_exact(panel.height);
        vectorized!(for (j, column) in columns.enumerate() {
            let known = x[j];
            subtract_multiples(&mut x[j + 1..], &column[j + 1..], known);
        });
    }

    /// Subtracts some rows of the panel, times its unknowns, from their targets.
    ///
    /// # Safety
    ///
    /// Nothing else may access those targets, or write the panel's unknowns.
    unsafe fn update_rows(&self, panel: &Panel, rows: Range<usize>, sums: &mut [[T; N]; ROWS]) {
        // SAFETY: the caller's promise.
        let x = unsafe { self.x.read(panel.columns()) };
        let values = &self.forward.values[panel.values()];
        let column = |j: usize| &values[j * panel.height..][rows.clone()];
        let sums = &mut sums[..rows.len()];
        sums.fill([T::ZERO; N]);
        vectorized!({
            let (fours, rest) = x.as_chunks::<4>();
            for (j, &x) in (0..).step_by(4).zip(fours) {
                let (a, b, c, d) = (column(j), column(j + 1), column(j + 2), column(j + 3));
                for i in 0..sums.len() {
                    let first = add(times(a[i], x[0]), times(b[i], x[1]));
                    let second = add(times(c[i], x[2]), times(d[i], x[3]));
                    sums[i] = subtract(sums[i], add(first, second));
                }
            }
            for (j, &x) in (4 * fours.len()..).zip(rest) {
                subtract_multiples(sums, column(j), x);
            }
            let targets = &self.structure.schedule.targets[panel.rows()][rows.clone()];
            for (&target, &sum) in targets.iter().zip(&*sums) {
                // SAFETY: the caller's promise.
                let target = unsafe { &mut self.x.write(target as usize..target as usize + 1)[0] };
                *target = add(*target, sum);
            }
        });
    }

    /// # Safety
    ///
    /// Nothing else may access the panel's unknowns.
    unsafe fn divide_by_pivots(&self, panel: &Panel) {
        // SAFETY: the caller's promise.
        let x = unsafe { self.x.write(panel.columns()) };
        let mut k = 0;
        while k < x.len() {
            let (inverse, order) = Pivot::invert(&self.pivots[panel.first + k..], self.conjugates);
            match inverse {
                Inverse::Single(inverse) => x[k] = times(inverse, x[k]),
                Inverse::Pair(rows) => {
                    [x[k], x[k + 1]] =
                        rows.map(|row| add(times(row[0], x[k]), times(row[1], x[k + 1])))
                }
            }
            k += order;
        }
    }

    /// Subtracts from some of the panel's unknowns their columns times the unknowns below the
    /// block.
    ///
    /// # Safety
    ///
    /// Nothing else may access the former, or write the latter.
    unsafe fn update_columns(
        &self,
        panel: &Panel,
        columns: Range<usize>,
        known: &mut [[T; N]; ROWS],
    ) {
        // SAFETY: the caller's promise.
        let x = unsafe { self.x.write(panel.first + columns.start..panel.first + columns.end) };
        let values = &self.backward.values[panel.values()];
        let below = self.structure.rows[panel.rows()][panel.width..].chunks(ROWS);
        vectorized!(for (first, rows) in (panel.width..).step_by(ROWS).zip(below) {
            let known = &mut known[..rows.len()];
            for (known, &row) in known.iter_mut().zip(rows) {
                // SAFETY: the caller's promise.
                *known = self.mirrored(unsafe { self.x.read(row as usize..row as usize + 1)[0] });
            }
            for (j, x) in columns.clone().zip(&mut *x) {
                *x = subtract(*x, self.mirrored(dot(&values[j * panel.height + first..], known)));
            }
        });
    }

    #[inline(always)]
    fn mirrored(&self, x: [T; N]) -> [T; N] {
        each(x, x, |x, _| mirror(self.conjugates, x))
    }

    /// # Safety
    ///
    /// Nothing else may access the panel's unknowns.
    unsafe fn backward_in_block(&self, panel: &Panel) {
        // SAFETY: the caller's promise.
        let x = unsafe { self.x.write(panel.columns()) };
        let values = &self.backward.values[panel.values()];
        let conjugate = |x: &mut [[T; N]]| x.iter_mut().for_each(|x| *x = self.mirrored(*x));
        conjugate(x);
        vectorized!(for j in (0..panel.width).rev() {
            x[j] = subtract(x[j], dot(&values[j * panel.height + j + 1..], &x[j + 1..]));
        });
        conjugate(x);
        if self.backward.exchanges {
            let pivots = self.pivots[panel.columns()].iter().enumerate();
            pivots.rev().for_each(|(k, pivot)| x.swap(k, pivot.exchange.into()));
        }
    }
}

#[inline(always)]
fn each<T: Scalar, const N: usize>(
    mut x: [T; N],
    y: [T; N],
    combine: impl Fn(T, T) -> T,
) -> [T; N] {
    for k in 0..N {
        x[k] = combine(x[k], y[k]);
    }
    x
}

#[inline(always)]
fn add<T: Scalar, const N: usize>(x: [T; N], y: [T; N]) -> [T; N] {
    each(x, y, |x, y| x + y)
}

#[inline(always)]
fn subtract<T: Scalar, const N: usize>(x: [T; N], y: [T; N]) -> [T; N] {
    each(x, y, |x, y| x - y)
}

#[inline(always)]
fn times<T: Scalar, const N: usize>(factor: T, x: [T; N]) -> [T; N] {
    each(x, x, |x, _| factor * x)
}

/// `y[i] −= a[i]·x`.
#[inline(always)]
fn subtract_multiples<T: Scalar, const N: usize>(y: &mut [[T; N]], a: &[T], x: [T; N]) {
    for (y, &a) in y.iter_mut().zip(a) {
        *y = subtract(*y, times(a, x));
    }
}

/// The sum of the products of `x` and the first elements of `a`, in the same order with any SIMD.
#[inline(always)]
fn dot<T: Scalar, const N: usize>(a: &[T], x: &[[T; N]]) -> [T; N] {
    const LANES: usize = 8;
    let ((a, a_rest), (x, x_rest)) = (a[..x.len()].as_chunks::<LANES>(), x.as_chunks::<LANES>());
    let mut sums = [[T::ZERO; N]; LANES];
    for (a, x) in a.iter().zip(x) {
        for k in 0..LANES {
            sums[k] = add(sums[k], times(a[k], x[k]));
        }
    }
    if N == 1 && !a.is_empty() {
        // This hides the final reduction, which would make the loop above use only two lanes.
        sums = std::hint::black_box(sums);
    }
    let mut rest = [T::ZERO; N];
    for (&a, &x) in a_rest.iter().zip(x_rest) {
        rest = add(rest, times(a, x));
    }
    let half = |k: usize| add(sums[k], sums[k + 4]);
    add(add(add(half(0), half(2)), add(half(1), half(3))), rest)
}
