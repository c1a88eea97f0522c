//! The banner, the comments and the size line.

use std::io::{BufRead, Read};

use krylith_core::{Error, ErrorKind, Result, Symmetry, bail, ensure};

use super::{MAX_LINE, fields, too_long};
use crate::file::read_error;
use crate::header::ensure_meaningful;
use crate::number::{parse_count, quoted};
use crate::{Field, FileFormat, Header, Storage};

/// The lines before the entries, with their count.
struct Lines<'a> {
    input: &'a mut dyn BufRead,
    text: Vec<u8>,
    number: usize,
}

impl Lines<'_> {
    /// Moves to the next line that is not blank, and returns whether there is one.
    fn advance(&mut self) -> Result<bool> {
        loop {
            self.text.clear();
            self.number += 1;
            let mut line = self.input.take(MAX_LINE as u64 + 1);
            if line.read_until(b'\n', &mut self.text).map_err(read_error)? == 0 {
                return Ok(false);
            }
            if !self.text.trim_ascii().is_empty() {
                return Ok(true);
            }
        }
    }

    fn ensure_whole(&self) -> Result<()> {
        let number = self.number;
        ensure!(
            !self.text.trim_ascii().contains(&b'\r'),
            Format,
            "line {number} has a carriage return with no line feed; save the file with LF or CRLF line ends"
        );
        ensure!(self.text.len() <= MAX_LINE, Format, "{}", self.fault(too_long()));
        Ok(())
    }

    fn fault(&self, problem: impl std::fmt::Display) -> Error {
        Error::new(
            ErrorKind::Format,
            format!("line {}: {problem}: {}", self.number, quoted(&self.text)),
        )
    }
}

fn parse_banner(lines: &Lines<'_>) -> Result<(bool, Storage, Field, Symmetry)> {
    let text = String::from_utf8_lossy(&lines.text).to_ascii_lowercase();
    let rest =
        text.trim_start().strip_prefix('%').map(|rest| rest.trim_start_matches('%').trim_start());
    let Some(rest) = rest.and_then(|rest| rest.strip_prefix("matrixmarket")) else {
        let number = lines.number;
        let found = quoted(&lines.text);
        bail!(
            Format,
            "no %%MatrixMarket banner on line {number}, which is {found}; expected one such as \"%%MatrixMarket matrix coordinate real general\""
        );
    };
    lines.ensure_whole()?;
    let mut words = rest.split_whitespace();
    let unknown = |what: &str, word: Option<&str>, known: &str| match word {
        Some(word) => {
            lines.fault(format!("the banner's {what} {} is not {known}", quoted(word.as_bytes())))
        }
        None => lines.fault(format!("the banner lacks its {what}, which is {known}")),
    };
    let is_vector = match words.next() {
        Some("matrix") => false,
        Some("vector") => true,
        word => return Err(unknown("object", word, "matrix or vector")),
    };
    let storage = match words.next() {
        Some("coordinate") => Storage::Sparse,
        Some("array") => Storage::Dense,
        word => return Err(unknown("format", word, "coordinate or array")),
    };
    let field = match words.next() {
        Some("real" | "double") => Field::Real,
        Some("complex") => Field::Complex,
        Some("integer" | "unsigned-integer") => Field::Integer,
        Some("pattern") => Field::Pattern,
        word => return Err(unknown("field", word, "real, complex, integer or pattern")),
    };
    let symmetry = match words.next() {
        Some("general") => Symmetry::General,
        None if is_vector => Symmetry::General,
        Some("symmetric") => Symmetry::Symmetric,
        Some("skew-symmetric") => Symmetry::SkewSymmetric,
        Some("hermitian") => Symmetry::Hermitian,
        word => {
            return Err(unknown(
                "symmetry",
                word,
                "general, symmetric, skew-symmetric or hermitian",
            ));
        }
    };
    match words.next() {
        Some(word) => {
            Err(lines.fault(format!("the banner has an extra word, {}", quoted(word.as_bytes()))))
        }
        None => Ok((is_vector, storage, field, symmetry)),
    }
}

impl Header {
    /// Reads through the size line, and returns that line's number too.
    pub(crate) fn parse(input: &mut dyn BufRead) -> Result<(Self, usize)> {
        const MAX_COMMENT_BYTES: usize = 16 << 20;
        let mut lines = Lines { input, text: Vec::new(), number: 0 };
        ensure!(lines.advance()?, Format, "no %%MatrixMarket banner: the file is empty");
        let (is_vector, storage, field, symmetry) = parse_banner(&lines)?;

        let mut comments = Vec::new();
        let mut comment_bytes = 0;
        loop {
            ensure!(lines.advance()?, Format, "the file ends before its size line");
            lines.ensure_whole()?;
            let Some(comment) = lines.text.trim_ascii().strip_prefix(b"%") else { break };
            comment_bytes += comment.len() + size_of::<String>();
            ensure!(
                comment_bytes <= MAX_COMMENT_BYTES,
                Format,
                "the comments exceed {MAX_COMMENT_BYTES} bytes"
            );
            comments.push(String::from_utf8_lossy(comment).into_owned());
        }

        let sizes: Result<Vec<_>, _> = fields(&lines.text).map(parse_count).collect();
        let sizes = sizes.map_err(|problem| lines.fault(format!("in the size line, {problem}")))?;
        let (shape, listed) = match (is_vector, storage, &sizes[..]) {
            (false, Storage::Sparse, &[rows, cols, entries]) => ((rows, cols), Some(entries)),
            (false, Storage::Dense, &[rows, cols]) => ((rows, cols), None),
            (true, Storage::Sparse, &[len, entries]) => ((len, 1), Some(entries)),
            (true, Storage::Dense, &[len]) => ((len, 1), None),
            _ => {
                let dimensions = if is_vector { "the length" } else { "rows, columns" };
                let count = if storage == Storage::Sparse { ", entries" } else { "" };
                return Err(lines.fault(format!("the size line should give: {dimensions}{count}")));
            }
        };
        ensure_meaningful(storage, field, symmetry, shape).map_err(|error| lines.fault(error))?;
        let cells = shape.0.checked_mul(shape.1).map(|cells| match symmetry {
            Symmetry::General => cells,
            Symmetry::SkewSymmetric => (cells - shape.0) / 2,
            _ => (cells - shape.0) / 2 + shape.0,
        });
        let entries = listed.or(cells).ok_or_else(|| lines.fault("the array is too large"))?;
        let general = Self::general(FileFormat::MatrixMarket, storage, field, shape, entries);
        Ok((Self { symmetry, comments, is_vector, ..general }, lines.number))
    }
}
