//! Unpacking a file, and telling its format by its first bytes.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;
use krylith_core::algorithm::{ThreadTeam, alloc};
use krylith_core::{Result, bail, ensure};

use crate::compression::Compression;
use crate::file::{Input, read_error, read_into};
use crate::loaded::Loaded;
use crate::stored::{Source, Stored};
use crate::table::Table;
use crate::{Header, boeing, numpy, petsc, table};

/// How many bytes are looked at.
const START: usize = 1024;

/// A file's entries.
pub(crate) enum Content<'a> {
    /// Matrix Market entries that are still to be parsed.
    Market {
        input: BufReader<Input<'a>>,
        size_line: usize,
        /// Whether the file's own bytes are that text, so that a line can be sought in it.
        is_plain: bool,
    },
    Stored(Stored),
    Loaded(Loaded),
}

/// Finds the right-hand sides that come with a matrix, if there are any.
pub(crate) type FindRhs = Box<dyn FnOnce() -> Result<Option<Detected<'static>>> + Send>;

pub(crate) struct Detected<'a> {
    pub(crate) header: Header,
    pub(crate) content: Content<'a>,
    /// A table's cells. The header and the content wait for its reading.
    pub(crate) table: Option<Box<Table>>,
    pub(crate) rhs: Option<FindRhs>,
}

impl<'a> Detected<'a> {
    fn new(header: Header, content: Content<'a>) -> Self {
        Self { header, content, table: None, rhs: None }
    }

    fn loaded((header, loaded): (Header, Loaded)) -> Self {
        Self::new(header, Content::Loaded(loaded))
    }
}

/// What opening a file may use.
#[derive(Clone, Copy)]
pub(crate) struct Means<'t> {
    /// How many bytes may be held of a format that cannot be read in parts.
    pub(crate) most: u64,
    /// The threads that parse a table.
    pub(crate) team: Option<&'t (dyn ThreadTeam + 'static)>,
}

impl Default for Means<'_> {
    fn default() -> Self {
        Self { most: u64::MAX, team: None }
    }
}

/// A stream, and its first bytes.
struct Peeked<'a> {
    start: Vec<u8>,
    input: Input<'a>,
    /// About how long it is, if that is known.
    len: Option<usize>,
}

impl<'a> Peeked<'a> {
    fn new(mut input: Input<'a>) -> Result<Self> {
        let mut start = Vec::new();
        input.by_ref().take(START as u64).read_to_end(&mut start).map_err(read_error)?;
        Ok(Self { input: Box::new(io::Cursor::new(start.clone()).chain(input)), start, len: None })
    }

    fn decompressed(self) -> Result<Self> {
        match Compression::of(&self.start) {
            Some(compression) => Self::new(compression.unpack(self.input)?),
            None => Ok(self),
        }
    }

    fn is_tar(&self) -> bool {
        matches!(self.start.get(257..263), Some(b"ustar\0" | b"ustar "))
            && self.start[..257].contains(&0)
    }

    fn is_zip(&self) -> bool {
        self.start.starts_with(b"PK\x03\x04")
    }

    /// All of it, if that is no more than `most` bytes.
    fn whole(self, most: u64) -> Result<Vec<u8>> {
        let mut bytes =
            alloc::with_capacity(self.len.unwrap_or(0).min(most as usize).saturating_add(1))?;
        read_into(&mut bytes, self.input.take(most.saturating_add(1)))?;
        ensure!(
            bytes.len() as u64 <= most,
            Limit,
            "every rank would have to hold all of this file, which has more than {} MiB; `krylith convert` it to Matrix Market, or to .petsc or .npy without gzip",
            most >> 20
        );
        Ok(bytes)
    }
}

/// Text whose lines end in carriage returns alone, with line feeds in their place.
struct LineFeeds<'a>(Input<'a>);

impl Read for LineFeeds<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.0.read(buffer)?;
        buffer[..len].iter_mut().filter(|byte| **byte == b'\r').for_each(|byte| *byte = b'\n');
        Ok(len)
    }
}

/// `origin` is the file that `input` reads, if any.
pub(crate) fn detect<'a>(
    input: Input<'a>,
    origin: Option<(&Path, File)>,
    means: Means<'_>,
) -> Result<Detected<'a>> {
    let packed = Peeked::new(input)?;
    let regular = origin.and_then(|(path, file)| {
        let len = file.metadata().ok().filter(|found| found.is_file())?.len();
        Some((
            path,
            Source::File(file, len.try_into().ok().filter(|&len| len >= packed.start.len())?),
        ))
    });
    let (path, in_place) = regular.unzip();
    let in_place = in_place.filter(|_| Compression::of(&packed.start).is_none());
    let peeked = packed.decompressed()?;
    if peeked.is_tar() || peeked.is_zip() {
        in_archive(peeked, path, means)
    } else {
        unpacked(peeked, in_place, means)
    }
}

#[cfg(not(feature = "archives"))]
fn in_archive<'a>(archive: Peeked<'a>, _: Option<&Path>, _: Means<'_>) -> Result<Detected<'a>> {
    Err(crate::needs_archives(if archive.is_zip() {
        "a zip or .npz file"
    } else {
        "a tar archive"
    }))
}

