//! Sparse matrix times sparse matrix, with and without a plan.

use std::fmt;

use super::ensure_planned;
use crate::backend::Operation;
use crate::backend::{PlannedSpgemm, Spgemm};
use crate::crs::Stamp;
use crate::sparse::build::empty_graph;
use crate::sparse::transpose::{Form, with_form};
use crate::{
    CrsGraph, CrsMatrix, CrsRef, GraphRef, Index, Op, Result, Scalar, Space, bail, ensure,
};

/// Refuses factors that do not chain, each of which has a name.
pub(super) fn check_factors<S: Space, I: Index>(
    operation: &str,
    [(a_name, op_a, a), (b_name, op_b, b)]: [(&str, Op, GraphRef<'_, S, I>); 2],
) -> Result<()> {
    ensure!(
        op_a.shape(a.shape).1 == op_b.shape(b.shape).0,
        Shape,
        "{operation}: {}, but {}",
        op_a.describe(a_name, a.shape),
        op_b.describe(b_name, b.shape)
    );
    a.space.backend().ensure_shares_memory(b.space.backend(), operation)
}

/// `op_a(A)·op_b(B)`. For many products on the same graphs, an [`SpgemmPlan`] is faster.
///
/// The result stores every position that some term reaches, even where the terms cancel. Natively
/// each entry adds its terms in a fixed order, which on the host is that of `A`'s columns. An
/// operand that is transposed or conjugated is copied first.
///
/// ```
/// use krylith::prelude::*;
///
/// let space = Threads::new()?;
/// let a: CrsMatrix<_, f64> = CrsMatrix::from_triplets(&space, (1, 2), &[0, 0], &[0, 1], &[2.0, 3.0])?;
/// let normal = spgemm(Op::Transpose, &a, Op::Plain, &a)?;
/// assert_eq!(normal.values().as_slice(), [4.0, 6.0, 6.0, 9.0]);
/// # Ok::<(), krylith::Error>(())
/// ```
///
/// # Errors
///
/// `Shape` if the dimensions do not match, and `Placement` if the operands are on different devices
/// or streams. `IndexOverflow` if the result's nonzeros do not fit the index type, and
/// `OutOfMemory` if it cannot be allocated.
#[doc(alias("MatMatMult", "matmul"))]
pub fn spgemm<'a, 'b, S: Space, T: Scalar, I: Index>(
    op_a: Op,
    a: impl Into<CrsRef<'a, S, T, I>>,
    op_b: Op,
    b: impl Into<CrsRef<'b, S, T, I>>,
) -> Result<CrsMatrix<S, T, I>> {
    let (a, b) = (a.into(), b.into());
    check_factors("spgemm", [("A", op_a, a.graph()), ("B", op_b, b.graph())])?;
    let space = a.space();
    if a.nnz() == 0 || b.nnz() == 0 {
        return CrsMatrix::zeros(empty_graph(
            space,
            (op_a.shape(a.shape()).0, op_b.shape(b.shape()).1),
        )?);
    }
    let multiply = |a: CrsRef<'_, S, T, I>, b: CrsRef<'_, S, T, I>| {
        space
            .backend()
            .dispatch::<dyn Spgemm<T, I>, _>(Operation::Spgemm, |p| p.spgemm([a.args(), b.args()]))
    };
    CrsMatrix::adopt(space, with_form(op_a, a, |a| with_form(op_b, b, |b| multiply(a, b)))?)
}

/// A provider's name and state, unless the product has no entries.
type Numeric<T, I> = Option<(&'static str, Box<dyn PlannedSpgemm<T, I>>)>;

/// The graph of the product of two that chain, and what computes its values.
pub(crate) fn plan_product<S: Space, T: Scalar, I: Index>(
    a: GraphRef<'_, S, I>,
    b: GraphRef<'_, S, I>,
) -> Result<(CrsGraph<S, I>, Numeric<T, I>)> {
    if a.nnz() == 0 || b.nnz() == 0 {
        return Ok((empty_graph(a.space, (a.rows(), b.cols()))?, None));
    }
    let (provider, (graph, state)) =
        a.space.backend().dispatch::<dyn Spgemm<T, I>, _>(Operation::SpgemmPlan, |p| {
            Ok((p.name(), p.plan([a.args(), b.args()])?))
        })?;
    Ok((CrsGraph::adopt(a.space, graph)?, Some((provider, state))))
}

/// The graph of a product, for computing its values again and again. It holds no values of the
/// factors, so it never goes stale; it only refuses matrices on other graphs.
///
/// ```
/// use krylith::prelude::*;
///
/// let space = Threads::new()?;
/// let mut a: CrsMatrix<_, f64> = krylith::io::generate(&space, "poisson2d:10")?;
/// let mut plan = SpgemmPlan::new(Op::Plain, &a, Op::Plain, &a)?;
/// let mut square = CrsMatrix::zeros(plan.graph().clone())?;
/// for expected in [18.0, 72.0] {
///     plan.apply(&a, &a, &mut square)?;
///     assert_eq!(square.get(0, 0), Some(expected));
///     blas1::scal(2.0, &mut a.values_mut())?;
/// }
/// # Ok::<(), krylith::Error>(())
/// ```
#[doc(alias("spgemm_symbolic", "spgemm_numeric"))]
pub struct SpgemmPlan<S, T, I = i32> {
    stamps: [Stamp; 2],
    forms: [Form<S, T, I>; 2],
    graph: CrsGraph<S, I>,
    numeric: Numeric<T, I>,
}

impl<S: Space, T: Scalar, I: Index> SpgemmPlan<S, T, I> {
    /// Finds the graph of `op_a(A)·op_b(B)`. No value is read.
    pub fn new<'a, 'b>(
        op_a: Op,
        a: impl Into<CrsRef<'a, S, T, I>>,
        op_b: Op,
        b: impl Into<CrsRef<'b, S, T, I>>,
    ) -> Result<Self> {
        Self::for_graphs(op_a, a.into().graph(), op_b, b.into().graph())
    }

    pub(super) fn for_graphs(
        op_a: Op,
        a: GraphRef<'_, S, I>,
        op_b: Op,
        b: GraphRef<'_, S, I>,
    ) -> Result<Self> {
        check_factors("spgemm", [("A", op_a, a), ("B", op_b, b)])?;
        let forms = [Form::new(op_a, a)?, Form::new(op_b, b)?];
        let (graph, numeric) = plan_product(forms[0].graph(a), forms[1].graph(b))?;
        Ok(Self { stamps: [a.stamp, b.stamp], forms, graph, numeric })
    }

    /// The product's graph. Clone it to make the matrix that [`apply`](Self::apply) fills.
    pub fn graph(&self) -> &CrsGraph<S, I> {
        &self.graph
    }

    /// Overwrites the values of `C` with those of the product, as [`spgemm`] gives them. On the
    /// host it allocates only while a thread's workspace grows.
    ///
    /// # Errors
    ///
    /// `StalePlan` if an operand or the result has a different sparsity pattern from the plan's.
    pub fn apply<'a, 'b>(
        &mut self,
        a: impl Into<CrsRef<'a, S, T, I>>,
        b: impl Into<CrsRef<'b, S, T, I>>,
        c: &mut CrsMatrix<S, T, I>,
    ) -> Result<()> {
        self.run("spgemm", a.into(), b.into(), c)
    }

    /// [`Self::apply`] as a part of `operation`.
    pub(super) fn run(
        &mut self,
        operation: &str,
        a: CrsRef<'_, S, T, I>,
        b: CrsRef<'_, S, T, I>,
        c: &mut CrsMatrix<S, T, I>,
    ) -> Result<()> {
        let [form_a, form_b] = &mut self.forms;
        let given = c.graph().view();
        let planned = self.graph.view().stamp;
        ensure_planned(
            operation,
            [
                ("A", a.graph(), self.stamps[0]),
                ("B", b.graph(), self.stamps[1]),
                ("C", given, planned),
            ],
        )?;
        let Some((provider, state)) = self.numeric.as_ref().filter(|_| self.graph.nnz() > 0) else {
            return Ok(());
        };
        let factors = [form_a.of(a)?.args(), form_b.of(b)?.args()];
        let (graph, values) = c.parts_mut();
        let product = || state.apply(factors, (graph.args(), values.span));
        let outcome = graph.space.backend().observe("planned spgemm", provider, product);
        outcome.or_else(|refusal| {
            refusal.or_try(|| bail!(Unsupported, "spgemm: {provider} declined its own plan"))
        })
    }

    /// The name of the provider that computes the values.
    pub fn provider(&self) -> &'static str {
        self.numeric.as_ref().map_or("native", |numeric| numeric.0)
    }

    /// The memory that the plan keeps, beside the product's graph.
    pub fn bytes(&self) -> usize {
        self.forms.iter().map(Form::bytes).sum::<usize>()
            + self.numeric.as_ref().map_or(0, |numeric| numeric.1.bytes())
    }

    pub(super) fn stamps(&self) -> [Stamp; 2] {
        self.stamps
    }
}

impl<S: Space, T: Scalar, I: Index> fmt::Debug for SpgemmPlan<S, T, I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SpgemmPlan")
            .field("graph", &self.graph)
            .field("provider", &self.provider())
            .finish_non_exhaustive()
    }
}
