//! `*`, `+` and `-` on references to containers and their views, for prototypes. Each allocates its
//! result, and returns a `Result`.

use std::ops::{Add, Mul, Sub};

use crate::{
    AsMatrix, AsVector, BsrMatrix, CrsMatrix, CrsRef, Index, Matrix, MatrixRef, Op, Result, Scalar,
    Space, Vector, VectorRef, blas1, blas2, blas3, ensure, spadd, spgemm, spmm, spmv,
};

/// Implements each operator for every pair of the types on its left and on its right.
macro_rules! operators {
    ($($index:tt $a:ident: [$($left:ty),*] $operator:ident::$method:ident, $b:ident: $rights:tt => $output:ty = $body:expr;)*) => {
        $($(operators!(@left $index $a: $left, $operator::$method, $b: $rights => $output = $body);)*)*
    };
    (@left $index:tt $a:ident: $left:ty, $operator:ident::$method:ident, $b:ident: [$($right:ty),*] => $output:ty = $body:expr) => {
        $(operators!(@pair $index $a: $left, $operator::$method, $b: $right => $output = $body);)*
    };
    (@pair [$($index:ident)?] $a:ident: $left:ty, $operator:ident::$method:ident, $b:ident: $right:ty => $output:ty = $body:expr) => {
        impl<S: Space, T: Scalar $(, $index: Index)?> $operator<&$right> for &$left {
            type Output = Result<$output>;

            fn $method(self, $b: &$right) -> Self::Output {
                let $a = self;
                $body
            }
        }
    };
}

/// Refuses a product before its result is allocated, in terms of the two operands that the user
/// wrote.
fn ensure_chain((m, n): (usize, usize), (p, q): (usize, usize)) -> Result<()> {
    ensure!(n == p, Shape, "cannot multiply a {m}×{n} matrix by a {p}×{q} one");
    Ok(())
}

/// The product of a matrix of some shape and `x`, which `multiply` writes.
fn times_vector<S: Space, T: Scalar>(
    shape: (usize, usize),
    x: VectorRef<'_, S, T>,
    multiply: impl FnOnce(&mut Vector<S, T>) -> Result<()>,
) -> Result<Vector<S, T>> {
    ensure_chain(shape, (x.len(), 1))?;
    let mut y = Vector::zeros(x.space(), shape.0)?;
    multiply(&mut y).map(|()| y)
}

/// The product with a dense matrix `X`, in the layout of `X`.
fn times_matrix<S: Space, T: Scalar>(
    shape: (usize, usize),
    x: MatrixRef<'_, S, T>,
    multiply: impl FnOnce(&mut Matrix<S, T>) -> Result<()>,
) -> Result<Matrix<S, T>> {
    ensure_chain(shape, x.shape())?;
    let mut y = Matrix::zeros(x.space(), (shape.0, x.cols()), x.layout())?;
    multiply(&mut y).map(|()| y)
}

fn vector_sum<S: Space, T: Scalar>(
    x: VectorRef<'_, S, T>,
    sign: T,
    y: VectorRef<'_, S, T>,
) -> Result<Vector<S, T>> {
    let (m, n) = (x.len(), y.len());
    ensure!(m == n, Shape, "cannot add or subtract vectors of lengths {m} and {n}");
    let mut sum = x.try_clone()?;
    blas1::axpy(sign, &y, &mut sum).map(|()| sum)
}

fn matrix_sum<S: Space, T: Scalar>(
    a: MatrixRef<'_, S, T>,
    sign: T,
    b: MatrixRef<'_, S, T>,
) -> Result<Matrix<S, T>> {
    let ((m, n), (p, q)) = (a.shape(), b.shape());
    ensure!((m, n) == (p, q), Shape, "cannot add or subtract a {m}×{n} matrix and a {p}×{q} one");
    let mut sum = a.try_clone()?;
    blas1::columns::axpy(sign, &b, &mut sum).map(|()| sum)
}

