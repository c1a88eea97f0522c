//! Vectors: owned, borrowed and mutably borrowed.

use std::borrow::Cow;
use std::ops::RangeBounds;
use std::sync::Arc;

use super::elementwise;
use super::shape::resolve;
use crate::backend::{Buffer, Span, SpanMut, alloc};
use crate::communicator::Distribution;
use crate::{Communicator, Element, Error, ErrorKind, HostSpace, Result, Space, ensure};

/// A contiguous array in the memory of space `S`.
///
/// ```
/// use krylith::prelude::*;
///
/// let space = Threads::new()?;
/// let mut x = Vector::from_vec(&space, vec![1.0, 2.0, 3.0])?; // no copy on a host space
/// blas1::scal(2.0, &mut x.slice_mut(1..)?)?;
/// assert_eq!(x.as_slice(), [1.0, 4.0, 6.0]);
/// assert_eq!(x.get(3), None);
/// # Ok::<(), krylith::Error>(())
/// ```
pub struct Vector<S, T> {
    pub(crate) space: S,
    pub(crate) elements: Buffer<T>,
    pub(crate) communicator: Option<Arc<dyn Communicator>>,
}

/// A borrowed vector: a [`Vector`], a part of one, a line of a matrix, or the caller's slice.
pub struct VectorRef<'a, S, T> {
    pub(crate) space: &'a S,
    pub(crate) span: Span<'a, T>,
    pub(crate) distribution: Distribution<'a>,
}

/// A mutably borrowed vector.
pub struct VectorMut<'a, S, T> {
    pub(crate) space: &'a S,
    pub(crate) span: SpanMut<'a, T>,
    pub(crate) distribution: Distribution<'a>,
}

/// Anything that an operation can read as a vector.
#[diagnostic::on_unimplemented(
    note = "a slice or a `Vec` becomes a vector through `VectorRef::from_slice(&space, ..)`"
)]
pub trait AsVector<S: Space, T: Element> {
    /// Borrows the elements.
    fn view(&self) -> VectorRef<'_, S, T>;
}

/// Anything that an operation can write as a vector.
#[diagnostic::on_unimplemented(
    note = "a slice or a `Vec` becomes a vector through `VectorMut::from_slice(&space, ..)`"
)]
pub trait AsVectorMut<S: Space, T: Element>: AsVector<S, T> {
    /// Borrows the elements mutably.
    fn view_mut(&mut self) -> VectorMut<'_, S, T>;
}

impl<S: Space, T: Element> Vector<S, T> {
    pub(crate) fn new(space: &S, elements: Buffer<T>) -> Self {
        Self { space: space.clone(), elements, communicator: None }
    }

    pub(crate) fn into_buffer(self) -> Buffer<T> {
        self.elements
    }

    /// `len` zeros.
    pub fn zeros(space: &S, len: usize) -> Result<Self> {
        Ok(Self::new(space, Buffer::zeros(space.backend(), len)?))
    }

    /// `len` copies of `value`.
    pub fn filled(space: &S, len: usize, value: T) -> Result<Self> {
        let mut vector = Self::zeros(space, len)?;
        elementwise::fill(value, &mut vector)?;
        Ok(vector)
    }

    /// The vector `[element(0), element(1), …]`, computed on the host in parallel.
    pub fn from_fn(space: &S, len: usize, element: impl Fn(usize) -> T + Sync) -> Result<Self> {
        Self::from_vec(space, alloc::from_fn(space.backend().team(), len, element)?)
    }

    /// Takes over `elements`. A host space keeps the allocation.
    pub fn from_vec(space: &S, elements: Vec<T>) -> Result<Self> {
        Ok(Self::new(space, Buffer::new(space.backend(), Cow::Owned(elements))?))
    }

    /// A copy of `elements`.
    pub fn from_slice(space: &S, elements: &[T]) -> Result<Self> {
        Ok(Self::new(space, Buffer::new(space.backend(), Cow::Borrowed(elements))?))
    }

    /// The elements on the host. A host space gives up its allocation.
    pub fn into_vec(self) -> Result<Vec<T>> {
        self.elements.into_vec(self.space.backend())
    }

    /// Makes this one rank's piece of a vector spread over `communicator`. Dot products and norms
    /// are then global, and every rank must call them together.
    #[must_use]
    pub fn distributed(self, communicator: Arc<dyn Communicator>) -> Self {
        Self { communicator: Some(communicator), ..self }
    }
}

