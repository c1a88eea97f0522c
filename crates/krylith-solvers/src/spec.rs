//! Preconditioners that are chosen at run time.

use std::fmt;
use std::str::FromStr;

use krylith_core::algorithm::{DynSpace, precompiled};
use krylith_core::{CrsRef, Error, Index, Result, Scalar, Space, bail};

use crate::erased::TypedPreconditioner;
use crate::preconditioner::{Boxed, Identity};
use crate::{
    AmgOptions, BlockJacobi, ChebyshevOptions, CycleKind, Direct, Factorisation,
    GaussSeidelOptions, IluOptions, IncompleteCholesky, Jacobi, SinglePrecision, Sweep,
};

/// A preconditioner by name. It parses from, and displays as, one of these:
///
/// | name | means |
/// |---|---|
/// | `none`, `jacobi` | none; [`Jacobi`] |
/// | `bjacobi`, `bjacobi:SIZE` | [`BlockJacobi`] on so many neighbouring rows, by default 4 |
/// | `gs`, `sgs`, `sor:OMEGA`, `ssor:OMEGA` | multicolour [`GaussSeidel`](crate::GaussSeidel), forward or symmetric |
/// | `chebyshev`, `chebyshev:DEGREE` | [`Chebyshev`](crate::Chebyshev), by default of degree 4 |
/// | `amg`, `amg:v`, `amg:w`, `amg:k` | [`Amg`](crate::Amg) with that cycle, by default V |
/// | `amg32`, `amg32:v` and so on | the same in [`SinglePrecision`] |
/// | `lu`, `cholesky`, `ldlt`, `qr` | [`Direct`] |
/// | `direct` | the one of those that [suits the matrix](Factorisation::Automatic) |
/// | `ic0` | [`IncompleteCholesky`] |
/// | `ilu`, `ilu:K` | [`IluOptions::level`], by default 0 |
/// | `ilut`, `ilut:DROP` | [`IluOptions::threshold`], by default 1e-3, with a fill of 10 and a large diagonal |
/// | `parilut`, `parilut:FILL` | [`IluOptions::fixed_point`], by default 2, in 5 steps |
///
/// ```
/// use krylith::PreconditionerSpec;
/// use krylith::prelude::*;
///
/// let space = Threads::new()?;
/// let a: CrsMatrix<_, f64> = krylith::io::generate(&space, "stencil27:8")?;
/// let b = Vector::filled(&space, a.rows(), 1.0)?;
/// let chosen = "ilu:1".parse::<PreconditionerSpec>()?.build(&a)?;
/// Solver::gmres().preconditioner(chosen).solve(&a, &b, &mut b.zeros_like()?)?;
/// # Ok::<(), krylith::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the table describes them")]
pub enum PreconditionerSpec {
    None,
    Jacobi,
    BlockJacobi { size: usize },
    GaussSeidel { symmetric: bool, omega: f64 },
    Chebyshev { degree: usize },
    Amg { cycle: CycleKind, single: bool },
    Direct(Factorisation),
    Ic0,
    Ilu { level: usize },
    Ilut { drop: f64 },
    ParIlut { fill: f64 },
}

impl PreconditionerSpec {
    /// Makes the preconditioner. For `none` it is the identity.
    ///
    /// # Errors
    ///
    /// Those of the chosen preconditioner's own constructor.
    pub fn build<'a, S: Space, T: Scalar, I: Index>(
        self,
        a: impl Into<CrsRef<'a, S, T, I>>,
    ) -> Result<Boxed<S, T, I>> {
        let a = a.into();
        Ok(Box::new(TypedPreconditioner {
            space: a.space().clone(),
            inner: self.build_erased(a.erased())?,
        }))
    }

    pub(crate) fn build_erased<T: Scalar, I: Index>(
        self,
        a: CrsRef<'_, DynSpace, T, I>,
    ) -> Result<Boxed<DynSpace, T, I>> {
        Request { spec: self, a }.build()
    }

    /// Whether the preconditioner is Hermitian if the matrix is, as CG needs.
    pub fn keeps_symmetry(self) -> bool {
        !matches!(
            self,
            Self::Ilut { .. } | Self::ParIlut { .. } | Self::GaussSeidel { symmetric: false, .. }
        )
    }
}

