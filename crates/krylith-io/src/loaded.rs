//! The entries of a file that is read whole, before the caller has chosen their types.

use krylith_core::backend::alloc;
use krylith_core::{Error, ErrorKind, Index, Real, Result, Scalar, Symmetry, bail, ensure};

use crate::header::ensure_meaningful;
use crate::market::entries::Entries;
use crate::{Field, FileFormat, Format, Header};

/// `collect`, for an iterator that may fail or outgrow the memory.
pub(crate) fn collected<P>(items: impl IntoIterator<Item = Result<P>>) -> Result<Vec<P>> {
    let mut all = Vec::new();
    for item in items {
        alloc::reserve(&mut all, 1)?;
        all.push(item?);
    }
    Ok(all)
}

/// Zero-based entries, or for an array only its values, column after column.
#[derive(Default)]
pub(crate) struct Loaded {
    pub(crate) rows: Vec<usize>,
    pub(crate) cols: Vec<usize>,
    /// A pattern has none, and a complex value is two.
    pub(crate) numbers: Vec<f64>,
}

pub(crate) fn numbers_per_value(field: Field) -> usize {
    match field {
        Field::Pattern => 0,
        Field::Real | Field::Integer => 1,
        Field::Complex => 2,
    }
}

/// The row or column of each entry, from offsets that start at `base`. Its memory is that of the `entries`, which must be real.
pub(crate) fn expand_offsets(offsets: &[usize], base: usize, entries: usize) -> Result<Vec<usize>> {
    let is_valid = offsets.is_sorted()
        && offsets.first() == Some(&base)
        && offsets.last() == Some(&(base + entries));
    ensure!(
        is_valid,
        Format,
        "the offsets must rise from {base} to {}, as there are {entries} entries",
        base + entries
    );
    collected(
        offsets
            .windows(2)
            .enumerate()
            .flat_map(|(line, ends)| (ends[0]..ends[1]).map(move |_| Ok(line))),
    )
}

impl Loaded {
    /// Checks the entries against the rest of the header.
    pub(crate) fn sparse(
        self,
        file_format: FileFormat,
        shape: (usize, usize),
        field: Field,
        symmetry: Symmetry,
    ) -> Result<(Header, Self)> {
        let (format, entries, width) =
            (Format::Coordinate, self.rows.len(), numbers_per_value(field));
        ensure_meaningful(format, field, symmetry, shape)?;
        let (cols, values) =
            (self.cols.len(), self.numbers.len().checked_div(width).unwrap_or(entries));
        ensure!(
            (cols, values) == (entries, entries),
            Format,
            "there are {entries} rows, {cols} columns and {values} values"
        );
        if let Some(k) = (0..entries).find(|&k| self.rows[k] >= shape.0 || self.cols[k] >= shape.1)
        {
            bail!(Format, "entry {} lies outside the {}×{} matrix", k + 1, shape.0, shape.1);
        }
        Ok((
            Header {
                file_format,
                format,
                field,
                symmetry,
                shape,
                entries,
                comments: Vec::new(),
                is_vector: false,
            },
            self,
        ))
    }

    /// `numbers` must have the whole array.
    pub(crate) fn dense(
        file_format: FileFormat,
        shape @ (rows, cols): (usize, usize),
        field: Field,
        mut numbers: Vec<f64>,
        is_row_major: bool,
    ) -> Result<(Header, Self)> {
        let (width, symmetry) = (numbers_per_value(field), Symmetry::General);
        if is_row_major && rows > 1 && cols > 1 {
            let source =
                |k: usize| (k / width % rows * cols + k / width / rows) * width + k % width;
            numbers = collected((0..numbers.len()).map(|k| Ok(numbers[source(k)])))?;
        }
        let header = Header {
            file_format,
            format: Format::Array,
            field,
            symmetry,
            shape,
            entries: numbers.len() / width,
            comments: Vec::new(),
            is_vector: false,
        };
        Ok((header, Self { numbers, ..Self::default() }))
    }

    pub(crate) fn into_entries<T: Scalar, I: Index>(
        self,
        header: &Header,
    ) -> Result<Entries<T, I>> {
        let (mut entries, width) =
            (Entries::with_room(header, header.entries)?, numbers_per_value(header.field));
        let narrowed = |number: f64| {
            let value = T::Real::from_f64(number);
            let is_kept = if header.field == Field::Integer {
                value.to_f64() == number
            } else {
                value.is_finite() || !number.is_finite()
            };
            is_kept
                .then_some(value)
                .ok_or_else(|| format!("{number:e} cannot be held in {}", T::NAME))
        };
        let mut accept = |k: usize| {
            let value = match self.numbers[k * width..][..width] {
                [re] => T::from_real(narrowed(re)?),
                [re, im] => T::from_parts(narrowed(re)?, narrowed(im)?),
                _ => T::ONE,
            };
            let [row, col] =
                [&self.rows, &self.cols].map(|indices| indices.get(k).copied().unwrap_or(0));
            entries.accept(header, (row, col, value), usize::MAX)
        };
        (0..header.entries).try_for_each(|k| {
            accept(k).map_err(|problem| {
                Error::new(ErrorKind::Format, format!("entry {}: {problem}", k + 1))
            })
        })?;
        Ok(entries)
    }
}
