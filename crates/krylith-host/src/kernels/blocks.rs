//! A matrix of small blocks times a vector, with the order known to the compiler.

use std::array::from_fn;
use std::ops::Range;

use krylith_core::backend::{BlockArgs, BlockProducts, Disjoint, Outcome, Refusal, Span, SpanMut};
use krylith_core::summation::{fold_runs_if, longest_run};
use krylith_core::{Index, Op, Scalar};

use super::Native;
use super::crs::Crs;
use super::strided::blended;
use crate::simd::prefetch_stream;

impl Native<()> {
    /// If it `SPLITS`, long rows are added in runs.
    fn multiply_blocks<T: Scalar, I: Index, const N: usize, const SPLITS: bool>(
        &self,
        graph: Crs<'_, (), I>,
        values: &[T],
        x: &[T],
        factors: [T; 2],
        y: &mut [T],
    ) {
        let (blocks, x) = (values.as_chunks::<N>().0.as_chunks::<N>().0, x.as_chunks::<N>().0);
        let y = Disjoint::new(y.as_chunks_mut::<N>().0);
        graph.share_rows(&*self.team, N * N, &|rows| {
            // SAFETY: the ranges do not overlap.
            for (y, row) in unsafe { y.slice(rows.clone()) }.iter_mut().zip(rows) {
                let total_of = |run: Range<usize>| {
                    // A sum for each element of the block keeps the additions independent, and in
                    // the order of memory.
                    let mut sums = [[T::ZERO; N]; N];
                    for (block, column) in blocks[run.clone()].iter().zip(&graph.columns[run]) {
                        prefetch_stream(block.as_ptr(), N);
                        let x = &x[column.to_usize()];
                        for (sums, line) in sums.iter_mut().zip(block) {
                            (0..N).for_each(|j| sums[j] += line[j] * x[j]);
                        }
                    }
                    sums
                };
                let add =
                    |a: [[T; N]; N], b: [[T; N]; N]| from_fn(|i| from_fn(|j| a[i][j] + b[i][j]));
                let sums = fold_runs_if::<SPLITS, _>(
                    graph.entries(row..row + 1),
                    longest_run::<T>(),
                    total_of,
                    add,
                );
                for (y, sums) in y.iter_mut().zip(sums) {
                    *y = blended(factors, sums.into_iter().sum(), || *y);
                }
            }
        });
    }
}

impl<T: Scalar, I: Index> BlockProducts<T, I> for Native<()> {
    fn block_spmv(
        &self,
        alpha: T,
        (op, BlockArgs { graph, order, values, .. }): (Op, BlockArgs<'_, T, I>),
        x: Span<'_, T>,
        beta: T,
        y: SpanMut<'_, T>,
    ) -> Outcome<()> {
        if op.transposes() || (op.conjugates() && T::IS_COMPLEX) {
            return Err(Refusal::Absent("it has only the plain form"));
        }
        let splits = graph.longest_row > longest_run::<T>();
        macro_rules! of_order {
            ($order:literal) => {
                if T::IS_SINGLE && splits {
                    Self::multiply_blocks::<T, I, $order, true>
                } else {
                    Self::multiply_blocks::<T, I, $order, false>
                }
            };
        }
        let multiply = match order {
            2 => of_order!(2),
            3 => of_order!(3),
            4 => of_order!(4),
            5 => of_order!(5),
            _ => return Err(Refusal::Absent("it has orders 2 to 5")),
        };
        multiply(self, Crs::of_graph(graph)?, values.host()?, x.host()?, [alpha, beta], y.host()?);
        Ok(())
    }
}
