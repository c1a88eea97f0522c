//! The lines after the header, parsed in parallel as they stream in.
//!
//! The file is never held whole, and nothing is allocated on the word of its size line. One task
//! reads the next batch of text while the others parse the present one.

use std::io::Read;

use krylith_core::algorithm::{ThreadTeam, Work, alloc};
use krylith_core::{Index, Result, Scalar, bail, ensure};

use super::entries::{Entries, parser};
use super::{MAX_LINE, too_long};
use crate::Header;
use crate::file::read_error;
use crate::number::quoted;

const PIECE_BYTES: usize = 128 << 10;
const MIN_BATCH_BYTES: usize = 2 * MAX_LINE;
const MAX_BATCH_BYTES: usize = 8 << 20;

/// Text read ahead, starting at the beginning of a line.
struct Batch {
    text: Vec<u8>,
    is_last: bool,
}

impl Batch {
    /// Replaces the text by `carried` and what follows it in `input`, up to `size` bytes.
    fn refill(&mut self, carried: &[u8], input: &mut (dyn Read + Send), size: usize) -> Result<()> {
        self.text.clear();
        alloc::reserve(&mut self.text, size)?;
        self.text.extend_from_slice(carried);
        input
            .take((size - carried.len()) as u64)
            .read_to_end(&mut self.text)
            .map_err(read_error)?;
        self.is_last = self.text.len() < size;
        Ok(())
    }

    /// The whole lines, and the start of one that continues in the next batch.
    fn split(&self) -> (&[u8], &[u8]) {
        let after_last_line = || memchr::memrchr(b'\n', &self.text).map_or(0, |end| end + 1);
        self.text.split_at(if self.is_last { self.text.len() } else { after_last_line() })
    }
}

/// Cuts whole lines into pieces of whole lines.
fn pieces(mut text: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let line_end = text.get(PIECE_BYTES..).and_then(|rest| memchr::memchr(b'\n', rest));
        text.split_off(..line_end.map_or(text.len(), |end| PIECE_BYTES + end + 1))
            .filter(|piece| !piece.is_empty())
    })
}

enum Task<'a> {
    ReadAhead(&'a mut Batch, &'a mut (dyn Read + Send)),
    Parse(&'a [u8]),
}

/// Gives `take` at most as many entries as the header declares, in the order of the text. `line` is
/// the number of the line before it. Returns the numbers of the entries and of the last line.
pub(crate) fn stream<T: Scalar, I: Index>(
    team: &(dyn ThreadTeam + 'static),
    header: &Header,
    input: &mut (dyn Read + Send),
    mut line: usize,
    take: &mut dyn FnMut(Entries<T, I>) -> Result<()>,
) -> Result<[usize; 2]> {
    let parse = parser::<T, I>();
    let declared = header.entries;
    let size = (4 * team.width() * PIECE_BYTES).clamp(MIN_BATCH_BYTES, MAX_BATCH_BYTES);
    let [mut batch, mut next] = [(); 2].map(|()| Batch { text: Vec::new(), is_last: true });
    batch.refill(&[], input, size)?;
    let mut found = 0;
    loop {
        let (lines, carried) = batch.split();
        let read_ahead = (!batch.is_last && carried.len() <= MAX_LINE)
            .then_some(Task::ReadAhead(&mut next, input));
        let tasks = pieces(lines).map(Task::Parse);
        let allowed = declared - found;
        let results =
            team.map(read_ahead.into_iter().chain(tasks), Work(lines.len()), |task| match task {
                Task::ReadAhead(next, input) => next.refill(carried, input, size).map(|()| None),
                Task::Parse(text) => Ok(Some((text, parse(header, text, allowed)?))),
            });
        for result in results {
            let Some((text, mut entries)) = result? else { continue };
            if entries.listed > declared - found {
                // Only now is it known how many entries were left for this piece.
                entries = parse(header, text, declared - found)?;
            }
            (line, found) = (line + entries.lines, found + entries.listed);
            if let Some(fault) = entries.fault {
                bail!(Format, "line {}: {fault}", line + 1);
            }
            if entries.listed > 0 {
                take(entries)?;
            }
        }
        ensure!(
            carried.len() <= MAX_LINE,
            Format,
            "line {}: {}: {}",
            line + 1,
            too_long(),
            quoted(carried)
        );
        if batch.is_last {
            return Ok([found, line]);
        }
        std::mem::swap(&mut batch, &mut next);
    }
}

/// Parses all that follows the size line, which must have exactly the declared number of entries.
pub(crate) fn read<T: Scalar, I: Index>(
    team: &(dyn ThreadTeam + 'static),
    header: &Header,
    input: &mut (dyn Read + Send),
    size_line: usize,
    take: &mut dyn FnMut(Entries<T, I>) -> Result<()>,
) -> Result<()> {
    let [found, line] = stream(team, header, input, size_line, take)?;
    let declared = header.entries;
    ensure!(
        found == declared,
        Format,
        "too few entries: {declared} declared, {found} found by the end on line {line}"
    );
    Ok(())
}
