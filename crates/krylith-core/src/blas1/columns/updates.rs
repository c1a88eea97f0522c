//! What writes a matrix.

use super::ensure_alike;
use crate::backend::Span;
use crate::kernel::{View, parallel_for};
use crate::{
    AsMatrix, AsMatrixMut, AsVector, MatrixMut, MatrixRef, Real, Result, Scalar, Space, Vector,
    VectorRef, ensure, kernel,
};

/// One factor for all columns, or a vector with one for each. Functions take anything that converts
/// to this.
#[derive(Debug)]
#[expect(missing_docs, reason = "the type's summary describes both")]
#[non_exhaustive]
pub enum Coefficient<'a, S: Space, T: Scalar> {
    Uniform(T),
    ByColumn(VectorRef<'a, S, T>),
}

impl<S: Space, T: Scalar> From<T> for Coefficient<'_, S, T> {
    fn from(factor: T) -> Self {
        Self::Uniform(factor)
    }
}

impl<'a, S: Space, T: Scalar> From<VectorRef<'a, S, T>> for Coefficient<'a, S, T> {
    fn from(factors: VectorRef<'a, S, T>) -> Self {
        Self::ByColumn(factors)
    }
}

impl<'a, S: Space, T: Scalar> From<&'a Vector<S, T>> for Coefficient<'a, S, T> {
    fn from(factors: &'a Vector<S, T>) -> Self {
        Self::ByColumn(factors.view())
    }
}

impl<'a, S: Space, T: Scalar> Coefficient<'a, S, T> {
    /// The factors of the columns, or else no factors and the one for all.
    fn checked(
        self,
        operation: &str,
        space: &'a S,
        (m, n): (usize, usize),
    ) -> Result<(VectorRef<'a, S, T>, T)> {
        match self {
            Self::Uniform(factor) => Ok((VectorRef::new(space, Span::empty()), factor)),
            Self::ByColumn(factors) => {
                let len = factors.len();
                ensure!(
                    len == n,
                    Shape,
                    "{operation}: the matrix is {m}×{n}, but there are {len} coefficients"
                );
                Ok((factors, T::ZERO))
            }
        }
    }
}

/// A term whose factor is zero is not read, and a real factor keeps infinities from becoming NaNs.
#[kernel]
fn combine<T: Scalar>(
    [i, j]: [usize; 2],
    z: &mut T,
    x: &View<T, 2>,
    y: &View<T, 2>,
    alphas: &[T],
    betas: &[T],
    gammas: &[T],
    uniform: [T; 3],
) {
    let alpha = if alphas.is_empty() { uniform[0] } else { alphas[j] };
    let beta = if betas.is_empty() { uniform[1] } else { betas[j] };
    let gamma = if gammas.is_empty() { uniform[2] } else { gammas[j] };
    let mut sum = if gamma == T::ZERO { T::ZERO } else { scaled(gamma, *z) };
    if alpha != T::ZERO {
        sum += scaled(alpha, x[[i, j]]);
    }
    if beta != T::ZERO {
        sum += scaled(beta, y[[i, j]]);
    }
    *z = sum;
}

/// `factor·value`. A complex 1 would make NaNs of infinities.
#[kernel::function]
pub(crate) fn scaled<T: Scalar>(factor: T, value: T) -> T {
    if factor.im() == T::ZERO.im() { value.scale(factor.re()) } else { factor * value }
}

type Term<'a, S, T> = (Coefficient<'a, S, T>, MatrixRef<'a, S, T>);

fn combination<'a, S: Space, T: Scalar>(
    operation: &'static str,
    terms: [Option<Term<'a, S, T>>; 2],
    gamma: Coefficient<'a, S, T>,
    z: MatrixMut<'a, S, T>,
) -> Result<()> {
    let space = z.space;
    let shape = z.shape();
    terms.iter().flatten().try_for_each(|term| ensure_alike(operation, term.1, z.view()))?;
    let nothing = || (T::ZERO.into(), MatrixRef::from_column(VectorRef::new(space, Span::empty())));
    let [(alpha, x), (beta, y)] = terms.map(|term| term.unwrap_or_else(nothing));
    let [alpha, beta, gamma] =
        [alpha, beta, gamma].map(|factor| factor.checked(operation, space, shape));
    let (alpha, beta, gamma) = (alpha?, beta?, gamma?);
    let each = combine(z, x, y, alpha.0, beta.0, gamma.0, [alpha.1, beta.1, gamma.1]);
    parallel_for(space, [shape.0, shape.1], each.label(operation))
}

/// `X = α·X`.
pub fn scal<'a, S: Space, T: Scalar>(
    alpha: impl Into<Coefficient<'a, S, T>>,
    x: &'a mut impl AsMatrixMut<S, T>,
) -> Result<()> {
    combination("scal", [None, None], alpha.into(), x.view_mut())
}

/// `Y += α·X`.
pub fn axpy<'a, S: Space, T: Scalar>(
    alpha: impl Into<Coefficient<'a, S, T>>,
    x: &'a impl AsMatrix<S, T>,
    y: &'a mut impl AsMatrixMut<S, T>,
) -> Result<()> {
    combination("axpy", [Some((alpha.into(), x.view())), None], T::ONE.into(), y.view_mut())
}

