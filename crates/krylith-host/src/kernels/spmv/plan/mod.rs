//! Planned products: a copy of `op(A)` in layouts that move fewer bytes than CSR and fill
//! registers.
//!
//! The rows are cut into chunks, by the matrix alone, and each chunk takes the layout that suits
//! it: a [`stencil`] for the rows that repeat one pattern, and [`sliced`] storage for the others. A
//! matrix with a few very popular columns is [`renumbered`](renumbering) first.

mod blocks;
mod chunk;
mod column;
mod packed;
mod padding;
mod renumbering;
mod sliced;
mod stencil;

use krylith_core::backend::{CrsArgs, Outcome, PlannedSpmv, Refusal, Span, SpanMut, Spmv};
use krylith_core::{Op, Result};
use pulp::Simd;

use self::packed::{Geometry, Packed};
use super::output::Coefficients;
use crate::kernels::Native;
use crate::kernels::by_columns::Transpose;
use crate::kernels::crs::with_crs;
use crate::simd::{Lanes, Pack};

pub(super) struct Plan<A, T> {
    native: Native<A>,
    op: Op,
    /// `None` where a copy would be too large, and products run in place.
    packed: Option<Packed<T>>,
}

impl<A: Simd, T: Lanes> Plan<A, T> {
    pub(super) fn new(native: Native<A>, op: Op, a: CrsArgs<'_, T>) -> Outcome<Self> {
        let mut plan = Self { native, op, packed: None };
        plan.pack(a)?;
        Ok(plan)
    }

    fn pack(&mut self, a: CrsArgs<'_, T>) -> Outcome<()> {
        let team = &*self.native.team;
        let old = self.packed.take();
        self.packed = with_crs!(a => {
            let matrix_bytes = size_of_val(a.offsets) + size_of_val(a.columns) + size_of_val(a.values);
            let geometry = Geometry {
                lanes: Pack::<A, T>::LANES,
                conjugate: self.op.conjugates(),
                max_bytes: (matrix_bytes + matrix_bytes / 4).max(SMALL_PLAN_BYTES),
            };
            if !self.op.transposes() {
                Packed::renew(old, team, a, geometry)?
            } else if a.cols <= 4 * a.nnz() {
                Packed::renew(old, team, Transpose::of(team, a)?.view(), geometry)?
            } else {
                // The transpose would be nearly all offsets, and larger than the matrix.
                None
            }
        });
        Ok(())
    }
}

/// A plan this small is allowed whatever the size of its matrix.
const SMALL_PLAN_BYTES: usize = 64 << 10;

impl<A: Simd, T: Lanes> PlannedSpmv<T> for Plan<A, T> {
    fn apply(
        &self,
        alpha: T,
        a: CrsArgs<'_, T>,
        x: Span<'_, T>,
        beta: T,
        y: SpanMut<'_, T>,
    ) -> Outcome<()> {
        let Some(packed) = &self.packed else {
            return self.native.spmv(alpha, (self.op, a), x, beta, y);
        };
        Ok(packed.multiply(&self.native, x.host()?, Coefficients { alpha, beta }, y.host()?)?)
    }

    fn apply_dot(&self, _: CrsArgs<'_, T>, x: Span<'_, T>, y: SpanMut<'_, T>) -> Outcome<T> {
        let packed = self.packed.as_ref().ok_or(Refusal::Declined("the plan works in place"))?;
        Ok(packed.multiply_dot(&self.native, x.host()?, y.host()?)?)
    }

    fn refresh(&mut self, a: CrsArgs<'_, T>) -> Result<()> {
        // Were the matrix declined, the plan would be left working in place, which is still right.
        self.pack(a).or_else(|refusal| refusal.or_try(|| Ok(())))
    }

    fn bytes(&self) -> usize {
        self.packed.as_ref().map_or(0, Packed::bytes)
    }

    fn layout(&self) -> String {
        self.packed.as_ref().map_or_else(|| "CRS in place".into(), Packed::describe)
    }
}
