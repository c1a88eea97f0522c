//! The numbers in cells: decimal points or commas, groups of thousands, and complex values.

use crate::Field;
use crate::number::{parse_prefix, parse_value, quoted};

/// What stands between the whole part of a number and its fraction.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum DecimalMark {
    Point,
    Comma,
}

impl DecimalMark {
    /// The decimal mark, and the other mark, which may then separate thousands.
    fn characters(self) -> [char; 2] {
        if self == Self::Point { ['.', ','] } else { [',', '.'] }
    }
}

/// What a cell shows of its table's decimal mark.
pub(super) enum Evidence {
    Certain(DecimalMark),
    /// The cell has this mark once, before three digits, so it may also separate thousands.
    Unclear(DecimalMark),
}

pub(super) fn evidence(cell: &str) -> Option<Evidence> {
    if !cell.contains(['.', ',']) {
        return None;
    }
    match [DecimalMark::Point, DecimalMark::Comma].map(|mark| parse(cell, mark).is_ok()) {
        [true, false] => Some(Evidence::Certain(DecimalMark::Point)),
        [false, true] => Some(Evidence::Certain(DecimalMark::Comma)),
        [true, true] if cell.contains('.') => Some(Evidence::Unclear(DecimalMark::Point)),
        [true, true] => Some(Evidence::Unclear(DecimalMark::Comma)),
        [false, false] => None,
    }
}

/// The digits of a whole number that is written in groups of three, as in `1,250,000`.
fn ungrouped(whole: &str, separators: &[char]) -> Option<String> {
    let mut groups = whole.split(separators);
    let is_digits = |group: &str| group.bytes().all(|byte| byte.is_ascii_digit());
    let first = groups.next()?.trim_start_matches(['+', '-']);
    let is_grouped = (1..=3).contains(&first.len())
        && is_digits(first)
        && !first.starts_with('0')
        && groups.all(|group| group.len() == 3 && is_digits(group));
    is_grouped.then(|| whole.replace(separators, ""))
}

fn real(cell: &str, mark: DecimalMark) -> Result<f64, String> {
    let [decimal, other] = mark.characters();
    let separators = [other, ' ', '\u{a0}', '\u{202f}', '\'', '’'];
    let not_a_number = || format!("{} is not a number", quoted(cell.as_bytes()));
    let text = cell.replace('−', "-");
    let (whole, fraction) = text.split_at(text.find(decimal).unwrap_or(text.len()));
    if fraction.contains(other) || fraction == "," {
        return Err(not_a_number());
    }
    let digits = match whole.contains(separators) {
        true => ungrouped(whole, &separators).ok_or_else(not_a_number)?,
        false => whole.to_owned(),
    };
    parse_value((digits + &fraction.replacen(',', ".", 1)).as_bytes(), Field::Real)
}

/// The two parts of `1+2i`, of NumPy's `(1+2j)` or of Octave's `(1,2)`.
fn complex_parts(cell: &str) -> Option<[&str; 2]> {
    let bracketed = cell.strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
    let Some(sum) = bracketed.unwrap_or(cell).strip_suffix(['i', 'j']) else {
        // With a blank, it is how SciPy prints a position.
        return bracketed.filter(|pair| !pair.contains(", "))?.split_once(',').map(Into::into);
    };
    let is_between_parts = |&at: &usize| at > 0 && !sum[..at].ends_with(['e', 'E', '+']);
    let sign = sum.rmatch_indices(['+', '-']).map(|(at, _)| at).find(is_between_parts);
    // Older NumPy writes `1+-2j`.
    let (re, im) = sign.map_or(("0", sum), |at| sum.split_at(at));
    Some([re, im.strip_prefix('+').unwrap_or(im)])
}

/// A field without the quotes and the blanks around it.
pub(super) fn text_of(field: &[u8]) -> &str {
    let text = str::from_utf8(field).expect("text is cut into fields at ASCII characters");
    text.trim_matches(|mark: char| mark == '"' || mark.is_whitespace())
}

/// The value of a cell that has nothing but digits, as an index or a count is written.
#[inline(always)]
pub(super) fn plain_count(cell: &[u8]) -> Option<i64> {
    const MOST_EXACT_DIGITS: usize = 15;
    let digit = |byte: &u8| Some(byte.wrapping_sub(b'0')).filter(|&digit| digit < 10);
    let is_short = (1..=MOST_EXACT_DIGITS).contains(&cell.len());
    is_short.then(|| {
        cell.iter().try_fold(0, |count, byte| Some(10 * count + i64::from(digit(byte)?)))
    })?
}

/// A finite real number in the form that nearly all have. [`parse`] defines what else is accepted.
#[inline(always)]
pub(super) fn simple_number(cell: &[u8], mark: DecimalMark) -> Option<f64> {
    let whole = |text: &[u8]| {
        parse_prefix::<f64>(text)
            .filter(|&(number, len)| len == text.len() && number.is_finite())
            .map(|(number, _)| number)
    };
    if mark == DecimalMark::Point {
        return whole(cell);
    }
    let mut swapped = [0; 32];
    let swapped = swapped.get_mut(..cell.len()).filter(|_| cell.last() != Some(&b','))?;
    for (new, &byte) in swapped.iter_mut().zip(cell) {
        *new = if byte == b',' || byte == b'.' { byte ^ b',' ^ b'.' } else { byte };
    }
    whole(swapped)
}

/// The real part of a cell's number, and its imaginary part if it has one; or what is wrong with
/// it.
pub(super) fn parse(cell: &str, mark: DecimalMark) -> Result<(f64, Option<f64>), String> {
    if let Some(number) = simple_number(cell.as_bytes(), mark) {
        return Ok((number, None));
    }
    match complex_parts(cell).map(|parts| parts.map(|part| real(part.trim(), mark))) {
        Some([Ok(re), Ok(im)]) => Ok((re, Some(im))),
        _ => real(cell, mark).map(|number| (number, None)),
    }
}

/// Whether the cell is a number with either decimal mark.
pub(super) fn is_number(cell: &str) -> bool {
    parse(cell, DecimalMark::Point).is_ok() || parse(cell, DecimalMark::Comma).is_ok()
}

/// Whether the text starts with a spreadsheet's error, in any language: `#N/A`, `#DIV/0!`,
/// `#NAME?`, `#BEZUG!`.
pub(super) fn is_spreadsheet_error(text: &str) -> bool {
    let Some(rest) = text.strip_prefix('#') else { return false };
    let word = rest.split([',', ';', '\t', ' ', '\n', '|']).next().unwrap_or_default();
    let is_shouted = word.len() > 1 && !word.contains(char::is_lowercase);
    is_shouted && word.ends_with(['!', '?']) || matches!(word, "N/A" | "N/D" | "N/B" | "NV")
}

/// Whether a cell that is no number stands for one, as `5%`, `$3` and `n/a` do, and so is no label.
pub(super) fn is_spoilt_number(cell: &str) -> bool {
    const MISSING: [&str; 7] = ["n/a", "na", "null", "none", "?", "-", "missing"];
    cell.trim_start_matches(|mark: char| !mark.is_alphanumeric()).starts_with(char::is_numeric)
        || MISSING.iter().any(|mark| cell.eq_ignore_ascii_case(mark))
        || is_spreadsheet_error(cell)
}
