//! The header of a NumPy `.npy` file: a magic string, a version, a length, and a Python dictionary
//! of that length.

use std::io::Read;

use krylith_core::{Error, ErrorKind, Result, bail, ensure};

pub(super) const MAGIC: &[u8] = b"\x93NUMPY";
/// NumPy itself refuses more than 10,000 bytes.
pub(super) const LONGEST: usize = 1 << 16;

/// What a `.npy` file says before its elements.
#[derive(Debug, PartialEq, Eq)]
pub struct Header {
    /// NumPy's name for the elements' type, such as `<f4`.
    pub descriptor: String,
    /// Where the header says that the first index is the fastest, if it does.
    pub fortran_order: Option<usize>,
    /// The length of each axis.
    pub extents: Vec<usize>,
    /// Where the elements start.
    pub len: usize,
}

fn bytes(file: &mut impl Read, start: usize, len: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.take(len as u64).read_to_end(&mut bytes)?;
    ensure!(
        bytes.len() == len,
        Format,
        "the file is truncated: it ends at byte {}, inside its header",
        start + bytes.len()
    );
    Ok(bytes)
}

impl Header {
    /// Reads up to the elements.
    pub fn read(file: &mut impl Read) -> Result<Self> {
        let start = bytes(file, 0, MAGIC.len() + 2)?;
        let width = match start.split_at(MAGIC.len()) {
            (MAGIC, [1, 0]) => 2,
            (MAGIC, [2 | 3, 0]) => 4,
            (MAGIC, version) => bail!(
                Format,
                "byte 6 gives version {}.{} of the .npy format, and 1.0 to 3.0 can be read",
                version[0],
                version[1]
            ),
            ([b'P', b'K', ..], _) => bail!(
                Format,
                "byte 0 starts a zip archive, such as .npz; extract the .npy file, or save with numpy.save"
            ),
            ([0x1f, 0x8b, ..], _) => bail!(
                Format,
                "byte 0 starts a gzip file; decompress it, so that rows can be read in place"
            ),
            _ => bail!(Format, "byte 0 does not start a .npy file"),
        };
        let len = bytes(file, start.len(), width)?
            .iter()
            .rev()
            .fold(0, |len, &byte| len << 8 | usize::from(byte));
        ensure!(
            len <= LONGEST,
            Limit,
            "byte 8 gives a header of {len} bytes, and the limit is {LONGEST}"
        );
        let first = start.len() + width;
        Parser { text: &bytes(file, first, len)?, position: 0, first }.dictionary()
    }
}

struct Parser<'a> {
    text: &'a [u8],
    position: usize,
    /// Where the text is in the file.
    first: usize,
}

impl<'a> Parser<'a> {
    fn expected(&self, what: &str) -> Error {
        let message = format!("the header needs {what} at byte {}", self.first + self.position);
        Error::new(ErrorKind::Format, message)
    }

    fn take_while(&mut self, wanted: impl Fn(&u8) -> bool) -> &'a [u8] {
        let rest = &self.text[self.position..];
        let len = rest.iter().take_while(|byte| wanted(byte)).count();
        self.position += len;
        &rest[..len]
    }

    /// Skips spaces, and then `token` if it is next.
    fn takes(&mut self, token: &str) -> bool {
        self.take_while(u8::is_ascii_whitespace);
        let is_next = self.text[self.position..].starts_with(token.as_bytes());
        self.position += if is_next { token.len() } else { 0 };
        is_next
    }

    fn needs(&mut self, token: &str) -> Result<()> {
        if self.takes(token) { Ok(()) } else { Err(self.expected(&format!("`{token}`"))) }
    }

    fn string(&mut self, what: &str) -> Result<String> {
        let quote = ["'", "\""]
            .into_iter()
            .find(|quote| self.takes(quote))
            .ok_or_else(|| self.expected(what))?;
        let text =
            String::from_utf8_lossy(self.take_while(|byte| !quote.as_bytes().contains(byte)))
                .into_owned();
        self.needs(quote).map(|()| text)
    }

    /// Items between two brackets, with commas between them and perhaps after the last.
    fn list(
        &mut self,
        [open, close]: [&str; 2],
        mut item: impl FnMut(&mut Self) -> Result<()>,
    ) -> Result<()> {
        self.needs(open)?;
        while !self.takes(close) {
            item(self)?;
            if !self.takes(",") {
                return self.needs(close);
            }
        }
        Ok(())
    }

    fn extents(&mut self) -> Result<Vec<usize>> {
        let mut extents = Vec::new();
        self.list(["(", ")"], |parser| {
            let digits = str::from_utf8(parser.take_while(u8::is_ascii_digit)).unwrap_or_default();
            extents.push(
                digits.parse().map_err(|_| parser.expected("a length that can be addressed"))?,
            );
            // Python 2 wrote this after a long integer.
            parser.takes("L");
            Ok(())
        })?;
        Ok(extents)
    }

    fn dictionary(mut self) -> Result<Header> {
        let (mut descriptor, mut order, mut extents) = (None, None, None);
        self.list(["{", "}"], |parser| {
            let key = parser.string("a key")?;
            parser.needs(":")?;
            match key.as_str() {
                "descr" if descriptor.is_none() => {
                    descriptor = Some(parser.string("a plain type, not a record,")?)
                }
                "fortran_order" if order.is_none() => {
                    let position = parser.first + parser.position;
                    order = Some(if parser.takes("True") {
                        Some(position)
                    } else {
                        parser.needs("False").map(|()| None)?
                    });
                }
                "shape" if extents.is_none() => extents = Some(parser.extents()?),
                _ => return Err(parser.expected(&format!("no other {key:?}"))),
            }
            Ok(())
        })?;
        self.take_while(u8::is_ascii_whitespace);
        match (descriptor, order, extents) {
            _ if self.position < self.text.len() => Err(self.expected("its end")),
            _ if !self.text.ends_with(b"\n") => Err(self.expected("to end in a newline")),
            (Some(descriptor), Some(fortran_order), Some(extents)) => {
                Ok(Header { descriptor, fortran_order, extents, len: self.first + self.text.len() })
            }
            _ => Err(self.expected("each of `descr`, `fortran_order` and `shape`")),
        }
    }
}
