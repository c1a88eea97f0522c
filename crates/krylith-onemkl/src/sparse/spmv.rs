//! Products with a vector.

use std::ffi::c_int;
use std::marker::PhantomData;
use std::sync::Mutex;

use krylith_core::backend::{CrsArgs, Outcome, PlannedSpmv, Span, SpanMut, Spmv};
use krylith_core::{ErrorKind, Op, Result, Scalar};

use super::api::{GENERAL, Matrix};
use super::{Sparse, lock, typed};

/// What a graph keeps for its unplanned products: the last handle, and the address of its values.
struct Kept<T>(Mutex<Option<(usize, Matrix)>>, PhantomData<T>);

impl<T: Scalar> Sparse<T> {
    /// Calls `work` with a handle on `a` that is not optimised, and so holds no values, only their
    /// address.
    pub(super) fn in_place(
        &self,
        a: CrsArgs<'_, T>,
        work: impl FnOnce(&Matrix) -> Result<()>,
    ) -> Result<()> {
        let kept = a.note_or(|| Ok(Kept::<T>(Mutex::default(), PhantomData)))?;
        let values = a.values().as_ptr().addr();
        // Taken out, so that other threads with this graph make their own and do not wait.
        let last = lock(&kept.0).take();
        let matrix = match last {
            Some((address, matrix)) if address == values => matrix,
            _ => typed!(self, a, |routines, a| routines.matrix(a))?,
        };
        work(&matrix)?;
        *lock(&kept.0) = Some((values, matrix));
        Ok(())
    }

    /// Whether `x` surely has no NaN and no infinity.
    fn is_finite(&self, x: Span<'_, T>) -> bool {
        // SAFETY: the span is on the host.
        self.wide.mkl.threaded(|| unsafe { (self.asum)(x.len() as i64, x.as_ptr(), 1) }).is_finite()
    }

    fn multiply(
        &self,
        (operation, a, matrix): (c_int, CrsArgs<'_, T>, &Matrix),
        (alpha, x): (T, Span<'_, T>),
        (beta, mut y): (T, SpanMut<'_, T>),
    ) -> Result<()> {
        let mv = typed!(self, a, |routines, _| routines.mv);
        // SAFETY: the matrix's arrays are alive during the call, and the vectors fit it.
        self.wide.call("mv", || unsafe {
            mv(operation, alpha, matrix.handle, GENERAL, x.as_ptr(), beta, y.as_mut_ptr())
        })
    }
}

impl<T: Scalar> Spmv<T> for Sparse<T> {
    fn spmv(
        &self,
        alpha: T,
        (op, a): (Op, CrsArgs<'_, T>),
        x: Span<'_, T>,
        beta: T,
        y: SpanMut<'_, T>,
    ) -> Outcome<()> {
        let operation = self.operation(op, a)?;
        Ok(self
            .in_place(a, |matrix| self.multiply((operation, a, matrix), (alpha, x), (beta, y)))?)
    }

    fn plan(&self, op: Op, a: CrsArgs<'_, T>) -> Outcome<Box<dyn PlannedSpmv<T>>> {
        let operation = self.operation(op, a)?;
        let tuned = Mutex::default();
        let mut plan = Plan { sparse: self.clone(), op, operation, tuned };
        plan.refresh(a)?;
        Ok(Box::new(plan))
    }
}

struct Plan<T: Scalar> {
    sparse: Sparse<T>,
    op: Op,
    operation: c_int,
    /// Empty if the matrix is, or if there was no memory to optimise it.
    tuned: Mutex<Option<Matrix>>,
}

impl<T: Scalar> PlannedSpmv<T> for Plan<T> {
    fn apply(
        &self,
        alpha: T,
        a: CrsArgs<'_, T>,
        x: Span<'_, T>,
        beta: T,
        y: SpanMut<'_, T>,
    ) -> Outcome<()> {
        // Optimised layouts are padded with zeros, through which a NaN or an infinity in `x` would
        // reach rows that do not use it.
        match lock(&self.tuned).as_ref().filter(|_| self.sparse.is_finite(x)) {
            Some(matrix) => {
                Ok(self.sparse.multiply((self.operation, a, matrix), (alpha, x), (beta, y))?)
            }
            None => self.sparse.spmv(alpha, (self.op, a), x, beta, y),
        }
    }

    fn refresh(&mut self, a: CrsArgs<'_, T>) -> Result<()> {
        let mut tuned = lock(&self.tuned);
        *tuned = None;
        if !a.values().is_empty() {
            match typed!(self.sparse, a, |routines, a| routines.tuned(a, self.operation, GENERAL)) {
                Err(error) if error.kind() == ErrorKind::OutOfMemory => {}
                matrix => *tuned = Some(matrix?),
            }
        }
        Ok(())
    }

    fn bytes(&self) -> usize {
        0
    }

    fn layout(&self) -> String {
        if lock(&self.tuned).is_some() {
            "optimised by oneMKL, which does not say how"
        } else {
            "in place"
        }
        .into()
    }
}
