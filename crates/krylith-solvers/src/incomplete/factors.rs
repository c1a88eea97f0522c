//! Triangular factors as a preconditioner.

use std::sync::{Mutex, PoisonError};

use krylith_core::algorithm::{Capabilities, DynSpace, precompiled};
use krylith_core::kernel::parallel_for;
use krylith_core::{
    AsVector, AsVectorMut, CrsGraph, CrsMatrix, CrsRef, Diagonal, Index, Op, Result, Scalar,
    Triangle, TrisolvePlan, Vector, VectorMut, VectorRef, blas1, ensure, kernel,
};

use super::elimination::{Elimination, Kind};
use super::order::Order;

#[kernel]
fn reorder<T: Scalar, I: Index>(i: usize, y: &mut T, x: &[T], sources: &[I]) {
    *y = x[if sources.is_empty() { i } else { sources[i].to_usize() }];
}

pub(super) struct Factors<T: Scalar, I> {
    elimination: Elimination<DynSpace, T, I>,
    matrix: CrsMatrix<DynSpace, T, I>,
    /// `None` after a refresh that failed.
    shift: Option<f64>,
    forward: TrisolvePlan<DynSpace, T>,
    backward: TrisolvePlan<DynSpace, T>,
    /// The unknowns in the factors' order, if that is not the matrix's own.
    reordered: Option<Mutex<Vector<DynSpace, T>>>,
}

impl<T: Scalar, I: Index> Factors<T, I> {
    /// `graph` is that of the factors in their `order`, and stores its whole diagonal.
    pub(super) fn new(
        kind: Kind,
        a: CrsRef<'_, DynSpace, T, I>,
        order: Order<DynSpace, I>,
        graph: CrsGraph<DynSpace, I>,
        may_shift: bool,
    ) -> Result<Self> {
        let reordered = (!order.old_rows.is_empty())
            .then(|| Vector::zeros(a.space(), a.rows()).map(Mutex::new));
        let mut elimination = Elimination::new(kind, order, &graph, may_shift)?;
        let mut matrix = CrsMatrix::zeros(graph)?;
        // SAFETY: both were made from one graph.
        let shift = Some(unsafe { elimination.run(a, &mut matrix)? });
        let plan = |op, triangle, diagonal| TrisolvePlan::new(op, triangle, diagonal, &matrix);
        let (forward, backward) = match kind {
            Kind::Lu => (
                plan(Op::Plain, Triangle::Lower, Diagonal::Unit)?,
                plan(Op::Plain, Triangle::Upper, Diagonal::Stored)?,
            ),
            Kind::Cholesky => (
                plan(Op::Plain, Triangle::Lower, Diagonal::Stored)?,
                plan(Op::Adjoint, Triangle::Lower, Diagonal::Stored)?,
            ),
        };
        Ok(Self {
            elimination,
            matrix,
            shift,
            forward,
            backward,
            reordered: reordered.transpose()?,
        })
    }
}

#[precompiled]
impl<T: Scalar, I: Index> Factors<T, I> {
    pub(super) fn refresh(&mut self, a: CrsRef<'_, DynSpace, T, I>) -> Result<()> {
        let name = self.elimination.kind.name();
        let (size, (m, n)) = (self.matrix.rows(), a.shape());
        ensure!(
            (m, n) == (size, size),
            Shape,
            "{name} is {size}×{size}, but the matrix is {m}×{n}"
        );
        self.matrix.space().ensure_shares_memory(a.space(), name)?;
        self.shift = None;
        // SAFETY: both were made from one graph.
        let shift = unsafe { self.elimination.run(a, &mut self.matrix)? };
        self.forward.refresh(&self.matrix)?;
        self.backward.refresh(&self.matrix)?;
        self.shift = Some(shift);
        Ok(())
    }

    /// A distributed vector is treated rank by rank.
    pub(super) fn apply(
        &self,
        x: VectorRef<'_, DynSpace, T>,
        y: VectorMut<'_, DynSpace, T>,
    ) -> Result<()> {
        let Self {
            elimination: Elimination { kind, order, .. }, matrix, forward, backward, ..
        } = self;
        let name = kind.name();
        let (n, len) = (matrix.rows(), x.len());
        ensure!(len == n, Shape, "{name} is {n}×{n}, but x has length {len}");
        blas1::ensure_compatible(name, &x, &y)?;
        ensure!(
            self.shift.is_some(),
            StalePlan,
            "{name}: the last refresh failed; call `refresh` again"
        );
        let space = matrix.space();
        let (x, mut y) = (x.local(), y.local());
        let Some(reordered) = &self.reordered else {
            forward.solve(matrix, &x, &mut y)?;
            return backward.solve_in_place(matrix, &mut y);
        };
        let z = &mut *reordered.lock().unwrap_or_else(PoisonError::into_inner);
        parallel_for(space, n, reorder(z.view_mut(), x, &order.old_rows).label(name))?;
        forward.solve_in_place(matrix, z)?;
        backward.solve_in_place(matrix, z)?;
        parallel_for(space, n, reorder(y, z.view(), &order.new_columns).label(name))
    }
}

impl<T: Scalar, I: Index> Factors<T, I> {
    pub(super) fn matrix(&self) -> CrsRef<'_, DynSpace, T, I> {
        self.matrix.view()
    }

    pub(super) fn order(&self) -> &Order<DynSpace, I> {
        &self.elimination.order
    }

    pub(super) fn shift(&self) -> f64 {
        self.shift.unwrap_or(f64::NAN)
    }
}

/// What every type with [`Factors`] in a field `factors` has.
macro_rules! preconditioner_of_factors {
    ($type:ident) => {
        impl<S: Space, T: Scalar, I: Index> $type<S, T, I> {
            /// Computes new values from `a`, in the old order and on the old pattern, outside which
            /// entries are left out. If that fails, the preconditioner refuses to be applied until
            /// it succeeds.
            pub fn refresh<'a>(&mut self, a: impl Into<CrsRef<'a, S, T, I>>) -> Result<()> {
                self.factors.refresh(a.into().erased())
            }

            /// How far the diagonal was moved so that no pivot is lost. It is usually 0, and NaN
            /// after a refresh that failed.
            pub fn shift(&self) -> f64 {
                self.factors.shift()
            }
        }

        impl<S: Space, T: Scalar, I: Index> krylith_core::Operator<S, T> for $type<S, T, I> {
            fn shape(&self) -> (usize, usize) {
                self.factors.matrix().shape()
            }

            fn apply(
                &self,
                x: VectorRef<'_, S, T>,
                y: krylith_core::VectorMut<'_, S, T>,
            ) -> Result<()> {
                self.factors.apply(x.erased(), y.erased())
            }

            fn may_run_ahead(&self) -> bool {
                true
            }
        }

        impl<S: Space, T: Scalar, I: Index> $crate::Preconditioner<S, T, I> for $type<S, T, I> {
            fn refresh(&mut self, a: CrsRef<'_, S, T, I>) -> Result<()> {
                self.factors.refresh(a.erased())
            }
        }

        impl<S: Space, T: Scalar, I: Index> std::fmt::Debug for $type<S, T, I> {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                let rows = self.factors.matrix().rows();
                let entries = self.factors.matrix().nnz();
                f.debug_struct(stringify!($type))
                    .field("rows", &rows)
                    .field("entries", &entries)
                    .field("shift", &self.shift())
                    .finish_non_exhaustive()
            }
        }
    };
}
pub(super) use preconditioner_of_factors;
