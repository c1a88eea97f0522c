//! The vector operations of a method, whose scalars may stay on a device.

use std::fmt;
use std::sync::Arc;

use krylith_core::algorithm::{DeviceScalars, DynSpace};
use krylith_core::{
    AsVector, AsVectorMut, Communicator, Operator, Result, Scalar, VectorMut, VectorRef, blas1,
};

use super::device::Device;
use super::tape::Tape;
use super::{Number, Step, Stop};
use crate::krylov::{Cycle, Map};

/// A coefficient and the vector that it scales.
type Term<'t, 'v, T> = (Number<'t, T>, VectorRef<'v, DynSpace, T>);

/// What a [`KrylovMethod`](super::KrylovMethod) computes with: the matrix `A`, the preconditioner
/// `M`, the solution, and fused vector operations.
///
/// Each call is one pass over its vectors. On a GPU it only queues work, and its scalars are
/// [`Number`]s that the host has not seen yet.
pub struct Iteration<'t, T: Scalar> {
    pub(crate) cycle: Cycle<'t, T>,
    /// Present if the scalars are on a device.
    device: Option<Device<'t, T>>,
}

impl<'t, T: Scalar> Iteration<'t, T> {
    pub(crate) fn new(
        cycle: Cycle<'t, T>,
        tape: &'t Tape<T>,
        scalars: &'t mut Option<DeviceScalars<DynSpace, T>>,
    ) -> Result<Self> {
        let device =
            cycle.runs_ahead.then(|| Device::new(cycle.x.space(), tape, scalars)).transpose()?;
        Ok(Self { cycle, device })
    }

    /// `y = A·x`.
    pub fn apply(
        &mut self,
        x: &impl AsVector<DynSpace, T>,
        y: &mut impl AsVectorMut<DynSpace, T>,
    ) -> Result<()> {
        match (&mut self.device, self.cycle.a) {
            (Some(device), Map::Planned(a)) => {
                device.scalars.multiply(a, x.view(), y.view_mut(), None)
            }
            (_, a) => a.operator().apply(x.view(), y.view_mut()),
        }
    }

