//! Dense operations on whole batches. Each checks shapes and devices once, and launches one kernel.
//!
//! The kernels take [stacks](crate::engine::stack::Stack), which nothing checks again. Their
//! `unsafe` blocks rest on those checks, on `&mut` keeping what is written apart from all else, and
//! on each problem having one crew.

mod cholesky;
mod condition;
pub(crate) mod in_registers;
mod lu;
mod products;
mod qr;
mod svd;
mod triangular;
mod vectors;

use krylith_core::{Element, Result, Space, ensure};

pub use self::cholesky::Cholesky;
pub use self::lu::{Lu, solve_in_place};
pub use self::products::{gemm, gemv, ger};
pub use self::qr::{LeastSquares, Qr, least_squares};
pub use self::svd::{Svd, singular_values};
pub use self::triangular::{trmm, trsm, trsv, trtri};
pub use self::vectors::{axpby, axpy_each, copy, dot, fill, multiply, norm2, scal, scal_each};
use crate::Batch;

/// Whether a factorisation exchanges rows, or for [`Qr`] columns.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Pivoting {
    /// Each step takes the largest that is left.
    #[default]
    Largest,
    /// No pivoting, which is faster. For [`Lu`] that is only accurate if the matrix is diagonally
    /// dominant or positive definite.
    None,
}

impl Pivoting {
    /// Room for the pivots of `steps` steps, if there are any.
    fn pivots<S: Space, T: Element>(self, a: &Batch<S, T>, steps: usize) -> Result<Batch<S, i32>> {
        a.companion((if self == Self::None { 0 } else { steps }, 1))
    }
}

fn ensure_square<S: Space, T: Element>(operation: &str, a: &Batch<S, T>) -> Result<()> {
    ensure!(a.rows() == a.cols(), Shape, "{operation}: A is a {a:?}, which are not square");
    Ok(())
}
