//! NetworkX's edge lists, whose lines end in a dictionary of attributes: `0 1 {'weight': 2.0}`.

use krylith_core::Result;

use super::format_error;
use super::records::is_comment;
use crate::number::quoted;

/// A line's vertices with their separators, and the inside of its dictionary.
fn split(line: &str) -> Option<(&str, &str)> {
    line.trim_end().strip_suffix('}')?.split_once('{').filter(|(ends, _)| !ends.trim().is_empty())
}

/// NumPy's scalars are written as in `np.float64(2.0)`.
fn weight(attributes: &str) -> Option<&str> {
    let (_, rest) = attributes.split_once("'weight':").or(attributes.split_once("\"weight\":"))?;
    let value = rest.split(',').next()?.trim();
    let wrapped =
        value.strip_prefix("np.").and_then(|call| call.strip_suffix(')')?.split_once('('));
    Some(wrapped.map_or(value, |(_, inner)| inner))
}

/// The text with each dictionary replaced by its weight, which is 1 by default, or by nothing if no
/// edge has one. `None` if the first line has no dictionary.
pub(super) fn without_attributes(text: &str, first_line: usize) -> Result<Option<String>> {
    if text.lines().next().and_then(split).is_none() {
        return Ok(None);
    }
    let default = if weight(text).is_some() { "1" } else { "" };
    let mut plain = String::new();
    for (line, number) in text.lines().zip(first_line..) {
        if !(is_comment(line) || line.trim().is_empty()) {
            let (ends, attributes) = split(line).ok_or_else(|| {
                let line = quoted(line.as_bytes());
                format_error(format!(
                    "line {number}: expected NetworkX's attributes between braces: {line}"
                ))
            })?;
            plain.extend([ends, weight(attributes).unwrap_or(default)]);
        }
        plain.push('\n');
    }
    Ok(Some(plain))
}
