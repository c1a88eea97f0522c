//! Numbers as bytes.

use std::io::{self, Write};

use krylith_core::algorithm::alloc::try_collected;
use krylith_core::{Error, ErrorKind, Real, Result, Scalar, ensure};

use crate::Field;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Unsigned,
    Signed,
    Real,
    Complex,
}

/// How a file stores its numbers.
#[derive(Clone, Copy)]
pub(crate) struct Encoding {
    pub(crate) kind: Kind,
    /// The bytes of a number, or of each part of a complex one: 1, 2, 4 or 8, and for floating
    /// point 4 or 8.
    pub(crate) width: usize,
    pub(crate) is_big_endian: bool,
}

impl Encoding {
    pub(crate) fn field(self) -> Field {
        match self.kind {
            Kind::Unsigned | Kind::Signed => Field::Integer,
            Kind::Real => Field::Real,
            Kind::Complex => Field::Complex,
        }
    }

    /// The bytes of a value.
    pub(crate) fn size(self) -> usize {
        self.width << usize::from(self.kind == Kind::Complex)
    }

    /// The bytes of so many values, if no more than `left` are there.
    pub(crate) fn room_for(self, count: usize, left: usize) -> Result<usize> {
        let needed = count.saturating_mul(self.size());
        ensure!(
            needed <= left,
            Format,
            "the file is cut short: {count} values take {needed} bytes, and {left} are left"
        );
        Ok(needed)
    }

    fn bits(self, bytes: &[u8]) -> u64 {
        let append = |bits: u64, byte: &u8| bits << 8 | u64::from(*byte);
        if self.is_big_endian {
            bytes.iter().fold(0, append)
        } else {
            bytes.iter().rev().fold(0, append)
        }
    }

    pub(crate) fn integers(self, bytes: &[u8]) -> impl Iterator<Item = i128> {
        let unused = 64 - 8 * self.width;
        bytes.chunks_exact(self.width).map(move |bytes| match self.kind {
            Kind::Signed => i128::from((self.bits(bytes) << unused) as i64 >> unused),
            _ => i128::from(self.bits(bytes)),
        })
    }

    pub(crate) fn indices(self, bytes: &[u8]) -> Result<Vec<usize>> {
        ensure!(self.field() == Field::Integer, Format, "indices and sizes must be integers");
        let index = |value| {
            usize::try_from(value)
                .map_err(|_| Error::new(ErrorKind::Format, format!("{value} is no index or size")))
        };
        try_collected(self.integers(bytes).map(index))
    }

    /// A complex value gives two.
    pub(crate) fn numbers(self, bytes: &[u8]) -> Result<Vec<f64>> {
        if self.field() == Field::Integer {
            return try_collected(self.integers(bytes).map(|value| {
                ensure!(
                    value as f64 as i128 == value,
                    Format,
                    "the integer {value} cannot be held exactly in f64"
                );
                Ok(value as f64)
            }));
        }
        let number = |bits| {
            if self.width == 4 { f32::from_bits(bits as u32).into() } else { f64::from_bits(bits) }
        };
        try_collected(bytes.chunks_exact(self.width).map(|bytes| Ok(number(self.bits(bytes)))))
    }
}

/// Writes them in double precision.
pub(crate) fn write_big_endian<T: Scalar>(file: &mut dyn Write, values: &[T]) -> io::Result<()> {
    let mut parts = values.iter().flat_map(|value| {
        [value.re(), value.im()].into_iter().take(1 + usize::from(T::IS_COMPLEX))
    });
    parts.try_for_each(|part| file.write_all(&part.to_f64().to_be_bytes()))
}
