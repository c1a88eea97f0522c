//! Index types: those stored, and those accepted from callers.

use std::fmt::{Debug, Display};

use bytemuck::Pod;

use crate::element::{SortKey, Summand};
use crate::language::number::Integer;
use crate::sealed::Sealed;
use crate::{Result, bail};

/// The type of a sparse matrix's offsets and columns: `i32` or `i64`.
pub trait Index: Summand + SortKey + SourceIndex + Integer {
    /// The largest dimension or entry count that the type can describe.
    const MAX: usize;

    /// `value` as this type. It must not exceed [`Index::MAX`], or the result wraps.
    fn from_usize(value: usize) -> Self;
}

/// An integer type in which callers may hand over indices: `i32`, `i64`, `u32`, `u64` or `usize`.
pub trait SourceIndex: Sealed + Pod + Ord + Debug + Display + Send + Sync {
    /// The value as a `usize`. One that is negative or too large gives a result above
    /// `isize::MAX`, which fails every range check.
    fn to_usize(self) -> usize;
}

impl Sealed for usize {}

macro_rules! source_indices {
    ($($type:ty),*) => {$(
        impl SourceIndex for $type {
            #[inline(always)]
            fn to_usize(self) -> usize {
                if size_of::<Self>() <= size_of::<usize>() {
                    self as usize
                } else {
                    usize::try_from(self).unwrap_or(usize::MAX)
                }
            }
        }
    )*};
}

source_indices!(i32, i64, u32, u64, usize);

macro_rules! indices {
    ($($type:ty),*) => {$(
        impl Index for $type {
            const MAX: usize = if size_of::<Self>() <= size_of::<usize>() {
                <$type>::MAX as usize
            } else {
                isize::MAX as usize
            };

            #[inline(always)]
            fn from_usize(value: usize) -> Self {
                value as Self
            }
        }
    )*};
}

indices!(i32, i64);

/// The number from which imported offsets and columns count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Base {
    /// As in Rust and C.
    Zero = 0,
    /// As in Fortran, Julia and MATLAB.
    One = 1,
}

/// Refuses a shape or an entry count that `I` cannot describe.
pub fn ensure_fits<I: Index>((rows, cols): (usize, usize), entries: usize) -> Result<()> {
    for (count, what) in [(rows, "rows"), (cols, "columns"), (entries, "entries")] {
        if count > I::MAX {
            let remedy = if count <= <i64 as Index>::MAX { "; use i64 indices" } else { "" };
            bail!(IndexOverflow, "{count} {what} do not fit {} indices{remedy}", I::NAME);
        }
    }
    Ok(())
}
