//! A CSR matrix as the kernels read it.

use std::ops::Range;

use krylith_core::backend::{GraphArgs, MatrixArgs, Outcome, ThreadTeam, Work};
use krylith_core::{Element, Index};

/// Arrays that satisfy a graph's invariant, so that columns index `x` unchecked.
#[derive(Clone, Copy)]
pub(super) struct Crs<'a, T, I> {
    pub(super) cols: usize,
    pub(super) offsets: &'a [I],
    pub(super) columns: &'a [I],
    pub(super) values: &'a [T],
}

impl<'a, I: Index> Crs<'a, (), I> {
    pub(super) fn of_graph(graph: GraphArgs<'a, I>) -> Outcome<Self> {
        let (offsets, columns) = (graph.offsets.host()?, graph.columns.host()?);
        Ok(Self { cols: graph.shape.1, offsets, columns, values: &[] })
    }
}

impl<'a, T: Element, I: Index> Crs<'a, T, I> {
    pub(super) fn of(matrix: MatrixArgs<'a, T, I>) -> Outcome<Self> {
        let Crs { cols, offsets, columns, .. } = Crs::of_graph(matrix.graph)?;
        Ok(Self { cols, offsets, columns, values: matrix.values.host()? })
    }
}

pub(super) fn longest_row<I: Index>(offsets: &[I]) -> usize {
    offsets.windows(2).map(|row| row[1] - row[0]).max().map_or(0, I::to_usize)
}

impl<'a, T, I: Index> Crs<'a, T, I> {
    /// The graph alone. It has no values to read.
    pub(super) fn pattern(&self) -> Crs<'a, (), I> {
        Crs { cols: self.cols, offsets: self.offsets, columns: self.columns, values: &[] }
    }

    /// Calls `body` with ranges of rows of about equal cost, which do not overlap and leave none
    /// out. An entry takes `weight` operations.
    pub(super) fn share_rows(
        &self,
        team: &dyn ThreadTeam,
        weight: usize,
        body: &(dyn Fn(Range<usize>) + Sync),
    ) {
        const MIN_TASK_WORK: usize = 8192;
        const TASKS_PER_HELPER: usize = 63;
        let graph = self.pattern();
        let cost = self.cost_before(self.rows());
        let work = cost.saturating_mul(weight);
        let tasks = (work / MIN_TASK_WORK).clamp(1, TASKS_PER_HELPER * (team.width() - 1) + 1);
        let task_cost = cost.div_ceil(tasks);
        team.run(tasks, Work(work), &|task| {
            body(graph.row_at_cost(task * task_cost)..graph.row_at_cost((task + 1) * task_cost))
        });
    }
    #[inline(always)]
    pub(super) fn rows(&self) -> usize {
        self.offsets.len() - 1
    }

    #[inline(always)]
    pub(super) fn nnz(&self) -> usize {
        self.columns.len()
    }

    /// The positions of the entries of `rows`.
    #[inline(always)]
    pub(super) fn entries(&self, rows: Range<usize>) -> Range<usize> {
        self.offsets[rows.start].to_usize()..self.offsets[rows.end].to_usize()
    }

    #[inline(always)]
    pub(super) fn columns_of(&self, row: usize) -> &'a [I] {
        &self.columns[self.entries(row..row + 1)]
    }

    #[inline(always)]
    pub(super) fn values_of(&self, row: usize) -> &'a [T] {
        &self.values[self.entries(row..row + 1)]
    }

    /// The cost of a product with all rows before `row`. A row costs about as much as two entries.
    #[inline]
    pub(super) fn cost_before(&self, row: usize) -> usize {
        self.offsets[row].to_usize() + 2 * row
    }

    /// The first row with at least `cost` before it, or the number of rows.
    pub(super) fn row_at_cost(&self, cost: usize) -> usize {
        let mut low = 0;
        let mut high = self.rows();
        while low < high {
            let middle = low + (high - low) / 2;
            if self.cost_before(middle) < cost {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        low
    }
}

/// Evaluates `$body` with `$a`, a `CrsArgs`, rebound as a [`Crs`] of its own index type. Uses `?`
/// to decline a matrix that is not on the host.
macro_rules! with_crs {
    ($a:ident => $body:expr) => {{
        use krylith_core::backend::Indices;
        let (cols, values) = ($a.shape().1, $a.values().host()?);
        match $a.indices() {
            Indices::I32 { offsets, ids } => {
                let (offsets, columns) = (offsets.host()?, ids.host()?);
                let $a = $crate::kernels::crs::Crs { cols, offsets, columns, values };
                $body
            }
            Indices::I64 { offsets, ids } => {
                let (offsets, columns) = (offsets.host()?, ids.host()?);
                let $a = $crate::kernels::crs::Crs { cols, offsets, columns, values };
                $body
            }
        }
    }};
}
pub(super) use with_crs;
