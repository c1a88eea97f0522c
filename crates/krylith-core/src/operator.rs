//! What solvers see of a matrix or a preconditioner.

use std::fmt;

use crate::moduli::{can_multiply_moduli, multiply_moduli};
use crate::{
    AnyCrsRef, AsCrs, AsVector, AsVectorMut, CrsMatrix, CrsRef, Index, Op, Result, Scalar, Space,
    VectorMut, VectorRef, bail, blas1, ensure, spmv,
};

/// A map from vectors to vectors: a matrix, a preconditioner or a closure ([`from_fn`]).
///
/// Only `shape` and `apply` are required. The other methods let solvers take faster paths, and
/// check more. `apply` takes `&self`, so scratch vectors belong in a `Mutex`. [`OperatorExt`]
/// applies an operator to any vectors.
///
/// ```
/// use krylith::prelude::*;
///
/// /// Forward Gauss-Seidel. `HostSpace` gives it rows and slices.
/// struct GaussSeidel<'a, S>(&'a CrsMatrix<S, f64>);
///
/// impl<S: HostSpace> Operator<S, f64> for GaussSeidel<'_, S> {
///     fn shape(&self) -> (usize, usize) {
///         self.0.shape()
///     }
///
///     fn apply(&self, x: VectorRef<'_, S, f64>, mut y: VectorMut<'_, S, f64>) -> Result<()> {
///         y.copy_from_slice(x.as_slice())?;
///         let y = y.as_mut_slice();
///         for (i, j, value) in self.0.entries().filter(|(i, j, _)| j <= i) {
///             y[i] = if j < i { y[i] - value * y[j] } else { y[i] / value };
///         }
///         Ok(())
///     }
/// }
///
/// let space = Serial::new()?;
/// let a: CrsMatrix<_, f64> = krylith::io::generate(&space, "stencil27:6")?;
/// let b = Vector::filled(&space, a.rows(), 1.0)?;
/// let report = Solver::gmres().preconditioner(GaussSeidel(&a)).solve(&a, &b, &mut b.zeros_like()?)?;
/// assert!(report.iterations < 10);
/// # Ok::<(), krylith::Error>(())
/// ```
#[doc(alias("LinearOperator", "MATSHELL", "matrix-free"))]
pub trait Operator<S: Space, T: Scalar> {
    /// The lengths, on this rank, of `y` and of `x`.
    fn shape(&self) -> (usize, usize);

    /// `y = A·x`. What `y` holds beforehand is unspecified.
    fn apply(&self, x: VectorRef<'_, S, T>, y: VectorMut<'_, S, T>) -> Result<()>;

    /// `y = A·x` for a square operator, returning `xᴴy`. Override it to save a pass over both.
    fn apply_dot(&self, x: VectorRef<'_, S, T>, mut y: VectorMut<'_, S, T>) -> Result<T> {
        self.apply(x, y.view_mut())?;
        blas1::dot(&x, &y)
    }

    /// `y = Aᴴ·x`, which only least squares needs. By default it is an error.
    fn apply_adjoint(&self, x: VectorRef<'_, S, T>, y: VectorMut<'_, S, T>) -> Result<()> {
        let _ = (x, y);
        bail!(Unsupported, "the operator has no adjoint; implement `Operator::apply_adjoint`")
    }

    /// `y = |A|·|x|`, where the bars take each element's modulus, or its `|re| + |im|`. Solvers
    /// equilibrate the rows with it, and find the backward error. Returns false, and writes
    /// nothing, if the operator does not know its entries. By default it uses
    /// [`as_sparse`](Self::as_sparse).
    fn apply_moduli(&self, x: VectorRef<'_, S, T>, y: VectorMut<'_, S, T>) -> Result<bool> {
        match self.as_sparse().filter(|_| can_multiply_moduli(x)) {
            Some(a) => multiply_moduli(Op::Plain, a, x, y).map(|()| true),
            None => Ok(false),
        }
    }

    /// The sparse matrix that this operator is, if any. Solvers then plan its products.
    fn as_sparse(&self) -> Option<AnyCrsRef<'_, S, T>> {
        None
    }

    /// The entries in this rank's rows and columns, which without ranks are all. Solvers look in
    /// them for regions that are almost cut off. By default it is [`as_sparse`](Self::as_sparse).
    fn as_local_sparse(&self) -> Option<AnyCrsRef<'_, S, T>> {
        self.as_sparse()
    }

    /// The vector `d`, if this operator is `diag(d)`. Solvers then fuse it into other passes.
    fn as_diagonal(&self) -> Option<VectorRef<'_, S, T>> {
        None
    }

    /// Whether this is one fixed linear map. An inner solve is not, and solvers that it
    /// preconditions then use their flexible forms.
    fn is_linear(&self) -> bool {
        true
    }

    /// Whether a solver on a GPU may apply this before it knows that it needs to, and so wait for
    /// the device once in many iterations. The few extra calls at the end may get any `x`, NaNs
    /// included, and their results are dropped. Say so if `apply` only queues work and has no other
    /// effect.
    fn may_run_ahead(&self) -> bool {
        false
    }
}

/// Applies any [`Operator`] to any kind of vector.
///
/// ```
/// use krylith::prelude::*;
///
/// let space = Serial::new()?;
/// let a: CrsMatrix<_, f64> = krylith::io::generate(&space, "poisson2d:1")?;
/// let (x, mut y) = (Vector::filled(&space, 1, 2.0)?, Vector::zeros(&space, 1)?);
/// Jacobi::new(&a)?.apply_to(&x, &mut y)?;
/// assert_eq!(y.as_slice(), [0.5]);
/// # Ok::<(), krylith::Error>(())
/// ```
pub trait OperatorExt<S: Space, T: Scalar>: Operator<S, T> {
    /// `y = A·x`.
    fn apply_to(&self, x: &impl AsVector<S, T>, y: &mut impl AsVectorMut<S, T>) -> Result<()> {
        self.apply(x.view(), y.view_mut())
    }

