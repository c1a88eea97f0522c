//! Planned products: in the compact layout where that pays, and otherwise in place with the split
//! kept.

use krylith_core::backend::{CrsArgs, Outcome, PlannedSpmv, RelaxationArgs, Span, SpanMut};
use krylith_core::{Index, Op, Result, Scalar};

use super::Product;
use super::in_place::Split;
use super::strips::Strips;
use crate::native::Native;
use crate::native::blas1::with_results;
use crate::native::form::{Arrays, Form};

struct Plan<T, I> {
    native: Native,
    op: Op,
    layout: Layout<T, I>,
}

enum Layout<T, I> {
    Strips(Strips<T>),
    InPlace(Form<I>, Split<I>),
}

pub(super) fn new<T: Scalar, I: Index>(
    native: &Native,
    op: Op,
    a: CrsArgs<'_, T>,
    arrays: Arrays<'_, I>,
) -> Result<Box<dyn PlannedSpmv<T>>> {
    let form = Form::private(native, op, a, arrays)?;
    let crs = form.of(a, arrays);
    let longest_row = form.longest_row(a);
    let layout = match Strips::new(native, crs, op.shape(a.shape()).1, longest_row)? {
        Some(strips) => Layout::Strips(strips),
        None => {
            let split = Split::new(native, crs, longest_row)?;
            Layout::InPlace(form, split)
        }
    };
    Ok(Box::new(Plan { native: native.clone(), op, layout }))
}

impl<T: Scalar, I: Index> Plan<T, I> {
    fn arrays(a: CrsArgs<'_, T>) -> Arrays<'_, I> {
        a.indices().typed().expect("every call gets the graph that was planned")
    }

    fn multiply(
        &self,
        a: CrsArgs<'_, T>,
        product: Product<'_, T>,
        dot: Option<SpanMut<'_, T>>,
    ) -> Result<()> {
        match &self.layout {
            Layout::Strips(strips) => strips.multiply(&self.native, product, dot),
            Layout::InPlace(form, split) => {
                split.multiply(&self.native, form.of(a, Self::arrays(a)), product, dot)
            }
        }
    }
}

impl<T: Scalar, I: Index> PlannedSpmv<T> for Plan<T, I> {
    fn apply(
        &self,
        alpha: T,
        a: CrsArgs<'_, T>,
        x: Span<'_, T>,
        beta: T,
        y: SpanMut<'_, T>,
    ) -> Outcome<()> {
        Ok(self.multiply(a, Product::new(alpha, x, beta, y), None)?)
    }

    fn apply_dot(&self, a: CrsArgs<'_, T>, x: Span<'_, T>, y: SpanMut<'_, T>) -> Outcome<T> {
        let product = Product::new(T::ONE, x, T::ZERO, y);
        // SAFETY: every layout stores the dot product that it is asked for.
        Ok(unsafe { self.native.fetch_one(|dot| self.multiply(a, product, Some(dot))) }?)
    }

    fn apply_deferred(
        &self,
        device_scalars: SpanMut<'_, T>,
        a: CrsArgs<'_, T>,
        x: Span<'_, T>,
        y: SpanMut<'_, T>,
        dot: Option<usize>,
    ) -> Outcome<()> {
        let product = Product {
            device_scalars: device_scalars.shared(),
            ..Product::new(T::ONE, x, T::ZERO, y)
        };
        Ok(self.multiply(a, product, dot.map(|slot| with_results(&device_scalars, slot, 1).1))?)
    }

    fn relax(
        &self,
        a: CrsArgs<'_, T>,
        step: RelaxationArgs<'_, T>,
        x: Span<'_, T>,
        y: SpanMut<'_, T>,
    ) -> Outcome<()> {
        Ok(self.multiply(a, Product::relaxing(step, x, y), None)?)
    }

    fn refresh(&mut self, a: CrsArgs<'_, T>) -> Result<()> {
        let Layout::Strips(strips) = &mut self.layout else { return Ok(()) };
        let form = Form::private(&self.native, self.op, a, Self::arrays(a))?;
        strips.refresh(&self.native, form.of(a, Self::arrays(a)))
    }

    fn bytes(&self) -> usize {
        match &self.layout {
            Layout::Strips(strips) => strips.bytes(),
            Layout::InPlace(form, split) => form.bytes() + split.bytes(),
        }
    }

    fn layout(&self) -> String {
        match &self.layout {
            Layout::Strips(strips) => strips.to_string(),
            Layout::InPlace(_, split) => split.to_string(),
        }
    }
}
