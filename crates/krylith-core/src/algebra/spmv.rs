//! Sparse matrix times vector, with and without a plan.

use std::fmt;

use crate::backend::{CrsArgs, Operation, Outcome, PlannedSpmv, Refusal, Span, SpanMut, Spmv};
use crate::crs::Stamp;
use crate::moduli::multiply_moduli;
use crate::{
    AnyCrsRef, AsCrs, AsVector, AsVectorMut, Op, Operator, Result, Scalar, Space, VectorMut,
    VectorRef, blas1, ensure,
};

pub(super) fn check_operands<S: Space, T: Scalar>(
    op: Op,
    a: AnyCrsRef<'_, S, T>,
    x: VectorRef<'_, S, T>,
    y: VectorRef<'_, S, T>,
) -> Result<()> {
    let ((rows, cols), (m, n)) = (op.shape(a.shape()), (y.len(), x.len()));
    ensure!(
        (rows, cols) == (m, n),
        Shape,
        "spmv: the {}matrix is {rows}×{cols}, but x has length {n} and y has length {m}",
        if op.transposes() { "transposed " } else { "" }
    );
    ensure!(
        x.communicator().is_none() && y.communicator().is_none(),
        Placement,
        "spmv: the matrix is local but a vector is distributed; pass its `local()` piece"
    );
    y.space.backend().ensure_shares_memory(a.space.backend(), "spmv")?;
    y.space.backend().ensure_shares_memory(x.space.backend(), "spmv")
}

/// `y = α·op(A)·x + β·y`, on the matrix as it is. For many products with one matrix, an
/// [`SpmvPlan`] is faster.
///
/// With `β = 0`, `y` is overwritten and not read. With `α = 0`, `A` and `x` are not read.
///
/// A host space allocates nothing, except that the first transposed product in single precision
/// counts the columns, and keeps a vector if one is long. On a GPU the first transposed product
/// sorts the pattern by column, which the graph then keeps: two indices an entry. If the rows are
/// uneven, the graph also keeps how the first product divided their entries among the threads.
///
/// ```
/// use krylith::prelude::*;
///
/// let space = Threads::new()?;
/// let a: CrsMatrix<_, f64> = CrsMatrix::from_triplets(&space, (1, 2), &[0, 0], &[0, 1], &[2.0, 3.0])?;
/// let x = Vector::filled(&space, 1, 10.0)?;
/// let mut y = Vector::filled(&space, 2, 1.0)?;
/// spmv(1.0, Op::Transpose, &a, &x, -1.0, &mut y)?;
/// assert_eq!(y.as_slice(), [19.0, 29.0]);
/// # Ok::<(), krylith::Error>(())
/// ```
///
/// # Errors
///
/// `Shape` if the dimensions do not match, and `Placement` if the operands are on different devices
/// or streams.
#[doc(alias("MatMult", "matvec", "csrmv"))]
pub fn spmv<S: Space, T: Scalar>(
    alpha: T,
    op: Op,
    a: impl AsCrs<S, T>,
    x: &impl AsVector<S, T>,
    beta: T,
    y: &mut impl AsVectorMut<S, T>,
) -> Result<()> {
    let a = a.as_crs();
    let (x, mut y) = (x.view(), y.view_mut());
    check_operands(op, a, x, y.view())?;
    if alpha == T::ZERO || a.nnz() == 0 {
        return blas1::scal(beta, &mut y);
    }
    y.space.backend().dispatch::<dyn Spmv<T>, _>(
        if op.transposes() { Operation::TransposedSpmv } else { Operation::Spmv },
        |provider| provider.spmv(alpha, (op, a.args), x.span, beta, y.span.reborrow()),
    )
}

