//! The dense factorisation of a panel's diagonal block.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use krylith_core::algorithm::Form;
use krylith_core::{Real, Scalar};

use super::block::BlockMut;
use super::simd::{mirror, subtract_multiple, vectorized};
use crate::scaling::{greater, size};

/// A column of the block diagonal `D`.
#[derive(Clone, Copy)]
pub(crate) struct Pivot<T> {
    pub(super) diagonal: T,
    /// The entry under it. It is zero unless a 2×2 block begins here.
    pub(super) below: T,
    /// The place in the panel that was exchanged with this one, after the exchanges before it.
    pub(crate) exchange: u8,
}

/// The inverse of a 1×1 or 2×2 block of `D`.
pub(crate) enum Inverse<T> {
    Single(T),
    /// By rows.
    Pair([[T; 2]; 2]),
}

impl<T: Scalar> Pivot<T> {
    /// That of the 2×2 block that begins here.
    #[inline(always)]
    pub(super) fn determinant(self, next: Self, conjugates: bool) -> T {
        self.diagonal * next.diagonal - self.below * mirror(conjugates, self.below)
    }

    /// The inverse of the block that `pivots` begin with, and its order.
    #[inline(always)]
    pub(crate) fn invert(pivots: &[Self], conjugates: bool) -> (Inverse<T>, usize) {
        let Self { diagonal, below, .. } = pivots[0];
        if below == T::ZERO {
            return (Inverse::Single(T::ONE.quotient(diagonal)), 1);
        }
        let factor = T::ONE.quotient(pivots[0].determinant(pivots[1], conjugates));
        let upper = [factor * pivots[1].diagonal, -factor * mirror(conjugates, below)];
        (Inverse::Pair([upper, [-factor * below, factor * diagonal]]), 2)
    }
}

/// A square block that becomes `L` below its diagonal and, in the general form, `U` above it.
pub(super) struct Pivoting<'a, T: Scalar> {
    pub(super) form: Form,
    pub(super) block: BlockMut<'a, T>,
    pub(super) pivots: &'a mut [Pivot<T>],
    /// The size of the largest entry in the rest of the panel, or zero to have no pivot replaced.
    pub(super) outside: &'a dyn Fn() -> T::Real,
    /// Whether a column of the panel would be expected to have a positive pivot.
    pub(super) leans_positive: &'a dyn Fn(usize) -> bool,
    pub(super) has_replaced: &'a AtomicBool,
}

/// The block has no factors.
pub(super) struct Breakdown;

