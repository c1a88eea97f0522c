//! A product fused with the rest of a smoother's step, or of a residual.

use super::SpmvPlan;
use super::spmv::check_operands;
use crate::backend::{NativeOnly, Operation, RelaxationArgs, Span, Spmv};
use crate::{AnyCrsRef, AsVector, Op, Result, Scalar, Space, VectorMut, VectorRef, blas1, ensure};

/// `y = α·W·(b − A·x) + γ·x + β·y`, where `W` is diagonal. With `β = 0`, `y` is not read.
#[expect(missing_debug_implementations, missing_docs, reason = "users never see it")]
pub struct Relaxation<'a, S, T> {
    pub alpha: T,
    /// The diagonal of `W`, unless that is the identity.
    pub weights: Option<VectorRef<'a, S, T>>,
    pub b: VectorRef<'a, S, T>,
    pub gamma: T,
    pub beta: T,
}

impl<S: Space, T: Scalar> Relaxation<'_, S, T> {
    /// Takes the step in the one pass of a product with the square matrix `a`, whose plan may be
    /// given. Returns false, and writes nothing, if the provider of that product cannot.
    pub fn try_fused(
        &self,
        (a, plan): (AnyCrsRef<'_, S, T>, Option<&SpmvPlan<S, T>>),
        x: VectorRef<'_, S, T>,
        mut y: VectorMut<'_, S, T>,
    ) -> Result<bool> {
        let backend = a.space.backend();
        if backend.launcher().is_none() || a.nnz() == 0 {
            return Ok(false);
        }
        let (m, n) = a.shape();
        ensure!(m == n, Shape, "relaxation: the matrix is {m}×{n}, not square");
        check_operands(Op::Plain, a, x, y.view())?;
        let like_y = |v| blas1::aligned("relaxation", v, y.view());
        let step = RelaxationArgs {
            alpha: self.alpha,
            weights: self.weights.map_or(Ok(Span::empty()), like_y)?,
            b: like_y(self.b)?,
            gamma: self.gamma,
            beta: self.beta,
        };
        if let Some(plan) = plan {
            plan.ensure_current(a)?;
            let fused = plan.observe(|plan| plan.relax(a.args, step, x.span, y.span));
            return fused.map(|()| true).or_else(|refusal| refusal.or_try(|| Ok(false)));
        }
        if backend.prefers_vendor(Operation::Spmv)? {
            return Ok(false);
        }
        let fused = backend.try_dispatch::<dyn Spmv<T>, _>(NativeOnly("relaxation"), |provider| {
            provider.relax(a.args, step, x.span, y.span.reborrow())
        });
        Ok(fused?.is_some())
    }
}
