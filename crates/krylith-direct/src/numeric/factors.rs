//! The arrays of a factorisation, and what is read from them.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, PoisonError};

use krylith_core::algorithm::{Capabilities, DynSpace, Form, Pivots, alloc, edit_on_host};
use krylith_core::{Real, Result, Scalar, VectorMut};

use super::block::Shared;
use super::convert;
use super::factorise::{Factorisation, Room};
use super::pivots::Pivot;
use super::simd::Lanes;
use crate::pattern::Transposed;
use crate::symbolic::inverse;
use crate::{Analysis, Factors, Pattern, Scales, Structure};

/// Factors whose entries have the type `T`. Those of the matrix may have more precision.
pub(crate) struct Supernodal<T: Scalar> {
    pub(crate) space: DynSpace,
    pub(crate) form: Form,
    pattern: Arc<Pattern>,
    /// Present in the general form.
    by_columns: Option<Transposed>,
    pub(crate) structure: Arc<Structure>,
    /// The order of the stored rows and its inverse, if they differ from those of the columns.
    row_order: Option<[Vec<u32>; 2]>,
    pub(crate) lower: Vec<T>,
    /// `Uᵀ`. It is empty unless the form is general.
    pub(crate) upper: Vec<T>,
    pub(crate) pivots: Vec<Pivot<T>>,
    has_replaced: bool,
    rooms: Mutex<Vec<Room<T>>>,
    /// What solves work on.
    pub(super) unknowns: Vec<T>,
}

impl<T: Scalar<Real: Lanes>> Supernodal<T> {
    pub(super) fn new(space: &DynSpace, form: Form, analysis: Analysis) -> Result<Self> {
        let Analysis { pattern, structure } = analysis;
        let (team, n, stored) = (space.host_threads(), pattern.rows(), structure.stored());
        let upper_len = if form == Form::General { stored } else { 0 };
        alloc::ensure_available((stored + upper_len).saturating_mul(size_of::<T>()))?;
        let mut row_order = None;
        if pattern.has_row_order() {
            let stored = structure.order.iter().map(|&row| pattern.stored(row as usize) as u32);
            let order = alloc::collected(stored)?;
            let positions = inverse(&order)?;
            row_order = Some([order, positions]);
        }
        Ok(Self {
            space: space.clone(),
            form,
            by_columns: (form == Form::General).then(|| pattern.transposed()).transpose()?,
            pattern,
            structure,
            row_order,
            lower: alloc::filled(team, stored, T::ZERO)?,
            upper: alloc::filled(team, upper_len, T::ZERO)?,
            pivots: alloc::filled(
                team,
                n,
                Pivot { diagonal: T::ONE, below: T::ZERO, exchange: 0 },
            )?,
            has_replaced: false,
            rooms: Mutex::default(),
            unknowns: Vec::new(),
        })
    }

    /// For the rows and then for the columns: the matrix's number of each one of the factors, and
    /// the inverse of that.
    pub(crate) fn orders(&self) -> [[&[u32]; 2]; 2] {
        let columns = [&self.structure.order[..], &self.structure.positions[..]];
        let rows = self.row_order.as_ref().map(|[order, positions]| [&order[..], &positions[..]]);
        [rows.unwrap_or(columns), columns]
    }

    /// The determinant of each block of `D`. That of a Hermitian 2×2 pivot is negative.
    fn determinants(&self) -> impl Iterator<Item = T> {
        let mut pivots = self.pivots.iter().copied();
        std::iter::from_fn(move || match pivots.next()? {
            single if single.below == T::ZERO => Some(single.diagonal),
            first => Some(first.determinant(pivots.next()?, self.form.conjugates())),
        })
    }

    fn is_definite(&self) -> bool {
        let is_positive = |pivot: &Pivot<T>| pivot.diagonal.re() > T::Real::ZERO;
        let is_like_first = |pivot: &Pivot<T>| {
            pivot.below == T::ZERO && is_positive(pivot) == is_positive(&self.pivots[0])
        };
        self.form.conjugates() && self.pivots.iter().all(is_like_first)
    }
}

impl<T: Scalar<Real: Lanes>, W: Scalar> Factors<W> for Supernodal<T> {
    fn factorise(
        &mut self,
        form: Form,
        values: &[W],
        scales: &Scales,
        may_replace: bool,
    ) -> Result<Option<Pivots>> {
        let team = self.space.host_threads();
        let rooms = self.rooms.get_mut().unwrap_or_else(PoisonError::into_inner);
        while rooms.len() < team.width() {
            rooms.push(Room::new(&self.structure)?);
        }
        self.form = form;
        let factorisation = Factorisation {
            form,
            structure: &self.structure,
            pattern: &self.pattern,
            by_columns: self.by_columns.as_ref(),
            values,
            scales,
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
        Ok(if factorisation.has_failed.into_inner() {
            None
        } else if self.has_replaced {
            Some(Pivots::Replaced)
        } else if self.is_definite() {
            Some(Pivots::Definite)
        } else {
            Some(Pivots::Unchanged)
        })
    }

    fn solve(
        &mut self,
        scales: &Scales,
        transposes: bool,
        x: VectorMut<'_, DynSpace, W>,
    ) -> Result<()> {
        edit_on_host(x, |x| self.solve_columns(scales, transposes, x))?
    }

    fn negative_eigenvalues(&self) -> usize {
        self.determinants().filter(|determinant| determinant.re() < T::Real::ZERO).count()
    }

    fn log_determinant(&self, scales: &Scales) -> Option<(W, f64)> {
        if self.has_replaced {
            return None;
        }
        let scales = scales.rows.iter().chain(&scales.columns);
        let mut logarithm = -scales.map(|scale| scale.ln()).sum::<f64>();
        let mut sign = T::ONE;
        for determinant in self.determinants() {
            logarithm += determinant.abs().to_f64().ln();
            sign *= determinant;
            sign = sign.quotient(T::from_real(sign.abs()));
        }
        let places = self.structure.panels.iter().flat_map(|panel| 0..panel.width);
        let exchanges = places.zip(&self.pivots).filter(|&(k, pivot)| k != pivot.exchange.into());
        let is_odd = self.form == Form::General && exchanges.count() % 2 == 1;
        Some((convert(if is_odd != self.pattern.is_order_odd { -sign } else { sign }), logarithm))
    }
}
