//! Sparse matrix times vector.

mod in_place;
mod plan;
mod strips;

use krylith_core::backend::{CrsArgs, Indices, Outcome, PlannedSpmv, Span, SpanMut, Spmv};
use krylith_core::{Op, Scalar, device_struct};

use self::in_place::Split;
pub(super) use self::in_place::{ENTRIES_IN_FLIGHT, ITEMS_PER_THREAD};
pub(super) use self::strips::{PackingKernels, StripKernels};
use super::crs::with_indices;
use super::form::Form;
use super::{Native, Scratch};

device_struct! {
    /// The operands of `y = α·A·x + β·y`, which is left undone while the device scalars' flag is
    /// raised.
    pub(super) struct Product<'a, T: Scalar> {
        device_scalars: Span<'a, T>,
        alpha: T,
        x: Span<'a, T>,
        beta: T,
        y: SpanMut<'a, T>,
    }
}

device_struct! {
    /// Where `xᴴy` goes. `result` is empty if it is not wanted.
    pub(super) struct Dot<'a, T: Scalar> {
        scratch: Scratch<'a>,
        result: SpanMut<'a, T>,
    }
}

impl<T: Scalar> Product<'_, T> {
    fn reborrow(&mut self) -> Product<'_, T> {
        Product { y: self.y.reborrow(), ..*self }
    }
}

impl Native {
    /// The blocks for a product that has work for `threads` threads, and the place for its `dot`.
    fn product_grid<'a, T: Scalar>(
        &'a self,
        threads: usize,
        dot: Option<SpanMut<'a, T>>,
    ) -> (usize, Dot<'a, T>) {
        let blocks =
            if dot.is_some() { self.reducing_blocks(threads) } else { self.blocks(threads) };
        (blocks, Dot { scratch: self.scratch(), result: dot.unwrap_or_else(SpanMut::empty) })
    }
}

impl<T: Scalar> Spmv<T> for Native {
    fn spmv(
        &self,
        alpha: T,
        (op, a): (Op, CrsArgs<'_, T>),
        x: Span<'_, T>,
        beta: T,
        y: SpanMut<'_, T>,
    ) -> Outcome<()> {
        let product = Product { device_scalars: Span::empty(), alpha, x, beta, y };
        Ok(with_indices!(a.indices(), |offsets, columns| {
            let form = Form::noted(self, op, a, (offsets, columns))?;
            let crs = form.of(a, (offsets, columns));
            Split::new(self, crs, form.longest_row(a))?.multiply(self, crs, product, None)
        })?)
    }

    fn plan(&self, op: Op, a: CrsArgs<'_, T>) -> Outcome<Box<dyn PlannedSpmv<T>>> {
        Ok(with_indices!(a.indices(), |offsets, columns| plan::new(
            self,
            op,
            a,
            (offsets, columns)
        ))?)
    }
}
