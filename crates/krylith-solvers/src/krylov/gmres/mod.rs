//! Restarted GMRES (Saad and Schultz, 1986), preconditioned on the right, so that it minimises the
//! residual of the system itself. When the preconditioner varies, it keeps each preconditioned
//! vector (Saad, 1993).
//!
//! The basis does not depend on the small problem, and `x` changes only at the end of a cycle. So a
//! device builds several vectors at a time, the host then works through their columns, and any past
//! the last iteration are ignored.

mod basis;
mod least_squares;

use krylith_core::algorithm::DynSpace;
use krylith_core::{AsVectorMut, Reason, Result, Scalar, Vector, blas1};

use self::basis::GramSchmidt;
use self::least_squares::LeastSquares;
use super::{Cycle, Ending};
use crate::method::WorkVectors;

/// The most vectors that a device builds ahead.
const MAX_BATCH: usize = 8;

/// What GMRES keeps between cycles, beside its basis.
pub(super) struct State<T> {
    /// The preconditioned basis vectors.
    preconditioned: WorkVectors<T>,
    gram_schmidt: GramSchmidt<T>,
    least_squares: LeastSquares<T>,
}

impl<T: Scalar> Default for State<T> {
    fn default() -> Self {
        let (gram_schmidt, least_squares) = Default::default();
        Self { preconditioned: WorkVectors::new(), gram_schmidt, least_squares }
    }
}

pub(super) fn cycle<T: Scalar>(
    mut cycle: Cycle<'_, T>,
    r: &mut Vector<DynSpace, T>,
    vectors: &mut WorkVectors<T>,
    State { preconditioned, gram_schmidt, least_squares }: &mut State<T>,
    is_flexible: bool,
) -> Result<Ending> {
    let restart = cycle.settings.restart;
    let flexible = cycle.preconditioner.is_some_and(|m| is_flexible || !m.is_linear());
    let mut norm = blas1::norm2(r)?;
    least_squares.reset(norm);

    // `r` holds the next basis vector, before it is normalised.
    let mut built = 0;
    let mut failure = None;
    'cycle: while built < restart {
        let steps = if cycle.runs_ahead { cycle.monitor.forecast().min(MAX_BATCH) } else { 1 };
        let sizes = built + 1..=restart.min(built + steps);
        built = *sizes.end();
        gram_schmidt.begin(sizes.clone(), norm, cycle.runs_ahead.then(|| r.space()))?;
        for size in sizes.clone() {
            let basis = vectors.first(size, r)?;
            gram_schmidt.normalise(r, &mut basis[size - 1])?;
            let kept = if flexible { size } else { usize::from(cycle.preconditioner.is_some()) };
            let z =
                cycle.precondition(&basis[size - 1], preconditioned.first(kept, r)?.last_mut())?;
            cycle.a.operator().apply(z, r.view_mut())?;
            gram_schmidt.orthogonalise(basis, r)?;
        }
        gram_schmidt.settle()?;
        for size in sizes {
            let column;
            (column, norm) = gram_schmidt.column(size);
            match least_squares.push(column, norm) {
                Ok(estimate) if cycle.goes_on_after(&[T::from_real(estimate)])? => continue,
                Ok(_) => {}
                Err(reason) => failure = Some(reason),
            }
            break 'cycle;
        }
    }

    let y = least_squares.solve();
    if y.iter().any(|y| !y.is_finite()) {
        return Ok(Some(Reason::NotFinite));
    }
    if y.is_empty() {
        return Ok(failure);
    }
    // Summing the correction apart from `x` rounds `x` once, not once for each vector.
    let directions =
        if flexible { preconditioned.first(y.len(), r)? } else { vectors.first(y.len(), r)? };
    blas1::fill(T::ZERO, r)?;
    blas1::axpys(y, directions, r)?;
    let kept = usize::from(cycle.preconditioner.is_some() && !flexible);
    let correction = cycle.precondition(r, preconditioned.first(kept, r)?.last_mut())?;
    blas1::axpy(T::from_f64(cycle.scale), &correction, &mut cycle.x)?;
    Ok(failure)
}
