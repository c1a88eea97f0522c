//! Ways to combine the values of a kernel's items.

use std::fmt;
use std::marker::PhantomData;

use super::{Checked, Function, Number, Ordered, Value};
use crate::language::constructors::HasNew;
use crate::language::function::Definition;
use crate::language::methods::is_unordered;
use crate::language::operators::{product, sum};
use crate::language::source::{Slot, Source, function_name};
use crate::language::value::{Local, empty_values};

/// Combines values of type `V`: [`Sum`], [`Product`], [`Min`], [`Max`], [`MinAt`], [`MaxAt`],
/// [`All`], [`Any`] or a [`Fold`]. A tuple of reducers combines tuples, part by part, and the first
/// four combine arrays likewise.
///
/// # Safety
///
/// Only krylith implements this. `reducers.hpp` must do the same.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot combine values of type `{V}`",
    note = "for a tuple of values give a tuple of reducers, and for a struct a `Fold`; complex numbers have no order"
)]
pub unsafe trait Reducer<V>: Value {
    /// A partial result. It is `V`, but for [`MinAt`] and [`MaxAt`], which add a position.
    type Total: Value;
    /// The result, where `P` is an index of the range.
    type Output<P>;

    /// Whether combining many values one after another may lose too many digits, so that they must
    /// be combined in runs.
    #[doc(hidden)]
    const DRIFTS: bool = false;

    #[doc(hidden)]
    fn identity(self) -> Self::Total;

    /// The total of one value, at a position that counts the range in row-major order.
    #[doc(hidden)]
    fn lift(value: V, position: usize) -> Self::Total;

    #[doc(hidden)]
    fn combine(self, earlier: Self::Total, later: Self::Total) -> Checked<Self::Total>;

    #[doc(hidden)]
    fn finish<P>(total: Self::Total, locate: &impl Fn(usize) -> P) -> Self::Output<P>;
}

/// The sum. Integers wrap. In single precision its rounding error does not grow with the number of
/// values.
#[derive(Clone, Copy, Debug)]
pub struct Sum;

/// The product. Integers wrap.
#[derive(Clone, Copy, Debug)]
pub struct Product;

/// The least value, or NaN if any is. Of no values it is `+∞`, or the integer's `MAX`.
#[derive(Clone, Copy, Debug)]
pub struct Min;

/// The greatest value, or NaN if any is. Of no values it is `−∞`, or the integer's `MIN`.
#[derive(Clone, Copy, Debug)]
pub struct Max;

/// The least value and its index, or `None` for an empty range. A NaN comes before any number, and
/// of equal values the first counts. A team gets the pair itself, with the index `usize::MAX` for
/// none.
#[derive(Clone, Copy, Debug)]
pub struct MinAt;

/// The greatest value and its index, with the rules of [`MinAt`].
#[derive(Clone, Copy, Debug)]
pub struct MaxAt;

/// Whether every value is `true`.
#[derive(Clone, Copy, Debug)]
pub struct All;

/// Whether some value is `true`.
#[derive(Clone, Copy, Debug)]
pub struct Any;

empty_values!(
    Sum = Sum => "Sum", Product = Product => "Product", Min = Min => "Min", Max = Max => "Max",
    MinAt = MinAt => "MinAt", MaxAt = MaxAt => "MaxAt", All = All => "All", Any = Any => "Any"
);

/// The lesser, taking `−0` as below `+0` so that the order of the operands never matters.
#[inline(always)]
fn least<T: Ordered>(a: T, b: T) -> T {
    if (b < a) | is_unordered(b) | ((b == a) & T::has_minus_sign(b)) { b } else { a }
}

#[inline(always)]
fn greatest<T: Ordered>(a: T, b: T) -> T {
    if (b > a) | is_unordered(b) | ((b == a) & T::has_minus_sign(a)) { b } else { a }
}

