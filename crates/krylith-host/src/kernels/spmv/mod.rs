//! Sparse matrix times vector.

mod in_place;
mod output;
mod plan;
mod transposed;

use krylith_core::Op;
use krylith_core::backend::{CrsArgs, Outcome, PlannedSpmv, Span, SpanMut, Spmv};
use pulp::Simd;

use self::output::Coefficients;
use super::Native;
use super::crs::with_crs;
use crate::simd::Lanes;

impl<A: Simd, T: Lanes> Spmv<T> for Native<A> {
    fn spmv(
        &self,
        alpha: T,
        (op, a): (Op, CrsArgs<'_, T>),
        x: Span<'_, T>,
        beta: T,
        y: SpanMut<'_, T>,
    ) -> Outcome<()> {
        let (x, y, coefficients) = (x.host()?, y.host()?, Coefficients { alpha, beta });
        let conjugate = T::IS_COMPLEX && op.conjugates();
        with_crs!(a => if op.transposes() {
            transposed::multiply(&*self.team, a, conjugate, x, coefficients, y);
        } else {
            self.multiply_in_place(a, conjugate, x, coefficients, y);
        });
        Ok(())
    }

    fn plan(&self, op: Op, a: CrsArgs<'_, T>) -> Outcome<Box<dyn PlannedSpmv<T>>> {
        Ok(Box::new(plan::Plan::new(self.clone(), op, a)?))
    }
}
