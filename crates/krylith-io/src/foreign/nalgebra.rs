//! nalgebra's matrices and vectors, and nalgebra-sparse's compressed matrices.

use krylith_core::{
    AsMatrix, CcsMatrix, CrsMatrix, CrsRef, Element, Error, ErrorKind, GraphRef, HostSpace, Index,
    Layout, Matrix, MatrixMut, MatrixRef, Result, Scalar, Space, Vector, VectorMut, VectorRef,
};
use nalgebra::{
    DMatrix, DMatrixView, DMatrixViewMut, DVector, DVectorView, DVectorViewMut, Dim, Dyn,
    MatrixView, MatrixViewMut, U1, ViewStorage, ViewStorageMut,
};
use nalgebra_sparse::{CscMatrix, CsrMatrix};

use super::strided::{Strided, not_contiguous};
use super::{FromForeign, FromKrylith, indices};

impl<S: Space, T: Scalar, I: Index> FromForeign<'_, S, CsrMatrix<T>> for CrsMatrix<S, T, I> {
    fn from_foreign(space: &S, theirs: CsrMatrix<T>) -> Result<Self> {
        let shape = (theirs.nrows(), theirs.ncols());
        let (offsets, columns, values) = theirs.disassemble();
        Self::from_parts(space, shape, offsets, columns, values)
    }
}

impl<S: Space, T: Scalar, I: Index> FromForeign<'_, S, CscMatrix<T>> for CcsMatrix<S, T, I> {
    fn from_foreign(space: &S, theirs: CscMatrix<T>) -> Result<Self> {
        CrsMatrix::from_foreign(space, theirs.transpose_as_csr()).map(Self::from_transposed)
    }
}

impl<'a, S: HostSpace, T: Scalar, I: Index> FromForeign<'a, S, &'a CsrMatrix<T>>
    for CrsRef<'a, S, T, I>
{
    fn from_foreign(space: &'a S, theirs: &'a CsrMatrix<T>) -> Result<Self> {
        let shape = (theirs.nrows(), theirs.ncols());
        let (offsets, columns, values) = theirs.csr_data();
        Self::new(
            GraphRef::from_slices(space, shape, offsets, columns)?,
            VectorRef::from_slice(space, values),
        )
    }
}

impl<S: Space, T: Scalar, I: Index> FromKrylith<CrsMatrix<S, T, I>> for CsrMatrix<T> {
    fn from_krylith(ours: CrsMatrix<S, T, I>) -> Result<Self> {
        let (rows, cols) = ours.shape();
        let (offsets, columns, values) = indices::arrays(ours)?;
        Self::try_from_csr_data(rows, cols, offsets, columns, values).map_err(|cause| {
            Error::new(ErrorKind::Structure, format!("nalgebra refuses the matrix: {cause}"))
        })
    }
}

impl<S: Space, T: Scalar, I: Index> FromKrylith<CcsMatrix<S, T, I>> for CscMatrix<T> {
    fn from_krylith(ours: CcsMatrix<S, T, I>) -> Result<Self> {
        CsrMatrix::from_krylith(ours.into_transposed()).map(CsrMatrix::transpose_as_csc)
    }
}

impl<S: Space, T: Element> FromForeign<'_, S, DVector<T>> for Vector<S, T> {
    fn from_foreign(space: &S, theirs: DVector<T>) -> Result<Self> {
        Self::from_vec(space, theirs.data.into())
    }
}

impl<S: Space, T: Element> FromForeign<'_, S, DMatrix<T>> for Matrix<S, T> {
    fn from_foreign(space: &S, theirs: DMatrix<T>) -> Result<Self> {
        Self::from_vec(space, theirs.shape(), Layout::ColMajor, theirs.data.into())
    }
}

impl<S: Space, T: Element> FromKrylith<Vector<S, T>> for DVector<T> {
    fn from_krylith(ours: Vector<S, T>) -> Result<Self> {
        ours.into_vec().map(Self::from_vec)
    }
}

/// A row-major matrix is copied.
impl<S: Space, T: Element> FromKrylith<Matrix<S, T>> for DMatrix<T> {
    fn from_krylith(ours: Matrix<S, T>) -> Result<Self> {
        let (rows, cols) = ours.shape();
        let elements = match ours.layout() {
            Layout::ColMajor => ours.into_vector().into_vec(),
            Layout::RowMajor => ours.to_vec(Layout::ColMajor),
        };
        Ok(Self::from_vec(rows, cols, elements?))
    }
}

