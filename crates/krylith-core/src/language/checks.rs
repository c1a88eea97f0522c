//! Identity functions whose bounds keep out what a device could not do, and say what to write
//! instead.

#![allow(missing_docs, missing_debug_implementations, reason = "only the macros name these")]

use std::marker::PhantomData;

use super::number::{Integer, Primitive};
use super::value::{Referent, Value};

#[inline(always)]
pub fn operand<T: Primitive>(value: T) -> T {
    value
}

#[inline(always)]
pub fn value<T: Value>(value: T) -> T {
    value
}

pub fn referent<T: Referent + ?Sized>(_: &T) {}

#[diagnostic::on_unimplemented(
    message = "a kernel cannot `match` on `{Self}`",
    note = "match on an integer or a `bool`, reading a reference with `*`; test anything else with `if`"
)]
pub trait Matchable {}

#[diagnostic::do_not_recommend]
impl<I: Integer> Matchable for I {}
impl Matchable for bool {}

#[inline(always)]
pub fn matchable<T: Matchable>(value: T) -> T {
    value
}

/// Copies a method's receiver from behind any references.
pub trait Load: Sized {
    fn __load(self) -> Self;
}

impl<V: Value> Load for V {
    #[inline(always)]
    fn __load(self) -> Self {
        self
    }
}

/// What has methods of its own on a device.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot call this method of `{Self}`",
    note = "write a free `#[kernel::function]` that takes the value, and call that"
)]
pub trait Container {}

impl<T> Container for [T] {}
impl<T, const N: usize> Container for [T; N] {}
#[diagnostic::do_not_recommend]
impl<C: Container + ?Sized> Container for &C {}
#[diagnostic::do_not_recommend]
impl<C: Container + ?Sized> Container for &mut C {}

pub fn container<C: Container + ?Sized>(_: &C) {}

/// Names the type in front of an associated function, with generic arguments left to inference.
pub trait Qualifier {
    #[inline(always)]
    fn __qualifier() -> PhantomData<Self> {
        PhantomData
    }
}

impl<T> Qualifier for T {}

/// A type whose associated functions a device has.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot call the functions of `{Self}`",
    note = "write the struct out, as in `Point {{ x, y }}`, or call a free `#[kernel::function]`"
)]
pub trait BuiltIn {}

#[diagnostic::do_not_recommend]
impl<P: Primitive> BuiltIn for P {}
impl BuiltIn for crate::random::Stream {}

#[inline(always)]
pub fn built_in<T: BuiltIn>(_: PhantomData<T>, value: T) -> T {
    value
}

/// Rust would follow a struct's `Deref` in front of a dot or an index, and C++ would not. The
/// derive macro implements this too, so a struct that has one is refused with this name in the
/// message.
pub trait KernelsCannotFollowDeref {}

impl<T: std::ops::Deref> KernelsCannotFollowDeref for T {}

pub struct Hidden;
pub struct Innermost;

#[diagnostic::on_unimplemented(
    message = "two variables of this kernel are spelt alike, and come from different macros",
    note = "rename one of them"
)]
pub trait IsInnermost {}

impl IsInnermost for Innermost {}

pub fn is_innermost(_: impl IsInnermost) {}
