//! The families for the sparse formats beside compressed rows.

use super::ABSENT;
use crate::backend::{
    BlockArgs, Buffer, Dense, DenseMut, Made, MatrixArgs, Outcome, Provider, Span, SpanMut,
    TripletArgs,
};
use crate::{Index, Op, Scalar};

/// Products with matrices of blocks, each of which has at least one.
pub trait BlockProducts<T: Scalar, I: Index>: Provider {
    /// `y = α·op(A)·x + β·y`.
    fn block_spmv(
        &self,
        alpha: T,
        a: (Op, BlockArgs<'_, T, I>),
        x: Span<'_, T>,
        beta: T,
        y: SpanMut<'_, T>,
    ) -> Outcome<()> {
        Err(ABSENT)
    }

    /// `Y = α·op(A)·X + β·Y`, where `X` has columns and is not conjugated.
    fn block_spmm(
        &self,
        alpha: T,
        a: (Op, BlockArgs<'_, T, I>),
        x: Dense<'_, T>,
        beta: T,
        y: DenseMut<'_, T>,
    ) -> Outcome<()> {
        Err(ABSENT)
    }

    /// The graph of the blocks of `A·B`, and their values.
    fn block_spgemm(&self, factors: [BlockArgs<'_, T, I>; 2]) -> Outcome<Made<I, T>> {
        Err(ABSENT)
    }
}

/// Conversions to and from compressed rows. No dimension is zero, and a sparse matrix has entries.
pub trait Conversions<T: Scalar, I: Index>: Provider {
    /// Every block in which `a` has an entry. `order` divides both dimensions.
    fn rows_to_blocks(&self, a: MatrixArgs<'_, T, I>, order: usize) -> Outcome<Made<I, T>> {
        Err(ABSENT)
    }

    /// Every element of every block. Their number fits `I`.
    fn blocks_to_rows(&self, a: BlockArgs<'_, T, I>) -> Outcome<Made<I, T>> {
        Err(ABSENT)
    }

    /// Writes the entries of `a` over a matrix of zeros.
    fn rows_to_dense(&self, a: MatrixArgs<'_, T, I>, dense: DenseMut<'_, T>) -> Outcome<()> {
        Err(ABSENT)
    }

    /// The elements that are not zero. The number of all elements fits `I`.
    fn dense_to_rows(&self, dense: Dense<'_, T>) -> Outcome<Made<I, T>> {
        Err(ABSENT)
    }

    /// The row of each entry.
    fn row_indices(&self, a: MatrixArgs<'_, T, I>) -> Outcome<Buffer<I>> {
        Err(ABSENT)
    }

    /// The matrix that the triplets add up to, or the first step to it.
    fn triplets_to_rows(&self, a: TripletArgs<'_, T, I>) -> Outcome<FromTriplets<T, I>> {
        Err(ABSENT)
    }
}

/// How far a provider takes triplets.
#[derive(Debug)]
pub enum FromTriplets<T, I> {
    /// The triplets' positions, sorted by row and then by column. Equal ones keep their order.
    Order(Buffer<I>),
    /// The matrix.
    Matrix(Made<I, T>),
}
