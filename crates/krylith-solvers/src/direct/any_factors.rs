//! Finding factors that serve. These are tried in turn, and the first to pass its trial is kept:
//!
//! 1. a vendor's, if the space's policy selects its library;
//! 2. supernodal ones in single precision, if they are large;
//! 3. supernodal ones in the matrix's precision;
//! 4. faer's, with partial pivoting.
//!
//! Once either of the first two has failed, later values do not try it again.

use krylith_core::algorithm::{
    Capabilities, DynSpace, FactorCost, Form, LibraryFactors, Pivots, alloc, edit_on_host,
    edit_on_space, nearest_power_of_two,
};
use krylith_core::{CrsRef, Index, Op, Result, Scalar, VectorMut, bail, sparse};
use krylith_direct::{Factors, Precision, Scales};

use super::estimates::magnitude;
use super::form::form_for;
use super::pivoting::Pivoting;
use super::refinement::Refinement;
use super::supernodal::Supernodal;
use super::trial::Trial;
use super::{Factorisation, matching};

pub(super) struct AnyFactors<T, I> {
    pub(super) factorisation: Factorisation,
    pub(super) space: DynSpace,
    /// If it is present, the next two are not.
    library: Option<LibraryFactors<T, I>>,
    supernodal: Option<Supernodal<T>>,
    /// If it is present, it has the factors.
    pivoting: Option<Pivoting<T>>,
    /// That of the values that were last factorised.
    form: Form,
    scales: Scales,
    refinement: Refinement<T, I>,
    pub(super) may_be_single: bool,
    /// The passes over these factors that refinement has made.
    extra_passes: usize,
    /// A power of two near the largest entry of each row.
    pub(super) row_sizes: Vec<f64>,
    /// Skeel's condition number, once it has been estimated.
    pub(super) condition: Option<f64>,
    /// An element for each row. Estimates work on it.
    pub(super) vector: Vec<T>,
}

/// The multiplications for each entry of the factors, with a complex one as two. The time of a
/// factorisation over that of a solve is proportional to it.
fn intensity<T: Scalar>(cost: FactorCost) -> f64 {
    cost.multiplications / cost.entries * if T::IS_COMPLEX { 2.0 } else { 1.0 }
}

fn analyse_pivoting<T: Scalar, I: Index>(
    factorisation: Factorisation,
    a: CrsRef<'_, DynSpace, T, I>,
) -> Result<Pivoting<T>> {
    let team = a.space().host_threads();
    let transpose = sparse::transpose(a)?;
    let transpose = transpose.view().to_host()?;
    // faer's QR cannot take such a pattern.
    if factorisation == Factorisation::Qr
        && let Some(column) = matching::unmatched_column(team, &transpose)?
    {
        bail!(
            Singular,
            "qr: the matrix is singular, since column {column} and some before it have entries in too few rows; columns start at 0"
        );
    }
    Pivoting::analyse(factorisation, team, &transpose)
}

impl<T: Scalar, I: Index> AnyFactors<T, I> {
    pub(super) fn analyse(
        factorisation: Factorisation,
        a: CrsRef<'_, DynSpace, T, I>,
        order: Option<Vec<u32>>,
    ) -> Result<Self> {
        let (space, team) = (a.space(), a.space().host_threads());
        let form = match factorisation {
            Factorisation::Cholesky => Form::Definite,
            Factorisation::Ldlt => Form::Hermitian,
            _ => Form::General,
        };
        let mut made = Self {
            factorisation,
            space: space.clone(),
            library: None,
            supernodal: None,
            pivoting: None,
            form,
            scales: Scales::new(
                team,
                if factorisation == Factorisation::Qr { 0 } else { a.rows() },
            )?,
            refinement: Refinement::new(space)?,
            may_be_single: !T::IS_SINGLE && !space.uses_gpu_algorithms(),
            extra_passes: 0,
            row_sizes: alloc::filled(team, a.rows(), 0.0)?,
            condition: None,
            vector: alloc::filled(team, a.rows(), T::ZERO)?,
        };
        if factorisation != Factorisation::Qr && order.is_none() {
            made.library =
                LibraryFactors::analyse(a, || Ok(form_for(factorisation, a).unwrap_or(form)))?;
        }
        if made.library.is_none() {
            made.analyse_natively(a, order)?;
        }
        Ok(made)
    }

