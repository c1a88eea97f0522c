//! From lines of text to entries.
//!
//! A line is first tried as the plain form that nearly all files use, in one pass. Whatever that
//! refuses goes to a careful parser, which defines what is accepted and words the errors.

use std::any::Any;

use krylith_core::algorithm::alloc;
use krylith_core::{Complex32, Complex64, Index, Result, Scalar, Symmetry};

use super::{MAX_LINE, allowed_on_diagonal, fields, mirrored, too_long};
use crate::number::{is_exact_integer, parse_count, parse_prefix, parse_value, quoted};
use crate::{Field, Header, Storage};

/// The entries of some whole lines. An array file has values only.
pub(crate) struct Entries<T, I> {
    /// Zero-based. In a symmetric file, each entry off the diagonal is followed by its mirror
    /// image.
    pub(crate) rows: Vec<I>,
    pub(crate) cols: Vec<I>,
    pub(crate) values: Vec<T>,
    /// The number of entries in the text, without mirror images.
    pub(crate) listed: usize,
    /// Whether a symmetric file listed an entry below, and above, the diagonal.
    pub(crate) triangles: [bool; 2],
    /// The number of lines, or of those before the fault.
    pub(crate) lines: usize,
    /// What is wrong with the line at which parsing stopped.
    pub(crate) fault: Option<String>,
}

/// Parses the text, in which at most the given number of entries may appear.
pub(crate) type Parser<T, I> = fn(&Header, &[u8], usize) -> Result<Entries<T, I>>;

/// The parser for these types. All are compiled here, so that callers' builds stay short and fast.
pub(crate) fn parser<T: Scalar, I: Index>() -> Parser<T, I> {
    macro_rules! instances {
        ($($scalar:ty),*) => {
            [$(&(parse::<$scalar, i32> as Parser<_, _>), &(parse::<$scalar, i64> as Parser<_, _>)),*]
        };
    }
    static INSTANCES: [&(dyn Any + Sync); 8] = instances!(f32, f64, Complex32, Complex64);
    let ours = INSTANCES.iter().find_map(|&instance| (instance as &dyn Any).downcast_ref());
    *ours.expect("scalars and indices are sealed, and all are listed")
}

type Entry<T> = (usize, usize, T);

/// A position in text that is expected to be plain.
struct Plain<'a>(&'a [u8]);

impl Plain<'_> {
    #[inline(always)]
    fn skip_blanks(&mut self) {
        while let [b' ' | b'\t' | b'\r', rest @ ..] = self.0 {
            self.0 = rest;
        }
    }

    /// Steps over a field of `len` bytes, which must end there, and the blanks after it.
    #[inline(always)]
    fn end_field(&mut self, len: usize) -> Option<()> {
        self.0 = self.0.get(len..)?;
        matches!(self.0.first()?, b' ' | b'\t' | b'\r' | b'\n').then(|| self.skip_blanks())
    }

    /// An index from 1 to `bound`, made zero-based.
    #[inline(always)]
    fn index(&mut self, bound: usize) -> Option<usize> {
        const MAX_DIGITS: usize = usize::MAX.ilog10() as usize;
        let (mut index, mut len) = (0usize, 0);
        while let Some(digit @ 0..=9) = self.0.get(len).map(|byte| byte.wrapping_sub(b'0')) {
            index = index.wrapping_mul(10).wrapping_add(digit.into());
            len += 1;
        }
        self.end_field(len)?;
        (len <= MAX_DIGITS && index.wrapping_sub(1) < bound).then(|| index - 1)
    }

    #[inline(always)]
    fn number<T: Scalar>(&mut self) -> Option<T::Real> {
        let (value, len) = parse_prefix::<T::Real>(self.0)?;
        self.end_field(len)?;
        value.is_finite().then_some(value)
    }

    #[inline(always)]
    fn integer<T: Scalar>(&mut self) -> Option<T::Real> {
        let before = self.0;
        let value = self.number::<T>().filter(|&value| is_exact_integer(value))?;
        // Rounding may have hidden a fraction, so anything but digits takes the careful path.
        let text = &before[..before.len() - self.0.len()];
        text.iter().all(|byte| matches!(byte, b'0'..=b'9' | b'-' | b' ' | b'\r')).then_some(value)
    }

    /// A whole line with its line feed.
    #[inline(always)]
    fn line<T: Scalar>(&mut self, header: &Header) -> Option<Entry<T>> {
        self.skip_blanks();
        let (row, col) = match (header.storage, header.is_vector) {
            (Storage::Dense, _) => (0, 0),
            (Storage::Sparse, true) => (self.index(header.shape.0)?, 0),
            (Storage::Sparse, false) => (self.index(header.shape.0)?, self.index(header.shape.1)?),
        };
        let value = match header.field {
            Field::Real => T::from_real(self.number::<T>()?),
            Field::Complex => T::from_parts(self.number::<T>()?, self.number::<T>()?),
            Field::Integer => T::from_real(self.integer::<T>()?),
            Field::Pattern => T::ONE,
        };
        self.0 = self.0.strip_prefix(b"\n")?;
        Some((row, col, value))
    }
}