/// An analysis of one matrix for repeated products with `op(A)`, usually holding a copy of it in a
/// faster layout.
///
/// A plan never multiplies by old values: once the matrix has been borrowed mutably, it refuses
/// until [`refresh`](Self::refresh) is called. Its results may differ from [`spmv`]'s by rounding.
///
/// ```
/// use krylith::prelude::*;
///
/// let space = Threads::new()?;
/// let mut a: CrsMatrix<_, f64> = krylith::io::generate(&space, "poisson2d:30")?;
/// let x = Vector::filled(&space, a.cols(), 1.0)?;
/// let mut y = Vector::zeros(&space, a.rows())?;
///
/// let mut plan = SpmvPlan::new(Op::Plain, &a)?;
/// plan.apply(1.0, &a, &x, 0.0, &mut y)?;
/// assert_eq!(y.get(0), Some(2.0));
///
/// blas1::scal(3.0, &mut a.values_mut())?;
/// assert!(plan.apply(1.0, &a, &x, 0.0, &mut y).is_err());
/// plan.refresh(&a)?;
/// plan.apply(1.0, &a, &x, 0.0, &mut y)?;
/// assert_eq!(y.get(0), Some(6.0));
/// # Ok::<(), krylith::Error>(())
/// ```
#[doc(alias("SPMVHandle"))]
pub struct SpmvPlan<S, T> {
    space: S,
    op: Op,
    graph_stamp: Stamp,
    /// `None` while a refresh is unfinished.
    values_stamp: Option<Stamp>,
    provider: &'static str,
    state: Box<dyn PlannedSpmv<T>>,
}

impl<S: Space, T: Scalar> SpmvPlan<S, T> {
    /// Inspects `a` and chooses a layout. Products will run on `a`'s space.
    pub fn new(op: Op, a: impl AsCrs<S, T>) -> Result<Self> {
        let a = a.as_crs();
        let operation =
            if op.transposes() { Operation::TransposedSpmvPlan } else { Operation::SpmvPlan };
        let (provider, state) =
            a.space.backend().dispatch::<dyn Spmv<T>, _>(operation, |provider| {
                Ok((provider.name(), provider.plan(op, a.args)?))
            })?;
        let graph_stamp = a.graph_stamp;
        let values_stamp = Some(a.values_stamp);
        Ok(Self { space: a.space.clone(), op, graph_stamp, values_stamp, provider, state })
    }

    /// Whether `a` has the graph that was planned, so that [`refresh`](Self::refresh) accepts it.
    pub fn fits(&self, a: impl AsCrs<S, T>) -> bool {
        a.as_crs().graph_stamp == self.graph_stamp
    }

    /// Takes in the values of `a`, which must have the planned graph. Does nothing if they are the
    /// ones that the plan already has.
    pub fn refresh(&mut self, a: impl AsCrs<S, T>) -> Result<()> {
        let a = a.as_crs();
        self.ensure_fits(a)?;
        if self.values_stamp != Some(a.values_stamp) {
            self.values_stamp = None;
            let refresh = || Ok(self.state.refresh(a.args)?);
            let refreshed = self.space.backend().observe("spmv refresh", self.provider, refresh);
            refreshed.or_else(|refusal| refusal.or_try(|| Ok(())))?;
            self.values_stamp = Some(a.values_stamp);
        }
        Ok(())
    }

    /// `y = α·op(A)·x + β·y`, with the rules of [`spmv`].
    ///
    /// # Errors
    ///
    /// `StalePlan` if the matrix is not on the planned `CrsGraph`, or has values that the plan has
    /// not seen. `Shape` if the lengths do not match.
    pub fn apply(
        &self,
        alpha: T,
        a: impl AsCrs<S, T>,
        x: &impl AsVector<S, T>,
        beta: T,
        y: &mut impl AsVectorMut<S, T>,
    ) -> Result<()> {
        let a = a.as_crs();
        let (x, mut y) = (x.view(), y.view_mut());
        self.ensure_current(a)?;
        check_operands(self.op, a, x, y.view())?;
        if alpha == T::ZERO || a.nnz() == 0 {
            return blas1::scal(beta, &mut y);
        }
        let planned =
            self.observe(|plan| plan.apply(alpha, a.args, x.span, beta, y.span.reborrow()));
        planned.or_else(|refusal| refusal.or_try(|| spmv(alpha, self.op, a, &x, beta, &mut y)))
    }

    /// `op(A)` as an [`Operator`] that uses this plan.
    pub fn operator<'a>(&'a self, a: &'a impl AsCrs<S, T>) -> Result<PlannedOperator<'a, S, T>> {
        let a = a.as_crs();
        self.ensure_current(a)?;
        Ok(PlannedOperator { plan: self, a })
    }

