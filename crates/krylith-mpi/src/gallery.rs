//! The gallery, generated in place.

use std::hash::{DefaultHasher, Hash, Hasher};

use krylith_core::{Matrix, Result, Scalar, Space};

use crate::{DistributedMatrix, Distribution, Ranks};

fn rows_of(ranks: &Ranks, name: &str) -> Result<Distribution> {
    let (order, unknowns_per_node) = krylith_io::plumbing::gallery_size(name)?;
    let mut hasher = DefaultHasher::new();
    name.hash(&mut hasher);
    ranks.ensure_same("the matrix's name", [hasher.finish() as usize])?;
    Distribution::even_nodes(ranks, order / unknowns_per_node, unknowns_per_node)
}

/// The matrix that [`generate`](krylith_io::generate) gives, of which each rank makes only its own
/// rows. Its nodes are distributed evenly.
pub fn generate<S: Space, T: Scalar>(
    space: &S,
    ranks: &Ranks,
    name: &str,
) -> Result<DistributedMatrix<S, T>> {
    ranks.together(|| {
        let rows = rows_of(ranks, name)?;
        DistributedMatrix::from_rows(
            &rows,
            &rows,
            &krylith_io::plumbing::generate_rows::<S, T, i64>(space, name, rows.own())?,
        )
    })
}

/// This rank's rows of the [near null space](krylith_io::near_null_space) of that matrix.
pub fn near_null_space<S: Space, T: Scalar>(
    space: &S,
    ranks: &Ranks,
    name: &str,
) -> Result<Matrix<S, T>> {
    ranks.together(|| {
        krylith_io::plumbing::near_null_space_rows(space, name, rows_of(ranks, name)?.own())
    })
}
