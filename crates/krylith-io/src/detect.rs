//! Unpacking a file, and telling its format by its first bytes.

use std::fs::File;
use std::io::{self, BufReader, Read};

use krylith_core::{Result, ensure};

use crate::file::{Input, gunzipped, read_all, read_error};
use crate::loaded::Loaded;
use crate::stored::{Source, Stored};
use crate::{Header, boeing, numpy, petsc, table, tarball};

/// How many bytes are looked at.
pub(crate) const START: usize = 1024;
const GZIP: &[u8] = &[0x1f, 0x8b];

/// A file's entries.
pub(crate) enum Content<'a> {
    /// They are still to be parsed.
    Market {
        input: BufReader<Input<'a>>,
        size_line: usize,
    },
    Stored(Stored),
    Loaded(Loaded),
}

/// The first bytes, and the whole again.
fn peeked(mut input: Input<'_>) -> Result<(Vec<u8>, Input<'_>)> {
    let mut start = Vec::new();
    input.by_ref().take(START as u64).read_to_end(&mut start).map_err(read_error)?;
    Ok((start.clone(), Box::new(io::Cursor::new(start).chain(input))))
}

pub(crate) fn is_packed(start: &[u8]) -> bool {
    start.starts_with(GZIP) || tarball::recognises(start)
}

/// `file` is the one that `input` reads, if any. `most` is how many bytes may be held of a format that cannot be read in parts.
pub(crate) fn detect(
    input: Input<'_>,
    file: Option<File>,
    most: u64,
) -> Result<(Header, Content<'_>)> {
    let (mut start, mut input) = peeked(input)?;
    let in_place = file.filter(|_| !is_packed(&start)).and_then(|file| {
        let len = file.metadata().ok().filter(|found| found.is_file())?.len();
        Some(Source::File(file, len.try_into().ok().filter(|&len| len >= start.len())?))
    });
    if start.starts_with(GZIP) {
        (start, input) = peeked(gunzipped(input))?;
    }
    if tarball::recognises(&start) {
        (start, input) = peeked(tarball::matrix_in(input)?)?;
    }
    let whole = |input: Input<'_>| -> Result<Vec<u8>> {
        let bytes = read_all(input.take(most.saturating_add(1)))?;
        ensure!(
            bytes.len() as u64 <= most,
            Limit,
            "every rank would have to hold all of this file, which has more than {} MiB; `krylith convert` it to Matrix Market, or to .petsc or .npy without gzip",
            most >> 20
        );
        Ok(bytes)
    };
    let parse = match &start[..] {
        [b'P', b'K', 3, 4, ..] => numpy::read_archive,
        start if numpy::recognises(start) || petsc::recognises(start) => {
            let locate = if numpy::recognises(start) { numpy::locate } else { petsc::locate };
            let source = in_place.map_or_else(|| whole(input).map(Source::Bytes), Ok)?;
            return locate(source).map(|(header, stored)| (header, Content::Stored(stored)));
        }
        start if boeing::recognises(start) => boeing::read,
        start if table::recognises(start) => table::read,
        // Its errors say what else the file may be.
        _ => {
            let mut input = BufReader::new(input);
            return Header::parse(&mut input)
                .map(|(header, size_line)| (header, Content::Market { input, size_line }));
        }
    };
    parse(&whole(input)?).map(|(header, loaded)| (header, Content::Loaded(loaded)))
}
