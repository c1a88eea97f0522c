//! What a kernel's parameters can be, and what callers pass for them.
//!
//! An argument is *bound* once for a launch, into a few addresses and lengths that both sides read.
//! Each item is then *lent* its part, and *given* a reference to that.

mod cells;
mod dense;
mod segments;
mod sparse;
mod team;

use std::marker::PhantomData;

pub use self::cells::{Atomic, Unsynced};
pub use self::dense::View;
pub use self::segments::{Scratch, Segments};
pub use self::sparse::{Crs, CrsRow, Graph};
pub use self::team::{Segment, Team};
use super::Value;
use super::launch::{Binding, Item};
use crate::Result;
use crate::language::source::Source;

/// What a caller can pass for a kernel's parameter of type `P`, in a loop over `N` indices.
///
/// | parameter | the item gets | argument |
/// |---|---|---|
/// | `&mut T`, `&T` | its own element | a vector, matrix or tensor with `N` indices |
/// | `&mut [T; W]`, `&[T; W]` | its own row | a row-major matrix of `W` columns; arrays may nest |
/// | `&mut [T]` | its own row or segment | a row-major matrix, [`Segments`], a `CrsMatrix`, or [`Scratch`] |
/// | `&mut CrsRow<T, I>` | its own sparse row | a `CrsMatrix` |
/// | `&mut Segment<T>` | its team's row or segment | as for `&mut [T]` |
/// | `&[T]` | every element | a vector |
/// | `&View<T, M>` | every element | a vector, matrix or tensor with `M` indices |
/// | `&Crs<T, I>`, `&Graph<I>` | every row | a sparse matrix; its graph |
/// | `&[Atomic<T>]`, `&View<Atomic<T>, M>` | every element, to update | as for `&[T]` and `View`, mutably |
/// | `&[Unsynced<T>]`, `&View<Unsynced<T>, M>` | every element, to write in `unsafe` | the same |
///
/// Containers are passed as `&x` or `&mut y`, and their views that way or by value. A parameter
/// that is not a reference is a [`Value`] or a marked function, and is passed as it is.
///
/// # Safety
///
/// Only krylith implements this. What it binds must stay valid for `'a`, and must be checked by
/// `binding`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be passed for a kernel's parameter of type `{P}`",
    note = "pass a container of the same element type, as `&x`, or as `&mut y` if the kernel writes to it",
    note = "`&T` and `&mut T` need a container with as many indices as the loop; see `kernel::Argument`"
)]
pub unsafe trait Argument<'a, S, P: Parameter<N>, const N: usize> {
    #[doc(hidden)]
    fn bind(self, binding: &mut Binding<'a, S>) -> Result<P::Bound>;
}

/// What a launch holds for one parameter.
///
/// # Safety
///
/// `parameters.hpp` must have a type of this name and layout, which lends the same.
pub unsafe trait Bound: Clone {
    fn bound_type(source: &mut Source) -> String;
}

/// The type of a kernel's parameter, with `'static` for its lifetime.
///
/// # Safety
///
/// Distinct items must get nothing in common that either can change without `unsafe` or an atomic.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a parameter of this kernel",
    note = "take `&mut T` or `&T` for the item's own element, `&[T]` for a whole vector, or `&View<T, N>`",
    note = "containers hold scalars, `bool` and integers of fixed width: take `u64` for `usize`, and `[T; W]` for a struct",
    note = "rows and segments need a loop over one index; `kernel::Argument` lists every kind"
)]
#[doc(hidden)]
pub unsafe trait Parameter<const N: usize> {
    type Bound: Bound;
    type Lent;
    type Given<'x>;

    /// # Safety
    ///
    /// The memory must be the host's, and the item within the limits that binding found.
    unsafe fn lend(bound: &Self::Bound, item: Item<N>) -> Self::Lent;

    /// # Safety
    ///
    /// Nobody else may be running the item.
    unsafe fn give(lent: &mut Self::Lent) -> Self::Given<'_>;
}

/// A parameter that every thread of a team can have.
#[diagnostic::on_unimplemented(
    message = "a team cannot take `{Self}`",
    note = "all its threads would write to it; take `&mut Segment<T>`"
)]
pub trait SuitsTeam {}

/// A parameter that one thread can have.
#[diagnostic::on_unimplemented(
    message = "an item cannot have `{Self}` to itself",
    note = "it writes its own element as `&mut T` or row as `&mut [T]`, and others through `Atomic` or `Unsynced`",
    note = "a `Segment` needs `team: &mut Team` as the first parameter"
)]
pub trait SuitsItem {}

#[doc(hidden)]
pub fn suits_a_team<P: SuitsTeam>() {}

#[doc(hidden)]
pub fn suits_an_item<P: SuitsItem>() {}

