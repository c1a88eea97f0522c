//! The two products that multigrid is set up with.

use std::fmt;

use super::spgemm::check_factors;
use super::{SpgemmPlan, ensure_planned, spgemm};
use crate::backend::{NativeOnly, Operation, Pending, Spgemm};
use crate::kernel::launch::reduce_later;
use crate::kernel::{Crs, Graph, MinAt, Segment, Segments, Team, parallel_for};
use crate::sparse::build::find;
use crate::sparse::transpose::with_form;
use crate::{
    AsVector, CrsGraph, CrsMatrix, CrsRef, GraphRef, Index, Op, Result, Scalar, Space, Vector,
    VectorRef, bail, ensure, kernel,
};

fn check_triple<S: Space, I: Index>(op_r: Op, [r, a, p]: [GraphRef<'_, S, I>; 3]) -> Result<()> {
    check_factors("galerkin", [("R", op_r, r), ("A", Op::Plain, a)])?;
    check_factors("galerkin", [("A", Op::Plain, a), ("P", Op::Plain, p)])
}

/// The product of the factors in one pass, if the space has that for them and is not to use a
/// vendor's products.
fn in_one_pass<S: Space, T: Scalar, I: Index, const N: usize>(
    operation: &'static str,
    first: CrsRef<'_, S, T, I>,
    rest: [CrsRef<'_, S, T, I>; N],
) -> Result<Option<CrsMatrix<S, T, I>>> {
    let space = first.space();
    let backend = first.space().backend();
    if first.nnz() == 0
        || rest.iter().any(|factor| factor.nnz() == 0)
        || backend.prefers_vendor(Operation::Spgemm)?
    {
        return Ok(None);
    }
    let made = backend.try_dispatch::<dyn Spgemm<T, I>, _>(NativeOnly(operation), |p| {
        p.chain(first.args(), &rest.map(CrsRef::args))
    })?;
    made.map(|made| CrsMatrix::adopt(space, made)).transpose()
}

/// `op_r(R)·A·P`. For `Pᴴ·A·P`, pass `Op::Adjoint` and `P` twice.
///
/// ```
/// use krylith::prelude::*;
///
/// let space = Threads::new()?;
/// let a: CrsMatrix<_, f64> = krylith::io::generate(&space, "poisson2d:2")?;
/// let p = CrsMatrix::from_triplets(&space, (4, 2), &[0, 1, 2, 3], &[0, 0, 1, 1], &[1.0; 4])?;
/// assert_eq!(krylith::galerkin(Op::Adjoint, &p, &a, &p)?.values().as_slice(), [6.0, -2.0, -2.0, 6.0]);
/// # Ok::<(), krylith::Error>(())
/// ```
///
/// # Errors
///
/// `Shape` if the dimensions do not match, and `Placement` if the operands are on different devices
/// or streams. `IndexOverflow` if the result's nonzeros do not fit the index type, and
/// `OutOfMemory` if it cannot be allocated.
#[doc(alias("MatPtAP", "RAP"))]
pub fn galerkin<'r, 'a, 'p, S: Space, T: Scalar, I: Index>(
    op_r: Op,
    r: impl Into<CrsRef<'r, S, T, I>>,
    a: impl Into<CrsRef<'a, S, T, I>>,
    p: impl Into<CrsRef<'p, S, T, I>>,
) -> Result<CrsMatrix<S, T, I>> {
    let (r, a, p) = (r.into(), a.into(), p.into());
    check_triple(op_r, [r.graph(), a.graph(), p.graph()])?;
    with_form(op_r, r, |r| match in_one_pass("galerkin", r, [a, p])? {
        Some(product) => Ok(product),
        None => spgemm(Op::Plain, r, Op::Plain, &spgemm(Op::Plain, a, Op::Plain, p)?),
    })
}

/// [`galerkin`] again and again, with the rules of [`SpgemmPlan`]. It keeps `A·P`.
pub struct GalerkinPlan<S, T, I = i32> {
    inner: SpgemmPlan<S, T, I>,
    a_p: CrsMatrix<S, T, I>,
    outer: SpgemmPlan<S, T, I>,
}

impl<S: Space, T: Scalar, I: Index> GalerkinPlan<S, T, I> {
    /// Finds the graph of `op_r(R)·A·P`.
    pub fn new<'r, 'a, 'p>(
        op_r: Op,
        r: impl Into<CrsRef<'r, S, T, I>>,
        a: impl Into<CrsRef<'a, S, T, I>>,
        p: impl Into<CrsRef<'p, S, T, I>>,
    ) -> Result<Self> {
        let (r, a, p) = (r.into(), a.into(), p.into());
        check_triple(op_r, [r.graph(), a.graph(), p.graph()])?;
        let inner = SpgemmPlan::new(Op::Plain, a, Op::Plain, p)?;
        let a_p = CrsMatrix::zeros(inner.graph().clone())?;
        Ok(Self { outer: SpgemmPlan::new(op_r, r, Op::Plain, &a_p)?, inner, a_p })
    }

    /// The product's graph.
    pub fn graph(&self) -> &CrsGraph<S, I> {
        self.outer.graph()
    }

    /// Overwrites the values of `C` with those of the product.
    ///
    /// # Errors
    ///
    /// `StalePlan` if an operand or the result has a different sparsity pattern from the plan's.
    pub fn apply<'r, 'a, 'p>(
        &mut self,
        r: impl Into<CrsRef<'r, S, T, I>>,
        a: impl Into<CrsRef<'a, S, T, I>>,
        p: impl Into<CrsRef<'p, S, T, I>>,
        c: &mut CrsMatrix<S, T, I>,
    ) -> Result<()> {
        let (r, a, p) = (r.into(), a.into(), p.into());
        let [of_a, of_p] = self.inner.stamps();
        let factors = [
            ("R", r.graph(), self.outer.stamps()[0]),
            ("A", a.graph(), of_a),
            ("P", p.graph(), of_p),
        ];
        ensure_planned("galerkin", factors)?;
        self.inner.apply(a, p, &mut self.a_p)?;
        self.outer.run("galerkin", r, self.a_p.view(), c)
    }

    /// The memory that the plan keeps, beside the product's graph.
    pub fn bytes(&self) -> usize {
        let kept = (self.a_p.rows() + 1 + self.a_p.nnz()) * size_of::<I>()
            + self.a_p.nnz() * size_of::<T>();
        kept + self.inner.bytes() + self.outer.bytes()
    }
}

