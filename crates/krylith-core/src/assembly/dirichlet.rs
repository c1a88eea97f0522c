//! Fixing the values of some unknowns.

use std::fmt;

use crate::backend::alloc;
use crate::crs::Stamp;
use crate::kernel::{Crs, CrsRow, Graph, Min, parallel_for, parallel_reduce};
use crate::sparse::build::find;
use crate::{
    AsVector, AsVectorMut, CrsGraph, CrsMatrix, Index, Result, Scalar, SourceIndex, Space, Vector,
    VectorRef, blas1, ensure, kernel,
};

/// A row that has nothing to do with the constraint.
const FREE: u8 = 0;
/// A free unknown's row, with an entry in a fixed one's column.
const COUPLED: u8 = 1;
const FIXED: u8 = 2;

/// Returns a fixed row that has no diagonal entry, and otherwise `usize::MAX`.
#[kernel]
fn find_role<I: Index>(i: usize, role: &mut u8, graph: &Graph<I>, is_fixed: &[bool]) -> usize {
    let columns = graph.columns(i);
    if is_fixed[i] {
        *role = FIXED;
        return if find(columns, i) < columns.len() { usize::MAX } else { i };
    }
    let mut is_coupled = false;
    for k in 0..columns.len() {
        is_coupled |= is_fixed[columns[k].to_usize()];
    }
    *role = if is_coupled { COUPLED } else { FREE };
    usize::MAX
}

#[kernel]
fn eliminate<T: Scalar, I: Index>(
    i: usize,
    row: &mut CrsRow<T, I>,
    roles: &[u8],
    diagonal: T,
    columns_too: bool,
) {
    if roles[i] == FIXED {
        for k in 0..row.len() {
            row.values_mut()[k] = if row.columns()[k].to_usize() == i { diagonal } else { T::ZERO };
        }
    } else if roles[i] == COUPLED && columns_too {
        for k in 0..row.len() {
            if roles[row.columns()[k].to_usize()] == FIXED {
                row.values_mut()[k] = T::ZERO;
            }
        }
    }
}

#[kernel]
fn impose<T: Scalar, I: Index>(
    i: usize,
    b: &mut T,
    a: &Crs<T, I>,
    roles: &[u8],
    values: &[T],
    diagonal: T,
    lifts: bool,
) {
    if roles[i] == FIXED {
        *b = diagonal * values[i];
    } else if roles[i] == COUPLED && lifts {
        for k in 0..a.columns(i).len() {
            let j = a.columns(i)[k].to_usize();
            if roles[j] == FIXED {
                *b -= a.values(i)[k] * values[j];
            }
        }
    }
}

/// The condition `x[i] = values[i]` for a set of unknowns, for every matrix on one graph. The graph
/// does not change, so plans made for it need only a refresh.
///
/// A fixed unknown's equation becomes `diagonal·x[i] = diagonal·values[i]`. Choose `diagonal` near
/// the matrix's own. `values` is as long as `x`, and only its fixed elements are read.
///
/// ```
/// use krylith::prelude::*;
///
/// let space = Threads::new()?;
/// let mut a: CrsMatrix<_, f64> = krylith::io::generate(&space, "poisson2d:2")?;
/// let (values, mut b) = (Vector::filled(&space, 4, 7.0)?, Vector::zeros(&space, 4)?);
/// Dirichlet::new(a.graph(), &[0, 3])?.constrain_symmetric(&mut a, 4.0, &values, &mut b)?;
///
/// let mut x = b.zeros_like()?;
/// Solver::cg().solve(&a, &b, &mut x)?;
/// assert_eq!(x.as_slice(), [7.0, 3.5, 3.5, 7.0]);
/// # Ok::<(), krylith::Error>(())
/// ```
#[doc(alias("MatZeroRows", "MatZeroRowsColumns"))]
pub struct Dirichlet<S> {
    graph: Stamp,
    roles: Vector<S, u8>,
}

