//! sprs's compressed matrices.

use krylith_core::{
    CrsMatrix, CrsRef, Error, ErrorKind, GraphRef, HostSpace, Index, Result, Scalar, SourceIndex,
    Space, VectorRef, ensure,
};
use sprs::errors::StructureError;
use sprs::{CsMatI, CsMatViewI, SpIndex};

use super::{FromForeign, FromKrylith, indices};

/// One that is stored by columns is converted, which copies it.
impl<S: Space, T: Scalar, I: Index, J: SourceIndex + SpIndex> FromForeign<'_, S, CsMatI<T, J>>
    for CrsMatrix<S, T, I>
{
    fn from_foreign(space: &S, theirs: CsMatI<T, J>) -> Result<Self> {
        let shape = theirs.shape();
        let (mut offsets, columns, values) = theirs.into_csr().into_raw_storage();
        // sprs lets offsets start anywhere.
        let first = offsets.first().copied().unwrap_or_default();
        offsets.iter_mut().for_each(|offset| *offset = *offset - first);
        Self::from_parts(space, shape, offsets, columns, values)
    }
}

/// The view must be of a whole matrix in CSR.
impl<'a, S: HostSpace, T: Scalar, I: Index, J: SourceIndex + SpIndex>
    FromForeign<'a, S, CsMatViewI<'a, T, J>> for CrsRef<'a, S, T, I>
{
    fn from_foreign(space: &'a S, theirs: CsMatViewI<'a, T, J>) -> Result<Self> {
        ensure!(
            theirs.is_csr(),
            InvalidArgument,
            "a sprs matrix stored by columns cannot be borrowed; use `to_csr`"
        );
        let shape = theirs.shape();
        let (offsets, columns, values) = theirs.into_raw_storage();
        let graph = GraphRef::from_slices(space, shape, offsets, columns)?;
        Self::new(graph, VectorRef::from_slice(space, values))
    }
}

impl<S: Space, T: Scalar, I: Index, J: SourceIndex + SpIndex> FromKrylith<CrsMatrix<S, T, I>>
    for CsMatI<T, J>
{
    fn from_krylith(ours: CrsMatrix<S, T, I>) -> Result<Self> {
        let shape = ours.shape();
        let (offsets, columns, values) = indices::arrays(ours)?;
        Self::try_new(shape, offsets, columns, values).map_err(refused)
    }
}

impl<'a, S: HostSpace, T: Scalar, I: Index, J: SourceIndex + SpIndex>
    FromKrylith<CrsRef<'a, S, T, I>> for CsMatViewI<'a, T, J>
{
    fn from_krylith(ours: CrsRef<'a, S, T, I>) -> Result<Self> {
        let [offsets, columns] = indices::slices(ours.graph())?;
        Self::try_new(ours.shape(), offsets, columns, ours.values().as_slice()).map_err(refused)
    }
}

fn refused<A, B, C>((_, _, _, cause): (A, B, C, StructureError)) -> Error {
    Error::new(ErrorKind::IndexOverflow, format!("sprs refuses the matrix: {cause}"))
        .with_source(cause)
}