/// A preconditioner that is wanted for a matrix.
struct Request<'a, T, I> {
    spec: PreconditionerSpec,
    a: CrsRef<'a, DynSpace, T, I>,
}

#[precompiled]
impl<T: Scalar, I: Index> Request<'_, T, I> {
    fn build(self) -> Result<Boxed<DynSpace, T, I>> {
        let Self { spec, a } = self;
        Ok(match spec {
            PreconditionerSpec::None => Box::new(Identity(a.cols())),
            PreconditionerSpec::BlockJacobi { size } => Box::new(BlockJacobi::new(a, size)?),
            PreconditionerSpec::GaussSeidel { symmetric, omega } => {
                let sweep = if symmetric { Sweep::Symmetric } else { Sweep::Forward };
                Box::new(
                    GaussSeidelOptions::multicolour()
                        .direction(sweep)
                        .relaxation(omega)
                        .build(a)?,
                )
            }
            PreconditionerSpec::Chebyshev { degree } => {
                Box::new(ChebyshevOptions::degree(degree).build(a)?)
            }
            PreconditionerSpec::Amg { cycle, single: false } => {
                Box::new(AmgOptions::new().cycle(cycle).build(a)?)
            }
            PreconditionerSpec::Amg { cycle, single: true } => {
                Box::new(SinglePrecision::new(a, |a| AmgOptions::new().cycle(cycle).build(a))?)
            }
            PreconditionerSpec::Direct(factorisation) => Box::new(Direct::new(factorisation, a)?),
            PreconditionerSpec::Jacobi => Box::new(Jacobi::new(a)?),
            PreconditionerSpec::Ic0 => Box::new(IncompleteCholesky::new(a)?),
            PreconditionerSpec::Ilu { level } => Box::new(IluOptions::level(level).build(a)?),
            PreconditionerSpec::Ilut { drop } => {
                Box::new(IluOptions::threshold(drop, 10.0).large_diagonal(true).build(a)?)
            }
            PreconditionerSpec::ParIlut { fill } => {
                Box::new(IluOptions::fixed_point(fill, 5).build(a)?)
            }
        })
    }
}

const NAMES: &str = "none, jacobi, bjacobi[:SIZE], gs, sgs, sor:OMEGA, ssor:OMEGA, chebyshev[:DEGREE], ic0, ilu[:K], ilut[:DROP], \
    parilut[:FILL], amg[:v|w|k], amg32[:v|w|k], direct, lu, cholesky, ldlt or qr";
const CYCLES: [(&str, CycleKind); 3] =
    [("v", CycleKind::V), ("w", CycleKind::W), ("k", CycleKind::K)];

impl FromStr for PreconditionerSpec {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        fn number<N: FromStr>(given: Option<&str>, default: N) -> Option<N> {
            given.map_or(Some(default), |text| text.parse().ok())
        }
        let (name, given) =
            text.split_once(':').map_or((text, None), |(name, rest)| (name, Some(rest)));
        let name = name.to_ascii_lowercase();
        let count = number(given, 4usize).filter(|&count| count > 0);
        let (spec, wanted) = match (&*name, given) {
            ("lu", None) => return Ok(Self::Direct(Factorisation::Lu)),
            ("cholesky", None) => return Ok(Self::Direct(Factorisation::Cholesky)),
            ("ldlt", None) => return Ok(Self::Direct(Factorisation::Ldlt)),
            ("direct", None) => return Ok(Self::Direct(Factorisation::Automatic)),
            ("qr", None) => return Ok(Self::Direct(Factorisation::Qr)),
            ("gs" | "sgs", None) | ("sor" | "ssor", _) => (
                number(given, 1.0).filter(|&omega| 0.0 < omega && omega < 2.0).map(|omega| {
                    Self::GaussSeidel { symmetric: matches!(&*name, "sgs" | "ssor"), omega }
                }),
                "a relaxation between 0 and 2, as in ssor:1.2",
            ),
            ("bjacobi", _) => (
                count.map(|size| Self::BlockJacobi { size }),
                "the rows in a block, as in bjacobi:3",
            ),
            ("chebyshev", _) => (
                count.map(|degree| Self::Chebyshev { degree }),
                "a degree above 0, as in chebyshev:8",
            ),
            ("amg" | "amg32", _) => (
                CYCLES
                    .iter()
                    .find(|cycle| cycle.0.eq_ignore_ascii_case(given.unwrap_or("v")))
                    .map(|&(_, cycle)| Self::Amg { cycle, single: name == "amg32" }),
                "a cycle, which is v, w or k",
            ),
            ("none", None) => return Ok(Self::None),
            ("jacobi", None) => return Ok(Self::Jacobi),
            ("ic0", None) => return Ok(Self::Ic0),
            ("ilu", _) => {
                (number(given, 0).map(|level| Self::Ilu { level }), "a level of fill, as in ilu:1")
            }
            ("ilut", _) => (
                number(given, 1e-3)
                    .filter(|drop| (0.0..1.0).contains(drop))
                    .map(|drop| Self::Ilut { drop }),
                "a drop tolerance that is at least 0 and below 1, as in ilut:1e-4",
            ),
            ("parilut", _) => (
                number(given, 2.0).filter(|&fill| fill > 0.0).map(|fill| Self::ParIlut { fill }),
                "a ratio of fill above 0, as in parilut:3",
            ),
            _ => bail!(InvalidArgument, "{text:?} is not a preconditioner; use {NAMES}"),
        };
        match spec {
            Some(spec) => Ok(spec),
            None => bail!(InvalidArgument, "{text:?}: the colon must be followed by {wanted}"),
        }
    }
}

