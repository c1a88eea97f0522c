//! The checks of `#[kernel]`, for every space that can run one.
//!
//! Most compare with plain Rust, so a pass on the host and on a device shows that the two agree.

pub mod assembly;
pub mod faults;
pub mod integers;
pub mod integrators;
pub mod language;
pub mod long_sums;
pub mod meaning;
pub mod parameters;
pub mod patterns;
pub mod reals;
pub mod small;
pub mod teams;

use krylith::prelude::*;

/// Every kernel that the checks launch, for the real compilers.
pub fn all() -> Result<kernel::KernelSet> {
    let space = &Threads::new()?;
    let space = space.erased();
    let (outcome, kernels) = space.record_kernels(|| {
        crate::with_checks!(kernels suite! @calls space);
        Ok(())
    });
    outcome.map(|()| kernels)
}

/// The rows of a matrix that a kernel has filled, one for each item.
fn rows_of<S: Space, T: krylith::Element>(matrix: &Matrix<S, T>) -> Result<Vec<Vec<T>>> {
    Ok(matrix.to_vec(Layout::RowMajor)?.chunks(matrix.cols()).map(<[T]>::to_vec).collect())
}

/// Every pair of `values`, as two vectors.
fn pairs<S: Space, T: krylith::Element>(space: &S, values: &[T]) -> Result<[Vector<S, T>; 2]> {
    let n = values.len();
    Ok([
        Vector::from_fn(space, n * n, |k| values[k / n])?,
        Vector::from_fn(space, n * n, |k| values[k % n])?,
    ])
}
