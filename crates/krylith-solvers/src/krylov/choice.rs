//! Running a cycle of a built-in method or of the user's.

use std::fmt;

use krylith_core::algorithm::{DeviceScalars, DynSpace};
use krylith_core::{Result, Scalar};

use super::{
    Cycle, Ending, Method, bicgstab, cg, gmres, lsmr, minres, single_reduction, stationary,
};
use crate::method::tape::Tape;
use crate::method::{Iteration, KrylovMethod, Stop, WorkVector, WorkVectors};

/// A solver's method.
#[derive(Clone, Copy)]
pub(crate) enum Choice<'a, T> {
    BuiltIn(Method),
    Custom(&'a dyn KrylovMethod<T>),
}

/// What a solver keeps for its method between solves.
pub(crate) struct Workspace<T> {
    pub(crate) vectors: WorkVectors<T>,
    /// Vectors of the solution's length, where that is not the residual's.
    pub(crate) like_x: WorkVectors<T>,
    device_scalars: Option<DeviceScalars<DynSpace, T>>,
    gmres: gmres::State<T>,
}

impl<T: Scalar> Default for Workspace<T> {
    fn default() -> Self {
        Self {
            vectors: WorkVectors::new(),
            like_x: WorkVectors::new(),
            device_scalars: None,
            gmres: gmres::State::default(),
        }
    }
}

impl<T: Scalar> Choice<'_, T> {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::BuiltIn(method) => method.name(),
            Self::Custom(method) => method.name(),
        }
    }

    pub(crate) fn is_restarted(self) -> bool {
        matches!(self, Self::BuiltIn(method) if method.is_restarted())
    }

    /// Whether the method is only for Hermitian matrices.
    pub(crate) fn needs_hermitian(self) -> bool {
        match self {
            Self::BuiltIn(method) => matches!(method, Method::Cg | Method::Minres),
            Self::Custom(method) => method.needs_hermitian(),
        }
    }

    /// Runs one cycle from the scaled residual `r`, which it may overwrite.
    pub(crate) fn run<'c>(
        self,
        cycle: Cycle<'c, T>,
        r: &mut WorkVector<T>,
        tape: &'c Tape<T>,
        workspace: &'c mut Workspace<T>,
    ) -> Result<Ending> {
        let Workspace { vectors, like_x, device_scalars, gmres } = workspace;
        let iterate = match self {
            Self::Custom(method) => {
                let Err(stop) =
                    method.iterate(&mut Iteration::new(cycle, tape, device_scalars)?, r, vectors);
                return ending(stop);
            }
            Self::BuiltIn(method) => match method {
                Method::Cg if cycle.settings.reduces_once => single_reduction::iterate,
                Method::Cg => cg::iterate,
                Method::BiCgStab => bicgstab::iterate,
                Method::Minres => minres::iterate,
                Method::Chebyshev => stationary::chebyshev,
                Method::Richardson => stationary::richardson,
                Method::Gmres | Method::Fgmres => {
                    return gmres::cycle(cycle, r, vectors, gmres, method == Method::Fgmres);
                }
                Method::Lsmr => return lsmr::cycle(cycle, r, vectors, like_x),
            },
        };
        let Err(stop) = iterate(&mut Iteration::new(cycle, tape, device_scalars)?, r, vectors);
        ending(stop)
    }
}

fn ending(Stop(outcome): Stop) -> Result<Ending> {
    Ok(outcome?.map(Into::into))
}

impl<T> From<Method> for Choice<'_, T> {
    fn from(method: Method) -> Self {
        Self::BuiltIn(method)
    }
}

impl<T> PartialEq<Method> for Choice<'_, T> {
    fn eq(&self, other: &Method) -> bool {
        matches!(self, Self::BuiltIn(method) if method == other)
    }
}

impl<T: Scalar> fmt::Display for Choice<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
