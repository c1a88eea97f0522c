//! Functions that kernels can call.

use super::source::Translation;

/// What a marked function returns: a type that stands for it, with its generic arguments.
///
/// # Safety
///
/// The two bodies must mean the same.
#[doc(hidden)]
pub unsafe trait Definition: 'static {
    type Signature;
    const SYMBOL: &'static str;
    const HOST: Self::Signature;
    const DEVICE: Translation;
}

/// A function marked with [`#[kernel::function]`](macro@crate::kernel::function).
///
/// Kernels and marked functions write the bound as `Fn(A) -> R`. Other code that passes such a
/// function on writes `Function<fn(A) -> Checked<R>>`.
///
/// ```
/// use krylith::kernel::{Checked, Function};
/// use krylith::prelude::*;
///
/// #[kernel::function]
/// fn share(total: u32, people: u32) -> u32 {
///     total / people
/// }
///
/// fn each_of_none(rule: impl Function<fn(u32, u32) -> Checked<u32>>) -> Checked<u32> {
///     rule.on_host()(12, 0)
/// }
///
/// assert_eq!(share.on_host()(12, 4), Ok(3));
/// assert!(each_of_none(share).unwrap_err().to_string().contains("`total / people`"));
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a `#[kernel::function]` of the signature that the kernel takes",
    note = "a closure cannot be marked; write a function, and pass what it would capture"
)]
pub trait Function<Signature>: Copy + 'static {
    #[doc(hidden)]
    type Definition: Definition<Signature = Signature>;

    /// The function, for calling from ordinary Rust.
    #[inline(always)]
    fn on_host(self) -> Signature {
        Self::Definition::HOST
    }
}

#[diagnostic::do_not_recommend]
impl<F: Fn() -> D + Copy + 'static, D: Definition> Function<D::Signature> for F {
    type Definition = D;
}

#[doc(hidden)]
#[inline(always)]
pub fn callee<F: Function<Signature>, Signature>(_: F) -> Signature {
    F::Definition::HOST
}

/// Something that a kernel calls or passes on.
///
/// `(&Named(f)).__marked()` is `f` again, from [`IsMarked`]. For any other function rustc goes on
/// to [`IsUnmarked`], whose message is ours. A bound alone would have it complain of the number of
/// arguments.
#[doc(hidden)]
#[expect(missing_debug_implementations, reason = "only the macros name it")]
pub struct Named<F>(pub F);

#[doc(hidden)]
pub trait IsMarked<F, Signature> {
    fn __marked(&self) -> F;
}

impl<F: Function<Signature>, Signature> IsMarked<F, Signature> for Named<F> {
    #[inline(always)]
    fn __marked(&self) -> F {
        self.0
    }
}

#[doc(hidden)]
pub trait IsUnmarked<F> {
    fn __marked<Unknown>(&self) -> Unknown
    where
        F: Never,
    {
        F::never()
    }
}

impl<F> IsUnmarked<F> for &Named<F> {}

#[doc(hidden)]
#[diagnostic::on_unimplemented(
    message = "a kernel can only call a function that is marked for it",
    label = "not a `#[kernel::function]`",
    note = "put `#[kernel::function]` on it, or compute the value on the host and pass that"
)]
pub trait Never {
    fn never() -> !;
}
