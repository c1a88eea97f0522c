//! Coordinate storage.

use std::fmt;

use super::offer_conversion;
use crate::backend::Operation;
use crate::backend::{FromTriplets, TripletArgs};
use crate::index::ensure_fits;
use crate::kernel::{Segment, Segments, Team, parallel_for};
use crate::sparse::build::gather_sums;
use crate::sparse::select::ensure_within;
use crate::sparse::triplets::{merge_sorted, sorted_order};
use crate::{
    AsVector, AsVectorMut, CrsMatrix, CrsRef, Index, Result, Scalar, Space, Vector, VectorMut,
    VectorRef, ensure, kernel,
};

/// A sparse matrix as triplets on a space, in any order. Those at one position add up.
///
/// ```
/// use krylith::CooMatrix;
/// use krylith::prelude::*;
///
/// let space = Threads::new()?;
/// let (rows, cols) = (Vector::from_slice(&space, &[1, 0, 1])?, Vector::from_slice(&space, &[0, 1, 0])?);
/// let a = CooMatrix::new((2, 2), rows, cols, Vector::from_slice(&space, &[1.0, 2.0, 3.0])?)?;
/// assert_eq!(a.to_crs()?.values().as_slice(), [2.0, 4.0]);
/// # Ok::<(), krylith::Error>(())
/// ```
#[doc(alias("coo_array", "triplets"))]
pub struct CooMatrix<S, T, I = i32> {
    shape: (usize, usize),
    rows: Vector<S, I>,
    cols: Vector<S, I>,
    values: Vector<S, T>,
}

#[kernel]
fn name_row<I: Index>(team: &mut Team, rows: &mut Segment<I>) {
    let row = I::from_usize(team.index());
    team.update(0..rows.len(), rows, |_, own| *own = row);
}

impl<S: Space, T: Scalar, I: Index> CooMatrix<S, T, I> {
    /// Takes over the triplets, and checks on the space that they lie inside `shape`.
    pub fn new(
        shape: (usize, usize),
        rows: Vector<S, I>,
        cols: Vector<S, I>,
        values: Vector<S, T>,
    ) -> Result<Self> {
        let (m, n, len) = (rows.len(), cols.len(), values.len());
        ensure!(
            m == len && n == len,
            Shape,
            "{m} row indices and {n} column indices were given with {len} values"
        );
        ensure_fits::<I>(shape, len)?;
        for (indices, axis) in [(&rows, (shape.0, "rows")), (&cols, (shape.1, "columns"))] {
            values.space().backend().ensure_shares_memory(indices.space().backend(), "triplets")?;
            ensure_within("triplets", indices.view(), axis)?;
        }
        Ok(Self { shape, rows, cols, values })
    }

    /// A copy of `a`'s entries, row after row.
    pub fn from_crs<'a>(a: impl Into<CrsRef<'a, S, T, I>>) -> Result<Self> {
        let a = a.into();
        let space = a.space();
        let shape = a.shape();
        let label = Operation::ToTriplets.name();
        let cols = a.graph().columns().try_clone()?;
        let values = a.values().try_clone()?;
        if let Some(rows) =
            offer_conversion(space, Operation::ToTriplets, a.nnz(), |p| p.row_indices(a.args()))?
        {
            return Self::new(shape, Vector::new(space, rows), cols, values);
        }
        let mut rows = Vector::zeros(space, a.nnz())?;
        parallel_for(
            space,
            a.rows(),
            name_row(Segments::like_rows(a.graph(), &mut rows)?).teams_for(a.graph()).label(label),
        )?;
        Ok(Self { shape, rows, cols, values })
    }

    /// A copy in row storage. Natively the triplets at one position are added in their given order.
    pub fn to_crs(&self) -> Result<CrsMatrix<S, T, I>> {
        let space = self.space();
        let len = self.nnz();
        let indices = [self.rows.view(), self.cols.view()];
        let [rows, columns] = indices.map(|indices| indices.span);
        let triplets =
            TripletArgs { shape: self.shape, rows, columns, values: self.values.view().span };
        let order = match offer_conversion(space, Operation::FromTriplets, len, |p| {
            p.triplets_to_rows(triplets)
        })? {
            Some(FromTriplets::Matrix(made)) => return CrsMatrix::adopt(space, made),
            Some(FromTriplets::Order(order)) => Vector::new(space, order),
            None => sorted_order(indices)?,
        };
        let (graph, firsts) = merge_sorted(self.shape, indices, order.view())?;
        let mut values = Vector::zeros(space, firsts.len() - 1)?;
        // SAFETY: each entry is a run of positions, by all of which `picked` has gathered without a
        // fault.
        unsafe {
            gather_sums(
                (Some(firsts.view().span), order.view().span),
                self.values.view().span,
                &mut values,
            )?
        };
        CrsMatrix::adopt(space, (graph, values.into_buffer()))
    }

    /// The rows, the columns and the values.
    pub fn into_parts(self) -> (Vector<S, I>, Vector<S, I>, Vector<S, T>) {
        (self.rows, self.cols, self.values)
    }

    /// The space that holds the matrix.
    pub fn space(&self) -> &S {
        self.values.space()
    }

    /// The numbers of rows and columns.
    pub fn shape(&self) -> (usize, usize) {
        self.shape
    }

    /// The number of triplets.
    pub fn nnz(&self) -> usize {
        self.values.len()
    }

    /// The row of each triplet.
    pub fn row_indices(&self) -> VectorRef<'_, S, I> {
        self.rows.view()
    }

    /// The column of each triplet.
    pub fn column_indices(&self) -> VectorRef<'_, S, I> {
        self.cols.view()
    }

    /// The value of each triplet.
    pub fn values(&self) -> VectorRef<'_, S, T> {
        self.values.view()
    }

    /// The values, mutably.
    pub fn values_mut(&mut self) -> VectorMut<'_, S, T> {
        self.values.view_mut()
    }

    /// A copy on another space.
    pub fn to_space<D: Space>(&self, space: &D) -> Result<CooMatrix<D, T, I>> {
        let (rows, cols) = (self.rows.to_space(space)?, self.cols.to_space(space)?);
        Ok(CooMatrix { shape: self.shape, rows, cols, values: self.values.to_space(space)? })
    }
}

impl<S: Space, T: Scalar, I: Index> fmt::Debug for CooMatrix<S, T, I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (rows, cols) = self.shape;
        let nnz = self.nnz();
        let space = self.space().name();
        write!(f, "CooMatrix<{}, {}>({rows}×{cols}, {nnz} triplets, on {space})", T::NAME, I::NAME)
    }
}
