//! Tables of text, as spreadsheets and scripts save them: dense matrices, vectors, triplets and
//! edge lists.
//!
//! A table is read in two steps. [`Table::parse`] finds its separator, its header and its numbers.
//! [`Table::interpret`] decides what they mean, from the user's options, the file's comments, the
//! columns' names and lastly the numbers themselves. If two readings remain, it names both.

mod body;
mod cell;
mod choice;
mod column;
mod comments;
mod dense;
mod first_row;
mod grid;
mod names;
mod networkx;
mod preamble;
mod records;
mod roles;
mod sparse;
pub(crate) mod writer;

use krylith_core::algorithm::ThreadTeam;
use krylith_core::{Error, ErrorKind, Result};

use self::comments::Declared;
use self::grid::Grid;
use self::roles::Roles;
use crate::loaded::Loaded;
use crate::{Field, FileFormat, Header, Storage};

/// What the rows of a table mean. See [`Reader::format`](crate::Reader::format).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum TableFormat {
    /// Each is a row of the matrix.
    Dense,
    /// Each has a row index, a column index and a value. The matrix ends at the greatest of each
    /// index.
    Triplets,
    /// Each has two vertices, and perhaps a weight. The matrix is square.
    Edges,
}

/// The container that the caller has asked for.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Wanted {
    #[default]
    Sparse,
    Dense,
    Vector,
}

/// What the caller has said about a table.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Options {
    pub(crate) format: Option<TableFormat>,
    pub(crate) base: Option<usize>,
    pub(crate) is_undirected: bool,
    pub(crate) wanted: Wanted,
}

pub(crate) struct Table {
    grid: Grid,
    roles: Roles,
    declared: Declared,
    /// The comments and the titles above the numbers.
    comments: Vec<String>,
}

fn format_error(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Format, message.into())
}

/// Whether a file that starts with these bytes is text, and has no Matrix Market banner.
pub(crate) fn recognises(start: &[u8]) -> bool {
    let text = String::from_utf8_lossy(start).to_ascii_lowercase();
    let is_text = !start.iter().any(|byte| byte.is_ascii_control() && !byte.is_ascii_whitespace());
    let has_banner = text.contains("matrixmarket") || text.trim_start().starts_with("%%");
    is_text && !has_banner && !matches!(text.trim(), "" | "%")
}

fn end_lines_with_line_feeds(bytes: &mut Vec<u8>) {
    let Some(first) = memchr::memchr(b'\r', bytes) else { return };
    let (mut read, mut written) = (first, first);
    while read < bytes.len() {
        // A return stands at `read`. It is dropped before a line feed, and otherwise becomes one.
        bytes[read] = b'\n';
        read += usize::from(bytes.get(read + 1) == Some(&b'\n'));
        let end = memchr::memchr(b'\r', &bytes[read..]).map_or(bytes.len(), |at| read + at);
        bytes.copy_within(read..end, written);
        (read, written) = (end, written + end - read);
    }
    bytes.truncate(written);
}

impl Table {
    /// Parses the rows on the `team`, if there is one.
    pub(crate) fn parse(
        mut bytes: Vec<u8>,
        team: Option<&(dyn ThreadTeam + 'static)>,
    ) -> Result<Self> {
        end_lines_with_line_feeds(&mut bytes);
        let text = encoding_rs::UTF_8.decode_without_bom_handling(&bytes).0;
        let mut comments = comments::above_numbers(&text)?;
        let mut declared =
            Declared::by(&comments, text.trim_start().lines().next().unwrap_or_default())?;
        if declared.is_octave() {
            comments::ensure_one_variable(&text)?;
        }
        let (first_line, body) = comments::skip(&text);
        let rewritten = networkx::without_attributes(body, first_line)?;
        if rewritten.is_some() {
            declared.format = Some(TableFormat::Edges);
        }
        let body = rewritten.as_deref().unwrap_or(body);
        let mut grid = Grid::parse(body, first_line, &declared, &mut comments, team)?;
        let roles = Roles::assign(&mut grid)?;
        Ok(Self { grid, roles, declared, comments })
    }

    pub(crate) fn interpret(&self, options: Options) -> Result<(Header, Loaded)> {
        let (header, loaded) = match choice::choose(self, options)? {
            TableFormat::Dense => dense::load(self, options),
            format => sparse::load(self, format, options),
        }?;
        Ok((Header { comments: self.comments.clone(), ..header }, loaded))
    }

    /// The header while the table has no one reading.
    pub(crate) fn open_header(&self) -> Header {
        let rows = self.grid.rows;
        let cols = self.roles.data.len();
        let header = Header::general(
            FileFormat::Table,
            Storage::Dense,
            Field::Real,
            (rows, cols),
            rows * cols,
        );
        Header { comments: self.comments.clone(), ..header }
    }

    /// Says which columns the reading does not use, if any.
    fn left_out(&self, is_used: impl Fn(usize) -> bool) -> String {
        const MOST_SHOWN: usize = 6;
        let unused = (0..self.grid.columns.len())
            .filter(|&k| {
                !is_used(k)
                    && (!self.grid.columns[k].is_blank()
                        || self.grid.names.get(k).is_some_and(|name| !name.is_empty()))
            })
            .map(|k| self.grid.title(k));
        match &*unused.take(MOST_SHOWN).collect::<Vec<_>>().join(", ") {
            "" => String::new(),
            titles => format!("; left out: {titles}"),
        }
    }
}