fn strided(shape: (usize, usize), (down, across): (usize, usize)) -> Strided {
    Strided { shape, strides: (down as isize, across as isize) }
}

impl<'a, S: HostSpace, T: Element, R: Dim, C: Dim, Down: Dim, Across: Dim>
    FromForeign<'a, S, MatrixView<'a, T, R, C, Down, Across>> for MatrixRef<'a, S, T>
{
    fn from_foreign(space: &'a S, theirs: MatrixView<'a, T, R, C, Down, Across>) -> Result<Self> {
        // SAFETY: their view borrows its elements.
        unsafe { strided(theirs.shape(), theirs.strides()).borrow(space, theirs.as_ptr()) }
    }
}

impl<'a, S: HostSpace, T: Element, R: Dim, C: Dim, Down: Dim, Across: Dim>
    FromForeign<'a, S, MatrixViewMut<'a, T, R, C, Down, Across>> for MatrixMut<'a, S, T>
{
    fn from_foreign(
        space: &'a S,
        mut theirs: MatrixViewMut<'a, T, R, C, Down, Across>,
    ) -> Result<Self> {
        // SAFETY: their view borrows its elements mutably, and is given up.
        unsafe { strided(theirs.shape(), theirs.strides()).borrow_mut(space, theirs.as_mut_ptr()) }
    }
}

impl<'a, S: HostSpace, T: Element, R: Dim, Down: Dim, Across: Dim>
    FromForeign<'a, S, MatrixView<'a, T, R, U1, Down, Across>> for VectorRef<'a, S, T>
{
    fn from_foreign(space: &'a S, theirs: MatrixView<'a, T, R, U1, Down, Across>) -> Result<Self> {
        MatrixRef::from_foreign(space, theirs)?.column(0).map_err(|_| not_contiguous())
    }
}

impl<'a, S: HostSpace, T: Element, R: Dim, Down: Dim, Across: Dim>
    FromForeign<'a, S, MatrixViewMut<'a, T, R, U1, Down, Across>> for VectorMut<'a, S, T>
{
    fn from_foreign(
        space: &'a S,
        mut theirs: MatrixViewMut<'a, T, R, U1, Down, Across>,
    ) -> Result<Self> {
        if theirs.len() > 1 && theirs.strides().0 != 1 {
            return Err(not_contiguous());
        }
        // SAFETY: their view borrows these elements mutably, and is given up.
        unsafe { Self::from_raw_parts(space, theirs.as_mut_ptr(), theirs.len()) }
    }
}

fn dimensions<S: HostSpace, T: Element>(ours: MatrixRef<'_, S, T>) -> [(Dyn, Dyn); 2] {
    let Strided { shape: (rows, cols), strides: (down, across) } = Strided::of(ours);
    [(Dyn(rows), Dyn(cols)), (Dyn(down as usize), Dyn(across as usize))]
}

impl<'a, S: HostSpace, T: Element> FromKrylith<MatrixRef<'a, S, T>>
    for DMatrixView<'a, T, Dyn, Dyn>
{
    fn from_krylith(ours: MatrixRef<'a, S, T>) -> Result<Self> {
        let [shape, strides] = dimensions(ours);
        // SAFETY: our view borrows these elements, on the host.
        Ok(Self::from_data(unsafe { ViewStorage::from_raw_parts(ours.as_ptr(), shape, strides) }))
    }
}

impl<'a, S: HostSpace, T: Element> FromKrylith<MatrixMut<'a, S, T>>
    for DMatrixViewMut<'a, T, Dyn, Dyn>
{
    fn from_krylith(mut ours: MatrixMut<'a, S, T>) -> Result<Self> {
        let [shape, strides] = dimensions(ours.view());
        // SAFETY: our view borrows these distinct elements mutably, on the host, and is given up.
        Ok(Self::from_data(unsafe {
            ViewStorageMut::from_raw_parts(ours.as_mut_ptr(), shape, strides)
        }))
    }
}

impl<'a, S: HostSpace, T: Element> FromKrylith<VectorRef<'a, S, T>> for DVectorView<'a, T> {
    fn from_krylith(ours: VectorRef<'a, S, T>) -> Result<Self> {
        Ok(Self::from_slice(ours.as_slice(), ours.len()))
    }
}

impl<'a, S: HostSpace, T: Element> FromKrylith<VectorMut<'a, S, T>> for DVectorViewMut<'a, T> {
    fn from_krylith(ours: VectorMut<'a, S, T>) -> Result<Self> {
        let len = ours.len();
        Ok(Self::from_slice(ours.into_slice(), len))
    }
}