impl<S: Space> Dirichlet<S> {
    /// Fixes the unknowns in `fixed`, which may repeat; negative ones are left out. Each needs its
    /// diagonal entry in the graph, which is square.
    ///
    /// # Errors
    ///
    /// `Structure` for an unknown that is out of range, and `Singular` for one whose diagonal entry
    /// is not in the graph.
    pub fn new<I: Index, J: SourceIndex>(graph: &CrsGraph<S, I>, fixed: &[J]) -> Result<Self> {
        let (rows, cols) = graph.shape();
        let graph = graph.view();
        ensure!(rows == cols, Shape, "a constraint needs a square graph, not {rows}×{cols}");
        let space = graph.space;
        let mut is_fixed = alloc::filled(space.backend().team(), rows, false)?;
        for &index in fixed.iter().filter(|&&index| !super::is_skipped(index)) {
            let i = index.to_usize();
            ensure!(
                i < rows,
                Structure,
                "cannot fix unknown {index} of {rows}; indices start at 0"
            );
            is_fixed[i] = true;
        }
        let (is_fixed, mut roles) =
            (Vector::from_vec(space, is_fixed)?, Vector::zeros(space, rows)?);
        let each = find_role(&mut roles, graph, &is_fixed).label("dirichlet");
        let i = parallel_reduce(space, rows, Min, each)?;
        ensure!(
            i == usize::MAX,
            Singular,
            "cannot fix unknown {i}, whose diagonal entry is not in the graph"
        );
        Ok(Self { graph: graph.stamp, roles })
    }

    /// Replaces the fixed unknowns' equations. The matrix loses any symmetry.
    pub fn constrain_rows<T: Scalar, I: Index>(
        &self,
        a: &mut CrsMatrix<S, T, I>,
        diagonal: T,
        values: &impl AsVector<S, T>,
        b: &mut impl AsVectorMut<S, T>,
    ) -> Result<()> {
        self.impose(a, diagonal, values.view(), b, false)?;
        parallel_for(
            self.roles.space(),
            a.rows(),
            eliminate(a, &self.roles, diagonal, false).label("dirichlet"),
        )
    }

    /// Also moves the fixed unknowns' columns to the right-hand side, which keeps a matrix
    /// symmetric and definite.
    pub fn constrain_symmetric<T: Scalar, I: Index>(
        &self,
        a: &mut CrsMatrix<S, T, I>,
        diagonal: T,
        values: &impl AsVector<S, T>,
        b: &mut impl AsVectorMut<S, T>,
    ) -> Result<()> {
        self.lift(a, diagonal, values, b)?;
        parallel_for(
            self.roles.space(),
            a.rows(),
            eliminate(a, &self.roles, diagonal, true).label("dirichlet"),
        )
    }

    /// Does to `b` alone what [`Self::constrain_symmetric`] does, for new values or a new
    /// right-hand side. `unconstrained` is the matrix as it was before that.
    pub fn lift<T: Scalar, I: Index>(
        &self,
        unconstrained: &CrsMatrix<S, T, I>,
        diagonal: T,
        values: &impl AsVector<S, T>,
        b: &mut impl AsVectorMut<S, T>,
    ) -> Result<()> {
        self.impose(unconstrained, diagonal, values.view(), b, true)
    }

    fn impose<T: Scalar, I: Index>(
        &self,
        a: &CrsMatrix<S, T, I>,
        diagonal: T,
        values: VectorRef<'_, S, T>,
        b: &mut impl AsVectorMut<S, T>,
        lifts: bool,
    ) -> Result<()> {
        let b = b.view_mut();
        let rows = a.rows();
        ensure!(
            a.graph().view().stamp == self.graph,
            StalePlan,
            "dirichlet: the matrix has a different sparsity pattern from the constraint's"
        );
        ensure!(
            b.len() == rows,
            Shape,
            "dirichlet: the matrix has {rows} rows, and b has length {}",
            b.len()
        );
        ensure!(
            diagonal.is_finite() && diagonal != T::ZERO,
            Singular,
            "dirichlet: the diagonal entry for a fixed unknown cannot be {diagonal}"
        );
        blas1::aligned("dirichlet", values, b.view())?;
        parallel_for(
            self.roles.space(),
            rows,
            impose(b, a, &self.roles, values, diagonal, lifts).label("dirichlet"),
        )
    }
}

impl<S: Space> fmt::Debug for Dirichlet<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Dirichlet").field("unknowns", &self.roles.len()).finish_non_exhaustive()
    }
}
