//! Sparse triangular solves, with and without a plan.

use std::fmt;

use crate::backend::{
    Indices, Levels, NativeOnly, Operation, PlannedTrisolve, Span, TriangleOf, Trisolve,
};
use crate::crs::Stamp;
use crate::error::ensure_square;
use crate::kernel::{Min, parallel_reduce};
use crate::sparse::build::find;
use crate::{
    AnyCrsRef, AsCrs, AsMatrix, AsMatrixMut, AsVector, AsVectorMut, Diagonal, GraphRef, Index,
    MatrixMut, MatrixRef, Op, Result, Scalar, Space, Triangle, Vector, VectorRef, ensure, kernel,
};

/// What can be wrong with a diagonal entry.
const FLAWS: [&str; 3] = ["absent", "zero", "not finite"];

/// `3·i` plus the number of row `i`'s flaw, if it has one.
#[kernel]
fn diagonal_flaw<T: Scalar, I: Index>(i: usize, offsets: &[I], columns: &[I], values: &[T]) -> u64 {
    let (start, end) = (offsets[i].to_usize(), offsets[i + 1].to_usize());
    let position = start + find(&columns[start..end], i);
    let row = 3 * i as u64;
    if position == end {
        row
    } else if values[position] == T::ZERO {
        row + 1
    } else if !values[position].is_finite() {
        row + 2
    } else {
        u64::MAX
    }
}

