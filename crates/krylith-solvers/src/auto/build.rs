//! Making the preconditioner that a candidate names.

use krylith_core::algorithm::DynSpace;
use krylith_core::{CrsRef, Index, MatrixRef, Operator, Result, Scalar, VectorRef};

use super::candidates::Candidate;
use super::rectangular;
use super::survey::{Survey, unknowns_per_node};
use crate::null_space::NullVectors;
use crate::preconditioner::Boxed;
use crate::{
    AmgOptions, Direct, Factorisation, Method, NullSpace, PreconditionerSpec, SinglePrecision,
};

/// What a candidate's preconditioner turned out to be.
pub(super) enum Built<T, I> {
    Identity,
    Approximate(Boxed<DynSpace, T, I>),
    Factors(Box<Direct<DynSpace, T, I>>),
}

impl<T: Scalar, I: Index> Built<T, I> {
    pub(super) fn operator(&self) -> Option<&dyn Operator<DynSpace, T>> {
        match self {
            Self::Identity => None,
            Self::Approximate(preconditioner) => Some(preconditioner),
            Self::Factors(factors) => Some(&**factors),
        }
    }
}

type Ordered<T, I> = (Factorisation, Option<Direct<DynSpace, T, I>>);

pub(super) struct Builder<'b, T, I> {
    pub(super) a: CrsRef<'b, DynSpace, T, I>,
    pub(super) b: VectorRef<'b, DynSpace, T>,
    pub(super) null_space: Option<&'b dyn NullVectors<T>>,
    pub(super) near_null_space: Option<MatrixRef<'b, DynSpace, T>>,
    /// Whether the solver chooses, and so answers for the solution of least norm.
    pub(super) is_choosing: bool,
    /// Factorisations that are ordered and not yet tried, and those that are done with.
    pub(super) ordered: Vec<Ordered<T, I>>,
}

impl<T: Scalar, I: Index> Builder<'_, T, I> {
    /// `None` if the preconditioner is too costly for this candidate, or has been tried. It adds to
    /// `why` what it finds out.
    pub(super) fn build(
        &mut self,
        candidate: &Candidate,
        survey: Option<&Survey>,
        why: &mut String,
    ) -> Result<Option<Built<T, I>>> {
        let a = self.a;
        Ok(Some(Built::Approximate(match (candidate.preconditioner, survey) {
            (PreconditionerSpec::None, _) => return Ok(Some(Built::Identity)),
            (PreconditionerSpec::Direct(factorisation), _) => {
                let factors = self.factorise(factorisation, candidate.budget)?;
                return Ok(factors.map(|factors| Built::Factors(Box::new(factors))));
            }
            (PreconditionerSpec::Jacobi, _) if candidate.method == Method::Lsmr => {
                let scaling = rectangular::column_scaling(a)?;
                if self.is_choosing && !candidate.is_polishing {
                    rectangular::ensure_independent_columns(a, &scaling)?;
                }
                Box::new(scaling)
            }
            (PreconditionerSpec::Amg { cycle, single }, Some(survey)) => {
                let size = unknowns_per_node(a)?;
                if size > 1 {
                    *why += &format!(", and has {size} unknowns at each node");
                }
                if single {
                    let options = AmgOptions::new().cycle(cycle).hermitian(survey.is_hermitian);
                    let options = options.unknowns_per_node(size);
                    Box::new(SinglePrecision::new(a, |a| options.build(a))?)
                } else {
                    let options = AmgOptions::new().cycle(cycle).hermitian(survey.is_hermitian);
                    let has_constants =
                        survey.annihilates_constants && survey.is_hermitian && size == 1;
                    let mut options = options.unknowns_per_node(size);
                    options.settings.may_be_singular =
                        survey.annihilates_constants || self.null_space.is_some();
                    self.multigrid(options, has_constants)?
                }
            }
            (spec, _) => spec.build_erased(a)?,
        })))
    }

    /// Multigrid with the user's vectors. Where none is declared, the constants may be known to be
    /// the null space.
    fn multigrid(
        &self,
        options: AmgOptions<'static, DynSpace, T, I>,
        has_constants: bool,
    ) -> Result<Boxed<DynSpace, T, I>> {
        let constants = has_constants.then(|| NullSpace::constants(&self.b)).transpose()?;
        let mut options = options;
        options.settings.null_space = self.null_space.or(constants.as_ref().map(|ones| ones as _));
        options.settings.near_null_space = self.near_null_space;
        Ok(Box::new(options.build(self.a)?))
    }

    fn factorise(
        &mut self,
        factorisation: Factorisation,
        budget: f64,
    ) -> Result<Option<Direct<DynSpace, T, I>>> {
        let is_wide = self.a.rows() < self.a.cols() && factorisation == Factorisation::Cholesky;
        let known = self.ordered.iter().position(|ordered| ordered.0 == factorisation);
        if known.is_some_and(|place| self.ordered[place].1.is_none())
            || factorisation == Factorisation::Qr && !rectangular::may_be_cheap(self.a, budget)?
        {
            return Ok(None);
        }
        let square = match is_wide.then(|| rectangular::outer_square(self.a, budget)).transpose()? {
            Some(None) => return Ok(None),
            square => square.flatten(),
        };
        let a = square.as_ref().map_or(self.a, |square| square.view());
        let slot = match known {
            Some(place) => &mut self.ordered[place].1,
            None => {
                let slot = &mut self.ordered.push_mut((factorisation, None)).1;
                *slot = Some(Direct::analyse(factorisation, a)?);
                slot
            }
        };
        let Some(mut direct) = slot.take_if(|direct| direct.multiplications() <= budget) else {
            return Ok(None);
        };
        direct.refresh(a)?;
        if is_wide {
            rectangular::ensure_independent_rows(&direct)?;
        }
        Ok(Some(direct))
    }
}
