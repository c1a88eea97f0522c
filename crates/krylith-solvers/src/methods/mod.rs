//! The Krylov methods. Each file holds one cycle of one method, as [`crate::driver`] describes.

mod bicgstab;
mod cg;
mod gmres;
mod lsmr;
mod minres;
mod single_reduction;
mod stationary;

use std::fmt;
use std::str::FromStr;

use krylith_core::backend::DeviceScalars;
use krylith_core::{
    AsVector, AsVectorMut, Error, Operator, Real, Reason, Result, Scalar, Space, Vector, VectorMut,
    VectorRef, bail,
};

use crate::monitor::Monitor;
use crate::pool::Pool;
use crate::scalars::{Map, Number, Scalars, Step, Stop, Tape};
use crate::spectrum::Lanczos;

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
    /// GMRES that keeps each preconditioned vector, so that the preconditioner may vary. One that says so gets this from `Gmres` too.
    Fgmres,
    /// MINRES, for a Hermitian matrix, definite or not, and a positive definite preconditioner.
    Minres,
    /// LSMR, for least squares with a matrix of any shape. It needs the adjoints of the matrix and of the preconditioner.
    Lsmr,
    /// Chebyshev's iteration, for a preconditioned matrix whose eigenvalues are positive. It takes no inner product but the residual's norm.
    Chebyshev,
    /// `x += ω·M⁻¹·r`. With a factorisation as the preconditioner, it is iterative refinement.
    Richardson,
}
impl Method {
    /// Every method.
    pub const ALL: &[Self] = &[
        Self::Cg,
        Self::BiCgStab,
        Self::Gmres,
        Self::Fgmres,
        Self::Minres,
        Self::Lsmr,
        Self::Chebyshev,
        Self::Richardson,
    ];

