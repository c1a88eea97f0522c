//! Whether a table is a dense matrix, triplets or an edge list.
//!
//! If nothing in the file says so, its numbers decide. A table whose first two columns cannot be indices is dense. One that looks in every way
//! like an edge list is one. All between is refused, with the readings that remain.

use krylith_core::{Result, bail, ensure};

use super::grid::{Column, Grid};
use super::{Options, Table, TableFormat, Wanted};

pub(super) fn choose(table: &Table, options: Options) -> Result<TableFormat> {
    let named = table.roles.ends.map(|ends| ends.format);
    let is_sparse = options.base.is_some() || options.is_undirected;
    let format = match options.format.or(table.declared.format).or(named) {
        Some(format) => format,
        None => infer(table, options, is_sparse)?,
    };
    ensure!(
        format != TableFormat::Dense || !is_sparse,
        InvalidArgument,
        "--base and --undirected are for triplets and edges, and this table is a dense matrix"
    );
    Ok(format)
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

/// The first row, if it has only whole numbers.
pub(super) fn first_counts(table: &Table) -> Option<Vec<usize>> {
    let first = |&k: &usize| table.grid.first_cells.get(k)?.parse().ok();
    table
        .roles
        .data
        .iter()
        .map(first)
        .collect::<Option<_>>()
        .filter(|_| table.grid.names.is_empty())
}

pub(super) fn greatest(column: &Column, first_row: usize) -> usize {
    column.indices(first_row).max().unwrap_or(0)
}

fn infer(table: &Table, options: Options, is_sparse: bool) -> Result<TableFormat> {
    let Table { grid, roles, .. } = table;
    let (rows, width) = (grid.rows, roles.data.len());
    grid.ensure_numbers(&roles.data)?;
    let &[first, second, ..] = &roles.data[..] else { return Ok(TableFormat::Dense) };
    let ends = [first, second].map(|k| &grid.columns[k]);
    if options.wanted == Wanted::Vector && !is_sparse {
        let may_be_one_number =
            grid.separator == b',' && width == 2 && grid.names.len() < 2 && ends[1].is_plain();
        ensure!(
            !may_be_one_number,
            Format,
            "line {}: {} may be two numbers (--format dense) or one with a decimal comma; a vector needs decimal points, or semicolons between its cells",
            grid.first_line,
            grid.first_text
        );
        return Ok(TableFormat::Dense);
    }
    // The columns of `,0,1,2` are numbered, as pandas numbers those of an array.
    let is_array = grid.names.len() > 2 && grid.names[first] == "0" && grid.names[second] == "1";
    let has_sign = |k: usize| grid.first_cells.get(k).is_some_and(|cell| cell.starts_with('+'));
    let is_marked = has_sign(first) && !has_sign(second);
    if !ends.iter().all(|end| end.holds_indices()) || is_marked || width > 4 {
        return Ok(TableFormat::Dense);
    }
    let extents = ends.map(|end| greatest(end, 0));
    if width == 4 && !may_be_complex_triplets(table, extents) || is_array && rows == width {
        return Ok(TableFormat::Dense);
    }
    ensure_no_size_line(table, ends)?;

    let has_zero = ends.iter().any(|end| end.numbers.contains(&0.0));
    let base = if has_zero || options.base.is_some() { "" } else { ", with --base 0 or --base 1" };
    if let Some(reason) = doubt(grid, ends, width, options).filter(|_| !is_sparse || width == 4) {
        let kinds = if width == 2 {
            "edges (--format edges"
        } else {
            "triplets or edges (--format triplets or --format edges"
        };
        bail!(
            Format,
            "this table can be read in two ways, since {reason}: as a dense {rows}×{width} matrix (--format dense), or as {rows} {kinds}{base})"
        );
    }
    let has_diagonal = || ends[0].numbers.iter().zip(&ends[1].numbers).any(|(row, col)| row == col);
    let [least, most] = [extents[0].min(extents[1]), extents[0].max(extents[1])];
    if width == 3 && !options.is_undirected && least < most && (2 * least < most || has_diagonal())
    {
        let [row, col] = extents;
        bail!(
            Format,
            "this table can be read in two ways, since its rows end at {row} and its columns at {col}: as the triplets of a matrix that is not square (--format triplets), or as the edges of a square one (--format edges)"
        );
    }
    Ok(TableFormat::Edges)
}

/// Whether four columns look like many positions, each with two numbers that are no counts.
fn may_be_complex_triplets(table: &Table, extents: [usize; 2]) -> bool {
    const LEAST_ROWS: usize = 6;
    let Table { grid, roles, .. } = table;
    let [ends, values] =
        [&roles.data[..2], &roles.data[2..]].map(|pair| [0, 1].map(|k| &grid.columns[pair[k]]));
    let is_fractional = |column: &&Column| {
        column.numbers.iter().any(|number| number.fract() != 0.0) || column.has_whole_floats
    };
    grid.rows >= LEAST_ROWS
        && extents.iter().all(|&extent| extent <= grid.rows)
        && !ends.iter().any(|end| is_constant(end))
        && (values.iter().all(is_fractional)
            || ends.iter().all(|end| end.numbers.iter().all(|&index| index > 0.0))
                && ends.iter().any(|end| end.numbers.is_sorted()))
}

fn is_constant(column: &Column) -> bool {
    column.numbers.windows(2).all(|pair| pair[0] == pair[1])
}

/// Why two columns of indices may still belong to a dense matrix, if they may.
fn doubt(grid: &Grid, ends: [&Column; 2], width: usize, options: Options) -> Option<&'static str> {
    let order = greatest(ends[0], 0).max(greatest(ends[1], 0)) + 1;
    let has_sizes = grid
        .counts
        .as_ref()
        .is_some_and(|(_, counts)| counts[..] != [grid.rows, width] && counts.len() > 1);
    Some(match () {
        () if has_sizes => return None,
        () if grid.rows <= width => "it has so few rows",
        () if width == 4 || options.wanted != Wanted::Sparse => {
            "it starts with two columns of whole numbers"
        }
        () if !ends.iter().any(|end| end.numbers.contains(&0.0)) => "no index in it is 0",
        () if !ends.iter().all(|end| end.is_plain()) => {
            "its whole numbers are written with fractions"
        }
        () if ends.iter().any(|end| is_constant(end)) => "one of its columns is constant",
        () if order > 2 * grid.rows => "most vertices would have no edge",
        () if grid.rows > order.saturating_mul(order) => "many edges would be repeated",
        () => return None,
    })
}

/// Refuses a first line that may give the sizes, as in a Matrix Market file that has lost its banner and so its symmetry.
fn ensure_no_size_line(table: &Table, ends: [&Column; 2]) -> Result<()> {
    let Table { grid, comments, .. } = table;
    if let Some((line, counts)) = &grid.counts {
        ensure!(
            counts.len() < 3,
            Format,
            "no %%MatrixMarket banner on line {line}, which may give the sizes; add the banner, or give --format triplets if no entry is implied by symmetry"
        );
        return Ok(());
    }
    let Some(counts) = first_counts(table) else { return Ok(()) };
    let (line, text, extents) =
        (grid.first_line, &grid.first_text, ends.map(|end| greatest(end, 1)));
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
