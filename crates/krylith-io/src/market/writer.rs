//! Writing Matrix Market files.

use std::io::{self, Write};
use std::ops::Range;
use std::path::Path;

use krylith_core::algorithm::{Blocks, HostCrs, ThreadTeam, Work};
use krylith_core::{Index, Real, Result, Scalar, Symmetry, ensure};

use super::{allowed_on_diagonal, first_listed_row, mirrored};
use crate::header::ensure_meaningful;
use crate::number::write_value;
use crate::{Field, Storage, Writer};

/// A file's banner, with what it implies for the entries.
#[derive(Clone, Copy)]
struct Banner {
    storage: Storage,
    field: Field,
    symmetry: Symmetry,
}

/// The entries of a matrix in the order of the file, with the means to check them.
pub(crate) trait Listing<T>: Sync {
    fn shape(&self) -> (usize, usize);
    /// The number of stored entries.
    fn len(&self) -> usize;
    /// The row, column and value of the stored entries at these positions.
    fn entries(&self, positions: Range<usize>) -> impl Iterator<Item = (usize, usize, T)>;
    fn get(&self, row: usize, col: usize) -> Option<T>;
}

impl<T: Scalar, I: Index> Listing<T> for HostCrs<'_, T, I> {
    fn shape(&self) -> (usize, usize) {
        self.shape()
    }

    fn len(&self) -> usize {
        self.nnz()
    }

    fn entries(&self, positions: Range<usize>) -> impl Iterator<Item = (usize, usize, T)> {
        let start = |row: usize| self.offsets()[row].to_usize();
        let mut row =
            self.offsets().partition_point(|offset| offset.to_usize() <= positions.start) - 1;
        positions.map(move |k| {
            while start(row + 1) <= k {
                row += 1;
            }
            let entries = self.row(row);
            let k = k - start(row);
            (row, entries.columns()[k].to_usize(), entries.values()[k])
        })
    }

    fn get(&self, row: usize, col: usize) -> Option<T> {
        self.row(row).get(col)
    }
}

pub(crate) struct ColumnMajor<T> {
    pub(crate) shape: (usize, usize),
    pub(crate) elements: Vec<T>,
}

impl<T: Scalar> Listing<T> for ColumnMajor<T> {
    fn shape(&self) -> (usize, usize) {
        self.shape
    }

    fn len(&self) -> usize {
        self.elements.len()
    }

    fn entries(&self, positions: Range<usize>) -> impl Iterator<Item = (usize, usize, T)> {
        positions.map(|k| (k % self.shape.0, k / self.shape.0, self.elements[k]))
    }

    fn get(&self, row: usize, col: usize) -> Option<T> {
        self.elements.get(col * self.shape.0 + row).copied()
    }
}

impl Writer {
    fn banner<T: Scalar>(&self, storage: Storage) -> Banner {
        let field = self.field.unwrap_or(if T::IS_COMPLEX { Field::Complex } else { Field::Real });
        Banner { storage, field, symmetry: self.symmetry.unwrap_or(Symmetry::General) }
    }

