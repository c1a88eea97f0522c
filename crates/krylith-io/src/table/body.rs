//! The rows of a table, parsed in parallel pieces.

use krylith_core::Result;
use krylith_core::algorithm::{ThreadTeam, Work, alloc};

use super::cell::{self, DecimalMark};
use super::column::Column;
use super::records::Records;

/// How each row is split and read.
#[derive(Clone, Copy)]
pub(super) struct Form {
    pub(super) separator: u8,
    pub(super) decimal_mark: DecimalMark,
    pub(super) width: usize,
    /// The line of the first row, and how many cells it has.
    pub(super) first_row: (usize, usize),
}

pub(super) struct Body {
    pub(super) columns: Vec<Column>,
    /// The first blank line between rows.
    pub(super) gap: Option<usize>,
}

impl Body {
    fn append(&mut self, next: Self) -> Result<()> {
        self.gap = self.gap.or(next.gap);
        self.columns.iter_mut().zip(next.columns).try_for_each(|(column, next)| column.append(next))
    }
}

enum Task<'t> {
    Append(&'t mut Body, Vec<Body>),
    Parse(Piece<'t>),
}

/// Whole rows of the text.
#[derive(Clone, Copy)]
struct Piece<'t> {
    text: &'t str,
    first_line: usize,
    lines: usize,
}

/// Cuts the text into pieces of about `size` bytes. Each but the last ends in a row, outside
/// quotes, so that a gap lies within one.
fn pieces(mut text: &str, mut first_line: usize, size: usize) -> impl Iterator<Item = Piece<'_>> {
    let count = |byte: u8, text: &str| memchr::memchr_iter(byte, text.as_bytes()).count();
    std::iter::from_fn(move || {
        let bytes = text.as_bytes();
        let line_ends = memchr::memchr_iter(b'\n', bytes.get(size..).unwrap_or_default());
        let (mut end, mut quotes) = (0, 0);
        let is_whole = line_ends.map(|at| size + at + 1).any(|next| {
            quotes += count(b'"', &text[end..next]);
            end = next;
            quotes % 2 == 0 && bytes[end - 2] != b'\n'
        });
        let (own, rest) = text.split_at(if is_whole { end } else { text.len() });
        let piece = Piece { text: own, first_line, lines: count(b'\n', own) + 1 };
        (text, first_line) = (rest, first_line + piece.lines - 1);
        (!own.is_empty()).then_some(piece)
    })
}

impl Form {
    /// Columns with room for so many lines, or for as many rows as a text of this length could
    /// have.
    fn columns(self, lines: usize, len: usize) -> Result<Vec<Column>> {
        let rows = lines.min(len / self.width + 1);
        let column = |_| Ok(Column { numbers: alloc::with_capacity(rows)?, ..Column::default() });
        alloc::try_collected((0..self.width).map(column))
    }

    fn parse_piece(self, piece: Piece<'_>) -> Result<Body> {
        let mut body = Body { columns: self.columns(piece.lines, piece.text.len())?, gap: None };
        let mut records = Records::new(piece.text, piece.first_line, self.separator);
        let mut cells = 0;
        while let Some(record) = records.advance()? {
            let mut fields = record.fields();
            for column in &mut body.columns {
                column.push(fields.next().unwrap_or_default(), self.decimal_mark, record.line)?;
            }
            cells += self.width;
            // Short lines below a long one must not claim far more memory than their text.
            if fields.any(|field| !cell::text_of(field).is_empty())
                || cells > 8 * piece.text.len() + self.width
            {
                let (line, expected) = self.first_row;
                let advice = if self.separator == b',' {
                    "; if a number has a comma, use a decimal point"
                } else {
                    ""
                };
                let found = record.width();
                return Err(record.fault(format!(
                    "the count of cells is {found}, and {expected} on line {line}{advice}"
                )));
            }
            body.gap = body.gap.or(record.gap);
        }
        Ok(body)
    }

    /// Parses the text, which starts with the first row.
    pub(super) fn parse(
        self,
        text: &str,
        team: Option<&(dyn ThreadTeam + 'static)>,
    ) -> Result<Body> {
        const PIECE_BYTES: usize = 256 << 10;
        const BYTES_PER_COLUMN: usize = 2048;
        let size = PIECE_BYTES.max(BYTES_PER_COLUMN.saturating_mul(self.width));
        let pieces = alloc::collected(pieces(text, self.first_row.0, size))?;
        let lines = pieces.iter().map(|piece| piece.lines).sum();
        let Some(team) = team.filter(|team| team.width() > 1 && pieces.len() > 1) else {
            return self.parse_piece(Piece { text, first_line: self.first_row.0, lines });
        };
        let mut body = Body { columns: self.columns(lines, text.len())?, gap: None };
        // One task appends the last batch while the others parse the next.
        let mut parsed = Vec::new();
        for batch in pieces.chunks(8 * team.width()).chain([&[][..]]) {
            let append = Task::Append(&mut body, parsed);
            let tasks = std::iter::once(append).chain(batch.iter().copied().map(Task::Parse));
            let results = team.map(tasks, Work(size * batch.len()), |task| match task {
                Task::Append(body, parts) => {
                    parts.into_iter().try_for_each(|part| body.append(part)).map(|()| None)
                }
                Task::Parse(piece) => self.parse_piece(piece).map(Some),
            });
            parsed = results.into_iter().filter_map(Result::transpose).collect::<Result<_>>()?;
        }
        Ok(body)
    }
}
