//! CG's vector updates, fused into few passes over memory.
//!
//! With a diagonal preconditioner or none, `z = M⁻¹·r` is never stored. An iteration then has three
//! passes: the product with `pᴴAp`, the update of `r` with both of its norms, and the updates of
//! `x` and `p` together. Any other preconditioner is applied after the test for convergence, so
//! that the last iteration does not pay for it, and `x` then has a pass of its own.

use krylith_core::algorithm::DynSpace;
use krylith_core::{AsVector, AsVectorMut, Result, Scalar, VectorRef};

use crate::method::{Iteration, Number, Step, WorkVector};

/// The residual `r`, and `z = M⁻¹·r`.
pub(super) struct Residual<'t, 'v, T: Scalar> {
    r: &'v mut WorkVector<T>,
    z: Preconditioned<'t, 'v, T>,
}

enum Preconditioned<'t, 'v, T: Scalar> {
    /// `z` is `r` times the diagonal, or `r` itself. The update of `r` has found `rᴴz`.
    Implicit {
        diagonal: Option<VectorRef<'t, DynSpace, T>>,
        rz: Number<'t, T>,
    },
    Stored {
        z: &'v mut WorkVector<T>,
        is_linear: bool,
    },
}

impl<'t, 'v, T: Scalar> Residual<'t, 'v, T> {
    /// One if `z` must be stored, and otherwise zero.
    pub(super) fn spare_vectors(it: &Iteration<'t, T>) -> usize {
        usize::from(it.cycle.preconditioner.is_some_and(|m| m.as_diagonal().is_none()))
    }

    pub(super) fn new(
        it: &Iteration<'t, T>,
        r: &'v mut WorkVector<T>,
        spare: Option<&'v mut WorkVector<T>>,
    ) -> Self {
        let z = match (it.cycle.preconditioner, spare) {
            (Some(m), Some(z)) => Preconditioned::Stored { z, is_linear: m.is_linear() },
            (m, _) => {
                let diagonal = m.and_then(|m| m.as_diagonal());
                Preconditioned::Implicit { diagonal, rz: Number::ZERO }
            }
        };
        Self { r, z }
    }

    /// `r = r − α·q`. Returns `‖r‖`.
    pub(super) fn subtract(
        &mut self,
        it: &mut Iteration<'t, T>,
        alpha: Number<'t, T>,
        q: &WorkVector<T>,
    ) -> Step<Number<'t, T>> {
        let Preconditioned::Implicit { diagonal, rz } = &mut self.z else {
            return it.axpy_norm(-alpha, q, self.r);
        };
        let [rr, weighted] = it.axpy_norms(-alpha, q.view(), self.r.view_mut(), *diagonal)?;
        *rz = weighted;
        Ok(rr.finite()?.sqrt())
    }

    /// `z = M⁻¹·r`. Returns `rᴴz`.
    pub(super) fn precondition(&mut self, it: &mut Iteration<'t, T>) -> Result<Number<'t, T>> {
        match &mut self.z {
            Preconditioned::Implicit { rz, .. } => Ok(*rz),
            Preconditioned::Stored { z, .. } => it.precondition_dot(self.r, *z),
        }
    }

    /// `z`, if the preconditioner is not one fixed linear map.
    pub(super) fn varying_z(&self) -> Option<&WorkVector<T>> {
        if let Preconditioned::Stored { z, is_linear: false } = &self.z { Some(z) } else { None }
    }
}

/// The search direction `p`.
pub(super) struct Direction<'t, 'v, T: Scalar> {
    p: &'v mut WorkVector<T>,
    postponed: Option<PostponedStep<'t, T>>,
}

/// The arguments of a [`Direction::step`] that waits for the pass of [`Direction::turn`].
struct PostponedStep<'t, T: Scalar> {
    alpha: Number<'t, T>,
    norm: Number<'t, T>,
    products: [Number<'t, T>; 2],
}

impl<'t, 'v, T: Scalar> Direction<'t, 'v, T> {
    pub(super) fn new(p: &'v mut WorkVector<T>) -> Self {
        Self { p, postponed: None }
    }

    /// `x = x + α·p`, which ends the iteration with the residual's `norm`. `products` are its `rᴴz`
    /// and `pᴴAp`.
    pub(super) fn step(
        &mut self,
        it: &mut Iteration<'t, T>,
        r: &Residual<'t, '_, T>,
        alpha: Number<'t, T>,
        norm: Number<'t, T>,
        products: [Number<'t, T>; 2],
    ) -> Step<()> {
        if let Preconditioned::Implicit { .. } = r.z {
            self.postponed = Some(PostponedStep { alpha, norm, products });
            return Ok(());
        }
        it.add_to_solution(alpha, self.p)?;
        it.finish_cg_iteration(norm, Some(products))
    }

    /// `p = z + β·p`. It must follow a [`step`](Self::step).
    pub(super) fn turn(
        &mut self,
        it: &mut Iteration<'t, T>,
        r: &Residual<'t, '_, T>,
        beta: Number<'t, T>,
    ) -> Step<()> {
        match &r.z {
            Preconditioned::Stored { z, .. } => Ok(it.axpby(Number::ONE, *z, beta, self.p)?),
            Preconditioned::Implicit { diagonal, .. } => {
                let PostponedStep { alpha, norm, products } =
                    self.postponed.take().expect("a step came first");
                it.advance([alpha, beta], self.p.view_mut(), r.r.view(), *diagonal)?;
                it.finish_cg_iteration(norm, Some(products))
            }
        }
    }
}

impl<T: Scalar> AsVector<DynSpace, T> for Direction<'_, '_, T> {
    fn view(&self) -> VectorRef<'_, DynSpace, T> {
        WorkVector::view(self.p)
    }
}