    pub(crate) fn market<T: Scalar>(
        &self,
        path: &Path,
        team: &(dyn ThreadTeam + 'static),
        storage: Storage,
        a: &impl Listing<T>,
    ) -> Result<()> {
        let banner = self.banner::<T>(storage);
        let listed = banner.count_listed(team, a).map_err(|error| error.within(path.display()))?;
        crate::replace_file(path, |file| {
            banner.write_header(file, &self.comments, a.shape(), listed)?;
            banner.write_entries(file, team, a)
        })
    }
}

/// Writes the start of an array of one column.
pub(crate) fn start_column<T: Scalar>(file: &mut dyn Write, len: usize) -> io::Result<()> {
    Writer::new().banner::<T>(Storage::Dense).write_header(file, &[], (len, 1), len)
}

/// Writes its next elements.
pub(crate) fn continue_column<T: Scalar>(
    file: &mut dyn Write,
    team: &(dyn ThreadTeam + 'static),
    elements: Vec<T>,
) -> io::Result<()> {
    Writer::new().banner::<T>(Storage::Dense).write_entries(
        file,
        team,
        &ColumnMajor { shape: (elements.len(), 1), elements },
    )
}

/// Whether two values have the same bits, apart from the sign of a zero.
fn interchangeable<T: Scalar>(a: T, b: T) -> bool {
    let same = |a: T::Real, b: T::Real| a == b || bytemuck::bytes_of(&a) == bytemuck::bytes_of(&b);
    same(a.re(), b.re()) && same(a.im(), b.im())
}

impl Banner {
    fn lists(self, row: usize, col: usize) -> bool {
        match (self.storage, self.symmetry) {
            // A stored zero on the diagonal must be listed to stay stored.
            (Storage::Sparse, Symmetry::SkewSymmetric) => row >= col,
            _ => row >= first_listed_row(self.symmetry, col),
        }
    }

    /// The number of entries in the file, if it can hold `a` without loss.
    fn count_listed<T: Scalar>(
        self,
        team: &(dyn ThreadTeam + 'static),
        a: &impl Listing<T>,
    ) -> Result<usize> {
        ensure_meaningful(self.storage, self.field, self.symmetry, a.shape())?;
        let blocks = Blocks::new(a.len());
        let counts = team.map(0..blocks.count(), Work(a.len()), |block| {
            a.entries(blocks.range(block)).try_fold(0, |count, (row, col, value)| {
                self.ensure_holds(a, row, col, value)
                    .map(|()| count + usize::from(self.lists(row, col)))
            })
        });
        counts.into_iter().sum()
    }

    fn ensure_holds<T: Scalar>(
        self,
        a: &impl Listing<T>,
        row: usize,
        col: usize,
        value: T,
    ) -> Result<()> {
        let (i, j) = (row + 1, col + 1);
        let is_real = value.im() == Scalar::ZERO;
        let fits = match self.field {
            Field::Complex => true,
            Field::Real => is_real,
            // Other readers take integers as `i64`.
            Field::Integer => {
                is_real
                    && value.re().to_f64().fract() == 0.0
                    && value.re().to_f64().abs() < i64::MAX as f64
            }
            Field::Pattern => value == T::ONE,
        };
        ensure!(
            fits,
            Format,
            "the {} field cannot hold the value {value} at ({i},{j})",
            self.field.name()
        );
        let implied = |lower, upper| interchangeable(mirrored(self.symmetry, lower), upper);
        let symmetric = self.symmetry == Symmetry::General
            || match a.get(col, row) {
                _ if row == col => allowed_on_diagonal(self.symmetry, value),
                Some(mirror) => row < col || implied(value, mirror),
                None => false,
            };
        ensure!(symmetric, Format, "the matrix is not {} at ({i},{j})", self.symmetry.name());
        Ok(())
    }

    /// Formats a few pieces for each thread at a time, and writes them in order.
    fn write_header(
        self,
        file: &mut dyn Write,
        comments: &[String],
        (rows, cols): (usize, usize),
        listed: usize,
    ) -> io::Result<()> {
        let (storage, field, symmetry) =
            (self.storage.name(), self.field.name(), self.symmetry.name());
        writeln!(file, "%%MatrixMarket matrix {storage} {field} {symmetry}")?;
        comments.iter().try_for_each(|line| writeln!(file, "%{line}"))?;
        match self.storage {
            Storage::Sparse => writeln!(file, "{rows} {cols} {listed}"),
            Storage::Dense => writeln!(file, "{rows} {cols}"),
        }
    }

    fn write_entries<T: Scalar>(
        self,
        file: &mut dyn Write,
        team: &(dyn ThreadTeam + 'static),
        a: &impl Listing<T>,
    ) -> io::Result<()> {
        const PIECE: usize = 8192;
        let batch = 4 * team.width() * PIECE;
        for first in (0..a.len()).step_by(batch) {
            let last = a.len().min(first + batch);
            let texts =
                team.map((first..last).step_by(PIECE), Work(32 * (last - first)), |start| {
                    let mut text = Vec::new();
                    let entries = a.entries(start..last.min(start + PIECE));
                    entries
                        .filter(|&(row, col, _)| self.lists(row, col))
                        .for_each(|entry| self.write_line(&mut text, entry));
                    text
                });
            texts.iter().try_for_each(|text| file.write_all(text))?;
        }
        Ok(())
    }

    fn write_line<T: Scalar>(self, text: &mut Vec<u8>, (row, col, value): (usize, usize, T)) {
        if self.storage == Storage::Sparse {
            for index in [row, col] {
                text.extend_from_slice(itoa::Buffer::new().format(index + 1).as_bytes());
                text.push(b' ');
            }
        }
        let parts = match self.field {
            Field::Pattern => 0,
            Field::Real | Field::Integer => 1,
            Field::Complex => 2,
        };
        for part in [value.re(), value.im()].into_iter().take(parts) {
            write_value(text, part, self.field);
            text.push(b' ');
        }
        text.pop();
        text.push(b'\n');
    }
}
