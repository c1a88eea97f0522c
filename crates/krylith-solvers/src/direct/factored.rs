//! A factorisation with its checks, and the refined solve with it.

use std::sync::{Mutex, MutexGuard};

use krylith_core::algorithm::graphs::{ensure_permutation, ensure_within};
use krylith_core::algorithm::{
    Capabilities, DynSpace, FactorCost, Form, ensure_square, precompiled,
};
use krylith_core::{
    AsMatrixMut, AsVector, AsVectorMut, CrsGraph, CrsRef, ErrorKind, Index, Layout, MatrixMut,
    MatrixRef, Op, Operator, Real, Report, Result, Scalar, Vector, VectorMut, VectorRef, bail,
    blas1, ensure, sparse,
};
use krylith_direct::{BLOCK_COLUMNS, Scales};

use super::any_factors::AnyFactors;
use super::form::{form_for, symmetry};
use super::ordering::on_host;
use super::refinement::Room;
use super::{Factorisation, Inertia};
use crate::Method;
use crate::driver::{Driver, Factors, Role};
use crate::preconditioner::lock;
use crate::snapshot::ensure_same_pattern;

/// The body of a [`Direct`](super::Direct).
pub(super) struct Factored<T, I> {
    /// It is not `Automatic`.
    pub(super) factorisation: Factorisation,
    /// Whether it was chosen for the user, and so may change with the values.
    is_automatic: bool,
    graph: CrsGraph<DynSpace, I>,
    state: Mutex<State<T, I>>,
}

struct State<T, I> {
    /// The factors, unless the matrix is empty.
    factors: Option<AnyFactors<T, I>>,
    /// That of the values that have been factorised, if any have.
    form: Option<Form>,
    /// A block of right-hand sides.
    block: Room<T>,
}

impl<T: Scalar, I: Index> State<T, I> {
    fn promote(&mut self) -> Result<()> {
        let outcome = self.factors.as_mut().map_or(Ok(()), AnyFactors::promote);
        outcome.inspect_err(|_| self.form = None)
    }

    fn promote_if_due(&mut self) -> Result<()> {
        match self.factors.as_ref().is_some_and(AnyFactors::has_outgrown_single) {
            true => self.promote(),
            false => Ok(()),
        }
    }
}

impl Factorisation {
    /// The factorisation itself, or what `Automatic` means for `a`.
    pub(crate) fn resolved<T: Scalar, I: Index>(
        self,
        a: CrsRef<'_, DynSpace, T, I>,
    ) -> Result<Self> {
        Ok(match self {
            Self::Automatic if a.rows() != a.cols() => Self::Qr,
            Self::Automatic => match symmetry(a, T::Real::EPSILON.to_f64().powf(0.7))? {
                Form::General => Self::Lu,
                _ => Self::Ldlt,
            },
            chosen => chosen,
        })
    }
}

#[precompiled]
impl<T: Scalar, I: Index> Factored<T, I> {
    pub(super) fn analyse(
        factorisation: Factorisation,
        a: CrsRef<'_, DynSpace, T, I>,
        order: Option<VectorRef<'_, DynSpace, I>>,
    ) -> Result<Self> {
        let is_automatic = factorisation == Factorisation::Automatic;
        let factorisation = factorisation.resolved(a)?;
        let name = factorisation.name();
        let (m, n) = a.shape();
        if factorisation == Factorisation::Qr {
            ensure!(
                m >= n,
                Shape,
                "qr: a {m}×{n} matrix has many least-squares solutions; use lsmr"
            );
            ensure!(order.is_none(), InvalidArgument, "qr: it takes no order, and finds its own");
        } else {
            ensure_square(name, (m, n))?;
        }
        if let Some(order) = order {
            ensure_within(name, order, (n, "unknowns"))?;
            ensure_permutation(name, order, (n, "unknowns"))?;
        }
        let order = order.map(on_host).transpose()?;
        let factors = (n > 0).then(|| AnyFactors::analyse(factorisation, a, order)).transpose()?;
        let state = Mutex::new(State { factors, form: None, block: Room::new(a.space())? });
        Ok(Self { factorisation, is_automatic, graph: a.graph().to_shared()?, state })
    }

    pub(super) fn refresh(&mut self, a: CrsRef<'_, DynSpace, T, I>) -> Result<()> {
        let name = self.factorisation.name();
        self.ensure_shape(a.shape())?;
        self.graph.space().ensure_shares_memory(a.space(), name)?;
        ensure_same_pattern(name, self.graph.view(), a.graph())?;
        ensure!(
            sparse::norm_max(a)?.is_finite(),
            InvalidArgument,
            "{name}: the matrix has an entry that is not finite"
        );
        let form = match form_for(self.factorisation, a) {
            Err(error) if self.is_automatic && error.kind() == ErrorKind::InvalidArgument => {
                let may_be_single =
                    lock(&self.state).factors.as_ref().is_some_and(|old| old.may_be_single);
                *self = Self::analyse(Factorisation::Lu, a, None)?;
                lock(&self.state)
                    .factors
                    .iter_mut()
                    .for_each(|new| new.may_be_single = may_be_single);
                Form::General
            }
            outcome => outcome?,
        };
        let State { factors, form: current, .. } = &mut *lock(&self.state);
        *current = None;
        factors.as_mut().map_or(Ok(()), |factors| factors.factorise(form, a))?;
        *current = Some(form);
        Ok(())
    }

