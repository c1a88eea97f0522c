//! The boundary between a user's typed space and the algorithms, which are compiled for
//! [`DynSpace`] alone.

use std::any::Any;
use std::fmt;

use krylith_core::algorithm::{Capabilities, DynSpace, ErasedOperator, Retype};
use krylith_core::{CrsRef, Index, Operator, Result, Scalar, Space, VectorMut, VectorRef};

use crate::Preconditioner;
use crate::preconditioner::Boxed;

/// `operator` as the algorithms see it. It is given vectors on `space`.
pub(crate) fn erased_operator<'a, S: Space, T: Scalar>(
    space: &S,
    operator: &'a dyn Operator<S, T>,
) -> ErasedOperator<S, &'a dyn Operator<S, T>> {
    ErasedOperator { space: space.clone(), inner: operator }
}

/// A preconditioner that the user has given to an algorithm, and may ask to see again.
pub(crate) trait UserPreconditioner<T: Scalar, I: Index>:
    Preconditioner<DynSpace, T, I> + Any
{
}

impl<S: Space, T: Scalar, I: Index> UserPreconditioner<T, I> for ErasedOperator<S, Boxed<S, T, I>> {}

impl<T: Scalar, I: Index> dyn UserPreconditioner<T, I> {
    /// The preconditioner as it was given, if that was on a space of type `S`.
    pub(crate) fn typed<S: Space>(&self) -> Option<&dyn Preconditioner<S, T, I>> {
        let erased: &ErasedOperator<S, Boxed<S, T, I>> = (self as &dyn Any).downcast_ref()?;
        Some(&*erased.inner)
    }
}

impl<S: Space, T: Scalar, I: Index> Preconditioner<DynSpace, T, I>
    for ErasedOperator<S, Boxed<S, T, I>>
{
    fn refresh(&mut self, a: CrsRef<'_, DynSpace, T, I>) -> Result<()> {
        self.space.ensure_shares_memory(a.space(), "refresh")?;
        self.inner.refresh(a.retyped(&self.space))
    }
}

/// One of krylith's preconditioners, on the user's space.
pub(crate) struct TypedPreconditioner<S, T: Scalar, I: Index> {
    pub(crate) space: S,
    pub(crate) inner: Boxed<DynSpace, T, I>,
}

impl<S: Space, T: Scalar, I: Index> Operator<S, T> for TypedPreconditioner<S, T, I> {
    fn shape(&self) -> (usize, usize) {
        self.inner.shape()
    }

    fn apply(&self, x: VectorRef<'_, S, T>, y: VectorMut<'_, S, T>) -> Result<()> {
        self.inner.apply(x.erased(), y.erased())
    }

    fn apply_dot(&self, x: VectorRef<'_, S, T>, y: VectorMut<'_, S, T>) -> Result<T> {
        self.inner.apply_dot(x.erased(), y.erased())
    }

    fn apply_adjoint(&self, x: VectorRef<'_, S, T>, y: VectorMut<'_, S, T>) -> Result<()> {
        self.inner.apply_adjoint(x.erased(), y.erased())
    }

    fn apply_moduli(&self, x: VectorRef<'_, S, T>, y: VectorMut<'_, S, T>) -> Result<bool> {
        self.inner.apply_moduli(x.erased(), y.erased())
    }

    fn as_diagonal(&self) -> Option<VectorRef<'_, S, T>> {
        self.inner.as_diagonal().map(|diagonal| diagonal.retyped(&self.space))
    }

    fn is_linear(&self) -> bool {
        self.inner.is_linear()
    }

    fn may_run_ahead(&self) -> bool {
        self.inner.may_run_ahead()
    }
}

impl<S: Space, T: Scalar, I: Index> Preconditioner<S, T, I> for TypedPreconditioner<S, T, I> {
    fn refresh(&mut self, a: CrsRef<'_, S, T, I>) -> Result<()> {
        self.inner.refresh(a.erased())
    }
}

impl<S, T: Scalar, I: Index> fmt::Debug for TypedPreconditioner<S, T, I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.inner.fmt(f)
    }
}
