//! ndarray's arrays. Of those that are given by value, only one that is whole and in C's or
//! Fortran's order keeps its allocation.

use krylith_core::algorithm::alloc;
use krylith_core::{
    AsMatrix, Element, Error, ErrorKind, HostSpace, Layout, Matrix, MatrixMut, MatrixRef, Result,
    Space, Tensor, Vector, VectorMut, VectorRef, ensure,
};
use ndarray::{
    Array, Array1, Array2, ArrayView1, ArrayView2, ArrayViewMut1, ArrayViewMut2, Dim, Dimension,
    Ix2, ShapeBuilder, StrideShape,
};

use super::strided::{Strided, not_contiguous};
use super::{FromForeign, FromKrylith};

fn elements<T: Element, D: Dimension>(theirs: Array<T, D>) -> Result<(Layout, Vec<T>)> {
    let layout = match (theirs.is_standard_layout(), theirs.t().is_standard_layout()) {
        (true, _) => Layout::RowMajor,
        (_, true) => Layout::ColMajor,
        _ => return Ok((Layout::RowMajor, alloc::collected(theirs.iter().copied())?)),
    };
    // An array that has been sliced still owns all that it had.
    let len = theirs.len();
    let (mut all, first) = theirs.into_raw_vec_and_offset();
    all.drain(..first.unwrap_or(0));
    all.truncate(len);
    Ok((layout, all))
}

fn array<S: Space, T: Element, D: Dimension>(
    extents: D,
    layout: Layout,
    elements: Vector<S, T>,
) -> Result<Array<T, D>> {
    Array::from_shape_vec(extents.set_f(layout == Layout::ColMajor), elements.into_vec()?).map_err(
        |cause| Error::new(ErrorKind::Shape, format!("ndarray refuses the array: {cause}")),
    )
}

impl<S: Space, T: Element> FromForeign<'_, S, Array1<T>> for Vector<S, T> {
    fn from_foreign(space: &S, theirs: Array1<T>) -> Result<Self> {
        Self::from_vec(space, elements(theirs)?.1)
    }
}

impl<S: Space, T: Element> FromForeign<'_, S, Array2<T>> for Matrix<S, T> {
    fn from_foreign(space: &S, theirs: Array2<T>) -> Result<Self> {
        let shape = theirs.dim();
        let (layout, elements) = elements(theirs)?;
        Self::from_vec(space, shape, layout, elements)
    }
}

impl<S: Space, T: Element, const N: usize> FromForeign<'_, S, Array<T, Dim<[usize; N]>>>
    for Tensor<S, T, N>
where
    Dim<[usize; N]>: Dimension,
{
    fn from_foreign(space: &S, theirs: Array<T, Dim<[usize; N]>>) -> Result<Self> {
        let extents = std::array::from_fn(|axis| theirs.shape()[axis]);
        let (layout, elements) = elements(theirs)?;
        Self::from_vector(Vector::from_vec(space, elements)?, extents, layout)
    }
}

impl<S: Space, T: Element> FromKrylith<Vector<S, T>> for Array1<T> {
    fn from_krylith(ours: Vector<S, T>) -> Result<Self> {
        ours.into_vec().map(Self::from_vec)
    }
}

impl<S: Space, T: Element> FromKrylith<Matrix<S, T>> for Array2<T> {
    fn from_krylith(ours: Matrix<S, T>) -> Result<Self> {
        array(Ix2(ours.rows(), ours.cols()), ours.layout(), ours.into_vector())
    }
}

impl<S: Space, T: Element, const N: usize> FromKrylith<Tensor<S, T, N>>
    for Array<T, Dim<[usize; N]>>
where
    Dim<[usize; N]>: Dimension,
{
    fn from_krylith(ours: Tensor<S, T, N>) -> Result<Self> {
        let mut extents = Dim::<[usize; N]>::zeros(N);
        extents.slice_mut().copy_from_slice(&ours.extents());
        array(extents, ours.layout(), ours.into_vector())
    }
}

