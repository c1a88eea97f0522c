//! Numbers as text, in both directions, without losing a bit.

use std::io::Write;

use krylith_core::Real;

use crate::Field;

/// Text from a file, shortened and escaped so that it is safe in a message.
pub(crate) fn quoted(text: &[u8]) -> String {
    const LONGEST: usize = 72;
    let text = text.trim_ascii();
    let shown = String::from_utf8_lossy(&text[..text.len().min(LONGEST)]);
    format!("{shown:?}{}", if text.len() > LONGEST { "…" } else { "" })
}

const fn is_single<R>() -> bool {
    size_of::<R>() == size_of::<f32>()
}

/// The bits of the significand, without the implied one.
const fn fraction_bits<R>() -> u32 {
    (if is_single::<R>() { f32::MANTISSA_DIGITS } else { f64::MANTISSA_DIGITS }) - 1
}

fn to_bits<R: Real>(value: R) -> u64 {
    let bytes = bytemuck::bytes_of(&value);
    if is_single::<R>() {
        bytemuck::pod_read_unaligned::<u32>(bytes).into()
    } else {
        bytemuck::pod_read_unaligned(bytes)
    }
}

fn from_bits<R: Real>(bits: u64) -> R {
    if is_single::<R>() {
        bytemuck::pod_read_unaligned(&(bits as u32).to_ne_bytes())
    } else {
        bytemuck::pod_read_unaligned(&bits.to_ne_bytes())
    }
}

/// The number at the start of `text`, rounded once, and its length.
#[inline]
pub(crate) fn parse_prefix<R: Real>(text: &[u8]) -> Option<(R, usize)> {
    let (value, len) = if is_single::<R>() {
        fast_float2::parse_partial::<f32, _>(text).ok().map(|(value, len)| (value.into(), len))?
    } else {
        fast_float2::parse_partial::<f64, _>(text).ok()?
    };
    Some((R::from_f64(value), len))
}

/// Whether `value` is whole, and so small that no other integer rounds to it.
#[inline]
pub(crate) fn is_exact_integer<R: Real>(value: R) -> bool {
    let value = value.to_f64();
    value.abs() < (2u64 << fraction_bits::<R>()) as f64 && value as i64 as f64 == value
}

/// A NaN in any of the spellings of C libraries: `nan`, `-nan(ind)`, `nan(0x5)`, `1.#QNAN`. The
/// hexadecimal form gives all bits of the significand.
fn parse_nan<R: Real>(unsigned: &str, negative: bool) -> Option<R> {
    let (quiet, fraction_mask) = (1 << (fraction_bits::<R>() - 1), (1 << fraction_bits::<R>()) - 1);
    let fraction = match unsigned.trim_end_matches('0') {
        "nan" | "nanq" | "nans" | "1.#qnan" | "1.#snan" | "1.#ind" => quiet,
        _ => {
            let payload = unsigned.strip_prefix("nan(")?.strip_suffix(')')?;
            let bits =
                payload.strip_prefix("0x").and_then(|digits| u64::from_str_radix(digits, 16).ok());
            bits.filter(|bits| (1..=fraction_mask).contains(bits)).unwrap_or(quiet)
        }
    };
    Some(from_bits(
        to_bits(R::from_f64(if negative { f64::NEG_INFINITY } else { f64::INFINITY })) | fraction,
    ))
}

/// An unsigned, lower-case decimal as its significant digits and the zeros after them, if it is
/// exactly a whole number.
fn whole_decimal(text: &str) -> Option<(String, usize)> {
    let (significand, exponent) = text.split_once('e').unwrap_or((text, "0"));
    let (whole, fraction) = significand.split_once('.').unwrap_or((significand, ""));
    let all = [whole, fraction].concat();
    let digits = all.trim_matches('0');
    if digits.is_empty() {
        return Some((String::new(), 0));
    }
    let trailing = all.len() - all.trim_end_matches('0').len();
    let zeros = trailing.checked_add_signed(exponent.parse().ok()?)?.checked_sub(fraction.len())?;
    digits.bytes().all(|byte| byte.is_ascii_digit()).then(|| (digits.into(), zeros))
}

