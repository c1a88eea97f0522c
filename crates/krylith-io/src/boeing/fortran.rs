//! Fortran's formats, such as `(1P,4E20.12)` and `(2(1X,1PE20.12))`, and the fields that they
//! describe.

use crate::Field;
use crate::number::{parse_value, quoted};

/// More fields on a line than any writer has.
const MOST_FIELDS: usize = 4096;

/// One field of a line.
#[derive(Clone, Copy)]
pub(super) struct Descriptor {
    /// With any blanks that are skipped before it.
    width: usize,
    /// The digits after a point that is left out.
    decimals: usize,
    /// The power of ten by which a number with no exponent was multiplied.
    scale: i32,
}

/// The fields of each line.
pub(super) struct Format(Vec<Descriptor>);

struct Parser<'t> {
    rest: &'t str,
    /// The scale factor, which holds until the next one.
    scale: i32,
    /// The blanks since the last field.
    skipped: usize,
}

impl Parser<'_> {
    fn eat(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    fn number(&mut self) -> Option<usize> {
        let (digits, rest) =
            self.rest.split_at(self.rest.bytes().take_while(u8::is_ascii_digit).count());
        let number = digits.parse::<u16>().ok()?;
        self.rest = rest;
        Some(number.into())
    }

    /// The fields up to the closing bracket, after an opening one at this depth.
    fn group(&mut self, depth: usize) -> Option<Vec<Descriptor>> {
        const MOST_DEPTH: usize = 8;
        let mut fields = Vec::new();
        while !self.eat(")") {
            let sign = if self.eat("-") { -1 } else { 1 };
            let count = self.number();
            let item = if self.eat("P") {
                self.scale = sign * count? as i32;
                Vec::new()
            } else if self.eat("X") {
                self.skipped += count.unwrap_or(1);
                Vec::new()
            } else if self.eat("(") && depth < MOST_DEPTH {
                let before = std::mem::take(&mut self.skipped);
                let group = self.group(depth + 1)?;
                self.skipped += before;
                group
            } else {
                vec![self.descriptor()?]
            };
            let count = count.unwrap_or(1);
            if fields.len() + count * item.len() > MOST_FIELDS {
                return None;
            }
            let first = fields.len();
            fields.extend(item.repeat(count));
            if let Some(field) = fields.get_mut(first) {
                field.width += std::mem::take(&mut self.skipped);
            }
            self.eat(",");
        }
        // Blanks after a group's last field are read as a part of it.
        if let Some(last) = fields.last_mut() {
            last.width += std::mem::take(&mut self.skipped);
        }
        Some(fields)
    }

    fn descriptor(&mut self) -> Option<Descriptor> {
        let letters =
            ["ES", "EN", "E", "D", "F", "G", "I"].into_iter().find(|letters| self.eat(letters))?;
        let width = self.number().filter(|&width| width > 0)?;
        let decimals = if self.eat(".") { self.number()? } else { 0 };
        if letters != "I" && self.eat("E") {
            self.number()?;
        }
        let is_real = letters != "I";
        Some(Descriptor {
            width,
            decimals: if is_real { decimals } else { 0 },
            scale: if is_real { self.scale } else { 0 },
        })
    }
}

impl Format {
    /// The formats on a line, up to the first that cannot be read.
    pub(super) fn all_on(line: &[u8]) -> Vec<Self> {
        let text = String::from_utf8_lossy(line).to_ascii_uppercase().replace([' ', '\t'], "");
        let mut rest = &*text;
        std::iter::from_fn(|| {
            let mut parser = Parser { rest: rest.strip_prefix('(')?, scale: 0, skipped: 0 };
            let fields = parser.group(0).filter(|fields| !fields.is_empty())?;
            rest = parser.rest;
            Some(Self(fields))
        })
        .collect()
    }

    pub(super) fn per_line(&self) -> usize {
        self.0.len()
    }

    /// The length of a line with so many fields.
    pub(super) fn width(&self, count: usize) -> usize {
        self.0[..count].iter().map(|field| field.width).sum()
    }

    /// A line's first fields. They may touch, and some programs do not keep to the width, so spaces
    /// decide wherever they can.
    pub(super) fn fields<'l>(
        &self,
        line: &'l [u8],
        count: usize,
    ) -> Result<Vec<(&'l [u8], Descriptor)>, String> {
        let descriptors = self.0[..count].iter().copied();
        let width = self.width(count);
        let first = self.0[0];
        if super::words(line).count() == count && line.len() < width + first.width {
            return Ok(super::words(line).zip(descriptors).collect());
        }
        // SciPy writes its reals one character narrower than it says.
        let shortfall = usize::from(first.decimals > 0 && line.len() + count == width);
        let mut rest = line;
        let fields = descriptors.map(|descriptor| {
            let field =
                rest.split_off(..rest.len().min(descriptor.width - shortfall))?.trim_ascii();
            (!field.is_empty()).then_some((field, descriptor))
        });
        fields
            .collect::<Option<_>>()
            .ok_or_else(|| format!("expected {count} numbers of {} characters", first.width))
    }
}

impl Descriptor {
    pub(super) fn value(self, field: &[u8], kind: Field) -> Result<f64, String> {
        let text = String::from_utf8_lossy(field).replace(' ', "");
        if text.contains(['n', 'N']) {
            return parse_value(field, kind);
        }
        // An exponent of three digits takes the place of its letter.
        let end = text
            .find(['e', 'E', 'd', 'D'])
            .or_else(|| text.rfind(['+', '-']).filter(|&sign| sign > 0));
        let (digits, exponent) = text.split_at(end.unwrap_or(text.len()));
        let exponent = end
            .map_or(Ok(-self.scale), |_| exponent.trim_start_matches(['e', 'E', 'd', 'D']).parse());
        let exponent =
            i64::from(exponent.map_err(|_| format!("{} is not a number", quoted(field)))?);
        let implied = if digits.contains('.') { 0 } else { self.decimals as i64 };
        parse_value(format!("{digits}e{}", exponent - implied).as_bytes(), kind)
    }
}
