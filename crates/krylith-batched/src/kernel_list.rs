//! Listing this crate's `#[kernel]`s for `krylith::precompile`, by running each once while a host
//! space records. The integrators are compiled with the user's functions.

use krylith_core::algorithm::DynSpace;
use krylith_core::{Complex32, Complex64, CrsGraph, Diagonal, Index, Op, Result, Scalar, Triangle};

pub use crate::dense::in_registers::modules;
use crate::{Batch, Cholesky, Lu, Pivoting, Qr, SparseBatch, SparseSolver, Svd};

fn sparse<T: Scalar, I: Index>(one: &Batch<DynSpace, T>) -> Result<()> {
    let graph = CrsGraph::<_, I>::from_parts(one.space(), (1, 1), vec![0, 1], vec![0])?;
    let a = SparseBatch::new(graph, one.try_clone()?)?;
    let mut x = one.try_clone()?;
    crate::spmv(T::ONE, Op::Plain, &a, one, T::ZERO, &mut x)?;
    let solvers = [SparseSolver::cg(), SparseSolver::bicgstab(), SparseSolver::gmres()];
    solvers.iter().try_for_each(|solver| solver.solve(&a, one, &mut x).map(drop))
}

fn all<T: Scalar>(space: &DynSpace) -> Result<()> {
    let one = Batch::<_, T>::identity(space, 1, (1, 1))?;
    let mut x = Batch::zeros(space, 1, (1, 1))?;
    crate::axpy_each(&one, &one, &mut x).and(crate::dot(&one, &one)?.to_tensor())?;
    crate::gemv(T::ONE, Op::Plain, &one, &one, T::ZERO, &mut x)?;
    crate::trtri(Triangle::Lower, Diagonal::Unit, &mut x)?.check()?;
    let lu = Lu::new(Pivoting::Largest, &one)?;
    lu.pivots().to_tensor().and(lu.inverse()).map(drop)?;
    Qr::new(Pivoting::None, &one)?.solve(&one, &mut x)?.check()?;
    Cholesky::new(&one).and(Svd::new(&one)).and(crate::least_squares(&one, &one, None))?;
    sparse::<T, i32>(&one).and(sparse::<T, i64>(&one))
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
