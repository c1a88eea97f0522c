//! Preconditioning on the left, which a method sees as another matrix and no preconditioner.

use std::cell::RefCell;

use krylith_core::algorithm::DynSpace;
use krylith_core::{
    AsVector, AsVectorMut, Operator, Real, Result, Scalar, Vector, VectorMut, VectorRef, blas1,
};

/// `M⁻¹·A`.
pub(super) struct OnTheLeft<'a, T> {
    a: &'a dyn Operator<DynSpace, T>,
    preconditioner: &'a dyn Operator<DynSpace, T>,
    between: RefCell<&'a mut Vector<DynSpace, T>>,
}

impl<'a, T: Scalar> OnTheLeft<'a, T> {
    pub(super) fn new(
        a: &'a dyn Operator<DynSpace, T>,
        preconditioner: &'a dyn Operator<DynSpace, T>,
        between: &'a mut Vector<DynSpace, T>,
    ) -> Self {
        Self { a, preconditioner, between: RefCell::new(between) }
    }

    /// Sets `r = M⁻¹·r`, and returns its norm.
    pub(super) fn precondition(&self, r: &mut Vector<DynSpace, T>) -> Result<f64> {
        let between = &mut **self.between.borrow_mut();
        blas1::copy(r, between)?;
        self.preconditioner.apply(between.view(), r.view_mut())?;
        Ok(blas1::norm2(r)?.to_f64())
    }
}

impl<T: Scalar> Operator<DynSpace, T> for OnTheLeft<'_, T> {
    fn shape(&self) -> (usize, usize) {
        self.a.shape()
    }

    fn apply(&self, x: VectorRef<'_, DynSpace, T>, y: VectorMut<'_, DynSpace, T>) -> Result<()> {
        let between = &mut **self.between.borrow_mut();
        self.a.apply(x, between.view_mut())?;
        self.preconditioner.apply(between.view(), y)
    }
}
