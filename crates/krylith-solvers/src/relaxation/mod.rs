//! Preconditioners that split the matrix, and smooth the error.

mod block_jacobi;
mod chebyshev;
mod gauss_seidel;
mod lanczos;
mod polynomial;
mod sweeps;
mod weights;

pub use self::block_jacobi::BlockJacobi;
pub use self::chebyshev::{Chebyshev, ChebyshevOptions};
pub use self::gauss_seidel::{GaussSeidel, GaussSeidelOptions, Sweep};
pub(crate) use self::polynomial::work_vectors;
pub use self::polynomial::{Polynomial, Smoothed, Start, Work, smoothing_ratio};
pub(crate) use self::weights::invert_diagonal_later;
pub use self::weights::{DiagonalSummary, invert_diagonal};
