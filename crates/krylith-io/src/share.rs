//! One file for several processes, none of which keeps more than its share of the entries.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::Path;

use krylith_core::algorithm::{ThreadTeam, alloc};
use krylith_core::{Complex64, Result, Scalar, Symmetry, ensure};

use crate::detect::Means;
use crate::file::read_error;
use crate::market::body;
use crate::market::entries::Entries;
use crate::placement::{array_positions, place_array_value};
use crate::table::Wanted;
use crate::{Header, Reader, Storage};

/// Zero-based entries. In a symmetric file, each entry off the diagonal is followed by its mirror
/// image.
#[derive(Debug, Default)]
#[expect(missing_docs, reason = "they are triplets")]
pub struct Share<T> {
    pub rows: Vec<i64>,
    pub cols: Vec<i64>,
    pub values: Vec<T>,
    /// The number of entries in the text, without mirror images.
    pub listed: usize,
}

impl<T: Scalar> Share<T> {
    fn reserve(&mut self, more: usize) -> Result<()> {
        alloc::reserve(&mut self.rows, more)?;
        alloc::reserve(&mut self.cols, more)?;
        alloc::reserve(&mut self.values, more)
    }

    fn append(&mut self, piece: Entries<T, i64>) -> Result<()> {
        self.reserve(piece.values.len())?;
        self.rows.extend(piece.rows);
        self.cols.extend(piece.cols);
        self.values.extend(piece.values);
        Ok(())
    }

    fn push(&mut self, row: i64, col: i64, value: T) {
        self.rows.push(row);
        self.cols.push(col);
        self.values.push(value);
    }
}

/// A file whose header has been read, and which other processes read too.
#[derive(Debug)]
pub struct SharedFile<'a> {
    path: &'a Path,
    reader: Reader<'static>,
}

impl<'a> SharedFile<'a> {
    /// Refuses a pipe, of which each process would get some bytes, and a large file that each of
    /// several would have to hold whole.
    pub fn open(path: &'a Path, processes: usize) -> Result<Self> {
        const HELD_BY_ALL: u64 = 4 << 20;
        let is_stream = path.metadata().is_ok_and(|found| !found.is_file() && !found.is_dir());
        ensure!(
            !is_stream,
            Io,
            "{}: only a regular file can be read by several ranks",
            path.display()
        );
        let most = if processes > 1 { HELD_BY_ALL } else { u64::MAX };
        Ok(Self { path, reader: Reader::open_with(path, Means { most, team: None })? })
    }

    /// Sets options of the reader.
    #[must_use]
    pub fn with(self, options: impl FnOnce(Reader<'static>) -> Reader<'static>) -> Self {
        Self { reader: options(self.reader), ..self }
    }

    /// Reads a table as [`Reader::vector`] would, or else as [`Reader::dense`] would.
    pub fn for_dense(self, is_vector: bool) -> Result<Self> {
        let reader = self.reader.wanting(if is_vector { Wanted::Vector } else { Wanted::Dense });
        reader.ensure_accepted().map_err(|error| error.within(self.path.display()))?;
        Ok(Self { reader, ..self })
    }

    /// As [`Reader::take_rhs`].
    pub fn take_rhs(&mut self) -> Result<Option<Self>> {
        Ok(self.reader.take_rhs()?.map(|reader| Self { path: self.path, reader }))
    }

    /// Refuses more rows or columns than that.
    pub fn ensure_within_limit(&self) -> Result<()> {
        self.reader
            .ensure_readable::<Complex64, i64>()
            .map_err(|error| error.within(self.path.display()))
    }

    /// Refuses what cannot be read as a dense matrix within that limit.
    pub fn ensure_dense_fits(&self) -> Result<()> {
        self.reader.ensure_dense_fits().map_err(|error| error.within(self.path.display()))
    }

    /// What the file says about itself.
    pub fn header(&self) -> &Header {
        self.reader.header()
    }

    /// The lines that start in one of equal ranges of bytes. There is no answer but for plain
    /// Matrix Market with coordinates. In an array or a compressed file a line's place is not
    /// known. Nor is there one after any problem, since a good message needs the line's number. The
    /// caller must check the total count.
    pub fn seek_share<T: Scalar>(
        &self,
        team: &(dyn ThreadTeam + 'static),
        [part, parts]: [usize; 2],
    ) -> Option<Share<T>> {
        self.reader
            .ensure_readable::<T, i64>()
            .ok()
            .filter(|()| self.header().storage == Storage::Sparse)?;
        let mut lines = self.lines_of(part, parts).map_err(read_error).ok()??;
        let mut share = Share::default();
        let mut keep = |piece| share.append(piece);
        let [listed, _] = body::stream(team, self.header(), &mut lines, 0, &mut keep).ok()?;
        Some(Share { listed, ..share })
    }

    fn lines_of(&self, part: usize, parts: usize) -> io::Result<Option<impl Read + Send + use<>>> {
        let Some(size_line) = self.reader.plain_size_line() else { return Ok(None) };
        let mut file = BufReader::new(File::open(self.path)?);
        (0..size_line).try_for_each(|_| file.skip_until(b'\n').map(drop))?;
        let first = file.stream_position()?;
        let len = file.get_ref().metadata()?.len();
        let mut start_of = |part: usize| {
            let offset = u128::from(len.saturating_sub(first)) * part as u128 / parts as u128;
            file.seek(SeekFrom::Start((first + offset as u64).saturating_sub(1)))?;
            file.skip_until(b'\n').and_then(|_| file.stream_position())
        };
        let (end, start) = (start_of(part + 1)?, start_of(part)?);
        Ok(Some(file.take(end.saturating_sub(start))))
    }

    /// One of equal runs of the entries. Unless their places in the file are known, all of it is
    /// parsed and checked.
    pub fn stream_share<T: Scalar>(
        mut self,
        team: &(dyn ThreadTeam + 'static),
        [part, parts]: [usize; 2],
    ) -> Result<Share<T>> {
        let header = self.header().clone();
        let [start, end] =
            [part, part + 1].map(|k| (header.entries as u128 * k as u128 / parts as u128) as usize);
        let mut share = Share::default();
        let mut seen = 0;
        let mut positions = array_positions(&header);
        if let Some(stored) = self.reader.stored() {
            self.reader
                .ensure_readable::<T, i64>()
                .and_then(|()| stored.stream(&header, start..end, &mut |piece| share.append(piece)))
                .map_err(|error| error.within(self.path.display()))?;
            return Ok(Share { listed: end - start, ..share });
        }
        let mut sift = |piece: Entries<T, i64>| {
            let mut next = 0;
            for is_kept in (seen..seen + piece.listed).map(|k| (start..end).contains(&k)) {
                share.reserve(2 * usize::from(is_kept))?;
                let mut place = |row, col, value| {
                    if is_kept {
                        share.push(row, col, value);
                    }
                };
                if header.storage == Storage::Dense {
                    place_array_value(
                        &header,
                        &mut positions,
                        piece.values[next],
                        |row, col, value| place(row as i64, col as i64, value),
                    )?;
                    next += 1;
                } else {
                    let count = 1 + usize::from(
                        header.symmetry != Symmetry::General
                            && piece.rows[next] != piece.cols[next],
                    );
                    (next..next + count)
                        .for_each(|k| place(piece.rows[k], piece.cols[k], piece.values[k]));
                    next += count;
                }
            }
            seen += piece.listed;
            Ok(())
        };
        self.reader.stream(team, &mut sift).map_err(|error| error.within(self.path.display()))?;
        Ok(Share { listed: end - start, ..share })
    }
}
