//! Listing krylith's own `#[kernel]`s, by running each once on the host.

mod batched;
#[cfg(feature = "gnn")]
mod gnn;

use krylith_core::backend::{Module, Selection};
use krylith_core::blas1::columns;
use krylith_core::kernel::Segments;
use krylith_core::{
    AsVector, AsVectorMut, BsrMatrix, Complex32, Complex64, CooMatrix, CrsGraph, CrsMatrix,
    Diagonal, Dirichlet, ErrorKind, Index, Layout, Matrix, Op, Operator, Real, Result, Scalar,
    Side, Space, SpaddPlan, Triangle, Vector, blas1, blas2, blas3, jacobi_product, lapack, sparse,
    trisolve,
};
use krylith_graph as graph;
use krylith_host::Serial;
use krylith_solvers::{
    AmgOptions, AutoSolver, CycleKind, FieldSplitOptions, GaussSeidelOptions, IluOptions,
    IncompleteCholesky, Jacobi, Method, PreconditionerSpec, SchurForm, SinglePrecision, Solver,
};

fn dense<T: Scalar>(space: &Serial) -> Result<()> {
    let one = || Matrix::from_vec(space, (1, 1), Layout::ColMajor, vec![T::ONE]);
    let (mut x, mut y, mut sizes) = (
        Vector::filled(space, 1, T::ONE)?,
        Vector::filled(space, 1, T::ONE)?,
        Vector::zeros(space, 1)?,
    );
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

fn sparse<T: Scalar, I: Index>(space: &Serial) -> Result<()> {
    let mut a: CrsMatrix<_, T, I> = sparse::identity(space, 1)?;
    let (ones, mut b, order) =
        (Vector::filled(space, 1, T::ONE)?, Vector::zeros(space, 1)?, Vector::zeros(space, 1)?);
    Dirichlet::new(a.graph(), &[0])?.constrain_rows(&mut a, T::ONE, &ones, &mut b)?;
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
    IncompleteCholesky::new(&a)?;
    IluOptions::level(0).large_diagonal(true).build(&a)?.apply(ones.view(), b.view_mut())?;
    let triangle = CrsMatrix::<_, T, I>::from_parts(
        space,
        (2, 2),
        vec![0, 2, 3],
        vec![0, 1, 1],
        vec![T::ONE; 3],
    )?;
    IluOptions::fixed_point(0.5, 1).build(&triangle)?;
    let blocks = BsrMatrix::from_crs(&a, 1)?;
    blocks.spmv(T::ONE, Op::Transpose, &ones, T::ZERO, &mut b)?;
    Solver::cg().solve(&blocks, &ones, &mut b)?;
    blocks.spgemm_into(&blocks, &mut blocks.spgemm(&blocks.adjoint()?)?)?;
    blocks.to_crs().map(drop)
}

fn preconditioners<T: Scalar, I: Index>(space: &Serial) -> Result<()> {
    // It is definite, has a weak connection, and is far from Gershgorin's bound.
    let value = |i: usize, j: usize| {
        T::from_f64([4.0, -2.5, 1.0, 0.01][i.abs_diff(j)] + if i == j { 1.0 } else { 0.0 })
    };
    let a: CrsMatrix<_, T, I> =
        sparse::from_dense(&Matrix::from_fn(space, (4, 4), Layout::RowMajor, value)?)?;
    let (b, mut x) = (Vector::filled(space, 4, T::ONE)?, Vector::zeros(space, 4)?);
    let mut run = |made: &dyn Operator<Serial, T>| made.apply(b.view(), x.view_mut());
    for size in [1, 2] {
        let mut amg = AmgOptions::new().unknowns_per_node(size).coarsest_rows(1).build(&a)?;
        amg.refresh(&a.view().to_space(space)?).and_then(|()| run(&amg))?;
    }
    for options in [
        GaussSeidelOptions::multicolour(),
        GaussSeidelOptions::blocks(2),
        GaussSeidelOptions::two_stage(1),
    ] {
        run(&options.build(&a)?)?;
    }
    run(&SinglePrecision::new(&a, |a| Jacobi::new(a))?)?;
    let fields = graph::Partition::new(Vector::from_fn(space, 4, |i| I::from_usize(i / 2))?, 2)?;
    let mut split = FieldSplitOptions::schur(SchurForm::Full)
        .build(&a, &fields, |_, block| Jacobi::new(block))?;
    split.refresh(&a).and_then(|()| run(&split))?;
    let amg = PreconditionerSpec::Amg { cycle: CycleKind::V, single: false };
    AutoSolver::new().preconditioner(amg).solve(&a, &b, &mut b.zeros_like()?)?;
    AutoSolver::new()
        .method(Method::Lsmr)
        .preconditioner(PreconditionerSpec::Jacobi)
        .solve(&a, &b, &mut b.zeros_like()?)
        .map(drop)
}

fn patterns<I: Index>(space: &Serial) -> Result<()> {
    let edge = CrsGraph::<_, I>::from_parts(space, (2, 2), vec![0, 1, 1], vec![1])?;
    graph::colour(&edge).and(graph::aggregate(&edge)).and(graph::connected_components(&edge))?;
    graph::independent_set2(&edge).and(graph::count_triangles(&edge)).map(drop)
}

fn weighted_patterns<R: Real, I: Index>(space: &Serial) -> Result<()> {
    let point = Matrix::from_vec(space, (1, 1), Layout::ColMajor, vec![R::ONE])?;
    graph::bisect_coordinates::<_, R, I>(&point, 2)?;
    graph::match_heavy_edges(&sparse::identity::<_, R, I>(space, 1)?).map(drop)
}

#[inline]
fn all<T: Scalar>(space: &Serial) -> Result<()> {
    batched::all::<T>(space)?;
    dense::<T>(space).and(sparse::<T, i32>(space)).and(sparse::<T, i64>(space))?;
    preconditioners::<T, i32>(space).and(preconditioners::<T, i64>(space))?;
    weighted_patterns::<T::Real, i32>(space).and(weighted_patterns::<T::Real, i64>(space))
}

/// Every module that krylith itself can launch. It is inline so that only programs that call it compile every kernel for every type.
#[doc(hidden)]
#[inline]
pub fn own_modules() -> Result<Vec<Module>> {
    let space = Serial::new()?;
    let (outcome, kernels) = space.record_kernels(|| {
        #[cfg(feature = "gnn")]
        gnn::all(&space)?;
        all::<f64>(&space)
            .and(all::<f32>(&space))
            .and(all::<Complex64>(&space))
            .and(all::<Complex32>(&space))
            .and(patterns::<i32>(&space))
            .and(patterns::<i64>(&space))
    });
    outcome
        .map(|()| [krylith_gpu::modules(), krylith_solvers::modules(), kernels.modules()].concat())
}
