//! The functions that make values. In a kernel `T::from_f64(x)` is `from_f64` from here, whatever
//! traits are in scope.

#![allow(
    missing_docs,
    reason = "each is the function of its name, of the type in its first argument"
)]

use std::marker::PhantomData as Of;

use num_complex::Complex;

use super::methods::Bits;
use super::number::Primitive;
use crate::random::Stream;
use crate::{Index, Real, Scalar};

#[inline(always)]
pub fn from<T: Primitive + From<U>, U: Primitive>(_: Of<T>, value: U) -> T {
    T::from(value)
}

#[inline(always)]
pub fn from_bits<F: Bits>(_: Of<F>, bits: F::Word) -> F {
    bytemuck::cast(bits)
}

#[inline(always)]
pub fn from_f64<T: Scalar>(_: Of<T>, value: f64) -> T {
    T::from_f64(value)
}

#[inline(always)]
pub fn from_parts<T: Scalar>(_: Of<T>, re: T::Real, im: T::Real) -> T {
    T::from_parts(re, im)
}

#[inline(always)]
pub fn from_real<T: Scalar>(_: Of<T>, re: T::Real) -> T {
    T::from_real(re)
}

#[inline(always)]
pub fn from_usize<I: Index>(_: Of<I>, value: usize) -> I {
    I::from_usize(value)
}

/// A type whose own `new` a device has too. No trait's function can come before it.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot call `new` of `{Self}`",
    note = "write the struct out, as in `Point {{ x, y }}`, or call a free `#[kernel::function]`"
)]
pub trait HasNew {}

#[diagnostic::do_not_recommend]
impl<R: Real> HasNew for Complex<R> {}
impl HasNew for Stream {}

/// Checks the result of a call of `new`.
#[inline(always)]
pub fn new<T: HasNew>(_: Of<T>, value: T) -> T {
    value
}
