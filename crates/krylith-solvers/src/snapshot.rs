//! A preconditioner's own copy of a matrix.

use krylith_core::algorithm::{Relaxation, asymmetry};
use krylith_core::{
    AsCrs, AsVector, AsVectorMut, CrsMatrix, CrsRef, GraphRef, Index, Op, Operator, Real, Result,
    Scalar, Space, SpmvPlan, VectorMut, VectorRef, blas1, ensure, sparse, spmv,
};

use crate::relaxation::Smoothed;

/// Refuses a graph unless it stores the same positions as `kept`.
pub(crate) fn ensure_same_pattern<S: Space, I: Index>(
    name: &'static str,
    kept: GraphRef<'_, S, I>,
    given: GraphRef<'_, S, I>,
) -> Result<()> {
    ensure!(
        sparse::have_same_pattern(kept, given)?,
        StalePlan,
        "{name}: the matrix has a different sparsity pattern than before; build a new preconditioner"
    );
    Ok(())
}

/// A matrix that shares its graph with the original where it can, and may have a plan for its
/// products.
pub(crate) struct Snapshot<S, T, I> {
    matrix: CrsMatrix<S, T, I>,
    plan: Option<SpmvPlan<S, T>>,
}

impl<S: Space, T: Scalar, I: Index> Snapshot<S, T, I> {
    pub(crate) fn new(matrix: CrsMatrix<S, T, I>) -> Self {
        Self { matrix, plan: None }
    }

    /// A snapshot with a plan for its products, unless the matrix is tiny.
    pub(crate) fn planned(matrix: CrsMatrix<S, T, I>) -> Result<Self> {
        const LEAST_ENTRIES: usize = 4096;
        let plan = (matrix.nnz() >= LEAST_ENTRIES)
            .then(|| SpmvPlan::new(Op::Plain, &matrix))
            .transpose()?;
        Ok(Self { matrix, plan })
    }

    pub(crate) fn planned_if(plans: bool, matrix: CrsMatrix<S, T, I>) -> Result<Self> {
        if plans { Self::planned(matrix) } else { Ok(Self::new(matrix)) }
    }

    pub(crate) fn is_planned(&self) -> bool {
        self.plan.is_some()
    }

    pub(crate) fn matrix(&self) -> &CrsMatrix<S, T, I> {
        &self.matrix
    }

    /// Takes the values of a matrix of the same shape.
    pub(crate) fn refresh(&mut self, name: &'static str, a: CrsRef<'_, S, T, I>) -> Result<()> {
        ensure_same_pattern(name, self.matrix.graph().view(), a.graph())?;
        self.rewrite(|matrix| blas1::copy(&a.values(), &mut matrix.values_mut()))
    }

    /// Lets `write` change the values.
    pub(crate) fn rewrite(
        &mut self,
        write: impl FnOnce(&mut CrsMatrix<S, T, I>) -> Result<()>,
    ) -> Result<()> {
        write(&mut self.matrix)?;
        self.plan.as_mut().map_or(Ok(()), |plan| plan.refresh(&self.matrix))
    }

    /// `y = A·x`.
    pub(crate) fn multiply(
        &self,
        x: &impl AsVector<S, T>,
        y: &mut impl AsVectorMut<S, T>,
    ) -> Result<()> {
        self.product(T::ONE, x, T::ZERO, y)
    }

    /// `y = α·A·x + β·y`.
    pub(crate) fn product(
        &self,
        alpha: T,
        x: &impl AsVector<S, T>,
        beta: T,
        y: &mut impl AsVectorMut<S, T>,
    ) -> Result<()> {
        match &self.plan {
            Some(plan) => plan.apply(alpha, &self.matrix, x, beta, y),
            None => spmv(alpha, Op::Plain, &self.matrix, x, beta, y),
        }
    }

    /// `r = b − A·x`.
    pub(crate) fn residual(
        &self,
        b: &impl AsVector<S, T>,
        x: &impl AsVector<S, T>,
        r: &mut impl AsVectorMut<S, T>,
    ) -> Result<()> {
        let step =
            Relaxation { alpha: T::ONE, weights: None, b: b.view(), gamma: T::ZERO, beta: T::ZERO };
        if self.try_fused(&step, x.view(), r.view_mut())? {
            return Ok(());
        }
        self.multiply(x, r).and_then(|()| blas1::axpby(T::ONE, b, -T::ONE, r))
    }
}

impl<S: Space, T: Scalar, I: Index> Smoothed<S, T> for Snapshot<S, T, I> {
    fn try_fused(
        &self,
        step: &Relaxation<'_, S, T>,
        x: VectorRef<'_, S, T>,
        y: VectorMut<'_, S, T>,
    ) -> Result<bool> {
        step.try_fused((self.matrix.as_crs(), self.plan.as_ref()), x, y)
    }
}

impl<S: Space, T: Scalar, I: Index> Operator<S, T> for Snapshot<S, T, I> {
    fn shape(&self) -> (usize, usize) {
        self.matrix.shape()
    }

    fn apply(&self, x: VectorRef<'_, S, T>, mut y: VectorMut<'_, S, T>) -> Result<()> {
        self.multiply(&x, &mut y)
    }
}

/// Whether a square matrix is Hermitian, but for the rounding of its assembly.
pub(crate) fn is_nearly_hermitian<S: Space, T: Scalar, I: Index>(
    a: CrsRef<'_, S, T, I>,
) -> Result<bool> {
    Ok(asymmetry(a, Op::Adjoint)? <= 64.0 * T::Real::EPSILON.to_f64())
}
