//! Products with dense matrices.

use krylith_core::backend::vendor::narrow;
use krylith_core::backend::{CrsArgs, Dense, DenseMut, Outcome, Refusal, Spmm};
use krylith_core::{Index, Op, Scalar};

use super::api::{GENERAL, layout_code};
use super::{Sparse, typed};

/// The columns, and the leading dimensions of `X` and `Y`.
pub(super) fn sizes<T: Scalar, I: Index>(x: Dense<'_, T>, y: Dense<'_, T>) -> Outcome<[I; 3]> {
    let sizes = [x.shape().1, x.stride(), y.stride()];
    if size_of::<I>() == 4 {
        // It finds each element by an offset of that width.
        let reach =
            |a: Dense<'_, T>| (a.shape().0 * a.strides().row).max(a.shape().1 * a.strides().col);
        narrow([reach(x), reach(y)])?;
    }
    Ok(sizes.map(I::from_usize))
}

impl<T: Scalar> Spmm<T> for Sparse<T> {
    fn spmm(
        &self,
        alpha: T,
        (op, a): (Op, CrsArgs<'_, T>),
        x: Dense<'_, T>,
        beta: T,
        mut y: DenseMut<'_, T>,
    ) -> Outcome<()> {
        if x.layout() != y.shared().layout() {
            return Err(Refusal::Absent("it needs X and Y in one layout"));
        }
        let operation = self.operation(op, a)?;
        let layout = layout_code(x.layout());
        let output = y.as_mut_ptr();
        typed!(self, a, |routines, _| {
            let [width, ldx, ldy] = sizes(x, y.shared())?;
            // SAFETY: the matrix's arrays are alive during the call, and the others fit it.
            let mm = |a| unsafe {
                (routines.mm)(
                    operation,
                    alpha,
                    a,
                    GENERAL,
                    layout,
                    x.as_ptr(),
                    width,
                    ldx,
                    beta,
                    output,
                    ldy,
                )
            };
            Ok(self.in_place(a, |matrix| routines.call("mm", || mm(matrix.handle)))?)
        })
    }
}
