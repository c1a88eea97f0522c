//! The checks of BLAS and LAPACK.

use super::{Square, expect, number, samples, times};
use crate::backend::DynSpace;
use crate::backend::{Blas1, Blas2, Blas3, DenseMut, Lapack, RankUpdate, Triangular};
use crate::{
    AsMatrix, AsMatrixMut, AsVector, AsVectorMut, Diagonal, Layout, Matrix, Op, Result, Scalar,
    Triangle, Vector, blas1,
};

pub(super) fn vectors<T: Scalar>(space: &DynSpace) -> Result<()> {
    let [a, b, c, d] = samples::<T>()[0];
    let alpha = number(2.0, 1.0);
    let (x, mut y) = (Vector::from_slice(space, &[a, b])?, Vector::from_slice(space, &[c, d])?);
    expect("dot", &[blas1::dot(&x, &y)?], &[a.conj() * c + b.conj() * d])?;
    expect("dot_unconjugated", &[blas1::dot_unconjugated(&x, &y)?], &[a * c + b * d])?;
    expect("norm2", &[blas1::norm2(&x)?], &[(a.abs_squared() + b.abs_squared()).sqrt()])?;
    blas1::axpy(alpha, &x, &mut y)?;
    blas1::scal(alpha, &mut y)?;
    expect("axpy and scal", &y.into_vec()?, &[alpha * (alpha * a + c), alpha * (alpha * b + d)])
}

pub(super) fn exchanges<T: Scalar>(space: &DynSpace) -> Result<()> {
    let [a, b, c, d] = samples::<T>()[0];
    let cosine = T::from_f64(3.0);
    let sine = number::<T>(2.0, 1.0);
    let (mut x, mut y) = (Vector::from_slice(space, &[a, b])?, Vector::from_slice(space, &[c, d])?);
    let place = space.ask::<dyn Blas1<T>, _>(|p| p.iamax(x.view().span))?;
    expect("iamax", &[place.map_or(1.0, |place| place as f64)], &[1.0])?;
    space.ask::<dyn Blas1<T>, _>(|p| p.swap(x.view_mut().span, y.view_mut().span))?;
    let turn = |p: &(dyn Blas1<T> + 'static)| {
        p.rot(x.view_mut().span, y.view_mut().span, cosine.re(), sine)
    };
    let expected = match space.ask(turn)? {
        Some(()) => [cosine * c + sine * a, cosine * d + sine * b],
        None => [c, d],
    };
    expect("swap and rot", &x.into_vec()?, &expected)
}

pub(super) fn matrix<T: Scalar>(
    space: &DynSpace,
    elements: Square<T>,
) -> Result<Matrix<DynSpace, T>> {
    Matrix::from_vec(space, (2, 2), Layout::ColMajor, elements.into())
}

pub(super) fn operand<T: Scalar>(a: &mut Matrix<DynSpace, T>) -> DenseMut<'_, T> {
    a.view_mut().into_operand().1
}

pub(super) fn elements<T: Scalar>(a: Matrix<DynSpace, T>) -> Result<Square<T>> {
    a.into_vector().into_vec().map(|all| std::array::from_fn(|k| all[k]))
}

pub(super) fn adjoint<T: Scalar>([a, b, c, d]: Square<T>) -> Square<T> {
    [a, c, b, d].map(T::conj)
}

/// The adjoint of the upper triangle.
fn lower_adjoint<T: Scalar>(a: &Matrix<DynSpace, T>) -> Triangular<'_, T> {
    let matrix = a.view().operand(Op::Adjoint);
    Triangular {
        matrix,
        triangle: Triangle::Lower,
        diagonal: Diagonal::Stored,
        has_extreme_pivot: false,
    }
}

pub(super) fn level2<T: Scalar>(space: &DynSpace) -> Result<()> {
    let [a @ [p, _, q, r], [u, v, ..]] = samples::<T>();
    let alpha = number::<T>(2.0, 1.0);
    let mut stored = matrix(space, a)?;
    let x = Vector::from_slice(space, &[u, v])?;
    let mut y = Vector::from_slice(space, &[T::from_f64(f64::NAN); 2])?;
    let given = stored.view().operand(Op::Adjoint);
    let x = x.view().span;
    space.ask::<dyn Blas2<T>, _>(|p| p.gemv(alpha, given, x, T::ZERO, y.view_mut().span))?;
    let [s, t, ..] = times(adjoint(a), [alpha * u, alpha * v, T::ZERO, T::ZERO]);
    expect("gemv", &y.to_vec()?, &[s, t])?;

    space.ask::<dyn Blas2<T>, _>(|p| p.trsv(lower_adjoint(&stored), y.view_mut().span))?;
    let solution = y.into_vec()?;
    let back = times(adjoint([p, T::ZERO, q, r]), [solution[0], solution[1], T::ZERO, T::ZERO]);
    expect("trsv", &back[..2], &[s, t])?;

    let conjugates = T::IS_COMPLEX;
    let update = RankUpdate { alpha, x, y: x, conjugates, triangle: None, is_rank_two: false };
    space.ask::<dyn Blas2<T>, _>(|p| p.rank_update(update, operand(&mut stored)))?;
    expect("ger", &elements(stored)?[1..2], &[a[1] + alpha * v * u.conj()])
}

