//! Moves to and from [`sprs`] matrices. On a host space they keep the three arrays where they are,
//! provided that the index types are equally wide: `u32` pairs with `i32`, and `usize` with `i64`.
//!
//! ```
//! use krylith::prelude::*;
//!
//! let theirs = sprs::CsMat::new((2, 2), vec![0, 1, 2], vec![1, 0], vec![2.0, 3.0]);
//! let address = theirs.data().as_ptr();
//! let ours: CrsMatrix<_, f64, i64> = krylith::io::sprs::from_sprs(&Threads::new()?, theirs)?;
//! let back: sprs::CsMat<f64> = krylith::io::sprs::into_sprs(ours)?;
//! assert_eq!(back.data().as_ptr(), address);
//! # Ok::<(), krylith::Error>(())
//! ```

use krylith_core::{
    CrsMatrix, CrsRef, Error, ErrorKind, GraphRef, HostSpace, Index, Result, Scalar, SourceIndex,
    Space, VectorRef, ensure,
};
use sprs::errors::StructureError;
use sprs::{CsMatI, CsMatViewI, SpIndex};

/// Takes over a sprs matrix. One stored by columns is converted first, which copies it.
pub fn from_sprs<S: Space, T: Scalar, I: Index, J: SourceIndex + SpIndex>(
    space: &S,
    matrix: CsMatI<T, J>,
) -> Result<CrsMatrix<S, T, I>> {
    let matrix = matrix.into_csr();
    let shape = matrix.shape();
    let (mut offsets, columns, values) = matrix.into_raw_storage();
    // sprs lets offsets start anywhere.
    let first = offsets.first().copied().unwrap_or_default();
    offsets.iter_mut().for_each(|offset| *offset = *offset - first);
    CrsMatrix::from_parts(space, shape, offsets, columns, values)
}

/// Hands a matrix over to sprs. Its graph is copied if another matrix shares it.
pub fn into_sprs<S: Space, T: Scalar, I: Index, J: SourceIndex + SpIndex>(
    matrix: CrsMatrix<S, T, I>,
) -> Result<CsMatI<T, J>> {
    let convert = |indices: Vec<I>| -> Result<Vec<J>> {
        bytemuck::allocation::try_cast_vec(indices).or_else(|(_, indices): (_, Vec<I>)| {
            let converted: Option<_> =
                indices.iter().map(|i| J::try_from_usize(SourceIndex::to_usize(*i))).collect();
            converted.ok_or_else(|| {
                Error::new(ErrorKind::IndexOverflow, "the indices do not fit sprs's index type")
            })
        })
    };
    let (shape, (graph, values)) = (matrix.shape(), matrix.into_parts());
    let (offsets, columns) = graph.into_parts()?;
    CsMatI::try_new(shape, convert(offsets)?, convert(columns)?, values.into_vec()?)
        .map_err(refused)
}

/// Borrows a whole sprs matrix that is stored by rows.
pub fn borrow_sprs<'a, S: HostSpace, T: Scalar, I: Index, J: SourceIndex + SpIndex>(
    space: &'a S,
    matrix: CsMatViewI<'a, T, J>,
) -> Result<CrsRef<'a, S, T, I>> {
    ensure!(
        matrix.is_csr(),
        InvalidArgument,
        "a sprs matrix stored by columns cannot be borrowed; use `to_csr`"
    );
    let shape = matrix.shape();
    let (offsets, columns, values) = matrix.into_raw_storage();
    CrsRef::new(
        GraphRef::from_slices(space, shape, offsets, columns)?,
        VectorRef::from_slice(space, values),
    )
}

/// Lends a matrix to sprs.
pub fn as_sprs<'a, S: HostSpace, T: Scalar, I: Index + SpIndex>(
    matrix: CrsRef<'a, S, T, I>,
) -> Result<CsMatViewI<'a, T, I>> {
    let (offsets, columns) =
        (matrix.graph().offsets().as_slice(), matrix.graph().columns().as_slice());
    CsMatViewI::try_new(matrix.shape(), offsets, columns, matrix.values().as_slice())
        .map_err(refused)
}

fn refused<A, B, C>((_, _, _, cause): (A, B, C, StructureError)) -> Error {
    Error::new(ErrorKind::IndexOverflow, format!("sprs refuses the matrix: {cause}"))
        .with_source(cause)
}
