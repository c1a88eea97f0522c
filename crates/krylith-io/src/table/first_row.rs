//! A first row of whole numbers that may be no data: the numbers of the columns, or the sizes.

use krylith_core::{Result, bail, ensure};

use super::column::Column;
use super::records::BLANKS;
use super::{Options, Table, TableFormat};

/// The first row of a table with no header, if it has only whole numbers.
pub(super) fn counts(table: &Table) -> Option<Vec<usize>> {
    let first = |&k: &usize| table.grid.first_cells.get(k)?.parse().ok();
    table.grid.names.is_empty().then(|| table.roles.data.iter().map(first).collect())?
}

/// The shape that a line of `counts` gives to so many entries, whose greatest indices these are.
pub(super) fn shape_from(
    counts: &[usize],
    entries: usize,
    [row, col]: [usize; 2],
) -> Option<(usize, usize)> {
    let (shape, listed) = match *counts {
        [order, listed] => ((order, order), listed),
        [rows, cols, listed] => ((rows, cols), listed),
        _ => return None,
    };
    (listed == entries && row <= shape.0 && col <= shape.1).then_some(shape)
}

/// Whether the first row numbers the columns from 0, as pandas does with `index=False`. If that or
/// a dense matrix's shape is only likely, it is refused unless the format is given.
pub(super) fn numbers_the_columns(
    table: &Table,
    format: TableFormat,
    options: Options,
) -> Result<bool> {
    let Table { grid, roles, declared, .. } = table;
    let width = roles.data.len();
    let Some(first) =
        counts(table).filter(|_| width > 1 && grid.rows > 1 && declared.format.is_none())
    else {
        return Ok(false);
    };
    let is_dense = format == TableFormat::Dense;
    let columns = |skipped| roles.data[skipped..].iter().map(|&k| &grid.columns[k]);
    let values = || columns(if is_dense { 0 } else { 2 });
    // A program that writes `4.0` in a column would not write a value of that column as `2`.
    let stands_out = values().len() > 0 && values().all(|column| column.plain_cells == 1);
    let is_numbered = first.iter().copied().eq(0..width) && grid.separator != BLANKS;
    if is_numbered && stands_out && values().any(|column| column.has_whole_floats) {
        return Ok(true);
    }
    let counts_on = columns(0).zip(width..).all(|(column, next)| column.numbers[1] == next as f64);
    let what = match is_numbered {
        true if stands_out || !counts_on && (width > 2 || is_dense) => "number the columns",
        false if is_dense && first == [grid.rows - 1, width] => "give the shape",
        _ => return Ok(false),
    };
    let (line, text) = (grid.first_line, &grid.first_text);
    let name = if is_dense { "dense" } else { "edges" };
    ensure!(
        options.format.is_some(),
        Format,
        "line {line}, {text}, may be the first row (--format {name}), or may only {what} (start it with #)"
    );
    Ok(false)
}

/// Refuses a first line that may give the sizes, as in a Matrix Market file that has lost its
/// banner and so its symmetry.
pub(super) fn ensure_no_size_line(table: &Table, ends: [&Column; 2]) -> Result<()> {
    let Table { grid, comments, .. } = table;
    if let Some((line, counts)) = &grid.counts {
        ensure!(
            counts.len() < 3,
            Format,
            "no %%MatrixMarket banner on line {line}, which may give the sizes; add the banner, or give --format triplets if no entry is implied by symmetry"
        );
        return Ok(());
    }
    let Some(counts) = counts(table) else { return Ok(()) };
    let (line, text) = (grid.first_line, &grid.first_text);
    let extents = ends.map(|end| end.greatest(1));
    let fits = grid.rows > 1 && shape_from(&counts, grid.rows - 1, extents).is_some();
    // A file that is cut short has fewer entries than it says.
    let bounds = comments.is_empty() && extents[0] <= counts[0] && extents[1] <= counts[1];
    let readings = "(--format triplets), be an edge (--format edges), or be a row of a dense matrix (--format dense)";
    match counts.len() {
        3 if fits || bounds && counts[2] >= grid.rows => {
            bail!(
                Format,
                "no %%MatrixMarket banner on line {line}, which is {text}; it may give the sizes {readings}"
            )
        }
        2 if fits => bail!(
            Format,
            "line {line}, {text}, may give the counts of vertices and edges {readings}"
        ),
        _ => Ok(()),
    }
}
