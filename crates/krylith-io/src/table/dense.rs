//! A table as a dense matrix or a vector.

use krylith_core::algorithm::alloc;
use krylith_core::{Result, bail, ensure};

use super::cell::DecimalMark;
use super::column::Column;
use super::first_row::numbers_the_columns;
use super::{Options, Table, TableFormat, Wanted};
use crate::loaded::Loaded;
use crate::{Field, FileFormat, Header, Storage};

/// The numbers of the rows from `first_row` on: real ones, or pairs of parts. The imaginary parts
/// may have a column of their own.
pub(super) fn append(
    numbers: &mut Vec<f64>,
    column: &Column,
    imaginary: Option<&Column>,
    field: Field,
    first_row: usize,
) -> Result<()> {
    let real_parts = &column.numbers[first_row..];
    if field == Field::Real {
        return alloc::reserve(numbers, real_parts.len())
            .map(|()| numbers.extend_from_slice(real_parts));
    }
    alloc::reserve(numbers, 2 * real_parts.len())?;
    let imaginary_parts = imaginary.map_or(&column.imaginary_parts, |column| &column.numbers);
    let imaginary_part = |row: usize| imaginary_parts.get(row).copied().unwrap_or(0.0);
    numbers.extend(
        real_parts.iter().zip(first_row..).flat_map(|(&re, row)| [re, imaginary_part(row)]),
    );
    Ok(())
}

/// Refuses a table that lacks a row or a column, has one too many, or has its rows out of order.
fn ensure_whole(table: &Table, options: Options, (rows, cols): (usize, usize)) -> Result<()> {
    let Table { grid, roles, declared, .. } = table;
    if let Some(line) =
        grid.gap.filter(|_| grid.columns.iter().filter(|column| !column.is_blank()).count() == 1)
    {
        bail!(Format, "line {line}: a value is missing, or this line should be removed");
    }
    if let Some((line, counts)) = &grid.counts {
        ensure!(
            counts[..] == [rows, cols] || counts[..] == [rows] && (rows == cols || cols == 1),
            Format,
            "line {}: the count of cells is {}, and {} on line {line}",
            grid.first_line,
            grid.first_cells.len(),
            counts.len()
        );
    }
    if let Some((m, n)) = declared.shape.filter(|_| options.format.is_none()) {
        ensure!(
            (m, n) == (rows, cols),
            Format,
            "the comments declare a {m}×{n} matrix, and the table is {rows}×{cols}"
        );
    }
    if options.format.is_some() {
        return Ok(());
    }
    ensure!(
        !roles.may_have_index || options.wanted == Wanted::Vector,
        Format,
        "the first column counts the rows, so it may be part of the matrix (--format dense), or an index (name it \"index\" in a header)"
    );
    if let Some(position) = roles.position.filter(|&k| grid.columns[k].counts_from().is_none()) {
        bail!(
            Format,
            "{} does not count up from 0 or 1, so it may give each row's place (sort the rows, and list all) or only a label (--format dense)",
            grid.title(position)
        );
    }
    Ok(())
}

pub(super) fn load(table: &Table, options: Options) -> Result<(Header, Loaded)> {
    let Table { grid, roles, .. } = table;
    let mut columns = &roles.data[..];
    grid.ensure_numbers(columns)?;
    // With no header, an empty column between others may stand for zeros. Tabs are also doubled to
    // align columns.
    if grid.names.is_empty() && grid.separator != b'\t' {
        grid.ensure_numbers(&alloc::collected(columns[0]..columns[columns.len() - 1])?)?;
    }
    // A vector of several rows has only one column, so another that counts the rows is an index.
    let is_index = |k: usize| {
        grid.columns[k]
            .counts_from()
            .is_some_and(|first| first == 0 || grid.separator != b',' || grid.rows > 9)
    };
    if let &[index, _] = columns
        && options.wanted == Wanted::Vector
        && grid.rows > 1
        && is_index(index)
    {
        columns = &columns[1..];
    }
    let parts = roles.parts(columns).filter(|_| columns.len() == 2);
    let first_row =
        usize::from(columns.len() > 1 && numbers_the_columns(table, TableFormat::Dense, options)?);
    let shape = (grid.rows - first_row, if parts.is_some() { 1 } else { columns.len() });
    ensure_whole(table, options, shape)?;

    let is_complex =
        parts.is_some() || columns.iter().any(|&k| !grid.columns[k].imaginary_parts.is_empty());
    let field = if is_complex { Field::Complex } else { Field::Real };
    let mut numbers = alloc::with_capacity(shape.0 * shape.1)?;
    match parts {
        Some([re, im]) => {
            append(&mut numbers, &grid.columns[re], Some(&grid.columns[im]), field, 0)?
        }
        None => columns
            .iter()
            .try_for_each(|&k| append(&mut numbers, &grid.columns[k], None, field, first_row))?,
    }
    let reading = format!(
        "a dense matrix from line {}{}{}",
        grid.first_line + first_row,
        if grid.decimal_mark == DecimalMark::Comma { ", with decimal commas" } else { "" },
        table.left_out(|k| columns.binary_search(&k).is_ok())
    );
    let file_format = if shape.1 == 1 { FileFormat::Column } else { FileFormat::DenseTable };
    let header = Header::general(file_format, Storage::Dense, field, shape, shape.0 * shape.1);
    Ok((Header { reading: Some(reading), ..header }, Loaded { numbers, ..Loaded::default() }))
}
