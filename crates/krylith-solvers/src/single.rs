//! A preconditioner in single precision, inside a solve in double.

use std::fmt;
use std::sync::Mutex;

use krylith_core::algorithm::nearest_power_of_two;
use krylith_core::kernel::parallel_for;
use krylith_core::{
    AsVector, AsVectorMut, CrsGraph, CrsMatrix, CrsRef, Index, Operator, Real, Result, Scalar,
    Space, Vector, VectorMut, VectorRef, kernel, sparse,
};

use crate::Preconditioner;
use crate::preconditioner::{Guard, lock};
use crate::snapshot::ensure_same_pattern;

const NAME: &str = "single precision";

#[kernel]
fn change_precision<A: Scalar, B: Scalar>(_: usize, to: &mut B, from: &A, factor: f64) {
    *to = B::from_parts(
        B::from_f64(factor * from.re().to_f64()).re(),
        B::from_f64(factor * from.im().to_f64()).re(),
    );
}

fn convert<S: Space, A: Scalar, B: Scalar>(
    factor: f64,
    from: VectorRef<'_, S, A>,
    to: VectorMut<'_, S, B>,
) -> Result<()> {
    parallel_for(from.space(), from.len(), change_precision(to, from, factor).label(NAME))
}

/// A preconditioner `P` that is built and applied in single precision, and so moves less memory.
/// The solve still reaches its own precision.
///
/// `P` gets the matrix divided by a power of two, so that its largest entry is near 1. Entries
/// below about 1e-38 of that are lost. Vectors are not scaled, which suits those that a
/// [`Solver`](crate::Solver) passes.
///
/// ```
/// use krylith::SinglePrecision;
/// use krylith::prelude::*;
///
/// let space = Threads::new()?;
/// let a: CrsMatrix<_, f64> = krylith::io::generate(&space, "poisson3d:16")?;
/// let b = Vector::filled(&space, a.rows(), 1.0)?;
/// let amg = SinglePrecision::new(&a, |single| Amg::new(single))?;
/// Solver::cg().rtol(1e-12).preconditioner(&amg).solve(&a, &b, &mut b.zeros_like()?)?;
/// # Ok::<(), krylith::Error>(())
/// ```
#[doc(alias("mixed precision"))]
pub struct SinglePrecision<S, T: Scalar, I, P> {
    guard: Guard,
    inner: P,
    graph: CrsGraph<S, I>,
    /// Where refreshes convert the matrix, from the first on.
    matrix: Option<CrsMatrix<S, T::Single, I>>,
    factor: f64,
    work: Mutex<[Vector<S, T::Single>; 2]>,
}

/// Writes the values of `a` times a power of two, which it returns.
fn narrow<S: Space, T: Scalar, I: Index>(
    a: CrsRef<'_, S, T, I>,
    single: &mut CrsMatrix<S, T::Single, I>,
) -> Result<f64> {
    let largest = sparse::norm_max(a)?.to_f64();
    let factor = if largest > 0.0 { nearest_power_of_two::<f64>(largest).recip() } else { 1.0 };
    convert(factor, a.values(), single.values_mut()).map(|()| factor)
}

impl<S: Space, T: Scalar, I: Index, P: Preconditioner<S, T::Single, I>>
    SinglePrecision<S, T, I, P>
{
    /// Calls `build` with a square matrix in single precision.
    pub fn new<'a>(
        a: impl Into<CrsRef<'a, S, T, I>>,
        build: impl FnOnce(CrsRef<'_, S, T::Single, I>) -> Result<P>,
    ) -> Result<Self> {
        let a = a.into();
        let guard = Guard::new(NAME, a.shape())?;
        let graph = a.graph().to_shared()?;
        let zeros = || Vector::zeros(a.space(), a.rows());
        let mut single = CrsMatrix::zeros(graph.clone())?;
        let factor = narrow(a, &mut single)?;
        let inner = build(single.view())?;
        drop(single);
        Ok(Self {
            guard,
            inner,
            graph,
            matrix: None,
            factor,
            work: Mutex::new([zeros()?, zeros()?]),
        })
    }

    /// Converts new values on the same pattern, and refreshes `P` with them.
    pub fn refresh<'a>(&mut self, a: impl Into<CrsRef<'a, S, T, I>>) -> Result<()> {
        let a = a.into();
        self.guard.begin_refresh(self.graph.space(), a)?;
        ensure_same_pattern(NAME, self.graph.view(), a.graph())?;
        let single = self.matrix.take().map_or_else(|| CrsMatrix::zeros(self.graph.clone()), Ok)?;
        let single = self.matrix.insert(single);
        self.factor = narrow(a, single)?;
        self.inner.refresh(single.view()).map(|()| self.guard.end_refresh())
    }

    /// `P`.
    pub fn inner(&self) -> &P {
        &self.inner
    }
}

impl<S: Space, T: Scalar, I: Index, P: Preconditioner<S, T::Single, I>> Operator<S, T>
    for SinglePrecision<S, T, I, P>
{
    fn shape(&self) -> (usize, usize) {
        self.guard.shape()
    }

    fn apply(&self, x: VectorRef<'_, S, T>, y: VectorMut<'_, S, T>) -> Result<()> {
        let (x, y) = self.guard.operands(x, y)?;
        let [given, found] = &mut *lock(&self.work);
        convert(1.0, x, given.view_mut())?;
        self.inner.apply(given.view(), found.view_mut())?;
        convert(self.factor, found.view(), y)
    }

    fn is_linear(&self) -> bool {
        self.inner.is_linear()
    }

    fn may_run_ahead(&self) -> bool {
        self.inner.may_run_ahead()
    }
}

impl<S: Space, T: Scalar, I: Index, P: Preconditioner<S, T::Single, I>> Preconditioner<S, T, I>
    for SinglePrecision<S, T, I, P>
{
    fn refresh(&mut self, a: CrsRef<'_, S, T, I>) -> Result<()> {
        Self::refresh(self, a)
    }
}

impl<S, T: Scalar, I, P: fmt::Debug> fmt::Debug for SinglePrecision<S, T, I, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("SinglePrecision").field(&self.inner).finish()
    }
}
