//! Taking right-hand sides into the factors' order, units and precision, and the solutions back.

use krylith_core::algorithm::{Capabilities, Form, alloc};
use krylith_core::{Real, Result, Scalar};

use super::block::Shared;
use super::substitute::{Factor, Substitution};
use super::{Lanes, Supernodal, convert};
use crate::scaling::{greater, reciprocal_power, scaled, size};
use crate::{BLOCK_COLUMNS, Scales};

impl<T: Scalar<Real: Lanes>> Supernodal<T> {
    /// [`Factors::solve`](crate::Factors::solve) on the host.
    pub(super) fn solve_columns<W: Scalar>(
        &mut self,
        scales: &Scales,
        transposes: bool,
        x: &mut [W],
    ) -> Result<()> {
        /// A block with fewer columns takes longer than they do one by one.
        const FEWEST: usize = 3;
        let n = self.structure.order.len();
        for block in x.chunks_mut(BLOCK_COLUMNS * n) {
            if block.len() >= FEWEST * n {
                self.solve_block::<W, BLOCK_COLUMNS>(scales, transposes, block)?;
            } else {
                for column in block.chunks_mut(n) {
                    self.solve_block::<W, 1>(scales, transposes, column)?;
                }
            }
        }
        Ok(())
    }

    /// Solves for at most `N` columns.
    fn solve_block<W: Scalar, const N: usize>(
        &mut self,
        scales: &Scales,
        transposes: bool,
        x: &mut [W],
    ) -> Result<()> {
        const CACHE_LINE: usize = 64;
        let (team, structure) = (self.space.host_threads(), &*self.structure);
        let n = structure.order.len();
        let len = N * (n + structure.schedule.sum_rows.len());
        let mut room = std::mem::take(&mut self.unknowns);
        if room.len() < len + CACHE_LINE {
            room = alloc::filled(team, len + CACHE_LINE, T::ZERO)?;
        }
        let skipped = room.as_ptr().addr().wrapping_neg() % CACHE_LINE / size_of::<T>();
        let unknowns = room[skipped..][..len].as_chunks_mut::<N>().0;

        let lower = Factor { values: &self.lower[..], exchanges: true };
        let upper = match self.form {
            Form::General => Factor { values: &self.upper[..], exchanges: false },
            _ => lower,
        };
        let [rows, columns] = self.orders();
        let mut sides = [(lower, &scales.rows, rows), (upper, &scales.columns, columns)];
        if transposes {
            sides.reverse();
        }
        let [(forward, before, [order, _]), (backward, after, [_, positions])] = sides;

        // A narrower type has less range, so each column's largest element is brought near 1.
        let mut factors = [1.0; N];
        if size_of::<T>() < size_of::<W>() {
            for (factor, column) in factors.iter_mut().zip(x.chunks(n)) {
                let sizes = column.iter().zip(before).map(|(&x, &scale)| size(x).to_f64() * scale);
                *factor = reciprocal_power::<f64>(sizes.fold(0.0, greater));
            }
        }
        team.for_blocks(&mut unknowns[..n], |first, unknowns| {
            for (row, &old) in unknowns.iter_mut().zip(&order[first..]) {
                for (k, element) in row.iter_mut().enumerate() {
                    let given = x.get(k * n + old as usize).copied().unwrap_or(W::ZERO);
                    *element = convert(scaled(given, [before[old as usize], factors[k]]));
                }
            }
        });
        let (pivots, conjugates) = (&self.pivots[..], self.form.conjugates());
        let shared = Shared::new(unknowns);
        Substitution { structure, forward, pivots, backward, conjugates, x: shared }.run(team);
        for (k, column) in x.chunks_mut(n).enumerate() {
            let unit = factors[k].recip();
            team.for_blocks(column, |first, column| {
                for (old, element) in (first..).zip(column) {
                    let found: W = convert(unknowns[positions[old] as usize][k]);
                    *element = scaled(found, [unit, after[old]]);
                }
            });
        }
        self.unknowns = room;
        Ok(())
    }
}
