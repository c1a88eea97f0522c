//! Integer arithmetic that never panics, whatever the profile. Each function gives `None` unless
//! its operands are integers, which is known at compile time.

#![allow(missing_docs, reason = "each is the operator of its name")]

use super::fault::{Cause, Checked};
use super::number::{Number, Ordered, Primitive};

const fn width<T>() -> u64 {
    8 * size_of::<T>() as u64
}

macro_rules! wrapping {
    ($($name:ident($a:ident, $b:ident) = $result:expr;)*) => {$(
        #[inline(always)]
        pub fn $name<A: Primitive, B: Primitive, R: Primitive>(a: A, b: B) -> Option<R> {
            let ($a, $b) = (A::integer_to_word(a)?, B::integer_to_word(b)?);
            R::integer_from_word($result)
        }
    )*};
}

wrapping! {
    add(a, b) = a.wrapping_add(b);
    subtract(a, b) = a.wrapping_sub(b);
    multiply(a, b) = a.wrapping_mul(b);
    both(a, b) = a & b;
    either(a, b) = a | b;
    differ(a, b) = a ^ b;
    shift_left(a, b) = a << (b % width::<A>());
    shift_right(a, b) = match A::IS_SIGNED_INTEGER {
        true => (a.cast_signed() >> (b % width::<A>())).cast_unsigned(),
        false => a >> (b % width::<A>()),
    };
}

#[inline(always)]
pub fn negate<A: Primitive>(a: A) -> Option<A> {
    A::integer_from_word(A::integer_to_word(a)?.wrapping_neg())
}

macro_rules! dividing {
    ($($name:ident: $bound:ident = $method:ident;)*) => {$(
        #[inline(always)]
        pub fn $name<A: $bound, B: $bound, R: Primitive>(a: A, b: B) -> Checked<Option<R>> {
            let (Some(a), Some(b)) = (A::integer_to_word(a), B::integer_to_word(b)) else { return Ok(None) };
            Cause::Division.unless(b != 0)?;
            // A narrow division is the faster.
            Ok(R::integer_from_word(match (A::IS_SIGNED_INTEGER, size_of::<A>()) {
                (true, 8) => (a as i64).$method(b as i64) as u64,
                (true, _) => (a as i32).$method(b as i32) as u64,
                (false, 8) => a.$method(b),
                (false, _) => (a as u32).$method(b as u32).into(),
            }))
        }
    )*};
}

dividing! {
    divide: Number = wrapping_div;
    remainder: Ordered = wrapping_rem;
}

/// `a + b`, wrapping for integers.
#[inline(always)]
pub(crate) fn sum<T: Number>(a: T, b: T) -> T {
    add(a, b).unwrap_or_else(|| a + b)
}

/// `a · b`, wrapping for integers.
#[inline(always)]
pub(crate) fn product<T: Number>(a: T, b: T) -> T {
    multiply(a, b).unwrap_or_else(|| a * b)
}