impl<S: Space, T: Scalar, I: Index> fmt::Debug for GalerkinPlan<S, T, I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("GalerkinPlan").field("graph", self.graph()).finish_non_exhaustive()
    }
}

#[kernel]
fn stores_diagonal<I: Index>(i: usize, a: &Graph<I>) -> u8 {
    (find(a.columns(i), i) < a.columns(i).len()) as u8
}

/// Refuses a square graph that lacks a diagonal entry.
fn check_diagonal<S: Space, I: Index>(a: GraphRef<'_, S, I>) -> Result<Pending<'_, ()>> {
    let each = stores_diagonal(a).label("check diagonal");
    reduce_later(a.space, a.rows(), MinAt, each)?.and_then(|least| match least {
        Some((0, row)) => {
            bail!(Singular, "jacobi_product: row {row} of A has no diagonal entry; rows start at 0")
        }
        _ => Ok(()),
    })
}

#[kernel]
fn iteration_row<T: Scalar, I: Index>(
    team: &mut Team,
    row: &mut Segment<T>,
    weight: &T,
    a: &Crs<T, I>,
    omega: T,
) {
    let i = team.index();
    let factor = omega * *weight;
    let (columns, values) = (a.columns(i), a.values(i));
    team.update(0..columns.len(), row, |k, value| {
        let term = if omega == T::ZERO { T::ZERO } else { factor * values[k] };
        *value = if columns[k].to_usize() == i { T::ONE - term } else { -term };
    });
}

/// Room for the values of `I − ω·W·A` on `A`'s own graph, which for that must have its whole
/// diagonal.
struct IterationMatrix<S, T>(Vector<S, T>);

impl<S: Space, T: Scalar> IterationMatrix<S, T> {
    fn new<I: Index>(a: GraphRef<'_, S, I>, b: GraphRef<'_, S, I>) -> Result<Self> {
        let (m, n) = a.shape;
        ensure!(m == n, Shape, "jacobi_product: A is {m}×{n}, not square");
        check_factors("jacobi_product", [("A", Op::Plain, a), ("B", Op::Plain, b)])?;
        Vector::zeros(a.space, a.nnz()).map(Self)
    }

    fn of<'a, I: Index>(
        &'a mut self,
        omega: T,
        weights: VectorRef<'_, S, T>,
        a: CrsRef<'a, S, T, I>,
    ) -> Result<CrsRef<'a, S, T, I>> {
        let (n, len) = (a.rows(), weights.len());
        ensure!(n == len, Shape, "jacobi_product: A is {n}×{n}, but there are {len} weights");
        let rows = Segments::like_rows(a.graph(), &mut self.0)?;
        let each = iteration_row(rows, weights, a, omega).teams_for(a.graph());
        parallel_for(a.space(), n, each.label("jacobi_product"))?;
        CrsRef::new(a.graph(), self.0.view())
    }
}

