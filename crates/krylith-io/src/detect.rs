//! Unpacking a file, and telling its format by its first bytes.

use std::io::{self, BufReader, Read};

use krylith_core::Result;

use crate::file::{Input, gunzipped, read_all, read_error};
use crate::loaded::Loaded;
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

pub(crate) fn detect(input: Input<'_>) -> Result<(Header, Content<'_>)> {
    let (mut start, mut input) = peeked(input)?;
    if start.starts_with(GZIP) {
        (start, input) = peeked(gunzipped(input))?;
    }
    if tarball::recognises(&start) {
        (start, input) = peeked(tarball::matrix_in(input)?)?;
    }
    let parse = match &start[..] {
        [b'P', b'K', 3, 4, ..] => numpy::read_archive,
        [0x93, b'N', b'U', b'M', b'P', b'Y', ..] => numpy::read_array,
        start if petsc::recognises(start) => petsc::read,
        start if boeing::recognises(start) => boeing::read,
        start if table::recognises(start) => table::read,
        // Its errors say what else the file may be.
        _ => {
            let mut input = BufReader::new(input);
            return Header::parse(&mut input)
                .map(|(header, size_line)| (header, Content::Market { input, size_line }));
        }
    };
    parse(&read_all(input)?).map(|(header, loaded)| (header, Content::Loaded(loaded)))
}