/// Lower-case text with an `e` before its exponent. Fortran writes a `d` for double precision, and
/// no letter before three digits: `1.0-100`.
fn with_standard_exponent(text: &str) -> String {
    match text.as_bytes() {
        [digits @ .., b'0'..=b'9' | b'.', b'+' | b'-', b'1'..=b'9', b'0'..=b'9', b'0'..=b'9']
            if text.contains('.') && !digits.contains(&b'e') =>
        {
            let (significand, exponent) = text.split_at(digits.len() + 1);
            format!("{significand}e{exponent}")
        }
        _ => text.replacen('d', "e", 1),
    }
}

/// One field of an entry as a value, in every accepted spelling; or what is wrong with it.
pub(crate) fn parse_value<R: Real>(token: &[u8], field: Field) -> Result<R, String> {
    let text = String::from_utf8_lossy(token).to_ascii_lowercase();
    let shown = || quoted(token);
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(&text);
    let negative = text.starts_with('-');
    let value = if let Some(nan) = parse_nan(unsigned, negative) {
        nan
    } else if matches!(unsigned.trim_end_matches('0'), "inf" | "infinity" | "1.#inf") {
        R::from_f64(if negative { f64::NEG_INFINITY } else { f64::INFINITY })
    } else {
        let standard = with_standard_exponent(&text);
        match parse_prefix::<R>(standard.as_bytes()) {
            Some((value, len)) if len == standard.len() && value.is_finite() => value,
            Some((_, len)) if len == standard.len() => {
                return Err(format!("{} is too large for {}", shown(), R::NAME));
            }
            _ if text.contains(',') => {
                return Err(format!(
                    "{} is not a number: use a decimal point, and spaces between fields",
                    shown()
                ));
            }
            _ => return Err(format!("{} is not a number", shown())),
        }
    };
    if field == Field::Integer {
        let Some((digits, zeros)) = whole_decimal(&with_standard_exponent(unsigned)) else {
            return Err(format!(
                "{} is not an integer, though the banner says that all values are",
                shown()
            ));
        };
        if whole_decimal(&format!("{:.0}", value.abs())) != Some((digits, zeros)) {
            return Err(format!("the integer {} cannot be held exactly in {}", shown(), R::NAME));
        }
    }
    Ok(value)
}

/// An index or a size: digits, or a whole number in floating notation, as `numpy.savetxt` writes.
pub(crate) fn parse_count(token: &[u8]) -> Result<usize, String> {
    // Every line of a file with Fortran exponents comes this way, with plain indices.
    if let Some(count) = str::from_utf8(token).ok().and_then(|text| text.parse().ok()) {
        return Ok(count);
    }
    let text = String::from_utf8_lossy(token).to_ascii_lowercase();
    let whole =
        text.parse::<f64>().ok().and_then(|_| whole_decimal(text.trim_start_matches(['+', '-'])));
    let Some((digits, zeros)) = whole else {
        return Err(format!("{} is not a whole number", quoted(token)));
    };
    if digits.is_empty() {
        return Ok(0);
    }
    if text.starts_with('-') {
        return Err(format!("{} is negative", quoted(token)));
    }
    let count =
        || digits.parse::<usize>().ok()?.checked_mul(10usize.checked_pow(zeros.try_into().ok()?)?);
    count().ok_or_else(|| format!("{} is too large", quoted(token)))
}

/// Appends the shortest text that reads back as exactly `value`.
#[inline]
pub(crate) fn write_value<R: Real>(text: &mut Vec<u8>, value: R, field: Field) {
    // Writing to a `Vec` cannot fail.
    if value.is_nan() {
        let bits = to_bits(value);
        let quiet = 1 << (fraction_bits::<R>() - 1);
        text.extend_from_slice(if bits >> (8 * size_of::<R>() - 1) == 1 {
            b"-nan"
        } else {
            b"nan"
        });
        if bits % (2 * quiet) != quiet {
            let _ = write!(text, "({:#x})", bits % (2 * quiet));
        }
    } else if field == Field::Integer || !value.is_finite() {
        let _ = write!(text, "{value:.0}");
    } else if is_single::<R>() {
        text.extend_from_slice(zmij::Buffer::new().format_finite(value.to_f64() as f32).as_bytes());
    } else {
        text.extend_from_slice(zmij::Buffer::new().format_finite(value.to_f64()).as_bytes());
    }
}
