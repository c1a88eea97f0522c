//! A table as triplets or as an edge list.

use krylith_core::algorithm::alloc::{self, collected};
use krylith_core::{Result, Symmetry, bail, ensure};

use super::cell::DecimalMark;
use super::column::Column;
use super::comments::Direction;
use super::dense::append;
use super::first_row::{self, numbers_the_columns, shape_from};
use super::{Options, Table, TableFormat, format_error};
use crate::loaded::{Loaded, numbers_per_value};
use crate::{Field, FileFormat, Header};

/// Where a table's entries are.
struct Layout {
    ends: [usize; 2],
    /// None for a pattern, one column, or the columns of the real and the imaginary parts.
    values: Vec<usize>,
    /// 1 if the first row gives the sizes.
    first_row: usize,
    /// The shape, if the file gives it.
    shape: Option<(usize, usize)>,
}

impl Layout {
    fn find(table: &Table, format: TableFormat, options: Options) -> Result<Self> {
        let Table { grid, roles, declared, .. } = table;
        let ends = match (roles.ends, &roles.data[..]) {
            (Some(ends), _) => ends.columns,
            (None, &[first, second, ..])
                if first == 0 || !grid.names.is_empty() || declared.format.is_none() =>
            {
                [first, second]
            }
            _ => {
                grid.ensure_numbers(&[0])?;
                bail!(
                    Format,
                    "triplets and edges need two columns of indices, and this table has one column; for a vector, give --format dense"
                )
            }
        };
        let mut values = roles.values(ends);
        if let Some(parts) = roles.parts(&roles.data) {
            values = parts.into();
        } else if declared.source == Some("KONECT")
            || grid.names.is_empty() && format == TableFormat::Edges
        {
            // Any later column is a time.
            values.truncate(usize::from(!declared.is_unweighted));
        } else if values.len() > if grid.names.is_empty() { 2 } else { 1 } {
            let titles: Vec<_> = values.iter().take(4).map(|&k| grid.title(k)).collect();
            bail!(
                Format,
                "the values may be in {}; name just one of them \"value\" or \"weight\"",
                titles.join(" or ")
            );
        }
        grid.ensure_numbers(&ends).map_err(|error| {
            format_error(format!("{error}; indices and vertices must be numbers"))
        })?;
        grid.ensure_numbers(&values)?;
        ends.iter().try_for_each(|&end| grid.ensure_indices(end))?;

        let extents = |first_row| ends.map(|end| grid.columns[end].greatest(first_row));
        let may_start_with_sizes = options.format == Some(TableFormat::Triplets)
            && declared.format.is_none()
            && grid.rows > 1;
        let in_first_row = first_row::counts(table)
            .filter(|_| may_start_with_sizes)
            .and_then(|counts| shape_from(&counts, grid.rows - 1, extents(1)));
        let (first_row, shape) = match &grid.counts {
            Some((line, counts)) => {
                let Some(shape) = shape_from(counts, grid.rows, extents(0)) else {
                    let first = grid.first_line;
                    let width = grid.first_cells.len();
                    bail!(
                        Format,
                        "line {first}: the count of cells is {width}, and {} on line {line}, which does not give this table's sizes",
                        counts.len()
                    )
                };
                (0, Some(shape))
            }
            None if in_first_row.is_some() => (1, in_first_row),
            // Octave's shape of a dense matrix is not that of the triplets in it.
            None => (
                usize::from(numbers_the_columns(table, format, options)?),
                declared.shape.filter(|_| declared.format != Some(TableFormat::Dense)),
            ),
        };
        Ok(Self { ends, values, first_row, shape })
    }

    /// The index of the first row and column.
    fn base(&self, table: &Table, options: Options, [row, col]: [usize; 2]) -> Result<usize> {
        let Table { grid, declared, .. } = table;
        let zero = self
            .ends
            .iter()
            .find(|&&end| grid.columns[end].numbers[self.first_row..].contains(&0.0));
        let reaches_size = self.shape.is_some_and(|(rows, cols)| row == rows || col == cols)
            || declared.vertices == Some(row.max(col));
        // SNAP's vertices are identifiers, which may be far more than their count.
        let has_identifiers = declared.vertices.is_some_and(|count| count < row.max(col));
        match (options.base.or(declared.base), zero) {
            (Some(1), Some(&end)) => {
                bail!(Format, "{} has an index 0, but the indices count from 1", grid.title(end))
            }
            (Some(base), _) => Ok(base),
            (None, None) if reaches_size => Ok(1),
            (None, None) if !has_identifiers => bail!(
                Format,
                "no index in this table is 0, so they may count from 1 (--base 1), or from 0 with an empty first row and column (--base 0)"
            ),
            (None, _) => Ok(0),
        }
    }
}

