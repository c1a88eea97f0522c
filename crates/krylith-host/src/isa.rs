//! Instruction sets, and the choice between them at run time.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use krylith_core::backend::{Providers, ThreadTeam};
use krylith_core::{Error, Result, bail};
use strum::{IntoStaticStr, VariantArray};

use crate::kernels;

const VARIABLE: &str = "KRYLITH_ISA";

/// A set of SIMD instructions for which the host kernels are compiled.
///
/// A space takes the widest that the processor has, unless its constructor or the environment
/// variable `KRYLITH_ISA` names another. Results of different sets may differ by rounding.
///
/// ```
/// use krylith::{Isa, Serial};
///
/// for isa in Isa::available() {
///     assert_eq!(Serial::with_isa(isa)?.isa(), isa);
/// }
/// # Ok::<(), krylith::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "lowercase")]
#[non_exhaustive]
pub enum Isa {
    /// x86-64 with AVX-512 (F, BW, CD, DQ and VL).
    Avx512,
    /// x86-64 with AVX2 and FMA.
    Avx2,
    /// AArch64 with NEON.
    Neon,
    /// Plain Rust, for any processor.
    Portable,
}

/// Registers the kernels of one instruction set.
type Installer = Box<dyn FnOnce(Arc<dyn ThreadTeam>) -> Providers>;

impl Isa {
    /// Every instruction set that krylith knows, widest first.
    pub const ALL: &[Self] = Self::VARIANTS;

    /// Those that this processor can run, widest first.
    pub fn available() -> impl Iterator<Item = Self> {
        Self::ALL.iter().copied().filter(|isa| isa.installer().is_some())
    }

    /// The name that `KRYLITH_ISA` and [`str::parse`] accept.
    pub fn name(self) -> &'static str {
        self.into()
    }

    pub(crate) fn by_default() -> Result<Self> {
        match std::env::var_os(VARIABLE).filter(|name| !name.is_empty()) {
            Some(name) => {
                name.to_string_lossy().parse().map_err(|error: Error| error.within(VARIABLE))
            }
            None => Ok(Self::available().next().unwrap_or(Self::Portable)),
        }
    }

    pub(crate) fn providers(self, team: Arc<dyn ThreadTeam>) -> Result<Providers> {
        let Some(install) = self.installer() else {
            bail!(
                Unsupported,
                "this processor cannot run {self}; it has {}",
                list(Self::available())
            );
        };
        Ok(install(team))
    }

    fn installer(self) -> Option<Installer> {
        fn with(simd: impl pulp::Simd) -> Installer {
            Box::new(move |team| kernels::providers(simd, team))
        }
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::Avx512 => pulp::x86::V4::try_new().map(with),
            #[cfg(target_arch = "x86_64")]
            Self::Avx2 => pulp::x86::V3::try_new().map(with),
            #[cfg(target_arch = "aarch64")]
            Self::Neon => pulp::aarch64::Neon::try_new().map(with),
            Self::Portable => Some(with(pulp::Scalar::new())),
            _ => None,
        }
    }
}

fn list(sets: impl Iterator<Item = Isa>) -> String {
    sets.map(Isa::name).collect::<Vec<_>>().join(", ")
}

impl FromStr for Isa {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let known = || Self::ALL.iter().copied();
        match known().find(|isa| isa.name().eq_ignore_ascii_case(name)) {
            Some(isa) => Ok(isa),
            None => {
                bail!(InvalidArgument, "{name:?} is not an instruction set; use {}", list(known()))
            }
        }
    }
}

impl fmt::Display for Isa {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
