//! Listing this crate's `#[kernel]`s for `krylith::precompile`, by running each once while a host
//! space records.

use krylith_core::algorithm::DynSpace;
use krylith_core::{
    AsVector, AsVectorMut, Complex32, Complex64, CrsMatrix, Index, Layout, Matrix, Op, Operator,
    Result, Scalar, Vector, sparse,
};
use krylith_graph::Partition;

use crate::driver::FloatingRegions;
use crate::incomplete::Levels;
pub use crate::method::tape::modules;
use crate::{
    AmgOptions, AutoSolver, CycleKind, Direct, Factorisation, FieldSplitOptions,
    GaussSeidelOptions, IluOptions, IncompleteCholesky, Jacobi, Method, PreconditionerSpec,
    SchurForm, SinglePrecision, Solver,
};

fn factorisations<T: Scalar, I: Index>(space: &DynSpace) -> Result<()> {
    let a: CrsMatrix<_, T, I> = sparse::identity(space, 1)?;
    let ones = Vector::filled(space, 1, T::ONE)?;
    let mut b = Vector::zeros(space, 1)?;
    IncompleteCholesky::new(&a)?;
    IluOptions::level(0).large_diagonal(true).build(&a)?.apply(ones.view(), b.view_mut())?;
    Levels::of_single_rows(Vector::filled(space, 1, I::ONE)?)?;
    IluOptions::fixed_point(0.5, 1).build(&upper_triangle::<T, I>(space)?).map(drop)
}

/// A band of this order has several panels, and few enough levels for a GPU.
fn direct_solves<T: Scalar>(space: &DynSpace) -> Result<()> {
    const ORDER: usize = 24;
    let entry =
        |i: usize, j: usize| T::from_f64([3.0, -1.0].get(i.abs_diff(j)).copied().unwrap_or(0.0));
    let a: CrsMatrix<_, T> =
        sparse::from_dense(&Matrix::from_fn(space, (ORDER, ORDER), Layout::RowMajor, entry)?)?;
    let b = Vector::filled(space, ORDER, T::ONE)?;
    Direct::new(Factorisation::Lu, &a)?.substitute(Op::Adjoint, &b, &mut b.zeros_like()?)
}

/// Its last row is a Dirichlet row.
fn upper_triangle<T: Scalar, I: Index>(space: &DynSpace) -> Result<CrsMatrix<DynSpace, T, I>> {
    CrsMatrix::from_parts(space, (2, 2), vec![0, 2, 3], vec![0, 1, 1], vec![T::ONE; 3])
}

fn dirichlet_rows<T: Scalar, I: Index>(space: &DynSpace) -> Result<()> {
    let b = Vector::from_fn(space, 2, |i| T::from_f64(2.0 + i as f64))?;
    Solver::cg().solve(&upper_triangle::<T, I>(space)?, &b, &mut b.zeros_like()?).map(drop)
}

/// The first two unknowns hang on the third by a weak coupling.
fn floating_region<T: Scalar, I: Index>(space: &DynSpace) -> Result<()> {
    let rows = [[1.0, -1.0, 0.0], [-1.0, 1.0001, -0.0001], [0.0, -0.0001, 1.0]];
    let dense = Matrix::from_fn(space, (3, 3), Layout::RowMajor, |i, j| T::from_f64(rows[i][j]))?;
    let a: CrsMatrix<_, T, I> = sparse::from_dense(&dense)?;
    let weights = Vector::from_fn(space, 3, |i| T::from_f64(if i < 2 { 0.5 } else { 1.0 }))?;
    FloatingRegions::default().may_hide_error(&a, weights.view(), 1.0, false).map(drop)
}

fn preconditioners<T: Scalar, I: Index>(space: &DynSpace) -> Result<()> {
    // It is definite, has a weak connection, and is far from Gershgorin's bound.
    let value = |i: usize, j: usize| {
        T::from_f64([4.0, -2.5, 1.0, 0.01][i.abs_diff(j)] + if i == j { 1.0 } else { 0.0 })
    };
    let a: CrsMatrix<_, T, I> =
        sparse::from_dense(&Matrix::from_fn(space, (4, 4), Layout::RowMajor, value)?)?;
    let b = Vector::filled(space, 4, T::ONE)?;
    let mut x = Vector::zeros(space, 4)?;
    let mut run = |made: &dyn Operator<DynSpace, T>| made.apply(b.view(), x.view_mut());
    for (size, is_hermitian) in [(1, true), (2, false)] {
        let options = AmgOptions::new().unknowns_per_node(size).hermitian(is_hermitian);
        let mut amg = options.coarsest_rows(1).build(&a)?;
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
    let fields = Partition::new(Vector::from_fn(space, 4, |i| I::from_usize(i / 2))?, 2)?;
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

fn all<T: Scalar>(space: &DynSpace) -> Result<()> {
    factorisations::<T, i32>(space)?;
    factorisations::<T, i64>(space)?;
    direct_solves::<T>(space)?;
    dirichlet_rows::<T, i32>(space)?;
    dirichlet_rows::<T, i64>(space)?;
    floating_region::<T, i32>(space)?;
    floating_region::<T, i64>(space)?;
    preconditioners::<T, i32>(space)?;
    preconditioners::<T, i64>(space)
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
