//! Powers of two that bring the largest entry of each row and column near 1. They round nothing,
//! and let pivots be compared with each other and with a fixed threshold.

use krylith_core::algorithm::alloc;
use krylith_core::{Real, Result, Scalar};

use crate::{Form, Pattern, Team};

/// The greater modulus of the two parts, which is within `√2` of the modulus and cannot overflow.
#[inline(always)]
pub(crate) fn size<T: Scalar>(value: T) -> T::Real {
    if T::IS_COMPLEX { greater(value.re().abs(), value.im().abs()) } else { value.re().abs() }
}

/// One instruction, unlike `max`, which must look for NaNs.
#[inline(always)]
pub(crate) fn greater<R: Real>(one: R, other: R) -> R {
    if one > other { one } else { other }
}

/// The power of two that brings `size` into `[1, 2)`, as far as `R` allows.
fn reciprocal_power<R: Real>(size: R) -> R {
    const EXPONENT: u64 = 0x7ff << 52;
    let least = R::MIN_POSITIVE.to_f64();
    let size = if size > R::ZERO { size.to_f64().clamp(least, least.recip()) } else { 1.0 };
    R::from_f64(f64::from_bits(size.to_bits() & EXPONENT).recip())
}

pub(crate) struct Scales<R> {
    pub(crate) rows: Vec<R>,
    pub(crate) columns: Vec<R>,
}

impl<R: Real> Scales<R> {
    pub(crate) fn new(team: &Team, n: usize) -> Result<Self> {
        Ok(Self { rows: alloc::filled(team, n, R::ONE)?, columns: alloc::filled(team, n, R::ONE)? })
    }

    #[inline(always)]
    pub(crate) fn apply<T: Scalar<Real = R>>(&self, [i, j]: [usize; 2], value: T) -> T {
        value.scale(self.rows[i]).scale(self.columns[j])
    }

    pub(crate) fn fit<T: Scalar<Real = R>>(
        &mut self,
        team: &Team,
        form: Form,
        pattern: &Pattern,
        values: &[T],
    ) {
        let Self { rows, columns } = self;
        let sizes = |i: usize| pattern.row_with(i, values).map(|(j, value)| (j, size(value)));
        team.for_blocks(rows, |first, scales| {
            for (i, scale) in (first..).zip(scales) {
                let largest = sizes(i).fold(R::ZERO, |largest, entry| greater(largest, entry.1));
                *scale =
                    reciprocal_power(if form == Form::General { largest } else { largest.sqrt() });
            }
        });
        match form {
            Form::Definite => columns.copy_from_slice(rows),
            // Each scale in turn rises as far as the others allow. That lifts the constraints of a
            // saddle point, whose entries are all small beside those of their neighbours.
            Form::Hermitian | Form::Symmetric => {
                for i in 0..rows.len() {
                    let scaled =
                        |(j, size): (usize, R)| if i == j { size.sqrt() } else { size * rows[j] };
                    rows[i] = reciprocal_power(sizes(i).map(scaled).fold(R::ZERO, greater));
                }
                columns.copy_from_slice(rows);
            }
            Form::General => {
                columns.fill(R::ZERO);
                for (i, &scale) in rows.iter().enumerate() {
                    sizes(i).for_each(|(j, size)| columns[j] = greater(columns[j], size * scale));
                }
                columns.iter_mut().for_each(|scale| *scale = reciprocal_power(*scale));
            }
        }
    }
}