/// Octave lists only the diagonal of a diagonal matrix.
fn diagonal(table: &Table, shape: (usize, usize)) -> Result<(Header, Loaded)> {
    let grid = &table.grid;
    let mut numbers = Vec::new();
    grid.ensure_numbers(&[0])?;
    let field =
        if grid.columns[0].imaginary_parts.is_empty() { Field::Real } else { Field::Complex };
    append(&mut numbers, &grid.columns[0], None, field, 0)?;
    let loaded = Loaded { rows: collected(0..grid.rows)?, cols: collected(0..grid.rows)?, numbers };
    let (header, loaded) = loaded.sparse(FileFormat::Triplets, shape, field, Symmetry::General)?;
    Ok((Header { reading: Some("a diagonal matrix, by Octave".into()), ..header }, loaded))
}

/// Moves every edge into the lower triangle. Where it is listed in both directions, the two must
/// have the same weight, and one is dropped.
fn fold(loaded: &mut Loaded, field: Field, direction: Direction, base: usize) -> Result<()> {
    let Loaded { rows, cols, numbers } = loaded;
    let width = numbers_per_value(field);
    let is_upper = collected(rows.iter().zip(&*cols).map(|(row, col)| row < col))?;
    let has_lower = rows.iter().zip(&*cols).any(|(row, col)| row > col);
    for (row, col) in rows.iter_mut().zip(&mut *cols) {
        (*row, *col) = (*row.max(col), *row.min(col));
    }
    if direction == Direction::Multigraph || !has_lower || !is_upper.contains(&true) {
        return Ok(());
    }
    let mut order = collected((0..rows.len()).map(|k| (rows[k], cols[k], is_upper[k], k)))?;
    order.sort_unstable();
    let mut is_kept = collected(std::iter::repeat_n(true, rows.len()))?;
    for edge in order.chunk_by(|a, b| (a.0, a.1) == (b.0, b.1)) {
        let (lower, upper) = edge.split_at(edge.partition_point(|entry| !entry.2));
        let weight = |entries: &[(usize, usize, bool, usize)]| {
            [0, 1].map(|part| {
                entries
                    .iter()
                    .filter(|_| part < width)
                    .map(|entry| numbers[entry.3 * width + part])
                    .sum::<f64>()
            })
        };
        if !(lower.is_empty() || upper.is_empty()) {
            let (i, j) = (edge[0].0 + base, edge[0].1 + base);
            ensure!(
                weight(lower) == weight(upper),
                Format,
                "the graph is undirected, but the edges from {i} to {j} and from {j} to {i} have different weights"
            );
            upper.iter().for_each(|entry| is_kept[entry.3] = false);
        }
    }
    for indices in [rows, cols] {
        let mut flags = is_kept.iter();
        indices.retain(|_| flags.next() == Some(&true));
    }
    let mut places = 0..;
    numbers.retain(|_| places.next().is_some_and(|place| is_kept[place / width]));
    Ok(())
}

/// The rows that a column such as Gephi's `Type` calls undirected. Any other row must be called
/// directed, or nothing.
fn undirected_rows(table: &Table) -> Result<&[usize]> {
    let Some(k) = table.roles.direction else { return Ok(&[]) };
    let Column { undirected_rows, directed_cells, empty_cells, .. } = &table.grid.columns[k];
    ensure!(
        undirected_rows.len() + directed_cells + empty_cells == table.grid.rows,
        Format,
        "{} gives the edges' directions, but has a cell that is neither Directed nor Undirected",
        table.grid.title(k)
    );
    Ok(undirected_rows)
}

