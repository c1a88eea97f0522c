//! Whether factors are singular to working precision.
//!
//! Rounding turns the zero pivot of a singular matrix into a tiny one. So do rows in small units,
//! which are harmless. Only where a pivot is tiny are the factors copied to the host, where two
//! solves tell the cases apart. The factors are of a matrix whose columns have norms near 1.

use num_complex::Complex64;

use crate::random::Stream;
use crate::{AsMatrix, AsVector, Layout, Matrix, MatrixRef, Real, Result, Scalar, Space};

/// The element of a lower triangular matrix in a row and a column.
type Lower<'a> = &'a dyn Fn(usize, usize) -> Complex64;

/// The elements of the conjugate transpose.
fn adjoint<'a>(matrix: Lower<'a>) -> impl Fn(usize, usize) -> Complex64 + 'a {
    |i, j| matrix(j, i).conj()
}

/// `x = L⁻¹·x`.
fn solve_lower(l: Lower<'_>, x: &mut [Complex64]) {
    for i in 0..x.len() {
        let known: Complex64 = (0..i).map(|j| l(i, j) * x[j]).sum();
        x[i] = (x[i] - known).quotient(l(i, i));
    }
}

/// `x = L⁻ᴴ·x`.
fn solve_adjoint(l: Lower<'_>, x: &mut [Complex64]) {
    for i in (0..x.len()).rev() {
        let known: Complex64 = (i + 1..x.len()).map(|j| l(j, i).conj() * x[j]).sum();
        x[i] = (x[i] - known).quotient(l(i, i).conj());
    }
}

/// `|L|·|Vᴴ|·|x|`.
fn multiply_moduli(l: Lower<'_>, v: Lower<'_>, x: &[Complex64]) -> Vec<f64> {
    let n = x.len();
    let inner: Vec<f64> =
        (0..n).map(|i| (i..n).map(|j| v(j, i).l1_norm() * x[j].l1_norm()).sum()).collect();
    (0..n).map(|i| (0..=i).map(|j| l(i, j).l1_norm() * inner[j]).sum()).collect()
}

fn random(len: usize) -> Vec<Complex64> {
    (0..len as u64).map(|i| Stream::new(1).scalar::<f64>(i).into()).collect()
}

/// An estimate of Skeel's condition number `‖ |A⁻¹|·|L|·|Vᴴ|·|x| ‖ / ‖x‖` for `A = L·Vᴴ` and a
/// random right-hand side. Scaling the rows does not change it, and `|L|·|Vᴴ|` bounds the rounding
/// of the factorisation.
fn skeel_condition(order: usize, l: Lower<'_>, v: Lower<'_>) -> f64 {
    let mut x = random(order);
    let row_sizes = multiply_moduli(l, v, &vec![Complex64::ONE; order]);
    x.iter_mut().zip(row_sizes).for_each(|(x, size)| *x *= size);
    solve_lower(l, &mut x);
    solve_adjoint(v, &mut x);
    // One step of Hager's method (1984): the signs of x pick the combination of rows of A⁻¹ that is
    // largest.
    let mut row: Vec<_> = x.iter().map(|x| x.unscale(x.norm().max(f64::MIN_POSITIVE))).collect();
    solve_lower(v, &mut row);
    solve_adjoint(l, &mut row);
    let error: f64 = row.iter().zip(multiply_moduli(l, v, &x)).map(|(z, w)| z.norm() * w).sum();
    error / x.iter().map(|x| x.norm()).sum::<f64>()
}

/// An estimate of the least singular value of `L`, from one step of inverse iteration.
fn least_singular_value(order: usize, l: Lower<'_>) -> f64 {
    let norm = |x: &[Complex64]| x.iter().map(|x| x.norm()).fold(0.0, f64::hypot);
    let mut x = random(order);
    solve_lower(l, &mut x);
    let before = norm(&x);
    solve_adjoint(l, &mut x);
    before / norm(&x)
}

