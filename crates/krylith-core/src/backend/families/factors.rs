//! Sparse factorisations by a vendor's library.

use super::ABSENT;
use crate::backend::{CrsArgs, Outcome, Provider, SpanMut};
use crate::{Result, Scalar};

/// What a factorisation may assume of a square matrix's values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// Hermitian, with no pivoting. Every pivot must be positive.
    Definite,
    /// Hermitian, with 1×1 and 2×2 pivots.
    Hermitian,
    /// The same for a complex matrix that equals its transpose.
    Symmetric,
    /// Nothing. Rows are exchanged.
    General,
}

impl Form {
    /// Whether an entry is the conjugate of the one across the diagonal.
    #[inline]
    pub fn conjugates(self) -> bool {
        matches!(self, Self::Definite | Self::Hermitian)
    }
}

/// What the pivots of a factorisation show.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pivots {
    /// The matrix is definite, so its factors are stable whatever their order.
    Definite,
    /// All are as they were computed.
    Unchanged,
    /// A tiny one has been replaced by a larger one.
    Replaced,
}

/// What computing a matrix's factors takes.
#[derive(Clone, Copy, Debug, Default)]
pub struct FactorCost {
    /// The entries of `L` with `D`, and in the general form also of `U`.
    pub entries: f64,
    /// The multiplications of scalars.
    pub multiplications: f64,
}

/// Sparse direct solvers. The matrix is square, has entries, and stores both triangles. Its values
/// are finite.
pub trait SparseFactorisation<T: Scalar>: Provider {
    /// Orders the matrix, whose arrays stay at their addresses while the result lives.
    fn analyse(&self, form: Form, a: CrsArgs<'_, T>) -> Outcome<Box<dyn VendorFactors<T>>> {
        Err(ABSENT)
    }
}

/// A library's factors of the matrix that it has analysed.
pub trait VendorFactors<T: Scalar>: Send {
    /// What the analysis predicts.
    fn cost(&self) -> FactorCost;

    /// Factorises the matrix, whose values may have changed. Returns `None` if a pivot is zero, or
    /// in the definite form is not positive.
    fn factorise(&mut self, a: CrsArgs<'_, T>) -> Result<Option<Pivots>>;

    /// Applies `A⁻¹` to each of the columns that `x` holds one after another, or `A⁻ᵀ` if it
    /// `transposes`, as it does only in the general form. There are factors, and at least one
    /// column.
    fn solve(&mut self, transposes: bool, x: SpanMut<'_, T>) -> Result<()>;
}