    pub(super) fn solve(
        &self,
        a: &dyn Operator<DynSpace, T>,
        b: VectorRef<'_, DynSpace, T>,
        mut x: VectorMut<'_, DynSpace, T>,
    ) -> Result<Report> {
        self.ensure_shape(a.shape())?;
        self.apply(b, x.view_mut())?;
        self.refine(a, b, x)
    }

    pub(super) fn solve_columns(
        &self,
        a: &dyn Operator<DynSpace, T>,
        b: MatrixRef<'_, DynSpace, T>,
        mut x: MatrixMut<'_, DynSpace, T>,
    ) -> Result<Vec<Report>> {
        self.ensure_shape(a.shape())?;
        self.substitute_columns(Op::Plain, b, x.view_mut())?;
        let (mut given, mut found) =
            (Vector::zeros(b.space(), b.rows())?, Vector::zeros(b.space(), x.rows())?);
        let refine = |j: usize| {
            let mut column = x.submatrix_mut(.., j..=j)?;
            MatrixMut::from_column(given.view_mut()).copy_from(&b.submatrix(.., j..=j)?)?;
            MatrixMut::from_column(found.view_mut()).copy_from(&column)?;
            let report = self.refine(a, given.view(), found.view_mut());
            column.copy_from(&MatrixRef::from_column(found.view()))?;
            report.map_err(|error| error.within(format_args!("column {j}")))
        };
        (0..b.cols()).map(refine).collect()
    }

    pub(super) fn substitute(
        &self,
        op: Op,
        b: VectorRef<'_, DynSpace, T>,
        mut x: VectorMut<'_, DynSpace, T>,
    ) -> Result<()> {
        let name = self.factorisation.name();
        let ((m, n), (p, q)) = (self.graph.shape(), (b.len(), x.len()));
        ensure!(
            (m, n) == (p, q),
            Shape,
            "{name} is of a {m}×{n} matrix, but the vectors have lengths {p} and {q}"
        );
        blas1::ensure_compatible(name, &b.slice(..n)?, &x)?;
        self.graph.space().ensure_shares_memory(x.space(), name)?;
        let (b, mut x) = (b.local(), x.view_mut().local());
        if m != n {
            return self.substitute_columns(
                op,
                MatrixRef::from_column(b),
                MatrixMut::from_column(x),
            );
        }
        let mut state = self.ready_for(op)?;
        state.promote_if_due()?;
        x.copy_from(&b)?;
        state.factors.as_mut().map_or(Ok(()), |factors| factors.solve(op, x))
    }

    pub(super) fn substitute_columns(
        &self,
        op: Op,
        b: MatrixRef<'_, DynSpace, T>,
        mut x: MatrixMut<'_, DynSpace, T>,
    ) -> Result<()> {
        let name = self.factorisation.name();
        let ((m, n), (p, count), (q, found)) = (self.graph.shape(), b.shape(), x.shape());
        ensure!(
            (m, n, count) == (p, q, found),
            Shape,
            "{name} is of a {m}×{n} matrix, but B is {p}×{count} and X is {q}×{found}"
        );
        [b.space(), x.space()]
            .into_iter()
            .try_for_each(|space| self.graph.space().ensure_shares_memory(space, name))?;
        let state = &mut *self.ready_for(op)?;
        for first in (0..count).step_by(BLOCK_COLUMNS) {
            state.promote_if_due()?;
            let State { factors: Some(factors), block, .. } = state else { break };
            let columns = first..count.min(first + BLOCK_COLUMNS);
            let (width, layout) = (columns.len(), Layout::ColMajor);
            let mut block = block.take(m * width)?;
            MatrixMut::from_vector(block.view_mut(), (m, width), layout, m)?
                .copy_from(&b.submatrix(.., columns.clone())?)?;
            factors.solve(op, block.view_mut())?;
            x.submatrix_mut(.., columns)?.copy_from(&MatrixRef::from_vector(
                block.view(),
                (n, width),
                layout,
                m,
            )?)?;
        }
        Ok(())
    }

    pub(super) fn inertia(&self) -> Result<Inertia> {
        ensure!(
            self.form(&lock(&self.state))?.conjugates(),
            InvalidArgument,
            "{}: only cholesky and ldlt of a Hermitian matrix give its inertia",
            self.factorisation
        );
        // Factors that refinement can correct have the inertia of the matrix.
        let promotes = !self.is_mixed_precision();
        let negative = self.read_pivots(("inertia", 0), promotes, |factors, _| {
            Some(factors.negative_eigenvalues())
        })?;
        Ok(Inertia { positive: self.graph.rows() - negative, negative })
    }

    pub(super) fn log_determinant(&self) -> Result<(T, f64)> {
        self.read_pivots(("determinant", (T::ONE, 0.0)), true, |factors, scales| {
            factors.log_determinant(scales)
        })
    }

