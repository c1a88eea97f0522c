//! The order in which a factorisation takes rows and columns.

use krylith_core::algorithm::graphs::find;
use krylith_core::algorithm::graphs::picked;
use krylith_core::algorithm::{Capabilities, alloc};
use krylith_core::kernel::{All, Graph, parallel_reduce};
use krylith_core::{
    AsVector, CrsMatrix, CrsRef, Index, Result, Scalar, Space, Vector, VectorRef, kernel, spadd,
    sparse,
};
use krylith_graph::{
    LargeDiagonal, approximate_minimum_degree, large_diagonal_order, minimum_discarded_fill,
    reverse_cuthill_mckee,
};

/// An order of the unknowns for an incomplete factorisation. All but the first are found on the
/// host.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Reordering {
    /// The matrix's own.
    #[default]
    Natural,
    /// One with a narrow band, for a mesh whose numbering is scattered.
    ReverseCuthillMckee,
    /// One in which exact factors fill in little, for those that keep much of their fill.
    MinimumDegree,
    /// One in which those with no fill leave out little, for anisotropic problems and flows.
    MinimumDiscardedFill,
}

#[kernel]
fn has_diagonal<I: Index>(i: usize, a: &Graph<I>) -> bool {
    find(a.columns(i), i) < a.columns(i).len()
}

/// `None` if it is the caller's matrix itself.
type Rearranged<S, T, I> = Option<CrsMatrix<S, T, I>>;

/// Each list is empty where the order is the matrix's own.
pub(super) struct Order<S, I> {
    pub(super) old_rows: Vector<S, I>,
    pub(super) old_columns: Vector<S, I>,
    pub(super) new_columns: Vector<S, I>,
}

impl<S: Space, I: Index> Order<S, I> {
    /// Also gives the square matrix `a` in that order, with its whole diagonal stored, and scaled
    /// if that is to be large.
    pub(super) fn find<T: Scalar>(
        a: CrsRef<'_, S, T, I>,
        reordering: Reordering,
        wants_large_diagonal: bool,
    ) -> Result<(Self, Rearranged<S, T, I>)> {
        let space = a.space();
        let (exchange, matrix) = match wants_large_diagonal.then(|| LargeDiagonal::new(a)) {
            None if parallel_reduce(
                space,
                a.rows(),
                All,
                has_diagonal(a.graph()).label("check diagonal"),
            )? =>
            {
                (None, None)
            }
            // Adding stored zeros completes the diagonal.
            None => (
                None,
                Some(spadd(
                    T::ONE,
                    a,
                    T::ONE,
                    &sparse::from_diagonal(&Vector::zeros(space, a.rows())?)?,
                )?),
            ),
            Some(Ok(large)) => (Some(large.row_order().try_clone()?), Some(large.apply(a)?)),
            // The scales may be out of range. Any other error comes again.
            Some(Err(_)) => {
                let rows = large_diagonal_order(a)?;
                let exchanged = sparse::permute(a, Some(rows.view()), None)?;
                (Some(rows), Some(exchanged))
            }
        };
        let arranged = matrix.as_ref().map_or(a, CrsMatrix::view);
        let old_columns = match reordering {
            Reordering::Natural => Vector::zeros(space, 0)?,
            Reordering::ReverseCuthillMckee => reverse_cuthill_mckee(arranged.graph())?,
            Reordering::MinimumDegree => approximate_minimum_degree(arranged.graph())?,
            Reordering::MinimumDiscardedFill => minimum_discarded_fill(arranged)?,
        };
        let old_rows = exchange.as_ref().map(Vector::view);
        let both = listed(&old_columns);
        let old_rows = match (old_rows, both) {
            (Some(first), Some(then)) => picked(first, then)?,
            (only, _) => only.unwrap_or(old_columns.view()).try_clone()?,
        };
        let matrix =
            if both.is_some() { Some(sparse::permute(arranged, both, both)?) } else { matrix };
        let mut new_columns = alloc::filled(space.host_threads(), old_columns.len(), I::ZERO)?;
        for (new, old) in old_columns.to_vec()?.into_iter().enumerate() {
            new_columns[old.to_usize()] = I::from_usize(new);
        }
        Ok((
            Self { old_rows, old_columns, new_columns: Vector::from_vec(space, new_columns)? },
            matrix,
        ))
    }
}

/// One of an [`Order`]'s lists, unless it changes nothing.
pub(super) fn listed<S: Space, I: Index>(list: &Vector<S, I>) -> Option<VectorRef<'_, S, I>> {
    (!list.is_empty()).then(|| list.view())
}
