//! What a few passes over a square matrix tell of how to solve with it.

use krylith_core::algorithm::{Capabilities, DynSpace, reduce_later};
use krylith_core::kernel::{Crs, Graph, Max, Sum, Team};
use krylith_core::{CrsRef, Index, Real, Result, Scalar, kernel};

use crate::snapshot::is_nearly_hermitian;

const LABEL: &str = "survey";

/// Counts a row whose diagonal entry is zero, one where it is not positive, one that is far from
/// dominant, and one that sums to zero. Also gives the sum of the others' moduli over the diagonal
/// entry's.
#[kernel]
fn survey_row<T: Scalar, I: Index>(
    team: &mut Team,
    a: &Crs<T, I>,
    rounding: T::Real,
) -> ([u64; 4], T::Real) {
    let i = team.index();
    let (columns, values) = (a.columns(i), a.values(i));
    let (diagonal, sum, size) = team.reduce(0..columns.len(), (Sum, Sum, Sum), |k| {
        (if columns[k].to_usize() == i { values[k] } else { T::ZERO }, values[k], values[k].abs())
    });
    let others = (size - diagonal.abs()) / diagonal.abs();
    let zero = T::ZERO.re();
    let flags = [
        (diagonal == T::ZERO) as u64,
        (diagonal.re() <= zero) as u64,
        (others > T::from_f64(1.5).re()) as u64,
        (sum.abs() <= rounding * size) as u64,
    ];
    (flags, if diagonal == T::ZERO { zero } else { others })
}

/// Counts a node whose rows all have the same columns, and at least as many as it has rows.
#[kernel]
fn is_one_node<I: Index>(node: usize, a: &Graph<I>, size: usize) -> u64 {
    let first = a.columns(node * size);
    let mut agree = first.len() > size;
    for r in 1..size {
        let row = a.columns(node * size + r);
        agree &= row.len() == first.len();
        for k in 0..if agree { row.len() } else { 0 } {
            agree &= row[k] == first[k];
        }
    }
    agree as u64
}

pub(super) struct Survey {
    pub(super) is_hermitian: bool,
    pub(super) zero_diagonals: usize,
    pub(super) has_positive_diagonal: bool,
    /// Whether nearly all rows are about diagonally dominant, as those of a diffusion or a flow
    /// are.
    pub(super) is_nearly_dominant: bool,
    /// Whether all are so by a wide margin.
    pub(super) is_very_dominant: bool,
    /// Whether the constants are a null space.
    pub(super) annihilates_constants: bool,
    /// Whether the matrix is on a space such as a GPU.
    pub(super) is_massively_parallel: bool,
}

impl Survey {
    pub(super) fn of<T: Scalar, I: Index>(a: CrsRef<'_, DynSpace, T, I>) -> Result<Self> {
        let n = a.rows() as u64;
        let each = survey_row(a, T::Real::from_f64(16.0) * T::Real::EPSILON).teams_for(a.graph());
        let totals = reduce_later(a.space(), a.rows(), (Sum, Max), each.label(LABEL))?;
        let is_hermitian = is_nearly_hermitian(a)?;
        let ([zero, not_positive, not_dominant, balanced], others) = totals.wait()?;
        Ok(Self {
            is_hermitian,
            zero_diagonals: zero as usize,
            has_positive_diagonal: not_positive == 0,
            is_nearly_dominant: zero == 0 && 20 * not_dominant <= n,
            is_very_dominant: zero == 0 && others.to_f64() <= 0.9,
            annihilates_constants: balanced == n && n > 0,
            is_massively_parallel: a.space().uses_gpu_algorithms(),
        })
    }
}

/// The most neighbouring rows, up to 6, that nearly always have the same columns.
pub(super) fn unknowns_per_node<T: Scalar, I: Index>(
    a: CrsRef<'_, DynSpace, T, I>,
) -> Result<usize> {
    let count_nodes = |size: usize| {
        let each = is_one_node(a.graph(), size).label(LABEL);
        reduce_later(a.space(), a.rows() / size, Sum, each).map(|count| (size, count))
    };
    let sizes = (2..=6).rev().filter(|&size| a.rows().is_multiple_of(size));
    for (size, count) in sizes.map(count_nodes).collect::<Result<Vec<_>>>()? {
        if 4 * count.wait()? >= 3 * (a.rows() / size) as u64 {
            return Ok(size);
        }
    }
    Ok(1)
}