    pub(super) fn condition(&self) -> Result<f64> {
        lock(&self.state).factors.as_mut().map_or(Ok(1.0), AnyFactors::condition)
    }

    fn amplified(&self, w: VectorRef<'_, DynSpace, T>, enough: f64) -> Result<f64> {
        let w = w.to_vec()?;
        lock(&self.state).factors.as_mut().map_or(Ok(0.0), |factors| factors.amplify(&w, enough))
    }
}

impl<T: Scalar, I: Index> Factored<T, I> {
    fn ensure_shape(&self, (p, q): (usize, usize)) -> Result<()> {
        let (name, (m, n)) = (self.factorisation.name(), self.graph.shape());
        ensure!((m, n) == (p, q), Shape, "{name} is of a {m}×{n} matrix, but this one is {p}×{q}");
        Ok(())
    }

    /// The form of the factors, or an error if there are none.
    fn form(&self, state: &State<T, I>) -> Result<Form> {
        let name = self.factorisation.name();
        let Some(form) = state.form else {
            bail!(
                StalePlan,
                "{name}: there are no factors yet, or the last refresh failed; call `refresh`"
            );
        };
        Ok(form)
    }

    /// The state, if its factors can solve with `op(A)`.
    fn ready_for(&self, op: Op) -> Result<MutexGuard<'_, State<T, I>>> {
        ensure!(
            self.factorisation != Factorisation::Qr || !op.transposes(),
            Unsupported,
            "qr: its factors do not solve with the transpose"
        );
        let state = lock(&self.state);
        self.form(&state).map(|_| state)
    }

    /// Refines and judges what a substitution has left in `x`.
    fn refine(
        &self,
        a: &dyn Operator<DynSpace, T>,
        b: VectorRef<'_, DynSpace, T>,
        x: VectorMut<'_, DynSpace, T>,
    ) -> Result<Report> {
        const MOST_REFINEMENTS: usize = 20;
        let is_square = self.graph.rows() == self.graph.cols();
        let mut driver = Driver::new(if is_square { Method::Gmres } else { Method::Lsmr }.into());
        driver.rules.max_iterations = Some(MOST_REFINEMENTS);
        driver.factors = self.as_factors();
        let preconditioner = is_square.then_some(self as &dyn Operator<DynSpace, T>);
        let mut report = driver.solve(Role::Outer, a, preconditioner, b, x)?;
        report.factor_entries = Some(self.cost().entries as usize);
        Ok(report)
    }

    /// What `read` finds in the supernodal factors, or `of_empty` for a matrix with no rows. If it
    /// `promotes`, they are native and have full precision.
    fn read_pivots<R>(
        &self,
        (what, of_empty): (&str, R),
        promotes: bool,
        read: impl FnOnce(&dyn krylith_direct::Factors<T>, &Scales) -> Option<R>,
    ) -> Result<R> {
        let state = &mut *lock(&self.state);
        self.form(state)?;
        if promotes {
            state.promote()?;
        }
        let Some(factors) = &mut state.factors else { return Ok(of_empty) };
        let Some(found) = factors.supernodal().and_then(|(factors, scales)| read(factors, scales))
        else {
            let name = self.factorisation.name();
            bail!(
                Unsupported,
                "{name}: the factors do not give the {what}, since they come from partial pivoting or QR, or a tiny pivot was replaced"
            );
        };
        Ok(found)
    }

    pub(super) fn forbid_single(&mut self) {
        lock(&self.state).factors.iter_mut().for_each(|factors| factors.may_be_single = false);
    }

    pub(super) fn is_mixed_precision(&self) -> bool {
        lock(&self.state).factors.as_ref().is_some_and(AnyFactors::is_mixed_precision)
    }

    pub(super) fn provider(&self) -> &'static str {
        lock(&self.state).factors.as_ref().map_or("native", AnyFactors::provider)
    }

    /// With partial pivoting it is a bound.
    pub(super) fn cost(&self) -> FactorCost {
        lock(&self.state).factors.as_ref().map(AnyFactors::cost).unwrap_or_default()
    }

    /// The factors as a means to estimate errors. That takes solves with the adjoint, which QR does
    /// not have.
    pub(super) fn as_factors(&self) -> Option<&dyn Factors<T>> {
        (self.factorisation != Factorisation::Qr).then_some(self)
    }
}

impl<T: Scalar, I: Index> Operator<DynSpace, T> for Factored<T, I> {
    fn shape(&self) -> (usize, usize) {
        (self.graph.cols(), self.graph.rows())
    }

    fn apply(&self, x: VectorRef<'_, DynSpace, T>, y: VectorMut<'_, DynSpace, T>) -> Result<()> {
        self.substitute(Op::Plain, x, y)
    }
}

impl<T: Scalar, I: Index> Factors<T> for Factored<T, I> {
    fn amplify(&self, w: VectorRef<'_, DynSpace, T>, enough: f64) -> Result<f64> {
        self.amplified(w, enough)
    }
}
