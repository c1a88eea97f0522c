//! The factors on the host: supernodal ones wherever they serve, and otherwise faer's.

use krylith_core::algorithm::{
    Capabilities, DynSpace, ThreadTeam, alloc, asymmetry, nearest_power_of_two,
};
use krylith_core::{CrsRef, Index, Op, Real, Result, Scalar, bail, sparse};
use krylith_direct::{Factors, Form};

use super::estimates::magnitude;
use super::pivoting::Pivoting;
use super::supernodal::Supernodal;
use super::{Factorisation, matching};

pub(super) struct HostFactors<T> {
    pub(super) factorisation: Factorisation,
    pub(super) space: DynSpace,
    supernodal: Option<Supernodal<T>>,
    /// If it is present, it has the factors.
    pivoting: Option<Pivoting<T>>,
    /// A power of two near the largest entry of each row.
    pub(super) row_sizes: Vec<f64>,
    /// Skeel's condition number, once it has been estimated.
    pub(super) condition: Option<f64>,
    /// An element for each row. Solves work on it.
    pub(super) vector: Vec<T>,
}

/// The symmetry that a square matrix has within `tolerance`.
pub(super) fn symmetry<T: Scalar, I: Index>(
    a: CrsRef<'_, DynSpace, T, I>,
    tolerance: f64,
) -> Result<Form> {
    Ok(if asymmetry(a, Op::Adjoint)? <= tolerance {
        Form::Hermitian
    } else if T::IS_COMPLEX && asymmetry(a, Op::Transpose)? <= tolerance {
        Form::Symmetric
    } else {
        Form::General
    })
}

/// The form in which to factorise these values, if the factorisation can take them.
pub(super) fn form_for<T: Scalar, I: Index>(
    factorisation: Factorisation,
    a: CrsRef<'_, DynSpace, T, I>,
) -> Result<Form> {
    if matches!(factorisation, Factorisation::Lu | Factorisation::Qr) {
        return Ok(Form::General);
    }
    match (factorisation, symmetry(a, T::Real::EPSILON.sqrt().to_f64())?) {
        (Factorisation::Cholesky, Form::Hermitian) => Ok(Form::Definite),
        (Factorisation::Cholesky, Form::Symmetric) => {
            bail!(
                InvalidArgument,
                "cholesky: the matrix is complex symmetric and not Hermitian; use ldlt"
            )
        }
        (_, Form::General) => bail!(
            InvalidArgument,
            "{factorisation}: the matrix is not symmetric or Hermitian, or stores only one triangle; use lu"
        ),
        (_, form) => Ok(form),
    }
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

impl<T: Scalar> HostFactors<T> {
    pub(super) fn analyse<I: Index>(
        factorisation: Factorisation,
        a: CrsRef<'_, DynSpace, T, I>,
        order: Option<Vec<u32>>,
    ) -> Result<Self> {
        /// Analysing for partial pivoting takes as long as about so many multiplications an entry.
        const WORTH_COMPARING: f64 = 3e3;
        let team = a.space().host_threads();
        let form = match factorisation {
            Factorisation::Qr => None,
            Factorisation::Cholesky => Some(Form::Definite),
            Factorisation::Ldlt => Some(Form::Hermitian),
            _ => Some(Form::General),
        };
        let may_choose = cfg!(feature = "faer") && form == Some(Form::General) && order.is_none();
        let analysed = form.map(|form| Supernodal::analyse(form, a, order)).transpose();
        let mut supernodal = analysed.map_err(|error| error.within(factorisation))?;
        let may_be_beaten = |made: &Supernodal<T>| {
            may_choose && made.is_unsymmetric && made.cost[1] > WORTH_COMPARING * a.nnz() as f64
        };
        let mut pivoting = None;
        if supernodal.as_ref().is_none_or(may_be_beaten) {
            let analysed = analyse_pivoting(factorisation, a)?;
            supernodal.take_if(|made| analysed.cost()[1] < made.cost[1]);
            pivoting = supernodal.is_none().then_some(analysed);
        }
        Ok(Self {
            factorisation,
            space: a.space().clone(),
            supernodal,
            pivoting,
            row_sizes: alloc::filled(team, a.rows(), 0.0)?,
            condition: None,
            vector: alloc::filled(team, a.rows(), T::ZERO)?,
        })
    }

    /// The entries of the factors and the multiplications, or with partial pivoting the most.
    pub(super) fn cost(&self) -> [f64; 2] {
        let exact = self.supernodal.as_ref().map(|supernodal| supernodal.cost);
        self.pivoting.as_ref().map(Pivoting::cost).or(exact).unwrap_or_default()
    }

    pub(super) fn factorise<I: Index>(
        &mut self,
        form: Form,
        a: CrsRef<'_, DynSpace, T, I>,
    ) -> Result<()> {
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
        self.condition = None;
        if let Some(supernodal) = &mut self.supernodal {
            let outcome = supernodal.factorise(team, form, host.values());
            if outcome.map_err(|error| error.within(factorisation))? {
                self.pivoting = None;
                return Ok(());
            } else if form == Form::Definite {
                bail!(
                    Singular,
                    "cholesky: a pivot is not positive, so the matrix is not positive definite; use ldlt"
                );
            }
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

    /// The factors, unless they have needed partial pivoting.
    pub(super) fn supernodal(&mut self) -> Option<&mut dyn Factors<T>> {
        self.supernodal.as_mut().filter(|_| self.pivoting.is_none())?.factors()
    }

    /// Applies `op(A)⁻¹` to the vector. For QR, its first elements become the least-squares
    /// solution.
    pub(super) fn solve(&mut self, op: Op) {
        let team: &(dyn ThreadTeam + 'static) = self.space.host_threads();
        if let Some(pivoting) = &mut self.pivoting {
            pivoting.solve(op, &mut self.vector);
        } else if let Some(factors) = self.supernodal.as_mut().and_then(Supernodal::factors) {
            factors.solve(team, op, &mut self.vector);
        }
    }
}