/// `(I − ω·diag(weights)·A)·B` as one product, with no sum of matrices. With the inverse of `A`'s
/// diagonal as the weights, it is a step of Jacobi on each column of `B`, which smooths a
/// prolongator. `A` must store its whole diagonal.
pub fn jacobi_product<'a, 'b, S: Space, T: Scalar, I: Index>(
    omega: T,
    weights: &impl AsVector<S, T>,
    a: impl Into<CrsRef<'a, S, T, I>>,
    b: impl Into<CrsRef<'b, S, T, I>>,
) -> Result<CrsMatrix<S, T, I>> {
    let (a, b) = (a.into(), b.into());
    let mut iteration = IterationMatrix::new(a.graph(), b.graph())?;
    let check = check_diagonal(a.graph())?;
    let iteration = iteration.of(omega, weights.view(), a)?;
    let product = in_one_pass("jacobi_product", iteration, [b])?
        .map_or_else(|| spgemm(Op::Plain, iteration, Op::Plain, b), Ok)?;
    check.wait().map(|()| product)
}

/// [`jacobi_product`] again and again, with the rules of [`SpgemmPlan`].
pub struct JacobiProductPlan<S, T, I = i32> {
    iteration: IterationMatrix<S, T>,
    product: SpgemmPlan<S, T, I>,
}

impl<S: Space, T: Scalar, I: Index> JacobiProductPlan<S, T, I> {
    /// Finds the graph, which is that of `A·B`.
    pub fn new<'a, 'b>(
        a: impl Into<CrsRef<'a, S, T, I>>,
        b: impl Into<CrsRef<'b, S, T, I>>,
    ) -> Result<Self> {
        let (a, b) = (a.into().graph(), b.into().graph());
        let iteration = IterationMatrix::new(a, b)?;
        check_diagonal(a)?.wait()?;
        Ok(Self { iteration, product: SpgemmPlan::for_graphs(Op::Plain, a, Op::Plain, b)? })
    }

    /// The product's graph.
    pub fn graph(&self) -> &CrsGraph<S, I> {
        self.product.graph()
    }

    /// Overwrites the values of `C` with those of the product.
    pub fn apply<'a, 'b>(
        &mut self,
        omega: T,
        weights: &impl AsVector<S, T>,
        a: impl Into<CrsRef<'a, S, T, I>>,
        b: impl Into<CrsRef<'b, S, T, I>>,
        c: &mut CrsMatrix<S, T, I>,
    ) -> Result<()> {
        let a = a.into();
        ensure_planned("jacobi_product", [("A", a.graph(), self.product.stamps()[0])])?;
        self.product.run(
            "jacobi_product",
            self.iteration.of(omega, weights.view(), a)?,
            b.into(),
            c,
        )
    }

    /// The memory that the plan keeps, beside the product's graph.
    pub fn bytes(&self) -> usize {
        self.iteration.0.len() * size_of::<T>() + self.product.bytes()
    }
}

impl<S: Space, T: Scalar, I: Index> fmt::Debug for JacobiProductPlan<S, T, I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("JacobiProductPlan").field("graph", self.graph()).finish_non_exhaustive()
    }
}
