//! Level 1 on dense matrices, column by column, in any mix of layouts. Each function is its
//! namesake for vectors.
//!
//! A reduction gives a vector on the space with an element for each column, and does not wait for a
//! GPU.
//!
//! ```
//! use krylith::blas1::columns;
//! use krylith::prelude::*;
//!
//! let space = Threads::new()?;
//! let mut x = Matrix::from_vec(&space, (2, 2), Layout::RowMajor, vec![3.0, 0.0, 4.0, 2.0])?;
//! let mut factors: Vector<_, f64> = columns::norm2(&x)?;
//! assert_eq!(factors.as_slice(), [5.0, 2.0]);
//! blas1::invert(&mut factors)?;
//! columns::scal(&factors, &mut x)?;
//! assert_eq!(x.get(1, 1), Some(1.0));
//! # Ok::<(), krylith::Error>(())
//! ```

mod reductions;
mod updates;

pub use self::reductions::{
    asum, dot, dot_unconjugated, iamax, norm_inf, norm1, norm2, sum, weighted_norm_inf,
    weighted_norm2,
};
pub(crate) use self::updates::scaled;
pub use self::updates::{
    Coefficient, abs, axpby, axpy, multiply, reciprocal, rot, rotm, scal, swap, update,
};
use crate::{Element, MatrixRef, Result, Space, ensure};

/// Refuses two matrices that cannot be combined element by element.
fn ensure_alike<S: Space, T: Element, U: Element>(
    operation: &str,
    x: MatrixRef<'_, S, T>,
    y: MatrixRef<'_, S, U>,
) -> Result<()> {
    let ((m, n), (p, q)) = (x.shape(), y.shape());
    ensure!((m, n) == (p, q), Shape, "{operation}: the matrices are {m}×{n} and {p}×{q}");
    x.space().backend().ensure_shares_memory(y.space().backend(), operation)
}