/// `Y = α·X + β·Y`.
pub fn axpby<'a, S: Space, T: Scalar>(
    alpha: impl Into<Coefficient<'a, S, T>>,
    x: &'a impl AsMatrix<S, T>,
    beta: impl Into<Coefficient<'a, S, T>>,
    y: &'a mut impl AsMatrixMut<S, T>,
) -> Result<()> {
    combination("axpby", [Some((alpha.into(), x.view())), None], beta.into(), y.view_mut())
}

/// `Z = α·X + β·Y + γ·Z`.
pub fn update<'a, S: Space, T: Scalar>(
    alpha: impl Into<Coefficient<'a, S, T>>,
    x: &'a impl AsMatrix<S, T>,
    beta: impl Into<Coefficient<'a, S, T>>,
    y: &'a impl AsMatrix<S, T>,
    gamma: impl Into<Coefficient<'a, S, T>>,
    z: &'a mut impl AsMatrixMut<S, T>,
) -> Result<()> {
    combination(
        "update",
        [Some((alpha.into(), x.view())), Some((beta.into(), y.view()))],
        gamma.into(),
        z.view_mut(),
    )
}

#[kernel]
fn multiply_element<T: Scalar>([i, _]: [usize; 2], y: &mut T, x: &T, weights: &[T]) {
    *y = weights[i] * *x;
}

/// `Y = diag(w)·X`.
pub fn multiply<S: Space, T: Scalar>(
    w: &impl AsVector<S, T>,
    x: &impl AsMatrix<S, T>,
    y: &mut impl AsMatrixMut<S, T>,
) -> Result<()> {
    let (w, x, y) = (w.view(), x.view(), y.view_mut());
    let ((m, n), len) = (x.shape(), w.len());
    ensure_alike("multiply", x, y.view())?;
    ensure!(len == m, Shape, "multiply: the matrix is {m}×{n}, but there are {len} weights");
    parallel_for(y.space, [m, n], multiply_element(y, x, w).label("multiply"))
}

#[kernel]
fn modulus<T: Scalar>(_: [usize; 2], y: &mut T::Real, x: &T) {
    *y = x.abs();
}

/// The modulus of each element.
pub fn abs<S: Space, T: Scalar>(
    x: &impl AsMatrix<S, T>,
    y: &mut impl AsMatrixMut<S, T::Real>,
) -> Result<()> {
    let (x, y) = (x.view(), y.view_mut());
    ensure_alike("abs", x, y.view())?;
    parallel_for(y.space, [x.rows(), x.cols()], modulus::<S, T>(y, x).label("abs"))
}

#[kernel]
fn inverse<T: Scalar>(_: [usize; 2], y: &mut T, x: &T) {
    *y = x.recip();
}

/// The reciprocal of each element.
pub fn reciprocal<S: Space, T: Scalar>(
    x: &impl AsMatrix<S, T>,
    y: &mut impl AsMatrixMut<S, T>,
) -> Result<()> {
    let (x, y) = (x.view(), y.view_mut());
    ensure_alike("reciprocal", x, y.view())?;
    parallel_for(y.space, [x.rows(), x.cols()], inverse(y, x).label("reciprocal"))
}

#[kernel]
fn exchange<T: Scalar>(_: [usize; 2], x: &mut T, y: &mut T) {
    (*x, *y) = (*y, *x);
}

/// Exchanges the elements of two matrices.
pub fn swap<S: Space, T: Scalar>(
    x: &mut impl AsMatrixMut<S, T>,
    y: &mut impl AsMatrixMut<S, T>,
) -> Result<()> {
    let (x, y) = (x.view_mut(), y.view_mut());
    ensure_alike("swap", x.view(), y.view())?;
    parallel_for(y.space, [x.rows(), x.cols()], exchange(x, y).label("swap"))
}

#[kernel]
fn turn<T: Scalar>(_: [usize; 2], x: &mut T, y: &mut T, h: [[T; 2]; 2]) {
    (*x, *y) =
        (scaled(h[0][0], *x) + scaled(h[0][1], *y), scaled(h[1][0], *x) + scaled(h[1][1], *y));
}

fn transform<S: Space, T: Scalar>(
    operation: &'static str,
    x: MatrixMut<'_, S, T>,
    y: MatrixMut<'_, S, T>,
    h: [[T; 2]; 2],
) -> Result<()> {
    ensure_alike(operation, x.view(), y.view())?;
    parallel_for(y.space, [x.rows(), x.cols()], turn(x, y, h).label(operation))
}

/// Rotates each pair of elements.
pub fn rot<S: Space, T: Scalar>(
    x: &mut impl AsMatrixMut<S, T>,
    y: &mut impl AsMatrixMut<S, T>,
    c: T::Real,
    s: T,
) -> Result<()> {
    transform(
        "rot",
        x.view_mut(),
        y.view_mut(),
        [[T::from_real(c), s], [-s.conj(), T::from_real(c)]],
    )
}

/// Multiplies each pair of elements by `H`.
pub fn rotm<S: Space, R: Real>(
    x: &mut impl AsMatrixMut<S, R>,
    y: &mut impl AsMatrixMut<S, R>,
    h: [[R; 2]; 2],
) -> Result<()> {
    transform("rotm", x.view_mut(), y.view_mut(), h)
}