pub(super) fn level3<T: Scalar>(space: &DynSpace) -> Result<()> {
    let [a @ [p, _, q, r], b] = samples::<T>();
    let alpha = number::<T>(2.0, 1.0);
    let (left, right) = (matrix(space, a)?, matrix(space, b)?);
    let factors = [left.view().operand(Op::Adjoint), right.view().operand(Op::Plain)];
    let mut c = matrix(space, [T::from_f64(f64::NAN); 4])?;
    let scaled = b.map(|b| alpha * b);
    space.ask::<dyn Blas3<T>, _>(|p| p.gemm(alpha, factors, T::ZERO, operand(&mut c)))?;
    expect("gemm", &elements(c)?, &times(adjoint(a), scaled))?;

    let product = times(adjoint([p, T::ZERO, q, r]), scaled);
    let (mut multiplied, mut divided) = (matrix(space, b)?, matrix(space, product)?);
    space.ask::<dyn Blas3<T>, _>(|p| {
        p.trmm(alpha, lower_adjoint(&left), operand(&mut multiplied))
    })?;
    space
        .ask::<dyn Blas3<T>, _>(|p| p.trsm(T::ONE, lower_adjoint(&left), operand(&mut divided)))?;
    expect("trmm", &elements(multiplied)?, &product)?;
    expect("trsm", &elements(divided)?, &scaled)
}

/// Two problems: `α·Aᴴ·B` and `α·Bᴴ·A`.
pub(super) fn batches<T: Scalar>(space: &DynSpace) -> Result<()> {
    let [a, b] = samples::<T>();
    let alpha = number::<T>(2.0, 1.0);
    let pair = |problems: [[T; 4]; 2]| {
        Matrix::from_vec(space, (2, 4), Layout::ColMajor, problems.concat())
    };
    let (left, right) = (pair([a, b])?, pair([b, a])?);
    let mut c = pair([[T::from_f64(f64::NAN); 4]; 2])?;
    let (first_left, first_right) = (left.submatrix(.., ..2)?, right.submatrix(.., ..2)?);
    let factors = [first_left.operand(Op::Adjoint), first_right.operand(Op::Plain)];
    space.ask::<dyn Blas3<T>, _>(|p| {
        p.gemm_batched(2, [alpha, T::ZERO], factors, c.submatrix_mut(.., ..2)?.into_operand().1)
    })?;
    let products = [(a, b), (b, a)].map(|(a, b)| times(adjoint(a), b.map(|b| alpha * b)));
    expect("batched gemm", &c.into_vector().into_vec()?, &products.concat())
}

pub(super) fn factorisations<T: Scalar>(space: &DynSpace) -> Result<()> {
    let a = samples::<T>()[0];
    let (zero, one) = (T::ZERO, T::ONE);
    let hermitian = times(a, adjoint(a));
    let blank = || matrix(space, [zero; 4]);
    let as_diagonal = |values: Vector<DynSpace, T::Real>| {
        values.into_vec().map(|found| [T::from_real(found[0]), zero, zero, T::from_real(found[1])])
    };

    let mut work = matrix(space, a)?;
    let mut rows = [0; 2];
    space.ask::<dyn Lapack<T>, _>(|p| p.lu(operand(&mut work), &mut rows))?;
    let [p, l, q, r] = elements(work)?;
    let [first, second] = rows.map(|row| row as usize);
    let permuted = [a[first], a[second], a[first + 2], a[second + 2]];
    expect("lu", &times([one, l, zero, one], [p, zero, q, r]), &permuted)?;

    let mut work = matrix(space, hermitian)?;
    space.ask::<dyn Lapack<T>, _>(|p| p.cholesky(operand(&mut work)))?;
    let l = elements(work).map(|[p, q, _, r]| [p, q, zero, r])?;
    expect("cholesky", &times(l, adjoint(l)), &hermitian)?;

    let mut work = matrix(space, l)?;
    space.ask::<dyn Lapack<T>, _>(|p| {
        p.trtri(Triangle::Lower, Diagonal::Stored, operand(&mut work))
    })?;
    expect("trtri", &times(l, elements(work)?), &[one, zero, zero, one])?;

    let mut work = matrix(space, a)?;
    let mut q = blank()?;
    space.ask::<dyn Lapack<T>, _>(|p| p.qr(operand(&mut work), operand(&mut q)))?;
    let r = elements(work).map(|[p, _, q, r]| [p, zero, q, r])?;
    expect("qr", &times(elements(q)?, r), &a)?;

    let mut work = matrix(space, a)?;
    let (mut u, mut vh) = (blank()?, blank()?);
    let mut values = Vector::from_slice(space, &[T::Real::ZERO; 2])?;
    space.ask::<dyn Lapack<T>, _>(|p| {
        p.svd(operand(&mut work), values.view_mut().span, Some([operand(&mut u), operand(&mut vh)]))
    })?;
    expect("svd", &times(times(elements(u)?, as_diagonal(values)?), elements(vh)?), &a)?;

    let mut work = matrix(space, hermitian)?;
    let mut values = Vector::from_slice(space, &[T::Real::ZERO; 2])?;
    space.ask::<dyn Lapack<T>, _>(|p| p.eigen(operand(&mut work), values.view_mut().span, true))?;
    let v = elements(work)?;
    expect("eigen", &times(times(v, as_diagonal(values)?), adjoint(v)), &hermitian)
}