    /// Analyses for supernodal factors, or for faer's if they are QR or predict less work.
    fn analyse_natively(
        &mut self,
        a: CrsRef<'_, DynSpace, T, I>,
        order: Option<Vec<u32>>,
    ) -> Result<()> {
        /// Analysing for partial pivoting takes as long as about so many multiplications an entry.
        const WORTH_COMPARING: f64 = 3e3;
        let factorisation = self.factorisation;
        let may_choose = cfg!(feature = "faer") && self.form == Form::General && order.is_none();
        let mut supernodal = None;
        if factorisation != Factorisation::Qr {
            let analysed = Supernodal::analyse(self.form, a, &mut self.scales, order);
            supernodal = Some(analysed.map_err(|error| error.within(factorisation))?);
        }
        let may_be_beaten = |made: &Supernodal<T>| {
            may_choose
                && made.is_unsymmetric
                && made.cost.multiplications > WORTH_COMPARING * a.nnz() as f64
        };
        if supernodal.as_ref().is_none_or(may_be_beaten) {
            let analysed = analyse_pivoting(factorisation, a)?;
            supernodal.take_if(|made| analysed.cost().multiplications < made.cost.multiplications);
            self.pivoting = supernodal.is_none().then_some(analysed);
        }
        (self.library, self.supernodal) = (None, supernodal);
        Ok(())
    }

    /// With partial pivoting it is a bound.
    pub(super) fn cost(&self) -> FactorCost {
        let library = self.library.as_ref().map(LibraryFactors::cost);
        let exact = self.supernodal.as_ref().map(|supernodal| supernodal.cost);
        self.pivoting.as_ref().map(Pivoting::cost).or(library).or(exact).unwrap_or_default()
    }

