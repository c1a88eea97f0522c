//! Parallel loops whose body is written once, in Rust, and runs on every space.
//!
//! ```
//! use krylith::prelude::*;
//!
//! #[kernel]
//! fn scale<T: Scalar>(i: usize, y: &mut T, x: &[T], a: T) {
//!     *y = a * x[i];
//! }
//!
//! #[kernel]
//! fn magnitude<T: Scalar>(_: usize, y: &T) -> T::Real {
//!     y.abs()
//! }
//!
//! let space = Threads::new()?;
//! let x = Vector::from_slice(&space, &[1.0, -4.0, 2.0])?;
//! let mut y = x.zeros_like()?;
//! parallel_for(&space, 3, scale(&mut y, &x, 0.5))?;
//! assert_eq!(parallel_reduce(&space, 3, kernel::MaxAt, magnitude(&y))?, Some((2.0, 1)));
//! # Ok::<(), krylith::Error>(())
//! ```
//!
//! A kernel's first parameter is its place in the loop. The type of each other one says what the
//! kernel may do with it, and what the caller passes: see [`Argument`]. The manual's page on
//! kernels describes the language.
//!
//! Methods that return [`Checked`] return the plain value inside a kernel, which stops at a
//! [`Fault`].

pub(crate) mod launch;
mod parameters;
mod reducer;
mod running;

/// Lets kernels use a `#[repr(C)]` struct whose fields are numbers, `bool`, arrays or such structs.
pub use krylith_macros::Value;
/// Marks a function that kernels can call, and take as an argument of type `impl Fn(..) -> ..`. It
/// has the language of a kernel, and works across modules and crates. [`Function::on_host`] calls
/// it from elsewhere.
///
/// ```
/// use krylith::prelude::*;
///
/// #[kernel::function]
/// fn decay<R: Real>(y: R) -> R {
///     -y
/// }
///
/// #[kernel]
/// fn euler(_: usize, y: &mut f64, step: f64, slope: impl Fn(f64) -> f64) {
///     *y += step * slope(*y);
/// }
///
/// let space = Serial::new()?;
/// let mut y = Vector::filled(&space, 2, 8.0)?;
/// parallel_for(&space, 2, euler(&mut y, 0.25, decay))?;
/// assert_eq!(y.as_slice(), [6.0; 2]);
/// # Ok::<(), krylith::Error>(())
/// ```
///
/// With the option `unsafe(device = "…")`, the body is any Rust and serves the host alone, and the
/// text is the body for GPUs, in C++. You vouch that both mean the same, and that the text is
/// memory-safe.
pub use krylith_macros::function;

pub use self::launch::{
    Body, Domain, Kernel, Prefix, parallel_for, parallel_reduce, parallel_scan,
};
pub use self::parameters::{
    Argument, Atomic, Crs, CrsRow, Graph, Scratch, Segment, Segments, Team, Unsynced, View,
};
pub use self::reducer::{All, Any, Fold, Max, MaxAt, Min, MinAt, Product, Reducer, Sum};
pub use crate::backend::KernelSet;
pub use crate::language::fault::{Checked, Fault};
pub use crate::language::function::Function;
pub use crate::language::number::{Integer, Number, Ordered};
pub use crate::language::value::Value;

/// What the macros' output names. It may change in any release.
#[doc(hidden)]
pub mod support {
    pub use super::launch::{Binding, Cons, Item, NIL, Nil};
    pub use super::parameters::{ByName, ByValue, Parameter, suits_a_team, suits_an_item};
    pub use crate::language::checks::*;
    pub use crate::language::fault::{Checked, assert, blame};
    pub use crate::language::function::{Definition, IsMarked, IsUnmarked, Named, callee};
    pub use crate::language::indexing::{Indexed, SliceMethods, Sliced};
    pub use crate::language::source::*;
    pub use crate::language::steps::{reversed, stepping, through, up_to};
    pub use crate::language::value::{Field, Local};
    pub use crate::language::{constructors, methods, operators};
}
