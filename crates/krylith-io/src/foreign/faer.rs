//! faer's matrices and columns. It allocates the dense ones in its own way, so those are borrowed
//! or copied.

use faer::sparse::{
    SparseColMat, SparseRowMat, SparseRowMatRef, SymbolicSparseColMat, SymbolicSparseRowMat,
    SymbolicSparseRowMatRef,
};
use faer::{ColMut, ColRef, MatMut, MatRef};
use krylith_core::algorithm::alloc;
use krylith_core::{
    AsMatrix, Base, CcsMatrix, CrsMatrix, CrsRef, Element, GraphRef, HostSpace, Index, Layout,
    Matrix, MatrixMut, MatrixRef, Result, Scalar, SourceIndex, Space, Vector, VectorMut, VectorRef,
    ensure,
};

use super::strided::{Strided, not_contiguous};
use super::{FromForeign, FromKrylith, indices};

/// Rows that are unsorted, or that have room between them, are copied.
impl<S: Space, T: Scalar, I: Index, J: SourceIndex + faer::Index>
    FromForeign<'_, S, SparseRowMat<J, T>> for CrsMatrix<S, T, I>
{
    fn from_foreign(space: &S, theirs: SparseRowMat<J, T>) -> Result<Self> {
        let (pattern, values) = theirs.into_parts();
        let shape = pattern.shape();
        let rows = || (0..pattern.nrows()).map(|i| pattern.row_range(i));
        let columns = pattern.col_idx();
        let offsets = alloc::offsets(rows().map(|row| row.len()))?;
        let is_ours = offsets[shape.0] == values.len()
            && pattern.row_nnz().is_none()
            && rows().all(|row| columns[row].is_sorted_by(|a, b| a < b));
        if is_ours {
            let (_, _, offsets, _, columns) = pattern.into_parts();
            return Self::from_parts(space, shape, offsets, columns, values);
        }
        let columns = alloc::collected(rows().flatten().map(|k| columns[k].to_usize()))?;
        let values = alloc::collected(rows().flatten().map(|k| values[k]))?;
        Self::from_unsorted(space, shape, Base::Zero, &offsets, &columns, &values)
    }
}

/// The same goes for columns.
impl<S: Space, T: Scalar, I: Index, J: SourceIndex + faer::Index>
    FromForeign<'_, S, SparseColMat<J, T>> for CcsMatrix<S, T, I>
{
    fn from_foreign(space: &S, theirs: SparseColMat<J, T>) -> Result<Self> {
        CrsMatrix::from_foreign(space, theirs.into_transpose()).map(Self::from_transposed)
    }
}

/// The matrix's rows must be sorted, with no room between them. Of a matrix that is stored by
/// columns, borrow the `transpose`.
impl<'a, S: HostSpace, T: Scalar, I: Index, J: SourceIndex + faer::Index>
    FromForeign<'a, S, SparseRowMatRef<'a, J, T>> for CrsRef<'a, S, T, I>
{
    fn from_foreign(space: &'a S, theirs: SparseRowMatRef<'a, J, T>) -> Result<Self> {
        let (pattern, values) = theirs.parts();
        ensure!(
            pattern.row_nnz().is_none(),
            InvalidArgument,
            "a faer matrix with room between its rows cannot be borrowed; give it by value"
        );
        let graph =
            GraphRef::from_slices(space, pattern.shape(), pattern.row_ptr(), pattern.col_idx())?;
        Self::new(graph, VectorRef::from_slice(space, values))
    }
}

impl<S: Space, T: Scalar, I: Index, J: SourceIndex + faer::Index> FromKrylith<CrsMatrix<S, T, I>>
    for SparseRowMat<J, T>
{
    fn from_krylith(ours: CrsMatrix<S, T, I>) -> Result<Self> {
        let (rows, cols) = ours.shape();
        let (offsets, columns, values) = indices::arrays(ours)?;
        Ok(Self::new(SymbolicSparseRowMat::new_checked(rows, cols, offsets, None, columns), values))
    }
}

impl<S: Space, T: Scalar, I: Index, J: SourceIndex + faer::Index> FromKrylith<CcsMatrix<S, T, I>>
    for SparseColMat<J, T>
{
    fn from_krylith(ours: CcsMatrix<S, T, I>) -> Result<Self> {
        let (rows, cols) = ours.shape();
        let (offsets, row_indices, values) = indices::arrays(ours.into_transposed())?;
        Ok(Self::new(
            SymbolicSparseColMat::new_checked(rows, cols, offsets, None, row_indices),
            values,
        ))
    }
}