    /// `y = Aᴴ·x`.
    fn apply_adjoint_to(
        &self,
        x: &impl AsVector<S, T>,
        y: &mut impl AsVectorMut<S, T>,
    ) -> Result<()> {
        self.apply_adjoint(x.view(), y.view_mut())
    }
}

impl<S: Space, T: Scalar, A: Operator<S, T> + ?Sized> OperatorExt<S, T> for A {}

macro_rules! forward_operator {
    ($($pointer:ty),*) => {$(
        impl<S: Space, T: Scalar, A: Operator<S, T> + ?Sized> Operator<S, T> for $pointer {
            fn shape(&self) -> (usize, usize) {
                (**self).shape()
            }

            fn apply(&self, x: VectorRef<'_, S, T>, y: VectorMut<'_, S, T>) -> Result<()> {
                (**self).apply(x, y)
            }

            fn apply_dot(&self, x: VectorRef<'_, S, T>, y: VectorMut<'_, S, T>) -> Result<T> {
                (**self).apply_dot(x, y)
            }

            fn apply_adjoint(&self, x: VectorRef<'_, S, T>, y: VectorMut<'_, S, T>) -> Result<()> {
                (**self).apply_adjoint(x, y)
            }

            fn apply_moduli(&self, x: VectorRef<'_, S, T>, y: VectorMut<'_, S, T>) -> Result<bool> {
                (**self).apply_moduli(x, y)
            }

            fn as_sparse(&self) -> Option<AnyCrsRef<'_, S, T>> {
                (**self).as_sparse()
            }

            fn as_local_sparse(&self) -> Option<AnyCrsRef<'_, S, T>> {
                (**self).as_local_sparse()
            }

            fn as_diagonal(&self) -> Option<VectorRef<'_, S, T>> {
                (**self).as_diagonal()
            }

            fn is_linear(&self) -> bool {
                (**self).is_linear()
            }

            fn may_run_ahead(&self) -> bool {
                (**self).may_run_ahead()
            }
        }
    )*};
}

forward_operator!(&A, &mut A, Box<A>, std::sync::Arc<A>);

macro_rules! matrix_operator {
    ($($matrix:ty),*) => {$(
        impl<S: Space, T: Scalar, I: Index> Operator<S, T> for $matrix {
            fn shape(&self) -> (usize, usize) {
                (self.rows(), self.cols())
            }

            fn apply(&self, x: VectorRef<'_, S, T>, mut y: VectorMut<'_, S, T>) -> Result<()> {
                spmv(T::ONE, Op::Plain, self, &x, T::ZERO, &mut y)
            }

            fn apply_adjoint(&self, x: VectorRef<'_, S, T>, mut y: VectorMut<'_, S, T>) -> Result<()> {
                spmv(T::ONE, Op::Adjoint, self, &x, T::ZERO, &mut y)
            }

            fn as_sparse(&self) -> Option<AnyCrsRef<'_, S, T>> {
                Some(self.as_crs())
            }

            fn may_run_ahead(&self) -> bool {
                true
            }
        }
    )*};
}

matrix_operator!(CrsMatrix<S, T, I>, CrsRef<'_, S, T, I>);

/// A closure as an [`Operator`], from [`from_fn`].
#[derive(Clone)]
pub struct FnOperator<F> {
    shape: (usize, usize),
    apply: F,
    runs_ahead: bool,
}

impl<F> FnOperator<F> {
    /// Lets solvers on a GPU call the closure ahead of need: see [`Operator::may_run_ahead`].
    #[must_use]
    pub fn run_ahead(self) -> Self {
        Self { runs_ahead: true, ..self }
    }
}

/// The operator of the given shape that calls `apply(x, y)` to set `y = A·x`.
///
/// ```
/// use krylith::prelude::*;
///
/// let space = Serial::new()?;
/// let twice = krylith::from_fn((3, 3), |x, mut y| blas1::axpby(2.0, &x, 0.0, &mut y));
/// let b = Vector::filled(&space, 3, 8.0)?;
/// let mut x = b.zeros_like()?;
/// Solver::cg().solve(&twice, &b, &mut x)?;
/// assert_eq!(x.as_slice(), [4.0; 3]);
/// # Ok::<(), krylith::Error>(())
/// ```
pub fn from_fn<S: Space, T: Scalar, F>(shape: (usize, usize), apply: F) -> FnOperator<F>
where
    F: Fn(VectorRef<'_, S, T>, VectorMut<'_, S, T>) -> Result<()>,
{
    FnOperator { shape, apply, runs_ahead: false }
}

impl<S: Space, T: Scalar, F> Operator<S, T> for FnOperator<F>
where
    F: Fn(VectorRef<'_, S, T>, VectorMut<'_, S, T>) -> Result<()>,
{
    fn shape(&self) -> (usize, usize) {
        self.shape
    }

    fn apply(&self, x: VectorRef<'_, S, T>, y: VectorMut<'_, S, T>) -> Result<()> {
        let (rows, cols) = self.shape;
        let (m, n) = (y.len(), x.len());
        ensure!(
            (rows, cols) == (m, n),
            Shape,
            "the operator is {rows}×{cols}, but x has length {n} and y has length {m}"
        );
        (self.apply)(x, y)
    }

    fn may_run_ahead(&self) -> bool {
        self.runs_ahead
    }
}

impl<F> fmt::Debug for FnOperator<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FnOperator").field("shape", &self.shape).finish_non_exhaustive()
    }
}
