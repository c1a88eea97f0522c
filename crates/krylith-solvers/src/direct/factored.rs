//! A factorisation with its checks, and the refined solve with it.

use std::sync::Mutex;

use krylith_core::algorithm::graphs::{ensure_permutation, ensure_within};
use krylith_core::algorithm::{Capabilities, DynSpace, ensure_square, precompiled};
use krylith_core::{
    AsVectorMut, CrsGraph, CrsRef, ErrorKind, Index, Op, Operator, Real, Report, Result, Scalar,
    VectorMut, VectorRef, bail, blas1, ensure, sparse,
};
use krylith_direct::Form;

use super::host::{HostFactors, form_for, symmetry};
use super::ordering::on_host;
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
    /// The factors, unless the matrix is empty.
    host: Mutex<Option<HostFactors<T>>>,
    /// That of the values that have been factorised, if any have.
    form: Option<Form>,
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
        let factors = (n > 0).then(|| HostFactors::analyse(factorisation, a, order)).transpose()?;
        Ok(Self {
            factorisation,
            is_automatic,
            graph: a.graph().to_shared()?,
            host: Mutex::new(factors),
            form: None,
        })
    }

    pub(super) fn refresh(&mut self, a: CrsRef<'_, DynSpace, T, I>) -> Result<()> {
        let name = self.factorisation.name();
        let ((m, n), (p, q)) = (self.graph.shape(), a.shape());
        ensure!((m, n) == (p, q), Shape, "{name} is of a {m}×{n} matrix, but this one is {p}×{q}");
        self.graph.space().ensure_shares_memory(a.space(), name)?;
        ensure_same_pattern(name, self.graph.view(), a.graph())?;
        ensure!(
            sparse::norm_max(a)?.is_finite(),
            InvalidArgument,
            "{name}: the matrix has an entry that is not finite"
        );
        let form = match form_for(self.factorisation, a) {
            Err(error) if self.is_automatic && error.kind() == ErrorKind::InvalidArgument => {
                *self = Self::analyse(Factorisation::Lu, a, None)?;
                Form::General
            }
            outcome => outcome?,
        };
        self.form = None;
        lock(&self.host).as_mut().map_or(Ok(()), |factors| factors.factorise(form, a))?;
        self.form = Some(form);
        Ok(())
    }

    pub(super) fn solve(
        &self,
        a: &dyn Operator<DynSpace, T>,
        b: VectorRef<'_, DynSpace, T>,
        mut x: VectorMut<'_, DynSpace, T>,
    ) -> Result<Report> {
        const MOST_REFINEMENTS: usize = 20;
        let name = self.factorisation.name();
        let ((m, n), (p, q)) = (self.graph.shape(), a.shape());
        ensure!((m, n) == (p, q), Shape, "{name} is of a {m}×{n} matrix, but this one is {p}×{q}");
        self.apply(b, x.view_mut())?;
        let method = if m == n { Method::Gmres } else { Method::Lsmr };
        let mut driver = Driver::new(method.into());
        driver.rules.max_iterations = Some(MOST_REFINEMENTS);
        driver.factors = self.as_factors();
        let preconditioner = (m == n).then_some(self as &dyn Operator<DynSpace, T>);
        let mut report = driver.solve(Role::Outer, a, preconditioner, b, x.view_mut())?;
        report.factor_entries = Some(self.cost()[0] as usize);
        Ok(report)
    }

    pub(super) fn substitute(
        &self,
        op: Op,
        x: VectorRef<'_, DynSpace, T>,
        mut y: VectorMut<'_, DynSpace, T>,
    ) -> Result<()> {
        let name = self.factorisation.name();
        let ((m, n), (p, q)) = (self.graph.shape(), (x.len(), y.len()));
        ensure!(
            (m, n) == (p, q),
            Shape,
            "{name} is of a {m}×{n} matrix, but the vectors have lengths {p} and {q}"
        );
        blas1::ensure_compatible(name, &x.slice(..n)?, &y)?;
        ensure!(
            self.factorisation != Factorisation::Qr || !op.transposes(),
            Unsupported,
            "qr: its factors do not solve with the transpose"
        );
        self.form()?;
        let Some(factors) = &mut *lock(&self.host) else { return Ok(()) };
        x.copy_to_slice(&mut factors.vector)?;
        factors.solve(op);
        y.copy_from_slice(&factors.vector[..n])
    }
}

impl<T: Scalar, I: Index> Factored<T, I> {
    /// The form of the factors, or an error if there are none.
    fn form(&self) -> Result<Form> {
        let name = self.factorisation.name();
        let Some(form) = self.form else {
            bail!(
                StalePlan,
                "{name}: there are no factors yet, or the last refresh failed; call `refresh`"
            );
        };
        Ok(form)
    }

    /// What `read` finds in the supernodal factors, or `of_empty` for a matrix with no rows.
    fn read_pivots<R>(
        &self,
        (what, of_empty): (&str, R),
        read: impl FnOnce(&dyn krylith_direct::Factors<T>) -> Option<R>,
    ) -> Result<R> {
        self.form()?;
        let Some(host) = &mut *lock(&self.host) else { return Ok(of_empty) };
        let Some(found) = host.supernodal().and_then(|factors| read(factors)) else {
            let name = self.factorisation.name();
            bail!(
                Unsupported,
                "{name}: the factors do not give the {what}, since they come from partial pivoting or QR, or a tiny pivot was replaced"
            );
        };
        Ok(found)
    }

    pub(super) fn inertia(&self) -> Result<Inertia> {
        ensure!(
            matches!(self.form()?, Form::Definite | Form::Hermitian),
            InvalidArgument,
            "{}: only cholesky and ldlt of a Hermitian matrix give its inertia",
            self.factorisation
        );
        let negative =
            self.read_pivots(("inertia", 0), |factors| Some(factors.negative_eigenvalues()))?;
        Ok(Inertia { positive: self.graph.rows() - negative, negative })
    }

    pub(super) fn log_determinant(&self) -> Result<(T, f64)> {
        self.read_pivots(("determinant", (T::ONE, 0.0)), |factors| factors.log_determinant())
    }

    /// The entries of the factors and the multiplications, or with partial pivoting the most.
    pub(super) fn cost(&self) -> [f64; 2] {
        lock(&self.host).as_ref().map_or([0.0; 2], HostFactors::cost)
    }

    /// The factors as a means to estimate errors. That takes solves with the adjoint, which QR does
    /// not have.
    pub(super) fn as_factors(&self) -> Option<&dyn Factors<T>> {
        (self.factorisation != Factorisation::Qr).then_some(self)
    }

    pub(super) fn condition(&self) -> f64 {
        lock(&self.host).as_mut().map_or(1.0, HostFactors::condition)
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
        let w = w.to_vec()?;
        Ok(lock(&self.host).as_mut().map_or(0.0, |factors| factors.amplify(&w, enough)))
    }
}