impl<'a, S: HostSpace, T: Element> FromForeign<'a, S, ArrayView1<'a, T>> for VectorRef<'a, S, T> {
    fn from_foreign(space: &'a S, theirs: ArrayView1<'a, T>) -> Result<Self> {
        Ok(Self::from_slice(space, theirs.to_slice().ok_or_else(not_contiguous)?))
    }
}

impl<'a, S: HostSpace, T: Element> FromForeign<'a, S, ArrayViewMut1<'a, T>>
    for VectorMut<'a, S, T>
{
    fn from_foreign(space: &'a S, theirs: ArrayViewMut1<'a, T>) -> Result<Self> {
        Ok(Self::from_slice(space, theirs.into_slice().ok_or_else(not_contiguous)?))
    }
}

fn strided<T>(a: ArrayView2<'_, T>) -> Strided {
    Strided { shape: a.dim(), strides: (a.strides()[0], a.strides()[1]) }
}

impl<'a, S: HostSpace, T: Element> FromForeign<'a, S, ArrayView2<'a, T>> for MatrixRef<'a, S, T> {
    fn from_foreign(space: &'a S, theirs: ArrayView2<'a, T>) -> Result<Self> {
        // SAFETY: their view borrows its elements.
        unsafe { strided(theirs).borrow(space, theirs.as_ptr()) }
    }
}

impl<'a, S: HostSpace, T: Element> FromForeign<'a, S, ArrayViewMut2<'a, T>>
    for MatrixMut<'a, S, T>
{
    fn from_foreign(space: &'a S, mut theirs: ArrayViewMut2<'a, T>) -> Result<Self> {
        // SAFETY: their view borrows its elements mutably, and is given up.
        unsafe { strided(theirs.view()).borrow_mut(space, theirs.as_mut_ptr()) }
    }
}

impl<'a, S: HostSpace, T: Element> FromKrylith<VectorRef<'a, S, T>> for ArrayView1<'a, T> {
    fn from_krylith(ours: VectorRef<'a, S, T>) -> Result<Self> {
        Ok(ours.as_slice().into())
    }
}

impl<'a, S: HostSpace, T: Element> FromKrylith<VectorMut<'a, S, T>> for ArrayViewMut1<'a, T> {
    fn from_krylith(ours: VectorMut<'a, S, T>) -> Result<Self> {
        Ok(ours.into_slice().into())
    }
}

/// ndarray follows strides even where there are no elements, so an empty view gets its own, which
/// are zero.
fn shape_of<S: HostSpace, T: Element>(ours: MatrixRef<'_, S, T>) -> Result<StrideShape<Ix2>> {
    let Strided { shape: (rows, cols), strides: (down, across) } = Strided::of(ours);
    ensure!(rows.max(cols) <= isize::MAX as usize, Shape, "ndarray has no {rows}×{cols} array");
    Ok(match rows.min(cols) {
        0 => (rows, cols).into(),
        _ => (rows, cols).strides((down as usize, across as usize)),
    })
}

impl<'a, S: HostSpace, T: Element> FromKrylith<MatrixRef<'a, S, T>> for ArrayView2<'a, T> {
    fn from_krylith(ours: MatrixRef<'a, S, T>) -> Result<Self> {
        // SAFETY: our view borrows these elements, on the host.
        Ok(unsafe { Self::from_shape_ptr(shape_of(ours)?, ours.as_ptr()) })
    }
}

impl<'a, S: HostSpace, T: Element> FromKrylith<MatrixMut<'a, S, T>> for ArrayViewMut2<'a, T> {
    fn from_krylith(mut ours: MatrixMut<'a, S, T>) -> Result<Self> {
        // SAFETY: our view borrows these distinct elements mutably, on the host, and is given up.
        Ok(unsafe { Self::from_shape_ptr(shape_of(ours.view())?, ours.as_mut_ptr()) })
    }
}