impl fmt::Display for PreconditionerSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::None => f.pad("none"),
            Self::Jacobi => f.pad("jacobi"),
            Self::BlockJacobi { size } => f.pad(&format!("bjacobi:{size}")),
            Self::GaussSeidel { symmetric, omega: 1.0 } => {
                f.pad(if *symmetric { "sgs" } else { "gs" })
            }
            Self::GaussSeidel { symmetric, omega } => {
                f.pad(&format!("{}:{omega}", if *symmetric { "ssor" } else { "sor" }))
            }
            Self::Chebyshev { degree } => f.pad(&format!("chebyshev:{degree}")),
            Self::Amg { cycle, single } => {
                let suffix = CYCLES[1..]
                    .iter()
                    .find(|known| known.1 == *cycle)
                    .map(|known| format!(":{}", known.0));
                f.pad(&format!(
                    "amg{}{}",
                    if *single { "32" } else { "" },
                    suffix.unwrap_or_default()
                ))
            }
            Self::Direct(factorisation) => f.pad(factorisation.name()),
            Self::Ic0 => f.pad("ic0"),
            Self::Ilu { level } => f.pad(&format!("ilu:{level}")),
            Self::Ilut { drop } => f.pad(&format!("ilut:{drop:e}")),
            Self::ParIlut { fill } => f.pad(&format!("parilut:{fill}")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_parse_and_display() {
        for (text, shown) in [
            ("None", "none"),
            ("jacobi", "jacobi"),
            ("bjacobi", "bjacobi:4"),
            ("sor", "gs"),
            ("SGS", "sgs"),
            ("ssor:1.5", "ssor:1.5"),
            ("chebyshev:2", "chebyshev:2"),
            ("amg:v", "amg"),
            ("amg32:K", "amg32:k"),
            ("cholesky", "cholesky"),
            ("IC0", "ic0"),
            ("ilu", "ilu:0"),
            ("ilu:12", "ilu:12"),
            ("ilut", "ilut:1e-3"),
            ("ilut:0", "ilut:0e0"),
            ("parilut", "parilut:2"),
            ("parilut:1.5", "parilut:1.5"),
        ] {
            let spec: PreconditionerSpec = text.parse().unwrap();
            assert_eq!((spec.to_string(), shown.parse().ok()), (shown.into(), Some(spec)));
        }
        for (text, hint) in [
            ("", "jacobi"),
            ("jacobi:2", "ic0"),
            ("sgs:1", "ssor"),
            ("sor:2", "between"),
            ("bjacobi:0", "rows"),
            ("amg:f", "cycle"),
            ("ilu:", "level"),
            ("ilu:-1", "level"),
            ("ilu:1:2", "level"),
            ("ilut:1", "below 1"),
            ("ilut:nan", "below 1"),
            ("parilut:0", "above 0"),
        ] {
            assert!(
                text.parse::<PreconditionerSpec>().unwrap_err().to_string().contains(hint),
                "{text}"
            );
        }
    }
}
