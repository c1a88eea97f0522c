//! Vectors, matrices and tensors alike, as elements in row-major order with their extents.

use std::fmt;

use krylith_core::{
    AsVector, Element, IntoTensor, IntoTensorMut, Layout, Matrix, MatrixMut, MatrixRef, Result,
    Space, Tensor, TensorMut, TensorRef, Vector, VectorMut, VectorRef, bail, ensure,
};

/// A vector, a matrix or a tensor, owned or borrowed.
///
/// One that is column-major or has gaps is copied first, and results are row-major. Of a
/// distributed vector, only this rank's piece is seen.
pub trait Array<S: Space, T: Element>: Flatten<S, T> {
    /// The owned container of the same kind, with elements of type `E`.
    type Like<E: Element>;

    #[doc(hidden)]
    fn shaped<E: Element>(elements: Vector<S, E>, extents: &[usize]) -> Result<Self::Like<E>>;
}

/// An [`Array`] that can be written. It must be row-major, with no gaps.
pub trait ArrayMut<S: Space, T: Element>: Array<S, T> {
    #[doc(hidden)]
    fn flat_mut(&mut self) -> Result<(VectorMut<'_, S, T>, Vec<usize>)>;
}

/// The part of [`Array`] that works behind `dyn`. Nobody else can name it, which seals both.
pub trait Flatten<S: Space, T: Element> {
    fn flat(&self) -> Result<Flat<'_, S, T>>;
}

/// Elements that are the caller's, or were made for the occasion.
pub(crate) enum Held<'a, S, T> {
    Borrowed(VectorRef<'a, S, T>),
    Owned(Vector<S, T>),
}

impl<S: Space, T: Element> Held<'_, S, T> {
    pub(crate) fn view(&self) -> VectorRef<'_, S, T> {
        match self {
            Self::Borrowed(elements) => *elements,
            Self::Owned(elements) => elements.view(),
        }
    }

    pub(crate) fn into_owned(self) -> Result<Vector<S, T>> {
        match self {
            Self::Borrowed(elements) => elements.try_clone(),
            Self::Owned(elements) => Ok(elements),
        }
    }
}

impl<S: Space, T: Element> fmt::Debug for Held<'_, S, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.view().fmt(f)
    }
}

/// An array in row-major order.
#[expect(missing_debug_implementations, reason = "it cannot be named outside")]
pub struct Flat<'a, S, T> {
    pub(crate) elements: Held<'a, S, T>,
    pub(crate) extents: Vec<usize>,
}

impl<'a, S: Space, T: Element> Flat<'a, S, T> {
    pub(crate) fn of<const N: usize>(array: impl IntoTensor<'a, S, T, N>) -> Result<Self> {
        let tensor = array.into_tensor();
        let elements = match tensor.packed(Layout::RowMajor) {
            Some(elements) => Held::Borrowed(elements),
            None => Held::Owned(tensor.to_layout(Layout::RowMajor)?.into_vector()),
        };
        Ok(Self { elements, extents: tensor.extents().into() })
    }

    pub(crate) fn view(&self) -> VectorRef<'_, S, T> {
        self.elements.view()
    }

    pub(crate) fn space(&self) -> &S {
        self.view().space()
    }
}

/// The number of elements, or one that cannot be allocated.
pub(crate) fn volume(extents: &[usize]) -> usize {
    extents.iter().fold(1, |volume, &extent| volume.saturating_mul(extent))
}

/// `extents`, with another length along one axis.
pub(crate) fn resized(extents: &[usize], axis: usize, len: usize) -> Vec<usize> {
    let mut extents = extents.to_vec();
    extents[axis] = len;
    extents
}

pub(crate) fn ensure_extents(
    operation: &str,
    (name, extents): (&str, &[usize]),
    wanted: &[usize],
) -> Result<()> {
    ensure!(
        extents == wanted,
        Shape,
        "{operation}: {name} has extents {extents:?}, not {wanted:?}"
    );
    Ok(())
}

fn fixed<const N: usize>(extents: &[usize]) -> [usize; N] {
    extents.try_into().expect("a result has its operand's rank")
}

fn flat_mut<'a, S: Space, T: Element, const N: usize>(
    array: impl IntoTensorMut<'a, S, T, N>,
) -> Result<(VectorMut<'a, S, T>, Vec<usize>)> {
    let tensor = array.into_tensor_mut();
    let extents = tensor.extents();
    match tensor.packed(Layout::RowMajor) {
        Some(elements) => Ok((elements, extents.into())),
        None => bail!(Shape, "an array that is written must be row-major, with no gaps"),
    }
}

macro_rules! arrays {
    ($(<$(const $rank:ident)?> $owned:ty, $shared:ty, $mutable:ty => $like:ty, |$elements:ident, $extents:pat_param| $shaped:expr;)*) => {$(
        arrays!(@read [$($rank)?] $owned => $like, |$elements, $extents| $shaped);
        arrays!(@read [$($rank)?] $shared => $like, |$elements, $extents| $shaped);
        arrays!(@read [$($rank)?] $mutable => $like, |$elements, $extents| $shaped);
        arrays!(@write [$($rank)?] $owned);
        arrays!(@write [$($rank)?] $mutable);
    )*};
    (@read [$($rank:ident)?] $type:ty => $like:ty, |$elements:ident, $extents:pat_param| $shaped:expr) => {
        impl<S: Space, T: Element $(, const $rank: usize)?> Flatten<S, T> for $type {
            fn flat(&self) -> Result<Flat<'_, S, T>> {
                Flat::of(self)
            }
        }

        impl<S: Space, T: Element $(, const $rank: usize)?> Array<S, T> for $type {
            type Like<E: Element> = $like;

            fn shaped<E: Element>($elements: Vector<S, E>, $extents: &[usize]) -> Result<$like> {
                $shaped
            }
        }
    };
    (@write [$($rank:ident)?] $type:ty) => {
        impl<S: Space, T: Element $(, const $rank: usize)?> ArrayMut<S, T> for $type {
            fn flat_mut(&mut self) -> Result<(VectorMut<'_, S, T>, Vec<usize>)> {
                flat_mut(self)
            }
        }
    };
}

arrays! {
    <> Vector<S, T>, VectorRef<'_, S, T>, VectorMut<'_, S, T> => Vector<S, E>, |elements, _| Ok(elements);
    <> Matrix<S, T>, MatrixRef<'_, S, T>, MatrixMut<'_, S, T> => Matrix<S, E>,
        |elements, extents| Matrix::from_vector(elements, fixed::<2>(extents).into(), Layout::RowMajor);
    <const N> Tensor<S, T, N>, TensorRef<'_, S, T, N>, TensorMut<'_, S, T, N> => Tensor<S, E, N>,
        |elements, extents| Tensor::from_vector(elements, fixed(extents), Layout::RowMajor);
}
