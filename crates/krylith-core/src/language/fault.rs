//! What stops a kernel, in place of a panic.

use std::fmt;

use crate::{Error, ErrorKind};

/// The result of a step that can fault. Inside a kernel it is just a `T`.
pub type Checked<T> = Result<T, Fault>;

/// An expression of the user's and where it is, in words.
pub(crate) type Site = &'static str;

/// An index out of range, an integer division by zero or a failed `assert!`, in a kernel or a
/// marked function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fault {
    cause: Cause,
    site: Option<&'static Site>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cause {
    Index { index: usize, len: usize },
    Range { start: usize, end: usize, len: usize },
    Division,
    Step,
    Bounds,
    Assertion,
}

impl Cause {
    /// From a device's record. The numbers are those of `context.hpp`.
    pub(crate) fn decode(number: u32, [first, second, third]: [usize; 3]) -> Option<Self> {
        Some(match number {
            1 => Self::Index { index: first, len: second },
            2 => Self::Range { start: first, end: second, len: third },
            3 => Self::Division,
            4 => Self::Step,
            5 => Self::Bounds,
            6 => Self::Assertion,
            _ => return None,
        })
    }

    #[inline(always)]
    pub(crate) fn unless(self, holds: bool) -> Checked<()> {
        if holds {
            return Ok(());
        }
        std::hint::cold_path();
        Err(Fault { cause: self, site: None })
    }

    pub(crate) fn describe(self, site: Option<Site>) -> String {
        site.map_or(self.to_string(), |site| format!("{self}, in {site}"))
    }
}

#[inline(always)]
pub(crate) fn ensure_index(index: usize, len: usize) -> Checked<()> {
    Cause::Index { index, len }.unless(index < len)
}

#[inline(always)]
pub(crate) fn ensure_range(start: usize, end: usize, len: usize) -> Checked<()> {
    Cause::Range { start, end, len }.unless(start <= end && end <= len)
}

#[doc(hidden)]
#[inline(always)]
pub fn assert(holds: bool) -> Checked<()> {
    Cause::Assertion.unless(holds)
}

/// Puts a fault down to `site`, unless it comes from further in.
#[inline(always)]
pub fn blame<T>(outcome: Checked<T>, site: &'static Site) -> Checked<T> {
    match outcome {
        Ok(value) => Ok(value),
        Err(Fault { cause, site: inner }) => Err(Fault { cause, site: inner.or(Some(site)) }),
    }
}

/// The error of a kernel that had a fault, at `point` unless that is empty.
#[cold]
pub(crate) fn stopped(label: &str, point: &[usize], fault: impl fmt::Display) -> Error {
    let place = match point {
        [] => String::new(),
        [index] => format!(" at {index}"),
        _ => format!(" at {point:?}"),
    };
    Error::new(ErrorKind::Fault, format!("kernel `{label}` stopped{place}: {fault}"))
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // An index that has wrapped below zero is easier to recognise as negative.
        let signed = usize::cast_signed;
        match *self {
            Self::Index { index, len } => {
                write!(f, "index {} is out of range for length {len}", signed(index))
            }
            Self::Range { start, end, len } => {
                write!(f, "{}..{} is not a range within length {len}", signed(start), signed(end))
            }
            Self::Division => f.write_str("an integer is divided by zero"),
            Self::Step => f.write_str("a loop's step is zero"),
            Self::Bounds => f.write_str("the bounds are in the wrong order, or NaN"),
            Self::Assertion => f.write_str("an assertion failed"),
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.cause.describe(self.site.copied()))
    }
}

impl std::error::Error for Fault {}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        Self::new(ErrorKind::Fault, fault.to_string())
    }
}
