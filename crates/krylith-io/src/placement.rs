//! Where a file's values stand in its matrix: the order of an array, and the triangle that a
//! symmetry implies.

use krylith_core::algorithm::alloc;
use krylith_core::{Error, ErrorKind, Index, Result, Scalar, Symmetry, ensure};

use crate::Header;
use crate::market::entries::Entries;
use crate::market::{allowed_on_diagonal, first_listed_row, mirrored};

/// The row and column of each value that an array file lists.
pub(crate) fn array_positions(header: &Header) -> impl Iterator<Item = (usize, usize)> + use<> {
    let ((rows, cols), symmetry) = (header.shape, header.symmetry);
    (0..cols)
        .flat_map(move |col| (first_listed_row(symmetry, col)..rows).map(move |row| (row, col)))
}

/// Gives `place` an array file's next value at its position, and any mirror image.
pub(crate) fn place_array_value<T: Scalar>(
    header: &Header,
    positions: &mut impl Iterator<Item = (usize, usize)>,
    value: T,
    mut place: impl FnMut(usize, usize, T),
) -> Result<()> {
    let symmetry = header.symmetry;
    let (row, col) =
        positions.next().expect("the header's count of entries is that of the positions");
    place(row, col, value);
    if row == col {
        let name = symmetry.name();
        let at = row + 1;
        ensure!(
            allowed_on_diagonal(symmetry, value),
            Format,
            "a {name} matrix cannot have {value} at ({at},{at})"
        );
    } else if symmetry != Symmetry::General {
        place(col, row, mirrored(symmetry, value));
    }
    Ok(())
}

/// Refuses a symmetric file that lists an entry and its mirror image: mirroring would double them.
pub(crate) fn ensure_one_triangle<T, I: Index>(
    symmetry: Symmetry,
    pieces: &[Entries<T, I>],
) -> Result<()> {
    if !(0..2).all(|triangle| pieces.iter().any(|piece| piece.triangles[triangle])) {
        return Ok(());
    }
    let off_diagonal = || {
        let positions = pieces
            .iter()
            .flat_map(|piece| piece.rows.iter().copied().zip(piece.cols.iter().copied()));
        // Every second one is a mirror image.
        positions.filter(|(row, col)| row != col).step_by(2)
    };
    let mut lower = alloc::with_capacity(off_diagonal().filter(|(row, col)| row > col).count())?;
    lower.extend(off_diagonal().filter(|(row, col)| row > col));
    lower.sort_unstable();
    if let Some((row, col)) =
        off_diagonal().find(|&(row, col)| row < col && lower.binary_search(&(col, row)).is_ok())
    {
        return Err(both_triangles(symmetry, row.to_usize(), col.to_usize()));
    }
    Ok(())
}

/// The error for a file that lists this zero-based position above the diagonal, and its mirror
/// image.
pub fn both_triangles(symmetry: Symmetry, row: usize, col: usize) -> Error {
    let name = symmetry.name();
    let (i, j) = (row + 1, col + 1);
    let problem = format!(
        "this {name} file lists both ({j},{i}) and ({i},{j}); if it holds the whole matrix, its banner should say general"
    );
    Error::new(ErrorKind::Format, problem)
}