/// Adds the mirror images of these edges.
fn mirror_some(loaded: &mut Loaded, field: Field, edges: &[usize]) -> Result<()> {
    let Loaded { rows, cols, numbers } = loaded;
    let width = numbers_per_value(field);
    let marked = collected(edges.iter().copied().filter(|&k| rows[k] != cols[k]))?;
    alloc::reserve(rows, marked.len()).and(alloc::reserve(cols, marked.len()))?;
    alloc::reserve(numbers, marked.len() * width)?;
    for k in marked {
        rows.push(cols[k]);
        cols.push(rows[k]);
        numbers.extend_from_within(k * width..(k + 1) * width);
    }
    Ok(())
}

/// Refuses a file that has lost some of the lines that its comments declare.
fn ensure_complete(table: &Table) -> Result<()> {
    let found = table.grid.rows;
    let is_exact = table.declared.is_octave();
    match table.declared.lines {
        Some(lines) if found < lines || is_exact && found > lines => bail!(
            Format,
            "the comments declare {lines} entries, and the table has {found}; if that is meant, give --format"
        ),
        _ => Ok(()),
    }
}

pub(super) fn load(
    table: &Table,
    format: TableFormat,
    options: Options,
) -> Result<(Header, Loaded)> {
    let Table { grid, roles, declared, .. } = table;
    if options.format.is_none() {
        ensure_complete(table)?;
    }
    if let Some(shape) = declared.shape.filter(|_| declared.is_diagonal) {
        return diagonal(table, shape);
    }
    let layout = Layout::find(table, format, options)?;
    let Layout { ends, first_row, .. } = layout;
    let extents = ends.map(|end| grid.columns[end].greatest(first_row));
    let base = layout.base(table, options, extents)?;
    let [rows, cols] =
        ends.map(|end| collected(grid.columns[end].indices(first_row).map(|index| index - base)));
    let mut loaded = Loaded { rows: rows?, cols: cols?, numbers: Vec::new() };
    let values: Vec<_> = layout.values.iter().map(|&k| &grid.columns[k]).collect();
    let field = match values[..] {
        [] => Field::Pattern,
        [value] if value.imaginary_parts.is_empty() => Field::Real,
        _ => Field::Complex,
    };
    if let Some(value) = values.first() {
        append(&mut loaded.numbers, value, values.get(1).copied(), field, first_row)?;
    }

    let marks = undirected_rows(table)?;
    let is_undirected = options.is_undirected || !marks.is_empty() && marks.len() == grid.rows;
    let direction = match declared.direction {
        Direction::Directed if is_undirected => Direction::Undirected,
        direction => direction,
    };
    let (symmetry, how) = if direction != Direction::Directed {
        fold(&mut loaded, field, direction, base)?;
        (Symmetry::Symmetric, "undirected ")
    } else if !marks.is_empty() {
        mirror_some(&mut loaded, field, marks)?;
        (Symmetry::General, "directed and undirected ")
    } else {
        (Symmetry::General, if format == TableFormat::Edges { "directed " } else { "" })
    };

    let [m, n] = extents.map(|extent| (extent + 1).saturating_sub(base));
    let order = m.max(n).max(declared.vertices.unwrap_or(0));
    let is_square = format == TableFormat::Edges || symmetry != Symmetry::General;
    let shape = layout.shape.unwrap_or(if is_square { (order, order) } else { (m, n) });
    let (file_format, kind) = match format {
        TableFormat::Edges => (FileFormat::EdgeList, "edges"),
        _ => (FileFormat::Triplets, "triplets"),
    };
    let titles = |columns: &[usize]| {
        columns.iter().map(|&k| grid.title(k)).collect::<Vec<_>>().join(" and ")
    };
    let reading = format!(
        "{how}{kind} in {}, counting from {base}, with {}{}{}{}",
        titles(&ends),
        if values.is_empty() {
            "no values".into()
        } else {
            format!("values in {}", titles(&layout.values))
        },
        if grid.decimal_mark == DecimalMark::Comma { ", with decimal commas" } else { "" },
        declared.source.map_or_else(String::new, |source| format!(", as declared by {source}")),
        table.left_out(|k| ends.contains(&k)
            || layout.values.contains(&k)
            || roles.direction == Some(k))
    );
    let (header, loaded) = loaded.sparse(file_format, shape, field, symmetry)?;
    Ok((Header { reading: Some(reading), ..header }, loaded))
}