    /// `y = A·x`. Returns `xᴴy`.
    pub fn apply_dot(
        &mut self,
        x: &impl AsVector<DynSpace, T>,
        y: &mut impl AsVectorMut<DynSpace, T>,
    ) -> Result<Number<'t, T>> {
        let (Some(device), Map::Planned(a)) = (&mut self.device, self.cycle.a) else {
            return self.apply_other_dot(self.cycle.a.operator(), x.view(), y.view_mut());
        };
        let ([dot], slot) = device.results();
        device.scalars.multiply(a, x.view(), y.view_mut(), Some(slot)).map(|()| dot)
    }

    fn apply_other_dot(
        &mut self,
        operator: &dyn Operator<DynSpace, T>,
        x: VectorRef<'_, DynSpace, T>,
        mut y: VectorMut<'_, DynSpace, T>,
    ) -> Result<Number<'t, T>> {
        if self.device.is_none() {
            return operator.apply_dot(x, y).map(Number::new);
        }
        operator.apply(x, y.view_mut())?;
        self.dot(&x, &y)
    }

    /// `z = M⁻¹·r`, which is a copy if there is no preconditioner.
    pub fn precondition(
        &mut self,
        r: &impl AsVector<DynSpace, T>,
        z: &mut impl AsVectorMut<DynSpace, T>,
    ) -> Result<()> {
        match self.cycle.preconditioner {
            Some(m) => m.apply(r.view(), z.view_mut()),
            None => blas1::copy(r, z),
        }
    }

    /// `z = M⁻¹·r`. Returns `rᴴz`.
    pub fn precondition_dot(
        &mut self,
        r: &impl AsVector<DynSpace, T>,
        z: &mut impl AsVectorMut<DynSpace, T>,
    ) -> Result<Number<'t, T>> {
        match self.cycle.preconditioner {
            Some(m) => self.apply_other_dot(m, r.view(), z.view_mut()),
            None => blas1::copy(r, z).and_then(|()| self.dot(r, z)),
        }
    }

    /// `xᴴy`.
    pub fn dot(
        &mut self,
        x: &impl AsVector<DynSpace, T>,
        y: &impl AsVector<DynSpace, T>,
    ) -> Result<Number<'t, T>> {
        match self.device {
            None => blas1::dot(x, y).map(Number::new),
            Some(_) => self.dots([x.view()], y).map(|[dot]| dot),
        }
    }

    /// `xₖᴴy` for each `k`, in one reduction. `N` is at most 8.
    pub fn dots<const N: usize>(
        &mut self,
        xs: [VectorRef<'_, DynSpace, T>; N],
        y: &impl AsVector<DynSpace, T>,
    ) -> Result<[Number<'t, T>; N]> {
        const { assert!(1 <= N && N <= blas1::MAX_GROUP, "`dots` takes from 1 to 8 vectors") };
        let Some(device) = &mut self.device else {
            let mut results = [T::ZERO; N];
            return blas1::dots(&xs, y, &mut results).map(|()| results.map(Number::new));
        };
        let (results, first) = device.results();
        device.scalars.dots(&xs, y.view(), first).map(|()| results)
    }

    /// `‖x‖₂`, without overflow or underflow on the way.
    pub fn norm2(&mut self, x: &impl AsVector<DynSpace, T>) -> Result<Number<'t, T>> {
        let Some(device) = &mut self.device else {
            return Ok(Number::new(T::from_real(blas1::norm2(x)?)));
        };
        let ([norm], slot) = device.results();
        device.scalars.norm2(x.view(), slot).map(|()| norm)
    }

    /// `y = α·x`.
    pub fn scale(
        &mut self,
        alpha: Number<'t, T>,
        x: &impl AsVector<DynSpace, T>,
        y: &mut impl AsVectorMut<DynSpace, T>,
    ) -> Result<()> {
        self.axpby(alpha, x, Number::ZERO, y)
    }

    /// `y = α·x + β·y`.
    pub fn axpby(
        &mut self,
        alpha: Number<'t, T>,
        x: &impl AsVector<DynSpace, T>,
        beta: Number<'t, T>,
        y: &mut impl AsVectorMut<DynSpace, T>,
    ) -> Result<()> {
        axpby(&mut self.device, (alpha, x.view()), beta, y.view_mut())
    }

    /// `z = α·x + β·y + γ·z`.
    pub fn update(
        &mut self,
        alpha: Number<'t, T>,
        x: &impl AsVector<DynSpace, T>,
        beta: Number<'t, T>,
        y: &impl AsVector<DynSpace, T>,
        gamma: Number<'t, T>,
        z: &mut impl AsVectorMut<DynSpace, T>,
    ) -> Result<()> {
        update(&mut self.device, [(alpha, x.view()), (beta, y.view())], gamma, z.view_mut())
    }

    /// `y += α·x`. Returns the new `‖y‖₂`, and ends the loop if that is not finite.
    pub fn axpy_norm(
        &mut self,
        alpha: Number<'t, T>,
        x: &impl AsVector<DynSpace, T>,
        y: &mut impl AsVectorMut<DynSpace, T>,
    ) -> Step<Number<'t, T>> {
        let [square, _] = self.axpy_norms(alpha, x.view(), y.view_mut(), None)?;
        Ok(square.finite()?.sqrt())
    }

    /// Adds `α·p` to the solution.
    pub fn add_to_solution(
        &mut self,
        alpha: Number<'t, T>,
        p: &impl AsVector<DynSpace, T>,
    ) -> Result<()> {
        let term = (self.unscaled(alpha), p.view());
        axpby(&mut self.device, term, Number::ONE, self.cycle.x.view_mut())
    }

    /// Ends an iteration whose step is in the solution, given the method's estimate of `‖r‖₂`. It
    /// ends the loop when the solver wants the true residual. On a GPU the loop runs on for a few
    /// iterations, which have no effect.
    pub fn finish_iteration(&mut self, estimate: Number<'t, T>) -> Step<()> {
        self.finish_cg_iteration(estimate, None)
    }
}