/// The parts of a reducer whose totals are values.
macro_rules! of_values {
    ($value:ty) => {
        type Total = $value;
        type Output<P> = $value;

        #[inline(always)]
        fn lift(value: $value, _: usize) -> $value {
            value
        }

        fn finish<P>(total: $value, _: &impl Fn(usize) -> P) -> $value {
            total
        }
    };
}

/// Of the elementary reducers, only a sum in single precision does.
macro_rules! drifts {
    (Sum $value:ty) => {
        <$value>::IS_SINGLE
    };
    ($other:ident $value:ty) => {
        false
    };
}

macro_rules! elementary {
    ($($reducer:ident $(<$parameter:ident: $bound:ident>)? for $value:ty: $identity:expr, $combine:expr;)*) => {$(
        // SAFETY: `reducers.hpp` does the same.
        #[diagnostic::do_not_recommend]
        unsafe impl $(<$parameter: $bound>)? Reducer<$value> for $reducer {
            of_values!($value);
            const DRIFTS: bool = drifts!($reducer $value);

            #[inline(always)]
            fn identity(self) -> $value {
                $identity
            }

            #[inline(always)]
            fn combine(self, earlier: $value, later: $value) -> Checked<$value> {
                Ok($combine(earlier, later))
            }
        }

        $(
            // SAFETY: as above.
            unsafe impl<$parameter: $bound, const N: usize> Reducer<[$parameter; N]> for $reducer {
                of_values!([$parameter; N]);
                const DRIFTS: bool = drifts!($reducer $value);

                #[inline(always)]
                fn identity(self) -> Self::Total {
                    [$identity; N]
                }

                #[inline(always)]
                fn combine(self, earlier: Self::Total, later: Self::Total) -> Checked<Self::Total> {
                    Ok(std::array::from_fn(|k| $combine(earlier[k], later[k])))
                }
            }
        )?
    )*};
}

elementary! {
    Sum<T: Number> for T: T::default(), sum;
    Product<T: Number> for T: T::MULTIPLICATIVE_IDENTITY, product;
    Min<T: Ordered> for T: T::EXTREMES[1], least;
    Max<T: Ordered> for T: T::EXTREMES[0], greatest;
    All for bool: true, std::ops::BitAnd::bitand;
    Any for bool: false, std::ops::BitOr::bitor;
}

macro_rules! locating {
    ($($reducer:ident: $extreme:literal, $beats:tt;)*) => {$(
        // SAFETY: `reducers.hpp` does the same.
        #[diagnostic::do_not_recommend]
        unsafe impl<T: Ordered> Reducer<T> for $reducer {
            type Total = (T, usize);
            type Output<P> = Option<(T, P)>;

            #[inline(always)]
            fn identity(self) -> Self::Total {
                (T::EXTREMES[$extreme], usize::MAX)
            }

            #[inline(always)]
            fn lift(value: T, position: usize) -> Self::Total {
                (value, position)
            }

            #[inline(always)]
            fn combine(self, a: Self::Total, b: Self::Total) -> Checked<Self::Total> {
                let beats = |x: T, y: T| (x $beats y) | (is_unordered(x) & !is_unordered(y));
                Ok(if beats(b.0, a.0) | (!beats(a.0, b.0) & (b.1 < a.1)) { b } else { a })
            }

            fn finish<P>((value, position): Self::Total, locate: &impl Fn(usize) -> P) -> Self::Output<P> {
                (position != usize::MAX).then(|| (value, locate(position)))
            }
        }
    )*};
}

locating! {
    MinAt: 1, <;
    MaxAt: 0, >;
}

