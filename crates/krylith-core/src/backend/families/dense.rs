//! The families for dense matrices. No dimension is zero.

use super::ABSENT;
use crate::backend::{Dense, DenseMut, Outcome, Provider, Span, SpanMut};
use crate::{Diagonal, Scalar, Triangle};

/// One triangle of a square matrix. The other is not read, nor is a diagonal of ones.
#[derive(Clone, Copy, Debug)]
#[expect(missing_docs, reason = "the type's summary describes them")]
pub struct Triangular<'a, T> {
    pub matrix: Dense<'a, T>,
    pub triangle: Triangle,
    pub diagonal: Diagonal,
    /// Whether the square of an element that is divided by would overflow or underflow.
    pub has_extreme_pivot: bool,
}

impl<T: Scalar> Triangular<'_, T> {
    /// The transpose.
    #[must_use]
    pub fn transposed(self) -> Self {
        Self { matrix: self.matrix.transposed(), triangle: self.triangle.other(), ..self }
    }
}

/// `A += α·x·y′`, and for rank two also `A += α′·y·x′`. A prime transposes, and may conjugate.
#[derive(Clone, Copy, Debug)]
#[expect(missing_docs, reason = "the type's summary describes them")]
pub struct RankUpdate<'a, T> {
    pub alpha: T,
    pub x: Span<'a, T>,
    pub y: Span<'a, T>,
    /// Whether the update is Hermitian. It is false for real types.
    pub conjugates: bool,
    /// The triangle that is written, if not both. With rank one, `y` is then `x`.
    pub triangle: Option<Triangle>,
    pub is_rank_two: bool,
}

/// Matrices with vectors. [`crate::blas2`] defines each operation.
#[expect(missing_docs, reason = "each method is documented by the function of its name")]
pub trait Blas2<T: Scalar>: Provider {
    fn gemv(
        &self,
        alpha: T,
        a: Dense<'_, T>,
        x: Span<'_, T>,
        beta: T,
        y: SpanMut<'_, T>,
    ) -> Outcome<()> {
        Err(ABSENT)
    }

    /// `ger`, `syr`, `her`, `syr2` and `her2`.
    fn rank_update(&self, update: RankUpdate<'_, T>, a: DenseMut<'_, T>) -> Outcome<()> {
        Err(ABSENT)
    }

    fn trsv(&self, a: Triangular<'_, T>, x: SpanMut<'_, T>) -> Outcome<()> {
        Err(ABSENT)
    }
}

/// Matrices with matrices. [`crate::blas3`] defines each operation. A triangle is always on the
/// left.
#[expect(missing_docs, reason = "each method is documented by the function of its name")]
pub trait Blas3<T: Scalar>: Provider {
    fn gemm(
        &self,
        alpha: T,
        factors: [Dense<'_, T>; 2],
        beta: T,
        c: DenseMut<'_, T>,
    ) -> Outcome<()> {
        Err(ABSENT)
    }

    /// `gemm` for `count` problems. The operands are the first problem's. They have no gaps, and
    /// each is followed at once by that of the next problem.
    fn gemm_batched(
        &self,
        count: usize,
        coefficients: [T; 2],
        factors: [Dense<'_, T>; 2],
        c: DenseMut<'_, T>,
    ) -> Outcome<()> {
        Err(ABSENT)
    }

    fn trmm(&self, alpha: T, a: Triangular<'_, T>, b: DenseMut<'_, T>) -> Outcome<()> {
        Err(ABSENT)
    }

    fn trsm(&self, alpha: T, a: Triangular<'_, T>, b: DenseMut<'_, T>) -> Outcome<()> {
        Err(ABSENT)
    }
}

/// Factorisations. Every matrix is finite, column-major and without gaps, and `a` may be destroyed.
/// For `lu` and `qr` the largest element of each column is near 1, and for `svd` and `eigen` that
/// of the matrix is.
pub trait Lapack<T: Scalar>: Provider {
    /// Overwrites a square `A` with `L` and `U`, by partial pivoting. Row `i` of `L·U` is row
    /// `rows[i]` of `A`. After a pivot of zero, the rest may hold anything.
    fn lu(&self, a: DenseMut<'_, T>, rows: &mut [i64]) -> Outcome<()> {
        Err(ABSENT)
    }

    /// Overwrites the lower triangle with `L`, where `A = L·Lᴴ`, and the other with anything.
    /// Returns the row of the first pivot that is not positive, if any.
    fn cholesky(&self, a: DenseMut<'_, T>) -> Outcome<Option<usize>> {
        Err(ABSENT)
    }

    /// Overwrites the upper triangle with `R`, and `q` with as many columns of `Q` as `R` has rows.
    fn qr(&self, a: DenseMut<'_, T>, q: DenseMut<'_, T>) -> Outcome<()> {
        Err(ABSENT)
    }

    /// Inverts a triangle in place. Its diagonal has no zero, and the other triangle stays as it
    /// is.
    fn trtri(&self, triangle: Triangle, diagonal: Diagonal, a: DenseMut<'_, T>) -> Outcome<()> {
        Err(ABSENT)
    }

    /// The singular values of a matrix that is not wide, falling, and if wanted the thin `U` and
    /// `Vᴴ`. Returns whether it converged.
    fn svd(
        &self,
        a: DenseMut<'_, T>,
        values: SpanMut<'_, T::Real>,
        vectors: Option<[DenseMut<'_, T>; 2]>,
    ) -> Outcome<bool> {
        Err(ABSENT)
    }

    /// The eigenvalues of the Hermitian matrix in the lower triangle, rising. The eigenvectors
    /// overwrite `a` if they are wanted. Returns whether it converged.
    fn eigen(
        &self,
        a: DenseMut<'_, T>,
        values: SpanMut<'_, T::Real>,
        wants_vectors: bool,
    ) -> Outcome<bool> {
        Err(ABSENT)
    }
}