impl<'a, S: HostSpace, T: Scalar, I: Index, J: SourceIndex + faer::Index>
    FromKrylith<CrsRef<'a, S, T, I>> for SparseRowMatRef<'a, J, T>
{
    fn from_krylith(ours: CrsRef<'a, S, T, I>) -> Result<Self> {
        let (rows, cols) = ours.shape();
        let [offsets, columns] = indices::slices(ours.graph())?;
        let pattern = SymbolicSparseRowMatRef::new_checked(rows, cols, offsets, None, columns);
        Ok(Self::new(pattern, ours.values().as_slice()))
    }
}

fn strided<T>(a: MatRef<'_, T>) -> Strided {
    Strided { shape: a.shape(), strides: (a.row_stride(), a.col_stride()) }
}

/// A copy, of any strides.
impl<S: Space, T: Element> FromForeign<'_, S, MatRef<'_, T>> for Matrix<S, T> {
    fn from_foreign(space: &S, theirs: MatRef<'_, T>) -> Result<Self> {
        Self::from_fn(space, theirs.shape(), Layout::ColMajor, |i, j| theirs[(i, j)])
    }
}

/// A copy, of any stride.
impl<S: Space, T: Element> FromForeign<'_, S, ColRef<'_, T>> for Vector<S, T> {
    fn from_foreign(space: &S, theirs: ColRef<'_, T>) -> Result<Self> {
        Self::from_fn(space, theirs.nrows(), |i| theirs[i])
    }
}

impl<'a, S: HostSpace, T: Element> FromForeign<'a, S, MatRef<'a, T>> for MatrixRef<'a, S, T> {
    fn from_foreign(space: &'a S, theirs: MatRef<'a, T>) -> Result<Self> {
        // SAFETY: their view borrows its elements.
        unsafe { strided(theirs).borrow(space, theirs.as_ptr()) }
    }
}

impl<'a, S: HostSpace, T: Element> FromForeign<'a, S, MatMut<'a, T>> for MatrixMut<'a, S, T> {
    fn from_foreign(space: &'a S, theirs: MatMut<'a, T>) -> Result<Self> {
        // SAFETY: their view borrows its elements mutably, and is given up.
        unsafe { strided(theirs.as_ref()).borrow_mut(space, theirs.as_ptr_mut()) }
    }
}

impl<'a, S: HostSpace, T: Element> FromForeign<'a, S, ColRef<'a, T>> for VectorRef<'a, S, T> {
    fn from_foreign(space: &'a S, theirs: ColRef<'a, T>) -> Result<Self> {
        Ok(Self::from_slice(
            space,
            theirs.try_as_col_major().ok_or_else(not_contiguous)?.as_slice(),
        ))
    }
}

impl<'a, S: HostSpace, T: Element> FromForeign<'a, S, ColMut<'a, T>> for VectorMut<'a, S, T> {
    fn from_foreign(space: &'a S, theirs: ColMut<'a, T>) -> Result<Self> {
        let contiguous = theirs.try_as_col_major_mut().ok_or_else(not_contiguous)?;
        Ok(Self::from_slice(space, contiguous.as_slice_mut()))
    }
}

impl<'a, S: HostSpace, T: Element> FromKrylith<MatrixRef<'a, S, T>> for MatRef<'a, T> {
    fn from_krylith(ours: MatrixRef<'a, S, T>) -> Result<Self> {
        let Strided { shape: (rows, cols), strides: (down, across) } = Strided::of(ours);
        // SAFETY: our view borrows these elements, on the host.
        Ok(unsafe { Self::from_raw_parts(ours.as_ptr(), rows, cols, down, across) })
    }
}

impl<'a, S: HostSpace, T: Element> FromKrylith<MatrixMut<'a, S, T>> for MatMut<'a, T> {
    fn from_krylith(mut ours: MatrixMut<'a, S, T>) -> Result<Self> {
        let Strided { shape: (rows, cols), strides: (down, across) } = Strided::of(ours.view());
        // SAFETY: our view borrows these distinct elements mutably, on the host, and is given up.
        Ok(unsafe { Self::from_raw_parts_mut(ours.as_mut_ptr(), rows, cols, down, across) })
    }
}

impl<'a, S: HostSpace, T: Element> FromKrylith<VectorRef<'a, S, T>> for ColRef<'a, T> {
    fn from_krylith(ours: VectorRef<'a, S, T>) -> Result<Self> {
        Ok(Self::from_slice(ours.as_slice()))
    }
}

impl<'a, S: HostSpace, T: Element> FromKrylith<VectorMut<'a, S, T>> for ColMut<'a, T> {
    fn from_krylith(ours: VectorMut<'a, S, T>) -> Result<Self> {
        Ok(Self::from_slice_mut(ours.into_slice()))
    }
}