    pub(super) fn provider(&self) -> &'static str {
        let own = if self.pivoting.is_some() { "faer" } else { "native" };
        self.library.as_ref().map_or(own, LibraryFactors::provider)
    }

    pub(super) fn is_mixed_precision(&self) -> bool {
        self.supernodal.as_ref().and_then(Supernodal::precision) == Some(Precision::Single)
    }

    pub(super) fn factorise(&mut self, form: Form, a: CrsRef<'_, DynSpace, T, I>) -> Result<()> {
        let (factorisation, team) = (self.factorisation, a.space().host_threads());
        let host = a.to_host()?;
        team.for_blocks(&mut self.row_sizes, |first, sizes| {
            for (i, size) in (first..).zip(sizes) {
                let entries = host.row(i).values().iter();
                *size = nearest_power_of_two::<T::Real>(
                    entries.copied().map(magnitude).fold(0.0, f64::max),
                );
            }
        });
        (self.form, self.condition, self.extra_passes) = (form, None, 0);
        if self.library.is_some() || self.supernodal.is_some() {
            self.scales.fit(team, form, &host);
        }
        if self.library.is_some() {
            if self.try_library(a)? {
                return Ok(());
            }
            self.analyse_natively(a, None)?;
        }
        if self.try_supernodal(a, host.values()).map_err(|error| error.within(factorisation))? {
            self.pivoting = None;
            return Ok(());
        } else if form == Form::Definite {
            bail!(
                Singular,
                "cholesky: a pivot is not positive, so the matrix is not positive definite; use ldlt"
            );
        }

        let pivoting =
            self.pivoting.take().map_or_else(|| analyse_pivoting(factorisation, a), Ok)?;
        let transpose = sparse::transpose(a)?;
        let transpose = transpose.view().to_host()?;
        self.pivoting.insert(pivoting).factorise(team, &transpose, &self.row_sizes)?;
        match factorisation {
            Factorisation::Qr => self.ensure_independent_columns(&transpose),
            _ => self.ensure_nonzero_pivots(),
        }
    }

    /// Returns whether the library's factors serve.
    fn try_library(&mut self, a: CrsRef<'_, DynSpace, T, I>) -> Result<bool> {
        if self.library.as_ref().is_some_and(|library| library.form() != self.form) {
            self.library = LibraryFactors::analyse(a, || Ok(self.form))?;
        }
        let Some(library) = &mut self.library else { return Ok(false) };
        let Some(pivots) = library.factorise(a)? else { return Ok(false) };
        let mut solve = |transposes, x: VectorMut<'_, DynSpace, T>| library.solve(transposes, x);
        let steps =
            Trial::new(a, &self.scales, &mut self.refinement.room, &mut solve).steps(pivots)?;
        self.refinement.adopt(steps, a)
    }

    /// Returns whether supernodal factors serve. `values` are those of `a`, on the host.
    fn try_supernodal(&mut self, a: CrsRef<'_, DynSpace, T, I>, values: &[T]) -> Result<bool> {
        /// With fewer multiplications for each entry of the factors, the refinement of the first solve
        /// takes longer than single precision saves.
        const WORTH_SINGLE: f64 = 400.0;
        /// Two or three solves, each with a step of refinement for every so many of those
        /// multiplications, take as long as computing the factors again.
        const WORTH_A_STEP: f64 = 50.0;
        /// Rows in more different units would leave too little of single precision's range.
        const MOST_SPREAD: f64 = 1e8;
        let Self {
            space,
            supernodal: Some(supernodal),
            form,
            scales,
            refinement,
            may_be_single,
            ..
        } = self
        else {
            return Ok(false);
        };
        let intensity = intensity::<T>(supernodal.cost);
        let mut attempt = |precision, may_replace| -> Result<_> {
            let factors = supernodal.allocated(space, *form, precision)?;
            let Some(pivots) = factors.factorise(*form, values, scales, may_replace)? else {
                return Ok((false, None));
            };
            let mut solve =
                |transposes, x: VectorMut<'_, DynSpace, T>| factors.solve(scales, transposes, x);
            let trial = Trial::new(a, scales, &mut refinement.room, &mut solve);
            let steps = match precision {
                Precision::Single => {
                    trial.steps_from_single((intensity / WORTH_A_STEP) as usize)?
                }
                Precision::Working => trial.steps(pivots)?,
            };
            Ok((refinement.adopt(steps, a)?, Some(pivots)))
        };
        if *may_be_single
            && intensity >= WORTH_SINGLE
            && scales.spread() <= MOST_SPREAD
            && attempt(Precision::Single, true)?.0
        {
            return Ok(true);
        }
        *may_be_single = false;
        Ok(match attempt(Precision::Working, true)? {
            (true, _) => true,
            (false, Some(Pivots::Definite | Pivots::Unchanged)) => false,
            // The tiny pivots of an ill-conditioned matrix may be right.
            (false, _) => *form != Form::Definite && attempt(Precision::Working, false)?.0,
        })
    }

    /// Whether refining single-precision factors has by now cost as much as computing full ones,
    /// and those fit in memory. Changing then bounds the loss by about two factorisations, however
    /// many solves follow.
    pub(super) fn has_outgrown_single(&self) -> bool {
        /// A pass takes as long as so many multiplications for each entry.
        const PASS: f64 = 20.0;
        let cost = self.cost();
        self.is_mixed_precision()
            && PASS * self.extra_passes as f64 > intensity::<T>(cost)
            && alloc::ensure_available(cost.entries as usize * size_of::<T>()).is_ok()
    }

    /// Replaces a vendor's factors, or single-precision ones, by native ones in full precision.
    pub(super) fn promote(&mut self) -> Result<()> {
        let library = self.library.as_ref().map(LibraryFactors::matrix);
        let Some(kept) = library.or(self.refinement.matrix().filter(|_| self.is_mixed_precision()))
        else {
            return Ok(());
        };
        let a = kept.try_clone()?;
        self.may_be_single = false;
        if self.library.is_some() {
            self.analyse_natively(a.view(), None)?;
        }
        self.factorise(self.form, a.view())
    }

    /// The native factors with their scales, unless they have needed partial pivoting.
    pub(super) fn supernodal(&mut self) -> Option<(&dyn Factors<T>, &Scales)> {
        let factors = self.supernodal.as_mut().filter(|_| self.pivoting.is_none())?.factors()?;
        Some((factors, &self.scales))
    }

    /// Applies `op(A)⁻¹` to each of the columns that `x` holds one after another. For QR, the first
    /// elements of each become the least-squares solution.
    pub(super) fn solve(&mut self, op: Op, x: VectorMut<'_, DynSpace, T>) -> Result<()> {
        // A block takes about one pass for every four columns.
        self.extra_passes += self.refinement.steps * x.len().div_ceil(4 * self.row_sizes.len());
        self.solve_in_steps(op, self.refinement.steps, x)
    }

    /// [`Self::solve`] for the vector, to a few digits.
    pub(super) fn solve_vector(&mut self, op: Op) -> Result<()> {
        if let Some(pivoting) = &mut self.pivoting {
            pivoting.solve(op, &mut self.vector);
            return Ok(());
        }
        let steps = if self.is_mixed_precision() { 0 } else { self.refinement.steps };
        let (space, mut vector) = (self.space.clone(), std::mem::take(&mut self.vector));
        let outcome = edit_on_space(&space, &mut vector, |x| self.solve_in_steps(op, steps, x));
        self.vector = vector;
        outcome
    }

    fn solve_in_steps(
        &mut self,
        op: Op,
        steps: usize,
        x: VectorMut<'_, DynSpace, T>,
    ) -> Result<()> {
        let Self { library, supernodal, pivoting, scales, row_sizes, .. } = self;
        if let Some(pivoting) = pivoting {
            let rows = row_sizes.len();
            return edit_on_host(x, |x| {
                x.chunks_mut(rows).for_each(|column| pivoting.solve(op, column))
            });
        }
        let mut native = supernodal.as_mut().and_then(Supernodal::factors);
        self.refinement.solve((self.form, op), steps, x, &mut |transposes, x| match (
            &mut *library,
            &mut native,
        ) {
            (Some(library), _) => library.solve(transposes, x),
            (None, Some(factors)) => factors.solve(scales, transposes, x),
            (None, None) => bail!(StalePlan, "there are no factors; call `refresh`"),
        })
    }
}
