//! The entries of a file of any format but Matrix Market, before the caller has chosen their types.

use krylith_core::algorithm::alloc::collected;
use krylith_core::{Error, ErrorKind, Index, Real, Result, Scalar, Symmetry, bail, ensure};

use crate::header::ensure_meaningful;
use crate::market::entries::Entries;
use crate::{Field, FileFormat, Header, Storage};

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

/// The row or column of each entry, from offsets that start at `base`. Its memory is that of the
/// `entries`, which must be real.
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
            .flat_map(|(line, ends)| (ends[0]..ends[1]).map(move |_| line)),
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
        let storage = Storage::Sparse;
        let entries = self.rows.len();
        let width = numbers_per_value(field);
        ensure_meaningful(storage, field, symmetry, shape)?;
        let cols = self.cols.len();
        let values = self.numbers.len().checked_div(width).unwrap_or(entries);
        ensure!(
            (cols, values) == (entries, entries),
            Format,
            "there are {entries} rows, {cols} columns and {values} values"
        );
        self.ensure_within(shape, 0)?;
        Ok((
            Header { symmetry, ..Header::general(file_format, storage, field, shape, entries) },
            self,
        ))
    }

    /// Messages count so many entries before these.
    pub(crate) fn ensure_within(&self, (m, n): (usize, usize), before: usize) -> Result<()> {
        if let Some(k) = self.rows.iter().zip(&self.cols).position(|(&i, &j)| i >= m || j >= n) {
            bail!(Format, "entry {} lies outside the {m}×{n} matrix", before + k + 1);
        }
        Ok(())
    }

    /// `numbers` must have the whole array.
    pub(crate) fn dense(
        header: &Header,
        mut numbers: Vec<f64>,
        is_row_major: bool,
    ) -> Result<Self> {
        let width = numbers_per_value(header.field);
        let (rows, cols) = header.shape;
        if is_row_major && rows > 1 && cols > 1 {
            let source =
                |k: usize| (k / width % rows * cols + k / width / rows) * width + k % width;
            numbers = collected((0..numbers.len()).map(|k| numbers[source(k)]))?;
        }
        Ok(Self { numbers, ..Self::default() })
    }

    pub(crate) fn into_entries<T: Scalar, I: Index>(
        self,
        header: &Header,
        before: usize,
    ) -> Result<Entries<T, I>> {
        let mut entries = Entries::with_room(header, header.entries)?;
        let width = numbers_per_value(header.field);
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
                Error::new(ErrorKind::Format, format!("entry {}: {problem}", before + k + 1))
            })
        })?;
        Ok(entries)
    }
}
