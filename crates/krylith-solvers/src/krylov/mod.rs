//! The Krylov methods. Each file holds one cycle of one method, as [`crate::driver`] describes.

mod bicgstab;
mod cg;
mod choice;
mod cycle;
mod fusion;
mod gmres;
mod lsmr;
mod minres;
mod single_reduction;
mod stationary;

use std::fmt;
use std::str::FromStr;

use krylith_core::{Error, Result, bail};
use strum::{IntoStaticStr, VariantArray};

pub(crate) use self::choice::{Choice, Workspace};
pub(crate) use self::cycle::{Cycle, Ending, Map, Settings};

/// A Krylov method. It parses from, and displays as, its lower-case name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "lowercase")]
#[non_exhaustive]
pub enum Method {
    /// Conjugate gradients, for a Hermitian positive definite matrix and preconditioner.
    Cg,
    /// BiCGStab, for any square matrix. An iteration takes two products, and memory stays constant.
    BiCgStab,
    /// Restarted GMRES, for any square matrix. Its residual never grows.
    Gmres,
    /// GMRES that keeps each preconditioned vector, so that the preconditioner may vary. One that
    /// says so gets this from `Gmres` too.
    Fgmres,
    /// MINRES, for a Hermitian matrix, definite or not, and a positive definite preconditioner.
    Minres,
    /// LSMR, for least squares with a matrix of any shape. It needs the adjoints of the matrix and
    /// of the preconditioner.
    Lsmr,
    /// Chebyshev's iteration, for a preconditioned matrix whose eigenvalues are positive. It takes
    /// no inner product but the residual's norm.
    Chebyshev,
    /// `x += ω·M⁻¹·r`. With a factorisation as the preconditioner, it is iterative refinement.
    Richardson,
}

impl Method {
    /// Every method.
    pub const ALL: &[Self] = Self::VARIANTS;

    /// The lower-case name, such as `bicgstab`.
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// Whether the method takes a [`restart`](crate::Solver::restart) length.
    pub fn is_restarted(self) -> bool {
        matches!(self, Self::Gmres | Self::Fgmres)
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
