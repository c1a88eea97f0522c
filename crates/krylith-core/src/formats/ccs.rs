//! Compressed column storage.

use std::fmt;

use crate::{
    CrsMatrix, CrsRef, Index, Result, Scalar, SourceIndex, Space, VectorMut, VectorRef, sparse,
};

/// A sparse matrix in compressed column storage, as MATLAB, Julia and the direct solvers have it.
///
/// Its arrays are those of its transpose in row storage. So operations take
/// [`transposed`](Self::transposed) with `Op::Transpose`, and nothing is copied.
///
/// ```
/// use krylith::CcsMatrix;
/// use krylith::prelude::*;
///
/// let space = Serial::new()?;
/// let a: CcsMatrix<_, f64> = CcsMatrix::from_parts(&space, (1, 2), vec![0, 1, 2], vec![0, 0], vec![2.0, 3.0])?;
/// let (x, mut y) = (Vector::filled(&space, 2, 1.0)?, Vector::zeros(&space, 1)?);
/// spmv(1.0, Op::Transpose, &a.transposed(), &x, 0.0, &mut y)?;
/// assert_eq!((y.get(0), a.to_crs()?.get(0, 1)), (Some(5.0), Some(3.0)));
/// # Ok::<(), krylith::Error>(())
/// ```
#[doc(alias("CSC", "CscMatrix", "csc_array"))]
pub struct CcsMatrix<S, T, I = i32>(CrsMatrix<S, T, I>);

impl<S: Space, T: Scalar, I: Index> CcsMatrix<S, T, I> {
    /// Takes over zero-based arrays whose columns are sorted and free of repeats. For others, pass
    /// [`CrsMatrix::from_unsorted`] of the transposed shape to
    /// [`from_transposed`](Self::from_transposed).
    pub fn from_parts<J: SourceIndex>(
        space: &S,
        (rows, cols): (usize, usize),
        offsets: Vec<J>,
        row_indices: Vec<J>,
        values: Vec<T>,
    ) -> Result<Self> {
        let transpose = CrsMatrix::from_parts(space, (cols, rows), offsets, row_indices, values);
        transpose
            .map(Self)
            .map_err(|error| error.within("column storage, read as the rows of its transpose"))
    }

    /// A copy of `a`.
    pub fn from_crs<'a>(a: impl Into<CrsRef<'a, S, T, I>>) -> Result<Self> {
        sparse::transpose(a).map(Self)
    }

    /// A copy in row storage.
    pub fn to_crs(&self) -> Result<CrsMatrix<S, T, I>> {
        sparse::transpose(&self.0)
    }

    /// The transpose of `a`, on the same arrays.
    pub fn from_transposed(a: CrsMatrix<S, T, I>) -> Self {
        Self(a)
    }

    /// The transpose, on the same arrays.
    pub fn into_transposed(self) -> CrsMatrix<S, T, I> {
        self.0
    }

    /// Borrows the transpose.
    pub fn transposed(&self) -> CrsRef<'_, S, T, I> {
        self.0.view()
    }

    /// The space that holds the matrix.
    pub fn space(&self) -> &S {
        self.0.space()
    }

    /// The numbers of rows and columns.
    pub fn shape(&self) -> (usize, usize) {
        (self.0.cols(), self.0.rows())
    }

    /// The number of stored entries.
    pub fn nnz(&self) -> usize {
        self.0.nnz()
    }

    /// Where each column starts, and then where the last one ends.
    pub fn offsets(&self) -> VectorRef<'_, S, I> {
        self.0.graph().offsets()
    }

    /// The row of each entry, column after column.
    pub fn row_indices(&self) -> VectorRef<'_, S, I> {
        self.0.graph().columns()
    }

    /// The values, column after column.
    pub fn values(&self) -> VectorRef<'_, S, T> {
        self.0.values()
    }

    /// The values, mutably.
    pub fn values_mut(&mut self) -> VectorMut<'_, S, T> {
        self.0.values_mut()
    }

    /// A copy on another space.
    pub fn to_space<D: Space>(&self, space: &D) -> Result<CcsMatrix<D, T, I>> {
        self.0.to_space(space).map(CcsMatrix)
    }
}

impl<S: Space, T: Scalar, I: Index> fmt::Debug for CcsMatrix<S, T, I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (rows, cols) = self.shape();
        let nnz = self.nnz();
        let space = self.space().name();
        write!(f, "CcsMatrix<{}, {}>({rows}×{cols}, {nnz} entries, on {space})", T::NAME, I::NAME)
    }
}
