//! All of a level's coarsening that takes no product of matrices.

use std::ops::Range;

use krylith_core::kernel::{Crs, Sum, Team, parallel_for};
use krylith_core::{
    CrsMatrix, CrsRef, Index, Result, Scalar, Space, Vector, VectorRef, kernel, sparse,
};
use krylith_graph::{Partition, aggregate, aggregate_in_order, aggregate_rows};

use super::options::Settings;
use super::strength::{between_nodes, filtered};
use super::tentative::{Modes, tentative};
use super::{Aggregation, NAME};
use crate::relaxation::invert_diagonal_later;

/// The reciprocal of the diagonal entry, or of the sum of the others if that is larger. No
/// eigenvalue of the weighted matrix then exceeds 2.
#[kernel]
fn cautious_weight<T: Scalar, I: Index>(team: &mut Team, weight: &mut T, a: &Crs<T, I>) {
    let (i, zero) = (team.index(), T::ZERO.re());
    let (columns, values) = (a.columns(i), a.values(i));
    let (diagonal, others) = team.reduce(0..columns.len(), (Sum, Sum), |k| {
        let size = values[k].abs();
        if columns[k].to_usize() == i { (size, zero) } else { (zero, size) }
    });
    let cautious = weight.scale((weight.abs() * diagonal.max(others)).recip());
    *weight = if cautious.is_finite() { cautious } else { T::ZERO };
}

/// Says that a matrix has other ranks' rows around its own. They have a say in which connections
/// are strong, and join no aggregate. There must be one unknown at each node, and one
/// near-null-space vector.
#[expect(missing_debug_implementations, reason = "users never see it")]
pub struct Border<'a, S, T> {
    /// The rows that are this rank's.
    pub own: Range<usize>,
    /// The vector, on all rows.
    pub mode: VectorRef<'a, S, T>,
}

/// The factors of a prolongator `(I − ω·diag(weights)·A)·tentative`.
#[expect(missing_debug_implementations, missing_docs, reason = "users never see it")]
pub struct Aggregated<S, T, I> {
    pub aggregates: Partition<S, I>,
    pub tentative: CrsMatrix<S, T, I>,
    /// What takes the place of `A`, if anything.
    pub strong: Option<CrsMatrix<S, T, I>>,
    pub weights: Vector<S, T>,
    pub omega: T,
}

impl<S: Space, T: Scalar, I: Index> Aggregated<S, T, I> {
    /// `weights` is the diagonal of `D⁻¹`, and `greatest` bounds the eigenvalues of `D⁻¹·A`. It
    /// leaves the next level's vectors in `modes`.
    pub fn new(
        options: &Settings<'_, T>,
        is_hermitian: bool,
        a: CrsRef<'_, S, T, I>,
        (weights, mut greatest): (&Vector<S, T>, f64),
        border: Option<Border<'_, S, T>>,
        modes: &mut Modes<S, T>,
    ) -> Result<Self> {
        let space = a.space();
        let size = modes.unknowns_per_node;
        let threshold = options.threshold.unwrap_or(match (size, is_hermitian) {
            (1, true) => 0.25,
            (1, false) => 0.1,
            _ => 0.0,
        });
        let rule = (threshold, modes.is_positive);
        let mode = border.as_ref().map_or_else(|| modes.only(), |border| Ok(border.mode))?;
        let nodes = (size > 1).then(|| between_nodes(a, weights, size)).transpose()?;
        let strong = match &nodes {
            Some(nodes) => {
                let mut weights = Vector::zeros(space, nodes.rows())?;
                let check = invert_diagonal_later(NAME, nodes.view(), &mut weights)?;
                let strong = filtered(nodes.view(), &weights, rule, mode)?;
                check.wait().map(|_| strong)?
            }
            None => filtered(a, weights, rule, mode)?,
        };
        let links = strong.as_ref().or(nodes.as_ref()).map_or(a, CrsMatrix::view);
        let inner = border
            .map(|Border { own, .. }| sparse::submatrix(links, own.clone(), own))
            .transpose()?;
        let graph = inner.as_ref().map_or(links, CrsMatrix::view).graph();
        let aggregates = match options.aggregation.unwrap_or_else(|| Aggregation::suited_to(space))
        {
            Aggregation::InOrder => aggregate_in_order(graph)?,
            Aggregation::Parallel if is_hermitian => aggregate_rows(graph)?,
            Aggregation::Parallel => aggregate(graph)?,
        };
        // Smoothing along the weak connections too would only fill the next level. One vector alone
        // survives their loss.
        let strong = strong.filter(|_| modes.is_single());
        drop((nodes, inner));
        let tentative = tentative(&aggregates, modes)?;

        let mut weights = weights.try_clone()?;
        if let Some(strong) = &strong {
            let each = cautious_weight(&mut weights, strong).teams_for(strong.graph().view());
            parallel_for(space, a.rows(), each.label(NAME))?;
            greatest = greatest.min(2.0);
        }
        // Theory gives 4/3 for the bound itself. This one has a margin, and with convection a
        // lighter step keeps the coarse matrices more dominant.
        let step = if is_hermitian { 1.5 } else { 1.0 };
        Ok(Self { aggregates, tentative, strong, weights, omega: T::from_f64(step / greatest) })
    }
}