/// What only the built-in methods need.
impl<'t, T: Scalar> Iteration<'t, T> {
    /// The coefficient for the solution, given that for the scaled residual.
    fn unscaled(&self, coefficient: Number<'t, T>) -> Number<'t, T> {
        coefficient * Number::real(self.cycle.scale)
    }

    /// Adds two terms to the solution in one pass.
    pub(crate) fn add_both_to_solution(&mut self, terms: [Term<'t, '_, T>; 2]) -> Result<()> {
        let terms = terms.map(|(coefficient, vector)| (self.unscaled(coefficient), vector));
        update(&mut self.device, terms, Number::ONE, self.cycle.x.view_mut())
    }

    /// The sums of these numbers over the ranks, if there are any. A distributed solve keeps its
    /// numbers on the host.
    pub(crate) fn all_reduce<const N: usize>(
        &self,
        ranks: Option<&Arc<dyn Communicator>>,
        parts: [Number<'t, T>; N],
    ) -> Result<[Number<'t, T>; N]> {
        let Some(ranks) = ranks else { return Ok(parts) };
        let mut sums = parts.map(Number::known);
        ranks.sum(&mut sums).map(|()| sums.map(Number::new))
    }

    /// [`blas1::axpy_norms`]. Returns the plain sum of squares, and the weighted one.
    pub(crate) fn axpy_norms(
        &mut self,
        alpha: Number<'t, T>,
        x: VectorRef<'_, DynSpace, T>,
        mut y: VectorMut<'_, DynSpace, T>,
        weights: Option<VectorRef<'_, DynSpace, T>>,
    ) -> Result<[Number<'t, T>; 2]> {
        let Some(device) = &mut self.device else {
            let norms = blas1::axpy_norms(alpha.known(), &x, &mut y, weights)?;
            return Ok([T::from_real(norms.plain), norms.weighted].map(Number::new));
        };
        let (norms, first) = device.results();
        device.current()?.axpy_norms((alpha.coefficient(), x), y, weights, first).map(|()| norms)
    }

    /// Adds `α·p` to the solution and sets `p = weights·r + β·p`, in one pass.
    pub(crate) fn advance(
        &mut self,
        [alpha, beta]: [Number<'t, T>; 2],
        mut p: VectorMut<'_, DynSpace, T>,
        r: VectorRef<'_, DynSpace, T>,
        weights: Option<VectorRef<'_, DynSpace, T>>,
    ) -> Result<()> {
        let alpha = self.unscaled(alpha);
        let mut x = self.cycle.x.view_mut();
        let Some(device) = &mut self.device else {
            return blas1::advance(alpha.known(), &mut x, beta.known(), &mut p, &r, weights);
        };
        device.current()?.advance((alpha.coefficient(), x), (beta.coefficient(), p), r, weights)
    }

    /// [`Self::finish_iteration`] with CG's `rᴴz` and `pᴴAp`, from which the solver estimates the
    /// spectrum.
    pub(crate) fn finish_cg_iteration(
        &mut self,
        estimate: Number<'t, T>,
        products: Option<[Number<'t, T>; 2]>,
    ) -> Step<()> {
        let cycle = &mut self.cycle;
        let products = products.filter(|_| cycle.lanczos.is_some());
        let mut goes_on = Ok(true);
        if let Some(device) = &mut self.device {
            products.into_iter().for_each(|pair| device.log_pair(pair));
            if device.log(estimate, cycle.window(), cycle.monitor.iterations_left())? {
                let take_in = |estimates: &[T], pairs: &[[T; 2]]| {
                    cycle.note_products(pairs);
                    goes_on = cycle.goes_on_after(estimates);
                };
                device.look(take_in)?.map_or(Ok(()), Err)?;
            }
        } else {
            cycle.note_products(products.map(|pair| pair.map(Number::known)).as_slice());
            goes_on = Ok(cycle.goes_on_after(&[estimate.known()])?);
            estimate.finite()?;
        }
        if goes_on? { Ok(()) } else { Err(Stop::ended(None)) }
    }
}

fn axpby<'t, T: Scalar>(
    device: &mut Option<Device<'t, T>>,
    (alpha, x): Term<'t, '_, T>,
    beta: Number<'t, T>,
    mut y: VectorMut<'_, DynSpace, T>,
) -> Result<()> {
    match device {
        None => blas1::axpby(alpha.known(), &x, beta.known(), &mut y),
        Some(device) => {
            device.current()?.combine([(alpha.coefficient(), x)], beta.coefficient(), y)
        }
    }
}

fn update<'t, T: Scalar>(
    device: &mut Option<Device<'t, T>>,
    terms @ [(alpha, x), (beta, y)]: [Term<'t, '_, T>; 2],
    gamma: Number<'t, T>,
    mut z: VectorMut<'_, DynSpace, T>,
) -> Result<()> {
    let Some(device) = device else {
        return blas1::update(alpha.known(), &x, beta.known(), &y, gamma.known(), &mut z);
    };
    let terms = terms.map(|(coefficient, vector)| (coefficient.coefficient(), vector));
    device.current()?.combine(terms, gamma.coefficient(), z)
}

impl<T: Scalar> fmt::Debug for Iteration<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Iteration").field("runs_ahead", &self.device.is_some()).finish()
    }
}
