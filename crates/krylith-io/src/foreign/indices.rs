//! Our index arrays, in another crate's type.

use krylith_core::algorithm::alloc;
use krylith_core::{CrsMatrix, Index, Result, Scalar, SourceIndex, Space, ensure};

/// Refuses a shape or a count of entries that `J` cannot hold as a signed number, as faer and sprs
/// need.
pub(super) fn ensure_holds<J: SourceIndex>(
    (rows, cols): (usize, usize),
    entries: usize,
) -> Result<()> {
    let largest = rows.max(cols).max(entries);
    let bits = 8 * size_of::<J>();
    ensure!(
        (largest as u128) < 1 << (bits - 1),
        IndexOverflow,
        "a {rows}×{cols} matrix of {entries} entries does not fit {bits}-bit indices"
    );
    Ok(())
}

/// A matrix's offsets, columns and values on the host.
pub(super) fn arrays<S: Space, T: Scalar, I: Index, J: SourceIndex>(
    a: CrsMatrix<S, T, I>,
) -> Result<(Vec<J>, Vec<J>, Vec<T>)> {
    ensure_holds::<J>(a.shape(), a.nnz())?;
    let retyped = |index: I| match size_of::<J>() {
        4 => bytemuck::cast(index.to_usize() as u32),
        _ => bytemuck::cast(index.to_usize() as u64),
    };
    let converted = |indices: Vec<I>| {
        bytemuck::allocation::try_cast_vec(indices)
            .or_else(|(_, indices)| alloc::collected(indices.into_iter().map(retyped)))
    };
    let (graph, values) = a.into_parts();
    let (offsets, columns) = graph.into_parts()?;
    Ok((converted(offsets)?, converted(columns)?, values.into_vec()?))
}

/// A borrowed matrix's offsets and columns.
#[cfg(any(feature = "faer", feature = "sprs"))]
pub(super) fn slices<'a, S: krylith_core::HostSpace, I: Index, J: SourceIndex>(
    graph: krylith_core::GraphRef<'a, S, I>,
) -> Result<[&'a [J]; 2]> {
    ensure!(
        size_of::<I>() == size_of::<J>(),
        InvalidArgument,
        "{} indices cannot be borrowed as {}, which has another width",
        I::NAME,
        std::any::type_name::<J>()
    );
    Ok([graph.offsets(), graph.columns()].map(|indices| bytemuck::cast_slice(indices.as_slice())))
}