impl<'a, S: Space, T: Element> VectorRef<'a, S, T> {
    pub(crate) fn new(space: &'a S, span: Span<'a, T>) -> Self {
        Self { space, span, distribution: Distribution::default() }
    }

    /// This rank's piece as a vector of its own, whose norms are local.
    #[must_use]
    pub fn local(self) -> Self {
        Self::new(self.space, self.span)
    }
}

impl<'a, S: HostSpace, T: Element> VectorRef<'a, S, T> {
    /// Uses the caller's elements in place.
    pub fn from_slice(space: &'a S, elements: &'a [T]) -> Self {
        Self::new(space, elements.into())
    }
}

impl<'a, S: Space, T: Element> VectorMut<'a, S, T> {
    pub(crate) fn new(space: &'a S, span: SpanMut<'a, T>) -> Self {
        Self { space, span, distribution: Distribution::default() }
    }

    /// This rank's piece as a vector of its own, whose norms are local.
    #[must_use]
    pub fn local(self) -> Self {
        Self::new(self.space, self.span)
    }

    /// The elements before `middle`, and the rest.
    pub fn split_at(self, middle: usize) -> Result<(Self, Self)> {
        let Self { space, distribution, span } = self;
        resolve(..middle, span.shared().len(), "elements")?;
        let (front, back) = span.split_at(middle).ok_or_else(outside)?;
        Ok((Self { space, distribution, span: front }, Self { space, distribution, span: back }))
    }
}

impl<'a, S: HostSpace, T: Element> VectorMut<'a, S, T> {
    /// Uses the caller's elements in place.
    pub fn from_slice(space: &'a S, elements: &'a mut [T]) -> Self {
        Self::new(space, elements.into())
    }

    /// The elements, for as long as they are borrowed.
    pub fn into_slice(self) -> &'a mut [T] {
        self.span.into_slice()
    }
}

/// The error for a range that [`resolve`] accepted and a span did not.
pub(super) fn outside() -> Error {
    Error::new(ErrorKind::Shape, "the range lies outside the array")
}

impl<S, T: Copy> Clone for VectorRef<'_, S, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<S, T: Copy> Copy for VectorRef<'_, S, T> {}

impl<S: Space, T: Element> AsVector<S, T> for Vector<S, T> {
    #[inline]
    fn view(&self) -> VectorRef<'_, S, T> {
        let distribution = Distribution(self.communicator.as_ref());
        VectorRef { space: &self.space, span: self.elements.span(), distribution }
    }
}

impl<S: Space, T: Element> AsVector<S, T> for VectorRef<'_, S, T> {
    #[inline]
    fn view(&self) -> VectorRef<'_, S, T> {
        *self
    }
}

impl<S: Space, T: Element> AsVector<S, T> for VectorMut<'_, S, T> {
    #[inline]
    fn view(&self) -> VectorRef<'_, S, T> {
        VectorRef { space: self.space, span: self.span.shared(), distribution: self.distribution }
    }
}

impl<S: Space, T: Element> AsVectorMut<S, T> for Vector<S, T> {
    #[inline]
    fn view_mut(&mut self) -> VectorMut<'_, S, T> {
        let distribution = Distribution(self.communicator.as_ref());
        VectorMut { space: &self.space, span: self.elements.span_mut(), distribution }
    }
}

impl<S: Space, T: Element> AsVectorMut<S, T> for VectorMut<'_, S, T> {
    #[inline]
    fn view_mut(&mut self) -> VectorMut<'_, S, T> {
        VectorMut { space: self.space, span: self.span.reborrow(), distribution: self.distribution }
    }
}

