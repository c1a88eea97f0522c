//! A method's scalar, wherever it is.

use std::fmt;
use std::ops::{Add, Div, Mul, Neg, Sub};

use krylith_core::algorithm::Coefficient;
use krylith_core::{Real, Scalar};

use super::tape::{Operand, Operation, Register, Tape};
use super::{Failure, Step, Stop};

/// A scalar that the host knows, or one that the device will have computed when it is needed.
/// Arithmetic on the first kind happens at once, and on the second is written to the tape.
///
/// On a GPU a number must be used within about two iterations, and at most 40 operations may lie
/// between two vector updates. More is an error.
#[derive(Clone, Copy)]
pub struct Number<'t, T: Scalar>(Place<'t, T>);

#[derive(Clone, Copy)]
enum Place<'t, T: Scalar> {
    Known(T),
    Queued(&'t Tape<T>, Register),
}

use Place::{Known, Queued};

impl<'t, T: Scalar> Number<'t, T> {
    /// Zero. A vector with this coefficient is overwritten, and not read.
    pub const ZERO: Self = Self::new(T::ZERO);
    /// One.
    pub const ONE: Self = Self::new(T::ONE);

    /// A value that the host knows.
    pub const fn new(value: T) -> Self {
        Self(Known(value))
    }

    /// The nearest value to a real `f64`.
    pub fn real(value: f64) -> Self {
        Self::new(T::from_f64(value))
    }

    pub(super) fn queued(tape: &'t Tape<T>, register: Register) -> Self {
        Self(Queued(tape, register))
    }

    /// The value, unless it is on a device.
    pub fn on_host(self) -> Option<T> {
        if let Known(value) = self.0 { Some(value) } else { None }
    }

    /// The value, for a cycle whose scalars are on the host.
    pub(crate) fn known(self) -> T {
        self.on_host().expect("only a device queues numbers")
    }

    pub(super) fn operand(self) -> Operand<T> {
        match self.0 {
            Known(value) => Operand::Constant(value),
            Queued(_, register) => Operand::Register(register),
        }
    }

    pub(super) fn coefficient(self) -> Coefficient<T> {
        match self.0 {
            Known(value) => Coefficient::known(value),
            Queued(tape, register) => Coefficient::times(T::ONE, tape.slot(register)),
        }
    }

    /// `operation`, which `now` must agree with.
    #[inline]
    fn binary(self, other: Self, operation: Operation, now: impl FnOnce(T, T) -> T) -> Self {
        match (self.0, other.0) {
            (Known(left), Known(right)) => Self::new(now(left, right)),
            (Queued(tape, _), _) | (_, Queued(tape, _)) => {
                let [result] = tape.reserve();
                tape.push(operation, tape.slot(result), &[self.operand(), other.operand()]);
                Self::queued(tape, result)
            }
        }
    }

    #[inline]
    fn unary(self, operation: Operation, now: impl FnOnce(T) -> T) -> Self {
        self.binary(self, operation, |value, _| now(value))
    }

    /// The complex conjugate.
    pub fn conj(self) -> Self {
        if T::IS_COMPLEX { self.unary(Operation::CONJUGATE, T::conj) } else { self }
    }

    /// The real part.
    pub fn re(self) -> Self {
        if T::IS_COMPLEX {
            self.unary(Operation::REAL_PART, |value| T::from_real(value.re()))
        } else {
            self
        }
    }

    /// The square root of the real part.
    pub fn sqrt(self) -> Self {
        self.unary(Operation::SQUARE_ROOT, |value| T::from_real(value.re().sqrt()))
    }

    /// `√(a² + b²)` of the real parts, without overflow.
    pub fn hypot(self, other: Self) -> Self {
        self.binary(other, Operation::HYPOTENUSE, |a, b| {
            T::from_f64(a.re().to_f64().hypot(b.re().to_f64()))
        })
    }

    /// The quotient, or zero if `divisor` is.
    pub fn over_or_zero(self, divisor: Self) -> Self {
        self.binary(divisor, Operation::DIVIDE_OR_ZERO, |value, divisor| {
            if divisor == T::ZERO { divisor } else { value.quotient(divisor) }
        })
    }

    /// Ends the cycle unless the requirement is met: at once, or when the device gets there.
    #[inline]
    fn require(
        self,
        other: Self,
        operation: Operation,
        now: impl FnOnce(T, T) -> bool,
        ending: Option<Failure>,
    ) -> Step<()> {
        match (self.0, other.0) {
            (Known(left), Known(right)) => {
                now(left, right).then_some(()).ok_or(Stop::ended(ending))
            }
            (Queued(tape, _), _) | (_, Queued(tape, _)) => {
                tape.require(operation, &[self.operand(), other.operand()], ending);
                Ok(())
            }
        }
    }

    pub(super) fn below(self, bound: Self, ending: Option<Failure>) -> Step<()> {
        self.require(bound, Operation::REQUIRE_LESS, |value, bound| value.re() < bound.re(), ending)
    }

    /// This number. The loop ends with `failure` if it is NaN or infinite.
    pub fn finite_or(self, failure: Failure) -> Step<Self> {
        self.require(self, Operation::REQUIRE_FINITE, |value, _| value.is_finite(), Some(failure))
            .map(|()| self)
    }

    /// This number. The loop ends if it is NaN or infinite.
    pub fn finite(self) -> Step<Self> {
        self.finite_or(Failure::NotFinite)
    }

    /// The real part. The loop ends with `failure` unless that is positive.
    pub fn positive_or(self, failure: Failure) -> Step<Self> {
        let value = self.re().finite()?;
        Self::ZERO.below(value, Some(failure)).map(|()| value)
    }

    /// The real part. The loop ends with `failure` if that is negative.
    pub fn not_negative_or(self, failure: Failure) -> Step<Self> {
        let value = self.re().finite()?;
        Self::new(T::from_real(-T::Real::MIN_POSITIVE)).below(value, Some(failure)).map(|()| value)
    }

    /// This number. The loop ends in a breakdown if it is zero.
    pub fn divisor(self) -> Step<Self> {
        let nonzero = |value, _| value != T::ZERO;
        self.finite()?
            .require(self, Operation::REQUIRE_NONZERO, nonzero, Some(Failure::Breakdown))
            .map(|()| self)
    }
}

impl<T: Scalar> Neg for Number<'_, T> {
    type Output = Self;

    fn neg(self) -> Self {
        self.unary(Operation::NEGATE, T::neg)
    }
}

impl<T: Scalar> Add for Number<'_, T> {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        self.binary(other, Operation::ADD, T::add)
    }
}

impl<T: Scalar> Sub for Number<'_, T> {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self + -other
    }
}

impl<T: Scalar> Mul for Number<'_, T> {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        self.binary(other, Operation::MULTIPLY, T::mul)
    }
}

impl<T: Scalar> Div for Number<'_, T> {
    type Output = Self;

    fn div(self, divisor: Self) -> Self {
        self.binary(divisor, Operation::DIVIDE, T::quotient)
    }
}

impl<T: Scalar> fmt::Debug for Number<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.on_host() {
            Some(value) => fmt::Debug::fmt(&value, f),
            None => f.write_str("(on the device)"),
        }
    }
}
