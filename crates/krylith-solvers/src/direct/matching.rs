//! Whether a pattern leaves room for independent columns, by augmenting paths with a look ahead
//! (Duff, 1981).

use krylith_core::algorithm::{HostCrs, ThreadTeam, alloc};
use krylith_core::{Index, Result, Scalar};

/// The first column that cannot get a row of its own, if those before it all have one. The rows of
/// `transpose` are the matrix's columns.
pub(super) fn unmatched_column<T: Scalar, I: Index>(
    team: &(dyn ThreadTeam + 'static),
    transpose: &HostCrs<'_, T, I>,
) -> Result<Option<usize>> {
    const NONE: usize = usize::MAX;
    let (n, m) = transpose.shape();
    let (mut owners, mut seen_from) =
        (alloc::filled(team, m, NONE)?, alloc::filled(team, m, NONE)?);
    let rows = |column: usize| transpose.row(column).iter().map(|entry| entry.0);
    // Each column on the path, the row by which it was reached, and the rows that it has yet to
    // try.
    let mut path = Vec::new();
    for start in 0..n {
        let mut next = Some((start, NONE));
        loop {
            if let Some((column, reached_by)) = next {
                alloc::reserve(&mut path, 1)?;
                path.push((column, reached_by, rows(column)));
                if let Some(free) = rows(column).find(|&row| owners[row] == NONE) {
                    path.drain(..).rev().fold(free, |row, (column, reached_by, _)| {
                        owners[row] = column;
                        reached_by
                    });
                    break;
                }
            }
            let Some((_, _, untried)) = path.last_mut() else { return Ok(Some(start)) };
            next = untried
                .find(|&row| std::mem::replace(&mut seen_from[row], start) != start)
                .map(|row| (owners[row], row));
            if next.is_none() {
                path.pop();
            }
        }
    }
    Ok(None)
}