impl<R: ?Sized> SuitsTeam for &R {}
impl<R: ?Sized> SuitsItem for &R {}
impl<V> SuitsTeam for ByValue<V> {}
impl<V> SuitsItem for ByValue<V> {}
impl<F> SuitsTeam for ByName<F> {}
impl<F> SuitsItem for ByName<F> {}

/// A parameter that is copied.
#[doc(hidden)]
#[expect(missing_debug_implementations, reason = "only the macros name it")]
pub struct ByValue<V>(PhantomData<V>);

/// What a launch holds of a value.
#[derive(Clone, Copy)]
#[repr(transparent)]
#[expect(missing_debug_implementations, reason = "nothing outside names it")]
pub struct Copied<V: Value>(V::Plain);

impl<V: Value> ByValue<V> {
    #[inline(always)]
    pub fn bind(value: V) -> Copied<V> {
        Copied(V::to_plain(value))
    }
}

// SAFETY: `Copied` holds the value alone.
unsafe impl<V: Value> Bound for Copied<V> {
    fn bound_type(source: &mut Source) -> String {
        format!("Copied<{}>", V::device_type(source))
    }
}

// SAFETY: each item has its own copy.
#[diagnostic::do_not_recommend]
unsafe impl<V: Value, const N: usize> Parameter<N> for ByValue<V> {
    type Bound = Copied<V>;
    type Lent = V;
    type Given<'x> = V;

    #[inline(always)]
    unsafe fn lend(bound: &Copied<V>, _: Item<N>) -> V {
        V::from_plain(bound.0)
    }

    #[inline(always)]
    unsafe fn give(lent: &mut V) -> V {
        *lent
    }
}

/// A parameter that is a marked function. Its type says everything, so a launch holds nothing.
#[doc(hidden)]
#[expect(missing_debug_implementations, reason = "only the macros name it")]
pub struct ByName<F>(PhantomData<F>);

impl<F: Copy> ByName<F> {
    #[inline(always)]
    pub fn bind(_: F) -> Copied<()> {
        const {
            assert!(size_of::<F>() == 0, "pass the marked function itself, and not a pointer to it")
        };
        ByValue::bind(())
    }
}

// SAFETY: there is nothing to share.
unsafe impl<F: Copy, const N: usize> Parameter<N> for ByName<F> {
    type Bound = Copied<()>;
    type Lent = ();
    type Given<'x> = F;

    #[inline(always)]
    unsafe fn lend(_: &Copied<()>, _: Item<N>) {}

    #[inline(always)]
    unsafe fn give(_: &mut ()) -> F {
        // SAFETY: `bind` was given an `F`, which has no bytes and may be copied.
        unsafe { std::mem::zeroed() }
    }
}

/// Implements [`Parameter`] for a shared reference to what the launch holds.
macro_rules! whole_parameter {
    (<$($generic:ident: $bound:path),* $(; const $rank:ident)?> $type:ty, |$source:ident| $name:expr) => {
        // SAFETY: C++ has a type of this name, with the same fields and methods.
        unsafe impl<$($generic: $bound,)* $(const $rank: usize)?> $crate::language::value::Referent for $type {
            fn reference_type($source: &mut Source) -> String {
                $name + "*"
            }
        }

        // SAFETY: as above.
        unsafe impl<$($generic: $bound,)* $(const $rank: usize)?> Bound for super::Whole<$type> {
            fn bound_type($source: &mut Source) -> String {
                format!("Whole<{}>", $name)
            }
        }

        // SAFETY: a shared reference writes only through cells.
        unsafe impl<$($generic: $bound,)* $(const $rank: usize,)? const N: usize> Parameter<N> for &'static $type {
            type Bound = super::Whole<$type>;
            type Lent = $type;
            type Given<'x> = &'x $type;

            #[inline(always)]
            unsafe fn lend(bound: &Self::Bound, _: Item<N>) -> $type {
                bound.clone().0
            }

            #[inline(always)]
            unsafe fn give(lent: &mut $type) -> &$type {
                lent
            }
        }

        impl<$($generic: $bound,)* $(const $rank: usize)?> $crate::language::checks::Container for $type {}
    };
}

use whole_parameter;

/// What a launch holds of something that every item sees whole.
#[repr(transparent)]
#[expect(missing_debug_implementations, reason = "nothing outside names it")]
pub struct Whole<V>(V);

// Views have no lifetime, so they are not `Clone` themselves: a copy could outlive the launch.
impl<V> Clone for Whole<V> {
    #[inline(always)]
    fn clone(&self) -> Self {
        // SAFETY: a view is addresses and lengths, and owns nothing.
        unsafe { std::ptr::read(self) }
    }
}
