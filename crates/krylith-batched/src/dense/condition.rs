//! The second launch of an LU or a Cholesky factorisation, which estimates the condition of the
//! problems that the first has marked as suspect.
//!
//! It is a kernel of its own so that the factorisations keep their registers.

use krylith_core::{Result, Scalar, Space, kernel};

use crate::algorithms::condition::{factors_of, require_regular};
use crate::algorithms::elements::conclude;
use crate::engine::PACK;
use crate::engine::crew::{Crews, crew_of, sync};
use crate::engine::pack::{any, select};
use crate::engine::panel::{ALL, Band, transposed, unbanded};
use crate::engine::stack::{Stack, panel_of};
use crate::status::{DONE, are_marked_suspect, report, reported};
use crate::{Batch, Statuses};

#[kernel]
fn batched_condition<T: Scalar>(
    item: usize,
    crews: Crews,
    is_cholesky: bool,
    band: Band,
    [a, x, work]: [Stack<T>; 3],
    pivots: Stack<i32>,
    statuses: Stack<u32>,
) {
    let (problem, crew) = crew_of(item, crews);
    // SAFETY: see the parent module.
    unsafe {
        let marked = reported(statuses, problem);
        let suspects = are_marked_suspect(marked);
        if any(suspects) {
            let stored = panel_of(a, problem);
            let a = if band.lower == ALL { stored } else { unbanded(stored, band.lower) };
            let factors = factors_of(crew, is_cholesky, band, a, panel_of(pivots, problem));
            let so_far = select(suspects, [DONE; PACK], marked);
            let vectors = transposed(panel_of(work, problem));
            let codes = require_regular(so_far, suspects, factors, vectors);
            sync(crew);
            report(crew, statuses, problem, conclude(crew, codes, panel_of(x, problem)));
        }
    }
}

/// Which factorisation has made the factors.
pub(super) enum Factorisation<'a, S: Space> {
    Lu { band: Band, pivots: &'a Batch<S, i32> },
    Cholesky { width: usize },
}

/// The work vectors of the estimate.
#[derive(Debug)]
pub(super) struct ConditionEstimator<S: Space, T: Scalar> {
    work: Batch<S, T>,
}

impl<S: Space, T: Scalar> ConditionEstimator<S, T> {
    pub(super) fn new(a: &Batch<S, T>) -> Result<Self> {
        Ok(Self { work: a.companion((2, a.rows()))? })
    }

    /// Turns each suspect status into success or failure. The solution of a problem that fails
    /// becomes NaN.
    pub(super) fn judge(
        &mut self,
        factorisation: Factorisation<'_, S>,
        factors: &Batch<S, T>,
        solutions: Option<&mut Batch<S, T>>,
        statuses: &mut Statuses<S>,
    ) -> Result<()> {
        let (is_cholesky, band, pivots) = match factorisation {
            Factorisation::Lu { band, pivots } => (false, band, pivots.stack()),
            Factorisation::Cholesky { width } => {
                (true, Band { lower: width, upper: width }, factors.absent())
            }
        };
        let x = solutions.map_or(factors.absent(), Batch::stack_mut);
        // Laid out like the factors, a crew's vectors are contiguous.
        let work = Stack { shift: factors.stack().shift, ..self.work.stack_mut() };
        let (operands, codes) = ([factors.stack(), x, work], statuses.codes.stack_mut());
        factors.launch(batched_condition(
            factors.crews(),
            is_cholesky,
            band,
            operands,
            pivots,
            codes,
        ))
    }
}
