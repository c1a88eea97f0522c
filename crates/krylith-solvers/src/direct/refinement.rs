//! Iterative refinement by a fixed number of steps. A solve is then a linear map, and a GPU is not
//! awaited.

use krylith_core::algorithm::{DynSpace, Form};
use krylith_core::kernel::parallel_for;
use krylith_core::{
    AsVectorMut, CrsMatrix, CrsRef, Index, Op, Result, Scalar, Vector, VectorMut, blas1, kernel,
    spmv,
};

/// Applies the factors' inverse to packed columns, or its transpose if it is given `true`.
pub(super) type Substitute<'a, T> =
    &'a mut dyn FnMut(bool, VectorMut<'_, DynSpace, T>) -> Result<()>;

/// Elements that are kept between calls, and grow as those need.
pub(super) struct Room<T>(Vector<DynSpace, T>);

impl<T: Scalar> Room<T> {
    pub(super) fn new(space: &DynSpace) -> Result<Self> {
        Vector::zeros(space, 0).map(Self)
    }

    /// They may hold anything.
    pub(super) fn take(&mut self, len: usize) -> Result<VectorMut<'_, DynSpace, T>> {
        if self.0.len() < len {
            self.0 = Vector::zeros(self.0.space(), len)?;
        }
        self.0.slice_mut(..len)
    }
}

pub(super) struct Refinement<T, I> {
    pub(super) steps: usize,
    /// A copy of the matrix, which is current if there are steps.
    matrix: Option<CrsMatrix<DynSpace, T, I>>,
    pub(super) room: Room<T>,
}

#[kernel]
fn conjugate_element<T: Scalar>(_: usize, x: &mut T) {
    *x = x.conj();
}

impl<T: Scalar, I: Index> Refinement<T, I> {
    pub(super) fn new(space: &DynSpace) -> Result<Self> {
        Ok(Self { steps: 0, matrix: None, room: Room::new(space)? })
    }

    pub(super) fn matrix(&self) -> Option<&CrsMatrix<DynSpace, T, I>> {
        self.matrix.as_ref()
    }

    /// Takes the steps that a trial has found for the factors of `a`, and returns whether it found
    /// any number that serves.
    pub(super) fn adopt(
        &mut self,
        steps: Option<usize>,
        a: CrsRef<'_, DynSpace, T, I>,
    ) -> Result<bool> {
        self.steps = steps.unwrap_or(0);
        match &mut self.matrix {
            _ if self.steps == 0 => {}
            Some(kept) => kept.values_mut().copy_from(&a.values())?,
            None => self.matrix = Some(a.try_clone()?),
        }
        Ok(steps.is_some())
    }

    /// Applies `op(A)⁻¹` to each of the columns that `x` holds one after another.
    pub(super) fn solve(
        &mut self,
        (form, op): (Form, Op),
        steps: usize,
        mut x: VectorMut<'_, DynSpace, T>,
        substitute: Substitute<'_, T>,
    ) -> Result<()> {
        let is_conjugated = matches!(op, Op::Conjugate | Op::Adjoint);
        let (transposes, conjugates) = match form {
            Form::General => (op.transposes(), is_conjugated),
            Form::Symmetric => (false, is_conjugated),
            Form::Definite | Form::Hermitian => (false, is_conjugated != op.transposes()),
        };
        let (space, len) = (self.room.0.space().clone(), x.len());
        let conjugate = |x: VectorMut<'_, DynSpace, T>| match T::IS_COMPLEX && conjugates {
            true => parallel_for(&space, len, conjugate_element(x).label("conjugate")),
            false => Ok(()),
        };
        conjugate(x.view_mut())?;
        let Some(a) = self.matrix.as_ref().filter(|_| steps > 0) else {
            substitute(transposes, x.view_mut())?;
            return conjugate(x);
        };
        let (op, n) = (if transposes { Op::Transpose } else { Op::Plain }, a.rows());
        let (mut b, mut r) = self.room.take(2 * len)?.split_at(len)?;
        b.copy_from(&x)?;
        substitute(transposes, x.view_mut())?;
        for _ in 0..steps {
            r.copy_from(&b)?;
            for column in (0..len).step_by(n).map(|first| first..first + n) {
                spmv(-T::ONE, op, a, &x.slice(column.clone())?, T::ONE, &mut r.slice_mut(column)?)?;
            }
            substitute(transposes, r.view_mut())?;
            blas1::axpy(T::ONE, &r, &mut x)?;
        }
        conjugate(x)
    }
}
