//! Judging the result of a user's own method.

use crate::communicator::sharing_failure;
use crate::equilibration::Equilibration;
use crate::{
    AsVector, AsVectorMut, Operator, Real, Reason, Report, Result, Scalar, Space, VectorRef, blas1,
};

impl Report {
    /// Ends a method of your own as the built-in ones end. It has converged if the true `‖b − A·x‖`
    /// is at most `rtol·‖b‖`, and for a stored matrix the same holds with the rows equilibrated.
    /// Otherwise the error carries the report, whose reason is [`Stagnation`](Reason::Stagnation)
    /// if the method took itself to have succeeded.
    pub fn verify<S: Space, T: Scalar>(
        mut self,
        rtol: f64,
        a: &(impl Operator<S, T> + ?Sized),
        b: &impl AsVector<S, T>,
        x: &impl AsVector<S, T>,
    ) -> Result<Self> {
        let (b, x) = (b.view(), x.view());
        let ranks = b.communicator().map(|ranks| &**ranks);
        self.reason = sharing_failure(ranks, || self.judge(rtol, &a, b, x))?;
        self.into_result()
    }

    /// Fills in the measures of `x`, and returns the reason that they support.
    fn judge<S: Space, T: Scalar>(
        &mut self,
        rtol: f64,
        a: &dyn Operator<S, T>,
        b: VectorRef<'_, S, T>,
        x: VectorRef<'_, S, T>,
    ) -> Result<Reason> {
        let mut r = b.zeros_like()?;
        a.apply(x, r.view_mut())?;
        blas1::axpby(T::ONE, &b, -T::ONE, &mut r)?;
        (self.residual, self.rhs_norm) = (blas1::norm2(&r)?.to_f64(), blas1::norm2(&b)?.to_f64());
        if !self.residual.is_finite() {
            return Ok(Reason::NotFinite);
        }
        let mut is_small = self.residual <= rtol * self.rhs_norm;
        let room = &mut b.zeros_like()?;
        if let Some(rows) = Equilibration::new(a, [&mut x.zeros_like()?, room], None)? {
            is_small &= !rows.is_needed() || rows.norm(&r, room)? <= rtol * rows.norm(&b, room)?;
            let rounding = rows.rounding(a, [b, x, r.view()], room)?;
            self.backward_error = Some(rounding.backward_error);
            if is_small && rounding.swamps_rhs::<T::Real>() {
                return Ok(Reason::IllConditioned);
            }
        }
        Ok(match self.reason {
            _ if is_small => Reason::Converged,
            claimed if claimed.is_success() => Reason::Stagnation,
            failure => failure,
        })
    }
}
