//! `Aᵀ·x` straight from CSR.

use krylith_core::backend::{Disjoint, ThreadTeam, Work};
use krylith_core::summation::compensated;
use krylith_core::{Index, Scalar};

use super::output::Coefficients;
use crate::kernels::by_columns::{Owners, for_owned};
use crate::kernels::crs::Crs;
use crate::simd::prefetch_stream;

/// `y = α·Aᵀ·x + β·y`, or the same with `Aᴴ`. If it `COMPENSATES`, `rests` is as long as `y`, and
/// is overwritten.
pub(super) fn multiply<T: Scalar, I: Index, const COMPENSATES: bool>(
    team: &dyn ThreadTeam,
    a: Crs<'_, T, I>,
    conjugate: bool,
    x: &[T],
    Coefficients { alpha, beta }: Coefficients<T>,
    [y, rests]: [&mut [T]; 2],
) {
    let rests = Disjoint::new(rests);
    Owners::new(team, &a).run(team, Work(a.nnz()), y, |owned, y| {
        // SAFETY: the owners' columns do not overlap.
        let rests = if COMPENSATES { unsafe { rests.slice(owned.clone()) } } else { &mut [] };
        rests.fill(T::ZERO);
        if beta == T::ZERO {
            y.fill(T::ZERO);
        } else if beta != T::ONE {
            y.iter_mut().for_each(|y| *y *= beta);
        }
        for_owned(&a, &owned, |row, entries| {
            let x = alpha * x[row];
            let values = &a.values[entries.clone()];
            prefetch_stream(values.as_ptr(), 24);
            for (column, &value) in a.columns[entries].iter().zip(values) {
                let value = if T::IS_COMPLEX && conjugate { value.conj() } else { value };
                let place = column.to_usize() - owned.start;
                // SAFETY: the row is sorted, so these entries' columns lie in `owned`, as `y` does.
                let y = unsafe { y.get_unchecked_mut(place) };
                if COMPENSATES {
                    (*y, rests[place]) = compensated(*y, rests[place] + value * x);
                } else {
                    *y += value * x;
                }
            }
        });
    });
}
