//! The operators of a cycle that works on equilibrated rows, so that the residual which it
//! estimates is `D·r`.

use std::cell::RefCell;

use krylith_core::algorithm::DynSpace;
use krylith_core::{
    AsVector, AsVectorMut, Operator, Result, Scalar, Vector, VectorMut, VectorRef, bail, blas1,
};

use crate::Method;
use crate::krylov::Choice;

/// On which sides of an operator a diagonal matrix stands.
#[derive(Clone, Copy)]
enum Sides {
    Left,
    Right,
    Both,
}

/// An operator times a diagonal matrix. An absent operator is the identity.
pub(super) struct Scaled<'a, T> {
    inner: Option<&'a dyn Operator<DynSpace, T>>,
    diagonal: &'a Vector<DynSpace, T>,
    sides: Sides,
    /// A vector like the diagonal.
    between: &'a RefCell<&'a mut Vector<DynSpace, T>>,
}

/// The matrix and the preconditioner of the equilibrated system, from the diagonals of `D` and of
/// `D⁻¹`. The second is `None` where the preconditioner stays as it is.
///
/// A given preconditioner is scaled back, so the preconditioned matrix keeps its eigenvalues.
/// Without one, `D` itself takes that place, except in the stationary methods, whose coefficients
/// are meant for `A`. A method for Hermitian matrices solves `D·A·D·y = D·r`, and its correction is
/// `D·y`.
pub(super) fn operators<'a, T: Scalar>(
    method: Choice<'_, T>,
    a: &'a dyn Operator<DynSpace, T>,
    preconditioner: Option<&'a dyn Operator<DynSpace, T>>,
    [weights, norms]: [&'a Vector<DynSpace, T>; 2],
    between: &'a RefCell<&'a mut Vector<DynSpace, T>>,
) -> (Scaled<'a, T>, Option<Scaled<'a, T>>) {
    let matrix = |sides| Scaled { inner: Some(a), diagonal: weights, sides, between };
    let inverse = |sides| Some(Scaled { inner: preconditioner, diagonal: norms, sides, between });
    match method {
        _ if method.needs_hermitian() => (matrix(Sides::Both), inverse(Sides::Both)),
        Choice::BuiltIn(Method::Chebyshev | Method::Richardson) => {
            (matrix(Sides::Left), inverse(Sides::Right))
        }
        Choice::BuiltIn(Method::Lsmr) => (matrix(Sides::Left), None),
        _ => (matrix(Sides::Left), preconditioner.and(inverse(Sides::Right))),
    }
}

impl<T: Scalar> Operator<DynSpace, T> for Scaled<'_, T> {
    fn shape(&self) -> (usize, usize) {
        self.inner.map_or((self.diagonal.len(), self.diagonal.len()), Operator::shape)
    }

    fn apply(
        &self,
        x: VectorRef<'_, DynSpace, T>,
        mut y: VectorMut<'_, DynSpace, T>,
    ) -> Result<()> {
        let Some(inner) = self.inner else { return blas1::multiply(self.diagonal, &x, &mut y) };
        let between = &mut **self.between.borrow_mut();
        match self.sides {
            Sides::Left => inner.apply(x, between.view_mut())?,
            Sides::Right => {
                blas1::multiply(self.diagonal, &x, between)?;
                return inner.apply(between.view(), y);
            }
            Sides::Both => {
                blas1::multiply(self.diagonal, &x, &mut y)?;
                inner.apply(y.view(), between.view_mut())?;
            }
        }
        blas1::multiply(self.diagonal, between, &mut y)
    }

    fn apply_adjoint(
        &self,
        x: VectorRef<'_, DynSpace, T>,
        y: VectorMut<'_, DynSpace, T>,
    ) -> Result<()> {
        let (Some(inner), Sides::Left) = (self.inner, self.sides) else {
            bail!(Unsupported, "only a matrix with scaled rows has an adjoint");
        };
        let between = &mut **self.between.borrow_mut();
        blas1::multiply(self.diagonal, &x, between)?;
        inner.apply_adjoint(between.view(), y)
    }

    fn is_linear(&self) -> bool {
        self.inner.is_none_or(Operator::is_linear)
    }
}
