//! Sparse matrix times vector.

mod in_place;
mod plan;
mod strips;

use std::marker::PhantomData;

use krylith_core::backend::{
    CrsArgs, Indices, Outcome, PlannedSpmv, RelaxationArgs, Span, SpanMut, Spmv,
};
use krylith_core::{Op, Result, Scalar, device_struct};

use self::in_place::Split;
pub(super) use self::in_place::{ENTRIES_IN_FLIGHT, ITEMS_PER_THREAD};
pub(super) use self::strips::{PackingKernels, StripKernels};
use super::crs::with_indices;
use super::form::Form;
use super::{Native, Scratch};

device_struct! {
    /// The operands of `y = α·A·x + β·y`, which is left undone while the device scalars' flag is
    /// raised. If there is a `b`, it is `y = α·W·(A·x − b) + γ·x + β·y`.
    pub(super) struct Product<'a, T: Scalar> {
        device_scalars: Span<'a, T>,
        alpha: T,
        x: Span<'a, T>,
        beta: T,
        y: SpanMut<'a, T>,
        b: Span<'a, T>,
        /// The diagonal of `W`, or empty for the identity.
        weights: Span<'a, T>,
        gamma: T,
    }
}

device_struct! {
    /// Where `xᴴy` goes. `result` is empty if it is not wanted.
    pub(super) struct Dot<'a, T: Scalar> {
        scratch: Scratch<'a>,
        result: SpanMut<'a, T>,
    }
}

impl<'a, T: Scalar> Product<'a, T> {
    fn new(alpha: T, x: Span<'a, T>, beta: T, y: SpanMut<'a, T>) -> Self {
        let none = Span::empty();
        Self { device_scalars: none, alpha, x, beta, y, b: none, weights: none, gamma: T::ZERO }
    }

    fn relaxing(step: RelaxationArgs<'a, T>, x: Span<'a, T>, y: SpanMut<'a, T>) -> Self {
        let RelaxationArgs { alpha, weights, b, gamma, beta } = step;
        Self { b, weights, gamma, ..Self::new(-alpha, x, beta, y) }
    }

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

    /// A product with no plan. The graph keeps the split of its own rows, for the next one.
    fn multiply_in_place<T: Scalar>(
        &self,
        op: Op,
        a: CrsArgs<'_, T>,
        product: Product<'_, T>,
    ) -> Result<()> {
        /// The split depends on the scalar type too.
        struct Noted<T, I>(Split<I>, PhantomData<T>);
        with_indices!(a.indices(), |offsets, columns| {
            let form = Form::noted(self, op, a, (offsets, columns))?;
            let crs = form.of(a, (offsets, columns));
            let split = || Split::new(self, crs, form.longest_row(a));
            if op.transposes() {
                return split()?.multiply(self, crs, product, None);
            }
            let noted = a.note_or(|| Ok(Noted(split()?, PhantomData::<T>)))?;
            noted.0.multiply(self, crs, product, None)
        })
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
        Ok(self.multiply_in_place(op, a, Product::new(alpha, x, beta, y))?)
    }

    fn relax(
        &self,
        a: CrsArgs<'_, T>,
        step: RelaxationArgs<'_, T>,
        x: Span<'_, T>,
        y: SpanMut<'_, T>,
    ) -> Outcome<()> {
        Ok(self.multiply_in_place(Op::Plain, a, Product::relaxing(step, x, y))?)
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
