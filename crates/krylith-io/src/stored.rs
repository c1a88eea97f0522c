//! Binary files whose arrays lie at known places, so that any run of their entries can be read
//! alone.

use std::borrow::Cow;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::ops::Range;

use krylith_core::algorithm::alloc;
use krylith_core::{Index, Result, Scalar, ensure};

use crate::binary::Encoding;
use crate::file::{read_all, read_error};
use crate::loaded::Loaded;
use crate::market::entries::Entries;
use crate::{Header, Storage};

/// How many values are read at a time.
const RUN: usize = 1 << 16;

pub(crate) enum Source {
    /// A regular file, and its length.
    File(File, usize),
    /// All that a stream has given.
    Bytes(Vec<u8>),
}

impl Source {
    pub(crate) fn len(&self) -> usize {
        match self {
            Self::File(_, len) => *len,
            Self::Bytes(bytes) => bytes.len(),
        }
    }

    /// The `len` bytes from `start`, or as many as there are.
    pub(crate) fn bytes(&self, start: usize, len: usize) -> Result<Cow<'_, [u8]>> {
        let range = start.min(self.len())..start.saturating_add(len).min(self.len());
        let mut file = match self {
            Self::File(file, _) => file,
            Self::Bytes(bytes) => return Ok(bytes[range].into()),
        };
        file.seek(SeekFrom::Start(range.start as u64)).map_err(read_error)?;
        let bytes = read_all(file.take(range.len() as u64))?;
        ensure!(bytes.len() == range.len(), Io, "the file has shrunk since it was opened");
        Ok(bytes.into())
    }

    /// The array of `count` values that starts at this byte.
    pub(crate) fn section(
        &self,
        start: usize,
        encoding: Encoding,
        count: usize,
    ) -> Result<Section> {
        let len = encoding.room_for(count, self.len().saturating_sub(start))?;
        Ok(Section { start, end: start + len, encoding })
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Section {
    start: usize,
    pub(crate) end: usize,
    pub(crate) encoding: Encoding,
}

impl Section {
    fn bytes(self, source: &Source, run: Range<usize>) -> Result<Cow<'_, [u8]>> {
        let size = self.encoding.size();
        source.bytes(self.start + run.start * size, run.len() * size)
    }

    pub(crate) fn indices(self, source: &Source, run: Range<usize>) -> Result<Vec<usize>> {
        self.encoding.indices(&self.bytes(source, run)?)
    }

    /// The sum of so many counts.
    pub(crate) fn sum(self, source: &Source, len: usize) -> Result<usize> {
        runs(0..len).try_fold(0, |sum, run| {
            Ok(self.indices(source, run)?.into_iter().fold(sum, usize::saturating_add))
        })
    }
}

/// Where the values lie in their matrix.
pub(crate) enum Positions {
    Dense { is_row_major: bool },
    Rows { lengths: Section, cols: Section },
}

pub(crate) struct Stored {
    pub(crate) source: Source,
    pub(crate) positions: Positions,
    pub(crate) values: Section,
}

fn runs(all: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    all.clone().step_by(RUN).map(move |start| start..all.end.min(start + RUN))
}

impl Stored {
    fn numbers(&self, run: Range<usize>) -> Result<Vec<f64>> {
        self.values.encoding.numbers(&self.values.bytes(&self.source, run)?)
    }

    /// A dense matrix's values, column after column.
    pub(crate) fn columns(&self, header: &Header) -> Result<Loaded> {
        let is_row_major = matches!(self.positions, Positions::Dense { is_row_major: true });
        Loaded::dense(header, self.numbers(0..header.entries)?, is_row_major)
    }

    /// Gives `take` some of the entries in the file's order, each with its position, a run at a
    /// time.
    pub(crate) fn stream<T: Scalar, I: Index>(
        &self,
        header: &Header,
        wanted: Range<usize>,
        take: &mut dyn FnMut(Entries<T, I>) -> Result<()>,
    ) -> Result<()> {
        let (m, n) = header.shape;
        let mut give = |run: Range<usize>, rows, cols| {
            let part = Header { storage: Storage::Sparse, entries: run.len(), ..header.clone() };
            let loaded = Loaded { rows, cols, numbers: self.numbers(run.clone())? };
            loaded.ensure_within(header.shape, run.start)?;
            take(loaded.into_entries(&part, run.start)?)
        };
        let (lengths, cols) = match self.positions {
            Positions::Rows { lengths, cols } => (lengths, cols),
            Positions::Dense { is_row_major } => {
                return runs(wanted).try_for_each(|run| {
                    let at = |k| if is_row_major { (k / n, k % n) } else { (k % m, k / m) };
                    let rows = alloc::collected(run.clone().map(|k| at(k).0))?;
                    give(run.clone(), rows, alloc::collected(run.map(|k| at(k).1))?)
                });
            }
        };
        let mut end = 0usize;
        for some_rows in runs(0..m) {
            let offsets = alloc::offsets(lengths.indices(&self.source, some_rows.clone())?)?;
            let start = end;
            end = start.saturating_add(offsets[some_rows.len()]);
            for run in runs(start.max(wanted.start)..end.min(wanted.end)) {
                let mut row = offsets.partition_point(|&offset| offset <= run.start - start) - 1;
                let rows = run.clone().map(|k| {
                    row += offsets[row + 1..].iter().take_while(|&&next| next <= k - start).count();
                    some_rows.start + row
                });
                give(run.clone(), alloc::collected(rows)?, cols.indices(&self.source, run)?)?;
            }
        }
        let entries = header.entries;
        ensure!(
            end == entries,
            Format,
            "the rows' lengths add up to {end}, and there are {entries} entries"
        );
        Ok(())
    }
}
