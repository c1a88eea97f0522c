//! Help for least squares.

use krylith_core::kernel::parallel_for;
use krylith_core::{
    AsVector, AsVectorMut, CrsMatrix, CrsRef, Index, Op, Operator, Real, Result, Scalar, Space,
    Vector, VectorRef, blas1, kernel, sparse, spgemm, spmv,
};

use crate::Jacobi;

const LABEL: &str = "column norms";

#[kernel]
fn squared_modulus<T: Scalar>(_: usize, value: &mut T, factor: T::Real) {
    *value = T::from_real(value.scale(factor).abs_squared());
}

#[kernel]
fn root_or_one<T: Scalar>(_: usize, sum: &mut T) {
    *sum = if sum.re() > T::ZERO.re() { T::from_real(sum.re().sqrt()) } else { T::ONE };
}

/// Scales the columns to one norm.
pub(super) fn column_scaling<S: Space, T: Scalar, I: Index>(
    a: CrsRef<'_, S, T, I>,
) -> Result<Jacobi<S, T>> {
    let (space, mut squares, mut norms) =
        (a.space(), a.try_clone()?, Vector::zeros(a.space(), a.cols())?);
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
    Jacobi::from_diagonal(norms)
}

/// `A·Aᴴ`, through which a wide matrix gets its solution of least norm, unless that or its factors would take more multiplications than the `budget`.
pub(super) fn outer_square<S: Space, T: Scalar, I: Index>(
    a: CrsRef<'_, S, T, I>,
    budget: f64,
) -> Result<Option<CrsMatrix<S, T, I>>> {
    let adjoint = sparse::adjoint(a)?;
    // Each column makes a dense block of its length.
    let offsets = adjoint.graph().offsets().to_vec()?;
    let lengths = offsets.windows(2).map(|pair| (pair[1] - pair[0]).to_usize() as f64);
    let (terms, longest) = lengths.fold((0.0f64, 0.0f64), |(terms, longest), length| {
        (terms + length * length, longest.max(length))
    });
    (terms.max(longest.powi(3) / 6.0) <= budget)
        .then(|| spgemm(Op::Plain, a, Op::Plain, &adjoint))
        .transpose()
}

/// Refines `x` with `factors`: the QR of a tall matrix, or the Cholesky of a wide one's [`outer_square`].
pub(super) fn refine<S: Space, T: Scalar, I: Index>(
    a: CrsRef<'_, S, T, I>,
    factors: &dyn Operator<S, T>,
    b: VectorRef<'_, S, T>,
    x: &mut Vector<S, T>,
) -> Result<()> {
    const STEPS: usize = 3;
    let (mut r, mut step) = (b.zeros_like()?, Vector::zeros(a.space(), factors.shape().0)?);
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
