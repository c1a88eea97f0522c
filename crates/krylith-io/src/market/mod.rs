//! The Matrix Market exchange format (Boisvert, Pozo and Remington, 1996).

pub(crate) mod body;
pub(crate) mod entries;
pub(crate) mod header;
pub(crate) mod writer;

use krylith_core::{Scalar, Symmetry};

/// The longest line that is accepted, in bytes.
const MAX_LINE: usize = 1 << 20;

fn too_long() -> String {
    format!("the line is longer than {MAX_LINE} bytes")
}

/// The entry that a stored one implies across the diagonal. Its zeros are never made negative.
#[inline]
pub(crate) fn mirrored<T: Scalar>(symmetry: Symmetry, value: T) -> T {
    match symmetry {
        Symmetry::SkewSymmetric => T::ZERO - value,
        Symmetry::Hermitian => T::from_parts(value.re(), <T::Real as Scalar>::ZERO - value.im()),
        _ => value,
    }
}

/// Whether a matrix of this symmetry can have `value` on its diagonal.
#[inline]
pub(crate) fn allowed_on_diagonal<T: Scalar>(symmetry: Symmetry, value: T) -> bool {
    match symmetry {
        Symmetry::SkewSymmetric => value == T::ZERO,
        Symmetry::Hermitian => value.im() == Scalar::ZERO,
        _ => true,
    }
}

/// The first row that an array file lists of column `col`.
pub(crate) fn first_listed_row(symmetry: Symmetry, col: usize) -> usize {
    match symmetry {
        Symmetry::General => 0,
        Symmetry::SkewSymmetric => col + 1,
        _ => col,
    }
}

/// The fields of a line, up to any comment.
fn fields(line: &[u8]) -> impl Iterator<Item = &[u8]> {
    line.split(u8::is_ascii_whitespace)
        .filter(|field| !field.is_empty())
        .take_while(|field| field[0] != b'%')
}