/// `path` is that of a regular file, which can be read again for the right-hand side. A stream is
/// held in memory instead.
#[cfg(feature = "archives")]
fn in_archive<'a>(
    archive: Peeked<'a>,
    path: Option<&Path>,
    means: Means<'_>,
) -> Result<Detected<'a>> {
    use crate::archive::{Role, Unzipped, find_in_tar, matrix_in_tar, unzip};

    fn member<'a>(input: Input<'a>, means: Means<'_>) -> Result<Detected<'a>> {
        unpacked(Peeked::new(input)?.decompressed()?, None, means)
    }
    let later = Means { most: means.most, team: None };
    let rhs_in_tar = move |tar| {
        find_in_tar(tar, Role::RightHandSide)?.ok().map(|rhs| member(rhs, later)).transpose()
    };
    let (matrix, rhs): (Input<'a>, FindRhs) = if archive.is_zip() {
        match unzip(&archive.whole(means.most)?)? {
            Unzipped::Arrays(arrays) => return numpy::read_archive(arrays).map(Detected::loaded),
            Unzipped::Files { matrix, rhs } => (
                Box::new(io::Cursor::new(matrix)),
                Box::new(move || {
                    rhs.map(|rhs| member(Box::new(io::Cursor::new(rhs)), later)).transpose()
                }),
            ),
        }
    } else if let Some(path) = path.map(Path::to_owned) {
        let again =
            move || Peeked::new(Box::new(File::open(path).map_err(read_error)?))?.decompressed();
        (matrix_in_tar(archive.input)?, Box::new(move || rhs_in_tar(again()?.input)))
    } else {
        let tar = io::Cursor::new(std::sync::Arc::<[u8]>::from(archive.whole(means.most)?));
        (matrix_in_tar(Box::new(tar.clone()))?, Box::new(move || rhs_in_tar(Box::new(tar))))
    };
    let detected = member(matrix, means)?;
    Ok(Detected { rhs: detected.rhs.or(Some(rhs)), ..detected })
}

/// `in_place` is the file, if these are its own bytes.
fn unpacked<'a>(
    peeked: Peeked<'a>,
    in_place: Option<Source>,
    means: Means<'_>,
) -> Result<Detected<'a>> {
    let start = &peeked.start[..];
    if numpy::recognises(start) || petsc::recognises(start) {
        let locate = if numpy::recognises(start) { numpy::locate } else { petsc::locate };
        let source = in_place.map_or_else(|| peeked.whole(means.most).map(Source::Bytes), Ok)?;
        return locate(source)
            .map(|(header, stored)| Detected::new(header, Content::Stored(stored)));
    }
    if start.starts_with(b"MATLAB")
        && start.get(126..128).is_some_and(|order| order == b"IM" || order == b"MI")
        || start.starts_with(b"\x89HDF")
        || start.starts_with(b"Octave-1-")
    {
        bail!(
            Format,
            "binary files of MATLAB, Octave and HDF5 cannot be read, so export the matrix A. \
             In MATLAB, use [i, j, v] = find(A); writematrix([size(A), nnz(A); i(:), j(:), v(:)], \"A.csv\"), and read that with --format triplets --base 1. \
             In Octave, use save -text A.txt A. For a .mat file before version 7.3, Python has scipy.io.mmwrite(\"A.mtx\", scipy.io.loadmat(\"A.mat\")[\"A\"]). \
             The SuiteSparse collection also has each matrix as Matrix Market"
        );
    }
    text(peeked, in_place.map(|file| file.len()), means)
}

/// `len` is that of the file, if these are its own bytes.
fn text<'a>(bytes: Peeked<'a>, len: Option<usize>, means: Means<'_>) -> Result<Detected<'a>> {
    let decoded =
        DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes.input);
    let mut text = Peeked::new(Box::new(decoded))?;
    // A return at the very end may be half of a pair.
    if text.start.split_last().is_some_and(|(_, rest)| rest.contains(&b'\r'))
        && !text.start.contains(&b'\n')
    {
        text = Peeked::new(Box::new(LineFeeds(text.input)))?;
    }
    text.len = len;
    let is_plain = len.is_some()
        && text
            .start
            .starts_with(bytes.start.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes.start));
    if boeing::recognises(&text.start) {
        let (matrix, rhs) = boeing::read(&text.whole(means.most)?)?;
        let rhs = Box::new(move || rhs.map(|rhs| rhs.map(Detected::loaded)).transpose());
        return Ok(Detected { rhs: Some(rhs), ..Detected::loaded(matrix) });
    }
    if table::recognises(&text.start) {
        let table = Box::new(Table::parse(text.whole(means.most)?, means.team)?);
        let header = table.open_header();
        return Ok(Detected {
            table: Some(table),
            ..Detected::loaded((header, Loaded::default()))
        });
    }
    ensure!(
        text.start.starts_with(b"%") && text.start.get(1) != Some(&0) || !text.start.contains(&0),
        Format,
        "this file has no %%MatrixMarket banner, and has zero bytes, so it is a binary format that cannot be read, or UTF-16 with no byte order mark; save it as Matrix Market, or as CSV in UTF-8"
    );
    // Its errors say what else the file may be.
    let mut input = BufReader::new(text.input);
    let (header, size_line) = Header::parse(&mut input)?;
    Ok(Detected::new(header, Content::Market { input, size_line, is_plain }))
}