macro_rules! tuples {
    ($(($($reducer:ident $value:ident $position:tt),*))*) => {$(
        // SAFETY: `reducers.hpp` does the same.
        unsafe impl<$($value, $reducer: Reducer<$value>),*> Reducer<($($value,)*)> for ($($reducer,)*) {
            type Total = ($($reducer::Total,)*);
            type Output<P> = ($($reducer::Output<P>,)*);
            const DRIFTS: bool = $($reducer::DRIFTS)||*;

            #[inline(always)]
            fn identity(self) -> Self::Total {
                ($(self.$position.identity(),)*)
            }

            #[inline(always)]
            fn lift(value: ($($value,)*), position: usize) -> Self::Total {
                ($($reducer::lift(value.$position, position),)*)
            }

            #[inline(always)]
            fn combine(self, earlier: Self::Total, later: Self::Total) -> Checked<Self::Total> {
                Ok(($(self.$position.combine(earlier.$position, later.$position)?,)*))
            }

            fn finish<P>(total: Self::Total, locate: &impl Fn(usize) -> P) -> Self::Output<P> {
                ($($reducer::finish(total.$position, locate),)*)
            }
        }
    )*};
}

tuples! {
    (A U 0, B V 1)
    (A U 0, B V 1, C W 2)
    (A U 0, B V 1, C W 2, D X 3)
    (A U 0, B V 1, C W 2, D X 3, E Y 4)
    (A U 0, B V 1, C W 2, D X 3, E Y 4, F Z 5)
}

/// A reducer of your own: a marked function, and the value that it leaves others unchanged by.
///
/// The function must be associative, and for a reduction commutative too. A scan keeps the order.
///
/// ```
/// use krylith::kernel::Fold;
/// use krylith::prelude::*;
///
/// #[kernel::function]
/// fn gcd(mut a: u64, mut b: u64) -> u64 {
///     while b != 0 {
///         (a, b) = (b, a % b);
///     }
///     a
/// }
///
/// #[kernel]
/// fn multiple(i: usize) -> u64 {
///     6 * i as u64
/// }
///
/// assert_eq!(parallel_reduce(&Threads::new()?, 2..100, Fold::new(0, gcd), multiple())?, 6);
/// # Ok::<(), krylith::Error>(())
/// ```
pub struct Fold<V, F> {
    identity: V,
    combine: PhantomData<fn() -> F>,
}

impl<V: Value, F: Function<fn(V, V) -> Checked<V>>> Fold<V, F> {
    /// `identity` may enter the result any number of times.
    #[inline(always)]
    pub fn new(identity: V, _combine: F) -> Self {
        Self { identity, combine: PhantomData }
    }
}

impl<V: Copy, F> Clone for Fold<V, F> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<V: Copy, F> Copy for Fold<V, F> {}
impl<V, F> HasNew for Fold<V, F> {}

impl<V: fmt::Debug, F> fmt::Debug for Fold<V, F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Fold").field("identity", &self.identity).finish_non_exhaustive()
    }
}

// SAFETY: C++'s `Fold` holds the identity alone.
unsafe impl<V: Value, F: Function<fn(V, V) -> Checked<V>>> Local for Fold<V, F> {
    fn device_type(source: &mut Source) -> String {
        format!("Fold<{}, {}>", V::device_type(source), function_name(Slot::<F>::new(), source))
    }
}

// SAFETY: as above.
unsafe impl<V: Value, F: Function<fn(V, V) -> Checked<V>>> Value for Fold<V, F> {
    type Plain = V::Plain;

    #[inline(always)]
    fn to_plain(fold: Self) -> V::Plain {
        V::to_plain(fold.identity)
    }

    #[inline(always)]
    fn from_plain(plain: V::Plain) -> Self {
        Self { identity: V::from_plain(plain), combine: PhantomData }
    }

    fn device_literal(fold: Self, source: &mut Source) -> String {
        let identity = V::device_literal(fold.identity, source);
        source.aggregate::<Self>(&[identity])
    }
}

// SAFETY: `reducers.hpp` does the same.
unsafe impl<V: Value, F: Function<fn(V, V) -> Checked<V>>> Reducer<V> for Fold<V, F> {
    of_values!(V);
    const DRIFTS: bool = true;

    #[inline(always)]
    fn identity(self) -> V {
        self.identity
    }

    #[inline(always)]
    fn combine(self, earlier: V, later: V) -> Checked<V> {
        F::Definition::HOST(earlier, later)
    }
}
