//! Dense factorisations. The host has them from faer, with the default feature of that name, and a
//! GPU from cuSOLVER, rocSOLVER or oneMKL.
//!
//! Each works on a copy, and refuses a matrix that is not finite. A solve with a matrix that is
//! singular to working precision is an error. Of a Hermitian matrix, only the lower triangle and
//! the real part of the diagonal count. Factors are column-major. Results are as repeatable as
//! their provider makes them, and may depend on the number of threads.
//!
//! ```
//! use krylith::lapack::Lu;
//! use krylith::prelude::*;
//!
//! let space = Threads::new()?;
//! let a = Matrix::from_vec(&space, (2, 2), Layout::RowMajor, vec![0.0, 2.0, 4.0, 1.0])?;
//! let mut x = Vector::from_slice(&space, &[6.0, 7.0])?;
//! Lu::new(&a)?.solve_in_place(Op::Plain, &mut x)?;
//! assert_eq!(x.as_slice(), [1.0, 3.0]);
//! # Ok::<(), krylith::Error>(())
//! ```

mod condition;
mod scaling;
mod solvers;
mod spectra;

pub use self::solvers::{Cholesky, Lu, Qr, trtri};
pub use self::spectra::{HermitianEigen, Svd, hermitian_eigenvalues, singular_values};
use crate::backend::{DenseMut, Lapack, Operation, Outcome};
use crate::kernel::{MaxAt, parallel_for, parallel_reduce};
use crate::{
    AsMatrixMut, Error, ErrorKind, Layout, Matrix, MatrixRef, Op, Policy, Result, Scalar, Space,
    Vendor, VendorStatus, bail, ensure, kernel,
};

/// Whether the elements below the diagonal are taken, whether those on it are, and whether those
/// above are.
type Parts = [bool; 3];

const WHOLE: Parts = [true; 3];
const LOWER: Parts = [true, true, false];
const UPPER: Parts = [false, true, true];

#[kernel::function]
fn is_in([i, j]: [usize; 2], parts: Parts) -> bool {
    if i > j {
        parts[0]
    } else if i == j {
        parts[1]
    } else {
        parts[2]
    }
}

#[kernel]
fn copy_parts<T: Scalar>(point: [usize; 2], to: &mut T, from: &T, parts: Parts, conjugates: bool) {
    if is_in(point, parts) {
        *to = if conjugates { from.conj() } else { *from };
    }
}

#[kernel]
fn make_diagonal_real<T: Scalar>([i, j]: [usize; 2], element: &mut T) {
    if i == j {
        *element = T::from_real(element.re());
    }
}

#[kernel]
fn is_not_finite<T: Scalar>(point: [usize; 2], element: &T, parts: Parts) -> u8 {
    (is_in(point, parts) && !element.is_finite()) as u8
}

/// Some parts of `op(A)`, and zeros elsewhere, in the form that providers take.
fn packed<S: Space, T: Scalar>(
    op: Op,
    a: MatrixRef<'_, S, T>,
    parts: Parts,
) -> Result<Matrix<S, T>> {
    let a = if op.transposes() { a.transposed() } else { a };
    let mut copy = Matrix::zeros(a.space(), a.shape(), Layout::ColMajor)?;
    let each = copy_parts(&mut copy, a, parts, op.conjugates()).label("copy");
    parallel_for(a.space(), [a.rows(), a.cols()], each).map(|()| copy)
}

fn ensure_finite<S: Space, T: Scalar>(
    operation: &str,
    a: MatrixRef<'_, S, T>,
    parts: Parts,
) -> Result<()> {
    let check = is_not_finite(a, parts).label("check elements");
    if let Some((1, [i, j])) = parallel_reduce(a.space(), [a.rows(), a.cols()], MaxAt, check)? {
        bail!(InvalidArgument, "{operation}: the element in row {i} and column {j} is not finite");
    }
    Ok(())
}

/// A packed copy of some parts of a square, finite matrix.
fn square<S: Space, T: Scalar>(
    operation: &str,
    a: MatrixRef<'_, S, T>,
    parts: Parts,
) -> Result<Matrix<S, T>> {
    let (m, n) = a.shape();
    ensure!(m == n, Shape, "{operation}: the matrix is {m}×{n}, not square");
    ensure_finite(operation, a, parts)?;
    packed(Op::Plain, a, parts)
}

/// A scaled copy of a Hermitian matrix's lower triangle. Providers differ in whether they read the
/// diagonal's imaginary parts.
fn hermitian<S: Space, T: Scalar>(operation: &str, a: MatrixRef<'_, S, T>) -> Result<Matrix<S, T>> {
    let mut lower = square(operation, a, LOWER)?;
    if T::IS_COMPLEX {
        parallel_for(a.space(), [a.rows(); 2], make_diagonal_real(&mut lower).label("copy"))?;
    }
    Ok(lower)
}

fn operand<S: Space, T: Scalar>(a: &mut Matrix<S, T>) -> DenseMut<'_, T> {
    a.view_mut().into_operand().1
}

/// Hands a matrix to a provider. One with no elements needs none, and gives `if_empty`.
fn factorise<S: Space, T: Scalar, R>(
    operation: Operation,
    a: &mut Matrix<S, T>,
    if_empty: R,
    mut call: impl FnMut(&dyn Lapack<T>, DenseMut<'_, T>) -> Outcome<R>,
) -> Result<R> {
    if a.rows() == 0 || a.cols() == 0 {
        return Ok(if_empty);
    }
    let (space, mut a) = a.view_mut().into_operand();
    let outcome = space
        .backend()
        .try_dispatch::<dyn Lapack<T>, _>(operation, |provider| call(provider, a.reborrow()))?;
    outcome.ok_or_else(|| lack(operation.name(), space))
}

/// Says which library a space would need, and why it does not have it.
#[cold]
fn lack(operation: &str, space: &impl Space) -> Error {
    let is_solver = |status: &VendorStatus| {
        matches!(status.vendor, Vendor::Cusolver | Vendor::Rocsolver | Vendor::Onemkl)
    };
    let (kind, need) = match space.vendors().into_iter().find(is_solver) {
        _ if space.backend().queue().is_none() => {
            return Error::new(
                ErrorKind::Unsupported,
                format!("{operation}: this needs krylith's feature `faer`"),
            );
        }
        None => {
            (ErrorKind::Unsupported, "krylith's feature `cusolver`, `rocsolver` or `sycl`".into())
        }
        Some(VendorStatus { vendor, set_aside: Some(reason), .. }) => {
            (ErrorKind::MissingLibrary, format!("{vendor}: {reason}"))
        }
        Some(VendorStatus { vendor, policy: Policy::Off, .. }) => (
            ErrorKind::Unsupported,
            format!("{vendor}, whose policy is off; allow it with {vendor}=auto"),
        ),
        Some(VendorStatus { vendor, .. }) => {
            (ErrorKind::Unsupported, format!("a matrix that {vendor} can count in 32 bits"))
        }
    };
    let name = space.name();
    Error::new(
        kind,
        format!(
            "{operation}: on {name} this needs {need}; or move the matrix to the host with `to_space`"
        ),
    )
}