impl<T: Scalar> Pivoting<'_, T> {
    #[inline(never)]
    pub(super) fn factorise(mut self) -> Result<(), Breakdown> {
        let tiny = T::Real::EPSILON.sqrt();
        let mut outside = None;
        let mut k = 0;
        while k < self.pivots.len() {
            self.pivots[k].exchange = k as u8;
            let mut order = 1;
            if self.form != Form::Definite {
                let (diagonal, largest) = (size(self.block[[k, k]]), self.largest(k + 1, k));
                let best = greater(diagonal, largest.1);
                // A tiny pivot does harm only if larger entries are divided by it.
                let mut scale =
                    || *outside.get_or_insert_with(|| (self.outside)().min(T::Real::ONE));
                if best < tiny && best < tiny * scale() {
                    let scale = scale();
                    self.replace(k, scale);
                } else {
                    order = self.choose(k, diagonal, largest);
                }
            }
            self.record(k, order)?;
            vectorized!(self.eliminate(k));
            k += order;
        }
        Ok(())
    }

    /// Makes pivot `k` a small fraction of `scale`.
    ///
    /// That turns a constraint into a penalty. Penalties of opposite signs would cancel in later
    /// pivots, so each gets the sign that its column leans to. Their rounding errors must stay well
    /// below what counts as tiny, so the fraction is larger than that.
    fn replace(&mut self, k: usize, scale: T::Real) {
        // Undoing the exchanges of columns gives the one that stands here. It can only have been
        // moved down, from a place whose pivot is finished.
        let mut column = k;
        for (earlier, pivot) in self.pivots[..k].iter().enumerate().rev() {
            if self.form != Form::General && usize::from(pivot.exchange) == column {
                column = earlier;
            }
        }
        self.has_replaced.store(true, Relaxed);
        let size = scale * T::Real::from_f64(T::Real::EPSILON.to_f64().powf(0.4));
        self.block[[k, k]] = T::from_real(if (self.leans_positive)(column) { size } else { -size });
    }

    /// The row and the size of the largest entry of column `j`, from row `first` on.
    fn largest(&self, first: usize, j: usize) -> (usize, T::Real) {
        let mut best = (first, T::Real::ZERO);
        for (i, &value) in (first..).zip(&self.block.view().column(j)[first..]) {
            if size(value) > best.1 {
                best = (i, size(value));
            }
        }
        best
    }

    /// Brings the next pivot to place `k`, and returns its order. It is given the size of the
    /// diagonal entry there, and the largest entry below that.
    fn choose(&mut self, k: usize, diagonal: T::Real, (row, largest): (usize, T::Real)) -> usize {
        // A diagonal entry is kept if it is at least this fraction of the largest. The symmetric
        // forms have the constant of Bunch and Kaufman (1977).
        let threshold = T::Real::from_f64(if self.form == Form::General { 0.1 } else { 0.64 });
        if largest == T::Real::ZERO || diagonal >= threshold * largest {
            return 1;
        }
        if self.form == Form::General {
            (0..self.pivots.len()).for_each(|j| self.block.column_mut(j).swap(k, row));
            self.pivots[k].exchange = row as u8;
            return 1;
        }
        let left = (k..row).map(|j| size(self.block[[row, j]]));
        let largest_in_row = left.fold(self.largest(row + 1, row).1, greater);
        if diagonal * largest_in_row >= threshold * largest * largest {
            return 1;
        }
        let order = if size(self.block[[row, row]]) >= threshold * largest_in_row { 1 } else { 2 };
        self.exchange(k + order - 1, row);
        order
    }

    /// Exchanges two rows and the same two columns of a lower triangle. `k` is not after `row`.
    fn exchange(&mut self, k: usize, row: usize) {
        self.pivots[k].exchange = row as u8;
        if k == row {
            return;
        }
        let conjugates = self.form.conjugates();
        let a = &mut self.block;
        (0..k).for_each(|j| a.column_mut(j).swap(k, row));
        (a[[k, k]], a[[row, row]]) = (a[[row, row]], a[[k, k]]);
        for j in k + 1..row {
            (a[[j, k]], a[[row, j]]) =
                (mirror(conjugates, a[[row, j]]), mirror(conjugates, a[[j, k]]));
        }
        a[[row, k]] = mirror(conjugates, a[[row, k]]);
        let [one, other] = a.pair_mut([k, row]);
        one[row + 1..].swap_with_slice(&mut other[row + 1..]);
    }

    /// Moves the pivot from the block to `D`.
    fn record(&mut self, k: usize, order: usize) -> Result<(), Breakdown> {
        let conjugates = self.form.conjugates();
        for j in k..k + order {
            let diagonal = self.block[[j, j]];
            self.pivots[j].diagonal =
                if conjugates { T::from_real(diagonal.re()) } else { diagonal };
            self.pivots[j].below = T::ZERO;
        }
        let mut divisor = self.pivots[k].diagonal;
        if order == 2 {
            self.pivots[k].below = std::mem::replace(&mut self.block[[k + 1, k]], T::ZERO);
            divisor = self.pivots[k].determinant(self.pivots[k + 1], conjugates);
        }
        let is_usable = divisor.is_finite()
            && size(divisor) >= T::Real::MIN_POSITIVE
            && (self.form != Form::Definite || divisor.re() > T::Real::ZERO);
        if is_usable { Ok(()) } else { Err(Breakdown) }
    }

    /// Subtracts the pivot's outer product from the rest of the block, and divides its columns by
    /// it.
    #[inline(always)]
    fn eliminate(&mut self, k: usize) {
        let (conjugates, width) = (self.form.conjugates(), self.pivots.len());
        let a = &mut self.block;
        match Pivot::invert(&self.pivots[k..], conjugates).0 {
            Inverse::Single(inverse) => {
                for j in k + 1..width {
                    let [pivot, column] = a.pair_mut([k, j]);
                    let (first, factor) = if self.form == Form::General {
                        column[k] *= inverse;
                        (k + 1, column[k])
                    } else {
                        (j, mirror(conjugates, pivot[j] * inverse))
                    };
                    subtract_multiple(&mut column[first..], factor, &pivot[first..]);
                }
                a.column_mut(k)[k + 1..].iter_mut().for_each(|value| *value *= inverse);
            }
            Inverse::Pair([upper, lower]) => {
                for j in k + 2..width {
                    let row = [a[[j, k]], a[[j, k + 1]]];
                    for side in 0..2 {
                        let multiplier = row[0] * upper[side] + row[1] * lower[side];
                        let [pivot, column] = a.pair_mut([k + side, j]);
                        subtract_multiple(
                            &mut column[j..],
                            mirror(conjugates, multiplier),
                            &pivot[j..],
                        );
                        pivot[j] = multiplier;
                    }
                }
            }
        }
    }
}
