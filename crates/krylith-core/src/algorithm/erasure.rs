//! Passing containers and operators between a typed space and [`DynSpace`].

use super::Capabilities;
use crate::backend::DynSpace;
use crate::{
    AnyCrsRef, CrsGraph, CrsMatrix, CrsRef, Element, GraphRef, Index, MatrixMut, MatrixRef,
    Operator, Result, Scalar, Space, Vector, VectorMut, VectorRef,
};

/// Whether [`precompiled`](super::precompiled) code has been compiled for these types.
#[doc(hidden)]
pub const fn has_default_types<T: Scalar, I: Index>() -> bool {
    !T::IS_COMPLEX && !T::IS_SINGLE && size_of::<I>() == size_of::<i32>()
}

/// A container or a view whose space can be given another type. No elements are copied.
pub trait Retype<'a>: Sized {
    /// The same container on a space of type `D`.
    type On<D: Space>;

    /// The container on `space`.
    ///
    /// # Panics
    ///
    /// Unless `space` shares the container's memory.
    fn retyped<D: Space>(self, space: &'a D) -> Self::On<D>;
}

#[track_caller]
fn assert_same_memory(from: &impl Space, to: &impl Space) {
    assert!(from.backend().shares_memory(to.backend()), "a container cannot change its memory");
}

macro_rules! retype {
    ($(
        $type:ident<$($life:lifetime,)? S $(, $parameter:ident: $bound:ident)*>
            |$this:pat_param, $space:ident| $retyped:expr;
    )*) => {$(
        impl<'a, S: Space $(, $parameter: $bound)*> Retype<'a> for $type<$($life,)? S $(, $parameter)*> {
            type On<D: Space> = $type<$($life,)? D $(, $parameter)*>;

            #[inline]
            fn retyped<D: Space>(self, $space: &'a D) -> Self::On<D> {
                assert_same_memory(self.space(), $space);
                let $this = self;
                $retyped
            }
        }
    )*};
}

retype! {
    VectorRef<'a, S, T: Element> |VectorRef { span, distribution, .. }, space| VectorRef { space, span, distribution };
    VectorMut<'a, S, T: Element> |VectorMut { span, distribution, .. }, space| VectorMut { space, span, distribution };
    MatrixRef<'a, S, T: Element> |MatrixRef { span, shape, .. }, space| MatrixRef { space, span, shape };
    MatrixMut<'a, S, T: Element> |MatrixMut { span, shape, .. }, space| MatrixMut { space, span, shape };
    GraphRef<'a, S, I: Index> |GraphRef { shape, stamp, offsets, columns, longest_row, owner, .. }, space| {
        GraphRef { space, shape, stamp, offsets, columns, longest_row, owner }
    };
    CrsRef<'a, S, T: Scalar, I: Index> |CrsRef { graph, values, stamp }, space| CrsRef { graph: graph.retyped(space), values, stamp };
    AnyCrsRef<'a, S, T: Scalar> |AnyCrsRef { args, graph_stamp, values_stamp, .. }, space| {
        AnyCrsRef { space, args, graph_stamp, values_stamp }
    };
    Vector<S, T: Element> |Vector { elements, communicator, .. }, space| Vector { space: space.clone(), elements, communicator };
    CrsGraph<S, I: Index> |CrsGraph { shape, stamp, longest_row, arrays, .. }, space| {
        CrsGraph { space: space.clone(), shape, stamp, longest_row, arrays }
    };
    CrsMatrix<S, T: Scalar, I: Index> |CrsMatrix { graph, values, stamp }, space| {
        CrsMatrix { graph: graph.retyped(space), values: values.retyped(space), stamp }
    };
}

macro_rules! erased_views {
    ($($type:ident<$($parameter:ident: $bound:ident),*> $(in $field:ident)?;)*) => {$(
        impl<'a, S: Space $(, $parameter: $bound)*> $type<'a, S $(, $parameter)*> {
            /// The same view with the type of its space erased.
            #[doc(hidden)]
            #[inline]
            pub fn erased(self) -> $type<'a, DynSpace $(, $parameter)*> {
                let space = self $(.$field)?.space.erased();
                self.retyped(space)
            }
        }
    )*};
}

erased_views! {
    VectorRef<T: Element>;
    VectorMut<T: Element>;
    MatrixRef<T: Element>;
    MatrixMut<T: Element>;
    GraphRef<I: Index>;
    CrsRef<T: Scalar, I: Index> in graph;
    AnyCrsRef<T: Scalar>;
}

/// An operator on a typed space, as one on [`DynSpace`].
#[derive(Debug)]
pub struct ErasedOperator<S, A> {
    /// The space that the operator's vectors are given on.
    pub space: S,
    /// The operator.
    pub inner: A,
}

impl<S: Space, A> ErasedOperator<S, A> {
    fn typed<'a, T: Scalar>(
        &'a self,
        x: VectorRef<'a, DynSpace, T>,
        y: VectorMut<'a, DynSpace, T>,
    ) -> Result<(VectorRef<'a, S, T>, VectorMut<'a, S, T>)> {
        self.space.ensure_shares_memory(x.space(), "apply")?;
        self.space.ensure_shares_memory(y.space(), "apply")?;
        Ok((x.retyped(&self.space), y.retyped(&self.space)))
    }
}

impl<S: Space, T: Scalar, A: Operator<S, T>> Operator<DynSpace, T> for ErasedOperator<S, A> {
    fn shape(&self) -> (usize, usize) {
        self.inner.shape()
    }

    fn apply(&self, x: VectorRef<'_, DynSpace, T>, y: VectorMut<'_, DynSpace, T>) -> Result<()> {
        self.typed(x, y).and_then(|(x, y)| self.inner.apply(x, y))
    }

    fn apply_dot(&self, x: VectorRef<'_, DynSpace, T>, y: VectorMut<'_, DynSpace, T>) -> Result<T> {
        self.typed(x, y).and_then(|(x, y)| self.inner.apply_dot(x, y))
    }

    fn apply_adjoint(
        &self,
        x: VectorRef<'_, DynSpace, T>,
        y: VectorMut<'_, DynSpace, T>,
    ) -> Result<()> {
        self.typed(x, y).and_then(|(x, y)| self.inner.apply_adjoint(x, y))
    }

    fn apply_moduli(
        &self,
        x: VectorRef<'_, DynSpace, T>,
        y: VectorMut<'_, DynSpace, T>,
    ) -> Result<bool> {
        self.typed(x, y).and_then(|(x, y)| self.inner.apply_moduli(x, y))
    }

    fn as_sparse(&self) -> Option<AnyCrsRef<'_, DynSpace, T>> {
        self.inner.as_sparse().map(AnyCrsRef::erased)
    }

    fn as_local_sparse(&self) -> Option<AnyCrsRef<'_, DynSpace, T>> {
        self.inner.as_local_sparse().map(AnyCrsRef::erased)
    }

    fn as_diagonal(&self) -> Option<VectorRef<'_, DynSpace, T>> {
        self.inner.as_diagonal().map(VectorRef::erased)
    }

    fn is_linear(&self) -> bool {
        self.inner.is_linear()
    }

    fn may_run_ahead(&self) -> bool {
        self.inner.may_run_ahead()
    }
}
