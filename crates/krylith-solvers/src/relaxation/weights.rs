//! The reciprocals of a diagonal, and what the same pass tells of the matrix.

use krylith_core::algorithm::{Pending, reduce_later};
use krylith_core::kernel::{All, Crs, Max, Min, Sum, Team};
use krylith_core::{CrsRef, Index, Real, Result, Scalar, Space, Vector, ensure, kernel};

/// Returns the row if it is unusable, the sum of its moduli over its diagonal entry's, and whether
/// that entry is positive.
#[kernel]
fn invert_diagonal_entry<T: Scalar, I: Index>(
    team: &mut Team,
    weight: &mut T,
    a: &Crs<T, I>,
) -> (usize, T::Real, bool) {
    let i = team.index();
    let (columns, values) = (a.columns(i), a.values(i));
    let (diagonal, sum) = team.reduce(0..columns.len(), (Sum, Sum), |k| {
        (if columns[k].to_usize() == i { values[k] } else { T::ZERO }, values[k].abs())
    });
    *weight = T::ONE.quotient(diagonal);
    let radius = sum * weight.abs();
    (if radius.is_finite() { usize::MAX } else { i }, radius, diagonal.re() > T::ZERO.re())
}

/// What a matrix's rows tell of its spectrum.
#[derive(Clone, Copy, Debug)]
pub struct DiagonalSummary {
    /// Gershgorin's bound on the eigenvalues of `D⁻¹·A`.
    pub bound: f64,
    /// True if every diagonal entry is positive.
    pub is_positive: bool,
}

/// Sets `weights` to the reciprocals of a square matrix's diagonal.
pub fn invert_diagonal<S: Space, T: Scalar, I: Index>(
    name: &'static str,
    a: CrsRef<'_, S, T, I>,
    weights: &mut Vector<S, T>,
) -> Result<DiagonalSummary> {
    invert_diagonal_later(name, a, weights)?.wait()
}

/// [`invert_diagonal`], which does not wait for a GPU.
pub(crate) fn invert_diagonal_later<'a, S: Space, T: Scalar, I: Index>(
    name: &'static str,
    a: CrsRef<'a, S, T, I>,
    weights: &mut Vector<S, T>,
) -> Result<Pending<'a, DiagonalSummary>> {
    let each = invert_diagonal_entry(weights, a).teams_for(a.graph()).label(name);
    let totals = reduce_later(a.space(), a.rows(), (Min, Max, All), each)?;
    totals.and_then(move |(row, bound, is_positive)| {
        ensure!(
            row == usize::MAX,
            Singular,
            "{name}: row {row} has an entry that is not finite, or a diagonal entry that is absent or zero; rows start at 0"
        );
        Ok(DiagonalSummary { bound: bound.to_f64().max(1.0), is_positive })
    })
}
