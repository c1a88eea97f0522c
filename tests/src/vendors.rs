//! Finding out who runs the operations that vendors have.

use krylith::batched::{self, Batch};
use krylith::lapack::{Cholesky, Lu, Qr};
use krylith::prelude::*;
use krylith::{CooMatrix, Direct, ErrorKind, Factorisation, sddmm};

use crate::Subject;

/// Whether no library is asked for `operation`. Only then are its bits promised.
pub(crate) fn is_native(space: &impl Space, operation: &str) -> bool {
    space.providers().contains(&(operation, "native"))
}

/// The types of the operands.
#[derive(Clone, Copy, Debug)]
pub enum Types {
    /// `f64` and `i32`, for which every library has all of its routines.
    Real,
    /// `Complex32` and `i64`.
    ComplexAndWide,
}

/// The operations that have been called.
#[derive(Default)]
struct Called(Vec<&'static str>);

impl Called {
    /// Notes that a call with this `outcome` has run these operations.
    fn note<R>(&mut self, operations: &[&'static str], outcome: Result<R>) -> Result<()> {
        outcome.map(|_| self.0.extend(operations))
    }
}

/// Makes each call that any vendor has, and returns each operation with whoever ran it, as
/// [`Space::providers`] does. An operation that no call here covers is reported as `never called`.
pub fn who_runs_what(space: &Subject, types: Types) -> Result<Vec<(&'static str, &'static str)>> {
    let called = &mut Called::default();
    let (outcome, profile) = space.profile(|| match types {
        Types::Real => dense::<f64>(space, called).and_then(|()| sparse::<f64, i32>(space, called)),
        Types::ComplexAndWide => {
            dense::<Complex32>(space, called).and_then(|()| sparse::<Complex32, i64>(space, called))
        }
    });
    outcome?;
    let ran = |(operation, promised)| {
        let entry = profile
            .entries()
            .iter()
            .find(|entry| entry.operation == operation && entry.provider != "kernel");
        let provider = match entry {
            Some(entry) => entry.provider,
            // A call that succeeded with no provider ran as a `#[kernel]`.
            None if called.0.contains(&operation) => "native",
            None if promised == "none" => "none",
            None => "never called",
        };
        (operation, provider)
    };
    Ok(space.providers().into_iter().map(ran).collect())
}

fn dense<T: Scalar>(space: &Subject, called: &mut Called) -> Result<()> {
    let (two, plain, lower, stored) =
        (T::from_f64(2.0), Op::Plain, Triangle::Lower, Diagonal::Stored);
    let vector = || Vector::filled(space, 2, T::ONE);
    let matrix =
        || Matrix::from_vec(space, (2, 2), Layout::ColMajor, vec![two, T::ONE, T::ONE, two]);
    let (x, mut y, a, mut b) = (vector()?, vector()?, matrix()?, matrix()?);
    called.note(&["dot"], blas1::dot(&x, &x))?;
    called.note(&["dot_unconjugated"], blas1::dot_unconjugated(&x, &x))?;
    called.note(&["norm1"], blas1::norm1(&x))?;
    called.note(&["norm2"], blas1::norm2(&x))?;
    called.note(&["asum"], blas1::asum(&x))?;
    called.note(&["iamax"], blas1::iamax(&x))?;
    called.note(&["axpy"], blas1::axpy(two, &x, &mut y))?;
    called.note(&["axpby"], blas1::axpby(two, &x, two, &mut y))?;
    called.note(&["scal"], blas1::scal(two, &mut y))?;
    called.note(&["swap"], blas1::swap(&mut vector()?, &mut y))?;
    called.note(&["rot"], blas1::rot(&mut vector()?, &mut y, two.re(), two))?;
    let real = || Vector::zeros(space, 2);
    called.note(&["rotm"], blas1::rotm(&mut real()?, &mut real()?, [[two.re(); 2]; 2]))?;

    called.note(&["gemv"], blas2::gemv(two, plain, &a, &x, two, &mut y))?;
    called.note(&["trsv"], blas2::trsv(plain, lower, stored, &a, &mut y))?;
    called.note(&["ger"], blas2::ger(two, &x, &y, &mut b))?;
    called.note(&["syr"], blas2::syr(two, lower, &x, &mut b))?;
    called.note(&["her"], blas2::her(two.re(), lower, &x, &mut b))?;
    called.note(&["syr2"], blas2::syr2(two, lower, &x, &y, &mut b))?;
    called.note(&["her2"], blas2::her2(two, lower, &x, &y, &mut b))?;
    called.note(&["gemm"], blas3::gemm(two, plain, &a, plain, &a, two, &mut b))?;
    let batch = || Batch::zeros(space, 2, (17, 17));
    let products = batched::gemm(two, plain, &batch()?, plain, &batch()?, two, &mut batch()?);
    called.note(&["batched gemm"], products)?;
    called.note(&["trmm"], blas3::trmm(two, Side::Left, plain, lower, stored, &a, &mut b))?;
    called.note(&["trsm"], blas3::trsm(two, Side::Left, plain, lower, stored, &a, &mut b))?;

    let lu = Lu::new(&a);
    let is_lacking = |kind| matches!(kind, ErrorKind::Unsupported | ErrorKind::MissingLibrary);
    if lu.as_ref().is_err_and(|error| is_lacking(error.kind())) {
        return Ok(());
    }
    called.note(&["lu"], lu)?;
    called.note(&["cholesky"], Cholesky::new(&a))?;
    called.note(&["qr"], Qr::new(&a))?;
    called.note(&["trtri"], lapack::trtri(lower, stored, &mut matrix()?))?;
    called.note(&["svd"], lapack::singular_values(&a))?;
    called.note(&["eigen"], lapack::hermitian_eigenvalues(&a))
}

fn sparse<T: Scalar, I: Index>(space: &Subject, called: &mut Called) -> Result<()> {
    let (two, plain, lower, stored) =
        (T::from_f64(2.0), Op::Plain, Triangle::Lower, Diagonal::Stored);
    let a: CrsMatrix<_, T, I> = krylith::io::generate(space, "poisson2d:2")?;
    let square = || Matrix::zeros(space, (4, 4), Layout::RowMajor);
    let (x, mut y) = (Vector::filled(space, 4, T::ONE)?, Vector::zeros(space, 4)?);
    for (op, [product, plan, block_product]) in [
        (plain, ["spmv", "spmv plan", "spmm"]),
        (Op::Adjoint, ["transposed spmv", "transposed spmv plan", "transposed spmm"]),
    ] {
        called.note(&[product], spmv(two, op, &a, &x, two, &mut y))?;
        called.note(&[plan], SpmvPlan::new(op, &a))?;
        called.note(&[block_product], spmm(two, op, &a, &square()?, two, &mut square()?))?;
    }
    called.note(
        &["sddmm"],
        sddmm(two, plain, &square()?, plain, &square()?, two, &mut a.try_clone()?),
    )?;
    let blocks = BsrMatrix::new(a.graph().clone(), 2, Vector::zeros(space, 4 * a.nnz())?)?;
    let (long, tall) =
        (|| Vector::zeros(space, 8), || Matrix::zeros(space, (8, 2), Layout::ColMajor));
    called.note(&["block spmv"], blocks.spmv(two, plain, &long()?, two, &mut long()?))?;
    called.note(&["block spmm"], blocks.spmm(two, plain, &tall()?, two, &mut tall()?))?;
    called.note(&["block spgemm"], blocks.spgemm(&blocks))?;
    called.note(&["to blocks", "from blocks"], BsrMatrix::from_crs(&a, 2)?.to_crs())?;
    called.note(&["to triplets", "from triplets"], CooMatrix::from_crs(&a)?.to_crs())?;
    let dense = sparse::to_dense(&a, Layout::RowMajor)?;
    called.note(&["to_dense", "from_dense"], sparse::from_dense::<_, T, I>(&dense))?;
    called.note(&["spadd plan"], SpaddPlan::new(&a, &a))?;
    called.note(&["spgemm"], spgemm(plain, &a, plain, &a))?;
    called.note(&["spgemm plan"], SpgemmPlan::new(plain, &a, plain, &a))?;
    called.note(&["spadd"], spadd(two, &a, T::ONE, &a))?;
    called.note(&["transpose"], sparse::transpose(&a))?;
    called.note(&["sparse factorisation"], Direct::new(Factorisation::Lu, &a))?;
    called.note(&["trisolve"], trisolve(plain, lower, stored, &a, &x, &mut y))?;
    called.note(&["trisolve plan"], TrisolvePlan::new(plain, lower, stored, &a))
}
