//! Help for least squares.

use krylith_core::algorithm::DynSpace;
use krylith_core::kernel::parallel_for;
use krylith_core::random::Stream;
use krylith_core::{
    AsVector, AsVectorMut, CrsMatrix, CrsRef, Error, Index, Op, Operator, Real, Result, Scalar,
    Vector, VectorRef, bail, blas1, ensure, kernel, sparse, spgemm, spmv,
};

use crate::driver::{Driver, Role};
use crate::spectrum::randomise;
use crate::{Direct, Jacobi, Method};

const LABEL: &str = "column norms";

#[kernel]
fn squared_modulus<T: Scalar>(_: usize, value: &mut T, factor: T::Real) {
    *value = T::from_real(value.scale(factor).abs_squared());
}

#[kernel]
fn root_or_one<T: Scalar>(_: usize, sum: &mut T) {
    *sum = if sum.re() > T::ZERO.re() { T::from_real(sum.re().sqrt()) } else { T::ONE };
}

/// The norm of each column over the largest entry of the matrix, or 1 for a column of zeros.
fn column_norms<T: Scalar, I: Index>(a: CrsRef<'_, DynSpace, T, I>) -> Result<Vector<DynSpace, T>> {
    let space = a.space();
    let mut squares = a.try_clone()?;
    let mut norms = Vector::zeros(a.space(), a.cols())?;
    let factor = T::Real::ONE / (sparse::norm_max(a)? + T::Real::MIN_POSITIVE);
    parallel_for(space, a.nnz(), squared_modulus(squares.values_mut(), factor).label(LABEL))?;
    spmv(
        T::ONE,
        Op::Transpose,
        &squares,
        &Vector::filled(space, a.rows(), T::ONE)?,
        T::ZERO,
        &mut norms,
    )?;
    parallel_for(space, a.cols(), root_or_one(&mut norms).label(LABEL))?;
    Ok(norms)
}

/// Scales the columns to one norm.
pub(super) fn column_scaling<T: Scalar, I: Index>(
    a: CrsRef<'_, DynSpace, T, I>,
) -> Result<Jacobi<DynSpace, T>> {
    Jacobi::from_diagonal(column_norms(a)?)
}

/// Whether the columns' norms are so alike that scaling them would save less than it costs.
pub(super) fn has_even_columns<T: Scalar, I: Index>(a: CrsRef<'_, DynSpace, T, I>) -> Result<bool> {
    const MOST_SPREAD: f64 = 4.0;
    let norms = column_norms(a)?;
    let mut reciprocals = norms.zeros_like()?;
    blas1::reciprocal(&norms, &mut reciprocals)?;
    Ok((blas1::norm_inf(&norms)? * blas1::norm_inf(&reciprocals)?).to_f64() <= MOST_SPREAD)
}

/// Fails unless LSMR recovers a random `x` from `A·x`. With dependent columns it misses the part of
/// `x` in the null space, whose size is near 1.
pub(super) fn ensure_independent_columns<T: Scalar, I: Index>(
    a: CrsRef<'_, DynSpace, T, I>,
    scaling: &Jacobi<DynSpace, T>,
) -> Result<()> {
    const MOST_MISSED: f64 = 3e-3;
    const MOST_ITERATIONS: usize = 2000;
    let like_x = || Vector::zeros(a.space(), a.cols());
    let (mut random, mut x, mut missed) = (like_x()?, like_x()?, like_x()?);
    let mut b = Vector::zeros(a.space(), a.rows())?;
    randomise(Stream::new(1), &mut random)?;
    scaling.apply(random.view(), missed.view_mut())?;
    a.apply(missed.view(), b.view_mut())?;
    let mut driver = Driver::new(Method::Lsmr.into());
    let norms = column_norms(a)?;
    driver.rules.max_iterations = Some(MOST_ITERATIONS);
    let mut has_converged = true;
    for exponent in [0.4, 0.75] {
        driver.rules.rtol = Some(T::Real::EPSILON.to_f64().powf(exponent));
        let outcome = driver.solve(Role::Outer, &a, Some(scaling), b.view(), x.view_mut());
        has_converged = outcome.or_else(Error::into_report)?.reason.is_success();
        blas1::multiply(&norms, &x, &mut missed)?;
        blas1::axpy(-T::ONE, &random, &mut missed)?;
        if blas1::norm2(&missed)?.to_f64() <= MOST_MISSED {
            return Ok(());
        }
        if !has_converged {
            break;
        }
    }
    ensure!(
        has_converged,
        NotConverged,
        "lsmr is too slow to tell whether the columns are independent"
    );
    bail!(Singular, "the columns may be dependent, and scaling them would then change the solution")
}

/// Fails unless these factors of `A·Aᴴ` give correct digits. Otherwise their rounding would leave a
/// part of `x` in the null space.
pub(super) fn ensure_independent_rows<T: Scalar, I: Index>(
    factors: &Direct<DynSpace, T, I>,
) -> Result<()> {
    ensure!(
        factors.condition()? * T::Real::EPSILON.to_f64() <= 0.01,
        Singular,
        "cholesky: the rows are too nearly dependent for the factors of A·Aᴴ"
    );
    Ok(())
}

/// Whether `Aᴴ·A` and its factors might take at most `budget` multiplications. Each row makes a
/// dense block of its length, so one dense row rules that out, and would make even the ordering
/// slow.
pub(super) fn may_be_cheap<T: Scalar, I: Index>(
    a: CrsRef<'_, DynSpace, T, I>,
    budget: f64,
) -> Result<bool> {
    let offsets = a.graph().offsets().to_vec()?;
    let lengths = offsets.windows(2).map(|pair| (pair[1] - pair[0]).to_usize() as f64);
    let (terms, longest) = lengths.fold((0.0f64, 0.0f64), |(terms, longest), length| {
        (terms + length * length, longest.max(length))
    });
    Ok(terms.max(longest.powi(3) / 6.0) <= budget)
}

/// `A·Aᴴ`, through which a wide matrix gets its solution of least norm, unless that or its factors
/// would take more multiplications than the `budget`.
pub(super) fn outer_square<T: Scalar, I: Index>(
    a: CrsRef<'_, DynSpace, T, I>,
    budget: f64,
) -> Result<Option<CrsMatrix<DynSpace, T, I>>> {
    let adjoint = sparse::adjoint(a)?;
    may_be_cheap(adjoint.view(), budget)?
        .then(|| spgemm(Op::Plain, a, Op::Plain, &adjoint))
        .transpose()
}

/// Refines `x` with `factors`: the QR of a tall matrix, or the Cholesky of a wide one's
/// [`outer_square`].
pub(super) fn refine<T: Scalar, I: Index>(
    a: CrsRef<'_, DynSpace, T, I>,
    factors: &dyn Operator<DynSpace, T>,
    b: VectorRef<'_, DynSpace, T>,
    x: &mut Vector<DynSpace, T>,
) -> Result<()> {
    const STEPS: usize = 3;
    let mut r = b.zeros_like()?;
    let mut step = Vector::zeros(a.space(), factors.shape().0)?;
    for _ in 0..STEPS {
        blas1::copy(&b, &mut r).and_then(|()| spmv(-T::ONE, Op::Plain, a, x, T::ONE, &mut r))?;
        factors.apply(r.view(), step.view_mut())?;
        match a.rows() > a.cols() {
            true => blas1::axpy(T::ONE, &step, x)?,
            false => spmv(T::ONE, Op::Adjoint, a, &step, T::ONE, x)?,
        }
    }
    Ok(())
}