/// Refuses a matrix that is not square, or that `form` cannot divide by.
fn check_matrix<S: Space, T: Scalar>(form: TriangleOf, a: AnyCrsRef<'_, S, T>) -> Result<()> {
    fn first_flaw<S: Space, T: Scalar, I: Index>(
        a: AnyCrsRef<'_, S, T>,
        indices: [Span<'_, I>; 2],
    ) -> Result<u64> {
        let [offsets, columns] = indices.map(|span| VectorRef::new(a.space, span));
        let check = diagonal_flaw(offsets, columns, VectorRef::new(a.space, a.args.values));
        parallel_reduce(a.space, a.shape().0, Min, check.label("check diagonal"))
    }
    let (m, n) = a.shape();
    ensure!(m == n, Shape, "trisolve: the matrix is {m}×{n}, not square");
    let first = match a.args.indices {
        _ if form.diagonal == Diagonal::Unit => u64::MAX,
        Indices::I32 { offsets, ids } => first_flaw(a, [offsets, ids])?,
        Indices::I64 { offsets, ids } => first_flaw(a, [offsets, ids])?,
    };
    let (row, flaw) = (first / 3, FLAWS[(first % 3) as usize]);
    ensure!(
        first == u64::MAX,
        Singular,
        "trisolve: the diagonal entry of row {row} is {flaw}; rows start at 0"
    );
    Ok(())
}

fn check_operands<S: Space, T: Scalar>(
    a: AnyCrsRef<'_, S, T>,
    b: MatrixRef<'_, S, T>,
    x: MatrixRef<'_, S, T>,
) -> Result<()> {
    let ((m, n), (p, q), (r, s)) = (a.shape(), b.shape(), x.shape());
    ensure!(
        (m, n, q) == (p, r, s),
        Shape,
        "trisolve: the matrix is {m}×{n}, but the right-hand side is {p}×{q} and the solution {r}×{s}"
    );
    [a.space, b.space()]
        .iter()
        .try_for_each(|other| x.space().backend().ensure_shares_memory(other.backend(), "trisolve"))
}

fn ensure_local<S: Space, T: Scalar>(x: VectorRef<'_, S, T>) -> Result<()> {
    ensure!(
        x.communicator().is_none(),
        Placement,
        "trisolve: the matrix is local but a vector is distributed; pass its `local()` piece"
    );
    Ok(())
}

/// Solves `op(T)·x = b`, where `T` is one triangle of `A`. The other triangle is not read, so one
/// matrix can hold both factors of an LU. For many solves, a [`TrisolvePlan`] is faster.
///
/// A [`Diagonal::Stored`] entry that is absent, zero or not finite is an error that names its row.
///
/// ```
/// use krylith::prelude::*;
///
/// let space = Threads::new()?;
/// let l: CrsMatrix<_, f64> = CrsMatrix::from_triplets(&space, (2, 2), &[0, 1, 1], &[0, 0, 1], &[1.0, 2.0, 1.0])?;
/// let (b, mut x) = (Vector::filled(&space, 2, 1.0)?, Vector::zeros(&space, 2)?);
/// trisolve(Op::Transpose, Triangle::Lower, Diagonal::Stored, &l, &b, &mut x)?;
/// assert_eq!(x.as_slice(), [-1.0, 1.0]);
/// # Ok::<(), krylith::Error>(())
/// ```
///
/// # Errors
///
/// `Shape` if the dimensions do not match, and `Placement` if the operands are on different devices
/// or streams. `Singular` if a diagonal entry that is needed is absent, zero or not finite.
#[doc(alias("sptrsv", "spsolve_triangular"))]
pub fn trisolve<S: Space, T: Scalar>(
    op: Op,
    triangle: Triangle,
    diagonal: Diagonal,
    a: impl AsCrs<S, T>,
    b: &impl AsVector<S, T>,
    x: &mut impl AsVectorMut<S, T>,
) -> Result<()> {
    let (b, x) = (b.view(), x.view_mut());
    ensure_local(b).and(ensure_local(x.view()))?;
    trisolve_columns(
        op,
        triangle,
        diagonal,
        a,
        &MatrixRef::from_column(b),
        &mut MatrixMut::from_column(x),
    )
}

/// [`trisolve`] for each column of `B`.
///
/// # Errors
///
/// `Shape` if the dimensions do not match, and `Placement` if the operands are on different
/// devices. `Singular` if a stored diagonal element is zero or not finite.
pub fn trisolve_columns<S: Space, T: Scalar>(
    op: Op,
    triangle: Triangle,
    diagonal: Diagonal,
    a: impl AsCrs<S, T>,
    b: &impl AsMatrix<S, T>,
    x: &mut impl AsMatrixMut<S, T>,
) -> Result<()> {
    let form = TriangleOf { op, triangle, diagonal };
    let a = a.as_crs();
    let (b, mut x) = (b.view(), x.view_mut());
    check_operands(a, b, x.view())?;
    check_matrix(form, a)?;
    x.copy_from(&b)?;
    if x.rows() == 0 || x.cols() == 0 {
        return Ok(());
    }
    let (space, mut x) = x.into_operand();
    space.backend().dispatch::<dyn Trisolve<T>, _>(Operation::Trisolve, |p| {
        p.trisolve(form, a.args, x.reborrow())
    })
}

/// An analysis of one triangle for repeated solves, usually holding a copy of it in the order of
/// its schedule.
///
/// A plan never solves with old values: once the matrix has been borrowed mutably, it refuses until
/// [`refresh`](Self::refresh) is called. The native analysis runs on the device on `Cuda` and
/// `Hip`, and is otherwise serial.
///
/// ```
/// use krylith::prelude::*;
///
/// let space = Threads::new()?;
/// let a: CrsMatrix<_, f64> = krylith::io::generate(&space, "poisson2d:2")?;
/// let (b, mut x) = (Vector::filled(&space, 4, 8.0)?, Vector::zeros(&space, 4)?);
/// let sweep = TrisolvePlan::new(Op::Plain, Triangle::Lower, Diagonal::Stored, &a)?;
/// sweep.solve(&a, &b, &mut x)?; // one step of Gauss-Seidel from zero
/// assert_eq!(x.as_slice(), [2.0, 2.5, 2.5, 3.25]);
/// # Ok::<(), krylith::Error>(())
/// ```
pub struct TrisolvePlan<S, T> {
    space: S,
    form: TriangleOf,
    graph_stamp: Stamp,
    /// `None` while a refresh is unfinished.
    values_stamp: Option<Stamp>,
    /// A provider's name and state, unless the matrix has no rows.
    state: Option<(&'static str, Box<dyn PlannedTrisolve<T>>)>,
}

impl<S: Space, T: Scalar> TrisolvePlan<S, T> {
    /// Checks the diagonal, as [`trisolve`] does, and chooses a schedule. Solves will run on `a`'s
    /// space.
    pub fn new(
        op: Op,
        triangle: Triangle,
        diagonal: Diagonal,
        a: impl AsCrs<S, T>,
    ) -> Result<Self> {
        let form = TriangleOf { op, triangle, diagonal };
        let a = a.as_crs();
        check_matrix(form, a)?;
        let plan = || {
            a.space.backend().dispatch::<dyn Trisolve<T>, _>(Operation::TrisolvePlan, |p| {
                Ok((p.name(), p.plan(form, a.args)?))
            })
        };
        let state = (a.shape().0 > 0).then(plan).transpose()?;
        Ok(Self {
            space: a.space.clone(),
            form,
            graph_stamp: a.graph_stamp,
            values_stamp: Some(a.values_stamp),
            state,
        })
    }

    /// Checks and takes in the values of `a`, which must have the planned graph. Does nothing if
    /// they are the ones that the plan already has.
    pub fn refresh(&mut self, a: impl AsCrs<S, T>) -> Result<()> {
        let a = a.as_crs();
        self.ensure_fits(a)?;
        if self.values_stamp != Some(a.values_stamp) {
            check_matrix(self.form, a)?;
            self.values_stamp = None;
            if let Some((provider, state)) = &mut self.state {
                self.space
                    .backend()
                    .observe_call("trisolve refresh", provider, || state.refresh(a.args))?;
            }
            self.values_stamp = Some(a.values_stamp);
        }
        Ok(())
    }

    /// Solves `op(T)·x = b`. It allocates nothing.
    ///
    /// # Errors
    ///
    /// `StalePlan` if the matrix is not on the planned `CrsGraph`, or has values that the plan has
    /// not seen. `Shape` if the lengths do not match.
    pub fn solve(
        &self,
        a: impl AsCrs<S, T>,
        b: &impl AsVector<S, T>,
        x: &mut impl AsVectorMut<S, T>,
    ) -> Result<()> {
        let (b, x) = (b.view(), x.view_mut());
        ensure_local(b).and(ensure_local(x.view()))?;
        self.run(a.as_crs(), Some(MatrixRef::from_column(b)), MatrixMut::from_column(x))
    }

    /// Solves in place: `x` holds `b` on entry.
    pub fn solve_in_place(
        &self,
        a: impl AsCrs<S, T>,
        x: &mut impl AsVectorMut<S, T>,
    ) -> Result<()> {
        let x = x.view_mut();
        ensure_local(x.view())?;
        self.run(a.as_crs(), None, MatrixMut::from_column(x))
    }

    /// Solves for each column of `B`.
    pub fn solve_columns(
        &self,
        a: impl AsCrs<S, T>,
        b: &impl AsMatrix<S, T>,
        x: &mut impl AsMatrixMut<S, T>,
    ) -> Result<()> {
        self.run(a.as_crs(), Some(b.view()), x.view_mut())
    }

    /// Solves in place for several right-hand sides: `X` holds `B` on entry.
    pub fn solve_columns_in_place(
        &self,
        a: impl AsCrs<S, T>,
        x: &mut impl AsMatrixMut<S, T>,
    ) -> Result<()> {
        self.run(a.as_crs(), None, x.view_mut())
    }

    /// The name of the provider that runs the solves.
    pub fn provider(&self) -> &'static str {
        self.state.as_ref().map_or("native", |state| state.0)
    }

    /// The chosen schedule, in words meant for people.
    pub fn schedule(&self) -> String {
        self.state.as_ref().map_or("nothing to solve".into(), |state| state.1.schedule())
    }

    /// The memory that the plan keeps.
    pub fn bytes(&self) -> usize {
        self.state.as_ref().map_or(0, |state| state.1.bytes())
    }

    fn run(
        &self,
        a: AnyCrsRef<'_, S, T>,
        b: Option<MatrixRef<'_, S, T>>,
        x: MatrixMut<'_, S, T>,
    ) -> Result<()> {
        self.ensure_fits(a)?;
        ensure!(
            self.values_stamp == Some(a.values_stamp),
            StalePlan,
            "trisolve: the matrix's values may have changed since the plan saw them; call `refresh`"
        );
        check_operands(a, b.unwrap_or(x.view()), x.view())?;
        let Some((provider, state)) = self.state.as_ref().filter(|_| x.cols() > 0) else {
            return Ok(());
        };
        let b = b.map(|b| b.operand(Op::Plain));
        self.space.backend().observe_call("planned trisolve", provider, || {
            state.solve(a.args, b, x.into_operand().1)
        })
    }

    fn ensure_fits(&self, a: AnyCrsRef<'_, S, T>) -> Result<()> {
        ensure!(
            a.graph_stamp == self.graph_stamp,
            StalePlan,
            "trisolve: the plan was made for a different sparsity pattern; make a new plan"
        );
        Ok(())
    }
}

/// The level of each row of a square graph in a forward substitution, starting at 1. `None` if the
/// space would find them on one thread of the host.
pub fn lower_levels<S: Space, I: Index>(a: GraphRef<'_, S, I>) -> Result<Option<Vector<S, I>>> {
    ensure_square("levels", a.shape())?;
    let route = NativeOnly("levels");
    let levels =
        a.space.backend().try_dispatch::<dyn Levels<I>, _>(route, |p| p.lower_levels(a.args()))?;
    Ok(levels.map(|levels| Vector::new(a.space, levels)))
}

/// Makes a call that cannot be declined, where traces and profiles see it.
impl<S: Space, T: Scalar> fmt::Debug for TrisolvePlan<S, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TrisolvePlan")
            .field("space", &self.space.name())
            .field("form", &self.form)
            .field("provider", &self.provider())
            .field("schedule", &self.schedule())
            .finish_non_exhaustive()
    }
}
