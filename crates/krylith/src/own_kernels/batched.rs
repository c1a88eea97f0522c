//! Running each kernel for batches once. The integrators are compiled with the user's functions.

use krylith_batched::{
    self as batched, Batch, Cholesky, Lu, Pivoting, Qr, SparseBatch, SparseSolver, Svd,
};
use krylith_core::{CrsGraph, Diagonal, Index, Op, Result, Scalar, Triangle};
use krylith_host::Serial;

fn sparse<T: Scalar, I: Index>(one: &Batch<Serial, T>) -> Result<()> {
    let graph = CrsGraph::<_, I>::from_parts(one.space(), (1, 1), vec![0, 1], vec![0])?;
    let (a, mut x) = (SparseBatch::new(graph, one.try_clone()?)?, one.try_clone()?);
    batched::spmv(T::ONE, Op::Plain, &a, one, T::ZERO, &mut x)?;
    let solvers = [SparseSolver::cg(), SparseSolver::bicgstab(), SparseSolver::gmres()];
    solvers.iter().try_for_each(|solver| solver.solve(&a, one, &mut x).map(drop))
}

pub(super) fn all<T: Scalar>(space: &Serial) -> Result<()> {
    let (one, mut x) =
        (Batch::<_, T>::identity(space, 1, (1, 1))?, Batch::zeros(space, 1, (1, 1))?);
    batched::axpy_each(&one, &one, &mut x).and(batched::dot(&one, &one)?.to_tensor())?;
    batched::gemv(T::ONE, Op::Plain, &one, &one, T::ZERO, &mut x)?;
    batched::trtri(Triangle::Lower, Diagonal::Unit, &mut x)?.check()?;
    let lu = Lu::new(Pivoting::Largest, &one)?;
    lu.pivots().to_tensor().and(lu.inverse()).map(drop)?;
    Qr::new(Pivoting::None, &one)?.solve(&one, &mut x)?.check()?;
    Cholesky::new(&one).and(Svd::new(&one)).and(batched::least_squares(&one, &one, None))?;
    sparse::<T, i32>(&one).and(sparse::<T, i64>(&one))
}
