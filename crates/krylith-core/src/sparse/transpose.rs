//! `op(A)` as a matrix of its own.

use super::build::{empty_graph, gather_sums};
use crate::backend::{NativeOnly, Operation, Transpose};
use crate::kernel::parallel_for;
use crate::{
    AsVector, AsVectorMut, CrsGraph, CrsMatrix, CrsRef, GraphRef, Index, Op, Result, Scalar, Space,
    Vector, VectorRef, blas1, kernel,
};

#[kernel]
fn conjugate_each<T: Scalar>(_: usize, value: &mut T) {
    *value = value.conj();
}

fn conjugate_in_place<S: Space, T: Scalar>(values: &mut impl AsVectorMut<S, T>) -> Result<()> {
    let values = values.view_mut();
    match T::IS_COMPLEX {
        true => parallel_for(values.space, values.len(), conjugate_each(values).label("conjugate")),
        false => Ok(()),
    }
}

/// The graph of a transpose, and where each of its entries is in the original.
pub(crate) struct Transposition<S, I> {
    pub(crate) graph: CrsGraph<S, I>,
    pub(crate) positions: Vector<S, I>,
}

impl<S: Space, I: Index> Transposition<S, I> {
    pub(crate) fn of(a: GraphRef<'_, S, I>) -> Result<Self> {
        let space = a.space;
        if a.nnz() == 0 {
            let graph = empty_graph(space, Op::Transpose.shape(a.shape))?;
            return Ok(Self { graph, positions: Vector::zeros(space, 0)? });
        }
        let (graph, positions) = space
            .backend()
            .dispatch::<dyn Transpose<f64, I>, _>(NativeOnly("transpose graph"), |p| {
                p.transpose_graph(a.args())
            })?;
        Ok(Self { graph: CrsGraph::adopt(space, graph)?, positions: Vector::new(space, positions) })
    }

    /// Overwrites `output` with the transpose's values.
    fn gather<T: Scalar>(
        &self,
        values: VectorRef<'_, S, T>,
        output: &mut Vector<S, T>,
    ) -> Result<()> {
        let entries = self.positions.len();
        assert!(values.len() == entries && output.len() == entries);
        // SAFETY: the positions are a permutation of the entries.
        unsafe { gather_sums((None, self.positions.view().span), values.span, output) }
    }
}

/// The graph of `Aᵀ`.
pub fn transposed<S: Space, I: Index>(a: GraphRef<'_, S, I>) -> Result<CrsGraph<S, I>> {
    Ok(Transposition::of(a)?.graph)
}

/// What a plan keeps to turn each new `A` on one graph into `op(A)`. For the plain form that is
/// nothing.
pub(crate) struct Form<S, T, I> {
    conjugates: bool,
    transposition: Option<Transposition<S, I>>,
    values: Option<Vector<S, T>>,
}

impl<S: Space, T: Scalar, I: Index> Form<S, T, I> {
    pub(crate) fn new(op: Op, a: GraphRef<'_, S, I>) -> Result<Self> {
        let conjugates = T::IS_COMPLEX && op.conjugates();
        let transposition = op.transposes().then(|| Transposition::of(a)).transpose()?;
        let values = (conjugates || op.transposes()).then(|| Vector::zeros(a.space, a.nnz()));
        Ok(Self { conjugates, transposition, values: values.transpose()? })
    }

    /// The graph of `op(A)`.
    pub(crate) fn graph<'a>(&'a self, a: GraphRef<'a, S, I>) -> GraphRef<'a, S, I> {
        self.transposition.as_ref().map_or(a, |transposition| transposition.graph.view())
    }

    /// `op(A)`, for a matrix on the graph that this was made for.
    pub(crate) fn of<'a>(&'a mut self, a: CrsRef<'a, S, T, I>) -> Result<CrsRef<'a, S, T, I>> {
        if let Some(values) = &mut self.values {
            match &self.transposition {
                Some(transposition) => transposition.gather(a.values(), values)?,
                None => blas1::copy(&a.values(), values)?,
            }
            if self.conjugates {
                conjugate_in_place(values)?;
            }
        }
        self.values
            .as_ref()
            .map_or(Ok(a), |values| CrsRef::new(self.graph(a.graph()), values.view()))
    }

    pub(crate) fn bytes(&self) -> usize {
        let indices = self
            .transposition
            .as_ref()
            .map_or(0, |kept| kept.graph.rows() + 1 + 2 * kept.graph.nnz());
        indices * size_of::<I>() + self.values.as_ref().map_or(0, Vector::len) * size_of::<T>()
    }
}

/// Calls `work` with `op(A)`, which is made first unless it is `A` itself.
pub(crate) fn with_form<S: Space, T: Scalar, I: Index, R>(
    op: Op,
    a: CrsRef<'_, S, T, I>,
    work: impl FnOnce(CrsRef<'_, S, T, I>) -> Result<R>,
) -> Result<R> {
    match op {
        Op::Transpose => work(transpose(a)?.view()),
        Op::Adjoint => work(adjoint(a)?.view()),
        _ => work(Form::new(op, a.graph())?.of(a)?),
    }
}

/// `Aᵀ`. Products and solves take an [`Op`], and need no such copy.
pub fn transpose<'a, S: Space, T: Scalar, I: Index>(
    a: impl Into<CrsRef<'a, S, T, I>>,
) -> Result<CrsMatrix<S, T, I>> {
    let a = a.into();
    let space = a.space();
    let backend = a.space().backend();
    if a.nnz() > 0
        && let Some(made) = backend
            .try_dispatch::<dyn Transpose<T, I>, _>(Operation::Transpose, |p| {
                p.transpose(a.args())
            })?
    {
        return CrsMatrix::adopt(space, made);
    }
    let transposition = Transposition::of(a.graph())?;
    let mut values = Vector::zeros(space, a.nnz())?;
    transposition.gather(a.values(), &mut values)?;
    CrsMatrix::new(transposition.graph, values)
}

/// `Aᴴ`, the conjugate transpose.
pub fn adjoint<'a, S: Space, T: Scalar, I: Index>(
    a: impl Into<CrsRef<'a, S, T, I>>,
) -> Result<CrsMatrix<S, T, I>> {
    let mut adjoint = transpose(a)?;
    conjugate(&mut adjoint).map(|()| adjoint)
}

/// Conjugates every entry, in place.
pub fn conjugate<S: Space, T: Scalar, I: Index>(a: &mut CrsMatrix<S, T, I>) -> Result<()> {
    conjugate_in_place(&mut a.values_mut())
}