    /// The name of the provider that runs the products.
    pub fn provider(&self) -> &'static str {
        self.provider
    }

    /// The chosen layout, in words meant for people.
    pub fn layout(&self) -> String {
        self.state.layout()
    }

    /// The memory that the plan keeps.
    pub fn bytes(&self) -> usize {
        self.state.bytes()
    }

    pub(super) fn observe<R>(
        &self,
        product: impl FnOnce(&dyn PlannedSpmv<T>) -> Outcome<R>,
    ) -> Outcome<R> {
        self.space.backend().observe("planned spmv", self.provider, || product(&*self.state))
    }

    fn ensure_fits(&self, a: AnyCrsRef<'_, S, T>) -> Result<()> {
        ensure!(
            self.fits(a),
            StalePlan,
            "spmv: the plan was made for a different sparsity pattern; make a new plan"
        );
        Ok(())
    }

    pub(super) fn ensure_current(&self, a: AnyCrsRef<'_, S, T>) -> Result<()> {
        self.ensure_fits(a)?;
        ensure!(
            self.values_stamp == Some(a.values_stamp),
            StalePlan,
            "spmv: the matrix's values may have changed since the plan saw them; call `refresh`"
        );
        Ok(())
    }
}

impl<S: Space, T: Scalar> fmt::Debug for SpmvPlan<S, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SpmvPlan")
            .field("space", &self.space.name())
            .field("op", &self.op)
            .field("provider", &self.provider)
            .field("layout", &self.layout())
            .field("bytes", &self.bytes())
            .finish()
    }
}

/// A matrix together with its plan, from [`SpmvPlan::operator`].
pub struct PlannedOperator<'a, S, T> {
    plan: &'a SpmvPlan<S, T>,
    a: AnyCrsRef<'a, S, T>,
}

impl<S: Space, T: Scalar> PlannedOperator<'_, S, T> {
    /// Checks the operands of a square product, and offers it to one of the plan's fused forms.
    pub(crate) fn fused<R>(
        &self,
        x: VectorRef<'_, S, T>,
        y: VectorMut<'_, S, T>,
        call: impl FnOnce(
            &dyn PlannedSpmv<T>,
            CrsArgs<'_, T>,
            Span<'_, T>,
            SpanMut<'_, T>,
        ) -> Outcome<R>,
    ) -> Outcome<R> {
        check_operands(self.plan.op, self.a, x, y.view())?;
        let (m, n) = (y.len(), x.len());
        ensure!(m == n, Shape, "apply_dot: the matrix is {m}×{n}, not square");
        match self.a.nnz() {
            0 => Err(Refusal::Declined("there are no entries")),
            _ => self.plan.observe(|plan| call(plan, self.a.args, x.span, y.span)),
        }
    }
}

impl<S: Space, T: Scalar> Operator<S, T> for PlannedOperator<'_, S, T> {
    fn shape(&self) -> (usize, usize) {
        self.plan.op.shape(self.a.shape())
    }

    fn apply(&self, x: VectorRef<'_, S, T>, mut y: VectorMut<'_, S, T>) -> Result<()> {
        self.plan.apply(T::ONE, self.a, &x, T::ZERO, &mut y)
    }

    fn apply_dot(&self, x: VectorRef<'_, S, T>, mut y: VectorMut<'_, S, T>) -> Result<T> {
        let fused = self.fused(x, y.view_mut(), |plan, a, x, y| plan.apply_dot(a, x, y));
        fused.or_else(|refusal| {
            refusal.or_try(|| self.apply(x, y.view_mut()).and_then(|()| blas1::dot(&x, &y)))
        })
    }

    /// The plan is of no use to it.
    fn apply_adjoint(&self, x: VectorRef<'_, S, T>, mut y: VectorMut<'_, S, T>) -> Result<()> {
        let op = match self.plan.op {
            Op::Plain => Op::Adjoint,
            Op::Adjoint => Op::Plain,
            Op::Transpose => Op::Conjugate,
            Op::Conjugate => Op::Transpose,
        };
        spmv(T::ONE, op, self.a, &x, T::ZERO, &mut y)
    }

    fn apply_moduli(&self, x: VectorRef<'_, S, T>, y: VectorMut<'_, S, T>) -> Result<bool> {
        multiply_moduli(self.plan.op, self.a, x, y).map(|()| true)
    }

    fn as_local_sparse(&self) -> Option<AnyCrsRef<'_, S, T>> {
        (self.plan.op == Op::Plain).then_some(self.a)
    }

    fn may_run_ahead(&self) -> bool {
        true
    }
}

impl<S: Space, T: Scalar> fmt::Debug for PlannedOperator<'_, S, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PlannedOperator").field("plan", self.plan).field("matrix", &self.a).finish()
    }
}