/// The methods of every vector. `$view` gives a `VectorRef` whose borrows last for `$life`, so that
/// what a `VectorRef` lends can outlive the view itself.
macro_rules! reading_methods {
    ($type:ty, $($lifetime:lifetime)?, $life:lifetime, |$this:ident| $view:expr) => {
        impl<$($lifetime,)? S: Space, T: Element> $type {
            /// The space that holds the elements.
            pub fn space(&$this) -> &$life S {
                $view.space
            }

            /// The number of elements on this rank.
            pub fn len(&self) -> usize {
                self.view().span.len()
            }

            /// Whether this rank has no elements.
            pub fn is_empty(&self) -> bool {
                self.len() == 0
            }

            /// The ranks over which the vector is spread, if it is.
            pub fn communicator(&$this) -> Option<&$life Arc<dyn Communicator>> {
                $view.distribution.0
            }

            /// Borrows the elements in `range`.
            pub fn slice(&$this, range: impl RangeBounds<usize>) -> Result<VectorRef<$life, S, T>> {
                let view = $view;
                let range = resolve(range, view.span.len(), "elements")?;
                Ok(VectorRef { span: view.span.get(range).ok_or_else(outside)?, ..view })
            }

            /// Zeros with this vector's length, space and distribution: the way to make a work
            /// vector.
            pub fn zeros_like(&self) -> Result<Vector<S, T>> {
                let zeros = Vector::zeros(self.space(), self.len())?;
                Ok(Vector { communicator: self.communicator().cloned(), ..zeros })
            }

            /// A copy on the same space.
            pub fn try_clone(&self) -> Result<Vector<S, T>> {
                let mut copy = self.zeros_like()?;
                elementwise::copy(self, &mut copy)?;
                Ok(copy)
            }

            /// A copy on another space.
            pub fn to_space<D: Space>(&self, space: &D) -> Result<Vector<D, T>> {
                let owner = self.space().backend();
                let span = self.view().span;
                let copy = Vector::new(space, Buffer::imported(space.backend(), owner, span)?);
                Ok(Vector { communicator: self.communicator().cloned(), ..copy })
            }

            /// Overwrites as many elements on the host.
            pub fn copy_to_slice(&self, elements: &mut [T]) -> Result<()> {
                let (ours, theirs) = (self.len(), elements.len());
                ensure!(ours == theirs, Shape, "cannot copy {ours} elements into a slice of {theirs}");
                self.view().span.download(self.space().backend(), elements)
            }

            /// A copy of the elements on the host.
            pub fn to_vec(&self) -> Result<Vec<T>> {
                self.view().span.to_vec(self.space().backend())
            }
        }

        impl<$($lifetime,)? S: HostSpace, T: Element> $type {
            /// The elements.
            pub fn as_slice(&$this) -> &$life [T] {
                $view.span.as_slice()
            }

            /// Element `i`, if there is one.
            pub fn get(&self, i: usize) -> Option<T> {
                self.as_slice().get(i).copied()
            }
        }
    };
}

reading_methods!(Vector<S, T>, , '_, |self| self.view());
reading_methods!(VectorRef<'a, S, T>, 'a, 'a, |self| *self);
reading_methods!(VectorMut<'_, S, T>, , '_, |self| self.view());

macro_rules! writing_methods {
    ($type:ty) => {
        impl<S: Space, T: Element> $type {
            /// Borrows the elements in `range` mutably.
            pub fn slice_mut(
                &mut self,
                range: impl RangeBounds<usize>,
            ) -> Result<VectorMut<'_, S, T>> {
                let range = resolve(range, self.len(), "elements")?;
                let view = self.view_mut();
                Ok(VectorMut { span: view.span.get(range).ok_or_else(outside)?, ..view })
            }

            /// Sets every element to `value`.
            pub fn fill(&mut self, value: T) -> Result<()> {
                elementwise::fill(value, self)
            }

            /// Overwrites the elements with those of a vector like this one.
            pub fn copy_from(&mut self, source: &impl AsVector<S, T>) -> Result<()> {
                elementwise::copy(source, self)
            }

            /// Overwrites the elements with as many from the host.
            pub fn copy_from_slice(&mut self, elements: &[T]) -> Result<()> {
                let (ours, theirs) = (self.len(), elements.len());
                ensure!(
                    ours == theirs,
                    Shape,
                    "cannot copy {theirs} elements into a vector of {ours}"
                );
                let view = self.view_mut();
                view.span.upload(view.space.backend(), elements)
            }
        }

        impl<S: HostSpace, T: Element> $type {
            /// The elements, mutably.
            pub fn as_mut_slice(&mut self) -> &mut [T] {
                self.view_mut().into_slice()
            }

            /// Element `i`, mutably, if there is one.
            pub fn get_mut(&mut self, i: usize) -> Option<&mut T> {
                self.as_mut_slice().get_mut(i)
            }
        }
    };
}

writing_methods!(Vector<S, T>);
writing_methods!(VectorMut<'_, S, T>);