/// The entry on a line, `None` for a blank line or a comment, or what is wrong with it.
#[cold]
fn careful_line<T: Scalar>(header: &Header, line: &[u8]) -> Result<Option<Entry<T>>, String> {
    let mut fields = fields(line).peekable();
    if fields.peek().is_none() {
        return Ok(None);
    }
    let mut index = |what: &str, bound: usize| {
        let token = fields.next().ok_or_else(|| format!("missing {what} index"))?;
        match parse_count(token).map_err(|problem| format!("the {what} index {problem}"))? {
            0 => Err(format!("{what} index 0, but indices start at 1")),
            index if index > bound => {
                Err(format!("{what} index {index} exceeds the {bound} {what}s"))
            }
            index => Ok(index - 1),
        }
    };
    let (row, col) = match (header.storage, header.is_vector) {
        (Storage::Dense, _) => (0, 0),
        (Storage::Sparse, true) => (index("row", header.shape.0)?, 0),
        (Storage::Sparse, false) => {
            (index("row", header.shape.0)?, index("column", header.shape.1)?)
        }
    };
    let mut number = |what: &str| {
        parse_value(fields.next().ok_or_else(|| format!("missing {what}"))?, header.field)
    };
    let value = match header.field {
        Field::Real | Field::Integer => T::from_real(number("value")?),
        Field::Complex => T::from_parts(number("value")?, number("imaginary part")?),
        Field::Pattern => T::ONE,
    };
    match fields.next() {
        None => Ok(Some((row, col, value))),
        Some(extra) => Err(format!(
            "{} is one field too many for the banner's {} {}",
            quoted(extra),
            header.storage.name(),
            header.field.name()
        )),
    }
}

impl<T: Scalar, I: Index> Entries<T, I> {
    pub(crate) fn with_room(header: &Header, listed: usize) -> Result<Self> {
        let is_sparse = header.storage == Storage::Sparse;
        let room = listed * if is_sparse && header.symmetry != Symmetry::General { 2 } else { 1 };
        let indices = || alloc::with_capacity(if is_sparse { room } else { 0 });
        let (rows, cols) = (indices()?, indices()?);
        let values = alloc::with_capacity(room)?;
        Ok(Self { rows, cols, values, listed: 0, triangles: [false; 2], lines: 0, fault: None })
    }

    #[inline(always)]
    pub(crate) fn push(&mut self, row: usize, col: usize, value: T) {
        self.rows.push(I::from_usize(row));
        self.cols.push(I::from_usize(col));
        self.values.push(value);
    }

    #[inline(always)]
    pub(crate) fn accept(
        &mut self,
        header: &Header,
        (row, col, value): Entry<T>,
        limit: usize,
    ) -> Result<(), String> {
        if self.listed == limit {
            return Err(format!("more entries than the {} declared", header.entries));
        }
        self.listed += 1;
        if header.storage == Storage::Dense {
            self.values.push(value);
            return Ok(());
        }
        self.push(row, col, value);
        if header.symmetry != Symmetry::General && row != col {
            self.triangles[usize::from(row < col)] = true;
            self.push(col, row, mirrored(header.symmetry, value));
        } else if !allowed_on_diagonal(header.symmetry, value) {
            let name = header.symmetry.name();
            let wanted = if header.symmetry == Symmetry::Hermitian { "real" } else { "zero" };
            return Err(format!(
                "a {name} matrix cannot have this value on its diagonal, which must be {wanted}"
            ));
        }
        Ok(())
    }
}

fn parse<T: Scalar, I: Index>(
    header: &Header,
    mut text: &[u8],
    limit: usize,
) -> Result<Entries<T, I>> {
    let mut entries =
        Entries::with_room(header, limit.min(memchr::memchr_iter(b'\n', text).count() + 1))?;
    let first_line = |text: &'_ [u8]| memchr::memchr(b'\n', text).map_or(text.len(), |end| end + 1);
    while !text.is_empty() {
        let mut plain = Plain(text);
        let (entry, rest) = match plain.line(header) {
            Some(entry) => (Ok(Some(entry)), plain.0),
            None => {
                let (line, rest) = text.split_at(first_line(text));
                (careful_line(header, line), rest)
            }
        };
        let entry = if text.len() - rest.len() > MAX_LINE { Err(too_long()) } else { entry };
        if let Err(problem) =
            entry.and_then(|entry| entry.map_or(Ok(()), |e| entries.accept(header, e, limit)))
        {
            entries.fault = Some(format!("{problem}: {}", quoted(&text[..first_line(text)])));
            break;
        }
        (text, entries.lines) = (rest, entries.lines + 1);
    }
    entries.rows.shrink_to_fit();
    entries.cols.shrink_to_fit();
    entries.values.shrink_to_fit();
    Ok(entries)
}
