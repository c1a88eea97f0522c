//! What `for` loops run over. Unlike Rust's own ranges these serve generic integers, and never
//! panic.

#![allow(missing_docs, missing_debug_implementations, reason = "only the macros name these")]

use super::fault::{Cause, Checked};
use super::number::{Integer, truncated, word};
use super::operators::sum;

/// `start..end`, kept as such because compilers know that loop best.
pub struct UpTo<I> {
    current: I,
    end: I,
}

/// Any arithmetic progression, modulo 2⁶⁴.
pub struct Steps<I> {
    current: I,
    stride: u64,
    /// How many values follow the current one, unless that is past the end.
    further: Option<u64>,
}

#[inline(always)]
pub fn up_to<I: Integer>(start: I, end: I) -> UpTo<I> {
    UpTo { current: start, end }
}

#[inline(always)]
pub fn through<I: Integer>(first: I, last: I) -> Steps<I> {
    let further = (first <= last).then(|| word(last).wrapping_sub(word(first)));
    Steps { current: first, stride: 1, further }
}

#[inline(always)]
pub fn reversed<I: Integer>(steps: impl Into<Steps<I>>) -> Steps<I> {
    let Steps { current, stride, further } = steps.into();
    let last = sum(current, truncated(further.unwrap_or(0).wrapping_mul(stride)));
    Steps { current: last, stride: stride.wrapping_neg(), further }
}

#[inline(always)]
pub fn stepping<I: Integer>(steps: impl Into<Steps<I>>, step: usize) -> Checked<Steps<I>> {
    let Steps { current, stride, further } = steps.into();
    let step = step as u64;
    Cause::Step.unless(step != 0)?;
    Ok(Steps {
        current,
        stride: stride.wrapping_mul(step),
        further: further.map(|count| count / step),
    })
}

impl<I: Integer> From<UpTo<I>> for Steps<I> {
    #[inline(always)]
    fn from(UpTo { current, end }: UpTo<I>) -> Self {
        let further = (current < end).then(|| word(end).wrapping_sub(word(current)) - 1);
        Self { current, stride: 1, further }
    }
}

impl<I: Integer> Iterator for UpTo<I> {
    type Item = I;

    #[inline(always)]
    fn next(&mut self) -> Option<I> {
        let current = self.current;
        if current >= self.end {
            return None;
        }
        self.current = sum(current, I::ONE);
        Some(current)
    }
}

impl<I: Integer> Iterator for Steps<I> {
    type Item = I;

    #[inline(always)]
    fn next(&mut self) -> Option<I> {
        let current = self.current;
        self.further = self.further?.checked_sub(1);
        self.current = sum(current, truncated(self.stride));
        Some(current)
    }
}
