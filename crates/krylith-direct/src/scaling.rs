//! Powers of two that bring the largest entry of each row and column near 1. They round nothing,
//! and let pivots be compared with each other and with a fixed threshold.

use krylith_core::algorithm::{Form, HostCrs, alloc};
use krylith_core::{Index, Real, Result, Scalar};

use crate::Team;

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

/// The power of two that brings `size` into `[1, 2)`, as far as the range of `R` allows.
pub(crate) fn reciprocal_power<R: Real>(size: f64) -> f64 {
    const EXPONENT: u64 = 0x7ff << 52;
    let least = R::MIN_POSITIVE.to_f64();
    let size = if size > 0.0 { size.clamp(least, least.recip()) } else { 1.0 };
    f64::from_bits(size.to_bits() & EXPONENT).recip()
}

/// `value` times two factors in turn, since their product might overflow.
#[inline(always)]
pub(crate) fn scaled<T: Scalar>(value: T, [first, second]: [f64; 2]) -> T {
    value.scale(T::Real::from_f64(first)).scale(T::Real::from_f64(second))
}

/// What the rows and the columns of a square matrix are multiplied by.
#[derive(Debug)]
#[expect(missing_docs, reason = "the type's summary describes them")]
pub struct Scales {
    pub rows: Vec<f64>,
    pub columns: Vec<f64>,
}

impl Scales {
    /// Ones.
    pub fn new(team: &Team, n: usize) -> Result<Self> {
        Ok(Self { rows: alloc::filled(team, n, 1.0)?, columns: alloc::filled(team, n, 1.0)? })
    }

    #[inline(always)]
    pub(crate) fn apply<T: Scalar>(&self, [i, j]: [usize; 2], value: T) -> T {
        scaled(value, [self.rows[i], self.columns[j]])
    }

    /// The greatest scale of a row or a column, over the least of its kind.
    pub fn spread(&self) -> f64 {
        let spread = |scales: &[f64]| {
            let scales = || scales.iter().copied();
            scales().fold(0.0, greater) / scales().fold(f64::INFINITY, f64::min)
        };
        spread(&self.rows).max(spread(&self.columns))
    }

    /// Equilibrates `a`, and keeps its symmetry unless the form is general.
    pub fn fit<T: Scalar, I: Index>(&mut self, team: &Team, form: Form, a: &HostCrs<'_, T, I>) {
        let Self { rows, columns } = self;
        let power = reciprocal_power::<T::Real>;
        let sizes = |i: usize| a.row(i).iter().map(|(j, value)| (j, size(value).to_f64()));
        team.for_blocks(rows, |first, scales| {
            for (i, scale) in (first..).zip(scales) {
                let largest = sizes(i).fold(0.0, |largest, entry| greater(largest, entry.1));
                *scale = power(if form == Form::General { largest } else { largest.sqrt() });
            }
        });
        match form {
            Form::Definite => columns.copy_from_slice(rows),
            // Each scale in turn rises as far as the others allow. That lifts the constraints of a
            // saddle point, whose entries are all small beside those of their neighbours.
            Form::Hermitian | Form::Symmetric => {
                for i in 0..rows.len() {
                    let scaled =
                        |(j, size): (usize, f64)| if i == j { size.sqrt() } else { size * rows[j] };
                    rows[i] = power(sizes(i).map(scaled).fold(0.0, greater));
                }
                columns.copy_from_slice(rows);
            }
            Form::General => {
                columns.fill(0.0);
                for (i, &scale) in rows.iter().enumerate() {
                    sizes(i).for_each(|(j, size)| columns[j] = greater(columns[j], size * scale));
                }
                columns.iter_mut().for_each(|scale| *scale = power(*scale));
            }
        }
    }
}