/// The diagonal of a matrix with no gaps, which is square or tall.
pub(super) fn diagonal<S: Space, T: Scalar>(a: &Matrix<S, T>) -> Result<Vec<T>> {
    let elements = a.elements().view();
    let stride = a.rows() + 1;
    MatrixRef::from_vector(elements, (1, a.cols()), Layout::ColMajor, stride)?
        .to_vec(Layout::ColMajor)
}

/// Pivots up to this size are looked into.
fn suspect<T: Scalar>() -> f64 {
    T::Real::EPSILON.to_f64().sqrt()
}

fn has_suspect_pivot<S: Space, T: Scalar>(factors: &Matrix<S, T>, norm: f64) -> Result<bool> {
    Ok(diagonal(factors)?.iter().any(|pivot| pivot.abs().to_f64() <= suspect::<T>() * norm))
}

/// The elements of a square matrix, from a copy on the host.
fn on_host<S: Space, T: Scalar>(
    a: MatrixRef<'_, S, T>,
) -> Result<impl Fn(usize, usize) -> Complex64 + use<S, T>> {
    let order = a.rows();
    let elements = a.to_vec(Layout::ColMajor)?;
    Ok(move |i: usize, j: usize| {
        let element = elements[i + j * order];
        Complex64::new(element.re().to_f64(), element.im().to_f64())
    })
}

/// Whether rounding could leave no correct digit in a solution.
fn is_excessive<T: Scalar>(condition: f64) -> bool {
    condition.is_nan() || condition * T::Real::EPSILON.to_f64() >= 0.25
}

/// For `L` and `U` in one matrix.
pub(super) fn lu_is_singular<S: Space, T: Scalar>(factors: &Matrix<S, T>) -> Result<bool> {
    if !has_suspect_pivot(factors, 1.0)? {
        return Ok(false);
    }
    let stored = on_host(factors.view())?;
    let l = |i, j| if i == j { Complex64::ONE } else { stored(i, j) };
    Ok(is_excessive::<T>(skeel_condition(factors.rows(), &l, &adjoint(&stored))))
}

/// For the `L` of a matrix that had this diagonal, by which it is scaled here.
pub(super) fn cholesky_is_singular<S: Space, T: Scalar>(
    l: &Matrix<S, T>,
    original_diagonal: &[T],
) -> Result<bool> {
    let scales: Vec<_> = original_diagonal.iter().map(|d| d.re().to_f64().sqrt().recip()).collect();
    let is_suspect =
        |(root, scale): (&T, &f64)| (root.abs().to_f64() * scale).powi(2) <= suspect::<T>();
    if !diagonal(l)?.iter().zip(&scales).any(is_suspect) {
        return Ok(false);
    }
    let stored = on_host(l.view())?;
    let scaled = |i: usize, j| stored(i, j) * scales[i];
    Ok(is_excessive::<T>(skeel_condition(scales.len(), &scaled, &scaled)))
}

/// For `R` in the upper triangle of a tall or square matrix. Householder's rounding is bounded only
/// column by column, so rows count as they are.
pub(super) fn columns_are_dependent<S: Space, T: Scalar>(factors: &Matrix<S, T>) -> Result<bool> {
    let (m, n) = factors.shape();
    // No element exceeded √2, so no column's norm exceeds this.
    if !has_suspect_pivot(factors, (2.0 * m as f64).sqrt())? {
        return Ok(false);
    }
    let r = on_host(factors.submatrix(..n, ..)?)?;
    let norm = |j: usize| (0..=j).map(|i| r(i, j).norm()).fold(0.0, f64::hypot);
    let norms: Vec<_> = (0..n).map(norm).collect();
    let least = least_singular_value(n, &|j, i| r(i, j).conj() / norms[j]);
    Ok(least.is_nan() || least <= rank_tolerance::<T::Real>(m))
}

/// Columns of norm 1 and of so many rows count as dependent if they have a singular value up to
/// this. It stops growing with the rows, since long sums are added in blocks.
fn rank_tolerance<R: Real>(rows: usize) -> f64 {
    (4.0 + 4.0 * (rows as f64).sqrt()).min(256.0) * R::EPSILON.to_f64()
}
