//! Listing this crate's `#[kernel]`s for `krylith::precompile`, by running each once while a host
//! space records.

use crate::backend::DynSpace;
use crate::blas1::columns;
use crate::kernel::Segments;
use crate::selection::Selection;
use crate::{
    AsVector, AsVectorMut, BsrMatrix, Complex32, Complex64, CooMatrix, CrsMatrix, Diagonal,
    Dirichlet, ElementAssembly, ErrorKind, Index, Layout, Matrix, Op, Operator, Reason, Report,
    Result, Scalar, Side, SpaddPlan, Triangle, Vector, blas1, blas2, blas3, jacobi_product, lapack,
    sparse, trisolve,
};

fn dense<T: Scalar>(space: &DynSpace) -> Result<()> {
    let one = || Matrix::from_vec(space, (1, 1), Layout::ColMajor, vec![T::ONE]);
    let (mut x, mut y) = (Vector::filled(space, 1, T::ONE)?, Vector::filled(space, 1, T::ONE)?);
    let mut sizes = Vector::zeros(space, 1)?;
    blas1::abs(&x, &mut sizes)?;
    blas1::reciprocal(&x, &mut y)?;
    blas1::swap(&mut x, &mut y)?;
    let first = Selection::new(space, &[0])?;
    first.gather(x.view(), y.view_mut()).and(first.add(x.view(), y.view_mut()))?;
    blas1::rot(&mut x, &mut y, Scalar::ONE, T::ZERO)?;
    blas1::sum(&x)
        .and(blas1::asum(&x))
        .and(blas1::iamax(&x))
        .and(blas1::weighted_norm2(&x, &sizes))?;
    columns::multiply(&x, &one()?, &mut one()?)?;
    columns::scal(T::ONE, &mut one()?)?;
    columns::norm2(&one()?)?;
    blas2::ger(T::ONE, &x, &y, &mut one()?)?;
    blas3::trsm(
        T::ONE,
        Side::Left,
        Op::Plain,
        Triangle::Lower,
        Diagonal::Stored,
        &one()?,
        &mut one()?,
    )?;
    let factorised = lapack::hermitian_eigenvalues(&one()?)
        .and(lapack::singular_values(&one()?))
        .and_then(|_| lapack::Lu::new(&one()?)?.solve_in_place(Op::Plain, &mut x));
    match factorised {
        Err(error) if error.kind() != ErrorKind::Unsupported => Err(error),
        _ => Ok(()),
    }
}

fn sparse<T: Scalar, I: Index>(space: &DynSpace) -> Result<()> {
    let mut a: CrsMatrix<_, T, I> = sparse::identity(space, 1)?;
    let ones = Vector::filled(space, 1, T::ONE)?;
    let (mut b, order) = (Vector::zeros(space, 1)?, Vector::zeros(space, 1)?);
    Dirichlet::new(a.graph(), &[0])?.constrain_rows(&mut a, T::ONE, &ones, &mut b)?;
    ElementAssembly::<_, I>::new(space, 1, &[[0]])?;
    Segments::new(&a.graph().offsets(), &mut b)?;

    sparse::conjugate(&mut a)?;
    sparse::scale_rows(&ones, &mut a).and(sparse::scale_columns(&ones, &mut a))?;
    sparse::submatrix(&a, .., ..)
        .and(sparse::permute(&a, Some(order.view()), None))
        .and(sparse::drop_small(&a, Scalar::ZERO))?;
    sparse::hstack(&[a.view()]).and(sparse::kron(&a, &a))?;
    sparse::from_dense::<_, T, I>(&sparse::to_dense(&a, Layout::RowMajor)?)?;
    sparse::has_symmetric_pattern(&a).and(sparse::norm_inf(&a))?;
    CooMatrix::from_crs(&a)?.to_crs()?;

    let sum = SpaddPlan::new(&a, &a)?;
    sum.apply(T::ONE, &a, T::ONE, &a, &mut CrsMatrix::zeros(sum.graph().clone())?)?;
    jacobi_product(T::ONE, &ones, &a, &a)?;
    trisolve(Op::Plain, Triangle::Lower, Diagonal::Stored, &a, &ones, &mut b)?;
    let blocks = BsrMatrix::from_crs(&a, 1)?;
    blocks.spmv(T::ONE, Op::Transpose, &ones, T::ZERO, &mut b)?;
    for a in [&a as &dyn Operator<_, T>, &blocks] {
        Report::new("", Reason::Converged).verify(1.0, a, &ones, &ones)?;
    }
    blocks.spgemm_into(&blocks, &mut blocks.spgemm(&blocks.adjoint()?)?)?;
    let wide =
        CrsMatrix::<_, T, I>::from_parts(space, (1, 512), vec![0, 1], vec![0], vec![T::ONE])?;
    let wide = BsrMatrix::from_crs(&wide, 1)?;
    wide.spgemm(&wide.adjoint()?)?;
    blocks.to_crs().map(drop)
}

fn all<T: Scalar>(space: &DynSpace) -> Result<()> {
    dense::<T>(space)?;
    sparse::<T, i32>(space)?;
    sparse::<T, i64>(space)
}

/// Runs each kernel once. It is inline, so that only programs that call it compile every kernel for
/// every type.
#[inline]
pub fn run_each_kernel(space: &DynSpace) -> Result<()> {
    all::<f64>(space)?;
    all::<f32>(space)?;
    all::<Complex64>(space)?;
    all::<Complex32>(space)
}
