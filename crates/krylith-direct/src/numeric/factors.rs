//! The arrays of a factorisation, and what is read from them.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, PoisonError};

use krylith_core::algorithm::alloc;
use krylith_core::{Real, Result, Scalar};

use super::block::Shared;
use super::factorise::{Factorisation, Room};
use super::pivots::Pivot;
use super::simd::Lanes;
use super::substitute::{Factor, Substitution};
use crate::pattern::Transposed;
use crate::scaling::Scales;
use crate::{Form, Pattern, Structure, Team};

/// Factors of the scaled matrix, with no refinement.
pub(super) struct Supernodal<T: Scalar> {
    pub(super) form: Form,
    pub(super) pattern: Arc<Pattern>,
    /// Present in the general form.
    pub(super) by_columns: Option<Transposed>,
    structure: Structure,
    pub(super) scales: Scales<T::Real>,
    lower: Vec<T>,
    upper: Vec<T>,
    pivots: Vec<Pivot<T>>,
    /// Whether a tiny pivot has been replaced by a larger one.
    pub(super) has_replaced: bool,
    rooms: Mutex<Vec<Room<T>>>,
    permuted: Vec<T>,
}

impl<T: Scalar<Real: Lanes>> Supernodal<T> {
    pub(super) fn new(
        team: &Team,
        form: Form,
        pattern: Arc<Pattern>,
        structure: Structure,
    ) -> Result<Self> {
        let (n, stored) = (pattern.rows(), structure.stored());
        let upper_len = if form == Form::General { stored } else { 0 };
        alloc::ensure_available((stored + upper_len).saturating_mul(size_of::<T>()))?;
        Ok(Self {
            form,
            by_columns: (form == Form::General).then(|| pattern.transposed()).transpose()?,
            pattern,
            scales: Scales::new(team, n)?,
            lower: alloc::filled(team, stored, T::ZERO)?,
            upper: alloc::filled(team, upper_len, T::ZERO)?,
            pivots: alloc::filled(
                team,
                n,
                Pivot { diagonal: T::ONE, below: T::ZERO, exchange: 0 },
            )?,
            has_replaced: false,
            rooms: Mutex::default(),
            permuted: alloc::filled(team, n + structure.schedule.sum_rows.len(), T::ZERO)?,
            structure,
        })
    }

    /// Returns whether every diagonal block has factors.
    pub(super) fn factorise(
        &mut self,
        team: &Team,
        values: &[T],
        may_replace: bool,
    ) -> Result<bool> {
        let rooms = self.rooms.get_mut().unwrap_or_else(PoisonError::into_inner);
        while rooms.len() < team.width() {
            rooms.push(Room::new(&self.structure)?);
        }
        self.scales.fit(team, self.form, &self.pattern, values);
        let factorisation = Factorisation {
            form: self.form,
            structure: &self.structure,
            pattern: &self.pattern,
            by_columns: self.by_columns.as_ref(),
            values,
            scales: &self.scales,
            lower: Shared::new(&mut self.lower),
            upper: Shared::new(&mut self.upper),
            pivots: Shared::new(&mut self.pivots),
            rooms: &self.rooms,
            may_replace,
            has_replaced: AtomicBool::new(false),
            has_failed: AtomicBool::new(false),
        };
        factorisation.run(team);
        self.has_replaced = factorisation.has_replaced.into_inner();
        Ok(!factorisation.has_failed.into_inner())
    }

    /// Replaces `x` by `A⁻¹·x`, or by `A⁻ᵀ·x` for the general form if it `transposes`.
    pub(super) fn solve(&mut self, team: &Team, transposes: bool, x: &mut [T]) {
        let Structure { order, positions, .. } = &self.structure;
        let lower = Factor { values: &self.lower[..], exchanges: true };
        let is_general = self.form == Form::General;
        let upper =
            if is_general { Factor { values: &self.upper[..], exchanges: false } } else { lower };
        let mut sides = [(lower, &self.scales.rows), (upper, &self.scales.columns)];
        if transposes {
            sides.reverse();
        }
        let [(forward, before), (backward, after)] = sides;
        let conjugates = self.form.conjugates();
        team.for_blocks(&mut self.permuted[..x.len()], |first, permuted| {
            for (element, &old) in permuted.iter_mut().zip(&order[first..]) {
                *element = x[old as usize].scale(before[old as usize]);
            }
        });
        let (structure, pivots) = (&self.structure, &self.pivots[..]);
        let unknowns = Shared::new(&mut self.permuted);
        Substitution { structure, forward, pivots, backward, conjugates, x: unknowns }.run(team);
        team.for_blocks(x, |first, x| {
            for (old, element) in (first..).zip(x) {
                *element = self.permuted[positions[old] as usize].scale(after[old]);
            }
        });
    }

    /// The determinant of each block of `D`. That of a Hermitian 2×2 pivot is negative.
    fn determinants(&self) -> impl Iterator<Item = T> {
        let mut pivots = self.pivots.iter().copied();
        std::iter::from_fn(move || match pivots.next()? {
            single if single.below == T::ZERO => Some(single.diagonal),
            first => Some(first.determinant(pivots.next()?, self.form.conjugates())),
        })
    }

    /// Whether the pivots show a definite matrix, whose factors are stable whatever their order.
    pub(super) fn is_definite(&self) -> bool {
        let is_positive = |pivot: &Pivot<T>| pivot.diagonal.re() > T::Real::ZERO;
        let is_like_first = |pivot: &Pivot<T>| {
            pivot.below == T::ZERO && is_positive(pivot) == is_positive(&self.pivots[0])
        };
        self.form.conjugates() && !self.has_replaced && self.pivots.iter().all(is_like_first)
    }

    pub(super) fn negative_eigenvalues(&self) -> usize {
        self.determinants().filter(|determinant| determinant.re() < T::Real::ZERO).count()
    }

    pub(super) fn log_determinant(&self) -> (T, f64) {
        let scales = self.scales.rows.iter().chain(&self.scales.columns);
        let mut logarithm = -scales.map(|scale| scale.to_f64().ln()).sum::<f64>();
        let mut sign = T::ONE;
        for determinant in self.determinants() {
            logarithm += determinant.abs().to_f64().ln();
            sign *= determinant;
            sign = sign.quotient(T::from_real(sign.abs()));
        }
        let places = self.structure.panels.iter().flat_map(|panel| 0..panel.width);
        let exchanges = places.zip(&self.pivots).filter(|&(k, pivot)| k != pivot.exchange.into());
        let is_odd = self.form == Form::General && exchanges.count() % 2 == 1;
        (if is_odd != self.pattern.is_order_odd { -sign } else { sign }, logarithm)
    }
}
