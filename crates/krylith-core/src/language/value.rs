//! The types that a kernel's variables can have.

use super::source::Source;

/// A type that C++ has a name for: a [`Value`], or a reference.
///
/// # Safety
///
/// The C++ type must behave as this one does.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot use `{Self}`",
    label = "not a type that a GPU has",
    note = "use numbers, `bool`, arrays, tuples, slices, or a `#[repr(C)]` struct with `#[derive(Value)]`",
    note = "a generic type needs a bound such as `T: Scalar`, `I: Index` or `T: kernel::Value`"
)]
pub unsafe trait Local {
    #[doc(hidden)]
    fn device_type(source: &mut Source) -> String;
}

/// What a kernel can keep in a variable, take by value and return: numbers, `bool`, `()`, arrays,
/// tuples of up to six, [`Stream`](crate::random::Stream), and structs that derive it.
///
/// ```
/// use krylith::prelude::*;
///
/// #[derive(Clone, Copy, kernel::Value)]
/// #[repr(C)]
/// struct Material<R> {
///     conductivity: [R; 3],
///     is_insulated: bool,
/// }
/// ```
///
/// # Safety
///
/// Only the derive macro implements this. `Plain` must have the layout of the C++ type.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot copy `{Self}`",
    label = "not a `kernel::Value`",
    note = "use numbers, `bool`, arrays, tuples, or a `#[repr(C)]` struct with `#[derive(Value)]`",
    note = "declare a constant table as an array, `[T; N]`",
    note = "if this is a reference, read it with `*`; a generic type needs a bound such as `T: kernel::Value`"
)]
pub unsafe trait Value: Local + Copy + Send + Sync + 'static {
    /// The value as it travels to and from a device.
    #[doc(hidden)]
    type Plain: Copy + Send + Sync;

    #[doc(hidden)]
    fn to_plain(value: Self) -> Self::Plain;

    #[doc(hidden)]
    fn from_plain(plain: Self::Plain) -> Self;

    #[doc(hidden)]
    fn device_literal(value: Self, source: &mut Source) -> String;
}

/// A value that is laid out as in C++.
///
/// # Safety
///
/// It must be.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a field of a struct that kernels use",
    note = "use numbers, `bool`, arrays, or another struct with `#[derive(Value)]`; a tuple has no fixed layout"
)]
pub unsafe trait Field: Value {}

/// What a kernel can hold a reference to.
///
/// # Safety
///
/// As for [`Local`].
#[diagnostic::on_unimplemented(
    message = "a kernel cannot hold a reference to `{Self}`",
    note = "if this is a reference already, leave out the `&`",
    note = "a kernel sees a vector as `&[T]`, a matrix or a tensor as `&View<T, N>`, and a sparse matrix as `&Crs<T>`"
)]
pub unsafe trait Referent {
    #[doc(hidden)]
    fn reference_type(source: &mut Source) -> String;
}

/// What a slice or a view can have as its elements: a value, or a cell around one.
///
/// # Safety
///
/// As for [`Local`].
pub unsafe trait Stored {
    #[doc(hidden)]
    fn stored_type(source: &mut Source) -> String;
}

// SAFETY: here and below, `types.hpp` defines these names to match. Shared references need no
// `const` in C++, since rustc has checked the body.
unsafe impl<V: Value> Stored for V {
    fn stored_type(source: &mut Source) -> String {
        V::device_type(source)
    }
}

// SAFETY: as above.
unsafe impl<V: Value> Referent for V {
    fn reference_type(source: &mut Source) -> String {
        V::device_type(source) + "*"
    }
}

// SAFETY: as above.
unsafe impl<V: Stored> Referent for [V] {
    fn reference_type(source: &mut Source) -> String {
        format!("Slice<{}>", V::stored_type(source))
    }
}

// SAFETY: as above.
#[diagnostic::do_not_recommend]
unsafe impl<R: Referent + ?Sized> Local for &R {
    fn device_type(source: &mut Source) -> String {
        R::reference_type(source)
    }
}

// SAFETY: as above.
#[diagnostic::do_not_recommend]
unsafe impl<R: Referent + ?Sized> Local for &mut R {
    fn device_type(source: &mut Source) -> String {
        R::reference_type(source)
    }
}

// SAFETY: as above.
unsafe impl<V: Value, const N: usize> Local for [V; N] {
    fn device_type(source: &mut Source) -> String {
        const { assert!(N > 0, "a GPU has no arrays of length 0; give this one an element") };
        format!("Array<{}, {N}>", V::device_type(source))
    }
}

// SAFETY: as above.
unsafe impl<V: Value, const N: usize> Value for [V; N] {
    type Plain = [V::Plain; N];

    #[inline(always)]
    fn to_plain(value: Self) -> Self::Plain {
        value.map(V::to_plain)
    }

    #[inline(always)]
    fn from_plain(plain: Self::Plain) -> Self {
        plain.map(V::from_plain)
    }

    fn device_literal(value: Self, source: &mut Source) -> String {
        let items = value.map(|item| V::device_literal(item, source)).join(", ");
        source.aggregate::<Self>(&[format!("{{{items}}}")])
    }
}

// SAFETY: as above.
unsafe impl<V: Field, const N: usize> Field for [V; N] {}

/// Implements [`Value`] for types that hold nothing, and in C++ take a byte.
macro_rules! empty_values {
    ($($type:ty = $value:expr => $name:literal),*) => {$(
        // SAFETY: C++ has an empty struct of this name.
        unsafe impl $crate::language::value::Local for $type {
            fn device_type(_: &mut $crate::language::source::Source) -> String {
                $name.into()
            }
        }

        // SAFETY: as above.
        unsafe impl $crate::language::value::Value for $type {
            type Plain = u8;

            #[inline(always)]
            fn to_plain(_: Self) -> u8 {
                0
            }

            #[inline(always)]
            fn from_plain(_: u8) -> Self {
                $value
            }

            fn device_literal(_: Self, source: &mut $crate::language::source::Source) -> String {
                source.aggregate::<Self>(&[])
            }
        }
    )*};
}

pub(crate) use empty_values;

empty_values!(() = () => "Unit");

macro_rules! tuples {
    ($($plain:ident($($part:ident $position:tt),*);)*) => {$(
        #[derive(Clone, Copy, Debug)]
        #[repr(C)]
        pub struct $plain<$($part),*>($($part),*);

        // SAFETY: `Tuple` has these fields, in this order.
        unsafe impl<$($part: Value),*> Local for ($($part,)*) {
            fn device_type(source: &mut Source) -> String {
                format!("Tuple<{}>", [$($part::device_type(source)),*].join(", "))
            }
        }

        // SAFETY: as above.
        unsafe impl<$($part: Value),*> Value for ($($part,)*) {
            type Plain = $plain<$($part::Plain),*>;

            #[inline(always)]
            fn to_plain(value: Self) -> Self::Plain {
                $plain($($part::to_plain(value.$position)),*)
            }

            #[inline(always)]
            fn from_plain(plain: Self::Plain) -> Self {
                ($($part::from_plain(plain.$position),)*)
            }

            fn device_literal(value: Self, source: &mut Source) -> String {
                let parts = [$($part::device_literal(value.$position, source)),*];
                source.aggregate::<Self>(&parts)
            }
        }
    )*};
}

tuples! {
    Pair(A 0, B 1);
    Triple(A 0, B 1, C 2);
    Quadruple(A 0, B 1, C 2, D 3);
    Quintuple(A 0, B 1, C 2, D 3, E 4);
    Sextuple(A 0, B 1, C 2, D 3, E 4, F 5);
}
