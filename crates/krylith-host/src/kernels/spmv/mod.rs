//! Sparse matrix times vector.

mod in_place;
mod output;
mod plan;
mod transposed;

use krylith_core::Op;
use krylith_core::backend::{CrsArgs, Outcome, PlannedSpmv, Span, SpanMut, Spmv};
use krylith_core::summation::longest_run;
use pulp::Simd;

use self::output::Coefficients;
use super::Native;
use super::crs::with_crs;
use super::long_columns::LongColumns;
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
        let (x, y) = (x.host()?, y.host()?);
        let coefficients = Coefficients { alpha, beta };
        let conjugate = T::IS_COMPLEX && op.conjugates();
        let team = &*self.team;
        let has_long_rows = a.longest_row() > longest_run::<T>();
        let long = if op.transposes() { LongColumns::of(team, a)? } else { None };
        with_crs!(a => if let Some(long) = long.filter(|_| T::IS_SINGLE) {
            long.with_rests(y.len(), |rests| {
                transposed::multiply::<T, _, true>(team, a, conjugate, x, coefficients, [y, rests])
            })?;
        } else if op.transposes() {
            transposed::multiply::<T, _, false>(team, a, conjugate, x, coefficients, [y, &mut []]);
        } else if T::IS_SINGLE && has_long_rows {
            self.multiply_in_place::<T, _, true>(a, conjugate, x, coefficients, y);
        } else {
            self.multiply_in_place::<T, _, false>(a, conjugate, x, coefficients, y);
        });
        Ok(())
    }

    fn plan(&self, op: Op, a: CrsArgs<'_, T>) -> Outcome<Box<dyn PlannedSpmv<T>>> {
        Ok(Box::new(plan::Plan::new(self.clone(), op, a)?))
    }
}
