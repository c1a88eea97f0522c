//! The macros behind `krylith::kernel`, where they are documented.
//!
//! A macro sees no types, so it leaves them to rustc. From one body it makes three things: the
//! host's function; a C++ template with holes; and a *probe*, which is the host's body again inside
//! a closure that never runs, with each expression whose type C++ needs tied to a slot. rustc
//! infers the slots as it infers the body, and at run time they fill the holes.

mod body;
mod function;
mod kernel;
mod lower;
mod methods;
mod names;
mod precompiled;
mod signature;
mod spelling;
mod value;

use proc_macro::TokenStream;
use syn::parse_macro_input;

use self::body::RawSource;

/// Makes a function the body of a parallel loop, on every space.
#[proc_macro_attribute]
pub fn kernel(options: TokenStream, item: TokenStream) -> TokenStream {
    let raw = parse_macro_input!(options with RawSource::parse_optional);
    kernel::expand(parse_macro_input!(item), raw).unwrap_or_else(|e| e.into_compile_error()).into()
}

/// Makes a function that kernels can call, and take as an argument.
#[proc_macro_attribute]
pub fn function(options: TokenStream, item: TokenStream) -> TokenStream {
    let raw = parse_macro_input!(options with RawSource::parse_optional);
    let expanded = function::expand(parse_macro_input!(item), raw);
    expanded.unwrap_or_else(|error| error.into_compile_error()).into()
}

/// Lets kernels use a `#[repr(C)]` struct.
#[proc_macro_derive(Value)]
pub fn value(item: TokenStream) -> TokenStream {
    value::expand(parse_macro_input!(item)).unwrap_or_else(|e| e.into_compile_error()).into()
}

/// Marks the methods of one of krylith's containers that C++ has too.
#[doc(hidden)]
#[proc_macro_attribute]
pub fn device_methods(_: TokenStream, item: TokenStream) -> TokenStream {
    quote::ToTokens::into_token_stream(methods::expand(parse_macro_input!(item))).into()
}

/// Compiles the methods of an `impl<T: Scalar, I: Index>` for `f64` and `i32` in this crate, so
/// that other crates call that copy. For other types they stay generic. The parameters must have
/// those two names, and `I` may be absent.
#[proc_macro_attribute]
pub fn precompiled(_: TokenStream, item: TokenStream) -> TokenStream {
    let expanded = precompiled::expand(parse_macro_input!(item));
    expanded.unwrap_or_else(|error| error.into_compile_error()).into()
}

/// Returns an error at `$tokens`.
macro_rules! refuse {
    ($tokens:expr, $($message:tt)+) => {
        return Err(syn::Error::new_spanned($tokens, format!($($message)+)))
    };
}

/// `quote!` for code of ours that stands for the user's `$tokens`. Errors in it point there, while
/// its variables stay private and lints know that the user did not write it.
macro_rules! quote_at {
    ($tokens:expr => $($code:tt)*) => {
        quote::quote_spanned!($crate::names::span_at(&$tokens)=> $($code)*)
    };
}

use {quote_at, refuse};
