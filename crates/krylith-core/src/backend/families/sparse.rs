//! The families for sparse matrices.

use super::ABSENT;
use crate::backend::{
    Buffer, CrsArgs, CrsArgsMut, Dense, DenseMut, GraphArgs, Indices, Made, MatrixArgs, NewGraph,
    Outcome, Provider, RelaxationArgs, Span, SpanMut, TriangleOf,
};
use crate::{Index, Op, Result, Scalar};

/// Moving values into and out of a sparse matrix.
pub trait CrsValues<T: Scalar>: Provider {
    /// `diagonal[i] = A[i, i]`, or zero where that is not stored.
    fn diagonal(&self, a: CrsArgs<'_, T>, diagonal: SpanMut<'_, T>) -> Outcome<()> {
        Err(ABSENT)
    }

    /// `output[i]` is the sum, in order, of `input` at the positions in list `i` of `sources`. An
    /// empty list gives zero, and the offsets are left out when every list has one position.
    fn gather_sums(
        &self,
        sources: Indices<'_>,
        input: Span<'_, T>,
        output: SpanMut<'_, T>,
    ) -> Outcome<()> {
        Err(ABSENT)
    }
}

/// Sparse matrix times vector.
pub trait Spmv<T: Scalar>: Provider {
    /// `y = α·op(A)·x + β·y`, on the matrix as it is. `A` has at least one entry.
    fn spmv(
        &self,
        alpha: T,
        a: (Op, CrsArgs<'_, T>),
        x: Span<'_, T>,
        beta: T,
        y: SpanMut<'_, T>,
    ) -> Outcome<()> {
        Err(ABSENT)
    }

    /// A [`Relaxation`](crate::algorithm::Relaxation) in one pass. `A` is square, and has an entry.
    fn relax(
        &self,
        a: CrsArgs<'_, T>,
        step: RelaxationArgs<'_, T>,
        x: Span<'_, T>,
        y: SpanMut<'_, T>,
    ) -> Outcome<()> {
        Err(ABSENT)
    }

    /// Prepares repeated products with `op(A)`. The plan must not keep `a`'s addresses for use
    /// outside its own calls.
    fn plan(&self, op: Op, a: CrsArgs<'_, T>) -> Outcome<Box<dyn PlannedSpmv<T>>> {
        Err(ABSENT)
    }
}

/// A provider's state for repeated products. Every call gets the graph that was planned.
pub trait PlannedSpmv<T: Scalar>: Send + Sync {
    /// `y = α·op(A)·x + β·y`, where `a` has the values last seen and at least one entry. If this
    /// declines, the product runs without the plan.
    fn apply(
        &self,
        alpha: T,
        a: CrsArgs<'_, T>,
        x: Span<'_, T>,
        beta: T,
        y: SpanMut<'_, T>,
    ) -> Outcome<()>;

    /// `y = op(A)·x` for a square matrix, returning `xᴴy`.
    fn apply_dot(&self, a: CrsArgs<'_, T>, x: Span<'_, T>, y: SpanMut<'_, T>) -> Outcome<T> {
        Err(ABSENT)
    }

    /// [`DeviceScalars::multiply`](crate::algorithm::DeviceScalars::multiply), whose slots are
    /// `device_scalars`.
    fn apply_deferred(
        &self,
        device_scalars: SpanMut<'_, T>,
        a: CrsArgs<'_, T>,
        x: Span<'_, T>,
        y: SpanMut<'_, T>,
        dot: Option<usize>,
    ) -> Outcome<()> {
        Err(ABSENT)
    }

    /// [`Spmv::relax`] with `op(A)`.
    fn relax(
        &self,
        a: CrsArgs<'_, T>,
        step: RelaxationArgs<'_, T>,
        x: Span<'_, T>,
        y: SpanMut<'_, T>,
    ) -> Outcome<()> {
        Err(ABSENT)
    }

