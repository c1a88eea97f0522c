//! The family of vector operations whose scalars stay on the device.

use super::ABSENT;
use crate::backend::{Outcome, Provider, Span, SpanMut};
use crate::{Scalar, device_struct};

device_struct! {
    /// A known factor, times or over the scalar in one slot of a
    /// [`DeviceScalars`](crate::algorithm::DeviceScalars).
    #[derive(Clone, Copy, Debug, PartialEq)]
    pub struct Coefficient<T: Scalar> {
        factor: T,
        /// Zero for the factor alone: that slot holds the flag.
        slot: usize,
        divides: bool,
    }
}

impl<T: Scalar> Coefficient<T> {
    /// A value that the host knows.
    pub fn known(value: T) -> Self {
        Self { factor: value, slot: 0, divides: false }
    }

    /// `factor` times the scalar in `slot`.
    pub fn times(factor: T, slot: usize) -> Self {
        Self { factor, slot, divides: false }
    }

    /// `factor` over the scalar in `slot`.
    pub fn over(factor: T, slot: usize) -> Self {
        Self { factor, slot, divides: true }
    }

    /// The number of slots that there must be for this to be read.
    pub(crate) fn slots_needed(&self) -> usize {
        self.slot.saturating_add(1)
    }
}

/// A coefficient and the vector that it scales.
pub type Term<'a, T> = (Coefficient<T>, Span<'a, T>);

/// The kernels behind [`DeviceScalars`](crate::algorithm::DeviceScalars), whose methods define
/// them. All slots are in range, and groups have at most `MAX_GROUP` vectors.
#[expect(
    missing_docs,
    reason = "each method is documented by the `DeviceScalars` method of its name"
)]
pub trait DeferredBlas1<T: Scalar>: Provider {
    fn dots(
        &self,
        device_scalars: SpanMut<'_, T>,
        xs: &[Span<'_, T>],
        y: Span<'_, T>,
        first: usize,
    ) -> Outcome<()> {
        Err(ABSENT)
    }

    fn norm2(&self, device_scalars: SpanMut<'_, T>, x: Span<'_, T>, slot: usize) -> Outcome<()> {
        Err(ABSENT)
    }

    fn combine(
        &self,
        device_scalars: Span<'_, T>,
        terms: &[Term<'_, T>],
        y: (Coefficient<T>, SpanMut<'_, T>),
    ) -> Outcome<()> {
        Err(ABSENT)
    }

    fn axpy_norms(
        &self,
        device_scalars: SpanMut<'_, T>,
        x: Term<'_, T>,
        y: SpanMut<'_, T>,
        weights: Option<Span<'_, T>>,
        first: usize,
    ) -> Outcome<()> {
        Err(ABSENT)
    }

    fn advance(
        &self,
        device_scalars: Span<'_, T>,
        x: (Coefficient<T>, SpanMut<'_, T>),
        p: (Coefficient<T>, SpanMut<'_, T>),
        z: Span<'_, T>,
        weights: Option<Span<'_, T>>,
    ) -> Outcome<()> {
        Err(ABSENT)
    }
}
