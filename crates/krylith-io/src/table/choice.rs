//! Whether a table is a dense matrix, triplets or an edge list.
//!
//! If nothing in the file says so, its numbers decide. A table whose first two columns cannot be
//! indices is dense. One that looks in every way like an edge list is one. All between is refused,
//! with the readings that remain.

use krylith_core::{Result, bail, ensure};

use super::column::Column;
use super::first_row::ensure_no_size_line;
use super::{Options, Table, TableFormat, Wanted};

pub(super) fn choose(table: &Table, options: Options) -> Result<TableFormat> {
    let named = table.roles.ends.map(|ends| ends.format);
    let is_sparse = options.base.is_some() || options.is_undirected;
    // Prose may speak of edges above a table that is no list of them.
    let holds_indices = |k: &usize| table.grid.columns[*k].holds_indices();
    let may_be_edges = table.roles.data.len() > 1 && table.roles.data.iter().any(holds_indices);
    let declared = table.declared.format.filter(|_| may_be_edges || !table.declared.is_prose());
    let format = match options.format.or(declared).or(named) {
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

fn infer(table: &Table, options: Options, is_sparse: bool) -> Result<TableFormat> {
    let Table { grid, roles, .. } = table;
    let rows = grid.rows;
    let width = roles.data.len();
    grid.ensure_numbers(&roles.data)?;
    let &[first, second, ..] = &roles.data[..] else { return Ok(TableFormat::Dense) };
    let ends = [first, second].map(|k| &grid.columns[k]);
    // `1,5` under one name, `1,05`, or any such pair where a vector is wanted.
    let may_be_one_number = grid.separator == b','
        && width == 2
        && grid.names.len() < 2
        && ends[1].is_plain()
        && (options.wanted == Wanted::Vector || grid.names.len() == 1 || ends[1].has_leading_zeros);
    ensure!(
        !may_be_one_number || is_sparse,
        Format,
        "line {}: {} may be two numbers (--format dense or --format edges) or one with a decimal comma (save it with decimal points)",
        grid.first_line,
        grid.first_text
    );
    if options.wanted == Wanted::Vector && !is_sparse {
        return Ok(TableFormat::Dense);
    }
    // An array's columns are numbered, as in `,0,1,2`, and so are those of an adjacency matrix.
    let is_array = first > 0
        && roles
            .data
            .iter()
            .all(|&k| grid.names.get(k).is_some_and(|name| name.parse::<usize>().is_ok()));
    let has_sign = |k: usize| grid.first_cells.get(k).is_some_and(|cell| cell.starts_with('+'));
    let is_marked = has_sign(first) && !has_sign(second);
    if !ends.iter().all(|end| end.holds_indices()) || is_marked || width > 4 {
        return Ok(TableFormat::Dense);
    }
    let extents = ends.map(|end| end.greatest(0));
    if width == 4 && !may_be_complex_triplets(table, extents) || is_array && rows == width {
        return Ok(TableFormat::Dense);
    }
    ensure_no_size_line(table, ends)?;

    let has_zero = ends.iter().any(|end| end.numbers.contains(&0.0));
    let base = if has_zero || options.base.is_some() { "" } else { ", with --base 0 or --base 1" };
    if let Some(reason) = doubt(table, ends, extents, options).filter(|_| !is_sparse || width == 4)
    {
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
    if let Some(&third) = roles.data.get(2) {
        let column = &grid.columns[third];
        let unix_times = 3e8..3e9;
        ensure!(
            !(column.is_plain() && column.numbers.iter().all(|number| unix_times.contains(number))),
            Format,
            "the third column may hold weights (--format edges) or times (add the header source,target,time)"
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
fn doubt(
    table: &Table,
    ends: [&Column; 2],
    extents: [usize; 2],
    options: Options,
) -> Option<&'static str> {
    let grid = &table.grid;
    let width = table.roles.data.len();
    let order = extents[0].max(extents[1]) + 1;
    let has_sizes = grid
        .counts
        .as_ref()
        .is_some_and(|(_, counts)| counts[..] != [grid.rows, width] && counts.len() > 1);
    // Small whole numbers may pass every other test by chance.
    let is_unused = |vertex| ends.iter().all(|end| !end.numbers.contains(&(vertex as f64)));
    Some(match () {
        () if has_sizes => return None,
        () if grid.rows <= width => "it has so few rows",
        () if !ends.iter().any(|end| end.numbers.contains(&0.0)) => "no index in it is 0",
        () if !ends.iter().all(|end| end.is_plain()) => {
            "its whole numbers are written with fractions"
        }
        () if ends.iter().any(|end| is_constant(end)) => "one of its columns is constant",
        () if order > 2 * grid.rows => "most vertices would have no edge",
        () if grid.rows < 32 && (0..order).any(is_unused) => "some vertices would have no edge",
        () if grid.rows > order.saturating_mul(order) => "many edges would be repeated",
        () if grid.names.len() > 1 => {
            "its header does not name a source and a target, or a row and a column"
        }
        () if width == 4 || options.wanted != Wanted::Sparse => {
            "it starts with two columns of whole numbers"
        }
        () => return None,
    })
}
