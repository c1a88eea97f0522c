//! Vector arithmetic whose scalars stay on the device, so that the host need not wait for them.

use std::fmt;

use crate::backend::{Coefficient, DeferredBlas1, NativeOnly, Outcome, Span, SpanMut};
use crate::blas1::{MAX_GROUP, aligned, matching};
use crate::{
    AsVector, AsVectorMut, Operator, PlannedOperator, Result, Scalar, Space, Vector, VectorMut,
    VectorRef, blas1, ensure,
};

/// Numbered scalars in a device's memory, and the operations that read and write them there.
///
/// Slot 0 is a flag. While it is not zero, every operation here leaves its outputs alone, so work
/// may be queued before the host knows whether it is wanted. Results are local to the rank.
pub struct DeviceScalars<S, T> {
    scalars: Vector<S, T>,
}

impl<S: Space, T: Scalar> DeviceScalars<S, T> {
    /// Whether `space` has the kernels for device scalars, and can run source that computes with
    /// them.
    pub fn is_available(space: &S) -> bool {
        let backend = space.backend();
        backend.launcher().is_some() && backend.has_native::<dyn DeferredBlas1<T>>()
    }

    /// Zeros in the given number of slots, the flag's included.
    pub fn new(space: &S, slots: usize) -> Result<Self> {
        Ok(Self { scalars: Vector::zeros(space, slots.max(1))? })
    }

    /// All slots, the flag first.
    pub fn scalars(&mut self) -> VectorMut<'_, S, T> {
        self.scalars.view_mut()
    }

    /// Refuses slots beyond the last, and vectors in another memory.
    fn check(&self, y: VectorRef<'_, S, T>, ends: impl IntoIterator<Item = usize>) -> Result<()> {
        let slots = self.scalars.len();
        let needed = ends.into_iter().max().unwrap_or(0);
        ensure!(
            needed <= slots,
            Shape,
            "the device holds {slots} scalars, and {needed} are needed"
        );
        self.scalars.space().backend().ensure_shares_memory(y.space.backend(), "device scalars")
    }

    fn dispatch(
        &mut self,
        operation: &'static str,
        mut call: impl FnMut(&dyn DeferredBlas1<T>, SpanMut<'_, T>) -> Outcome<()>,
    ) -> Result<()> {
        let VectorMut { space, mut span, .. } = self.scalars.view_mut();
        space.backend().dispatch::<dyn DeferredBlas1<T>, _>(NativeOnly(operation), |p| {
            call(p, span.reborrow())
        })
    }

    /// Stores `xs[k]ᴴy` in slot `first + k`.
    pub fn dots(
        &mut self,
        xs: &[impl AsVector<S, T>],
        y: VectorRef<'_, S, T>,
        first: usize,
    ) -> Result<()> {
        self.check(y, [first.saturating_add(xs.len())])?;
        for (xs, first) in xs.chunks(MAX_GROUP).zip((first..).step_by(MAX_GROUP)) {
            let mut group = [y.span; MAX_GROUP];
            for (span, x) in group.iter_mut().zip(xs) {
                *span = matching("dots", x.view(), y)?;
            }
            self.dispatch("queued dots", |p, device_scalars| {
                p.dots(device_scalars, &group[..xs.len()], y.span, first)
            })?;
        }
        Ok(())
    }

    /// Stores [`blas1::norm2`] of `x` in `slot`.
    pub fn norm2(&mut self, x: VectorRef<'_, S, T>, slot: usize) -> Result<()> {
        self.check(x, [slot.saturating_add(1)])?;
        self.dispatch("queued norm2", |p, device_scalars| p.norm2(device_scalars, x.span, slot))
    }

    /// `y = Σ cₖ·xₖ + γ·y`. Every term is read, and so is `y` unless `γ` is a known zero.
    pub fn combine<'x>(
        &mut self,
        terms: impl IntoIterator<Item = (Coefficient<T>, VectorRef<'x, S, T>)>,
        mut gamma: Coefficient<T>,
        mut y: VectorMut<'_, S, T>,
    ) -> Result<()> {
        let mut terms = terms.into_iter().peekable();
        loop {
            let mut group = [(gamma, Span::empty()); MAX_GROUP];
            let mut count = 0;
            for (coefficient, x) in terms.by_ref().take(MAX_GROUP) {
                group[count] = (coefficient, matching("combine", x, y.view())?);
                count += 1;
            }
            self.check(
                y.view(),
                group.iter().map(|(c, _)| c).chain([&gamma]).map(Coefficient::slots_needed),
            )?;
            self.dispatch("queued combine", |p, device_scalars| {
                p.combine(device_scalars.shared(), &group[..count], (gamma, y.span.reborrow()))
            })?;
            if terms.peek().is_none() {
                return Ok(());
            }
            gamma = Coefficient::known(T::ONE);
        }
    }

    /// [`blas1::axpy_norms`], with the plain sum stored in slot `first` and the weighted one after
    /// it.
    pub fn axpy_norms(
        &mut self,
        (alpha, x): (Coefficient<T>, VectorRef<'_, S, T>),
        mut y: VectorMut<'_, S, T>,
        weights: Option<VectorRef<'_, S, T>>,
        first: usize,
    ) -> Result<()> {
        self.check(y.view(), [alpha.slots_needed(), first.saturating_add(2)])?;
        let x = matching("axpy_norms", x, y.view())?;
        let weights = weights.map(|w| aligned("axpy_norms", w, y.view())).transpose()?;
        self.dispatch("queued axpy_norms", |p, device_scalars| {
            p.axpy_norms(device_scalars, (alpha, x), y.span.reborrow(), weights, first)
        })
    }

    /// [`blas1::advance`].
    pub fn advance(
        &mut self,
        (alpha, mut x): (Coefficient<T>, VectorMut<'_, S, T>),
        (beta, mut p): (Coefficient<T>, VectorMut<'_, S, T>),
        z: VectorRef<'_, S, T>,
        weights: Option<VectorRef<'_, S, T>>,
    ) -> Result<()> {
        self.check(x.view(), [alpha.slots_needed(), beta.slots_needed()])?;
        blas1::ensure_compatible("advance", &x, &p)?;
        let z = matching("advance", z, p.view())?;
        let weights = weights.map(|w| aligned("advance", w, p.view())).transpose()?;
        self.dispatch("queued advance", |provider, device_scalars| {
            let (x, p) = ((alpha, x.span.reborrow()), (beta, p.span.reborrow()));
            provider.advance(device_scalars.shared(), x, p, z, weights)
        })
    }

    /// `y = A·x` for a square matrix, with `xᴴy` stored in slot `dot`. A plan that knows nothing of
    /// these scalars writes `y` whatever the flag says.
    pub fn multiply(
        &mut self,
        a: &PlannedOperator<'_, S, T>,
        x: VectorRef<'_, S, T>,
        mut y: VectorMut<'_, S, T>,
        dot: Option<usize>,
    ) -> Result<()> {
        self.check(y.view(), dot.map(|slot| slot.saturating_add(1)))?;
        let device_scalars = self.scalars.view_mut().span;
        let fused = a.fused(x, y.view_mut(), |plan, a, x, y| {
            plan.apply_deferred(device_scalars, a, x, y, dot)
        });
        fused.or_else(|refusal| {
            refusal.or_try(|| {
                a.apply(x, y.view_mut())?;
                dot.map_or(Ok(()), |slot| self.dots(&[x], y.view(), slot))
            })
        })
    }
}

impl<S: Space, T: Scalar> fmt::Debug for DeviceScalars<S, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("DeviceScalars").field(&self.scalars).finish()
    }
}
