//! From a kernel with its arguments to a loop on the host or a launch on a device.

mod binding;
mod code;
mod device;
mod domain;
mod host;
mod patterns;

use std::fmt;
use std::marker::PhantomData;

use self::binding::BoundList;
pub use self::binding::{Binding, Cons, NIL, Nil};
pub use self::domain::Domain;
pub use self::patterns::{Prefix, parallel_for, parallel_reduce, parallel_scan, reduce_later};
use super::{Checked, Team, Value};
use crate::language::source::Translation;
use crate::{GraphRef, Index, Result, Space};

/// The most bytes of one reduction's result, of which a block keeps one for each warp in shared
/// memory.
pub(super) const MAX_TOTAL_BYTES: usize = 1024;

/// The code of a kernel for a loop over `N` indices.
///
/// # Safety
///
/// Only `#[kernel]` implements this. The two bodies must mean the same.
pub unsafe trait Body<const N: usize>: 'static {
    /// What each item returns.
    type Output: Value;

    #[doc(hidden)]
    type Arguments: BoundList;
    #[doc(hidden)]
    const SYMBOL: &'static str;
    #[doc(hidden)]
    const IS_TEAM: bool;
    /// How many operations an item has, unless loops or calls hide that.
    #[doc(hidden)]
    const OPERATIONS: Option<usize>;
    #[doc(hidden)]
    const DEVICE: Translation;

    /// # Safety
    ///
    /// The arguments must be on the host, and the item within their limits and running nowhere
    /// else.
    #[doc(hidden)]
    unsafe fn host(item: Item<N>, arguments: &Self::Arguments) -> Checked<Self::Output>;
}

/// One iteration, on the host.
#[doc(hidden)]
#[derive(Clone, Copy, Debug)]
pub struct Item<const N: usize> {
    pub point: [usize; N],
    pub(super) scratch: *mut u8,
}

impl Item<1> {
    #[inline(always)]
    pub fn team(self) -> Team {
        Team { index: self.point[0] }
    }
}

/// A kernel with its arguments, which it borrows: what calling a `#[kernel]` function returns.
#[must_use = "a kernel does nothing until it is given to `parallel_for`, `parallel_reduce` or `parallel_scan`"]
pub struct Kernel<'a, S, B: Body<N>, const N: usize> {
    label: &'static str,
    team_size: Option<usize>,
    binding: Binding<'a, S>,
    arguments: Result<B::Arguments>,
    body: PhantomData<B>,
}

impl<'a, S: Space, B: Body<N>, const N: usize> Kernel<'a, S, B, N> {
    /// # Safety
    ///
    /// `bind` must bind each argument once, as the body's parameter asks.
    #[doc(hidden)]
    #[inline]
    pub unsafe fn new(
        _: B,
        label: &'static str,
        bind: impl FnOnce(&mut Binding<'a, S>) -> Result<B::Arguments>,
    ) -> Self {
        const { assert!(1 <= N && N <= 3, "a kernel's loop has one, two or three indices") };
        const {
            assert!(
                size_of::<B::Arguments>() <= 2048,
                "a kernel takes 2 KiB of values; put a table in a vector"
            )
        };
        let mut binding = Binding::new();
        let arguments = bind(&mut binding);
        Self { label, team_size: None, binding, arguments, body: PhantomData }
    }

    /// Names this launch in errors, traces and profiles, in place of the function's name.
    pub fn label(self, label: &'static str) -> Self {
        Self { label, ..self }
    }

    /// Says about how many threads a team can keep busy. A GPU then gives it one thread for 1, a
    /// warp for up to 64, and otherwise a block of 256. By default it gives warps if there are
    /// enough teams to fill it with them.
    pub fn team_size(self, threads: usize) -> Self {
        Self { team_size: Some(threads), ..self }
    }

    /// Chooses the [size](Self::team_size) of teams that each work on a row of `graph`: one thread
    /// if the rows are many and short, and none is long.
    pub fn teams_for<I: Index>(self, graph: GraphRef<'_, S, I>) -> Self {
        const MANY: usize = 1 << 14;
        const SHORT: usize = 32;
        const LONG: usize = 512;
        let rows = graph.rows();
        let are_short = match rows >= MANY {
            true => graph.nnz() / rows <= SHORT && graph.longest_row <= LONG,
            false => graph.longest_row <= SHORT,
        };
        if are_short { self.team_size(1) } else { self }
    }
}

impl<S, B: Body<N>, const N: usize> fmt::Debug for Kernel<'_, S, B, N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Kernel").field("label", &self.label).finish_non_exhaustive()
    }
}

/// A launch that has passed every check.
struct Launch<'a, B: Body<N>, const N: usize> {
    frame: Frame<'a, N>,
    arguments: B::Arguments,
}

/// All of a launch that does not depend on the kernel's type. What needs only this is compiled
/// once, and not for each kernel.
struct Frame<'a, const N: usize> {
    backend: &'a crate::backend::Backend,
    label: &'static str,
    grid: domain::Grid<N>,
    team_size: Option<usize>,
    scratch_bytes: usize,
}