    /// The lower-case name, such as `bicgstab`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Cg => "cg",
            Self::BiCgStab => "bicgstab",
            Self::Gmres => "gmres",
            Self::Fgmres => "fgmres",
            Self::Minres => "minres",
            Self::Lsmr => "lsmr",
            Self::Chebyshev => "chebyshev",
            Self::Richardson => "richardson",
        }
    }

    /// Whether it takes a [`restart`](crate::Solver::restart) length.
    pub fn is_restarted(self) -> bool {
        matches!(self, Self::Gmres | Self::Fgmres)
    }

    /// Whether it is only for Hermitian matrices.
    pub(crate) fn needs_hermitian(self) -> bool {
        matches!(self, Self::Cg | Self::Minres)
    }

    /// Runs one cycle from the scaled residual `r`, which it may overwrite.
    pub(crate) fn run<S: Space, T: Scalar>(
        self,
        cycle: Cycle<'_, '_, '_, S, T>,
        r: &mut Vector<S, T>,
        workspace: &mut Workspace<S, T>,
    ) -> Result<Failure> {
        let Workspace { vectors, like_x, device_scalars, gmres } = workspace;
        let recurrence = match self {
            Self::Cg if cycle.settings.reduces_once => single_reduction::cycle,
            Self::Cg => cg::cycle,
            Self::BiCgStab => bicgstab::cycle,
            Self::Minres => minres::cycle,
            Self::Chebyshev => stationary::chebyshev,
            Self::Richardson => stationary::richardson,
            Self::Gmres | Self::Fgmres => {
                return gmres::cycle(cycle, r, vectors, gmres, self == Self::Fgmres);
            }
            Self::Lsmr => return lsmr::cycle(cycle, r, vectors, like_x),
        };
        let tape = Tape::default();
        let mut scalars = if cycle.runs_ahead {
            Scalars::on_device(r.space(), &tape, device_scalars)?
        } else {
            Scalars::OnHost
        };
        match recurrence(cycle, &mut scalars, r, vectors) {
            Err(Stop::Ended(failure)) => Ok(failure),
            Err(Stop::Failed(error)) => Err(error),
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

/// The options that only some methods read.
#[derive(Clone, Copy)]
pub(crate) struct Settings {
    pub(crate) restart: usize,
    /// Whether CG takes the form with one reduction an iteration.
    pub(crate) reduces_once: bool,
    /// Richardson's `ω`.
    pub(crate) relaxation: f64,
    /// The ends of the preconditioned matrix's spectrum, for Chebyshev.
    pub(crate) spectrum: [f64; 2],
    /// LSMR's cycle ends once `‖Aᴴr‖ / ‖r‖` has fallen by this factor.
    pub(crate) reduction: f64,
}

/// What a method works with. It solves `A·d = r` and adds `scale·d` to `x`.
pub(crate) struct Cycle<'c, 'r, 'a, S, T> {
    pub(crate) a: Map<'c, S, T>,
    pub(crate) preconditioner: Option<&'c dyn Operator<S, T>>,
    pub(crate) x: VectorMut<'c, S, T>,
    pub(crate) scale: f64,
    /// The true residual that an estimate of 1 stands for. It is `scale`, unless the system is equilibrated or preconditioned on the left.
    pub(crate) unit: f64,
    pub(crate) settings: Settings,
    /// Where CG's coefficients go, if anybody wants them.
    pub(crate) lanczos: Option<&'c mut Lanczos>,
    /// Whether iterations are queued on a device before the host knows that they are needed.
    pub(crate) runs_ahead: bool,
    pub(crate) monitor: &'c mut Monitor<'r, 'a>,
}

impl<S: Space, T: Scalar> Cycle<'_, '_, '_, S, T> {
    /// The estimates of `‖r‖` between which a cycle goes on. It began at about 1, so an estimate beyond
    /// the precision, either way, calls for the true residual.
    fn window(&self) -> [T::Real; 2] {
        let (epsilon, threshold) = (T::Real::EPSILON, self.monitor.threshold() / self.unit);
        let mut low = T::Real::from_f64(threshold);
        if low.to_f64() > threshold {
            low -= low * epsilon;
        }
        [if low > epsilon { low } else { epsilon }, T::Real::from_f64(4.0) / epsilon]
    }

    /// Records iterations that ended with these estimates, and returns whether to go on.
    fn goes_on_after(&mut self, estimates: &[T]) -> Result<bool> {
        let ([low, high], Some(last)) = (self.window(), estimates.last()) else { return Ok(true) };
        let residuals = estimates.iter().map(|estimate| estimate.re().to_f64() * self.unit);
        Ok(self.monitor.record(residuals)? && low < last.re() && last.re() < high)
    }

    /// Ends an iteration, whose step is in `x`, with this estimate.
    fn record<'t>(&mut self, scalars: &mut Scalars<'t, S, T>, estimate: Number<'t, T>) -> Step<()> {
        self.record_with(scalars, estimate, None)
    }

    /// The same for CG, with its `rᴴz` and `pᴴAp`.
    fn record_with<'t>(
        &mut self,
        scalars: &mut Scalars<'t, S, T>,
        estimate: Number<'t, T>,
        products: Option<[Number<'t, T>; 2]>,
    ) -> Step<()> {
        let (mut goes_on, products) = (Ok(true), products.filter(|_| self.lanczos.is_some()));
        match scalars {
            Scalars::OnDevice(device) => {
                products.into_iter().for_each(|pair| device.log_pair(pair));
                if device.log(estimate, self.window(), self.monitor.iterations_left())? {
                    let take_in = |estimates: &[T], pairs: &[[T; 2]]| {
                        self.note_products(pairs);
                        goes_on = self.goes_on_after(estimates);
                    };
                    device.look(take_in)?.map_or(Ok(()), Err)?;
                }
            }
            Scalars::OnHost => {
                self.note_products(products.map(|pair| pair.map(Number::known)).as_slice());
                goes_on = Ok(self.goes_on_after(&[estimate.known()])?);
                estimate.finite()?;
            }
        }
        if goes_on? { Ok(()) } else { Err(Stop::Ended(None)) }
    }

    fn note_products(&mut self, pairs: &[[T; 2]]) {
        if let Some(lanczos) = &mut self.lanczos {
            pairs
                .iter()
                .for_each(|pair| lanczos.push_cg(pair.map(|product| product.re().to_f64())));
        }
    }

    /// The coefficient that adds `coefficient` times a vector to the solution.
    fn step<'t>(&self, coefficient: Number<'t, T>) -> Number<'t, T> {
        coefficient * Number::real(self.scale)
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
    pub(crate) vectors: Pool<S, T>,
    /// Those of the solution's length, where that is not the residual's.
    pub(crate) like_x: Pool<S, T>,
    device_scalars: Option<DeviceScalars<S, T>>,
    gmres: gmres::State<S, T>,
}

impl<S: Space, T: Scalar> Default for Workspace<S, T> {
    fn default() -> Self {
        Self {
            vectors: Pool::new(),
            like_x: Pool::new(),
            device_scalars: None,
            gmres: gmres::State::default(),
        }
    }
}
