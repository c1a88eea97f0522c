//! The Krylov methods. Each file holds one cycle of one method, as [`crate::driver`] describes.

mod bicgstab;
mod cg;
mod gmres;

use std::fmt;
use std::str::FromStr;

use krylith_core::{
    AsVector, AsVectorMut, Error, Operator, Real, Reason, Result, Scalar, Space, Vector, VectorMut,
    VectorRef, bail,
};

use crate::monitor::Monitor;

/// A Krylov method. It parses from, and displays as, its lower-case name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Method {
    /// Conjugate gradients, for a Hermitian positive definite matrix and preconditioner.
    Cg,
    /// BiCGStab, for any square matrix. An iteration takes two products, and memory stays constant.
    BiCgStab,
    /// Restarted GMRES, for any square matrix. Its residual never grows.
    Gmres,
}

impl Method {
    /// Every method.
    pub const ALL: &[Self] = &[Self::Cg, Self::BiCgStab, Self::Gmres];

    /// The lower-case name, such as `bicgstab`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Cg => "cg",
            Self::BiCgStab => "bicgstab",
            Self::Gmres => "gmres",
        }
    }

    /// Runs one cycle from the scaled residual `r`, which it may overwrite.
    pub(crate) fn run<S: Space, T: Scalar>(
        self,
        cycle: Cycle<'_, '_, '_, S, T>,
        r: &mut Vector<S, T>,
        workspace: &mut Workspace<S, T>,
        restart: usize,
    ) -> Result<Failure> {
        match self {
            Self::Cg => cg::cycle(cycle, r, &mut workspace.vectors),
            Self::BiCgStab => bicgstab::cycle(cycle, r, &mut workspace.vectors),
            Self::Gmres => gmres::cycle(cycle, r, workspace, restart),
        }
    }
}

impl FromStr for Method {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        if let Some(&method) =
            Self::ALL.iter().find(|method| method.name().eq_ignore_ascii_case(name))
        {
            return Ok(method);
        }
        let names: Vec<_> = Self::ALL.iter().map(|method| method.name()).collect();
        bail!(InvalidArgument, "{name:?} is not a method; use {}", names.join(", "))
    }
}

impl fmt::Display for Method {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// Why a cycle could not go on, or `None` if it ended by choice.
pub(crate) type Failure = Option<Reason>;

/// What a method works with. It solves `A·d = r` and adds `scale·d` to `x`.
pub(crate) struct Cycle<'c, 'r, 'a, S, T> {
    pub(crate) a: &'c dyn Operator<S, T>,
    pub(crate) preconditioner: Option<&'c dyn Operator<S, T>>,
    pub(crate) x: VectorMut<'c, S, T>,
    pub(crate) scale: f64,
    pub(crate) monitor: &'c mut Monitor<'r, 'a>,
}

impl<S: Space, T: Scalar> Cycle<'_, '_, '_, S, T> {
    /// Records an iteration with this estimate of `‖r‖`, and returns whether to go on. The cycle
    /// began at about 1, so an estimate beyond the precision, either way, calls for the true residual.
    fn record(&mut self, estimate: T::Real) -> bool {
        let (estimate, epsilon) = (estimate.to_f64(), T::Real::EPSILON.to_f64());
        self.monitor.record(estimate * self.scale) && (epsilon..4.0 / epsilon).contains(&estimate)
    }

    /// The coefficient that adds `coefficient` times a vector to the solution.
    fn step(&self, coefficient: T) -> T {
        coefficient.scale(Scalar::from_f64(self.scale))
    }

    /// `M⁻¹·v`, which is in `storage` unless there is no preconditioner.
    fn precondition<'v>(
        &self,
        v: &'v Vector<S, T>,
        storage: Option<&'v mut Vector<S, T>>,
    ) -> Result<VectorRef<'v, S, T>> {
        let (Some(preconditioner), Some(z)) = (self.preconditioner, storage) else {
            return Ok(v.view());
        };
        preconditioner.apply(v.view(), z.view_mut())?;
        Ok(Vector::view(z))
    }
}

/// What a solver keeps for its method between solves.
pub(crate) struct Workspace<S, T> {
    vectors: Pool<S, T>,
    /// GMRES's preconditioned basis vectors.
    preconditioned: Pool<S, T>,
    least_squares: gmres::LeastSquares<T>,
}

impl<S, T> Default for Workspace<S, T> {
    fn default() -> Self {
        Self {
            vectors: Pool(Vec::new()),
            preconditioned: Pool(Vec::new()),
            least_squares: Default::default(),
        }
    }
}

/// Work vectors, made on first use.
struct Pool<S, T>(Vec<Vector<S, T>>);

impl<S: Space, T: Scalar> Pool<S, T> {
    /// The first `count` vectors, which are like `model` and hold anything.
    fn first(&mut self, count: usize, model: &Vector<S, T>) -> Result<&mut [Vector<S, T>]> {
        while self.0.len() < count {
            self.0.push(model.zeros_like()?);
        }
        Ok(&mut self.0[..count])
    }

    /// `N` vectors, and `optional` more.
    fn split<const N: usize>(
        &mut self,
        optional: usize,
        model: &Vector<S, T>,
    ) -> Result<Split<'_, Vector<S, T>, N>> {
        let mut vectors = self.first(N + optional, model)?.iter_mut();
        Ok((std::array::from_fn(|_| vectors.next().expect("there are at least N")), vectors))
    }
}

type Split<'a, V, const N: usize> = ([&'a mut V; N], std::slice::IterMut<'a, V>);