    /// Takes in new values.
    fn refresh(&mut self, a: CrsArgs<'_, T>) -> Result<()>;

    /// The memory that the plan keeps.
    fn bytes(&self) -> usize;

    /// The chosen layout, in words.
    fn layout(&self) -> String;
}

/// Products of a sparse matrix and dense ones. No dimension is zero, and the sparse matrix has
/// entries.
pub trait Spmm<T: Scalar>: Provider {
    /// `Y = α·op(A)·X + β·Y`, where `X` is not conjugated.
    fn spmm(
        &self,
        alpha: T,
        a: (Op, CrsArgs<'_, T>),
        x: Dense<'_, T>,
        beta: T,
        y: DenseMut<'_, T>,
    ) -> Outcome<()> {
        Err(ABSENT)
    }

    /// `C = α·A·B + β·C` at the entries of `C`.
    fn sddmm(
        &self,
        alpha: T,
        factors: [Dense<'_, T>; 2],
        beta: T,
        c: CrsArgsMut<'_, T>,
    ) -> Outcome<()> {
        Err(ABSENT)
    }
}

/// Transposition, of a matrix that has entries.
pub trait Transpose<T: Scalar, I: Index>: Provider {
    /// The transpose's graph, and the position in `a` of each of its entries.
    fn transpose_graph(&self, a: GraphArgs<'_, I>) -> Outcome<Made<I, I>> {
        Err(ABSENT)
    }

    /// `Aᵀ`.
    fn transpose(&self, a: MatrixArgs<'_, T, I>) -> Outcome<Made<I, T>> {
        Err(ABSENT)
    }
}

/// The levels of a triangular solve.
pub trait Levels<I: Index>: Provider {
    /// For each row of a square graph, the rows in the longest chain that leads to it through the
    /// lower triangle, itself included.
    fn lower_levels(&self, a: GraphArgs<'_, I>) -> Outcome<Buffer<I>>;
}

/// Sums of sparse matrices. The result stores every position that either operand does.
pub trait Spadd<T: Scalar, I: Index>: Provider {
    /// `α·A + β·B`. Both have entries, and neither coefficient is zero.
    fn spadd(&self, terms: [(T, MatrixArgs<'_, T, I>); 2]) -> Outcome<Made<I, T>> {
        Err(ABSENT)
    }

    /// Prepares repeated sums on these graphs, which both have entries.
    fn plan(&self, terms: [GraphArgs<'_, I>; 2]) -> Outcome<SumPlan<T, I>> {
        Err(ABSENT)
    }
}

/// The graph of a sum, and what computes its values.
pub type SumPlan<T, I> = (NewGraph<I>, Box<dyn PlannedSpadd<T, I>>);

/// A provider's state for repeated sums. Every call gets the graphs of the plan.
pub trait PlannedSpadd<T: Scalar, I: Index>: Send + Sync {
    /// Overwrites the values of `α·A + β·B`. Those of a term whose coefficient is zero must not be
    /// read.
    fn apply(&self, terms: [(T, MatrixArgs<'_, T, I>); 2], sum: SpanMut<'_, T>) -> Result<()>;

    /// The memory that the plan keeps.
    fn bytes(&self) -> usize;
}

/// Products of sparse matrices that both have entries. The result stores every position that a term
/// reaches. A count that does not fit `I` must be an error before anything of that size is
/// allocated.
pub trait Spgemm<T: Scalar, I: Index>: Provider {
    /// `A·B`.
    fn spgemm(&self, factors: [MatrixArgs<'_, T, I>; 2]) -> Outcome<Made<I, T>> {
        Err(ABSENT)
    }

    /// The product of two or three factors from the left, by a way that suits a result no larger
    /// than they are together. It may decline another.
    fn chain(
        &self,
        first: MatrixArgs<'_, T, I>,
        rest: &[MatrixArgs<'_, T, I>],
    ) -> Outcome<Made<I, T>> {
        Err(ABSENT)
    }

    /// Prepares repeated products on these graphs.
    fn plan(&self, factors: [GraphArgs<'_, I>; 2]) -> Outcome<ProductPlan<T, I>> {
        Err(ABSENT)
    }
}

/// The graph of a product, and what computes its values.
pub type ProductPlan<T, I> = (NewGraph<I>, Box<dyn PlannedSpgemm<T, I>>);

/// A provider's state for repeated products. Every call gets the three graphs of the plan.
pub trait PlannedSpgemm<T: Scalar, I: Index>: Send + Sync {
    /// Overwrites the values of `C = A·B`.
    fn apply(
        &self,
        factors: [MatrixArgs<'_, T, I>; 2],
        c: (GraphArgs<'_, I>, SpanMut<'_, T>),
    ) -> Outcome<()>;

    /// The memory that the plan keeps.
    fn bytes(&self) -> usize;
}

/// Sparse triangular solves. The matrix has rows, and every diagonal entry that is needed is
/// stored, finite and not zero.
pub trait Trisolve<T: Scalar>: Provider {
    /// Solves in place, with no analysis.
    fn trisolve(&self, form: TriangleOf, a: CrsArgs<'_, T>, x: DenseMut<'_, T>) -> Outcome<()> {
        Err(ABSENT)
    }

    /// Prepares repeated solves, and takes in the values.
    fn plan(&self, form: TriangleOf, a: CrsArgs<'_, T>) -> Outcome<Box<dyn PlannedTrisolve<T>>> {
        Err(ABSENT)
    }
}

/// A provider's state for repeated solves. Every call gets the graph that was planned.
pub trait PlannedTrisolve<T: Scalar>: Send + Sync {
    /// Solves for the columns of `b`, or else in place. There is at least one, and `a` has the
    /// values last seen.
    fn solve(&self, a: CrsArgs<'_, T>, b: Option<Dense<'_, T>>, x: DenseMut<'_, T>) -> Result<()>;

    /// Takes in new values.
    fn refresh(&mut self, a: CrsArgs<'_, T>) -> Result<()>;

    /// The memory that the plan keeps.
    fn bytes(&self) -> usize;

    /// The chosen schedule, in words.
    fn schedule(&self) -> String;
}