operators! {
    [I] a: [CrsMatrix<S, T, I>, CrsRef<'_, S, T, I>] Mul::mul, x: [Vector<S, T>, VectorRef<'_, S, T>] => Vector<S, T> =
        times_vector(a.shape(), x.view(), |y| spmv(T::ONE, Op::Plain, a, x, T::ZERO, y));
    [I] a: [CrsMatrix<S, T, I>, CrsRef<'_, S, T, I>] Mul::mul, x: [Matrix<S, T>, MatrixRef<'_, S, T>] => Matrix<S, T> =
        times_matrix(a.shape(), x.view(), |y| spmm(T::ONE, Op::Plain, a, x, T::ZERO, y));
    [I] a: [CrsMatrix<S, T, I>, CrsRef<'_, S, T, I>] Mul::mul, b: [CrsMatrix<S, T, I>, CrsRef<'_, S, T, I>] => CrsMatrix<S, T, I> =
        spgemm(Op::Plain, a, Op::Plain, b);
    [I] a: [CrsMatrix<S, T, I>, CrsRef<'_, S, T, I>] Add::add, b: [CrsMatrix<S, T, I>, CrsRef<'_, S, T, I>] => CrsMatrix<S, T, I> =
        spadd(T::ONE, a, T::ONE, b);
    [I] a: [CrsMatrix<S, T, I>, CrsRef<'_, S, T, I>] Sub::sub, b: [CrsMatrix<S, T, I>, CrsRef<'_, S, T, I>] => CrsMatrix<S, T, I> =
        spadd(T::ONE, a, -T::ONE, b);
    [I] a: [BsrMatrix<S, T, I>] Mul::mul, x: [Vector<S, T>, VectorRef<'_, S, T>] => Vector<S, T> =
        times_vector(a.shape(), x.view(), |y| a.spmv(T::ONE, Op::Plain, x, T::ZERO, y));
    [I] a: [BsrMatrix<S, T, I>] Mul::mul, x: [Matrix<S, T>, MatrixRef<'_, S, T>] => Matrix<S, T> =
        times_matrix(a.shape(), x.view(), |y| a.spmm(T::ONE, Op::Plain, x, T::ZERO, y));
    [I] a: [BsrMatrix<S, T, I>] Mul::mul, b: [BsrMatrix<S, T, I>] => BsrMatrix<S, T, I> = a.spgemm(b);
    [] a: [Matrix<S, T>, MatrixRef<'_, S, T>] Mul::mul, x: [Vector<S, T>, VectorRef<'_, S, T>] => Vector<S, T> =
        times_vector(a.shape(), x.view(), |y| blas2::gemv(T::ONE, Op::Plain, a, x, T::ZERO, y));
    [] a: [Matrix<S, T>, MatrixRef<'_, S, T>] Mul::mul, b: [Matrix<S, T>, MatrixRef<'_, S, T>] => Matrix<S, T> =
        times_matrix(a.shape(), b.view(), |c| blas3::gemm(T::ONE, Op::Plain, a, Op::Plain, b, T::ZERO, c));
    [] a: [Matrix<S, T>, MatrixRef<'_, S, T>] Add::add, b: [Matrix<S, T>, MatrixRef<'_, S, T>] => Matrix<S, T> =
        matrix_sum(a.view(), T::ONE, b.view());
    [] a: [Matrix<S, T>, MatrixRef<'_, S, T>] Sub::sub, b: [Matrix<S, T>, MatrixRef<'_, S, T>] => Matrix<S, T> =
        matrix_sum(a.view(), -T::ONE, b.view());
    [] x: [Vector<S, T>, VectorRef<'_, S, T>] Add::add, y: [Vector<S, T>, VectorRef<'_, S, T>] => Vector<S, T> =
        vector_sum(x.view(), T::ONE, y.view());
    [] x: [Vector<S, T>, VectorRef<'_, S, T>] Sub::sub, y: [Vector<S, T>, VectorRef<'_, S, T>] => Vector<S, T> =
        vector_sum(x.view(), -T::ONE, y.view());
}
